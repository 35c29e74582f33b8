"""The annotator table's columns and flags for votes that have times."""

from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, ratio, wilson_interval
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import MISSING, Coded, text_of
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.annotators.changes import find_changes
from crowdvote._model.annotators.flags import CHANGED, CONSTANT, RUSHES
from crowdvote._model.annotators.record import Record, block_order
from crowdvote._votes.tables.moments import EARLIEST, LATEST

_FAR_FASTER = 2.5  # times the usual speed
_ENOUGH_TIMED = 10  # votes
_LEAST_SHORTFALL = 0.1  # in accuracy

Table = dict[str, Coded | Array]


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
    changes, medians = find_changes(record, moments[order], size), _median_seconds(record.who, seconds[order], size)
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
