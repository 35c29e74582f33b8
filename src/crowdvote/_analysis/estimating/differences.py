"""Intervals for the difference between two groups, whose gold may be on the same articles or prompts."""

from typing import Any

import numpy as np
from scipy import sparse

from crowdvote._analysis.estimating.groups import Groups
from crowdvote._analysis.estimating.means import Means
from crowdvote._core.arrays import Array

_LEAST_PAIRS = 4


def _by_unit(groups: Groups, units: Array, items: Array, values: Array | None = None) -> Any:
    values = np.ones(len(items)) if values is None else values
    return sparse.csr_array((values, (groups.items.group[items], units[items])), (groups.items.n_groups, len(units)))


def _correlations(means: Means, groups: Groups, first: Array, second: Array) -> Array:
    """Between two groups' estimates. It is 0 unless their gold shares more units, or fewer, than chance gives."""
    correlations, units = np.zeros((len(first), means.centre.shape[1])), groups.units
    if units is None:
        return correlations

    def shared(one: Any, other: Any) -> Array:
        return np.asarray((one @ other.T).toarray()[first, second])

    drawn, present = (_by_unit(groups, units, rows) for rows in (means.drawn, np.flatnonzero(means.is_represented)))
    n, size = np.maximum(means.scatter.sample.sizes, 1), np.maximum(means.scatter.population, 1)
    pairs, spread = shared(drawn, drawn), np.sqrt(1 / n - 1 / size)
    overlap = pairs / (n[first] * n[second]) - shared(present, present) / (size[first] * size[second])
    with np.errstate(divide="ignore", invalid="ignore"):
        overlap = np.clip(overlap / (spread[first] * spread[second]), -1, 1)
        for target, deviations in enumerate(means.scatter.deviations.T):
            by_unit = _by_unit(groups, units, means.drawn, deviations)
            squares = by_unit.multiply(by_unit)
            found = overlap * shared(by_unit, by_unit) / np.sqrt(shared(squares, drawn) * shared(drawn, squares))
            # What would narrow the interval counts only beyond its standard error.
            found = np.minimum(found, np.maximum(found - np.abs(overlap) / np.sqrt(pairs), 0))
            correlations[:, target] = np.where((pairs >= _LEAST_PAIRS) & np.isfinite(found), found, 0)
    return correlations


def difference_ends(means: Means, groups: Groups, first: Array, second: Array) -> Array:
    """2 x pairs x targets, for the first group less the second. Their margins add as standard errors do."""
    one, other = means.margins[:, first], means.margins[::-1, second]
    squares = one**2 + other**2 - 2 * _correlations(means, groups, first, second) * one * other
    least = np.maximum(means.least_margins[:, first], means.least_margins[::-1, second])  # missed items need not pair
    margins = np.maximum(np.sqrt(np.maximum(squares, 0)), least)
    return np.asarray(means.centre[first] - means.centre[second] + [[[-1]], [[1]]] * margins)
