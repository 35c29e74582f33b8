"""When each vote was given, and how long it took. The cells are only read once something asks for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.errors import counted, quoted, warn
from crowdvote._votes.tables.moments import lengths_in, moments_in
from crowdvote._votes.tables.time_columns import TimeColumns

_WORDS = {"moment": "timestamp", "started": "start time", "length": "working time"}


@dataclass(frozen=True)
class Stamps:
    """The time cells of consecutive rows of an input."""

    start: int
    cells: Mapping[str, pl.Series]  # by role, as in TimeColumns
    unit: float = 1.0
    ambiguous: frozenset[str] = frozenset()
    items: Array | int = 1  # how many items each row's time covers

    @classmethod
    def of(cls, start: int, columns: TimeColumns, column: Callable[[str], pl.Series]) -> "Stamps":
        return cls(start, {role: column(name) for role, name in columns.names.items()}, columns.unit, columns.ambiguous)

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + len(next(iter(self.cells.values()))))


@dataclass(eq=False)
class Clock:
    """All of an input's time cells, which its questions share."""

    length: int
    parts: list[Stamps] = field(default_factory=list)

    def _read(self, role: str) -> Array | None:
        if not (parts := [part for part in self.parts if role in part.cells]):
            return None
        cells = pl.concat([part.cells[role] for part in parts])
        seconds, is_unclear = (lengths_in(cells), False) if role == "length" else moments_in(cells)
        unread = cells.filter(seconds.is_null() & cells.is_not_null()).to_list()
        if unread := [cell for cell in unread if str(cell).strip().lower() not in ("", "nan", "nat", "none", "<na>")]:
            why = "do not show whether the day or the month comes first" if is_unclear else "cannot be read"
            remedy = "numbers of seconds" if role == "length" else "2024-05-31 14:30:00"
            warn(
                f"Left {counted(len(unread), _WORDS[role])} out of the annotator table, as cells such as "
                f"{quoted(str(unread[0]))} {why}. The votes still count. Write them as {remedy}."
            )
        values, start = np.full(self.length, np.nan), 0
        for part in parts:
            size = len(part.cells[role])
            values[part.rows] = seconds.slice(start, size).to_numpy() * (part.unit if role == "length" else 1)
            start += size
        return values

    @cached_property
    def values(self) -> dict[str, Array]:
        return {role: values for role in _WORDS if (values := self._read(role)) is not None}

    @cached_property
    def items(self) -> Array:
        items = np.ones(self.length, np.int32)
        for part in self.parts:
            items[part.rows] = part.items
        return items


def _describes_items(values: Array, item: Array) -> bool:
    known = ~np.isnan(values)
    values, item = values[known], item[known]
    of_item = np.full(item.max(initial=0) + 1, np.nan)
    of_item[item] = values
    return bool(np.count_nonzero(~np.isnan(of_item)) < len(item) and (of_item[item] == values).all())


@dataclass(frozen=True, eq=False)
class Times:
    clock: Clock
    rows: Array | None = None  # the input's row of each vote, if not its own

    @classmethod
    def of(cls, length: int, parts: list[Stamps]) -> "Times | None":
        parts = [part for part in parts if part.cells]
        return cls(Clock(length, parts)) if parts else None

    def at(self, rows: Array) -> "Times":
        return Times(self.clock, rows if self.rows is None else self.rows[rows])

    def read(self, item: Array) -> tuple[Array, Array]:
        """Per vote: seconds since 1970, and the seconds that it took. NaN is unknown. `item` has the votes' items."""
        rows = slice(None) if self.rows is None else self.rows
        ambiguous = {role for part in self.clock.parts for role in part.ambiguous}
        found = {role: values[rows] for role, values in self.clock.values.items()}
        found = {
            role: column for role, column in found.items() if not (role in ambiguous and _describes_items(column, item))
        }
        moment, started, length = (found.get(role, np.full(len(item), np.nan)) for role in _WORDS)
        length = np.where(np.isnan(length) & (moment >= started), moment - started, length)
        return np.where(np.isnan(moment), started, moment), length / self.clock.items[rows]
