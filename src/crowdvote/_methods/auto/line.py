"""Learning from gold how the crowd's scale differs from the true one.

A straight line is added to the estimates. Its prior is to add nothing, and the widths of that prior and the sizes of
the error that remains are averaged by their evidence. Everything is in standard units.
"""

from itertools import product

import numpy as np

from crowdvote._core.arrays import Array, softmax
from crowdvote._fitting.parameters import ArrayGroup

_WIDTHS = 0.1 * 4.0 ** np.arange(7)  # the widest are for gold in other units
_LEVELS = np.exp(np.arange(-20, 14, 0.25))  # variances of the error
_TELLING_VALUES = 5  # gold with fewer different values says little about the length of its scale
_SHARES = (0.0, 0.5, 1.0)  # of the error that shrinks as an item gets more and better votes


def _terms(values: Array) -> Array:
    return np.column_stack([np.ones(len(values)), values])


class Line(ArrayGroup):
    coefficients: Array  # what is added at the centre, and per unit
    covariance: Array
    shared_error: float  # the variance that no number of votes removes
    own_error: float  # times the estimate's variance
    gold_items: int
    lowest: float  # of the gold
    highest: float

    def apply(self, values: Array, variances: Array) -> tuple[Array, Array]:
        terms = _terms(values)
        doubt = np.einsum("ij,jk,ik->i", terms, self.covariance, terms)
        return values + terms @ self.coefficients, self.shared_error + self.own_error * variances + doubt


def learn_line(values: Array, variances: Array, truth: Array) -> Line:
    terms, misses, usual = _terms(values), truth - values, variances.mean()
    levels, evidence, means, covariances, shares = _LEVELS[:, None, None], [], [], [], []
    # As if one item had erred by what the votes suggest, which is less if the gold's scale is plainly shorter.
    is_shorter = len(np.unique(truth)) >= _TELLING_VALUES and truth.var() < values.var()
    imagined = usual * (truth.var() / values.var() if is_shorter else 1)
    level_prior = -(np.log(_LEVELS) + imagined / _LEVELS) / 2
    for share, width in product(_SHARES, _WIDTHS):
        sizes = 1 - share + share * variances / usual
        weighted = terms.T / sizes
        strengths, axes = np.linalg.eigh(weighted @ terms)  # stays exact when all the gold has one estimate
        precision = np.maximum(strengths, 0) / levels + width**-2.0
        covariance = (axes / precision) @ axes.T
        mean = covariance @ (weighted @ misses) / _LEVELS[:, None]
        best = np.linalg.lstsq(terms / np.sqrt(sizes)[:, None], misses / np.sqrt(sizes), rcond=1e-9)[0]
        squares = ((misses - terms @ best) ** 2 / sizes).sum() + ((mean - best) @ axes) ** 2 @ np.abs(strengths)
        misfit = squares / _LEVELS + (mean**2).sum(axis=1) / width**2
        volume = np.log(precision * width**2).sum(axis=(1, 2)) + len(truth) * np.log(_LEVELS) + np.log(sizes).sum()
        evidence.append(level_prior - np.log(max(width, 1)) - (misfit + volume) / 2)
        means.append(mean)
        covariances.append(covariance)
        shares.append(share)
    weights = softmax(np.concatenate(evidence)[None])[0][0]
    coefficients, by_level = weights @ np.concatenate(means), weights.reshape(-1, len(_LEVELS))
    apart = np.concatenate(means) - coefficients
    level, own = 1 / float(by_level.sum(axis=0) @ (1 / _LEVELS)), float(by_level.sum(axis=1) @ shares)
    return Line(
        coefficients=coefficients,
        covariance=np.tensordot(weights, np.concatenate(covariances), 1) + (apart.T * weights) @ apart,
        shared_error=level * (1 - own),
        own_error=level * own / usual,
        gold_items=len(truth),
        lowest=float(truth.min()),
        highest=float(truth.max()),
    )
