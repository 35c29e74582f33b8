"""From judges' votes, and gold or people's votes, to the judges worth keeping."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.auditing.audit import Audit
from crowdvote._analysis.auditing.humans import Meeting, with_humans_as_gold
from crowdvote._analysis.auditing.prices import prices_of
from crowdvote._analysis.auditing.question import Audited, Settings
from crowdvote._analysis.estimating.study import about_question, each_question
from crowdvote._api.loading import Loaded
from crowdvote._core.errors import InputError, OptionError, listed, located, require_number, warn
from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.signs import LEAST_GOLD
from crowdvote._read.read import is_path, read_table
from crowdvote._votes.subsets import of_annotators
from crowdvote._votes.tables.options import Duplicates, GoldDesign, ReadOptions, Scale, VoteKind, Where, names_in
from crowdvote._votes.votes import Votes


def _has_answers(crowd: Crowd) -> bool:
    return crowd.gold_items + crowd.reviewed_items > 0


def _check_voters(crowds: list[Crowd], humans: tuple[str, ...]) -> None:
    if any(crowd.anonymous for crowd in crowds):
        raise InputError("These votes do not say who gave them, so there are no annotators to audit.", code="anonymous")
    names = pl.concat(crowd.annotators.text.rename("") for crowd in crowds).unique(maintain_order=True)
    if unknown := [name for name in humans if name not in names]:
        raise OptionError(f"--humans names {listed(unknown)}, but the annotators are {listed(names)}.", code="humans")
    if len(humans) == len(names):
        raise OptionError("--humans names every annotator, which leaves no judge to audit.", code="humans")
    if not humans and not any(map(_has_answers, crowds)):
        raise OptionError("An audit needs right labels in --gold or people's votes in --humans A,B.", code="no-gold")


def _apart(crowd: Crowd, humans: tuple[str, ...], seed: int) -> tuple[Crowd, Meeting | None]:
    """The judges, with the humans' consensus if there is no gold, and where they met the humans."""
    is_human = crowd.annotators.text.is_in(humans).to_numpy()
    if not is_human.any():
        return crowd, None
    judges, meeting = crowd.changed(partial(of_annotators, who=np.flatnonzero(~is_human))), Meeting.of(crowd, is_human)
    return (judges if _has_answers(crowd) else with_humans_as_gold(judges, meeting.humans, seed)), meeting


def _count_voted_gold(votes: Votes) -> int:
    return len(np.unique(votes.item.codes[votes.sampled_items()[votes.item.codes]]))


def checked_settings(panel_size: int, margin: float, seed: int) -> Settings:
    require_number("--panel-size", panel_size, 1, whole=True)
    require_number("--margin", margin, 0, 1)
    return Settings(panel_size, margin, seed)


def price_list(prices: Any) -> Any:
    return read_table(prices) if is_path(prices) else prices


def audit_of(loaded: Loaded, humans: str | Iterable[Any] | None, prices: Any, settings: Settings) -> Audit:
    people, audited = tuple(dict.fromkeys(names_in(humans))), {}
    _check_voters(list(loaded.crowds.values()), people)
    for name, crowd in each_question(loaded.crowds):
        (judges, meeting), where = _apart(crowd, people, settings.seed), about_question(name)
        if sum(judges.in_parts(_count_voted_gold)) >= LEAST_GOLD:
            with located(where):
                costs = None if prices is None else prices_of(prices, judges.annotators)
                audited[name] = Audited(judges, meeting, costs, settings, where and f"{where}: ")
    need = f"An audit needs at least {LEAST_GOLD} items with a judge's vote and a right label."
    if not audited:
        raise InputError(need, code="too-little-gold")
    if left_out := [name for name in loaded.crowds if name not in audited]:
        warn(f"Left out {listed(left_out)}. {need}")
    return Audit(loaded.votes, audited)


def audit(
    votes: Any,
    *,
    gold: Any = None,
    humans: str | Iterable[Any] | None = None,
    panel_size: int = 3,
    prices: Any = None,
    margin: float = 0.2,
    gold_design: GoldDesign | None = None,
    families: Any = None,
    seed: int = 0,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | Iterable[str] | None = None,
    all_questions: bool = False,
    question: str | None = None,
    multiple: str | None = None,
    scale: Scale | None = None,
    kind: VoteKind | None = None,
    keep: str | Iterable[str] = (),
    duplicates: Duplicates | None = None,
    classes: Iterable[Any] | None = None,
    missing: Iterable[Any] = (),
    only: str | Iterable[Any] | None = None,
    without: str | Iterable[Any] | None = None,
    confidence: str | None = None,
    distribution: str | None = None,
    keep_case: bool = False,
    sheet: str | None = None,
    gold_sheet: str | None = None,
    encoding: str | None = None,
    workflow: str | None = None,
    no_header: bool = False,
    no_quotes: bool = False,
    where: Where | None = None,
) -> Audit:
    """Score each judge against the gold, choose a small panel, and test whether a judge can replace people.

    A panel's figure is that of `aggregate` with only its members and the same gold. Both the choice and the fit are
    repeated inside a cross-validation, so a panel gains nothing from having been picked.

    Parameters
    ----------
    votes : table, path, list of paths, Votes or Job
        A pandas, Polars, Arrow or Dask table, a dict of columns, or anything that `read` takes.
    gold : mapping, pandas Series, table, path or list of paths, optional
        The right labels of at least 10 items, drawn at random unless there is a `gold_design` or a column `weight`.
    humans : str or list, optional
        The annotators who are people, as "A,B,C" or a list. The others are tested against them. Without `gold`, their
        majority or their mean is the gold.
    panel_size : int, default 3
        The largest panel to try.
    prices : mapping, pandas Series, table or path, optional
        Each judge's price. The cheapest panel that is as good as the best is recommended, and otherwise the smallest.
    margin : float, default 0.2
        How far a judge may fall behind a human in the alternative annotator test. Its authors suggest 0.2 for experts,
        0.15 for skilled annotators and 0.1 for crowd workers.
    gold_design : {"random", "by-label", "by-class"}, optional
        How the gold was drawn, as for `aggregate`.
    families : mapping, pandas Series, table or path, optional
        Each annotator's family, for those who share their mistakes.
    seed : int, default 0
        Decides the folds and the ties.
    format, item, annotator, label, all_questions, question, multiple, scale, kind, keep : optional
        What to read, as for `aggregate`. Each of several questions gets an audit of its own.
    only, without : list or str, optional
        Use only these annotators, or leave these out. A list of ids, or "ann,bob".
    confidence, distribution : str, optional
        Soft votes, as for `aggregate`. The panels' fits use them, but their choice goes by the labels alone.
    duplicates, classes, missing, keep_case, sheet, gold_sheet, encoding, workflow : optional
        How to read it, as for `aggregate`.
    no_header, no_quotes, where : optional
        Likewise.

    Returns
    -------
    Audit
        The annotators' and the panels' scores, the recommended panel, and a verdict.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = {"item": range(12), "ann": ["cat", "dog"] * 6, "bob": ["cat", "cat", "dog"] * 4}
    >>> cv.audit(votes, gold=dict(enumerate(["cat", "dog"] * 6))).panel
    ['ann']
    """
    options = ReadOptions.of(locals())
    settings, price_table = checked_settings(panel_size, margin, seed), price_list(prices)
    loaded = Loaded.of(*load_votes(votes, options, Evidence(gold, families=families), prices), "audit")
    return audit_of(loaded, humans, price_table, settings)
