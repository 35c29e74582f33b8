"""How much wider an interval must be because votes share an annotator or a prompt."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.threads import in_threads
from crowdvote._kinds.pair.graph import Tally, distinct

_POOLED_WEIGHT = 10  # in sources: an item's own estimate counts for half when it has this many


@dataclass(frozen=True)
class Excess:
    """Kish's design effect less 1, per item, and the degrees of freedom behind it."""

    share: Array
    freedom: Array


def excess_of(tally: Tally, scores: tuple[Array, Array], information: tuple[Array, Array], fitted: int = 0) -> Excess:
    """Each source (an annotator or a prompt) has its own taste for each item, which more of its votes do not average.

    `scores` and their variances, `information`, are for the left items and for the right. A source's sum of scores for
    an item has variance h + taste * h^2. Pooling the taste over the items keeps it steady with only a few sources.
    Each source has that many `fitted` parameters, which hide a part of its taste.
    """
    size, start = tally.n_items, tally.source * tally.n_items
    left, right, length = start + tally.left, start + tally.right, int(start[-1]) + size
    if length <= 2 * len(start):
        cells = np.arange(length)
    else:
        cells, places = distinct(np.concatenate([left, right]), length)
        left, right = np.split(places, 2)
    item = cells % size

    def by_cell(sides: tuple[Array, Array]) -> Array:
        return np.bincount(left, sides[0], len(cells)) + np.bincount(right, sides[1], len(cells))

    score, precision = in_threads(by_cell, (scores, information), len(start))

    def total(values: Array) -> Array:
        return np.bincount(item, values, size)

    whole, squares = total(precision), total(precision**2)
    part = ratio(precision, whole[item])
    surplus = total((score - part * total(score)[item]) ** 2 - precision * (1 - part))
    sources = np.maximum(ratio(whole**2, squares, 1.0) - 1, 0)  # in effect, less the one that the mean takes
    exposure = np.where(sources > 1e-6, total(precision**2 * (1 - 2 * part) + part**2 * squares[item]), 0)
    pooled = ratio(surplus.sum(), exposure.sum())
    taste = (sources * ratio(surplus, exposure) + _POOLED_WEIGHT * pooled) / (sources + _POOLED_WEIGHT)
    free = max(size - 1 - fitted, 1)
    taste *= (size - 1) / free
    freedom = np.minimum(sources.sum() * free / size, (sources + _POOLED_WEIGHT) * 2)
    return Excess(np.maximum(taste, 0) * ratio(squares, whole), np.maximum(freedom, 2))


def widening(excesses: list[Excess]) -> Array | float:
    """The factor on a 95% interval's variance, with Student's t on Satterthwaite's degrees of freedom."""
    if not excesses:
        return 1.0
    effect = 1 + np.sum([excess.share for excess in excesses], axis=0)
    unsure = np.sum([(excess.share / effect) ** 2 / excess.freedom for excess in excesses], axis=0)
    return np.asarray(effect * (stdtrit(1 / np.maximum(unsure, 1e-6), 0.975) / 1.96) ** 2)
