"""Spans and boxes as flat arrays, and which of them overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from crowdvote._core.arrays import Array, ratio

_PAIRS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Marks:
    """Votes and their marks, in any order. A vote without marks saw its item and marked nothing."""

    vote: Array  # per mark
    edges: Array  # marks x 2 for spans, and marks x 4 for boxes: the low corner, then the high one
    label: Array  # per mark
    item: Array  # per vote
    annotator: Array  # per vote

    def of_votes(self, chosen: Array) -> "Marks":
        """Only the votes where `chosen` is true. Items, annotators and labels keep their codes."""
        stays = chosen[self.vote]
        vote = (np.cumsum(chosen) - 1)[self.vote[stays]]
        return Marks(vote, self.edges[stays], self.label[stays], self.item[chosen], self.annotator[chosen])


def iou(first: Array, second: Array) -> Array:
    """Intersection over union, row by row. Equal marks have 1, even if they have no size."""
    axes = first.shape[1] // 2
    shared, one, other, equal = np.ones(len(first)), np.ones(len(first)), np.ones(len(first)), True
    for low, high in zip(range(axes), range(axes, 2 * axes), strict=True):
        shared *= np.maximum(np.minimum(first[:, high], second[:, high]) - np.maximum(first[:, low], second[:, low]), 0)
        one *= first[:, high] - first[:, low]
        other *= second[:, high] - second[:, low]
        equal &= (first[:, low] == second[:, low]) & (first[:, high] == second[:, high])
    return ratio(shared, one + other - shared, equal)


def ranges(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Every member of the ranges from each start: which range it is in, and its value."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(counts) + counts)[owner]


def overlaps_in_batches(item: Array, edges: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Each pair of overlapping marks in one item, once: the two positions and their IoU. `item` is per mark."""
    starts = item + 1j * edges[:, 0]  # complex numbers sort by their real part first
    order = np.argsort(starts, kind="stable")
    ends = (item + 1j * edges[:, edges.shape[1] // 2])[order]
    following = np.arange(1, len(order) + 1)
    counts = np.maximum(np.searchsorted(starts[order], ends, side="right") - following, 0)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    for start, stop in pairwise([0, *cuts, len(order)]):
        first, second = ranges(following[start:stop], counts[start:stop])
        first, second = order[first + start], order[second]
        shares = iou(edges.take(first, axis=0), edges.take(second, axis=0))
        yield first[shares > 0], second[shares > 0], shares[shares > 0]
