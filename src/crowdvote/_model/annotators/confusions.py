"""Each annotator's confusion matrix: the one source of their recalls, their commonest mistake and their card."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, ratio, take_or
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Pairs
from crowdvote._model.annotators.on_gold import GoldVotes


def first_of_each(who: Array, values: Array, size: int) -> Array:
    """Per annotator: the position of their largest value, the earliest among equals, or MISSING."""
    largest, places = np.full(size, -np.inf), np.full(size, MISSING)
    np.maximum.at(largest, who, values)
    best = np.flatnonzero(values == largest.take(who))[::-1]
    places[who[best]] = best
    return places


@dataclass(frozen=True)
class Confusions:
    """The arrays have a value per cell that is not empty, in the order of the annotators."""

    pairs: Pairs
    who: Array
    said: Array
    meant: Array
    times: Array

    @classmethod
    def of(cls, pairs: Pairs, counts: Array | sparse.csr_array, gold: GoldVotes, by_gold: Array) -> "Confusions":
        """`counts` are pairs x the others' verdicts. For the annotators `by_gold`, the gold takes their place.

        Weighted gold is scaled to add up to the annotator's votes on it.
        """
        cells = sparse.coo_array(counts)
        kept, own = ~by_gold[pairs.annotator[cells.row]], by_gold[gold.who]
        weights = gold.weight * ratio(gold.total(gold.share), gold.total(gold.weight))[gold.who]
        places = (
            np.append(cells.row[kept], pairs.find(gold.who[own], gold.label[own])),
            np.append(cells.col[kept], gold.truth[own]),
        )
        cells = sparse.coo_array((np.append(cells.data[kept], weights[own]), places), cells.shape).tocsr()
        cells.eliminate_zeros()
        cells = cells.tocoo()
        return cls(pairs, pairs.annotator[cells.row], pairs.label[cells.row], cells.col, cells.data)

    def recalls(self, classes: Array) -> Array:
        """classes x annotators, with NaN where the two never met."""
        shape = self.pairs.n_classes, self.pairs.n_annotators
        met, hits = (
            sparse.coo_array((times, (self.meant, self.who)), shape).tocsr()[classes]
            for times in (self.times, self.times * (self.said == self.meant))
        )
        table, (rows, columns) = np.full(met.shape, np.nan), met.nonzero()
        table[rows, columns] = hits[rows, columns] / met[rows, columns] if len(rows) else 0
        return table

    def commonest(self) -> tuple[Array, Array, Array]:
        """Of each annotator's mistakes: what is said, what was meant, and how often."""
        wrong = np.flatnonzero(self.said != self.meant)
        first = first_of_each(self.who[wrong], self.times[wrong].round(9), self.pairs.n_annotators)
        places = take_or(wrong, first, MISSING)
        times = take_or(np.maximum(self.times.round(9).round(), 1), places, 0).astype(np.int64)
        return take_or(self.said, places, MISSING), take_or(self.meant, places, MISSING), times
