"""What the gold says of the other items, for the analyses that take all of a question's items as one group."""

from dataclasses import replace

import numpy as np

from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import Members
from crowdvote._analysis.estimating.means import powered_means
from crowdvote._analysis.estimating.question import NOT_UNMIXED
from crowdvote._analysis.estimating.sample import sample_of
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, quietly
from crowdvote._engine.local import LocalCrowd
from crowdvote._methods.auto.method import Auto
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.gold import without_answers
from crowdvote._votes.gold_design import BY_LABEL
from crowdvote._votes.votes import Votes


def blind_outcome(crowd: LocalCrowd) -> Outcome:
    with quietly():
        return outcome_of(Auto().fit_predict(crowd.with_votes(without_answers(crowd.votes))))


def gold_weights(votes: Votes, blind: Outcome, refusal: str) -> tuple[Array, Array]:
    """Per item: 1 over its chance of being drawn if it is gold, or else 0; and whether any gold stands for it."""
    is_gold, is_represented = votes.sampled_items(), np.ones(votes.n_items, bool)
    weights = is_gold * votes.n_items / max(is_gold.sum(), 1)
    if votes.gold_draw is None:
        return weights, is_represented
    predictions, answers = Predictions.of(votes, blind.decisions), Answers.of(votes)
    sample = sample_of(predictions, answers.at(answers.is_gold), Members(np.zeros(votes.n_items, int), 1), ~is_gold)
    if not sample.is_usable[0]:
        raise InputError(f"{refusal}: {NOT_UNMIXED.replace(' in the group', '')}.", code="gold-design")
    weights[sample.items] = 1 + sample.weights * (weights[sample.items] - 1)
    if answers.design == BY_LABEL:
        labels = np.asarray(predictions.auxiliary)
        is_represented = labels @ labels[is_gold].any(axis=0) > 0
    return weights, is_represented


def share_of_rest(votes: Votes, is_hit: Array, blind: Outcome | None, among: Array | None = None) -> Array:
    """The share of hits among the voted items that are not gold, and its interval. It is NaN if nothing shows it.

    `is_hit` has a value for every item, but only the gold's count. Gold that has a design needs the `blind` fit.
    With `among`, only those items count.
    """
    answers = Answers.of(votes)
    is_voted = np.bincount(votes.item.codes, minlength=votes.n_items) > 0
    is_voted &= True if among is None else among
    gold = answers.at(answers.is_gold & is_voted[answers.items])
    gold, nothing = replace(gold, values=1.0 * is_hit[gold.items, None]), np.zeros((votes.n_items, 1))
    auxiliary = None if blind is None else Predictions.of(votes, blind.decisions).auxiliary
    predictions = Predictions(nothing[:, :, None], nothing, True, (0, 1), True, auxiliary=auxiliary)
    means = powered_means(predictions, gold, Members(1 * ~is_voted, 2 - bool(is_voted.all())))
    of_all, voted = np.append(means.centre[0, 0], means.ends()[:, 0, 0]), is_voted.sum()
    return np.asarray(np.clip((of_all * voted - gold.values.sum()) / (voted - len(gold.items)), 0, 1))
