"""Classes in order. An item gets both a class and a rating."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._agreement.patterns import Distance, rank_distances
from crowdvote._agreement.statistic import Statistic
from crowdvote._agreement.study import Study
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import listed
from crowdvote._engine.blocks import Pairs
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.raters import RaterFit
from crowdvote._kinds.classes import Classes, fit_and_warn
from crowdvote._kinds.kind import Answers
from crowdvote._kinds.rating import RATING_COLUMNS, Rating, mean_per_draw, require_gold
from crowdvote._methods.auto.ratings import IntervalFit, OrdinalFit
from crowdvote._model.algorithm import Algorithm
from crowdvote._model.annotators.changes import with_times
from crowdvote._model.annotators.table import fit_raters, rater_columns
from crowdvote._model.fitted import FittedModel
from crowdvote._model.iterative import IterativeMethod
from crowdvote._model.results.decision import Decider, decide_and_rate
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.cleaning import LabelColumn, require_few_classes
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.markers import warn_of_stray_number
from crowdvote._votes.scale import nearest, numbers_in
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.votes import Votes


class Ordinal(Rating, Classes):
    columns = {**Classes.columns, **RATING_COLUMNS}  # noqa: RUF012  # declared on Kind
    level = "ordinal"
    value_needed = "a number, as --scale ordinal needs. Correct it, give the labels' order with --classes"
    if_words = "Give their order with --classes."

    def declared(self, classes: Ids, is_in_order: bool) -> Ids:
        return classes if is_in_order else super().declared(classes, is_in_order)

    def parse(self, cells: Coded, column: LabelColumn) -> Coded:
        labels = super().parse(cells, column)
        require_few_classes(len(labels.ids), column.where)
        if column.declared is None:
            warn_of_stray_number(labels.ids.text, column.where)
        return labels

    def _with_gold_numbers(self, space: LabelSpace, labels: pl.Series, source: str) -> pl.Series:
        """Votes may shun an end of the scale, but not by the whole of its length."""
        numbers, values = numbers_in(labels), self.numbers(space.classes)
        reach = 0 if space.ordered else max(np.ptp(values), 1)
        is_near = (numbers >= values.min() - reach) & (numbers <= values.max() + reach)
        require_gold(labels, is_near, source, f"on the scale of {listed(space.classes.text)}")
        steps = np.setdiff1d(numbers[numbers % 1 == 0], values)
        if space.ordered or (values % 1).any() or not len(steps):
            return space.classes.text
        extended = pl.concat([space.classes.text, pl.Series(steps.astype(np.int64)).cast(pl.String)])
        return extended.gather(np.argsort(numbers_in(extended)))

    def for_batch(self, fitted: LabelSpace, batch: LabelSpace, used: Array) -> LabelSpace:
        """The model's order stands."""
        return super().for_batch(replace(fitted, ordered=True), replace(batch, ordered=False), used)

    def likelier(self, crowd: Crowd) -> None:
        return None

    def objection_to(self, method: type[Algorithm]) -> None:
        return None

    def fit(self, crowd: Crowd, method: IterativeMethod) -> OrdinalFit:
        classes, trusts_gold = fit_and_warn(crowd, method)
        raters = RaterFit(max_iter=method.max_iter, tol=method.tol).run(crowd, classes.family)
        return OrdinalFit.of(crowd, classes, IntervalFit.of(crowd, raters, trusts_gold))

    def decider(self, method: Algorithm, crowd: Crowd, costs: CostMatrix | None) -> Decider:
        return partial(decide_and_rate, decide=super().decider(method, crowd, costs), rater=self._rater(method, crowd))

    def _aligned(self, fitted: FittedModel, who: Array, pairs: Pairs) -> tuple[Any, Pairs]:
        return fitted.aligned(who, pairs)

    def annotator_columns(self, outcome: Outcome) -> Columns:
        crowd = outcome.judged_crowd
        table, record_of = outcome.assessment.columns, outcome.assessment.record_of
        fit = outcome.reference.fit
        as_raters = rater_columns(crowd, fit_raters(crowd, fit.family), fit.weighted_draw(crowd))
        return with_times(table | {name: as_raters[name] for name in as_raters if name not in table}, crowd, record_of)

    def warning(self, outcome: Outcome) -> None:
        """An end of the scale may rightly win no item."""

    def distance(self, votes: Votes) -> Distance:
        if not votes.ordered:
            self._written_numbers(votes, "Declare their order with --classes.")
        return rank_distances

    def agreement(self, study: Study) -> list[Statistic]:
        values, level = self.numbers(study.votes.label.ids), self.level
        rows = study.raw() + study.alpha(rank_distances, level) + study.unweighted()
        return rows + study.weighted_kappas(values, level) + study.ac2(values, level) + study.intraclass(values, level)

    def scored(self, answers: Answers, votes: Votes) -> Array:
        """The rating, the class, and whether one was chosen."""
        ratings, is_chosen = super().scored(answers, votes)[:, 0], answers.labels != MISSING
        labels = np.where(is_chosen, answers.labels, nearest(self.numbers(votes.label.ids), ratings))
        return np.column_stack([ratings, labels, is_chosen])

    def scores(self, truth: Array, answers: Array, weights: Array, votes: Votes) -> dict[str, Array]:
        errors = np.abs(answers - truth)
        return super().scores(truth, answers, weights, votes) | {
            "accuracy": mean_per_draw(~errors[:, 1:].any(axis=1), weights),
            "class_error": mean_per_draw(errors[:, 1], weights),
        }
