"""How many of the labels are right: measured on gold that they did not see, or else the model's best case."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from crowdvote._coding.ids import MISSING
from crowdvote._core.arrays import Array, wilson_interval
from crowdvote._core.errors import quietly
from crowdvote._engine.local import LocalCrowd
from crowdvote._fitting.signs import doubt_about_gold
from crowdvote._methods.auto.finishing import LEAST_GOLD
from crowdvote._methods.auto.scoring import AutoFit
from crowdvote._model.method import unfitted
from crowdvote._results.consensus import outcome_of
from crowdvote._results.outcome import Outcome

_FOLDS = 5


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float | None = None
    high: float | None = None
    gold_items: int = 0


def _held_out_right(outcome: Outcome, sample: Array) -> int:
    """How many of the gold items get their label from a fit that was not shown them."""
    model, crowd = outcome.model, cast(LocalCrowd, outcome.crowd)
    learned, votes = model.fitted_.learned, crowd.votes
    if outcome.fitted_here and isinstance(learned, AutoFit) and learned.gold_right is not None:
        return int(learned.gold_right[int(model.goal == "balanced")])
    label, folds = (unfitted(model).fit_predict, _FOLDS) if outcome.fitted_here else (model.predict, 1)
    truth, right = np.asarray(votes.gold), 0
    sample = sample[np.argsort(votes.item.ids.keys[sample])]
    for hidden in (sample[fold::folds] for fold in range(folds)):
        shown = truth.copy()
        shown[hidden] = MISSING
        with quietly():
            labels = outcome_of(label(crowd.with_votes(replace(votes, gold=shown)))).decisions.label
        right += int(np.count_nonzero(labels[hidden] == truth[hidden]))
    return right


def measure_accuracy(outcome: Outcome, chances: Array) -> Accuracy | None:
    """Of the labels that neither gold nor a review fixes, given their `chances`. None if nothing can be said."""
    votes = outcome.crowd.votes
    sample = np.flatnonzero(votes.sampled_items() & (outcome.decisions.votes > 0))
    if len(sample) < LEAST_GOLD or doubt_about_gold(outcome.crowd) is not None:
        return Accuracy(float(chances.mean())) if len(chances) else None
    share = _held_out_right(outcome, sample) / len(sample)
    trials = 1 / (1 / len(sample) + 1 / len(chances)) if len(chances) else len(sample)  # the rest are a sample too
    low, high = wilson_interval(np.array(share), np.array(trials))
    if len(chances):  # the reviews may have taken out nothing but wrong labels
        high = np.minimum(high * (1 + outcome.crowd.reviewed_items / len(chances)), 1)
    return Accuracy(share, float(low), float(high), len(sample))
