"""Each item's candidates: the classes that it has votes for. With many classes, work on these follows the votes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import TOLERANCE, Array, normalised

MOST_DENSE_CLASSES = 25  # for which a method keeps a value per item and class


@dataclass(frozen=True, eq=False)
class Cells:
    """The (item, class) that occur, by item and then by class. Only items with votes are counted as rows."""

    items: Array  # per row
    row: Array
    label: Array
    votes: Array
    starts: Array  # each row's first cell
    n_classes: int
    of_vote: Array | None = None

    @classmethod
    def _of_sorted(cls, keys: Array, n_classes: int) -> tuple[Self, Array]:
        is_new = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
        firsts = np.flatnonzero(is_new)
        item, label = np.divmod(keys.take(firsts), n_classes)
        opens_row = np.append(True, item[1:] != item[:-1])[: len(item)]
        starts, votes = np.flatnonzero(opens_row), np.diff(firsts, append=len(keys)).astype(float)
        return cls(item.take(starts), np.cumsum(opens_row) - 1, label.astype(np.intp), votes, starts, n_classes), is_new

    @classmethod
    def counting(cls, item: Array, label: Array, n_items: int, n_classes: int) -> Self:
        keys = item.astype(np.uint32 if n_items * n_classes < 2**32 else np.int64) * n_classes + label.astype(np.uint32)
        keys.sort()
        return cls._of_sorted(keys, n_classes)[0]

    @classmethod
    def of_votes(cls, item: Array, label: Array, weights: Array, n_classes: int) -> "Cells":
        """Votes that are in the order of their items. It also says which cell each vote is in."""
        sizes = np.bincount(item)
        bits, firsts = int(sizes.max(initial=0)).bit_length(), np.repeat(np.cumsum(sizes) - sizes, sizes)
        entries = (item.astype(np.int64) * n_classes + label) << bits | (np.arange(len(item)) - firsts)
        entries.sort()  # several times as fast as an argsort
        cells, is_new = cls._of_sorted(entries >> bits, n_classes)
        of_vote = np.empty(len(item), np.intp)
        of_vote[firsts + (entries & (2**bits - 1))] = np.cumsum(is_new) - 1
        return Cells(
            cells.items, cells.row, cells.label, np.bincount(of_vote, weights), cells.starts, n_classes, of_vote
        )

    def __len__(self) -> int:
        return len(self.row)

    def by_row(self, values: Array) -> Array:
        return np.bincount(self.row, values)

    def by_class(self, values: Array) -> Array:
        return np.bincount(self.label, values, self.n_classes)

    def of_weights(self, weights: Array) -> Array:
        """The sum in each cell of a value per vote."""
        return np.bincount(np.asarray(self.of_vote), weights)

    def at_votes(self, values: Array) -> Array:
        """Each vote's value, from a value per cell."""
        return np.asarray(values.take(np.asarray(self.of_vote)))

    def row_max(self, values: Array) -> Array:
        largest = values.take(self.starts)
        np.maximum.at(largest, self.row, values)
        return np.asarray(largest)

    def normalised(self, values: Array) -> Array:
        return np.asarray(values / self.by_row(values).take(self.row))

    @cached_property
    def shares(self) -> Array:
        return self.normalised(self.votes)

    def leaders(self, scores: Array) -> Array:
        """Whether each cell has its row's best score, up to rounding."""
        best = self.row_max(scores)
        return np.asarray(scores >= (best - TOLERANCE * np.maximum(1.0, np.abs(best))).take(self.row))

    def first(self, is_marked: Array) -> Array:
        """Each row's first marked cell. Every row must have one."""
        marked = np.flatnonzero(is_marked)
        rows = self.row.take(marked)
        return np.asarray(marked[np.append(True, rows[1:] != rows[:-1])])

    def with_the_rest(self, probabilities: Array, class_weights: Array) -> Array:
        """rows x classes: the cells' probabilities, with what they leave shared out among the other classes."""
        table = np.tile(class_weights, (len(self.starts), 1))
        table[self.row, self.label] = 0
        table = normalised(table) * np.maximum(1 - self.by_row(probabilities), 0)[:, None]
        table[self.row, self.label] = probabilities
        return np.asarray(table)

    def matrix(self, values: Array) -> sparse.csr_array:
        """rows x classes."""
        return sparse.csr_array(
            (values, self.label, np.append(self.starts, len(self))), (len(self.starts), self.n_classes)
        )
