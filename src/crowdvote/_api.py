"""The one-call functions, which take paths as readily as tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from crowdvote._core.errors import OptionError, OutputError
from crowdvote._core.files import PathLike, check_outputs, whole_file
from crowdvote._io.read import checked_options, is_path, read_gold, read_priors, read_with
from crowdvote._model.method import Method
from crowdvote._model.registry import make_method
from crowdvote._results.consensus import Consensus
from crowdvote._results.decision import Ties
from crowdvote._tables.columns import NamedColumns
from crowdvote._tables.frames import build_table, library_of
from crowdvote._votes.cleaning import Duplicates
from crowdvote._votes.dask_votes import DaskVotes
from crowdvote._votes.gold import with_gold
from crowdvote._votes.votes import Votes, as_list, as_votes

if TYPE_CHECKING:
    from crowdvote._diagnostics.diagnosis import Diagnosis
    from crowdvote._planning.plan import Plan
    from crowdvote.agreement import Level


def load_votes(
    data: Any, gold: Any = None, chosen: NamedColumns | None = None, duplicates: Duplicates = "last"
) -> Votes:
    chosen = chosen or NamedColumns()
    if is_path(data) or (isinstance(data, list | tuple) and data and all(map(is_path, data))):
        reading = checked_options(None, chosen, duplicates, None, ())
        votes = read_with(as_list(data), reading, gold if is_path(gold) else None)
    elif isinstance(data, Votes) and (chosen != NamedColumns() or duplicates != "last"):
        raise OptionError("These Votes are already read. Give the columns and duplicates= where they are made.")
    else:
        votes = as_votes(data, chosen, duplicates=duplicates)
    return with_gold(votes, read_gold(gold, item=chosen.item) if is_path(gold) else gold)


def choose_method(method: str | Method, options: dict[str, Any]) -> Method:
    if not isinstance(method, Method):
        return make_method(method, **options)
    return type(method)(**method.get_params()).set_params(**options)


def aggregate(
    votes: Any,
    *,
    method: str | Method = "auto",
    gold: Any = None,
    item_priors: Any = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | None = None,
    duplicates: Duplicates = "last",
    **options: Any,
) -> Consensus:
    """One label per item, from a pandas, Polars, Arrow or Dask table, a path, or `Votes`.

    `gold` (a mapping, table or path) fixes the labels of some items and informs the fit. `item_priors` (a table
    or path) holds a classifier's probabilities. Further options, such as `goal`, `ties` and `seed`, go to the method.
    """
    model = choose_method(method, options)
    priors = read_priors(item_priors) if is_path(item_priors) else item_priors
    chosen = NamedColumns(item, annotator, label)
    if library_of(votes) == "dask":
        known = read_gold(gold, item=item) if is_path(gold) else gold
        return model.fit_predict(DaskVotes(votes, chosen, duplicates), gold=known, item_priors=priors)
    return model.fit_predict(load_votes(votes, gold, chosen, duplicates), item_priors=priors)


def compare(
    votes: Any,
    *,
    gold: Any = None,
    methods: Sequence[str] | None = None,
    ties: Ties = "random",
    seed: int = 0,
    resamples: int = 2000,
) -> Any:
    """A row per method: accuracy, a-mean and macro F1 against `gold`, which no fit sees.

    Each score's gain over majority vote has a 95% interval from a paired bootstrap over the gold items.
    """
    from crowdvote._diagnostics.comparison import compare_methods

    loaded = load_votes(votes, gold)
    table = compare_methods(loaded, None if methods is None else as_list(methods), ties, seed, resamples)
    return build_table(loaded.kind, table.to_dict())


def plan(
    pilot: Any = None,
    *,
    gold: Any = None,
    reliability: float | Sequence[float] | None = None,
    bias: float | None = None,
    classes: int | None = None,
    class_distribution: Sequence[float] | None = None,
    target_class: int = 0,
    target: float = 0.9,
    max_votes: int = 25,
) -> "Plan":
    """Expected accuracy against votes per item, and the fewest votes that reach `target`.

    Give a `pilot`'s votes, with `gold` if there is any. Or state the crowd: `reliability` is the chance that a vote
    is right (one number, or one per class), and `bias` the chance that it wrongly names `target_class`.
    """
    from crowdvote._planning.plan import Plan, pilot_crowd, stated_crowd

    stated = any(value is not None for value in (reliability, bias, classes, class_distribution))
    if pilot is not None and not stated:
        return Plan(*pilot_crowd(load_votes(pilot, gold)), target, max_votes)
    if pilot is not None or gold is not None or reliability is None:
        raise OptionError("A plan needs either a pilot's votes (and any gold), or a stated reliability, not both.")
    return Plan(*stated_crowd(reliability, bias, classes, class_distribution, target_class), target, max_votes)


def _as_result(data: Any, options: dict[str, Any]) -> Consensus:
    if isinstance(data, Consensus) and options:
        raise OptionError(f"This result is already made. Give {', '.join(options)} to aggregate instead.")
    return data if isinstance(data, Consensus) else aggregate(data, **options)


def diagnose(result: Any, **options: Any) -> "Diagnosis":
    """Bias, annotators and doubtful items, from a result or from whatever `aggregate` takes, with its options."""
    from crowdvote._diagnostics.diagnosis import Diagnosis

    return Diagnosis(_as_result(result, options))


def require_page(path: PathLike) -> None:
    if not str(path).lower().endswith((".html", ".htm")):
        raise OutputError(f"{path}: the report is a web page. End its name with .html.")


def report(result: Any, path: PathLike, *, level: "Level" = "nominal", **options: Any) -> list[str]:
    """Write the diagnosis and the agreement as one offline HTML page, and return its findings."""
    from crowdvote._report.page import render

    require_page(path)
    check_outputs([path])
    page, findings = render(_as_result(result, options), level)
    with whole_file(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    return findings
