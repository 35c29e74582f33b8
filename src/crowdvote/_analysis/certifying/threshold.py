"""How far down the items, from the most confident, the gold vouches for their labels.

This is fixed-sequence testing, as in Learn then Test (Angelopoulos et al., 2021), with an exact test.
"""

from bisect import bisect_left
from collections.abc import Sequence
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


@dataclass(frozen=True)
class Levels:
    """The items, counted by their labels' chances of being wrong. Those that cannot be accepted are a last level."""

    risks: Array  # rising, and infinite for the last
    items: Array
    open_items: Array  # those not yet known
    total_risk: float  # of all the items

    @classmethod
    def of(cls, risks: Array, is_eligible: Array, is_open: Array) -> "Levels":
        each = cls(np.where(is_eligible, risks, np.inf), np.ones(len(risks)), is_open, float(risks.sum()))
        return cls.joined([each])

    @classmethod
    def joined(cls, parts: Sequence["Levels"]) -> "Levels":
        risks, places = np.unique(np.concatenate([part.risks for part in parts]), return_inverse=True)
        items = np.bincount(places, np.concatenate([part.items for part in parts]))
        open_items = np.bincount(places, np.concatenate([part.open_items for part in parts]))
        return cls(risks, items, open_items, sum(part.total_risk for part in parts))

    @property
    def mean_risk(self) -> float:
        return float(self.total_risk / self.items.sum())

    def left_after(self, mistakes: Array, factor: float) -> Array:
        """The open items beyond the place where so many `mistakes` are expected, if the risks are `factor` too low."""
        levels = np.isfinite(self.risks)
        items, risks = np.append(0, self.items[levels].cumsum()), np.minimum(self.risks[levels] * factor, 1)
        ends = np.floor(np.interp(mistakes, np.append(0, (risks * self.items[levels]).cumsum()), items))
        return np.asarray(
            self.open_items.sum() - np.interp(ends, items, np.append(0, self.open_items[levels].cumsum()))
        )


def best_further_gold(target: Target, gold: int, levels: Levels, factor: float) -> tuple[int, int]:
    """How many more gold items would leave the least work, and about how many reviews they would save."""
    if not (left := int(levels.open_items.sum())):
        return 0, 0
    more = np.unique(np.append(0, np.geomspace(1, min(left, target.items - gold), _FORECASTS).astype(int)))
    allowed = np.array([target.allowed(gold + int(some)) for some in more])
    reviews = levels.left_after((allowed + 1) * target.items / np.maximum(gold + more, 1), factor) * (1 - more / left)
    best = int(np.argmin((reviews + more).round(6)))
    return int(more[best]), round(reviews[0] - reviews[best])
