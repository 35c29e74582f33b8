"""Standard units for numeric votes, so that no fit depends on where a scale starts or how long it is."""

from functools import partial
from typing import Self

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.parameters import ArrayGroup
from crowdvote._votes.kind import kind_of

_TAIL, _WILD = 0.02, 5.0  # a vote is wild if it lies this many times the range without the tails beyond that range
_FEWEST_VOTES = 20  # that show a range


def numbers_of(block: Block) -> Array:
    """Each vote's number."""
    return np.asarray(np.asarray(block.pairs.values).take(block.pairs.label.take(block.vote_pairs)))


class Units(ArrayGroup):
    """Of the votes that are not wild. One slip of the keyboard would otherwise pass for noise in every vote."""

    centre: float
    deviation: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, crowd: Crowd) -> Self:
        order = np.argsort(values := np.asarray(crowd.pairs.values), kind="stable")
        values, votes = values[order], crowd.pairs.by_label(crowd.pair_votes)[order]
        tail = max(_TAIL * votes.sum(), 1.5 * (votes.sum() >= _FEWEST_VOTES))  # at least the last vote at each end
        low, high = values[np.searchsorted(np.cumsum(votes), np.array([tail, votes.sum() - tail]) - 1e-6)]
        reach = _WILD * (high - low) if high > low and not kind_of(crowd).has_classes else np.inf
        tame = (votes > 0) & (values >= low - reach) & (values <= high + reach)
        values, votes = values[tame], votes[tame]
        centre = float(np.average(values, weights=votes)) if len(values) > 1 else float(values[0])
        deviation = float(np.sqrt(np.average((values - centre) ** 2, weights=votes)))
        return cls(centre=centre, deviation=deviation or 1.0, lowest=float(values[0]), highest=float(values[-1]))

    def standard(self, numbers: Array) -> Array:
        return np.asarray((numbers - self.centre) / self.deviation)

    def is_outside(self, numbers: Array, ranges: float = 0.0) -> Array:
        """Whether each number lies more than that many times the range outside it."""
        reach = ranges * (self.highest - self.lowest or np.inf) if ranges else 0.0
        return np.asarray((numbers < self.lowest - reach) | (numbers > self.highest + reach))

    def is_wild(self, numbers: Array) -> Array:
        return self.is_outside(numbers, _WILD)

    def slips(self, block: Block) -> Array:
        """Per vote: whether it is wild, though half of its item's votes are in range. If not, the item is unusual."""
        if not (wild := self.is_wild(numbers := numbers_of(block))).any():
            return wild
        outside = np.bincount(block.vote_rows[self.is_outside(numbers)], minlength=len(block))
        return np.asarray(wild & (2 * outside <= block.sizes)[block.vote_rows])

    def beyond(self, block: Block, *, counting_slips: bool = True) -> Array:
        """Per item: whether one of its votes lies outside the range."""
        outside = self.is_outside(numbers_of(block)) & (counting_slips or ~self.slips(block))
        return np.bincount(block.vote_rows[outside], minlength=len(block)) > 0

    def without_wild_items(self, crowd: Crowd) -> Crowd:
        voted = np.asarray(crowd.pairs.values)[crowd.pairs.label]
        if voted.min() >= self.lowest and voted.max() <= self.highest:
            return crowd
        tame = crowd.with_blocks(partial(_tame_items, units=self))
        return tame if any(tame.each(len)) else crowd


def _tame_items(block: Block, units: Units) -> Block:
    return block.subset(np.flatnonzero(~units.beyond(block)))
