"""Comparisons as counts, and the linear algebra of the graph of who met whom."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from crowdvote._core.arrays import Array, chunks
from crowdvote._core.errors import InputError
from crowdvote._votes.comparisons import Comparisons

MOST_DENSE = 2000  # items; beyond it no matrix of items x items is made
_PROBES = 64


def distinct(keys: Array, size: int) -> tuple[Array, Array]:
    """The keys that occur, all below `size`, and each one's place among them."""
    if size > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.zeros(size, bool)
    occurs[keys] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]


@dataclass(frozen=True)
class Tally:
    """Like votes, counted once. Their order does not depend on that of the rows."""

    source: Array  # the annotator, or whatever else the votes were kept apart by
    left: Array
    right: Array
    won: Array  # the left item's share of the win: 0, 1/2 or 1
    count: Array
    n_items: int

    @classmethod
    def of(cls, votes: Comparisons, source: Array | None = None) -> "Tally":
        size = len(votes.items)
        bits = size.bit_length()
        width = 2 * bits + 2 + (0 if source is None else int(source.max()).bit_length())
        if width > 63:
            raise InputError("there are too many items and annotators to rank at once. Rank a part of them.")
        keys: Array = np.zeros(len(votes), np.int32 if width < 32 else np.int64)
        for part, shift in ((source, 0), (votes.left.codes, bits), (votes.right.codes, bits), (votes.outcome, 2)):
            if part is not None:
                keys <<= shift
                keys |= part
        keys, count = np.unique(keys, return_counts=True)
        (sources, left, right), won = np.empty((3, len(keys)), np.intp), np.empty(len(keys))
        for rows in chunks(len(keys)):
            batch, mask = keys[rows], 2**bits - 1
            sources[rows], left[rows], right[rows] = (
                batch >> (2 * bits + 2),
                (batch >> (bits + 2)) & mask,
                (batch >> 2) & mask,
            )
            np.multiply(batch & 3, 0.5, out=won[rows])
        return cls(sources, left, right, won, count.astype(float), size)

    def by_item(self, as_left: Array, as_right: Array) -> Array:
        return np.bincount(self.left, as_left, self.n_items) + np.bincount(self.right, as_right, self.n_items)

    def net(self, values: Array) -> Array:
        """Each item's sum of `values` as the left item, less that as the right."""
        return np.bincount(self.left, values, self.n_items) - np.bincount(self.right, values, self.n_items)

    def by_source(self, values: Array) -> Array:
        return np.bincount(self.source, values)

    def gaps(self, strength: Array) -> Array:
        return np.asarray(strength.take(self.left) - strength.take(self.right))


class Graph:
    """The pairs that met, and the groups of items that chains of comparisons join."""

    def __init__(self, tally: Tally) -> None:
        self.size = size = tally.n_items
        pairs, self.pair = distinct(tally.left * size + tally.right, size * size)
        self._left, self._right = np.divmod(pairs, size)
        self._starts = np.searchsorted(self._left, np.arange(size + 1))
        self.n_groups, found = connected_components(self._matrix(np.ones(len(pairs))), directed=False)
        self.group = np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]  # the largest first
        self.group_size = np.bincount(self.group)[self.group]

    def _matrix(self, values: Array) -> sparse.csr_array:
        return sparse.csr_array((values, self._right, self._starts), (self.size, self.size))

    def by_pair(self, values: Array) -> Array:
        """The sums of a value per tallied vote."""
        return np.bincount(self.pair, values)

    def pooled(self, tally: Tally) -> Tally:
        """A row per pair, whose `won` is the mean of its votes."""
        count = self.by_pair(tally.count)
        won = self.by_pair(tally.count * tally.won) / count
        return Tally(np.zeros(len(count), np.intp), self._left, self._right, won, count, self.size)

    def centred(self, values: Array) -> Array:
        return np.asarray(values - np.bincount(self.group, values)[self.group] / self.group_size)

    def curvature(self, information: Array, precision: float) -> sparse.csr_array:
        """Of the log posterior, from each tallied vote's information and the prior's precision."""
        met = self._matrix(self.by_pair(information))
        met = met + met.T
        return sparse.diags_array(met.sum(axis=1) + precision, format="csr") - met

    def variances(self, curvature: sparse.csr_array, precision: float) -> Array:
        """Of each strength less its group's mean."""
        of_mean = 1 / (precision * self.group_size)
        if self.size <= MOST_DENSE:
            root, _ = linalg.lapack.dtrtri(linalg.cholesky(curvature.toarray()))
            return np.asarray(np.maximum(np.einsum("ij,ij->i", root, root) - of_mean, 0))
        # The variance given the neighbours is exact. Only that of the neighbours' mean comes from draws.
        rng, diagonal, edges = np.random.default_rng(0), curvature.diagonal(), sparse.triu(curvature, 1, "coo")
        roots, spread = np.sqrt(-edges.data), np.zeros(self.size)
        for _ in range(_PROBES):
            along = roots * rng.standard_normal(len(roots))
            noise = np.bincount(edges.row, along, self.size) - np.bincount(edges.col, along, self.size)
            noise = noise + self.centred(np.sqrt(precision) * rng.standard_normal(self.size))
            spread += (self.centred(solve(curvature, noise, 1e-4)) - noise / diagonal) ** 2 / _PROBES
        return np.asarray(
            np.maximum(1 / diagonal + spread + of_mean * ((1 - precision / diagonal) ** 2 - 1), 0.25 / diagonal)
        )


def solve(curvature: sparse.csr_array, values: Array, tolerance: float = 1e-10) -> Array:
    found, _ = cg(curvature, values, rtol=tolerance, M=sparse.diags_array(1 / curvature.diagonal()))
    return np.asarray(found)
