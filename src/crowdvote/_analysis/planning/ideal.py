"""How often the likeliest class is the true one, if the crowd's confusion is known and votes are independent."""

from itertools import combinations
from math import comb

import numpy as np
from scipy import special

from crowdvote._core.arrays import Array, leaders, normalised

_MOST_CELLS = 200_000  # outcomes x classes


def _outcomes(votes: int, classes: int) -> Array:
    bars = np.array(list(combinations(range(votes + classes - 1), classes - 1)), int)
    return np.diff(bars, prepend=-1, append=votes + classes - 1) - 1


def ideal_recalls(class_shares: Array, confusion: Array, votes: int) -> Array:
    """Exact if the outcomes are few enough to list, and otherwise from a seeded sample of them."""
    classes = len(class_shares)
    log_chances, log_shares = (np.log(np.maximum(values, 1e-300)) for values in (confusion, class_shares))
    if comb(votes + classes - 1, votes) * classes <= _MOST_CELLS:
        counts = _outcomes(votes, classes)
        fits = counts @ log_chances.T
        weights = np.exp(fits - special.gammaln(counts + 1).sum(axis=1)[:, None] + special.gammaln(votes + 1))
    else:
        counts = np.random.default_rng(0).multinomial(votes, confusion, (max(_MOST_CELLS // classes**2, 1), classes))
        fits = counts.reshape(-1, classes) @ log_chances.T
        weights = special.softmax(fits, axis=1)  # every outcome speaks for each class that could have given it
    wins = normalised(leaders(fits + log_shares).astype(float))
    return np.asarray((wins * weights).sum(axis=0) / weights.sum(axis=0))


def ideal_recalls_in_the_limit(class_shares: Array, confusion: Array) -> Array:
    """Of the classes that draw the same votes, only the largest is ever named."""
    alike = np.abs(confusion[:, None] - confusion).max(axis=2) < 1e-9
    return np.diagonal(normalised(leaders(alike * class_shares - ~alike).astype(float)))
