"""The status of each item of one question."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from crowdvote._analysis.certifying.threshold import Target, accepted_count, best_further_gold
from crowdvote._analysis.estimating.standing import gold_weights
from crowdvote._core.arrays import Array, stable_uniform
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import InputError, quietly
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.votes import Votes

STATUSES = ("accepted", "review", "known")
_ORDER_STREAM = np.uint64(0x6F72646572)  # the lots of a gold sample would put the gold first among equals


@dataclass(frozen=True)
class Certified:
    outcome: Outcome  # with the gold and the reviews in place of the crowd's labels
    target: Target
    order: Array  # the items, from the most confident
    confidence: Array  # of the crowd's labels, in that order
    mistakes: Array  # in that order: the wrong gold items, each of which counts as at most 1
    gold: int  # the size of the random sample that the gold is worth
    eligible: int  # the first so many in the order have a label, and gold that stands for them

    @cached_property
    def allowed(self) -> int:
        return self.target.allowed(self.gold)

    @cached_property
    def is_known(self) -> Array:
        gold = self.outcome.crowd.votes.gold
        return np.zeros(len(self.order), bool) if gold is None else np.asarray(gold != MISSING)

    @cached_property
    def to_review(self) -> Array:
        """The least confident first."""
        rest = self.order[min(accepted_count(self.mistakes, self.allowed), self.eligible) :]
        return np.asarray(rest[~self.is_known[rest]][::-1])

    @cached_property
    def statuses(self) -> Array:
        """Each item's position in STATUSES."""
        statuses = np.where(self.is_known, STATUSES.index("known"), STATUSES.index("accepted"))
        statuses[self.to_review] = STATUSES.index("review")
        return statuses

    def further_gold(self) -> tuple[int, int]:
        """The confidences say where the mistakes lie, and the gold how many there are."""
        risks = 1 - self.confidence
        found, expected = self.mistakes.sum(), risks.mean() * self.gold
        risks = np.minimum(risks * (found + 1) / (expected + 1), 1)
        risks[self.eligible :] = np.inf
        return best_further_gold(self.target, self.gold, risks, ~self.is_known[self.order])


def certify_question(votes: Votes, blind: Outcome, accuracy: float) -> Certified:
    """`blind` saw neither gold nor reviews. Reviews never inform the labels, so each only shortens the list."""
    crowd = cast(LocalCrowd, blind.crowd).with_votes(votes)
    if warning := warning_about_gold(crowd):
        raise InputError(f"No promise can be made. {warning}", code="gold-not-random")
    weights, is_eligible = gold_weights(votes, blind, "No promise can be made")
    model = copy.copy(blind.model)
    model.fitted_ = replace(model.fitted_, learned=model.fitted_.learned.cross_fitted(crowd))
    with quietly():
        unfixed, fixed = (outcome_of(model.predict(voters)) for voters in (blind.crowd, crowd))
    labels, confidence = unfixed.decisions.label, np.nan_to_num(unfixed.decisions.confidence)
    is_eligible = is_eligible & (labels != MISSING)
    lots = stable_uniform(votes.item.ids.keys ^ _ORDER_STREAM, model.seed, 1)[:, 0]
    order = np.lexsort((lots, -confidence.round(7), ~is_eligible))
    # Gold of unequal chances is worth a random sample at the least of them, in which a likelier item counts for less.
    # Items that were drawn together may be wrong together, and so count as one.
    heaviest = weights.max() * crowd.prompts.gold_per_draw or np.inf
    mistakes = (labels != votes.gold) * weights / heaviest
    gold, target = int(votes.n_items / heaviest + 1e-6), Target(votes.n_items, accuracy)
    return Certified(fixed, target, order, confidence[order], mistakes[order], gold, int(is_eligible.sum()))
