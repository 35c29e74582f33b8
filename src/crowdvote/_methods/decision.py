"""From scores to labels: the one place where ties are found and broken."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crowdvote._arrays import Array, normalised, one_hot, row_max, row_sum, stable_uniform
from crowdvote._methods.blocks import Block
from crowdvote._threads import for_each_chunk, in_threads
from crowdvote._votes.ids import MISSING, hash_ids
from crowdvote._votes.votes import Votes

Ties = Literal["random", "first", "abstain"]
TIES = ("random", "first", "abstain")
TOLERANCE = 1e-9

# Gives a block's scores and its probabilities, both items x classes. They are the same array in every block or in none.
Scorer = Callable[[Block], tuple[Array, Array]]


def leaders(scores: Array) -> Array:
    """items x classes: whether the class has the best score, up to rounding."""
    best = row_max(scores)
    return np.asarray(scores >= (best - TOLERANCE * np.maximum(1.0, np.abs(best)))[:, None])


def choose(scores: Array, keys_of: Callable[[Array], Array], ties: Ties, seed: int) -> tuple[Array, Array]:
    """Each item's class (MISSING where it abstains) and whether it was tied. `keys_of` hashes some rows' ids."""
    leading = leaders(scores)
    count, label = np.zeros(len(scores), np.int16), np.zeros(len(scores), np.int16)
    for column in leading.T:
        count += column
        label += count == 0
    tied = count > 1
    if ties == "abstain":
        label[tied] = MISSING
    elif ties == "random":
        rows = np.flatnonzero(tied)
        turn = stable_uniform(keys_of(rows), seed, 1) * count[rows, None]
        label[rows] = (leading[rows].cumsum(axis=1) > turn).argmax(axis=1)
    return label, tied


@dataclass(frozen=True)
class Decisions:
    """A row per item."""

    label: Array
    tied: Array
    votes: Array
    overruled: Array  # another class had more votes than the label
    scores: Array
    probabilities: Array

    @property
    def confidence(self) -> Array:
        chosen = self.probabilities[np.arange(len(self.label)), self.label]
        return np.where(self.label == MISSING, np.nan, chosen)


def _decide(block: Block, scorer: Scorer, ties: Ties, seed: int) -> Decisions:
    scores, probabilities = scorer(block)
    block.with_gold(scores)
    block.with_gold(probabilities)
    label, tied = choose(scores, block.keys.take, ties, seed)
    counts = block.tally()
    overruled = (counts[np.arange(len(block)), label] < row_max(counts)) & (label != MISSING)
    return Decisions(label, tied, block.sizes, overruled, scores, probabilities)


def decide_by_count(votes: Votes, ties: Ties, seed: int) -> Decisions:
    """Majority vote without blocks. Counts are exact in any order, and cutting blocks would double its time."""
    counts = votes.counts()
    known = np.full(len(counts), MISSING, np.int8) if votes.known is None else votes.known
    label, tied, overruled = np.empty(len(counts), np.int32), np.empty(len(counts), bool), np.zeros(len(counts), bool)
    sizes, shares = np.empty(len(counts), np.int64), np.empty(counts.shape)

    def fill(rows: slice) -> None:
        own, ids = counts[rows].astype(float), votes.item.ids.values[rows]
        sizes[rows], shares[rows] = row_sum(own), normalised(own)
        fixed = np.flatnonzero(known[rows] != MISSING)
        shares[rows][fixed] = one_hot(known[rows][fixed], votes.n_classes)
        overruled[rows][fixed] = own[fixed, known[rows][fixed]] < row_max(own[fixed])
        label[rows], tied[rows] = choose(shares[rows], lambda some: hash_ids(ids.gather(some)), ties, seed)

    for_each_chunk(fill, len(counts))
    empty = (sizes == 0) & (known == MISSING)
    label[empty], tied[empty] = MISSING, False
    return Decisions(label, tied, sizes, overruled, shares, shares)


def _put_rows(table: Array, positions: Array, rows: Array) -> None:
    """table[positions] = rows, with each row moved as one element, which is several times quicker."""
    whole_row = np.dtype((np.void, table.strides[0]))
    table.view(whole_row).ravel()[positions] = np.ascontiguousarray(rows).view(whole_row).ravel()


def decide_blocks(
    blocks: list[Block], scorer: Scorer, ties: Ties, seed: int, shape: tuple[int, int], gold: Array | None
) -> Decisions:
    """The blocks' decisions at their items' positions. An item with no votes has a label only from gold."""
    n_items, n_classes = shape
    label, votes = np.empty(n_items, np.int32), np.zeros(n_items, np.int32)
    tied, overruled = np.zeros(n_items, bool), np.zeros(n_items, bool)
    scores, probabilities = np.empty(shape), np.empty(shape)  # memory that is never written is never taken

    def place(block: Block) -> bool:
        part, items = _decide(block, scorer, ties, seed), block.items.astype(np.intp)
        label[items], tied[items], votes[items] = part.label, part.tied, part.votes
        overruled[items[part.overruled]] = True
        _put_rows(probabilities, items, part.probabilities)
        if has_scores := part.scores is not part.probabilities:
            _put_rows(scores, items, part.scores)
        return has_scores

    if not any(list(in_threads(place, blocks, sum(block.matrix.nnz for block in blocks)))):
        scores = probabilities
    unvoted = np.flatnonzero(votes == 0)
    label[unvoted] = MISSING if gold is None else gold[unvoted]
    scores[unvoted] = probabilities[unvoted] = normalised(1.0 * (label[unvoted, None] == np.arange(n_classes)))
    return Decisions(label, tied, votes.astype(np.int64), overruled, scores, probabilities)
