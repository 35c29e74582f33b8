"""Softening probabilities without changing their order, by as much as gold says is needed."""

import numpy as np

from crowdvote._core.arrays import Array, log, softmax
from crowdvote._methods.auto.blend import soften

# Gold chooses among these temperatures, and these shares of items on which the votes mislead.
_TEMPERATURES, _DOUBTS = 2.0 ** np.linspace(-1.5, 3, 19), np.array([0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8])


def fit_to_gold(beliefs: Array, spread: Array, gold: Array) -> Array:
    """temperatures x doubts: the log likelihood of which top labels were right. Sums over blocks."""
    rows, top = np.arange(len(gold)), beliefs.argmax(axis=1)
    fits = []
    for temperature in _TEMPERATURES:
        plain = soften(beliefs, temperature, spread)[rows, top]
        confidence = plain + _DOUBTS[:, None] * (1 / beliefs.shape[1] - plain)
        fits.append(log(np.where(top == gold, confidence, 1 - confidence)).sum(axis=1))
    return np.array(fits)


def calibrated(temperature: float, gold_fit: Array) -> tuple[float, float]:
    """The posterior mean temperature and doubt, which a few gold items move only a little from `temperature` and 0."""
    log_prior = -((np.log(_TEMPERATURES / temperature)[:, None] / 0.5) ** 2) / 2 - _DOUBTS / 0.1
    weights = softmax((gold_fit + log_prior).reshape(1, -1))[0].reshape(gold_fit.shape)
    return float(np.exp(weights.sum(axis=1) @ np.log(_TEMPERATURES))), float(weights.sum(axis=0) @ _DOUBTS)
