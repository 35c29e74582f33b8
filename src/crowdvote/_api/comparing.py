"""Scoring methods, and labels from elsewhere, against gold."""

from collections.abc import Mapping, Sequence
from typing import Any

from crowdvote._api.loading import Loader
from crowdvote._core.errors import OptionError
from crowdvote._diagnostics.comparison import choose_contestants, compare_methods
from crowdvote._io.read import is_path, read_gold
from crowdvote._methods.auto.method import Goal
from crowdvote._model.method import Method
from crowdvote._results.consensus import Consensus
from crowdvote._results.decision import Ties
from crowdvote._tables.frames import build_table
from crowdvote._votes.gold import Gold, as_gold


def _labels(name: str, labels: Any) -> Gold:
    if isinstance(labels, str | int | float) and not is_path(labels):
        raise OptionError("predictions maps a name to labels, as in {'my model': {item: label}}.")
    return (
        read_gold(labels)
        if is_path(labels)
        else as_gold(labels.items if isinstance(labels, Consensus) else labels, name)
    )


def compare(
    votes: Any,
    *,
    gold: Any = None,
    methods: Sequence[str | Method] | Mapping[str, str | Method] | None = None,
    predictions: Mapping[str, Any] | None = None,
    goal: Goal | None = None,
    ties: Ties = "random",
    seed: int = 0,
    resamples: int = 2000,
) -> Any:
    """A row per method: accuracy, a-mean and macro F1 against `gold`, which no fit sees.

    Each score's gain over majority vote has a 95% interval from a paired bootstrap over the gold items.
    """
    if not isinstance(predictions := {} if predictions is None else predictions, Mapping):
        raise OptionError("predictions maps a name to labels, as in {'my model': labels}.")
    loaded = Loader().votes_with_gold(votes, gold)
    models = choose_contestants(methods, loaded.anonymous, goal, ties, seed)
    ready_made = {str(name): _labels(str(name), labels) for name, labels in predictions.items()}
    return build_table(loaded.kind, compare_methods(loaded, models, ready_made, seed, resamples).to_dict())
