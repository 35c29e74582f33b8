"""Gathering the marks that are meant for the same thing."""

import numpy as np

from crowdvote._core.arrays import Array, scramble
from crowdvote._core.errors import InputError
from crowdvote._kinds.marks.arrays import Marks, overlaps_in_batches

LEAST_IOU = 0.3
MOST_COMPARISONS = 30_000_000  # of overlapping marks on one item. A pile can take a round for each of its marks.
_OTHER_LABEL = 0.8  # ranks a partner with the same label above a slightly closer one with another


def runs(*keys: Array) -> tuple[Array, Array]:
    """Numbers the different rows of the keys in sorted order. Gives each row's number, and a row for each number."""
    order = np.lexsort(keys[::-1])
    is_new = np.arange(len(order)) == 0
    for key in keys:
        ordered = key[order]
        is_new[1:] |= ordered[1:] != ordered[:-1]
    number = np.empty(len(order), np.intp)
    number[order] = np.cumsum(is_new) - 1
    return number, order[is_new]


def _place_in_item(item: Array) -> Array:
    order = np.argsort(item, kind="stable")
    place = np.empty(len(item), np.intp)
    place[order] = np.arange(len(item)) - np.searchsorted(item[order], item[order])
    return place


def _require_no_pile(compared: Array, marks: Marks) -> None:
    if compared.max(initial=0) > MOST_COMPARISONS:
        raise InputError(
            f"an item has {np.count_nonzero(marks.item[marks.vote] == compared.argmax()):,} marks, so many of which "
            f"overlap that merging them takes more than {MOST_COMPARISONS:,} comparisons, which is the limit. "
            "Check --item, leave the item out, or use fewer annotators.",
            code="limit",
        )


def cluster(marks: Marks) -> Array:
    """Each mark's cluster, numbered by item. No cluster has two different marks of one vote.

    Equal marks start as one cluster. In each round, all clusters that are each other's best match join.
    """
    node, example = runs(marks.item[marks.vote], *marks.edges.T, marks.label)
    item, edges, label = marks.item[marks.vote[example]], marks.edges[example].astype(float), marks.label[example]
    size = np.bincount(node).astype(float)
    word, bit = np.divmod(_place_in_item(marks.item)[marks.vote], 64)
    voters = np.zeros((word.max(initial=0) + 1, len(item)), np.uint64)  # a bit for each vote of the item
    np.bitwise_or.at(voters, (word, node), np.uint64(1) << bit.astype(np.uint64))
    # Ties broken by position would let a chain of equal overlaps join only one pair in a round.
    lot = scramble(_place_in_item(item).astype(np.uint64))
    parent, active = np.arange(len(item)), np.arange(len(item))
    compared = np.zeros(item.max(initial=0) + 1, np.int64)
    while len(active):
        best, partner = np.zeros(len(item), np.uint64), np.full(len(item), -1)
        for first, second, share in overlaps_in_batches(item[active], edges[active]):
            first, second = active[first], active[second]
            np.add.at(compared, item[first], 1)
            _require_no_pile(compared, marks)
            allowed = share >= LEAST_IOU
            for words in voters:
                allowed &= (words[first] & words[second]) == 0
            first, second, share = first[allowed], second[allowed], share[allowed]
            share = share * np.where(label[first] == label[second], 1, _OTHER_LABEL)
            merit = (share * 2**30).astype(np.uint64) << np.uint64(32) | (lot[first] + lot[second]) >> np.uint64(32)
            ends, others, merit = np.append(first, second), np.append(second, first), np.tile(merit, 2)
            np.maximum.at(best, ends, merit)
            wins = merit == best[ends]
            partner[ends[wins]] = others[wins]
        active = active[partner[active] >= 0]
        stays = active[(partner[partner[active]] == active) & (active < partner[active])]
        if not len(stays):
            break
        goes = partner[stays]
        label[stays] = np.where(size[goes] > size[stays], label[goes], label[stays])
        size[stays] += size[goes]
        edges[stays] += (edges[goes] - edges[stays]) * (size[goes] / size[stays])[:, None]
        voters[:, stays] |= voters[:, goes]
        parent[goes] = stays
        active = active[parent[active] == active]
    while (parent != parent[parent]).any():
        parent = parent[parent]
    return np.asarray((np.cumsum(parent == np.arange(len(parent))) - 1)[parent[node]])
