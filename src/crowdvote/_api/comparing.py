"""Scoring methods, and labels from elsewhere, against gold."""

from collections.abc import Mapping, Sequence
from typing import Any

from crowdvote._api.loading import Loader
from crowdvote._core.errors import OptionError
from crowdvote._diagnostics.comparison import choose_contestants, compare_methods
from crowdvote._io.read import is_path, read_gold, read_table
from crowdvote._methods.auto.method import Goal
from crowdvote._model.method import Method
from crowdvote._results.consensus import Consensus
from crowdvote._results.decision import Ties
from crowdvote._tables.frames import build_table
from crowdvote._votes.families import as_families
from crowdvote._votes.gold import Gold, as_gold, item_names


def _labels(name: str, labels: Any, item: str | None) -> Gold:
    if isinstance(labels, int | float):
        raise OptionError("predictions maps a name to labels, as in {'my model': {item: label}}.")
    if is_path(labels):
        return read_gold(labels, item=item)
    return as_gold(labels.items if isinstance(labels, Consensus) else labels, name, item)


def compare(
    votes: Any,
    *,
    gold: Any = None,
    methods: Sequence[str | Method] | Mapping[str, str | Method] | None = None,
    predictions: Mapping[str, Any] | None = None,
    families: Any = None,
    goal: Goal | None = None,
    ties: Ties = "random",
    seed: int = 0,
    resamples: int = 2000,
) -> Any:
    """Score methods, and labels from elsewhere, against gold that no fit sees.

    Parameters
    ----------
    votes : table, path, list of paths or Votes
        The votes.
    gold : mapping, pandas Series, table or path, optional
        The right labels. It can be left out if the votes are an export that holds gold.
    methods : sequence or mapping, optional
        Names or configured methods, or a mapping from a title to either. Majority vote is always included. By default,
        every method that suits the votes.
    predictions : mapping, optional
        From a title to ready-made labels: a `Consensus`, or anything that `gold` can be. A missing label is wrong.
    families : mapping, pandas Series, table or path, optional
        As for `aggregate`. Only "auto" uses them.
    goal : {"accuracy", "balanced"}, optional
        For the methods given by name that have a goal.
    ties : {"random", "first", "abstain"}, default "random"
        For the methods given by name. A configured method keeps its own.
    seed : int, default 0
        Seeds the bootstrap, and the methods given by name.
    resamples : int, default 2000
        The number of bootstrap draws.

    Returns
    -------
    table
        A row per `method`, with `accuracy`, `a_mean` and `f1` (macro F1). Each score also has `_gain`, `_gain_low` and
        `_gain_high`: its gain over majority vote, with a 95% interval from a paired bootstrap over the gold items.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> gold, guesses = {"a": "cat", "b": "dog"}, {"a": "dog", "b": "dog"}
    >>> scores = cv.compare(votes, gold=gold, methods=["md"], predictions={"my model": guesses})
    >>> scores.select("method", "accuracy").rows()
    [('mv', 1.0), ('md', 1.0), ('my model', 0.5)]
    """
    if not isinstance(predictions := {} if predictions is None else predictions, Mapping):
        raise OptionError("predictions maps a name to labels, as in {'my model': labels}.")
    loaded = Loader().votes_with_gold(votes, gold)
    models = choose_contestants(methods, loaded.anonymous, goal, ties, seed)
    ready_made = {str(name): _labels(str(name), labels, item_names(loaded)) for name, labels in predictions.items()}
    kin = as_families(read_table(families) if is_path(families) else families)
    declared = None if kin is None else kin.numbers(loaded.annotator.ids)
    return build_table(loaded.kind, compare_methods(loaded, declared, models, ready_made, seed, resamples).to_dict())
