"""What `auto` learns on a scale, and how that rates and scores a block."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from crowdvote._core.arrays import Array, softmax
from crowdvote._engine.blocks import Block, Pairs, Rater, Scorer
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.families import count_once, joined_families
from crowdvote._engine.fitting.classes import ClassFit, balance
from crowdvote._engine.fitting.parameters import ArrayGroup, Parameters, PerClass
from crowdvote._engine.fitting.raters import Raters
from crowdvote._model.results.decision import rate_by_probabilities

_PRIOR_DEVIATIONS = 0.1 * 4.0 ** np.arange(7)  # the largest are for gold in other units
_ERROR_VARIANCES = np.exp(np.arange(-20, 14, 0.25))
_TELLING_VALUES = 5  # gold with fewer different values says little about the length of its scale
BORROWED = 1 / 3

Estimator = Callable[[Block], tuple[Array, Array]]


class Line(ArrayGroup):
    """What is added to an estimate: a ridge regression of the gold on the crowd's scale, in standard units."""

    coefficients: Array
    covariance: Array
    shared_error: float  # the variance that no number of votes removes
    own_error: float  # times the estimate's variance
    gold_items: int
    lowest: float  # of the gold
    highest: float

    def terms(self, values: Array, plain: Array) -> Array:
        """`plain` is the plain mean of the votes."""
        return np.column_stack([np.ones(len(values)), values])

    def apply(self, values: Array, variances: Array, plain: Array) -> tuple[Array, Array]:
        terms = self.terms(values, plain)
        of_line = np.einsum("ij,ij->i", terms @ self.covariance, terms)
        return values + terms @ self.coefficients, self.shared_error + self.own_error * variances + of_line


def _learn_line(values: Array, variances: Array, truth: Array) -> Line:
    """The posterior, over a grid of the prior's deviation and the error's variance. Half of the error is shared."""
    usual = variances.mean()
    scales = np.sqrt((1 + variances / usual) / 2)
    terms, misses = np.column_stack([1 / scales, values / scales]), (truth - values) / scales
    deviation, error = (axis.ravel() for axis in np.meshgrid(_PRIOR_DEVIATIONS, _ERROR_VARIANCES))
    strengths, axes = np.linalg.eigh(terms.T @ terms)  # stays exact when all the gold has one estimate
    precision = np.maximum(strengths, 0) / error[:, None] + deviation[:, None] ** -2.0
    means = (misses @ terms @ axes / error[:, None] / precision) @ axes.T
    squares = ((means @ terms.T - misses) ** 2).sum(axis=1)
    # One pseudo-observation errs by what the votes suggest, or very little gold would be fitted exactly.
    # That is less if the gold's scale is plainly shorter.
    is_shorter = len(np.unique(truth)) >= _TELLING_VALUES and truth.var() < values.var()
    squares += usual * (truth.var() / values.var() if is_shorter else 1)
    misfit = squares / error + (means**2).sum(axis=1) / deviation**2 + (len(truth) + 1) * np.log(error)
    volume = np.log(precision * deviation[:, None] ** 2).sum(axis=1)
    weights = softmax((-(misfit + volume) / 2 - np.log(np.maximum(deviation, 1)))[None])[0][0]
    apart, variance = means - weights @ means, 1 / float(weights @ (1 / error))
    return Line(
        coefficients=weights @ means,
        covariance=(axes * (weights @ (1 / precision))) @ axes.T + (apart.T * weights) @ apart,
        shared_error=variance / 2,
        own_error=variance / 2 / usual,
        gold_items=len(truth),
        lowest=float(truth.min()),
        highest=float(truth.max()),
    )


def _estimate(
    block: Block, raters: Raters, line: Line | None, pairs: Pairs, family: Array | None
) -> tuple[Array, Array]:
    values, variances, plain = raters.estimate(count_once(block, family), pairs)
    return (values, variances) if line is None else line.apply(values, variances, plain)


def _on_gold(block: Block, raters: Raters, pairs: Pairs, family: Array | None) -> Array:
    sample = block.subset(np.flatnonzero(block.sampled))
    if sample.gold_ratings is None:
        return np.empty((4, 0))
    return np.stack([*raters.estimate(count_once(sample, family), pairs), raters.units.standard(sample.gold_ratings)])


class IntervalFit(Parameters):
    variant = "interval"

    raters: Raters
    line: Line | None = None

    @classmethod
    def of(cls, crowd: Crowd, raters: Raters, uses_gold: bool = True) -> Self:
        """The raters never saw the random gold, so their estimates of it are as good as those of the other items."""
        line = None
        if uses_gold and crowd.gold_items:
            family = joined_families(crowd.pairs, raters.family)
            on_gold = partial(_on_gold, raters=raters, pairs=crowd.pairs, family=family)
            values, variances, _, truth = np.hstack(list(raters.units.without_wild_items(crowd).each(on_gold)))
            line = _learn_line(values, variances, truth) if len(truth) else None
        return cls(raters=raters, line=line, history=raters.history, converged=raters.converged)

    @property
    def family(self) -> Array:
        return self.raters.family

    @property
    def gold_items(self) -> int:
        return 0 if self.line is None else self.line.gold_items

    def estimator(self, pairs: Pairs) -> Estimator:
        """Gives a block's values and their variances, in standard units."""
        family = joined_families(pairs, self.family)
        return partial(_estimate, raters=self.raters, line=self.line, pairs=pairs, family=family)

    def rater(self, pairs: Pairs) -> Rater:
        return partial(self._rate, estimator=self.estimator(pairs))

    def _rate(self, block: Block, estimator: Estimator) -> tuple[Array, Array, Array]:
        from scipy.special import stdtrit

        (values, variances), units, line = estimator(block), self.raters.units, self.line
        rating = units.centre + units.deviation * values
        margin = units.deviation * np.sqrt(variances) * stdtrit(np.inf if line is None else line.gold_items + 1, 0.975)
        # The votes' range is taken for the scale's, unless the gold or the item's own votes go past it.
        ends = units.standard(np.array([units.lowest, units.highest]))
        lowest = -np.inf if line is not None and line.lowest < ends[0] else units.lowest
        highest = np.inf if line is not None and line.highest > ends[1] else units.highest
        kept = np.where(units.beyond(block, counting_slips=False), rating, np.clip(rating, lowest, highest))
        return kept, np.minimum(rating - margin, kept), np.maximum(rating + margin, kept)


class OrdinalFit(Parameters):
    """The model of classes knows each annotator's confusions, and the model of numbers knows what is near."""

    variant = "ordinal"

    classes: ClassFit
    numbers: IntervalFit
    values: PerClass
    borrowed: float  # the share of the probabilities that is from the numbers, and of the rating from the classes

    @classmethod
    def of(cls, crowd: Crowd, classes: ClassFit, numbers: IntervalFit) -> Self:
        return cls(
            classes=classes,
            numbers=numbers,
            values=np.asarray(crowd.pairs.values),
            borrowed=BORROWED,
            history=classes.history,
            converged=classes.converged and numbers.converged,
            prior_weight=classes.prior_weight,
        )

    def cross_fitted(self, crowd: Crowd) -> Self:
        return replace(self, classes=self.classes.cross_fitted(crowd))

    def scorer(self, pairs: Pairs, balanced: bool) -> Scorer:
        by_class, estimator = self.classes.scorer(pairs, balanced=False), self.numbers.estimator(pairs)
        return partial(self._score, by_class=by_class, estimator=estimator, balanced=balanced)

    def _score(self, block: Block, by_class: Scorer, estimator: Estimator, balanced: bool) -> tuple[Array, Array]:
        from scipy.special import ndtr

        (values, variances), order = estimator(block), np.argsort(self.values, kind="stable")
        places = self.numbers.raters.units.standard(self.values[order])
        below = ndtr(((places[1:] + places[:-1]) / 2 - values[:, None]) / np.sqrt(variances)[:, None])
        probabilities = (1 - self.borrowed) * by_class(block)[1]
        probabilities[:, order] += self.borrowed * np.diff(below, axis=1, prepend=0, append=1)
        weights = balance(probabilities, self.classes.class_items) if balanced else probabilities
        steps = np.argsort(order)
        return 1 - weights @ np.abs(steps[:, None] - steps) / len(steps), probabilities

    def rater(self, pairs: Pairs) -> Rater:
        by_class = partial(rate_by_probabilities, scorer=self.scorer(pairs, balanced=False))
        return partial(self._rate, by_class=by_class, by_number=self.numbers.rater(pairs))

    def _rate(self, block: Block, by_class: Rater, by_number: Rater) -> tuple[Array, Array, Array]:
        classes, numbers = np.array(by_class(block)), np.array(by_number(block))
        shift = self.borrowed * (classes[0] - numbers[0])
        # Without gold, only the classes' probabilities allow for votes that are wrong together.
        low, high = classes[1:] if self.numbers.line is None else numbers[1:] + shift
        rating, low, high = np.clip([numbers[0] + shift, low, high], self.values.min(), self.values.max())
        return rating, np.minimum(low, rating), np.maximum(high, rating)
