"""How many of the labels are right: measured on gold that they did not see, or else the model's best case."""

from dataclasses import dataclass, replace
from itertools import product
from typing import cast

import numpy as np

from crowdvote._core.arrays import Array, wilson_interval
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import quietly
from crowdvote._core.options import given
from crowdvote._engine.fitting.classes import ClassFit
from crowdvote._engine.fitting.correction import FOLDS
from crowdvote._engine.fitting.signs import LEAST_GOLD, doubt_about_gold
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.algorithm import unfitted
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float | None = None
    high: float | None = None
    gold_items: int = 0


def labelled_again(outcome: Outcome, votes: Votes) -> Outcome:
    """The same votes with other gold, labelled as the outcome was."""
    model, crowd = outcome.model, cast(LocalCrowd, outcome.crowd)
    label = unfitted(model).fit_predict if outcome.fitted_here else model.predict
    costs = None
    if outcome.costs is not None:
        costs = dict(zip(product(votes.label.ids.text, repeat=2), outcome.costs.ravel().tolist(), strict=True))
    with quietly():
        return outcome_of(label(crowd.with_votes(votes), **given(costs=costs)))


def _held_out_right(outcome: Outcome, sample: Array) -> int:
    """How many of the gold items get their label from a fit that was not shown them."""
    model, votes = outcome.model, outcome.crowd.votes
    learned = model.fitted_.learned
    if (
        outcome.fitted_here
        and outcome.costs is None
        and isinstance(learned, ClassFit)
        and learned.gold_right is not None
    ):
        return int(learned.gold_right[int(model.goal == "balanced")])
    truth, right, folds = np.asarray(votes.gold), 0, FOLDS if outcome.fitted_here else 1
    sample = sample[np.argsort(votes.item.ids.keys[sample])]
    for hidden in (sample[fold::folds] for fold in range(folds)):
        shown = truth.copy()
        shown[hidden] = MISSING
        labels = labelled_again(outcome, replace(votes, gold=shown)).decisions.label
        right += int(np.count_nonzero(labels[hidden] == truth[hidden]))
    return right


def measure_accuracy(outcome: Outcome, chances: Array) -> Accuracy | None:
    """Of the labels that neither gold nor a review fixes, given their best `chances`. None if nothing can be said."""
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
