"""The 95% interval of a mean, from a sample that may be small and skewed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from crowdvote._analysis.estimating.groups import Members
from crowdvote._core.arrays import Array, slices

Z = 1.959964
_MISSED = 0.05
_HALVINGS = 22


@dataclass(frozen=True)
class Scatter:
    """A score interval for the mean of a small, skewed sample.

    A hypothesised mean is tested with the variance of the likeliest distribution that has that mean. That distribution
    may put weight on a value that the sample missed, so a sample with no scatter still has an interval. For values of
    0 and 1 this is Wilson's interval, but for a sample that is all alike.
    """

    sample: Members
    deviations: Array  # sample x targets, from the group's mean
    reach: Array  # 2 x groups x targets: how far below and above the mean a missed item may lie
    population: Array  # per group, with its sample. It may be infinite.
    is_of_ratings: bool  # whose variance, unlike a share's, does not follow from their mean

    def _spread(self, drawn: Array | None) -> Array:
        """Z squared times the variance of the mean, for values of variance 1 that are drawn without replacement."""
        size = np.maximum(self.population, 1.0)[:, None]
        drawn = np.maximum(self.sample.sizes[:, None] if drawn is None else drawn, 1)
        return np.asarray(Z**2 * np.maximum(1 / drawn - 1 / size, 0) / np.maximum(1 - 1 / size, 0.5))

    def least_margins(self, drawn: Array | None = None) -> Array:
        """What missed items alone could move the mean by: as many of them as one sample in 20 would miss."""
        return np.asarray(self.reach * -np.expm1(np.log(_MISSED) * self._spread(drawn) / Z**2))

    def margins(self, drawn: Array | None = None) -> Array:
        """2 x groups x targets: below and above the mean. `drawn` supposes samples of other sizes."""
        spread = np.broadcast_to(self._spread(drawn), self.reach.shape[1:])
        margins, varying = self.least_margins(drawn), np.flatnonzero(self.deviations.any(axis=0))
        for some in (varying[targets] for targets in slices(len(varying), 8 * len(self.deviations))):
            deviations = self.deviations.take(some, axis=1)
            sides = self._root(np.hstack([-deviations, deviations]), np.tile(spread[:, some], 2))
            margins[..., some] = np.maximum(np.hsplit(sides, 2), margins[..., some])
        if self.is_of_ratings:
            widths = margins.sum(axis=0)
            margins *= np.maximum(self._students_width(spread, drawn) / np.where(widths > 0, widths, 1), 1)
        return np.asarray(margins)

    def _students_width(self, spread: Array, drawn: Array | None) -> Array:
        """A small sample that happens to have short tails would otherwise get too narrow an interval."""
        sizes = self.sample.sizes[:, None]
        variances = self.sample.sum(self.deviations**2) / np.maximum(sizes - 1, 1)
        freedom = np.maximum((sizes if drawn is None else drawn) - 1, 1)
        return np.asarray(2 * stdtrit(freedom, 0.975) / Z * np.sqrt(spread * variances))

    def _root(self, deviations: Array, spread: Array) -> Array:
        """The margin d at which the likeliest weights, d / (d + spread (d - deviation)), have a mean of 1."""
        group, high = self.sample.group, np.zeros(spread.shape)
        np.maximum.at(high, group, deviations)
        has_scatter = high > 0
        high[~has_scatter] = 1
        step, group_spread = high / (1 + spread), spread[group]  # any smaller margin would need a negative weight
        for _ in range(_HALVINGS):
            step /= 2
            margin = (high - step)[group]
            gaps = deviations - margin
            high -= step * (self.sample.sum(gaps / (margin - group_spread * gaps)) <= 0)
        return np.where(has_scatter & (spread > 0), high, 0)
