"""Learning from gold how the crowd's scale differs from the true one: a ridge regression, in standard units."""

import numpy as np

from crowdvote._core.arrays import Array, softmax
from crowdvote._engine.fitting.parameters import ArrayGroup

_PRIOR_DEVIATIONS = 0.1 * 4.0 ** np.arange(7)  # the largest are for gold in other units
_ERROR_VARIANCES = np.exp(np.arange(-20, 14, 0.25))
_TELLING_VALUES = 5  # gold with fewer different values says little about the length of its scale


class Line(ArrayGroup):
    """What is added to an estimate."""

    coefficients: Array
    covariance: Array
    shared_error: float  # the variance that no number of votes removes
    own_error: float  # times the estimate's variance
    gold_items: int
    lowest: float  # of the gold
    highest: float

    def terms(self, values: Array, plain: Array) -> Array:
        """`plain` is the plain mean of the votes."""
        return np.column_stack([np.ones(len(values)), values])

    def apply(self, values: Array, variances: Array, plain: Array) -> tuple[Array, Array]:
        terms = self.terms(values, plain)
        of_line = np.einsum("ij,ij->i", terms @ self.covariance, terms)
        return values + terms @ self.coefficients, self.shared_error + self.own_error * variances + of_line


def learn_line(values: Array, variances: Array, truth: Array) -> Line:
    """The posterior, over a grid of the prior's deviation and the error's variance. Half of the error is shared."""
    usual = variances.mean()
    scales = np.sqrt((1 + variances / usual) / 2)
    terms, misses = np.column_stack([1 / scales, values / scales]), (truth - values) / scales
    deviation, error = (axis.ravel() for axis in np.meshgrid(_PRIOR_DEVIATIONS, _ERROR_VARIANCES))
    strengths, axes = np.linalg.eigh(terms.T @ terms)  # stays exact when all the gold has one estimate
    precision = np.maximum(strengths, 0) / error[:, None] + deviation[:, None] ** -2.0
    means = (misses @ terms @ axes / error[:, None] / precision) @ axes.T
    squares = ((means @ terms.T - misses) ** 2).sum(axis=1)
    # One pseudo-observation errs by what the votes suggest, or very little gold would be fitted exactly.
    # That is less if the gold's scale is plainly shorter.
    is_shorter = len(np.unique(truth)) >= _TELLING_VALUES and truth.var() < values.var()
    squares += usual * (truth.var() / values.var() if is_shorter else 1)
    misfit = squares / error + (means**2).sum(axis=1) / deviation**2 + (len(truth) + 1) * np.log(error)
    volume = np.log(precision * deviation[:, None] ** 2).sum(axis=1)
    weights = softmax((-(misfit + volume) / 2 - np.log(np.maximum(deviation, 1)))[None])[0][0]
    apart, variance = means - weights @ means, 1 / float(weights @ (1 / error))
    return Line(
        coefficients=weights @ means,
        covariance=(axes * (weights @ (1 / precision))) @ axes.T + (apart.T * weights) @ apart,
        shared_error=variance / 2,
        own_error=variance / 2 / usual,
        gold_items=len(truth),
        lowest=float(truth.min()),
        highest=float(truth.max()),
    )
