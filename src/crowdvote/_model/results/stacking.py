"""One table from the questions' tables, whose columns may differ."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, cast

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode, stacked
from crowdvote._core.coding.ids import MISSING, Coded, Ids, as_text
from crowdvote._votes.job import QUESTION
from crowdvote._votes.kind import Name
from crowdvote._votes.tables.frames import Columns

Column = Coded | Array | pl.Series
BATCH_ROWS = 2**18


def height(columns: Columns) -> int:
    first = next(iter(columns.values()))
    return len(first.codes if isinstance(first, Coded) else first)


def constant(text: str | None, length: int) -> Coded:
    return Coded(Ids(pl.Series([text or ""])), np.full(length, MISSING if text is None else 0, np.int32))


def text_column(column: Column) -> Coded:
    return column.as_text() if isinstance(column, Coded) else encode(as_text(pl.Series(column)))


def all_names(tables: Iterable[Iterable[str]]) -> list[str]:
    """A name that earlier tables lack goes before the first later name of its own table that they have."""
    names: list[str] = []
    for headers in map(list, tables):
        for place, name in enumerate(headers):
            if name not in names:
                later = next((other for other in headers[place:] if other in names), None)
                names.insert(len(names) if later is None else names.index(later), name)
    return names


def _stack_column(columns: Sequence[Column | None], heights: Sequence[int]) -> Column:
    present: list[Any] = [column for column in columns if column is not None]
    if len(columns) == 1:
        return cast(Column, present[0])
    if not any(isinstance(column, Coded) for column in present):
        if len(present) == len(columns):
            return np.concatenate(list(map(np.asarray, present)))
        dtype, pieces = pl.Series(present[0]).dtype, zip(cast(list[Any], columns), heights, strict=True)
        return pl.concat(
            pl.repeat(None, size, dtype=dtype, eager=True) if piece is None else pl.Series(piece, nan_to_null=True)
            for piece, size in pieces
        )
    is_mixed = not all(isinstance(column, Coded) for column in present)
    coded = [
        column if column is None or (isinstance(column, Coded) and not is_mixed) else text_column(column)
        for column in columns
    ]
    ids = next(column.ids for column in coded if column is not None)
    return stacked([column or Coded(ids, np.full(size, MISSING)) for column, size in zip(coded, heights, strict=True)])


def one_under_another(parts: Sequence[Columns]) -> dict[str, Any]:
    heights = list(map(height, parts))
    return {name: _stack_column([part.get(name) for part in parts], heights) for name in all_names(parts)}


def stacked_tables(tables: Mapping[Name, Columns]) -> Columns:
    """The tables one under another, after a column of their questions, unless that is a lone one with no name."""
    if list(tables) == [None]:
        return tables[None]
    parts = list(tables.values())
    return {QUESTION: stacked(list(map(constant, tables, map(height, parts)))), **one_under_another(parts)}


def _without_rows(columns: Columns) -> Columns:
    return {name: one.at(np.arange(0)) if isinstance(one, Coded) else one[:0] for name, one in columns.items()}


def _layout(columns: Columns) -> tuple[tuple[str, object], ...]:
    return tuple((name, id(one.ids) if isinstance(one, Coded) else str(one.dtype)) for name, one in columns.items())


def stacked_batches(tables: Mapping[Name, Columns]) -> Iterator[Columns]:
    """The same, a few whole tables at a time. The others lend their columns and types, so that the batches match."""
    first_of_its_layout = {_layout(tables[name]): name for name in reversed(list(tables))}
    empty = {name: _without_rows(tables[name]) for name in first_of_its_layout.values()}
    batches = np.cumsum([0, *map(height, tables.values())])[:-1] // BATCH_ROWS
    for batch in np.unique(batches):
        parts = empty | {name: tables[name] for name in compress(tables, batches == batch)}
        yield stacked_tables({name: parts[name] for name in tables if name in parts})
