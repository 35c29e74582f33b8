"""Intraclass correlations, as Shrout and Fleiss (1979) number them, with their intervals from the F distribution."""

import numpy as np
from scipy.special import fdtri

from crowdvote._agreement.statistic import NO_OVERLAP, ONE_CLASS, Statistic
from crowdvote._core.arrays import Array
from crowdvote._votes.subsets import votes_per_item
from crowdvote._votes.votes import Votes

_ONE_ITEM = "undefined, because only one item has two votes"
_NOT_CROSSED = "needs most items to have one vote from every annotator"
_NO_SPREAD = "undefined, because the items do not differ enough"


def _rows(
    model: int, between: float, error: float, freedom: float, votes: float, items: int, level: str, bias: float = 0
) -> list[Statistic]:
    """For one vote and for the mean of `votes`. `bias` is the variance of the annotators' means, where it counts."""
    # The estimate, and what it would be if chance had most raised or lowered the items' mean square.
    between_items = between / fdtri(items - 1, freedom, [0.975, 0.025]) if error or bias else [between] * 2
    signal = (np.array([between, *between_items]) - error) / votes
    rows = []
    for name, noise in ((f"icc_{model}_1", error + bias), (f"icc_{model}_k", (error + bias) / votes)):
        ends = [float(part / (part + noise)) if part + noise > 1e-12 else None for part in signal]
        row = Statistic(name, level=level, items=items, note=_NO_SPREAD)
        rows.append(row if ends[0] is None else Statistic(name, ends[0], ends[1], ends[2], level, items))
    return rows


def _undefined(models: str, level: str, note: str) -> list[Statistic]:
    return [Statistic(f"icc_{model}_{of}", level=level, note=note) for model in models for of in "1k"]


def _one_way(item: Array, ratings: Array, level: str) -> list[Statistic]:
    """Items may have different annotators, and different numbers of them."""
    sizes, count = np.bincount(item), len(item)
    means, items = np.bincount(item, ratings) / sizes, len(sizes)
    between, within = sizes @ means**2 / (items - 1), ((ratings - means[item]) ** 2).sum() / (count - items)
    return _rows(1, float(between), within, count - items, (count - sizes @ sizes / count) / (items - 1), items, level)


def _two_way(table: Array, level: str) -> list[Statistic]:
    (n, k), table = table.shape, table - table.mean()
    by_item, by_annotator = table.mean(axis=1), table.mean(axis=0)
    between, annotators, freedom = k * by_item.var(ddof=1), n * by_annotator.var(ddof=1), (n - 1) * (k - 1)
    error = ((table - by_item[:, None] - by_annotator) ** 2).sum() / freedom
    signal, bias = (between - error) / k, (annotators - error) / n
    # Satterthwaite's degrees of freedom, for the mix of two mean squares that absolute agreement is tested against.
    parts = np.array([k * signal / n * annotators, (error + bias + k * signal * (n - 1) / n) * error])
    mixed = parts.sum() ** 2 / (parts**2 @ [1 / (k - 1), 1 / freedom]) if parts.sum() > 0 else freedom
    return _rows(2, between, error, mixed, k, n, level, bias) + _rows(3, between, error, freedom, k, n, level)


def intraclass(votes: Votes, values: Array, level: str) -> list[Statistic]:
    """Of the items with two or more votes. `values` are the classes' numbers."""
    is_shared = votes_per_item(votes) > 1
    rows, items = is_shared[votes.item.codes], int(is_shared.sum())
    item, ratings = (is_shared.cumsum() - 1)[votes.item.codes[rows]], values[votes.label.codes[rows]]
    if items < 2 or not np.ptp(ratings):
        return _undefined("123", level, ONE_CLASS if items > 1 else _ONE_ITEM if items else NO_OVERLAP)
    ratings = (ratings - ratings.mean()) / ratings.std()
    is_whole = (np.bincount(item) == votes.n_annotators) & (not votes.anonymous and not votes.repeats)
    if 2 * is_whole.sum() <= items:
        return _one_way(item, ratings, level) + _undefined("23", level, _NOT_CROSSED)
    table = np.empty((items, votes.n_annotators))
    table[item, votes.annotator.codes[rows]] = ratings
    return _one_way(item, ratings, level) + _two_way(table[is_whole], level)
