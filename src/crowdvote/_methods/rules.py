"""The paper's three rules on vote shares: Eqs. 1, 3 and 4."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal, cast

import numpy as np

from crowdvote._core.arrays import TOLERANCE, Array, column_sum, ratio, row_max
from crowdvote._engine.blocks import Block, CellScorer, Pairs, Scorer
from crowdvote._engine.cells import Cells
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.parameters import (
    Parameters,
    PerClass,
)
from crowdvote._model.method import Method
from crowdvote._model.results.by_cells import decide_by_cell_count
from crowdvote._model.results.decision import Decider, decide_by_count

Rule = Literal["mv", "md", "mrd"]
RULES: tuple[Rule, ...] = ("mv", "md", "mrd")


def apply_rule(rule: Rule, shares: Array, mean_shares: Array) -> Array:
    """items x classes of scores. A class with no votes never wins."""
    if rule == "mv":
        return shares
    distance = shares - mean_shares
    scores = distance if rule == "md" else ratio(shares, mean_shares)
    # An item exactly at the mean, as a lone item is, would tie in every class: its own votes decide.
    at_mean = row_max(distance) < TOLERANCE
    if rule == "mrd" and not mean_shares.all():  # so do they where a class that the fit never saw leads
        at_mean |= mean_shares[shares.argmax(axis=1)] == 0
    scores[at_mean] = shares[at_mean]
    return scores


def apply_rule_to_cells(rule: Rule, cells: Cells, shares: Array, mean_shares: Array) -> Array:
    """The same scores, for the classes that have votes."""
    if rule == "mv":
        return shares
    means = mean_shares.take(cells.label)
    at_mean = cells.row_max(shares - means) < TOLERANCE
    if rule == "mrd" and not mean_shares.all():
        at_mean |= means[cells.first(shares == cells.row_max(shares).take(cells.row))] == 0
    return np.where(at_mean.take(cells.row), shares, shares - means if rule == "md" else ratio(shares, means))


def _sum_shares(block: Block) -> Statistics:
    is_wide = block.pairs.has_many_classes
    return {"shares": block.cells.by_class(block.cells.shares) if is_wide else column_sum(block.shares())}


def _score_cells(block: Block, rule: Rule, mean_shares: Array) -> tuple[Array, Array]:
    return apply_rule_to_cells(rule, block.cells, block.cells.shares, mean_shares), block.cells.shares


def _score(block: Block, rule: Rule, mean_shares: Array) -> tuple[Array, Array]:
    shares = block.shares()
    return apply_rule(rule, shares, mean_shares), shares


@dataclass(kw_only=True, eq=False)
class MajorityVote(Method):
    """The class with the most votes (Eq. 1). Probabilities are vote shares.

    Parameters
    ----------
    ties : {"random", "first", "abstain"}, default "random"
        How a tie ends: by a stable function of `seed` and the item's id, with the first class, or with no label.
    seed : int, default 0
        Decides random ties.

    Attributes
    ----------
    classes_, class_shares_
        After a fit: the classes, and the estimated share of the items in each.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_counts({"item": ["a", "b", "c"], "cat": [3, 1, 2], "dog": [1, 3, 2]})
    >>> cv.MajorityVote(ties="abstain").fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog', 'c': None}
    """

    needs_annotators = False

    def learn(self, crowd: Crowd) -> Parameters:
        return Parameters()

    def scorer(self, learned: Parameters, pairs: Pairs) -> Scorer:
        return partial(_score, rule="mv", mean_shares=np.empty(0))

    def cell_scorer(self, learned: Parameters, pairs: Pairs) -> CellScorer | None:
        return partial(_score_cells, rule="mv", mean_shares=np.empty(0)) if pairs.has_many_classes else None

    def _decider(self, crowd: Crowd) -> Decider:
        return partial(
            decide_by_cell_count if crowd.pairs.has_many_classes else decide_by_count, ties=self.ties, seed=self.seed
        )


class MeanShares(Parameters):
    mean_shares: PerClass


@dataclass(kw_only=True, eq=False)
class _DistanceRule(Method):
    _rule: ClassVar[Rule]
    Learned = MeanShares
    needs_annotators = False

    def learn(self, crowd: Crowd) -> MeanShares:
        return MeanShares(mean_shares=crowd.in_whole_blocks().total(_sum_shares)["shares"] / crowd.n_items)

    def scorer(self, learned: MeanShares, pairs: Pairs) -> Scorer:
        return partial(_score, rule=self._rule, mean_shares=learned.mean_shares)

    def cell_scorer(self, learned: MeanShares, pairs: Pairs) -> CellScorer | None:
        return (
            partial(_score_cells, rule=self._rule, mean_shares=learned.mean_shares) if pairs.has_many_classes else None
        )

    @property
    def weighs_costs(self) -> bool:
        return False

    @property
    def mean_shares_(self) -> Array:
        """Each class's mean share of an item's votes."""
        return cast(MeanShares, self._fitted.learned).mean_shares.copy()


@dataclass(kw_only=True, eq=False)
class MaxDistance(_DistanceRule):
    """The class whose share of the item's votes most exceeds its mean share over all items (Eq. 3).

    From Hernández-González, Inza and Lozano (2019). Probabilities are vote shares.

    Parameters
    ----------
    ties : {"random", "first", "abstain"}, default "random"
        How a tie ends: by a stable function of `seed` and the item's id, with the first class, or with no label.
    seed : int, default 0
        Decides random ties.

    Attributes
    ----------
    classes_, class_shares_
        After a fit: the classes, and the estimated share of the items in each.
    mean_shares_ : ndarray
        Each class's mean share of an item's votes.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    This crowd mostly says "no", so two votes in five are enough for "yes".

    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_counts({"item": ["a", "b", "c"], "no": [5, 5, 3], "yes": [0, 0, 2]})
    >>> cv.MaxDistance().fit_predict(votes).labels_by_item()
    {'a': 'no', 'b': 'no', 'c': 'yes'}
    """

    _rule = "md"


@dataclass(kw_only=True, eq=False)
class MaxRelativeDistance(_DistanceRule):
    """The class whose share of the item's votes is the largest multiple of its mean share (Eq. 4).

    From Hernández-González, Inza and Lozano (2019). Probabilities are vote shares.

    Parameters
    ----------
    ties : {"random", "first", "abstain"}, default "random"
        How a tie ends: by a stable function of `seed` and the item's id, with the first class, or with no label.
    seed : int, default 0
        Decides random ties.

    Attributes
    ----------
    classes_, class_shares_
        After a fit: the classes, and the estimated share of the items in each.
    mean_shares_ : ndarray
        Each class's mean share of an item's votes.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    This crowd mostly says "no", so two votes in five are enough for "yes".

    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_counts({"item": ["a", "b", "c"], "no": [5, 5, 3], "yes": [0, 0, 2]})
    >>> cv.MaxRelativeDistance().fit(votes).mean_shares_.round(2).tolist()
    [0.87, 0.13]
    >>> cv.MaxRelativeDistance().fit_predict(votes).labels_by_item()
    {'a': 'no', 'b': 'no', 'c': 'yes'}
    """

    _rule = "mrd"
