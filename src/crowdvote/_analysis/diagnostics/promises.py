"""What every method promises, as trials on small simulated crowds. Each trial's docstring is its promise."""

import copy
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from crowdvote._analysis.planning.simulation import simulate
from crowdvote._core.errors import quietly
from crowdvote._engine.local import LocalCrowd
from crowdvote._jobs.model import load_model
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import Consensus
from crowdvote._votes.votes import Votes

_TRIALS: list[Callable[[Method], None]] = []
_CLASSES = ["NA", "None", "label"]


def _trial(check: Callable[[Method], None]) -> Callable[[Method], None]:
    _TRIALS.append(check)
    return check


def _crowd(seed: int = 0, annotators: int = 7) -> pl.DataFrame:
    crowd = simulate(items=120, class_distribution=[1, 1, 1], annotators=annotators, votes_per_item=4, seed=seed)
    return crowd.votes.to_table().select(  # type: ignore[no-any-return]
        item=pl.format("00{}", "item"),
        annotator=pl.format("w{}", "annotator"),
        label=pl.col("label").replace_strict(dict(enumerate(_CLASSES))),
    )


def _small_crowd(*items: str) -> pl.DataFrame:
    """An item per string, and an annotator per character."""
    rows = [(item, who, label) for item, labels in enumerate(items) for who, label in enumerate(labels)]
    return pl.DataFrame(rows, schema=["item", "annotator", "label"], orient="row")


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _require_same(first: Consensus, second: Consensus) -> None:
    one, other = (result.to_table(probabilities=True).sort("item") for result in (first, second))
    _require(one["label"].equals(other["label"]), "the labels differ")
    numbers = [table.select(pl.col("^p_.*$")).to_numpy() for table in (one, other)]
    _require(np.allclose(numbers[0], numbers[1], atol=1e-7), "the probabilities differ")


@_trial
def _probabilities(method: Method) -> None:
    """Scores are finite, and probabilities are from 0 up and sum to 1."""
    result = method.fit_predict(_crowd())
    _require(np.isfinite(result.scores).all(), "a score is not finite")
    _require((result.probabilities >= 0).all(), "a probability is negative or not a number")
    _require(np.allclose(result.probabilities.sum(axis=1), 1), "a row does not sum to 1")


@_trial
def _row_order(method: Method) -> None:
    """The same votes give the same result, in any order of rows."""
    votes = _crowd()
    _require_same(method.fit_predict(votes), method.fit_predict(votes.sample(fraction=1, shuffle=True, seed=0)))


@_trial
def _blocks(method: Method) -> None:
    """The result does not depend on how the items are cut into blocks, as it must not on threads or Dask."""
    votes = Votes.from_long(_crowd())
    _require_same(method.fit_predict(votes), method.fit_predict(LocalCrowd(votes, block_items=17)))


@_trial
def _gold(method: Method) -> None:
    """Gold fixes its items' labels."""
    gold = {f"00{item}": _CLASSES[item % 3] for item in range(9)}
    labels = method.fit_predict(_crowd(), gold=gold).labels_by_item()
    _require(gold.items() <= labels.items(), "a gold item has another label")


@_trial
def _prediction(method: Method) -> None:
    """An item's prediction depends on its own votes and the fit, and not on the rest of its batch."""
    votes = _crowd()
    fitted = method.fit_predict(votes)
    _require_same(fitted, method.predict(votes))
    some = votes.filter(~(pl.col("annotator") == "w0").any().over("item"))
    kept = fitted.items["item"].is_in(some["item"].implode()).to_numpy()
    _require(np.allclose(method.predict(some).probabilities, fitted.probabilities[kept]), "a part of the votes differs")


@_trial
def _new_annotators(method: Method) -> None:
    """Annotators never seen behave as the crowd's average, so their unanimous votes decide an item."""
    votes = pl.DataFrame([(label, who, label) for label in _CLASSES for who in "xyz"], _crowd().columns, orient="row")
    result = method.fit(_crowd()).predict(votes)
    _require(np.isfinite(result.scores).all(), "a score is not finite")
    _require(result.items["label"].to_list() == _CLASSES and not result.items["tied"].any(), "their votes are ignored")


@_trial
def _degenerate_crowds(method: Method) -> None:
    """One item, one annotator, one class, unanimity and a class with no votes all give the obvious labels."""
    for items in (["aab"], ["a"], ["a", "b", "c", "a"], ["aa", "aa"], ["aaa", "bbb", "aaa"]):
        for classes in (None, list("_abc")):
            result = method.fit_predict(Votes.from_long(_small_crowd(*items), classes=classes))
            is_sound = np.isfinite(result.scores).all() and not result.items["tied"].any()
            labels = result.items["label"].to_list()
            _require(is_sound and labels == [item[0] for item in items], f"the votes {items} give {labels}")


@_trial
def _options(method: Method) -> None:
    """The class can be made again from its options, as scikit-learn's clone does, and a fit leaves them alone."""
    before = repr(method.get_params(deep=False))
    twin = type(method)(**method.get_params(deep=False))
    _require_same(method.fit_predict(_crowd()), twin.fit_predict(_crowd()))
    _require(repr(method.get_params(deep=False)) == before, "the fit changed an option")


@_trial
def _saving(method: Method) -> None:
    """A saved model opens as the same class, and predicts as it did."""
    with tempfile.TemporaryDirectory() as folder:
        method.fit(_crowd()).save(Path(folder, "model"))
        loaded = load_model(Path(folder, "model"))
    _require(type(loaded) is type(method), f"it opens as {type(loaded).__name__}")
    _require_same(loaded.predict(_crowd(1, annotators=9)), method.predict(_crowd(1, annotators=9)))


def broken_promises(method: Method) -> list[str]:
    broken = []
    for trial in _TRIALS:
        try:
            with quietly(), np.errstate(all="ignore"):
                trial(copy.copy(method))
        except Exception as error:  # whatever a user's method raises breaks the promise on trial
            cause = str(error) if type(error) is AssertionError else f"{type(error).__name__}: {error}"
            broken.append(f"{trial.__doc__} But {cause}")
    return broken
