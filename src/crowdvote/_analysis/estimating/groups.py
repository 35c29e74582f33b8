"""Which group each item is in, and which items of different groups belong together."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, positions_in, scramble
from crowdvote._core.coding.encoding import stacked
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._engine.crowd import Crowd
from crowdvote._votes.tables.columns import named_column
from crowdvote._votes.votes import Votes

_MOST_DENSE = 10_000  # cells, below which a sparse product is mostly overhead


@dataclass(frozen=True)
class Members:
    """Rows that are divided into groups."""

    group: Array
    n_groups: int
    counts: Array | None = None  # if some rows are the mean of so many items

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.group, self.counts, self.n_groups).astype(np.int64)

    @cached_property
    def _matrix(self) -> Any:
        counts = np.ones(len(self.group)) if self.counts is None else self.counts
        if self.n_groups * (rows := len(self.group)) <= _MOST_DENSE:
            return (self.group == np.arange(self.n_groups)[:, None]) * counts
        return sparse.csr_array((counts, (self.group, np.arange(rows))), (self.n_groups, rows))

    def sum(self, values: Array) -> Array:
        if self.n_groups == 1 and self.counts is None:
            return np.asarray(values.sum(axis=0, keepdims=True))
        flat = values.reshape(len(values), math.prod(values.shape[1:]))
        return np.asarray(self._matrix @ flat).reshape(self.n_groups, *values.shape[1:])

    def mean(self, values: Array) -> Array:
        """0 for an empty group."""
        return np.asarray((self.sum(values).T / np.maximum(self.sizes, 1)).T)

    def among(self, rows: Array) -> "Members":
        counts = None if self.counts is None or (self.counts[rows] == 1).all() else self.counts[rows]
        return Members(self.group[rows], self.n_groups, counts)


@dataclass(frozen=True)
class Groups:
    items: Members
    names: dict[str, Coded]  # a cell per group
    units: Array | None = None  # per item: what it shares with items of other groups, such as its article
    unit_keys: Array | None = None  # per item: a stable hash of that
    pooled_units: Any = None  # groups x units: the items that have no row of their own


def _combinations(columns: Sequence[Coded], n_items: int) -> tuple[Array, Array]:
    """Each item's combination of cells, with empty cells last, and the first item of each."""
    codes, first = np.zeros(n_items, np.int64), np.zeros(1, np.int64)
    for column in columns:
        size = len(column.ids) + 1
        _, first, codes = np.unique(codes * size + column.codes % size, return_index=True, return_inverse=True)
    return codes, first


def _joint_keys(columns: Iterable[Coded]) -> Array:
    return reduce(lambda keys, more: scramble(keys) ^ more, map(Coded.keys, columns))


def _column_called(wanted: str, columns: Mapping[str, Coded]) -> str:
    for name in (wanted, f"item_{wanted}"):  # as a kept column is renamed if the output has its name
        try:
            return named_column(list(columns), name, "--by")
        except InputError:
            continue
    known = f"they have {listed(columns)}" if columns else "they have none"
    raise InputError(f"the votes have no column {quoted(wanted)} about their items; {known}. Read them with --keep.")


def groups_of(votes: Votes, by: Sequence[str]) -> Groups:
    parts = votes.item.ids.parts or {}
    columns = parts | votes.kept
    whole = [name for name in columns if "," in name and tuple(map(str.strip, name.split(","))) == tuple(by)]
    chosen = {name: columns[name].sorted() for name in whole or [_column_called(name, columns) for name in by]}
    group, first = _combinations(list(chosen.values()), votes.n_items)
    others = [part for name, part in parts.items() if name not in chosen]
    groups = Groups(Members(group, len(first)), {name: cells.at(first) for name, cells in chosen.items()})
    if not 0 < len(others) < len(parts):
        return groups
    return replace(groups, units=_combinations(others, votes.n_items)[0], unit_keys=_joint_keys(others))


@dataclass(frozen=True)
class Grouping:
    """The groups of a whole crowd, by which every part numbers its own."""

    by: Sequence[str] = ()
    names: dict[str, Coded] = field(default_factory=dict)
    has_units: bool = False

    @classmethod
    def of(cls, crowd: Crowd, by: Sequence[str]) -> "Grouping":
        if not by:
            return cls()
        parts = [part for part in crowd.in_parts(partial(cls._of_part, by=by)) if part.n_groups]
        names = {name: stacked([part.names[name] for part in parts]).sorted() for name in parts[0].names}
        first = _combinations(list(names.values()), sum(part.n_groups for part in parts))[1]
        return replace(parts[0], names={name: cells.at(first) for name, cells in names.items()})

    @classmethod
    def _of_part(cls, votes: Votes, by: Sequence[str]) -> "Grouping":
        groups = groups_of(votes, by)
        return cls(by, groups.names, groups.units is not None)

    @property
    def n_groups(self) -> int:
        return next((len(cells.codes) for cells in self.names.values()), 1)

    def of_part(self, votes: Votes) -> Groups:
        groups = groups_of(votes, self.by)
        if not self.names:
            return groups
        numbers = positions_in(_joint_keys(self.names.values()), _joint_keys(groups.names.values()))
        return replace(groups, items=Members(numbers[groups.items.group], self.n_groups), names=self.names)
