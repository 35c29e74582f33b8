"""The labels held against the gold, each by a fit that was not shown it. Only the known items leave their parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil
from typing import NamedTuple

import numpy as np

from crowdvote._analysis.diagnostics.measured import Commonest, commonest_answer
from crowdvote._analysis.estimating.standing import blind_outcome, share_of_rest, weigh_gold
from crowdvote._analysis.planning.forecast import Forecast
from crowdvote._core.arrays import Array, positions_in, ratio, wilson_interval
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import InputError, quietly
from crowdvote._engine.blocks import CellScorer, Scorer
from crowdvote._engine.crowd import Found, Part
from crowdvote._engine.fitting.classes import ClassFit
from crowdvote._engine.fitting.correction import FOLDS
from crowdvote._engine.fitting.signs import LEAST_GOLD, warning_about_gold
from crowdvote._methods.auto.method import Auto
from crowdvote._model.algorithm import unfitted
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.decision import Decisions
from crowdvote._model.results.outcome import Outcome, in_each_part
from crowdvote._votes.gold_design import WEIGHTED, GoldDraw
from crowdvote._votes.subsets import known_items, votes_per_item
from crowdvote._votes.votes import Votes

_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float | None = None
    high: float | None = None
    gold_items: int = 0


def _hiding(votes: Votes, keys: Array) -> Votes:
    return replace(votes, gold=np.where(np.isin(votes.item.ids.keys, keys), MISSING, np.asarray(votes.gold)))


def _without_reviews(votes: Votes) -> Votes:
    return replace(votes, gold=np.where(votes.sampled_items(), np.asarray(votes.gold), MISSING), reviewed=None)


def labelled_again(outcome: Outcome, change: Callable[[Votes], Votes], refit: bool = True) -> Outcome:
    """The same items with other gold, labelled as the outcome was."""
    label = unfitted(outcome.model).fit_predict if refit and outcome.fitted_here else outcome.model.predict
    with quietly():
        return outcome_of(label(outcome.crowd.changed(change), costs=outcome.given_costs))


def _decided(outcome: Outcome, keys: Array) -> tuple[Array, Array]:
    """These items' labels and confidences."""

    def pick(decisions: Decisions) -> tuple[Array, Array, Array]:
        rows = np.flatnonzero(np.isin(decisions.items.keys, keys))
        return decisions.items.keys[rows], decisions.label[rows], decisions.confidence[rows]

    found, labels, confidence = map(np.concatenate, zip(*outcome.decided.each(pick), strict=True))
    return labels[rows := positions_in(found, keys)], np.nan_to_num(confidence[rows])


def _held_out(outcome: Outcome, keys: Array) -> tuple[Array, Array]:
    """The same for gold items, from fits that were not shown them."""
    model, learned = outcome.model, outcome.model.fitted_.learned
    labels, confidence = np.full(len(keys), MISSING), np.ones(len(keys))
    is_own_fit = outcome.fitted_here and outcome.costs is None and isinstance(learned, ClassFit)
    if is_own_fit and (found := learned.held_out(outcome.crowd, model.goal == "balanced")):
        rows = positions_in(keys, found[0])
        labels[rows], confidence[rows] = found[1:]
        return labels, confidence
    order, folds = np.argsort(keys), FOLDS if outcome.fitted_here else 1
    for rows in (order[fold::folds] for fold in range(folds)):
        labels[rows], confidence[rows] = _decided(
            labelled_again(outcome, partial(_hiding, keys=keys[rows])), keys[rows]
        )
    return labels, confidence


def _own_chances(_: Part, decisions: Decisions) -> Array:
    return np.nan_to_num(decisions.confidence)


def _judged_chances(part: Part, decisions: Decisions, scorer: Scorer, by_cell: CellScorer | None) -> Array:
    chances, labels = np.zeros(len(decisions.items)), decisions.label
    for block in part.blocks if by_cell is None else part.whole_blocks:
        own = labels[block.items]
        if by_cell is None:
            chances[block.items] = scorer(block)[1][np.arange(len(block)), own] * (own != MISSING)
        else:
            chances[block.items] = block.cells.by_row(by_cell(block)[1] * (block.cells.label == own[block.cells.row]))
    return chances if part.gold is None else np.where(part.gold == MISSING, chances, 1.0)


class _Doubts(NamedTuple):
    """The labels' chances before the reviews."""

    keys: Array  # of the reviewed items, and of the most doubtful that are still open
    chances: Array
    open_total: Array  # the sum over all open items, from each part


def _doubts(part: Part, decisions: Decisions, chances_of: Callable[..., Array], reviewed: Array) -> _Doubts:
    chances, keys = chances_of(part, decisions), decisions.items.keys
    is_reviewed = np.isin(keys, reviewed)
    is_open = np.flatnonzero((decisions.votes > 0) & (np.asarray(part.gold) == MISSING) & ~is_reviewed)
    enough = ceil(len(reviewed) * (1 / _NEARLY_ALL - 1)) + 1  # so many show where the reviews end
    rows = np.append(np.flatnonzero(is_reviewed), is_open[np.argsort(chances[is_open])[:enough]])
    return _Doubts(keys[rows], chances[rows].round(9), np.array([chances[is_open].sum()]))


def _reviewed_up_to(chances: Array, is_reviewed: Array) -> float:
    """The chance below which nearly all of these items were reviewed."""
    levels, places = np.unique(chances, return_inverse=True)
    lead = np.cumsum(np.append(0, np.bincount(places, is_reviewed - _NEARLY_ALL)))
    return float(np.append(levels, np.inf)[lead.round(9).argmax()])


class GoldCheck:
    """Arrays have a value for each of the `known` items, or for each of the gold `sample` among them."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.crowd = outcome, outcome.crowd

    @cached_property
    def known(self) -> Votes:
        return self.crowd.gathered(known_items)

    @cached_property
    def _is_voted(self) -> Array:
        return votes_per_item(self.known) > 0

    @cached_property
    def sample(self) -> Array:
        return np.flatnonzero(self.known.sampled_items() & self._is_voted)

    @cached_property
    def _reviewed(self) -> Array:
        return np.flatnonzero(~self.known.sampled_items() & self._is_voted)

    def keys(self, rows: Array) -> Array:
        return np.asarray(self.known.item.ids.keys[rows])

    def truth(self, rows: Array) -> Array:
        return np.asarray(np.asarray(self.known.gold)[rows])

    @property
    def _n_open(self) -> int:
        """The items with votes that nothing fixes."""
        return self.crowd.n_items - int(self._is_voted.sum())

    @cached_property
    def _auto(self) -> Outcome:
        if isinstance(self.outcome.model, Auto):
            return self.outcome
        with quietly():
            return outcome_of(Auto().fit_predict(self.crowd))  # with any item priors

    @cached_property
    def _blind(self) -> Outcome | None:
        return None if self.crowd.gold_draw is None else blind_outcome(self.outcome.judged_crowd)

    def in_each_part(self, function: Callable[..., Found]) -> list[Found]:
        """The function is given the part, its decisions, and `chances_of`. `auto` judges other methods' labels."""
        chances_of: Callable[..., Array] = _own_chances
        if self._auto is not self.outcome:
            model = self._auto.model
            scorer = model.fitted_.scorer_for(self.crowd, model.scorer)
            by_cell = model.fitted_.cell_scorer_for(self.crowd, model.cell_scorer)
            chances_of = partial(_judged_chances, scorer=scorer, by_cell=by_cell)
        return in_each_part([self.outcome], partial(function, chances_of=chances_of))

    @cached_property
    def unseen(self) -> tuple[Array, Array]:
        """The sample's labels and confidences, as if each were not gold."""
        return _held_out(self.outcome, self.keys(self.sample))

    @cached_property
    def unseen_chances(self) -> Array:
        """Of those labels. One that is not auto's gets the most that is left."""
        labels, confidence = (
            self.unseen if self._auto is self.outcome else _held_out(self._auto, self.keys(self.sample))
        )
        return np.where(labels == self.unseen[0], confidence, np.minimum(confidence, 1 - confidence))

    @cached_property
    def _before_reviews(self) -> tuple[Array, _Doubts]:
        """The sample's chances, and the other items'."""
        before = GoldCheck(labelled_again(self.outcome, _without_reviews))
        parts = before.in_each_part(partial(_doubts, reviewed=self.keys(self._reviewed)))
        return before.unseen_chances, _Doubts(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def _is_right(self) -> Array:
        """Of the crowd's own labels."""
        is_right, sample, reviewed = np.zeros(self.known.n_items, bool), self.sample, self._reviewed
        is_right[sample] = self.unseen[0] == self.truth(sample)
        if len(reviewed):
            unfixed = labelled_again(self.outcome, _without_reviews, refit=False)
            is_right[reviewed] = _decided(unfixed, self.keys(reviewed))[0] == self.truth(reviewed)
        return is_right

    def _share_of_rest(self, left_out: Array) -> Array:
        """Of the items that have votes, but for those with these keys."""
        strays = len(np.setdiff1d(left_out, self.known.item.ids.keys))
        return share_of_rest(self.known, self._is_right, self._blind, self._n_open - strays, left_out)

    @cached_property
    def _cleared(self) -> Array:
        """The keys of the doubtful items that reviews have since cleared. Gold among them says nothing of the rest."""
        none = np.empty(0, np.uint64)
        if not len(self._reviewed) or not self._n_open:
            return none
        of_gold, doubts = self._before_reviews
        is_reviewed = np.isin(doubts.keys, self.keys(self._reviewed))
        limit = _reviewed_up_to(doubts.chances, is_reviewed)
        is_doubtful, is_gold_doubtful = doubts.chances < limit, of_gold.round(9) < limit
        if (~is_gold_doubtful).sum() < LEAST_GOLD or (is_doubtful & ~is_reviewed).sum() == self._n_open:
            return none
        keys = np.append(doubts.keys[is_doubtful], self.keys(self.sample[is_gold_doubtful]))
        return none if np.isnan(self._share_of_rest(keys)[0]) else keys

    def _share_after_reviews(self) -> Array:
        """The share of right labels on the open items, and its interval.

        The gold stands for the items that are not `_cleared`. If it was drawn before the reviews, the wrong labels
        that they found are no longer there. If it was drawn after, it never counted them. The interval fits both.
        """
        (of_gold, doubts), cleared, reviewed = self._before_reviews, self._cleared, self.keys(self._reviewed)
        is_right, is_beyond = self._is_right[self._reviewed], np.isin(reviewed, cleared)
        strays = len(np.setdiff1d(cleared, self.known.item.ids.keys))
        left, after = self._n_open - strays, self._share_of_rest(cleared)
        before = np.clip(ratio(after * (left + (~is_beyond).sum()) - is_right[~is_beyond].sum(), left), 0, 1)
        # Gold that came first is as doubtful as all the items. Later gold is like those that the reviews left.
        of_open, of_reviewed = doubts.open_total.sum(), doubts.chances[np.isin(doubts.keys, reviewed)].sum()
        of_all, of_left = (of_open + of_reviewed) / (self._n_open + len(reviewed)), of_open / self._n_open
        likelier = after if abs(of_gold.mean() - of_left) < abs(of_gold.mean() - of_all) else before
        shares = np.array([likelier[0], min(before[1], after[1]), max(before[2], after[2])])
        of_strays = np.array([ratio(is_right[is_beyond].sum(), is_beyond.sum()), 0, 1])
        return np.asarray((shares * left + of_strays * strays) / self._n_open)

    @cached_property
    def measured(self) -> Accuracy | None:
        """Of the labels that neither gold nor a review fixes, or of further items if there are none."""
        if self.crowd.gold_items < LEAST_GOLD or len(self.sample) < LEAST_GOLD or warning_about_gold(self.crowd):
            return None
        if len(self.sample) == self.crowd.n_items:
            share = self._is_right[self.sample].mean()
            low, high = wilson_interval(np.array(share), np.array(len(self.sample)))
        elif len(self._reviewed) and self._n_open:
            share, low, high = self._share_after_reviews()
        else:
            share, low, high = self._share_of_rest(self._cleared)
        return None if np.isnan(share) else Accuracy(float(share), float(low), float(high), len(self.sample))

    def _weights(self, refusal: str) -> Array:
        return weigh_gold(self.known, self._blind or self.outcome, refusal)[0]  # only a design reads the fit

    @cached_property
    def standing(self) -> tuple[Array, Array]:
        """Which of the sample stand for the open items, and their weights."""
        rows = np.flatnonzero(~np.isin(self.keys(self.sample), self._cleared))
        try:
            return rows, np.ones(len(rows)) if self._blind is None else self._weights("")[self.sample[rows]]
        except InputError:  # it was measured all the same, so every item is gold
            return rows, np.ones(len(rows))

    @cached_property
    def commonest(self) -> Commonest | None:
        if self.measured is None:
            return None
        rows, weights = self.standing
        return commonest_answer(self.unseen[0][rows], self.truth(self.sample[rows]), weights, self.known.n_classes)

    @cached_property
    def forecast(self) -> Forecast:
        if self.measured is None:
            return Forecast(self.outcome)
        order = np.argsort(self.known.item.ids.keys)
        draw = GoldDraw(WEIGHTED, self.keys(order), self._weights("There is no forecast")[order])
        return Forecast(self.outcome, self.measured.value, draw)
