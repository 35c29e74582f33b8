"""Labels from scores that only each item's candidates have. They are those that dense scores would give."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, stable_uniform
from crowdvote._core.coding.ids import MISSING, hash_ids
from crowdvote._engine.blocks import Block, CellScorer, Scorer
from crowdvote._engine.cells import Cells
from crowdvote._engine.crowd import Part
from crowdvote._model.results.decision import Decisions, Ties, block_table, on_blocks, share_table


def _choose(
    cells: Cells, scores: Array, keys_of: Callable[[Array], Array], ties: Ties, seed: int
) -> tuple[Array, Array]:
    """Each row's chosen cell, which is the first of a tie unless that ends at random, and whether it was tied."""
    leading = np.flatnonzero(cells.leaders(scores))
    count = np.bincount(cells.row.take(leading))
    places, tied = np.cumsum(count) - count, count > 1
    if ties == "random":
        rows = np.flatnonzero(tied)
        places[rows] += (stable_uniform(keys_of(rows), seed, 1)[:, 0] * count[rows]).astype(np.intp)
    return leading.take(places), tied


def _record(
    decisions: Decisions, items: Array, cells: Cells, choice: tuple[Array, Array], probabilities: Array, ties: Ties
) -> None:
    """Gold is in `decisions` already, and stands."""
    (chosen, tied), gold = choice, decisions.label[items]
    is_open = gold == MISSING
    abstains = tied & is_open & (ties == "abstain")
    decisions.label[items] = label = np.where(abstains, MISSING, np.where(is_open, cells.label.take(chosen), gold))
    decisions.confidence[items] = np.where(abstains, np.nan, np.where(is_open, probabilities.take(chosen), 1.0))
    decisions.tied[items], decisions.votes[items] = tied & is_open, cells.by_row(cells.votes)
    own_votes = (
        cells.votes.take(chosen)
        if is_open.all()
        else cells.by_row(cells.votes * (cells.label == label.take(cells.row)))
    )
    decisions.overruled[items] = (own_votes < cells.row_max(cells.votes)) & ~abstains


def decide_by_cell_count(part: Part, ties: Ties, seed: int) -> Decisions:
    """Majority vote, without blocks."""
    decisions, cells = Decisions.without_votes(part, partial(share_table, part)), part.cells()
    if len(cells):
        choice = _choose(
            cells, cells.votes, lambda rows: hash_ids(part.items.values.gather(cells.items[rows])), ties, seed
        )
        _record(decisions, cells.items, cells, choice, cells.shares, ties)
    return decisions


def decide_by_cell_score(part: Part, scorer: CellScorer, dense: Scorer, ties: Ties, seed: int) -> Decisions:
    decisions = Decisions.without_votes(part, partial(block_table, part, dense))

    def fill(block: Block) -> None:
        scores, probabilities = scorer(block)
        choice = _choose(block.cells, scores, block.keys.take, ties, seed)
        _record(decisions, block.items.astype(np.intp), block.cells, choice, probabilities, ties)

    on_blocks(fill, part.whole_blocks)
    return decisions


def label_matrix(block: Block, scorer: CellScorer, ties: Ties, seed: int) -> sparse.csr_array:
    """items x classes: 1 for the label. Under "abstain" a tied item is shared among its classes."""
    cells, scores = block.cells, scorer(block)[0]
    if ties == "abstain":
        values = cells.normalised(cells.leaders(scores).astype(float))
    else:
        values = np.bincount(_choose(cells, scores, block.keys.take, ties, seed)[0], minlength=len(cells)).astype(float)
    kept, gold = np.flatnonzero(values * (block.gold == MISSING).take(cells.row)), block.gold_rows
    places = np.append(cells.row[kept], gold), np.append(cells.label[kept], block.gold[gold])
    return sparse.csr_array((np.append(values[kept], np.ones(len(gold))), places), (len(block), cells.n_classes))
