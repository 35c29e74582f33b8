"""Weighted voting: Eqs. 6 and 7, and the distance rules on weighted votes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from crowdvote._core.arrays import Array, column_sum, leaders, normalised, one_hot, ratio, row_sum
from crowdvote._core.errors import require_choice
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.parameters import (
    Parameters,
    PerAnnotator,
    PerClass,
    PerPair,
)
from crowdvote._methods.rules import RULES, Rule, apply_rule
from crowdvote._model.method import Method
from crowdvote._model.registry import make_method
from crowdvote._results.decision import Ties, choose

Weights = Literal["precision", "recall", "row", "accuracy"]
WEIGHTS = ("precision", "recall", "row", "accuracy")


def _count_agreement(block: Block, scorer: Scorer, ties: Ties, seed: int) -> Statistics:
    scores = block.with_gold(scorer(block)[0])
    if ties == "abstain":
        labels = normalised(leaders(scores).astype(float))
    else:
        labels = one_hot(choose(scores, block.keys.take, ties, seed)[0], scores.shape[1])
    return {"counts": block.scatter(labels)}


class VoteWeights(Parameters):
    """Weights are per pair (a number or a row over the classes), or else per annotator."""

    pair_weight: PerPair | None = None
    annotator_weight: PerAnnotator | None = None
    average: PerClass  # the crowd's, by label
    mean_shares: PerClass | None = None


def estimate_weights(rule: Weights, counts: Array, pairs: Pairs) -> VoteWeights:
    """Weights from pairs x classes: how often each pair's vote fell on an item of each first-stage class."""
    votes, agreed = row_sum(counts), pairs.own_label(counts)
    overall = agreed.sum() / votes.sum()
    if rule == "row":
        average = ratio(pairs.by_label(counts), pairs.by_label(votes)[:, None], np.eye(pairs.n_classes))
        return VoteWeights(pair_weight=normalised(counts), average=average)
    if rule == "accuracy":
        accuracy = ratio(pairs.by_annotator(agreed), pairs.by_annotator(votes))
        return VoteWeights(annotator_weight=accuracy, average=np.full(pairs.n_classes, overall))
    if rule == "precision":
        chances, crowd_chances = votes, pairs.by_label(votes)
    else:
        chances, crowd_chances = pairs.by_annotator(counts)[pairs.annotator, pairs.label], column_sum(counts)
    return VoteWeights(
        pair_weight=ratio(agreed, chances), average=ratio(pairs.by_label(agreed), crowd_chances, overall)
    )


def _pair_weights(learned: VoteWeights, pairs: Pairs) -> Array:
    if learned.pair_weight is not None:
        weights, unseen = learned.pair_weight.copy(), pairs.new_pairs
    else:
        weights, unseen = np.asarray(learned.annotator_weight)[pairs.annotator], pairs.by_new_annotator
    if unseen is not None:
        weights[unseen] = learned.average[pairs.label[unseen]]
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
    """Vote again, weighing each annotator by agreement with the labels of another method.

    An item whose voters all weigh 0 gets a plain vote. Probabilities are shares of the weighted votes. From
    Hernández-González, Inza and Lozano (2019).

    Parameters
    ----------
    base : str or Method, default "mrd"
        The method that gives the first labels. If it is an object, its options can be set as `base__max_iter`.
    weights : {"precision", "recall", "row", "accuracy"}, default "precision"
        A weight is per annotator and label for "precision" (Eq. 7) and "recall" (Algorithm 5), a row over all classes
        for "row" (the paper's Table 3), and one number per annotator for "accuracy". With base "mv", "accuracy" is the
        method named "wawa".
    rule : {"mv", "md", "mrd"}, default "mv"
        What is applied to the weighted shares. "mv" is Eq. 6.
    ties : {"random", "first", "abstain"}, default "random"
        How a tie ends: by a stable function of `seed` and the item's id, with the first class, or with no label.
    seed : int, default 0
        Decides random ties.

    Attributes
    ----------
    classes_, class_shares_
        After a fit: the classes, and the estimated share of the items in each.
    n_iter_, converged_, history_
        Those of the base's fit.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> cv.WeightedVote(base="mv", weights="accuracy").fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    base: str | Method = "mrd"
    weights: Weights = "precision"
    rule: Rule = "mv"

    Learned = VoteWeights

    def _title(self) -> str:
        return f"w{self.rule}" if self.registered_as in ("wmv", "wawa") else super()._title()

    def check_options(self) -> None:
        super().check_options()
        require_choice("weights", self.weights, WEIGHTS)
        require_choice("rule", self.rule, RULES)
        self._base().check_options()

    @property
    def runs_fixed_iterations(self) -> bool:
        return self._base().runs_fixed_iterations

    def _base(self) -> Method:
        return self.base if isinstance(self.base, Method) else make_method(self.base, ties=self.ties, seed=self.seed)

    @property
    def weighs_costs(self) -> bool:
        return self.rule == "mv"

    def learn(self, crowd: Crowd) -> VoteWeights:
        base, pairs = self._base(), crowd.pairs
        first = base.learn(crowd)
        total = crowd.total(partial(_count_agreement, scorer=base.scorer(first, pairs), ties=base.ties, seed=base.seed))
        learned = estimate_weights(self.weights, total["counts"], pairs)
        shares = crowd.total(partial(_sum_shares, weights=_pair_weights(learned, pairs)))["shares"] / crowd.n_items
        return replace(learned, mean_shares=shares, history=first.history, converged=first.converged)

    def scorer(self, learned: VoteWeights, pairs: Pairs) -> Scorer:
        weights = _pair_weights(learned, pairs)
        return partial(_score, weights=weights, rule=self.rule, mean_shares=np.asarray(learned.mean_shares))


@dataclass(kw_only=True, eq=False)
class Wawa(WeightedVote):
    """Worker agreement with aggregate: each vote weighs its annotator's agreement with majority vote."""

    base: str | Method = "mv"
    weights: Weights = "accuracy"

    def _title(self) -> str:
        return "wawa" if (self.base, self.weights, self.rule) == ("mv", "accuracy", "mv") else super()._title()
