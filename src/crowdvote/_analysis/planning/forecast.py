"""What more votes per item would do for a method's labels, judged by what hiding votes does to them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from crowdvote._core.arrays import Array, positions_in, ratio
from crowdvote._core.errors import counted, quietly
from crowdvote._core.options import given
from crowdvote._engine.blocks import Block
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.gold import without_answers
from crowdvote._votes.gold_design import GoldDraw
from crowdvote._votes.subsets import of_rows, votes_per_item
from crowdvote._votes.votes import Votes

# benchmarks/forecast.py scores these on families of real sets that did not choose them.
# They weigh what halving the votes does: the share of labels changed, times the accuracy, and the loss on the gold.
_CHANGE_WEIGHT, _LOSS_WEIGHT = 0.58, 0.13
_USUAL_ACCURACY = 0.7  # stands in for the gold, in the gain only
REACH = 4  # times today's votes: as far as the forecast has been tested
_MOST_ITEMS, _DRAWS = 3000, 4


def _count_sizes(block: Block) -> Counter[int]:
    return Counter(dict(zip(*np.unique(block.sizes, return_counts=True), strict=True)))


def _first_keys(block: Block) -> tuple[Array, Array]:
    """Of the items that were not reviewed, and of all. A block's keys rise."""
    unreviewed = block.keys if block.reviewed is None else block.keys[~block.reviewed]
    return unreviewed[:_MOST_ITEMS], block.keys[:_MOST_ITEMS]


@dataclass(frozen=True, eq=False)
class Forecast:
    """Accuracy is taken to be linear in 1 / votes. The gold sets its level, and hiding votes shows its slope."""

    outcome: Outcome
    accuracy: float = np.nan  # today's, if gold measures it
    draw: GoldDraw | None = None  # then how many items each gold item stands for

    @property
    def is_measured(self) -> bool:
        return self.draw is not None

    @cached_property
    def votes(self) -> int:
        """Per item, today: the median."""
        counts = sum(self.outcome.crowd.in_whole_blocks().each(_count_sizes), Counter[int]())
        sizes, items = np.array(sorted(counts.items())).T
        middle = np.searchsorted(items.cumsum(), [(items.sum() - 1) // 2, items.sum() // 2], side="right")
        return round(float(sizes[middle].mean()))

    @property
    def furthest(self) -> int:
        """A lone vote cannot be thinned, so it shows nothing of a second."""
        return REACH * self.votes if self.votes > 1 else 1

    @cached_property
    def _keys(self) -> Array:
        """A sample of the voted items. No vote can change a reviewed label, so those count only if all are."""
        found = self.outcome.crowd.in_whole_blocks().each(_first_keys)
        unreviewed, every = map(np.concatenate, zip(*found, strict=True))
        return np.sort(unreviewed if len(unreviewed) else every)[:_MOST_ITEMS]

    @cached_property
    def _sample(self) -> Votes:
        """The votes on those items and on the gold, item by item, in an order that the input's does not change."""
        keys = self._keys
        votes = self.outcome.crowd.gathered(lambda votes: votes.sampled_items() | np.isin(votes.item.ids.keys, keys))
        return of_rows(votes, np.lexsort((votes.label.codes, votes.annotator.codes, votes.item.keys())))

    @cached_property
    def _items(self) -> Array:
        return positions_in(self._sample.item.ids.keys, self._keys)

    @cached_property
    def _sizes(self) -> Array:
        return votes_per_item(self._sample)

    @cached_property
    def _priors(self) -> Array | None:
        if not self.outcome.crowd.has_priors:
            return None
        keys = self._sample.item.ids.keys
        voted = self.outcome.crowd.block_of(lambda block: np.isin(block.keys, keys))
        return np.asarray(np.asarray(voted.priors)[positions_in(voted.keys, keys)])

    def _labels_from(self, votes: Votes) -> Array:
        """By the same fit."""
        crowd = LocalCrowd(without_answers(votes), self._priors, self.outcome.crowd.pairs.families)
        with quietly():
            return outcome_of(
                self.outcome.model.predict(crowd, **given(costs=self.outcome.given_costs))
            ).decisions.label

    @cached_property
    def _labels(self) -> Array:
        return self._labels_from(self._sample)

    def _thinned(self, kept: Array) -> Array:
        """draws x items: the labels when each item keeps that many of its votes."""
        item, rng = self._sample.item.codes, np.random.default_rng(0)
        group = np.cumsum(np.diff(item, prepend=item[0]) != 0)
        is_kept = np.arange(len(item)) - np.searchsorted(group, group) < kept[item]
        orders = (np.lexsort((rng.random(len(item)), group)) for _ in range(_DRAWS))
        return np.array([self._labels_from(of_rows(self._sample, order[is_kept])) for order in orders])

    @cached_property
    def _half(self) -> Array:
        return np.asarray(np.maximum(self._sizes // 2, 1))

    @cached_property
    def _halved(self) -> Array:
        return self._thinned(self._half)

    @cached_property
    def _by_votes(self) -> dict[int, Array]:
        """The labels with one vote, with half the votes and with all."""
        one = {1: self._thinned(np.ones_like(self._half))} if self.votes // 2 > 1 else {}
        return one | ({self.votes // 2: self._halved} if self.votes > 1 else {}) | {self.votes: self._labels[None]}

    def _share_changed(self, labels: Array) -> float:
        return float((labels != self._labels)[:, self._items].mean())

    @property
    def changed(self) -> dict[int, float]:
        """By votes per item: the share of the labels that differ from today's."""
        return {votes: self._share_changed(labels) for votes, labels in self._by_votes.items()}

    @cached_property
    def _gold(self) -> tuple[Array, Array, Array]:
        """The gold items, their classes and their weights."""
        sample, items = self._sample, np.flatnonzero(self._sample.sampled_items())
        return items, np.asarray(sample.gold)[items], cast(GoldDraw, self.draw).weights_of(sample.item.ids.keys[items])

    @property
    def class_sizes(self) -> Array:
        """As the gold measures them."""
        return np.bincount(*self._gold[1:], self._sample.n_classes)

    def _loss(self, labels: Array) -> float:
        """In accuracy on the gold, against the labels from all votes."""
        items, gold, weights = self._gold
        return float(
            np.average((self._labels[items] == gold) - (labels[:, items] == gold).mean(axis=0), weights=weights)
        )

    @cached_property
    def measured(self) -> dict[int, float]:
        """By votes per item: today's accuracy, less what the gold items lose when votes are hidden."""
        return {n: float(np.clip(self.accuracy - self._loss(labels), 0, 1)) for n, labels in self._by_votes.items()}

    @cached_property
    def slope(self) -> float:
        """An item's chance of a right label rises by this times the fall in 1 / votes."""
        if self.votes == 1:
            return np.nan
        span = np.mean(1 / self._half[self._items] - 1 / self._sizes[self._items])
        accuracy, loss = (self.accuracy, self._loss(self._halved)) if self.is_measured else (_USUAL_ACCURACY, 0)
        rise = _CHANGE_WEIGHT * accuracy * self._share_changed(self._halved) + _LOSS_WEIGHT * loss
        return float(np.clip(ratio(np.array(rise), span), 0, (1 - accuracy) * self.votes))

    def gain(self, votes: float) -> float:
        """In accuracy, from today's votes per item to more. They may be infinite."""
        return self.slope * (1 / self.votes - 1 / votes)

    def accuracy_with(self, votes: float) -> float:
        """NaN without gold."""
        if not self.is_measured or votes == self.votes:
            return self.accuracy
        if votes > self.votes:
            return self.accuracy + self.gain(votes)
        return float(np.interp(-1 / votes, [-1 / n for n in self.measured], list(self.measured.values())))

    def advice(self) -> str:
        """For `plan` and `next`. The report asks for gold in a finding of its own."""
        draw = "Votes alone cannot show how many labels are right. Draw gold: crowdvote next VOTES --gold-sample 100"
        return self.in_words() if self.is_measured else f"{self.in_words()} {draw}"

    def in_words(self) -> str:
        """The one answer of the report, `plan` and `next`."""
        if self.votes == 1:
            return "Most items have one vote, which cannot show what more would bring. Get three on some of them."
        step, gain = f"Going from {self.votes} to {2 * self.votes} votes on every item", self.gain(2 * self.votes)
        if not self.is_measured:
            return (
                f"Hiding half the votes changes {self._share_changed(self._halved):.0%} of the labels. {step} would "
                f"add about {counted(round(100 * gain), 'point')} of accuracy on a typical real crowd that is as "
                "unsettled."
            )
        today, doubled = f"{self.accuracy:.0%}", f"{self.accuracy + gain:.0%}"
        if today == doubled:
            return f"{step} would leave the labels at about {today} right."
        price = f"{float(f'{self.votes / gain:.2g}'):,.0f}"
        return f"{step} would take the labels from {today} to about {doubled} right, at {price} votes per label gained."
