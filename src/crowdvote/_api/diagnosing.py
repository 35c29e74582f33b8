"""The diagnosis and the report, from a result or from votes."""

import copy
from dataclasses import fields
from typing import Any

from crowdvote._analysis.diagnostics.diagnosis import Diagnosis
from crowdvote._analysis.estimating.batch_findings import batch_findings
from crowdvote._api.aggregating import aggregate
from crowdvote._api.loading import fitted_model, reading_for
from crowdvote._core.addresses import shown
from crowdvote._core.errors import OptionError, OutputError, noting_warnings
from crowdvote._core.files import PathLike, check_outputs, whole_file
from crowdvote._core.options import given
from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._jobs.model import predict_votes
from crowdvote._jobs.result import JobConsensus
from crowdvote._methods.auto.method import Goal
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import Consensus, outcomes_of
from crowdvote._model.results.decision import Ties
from crowdvote._votes.tables.options import ReadOptions
from crowdvote.agreement import Level


@noting_warnings()
def _predicted(data: Any, model: Any, **options: Any) -> Consensus:
    of_a_fit = {"method", "base", "weights", "max_iter", "tol"}
    if refused := sorted(options.keys() - ((aggregate.__kwdefaults__ or {}).keys() - of_a_fit)):
        raise OptionError(
            f"A saved model has its own method. Leave out {', '.join(refused)} with --model.", code="model"
        )
    settings = {name: options[name] for name in ("goal", "ties", "seed") if name in options}
    fitted = copy.copy(fitted_model(model)).set_params(**settings)
    evidence = Evidence(*(options.get(entry.name) for entry in fields(Evidence)))
    return predict_votes(fitted, *load_votes(data, reading_for(fitted, data, ReadOptions.of(options)), evidence, model))


def as_result(data: Any, options: dict[str, Any]) -> Consensus:
    if isinstance(data, Consensus) and options:
        raise OptionError(f"This result is already made. Give {', '.join(options)} to aggregate instead.")
    if isinstance(data, Consensus):
        return data
    return _predicted(data, **options) if "model" in options else aggregate(data, **options)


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
    result = as_result(result, common | options)
    if isinstance(result, JobConsensus):
        raise OptionError("A diagnosis is of one question. Pass result[question], or use report for all of them.")
    return Diagnosis(result)


def require_page(path: PathLike) -> None:
    if not str(path).lower().endswith((".html", ".htm", ".json")):
        raise OutputError(
            f"{shown(path)}: the report is a web page. End its name with .html, or with .json for a program."
        )


def report(
    result: Any,
    path: PathLike,
    *,
    level: Level | None = None,
    model: Any = None,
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
    """Write the diagnosis and the agreement as one offline HTML page, or as JSON.

    Parameters
    ----------
    result : Consensus, or votes
        A result, or whatever `aggregate` takes, which is then aggregated first.
    path : str or path
        The page to write, ending in .html or .htm. A name that ends in .json gets the findings and their figures.
    level : {"nominal", "ordinal", "interval"}, optional
        The level of measurement for Krippendorff's alpha. By default it is the votes' scale, or else nominal.
    model : path or fitted method, optional
        Labels the votes without a new fit. If they have no gold, the model's gives their class shares or mean rating,
        and shows whether the judges have changed.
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
    from crowdvote._analysis.report.figures import as_json  # these import Matplotlib
    from crowdvote._analysis.report.page import render
    from crowdvote._analysis.report.sections import report_of

    require_page(path)
    check_outputs([path])
    common = given(method=method, goal=goal, ties=ties, seed=seed)
    common |= given(gold=gold, reviewed=reviewed, families=families, item_priors=item_priors)
    result = as_result(result, common | given(model=model) | options)
    is_json = shown(path).lower().endswith(".json")
    found = report_of(result, level, batch_findings(outcomes_of(result), families), has_charts=not is_json)
    text = as_json(found) if is_json else render(found, result.votes.source)
    with whole_file(path) as draft:
        draft.write_text(text, "utf-8", "backslashreplace")
    return found.findings
