"""The figures behind a diagnosis, as arrays. Its tables, findings and charts are all made of these."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from typing import cast

import numpy as np
import polars as pl
from scipy import sparse

from crowdvote._analysis.diagnostics.bias import Bias, measure_bias
from crowdvote._analysis.estimating.standing import blind_outcome, gold_weights, share_of_rest
from crowdvote._analysis.planning.forecast import Forecast
from crowdvote._analysis.planning.plan import MOST_VOTES, PilotPlan
from crowdvote._core.arrays import Array, normalised, ratio, wilson_interval
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import quietly
from crowdvote._core.options import given
from crowdvote._engine.cells import Cells
from crowdvote._engine.fitting.classes import ClassFit
from crowdvote._engine.fitting.correction import FOLDS
from crowdvote._engine.fitting.signs import LEAST_GOLD, warning_about_gold
from crowdvote._engine.local import LocalCrowd
from crowdvote._methods import make_method
from crowdvote._methods.auto.method import Auto
from crowdvote._model.algorithm import unfitted
from crowdvote._model.annotators.many import ManyClassReference, candidate_beliefs
from crowdvote._model.annotators.reference import reference_beliefs
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.gold import without_answers
from crowdvote._votes.tables.frames import build_table
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float | None = None
    high: float | None = None
    gold_items: int = 0


def _labelled_again(outcome: Outcome, votes: Votes, refit: bool = True) -> Outcome:
    """The same items with other gold or fewer votes, labelled as the outcome was."""
    model, crowd = outcome.model, cast(LocalCrowd, outcome.crowd)
    label = unfitted(model).fit_predict if refit and outcome.fitted_here else model.predict
    costs = None
    if outcome.costs is not None:
        costs = dict(zip(product(votes.label.ids.text, repeat=2), outcome.costs.ravel().tolist(), strict=True))
    with quietly():
        return outcome_of(label(crowd.with_votes(votes), **given(costs=costs)))


def _held_out_labels(outcome: Outcome, sample: Array) -> Array:
    """Per item of the gold `sample`: its label from a fit that was not shown it. The other items have none."""
    model, votes = outcome.model, outcome.crowd.votes
    learned, labels = model.fitted_.learned, np.full(votes.n_items, MISSING)
    is_own_fit = outcome.fitted_here and outcome.costs is None and isinstance(learned, ClassFit)
    if is_own_fit and (found := learned.held_out(outcome.crowd, model.goal == "balanced")):
        labels[found[0]] = found[1]
        return labels
    sample, folds = sample[np.argsort(votes.item.ids.keys[sample])], FOLDS if outcome.fitted_here else 1
    for hidden in (sample[fold::folds] for fold in range(folds)):
        shown = np.array(votes.gold)
        shown[hidden] = MISSING
        labels[hidden] = _labelled_again(outcome, replace(votes, gold=shown)).decisions.label[hidden]
    return labels


def _measure_accuracy(outcome: Outcome, chances: Array) -> Accuracy | None:
    """Of the labels that neither gold nor a review fixes, given their best `chances`. None if nothing can be said."""
    votes, is_voted = outcome.crowd.votes, outcome.decisions.votes > 0
    sample = np.flatnonzero(votes.sampled_items() & is_voted)
    best_case = Accuracy(float(chances.mean())) if len(chances) else None
    if len(sample) < LEAST_GOLD or warning_about_gold(outcome.crowd) is not None:
        return best_case
    is_right = _held_out_labels(outcome, sample) == votes.gold
    if len(sample) == np.count_nonzero(is_voted):  # no other items are left, so the interval is for further ones
        share = is_right[sample].mean()
        low, high = wilson_interval(np.array(share), np.array(len(sample)))
    else:
        blind = None if votes.gold_draw is None else blind_outcome(cast(LocalCrowd, outcome.judged_crowd))
        share, low, high = share_of_rest(votes, is_right, blind)
    if len(chances):  # the reviews may have taken out nothing but wrong labels
        high = np.minimum(high * (1 + outcome.crowd.reviewed_items / len(chances)), 1)
    return best_case if np.isnan(share) else Accuracy(float(share), float(low), float(high), len(sample))


class Analysis:
    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.votes, self.decisions = outcome, outcome.crowd.votes, outcome.decisions
        self.crowd = cast(LocalCrowd, outcome.judged_crowd)  # no other has its votes here
        self.labels = self.decisions.label
        self.is_gold = np.zeros(len(self.labels), bool) if self.votes.gold is None else self.votes.gold >= 0

    @cached_property
    def beliefs(self) -> sparse.csr_array:
        if isinstance(reference := self.outcome.reference, ManyClassReference):
            return candidate_beliefs(self.crowd, reference)
        return sparse.csr_array(reference_beliefs(self.crowd, reference))

    @cached_property
    def annotators(self) -> pl.DataFrame:
        """The annotator table, with what each row rests on. On a scale it has the correlation too."""
        table, found = build_table("polars", self.outcome.annotator_columns), self.outcome.assessment
        if found.correlation is not None:
            table = table.with_columns(correlation=pl.Series(found.correlation, nan_to_null=True))
        rests_on = pl.when(pl.Series(found.by_gold)).then(pl.lit("gold")).otherwise(pl.lit("consensus"))
        return cast(pl.DataFrame, table.with_columns(rests_on=rests_on))

    @cached_property
    def cells(self) -> Cells:
        return self.crowd.cells()

    def _by_item(self, values: Array) -> sparse.csr_array:
        cells = self.cells
        return sparse.csr_array((values, (cells.items[cells.row], cells.label)), (self.votes.n_items, cells.n_classes))

    @cached_property
    def bias(self) -> Bias:
        draw = self.outcome.reference.fit.weighted_draw(self.crowd)
        return measure_bias(self.crowd, self.beliefs, self._by_item(self.cells.votes), draw)

    @cached_property
    def class_shares(self) -> dict[str, Array]:
        cells = self.cells
        majority = cells.by_class(cells.normalised(cells.leaders(cells.votes).astype(float)))
        labels = np.bincount(self.labels[self.labels >= 0], minlength=self.votes.n_classes)
        totals = {"vote_share": cells.by_class(cells.votes), "majority_share": majority, "label_share": labels}
        return {name: ratio(values, values.sum()) for name, values in totals.items()}

    def most_voted(self, count: int) -> Array:
        """That many classes with the most votes, in the classes' own order."""
        return np.sort(np.argsort(-self.class_shares["vote_share"], kind="stable")[:count])

    @cached_property
    def majority_effects(self) -> Array:
        labels, majority = self.class_shares["label_share"], self.class_shares["majority_share"]
        shrinks = (majority < 0.8 * labels) & ((labels - majority) * np.count_nonzero(self.labels >= 0) >= 3)
        return np.select([(majority == 0) & (labels > 0), shrinks], ["loses", "shrinks"], "")

    @cached_property
    def _auto(self) -> Outcome:
        if isinstance(self.outcome.model, Auto):
            return self.outcome
        with quietly():
            return outcome_of(Auto().fit_predict(self.outcome.crowd))  # with any item priors

    @cached_property
    def without_gold(self) -> Outcome:
        return _labelled_again(self.outcome, without_answers(self.votes))

    @cached_property
    def chances(self) -> Array:
        """Each label's chance of being right. `auto` judges the labels of every other method."""
        judged, rows = self._auto, np.arange(len(self.labels))
        if judged is self.outcome:
            return np.nan_to_num(self.decisions.confidence)
        by_cell = judged.by_candidate()
        chances = (judged.decisions.probabilities if by_cell is None else by_cell[1])[rows, self.labels]
        return np.where(self.is_gold, 1.0, np.where(self.labels >= 0, chances, 0.0))

    def runners_up(self, rows: Array) -> Array:
        """The best class after the label, or MISSING. With many classes it is one that has votes."""
        labels = self.labels[rows]
        if (by_cell := self.outcome.by_candidate()) is None:
            others = self.decisions.scores[rows]
            others[np.flatnonzero(labels >= 0), labels[labels >= 0]] = -np.inf
            return np.where(
                (self.decisions.votes[rows] > 0) & (self.votes.n_classes > 1), others.argmax(axis=1), MISSING
            )
        cells, found = sparse.coo_array(by_cell[0]), np.full(len(self.labels), MISSING)
        rivals = np.flatnonzero(cells.col != self.labels[cells.row])[::-1]
        order = rivals[np.argsort(cells.data[rivals], kind="stable")]
        found[cells.row[order]] = cells.col[order]  # the last one written is the best
        return np.asarray(found[rows])

    @cached_property
    def least_sure_first(self) -> Array:
        open_items = np.flatnonzero(~self.is_gold)
        return open_items[np.argsort(np.round(self.chances[open_items], 9), kind="stable")]

    @cached_property
    def coverage(self) -> dict[str, Array]:
        chances = self.chances[self.least_sure_first[::-1]]
        chances = chances[self.labels[self.least_sure_first[::-1]] >= 0]
        kept = np.unique(np.ceil(np.arange(1, 21) * len(chances) / 20).astype(np.int64))[: len(chances)]
        accuracy = np.cumsum(chances)[kept - 1] / kept
        return {
            "share_kept": kept / max(len(chances), 1),
            "items": kept,
            "least_chance": chances[kept - 1],
            "expected_accuracy": accuracy,
        }

    @cached_property
    def accuracy(self) -> Accuracy | None:
        """The best case is that annotators err independently, so it comes from beliefs that are not tempered."""
        rows = np.flatnonzero(~self.is_gold & (self.labels >= 0))
        beliefs = (
            self.beliefs[rows, self.labels[rows]] if len(rows) and not self.outcome.reference.fit.is_like_chance else 0
        )
        return _measure_accuracy(self.outcome, np.maximum(beliefs, self.chances[rows]))

    @cached_property
    def forecast(self) -> Forecast:
        votes, label = self.votes, partial(_labelled_again, self.outcome, refit=False)
        if not votes.sampled_items().any() or self.accuracy is None or not self.accuracy.gold_items:
            return Forecast(self.outcome, label)
        blind = self.outcome if votes.gold_draw is None else blind_outcome(self.crowd)  # only a design reads it
        return Forecast(self.outcome, label, self.accuracy.value, gold_weights(votes, blind, "There is no forecast")[0])

    def _forecast_of(self, method: str) -> Forecast:
        if method == self.outcome.method or not self.forecast.is_measured:
            return self.forecast
        with quietly():
            return Analysis(outcome_of(make_method(method).fit_predict(self.outcome.crowd))).forecast

    @cached_property
    def plan(self) -> PilotPlan:
        votes, forecast = self.votes, self.forecast
        sizes = self.beliefs.sum(axis=0)
        if forecast.is_measured:
            sizes = np.bincount(np.maximum(np.asarray(votes.gold), 0), forecast.gold_weights, votes.n_classes)
        confusion = normalised((self.beliefs.T @ self._by_item(self.cells.shares)).toarray())
        return PilotPlan(
            votes.classes,
            normalised(sizes[None])[0],
            confusion,
            max_votes=min(2 * forecast.votes, MOST_VOTES),
            method=self.outcome.method,
            forecast_of=cache(self._forecast_of),
        )
