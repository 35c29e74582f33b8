"""Soft votes in a block: what each vote adds to the log odds of the classes."""

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._votes.classes import find_classes
from crowdvote._votes.soft import Soft

FLOOR = 0.001  # a voter's 0 must not veto the others


def _of_distributions(values: Array, columns: Array, label: Array, n_classes: int) -> Array:
    """votes x classes, above the mean of the classes that the vote did not choose. `columns` places the values."""
    stated = np.full((len(label), n_classes), np.nan)
    stated[:, columns[columns != MISSING]] = values[:, columns != MISSING]
    is_unstated, total = np.isnan(stated), np.nansum(stated, axis=1, keepdims=True)
    stated = np.where(is_unstated, ratio((1 - total).clip(0), is_unstated.sum(axis=1, keepdims=True)), stated)
    logs = np.log(ratio(stated, stated.sum(axis=1, keepdims=True)).clip(FLOOR))
    own = np.take_along_axis(logs, label[:, None], axis=1)
    logs -= (logs.sum(axis=1, keepdims=True) - own) / max(n_classes - 1, 1)
    return np.where(total > 0, logs, np.nan)


def log_odds(soft: Soft, classes: Ids, item: Array, annotator: Array, label: Array, n_items: int) -> sparse.csr_array:
    """items x classes, for `Block.soft`. The votes' entries are not summed, and are in the order of its matrix.

    A confidence has one entry, and a distribution one for each class. NaN is for a vote that states nothing.
    """
    if len(soft.values) != len(label):
        raise ValueError("the soft votes do not match the votes: take the same rows of both, with Soft.at")
    order = np.lexsort((label, annotator, item))
    soft, label = soft.at(order), label[order]
    if soft.classes is None:
        others = (1 - soft.values) / max(len(classes) - 1, 1)
        values, columns = np.log(soft.values.clip(FLOOR) / others.clip(FLOOR)), label
    else:
        values = _of_distributions(soft.values, find_classes(classes, soft.classes), label, len(classes))
        columns = np.tile(np.arange(len(classes)), len(label))
    offsets = np.append(0, np.bincount(item, minlength=n_items).cumsum()) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns, offsets), (n_items, len(classes)))
