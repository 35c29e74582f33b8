"""Ranking items from pairwise votes."""

from collections.abc import Iterable
from typing import Any

from crowdvote._core.errors import OptionError, require_choice
from crowdvote._io.comparisons import read_comparisons
from crowdvote._io.read import are_paths
from crowdvote._ranking.result import Ranking
from crowdvote._ranking.standings import METHODS
from crowdvote._tables.options import Duplicates, ReadOptions, Winners, as_list
from crowdvote._votes.comparisons import comparisons_in


def rank(
    pairs: Any,
    *,
    left: str | None = None,
    right: str | None = None,
    annotator: str | None = None,
    label: str | None = None,
    method: str = "auto",
    item: str | None = None,
    question: str | None = None,
    winners: Winners | None = None,
    duplicates: Duplicates | None = None,
    missing: Iterable[Any] = (),
    keep_case: bool = False,
    format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Ranking:
    """Rank items from votes on which of two is better, with a 95% interval for each strength.

    Parameters
    ----------
    pairs : table, path or list of paths
        A row per comparison, such as `left, right, annotator, label` or `model_a, model_b, judge, winner`. The label
        is the winner's id, a side or a tie. The annotator is optional.
    left, right, annotator, label : str, optional
        Columns that have no usual name.
    method : {"auto", "bradley-terry", "win-rate"}, default "auto"
        "auto" learns each annotator's reliability and preference for a position. The others count all votes alike.
    item : str, optional
        The column, or columns as "A,B", of what the two were compared on, such as a prompt. The intervals then allow
        for votes that share it, and an annotator counts once for it and each ordered pair.
    question : str, optional
        A column whose every value gets its own ranking.
    winners : {"ids", "sides"}, optional
        What the labels are, if items have names such as "A" or "tie" that leave it unclear.
    duplicates : {"last", "first", "keep", "error"}, optional
        With `item`, which of an annotator's repeated answers counts. By default it is the last.
    missing : iterable, optional
        Labels that mark no answer, such as "skip".
    keep_case : bool, default False
        A label must spell the winner's id in the same letter case.
    format, sheet, encoding : str, optional
        For files: the kind of file, the sheet of a workbook, and the text encoding.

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
    if options.labels:
        raise OptionError("rank takes one --label. For a ranking per question, name their column with --question.")
    if duplicates not in (None, "keep") and item is None:
        raise OptionError("--duplicates needs --item, the column that says what the two were compared on.")
    if are_paths(pairs):
        return Ranking(read_comparisons(as_list(pairs), options), method)
    if format not in (None, "long"):
        raise OptionError("format= is for files, and these comparisons are in memory. Leave it out.")
    options.require_none_for_files()
    return Ranking(comparisons_in(pairs, options), method)
