"""Weighted voting: Eqs. 6 and 7, and the distance rules on weighted votes."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from crowdvote._core.arrays import Array, column_sum, normalised, one_hot, ratio, row_sum
from crowdvote._core.errors import require_choice
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.loop import Learned
from crowdvote._methods.rules import RULES, Rule, apply_rule
from crowdvote._model.fitted import all_seen
from crowdvote._model.method import Method
from crowdvote._results.decision import Scorer, Ties, choose, leaders

Weights = Literal["precision", "recall", "row", "accuracy"]
WEIGHTS = ("precision", "recall", "row", "accuracy")


def _count_agreement(block: Block, scorer: Scorer, ties: Ties, seed: int) -> Statistics:
    scores = block.with_gold(scorer(block)[0])
    if ties == "abstain":
        labels = normalised(leaders(scores).astype(float))
    else:
        labels = one_hot(choose(scores, block.keys.take, ties, seed)[0], scores.shape[1])
    return {"counts": block.scatter(labels)}


def estimate_weights(rule: Weights, counts: Array, pairs: Pairs) -> Learned:
    """Weights from pairs x classes: how often each pair's vote fell on an item of each first-stage class."""
    votes, agreed = row_sum(counts), pairs.own_label(counts)
    if rule == "row":
        return {
            "pair_weight": normalised(counts),
            "average": ratio(pairs.by_label(counts), pairs.by_label(votes)[:, None], np.eye(pairs.n_classes)),
        }
    if rule == "accuracy":
        accuracy = ratio(pairs.by_annotator(agreed), pairs.by_annotator(votes))
        return {"annotator_weight": accuracy, "average": np.full(pairs.n_classes, agreed.sum() / votes.sum())}
    if rule == "precision":
        chances, crowd_chances = votes, pairs.by_label(votes)
    else:
        chances, crowd_chances = pairs.by_annotator(counts)[pairs.annotator, pairs.label], column_sum(counts)
    return {
        "pair_weight": ratio(agreed, chances),
        "average": ratio(pairs.by_label(agreed), crowd_chances, agreed.sum() / votes.sum()),
    }


def _pair_weights(learned: Learned, pairs: Pairs) -> Array:
    if "pair_weight" in learned:
        weights, unseen = learned["pair_weight"].copy(), ~learned["pair_seen"]
    else:
        weights, unseen = learned["annotator_weight"][pairs.annotator], ~learned["annotator_seen"][pairs.annotator]
    weights[unseen] = learned["average"][pairs.label[unseen]]
    return weights


def _weighted_shares(block: Block, weights: Array) -> Array:
    totals = block.gather(weights) if weights.ndim == 2 else block.tally(weights)
    weightless = row_sum(totals) == 0
    if weightless.any():
        totals[weightless] = block.tally()[weightless]
    return normalised(totals)


def _sum_shares(block: Block, weights: Array) -> Statistics:
    return {"shares": column_sum(_weighted_shares(block, weights))}


def _score(block: Block, weights: Array, rule: Rule, mean_shares: Array) -> tuple[Array, Array]:
    shares = _weighted_shares(block, weights)
    return apply_rule(rule, shares, mean_shares), shares


@dataclass(kw_only=True, eq=False)
class WeightedVote(Method):
    """Vote again, weighing each annotator by agreement with the labels of `base`, a method or its name.

    `weights` is per annotator and label for "precision" (Eq. 7) and "recall" (Algorithm 5), a row over all
    classes for "row" (the paper's Table 3), and one number per annotator for "accuracy". `rule` is what is
    applied to the weighted shares: "mv" (Eq. 6), "md" or "mrd". An item whose voters all weigh 0 gets a plain
    vote. From Hernández-González, Inza and Lozano (2019).
    """

    base: str | Method = "mrd"
    weights: Weights = "precision"
    rule: Rule = "mv"

    _name = "wmv"

    def _title(self) -> str:
        return f"w{self.rule}"

    def _check_options(self) -> None:
        super()._check_options()
        require_choice("weights", self.weights, WEIGHTS)
        require_choice("rule", self.rule, RULES)
        self._base()._check_options()

    def _base(self) -> Method:
        from crowdvote._model.registry import make_method  # which lists this class too

        return self.base if isinstance(self.base, Method) else make_method(self.base, ties=self.ties, seed=self.seed)

    def _learn(self, crowd: Crowd) -> Learned:
        base = self._base()
        first_stage = base._learn(crowd)
        learned = self._learn_from(base._scorer(all_seen(first_stage, crowd.pairs), crowd.pairs), crowd)
        return learned | {name: first_stage[name] for name in ("history", "converged") if name in first_stage}

    def _learn_from(self, first_stage: Scorer, crowd: Crowd) -> Learned:
        base, pairs = self._base(), crowd.pairs
        counts = crowd.total(partial(_count_agreement, scorer=first_stage, ties=base.ties, seed=base.seed))["counts"]
        learned = estimate_weights(self.weights, counts, pairs)
        weights = _pair_weights(all_seen(learned, pairs), pairs)
        return learned | {"mean_shares": crowd.total(partial(_sum_shares, weights=weights))["shares"] / crowd.n_items}

    def _scorer(self, learned: Learned, pairs: Pairs) -> Scorer:
        weights = _pair_weights(learned, pairs)
        return partial(_score, weights=weights, rule=self.rule, mean_shares=learned["mean_shares"])
