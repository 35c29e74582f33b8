"""Blocks in which the votes of a family on one item share the weight of a single vote."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, sum_by_group
from crowdvote._engine.blocks import Block, Pairs


def joined_families(pairs: Pairs, *more: Array) -> Array | None:
    """A number per annotator that only their family shares, or None if every vote stands alone.

    The declared families and `more` count from 1, with 0 for none. Families with a member in common become one.
    """
    size, groupings = (
        pairs.n_annotators,
        [found for found in (pairs.families, *more) if found is not None and found.any()],
    )
    if not groupings:
        return np.arange(size) if pairs.has_repeats else None
    from scipy.sparse.csgraph import connected_components

    links = sparse.csr_array((size, size))
    for family in groupings:
        members = np.flatnonzero(family)
        _, first, own = np.unique(family[members], return_index=True, return_inverse=True)
        links += sparse.csr_array((np.ones(len(members)), (members, members[first][own])), (size, size))
    return np.asarray(connected_components(links, directed=False)[1])


def counted_from_one(family: Array) -> Array:
    """From what `joined_families` gives, with 0 for an annotator who is alone in theirs."""
    return np.where(np.bincount(family)[family] > 1, family + 1, 0)


def group_votes(block: Block, group_of_annotator: Array) -> tuple[Array, Array]:
    """For each (item, group) that occurs, its item; and for each vote, its place among those."""
    size = block.pairs.n_annotators
    cells = block.vote_rows * size + group_of_annotator[block.pairs.annotator].take(block.vote_pairs)
    distinct, places = np.unique(cells, return_inverse=True)
    return distinct // size, places


@dataclass(frozen=True, eq=False, kw_only=True)
class FamilyBlock(Block):
    family: Array

    @cached_property
    def _voices(self) -> Array:
        return np.asarray(np.rint(self.matrix.sum(axis=1)), np.int32)

    @property
    def voices(self) -> Array:
        return self._voices

    def _weighted(self, weights: Array) -> Array:
        return np.asarray(super()._weighted(weights) * self.matrix.data)

    def agreement(self, values: Array) -> Array:
        named = values[self.vote_rows, self.pairs.label.take(self.vote_pairs)]
        return np.bincount(self.vote_pairs, named * self.matrix.data, minlength=len(self.pairs))

    def gather_squares(self, table: Array) -> Array:
        items, places = group_votes(self, self.family)
        by_voice = sparse.csr_array((self.matrix.data, (places, self.vote_pairs)), (len(items), len(self.pairs)))
        return sum_by_group((by_voice @ table) ** 2, items, len(self))


def count_once(block: Block, family: Array | None) -> Block:
    if family is None:
        return block
    places, plain = group_votes(block, family)[1], block.matrix
    matrix = sparse.csr_array((1 / np.bincount(places)[places], plain.indices, plain.indptr), plain.shape)
    rest = block.pairs, block.items, block.keys, block.gold, block.priors, block.reviewed, block.gold_ratings
    return FamilyBlock(matrix, *rest, family=family)
