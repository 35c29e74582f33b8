"""The diagnosis and the report, from a result or from votes."""

from typing import Any

from crowdvote._api.aggregating import aggregate
from crowdvote._core.errors import OptionError, OutputError
from crowdvote._core.files import PathLike, check_outputs, whole_file
from crowdvote._core.options import given
from crowdvote._diagnostics.diagnosis import Diagnosis
from crowdvote._methods.auto.method import Goal
from crowdvote._model.method import Method
from crowdvote._results.consensus import Consensus
from crowdvote._results.decision import Ties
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
    item_priors: Any = None,
    goal: Goal | None = None,
    ties: Ties | None = None,
    seed: int | None = None,
    **options: Any,
) -> Diagnosis:
    """Bias, annotators and doubtful items, from a result or from whatever `aggregate` takes, with its options."""
    common = given(method=method, gold=gold, item_priors=item_priors, goal=goal, ties=ties, seed=seed)
    return Diagnosis(_as_result(result, common | options))


def require_page(path: PathLike) -> None:
    if not str(path).lower().endswith((".html", ".htm")):
        raise OutputError(f"{path}: the report is a web page. End its name with .html.")


def report(
    result: Any,
    path: PathLike,
    *,
    level: Level = "nominal",
    method: str | Method | None = None,
    gold: Any = None,
    item_priors: Any = None,
    goal: Goal | None = None,
    ties: Ties | None = None,
    seed: int | None = None,
    **options: Any,
) -> list[str]:
    """Write the diagnosis and the agreement as one offline HTML page, and return its findings."""
    from crowdvote._report.page import render  # it imports Matplotlib

    require_page(path)
    check_outputs([path])
    common = given(method=method, gold=gold, item_priors=item_priors, goal=goal, ties=ties, seed=seed)
    page, findings = render(_as_result(result, common | options), level)
    with whole_file(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    return findings
