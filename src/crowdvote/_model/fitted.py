"""A fit, and carrying it to another batch of votes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, leaders, normalised, ratio, take_or
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._engine.blocks import Block, CellScorer, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.parameters import ArrayGroup, Parameters, PerClass
from crowdvote._model.gold_record import GoldRecord
from crowdvote._model.results.by_cells import label_matrix
from crowdvote._votes.classes import LabelSpace, find_classes
from crowdvote._votes.tables.frames import TableType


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


# For methods with no model of their annotators: how the votes fell against their own labels.
def take_tally(crowd: Crowd, scorer: Scorer, by_cell: CellScorer | None) -> Tally:
    total = (crowd if by_cell is None else crowd.in_whole_blocks()).total(
        partial(_count, scorer=scorer, by_cell=by_cell)
    )
    cells = sparse.coo_array(total["votes"])
    return Tally(class_items=total["class_items"], pair=cells.row, true=cells.col, votes=cells.data)


def _score_in_other_order(block: Block, scorer: Scorer, pairs: Pairs, own_codes: Array) -> tuple[Array, Array]:
    priors = None if block.priors is None else block.priors[:, np.argsort(own_codes)]
    if (soft := block.soft) is not None:
        soft = sparse.csr_array((soft.data, own_codes[soft.indices], soft.indptr), soft.shape)
    recoded = replace(block, pairs=pairs, gold=take_or(own_codes, block.gold, MISSING), priors=priors, soft=soft)
    scores, probabilities = scorer(recoded)
    return scores[:, own_codes], probabilities[:, own_codes]


@dataclass(frozen=True)
class FittedModel:
    """The parameters, and what their axes run over."""

    learned: Parameters
    pairs: Pairs
    annotators: Ids
    space: LabelSpace
    anonymous: bool = False
    table_type: TableType = "polars"
    tally: Callable[[], Tally] | None = None
    gold: GoldRecord | None = None

    @property
    def sizes(self) -> dict[str, int]:
        return {"annotator": len(self.annotators), "pair": len(self.pairs), "class": len(self.space.classes)}

    def aligned(self, who: Array, pairs: Pairs) -> tuple[Parameters, Pairs]:
        """The parameters over other `pairs`, which then say what is new. `who` is their annotators' places here."""
        authors = who[pairs.annotator]
        columns = np.where(authors == MISSING, MISSING, self.pairs.find(np.maximum(authors, 0), pairs.label))
        marked = replace(pairs, new_annotators=who == MISSING, new_pairs=columns == MISSING)
        return self.learned.aligned({"annotator": who, "pair": columns}), marked

    def scorer_for(self, crowd: Crowd, make_scorer: Callable[[Any, Pairs], Scorer]) -> Scorer:
        """The crowd has this model's classes, perhaps in another order."""
        if crowd.pairs is self.pairs:
            return make_scorer(self.learned, self.pairs)
        own_codes, who = (
            find_classes(self.space.classes, crowd.classes.text),
            self.annotators.find(crowd.annotators.text),
        )
        learned, pairs = self.aligned(who, replace(crowd.pairs, label=own_codes[crowd.pairs.label]))
        scorer = make_scorer(learned, pairs)
        if (own_codes == np.arange(len(own_codes))).all():
            return scorer
        return partial(_score_in_other_order, scorer=scorer, pairs=pairs, own_codes=own_codes)

    def cell_scorer_for(self, crowd: Crowd, make: Callable[[Any, Pairs], CellScorer | None]) -> CellScorer | None:
        """None unless the method scores candidates, and the crowd has this model's classes in their order."""
        if crowd.pairs is self.pairs:
            return make(self.learned, self.pairs)
        if (find_classes(self.space.classes, crowd.classes.text) != np.arange(len(crowd.classes))).any():
            return None
        return make(*self.aligned(self.annotators.find(crowd.annotators.text), crowd.pairs))

    def over_every_pair(self) -> tuple[Parameters, Pairs]:
        annotators, classes = len(self.annotators), len(self.space.classes)
        pairs = Pairs.of_cells(np.arange(annotators * classes), annotators, classes)
        return self.aligned(np.arange(annotators), replace(pairs, values=self.pairs.values))
