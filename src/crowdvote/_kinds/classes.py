"""Unrelated classes. An answer's worth is in right labels or, with costs, in their unit."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np
import polars as pl

from crowdvote._agreement.patterns import Distance, mismatches
from crowdvote._agreement.statistic import Statistic
from crowdvote._agreement.study import Study
from crowdvote._core.arrays import Array, sum_by_group
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._core.scores import margin_scores
from crowdvote._engine.crowd import Crowd, Part, Statistics
from crowdvote._engine.fitting.classes import ClassFit, fit_classes
from crowdvote._engine.fitting.neighbours import confuses_neighbours
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._engine.fitting.signs import LIKE_CHANCE, are_more_than_slips, warning_about_gold
from crowdvote._kinds.kind import Answers, Chosen, Column, Kind
from crowdvote._kinds.worth import ClassWorth
from crowdvote._model.annotators.changes import with_times
from crowdvote._model.iterative import IterativeMethod
from crowdvote._model.results.decision import Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import LabelSpace, find_classes
from crowdvote._votes.cleaning import LabelColumn, require_classes, require_few_classes
from crowdvote._votes.gold_design import BY_CLASS
from crowdvote._votes.scale import scale_by_looks
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.votes import Votes


def classes_with_gold(space: LabelSpace, labels: pl.Series, source: str) -> pl.Series:
    classes, distinct = space.classes, labels.unique(maintain_order=True)
    unseen = distinct.filter(find_classes(classes, distinct) == MISSING)
    if not len(unseen):
        return classes.text
    if space.ordered:
        raise InputError(
            f"{source}: the gold label {quoted(unseen[0])} is not among {listed(classes.text)}. "
            "Add it to the classes, or name it as missing."
        )
    if len(unseen) == len(distinct) > 1:
        raise InputError(
            f"{source}: no gold label ({listed(unseen, 5)}) is a class of the votes "
            f"({listed(classes.text, 5)}). Spell the classes alike in both."
        )
    warn(f"{source}: nobody voted for {listed(unseen)}. Check the spelling; it counts as a class.")
    extended = pl.concat([classes.text, unseen])
    was_natural = (classes.natural_order() == np.arange(len(classes))).all()
    return extended.gather(Ids(extended).natural_order()) if was_natural else extended


def fit_and_warn(crowd: Crowd, method: IterativeMethod) -> tuple[ClassFit, bool]:
    """The model of the classes, and whether the gold shows what the truth is for given votes."""
    classes, warning = fit_classes(crowd, method.max_iter, method.tol), warning_about_gold(crowd)
    if classes.is_like_chance:
        warn(LIKE_CHANCE)
    return classes, warning is None and (crowd.gold_draw is None or crowd.gold_draw.design != BY_CLASS)


class Classes(Kind):
    columns: ClassVar[Mapping[str, Column]] = {
        "item": Column(
            None, lambda decisions, _: Coded(decisions.items, np.arange(len(decisions.items), dtype=np.int32))
        ),
        "label": Column(None, lambda decisions, classes: Coded(classes, decisions.label)),
        "confidence": Column("float64", lambda decisions, _: decisions.confidence),
        "votes": Column("int64", lambda decisions, _: decisions.votes),
        "tied": Column("bool", lambda decisions, _: decisions.tied),
    }
    level = "nominal"

    def parse(self, cells: Coded, column: LabelColumn) -> Coded:
        """A row for each different cell gives the same values as a row for each vote."""
        if (declared := column.declared) is None:
            require_classes(cells.ids, column)
        used = cells.sorted_and_used()
        labels = used if declared is None else self._as_declared(used, declared)
        require_few_classes(len(labels.ids), column.where)
        return labels

    def with_gold(self, space: LabelSpace, labels: pl.Series, source: str) -> pl.Series:
        return classes_with_gold(space, labels, source)

    def place(self, space: LabelSpace, labels: pl.Series) -> Answers:
        return Answers(find_classes(space.classes, labels))

    def for_batch(self, fitted: LabelSpace, batch: LabelSpace, used: Array) -> LabelSpace:
        """The model's classes, spelled as in the batch, and in its order if it declares one."""
        positions = find_classes(fitted.classes, batch.classes.text)
        unknown = (positions == MISSING) | (np.bincount(positions + 1)[positions + 1] > 1)
        if (unknown & used).any():
            raise InputError(
                f"the model was fitted on the classes {listed(fitted.classes.text)}, and does not know "
                f"{listed(batch.classes.text.filter(unknown & used))}: {(unknown & used).sum():,} of this batch's "
                f"{used.sum():,} labels. "
                + (
                    "They may be on another scale, or from another column. Check --label, or fit again."
                    if 2 * (unknown & used).sum() >= used.sum()
                    else "If they are new classes, fit again with every class declared. If they mean no answer, name "
                    "them with --missing."
                ),
                code="unknown-labels",
            )
        shared = positions[~unknown]
        text = fitted.classes.text.clone().scatter(shared, batch.classes.text.filter(~unknown))
        if batch.ordered:
            order = np.arange(len(text))
            order[np.sort(shared)] = shared
            text = text.gather(order)
        return LabelSpace(Ids(text), fitted.ordered or batch.ordered, fitted.scale)

    def likelier(self, crowd: Crowd) -> str | None:
        scale = scale_by_looks(crowd.classes)  # classes are often coded as 1, 2, 3, so such looks are not enough
        return None if scale == "ordinal" and not confuses_neighbours(crowd) else scale

    def fit(self, crowd: Crowd, method: IterativeMethod) -> Parameters:
        return fit_and_warn(crowd, method)[0]

    def annotator_columns(self, outcome: Outcome) -> Columns:
        return with_times(outcome.assessment.columns, outcome.judged_crowd, outcome.assessment.record_of)

    def remarks(self, counts: Statistics) -> list[str]:
        return [f"{int(counts['tied']):,} tied", f"{int(counts['overruled']):,} different from majority vote"]

    def warning(self, outcome: Outcome) -> str | None:
        crowd = outcome.crowd
        winless = np.intersect1d(crowd.pairs.label, np.flatnonzero(outcome.counts["wins"] == 0))
        if not len(winless) or outcome.costs is not None:  # costs may rightly shun a class
            return None
        lost, is_real = crowd.classes.text.gather(winless), are_more_than_slips(crowd, winless)
        cause = "Those votes are few or scattered, as slips and very rare classes' are."
        if is_real.any():
            which = "That" if is_real.all() else f"For {listed(lost.filter(is_real))} that"
            cause = f"{which} is the usual symptom of a biased crowd; compare the mrd method or the balanced goal."
        return f"{counted(len(lost), 'class')} received votes but won no item: {listed(lost)}. {cause}"

    def distance(self, votes: Votes) -> Distance:
        return mismatches

    def agreement(self, study: Study) -> list[Statistic]:
        return study.raw() + study.alpha(mismatches, self.level) + study.unweighted()

    def scored(self, answers: Answers, votes: Votes) -> Array:
        return answers.labels[:, None]

    def scores(self, truth: Array, answers: Array, weights: Array, votes: Votes) -> dict[str, Array]:
        def per_class(codes: Array, counts: Array) -> Array:
            return sum_by_group(weights.T, np.where(counts, codes, votes.n_classes), votes.n_classes + 1)[:-1].T

        truth, labels = truth[:, 0], answers[:, 0]
        return margin_scores(
            per_class(truth, truth == labels), per_class(truth, truth >= 0), per_class(labels, labels >= 0)
        )

    def known_values(self, votes: Votes, items: Array) -> Array:
        codes = items if votes.gold is None else votes.gold[items]
        return np.asarray(codes[:, None] == np.arange(votes.n_classes), float)

    def worth_of_vote(self, outcome: Outcome) -> Callable[[Part, Decisions], tuple[Array, Statistics]]:
        return ClassWorth.of(outcome).of_vote

    def gains_of_votes(self, outcome: Outcome, chosen: Chosen) -> tuple[Array, Array]:
        worth, totals = ClassWorth.of(outcome), chosen.totals
        gain = worth.gain(totals, chosen.priority, chosen.votes)
        return gain, worth.gain_if_independent(totals, outcome.crowd, chosen.keys)

    def worth_of_review(self, outcome: Outcome) -> Callable[[Part, Decisions], Array]:
        return ClassWorth.of(outcome).of_review
