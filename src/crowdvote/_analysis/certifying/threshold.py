"""How far down the items, from the most confident, the gold vouches for their labels.

This is fixed-sequence testing, as in Learn then Test (Angelopoulos et al., 2021), with an exact test.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array

RISK = 0.05  # that the promise fails
_FORECASTS = 40


@dataclass(frozen=True)
class Target:
    items: int
    accuracy: float

    @property
    def spare(self) -> int:
        """The most labels that may be wrong."""
        return int((1 - self.accuracy) * self.items + 1e-9)

    def allowed(self, gold: int) -> int:
        """How many wrong gold items may be passed, or -1 if the gold is too small to vouch for any label.

        Wrong gold items are put right. So with k allowed, the promise fails only if the gold has at most k of the
        first spare + 1 + k wrong items.
        """
        from scipy.stats import hypergeom

        def is_too_many(k: int) -> bool:
            wrong = self.spare + 1 + k
            return wrong <= self.items and bool(hypergeom.cdf(k, self.items, wrong, gold) > RISK)

        return bisect_left(range(min(gold, self.items - self.spare)), True, key=is_too_many) - 1

    def least_gold(self) -> int:
        return bisect_left(range(self.items), True, key=lambda gold: self.allowed(gold) >= 0)


def accepted_count(mistakes: Array, allowed: float) -> int:
    """`mistakes` has, in the items' order, what each adds to the count of wrong gold items."""
    return int(np.searchsorted(np.cumsum(mistakes), allowed + 1e-9, "right"))


def best_further_gold(target: Target, gold: int, risks: Array, is_open: Array) -> tuple[int, int]:
    """How many more gold items would leave the least work, and about how many reviews they would save.

    In the items' order, `risks` are the chances that their labels are wrong, and `is_open` marks those not yet known.
    """
    left, expected = np.append(np.cumsum(is_open[::-1])[::-1], 0), np.cumsum(risks)
    if not left[0]:
        return 0, 0
    more = np.unique(np.append(0, np.geomspace(1, min(left[0], target.items - gold), _FORECASTS).astype(int)))
    allowed = np.array([target.allowed(gold + int(some)) for some in more])
    ends = np.searchsorted(expected, (allowed + 1) * target.items / np.maximum(gold + more, 1))
    reviews = left[ends] * (1 - more / left[0])
    best = int(np.argmin((reviews + more).round(6)))
    return int(more[best]), round(reviews[0] - reviews[best])
