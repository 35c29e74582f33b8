"""Prediction-powered estimates of each group's mean (Angelopoulos et al., 2023), with weights for any design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import Members
from crowdvote._analysis.estimating.sample import Sample, sample_of
from crowdvote._analysis.estimating.scatter import Scatter
from crowdvote._core.arrays import Array, ratio, slices

LEAST_GOLD = 5  # in a group, for an interval
_REACH = 1.5  # standard deviations of the gold
_PRIOR_ITEMS = 3  # as many items as the starting slopes count for
_BORROWED_ITEMS = 50  # the most that the other groups' gold counts for
SIDES = np.array([[[-1]], [[1]]])


@dataclass(frozen=True)
class Further:
    """How far the items at hand may lie from further items like them."""

    scatter: Scatter
    sizes: Array  # of the groups
    deviations: Array  # rows x targets: known or predicted, from the group's mean
    squares: Array  # groups x targets: those summed, with the part that the predictions miss
    bounds: tuple[float, float]  # of the scale

    @cached_property
    def margins(self) -> Array:
        return self.scatter.margins(self.sizes[:, None])


@dataclass(frozen=True)
class Means:
    """Its arrays are groups x targets. A group with too little gold has NaN.

    Where a method takes `drawn`, that supposes gold of other sizes, and otherwise like the gold in hand.
    """

    centre: Array
    scatter: Scatter
    drawn: Array  # the items of the sample
    is_represented: Array  # per row: the sample stands for it
    scale: Array  # from the scatter's margins to the group's
    limits: Array  # 2 x groups x targets: the least and the most that the known items leave possible
    unseen: Array  # what the items that no gold stands for could add to a margin
    further: Further | None = None  # if the intervals are for further items

    def _scaled(self, margins: Array) -> Array:
        sides = np.clip(self.centre + SIDES * (self.scale * margins + self.unseen), *self.limits)
        return np.asarray(np.abs(sides - self.centre))

    @cached_property
    def _margins(self) -> Array:
        return self._scaled(self.scatter.margins())

    def margins(self, drawn: Array | None = None) -> Array:
        """For the items at hand."""
        return self._margins if drawn is None else self._scaled(self.scatter.margins(drawn))

    def least_margins(self, drawn: Array | None = None) -> Array:
        return self._scaled(self.scatter.least_margins(drawn))

    def ends(self, drawn: Array | None = None) -> Array:
        if self.further is None:
            return np.asarray(np.clip(self.centre + SIDES * self.margins(drawn), *self.limits))
        margins = np.hypot(self.margins(drawn), self.further.margins)
        return np.asarray(np.clip(self.centre + SIDES * margins, *self.further.bounds))

    def gold_for(self, width: Array | float) -> Array:
        """The fewest gold items that would give intervals of this width. NaN if that takes further items."""

        def is_enough(drawn: Array) -> Array:
            return np.asarray(np.diff(self.ends(drawn), axis=0)[0] <= width * (1 + 1e-6) + 1e-12)

        low = np.zeros(self.centre.shape, int)
        high = low + self.scatter.population[:, None]
        while (high - low > 1).any():
            enough = is_enough(middle := (low + high + 1) // 2)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return np.where(is_enough(high), high, np.nan)


def _share_reach(centre: Array, slopes: Array, typical: Array, extremes: Array) -> Array:
    """A missed item may be out of the class where the votes are surest of it, or in it where they are least so."""
    shifts = slopes * (extremes[:, None] - typical)
    return np.minimum([centre + shifts.max(axis=0).sum(axis=2), 1 - centre - shifts.min(axis=0).sum(axis=2)], 1)


def _rating_reach(centre: Array, deviations: Array, sample: Sample, predictions: Predictions) -> Array:
    """On a short scale, missed items lie half way to its end on average. Elsewhere only the gold tells how far."""
    (lowest, highest), values = predictions.ends, sample.values
    if predictions.is_short and lowest < highest and ((lowest <= values) & (values <= highest)).all():
        # The more of the gold has one value, the less it says of where the others lie.
        alike = np.max([sample.members.mean(values == end) for end in (lowest, highest)], axis=0)
        to_ends = np.maximum(np.stack([centre - lowest, highest - centre]), (highest - lowest) / 8)
        return np.asarray(to_ends * np.maximum(alike, 0.5))
    least = _REACH * values.std() if len(values) and np.ptp(values) else (highest - lowest or 1) / 2
    seen = [[-deviations.min(axis=0, initial=0)], [deviations.max(axis=0, initial=0)]]
    return np.broadcast_to(np.maximum(seen, least), (2, *centre.shape))


def _bounds(predictions: Predictions, answers: Answers) -> tuple[float, float]:
    if not predictions.is_bounded:
        return -np.inf, np.inf
    return answers.values.min(initial=predictions.ends[0]), answers.values.max(initial=predictions.ends[1])


def _limits(bounds: tuple[float, float], answers: Answers, items: Members) -> Array:
    known = items.among(answers.items)
    total, unknown = known.sum(answers.values), (items.sizes - known.sizes)[:, None]
    return np.stack([(total + unknown * np.where(unknown, end, 0)) / items.sizes[:, None] for end in bounds])


def _centred(values: Array, members: Members) -> Array:
    return np.asarray(values - members.mean(values)[members.group])


def powered_means(
    predictions: Predictions, answers: Answers, items: Members, *, reviews_leave: bool = True, population: bool = False
) -> Means:
    """Known items count as they are. Each gold item, moved by how the votes on the rest differ from its own, stands for
    some of the rest. The design of the gold says for how many.

    With `reviews_leave` the gold stands for the items that were not reviewed, and otherwise for all.
    """
    is_counted = answers.is_gold | reviews_leave
    is_rest = np.ones(len(items.group), bool)
    is_rest[answers.items[is_counted]] = False
    sample = sample_of(
        predictions, answers.at(answers.is_gold & ~(answers.is_reviewed & reviews_leave)), items, is_rest
    )
    # Each target's mean is found alone, so many classes are taken a few at a time.
    some = (
        (sample.of_targets(targets), replace(answers, values=answers.values[:, targets]))
        for targets in slices(answers.values.shape[1], max(len(is_rest), len(sample.values)))
    )
    means: Means = _side_by_side([_means(predictions, *one, items, is_counted, is_rest, population) for one in some])
    return means


def _side_by_side(parts: Sequence[Any]) -> Any:
    """Means, or their parts, for some targets each. Arrays with several axes have the targets as their last."""
    first = parts[0]
    if isinstance(first, Means | Further | Scatter):
        return replace(first, **{name: _side_by_side([vars(part)[name] for part in parts]) for name in vars(first)})
    return np.concatenate(parts, axis=-1) if isinstance(first, np.ndarray) and first.ndim > 1 else first


def _means(
    predictions: Predictions,
    sample: Sample,
    answers: Answers,
    items: Members,
    is_counted: Array,
    is_rest: Array,
    population: bool,
) -> Means:
    members, rest, predictors = sample.members, items.among(is_rest), sample.predictors
    typical, of_gold, weights = rest.mean(predictors[is_rest]), sample.gold_predictors, sample.weights[:, None]
    start = 0.5 * predictions.are_shares
    slopes = np.ones(of_gold.shape) if sample.is_calibrated else _tuned_slopes(sample, items, start)
    moved = sample.values + (slopes * (typical[members.group] - of_gold)).sum(axis=2)
    centre = members.mean(weights * moved)
    # The items shape each other's slopes, which adds a covariance that their scatter does not show.
    errors = (moved - centre[members.group]) * np.sqrt(1 + bool(slopes.size) / max(len(moved), 1))
    deviations, slope = _centred(errors * sample.leverage[:, None], members), members.mean(slopes)

    def reach(around: Array, deviations: Array, slope: Array) -> Array:
        if predictions.are_shares:
            return _share_reach(around.clip(0, 1), slope, typical, sample.extremes)
        return _rating_reach(around, deviations, sample, predictions)

    total = items.among(answers.items[is_counted]).sum(answers.values[is_counted]) + rest.sizes[:, None] * centre
    limits = _limits(bounds := _bounds(predictions, answers), answers, items)
    is_all_known, sizes = items.among(answers.items).sizes == items.sizes, items.sizes[:, None]
    has_enough = ((members.sizes >= LEAST_GOLD) & sample.is_usable) | (is_all_known & (items.sizes > population))
    means = np.where(has_enough[:, None], np.clip(total / sizes, *limits), np.nan)

    further, is_of_ratings = None, not predictions.are_shares
    if population:
        filled = centre[items.group] + (slope[items.group] * (predictors - typical[items.group])).sum(axis=2)
        filled[answers.items] = answers.values
        filled = _centred(filled, items)
        squares = items.sum(filled**2) + rest.sizes[:, None] * members.mean(np.abs(weights) * errors**2)
        if sample.spread is not None:
            squares += np.einsum("gtp,gtpq,gtq->gt", slope, sample.spread.products, slope).clip(0)
        spread = _centred(
            (sample.values - members.mean(weights * sample.values)[members.group]) * np.abs(weights) ** 0.5, members
        )
        of_values = Scatter(members, spread, reach(means, spread, 0 * slope), np.inf + 0 * rest.sizes, is_of_ratings)
        further = Further(of_values, items.sizes, filled, squares, bounds)

    represented = members.sizes + rest.sizes
    scatter = Scatter(
        members, deviations, reach(centre, deviations, slope) * sample.design_effect, represented, is_of_ratings
    )
    is_represented = is_rest.copy()
    is_represented[sample.items] = True
    scale = represented[:, None] / sizes * sample.widening(errors) + np.zeros(centre.shape)
    unseen = ratio(sample.unrepresented, items.sizes)[:, None] * np.ptp(predictions.ends) + np.zeros(centre.shape)
    return Means(means, scatter, sample.items, is_represented, scale, limits, unseen, further)


def _variances(sample: Sample, items: Members) -> Array:
    """Of each predictor over all the items, and 0 if it differs only by rounding."""
    total, (least, greatest) = items.sizes.sum(), sample.extremes
    squares = items.sum((sample.predictors - items.sum(sample.predictors).sum(axis=0) / total) ** 2).sum(axis=0)
    if sample.spread is not None:
        squares += np.einsum("gtpp->tp", sample.spread.products)
    return np.where(greatest - least > 1e-9 * np.abs(sample.extremes).max(axis=0), squares / total, 0)


def _tuned_slopes(sample: Sample, items: Members, start: float) -> Array:
    """For each gold item, the ridge regression of the other gold items' values on their predictors.

    Slopes that an item did not shape leave the estimate unbiased, so the other groups may steady a group's. Only
    differences within a group count. `start` is 0 for ratings, whose gold may be in other units.
    """
    every, members, weights = sample.predictors, sample.members, sample.weights[:, None, None]
    predictors, count, group = every[sample.items], every.shape[2], members.group
    if not predictors.size:
        return np.zeros(predictors.shape)
    variances = _variances(sample, items)
    both = np.concatenate([predictors, sample.values[:, :, None]], axis=2)
    centred = both - members.mean(weights * both)[group]
    products = (weights * centred)[:, :, :count, None] * centred[:, :, None, :]
    in_group, sizes = members.sum(products), members.sizes[:, None, None, None]
    borrowed = np.minimum(_BORROWED_ITEMS / np.maximum(len(group) - sizes, 1), 1) * (in_group.sum(axis=0) - in_group)
    sums = (in_group + borrowed)[group] - ratio(sizes[group], (sizes[group] - weights[..., None]).round(9)) * products
    penalty = _PRIOR_ITEMS * np.where(variances > 0, variances, 1)
    left = sums[..., :count] + penalty[:, :, None] * np.eye(count)
    return np.asarray(np.linalg.solve(left, sums[..., count:] + start * penalty[:, :, None])[..., 0])
