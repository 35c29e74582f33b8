"""The figures behind a diagnosis, as arrays. Its tables, findings and charts are all made of these."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import cast

import numpy as np
import polars as pl
from scipy import sparse

from crowdvote._analysis.diagnostics.bias import Bias, measure_bias
from crowdvote._analysis.diagnostics.gold_check import Accuracy, GoldCheck, labelled_again
from crowdvote._analysis.diagnostics.measured import accuracy_of_surest
from crowdvote._analysis.planning.forecast import Forecast
from crowdvote._analysis.planning.plan import MOST_VOTES, PilotPlan
from crowdvote._core.arrays import Array, normalised, ratio
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import quietly
from crowdvote._engine.cells import Cells
from crowdvote._engine.local import LocalCrowd
from crowdvote._methods import make_method
from crowdvote._model.annotators.many import ManyClassReference, candidate_beliefs
from crowdvote._model.annotators.reference import reference_beliefs
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.gold import without_answers
from crowdvote._votes.subsets import known_items
from crowdvote._votes.tables.frames import build_table


@dataclass(frozen=True)
class Disputes:
    """What the votes show with neither gold nor a model, on the `items` that have several."""

    items: int
    agreement: float  # the chance that two votes on one item agree
    disputed: int  # the votes differ
    without_majority: int  # no class has more than half


class Analysis:
    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.votes, self.decisions = outcome, outcome.crowd.votes, outcome.decisions
        self.crowd = cast(LocalCrowd, outcome.judged_crowd)  # no other has its votes here
        self.labels, self.check = self.decisions.label, GoldCheck(outcome)
        self.is_gold = known_items(self.votes)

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
    def without_gold(self) -> Outcome:
        return labelled_again(self.outcome, without_answers)

    @cached_property
    def chances(self) -> Array:
        """Each label's chance of being right."""
        return np.concatenate(self.check.in_each_part(lambda *held, chances_of: chances_of(*held)))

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

    @property
    def measured(self) -> Accuracy | None:
        return self.check.measured

    @cached_property
    def accuracy_of_all(self) -> Accuracy | None:
        """Counting the fixed labels as right, as `certify` does."""
        if (rest := self.measured) is None or rest.low is None or rest.high is None:
            return None
        share = len(self.open_items) / np.count_nonzero(self.labels >= 0)
        value, low, high = (float(1 - (1 - figure) * share) for figure in (rest.value, rest.low, rest.high))
        return Accuracy(value, low, high, rest.gold_items)

    @cached_property
    def coverage(self) -> dict[str, Array]:
        chances = np.sort(self.chances[self.open_items])[::-1]
        kept = np.unique(np.ceil(np.arange(1, 21) * len(chances) / 20).astype(np.int64))[: len(chances)]
        shares, accuracy = kept / max(len(chances), 1), np.full(len(kept), np.nan)
        if len(kept) and self.measured is not None:
            check, (rows, weights) = self.check, self.check.standing
            order = np.lexsort((check.keys(check.sample[rows]), -check.unseen_chances[rows].round(9)))
            is_wrong = (check.unseen[0] != check.truth(check.sample))[rows[order]]
            accuracy = accuracy_of_surest(shares, self.measured.value, is_wrong, weights[order])
        return {"share_kept": shares, "items": kept, "least_chance": chances[kept - 1], "expected_accuracy": accuracy}

    @cached_property
    def accuracy(self) -> Accuracy | None:
        """If nothing is measured, what the model believes if annotators err independently. No finding states that."""
        if self.measured is not None or not len(rows := self.open_items):
            return self.measured
        beliefs = 0 if self.outcome.reference.fit.is_like_chance else self.beliefs[rows, self.labels[rows]]
        return Accuracy(float(np.maximum(beliefs, self.chances[rows]).mean()))

    @property
    def forecast(self) -> Forecast:
        return self.check.forecast

    def _forecast_of(self, method: str) -> Forecast:
        if method == self.outcome.method or not self.forecast.is_measured:
            return self.forecast
        with quietly():
            return GoldCheck(outcome_of(make_method(method).fit_predict(self.outcome.crowd))).forecast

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
