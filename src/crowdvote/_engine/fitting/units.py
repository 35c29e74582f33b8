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
        low, high = values[np.searchsorted(np.cumsum(votes), np.array([_TAIL, 1 - _TAIL]) * votes.sum() - 1e-6)]
        reach = _WILD * (high - low) if high > low and not kind_of(crowd).has_classes else np.inf
        tame = (votes > 0) & (values >= low - reach) & (values <= high + reach)
        values, votes = values[tame], votes[tame]
        centre = float(np.average(values, weights=votes)) if len(values) > 1 else float(values[0])
        deviation = float(np.sqrt(np.average((values - centre) ** 2, weights=votes)))
        return cls(centre=centre, deviation=deviation or 1.0, lowest=float(values[0]), highest=float(values[-1]))

    def standard(self, numbers: Array) -> Array:
        return np.asarray((numbers - self.centre) / self.deviation)

    def beyond(self, block: Block) -> Array:
        """Per item: whether one of its votes lies outside the range."""
        numbers = numbers_of(block)
        outside = (numbers < self.lowest) | (numbers > self.highest)
        return np.bincount(block.vote_rows[outside], minlength=len(block)) > 0

    def without_wild_items(self, crowd: Crowd) -> Crowd:
        voted = np.asarray(crowd.pairs.values)[crowd.pairs.label]
        if voted.min() >= self.lowest and voted.max() <= self.highest:
            return crowd
        tame = crowd.with_blocks(partial(_tame_items, units=self))
        return tame if any(tame.each(len)) else crowd


def _tame_items(block: Block, units: Units) -> Block:
    return block.subset(np.flatnonzero(~units.beyond(block)))
