"""From a method's rater to each item's rating and interval."""

from dataclasses import replace

import numpy as np

from crowdvote._core.arrays import TOLERANCE, Array
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Block, Rater, Scorer
from crowdvote._engine.crowd import Part
from crowdvote._model.results.decision import Decider, Decisions, on_blocks

_TAIL = 0.025


def rate_by_probabilities(block: Block, scorer: Scorer) -> tuple[Array, Array, Array]:
    """The mean of the classes' numbers, and the classes between which 95% of the probability lies."""
    values = np.asarray(block.pairs.values)
    order = np.argsort(values)
    probabilities, values = scorer(block)[1][:, order], values[order]
    rating, below = probabilities @ values, probabilities.cumsum(axis=1)
    low, high = (values[(below > share).argmax(axis=1)] for share in (_TAIL, 1 - _TAIL - TOLERANCE))
    return rating, np.minimum(low, rating), np.maximum(high, rating)


def _ratings(part: Part, rater: Rater) -> Array:
    ratings = np.full((3, len(part.items)), np.nan)

    def fill(block: Block) -> None:
        ratings[:, block.items] = rater(block)

    on_blocks(fill, part.blocks)
    if (gold := part.gold_ratings) is not None:
        ratings[:, ~np.isnan(gold)] = gold[~np.isnan(gold)]
    return ratings


def decide_and_rate(part: Part, decide: Decider, rater: Rater) -> Decisions:
    return replace(decide(part), ratings=_ratings(part, rater))


def only_rate(part: Part, rater: Rater) -> Decisions:
    """No class is chosen."""
    decisions = Decisions.without_votes(part, lambda _: np.empty((len(part.items), 0)))
    decisions.label[:], decisions.confidence[:] = MISSING, np.nan
    for block in part.blocks:
        decisions.votes[block.items] = block.sizes
    return replace(decisions, ratings=_ratings(part, rater))
