"""A table with a column of counts per class, perhaps beside others."""

import re
from itertools import combinations

import numpy as np
import polars as pl

from crowdvote._core.coding.ids import text_of
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._votes.tables.cells import as_counts, as_floats, is_unique
from crowdvote._votes.tables.columns import TALLIES, TOTALS, find_column, label_columns, named_columns, plain, role_of
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Counts, Grid

_MEANS = ("average", "mean")


def _is_text(column: pl.Series) -> bool:
    """One stray word does not make it so: that is an error in a column of counts."""
    return as_floats(column).count() < column.count() / 2


def _without_summaries(cells: pl.DataFrame, names: list[str]) -> list[str]:
    """A column called total or n must be the others' sum. One called average is a class unless it is their mean."""
    summaries = [name for name in names if plain(name) in (*TOTALS, *TALLIES)]
    values = {name: as_floats(cells[name]).fill_null(0).to_numpy() for name in names}
    plain_classes = [name for name in names if name not in summaries]
    mean = sum(values[name] for name in plain_classes) / max(len(plain_classes), 1)
    means = [name for name in summaries if plain(name) in _MEANS]
    classes = [
        name
        for name in names
        if name in plain_classes
        or (name in means and as_counts(cells[name]) is not None and not np.allclose(values[name], mean))
    ]
    for name in (name for name in summaries if name not in means):
        if not np.allclose(values[name], sum(values[name] for name in classes)):
            raise InputError(
                f"{quoted(name)} is not the sum of {listed(classes)}, so it is unclear which columns are classes."
            )
    return classes


def parts_of_a_total(cells: pl.DataFrame, names: list[str]) -> list[str]:
    """The neighbouring columns of counts whose sum is another column, whatever their names."""
    counts = {name: column for name in names[:60] if (column := as_counts(cells[name].head(1000))) is not None}
    if len(cells) < 5 or len(counts) < 3:
        return []
    names, table = list(counts), np.array(list(counts.values()))
    sums = np.vstack([np.zeros(table.shape[1]), table.cumsum(axis=0)])
    totals = {column.tobytes(): place for place, column in enumerate(table)}
    runs = [
        names[start:end]
        for start, end in combinations(range(len(sums)), 2)
        if not start <= totals.get((sums[end] - sums[start]).tobytes(), start) < end
        and ((table[start:end] > 0).sum(axis=0) > 1).sum() >= 3  # rows with something to add
    ]
    longest = max(runs, key=len, default=[])
    return longest if all(set(run) <= set(longest) for run in runs) else []


def _first_as_item(cells: pl.DataFrame, names: list[str], declared: bool) -> str | None:
    first, rest = names[0], names[1:]
    if as_floats(cells[first]).count() < cells[first].count():
        if not declared and not is_unique(cells[first].drop_nulls()):
            raise InputError(f"the values of {quoted(first)} repeat, so it may name the items or only group them.")
        return first if is_unique(cells[first].drop_nulls()) else None
    largest = max((as_floats(cells[name]).fill_null(0).to_numpy().max(initial=0) for name in rest), default=0)
    if (
        not declared
        and is_unique(cells[first])
        and len(cells) > 2
        and (as_floats(cells[first]) > 3 * largest).any()
        and not first.isdecimal()
    ):
        raise InputError(f"column {quoted(first)} could be ids or counts.")
    return None


def find_counts(grid: Grid, options: ReadOptions) -> Counts:
    cells, wanted = grid.cells(), options.item
    classes = list(map(text_of, options.classes or ()))
    declared = [name for name in grid.names if name in classes]
    declared = declared if len(declared) == len(classes) or len(declared) > 1 else []
    options.refuse("a table of counts, which does not say who voted", "annotator")
    declared = declared if options.label is None else label_columns(grid.names, options.label)
    rest = [name for name in grid.names if name not in declared]
    found = (
        named_columns(grid.names, wanted, "--item") if wanted is not None else [find_column(rest, "item") or grid.index]
    )
    item = [name for name in found if name is not None]
    indexes = [name for name in rest[:1] if re.fullmatch(r"unnamed\d*|column1|index", plain(name))]
    rest = [name for name in rest if name not in (*item, grid.index, *indexes)]
    if (
        not item
        and rest
        and plain(rest[0]) not in (*TOTALS, *TALLIES)
        and (first := _first_as_item(cells, rest, bool(declared)))
    ):
        item, rest = [first], rest[1:]
    numeric = [name for name in rest if not _is_text(cells[name])]
    classes = declared or parts_of_a_total(cells, numeric) or _without_summaries(cells, numeric)
    if (
        not declared
        and (odd := [name for name in classes if role_of(name) == "gold" or plain(name) in ("class", "label")])
        and len(classes) > 2
    ):
        raise InputError(f"{listed(odd)} may be a class, or the answer that the counts led to.")
    ignored = [name for name in rest if name not in classes and cells[name].count()]
    notes = [f"Not read as classes: {listed(ignored)}. To choose, pass --classes A,B."] if ignored else []
    notes += [f"Counted {quoted(name)} as a class." for name in classes if plain(name) in _MEANS and not declared]
    return Counts(tuple(item or indexes), classes, tuple(notes))
