"""Any numbers. An item's label is its rating, and an answer's worth is the variance that it takes from that."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from crowdvote._agreement.patterns import Distance, squared_distances
from crowdvote._agreement.statistic import Statistic
from crowdvote._agreement.study import Study
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import (
    CrowdvoteError,
    InputError,
    OptionError,
    UnavailableError,
    counted,
    listed,
    quoted,
    warn,
)
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Part, Statistics
from crowdvote._engine.fitting.raters import RaterFit
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._engine.fitting.units import Units, numbers_of
from crowdvote._kinds.classes import Classes
from crowdvote._kinds.kind import Ability, Column
from crowdvote._kinds.rating import RATING_COLUMNS, Rating, require_gold
from crowdvote._methods.auto.ratings import IntervalFit
from crowdvote._model.algorithm import Algorithm
from crowdvote._model.annotators.changes import with_times
from crowdvote._model.annotators.record import record_of_numbers
from crowdvote._model.annotators.table import echoes_column, fit_raters, rater_columns, who_voted
from crowdvote._model.fitted import FittedModel
from crowdvote._model.iterative import IterativeMethod
from crowdvote._model.results.decision import Decider, Decisions, only_rate
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.markers import warn_of_stray_gold
from crowdvote._votes.scale import numbers_in, scale_values
from crowdvote._votes.tables.frames import Columns, build_table
from crowdvote._votes.votes import Votes

_DEVIATIONS_IN_INTERVAL = 3.92
_ENOUGH_VOTES = 10


def _against_gold(votes: Votes) -> str:
    item, truth = votes.item.codes, np.asarray(votes.gold_ratings)
    errors = scale_values(votes.label.ids)[votes.label.codes] - truth[item]
    item, errors = item[~np.isnan(errors)], errors[~np.isnan(errors)]
    if not len(errors):
        return "Gold fixes every rating."
    sizes = np.bincount(item)
    of_means = np.bincount(item, errors)[sizes > 0] / sizes[sizes > 0]
    return (
        f"Gold fixes every rating. On average a single vote is {np.abs(errors).mean():.3g} from it, and the mean of an "
        f"item's votes {np.abs(of_means).mean():.3g}."
    )


def _slips(block: Block, units: Units) -> Array:
    return np.asarray(numbers_of(block)[units.slips(block)])


def _warn_of_slips(learned: object, crowd: Crowd) -> None:
    """`auto` leaves them out of the ratings, and the plain averages do not."""
    units = learned.raters.units if isinstance(learned, IntervalFit) else Units.of(crowd)
    if not units.is_wild(np.asarray(crowd.pairs.values)).any():
        return
    if len(slips := np.concatenate(list(crowd.each(partial(_slips, units=units))))):
        numbers = [f"{number:.15g}" for number in np.unique(slips)]
        warn(
            f"{'Left out' if isinstance(learned, IntervalFit) else 'Counted'} {counted(len(slips), 'vote')} far from "
            f"the others ({units.lowest:g} to {units.highest:g}): {listed(numbers, 5)}. Correct a slip, or name a mark "
            f"of no answer with --missing={numbers[-1]}. If numbers span orders of magnitude, rate their logarithms."
        )


def _margin(outcome: Outcome) -> str:
    _, low, high = np.asarray(outcome.decisions.ratings)
    votes = outcome.crowd.votes
    margins = ((high - low) / 2)[np.isfinite(high) & (True if votes.gold is None else votes.gold < 0)]
    if not len(margins):
        return _against_gold(votes) if votes.gold is not None else "No item has two votes to show their spread."
    sentence = f"A typical rating is known to within {np.median(margins):.3g} either way."
    if outcome.crowd.gold_items:
        return f"{sentence} There is gold for {counted(outcome.crowd.gold_items, 'item')}."
    return f"{sentence} That leaves out any error that the whole crowd shares, which only gold can show."


def _severity(outcome: Outcome) -> list[str]:
    table = build_table("polars", outcome.annotator_columns)
    table = table.filter(table["votes"] >= _ENOUGH_VOTES).drop_nulls("severity").sort("severity")
    if len(table) < 2:
        return []
    (mild, mildest), (severe, severest) = (table.select("annotator", "severity").row(place) for place in (0, -1))
    echoes = table["echoes"].count()
    return [
        f"The severest annotator, {quoted(severe)}, rates {severest - mildest:.3g} lower than the mildest, "
        f"{quoted(mild)}.",
        *([f"{echoes:,} annotators echo others; the annotator table says whom."] if echoes else []),
    ]


class Interval(Rating):
    columns: ClassVar[Mapping[str, Column]] = {**Classes.columns, "label": RATING_COLUMNS["rating"], **RATING_COLUMNS}
    cannot: ClassVar[Mapping[Ability, tuple[type[CrowdvoteError], str]]] = {
        "probabilities": (
            UnavailableError,
            "An interval scale has ratings, and no classes to give probabilities or confusions for. "
            "Use the rating columns, or --scale ordinal.",
        ),
        "priors": (OptionError, "Item priors are for classes, and an interval scale has none. Leave them out."),
        "costs": (OptionError, "--costs is for classes, and an interval scale has none. Use --scale ordinal."),
        "diagnosis": (
            OptionError,
            "A diagnosis is of classes, and an interval scale has none. Use result.annotators or report.",
        ),
        "plan": (
            InputError,
            "a plan counts right labels, and an interval scale has no classes. "
            "If the ratings take few values, use --scale ordinal.",
        ),
    }
    has_classes = False
    control = "number"
    review_advice = "On an interval scale, the ratings with the widest intervals come first."
    level = "interval"
    value_needed = "a number, as --scale interval needs. Correct it"
    if_words = "For ordered words, use --scale ordinal."

    def _with_gold_numbers(self, space: LabelSpace, labels: pl.Series, source: str) -> pl.Series:
        require_gold(labels, ~np.isnan(numbers_in(labels)), source, "a number")
        warn_of_stray_gold(labels, numbers_in(space.classes.text), source)
        return space.classes.text

    def for_batch(self, fitted: LabelSpace, batch: LabelSpace, used: Array) -> LabelSpace:
        if len(words := batch.classes.text.filter(np.isnan(numbers := numbers_in(batch.classes.text)))):
            raise InputError(f"the model rates numbers, and these votes have the label {quoted(words[0])}.")
        return LabelSpace(batch.classes.take(np.argsort(numbers)), scale=fitted.scale)

    def objection_to(self, method: type[Algorithm]) -> str | None:
        if method.takes_interval:
            return None
        return "chooses among classes, and an interval scale has none. Use auto, mean or median."

    def fit(self, crowd: Crowd, method: IterativeMethod) -> IntervalFit:
        is_random = warning_about_gold(crowd) is None
        return IntervalFit.of(crowd, RaterFit(max_iter=method.max_iter, tol=method.tol).run(crowd), is_random)

    def decider(self, method: Algorithm, crowd: Crowd, costs: CostMatrix | None) -> Decider:
        _warn_of_slips(method.fitted_.learned, crowd)
        return partial(only_rate, rater=self._rater(method, crowd))

    def _aligned(self, fitted: FittedModel, who: Array, pairs: Pairs) -> tuple[Any, Pairs]:
        """The batch has its own numbers, so only the annotators carry over."""
        return fitted.learned.aligned({"annotator": who}), replace(pairs, new_annotators=who == MISSING)

    def check_fitted(self, method: Algorithm) -> None:
        method.rater(method.fitted_.learned, method.fitted_.pairs)

    def annotator_columns(self, outcome: Outcome) -> Columns:
        crowd = outcome.judged_crowd
        table, raters = who_voted(crowd), fit_raters(crowd)
        table |= rater_columns(crowd, raters, crowd.gold_draw) | {"echoes": echoes_column(crowd, raters.family)}
        return with_times(table, crowd, partial(record_of_numbers, severity=np.asarray(table["severity"])))

    def done(self, counts: Statistics, method: str) -> str:
        return f"Rated {counted(int(counts['rated']), 'item')} with {method}."

    def findings(self, outcome: Outcome) -> list[str]:
        return [_margin(outcome), *([] if outcome.crowd.anonymous else _severity(outcome))]

    def distance(self, votes: Votes) -> Distance:
        return squared_distances(self._written_numbers(votes, "Use the ordinal or nominal level."))

    def agreement(self, study: Study) -> list[Statistic]:
        values, level = self.numbers(study.votes.label.ids), self.level
        rows = study.raw() + study.alpha(squared_distances(values), level)
        return rows + study.weighted_kappas(values, level) + study.intraclass(values, level)

    def worth_of_vote(self, outcome: Outcome) -> Callable[[Part, Decisions], tuple[Array, Statistics]]:
        variances = self.worth_of_review(outcome)
        return lambda part, decisions: (variances(part, decisions) / (decisions.votes + 1), {})

    def worth_of_review(self, outcome: Outcome) -> Callable[[Part, Decisions], Array]:
        """As a share of the variance of all votes. A rating without an interval is as uncertain as any vote."""
        crowd = outcome.crowd
        values = scale_values(crowd.classes)[crowd.pairs.label]
        overall = float(np.cov(values - values[0], aweights=crowd.pair_votes, ddof=0)) or 1.0

        def variances(_: Part, decisions: Decisions) -> Array:
            low, high = np.asarray(decisions.ratings)[1:]
            shares = ((high - low) / _DEVIATIONS_IN_INTERVAL) ** 2 / overall
            return np.asarray(np.nan_to_num(shares, nan=1.0, posinf=1.0))

        return variances
