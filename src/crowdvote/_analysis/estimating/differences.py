"""The interval of the difference between two groups' means, which may share prompts."""

from typing import Any

import numpy as np
from scipy import sparse

from crowdvote._analysis.estimating.groups import Groups
from crowdvote._analysis.estimating.means import SIDES, Further, Means
from crowdvote._core.arrays import Array, ratio

_LEAST_PAIRS = 4


def _by_unit(groups: Groups, units: Array, items: Array, values: Array | None = None) -> Any:
    values = np.ones(len(items)) if values is None else values
    shape = (groups.items.n_groups, len(units)) if groups.pooled_units is None else groups.pooled_units.shape
    return sparse.csr_array((values, (groups.items.group[items], units[items])), shape)


def _correlations(means: Means, groups: Groups, first: Array, second: Array) -> Array:
    """Between two groups' estimates. It is 0 unless their gold shares more units, or fewer, than chance gives."""
    correlations, units = np.zeros((len(first), means.centre.shape[1])), groups.units
    if units is None or not len(means.drawn):  # sharing earlier gold could only narrow the interval
        return correlations

    def shared(one: Any, other: Any) -> Array:
        return np.asarray((one @ other.T).toarray()[first, second])

    represented = np.flatnonzero(means.is_represented[: len(units)])
    drawn, present = (_by_unit(groups, units, rows) for rows in (means.drawn, represented))
    present = present if groups.pooled_units is None else present + groups.pooled_units
    n, size = np.maximum(means.scatter.sample.sizes, 1), np.maximum(means.scatter.population, 1)
    pairs, spread = shared(drawn, drawn), np.sqrt(1 / n - 1 / size)
    overlap = pairs / (n[first] * n[second]) - shared(present, present) / (size[first] * size[second])
    with np.errstate(divide="ignore", invalid="ignore"):
        overlap = np.clip(overlap / (spread[first] * spread[second]), -1, 1)
        for target in np.flatnonzero(means.scatter.deviations.any(axis=0)):
            by_unit = _by_unit(groups, units, means.drawn, means.scatter.deviations[:, target])
            squares = by_unit.multiply(by_unit)
            found = overlap * shared(by_unit, by_unit) / np.sqrt(shared(squares, drawn) * shared(drawn, squares))
            # What would narrow the interval counts only beyond its standard error.
            found = np.minimum(found, np.maximum(found - np.abs(overlap) / np.sqrt(pairs), 0))
            correlations[:, target] = np.where((pairs >= _LEAST_PAIRS) & np.isfinite(found), found, 0)
    return correlations


def _correlations_over_units(further: Further, groups: Groups, first: Array, second: Array) -> Array:
    """Between two groups' values on the same unit. What the predictions miss is taken to be unrelated.

    Every item has a row of its own.
    """
    products = np.zeros((len(first), further.squares.shape[1]))
    if groups.units is not None:
        for target, deviations in enumerate(further.deviations.T):
            by_unit = _by_unit(groups, groups.units, np.arange(len(deviations)), deviations)
            products[:, target] = (by_unit @ by_unit.T).toarray()[first, second]
    return ratio(products, np.sqrt(further.squares[first] * further.squares[second]))


def _combined(margins: Array, least: Array, correlations: Array, first: Array, second: Array) -> Array:
    """Margins add as standard errors do. The items that a sample missed need not come in pairs."""
    one, other = margins[:, first], margins[::-1, second]
    squares = np.maximum(one**2 + other**2 - 2 * correlations * one * other, 0)
    return np.asarray(np.maximum(np.sqrt(squares), np.maximum(least[:, first], least[::-1, second])))


def difference_ends(means: Means, groups: Groups, first: Array, second: Array, drawn: Array | None = None) -> Array:
    """2 x pairs x targets, for the first group less the second."""
    correlations = _correlations(means, groups, first, second)
    margins = _combined(means.margins(drawn), means.least_margins(drawn), correlations, first, second)
    if (further := means.further) is not None:
        least, correlations = (
            further.scatter.least_margins(further.sizes[:, None]),
            _correlations_over_units(further, groups, first, second),
        )
        margins = np.hypot(margins, _combined(further.margins, least, correlations, first, second))
    return np.asarray(means.centre[first] - means.centre[second] + SIDES * margins)
