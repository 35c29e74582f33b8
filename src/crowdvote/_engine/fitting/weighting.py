"""How many items each gold item stands for, where the gold was drawn by label or by class.

Both designs are one calibration (Deville and Särndal, 1992): the weights are equal within the strata that were drawn
from, and make the gold's totals of some auxiliary values match the known totals of the items.
"""

import numpy as np

from crowdvote._core.arrays import Array, leaders, normalised, one_hot, ratio
from crowdvote._votes.gold_design import BY_LABEL

_PSEUDO_ITEMS = 0.5  # for each class, as its share is only an estimate, and may come out below 0
_PRIOR_ITEMS = 2  # what the votes' own class shares count for: as little as an even prior on two classes
_WORST_CONDITION = 1e6


def auxiliary_values(design: str, scores: Array, probabilities: Array, counts: Array) -> Array:
    """From a fit that saw no gold. People take the crowd's labels from `auto` or from majority vote, so both count."""
    if design == BY_LABEL:
        return np.hstack([normalised(leaders(values).astype(float)) for values in (scores, counts)])
    return probabilities


def weights_by_label(auxiliary: Array, totals: Array) -> Array:
    """`auxiliary` is the gold's, and `totals` are those of the items that it stands for."""
    return np.asarray(np.maximum(np.linalg.lstsq(auxiliary.T, totals, rcond=1e-9)[0], 0))


def unmixing(auxiliary: Array, truth: Array) -> Array | None:
    """Turns mean auxiliary values into class shares, as Rogan and Gladen (1978) do for two classes.

    A class without gold is taken to have no items. It is None if the votes do not tell the gold's classes apart.
    """
    is_true = one_hot(truth, auxiliary.shape[1])
    present = np.flatnonzero(is_true.any(axis=0))
    means = normalised(is_true[:, present].T) @ auxiliary
    if len(present) < 2 or np.linalg.cond(means) > _WORST_CONDITION:
        return None
    matrix = np.zeros((auxiliary.shape[1],) * 2)
    matrix[:, present] = np.linalg.pinv(means)
    return matrix


def weights_by_class(truth: Array, class_items: Array) -> Array:
    """`class_items` are the classes' estimated sizes."""
    shares = np.clip(class_items / (class_items.sum() or 1), 0, 1) + _PSEUDO_ITEMS / len(truth)
    return np.asarray(shares[truth] / np.bincount(truth)[truth])


def _steadied_shares(auxiliary: Array, truth: Array, mean: Array) -> Array:
    """The votes' `mean` probabilities, moved towards their unmixing as far as the gold is sure of it.

    Unmixing is unbiased, but wild where the votes hardly tell the classes apart. This is its linear Bayes estimate.
    """
    is_true = one_hot(truth, len(mean))
    sizes = is_true.sum(axis=0)
    means, prior = ratio(is_true.T @ auxiliary, sizes[:, None]), normalised((mean * (sizes > 0))[None])[0]
    errors = (auxiliary - means[truth]) * ratio(prior, sizes)[truth, None]
    spread = (np.diag(prior) - np.outer(prior, prior)) / (_PRIOR_ITEMS + 1) @ means
    surprise = np.linalg.lstsq(means.T @ spread + errors.T @ errors, mean - prior @ means, rcond=1e-9)[0]
    return np.asarray(prior + spread @ surprise)


def calibrated_weights(design: str, auxiliary: Array, truth: Array, totals: Array) -> Array | None:
    """In proportion to the items that each gold item stands for. None if nothing shows that."""
    if design == BY_LABEL:
        return weights_by_label(auxiliary, totals)
    if unmixing(auxiliary, truth) is None:
        return None
    return weights_by_class(truth, _steadied_shares(auxiliary, truth, totals / totals.sum()))
