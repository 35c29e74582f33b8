"""The costs of every label for every true class, in room that grows with the listed costs and not with the classes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, row_max, row_sum

_DENSE_SHARE = 0.05  # of the entries. Above it, a dense product is the quicker.


def _for_products(matrix: sparse.csr_array) -> Any:
    return matrix.toarray() if matrix.nnz > _DENSE_SHARE * np.prod(matrix.shape) else matrix


@dataclass(frozen=True, eq=False)
class CostMatrix:
    """A cost is `unlisted` less its entry in `savings`. Beliefs are items x classes, and their rows add up to 1."""

    savings: sparse.csr_array  # true class x label
    unlisted: float  # 1, or 0 if every mistake is listed, so that tiny units are not rounded away
    given: Any = None  # the `Costs` that it was made of

    @classmethod
    def of(cls, n_classes: int, true: Array, label: Array, costs: Array, given: Any = None) -> "CostMatrix":
        """No mistake is listed twice. One that is not listed costs 1, and such a right label 0."""
        unlisted = float(np.count_nonzero(true != label) < n_classes * (n_classes - 1))
        right = np.setdiff1d(np.arange(n_classes), true[true == label])
        entries = unlisted - np.append(costs, np.zeros(len(right)))
        savings = sparse.csr_array((entries, (np.append(true, right), np.append(label, right))), (n_classes,) * 2)
        return cls(savings, unlisted, given)

    @classmethod
    def equal(cls, n_classes: int) -> "CostMatrix":
        return cls(sparse.eye_array(n_classes, format="csr"), 1.0)

    def __len__(self) -> int:
        return int(self.savings.shape[0])

    def at(self, true: Array, label: Array) -> Array:
        return np.asarray(self.unlisted - self.savings[true, label])

    @cached_property
    def least(self) -> Array:
        """Per true class."""
        return np.asarray(self.unlisted - self.savings.max(axis=1).toarray().ravel())

    @cached_property
    def most(self) -> Array:
        """Per true class."""
        return np.asarray(self.unlisted - self.savings.min(axis=1).toarray().ravel())

    @property
    def _total(self) -> float:
        return float(self.unlisted * len(self) ** 2 - self.savings.sum())

    @property
    def usual_cost(self) -> float:
        """The mean of the costs above 0."""
        dear = np.count_nonzero(self.savings.data < self.unlisted) + self.unlisted * (len(self) ** 2 - self.savings.nnz)
        return self._total / dear if dear else 1.0

    @property
    def usual_loss(self) -> float:
        """What the average mistake costs beyond the best label."""
        size = len(self)
        return float((self._total - size * self.least.sum()) / (size * (size - 1))) if size > 1 else 1.0

    @cached_property
    def _savings(self) -> Any:
        return _for_products(self.savings)

    def expected(self, beliefs: Array) -> Array:
        """items x labels."""
        return np.asarray(self.unlisted * row_sum(beliefs)[:, None] - beliefs @ self._savings)

    @cached_property
    def _by_label(self) -> sparse.csr_array:
        return sparse.csr_array(self.savings.T)

    def loss(self, beliefs: Array, label: Array) -> Array:
        """Each label's expected cost, beyond that of the best label for the truth."""
        saved = self._by_label[label].multiply(beliefs).sum(axis=1)
        return np.asarray(np.maximum(beliefs @ (self.unlisted - self.least) - saved, 0))

    @cached_property
    def _gains(self) -> Any:
        return _for_products(self.savings.maximum(0))

    def regret(self, beliefs: Array) -> Array:
        """The most that one rival label would save where it is the better. With equal costs it is its probability."""
        best = (beliefs @ self._savings).argmax(axis=1)
        own, ordinary = self._by_label[best].tocoo(), beliefs.copy()
        ordinary[own.row, own.col] = 0
        saved = ordinary @ self._gains  # for the true classes in which the best label has no entry
        can_improve = self.unlisted - own.data > self.least[own.col]
        for label in np.unique(best[own.row[can_improve]]):
            rows, column = np.flatnonzero(best == label), self._by_label[[label]]
            rivals, over_unlisted = self.savings[column.indices], np.maximum(-column.data, 0)
            sizes, chances = np.diff(rivals.indptr), beliefs[np.ix_(rows, column.indices)]
            rivals.data = np.maximum(rivals.data - column.data.repeat(sizes), 0) - over_unlisted.repeat(sizes)
            saved[rows] += chances @ _for_products(rivals) + (chances @ over_unlisted)[:, None]
        return row_max(saved)

    def worth_of_vote(self, beliefs: Array, counts: sparse.csr_array, smoothing: float) -> Array:
        """The fall in the least expected cost from one vote. It follows `counts` (true x label) plus `smoothing`."""
        weights = beliefs / (counts.sum(axis=1) + smoothing * len(self))
        shared = smoothing * (weights @ self._savings)  # by every vote
        best, top = shared.argmax(axis=1), row_max(shared)
        worth, by_vote = -row_max(beliefs @ self._savings), sparse.csr_array(counts.T)
        for start, end in pairwise(by_vote.indptr):
            true, count = by_vote.indices[start:end], by_vote.data[start:end]
            savings = self.savings[true]
            moved = np.unique(savings.indices)  # the labels whose costs this vote bears on
            after = (shared[:, moved] + (weights[:, true] * count) @ savings[:, moved]).max(axis=1, initial=-np.inf)
            rest, fallen = top.copy(), np.flatnonzero(np.isin(best, moved) & (after < top))
            rest[fallen] = np.delete(shared[fallen], moved, axis=1).max(axis=1, initial=-np.inf)
            worth += np.maximum(after, rest)
        return np.asarray(worth)
