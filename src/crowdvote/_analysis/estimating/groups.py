"""Which group each item is in, and which items of different groups belong together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, scramble
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._votes.tables.columns import named_column
from crowdvote._votes.votes import Votes

_MOST_DENSE = 10_000  # cells, below which a sparse product is mostly overhead


@dataclass(frozen=True)
class Members:
    """Rows that are divided into groups."""

    group: Array
    n_groups: int

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.group, minlength=self.n_groups)

    @cached_property
    def _matrix(self) -> Any:
        if self.n_groups * (rows := len(self.group)) <= _MOST_DENSE:
            return (self.group == np.arange(self.n_groups)[:, None]).astype(float)
        return sparse.csr_array((np.ones(rows), (self.group, np.arange(rows))), (self.n_groups, rows))

    def sum(self, values: Array) -> Array:
        if self.n_groups == 1:
            return np.asarray(values.sum(axis=0, keepdims=True))
        flat = values.reshape(len(values), math.prod(values.shape[1:]))
        return np.asarray(self._matrix @ flat).reshape(self.n_groups, *values.shape[1:])

    def mean(self, values: Array) -> Array:
        """0 for an empty group."""
        return np.asarray((self.sum(values).T / np.maximum(self.sizes, 1)).T)

    def among(self, rows: Array) -> "Members":
        return Members(self.group[rows], self.n_groups)


@dataclass(frozen=True)
class Groups:
    items: Members
    names: dict[str, Coded]  # a cell per group
    units: Array | None = None  # per item: what it shares with items of other groups, such as its article
    unit_keys: Array | None = None  # per item: a stable hash of that


def _combinations(columns: Sequence[Coded], n_items: int) -> tuple[Array, Array]:
    """Each item's combination of cells, with empty cells last, and the first item of each."""
    codes, first = np.zeros(n_items, np.int64), np.zeros(1, np.int64)
    for column in columns:
        size = len(column.ids) + 1
        _, first, codes = np.unique(codes * size + column.codes % size, return_index=True, return_inverse=True)
    return codes, first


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
    keys = reduce(lambda keys, more: scramble(keys) ^ more, (part.ids.keys[part.codes] for part in others))
    return replace(groups, units=_combinations(others, votes.n_items)[0], unit_keys=keys)
