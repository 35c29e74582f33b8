"""The estimates of one question or of a job's, from one fit for each, and how they are named and ordered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import polars as pl

from crowdvote._analysis.estimating.drift import warning_about_drift
from crowdvote._analysis.estimating.earlier import Joined
from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.gate import VERDICTS, Gate, Verdicts, good_class, judge
from crowdvote._analysis.estimating.groups import Groups, Members, groups_of
from crowdvote._analysis.estimating.means import LEAST_GOLD
from crowdvote._analysis.estimating.question import COUNTS, Estimates, GoldDrawn
from crowdvote._core.arrays import Array, ratio, stable_uniform
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, located, quietly, quoted, warn
from crowdvote._engine.choice import Evidence
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._engine.local import LocalCrowd
from crowdvote._jobs.model import label_votes
from crowdvote._methods import make_method
from crowdvote._model.algorithm import novelties
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import outcomes_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._model.results.stacking import stacked_tables
from crowdvote._votes.families import as_families
from crowdvote._votes.gold import without_answers
from crowdvote._votes.job import Job, questions_of
from crowdvote._votes.kind import Name
from crowdvote._votes.tables.frames import Columns, TableType, build_table
from crowdvote._votes.votes import Votes


def _unanswered(loaded: Votes | Job) -> Votes | Job:
    if isinstance(loaded, Job):
        return replace(loaded, questions={name: without_answers(votes) for name, votes in loaded.items()})
    return without_answers(loaded)


def blind_outcomes(loaded: Votes | Job, families: Any = None, seed: int = 0) -> dict[Name, Outcome]:
    """From fits that saw neither gold nor reviews."""
    if (families := as_families(families)) is not None:
        families = families.checked_once(votes.annotator.ids for votes in questions_of(loaded).values())
    with quietly():  # the gold makes up for whatever the fit would warn of
        result = label_votes(make_method("auto", seed=seed), _unanswered(loaded), Evidence(families=families))
    return outcomes_of(result).units


def _warning_within_groups(crowd: LocalCrowd, groups: Members) -> str | None:
    """Groups may have gold at different rates. The other items are thinned to match, so that this alone is no sign."""
    is_gold = crowd.votes.sampled_items()
    odds = ratio(groups.sum(1.0 * is_gold), groups.sum(1.0 * ~is_gold))
    if (warning := warning_about_gold(crowd)) is None or not odds.any():
        return warning
    lots = stable_uniform(crowd.items.keys, 0, 1)[:, 0]
    is_kept = is_gold | (lots < odds[groups.group] / odds.max())
    return warning_about_gold(crowd.with_blocks(lambda block: block.subset(np.flatnonzero(is_kept[block.items]))))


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


def _warn_or_refuse(warning: str, code: str, request: Request) -> None:
    if request.gate.is_set:
        raise InputError(f"No verdict can be given. {warning}", code=code)
    warn(warning)


def _about(name: Name) -> str:
    return "" if name is None else f"Question {quoted(name)}"


def needs_earlier_gold(votes: Votes, groups: Groups) -> bool:
    return bool(groups.items.among(votes.sampled_items()).sizes.max() < LEAST_GOLD)


def _joined(name: Name, votes: Votes, model: Method) -> Joined:
    with located(_about(name)):
        return Joined.of(votes, model.fitted_)


def _model_mismatches(model: Method, votes: Votes, drift: str | None) -> list[tuple[str, bool]]:
    """Each with whether it rules out a verdict."""
    found = [(new.sentence, new.is_alarming) for new in novelties(model, LocalCrowd(votes))]
    return found if drift is None else [*found, (drift, True)]


def _warn_of_skew(estimates: Estimates) -> None:
    """Cochran's rule. On a short scale the interval itself allows for the values that the gold may have missed."""
    ratings, sizes = estimates.predictions.crowd - estimates.predictions.crowd.mean(), estimates.groups.items.sizes
    needed = np.minimum(np.ceil(25 * ratio(np.mean(ratings**3) ** 2, np.mean(ratings**2) ** 3)), sizes)
    gold = estimates.groups.items.among(estimates.answers.items[estimates.answers.is_gold]).sizes
    if not estimates.predictions.is_short and (is_short := (gold >= LEAST_GOLD) & (gold < needed)).any():
        warn(
            f"The ratings are skewed, so an interval from {gold[is_short].min():,} gold items may be too narrow. "
            f"It takes about {needed.max():,.0f} to be sure."
        )


def _estimates(
    votes: Votes, predictions: Predictions, groups: Groups, reviewed: Array | None, request: Request
) -> Estimates:
    answers = Answers.of(votes, reviewed)
    if predictions.earlier is not None:  # so few answers only bound the estimate
        answers = Answers(answers.items, answers.values, np.zeros_like(answers.is_gold), np.ones_like(answers.is_gold))
    estimates = Estimates(predictions, answers, groups, None, request.gold_drawn, request.population)
    if not predictions.are_shares:
        _warn_of_skew(estimates)
        return estimates
    good = good_class(votes.label.ids.text.to_list(), votes.ordered, request.gate.positive)
    return replace(estimates, classes=votes.label.ids, good_target=good)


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
        loaded: Votes | Job,
        reviewed: Mapping[Name, Array | None],
        families: Any,
        request: Request,
        models: Mapping[Name, Method] | None = None,
    ) -> "Study":
        """`reviewed` marks each question's reviewed items, even those that are gold too.

        The gold of the `models` serves the questions that have too little. The votes have the models' classes.
        """
        asked = questions_of(loaded)
        groups = {name: groups_of(votes, request.by) for name, votes in asked.items()}
        joined = {
            name: _joined(name, votes, models[name])
            for name, votes in asked.items()
            if models and needs_earlier_gold(votes, groups[name])
        }
        fitted: dict[Any, Votes] = {**asked, **{name: both.votes for name, both in joined.items()}}
        whole = replace(loaded, questions=fitted) if isinstance(loaded, Job) else fitted[None]
        blind, questions, mismatches = blind_outcomes(whole, families, request.seed), {}, []
        for name, votes in asked.items():
            if models and name in joined:
                predictions = joined[name].predictions(blind[name].decisions)
                found = _model_mismatches(models[name], votes, warning_about_drift(joined[name], predictions))
                for sentence, is_alarming in found:
                    mismatches.append(": ".join(filter(None, [_about(name), sentence])))
                    _warn_or_refuse(mismatches[-1], "judges-changed", request if is_alarming else Request())
            else:
                predictions = Predictions.of(votes, blind[name].decisions)
                crowd = cast(LocalCrowd, blind[name].crowd).with_votes(votes)
                if warning := _warning_within_groups(crowd, groups[name].items):
                    _warn_or_refuse(warning, "gold-not-random", request)
            questions[name] = _estimates(votes, predictions, groups[name], reviewed.get(name), request)
        if any(estimates.is_order_unknown for estimates in questions.values()):
            warn(
                "The intervals allow for gold that was drawn either before or after the reviews were chosen. "
                "Say which with --gold-drawn for narrower ones."
            )
        verdicts = {name: judge(one, request.gate) for name, one in questions.items() if request.gate.is_set}
        return cls(questions, verdicts, next(iter(asked.values())).kind, mismatches)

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
