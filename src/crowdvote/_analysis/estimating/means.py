"""Prediction-powered estimates of each group's mean over the items at hand (Angelopoulos et al., 2023)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import Members
from crowdvote._core.arrays import Array

_Z = 1.959964
_MISSED = 0.05
_HALVINGS = 22
LEAST_GOLD = 5  # in a group, for an interval
_REACH = 1.5  # standard deviations of the gold
_PRIOR_ITEMS = 3  # as many items as the starting weights count for
_BORROWED_ITEMS = 50  # the most that the other groups' gold counts for


@dataclass(frozen=True)
class _Scatter:
    """A score interval for the mean of a small, skewed sample.

    A hypothesised mean is tested with the variance of the likeliest distribution that has that mean. That distribution
    may put weight on a value that the sample missed, so a sample with no scatter still has an interval. For values of
    0 and 1 this is Wilson's interval, but for a sample that is all alike.
    """

    sample: Members
    deviations: Array  # sample x targets, from the group's mean
    reach: Array  # 2 x groups x targets: how far below and above the mean a missed item may lie
    population: Array  # per group, with its sample
    is_of_ratings: bool  # whose variance, unlike a share's, does not follow from their mean

    def _spread(self, drawn: Array | None) -> Array:
        """Z squared times the variance of the mean, for values of variance 1 that are drawn without replacement."""
        size = np.maximum(self.population, 1)[:, None]
        drawn = np.maximum(self.sample.sizes[:, None] if drawn is None else drawn, 1)
        return np.asarray(_Z**2 * np.maximum(size - drawn, 0) / (drawn * np.maximum(size - 1, 1)))

    def least_margins(self, drawn: Array | None = None) -> Array:
        """What missed items alone could move the mean by: as many of them as one sample in 20 would miss."""
        return np.asarray(self.reach * -np.expm1(np.log(_MISSED) * self._spread(drawn) / _Z**2))

    def margins(self, drawn: Array | None = None) -> Array:
        """2 x groups x targets: below and above the mean. `drawn` supposes samples of other sizes."""
        spread = np.broadcast_to(self._spread(drawn), self.reach.shape[1:])
        sides = self._root(np.hstack([-self.deviations, self.deviations]), np.hstack([spread, spread]))
        margins = np.maximum(np.hsplit(sides, 2), self.least_margins(drawn))
        if self.is_of_ratings:
            widths = margins.sum(axis=0)
            margins *= np.maximum(self._students_width(spread, drawn) / np.where(widths > 0, widths, 1), 1)
        return np.asarray(margins)

    def _students_width(self, spread: Array, drawn: Array | None) -> Array:
        """A small sample that happens to have short tails would otherwise get too narrow an interval."""
        sizes = self.sample.sizes[:, None]
        variances = self.sample.sum(self.deviations**2) / np.maximum(sizes - 1, 1)
        freedom = np.maximum((sizes if drawn is None else drawn) - 1, 1)
        return np.asarray(2 * stdtrit(freedom, 0.975) / _Z * np.sqrt(spread * variances))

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


@dataclass(frozen=True)
class Means:
    """Its arrays are groups x targets. A group with too little gold has NaN."""

    centre: Array
    scatter: _Scatter
    drawn: Array  # the items of the sample
    is_represented: Array  # per item: the sample stands for it
    part: Array  # of each group's items, those that the sample stands for
    limits: Array  # 2 x groups x targets: the least and the most that the known items leave possible

    def _scaled(self, margins: Array) -> Array:
        sides = np.clip(self.centre + [[[-1]], [[1]]] * self.part[:, None] * margins, *self.limits)
        return np.asarray(np.abs(sides - self.centre))

    @cached_property
    def margins(self) -> Array:
        return self._scaled(self.scatter.margins())

    @property
    def least_margins(self) -> Array:
        return self._scaled(self.scatter.least_margins())

    @property
    def ends(self) -> Array:
        return np.asarray(np.clip(self.centre + [[[-1]], [[1]]] * self.margins, *self.limits))

    def gold_for(self, width: Array | float) -> Array:
        """The fewest gold items that would give intervals of this width, if they are like those in hand."""
        low, high = (
            np.zeros(self.centre.shape, int),
            self.scatter.population[:, None] + np.zeros(self.centre.shape, int),
        )
        while (high - low > 1).any():
            middle = (low + high + 1) // 2
            is_enough = self._scaled(self.scatter.margins(middle)).sum(axis=0) <= width * (1 + 1e-6)
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return np.where(np.isnan(self.centre), np.nan, high)


def _share_reach(centre: Array, weights: Array, typical: Array, predictors: Array) -> Array:
    """A missed item may be out of the class where the votes are surest of it, or in it where they are least so."""
    shifts = weights * (np.stack([predictors.min(axis=0), predictors.max(axis=0)])[:, None] - typical)
    return np.minimum([centre + shifts.max(axis=0).sum(axis=2), 1 - centre - shifts.min(axis=0).sum(axis=2)], 1)


def _rating_reach(centre: Array, deviations: Array, values: Array, predictions: Predictions) -> Array:
    """On a short scale, missed items lie half way to its end on average. Elsewhere only the gold tells how far."""
    lowest, highest = predictions.ends
    if predictions.is_short and lowest < highest and ((lowest <= values) & (values <= highest)).all():
        return np.maximum(np.stack([centre - lowest, highest - centre]), (highest - lowest) / 8) / 2
    least = _REACH * values.std() if len(values) and np.ptp(values) else (highest - lowest or 1) / 2
    seen = [[-deviations.min(axis=0, initial=0)], [deviations.max(axis=0, initial=0)]]
    return np.broadcast_to(np.maximum(seen, least), (2, *centre.shape))


def _limits(predictions: Predictions, answers: Answers, items: Members) -> Array:
    known = items.among(answers.items)
    total, unknown = known.sum(answers.values), (items.sizes - known.sizes)[:, None]
    if not predictions.is_bounded:
        return np.stack([np.where(unknown, end, total / items.sizes[:, None]) for end in (-np.inf, np.inf)])
    ends = answers.values.min(initial=predictions.ends[0]), answers.values.max(initial=predictions.ends[1])
    return np.stack([(total + unknown * end) / items.sizes[:, None] for end in ends])


def powered_means(predictions: Predictions, answers: Answers, items: Members, *, reviews_leave: bool = True) -> Means:
    """Known items count as they are. Each gold item, moved by how the votes on the rest differ from its own, stands for
    the rest. Its weights come from the other gold items, which makes the mean exactly unbiased.

    With `reviews_leave` the gold stands for the items that were not reviewed, and otherwise for all.
    """
    is_counted = answers.is_gold | reviews_leave
    is_drawn = answers.is_gold & ~(answers.is_reviewed & reviews_leave)
    drawn, values, predictors = answers.items[is_drawn], answers.values[is_drawn], predictions.predictors
    is_rest = np.ones(len(items.group), bool)
    is_rest[answers.items[is_counted]] = False
    sample, rest = items.among(drawn), items.among(is_rest)

    typical, start = rest.mean(predictors[is_rest]), 0.5 * predictions.are_shares  # gold ratings may be in other units
    variances = np.where(np.ptp(predictors, axis=0) > 1e-9 * np.abs(predictors).max(axis=0), predictors.var(axis=0), 0)
    weights = _tuned_weights(sample, predictors[drawn], values, variances, start)
    moved = values + (weights * (typical[sample.group] - predictors[drawn])).sum(axis=2)
    centre = sample.mean(moved)
    # The items shape each other's weights, which adds a covariance that their scatter does not show.
    deviations = (moved - centre[sample.group]) * np.sqrt(1 + bool(weights.size) / max(len(drawn), 1))
    if predictions.are_shares:
        reach = _share_reach(centre.clip(0, 1), sample.mean(weights), typical, predictors)
    else:
        reach = _rating_reach(centre, deviations, values, predictions)

    total = items.among(answers.items[is_counted]).sum(answers.values[is_counted]) + rest.sizes[:, None] * centre
    limits, population = _limits(predictions, answers, items), sample.sizes + rest.sizes
    has_enough = (sample.sizes >= LEAST_GOLD) | (items.among(answers.items).sizes == items.sizes)
    centre = np.where(has_enough[:, None], np.clip(total / items.sizes[:, None], *limits), np.nan)
    is_represented = is_rest.copy()
    is_represented[drawn] = True
    scatter = _Scatter(sample, deviations, reach, population, not predictions.are_shares)
    return Means(centre, scatter, drawn, is_represented, population / items.sizes, limits)


def _tuned_weights(sample: Members, predictors: Array, values: Array, variances: Array, start: float) -> Array:
    """For each gold item, the ridge regression of the other gold items' values on their predictors.

    Only differences within a group count. The other groups may steady a group's weights, as any weights that an item
    did not shape leave the estimate unbiased. `variances` are the predictors' over all items, and the result has the
    shape of `predictors`.
    """
    count, group = predictors.shape[2], sample.group
    if not predictors.size:
        return np.zeros(predictors.shape)
    both = np.concatenate([predictors, values[:, :, None]], axis=2)
    centred = both - sample.mean(both)[group]
    products = centred[:, :, :count, None] * centred[:, :, None, :]
    in_group, sizes = sample.sum(products), sample.sizes[:, None, None, None]
    borrowed = np.minimum(_BORROWED_ITEMS / np.maximum(len(group) - sizes, 1), 1) * (in_group.sum(axis=0) - in_group)
    sums = (in_group + borrowed)[group] - (sizes / np.maximum(sizes - 1, 1))[group] * products
    penalty = _PRIOR_ITEMS * np.where(variances > 0, variances, 1)
    left = sums[..., :count] + penalty[:, :, None] * np.eye(count)
    return np.asarray(np.linalg.solve(left, sums[..., count:] + start * penalty[:, :, None])[..., 0])
