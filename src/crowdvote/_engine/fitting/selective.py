"""Voters who name one class or abstain, as labelling functions do. Their label says nothing, but their voting does."""

from functools import partial
from typing import Self

import numpy as np

from crowdvote._core.arrays import Array, column_sum, log, one_hot, ratio, row_sum
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.latent import TableLikelihood
from crowdvote._engine.fitting.parameters import ArrayGroup, PerClass, PerPair, PerPairAndClass

_BY_CHANCE = 1e-3  # below this, luck does not explain that all of an annotator's votes name one class
_CLEAR = 3.0  # standard errors
_PSEUDO_COUNT = 15.0  # votes that ignore the class


def _count_confirmations(block: Block, ordinary: Array) -> Statistics:
    counts = block.tally(ordinary)
    is_checked = row_sum(counts) > 0
    shares = ratio(counts, row_sum(counts)[:, None])
    return {
        "checked": block.scatter(is_checked.astype(float)),
        "confirmed": block.agreement(shares),
        "moments": np.stack([column_sum(block.weighted(shares**power)) for power in (1, 2)]),
        "items": block.weighted(is_checked).sum(),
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


class Firing(ArrayGroup):
    """For such voters the input is whether they voted, on every item."""

    is_selective: PerPair
    presence: PerPairAndClass  # the log odds that they vote on an item of each class
    absence: PerClass  # the log chance that none of them votes

    @classmethod
    def of(cls, is_selective: Array, counts: Array, lone_votes: Array, class_items: Array, pairs: Pairs) -> Self:
        rows, items = np.flatnonzero(is_selective), class_items + 1
        fired = counts[rows] + lone_votes[rows, None] * one_hot(pairs.label[rows], pairs.n_classes)
        coverage, pseudo_counts = row_sum(fired)[:, None] / class_items.sum(), _PSEUDO_COUNT * items / items.sum()
        rates = (fired + pseudo_counts) / (items + pseudo_counts / coverage + 1)
        presence = np.zeros_like(counts)
        presence[rows] = log(rates) - log(1 - rates)
        return cls(is_selective=is_selective, presence=presence, absence=log(1 - rates).sum(axis=0))


def with_firing(log_chances: Array, firing: Firing | None) -> TableLikelihood:
    if firing is None:
        return TableLikelihood(log_chances)
    return TableLikelihood(np.where(firing.is_selective[:, None], firing.presence, log_chances), firing.absence)
