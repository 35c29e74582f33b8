"""Whose accuracy changed, and when: the annotator table's columns and flags for votes that have times."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl
from scipy.special import rel_entr

from crowdvote._core.arrays import Array, ratio, wilson_interval
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import MISSING, Coded, text_of
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.annotators.flags import CHANGED, CONSTANT, RUSHES
from crowdvote._model.annotators.record import Record, block_order
from crowdvote._votes.tables.moments import EARLIEST, LATEST

_LEAST_VOTES = 15  # on each side
_LEAST_CHANGE = 0.1
_RISES = 0.2  # how much a rise counts beside a fall, which is the costlier one to miss
_EVIDENCE = 3.5  # the mean likelihood ratio over the gaps. A mean, unlike a maximum, does not grow with their number.
_USUAL_DRIFT = 0.03  # in the others' agreement, even where the crowd shows none
_UNEVEN = 0.3  # how unequally a swing in the whole crowd's accuracy is taken to hit its members
_STRETCHES, _PERIODS = 10, 50  # of an annotator's votes, and of the whole job
_FAR_FASTER = 2.5  # times the usual speed
_ENOUGH_TIMED = 10  # votes
_LEAST_SHORTFALL = 0.1  # in accuracy

Table = dict[str, Coded | Array]


@dataclass(frozen=True)
class _Changes:
    """Per annotator, with NaN for one who is steady."""

    moment: Array  # of the first vote after the change
    before: Array
    after: Array


@dataclass(frozen=True)
class _Gaps:
    """Places among the votes, which are sorted by annotator and time."""

    who: Array
    start: Array  # of the annotator's votes
    at: Array
    end: Array

    @classmethod
    def among(cls, who: Array, moments: Array) -> "_Gaps":
        sizes, places = np.bincount(who), np.arange(len(who))
        end = np.cumsum(sizes)[who]
        start = end - sizes[who]
        is_inside = (places - start >= _LEAST_VOTES) & (end - places >= _LEAST_VOTES)
        at = np.flatnonzero(is_inside & (moments > np.roll(moments, 1)))
        return cls(who[at], start[at], at, end[at])

    def sums(self, values: Array) -> tuple[Array, Array]:
        """Over the annotator's votes before each gap, and after it."""
        running = np.append(0.0, np.cumsum(values))
        return running[self.at] - running[self.start], running[self.end] - running[self.at]


def _crowd_swings(who: Array, moments: Array, worth: Array, right: Array) -> Array:
    """Per vote: how far the other annotators were from their own usual accuracy around that time."""
    surplus = right - worth * ratio(np.bincount(who, right), np.bincount(who, worth))[who]
    stretch = np.searchsorted(np.quantile(moments, np.arange(1, _PERIODS) / _PERIODS), moments)
    cell = who * _PERIODS + stretch
    above, votes = (
        np.bincount(stretch, values)[stretch] - np.bincount(cell, values)[cell] for values in (surplus, worth)
    )
    return np.asarray(above / (votes + 0.2))


def _drift(gaps: _Gaps, peers: Array) -> tuple[Array, Array, Array]:
    """How much the others' agreement on the same items changes at each gap, the variance of that, and its level.

    The change is shrunk by how much such drift the whole crowd shows, so a steady job loses no power to its noise.
    """
    known, peers = ~np.isnan(peers), np.nan_to_num(peers)
    (early, late), (before, after) = gaps.sums(known), gaps.sums(peers)
    level, change = ratio(before + after, early + late), ratio(after, late) - ratio(before, early)
    spread = np.maximum(ratio(np.add(*gaps.sums(peers**2)), early + late) - level**2, 0.01)
    precision = ratio(early * late, early + late) / spread
    stretch = (gaps.at - gaps.start) * _STRETCHES // (gaps.end - gaps.start)
    excess = np.bincount(stretch, precision * change**2 - (precision > 0))
    usual = np.maximum(ratio(excess, np.bincount(stretch, precision)), _USUAL_DRIFT**2)[stretch]
    variance = 1 / (1 / usual + precision)
    return change * precision * variance, variance * (precision > 0), level


def _deviance(accuracy: Array, usual: Array) -> Array:
    return np.asarray(2 * (rel_entr(accuracy, usual) + rel_entr(1 - accuracy, 1 - usual)))


# Every gap between two of an annotator's timestamps is tried as the moment.
def _find_changes(record: Record, moments: Array, n_annotators: int) -> _Changes:
    changes = _Changes(*np.full((3, n_annotators), np.nan))
    order = np.flatnonzero(~np.isnan(moments) & (record.worth > 0))
    order = order[np.lexsort((moments[order], record.who[order]))]
    who, moments, worth, right, peers = (
        values[order] for values in (record.who, moments, record.worth, record.right, record.peers)
    )
    if not len((gaps := _Gaps.among(who, moments)).at):
        return changes
    weights = gaps.sums(worth)
    before, after = (np.clip(ratio(*sums), 0, 1) for sums in zip(gaps.sums(right), weights, strict=True))
    usual = np.clip(ratio(before * weights[0] + after * weights[1], np.add(*weights)), 1e-9, 1 - 1e-9)
    deviance = weights[0] * _deviance(before, usual) + weights[1] * _deviance(after, usual)

    # What is left of the change once the items' difficulty has had its share.
    drift, variance, level = _drift(gaps, peers)
    leverage = np.clip((usual - record.chance) / np.maximum(level - record.chance, 0.01), 0, 3)
    change, shared = after - before, leverage * drift
    variance *= leverage**2
    if (is_alone := np.isnan(peers)).any():  # too few votes on the item to show its difficulty
        swings = gaps.sums(_crowd_swings(who, moments, worth, right) * worth * is_alone)
        swing = ratio(swings[1], weights[1]) - ratio(swings[0], weights[0])
        shared, variance = shared + swing, variance + (_UNEVEN * swing) ** 2
    unshared = np.clip((change - shared) * np.sign(change), 0, np.abs(change))
    support = ratio(unshared**2 * deviance, change**2 + deviance * variance) / 2
    support += np.log(np.where(change > 0, _RISES, 1))

    tried = np.bincount(gaps.who, minlength=n_annotators)
    evidence = ratio(np.bincount(gaps.who, np.exp(np.minimum(support, 50)), n_annotators), tried)
    most = np.full(n_annotators, -np.inf)
    np.maximum.at(most, gaps.who, support)
    best = np.flatnonzero(support == most[gaps.who])
    best = best[np.unique(gaps.who[best], return_index=True)[1]]
    best = best[(evidence[gaps.who[best]] > _EVIDENCE) & (unshared[best] >= _LEAST_CHANGE)]
    found = gaps.who[best]
    changes.moment[found], changes.before[found], changes.after[found] = (
        moments[gaps.at[best]],
        before[best],
        after[best],
    )
    return changes


def _median_seconds(who: Array, seconds: Array, size: int) -> Array:
    found = pl.DataFrame({"who": who, "seconds": seconds}, nan_to_null=True).group_by("who").median()
    medians = np.full(size, np.nan)
    medians[found["who"].to_numpy()] = found["seconds"].to_numpy()
    return medians


def _rushing(record: Record, seconds: Array, medians: Array) -> Array:
    size, is_timed = len(medians), ~np.isnan(seconds)
    worth, right = (np.bincount(record.who, values, size) for values in (record.worth, record.right))
    if not (is_known := ~np.isnan(medians) & (worth > 0)).any():
        return np.zeros(size, bool)
    is_fast = medians * _FAR_FASTER < np.quantile(medians[is_known], 0.5, method="higher")
    is_fast &= np.bincount(record.who[is_timed], minlength=size) >= _ENOUGH_TIMED
    accuracy, rest = np.clip(ratio(right, worth), 0, 1), is_known & ~is_fast
    usual = np.average(accuracy[rest], weights=np.minimum(worth[rest], _ENOUGH_TIMED))
    high = wilson_interval(accuracy, np.maximum(worth, 1e-9))[1]
    return np.asarray(is_fast & (high < usual) & (accuracy < usual - _LEAST_SHORTFALL))


def _written(moment: float) -> str | None:
    if EARLIEST <= moment <= LATEST:
        return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S")
    return None if np.isnan(moment) else text_of(moment)


def with_times(table: Table, crowd: Crowd, record_of: Callable[[LocalCrowd], Record]) -> Table:
    """The table as it is, unless the votes are in this process and have times."""
    if not isinstance(crowd, LocalCrowd) or crowd.votes.times is None:
        return table
    moments, seconds = crowd.votes.times.read(crowd.votes.item.codes)
    if np.isnan(moments).all() and np.isnan(seconds).all():
        return table
    record, order, size = record_of(crowd), block_order(crowd), crowd.pairs.n_annotators
    changes, medians = _find_changes(record, moments[order], size), _median_seconds(record.who, seconds[order], size)
    flag, flag_class = table.get("flag"), table.get("flag_class")
    old = np.array(flag.to_text().fill_null("").to_list() if isinstance(flag, Coded) else [""] * size)
    causes = [old == CONSTANT, _rushing(record, seconds[order], medians), ~np.isnan(changes.moment)]
    flags = np.select(causes, [CONSTANT, RUSHES, CHANGED], old)
    if isinstance(flag_class, Coded):
        table = table | {"flag_class": Coded(flag_class.ids, np.where(flags == old, flag_class.codes, MISSING))}
    return table | {
        "flag": encode_values([flag or None for flag in flags.tolist()]),
        "changed_at": encode_values(list(map(_written, changes.moment.tolist()))),
        "accuracy_before": changes.before,
        "accuracy_after": changes.after,
        "seconds": medians,
    }
