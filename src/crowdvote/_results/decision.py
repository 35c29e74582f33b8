"""From scores to labels: the one place where ties are found and broken."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from crowdvote._coding.ids import MISSING, hash_ids
from crowdvote._core.arrays import Array, normalised, row_max, row_sum, stable_uniform
from crowdvote._core.threads import for_each, for_each_chunk
from crowdvote._engine.blocks import Block, certain_of_gold
from crowdvote._votes.votes import Votes

Ties = Literal["random", "first", "abstain"]
TIES = ("random", "first", "abstain")
TOLERANCE = 1e-9

# Gives a block's scores and its probabilities, both items x classes. They may be the same array.
Scorer = Callable[[Block], tuple[Array, Array]]
_SCORES, _PROBABILITIES = 0, 1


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
    """A row per item. Scores and probabilities are worked out again if asked for: they are most of the memory."""

    label: Array
    confidence: Array
    tied: Array
    votes: Array
    overruled: Array  # another class had more votes than the label
    make_table: Callable[[int], Array]

    @classmethod
    def without_votes(cls, n_items: int, gold: Array | None, make_table: Callable[[int], Array]) -> "Decisions":
        """An item with no votes has a label only from gold."""
        label = np.full(n_items, MISSING, np.int32) if gold is None else gold.astype(np.int32)
        tied, votes, overruled = (np.zeros(n_items, dtype) for dtype in (bool, np.int64, bool))
        return cls(label, np.where(label == MISSING, np.nan, 1.0), tied, votes, overruled, make_table)

    def record(self, items: Array | slice, choice: tuple[Array, Array], probabilities: Array, counts: Array) -> None:
        """Fill in some items, from what `choose` gave and their numbers of votes per class."""
        label, tied = choice
        cells = np.arange(len(label)) * counts.shape[1] + label
        self.label[items], self.tied[items], self.votes[items] = label, tied, row_sum(counts)
        self.confidence[items] = np.where(label == MISSING, np.nan, probabilities.take(cells))
        self.overruled[items] = (counts.take(cells) < row_max(counts)) & (label != MISSING)

    @cached_property
    def scores(self) -> Array:
        return self.make_table(_SCORES)

    @cached_property
    def probabilities(self) -> Array:
        return self.make_table(_PROBABILITIES)


def _share_table(votes: Votes, which: int) -> Array:
    return certain_of_gold(normalised(votes.counts()), votes.gold)


def decide_by_count(votes: Votes, ties: Ties, seed: int) -> Decisions:
    """Majority vote without blocks. Counts are exact in any order, and cutting blocks would double its time."""
    counts = votes.counts()
    decisions = Decisions.without_votes(votes.n_items, votes.gold, partial(_share_table, votes))

    def fill(rows: slice) -> None:
        own, ids = counts[rows].astype(float), votes.item.ids.values[rows]
        shares = certain_of_gold(normalised(own), None if votes.gold is None else votes.gold[rows])
        label, tied = choose(shares, lambda some: hash_ids(ids.gather(some)), ties, seed)
        empty = (row_sum(own) == 0) & (decisions.label[rows] == MISSING)
        label[empty], tied[empty] = MISSING, False
        decisions.record(rows, (label, tied), shares, own)

    for_each_chunk(fill, len(counts))
    return decisions


def _on_blocks(work: Callable[[Block], None], blocks: list[Block]) -> None:
    for_each(work, blocks, sum(block.matrix.nnz for block in blocks))


def _put_rows(table: Array, positions: Array, rows: Array) -> None:
    """table[positions] = rows, with each row moved as one element, which is several times quicker."""
    whole_row = np.dtype((np.void, table.strides[0]))
    table.view(whole_row).ravel()[positions] = np.ascontiguousarray(rows).view(whole_row).ravel()


def _block_table(blocks: list[Block], scorer: Scorer, shape: tuple[int, int], gold: Array | None, which: int) -> Array:
    table = np.full(shape, 1 / shape[1])
    _on_blocks(lambda block: _put_rows(table, block.items, scorer(block)[which]), blocks)
    return certain_of_gold(table, gold)


def decide_blocks(
    blocks: list[Block], scorer: Scorer, ties: Ties, seed: int, shape: tuple[int, int], gold: Array | None
) -> Decisions:
    """The blocks' decisions, at their items' positions among items x classes of this `shape`."""
    decisions = Decisions.without_votes(shape[0], gold, partial(_block_table, blocks, scorer, shape, gold))

    def fill(block: Block) -> None:
        scores, probabilities = map(block.with_gold, scorer(block))
        choice = choose(scores, block.keys.take, ties, seed)
        decisions.record(block.items.astype(np.intp), choice, probabilities, block.tally())

    _on_blocks(fill, blocks)
    return decisions
