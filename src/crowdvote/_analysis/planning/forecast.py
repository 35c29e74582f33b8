"""How `auto`'s accuracy on a pilot would change with more votes per item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from crowdvote._core.arrays import Array, ratio

# benchmarks/forecast.py scores these on families of real sets that did not choose them.
_USUAL_CORRELATION = 0.4  # between two votes on an item, until the pilot shows its own
_PSEUDO_PAIRS = 3.0  # of votes on an item, which hold the pilot to that
_UNDERSTATEMENT = 4.0  # a fit takes some of the mistakes that votes share for the truth
_MOST_RIVALS = 20
_LOG_EVIDENCE = (-7.0, 19.0)  # from as good as none to as good as certainty


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each class's log odds against a rival are taken as normal, with evidence that grows ever slower with the votes.

    The confusion says which classes are hard to tell apart. Today's `accuracy` says how much evidence there is.
    """

    class_shares: Array
    confusion: Array
    votes: int  # per item, today
    accuracy: float
    gold_items: int  # on which that was measured; with none it is a best case
    correlation: float  # as `auto` found it

    @cached_property
    def _rivals(self) -> tuple[Array, Array]:
        """classes x their nearest rivals: the squared distance that a vote puts between them, and the prior odds."""
        roots, priors = np.sqrt(self.confusion), np.log(self.class_shares + 1e-12)
        distances = -8 * np.log(np.clip(roots @ roots.T, 1e-3, 1 - 1e-6))  # from Bhattacharyya's coefficient
        np.fill_diagonal(distances, np.inf)
        nearest = np.argsort(distances.round(9), kind="stable")[:, : min(_MOST_RIVALS, len(priors) - 1)]
        return np.take_along_axis(distances, nearest, axis=1), priors[:, None] - priors[nearest]

    def _recalls_with(self, log_evidence: float) -> Array:
        distances, priors = self._rivals
        apart = np.sqrt(np.exp(log_evidence) * distances)
        own_noise, weights = special.roots_hermitenorm(24)  # half of each margin's variance, common to all rivals
        wins = special.ndtr(np.sqrt(2) * (apart / 2 + priors / apart)[..., None] + own_noise)
        return np.asarray(wins.prod(axis=1) @ weights / weights.sum())

    @cached_property
    def _log_evidence(self) -> float:
        low, high = _LOG_EVIDENCE
        for _ in range(36):
            middle = (low + high) / 2
            is_short = self._recalls_with(middle) @ self.class_shares < self.accuracy
            low, high = (middle, high) if is_short else (low, middle)
        return high

    def _worth(self, votes: float) -> float:
        """In independent votes."""
        pairs = self.votes * (self.votes - 1) / 2
        weight = pairs / (pairs + _PSEUDO_PAIRS)
        correlation = min((1 - weight) * _USUAL_CORRELATION + weight * _UNDERSTATEMENT * self.correlation, 1)
        return 1 / (correlation + (1 - correlation) / votes)

    def _at_most_today(self, recalls: Array) -> float:
        return min(float(ratio(np.array(self.accuracy), recalls @ self.class_shares, 1.0)), 1.0)

    def recalls(self, votes: float) -> Array:
        """`votes` may be infinite."""
        if votes < self.votes:  # here both ends are known
            one = np.diagonal(self.confusion) * self._at_most_today(np.diagonal(self.confusion))
            return np.asarray(one + (self.recalls(self.votes) - one) * np.log(votes) / np.log(self.votes))
        growth = np.log(self._worth(votes) / self._worth(self.votes))
        # Labels can be worse than always naming the largest class, which no amount of evidence describes.
        shortfall = self._at_most_today(self._recalls_with(self._log_evidence))
        return self._recalls_with(self._log_evidence + growth) * shortfall

    def accuracy_with(self, votes: float) -> float:
        return float(self.recalls(votes) @ self.class_shares)
