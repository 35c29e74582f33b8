"""What the ordinal and the interval scale share: each label has a number, and each item gets a rating."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, ratio, sum_by_group, take_or
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._engine.blocks import Pairs, Rater
from crowdvote._engine.crowd import Crowd
from crowdvote._kinds.classes import classes_with_gold
from crowdvote._kinds.kind import Answers, Column, Kind
from crowdvote._model.algorithm import Algorithm
from crowdvote._model.fitted import FittedModel
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import LabelSpace, find_classes
from crowdvote._votes.cleaning import LabelColumn
from crowdvote._votes.scale import nearest, numbers_in, numbers_of, scale_values
from crowdvote._votes.votes import Votes

RATING_COLUMNS = {
    "rating": Column("float64", lambda decisions, _: np.asarray(decisions.ratings)[0]),
    "rating_low": Column("float64", lambda decisions, _: np.asarray(decisions.ratings)[1]),
    "rating_high": Column("float64", lambda decisions, _: np.asarray(decisions.ratings)[2]),
}


def _in_numeric_order(label: Coded) -> Coded:
    """Labels that are the same number become one, in its shortest spelling. Every label must be a number."""
    numbers = numbers_of(label.ids)
    order = np.argsort(numbers)
    is_new = np.append(True, np.diff(numbers[order]) != 0)
    if not is_new.all():
        text = label.ids.text
        order = np.lexsort((text.rank().to_numpy(), text.str.len_bytes().to_numpy(), numbers))
    new_codes = np.empty(len(order), np.int32)
    new_codes[order] = np.cumsum(is_new) - 1
    return label.recoded(label.ids.take(order[is_new]), new_codes)


def require_gold(labels: pl.Series, is_good: Array, source: str, wanted: str) -> None:
    if not is_good.all():
        raise InputError(
            f"{source}: the gold label {quoted(labels.filter(~is_good)[0])} is not {wanted}. "
            "Correct it, or name it with --missing."
        )


def mean_per_draw(values: Array, weights: Array) -> Array:
    return np.asarray(weights @ values / weights[0].sum())


def _centred_ranks(values: Array, weights: Array) -> Array:
    """Each case's rank in each draw. Equal values share their mean rank."""
    distinct, places = np.unique(values.round(9), return_inverse=True)
    counts = sum_by_group(weights.T, places, len(distinct))
    return np.asarray((counts.cumsum(axis=0) - counts / 2 - weights[0].sum() / 2)[places].T)


def _spearman(truth: Array, ratings: Array, weights: Array) -> Array:
    """0 if either side is all one value."""
    first, second = _centred_ranks(truth, weights), _centred_ranks(ratings, weights)
    both, one, other = (
        np.einsum("dc,dc,dc->d", weights, *pair) for pair in ((first, second), (first, first), (second, second))
    )
    return ratio(both, np.sqrt(one * other))


class Rating(Kind):
    has_order = True
    baseline = "mean"
    if_unanswered = "rated as the average vote"
    if_words: ClassVar[str]  # what to do about declared classes that are not numbers

    def is_unreadable(self, labels: Ids) -> Array:
        return np.asarray(np.isnan(numbers_of(labels)))

    def declared(self, classes: Ids, is_in_order: bool) -> Ids:
        if len(words := classes.text.filter(self.is_unreadable(classes))):
            raise InputError(f"the classes {listed(words)} are not numbers. {self.if_words}")
        return _in_numeric_order(Coded(classes, np.empty(0, np.int32))).ids

    def find(self, declared: Ids, labels: Ids) -> Array:
        """4.0 is the class 4."""
        found = super().find(declared, labels)
        if len(rest := np.flatnonzero(found == MISSING)):
            by_number = {number: code for code, number in enumerate(numbers_of(declared).tolist())}
            found[rest] = [by_number.get(number, MISSING) for number in numbers_of(labels)[rest].tolist()]
        return found

    def parse(self, cells: Coded, column: LabelColumn) -> Coded:
        """There may be too many numbers to sort as text."""
        used = cells.only_used()
        return _in_numeric_order(used) if column.declared is None else self._as_declared(used, column.declared)

    def with_gold(self, space: LabelSpace, labels: pl.Series, source: str) -> pl.Series:
        if space.is_numeric:
            return self._with_gold_numbers(space, labels, source)
        return classes_with_gold(space, labels, source)

    @abstractmethod
    def _with_gold_numbers(self, space: LabelSpace, labels: pl.Series, source: str) -> pl.Series: ...

    def place(self, space: LabelSpace, labels: pl.Series) -> Answers:
        """On a scale of numbers a label may lie between the classes."""
        values = self.numbers(space.classes)
        if space.is_numeric:
            return Answers(
                np.where(np.isnan(numbers := numbers_in(labels)), MISSING, nearest(values, numbers)), numbers
            )
        codes = find_classes(space.classes, labels)
        return Answers(codes, take_or(values, codes, np.nan))

    def numbers(self, classes: Ids) -> Array:
        return scale_values(classes)

    @abstractmethod
    def _aligned(self, fitted: FittedModel, who: Array, pairs: Pairs) -> tuple[Any, Pairs]:
        """The parameters for another batch. `who` is its annotators' places in the fit."""

    def _rater(self, method: Algorithm, crowd: Crowd) -> Rater:
        fitted = method.fitted_
        if crowd.pairs is fitted.pairs:
            return method.rater(fitted.learned, fitted.pairs)
        return method.rater(*self._aligned(fitted, fitted.annotators.find(crowd.annotators.text), crowd.pairs))

    def size(self, outcomes: list[Outcome]) -> str:
        return f"{self.level} scale"

    def _written_numbers(self, votes: Votes, remedy: str) -> Array:
        numbers = votes.label.ids.text.cast(pl.Float64, strict=False).to_numpy()
        if not np.isfinite(numbers).all():
            labels = listed(votes.label.ids.text, 5)
            raise InputError(f"The {self.level} level needs a scale, and {labels} are not numbers. {remedy}")
        return numbers

    def scored(self, answers: Answers, votes: Votes) -> Array:
        average, ratings = self.numbers(votes.label.ids)[votes.label.codes].mean(), np.asarray(answers.ratings)
        return np.where(np.isnan(ratings), average, ratings)[:, None]

    def scores(self, truth: Array, answers: Array, weights: Array, votes: Votes) -> dict[str, Array]:
        errors = np.abs(answers[:, 0] - truth[:, 0])
        return {
            "mae": mean_per_draw(errors, weights),
            "rmse": np.sqrt(mean_per_draw(errors**2, weights)),
            "spearman": _spearman(truth[:, 0], answers[:, 0], weights),
        }

    def known_values(self, votes: Votes, items: Array) -> Array:
        return np.empty((0, 1)) if votes.gold_ratings is None else votes.gold_ratings[items, None]
