"""A row of the table of agreement, and the bootstrap over items that gives most rows their interval."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.errors import require_number

NO_OVERLAP = "undefined, because no item has two votes"
ONE_CLASS = "undefined, because all votes that can be compared name one class"
_TAILS = (0.025, 0.975)
_MOST_CASES = 5000
_MOST_CELLS = 2**20  # at a time


class Statistic(NamedTuple):
    statistic: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    level: str = ""
    items: int = 0
    note: str | None = None


class Cases(Protocol):
    """Items that a statistic cannot tell apart are one case."""

    @property
    def items(self) -> Array: ...  # how many each case stands for

    @property
    def width(self) -> int: ...  # how many numbers a formula holds for each draw

    def at(self, rows: Array) -> Self: ...

    def padded(self) -> Self:
        """With two more items: one split between the two commonest classes, and one agreed on the second."""


# From the cases, and draws x cases of how many items each stands for: a value per draw, or NaN.
Formula = Callable[[Any, Array], Array]


def beyond_chance(observed: Array, expected: Array, totals: Array) -> Array:
    """From the observed disagreement and that of chance. It is NaN if the `totals` have only one class."""
    return np.where(np.count_nonzero(totals, axis=-1) > 1, 1 - ratio(observed, expected, np.nan), np.nan)


@dataclass(frozen=True)
class Draws:
    resamples: int
    seed: int

    def __post_init__(self) -> None:
        require_number("resamples", self.resamples, 0, whole=True)
        require_number("seed", self.seed, 0, whole=True)

    def statistics(self, cases: Cases, formulas: Mapping[str, Formula], level: str) -> list[Statistic]:
        """A statistic's interval does not depend on which others come with it."""
        if not (total := int(cases.items.sum())):
            return [Statistic(name, level=level, note=NO_OVERLAP) for name in formulas]
        values = _values(cases, cases.items[None], formulas)
        drawn = self._drawn(cases, formulas, values) if total > 1 and self.resamples else []
        rows = []
        for place, (name, [value]) in enumerate(zip(formulas, values.tolist(), strict=True)):
            row = Statistic(name, value, level=level, items=total)
            if np.isnan(value):
                row = row._replace(estimate=None, note=ONE_CLASS)
            elif ends := [np.nanquantile(one[place], _TAILS) for one in drawn if not np.isnan(one[place]).all()]:
                row = row._replace(low=float(np.min(ends, initial=value)), high=float(np.max(ends, initial=value)))
            rows.append(row)
        return rows

    def _drawn(self, cases: Cases, formulas: Mapping[str, Formula], values: Array) -> list[Array]:
        """Sets of formulas x draws. An interval spans that of each set."""
        rng, total = np.random.default_rng(self.seed), cases.items.sum()

        def draws(cases: Cases, items: Array) -> Array:
            size = int(items.sum())
            steps = np.diff([*range(0, self.resamples, max(_MOST_CELLS // cases.width, 1)), self.resamples])
            return np.hstack([_values(cases, 1.0 * rng.multinomial(size, items / size, n), formulas) for n in steps])

        if len(cases.items) <= _MOST_CASES:
            # Draws of the items alone cannot show a disagreement, or a rare agreement, that none of them has.
            return [draws(one, one.items) for one in (cases, cases.padded())]
        # Very many cases are sampled, and the spread is narrowed by the root of the sample's share.
        items = 1.0 * rng.multinomial(_MOST_CASES, cases.items / total)
        sample, items = cases.at(np.flatnonzero(items)), items[items > 0]
        return [values + (draws(sample, items) - _values(sample, items[None], formulas)) * np.sqrt(_MOST_CASES / total)]


def _values(cases: Cases, items: Array, formulas: Mapping[str, Formula]) -> Array:
    return np.array([formula(cases, items) for formula in formulas.values()])
