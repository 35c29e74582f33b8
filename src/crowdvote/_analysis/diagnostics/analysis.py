"""The figures behind a diagnosis, as arrays. Its tables, findings and charts are all made of these."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import cast

import numpy as np
import polars as pl
from scipy import sparse

from crowdvote._analysis.diagnostics.bias import Bias, measure_bias
from crowdvote._analysis.diagnostics.measured import (
    Commonest,
    accuracy_of_surest,
    commonest_answer,
    reviewed_through,
    share_after_reviews,
)
from crowdvote._analysis.estimating.standing import blind_outcome, gold_weights, share_of_rest
from crowdvote._analysis.planning.forecast import Forecast
from crowdvote._analysis.planning.plan import MOST_VOTES, PilotPlan
from crowdvote._core.arrays import Array, normalised, ratio, wilson_interval
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import InputError, quietly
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
from crowdvote._votes.gold_design import WEIGHTED, GoldDraw
from crowdvote._votes.tables.frames import build_table
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float | None = None
    high: float | None = None
    gold_items: int = 0


@dataclass(frozen=True)
class Disputes:
    """What the votes show with neither gold nor a model, on the `items` that have several."""

    items: int
    agreement: float  # the chance that two votes on one item agree
    disputed: int  # the votes differ
    without_majority: int  # no class has more than half


def _labelled_again(outcome: Outcome, votes: Votes, refit: bool = True) -> Outcome:
    """The same items with other gold or fewer votes, labelled as the outcome was."""
    model, crowd = outcome.model, cast(LocalCrowd, outcome.crowd)
    label = unfitted(model).fit_predict if refit and outcome.fitted_here else model.predict
    with quietly():
        return outcome_of(label(crowd.with_votes(votes), **given(costs=outcome.given_costs)))


def _held_out(outcome: Outcome, sample: Array) -> tuple[Array, Array]:
    """Per item: its label and confidence. Those of the gold `sample` are from a fit that was not shown the item."""
    model, votes, learned = outcome.model, outcome.crowd.votes, outcome.model.fitted_.learned
    labels, confidence = outcome.decisions.label.copy(), outcome.decisions.confidence.copy()
    is_own_fit = outcome.fitted_here and outcome.costs is None and isinstance(learned, ClassFit)
    if is_own_fit and (found := learned.held_out(outcome.crowd, model.goal == "balanced")):
        labels[sample] = MISSING
        labels[found[0]], confidence[found[0]] = found[1:]
        return labels, np.nan_to_num(confidence)
    sample, folds = sample[np.argsort(votes.item.ids.keys[sample])], FOLDS if outcome.fitted_here else 1
    for hidden in (sample[fold::folds] for fold in range(folds)):
        shown = np.array(votes.gold)
        shown[hidden] = MISSING
        again = _labelled_again(outcome, replace(votes, gold=shown)).decisions
        labels[hidden], confidence[hidden] = again.label[hidden], again.confidence[hidden]
    return labels, np.nan_to_num(confidence)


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
    def disputes(self) -> Disputes:
        cells = self.cells
        sizes, most = cells.by_row(cells.votes), np.maximum.reduceat(cells.votes, cells.starts)
        agreement = ratio(cells.by_row(cells.votes**2) - sizes, sizes * (sizes - 1))
        several, disputed, split = (
            int(np.count_nonzero(rows)) for rows in (sizes > 1, most < sizes, 2 * most <= sizes)
        )
        return Disputes(several, float(agreement.sum() / several) if several else np.nan, disputed, split)

    @cached_property
    def open_items(self) -> Array:
        """Those with a label that neither gold nor a review fixes."""
        return np.flatnonzero(~self.is_gold & (self.labels >= 0))

    @cached_property
    def _sample(self) -> Array:
        return np.flatnonzero(self.votes.sampled_items() & (self.decisions.votes > 0))

    @cached_property
    def _blind(self) -> Outcome | None:
        return None if self.votes.gold_draw is None else blind_outcome(self.crowd)

    @cached_property
    def unseen(self) -> tuple[Array, Array]:
        """Per item: the label and its confidence, as if the item were not gold."""
        return _held_out(self.outcome, self._sample)

    @cached_property
    def unseen_chances(self) -> Array:
        """`chances`, as if the item were not gold. A gold item whose label is not auto's gets the most that is left."""
        labels, confidence = self.unseen if self._auto is self.outcome else _held_out(self._auto, self._sample)
        of_gold = np.where(labels == self.unseen[0], confidence, np.minimum(confidence, 1 - confidence))
        return np.where(self.votes.sampled_items(), of_gold, self.chances)

    @cached_property
    def _before_reviews(self) -> "Analysis":
        gold = np.where(np.asarray(self.votes.reviewed), MISSING, np.asarray(self.votes.gold))
        return Analysis(_labelled_again(self.outcome, replace(self.votes, gold=gold, reviewed=None)))

    @cached_property
    def _represented(self) -> Array:
        """Per item. Gold among the doubtful items that reviews have since cleared says nothing of the rest."""
        is_voted, is_gold = self.decisions.votes > 0, self.votes.sampled_items()
        if self.votes.reviewed is None or not len(self.open_items):
            return np.asarray(is_voted)
        chances = self._before_reviews.unseen_chances
        rest = is_voted & ~reviewed_through(chances, self.votes.reviewed, is_voted & ~is_gold)
        if np.count_nonzero(rest & is_gold) < LEAST_GOLD or not rest[self.open_items].any():
            return np.asarray(is_voted)
        return np.asarray(is_voted if np.isnan(share_of_rest(self.votes, is_gold, self._blind, rest)[0]) else rest)

    @cached_property
    def measured(self) -> Accuracy | None:
        """Of the labels that neither gold nor a review fixes, or of further items if there are none."""
        votes, sample = self.votes, self._sample
        if len(sample) < LEAST_GOLD or warning_about_gold(self.outcome.crowd) is not None:
            return None
        is_right, is_left = self.unseen[0] == votes.gold, ~self.is_gold & (self.decisions.votes > 0)
        if len(sample) == np.count_nonzero(self.decisions.votes):
            share = is_right[sample].mean()
            low, high = wilson_interval(np.array(share), np.array(len(sample)))
        elif votes.reviewed is None or not is_left.any():
            share, low, high = share_of_rest(votes, is_right, self._blind)
        else:
            before = self._before_reviews
            unfixed = _labelled_again(self.outcome, before.votes, refit=False).decisions.label
            is_right = np.where(votes.reviewed, unfixed == votes.gold, is_right)
            share, low, high = share_after_reviews(
                votes, is_right, before.unseen_chances, self._represented, self._blind
            )
        return None if np.isnan(share) else Accuracy(float(share), float(low), float(high), len(sample))

    @cached_property
    def accuracy_of_all(self) -> Accuracy | None:
        """Counting the fixed labels as right, as `certify` does."""
        if (rest := self.measured) is None or rest.low is None or rest.high is None:
            return None
        share = len(self.open_items) / np.count_nonzero(self.labels >= 0)
        value, low, high = (float(1 - (1 - figure) * share) for figure in (rest.value, rest.low, rest.high))
        return Accuracy(value, low, high, rest.gold_items)

    @cached_property
    def _weighted_gold(self) -> tuple[Array, Array]:
        """The gold items that stand for the open ones, and their weights."""
        gold = self._sample[self._represented[self._sample]]
        if self._blind is None:
            return gold, np.ones(len(gold))
        try:
            return gold, gold_weights(self.votes, self._blind, "")[0][gold]
        except InputError:  # it was measured all the same, so every item is gold
            return gold, np.ones(len(gold))

    @cached_property
    def commonest(self) -> Commonest | None:
        if self.measured is None:
            return None
        gold, weights = self._weighted_gold
        return commonest_answer(self.unseen[0][gold], np.asarray(self.votes.gold)[gold], weights, self.votes.n_classes)

    @cached_property
    def coverage(self) -> dict[str, Array]:
        chances = np.sort(self.chances[self.open_items])[::-1]
        kept = np.unique(np.ceil(np.arange(1, 21) * len(chances) / 20).astype(np.int64))[: len(chances)]
        shares, accuracy = kept / max(len(chances), 1), np.full(len(kept), np.nan)
        if len(kept) and self.measured is not None:
            gold, weights = self._weighted_gold
            order = np.lexsort((self.votes.item.ids.keys[gold], -self.unseen_chances[gold].round(9)))
            is_wrong = (self.unseen[0] != self.votes.gold)[gold[order]]
            accuracy = accuracy_of_surest(shares, self.measured.value, is_wrong, weights[order])
        return {"share_kept": shares, "items": kept, "least_chance": chances[kept - 1], "expected_accuracy": accuracy}

    @cached_property
    def accuracy(self) -> Accuracy | None:
        """If nothing is measured, what the model believes if annotators err independently. No finding states that."""
        if self.measured is not None or not len(rows := self.open_items):
            return self.measured
        beliefs = 0 if self.outcome.reference.fit.is_like_chance else self.beliefs[rows, self.labels[rows]]
        return Accuracy(float(np.maximum(beliefs, self.chances[rows]).mean()))

    @cached_property
    def forecast(self) -> Forecast:
        if self.measured is None:
            return Forecast(self.outcome)
        votes, blind = self.votes, self._blind or self.outcome  # only a design reads it
        weights, keys = gold_weights(votes, blind, "There is no forecast")[0], votes.item.ids.keys
        gold = np.flatnonzero(votes.sampled_items())
        gold = gold[np.argsort(keys[gold])]
        return Forecast(self.outcome, self.measured.value, GoldDraw(WEIGHTED, keys[gold], weights[gold]))

    def _forecast_of(self, method: str) -> Forecast:
        if method == self.outcome.method or not self.forecast.is_measured:
            return self.forecast
        with quietly():
            return Analysis(outcome_of(make_method(method).fit_predict(self.outcome.crowd))).forecast

    @cached_property
    def plan(self) -> PilotPlan:
        votes, forecast = self.votes, self.forecast
        sizes = forecast.class_sizes if forecast.is_measured else self.beliefs.sum(axis=0)
        confusion = normalised((self.beliefs.T @ self._by_item(self.cells.shares)).toarray())
        return PilotPlan(
            votes.classes,
            normalised(sizes[None])[0],
            confusion,
            max_votes=min(2 * forecast.votes, MOST_VOTES),
            method=self.outcome.method,
            forecast_of=cache(self._forecast_of),
        )
