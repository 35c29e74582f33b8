"""Blocks for many classes, whose cost follows the votes: an item has a column for each class that it has votes for."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Block
from crowdvote._engine.cells import MOST_DENSE_CLASSES
from crowdvote._engine.crowd import Crowd

MOST_DENSE_VALUES = 2**21


def needs_candidates(crowd: Crowd) -> bool:
    """Whether a value per class would cost too much. More is spent on a few classes among many stray labels."""
    pairs = crowd.pairs
    gives_all_a_say = pairs.values is not None or crowd.has_priors or crowd.is_soft
    if not pairs.has_many_classes or gives_all_a_say:
        return False
    is_concentrated = np.sort(pairs.by_label(crowd.pair_votes))[-5:].sum() > crowd.n_votes / 2
    return (len(pairs) + crowd.n_items) * pairs.n_classes > MOST_DENSE_VALUES * (16 if is_concentrated else 1)


@dataclass(frozen=True, eq=False)
class CandidateBlock(Block):
    """An item's columns are its candidates, and then classes without votes.

    The last column stands for all the classes that are left, so it suits only models that treat those alike.
    """

    @classmethod
    def of(cls, block: Block) -> "CandidateBlock":
        candidates = cls(**{field.name: getattr(block, field.name) for field in fields(block)})
        vars(candidates)["cells"] = block.cells
        return candidates

    @cached_property
    def cell_columns(self) -> Array:
        cells = self.cells
        columns = np.arange(len(cells)) - cells.starts.take(cells.row)
        if columns.max(initial=0) >= MOST_DENSE_CLASSES:  # a control item's rarest labels join the rest
            columns[np.lexsort((-cells.votes, cells.row))] = np.minimum(columns, MOST_DENSE_CLASSES)
        return np.asarray(columns)

    @cached_property
    def column_sizes(self) -> Array:
        candidates = min(int(self.cell_columns.max(initial=0)) + 1, MOST_DENSE_CLASSES)
        return np.append(np.ones(candidates), self.pairs.n_classes - candidates)

    @cached_property
    def vote_columns(self) -> Array:
        return self.cells.at_votes(self.cell_columns)

    @cached_property
    def gold_columns(self) -> Array:
        columns, cells = np.where(self.gold == MISSING, MISSING, len(self.column_sizes) - 1), self.cells
        is_gold = cells.label == self.gold.take(cells.row)
        columns[cells.row[is_gold]] = self.cell_columns[is_gold]
        return columns

    @cached_property
    def _vote_places(self) -> Array:
        return np.asarray(self.vote_rows * len(self.column_sizes) + self.vote_columns)

    def pieces(self) -> list[Self]:
        return [self]

    def tally(self, weights: Array | None = None) -> Array:
        shape = len(self), len(self.column_sizes)
        counts = np.bincount(self._vote_places, self._vote_weights(weights), shape[0] * shape[1]).reshape(shape)
        counts[:, -1] = 0
        return counts.astype(float, copy=False)

    def agreement(self, values: Array) -> Array:
        named = (values / self.column_sizes).take(self._vote_places)
        return np.bincount(self.vote_pairs, named * self.matrix.data, len(self.pairs))

    def at_cells(self, values: Array) -> Array:
        """Each cell's part of items x columns."""
        return np.asarray((values / self.column_sizes)[self.cells.row, self.cell_columns])

    def class_totals(self, values: Array) -> Array:
        return self.cells.by_class(self.at_cells(values))
