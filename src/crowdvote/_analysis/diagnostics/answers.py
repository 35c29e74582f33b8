"""What a method, or a set of ready-made predictions, says of one question's gold items."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.errors import InputError, counted, listed, warn
from crowdvote._kinds.kind import Answers
from crowdvote._model.results.consensus import Consensus, outcome_of
from crowdvote._votes.gold import Gold, space_of
from crowdvote._votes.kind import kind_of
from crowdvote._votes.scale import numbers_in
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Predictions:
    labels: Gold
    ratings: Gold | None = None  # if they come beside the labels, as they do in a result on a scale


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


def predicted_answers(name: str, given: Predictions, votes: Votes) -> Answers:
    labels, rows = given.labels.labels, _rows(given.labels, votes)
    if (rows == MISSING).all():
        raise InputError(
            f"{name}: none of its items ({listed(given.labels.items, 3)}) has gold. Use the same item ids."
        )
    codes, numbers = kind_of(votes).place(space_of(votes), labels)
    codes, fate = np.append(codes, MISSING)[rows], kind_of(votes).if_unanswered
    if absent := int(np.count_nonzero(rows == MISSING)):
        warn(f"{name}: no label for {counted(absent, 'gold item')}, which are {fate}.")
    if len(strange := labels.gather(rows[(rows != MISSING) & (codes == MISSING)]).unique(maintain_order=True)):
        where = "among the classes" if numbers is None else "on the scale"
        warn(f"{name}: {listed(strange, 5)} is not {where} ({listed(votes.label.ids.text, 5)}), so is {fate}.")
    if numbers is None:
        return Answers(codes)
    numbers = np.append(numbers, np.nan)[rows]
    if given.ratings is not None:
        ratings = np.append(numbers_in(given.ratings.labels), np.nan)[_rows(given.ratings, votes)]
        numbers = np.where(np.isnan(ratings), numbers, ratings)
    return Answers(codes, numbers)
