"""From a method's rater to each item's rating and interval."""

from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

import numpy as np

from crowdvote._coding.ids import MISSING
from crowdvote._core.arrays import TOLERANCE, Array
from crowdvote._core.errors import UnavailableError
from crowdvote._engine.blocks import Block, Rater, Scorer
from crowdvote._engine.crowd import Part
from crowdvote._results.decision import Decisions, on_blocks

RATING_COLUMNS = ("rating", "rating_low", "rating_high")
_TAIL = 0.025


def refuse_classes(*_: object) -> NoReturn:
    raise UnavailableError(
        "An interval scale has ratings, and no classes to give probabilities or confusions for. "
        "Use the rating columns, or --scale ordinal."
    )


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


def decide_and_rate(part: Part, decide: Callable[[Part], Decisions], rater: Rater) -> Decisions:
    return replace(decide(part), ratings=_ratings(part, rater))


def only_rate(part: Part, rater: Rater) -> Decisions:
    """On an interval scale no class is chosen."""
    decisions = Decisions.without_votes(part, refuse_classes)
    decisions.label[:], decisions.confidence[:] = MISSING, np.nan
    for block in part.blocks:
        decisions.votes[block.items] = block.sizes
    return replace(decisions, ratings=_ratings(part, rater))
