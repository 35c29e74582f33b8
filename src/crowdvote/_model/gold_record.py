"""What a model keeps of its gold, so that it can serve a later batch: the votes and the truth, without item ids."""

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.parameters import ArrayGroup
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._votes.gold_design import BY_CLASS
from crowdvote._votes.kind import kind_of

_MOST_ITEMS = 2000  # each group of a batch works on all of them


class GoldRecord(ArrayGroup):
    truth: Array  # per item: its class, or on a scale its number
    item: Array  # per vote, like the next two
    annotator: Array
    label: Array  # a class, or a number where there are no classes

    def is_whole(self, annotators: int, classes: int | None) -> bool:
        codes = [(self.item, len(self.truth)), (self.annotator, annotators), (self.label, classes)]
        return all(
            values.shape == self.item.shape and (size is None or np.isin(values, np.arange(size)).all())
            for values, size in codes
        )


def _sampled(block: Block) -> tuple[Array, Array, sparse.csr_array]:
    rows = np.flatnonzero(block.sampled)
    truth = block.gold if block.gold_ratings is None else block.gold_ratings
    return block.keys[rows], truth[rows].astype(float), block.matrix[rows]


def record_gold(crowd: Crowd) -> GoldRecord | None:
    """None unless the gold shows how the votes fall given the truth. Gold that was chosen by its votes does not."""
    draw, pairs = crowd.gold_draw, crowd.pairs
    if not kind_of(crowd).can("estimate"):
        return None
    if not crowd.gold_items or (draw is not None and draw.design != BY_CLASS) or warning_about_gold(crowd):
        return None
    keys, truth, matrices = zip(*crowd.in_whole_blocks().each(_sampled), strict=True)
    rows = np.argsort(np.concatenate(keys))[:_MOST_ITEMS]
    votes = sparse.vstack(matrices, "csr")[rows].sorted_indices().tocoo()
    labels = np.asarray(pairs.values)[pairs.label] if pairs.are_numbers else pairs.label
    return GoldRecord(
        truth=np.concatenate(truth)[rows], item=votes.row, annotator=pairs.annotator[votes.col], label=labels[votes.col]
    )
