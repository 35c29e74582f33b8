"""A vote that takes several rows, as in a table with a row per span. Each row's cell is a part, and they are joined."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

import polars as pl

from crowdvote._core.errors import InputError, listed, quoted, warn
from crowdvote._votes.kind import OfAKind, kind_named, kind_of
from crowdvote._votes.tables.cells import pick
from crowdvote._votes.tables.columns import find_column, named_columns, plain, role_of
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.guess import FIRST_ROWS
from crowdvote._votes.tables.options import ReadOptions, VoteKind

PART = "\x02"  # starts a cell that is one element of a JSON list, or none
_COLUMNS = 30  # whose cells are looked at


def joined_parts(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Each part in the column `label` becomes the whole list of its `keys`, in one row. The other rows stay."""
    label = pl.col("label")
    if rows["label"].dtype != pl.String or not rows["label"].str.starts_with(PART).any():
        return rows
    rows = rows.with_row_index("place").with_columns(is_part=label.str.starts_with(PART).fill_null(False))
    parts = rows.filter("is_part").with_columns(label.str.slice(1).replace("", None))
    lists = parts.group_by(keys).agg(pl.exclude("label").first(), label.sort().str.join(","))
    lists = lists.with_columns(("[" + label + "]").alias("label")).select(rows.columns)
    return pl.concat([lists, rows.filter(~pl.col("is_part"))]).sort("place").drop("place", "is_part")


def kinds_like(cells: pl.DataFrame) -> list[VoteKind]:
    """The values of --kind that a table's columns, or the cells of one, look like."""
    return [
        name
        for name in get_args(VoteKind)
        if kind_named(name).part_columns(cells.columns) or any(map(kind_named(name).recognises, cells[:, :_COLUMNS]))
    ]


def kind_hint(cells: pl.DataFrame) -> str:
    return " ".join(f"If it holds {name}, pass --kind {name}." for name in kinds_like(cells))


@dataclass(frozen=True)
class PartColumns:
    """The columns of a table that make each row's part."""

    label: str  # which may be absent, and then holds the parts
    sources: list[str]
    rest: list[str]  # the table's columns afterwards
    make: Callable[[pl.DataFrame, bool], pl.Series]  # from the sources as text, and whether the labels are numbers

    @classmethod
    def find(cls, names: Sequence[str], kinds: Iterable[OfAKind], label: str | None, role: str) -> "PartColumns | None":
        for kind in dict.fromkeys(map(kind_of, kinds)):
            if found := kind.part_columns(names):
                rest = [name for name in names if name not in found.values()]
                column = _label_among(rest, label, role)
                sources = found | ({} if column is None else {"label": column})

                def make(rows: pl.DataFrame, are_numbers: bool) -> pl.Series:
                    return kind.parts(pl.DataFrame({to: rows[name] for to, name in sources.items()}), are_numbers)  # noqa: B023

                return cls(column or "label", list(sources.values()), [*rest, *["label"] * (column is None)], make)
        return None


def _label_among(names: Sequence[str], wanted: str | None, role: str) -> str | None:
    if role == "gold":
        with suppress(InputError):
            return find_column(names, "label", wanted or "\0")
        wanted = None
    found = find_column(names, role, wanted) or find_column(names, "label")
    if found is None and (likely := [name for name in names if plain(name).endswith(("label", "type", "entity"))]):
        if len(likely) > 1:
            raise InputError(f"each of {listed(likely)} could be the label. Choose one with --label.")
        return likely[0]
    return found


def table_in_parts(table: Table, kinds: Iterable[OfAKind], label: str | None, role: str = "label") -> Table:
    if (found := PartColumns.find(table.names, kinds, label, role)) is None:
        return table
    columns = {name: table.coded_or_json(name) for name in found.sources}
    are_numbers = found.label in columns and columns[found.label].ids.values.dtype.is_numeric()
    parts = found.make(pl.DataFrame({name: column.to_text() for name, column in columns.items()}), are_numbers)
    return table.with_column(found.label, parts).only(found.rest)


def _item_among(names: Sequence[str], options: ReadOptions) -> list[str]:
    with suppress(InputError):  # the layout's own search says what is wrong
        if options.item:
            return named_columns(names, options.item, "--item")
        rest = [name for name in names if name.lower() not in kind_of(options).context]
        return list(filter(None, [find_column(rest, "item") or find_column(names, "item")]))
    return []


def _label_in(rows: pl.DataFrame, options: ReadOptions) -> str | None:
    """The column of marks, or of their labels, under a name that is not usual for a class."""
    if options.is_job or "label" in map(role_of, rows.columns):
        return None
    if parts := PartColumns.find(rows.columns, [options], None, "label"):
        return parts.label if parts.label in rows else None
    found = [column.name for column in rows if kind_of(options).recognises(column)]
    return found[0] if len(found) == 1 else None


def with_context(options: ReadOptions, head: Callable[[int], pl.DataFrame]) -> ReadOptions:
    """Also keep the columns that the kind reads its votes against, such as the text that spans lie in."""
    if not (kind := kind_of(options)).context:
        return options
    rows = head(FIRST_ROWS)
    item, keep = _item_among(rows.columns, options), list(options.keep)
    for name in rows.columns if item else ():
        if name.lower() in kind.context and name not in (*keep, *item) and kind.describes_item(name, rows):
            cells = pick(rows, [*item, name]).drop_nulls()
            if cells.n_unique() == cells.n_unique(item):
                keep.append(name)
            else:
                warn(f"Did not use column {quoted(name)}, as it differs between the rows of one item.")
    return replace(options, keep=tuple(keep), label=options.label or _label_in(rows, options))


def as_kind_reads(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    options = with_context(options, lambda count: table.at(slice(count)).text())
    return table_in_parts(table, [options], options.label), options
