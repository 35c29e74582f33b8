"""Making the top probability tell how often the label is right, by held-out gold. No label changes."""

import numpy as np

from crowdvote._core.arrays import Array, log, softmax
from crowdvote._fitting.parameters import ArrayGroup

_POWERS, _SPREADS = np.linspace(-1.5, 1.5, 21), np.linspace(0, 0.6, 21)  # the first as logs
_POWER_DEVIATION, _MEAN_SPREAD = 0.4, 0.1  # of their priors


class Calibration(ArrayGroup):
    power: float
    spread: float  # the share of belief that goes evenly to all classes, for items on which the whole crowd errs

    def apply(self, probabilities: Array) -> Array:
        powered = softmax(self.power * log(probabilities))[0]
        return np.asarray(powered * (1 - self.spread) + self.spread / probabilities.shape[1])


def calibrate(foreseen: Array, truth: Array) -> Calibration:
    """The posterior means over a grid."""
    rows, top = np.arange(len(truth)), foreseen.argmax(axis=1)
    fits = []
    for power in _POWERS:
        plain = Calibration(power=np.exp(power), spread=0.0).apply(foreseen)[rows, top]
        confidence = plain + _SPREADS[:, None] * (1 / foreseen.shape[1] - plain)
        fits.append(log(np.where(top == truth, confidence, 1 - confidence)).sum(axis=1))
    log_prior = -((_POWERS[:, None] / _POWER_DEVIATION) ** 2) / 2 - _SPREADS / _MEAN_SPREAD
    weights = softmax((np.array(fits) + log_prior).reshape(1, -1))[0].reshape(log_prior.shape)
    return Calibration(power=float(np.exp(weights.sum(axis=1) @ _POWERS)), spread=float(weights.sum(axis=0) @ _SPREADS))
