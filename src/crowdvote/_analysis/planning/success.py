"""The chance that a voting rule picks the true class, and the best that a known confusion allows."""

from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
from scipy import special

from crowdvote._core.arrays import TOLERANCE, Array, leaders, normalised, ratio
from crowdvote._methods.rules import Rule

_NEGLIGIBLE = 1e-18
_MOST_CELLS = 200_000  # outcomes x classes


def _poisson(counts: Array | int, rate: Array | float) -> Array:
    return np.asarray(np.exp(special.xlogy(counts, rate) - rate - special.gammaln(counts + 1)))


def chance_of_success(rule: Rule, chances: Array, mean_shares: Array, votes: int, true_class: int) -> float:
    """Condition on the true class's count, and multiply the rivals' generating functions.

    Multinomial counts are independent Poisson counts given their total, which a Fourier sum over x picks out.
    A rival that ties carries a factor y, and a share 1/(1 + k) of a tie with k rivals is the integral of y^k.
    """
    counts = np.arange(votes + 1)

    def scores(mean: float) -> Array:
        shares = counts / votes
        return shares if rule == "mv" else shares - mean if rule == "md" else ratio(shares, mean)

    own_mass = _poisson(counts, votes * chances[true_class])
    likely = np.flatnonzero(own_mass > _NEGLIGIBLE)
    to_beat = scores(mean_shares[true_class])[likely]
    margin = TOLERANCE * np.maximum(1, np.abs(to_beat))
    period = 2 * int(5 * votes**0.5) + 41  # totals this far from `votes` have no mass that a float could hold
    waves = np.exp(2j * np.pi / period * (np.outer(counts, np.arange(period // 2 + 1)) % period))
    nodes, node_weights = special.roots_sh_legendre((len(chances) + 1) // 2)
    product = np.ones((len(nodes), len(likely), waves.shape[1]), complex)
    rivals = Counter(zip(np.delete(chances, true_class), np.delete(mean_shares, true_class), strict=True))
    for (chance, mean), alike in rivals.items():
        terms = _poisson(counts, votes * chance)[:, None] * waves
        below = np.vstack([np.zeros_like(waves[0]), np.cumsum(terms, axis=0)])
        loses, loses_or_ties = (below[np.searchsorted(scores(mean), to_beat + side)] for side in (-margin, margin))
        factor = loses + nodes[:, None, None] * (loses_or_ties - loses)
        product *= factor if alike == 1 else factor**alike
    spectrum = (np.einsum("n,nof->of", node_weights, product) * waves[votes - likely].conj()).real
    wins = own_mass[likely] @ (2 * spectrum.sum(axis=1) - spectrum[:, 0]) / period
    if rule != "mv":
        wins += _gain_at_the_mean(rule, chances, mean_shares, votes, true_class)
    return float(np.clip(wins / _poisson(votes, votes), 0, 1))


def _gain_at_the_mean(rule: Rule, chances: Array, mean_shares: Array, votes: int, true_class: int) -> float:
    """On the one outcome whose shares equal the means, the methods take the majority instead of a tie."""
    outcome = np.rint(mean_shares * votes)
    if np.abs(outcome / votes - mean_shares).max() > TOLERANCE:
        return 0.0
    tied = (mean_shares > 0) | (rule == "md")
    majority = leaders(mean_shares[None])[0]
    gain = majority[true_class] / majority.sum() - tied[true_class] / tied.sum()
    return float(gain * _poisson(outcome, votes * chances).prod())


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
