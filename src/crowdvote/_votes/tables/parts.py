"""A vote that takes several rows, as in a table with a row per span. Each row's cell is a part, and they are joined."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

import polars as pl

from crowdvote._core.errors import InputError, listed
from crowdvote._votes.kind import OfAKind, kind_named, kind_of
from crowdvote._votes.tables.columns import find_column, plain
from crowdvote._votes.tables.options import VoteKind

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
