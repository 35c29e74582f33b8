"""Formats 3 and 4 on a scale. The line from gold could bend, and lead back to the plain mean."""

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._methods.auto.legacy.pooled import PooledFit
from crowdvote._methods.auto.ratings import IntervalFit, Line, OrdinalFit


class BentLine(Line):
    def terms(self, values: Array, plain: Array) -> Array:
        bumps = np.exp(-((values[:, None] - np.linspace(-3.5, 3.5, 11)) ** 2))
        return np.column_stack([np.ones(len(values)), values, plain - values, bumps])[:, : len(self.coefficients)]


class BentIntervalFit(IntervalFit):
    variant = "bent interval"

    line: BentLine | None = None


class PooledOrdinalFit(OrdinalFit):
    variant = "pooled ordinal"

    classes: PooledFit  # type: ignore[assignment]  # it answers the same calls
    numbers: BentIntervalFit
