"""The estimates of one question or of a job's, from one fit for each, and how they are named and ordered."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.estimating.drift import warning_about_drift
from crowdvote._analysis.estimating.earlier import Joined
from crowdvote._analysis.estimating.evidence import Answers
from crowdvote._analysis.estimating.gate import VERDICTS, Gate, Verdicts, good_class, judge
from crowdvote._analysis.estimating.groups import Grouping, groups_of
from crowdvote._analysis.estimating.means import LEAST_GOLD
from crowdvote._analysis.estimating.predicting import predict, require_room
from crowdvote._analysis.estimating.question import COUNTS, Estimates, GoldDrawn
from crowdvote._analysis.estimating.standing import blind_outcome
from crowdvote._core.arrays import Array, ratio, stable_uniform
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, located, quoted, warn
from crowdvote._core.progress import report_progress
from crowdvote._engine.choice import Evidence, crowd_of
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.algorithm import novelties
from crowdvote._model.method import Method
from crowdvote._model.results.stacking import stacked_tables
from crowdvote._votes.families import as_families
from crowdvote._votes.kind import Name
from crowdvote._votes.subsets import known_items, of_rows
from crowdvote._votes.tables.frames import Columns, TableType, build_table
from crowdvote._votes.votes import Votes


def each_question(crowds: Mapping[Name, Crowd]) -> Iterator[tuple[Name, Crowd]]:
    for done, (name, crowd) in enumerate(crowds.items()):
        if name is not None:
            report_progress("Labelling questions", done, len(crowds))
        yield name, crowd
        crowd.release()


def _thinned(votes: Votes, grouping: Grouping, chances: Array) -> Votes:
    lots = stable_uniform(votes.item.ids.keys, 0, 1)[:, 0]
    is_kept = votes.sampled_items() | (lots < chances[grouping.of_part(votes).items.group])
    return of_rows(votes, np.flatnonzero(is_kept[votes.item.codes]))


def _warning_within_groups(crowd: Crowd, grouping: Grouping, sizes: Array, gold: Array) -> str | None:
    """Groups may have gold at different rates. The other items are thinned to match, so that this alone is no sign."""
    odds = ratio(gold, sizes - gold)
    if (warning := warning_about_gold(crowd)) is None or not odds.any():
        return warning
    return warning_about_gold(crowd.changed(partial(_thinned, grouping=grouping, chances=odds / odds.max())))


def _as_table(tables: Mapping[str | None, Columns], table_type: TableType) -> Any:
    columns = dict(stacked_tables(tables))
    counts = [name for name in COUNTS if name in columns]
    if table_type == "pandas":
        return build_table(table_type, columns).astype(dict.fromkeys(counts, "Int64"))
    whole = {name: pl.Series(np.asarray(columns[name]), nan_to_null=True).cast(pl.Int64) for name in counts}
    return build_table(table_type, columns | whole)


@dataclass(frozen=True)
class Request:
    """What the user asks of the estimates."""

    by: Sequence[str] = ()
    gold_drawn: GoldDrawn | None = None
    population: bool = False
    gate: Gate = field(default_factory=Gate)
    seed: int = 0
    wants_differences: bool = True  # if not, and no gate has a baseline, the items need not be paired


def _warn_or_refuse(warning: str, code: str, request: Request) -> None:
    if request.gate.is_set:
        raise InputError(f"No verdict can be given. {warning}", code=code)
    warn(warning)


def about_question(name: Name) -> str:
    return "" if name is None else f"Question {quoted(name)}"


def needs_earlier_gold(votes: Votes, by: Sequence[str] = ()) -> bool:
    return bool(groups_of(votes, by).items.among(votes.sampled_items()).sizes.max() < LEAST_GOLD)


def _warn_of_skew(estimates: Estimates) -> None:
    """Cochran's rule. On a short scale the interval itself allows for the values that the gold may have missed."""
    needed = np.minimum(np.ceil(25 * estimates.predictions.skew**2), estimates.groups.items.sizes)
    gold = estimates.groups.items.among(estimates.answers.items[estimates.answers.is_gold]).sizes
    if not estimates.predictions.is_short and (is_short := (gold >= LEAST_GOLD) & (gold < needed)).any():
        warn(
            f"The ratings are skewed, so an interval from {gold[is_short].min():,} gold items may be too narrow. "
            f"It takes about {needed.max():,.0f} to be sure."
        )


def _by_own_gold(name: Name, crowd: Crowd, reviewed: Array | None, request: Request) -> Estimates:
    grouping, known = Grouping.of(crowd, request.by), crowd.gathered(known_items)
    if not request.wants_differences and request.gate.baseline is None:
        grouping = replace(grouping, has_units=False)
    with located(about_question(name)):
        blind, keys = blind_outcome(crowd, request.seed), known.item.ids.keys
        if lists_all := request.population and grouping.has_units:  # to compare the groups unit by unit
            require_room(
                int(blind.counts["items"]), blind, "Leave out --population, or ask for no differences between groups."
            )
        require_room(known.n_items, blind, "Give fewer right answers, or merge classes.")
    predictions, groups = predict(blind, crowd.gold_draw, None if lists_all else keys, grouping)
    answers = Answers.of(known, None if reviewed is None else np.isin(keys, reviewed))
    if lists_all:
        answers = replace(answers, items=np.flatnonzero(np.concatenate(crowd.in_parts(known_items))))
    gold = groups.items.among(answers.items[answers.is_gold]).sizes
    if warning := _warning_within_groups(crowd, grouping, groups.items.sizes, gold):
        _warn_or_refuse(warning, "gold-not-random", request)
    return Estimates(predictions, answers, groups)


def _by_earlier_gold(
    name: Name, votes: Votes, model: Method, families: Any, request: Request
) -> tuple[Estimates, list[str]]:
    """With the mismatches between the model and the votes."""
    with located(about_question(name)):
        joined, shared = Joined.of(votes, model.fitted_), as_families(families)
        crowd = crowd_of(joined.votes, Evidence(families=shared and replace(shared, is_for_a_job=True)))
        predictions = joined.predictions(blind_outcome(crowd, request.seed))
    found, mismatches = [(new.sentence, new.is_alarming) for new in novelties(model, LocalCrowd(votes))], []
    if drift := warning_about_drift(joined, predictions):
        found.append((drift, True))
    for sentence, is_alarming in found:
        mismatches.append(": ".join(filter(None, [about_question(name), sentence])))
        _warn_or_refuse(mismatches[-1], "judges-changed", request if is_alarming else Request())
    few = Answers.of(votes)  # so few answers only bound the estimate
    answers = Answers(few.items, few.values, np.zeros_like(few.is_gold), np.ones_like(few.is_gold))
    return Estimates(predictions, answers, groups_of(votes, request.by)), mismatches


def _as_requested(estimates: Estimates, crowd: Crowd, request: Request) -> Estimates:
    estimates = replace(estimates, gold_drawn=request.gold_drawn, population=request.population)
    if not estimates.predictions.are_shares:
        _warn_of_skew(estimates)
        return estimates
    good = good_class(crowd.classes.text.to_list(), crowd.ordered, request.gate.positive)
    return replace(estimates, classes=crowd.classes, good_target=good)


def _verdict_columns(estimates: Estimates, found: Verdicts) -> Columns:
    verdicts, needed = np.full(estimates.ours.estimate.shape, MISSING), np.full(estimates.ours.estimate.shape, np.nan)
    verdicts[found.groups, found.target], needed[found.groups, found.target] = found.verdicts, found.gold_to_settle
    return {"verdict": Coded(Ids.of(VERDICTS), verdicts.ravel()), "gold_to_settle": needed.ravel()}


@dataclass(frozen=True)
class Study:
    questions: dict[Name, Estimates]
    verdicts: dict[Name, Verdicts]  # if there is a gate
    table_type: TableType
    mismatches: list[str]  # between a model and these votes. They have been given as warnings.

    @classmethod
    def of(
        cls,
        crowds: Mapping[Name, Crowd],
        reviewed: Mapping[Name, Array],
        families: Any,
        request: Request,
        models: Mapping[Name, Method] | None = None,
    ) -> "Study":
        """`reviewed` has the keys of each question's reviewed items, even those that are gold too.

        The gold of the `models` serves the questions that have too little. The votes have the models' classes.
        """
        questions, mismatches = {}, []
        for name, crowd in each_question(crowds):
            if models and needs_earlier_gold(crowd.votes, request.by):
                estimates, found = _by_earlier_gold(name, crowd.votes, models[name], families, request)
                mismatches += found
            else:
                estimates = _by_own_gold(name, crowd, reviewed.get(name), request)
            questions[name] = _as_requested(estimates, crowd, request)
        if any(estimates.is_order_unknown for estimates in questions.values()):
            warn(
                "The intervals allow for gold that was drawn either before or after the reviews were chosen. "
                "Say which with --gold-drawn for narrower ones."
            )
        verdicts = {name: judge(one, request.gate) for name, one in questions.items() if request.gate.is_set}
        return cls(questions, verdicts, next(iter(crowds.values())).table_type, mismatches)

    def table(self, width: float | None = None, table_type: TableType | None = None) -> Any:
        tables = {name: estimates.table(width) for name, estimates in self.questions.items()}
        for name, found in self.verdicts.items():
            tables[name] = {**tables[name], **_verdict_columns(self.questions[name], found)}
        return _as_table(tables, table_type or self.table_type)

    def differences(self, table_type: TableType | None = None) -> Any:
        return _as_table(
            {name: estimates.differences() for name, estimates in self.questions.items()}, table_type or self.table_type
        )


def highest_first(values: Array) -> list[int]:
    return [int(place) for place in np.argsort(-values, kind="stable")]


def assumption(questions: Mapping[Name, Estimates]) -> str:
    """What the estimates from a model's gold rest on."""
    gold = sum(estimates.earlier_gold for estimates in questions.values())
    alike = ", and err alike in every group" if any(estimates.names for estimates in questions.values()) else ""
    return f"The model's {gold:,} earlier gold labels serve this batch. That assumes the judges are unchanged{alike}."
