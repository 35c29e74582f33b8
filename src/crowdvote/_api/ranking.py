"""Ranking items from pairwise votes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from crowdvote._analysis.estimating.gate import Gate
from crowdvote._analysis.ranking_gate import RankingGate
from crowdvote._core.coding.ids import text_of
from crowdvote._core.errors import InputError, OptionError, located, require_choice, warn
from crowdvote._kinds.pair.result import Ranking
from crowdvote._kinds.pair.standings import METHODS
from crowdvote._read.comparisons import comparisons_in, read_comparisons
from crowdvote._read.read import are_paths
from crowdvote._votes.comparisons import Comparisons
from crowdvote._votes.tables.options import Duplicates, ReadOptions, Where, Winners, as_list


def _read(pairs: Any, options: ReadOptions) -> Comparisons:
    return read_comparisons(as_list(pairs), options) if are_paths(pairs) else comparisons_in(pairs, options)


def _read_gold(gold: Any, options: ReadOptions) -> Comparisons:
    """Its columns have the names that were given for the votes, or else usual ones."""
    encoding = options.encoding if are_paths(gold) else None
    named = replace(
        options,
        annotator=None,
        duplicates=None,
        only=(),
        without=(),
        format=None,
        workflow=None,
        no_header=False,
        no_quotes=False,
        where=(),
        item="item" if options.by_row else options.item,
        sheet=options.gold_sheet,
        encoding=encoding,
    )
    sideless = replace(named, left=None, right=None)
    errors: list[InputError] = []
    with located("" if are_paths(gold) else "gold"):
        for attempt in (named, replace(named, label=None), sideless, replace(sideless, label=None)):
            if errors and attempt == named:  # nothing was named
                continue
            try:
                return _read(gold, attempt)
            except InputError as error:
                if error.code != "no-column":
                    raise
                errors.append(error)
        raise errors[0]


def rank(
    pairs: Any,
    *,
    gold: Any = None,
    baseline: Any = None,
    margin: float | None = None,
    at_least: float | None = None,
    left: str | None = None,
    right: str | None = None,
    annotator: str | None = None,
    label: str | Sequence[str] | None = None,
    method: str = "auto",
    item: str | None = None,
    question: str | None = None,
    all_questions: bool = False,
    winners: Winners | None = None,
    duplicates: Duplicates | None = None,
    missing: Iterable[Any] = (),
    only: str | Iterable[Any] | None = None,
    without: str | Iterable[Any] | None = None,
    keep_case: bool = False,
    format: str | None = None,
    sheet: str | None = None,
    gold_sheet: str | None = None,
    encoding: str | None = None,
    workflow: str | None = None,
    no_header: bool = False,
    no_quotes: bool = False,
    where: Where | None = None,
    **others: Any,
) -> Ranking:
    """Rank items from votes on which of two is better, with a 95% interval for each strength.

    Parameters
    ----------
    pairs : table, path or list of paths
        A row per comparison, such as `left, right, annotator, label` or `model_a, model_b, judge, winner`. The label
        is the winner's id, a side or a tie. The annotator is optional. It may also be a platform's export whose
        tasks have the two items among their fields.
    gold : table, path or list of paths, optional
        People's verdicts on comparisons drawn at random from `pairs`, in any layout that `pairs` may have. The
        strengths are then those that these people would give. Name the prompt with `item`, or the gold stands alone.
    baseline : str, optional
        A gate: each other item's `verdict` says whether its win rate against this one is shown to be at least 0.5.
    margin : float, optional
        How far below 0.5 that win rate may be.
    at_least : float, optional
        A gate: the least win rate that passes, against `baseline` or else against an item of average strength.
    left, right, annotator, label : str, optional
        Columns, or an export's fields, that have no usual name. In an export, `label` chooses the question. A list
        as `label` names several questions, and each gets its own ranking.
    method : {"auto", "bradley-terry", "win-rate"}, default "auto"
        "auto" learns each annotator's reliability and preference for a position. The others count all votes alike.
    item : str, optional
        The column, or columns as "A,B", of what the two were compared on, such as a prompt. The intervals then allow
        for votes that share it, and an annotator counts once for it and each ordered pair.
    question : str, optional
        A column whose every value gets its own ranking.
    all_questions : bool, default False
        Rank by every question whose answers mostly name a side, a tie or the winner.
    winners : {"ids", "sides"}, optional
        What the labels are, if items have names such as "A" or "tie" that leave it unclear.
    duplicates : {"last", "first", "keep", "error"}, optional
        In an export or with `item`, which of an annotator's repeated answers counts. By default it is the last.
    missing : iterable, optional
        Labels that mark no answer, such as "skip".
    only, without : list or str, optional
        Use only these annotators, or leave these out. A list of ids, or "ann,bob".
    keep_case : bool, default False
        A label must spell the winner's id in the same letter case.
    format, sheet, gold_sheet, encoding, workflow : str, optional
        The platform or kind of file, the votes' and the gold's sheet of a workbook, the text encoding, and a Zooniverse
        workflow.
    no_header, no_quotes, where : optional
        How to read them, as for `aggregate`.
    **others
        The reading keywords that cannot apply to comparisons, such as `scale`, are refused.

    Returns
    -------
    Ranking
        Its tables are of the kind that came in, and Polars for files.

    Examples
    --------
    >>> import crowdvote as cv
    >>> pairs = {"left": ["x", "y", "z"], "right": ["y", "z", "x"], "label": ["left", "tie", "right"]}
    >>> cv.rank(pairs, method="win-rate").items.select("item", "strength", "rank").rows()
    [('x', 1.0, 1), ('y', 0.25, 2), ('z', 0.25, 2)]
    """
    require_choice("method", method, METHODS)
    options = ReadOptions.of(locals())
    for name in others:
        if not hasattr(options, name) and (nearest := get_close_matches(name, rank.__kwdefaults__ or (), n=1)):
            raise OptionError(f"There is no keyword {name!r}. Did you mean {nearest[0]!r}?", code="unknown-keyword")
        raise OptionError(f"--{name.replace('_', '-')} does not apply to comparisons. Leave it out.")
    if (left is None) != (right is None):
        raise InputError("only one side's column is named. Give both --left and --right.")
    if gold is None and gold_sheet is not None:
        raise OptionError("--gold-sheet does not apply to comparisons without --gold. Name the workbook there.")
    if gold is not None and method == "win-rate":
        raise OptionError("Gold corrects strengths, and not plain win rates. Leave out --method.", code="gold-method")
    gate = Gate(None if baseline is None else text_of(baseline), margin, at_least)
    judge = RankingGate(gate, method) if gate.is_set else None
    votes, known = _read(pairs, options), None if gold is None else _read_gold(gold, options)
    ranking = Ranking(votes, method, known, judge)
    if known is not None and votes.prompt is None:
        warn(
            "The ranking rests on the gold alone, as nothing says which votes a gold row belongs to. "
            "For narrower intervals, name the column of prompts with --item."
        )
    return ranking
