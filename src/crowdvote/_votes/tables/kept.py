"""Columns that describe the items, and travel with them to the output."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError, quoted
from crowdvote._votes.tables.cells import containers_in, pick
from crowdvote._votes.tables.columns import find_column, matching, named_column, plain, role_of
from crowdvote._votes.tables.options import ReadOptions, names_in
from crowdvote._votes.tables.shapes import Grid, Step
from crowdvote._votes.tables.unnesting import Unnested

_OUTPUT = (
    "question", "item", "annotator", "label", "confidence", "votes", "tied", "rating", "rating_low", "rating_high"
)  # fmt: skip


def _wanted(names: Sequence[str], keep: tuple[str, ...]) -> Sequence[str]:
    """A column that is really called "A,B" wins."""
    return [name for name in names if "," in name and tuple(map(str.strip, name.split(","))) == keep][:1] or keep


def kept_sources(names: Sequence[str], keep: tuple[str, ...]) -> list[str]:
    """The kept columns, or for a field such as meta.text, the column of records that holds it."""
    sources = []
    for wanted in _wanted(names, keep):
        outer = [name for name in names if wanted.startswith(f"{name}.")]
        sources.append(outer[0] if outer and wanted not in names else named_column(names, wanted))
    return list(dict.fromkeys(sources))


def kept_cells(sources: pl.DataFrame, keep: tuple[str, ...]) -> pl.DataFrame:
    """The kept columns and fields, from the text of their `kept_sources`."""
    wanted = _wanted(sources.columns, keep)
    outer = [
        name
        for name in sources.columns
        if any(other.startswith(f"{name}.") and other not in sources for other in wanted)
    ]
    records = tuple(name for name in outer if containers_in(sources[name]))
    cells = Unnested.of(sources, [Step("open", records)]).cells if records else sources
    return pick(cells, dict.fromkeys(named_column(cells.columns, name) for name in wanted))


def only_kept(grid: Grid, options: ReadOptions) -> list[str]:
    """The kept and spent columns, which play no part in the layout. The item's own may be kept too."""
    kept = []
    for wanted in _wanted(grid.names, options.keep):
        with suppress(InputError):  # it may be a nested field, which is looked for later
            kept.append(named_column(grid.names, wanted))
    roles = [options.label, options.question, *options.labels, *(options.annotator or "").split(",")]
    if clash := [name for name in kept if name in roles]:
        raise InputError(
            f"column {quoted(clash[0])} has another role, so it cannot also describe the item.",
            code="kept-column",
        )
    items = [] if options.item is None else [options.item, *options.item.split(",")]
    if kept and options.item is None:
        with suppress(InputError):
            others = [name for name in grid.names if name != options.question]
            items = [find_column(others, "item") or grid.index or ""]
    return [name for name in kept if plain(name) not in filter(None, map(plain, items))] + _spent(grid.names, options)


def _spent(names: Sequence[str], options: ReadOptions) -> list[str]:
    """The columns that have done their work, in --where or as a part of the annotator's name."""
    is_joined = options.annotator in names and "," in str(options.annotator)
    parts = names_in(options.annotator) if is_joined else ()
    spent = [*parts, *(column for column, _ in options.where if role_of(column) is None)]
    said = [options.item, options.label, options.question, *options.labels, None if is_joined else options.annotator]
    named = [name for one in said for part in names_in(one) for name in (part, *matching(names, part))]
    return [name for name in names if plain(name) in set(map(plain, spent)) - set(map(plain, named))]


def kept_by_item(
    item: Coded, columns: Mapping[str, Coded], place: Callable[[int], str] = lambda row: ""
) -> dict[str, Coded]:
    """From a cell per row to a cell per item, under the names that the output has room for."""
    kept, parts = {}, item.ids.parts or {}
    for name, column in columns.items():
        if name in parts:  # it is in the output already
            continue
        rows = np.flatnonzero((item.codes >= 0) & (column.codes >= 0))
        first = np.full(len(item.ids), len(item.codes))
        np.minimum.at(first, item.codes[rows], rows)
        cells = Coded(column.ids, np.append(column.codes, [MISSING]).astype(np.int32)[first])
        if len(odd := rows[cells.codes[item.codes[rows]] != column.codes[rows]][:1]):
            values = cells.at(item.codes[odd]).to_text()[0], column.at(odd).to_text()[0]
            where = f" ({at})" if (at := place(int(odd[0]))) else ""
            raise InputError(
                f"item {quoted(item.at(odd).to_text()[0])} has both {quoted(values[0])} and {quoted(values[1])} in "
                f"column {quoted(name)}{where}. Name only columns that have one value per item. "
                "If the column is part of what names an item, give --item A,B.",
                code="kept-column",
            )
        column_name = name
        while column_name in _OUTPUT or (column_name != name and (column_name in columns or column_name in parts)):
            column_name = f"item_{column_name}"
        kept[column_name] = cells
    return kept
