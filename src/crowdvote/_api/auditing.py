"""From judges' votes, and gold or people's votes, to the judges worth keeping."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.auditing.audit import Audit
from crowdvote._analysis.auditing.humans import with_humans_as_gold
from crowdvote._analysis.auditing.prices import prices_of
from crowdvote._analysis.auditing.question import Audited, Settings
from crowdvote._api.loading import load_with_gold
from crowdvote._core.errors import InputError, OptionError, listed, located, quoted, require_number, warn
from crowdvote._engine.choice import Evidence
from crowdvote._engine.fitting.signs import LEAST_GOLD
from crowdvote._engine.local import LocalCrowd
from crowdvote._read.read import is_path, read_table
from crowdvote._votes.families import as_families
from crowdvote._votes.job import questions_of
from crowdvote._votes.subsets import of_annotators
from crowdvote._votes.tables.frames import library_of
from crowdvote._votes.tables.options import Duplicates, GoldDesign, ReadOptions, Scale, VoteKind, Where, names_in
from crowdvote._votes.votes import Votes


def _check_voters(questions: list[Votes], humans: tuple[str, ...]) -> None:
    if any(votes.anonymous for votes in questions):
        raise InputError("These votes do not say who gave them, so there are no annotators to audit.", code="anonymous")
    names = pl.concat(votes.annotator.ids.text.rename("") for votes in questions).unique(maintain_order=True)
    if unknown := [name for name in humans if name not in names]:
        raise OptionError(f"--humans names {listed(unknown)}, but the annotators are {listed(names)}.", code="humans")
    if len(humans) == len(names):
        raise OptionError("--humans names every annotator, which leaves no judge to audit.", code="humans")
    if not humans and all(votes.gold is None for votes in questions):
        raise OptionError("An audit needs right labels in --gold or people's votes in --humans A,B.", code="no-gold")


def _apart(votes: Votes, humans: tuple[str, ...], seed: int) -> tuple[Votes, Votes | None]:
    """The judges' votes, with the humans' consensus if there is no gold, and the humans' votes."""
    is_human = votes.annotator.ids.text.is_in(humans).to_numpy()
    if not is_human.any():
        return votes, None
    judges, people = (of_annotators(votes, np.flatnonzero(side)) for side in (~is_human, is_human))
    return (with_humans_as_gold(judges, people, seed) if votes.gold is None else judges), people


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
        A pandas, Polars or Arrow table, a dict of columns, or anything that `read` takes.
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
    require_number("--panel-size", panel_size, 1, whole=True)
    require_number("--margin", margin, 0, 1)
    if library_of(votes) == "dask":
        raise InputError("audit works on one machine. Call .compute() on the Dask table first.")
    price_table = read_table(prices) if is_path(prices) else prices
    loaded, evidence = load_with_gold(votes, options, Evidence(gold, families=families), prices, purpose="audit")
    questions, people = questions_of(loaded), tuple(dict.fromkeys(names_in(humans)))
    _check_voters(list(questions.values()), people)
    if (families := as_families(evidence.families)) is not None:
        families = families.checked_once(one.annotator.ids for one in questions.values())
    settings, audited = Settings(panel_size, margin, seed), {}
    for name, one in questions.items():
        (judges, theirs), where = _apart(one, people, seed), "" if name is None else f"Question {quoted(name)}"
        if np.count_nonzero(judges.sampled_items()[np.unique(judges.item.codes)]) >= LEAST_GOLD:
            crowd = LocalCrowd(judges, None, None if families is None else families.numbers(judges.annotator.ids))
            with located(where):
                costs = None if prices is None else prices_of(price_table, judges.annotator.ids)
                audited[name] = Audited(crowd, theirs, costs, settings, where and f"{where}: ")
    need = f"An audit needs at least {LEAST_GOLD} items with a judge's vote and a right label."
    if not audited:
        raise InputError(need, code="too-little-gold")
    if left_out := [name for name in questions if name not in audited]:
        warn(f"Left out {listed(left_out)}. {need}")
    return Audit(loaded, audited)
