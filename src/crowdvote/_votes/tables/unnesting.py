"""Taking nested votes apart into a row per vote. A nested field becomes a column called outer.inner."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import text_of
from crowdvote._core.errors import InputError, quoted
from crowdvote._votes.tables.cells import parsed, pick
from crowdvote._votes.tables.shapes import Step

KEY = "key"  # the field that a map's keys become
_TYPES: dict[frozenset[type], pl.DataType] = {
    frozenset({int}): pl.Int64(),
    frozenset({bool}): pl.Boolean(),
    frozenset({float}): pl.Float64(),
    frozenset({int, float}): pl.Float64(),
}


def type_of(kinds: Iterable[type]) -> pl.DataType:
    return _TYPES.get(frozenset(kinds) - {type(None)}, pl.String())


def flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = f"{prefix}{key}".replace("\0", "")
        flat |= flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _text(value: Any) -> str | None:
    if isinstance(value, list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None or value != value else text_of(value).strip() or None


def elements(cell: str | None, separator: str | None = None) -> list[Any]:
    value = parsed(cell)
    if isinstance(value, str) and separator is not None:
        return value.split(separator)
    return value if isinstance(value, list) else [] if value is None else [value]


@dataclass(frozen=True)
class Unnested:
    cells: pl.DataFrame
    records: Array  # the row that each one came from
    types: dict[str, pl.DataType] = field(default_factory=dict)  # of the columns that were inside
    inner: frozenset[str] = frozenset()  # those of them that differ between a record's rows

    def without(self, names: Collection[str | None]) -> "Unnested":
        return replace(self, cells=pick(self.cells, [name for name in self.cells.columns if name not in names]))

    @classmethod
    def of(
        cls, cells: pl.DataFrame, steps: Iterable[Step] = (), types: Mapping[str, pl.DataType] | None = None
    ) -> "Unnested":
        table = cls(cells, np.arange(len(cells)))
        for step in steps:
            table = table.after(step, types or {})
        return table

    def after(self, step: Step, types: Mapping[str, pl.DataType]) -> "Unnested":
        if step.action == "melt":
            return self._melted(step, {**types, **self.types})
        if step.action == "open":
            values = {name: [parsed(cell) for cell in self.cells[name]] for name in step.columns}
            return self._with(values, np.arange(len(self.cells)), is_inner=not self.inner.isdisjoint(step.columns))
        lists = {name: [elements(cell, step.separator) for cell in self.cells[name]] for name in step.columns}
        sizes = np.array([list(map(len, column)) for column in lists.values()]).reshape(len(lists), -1)
        if len(uneven := np.flatnonzero((sizes != sizes[0]).any(axis=0))):
            row, (first, *others) = int(uneven[0]), step.columns
            raise InputError(
                f"record {self.records[row] + 1} has {sizes[0, row]} values in {quoted(first)} but {sizes[1, row]} in "
                f"{quoted(others[0])}, so they cannot be paired. Correct it."
            )
        values = {name: [one for entries in column for one in entries or [None]] for name, column in lists.items()}
        return self._with(values, np.repeat(np.arange(len(self.cells)), np.maximum(sizes[0], 1)), is_inner=True)

    def _with(self, values: dict[str, list[Any]], rows: Array, *, is_inner: bool) -> "Unnested":
        fields: dict[str, list[Any]] = {}
        for name, column in values.items():
            flat = [flattened({name: value}) if value is not None else {} for value in column]
            fields |= {key: [row.get(key) for row in flat] for key in {key: 0 for row in flat for key in row} or [name]}
        outer = {column.name: column.gather(rows) for column in self.cells if column.name not in values}
        new = {name: pl.Series(list(map(_text, column)), dtype=pl.String) for name, column in fields.items()}
        types = {name: type_of(type(value) for value in column if value == value) for name, column in fields.items()}
        inner = self.inner | (fields.keys() if is_inner else set())
        return Unnested(pl.DataFrame(outer | new), self.records[rows], self.types | types, inner)

    def _melted(self, step: Step, types: Mapping[str, pl.DataType]) -> "Unnested":
        prefix = step.columns[0]
        members = map_members(self.cells.columns, prefix, step.fields)
        names = [f"{prefix}.{field}" for field in step.fields] or [prefix]
        parts = []
        for key, columns in members.items():
            present = {new: self.cells[old] for new, old in zip(names, columns, strict=True) if old in self.cells}
            inner = (
                pl.DataFrame(present).with_row_index("\0at").filter(pl.any_horizontal(pl.exclude("\0at").is_not_null()))
            )
            parts.append(inner.with_columns(pl.lit(key).alias(f"{prefix}.{KEY}")))
        empty = np.setdiff1d(np.arange(len(self.cells), dtype=np.uint32), pl.concat([part["\0at"] for part in parts]))
        votes = pl.concat([*parts, pl.DataFrame({"\0at": empty})], how="diagonal").sort("\0at", maintain_order=True)
        rows = votes.drop_in_place("\0at").to_numpy()
        outer = pick(
            self.cells, [name for name in self.cells.columns if name != prefix and not name.startswith(f"{prefix}.")]
        )
        found = {
            new: {
                types.get(member[place], pl.String())
                for member in members.values()
                if member[place] in self.cells and self.cells[member[place]].count()
            }
            for place, new in enumerate(names)
        }
        new_types = {name: kinds.pop() if len(kinds) == 1 else pl.String() for name, kinds in found.items()}
        cells = pl.DataFrame([*(column.gather(rows) for column in outer), *votes])
        return Unnested(
            cells,
            self.records[rows],
            self.types | new_types | {f"{prefix}.{KEY}": pl.String()},
            self.inner | set(votes.columns),
        )


def map_members(names: Iterable[str], prefix: str, fields: tuple[str, ...]) -> dict[str, list[str]]:
    """For each key of the map at `prefix`: its value's column, or a column for each field of its record."""
    rests = [name.removeprefix(f"{prefix}.") for name in names if name.startswith(f"{prefix}.")]
    if not fields:
        return {rest: [f"{prefix}.{rest}"] for rest in rests}
    keys = [key for key, _, last in (rest.rpartition(".") for rest in rests) if last in fields]
    return {key: [f"{prefix}.{key}.{field}" for field in fields] for key in keys}
