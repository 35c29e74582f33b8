"""What the gold shows beside the accuracy: how a constant answer would do, and where the mistakes lie."""

from dataclasses import dataclass

import numpy as np

from crowdvote._analysis.auditing.figures import Scores, Z
from crowdvote._core.arrays import Array, ratio
from crowdvote._engine.fitting.signs import LEAST_GOLD
from crowdvote._model.annotators.on_gold import GoldVotes

_USEFUL_KAPPA = 0.4  # where "moderate" agreement is usually said to start


@dataclass(frozen=True)
class Commonest:
    """Always giving the gold's commonest class, as a rival to the labels."""

    code: int
    accuracy: float
    is_as_good: bool


def commonest_answer(labels: Array, truth: Array, weights: Array, n_classes: int) -> Commonest:
    """The arrays are per gold item. Labels that find a rare class are useful even if they are right no more often."""
    code, size = int(np.bincount(truth, weights).argmax()), len(truth)
    who, item = np.indices((2, size)).reshape(2, -1)
    sides = (np.append(np.where(labels < 0, n_classes, labels), np.full(size, code)), truth[item]) * 2
    scores = Scores(GoldVotes(2, who, item, np.ones(2 * size), weights[item], *sides), item)
    gain, error = scores.accuracy.less(1)
    kappa, is_telling = scores.kappa(n_classes + 1), np.count_nonzero(truth != code) >= LEAST_GOLD
    is_as_good = gain[0] <= Z * error[0] and (kappa.value if is_telling else kappa.high)[0] < _USEFUL_KAPPA
    return Commonest(code, float(scores.accuracy.value[1]), bool(is_as_good))


def accuracy_of_surest(shares: Array, accuracy: float, is_wrong: Array, weights: Array) -> Array:
    """If those `shares` of the labels are kept. The arrays are of the gold items, from the surest.

    The gold says where the mistakes lie, and `accuracy` how many there are. Too few gold items give NaN.
    """
    reach = np.cumsum(weights)
    last = np.minimum(np.searchsorted(reach, shares * reach[-1] - 1e-9), len(reach) - 1)
    errors = ratio(np.cumsum(weights * is_wrong), reach)
    kept = 1 - (1 - accuracy) * ratio(errors[last], errors[-1], 1.0)
    return np.where(last + 1 >= LEAST_GOLD, kept.clip(0, 1), np.nan)
