"""Learning from gold how the crowd's scale differs from the true one.

A line is added to the estimates. It may bend, as people crowd the ends or the middle of a scale, and it may lead back
to the plain mean of the votes, as the annotators' weights were learned without gold. Its prior is to add nothing, and
the widths of that prior and the sizes of the error that remains are averaged by their evidence. Everything is in
standard units.
"""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, softmax
from crowdvote._fitting.parameters import ArrayGroup

_WIDTHS = 0.1 * 4.0 ** np.arange(7)  # the widest are for gold in other units
_LEVELS = np.exp(np.arange(-20, 14, 0.25))  # variances of the error
_TELLING_VALUES = 5  # gold with fewer different values says little about the length of its scale
_SHARES = (0.0, 0.5, 1.0)  # of the error that shrinks as an item gets more and better votes
_KNOTS = np.linspace(-3.5, 3.5, 11)  # where the line may bend. Saved coefficients depend on these.
_STRAIGHT = 2  # the first terms, which are all that a model of format 3 has


@dataclass(frozen=True)
class Freedom:
    """The prior's width for what is not straight, beside that for the straight line."""

    bend: float = 2.0
    plain_mean: float = 2.5


def _terms(values: Array, plain: Array) -> Array:
    bumps = np.exp(-((values[:, None] - _KNOTS) ** 2))
    return np.column_stack([np.ones(len(values)), values, plain - values, bumps])


class Line(ArrayGroup):
    coefficients: Array  # what is added at the centre, per unit, per unit towards the plain mean, and at each knot
    covariance: Array
    shared_error: float  # the variance that no number of votes removes
    own_error: float  # times the estimate's variance
    gold_items: int
    lowest: float  # of the gold
    highest: float

    def apply(self, values: Array, variances: Array, plain: Array) -> tuple[Array, Array]:
        terms = _terms(values, plain)[:, : len(self.coefficients)]
        doubt = np.einsum("ij,ij->i", terms @ self.covariance, terms)
        return values + terms @ self.coefficients, self.shared_error + self.own_error * variances + doubt


def learn_line(values: Array, variances: Array, plain: Array, truth: Array, freedom: Freedom) -> Line:
    scales = np.array([1, 1, freedom.plain_mean, *[freedom.bend] * len(_KNOTS)])
    usual, extras = variances.mean(), len(scales) - _STRAIGHT
    # One imagined item for each extra term says that it adds nothing. Otherwise the wide prior that gold in other units
    # needs would also let the line bend through every item.
    terms = np.vstack([_terms(values, plain) * scales, np.eye(len(scales))[_STRAIGHT:]])
    misses, evidence, means, covariances = np.append(truth - values, np.zeros(extras)), [], [], []
    # As if one item had erred by what the votes suggest, which is less if the gold's scale is plainly shorter.
    is_shorter = len(np.unique(truth)) >= _TELLING_VALUES and truth.var() < values.var()
    imagined = usual * (truth.var() / values.var() if is_shorter else 1)
    level_prior = -(np.log(_LEVELS) + imagined / _LEVELS) / 2 - len(truth) * np.log(_LEVELS) / 2
    for share in _SHARES:
        deviations = np.sqrt(np.append(1 - share + share * variances / usual, np.ones(extras)))
        strengths, axes, best, unexplained = _least_squares(terms / deviations[:, None], misses / deviations)
        for width in _WIDTHS:
            precision = strengths / _LEVELS[:, None] + width**-2.0
            mean = best * strengths / _LEVELS[:, None] / precision
            misfit = (unexplained + (mean - best) ** 2 @ strengths) / _LEVELS + (mean**2).sum(axis=1) / width**2
            volume = np.log(precision * width**2).sum(axis=1) - extras * np.log1p(width**2 / _LEVELS)
            evidence.append(level_prior - np.log(max(width, 1)) - np.log(deviations).sum() - (misfit + volume) / 2)
            means.append(mean @ axes.T)
            covariances.append((axes / precision[:, None]) @ axes.T)
    weights = softmax(np.concatenate(evidence)[None])[0][0]
    coefficients, by_level = weights @ np.concatenate(means), weights.reshape(len(_SHARES), -1, len(_LEVELS))
    apart = np.concatenate(means) - coefficients
    covariance = np.tensordot(weights, np.concatenate(covariances), 1) + (apart.T * weights) @ apart
    level, own = 1 / float(by_level.sum(axis=(0, 1)) @ (1 / _LEVELS)), float(by_level.sum(axis=(1, 2)) @ _SHARES)
    return Line(
        coefficients=coefficients * scales,
        covariance=covariance * np.outer(scales, scales),
        shared_error=level * (1 - own),
        own_error=level * own / usual,
        gold_items=len(truth),
        lowest=float(truth.min()),
        highest=float(truth.max()),
    )


def _least_squares(terms: Array, targets: Array) -> tuple[Array, Array, Array, float]:
    """The strength of each principal axis, the axes, the best coefficients along them, and the squares left over."""
    strengths, axes = np.linalg.eigh(terms.T @ terms)  # stays exact when all the gold has one estimate
    best = np.linalg.lstsq(terms, targets, rcond=1e-9)[0]
    return np.maximum(strengths, 0), axes, best @ axes, float(((targets - terms @ best) ** 2).sum())
