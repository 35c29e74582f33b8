"""A fit, and carrying it to another batch of votes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._engine.blocks import Block, CellScorer, Pairs, Scorer
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._model.tally import Tally
from crowdvote._votes.classes import LabelSpace, find_classes
from crowdvote._votes.tables.frames import Kind as TableType


def _score_in_other_order(block: Block, scorer: Scorer, pairs: Pairs, own_codes: Array) -> tuple[Array, Array]:
    priors = None if block.priors is None else block.priors[:, np.argsort(own_codes)]
    recoded = replace(block, pairs=pairs, gold=np.append(own_codes, MISSING)[block.gold], priors=priors)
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
