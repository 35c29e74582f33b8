"""What a method, or a set of ready-made predictions, says of one question's gold items."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, counted, listed, warn
from crowdvote._results.consensus import Consensus, outcome_of
from crowdvote._votes.classes import find_classes
from crowdvote._votes.gold import Gold, space_of
from crowdvote._votes.scale import nearest, numbers_in, scale_values
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Predictions:
    labels: Gold
    ratings: Gold | None = None  # if they come beside the labels, as they do in a result on a scale


@dataclass(frozen=True)
class Answers:
    """Per gold item: a class or MISSING, and on a scale a number or NaN."""

    labels: Array
    ratings: Array | None = None


def has_gold(votes: Votes) -> Array:
    return np.zeros(votes.n_items, bool) if votes.gold is None else np.asarray(votes.gold >= 0)


def _at_gold(votes: Votes, labels: Array | None, ratings: Array | None) -> Answers:
    scored = has_gold(votes)
    return Answers(np.asarray(labels)[scored], None if ratings is None else ratings[scored])


def true_answers(votes: Votes) -> Answers:
    return _at_gold(votes, votes.gold, votes.gold_ratings)


def answers_of(result: Consensus, votes: Votes) -> Answers:
    decisions = outcome_of(result).decisions
    return _at_gold(votes, decisions.label, decisions.rating)


def _rows(given: Gold, votes: Votes) -> Array:
    return Ids(given.items).find(votes.item.ids.text.filter(has_gold(votes)))


def _placed(labels: pl.Series, votes: Votes) -> tuple[Array, Array]:
    """Each label's class and number. On a scale of numbers it may lie between the classes."""
    values = scale_values(votes.label.ids)
    if space_of(votes).is_numeric:
        return np.where(np.isnan(numbers := numbers_in(labels)), MISSING, nearest(values, numbers)), numbers
    codes = find_classes(votes.label.ids, labels)
    return codes, np.append(values, np.nan)[codes]


def predicted_answers(name: str, given: Predictions, votes: Votes) -> Answers:
    labels, rows = given.labels.labels, _rows(given.labels, votes)
    if (rows == MISSING).all():
        raise InputError(
            f"{name}: none of its items ({listed(given.labels.items, 3)}) has gold. Use the same item ids."
        )
    codes, numbers = _placed(labels, votes)
    codes, numbers = np.append(codes, MISSING)[rows], np.append(numbers, np.nan)[rows]
    if absent := int(np.count_nonzero(rows == MISSING)):
        fate = "are rated as the average vote" if votes.scale else "count as wrong"
        warn(f"{name}: no label for {counted(absent, 'gold item')}, which {fate}.")
    if len(strange := labels.gather(rows[(rows != MISSING) & (codes == MISSING)]).unique(maintain_order=True)):
        classes = listed(votes.label.ids.text, 5)
        warn(
            f"{name}: {listed(strange, 5)} is not on the scale ({classes}), so is rated as the average vote."
            if votes.scale
            else f"{name}: {listed(strange, 5)} is not among the classes ({classes}), so is wrong."
        )
    if votes.scale and given.ratings is not None:
        ratings = np.append(numbers_in(given.ratings.labels), np.nan)[_rows(given.ratings, votes)]
        numbers = np.where(np.isnan(ratings), numbers, ratings)
    return Answers(codes, numbers if votes.scale else None)
