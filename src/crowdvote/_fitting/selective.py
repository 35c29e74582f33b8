"""Voters who name one class or abstain, as labelling functions do. Their label says nothing, but their voting does."""

from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, column_sum, log, one_hot, ratio, row_sum
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.pooled import Pooling

_BY_CHANCE = 1e-3  # below this, luck does not explain that all of an annotator's votes name one class
_CLEAR = 3.0  # standard errors


def _count_confirmations(block: Block, ordinary: Array) -> Statistics:
    counts = block.tally(ordinary)
    is_checked = row_sum(counts) > 0
    shares = ratio(counts, row_sum(counts)[:, None])
    return {
        "checked": block.scatter(is_checked.astype(float)),
        "confirmed": block.agreement(shares),
        "moments": np.stack([column_sum(shares), column_sum(shares**2)]),
        "items": is_checked.sum(),
    }


def find_selective(crowd: Crowd) -> Array:
    """Whether each pair is such a voter's. One who gives the same answer whatever the item is not.

    The ordinary annotators tell the two apart: they name the class more often where the first votes.
    """
    pairs = crowd.pairs
    uses = pairs.by_label(crowd.pair_votes) / crowd.n_votes
    is_only = np.bincount(pairs.annotator)[pairs.annotator] == 1
    one_class = np.asarray(is_only & (crowd.pair_votes * log(uses)[pairs.label] < np.log(_BY_CHANCE)))
    if not one_class.any():
        return one_class
    total = crowd.total(partial(_count_confirmations, ordinary=1.0 - one_class))
    checked, (mean, square) = total["checked"], ratio(total["moments"], total["items"])[:, pairs.label]
    variance = np.maximum(square - mean**2, 0) * checked * np.maximum(1 - ratio(checked, total["items"]), 0)
    is_confirmed = total["confirmed"] - checked * mean > _CLEAR * np.sqrt(variance) + 1e-6
    return np.asarray(one_class & (is_confirmed | (checked < crowd.pair_votes / 2)))


def firing(
    counts: Array, lone_votes: Array, selective: Array, class_items: Array, pairs: Pairs, pooling: Pooling
) -> tuple[Array | None, Array]:
    """`presence` and `absence`, from how often each one-class voter votes on the items of each class."""
    if not len(rows := np.flatnonzero(selective)):
        return None, np.zeros(pairs.n_classes)
    fired = counts[rows] + lone_votes[rows, None] * one_hot(pairs.label[rows], pairs.n_classes)
    coverage, items = row_sum(fired)[:, None] / class_items.sum(), class_items + 1
    imagined = pooling.habit * items / items.sum()
    rates = (fired + imagined) / (items + imagined / coverage + 1)
    presence = np.zeros_like(counts)
    presence[rows] = log(rates) - log(1 - rates)
    return presence, log(1 - rates).sum(axis=0)
