"""Coefficients that need only how each item's votes fall. Each is 1 - observed / expected disagreement."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crowdvote._agreement.statistic import beyond_chance
from crowdvote._core.arrays import Array, ratio, scramble
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Patterns:
    """The different ways in which an item's votes fall, and how many items fall each way."""

    counts: sparse.csr_array  # patterns x `classes`
    classes: Array  # their codes. A sample keeps only those that it has.
    items: Array

    @classmethod
    def of(cls, votes: Votes) -> "Patterns":
        cells = (votes.item.codes, votes.label.codes)
        counts = sparse.csr_array((np.ones(len(votes)), cells), (votes.n_items, votes.n_classes))
        return cls.merged(counts, np.ones(votes.n_items))

    @classmethod
    def merged(cls, counts: sparse.csr_array, items: Array) -> "Patterns":
        rows = np.flatnonzero((np.diff(counts.indptr) > 0) & (items > 0))
        counts = counts[rows]
        marks = scramble((counts.indices.astype(np.uint64) << np.uint64(32)) + counts.data.astype(np.uint64))
        _, first, places = np.unique(np.add.reduceat(marks, counts.indptr[:-1]), return_index=True, return_inverse=True)
        return cls(counts[first], np.arange(counts.shape[1]), np.bincount(places, items[rows]))

    @property
    def width(self) -> int:
        return int(max(self.counts.shape))

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def squares(self) -> Array:
        return np.asarray(self.counts.power(2).sum(axis=1))

    @cached_property
    def shared(self) -> "Patterns":
        """Those of two or more votes."""
        rows = np.flatnonzero(self.sizes > 1)
        return Patterns(self.counts[rows], self.classes, self.items[rows])

    def at(self, rows: Array) -> "Patterns":
        counts = self.counts[rows]
        used = np.unique(counts.indices)
        return Patterns(counts[:, used], self.classes[used], self.items[rows])

    def padded(self) -> "Patterns":
        if len(self.classes) < 2:
            return self
        first, second = np.argsort(-(self.items @ self.counts), kind="stable")[:2]
        more = sparse.csr_array(([1.0, 1.0, 2.0], ([0, 0, 1], [first, second, second])), (2, len(self.classes)))
        return Patterns(sparse.vstack([self.counts, more], "csr"), self.classes, np.append(self.items, [1, 1]))

    def against_the_rest(self) -> Iterator["Patterns"]:
        """For each class, the patterns if the only other class were all the others."""
        sizes, places = np.unique(self.sizes, return_inverse=True)
        by_class, by_size = self.counts.tocsc(), np.bincount(places, self.items)
        for start, end in zip(by_class.indptr, by_class.indptr[1:], strict=False):
            rows, own = by_class.indices[start:end], np.append(by_class.data[start:end], np.zeros(len(sizes)))
            items = np.append(self.items[rows], by_size - np.bincount(places[rows], self.items[rows], len(sizes)))
            counts = np.column_stack([own, np.append(self.sizes[rows], sizes) - own])
            yield Patterns.merged(sparse.csr_array(counts), items)


# Given draws x classes of votes too: the distance between every two votes, summed within each pattern and over all.
Distance = Callable[[Patterns, Array], tuple[Array, Array]]


def mismatches(patterns: Patterns, totals: Array) -> tuple[Array, Array]:
    return patterns.sizes**2 - patterns.squares, totals.sum(axis=-1) ** 2 - (totals**2).sum(axis=-1)


def _squared(patterns: Patterns, totals: Array, values: Array) -> tuple[Array, Array]:
    by_pattern, everyone = patterns.counts.T, totals.sum(axis=-1)
    within = patterns.sizes * (values**2 @ by_pattern) - (values @ by_pattern) ** 2
    return 2 * within, 2 * (everyone * (totals * values**2).sum(axis=-1) - (totals * values).sum(axis=-1) ** 2)


def squared_distances(values: Array) -> Distance:
    """Between each class's `values`, of which the furthest are 1 apart."""
    values = (values - values.mean()) / (np.ptp(values) or 1)
    return lambda patterns, totals: _squared(patterns, totals, values[patterns.classes])


def rank_distances(patterns: Patterns, totals: Array) -> tuple[Array, Array]:
    """Squared, between mid-ranks."""
    return _squared(patterns, totals, totals.cumsum(axis=-1) - (totals + totals.sum(axis=-1, keepdims=True)) / 2)


def alpha(patterns: Patterns, items: Array, distance: Distance) -> Array:
    """Krippendorff's, in which every vote counts equally."""
    totals = items @ patterns.counts
    within, between = distance(patterns, totals)
    observed = (items * (within / (patterns.sizes - 1))).sum(axis=-1)
    return beyond_chance(observed, between / (totals.sum(axis=-1) - 1), totals)


def _by_item(patterns: Patterns, items: Array, distance: Distance) -> tuple[Array, Array, Array]:
    """With every item counting equally: the disagreement, that of two random votes, and the classes' shares."""
    sizes = patterns.sizes
    shares = (items / sizes) @ patterns.counts / items.sum(axis=-1, keepdims=True)
    within, between = distance(patterns, shares)
    return ratio(items @ ratio(within, sizes * (sizes - 1)), items @ (sizes > 1), np.nan), between, shares


def raw_agreement(patterns: Patterns, items: Array) -> Array:
    return 1 - _by_item(patterns, items, mismatches)[0]


def fleiss(patterns: Patterns, items: Array, distance: Distance = mismatches) -> Array:
    return beyond_chance(*_by_item(patterns, items, distance))


def gwet(patterns: Patterns, items: Array, n_classes: int, distance: Distance = mismatches) -> Array:
    """Chance is a guess among all the classes, made as often as the classes' shares are even."""
    observed, _, shares = _by_item(patterns, items, distance)
    if n_classes < 2:
        return np.full(len(items), np.nan)
    every = Patterns(sparse.csr_array((0, n_classes)), np.arange(n_classes), np.empty(0))
    guesses_agree = 1 - distance(every, np.full(n_classes, 1 / n_classes))[1]
    evenness = (shares * (1 - shares)).sum(axis=-1) / (1 - 1 / n_classes)
    return 1 - ratio(observed, 1 - evenness * guesses_agree, np.nan)


def specific_agreement(patterns: Patterns, items: Array) -> Array:
    """For each class, the chance that a second vote repeats it."""
    counts = patterns.counts
    return ratio((items / (patterns.sizes - 1)) @ (counts.power(2) - counts), items @ counts, np.nan)


def class_alphas(patterns: Patterns, items: Array) -> Array:
    """`alpha` for each class against the rest, all at once."""
    totals = items @ patterns.counts
    everyone = totals.sum(axis=-1, keepdims=True)
    return 1 - ratio((1 - specific_agreement(patterns, items)) * (everyone - 1), everyone - totals, np.nan)
