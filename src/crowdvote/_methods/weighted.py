"""Weighted voting: Eqs. 6 and 7, and the distance rules on weighted votes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, column_sum, leaders, normalised, one_hot, ratio, row_sum
from crowdvote._core.errors import require_choice
from crowdvote._engine.blocks import Block, CellScorer, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.parameters import (
    Parameters,
    PerAnnotator,
    PerClass,
    PerPair,
)
from crowdvote._methods.rules import RULES, Rule, apply_rule, apply_rule_to_cells
from crowdvote._model.method import Method
from crowdvote._model.registry import make_method
from crowdvote._model.results.by_cells import label_matrix
from crowdvote._model.results.decision import Ties, choose

Weights = Literal["precision", "recall", "row", "accuracy"]
WEIGHTS = ("precision", "recall", "row", "accuracy")


def _count_agreement(block: Block, scorer: Scorer, ties: Ties, seed: int) -> Statistics:
    scores = block.with_gold(scorer(block)[0])
    if ties == "abstain":
        labels = normalised(leaders(scores).astype(float))
    else:
        labels = one_hot(choose(scores, block.keys.take, ties, seed)[0], scores.shape[1])
    return {"counts": block.scatter(labels)}


def _count_by_cells(block: Block, scorer: CellScorer, ties: Ties, seed: int) -> Statistics:
    return {"counts": block.matrix.T @ label_matrix(block, scorer, ties, seed)}


class VoteWeights(Parameters):
    """Weights are per pair (a number or a row over the classes), or else per annotator."""

    pair_weight: PerPair | None = None
    annotator_weight: PerAnnotator | None = None
    average: PerClass  # the crowd's, by label
    mean_shares: PerClass | None = None


def estimate_weights(rule: Weights, counts: Any, pairs: Pairs) -> VoteWeights:
    """Weights from pairs x classes: how often each pair's vote fell on an item of each first-stage class.

    The counts may be sparse, except for the rule "row".
    """
    votes, agreed = counts.sum(axis=1), pairs.own_label(counts)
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
        by_annotator = sparse.csc_array((np.ones(len(pairs)), pairs.annotator, np.arange(len(pairs) + 1))) @ counts
        chances, crowd_chances = by_annotator[pairs.annotator, pairs.label], counts.sum(axis=0)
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


def _weighted_cells(block: Block, weights: Array) -> Array:
    cells = block.cells
    totals = cells.of_weights(weights.take(block.vote_pairs))
    return cells.normalised(np.where(cells.by_row(totals).take(cells.row) == 0, cells.votes, totals))


def _score_cells(block: Block, weights: Array, rule: Rule, mean_shares: Array) -> tuple[Array, Array]:
    shares = _weighted_cells(block, weights)
    return apply_rule_to_cells(rule, block.cells, shares, mean_shares), shares


def _sum_cell_shares(block: Block, weights: Array) -> Statistics:
    return {"shares": block.cells.by_class(_weighted_cells(block, weights))}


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
        by_cell = None if self.weights == "row" else base.cell_scorer(first, pairs)
        if by_cell is None:
            count, add = partial(_count_agreement, scorer=base.scorer(first, pairs)), _sum_shares
        else:
            count, add, crowd = partial(_count_by_cells, scorer=by_cell), _sum_cell_shares, crowd.in_whole_blocks()
        counts = crowd.total(partial(count, ties=base.ties, seed=base.seed))["counts"]
        learned = estimate_weights(self.weights, counts if by_cell is None else sparse.csr_array(counts), pairs)
        shares = crowd.total(partial(add, weights=_pair_weights(learned, pairs)))["shares"] / crowd.n_items
        return replace(learned, mean_shares=shares, history=first.history, converged=first.converged)

    def scorer(self, learned: VoteWeights, pairs: Pairs) -> Scorer:
        weights = _pair_weights(learned, pairs)
        return partial(_score, weights=weights, rule=self.rule, mean_shares=np.asarray(learned.mean_shares))

    def cell_scorer(self, learned: VoteWeights, pairs: Pairs) -> CellScorer | None:
        if not pairs.has_many_classes or (weights := _pair_weights(learned, pairs)).ndim == 2:
            return None
        return partial(_score_cells, weights=weights, rule=self.rule, mean_shares=np.asarray(learned.mean_shares))

    def dense_values(self, crowd: Crowd) -> float:
        is_sparse = self.weights != "row" and self._base().registered_as in ("auto", *RULES)
        return self._base().dense_values(crowd) + (0 if is_sparse else 4 * len(crowd.pairs) * len(crowd.classes))


@dataclass(kw_only=True, eq=False)
class Wawa(WeightedVote):
    """Worker agreement with aggregate: each vote weighs its annotator's agreement with majority vote."""

    base: str | Method = "mv"
    weights: Weights = "accuracy"

    def _title(self) -> str:
        return "wawa" if (self.base, self.weights, self.rule) == ("mv", "accuracy", "mv") else super()._title()
