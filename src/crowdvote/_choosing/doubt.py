"""What one more vote, or an expert's answer, is worth on each item of a question.

Worth is in right labels or, with costs, in their unit. On an interval scale it is the variance taken from the item's
rating, as a share of the variance of all votes.
"""

from dataclasses import dataclass

import numpy as np

from crowdvote._coding.ids import MISSING
from crowdvote._core.arrays import Array, cross_count, normalised
from crowdvote._results.outcome import Outcome
from crowdvote._votes.scale import scale_values

_DEVIATIONS_IN_INTERVAL = 3.92


@dataclass(frozen=True)
class Worth:
    priority: Array  # the order of choice, highest first. It is infinite for an item with no votes.
    gain: Array  # what to expect from this one answer


def _beliefs(outcome: Outcome) -> Array:
    """Vote shares, and most models, leave no doubt after a lone vote. So all but auto get one undecided vote."""
    probabilities, votes = outcome.decisions.probabilities, outcome.decisions.votes[:, None]
    if outcome.method == "auto":
        return probabilities
    return np.asarray((votes * probabilities + 1 / probabilities.shape[1]) / (votes + 1))


def _losses(outcome: Outcome) -> Array:
    """True class x label: the cost beyond that of the best label."""
    costs = 1 - np.eye(len(outcome.crowd.classes)) if outcome.costs is None else outcome.costs
    return np.asarray(costs - costs.min(axis=1, keepdims=True))


def _usual_loss(losses: Array) -> float:
    """An item without a label counts as an average mistake."""
    return float(losses.sum() / (losses.size - len(losses))) if len(losses) > 1 else 1.0


def regret(beliefs: Array, losses: Array) -> Array:
    """The most that one rival label would save where it is the better. With equal losses it is its probability."""
    best, saved = (beliefs @ losses).argmin(axis=1), np.zeros(len(beliefs))
    for label in np.unique(best):
        rows = best == label
        saved[rows] = (beliefs[rows] @ np.maximum(losses[:, [label]] - losses, 0)).max(axis=1)
    return saved


def _rating_variance(outcome: Outcome) -> Array:
    """A rating without an interval is taken to be as uncertain as any vote."""
    labels, (_, low, high) = outcome.crowd.votes.label, np.asarray(outcome.decisions.ratings)
    overall = scale_values(labels.ids)[labels.codes].var() or 1.0
    return np.asarray(np.nan_to_num(((high - low) / _DEVIATIONS_IN_INTERVAL) ** 2 / overall, nan=1.0, posinf=1.0))


def worth_of_vote(outcome: Outcome) -> Worth:
    """Doubt that outlasts many votes seldom yields to another, so real gains fall with the square of their number.

    The order is less short-sighted than that, as a vote that settles nothing may let the next one do so.
    """
    votes = outcome.decisions.votes
    if outcome.crowd.scale == "interval":
        priority = gain = _rating_variance(outcome) / (votes + 1)
    else:
        beliefs, losses, cast = _beliefs(outcome), _losses(outcome), outcome.crowd.votes
        doubt, one_vote_is_right = regret(beliefs, losses), beliefs[cast.item.codes, cast.label.codes].mean()
        priority = doubt / np.maximum(votes, 1)
        # A second vote can do little more than tie with the first, so it is worth no more than a third.
        gain = np.where(votes == 0, one_vote_is_right * _usual_loss(losses), doubt / np.maximum(votes, 2) ** 2)
    return Worth(np.where(votes == 0, np.inf, priority), gain)


def gain_if_independent(outcome: Outcome, items: Array) -> Array:
    """The expected fall in loss from an average annotator's vote, if it owes nothing to the item's other votes."""
    if outcome.crowd.scale == "interval":
        return np.zeros(len(items))
    beliefs, losses = _beliefs(outcome), _losses(outcome)
    cast, chosen = outcome.crowd.votes, beliefs[items]
    # By the likeliest class, since the probabilities allow for shared mistakes and would blur it.
    confusion = normalised(
        cross_count(beliefs.argmax(axis=1)[cast.item.codes], cast.label.codes, (len(losses),) * 2) + 0.5
    )
    after = sum(((chosen * of_vote) @ losses).min(axis=1) for of_vote in confusion.T)
    return np.asarray((chosen @ losses).min(axis=1) - after)


def worth_of_review(outcome: Outcome) -> Worth:
    """The expected loss of the label as it stands."""
    label, votes = outcome.decisions.label, outcome.decisions.votes
    if outcome.crowd.scale == "interval":
        gain = _rating_variance(outcome)
    else:
        losses = _losses(outcome)
        risks = (_beliefs(outcome) @ losses)[np.arange(len(label)), label]
        gain = np.where(label == MISSING, _usual_loss(losses), risks)
    return Worth(np.where(votes == 0, np.inf, gain), gain)
