"""What the gold says of the other items, for the analyses that take all of a question's items as one group."""

from dataclasses import dataclass, replace

import numpy as np

from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import Members
from crowdvote._analysis.estimating.means import powered_means
from crowdvote._analysis.estimating.predicting import Predictor, pieces_of, predict
from crowdvote._analysis.estimating.question import NOT_UNMIXED
from crowdvote._analysis.estimating.sample import sample_of
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, quietly
from crowdvote._engine.crowd import Crowd, Part
from crowdvote._methods.auto.method import Auto
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.gold import without_answers
from crowdvote._votes.gold_design import BY_LABEL, WEIGHTED
from crowdvote._votes.subsets import known_items, of_items
from crowdvote._votes.votes import Votes


def blind_outcome(crowd: Crowd, seed: int = 0) -> Outcome:
    """From a fit that saw neither gold nor reviews."""
    with quietly():  # the gold makes up for whatever the fit would warn of
        return outcome_of(Auto(seed=seed).fit_predict(crowd.changed(without_answers)))


@dataclass(frozen=True)
class Coverage:
    """Which items the gold stands for. If it was drawn by label, that is those of the labels that have some."""

    predictor: Predictor | None = None
    has_gold: Array | None = None  # per auxiliary value

    def __call__(self, part: Part) -> Array:
        is_covered = np.ones(len(part.items), bool)
        if (predictor := self.predictor) is not None:
            decisions = predictor.decide(part)
            for piece in pieces_of(part, decisions, predictor.width):
                is_covered[piece[0]] = predictor.rows(piece, decisions)["auxiliary"] @ self.has_gold > 0
        return is_covered

    def left_out(self, blind: Outcome) -> int:
        return sum(blind.crowd.per_part(self).each(lambda is_covered: int(np.count_nonzero(~is_covered))))


def weigh_gold(known: Votes, blind: Outcome, refusal: str) -> tuple[Array, Coverage]:
    """For each of the `known` items: 1 over its chance of being drawn if it is gold, or else 0."""
    is_gold, n_items, draw = known.sampled_items(), int(blind.counts["items"]), known.gold_draw
    weights = is_gold * n_items / max(is_gold.sum(), 1)
    if draw is None:
        return weights, Coverage()
    if draw.design == WEIGHTED:  # the votes play no part
        counts = np.append(np.ones(known.n_items), n_items - known.n_items)
        rows, nothing = Members(np.zeros(len(counts), int), 1, counts), np.zeros((len(counts), 1))
        predictions = Predictions(nothing[:, :, None], nothing, True, (0, 1), True)
    else:
        predictions, groups = predict(blind, draw, known.item.ids.keys)
        predictions, rows = replace(predictions, calibrated_spread=None), groups.items
    answers, is_rest = Answers.of(known), np.append(~is_gold, np.ones(len(rows.group) - known.n_items, bool))
    sample = sample_of(predictions, answers.at(answers.is_gold), rows, is_rest)
    if not sample.is_usable[0]:
        raise InputError(f"{refusal}: {NOT_UNMIXED.replace(' in the group', '')}.", code="gold-design")
    weights[sample.items] = 1 + sample.weights * (weights[sample.items] - 1)
    if draw.design != BY_LABEL:
        return weights, Coverage()
    return weights, Coverage(Predictor.of(blind, draw), np.asarray(predictions.auxiliary)[sample.items].sum(axis=0) > 0)


def gold_weights(votes: Votes, blind: Outcome, refusal: str) -> tuple[Array, Array]:
    """The same for every item of votes that are in this process, and whether any gold stands for it."""
    weights, is_known = np.zeros(votes.n_items), known_items(votes)
    weights[is_known], coverage = weigh_gold(of_items(votes, is_known), blind, refusal)
    return weights, blind.crowd.per_part(coverage).whole()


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
    is_by_votes = answers.design not in (None, WEIGHTED)
    auxiliary = predict(blind, votes.gold_draw)[0].auxiliary if blind is not None and is_by_votes else None
    predictions = Predictions(nothing[:, :, None], nothing, True, (0, 1), True, auxiliary=auxiliary)
    means = powered_means(predictions, gold, Members(1 * ~is_voted, 2 - bool(is_voted.all())))
    of_all, voted = np.append(means.centre[0, 0], means.ends()[:, 0, 0]), is_voted.sum()
    return np.asarray(np.clip((of_all * voted - gold.values.sum()) / (voted - len(gold.items)), 0, 1))
