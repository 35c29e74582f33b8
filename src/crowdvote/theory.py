"""The exact chance that a voting rule picks the true class, when votes are independent and alike."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import special

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.errors import OptionError, require_number
from crowdvote._methods.rules import Rule
from crowdvote._results.decision import TOLERANCE, leaders

__all__ = ["majority_success", "max_distance_success", "max_relative_distance_success"]

_NEGLIGIBLE = 1e-18


def majority_success(probabilities: Sequence[float], *, votes: int, true_class: int = 0) -> float:
    """The chance that majority vote is right (Eq. 2), with ties broken at random.

    `probabilities` is the chance that one vote names each class, and `true_class` a position in it.
    """
    return _checked("mv", probabilities, probabilities, votes, true_class)


def max_distance_success(
    probabilities: Sequence[float], *, mean_shares: Sequence[float], votes: int, true_class: int = 0
) -> float:
    """The same chance for MD (Eq. 3), given the classes' mean shares over the whole data set."""
    return _checked("md", probabilities, mean_shares, votes, true_class)


def max_relative_distance_success(
    probabilities: Sequence[float], *, mean_shares: Sequence[float], votes: int, true_class: int = 0
) -> float:
    """The same chance for MrD (Eq. 4)."""
    return _checked("mrd", probabilities, mean_shares, votes, true_class)


def _distribution(name: str, values: Sequence[float]) -> Array:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not (numbers >= -1e-12).all() or not abs(numbers.sum() - 1) < 1e-6:
        raise OptionError(f"{name} must be numbers from 0 up that sum to 1, not {values!r}.")
    return np.asarray(np.maximum(numbers, 0) / numbers.sum())


def _checked(rule: Rule, probabilities: Sequence[float], means: Sequence[float], votes: int, true_class: int) -> float:
    chances, mean_shares = _distribution("probabilities", probabilities), _distribution("mean_shares", means)
    if len(chances) != len(mean_shares):
        raise OptionError("probabilities and mean_shares need one entry each per class.")
    if (chances[mean_shares == 0] > 0).any():
        raise OptionError("A class that can get votes cannot have a mean share of 0.")
    require_number("votes", votes, 1, 100_000, whole=True)
    require_number("true_class", true_class, 0, len(chances) - 1, whole=True)
    return _success(rule, chances, mean_shares, votes, true_class)


def _poisson(counts: Array | int, rate: Array | float) -> Array:
    return np.asarray(np.exp(special.xlogy(counts, rate) - rate - special.gammaln(counts + 1)))


def _success(rule: Rule, chances: Array, mean_shares: Array, votes: int, true_class: int) -> float:
    """Condition on the true class's count, and multiply the rivals' generating functions.

    Multinomial counts are independent Poisson counts given their total, which a Fourier sum over x picks out.
    A rival that ties carries a factor y, and a share 1/(1 + k) of a tie with k rivals is the integral of y^k.
    """
    counts = np.arange(votes + 1)

    def scores(mean: float) -> Array:
        shares = counts / votes
        return shares if rule == "mv" else shares - mean if rule == "md" else ratio(shares, mean)

    own_mass = _poisson(counts, votes * chances[true_class])
    own = np.flatnonzero(own_mass > _NEGLIGIBLE)
    to_beat = scores(mean_shares[true_class])[own]
    margin = TOLERANCE * np.maximum(1, np.abs(to_beat))
    period = 2 * int(5 * votes**0.5) + 41  # totals this far from `votes` have no mass that a float could hold
    waves = np.exp(2j * np.pi / period * (np.outer(counts, np.arange(period // 2 + 1)) % period))
    nodes, node_weights = special.roots_sh_legendre((len(chances) + 1) // 2)
    product = np.ones((len(nodes), len(own), waves.shape[1]), complex)
    rivals = Counter(zip(np.delete(chances, true_class), np.delete(mean_shares, true_class), strict=True))
    for (chance, mean), alike in rivals.items():
        terms = _poisson(counts, votes * chance)[:, None] * waves
        below = np.vstack([np.zeros_like(waves[0]), np.cumsum(terms, axis=0)])
        loses, loses_or_ties = (below[np.searchsorted(scores(mean), to_beat + side)] for side in (-margin, margin))
        factor = loses + nodes[:, None, None] * (loses_or_ties - loses)
        product *= factor if alike == 1 else factor**alike
    spectrum = (np.einsum("n,nof->of", node_weights, product) * waves[votes - own].conj()).real
    wins = own_mass[own] @ (2 * spectrum.sum(axis=1) - spectrum[:, 0]) / period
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
