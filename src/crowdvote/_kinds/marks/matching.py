"""One-to-one matches between the marks of two votes, which agreement and the scores against gold both count."""

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError
from crowdvote._kinds.marks.arrays import Marks, overlaps_in_batches, ranges

LEAST_IOU = {"exact": 1.0, "overlap": 0.5}
MOST_PAIRS = 5_000_000  # of close marks on one item, each of which takes memory
_ROUNDING = 1e-9


def matches(marks: Marks) -> dict[str, tuple[Array, Array]]:
    """For each of `LEAST_IOU`, per match between two votes on an item: the earlier vote's mark, and the later vote.

    Matching marks have the same label. Each pair of votes gets as many matches as can be, so order plays no part.
    """
    from scipy.sparse.csgraph import maximum_bipartite_matching

    group = marks.item[marks.vote].astype(np.int64) * (marks.label.max(initial=0) + 1) + marks.label
    n_votes, found = np.int64(len(marks.item)), {}
    parts, pairs = [], np.zeros(marks.item.max(initial=0) + 1, np.int64)
    for first, second, share in overlaps_in_batches(group, marks.edges):
        is_close = (share >= LEAST_IOU["overlap"] - _ROUNDING) & (marks.vote[first] != marks.vote[second])
        parts.append((first[is_close], second[is_close], share[is_close]))
        np.add.at(pairs, items := marks.item[marks.vote[first[is_close]]], 1)
        if pairs[items].max(initial=0) > MOST_PAIRS:
            raise InputError(
                f"an item has {np.count_nonzero(marks.item == pairs.argmax()):,} votes, with more than {MOST_PAIRS:,} "
                "pairs of matching marks, which is the limit for agreement. Leave it out, or use fewer annotators.",
                code="limit",
            )
    first, second, share = map(np.concatenate, zip(*parts, strict=True))
    first, second = np.where(marks.vote[first] < marks.vote[second], (first, second), (second, first))
    # A mark is a node of its own against each other vote, so one graph holds every pair of votes.
    own, rows = np.unique(first * n_votes + marks.vote[second], return_inverse=True)
    other, columns = np.unique(second * n_votes + marks.vote[first], return_inverse=True)
    for name, least in LEAST_IOU.items():
        is_close = share >= least - _ROUNDING
        graph = sparse.csr_array((share[is_close], (rows[is_close], columns[is_close])), (len(own), len(other)))
        found[name] = np.divmod(own[maximum_bipartite_matching(graph, "column") >= 0], n_votes)
    return found


def paired(marks: Marks, right: Marks) -> Marks:
    """Each vote as an item of its own, with its item's `right` marks as a second vote. Those come after all of `marks`.

    `right` is sorted by item and vote, and has one vote for each item of `marks`.
    """
    n, sizes = len(marks.item), np.bincount(right.vote, minlength=len(right.item))
    own = np.searchsorted(right.item, marks.item)
    vote, row = ranges((np.cumsum(sizes) - sizes)[own], sizes[own])
    edges, label = np.vstack([marks.edges, right.edges[row]]), np.append(marks.label, right.label[row])
    return Marks(np.append(marks.vote, vote + n), edges, label, np.tile(np.arange(n), 2), np.zeros(2 * n, int))
