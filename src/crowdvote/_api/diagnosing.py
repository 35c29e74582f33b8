"""The diagnosis and the report, from a result or from votes."""

from typing import Any

from crowdvote._analysis.diagnostics.diagnosis import Diagnosis
from crowdvote._api.aggregating import aggregate
from crowdvote._core.addresses import shown
from crowdvote._core.errors import OptionError, OutputError
from crowdvote._core.files import PathLike, check_outputs, whole_file
from crowdvote._core.options import given
from crowdvote._jobs.result import JobConsensus
from crowdvote._methods.auto.method import Goal
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import Consensus
from crowdvote._model.results.decision import Ties
from crowdvote.agreement import Level


def _as_result(data: Any, options: dict[str, Any]) -> Consensus:
    if isinstance(data, Consensus) and options:
        raise OptionError(f"This result is already made. Give {', '.join(options)} to aggregate instead.")
    return data if isinstance(data, Consensus) else aggregate(data, **options)


def diagnose(
    result: Any,
    *,
    method: str | Method | None = None,
    gold: Any = None,
    reviewed: Any = None,
    families: Any = None,
    item_priors: Any = None,
    goal: Goal | None = None,
    ties: Ties | None = None,
    seed: int | None = None,
    **options: Any,
) -> Diagnosis:
    """Look for bias, weak annotators and doubtful items.

    Parameters
    ----------
    result : Consensus, or votes
        A result, or whatever `aggregate` takes, which is then aggregated first.
    method, gold, reviewed, families, item_priors, goal, ties, seed : optional
        As for `aggregate`. They are refused with a `Consensus`, which is already made.
    **options
        Any other keyword of `aggregate`.

    Returns
    -------
    Diagnosis
        Findings, tables and figures, each computed on first use.

    Examples
    --------
    >>> import crowdvote as cv
    >>> crowd = cv.simulate(items=200, class_distribution=[1, 1, 1], bias_degree=0.9)
    >>> cv.diagnose(crowd.votes, gold=crowd.gold).biased_towards
    [0]
    """
    common = given(method=method, goal=goal, ties=ties, seed=seed)
    common |= given(gold=gold, reviewed=reviewed, families=families, item_priors=item_priors)
    result = _as_result(result, common | options)
    if isinstance(result, JobConsensus):
        raise OptionError("A diagnosis is of one question. Pass result[question], or use report for all of them.")
    return Diagnosis(result)


def require_page(path: PathLike) -> None:
    if not str(path).lower().endswith((".html", ".htm")):
        raise OutputError(f"{shown(path)}: the report is a web page. End its name with .html.")


def report(
    result: Any,
    path: PathLike,
    *,
    level: Level | None = None,
    method: str | Method | None = None,
    gold: Any = None,
    reviewed: Any = None,
    families: Any = None,
    item_priors: Any = None,
    goal: Goal | None = None,
    ties: Ties | None = None,
    seed: int | None = None,
    **options: Any,
) -> list[str]:
    """Write the diagnosis and the agreement as one offline HTML page.

    Parameters
    ----------
    result : Consensus, or votes
        A result, or whatever `aggregate` takes, which is then aggregated first.
    path : str or path
        The page to write, ending in .html or .htm.
    level : {"nominal", "ordinal", "interval"}, optional
        The level of measurement for Krippendorff's alpha. By default it is the votes' scale, or else nominal.
    method, gold, reviewed, families, item_priors, goal, ties, seed : optional
        As for `aggregate`. They are refused with a `Consensus`, which is already made.
    **options
        Any other keyword of `aggregate`.

    Returns
    -------
    list of str
        The page's findings.

    Examples
    --------
    >>> from pathlib import Path
    >>> import crowdvote as cv
    >>> findings = cv.report(cv.simulate(items=50, classes=3).votes, "report.html")
    >>> Path("report.html").exists()
    True
    """
    from crowdvote._analysis.report.page import render  # it imports Matplotlib

    require_page(path)
    check_outputs([path])
    common = given(method=method, goal=goal, ties=ties, seed=seed)
    common |= given(gold=gold, reviewed=reviewed, families=families, item_priors=item_priors)
    page, findings = render(_as_result(result, common | options), level)
    with whole_file(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    return findings
