"""Power tuning: how much the predictions count, as the gold shows it."""

import numpy as np

from crowdvote._analysis.estimating.groups import Members
from crowdvote._core.arrays import Array

_PRIOR_ITEMS = 3  # as many items as the starting weights count for
_BORROWED_ITEMS = 50  # the most that the other groups' gold counts for


def tuned_weights(sample: Members, predictors: Array, values: Array, variances: Array, start: float) -> Array:
    """For each gold item, the ridge regression of the other gold items' values on their predictors.

    Only differences within a group count. The other groups may steady a group's weights, as any weights that an item
    did not shape leave the estimate unbiased. `variances` are the predictors' over all items, and the result has the
    shape of `predictors`.
    """
    count, group = predictors.shape[2], sample.group
    if not predictors.size:
        return np.zeros(predictors.shape)
    both = np.concatenate([predictors, values[:, :, None]], axis=2)
    centred = both - sample.mean(both)[group]
    products = centred[:, :, :count, None] * centred[:, :, None, :]
    in_group, sizes = sample.sum(products), sample.sizes[:, None, None, None]
    borrowed = np.minimum(_BORROWED_ITEMS / np.maximum(len(group) - sizes, 1), 1) * (in_group.sum(axis=0) - in_group)
    sums = (in_group + borrowed)[group] - (sizes / np.maximum(sizes - 1, 1))[group] * products
    penalty = _PRIOR_ITEMS * np.where(variances > 0, variances, 1)
    left = sums[..., :count] + penalty[:, :, None] * np.eye(count)
    return np.asarray(np.linalg.solve(left, sums[..., count:] + start * penalty[:, :, None])[..., 0])
