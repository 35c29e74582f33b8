"""How much annotators agree, beyond chance. Each function takes `Votes` or a table of votes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import polars as pl

from crowdvote._agreement import cohen
from crowdvote._agreement.patterns import Patterns, class_alphas, specific_agreement
from crowdvote._agreement.statistic import ONE_CLASS, Draws, Statistic
from crowdvote._agreement.study import NO_VOTES, NOMINAL, Study
from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode_values, stacked
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError, OptionError, require_choice, require_number, warn
from crowdvote._engine.choice import coded_votes
from crowdvote._kinds import KINDS
from crowdvote._votes.dask_votes import DaskVotes
from crowdvote._votes.job import QUESTION, Job, questions_of
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.frames import Columns, build_table, library_of
from crowdvote._votes.tables.options import Duplicates, ReadOptions, Scale, VoteKind, Where
from crowdvote._votes.votes import Votes, as_votes

__all__ = ["Agreement", "by_class", "cohen_kappa", "fleiss_kappa", "krippendorff_alpha", "table"]

Level = Literal["nominal", "ordinal", "interval"]
_LEVELS = {kind.level: kind for kind in KINDS.values() if kind.level}
_TYPES = {"estimate": pl.Float64, "low": pl.Float64, "high": pl.Float64, "note": pl.String}


class _Default(str):
    """Tells a level that was left out from the same one given."""


_UNSTATED = cast(Level, _Default(NOMINAL))


@dataclass(frozen=True)
class Agreement:
    """A coefficient of agreement, with its 95% interval.

    Attributes
    ----------
    value : float or None
        1 is perfect agreement and 0 is chance. None if it is undefined.
    low, high : float or None
        The interval's ends, if it has one.
    note : str or None
        Why `value` is None.

    Examples
    --------
    >>> import crowdvote as cv
    >>> alpha = cv.agreement.krippendorff_alpha(cv.Votes.from_counts({"cat": [3, 2], "dog": [0, 0]}))
    >>> alpha.value is None, alpha.note is None
    (True, False)
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None

    def __str__(self) -> str:
        interval = "" if self.low is None else f" (95% interval {self.low:.3f} to {self.high:.3f})"
        return str(self.note) if self.value is None else f"{self.value:.3f}{interval}"


def _comparable(data: Any) -> Votes:
    kind_of(votes := as_votes(data)).require("coefficients")
    return votes


def _alone(rows: list[Statistic]) -> Agreement:
    [row] = rows
    return Agreement(row.estimate, row.low, row.high, row.note)


def table(
    votes: Any,
    *,
    by_class: bool = False,
    resamples: int = 1000,
    seed: int = 0,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | Sequence[str] | None = None,
    question: str | None = None,
    all_questions: bool = False,
    multiple: str | None = None,
    scale: Scale | None = None,
    kind: VoteKind | None = None,
    classes: Iterable[Any] | None = None,
    duplicates: Duplicates | None = None,
    missing: Iterable[Any] = (),
    only: str | Iterable[Any] | None = None,
    without: str | Iterable[Any] | None = None,
    keep_case: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    workflow: str | None = None,
    no_header: bool = False,
    no_quotes: bool = False,
    where: Where | None = None,
) -> Any:
    """Every statistic of agreement that suits the votes, with its 95% interval.

    Parameters
    ----------
    votes : table, path, list of paths, Votes or Job
        The votes. Their scale sets the level of measurement.
    by_class : bool, default False
        Add rows for each class against all the others, and the column `class`.
    resamples : int, default 1000
        The bootstrap draws of the items behind the intervals. With 0 only the ICC has one.
    seed : int, default 0
        Seeds those draws.
    format, item, annotator, label, question, all_questions, multiple, scale, kind, classes : optional
        What the votes are, as for `aggregate`.
    duplicates, missing, only, without, keep_case, sheet, encoding, workflow : optional
        How to read them, as for `aggregate`.
    no_header, no_quotes, where : optional
        Likewise.

    Returns
    -------
    table
        A row per `statistic`: its `estimate`, `low` and `high`, its `level`, the number of `items` behind it, and a
        `note` that says why a value is missing. A job has a first column, `question`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> ratings = {"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]}
    >>> found = cv.agreement.table(cv.Votes.from_wide(ratings, scale="ordinal"))
    >>> [(name, round(value, 2), level) for name, value, level in found["statistic", "estimate", "level"].rows()[:2]]
    [('agreement', 0.75, 'nominal'), ('krippendorff_alpha', 0.79, 'ordinal')]
    """
    options, draws = ReadOptions.of(locals()), Draws(resamples, seed)
    loaded = as_votes(votes) if library_of(votes) == "dask" else coded_votes(votes, options)  # which refuses Dask
    assert not isinstance(loaded, DaskVotes)
    questions = questions_of(loaded)
    studies = {name: Study(one, draws) for name, one in questions.items()}
    each = {name: kind_of(study.votes).agreement_by_class(study) for name, study in studies.items() if by_class}
    if by_class and not any(each.values()):
        raise OptionError("--by-class needs classes. For a few ordered values, use --scale ordinal.")
    if any(one.repeats and not one.anonymous for one in questions.values()):
        warn("An annotator's repeated answers count as different annotators', which usually raises the agreement.")
    names, labels, rows = [], [], []
    for name, one in questions.items():
        ids, of_classes = each.get(name) or (one.label.ids, ())
        blocks = [kind_of(one).agreement(studies[name]), *of_classes]
        codes = np.repeat([MISSING, *range(len(blocks) - 1)], list(map(len, blocks)))
        names += [name] * len(codes)
        labels.append(Coded(ids, codes))
        rows += [row for block in blocks for row in block]
    columns: dict[str, Any] = {QUESTION: encode_values(names)} if isinstance(loaded, Job) else {}
    if by_class:
        columns["class"] = stacked(labels) if len(labels) > 1 else labels[0]
    found = pl.DataFrame(rows, Statistic._fields, schema_overrides=_TYPES, orient="row")
    return build_table(next(iter(questions.values())).kind, columns | found.to_dict())


def krippendorff_alpha(votes: Any, *, level: Level = _UNSTATED, resamples: int = 1000, seed: int = 0) -> Agreement:
    """Krippendorff's alpha, which allows any number of votes per item.

    Parameters
    ----------
    votes : Votes or table
        The votes.
    level : {"nominal", "ordinal", "interval"}, default "nominal"
        "ordinal" follows the order of the classes, which must be numbers or have a declared order. "interval" follows
        their numeric values. Votes on a scale draw a warning if it is left out.
    resamples : int, default 1000
        The bootstrap draws of the items behind the interval. With 0 there is no interval.
    seed : int, default 0
        Seeds those draws.

    Returns
    -------
    Agreement
        Alpha and its 95% interval.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]})
    >>> round(cv.agreement.krippendorff_alpha(votes).value, 2)
    0.67
    >>> round(cv.agreement.krippendorff_alpha(votes, level="ordinal").value, 2)
    0.79
    """
    require_choice("level", level, _LEVELS)
    votes = _comparable(votes)
    if level is _UNSTATED and (own := kind_of(votes).level) != level:
        warn(f"These votes are {own}, and this alpha is nominal: it gives a near miss no credit. Pass level={own!r}.")
    return _alone(Study(votes, Draws(resamples, seed)).alpha(_LEVELS[level].distance(votes), level))


def fleiss_kappa(votes: Any, *, resamples: int = 1000, seed: int = 0) -> Agreement:
    """Fleiss' kappa. Every item with two or more votes counts equally, however many it has.

    Parameters
    ----------
    votes : Votes or table
        The votes.
    resamples : int, default 1000
        The bootstrap draws of the items behind the interval. With 0 there is no interval.
    seed : int, default 0
        Seeds those draws.

    Returns
    -------
    Agreement
        Kappa and its 95% interval.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]})
    >>> round(cv.agreement.fleiss_kappa(votes).value, 2)
    0.62
    """
    return _alone(Study(_comparable(votes), Draws(resamples, seed)).fleiss())


def _notes(undefined: Array, reasons: Any) -> Coded:
    return encode_values(np.where(undefined, reasons, np.array(None)).tolist())


def by_class(votes: Any) -> Any:
    """Agreement on each class, which shows the classes that annotators find hard.

    Parameters
    ----------
    votes : Votes or table
        The votes.

    Returns
    -------
    table
        A row per `class`: its `votes` on items with two or more, `agreement` (the chance that a second vote repeats
        it), `alpha` for it against the rest, and a `note` where that is undefined.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]})
    >>> cv.agreement.by_class(votes)["agreement"].round(2).to_list()
    [1.0, 0.67, 0.67]
    """
    votes = _comparable(votes)
    patterns = Patterns.of(votes).shared
    totals = patterns.items @ patterns.counts
    agreement, alpha = specific_agreement(patterns, patterns.items), class_alphas(patterns, patterns.items)
    reasons = np.where(totals == 0, NO_VOTES, ONE_CLASS)
    columns: Columns = {"class": Coded(votes.label.ids, np.arange(votes.n_classes)), "votes": totals.astype(np.int64)}
    return build_table(
        votes.kind, {**columns, "agreement": agreement, "alpha": alpha, "note": _notes(np.isnan(alpha), reasons)}
    )


def cohen_kappa(votes: Any, *, min_items: int = 1, annotators: int | None = None) -> Any:
    """Cohen's kappa of each pair of annotators.

    The cost grows with the square of the votes per item. Of an annotator's repeated answers, the last counts.

    Parameters
    ----------
    votes : Votes or table
        The votes, which must say who voted.
    min_items : int, default 1
        Leave out pairs that share fewer items.
    annotators : int, optional
        Use only this many of the busiest annotators, instead of all.

    Returns
    -------
    table
        A row per pair (`first`, `second`): their shared `items`, plain `agreement`, `kappa`, and a `note` where that is
        undefined.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]})
    >>> cv.agreement.cohen_kappa(votes).select("first", "second", "agreement").rows()
    [('ann', 'bob', 0.75)]
    >>> round(cv.agreement.cohen_kappa(votes)["kappa"][0], 2)
    0.64
    """
    votes = _comparable(votes)
    require_number("min_items", min_items, 1, whole=True)
    if votes.anonymous:
        raise InputError("These votes do not say who gave them, so there are no pairs of annotators.")
    busiest = None
    if annotators is not None:
        require_number("annotators", annotators, 2, whole=True)
        busiest = np.argsort(-np.bincount(votes.annotator.codes), kind="stable")[:annotators]
    pairs, cells, shared = cohen.cells_by_pair(votes, busiest)
    enough = np.flatnonzero(shared.sum(axis=1) >= min_items)
    (first, second), shared = pairs[:, enough], shared[enough]
    items, agreed, kappa = shared.sum(axis=1).astype(np.int64), cohen.matches(cells, shared), cohen.kappa(cells, shared)
    note = _notes(np.isnan(kappa), "undefined, because both always gave the same one label")
    who = votes.annotator.ids
    return build_table(
        votes.kind,
        {
            "first": Coded(who, first),
            "second": Coded(who, second),
            "items": items,
            "agreement": agreed,
            "kappa": kappa,
            "note": note,
        },
    )
