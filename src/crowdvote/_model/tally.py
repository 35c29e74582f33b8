"""How the votes fell against a method's own labels, for methods with no model of their annotators."""

from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, leaders, normalised, ratio
from crowdvote._engine.blocks import Block, CellScorer, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.parameters import ArrayGroup, PerClass
from crowdvote._model.results.by_cells import label_matrix


class Tally(ArrayGroup):
    """`votes[n]` votes of pair `pair[n]` fell on items labelled `true[n]`. A tied item is shared among its classes."""

    class_items: PerClass
    pair: Array
    true: Array
    votes: Array

    def rates(self, pairs: Pairs) -> Array:
        """annotators x true class x label. An annotator who met no item of a class gets the crowd's rates."""
        counts = np.zeros((pairs.n_annotators, pairs.n_classes, pairs.n_classes))
        counts[pairs.annotator[self.pair], self.true, pairs.label[self.pair]] = self.votes
        pooled = counts.sum(axis=0)
        return ratio(counts, counts.sum(axis=2, keepdims=True), ratio(pooled, pooled.sum(axis=1)[:, None], np.nan))


def _count(block: Block, scorer: Scorer, by_cell: CellScorer | None) -> Statistics:
    if by_cell is None:
        labels = sparse.csr_array(normalised(leaders(block.with_gold(scorer(block)[0])).astype(float)))
    else:
        labels = label_matrix(block, by_cell, "abstain", 0)
    return {"class_items": labels.sum(axis=0), "votes": block.matrix.T @ labels}


def take_tally(crowd: Crowd, scorer: Scorer, by_cell: CellScorer | None) -> Tally:
    total = (crowd if by_cell is None else crowd.in_whole_blocks()).total(
        partial(_count, scorer=scorer, by_cell=by_cell)
    )
    cells = sparse.coo_array(total["votes"])
    return Tally(class_items=total["class_items"], pair=cells.row, true=cells.col, votes=cells.data)
