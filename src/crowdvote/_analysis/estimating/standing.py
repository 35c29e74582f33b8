"""What the gold says of the other items, for the analyses that take all of a question's items as one group."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import Grouping, Groups, Members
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
from crowdvote._votes.subsets import known_items, of_items, votes_per_item
from crowdvote._votes.votes import Votes

_NO_KEYS = np.empty(0, np.uint64)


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


def _counting(votes: Votes, left_out: Array) -> Array:
    return (votes_per_item(votes) > 0) & ~np.isin(votes.item.ids.keys, left_out)


@dataclass(frozen=True)
class _CountingOrNot(Grouping):
    left_out: Array = field(kw_only=True)
    all_count: bool = field(kw_only=True)

    @property
    def n_groups(self) -> int:
        return 2 - self.all_count

    def of_part(self, votes: Votes) -> Groups:
        return Groups(Members(1 * ~_counting(votes, self.left_out), self.n_groups), {})


def share_of_rest(
    votes: Votes, is_hit: Array, blind: Outcome | None, others: int = 0, left_out: Array = _NO_KEYS
) -> Array:
    """The share of hits among the voted items that are not gold, and its interval. It is NaN if nothing shows it.

    `votes` has at least the known items, and so many `others` count too. Those whose keys are `left_out` do not.
    Only the gold's values of `is_hit` matter. Gold that has a design needs the `blind` fit.
    """
    answers, counts = Answers.of(votes), _counting(votes, left_out)
    gold = answers.at(answers.is_gold & counts[answers.items])
    gold, by_votes = replace(gold, values=1.0 * is_hit[gold.items, None]), dict[str, Any]()
    rows = Members(np.append(1 * ~counts, 0), 2 - bool(counts.all()), np.append(np.ones(len(counts)), others))
    if blind is not None and answers.design not in (None, WEIGHTED):
        grouping = _CountingOrNot(left_out=left_out, all_count=bool(rows.sizes[0] == blind.counts["items"]))
        found, groups = predict(blind, votes.gold_draw, votes.item.ids.keys, grouping)
        rows, by_votes = groups.items, {"auxiliary": found.auxiliary, "calibrated_spread": found.calibrated_spread}
    nothing = np.zeros((len(rows.group), 1))
    means = powered_means(Predictions(nothing[:, :, None], nothing, True, (0, 1), True, **by_votes), gold, rows)
    of_all, voted = np.append(means.centre[0, 0], means.ends()[:, 0, 0]), rows.sizes[0]
    return np.asarray(np.clip((of_all * voted - gold.values.sum()) / (voted - len(gold.items)), 0, 1))
