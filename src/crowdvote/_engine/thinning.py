"""A fit whose cost follows an option's ticks: a sample stands for the many items on which nobody ticked it."""

from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd, Statistics, count_block

LEAST_SAMPLE = 1000  # items
_MOST_SHARE = 0.5  # a larger sample would save too little


@dataclass(frozen=True, eq=False, kw_only=True)
class ThinBlock(Block):
    """Sums over its items estimate those over the whole block's."""

    item_weights: Array
    vote_weights: Array

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return sparse.csr_array((self.vote_weights, self.matrix.indices, self.matrix.indptr), self.matrix.shape).T

    def tally(self, weights: Array | None = None) -> Array:
        """On so few votes, building another matrix would take longer than the sums."""
        labels = np.eye(self.pairs.n_classes).take(self.pairs.label, axis=0)
        return self.gather(labels if weights is None else labels * weights[:, None])

    def weighted(self, values: Array) -> Array:
        return np.asarray((values.T * self.item_weights).T)


@dataclass(frozen=True)
class _Draw:
    """It goes by the items' keys, so neither the order of the rows nor the engine changes it."""

    is_tick: Array  # per pair: 1 or 0
    below: np.uint64

    def is_plain(self, block: Block) -> Array:
        """Without a tick or gold, and not a lone vote, which fits count apart."""
        return np.asarray((block.gather(self.is_tick) == 0) & (block.gold == MISSING) & (block.effective_votes > 1))

    def is_drawn(self, block: Block) -> Array:
        return np.asarray(self.is_plain(block) & (block.keys < self.below))

    def count(self, block: Block) -> Statistics:
        is_drawn = self.is_drawn(block)
        return {"votes": block.scatter(is_drawn * 1.0), "items": is_drawn.sum()}

    def thin(self, block: Block, is_missed: Array) -> Block:
        """An annotator whom the sample misses keeps all of their items."""
        stays = ~self.is_plain(block) | (block.keys < self.below) | (block.gather(is_missed) > 0)
        return block.subset(np.flatnonzero(stays))

    def weigh(self, block: Block, per_item: float, per_pair: Array) -> ThinBlock:
        is_drawn = self.is_drawn(block)
        return ThinBlock(
            **{field.name: getattr(block, field.name) for field in fields(block)},
            item_weights=np.where(is_drawn, per_item, 1.0),
            vote_weights=np.where(is_drawn[block.vote_rows], per_pair.take(block.vote_pairs), 1) * block.matrix.data,
        )


def thinned(crowd: Crowd) -> Crowd:
    """The crowd to fit. As in a case-control study, it has every tick, and about as many items without one.

    The weights give each annotator exactly their own number of votes, so only the company that they keep is sampled.
    """
    if not crowd.is_option or crowd.is_soft:
        return crowd
    pairs, uses = crowd.pairs, crowd.pairs.by_label(crowd.pair_votes)
    share = max(uses.sum() - uses.max(), LEAST_SAMPLE) / crowd.n_items
    if share > _MOST_SHARE:
        return crowd
    draw = _Draw((pairs.label != uses.argmax()) * 1.0, np.uint64(share * 2**64))
    if not (drawn := crowd.total(draw.count))["items"]:
        return crowd
    thin = crowd.with_blocks(partial(draw.thin, is_missed=(drawn["votes"] == 0) * 1.0))
    kept = thin.total(count_block)
    per_item = 1 + (crowd.n_items - kept["items"]) / drawn["items"]
    per_pair = 1 + ratio(crowd.pair_votes - kept["pair_votes"], drawn["votes"])
    return thin.with_blocks(partial(draw.weigh, per_item=per_item, per_pair=per_pair))
