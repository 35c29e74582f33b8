"""Planning from a pilot or from stated figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from crowdvote._analysis.diagnostics.analysis import Analysis
from crowdvote._analysis.planning.plan import Plan, require_pilot, stated_crowd
from crowdvote._api.aggregating import aggregate
from crowdvote._api.loading import load_with_gold
from crowdvote._core.errors import InputError, OptionError, quoted, warn
from crowdvote._engine.choice import Evidence
from crowdvote._model.results.consensus import outcomes_of
from crowdvote._votes.job import questions_of
from crowdvote._votes.kind import Name
from crowdvote._votes.tables.options import GoldDesign, ReadOptions
from crowdvote._votes.votes import Votes


def _plannable(units: dict[Name, Votes]) -> list[Name]:
    refusals = {}
    for name, votes in units.items():
        try:
            require_pilot(votes)
        except InputError as error:
            if name is None:
                raise
            refusals[name] = f"No plan for the question {quoted(name)}. {error}"
    if len(refusals) == len(units):
        raise InputError(next(iter(refusals.values())))
    for refusal in refusals.values():
        warn(refusal)
    return [name for name in units if name not in refusals]


def _from_pilot(pilot: Any, reading: ReadOptions, evidence: Evidence, **options: Any) -> Plan | Mapping[Name, Plan]:
    votes, evidence = load_with_gold(pilot, reading, evidence)
    names, outcomes = _plannable(questions_of(votes)), outcomes_of(aggregate(votes, families=evidence.families))
    plans = {name: replace(Analysis(outcomes.units[name]).plan, **options) for name in names}
    return plans.get(None, plans)


def plan(
    pilot: Any = None,
    *,
    gold: Any = None,
    reviewed: Any = None,
    families: Any = None,
    gold_sheet: str | None = None,
    gold_design: GoldDesign | None = None,
    only: str | Iterable[Any] | None = None,
    without: str | Iterable[Any] | None = None,
    reliability: float | Sequence[float] | None = None,
    bias: float | None = None,
    classes: int | None = None,
    class_distribution: Sequence[float] | None = None,
    target_class: int = 0,
    target: float = 0.9,
    max_votes: int = 25,
) -> Any:
    """Work out the expected accuracy against votes per item, and the fewest votes that reach a target.

    Either give a `pilot`, or state the crowd with `reliability` and the options after it.

    Parameters
    ----------
    pilot : table, path, Votes or Job, optional
        The votes of a first batch.
    gold : mapping, pandas Series, table, path or list of paths, optional
        The right labels of some of the pilot's items, drawn at random. With fewer than 10, no accuracy is given.
    reviewed, families, gold_sheet, gold_design, only, without : optional
        As for `aggregate`.
    reliability : float or sequence of float, optional
        The chance that a vote is right: one number, or one per class.
    bias : float, optional
        The chance that a vote on another class's item wrongly names `target_class`. Other mistakes fall evenly.
    classes : int, optional
        The number of classes, up to 50. It is 3 unless `reliability` or `class_distribution` says otherwise.
    class_distribution : sequence of float, optional
        The classes' shares or counts. They are equal by default.
    target_class : int, default 0
        The class that the bias favours.
    target : float, default 0.9
        The accuracy to reach.
    max_votes : int, default 25
        The most votes per item in the plan's table.

    Returns
    -------
    Plan or dict
        What MV, MD, MrD and `auto` would achieve: a forecast for a pilot, and theory for a stated crowd. For a `Job` it
        is a dict, with a `Plan` for each question.

    Examples
    --------
    >>> import crowdvote as cv
    >>> cv.plan(reliability=0.7, target=0.95).votes_needed("mv")
    9
    """
    stated = any(value is not None for value in (reliability, bias, classes, class_distribution))
    if pilot is not None and not stated:
        reading, evidence = (
            ReadOptions.of(locals()),
            Evidence(gold, reviewed, families),
        )
        return _from_pilot(pilot, reading, evidence, target=target, max_votes=max_votes)
    if (
        any(value is not None for value in (pilot, gold, reviewed, families, gold_design, only, without))
        or reliability is None
    ):
        raise OptionError("A plan needs either a pilot's votes (and any gold), or a stated reliability, not both.")
    return Plan(*stated_crowd(reliability, bias, classes, class_distribution, target_class), target, max_votes)
