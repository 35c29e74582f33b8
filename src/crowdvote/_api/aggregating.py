"""From votes to labels, and from a file to a model."""

from collections.abc import Iterable
from typing import Any

from crowdvote._api.loading import Loader
from crowdvote._core.errors import warn
from crowdvote._core.files import PathLike
from crowdvote._core.options import given
from crowdvote._io.read import is_path, read_priors
from crowdvote._methods import load_model, make_method
from crowdvote._methods.auto.method import Goal
from crowdvote._methods.weighted import Weights
from crowdvote._model.method import Method, unfitted
from crowdvote._results.consensus import Consensus
from crowdvote._results.decision import Ties
from crowdvote._tables.columns import NamedColumns
from crowdvote._votes.cleaning import Duplicates
from crowdvote._votes.options import TableOptions


def _choose_method(method: str | Method, options: dict[str, Any]) -> Method:
    if not isinstance(method, Method):
        return make_method(method, **options)
    if hasattr(method, "fitted_"):
        warn("aggregate fits a new copy of this method. To use what it has already learned, call its predict.")
    return unfitted(method).set_params(**options)


def aggregate(
    votes: Any,
    *,
    method: str | Method = "auto",
    gold: Any = None,
    item_priors: Any = None,
    goal: Goal | None = None,
    ties: Ties | None = None,
    seed: int | None = None,
    base: str | Method | None = None,
    weights: Weights | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | None = None,
    duplicates: Duplicates = "last",
    classes: Iterable[Any] | None = None,
    missing: Iterable[Any] = (),
    keep_case: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    workflow: str | None = None,
    **options: Any,
) -> Consensus:
    """One label per item, from a pandas, Polars, Arrow or Dask table, a path, or `Votes`.

    `gold` (a mapping, table or path) fixes the labels of some items and informs the fit. `item_priors` (a table
    or path) holds a classifier's probabilities. Further options go to the method.
    """
    common = given(goal=goal, ties=ties, seed=seed, base=base, weights=weights, max_iter=max_iter, tol=tol)
    model = _choose_method(method, common | options)
    table = TableOptions.of(format, NamedColumns(item, annotator, label), duplicates, classes, missing)
    loader = Loader(table, keep_case, sheet, encoding, workflow)
    priors = read_priors(item_priors) if is_path(item_priors) else item_priors
    return model.fit_predict(loader.votes(votes, gold), gold=loader.gold(gold), item_priors=priors)


def load(path: PathLike) -> Method:
    """Open a model written by `save`, ready to `predict`. No code in the file is ever run."""
    return load_model(path)
