"""Blocks in which the votes of a family on one item share the weight of a single vote."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array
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
        _, first, places = np.unique(family[members], return_index=True, return_inverse=True)
        links += sparse.csr_array((np.ones(len(members)), (members, members[first][places])), (size, size))
    return np.asarray(connected_components(links, directed=False)[1])


def counted_from_one(family: Array | None, n_annotators: int) -> Array:
    """From what `joined_families` gives, with 0 for an annotator who is alone in theirs."""
    if family is None:
        return np.zeros(n_annotators, int)
    return np.where(np.bincount(family)[family] > 1, family + 1, 0)


def group_votes(block: Block, group_of_annotator: Array) -> tuple[Array, Array]:
    """For each (item, group) that occurs, its item; and for each vote, its place among those."""
    size = block.pairs.n_annotators
    cells = block.vote_rows * size + group_of_annotator[block.pairs.annotator].take(block.vote_pairs)
    distinct, places = np.unique(cells, return_inverse=True)
    return distinct // size, places


def count_once(block: Block, family: Array | None) -> Block:
    if family is None:
        return block
    places, plain = group_votes(block, family)[1], block.matrix
    matrix = sparse.csr_array((1 / np.bincount(places)[places], plain.indices, plain.indptr), plain.shape)
    return replace(block, matrix=matrix, is_weighted=True)


def without_repeats(block: Block) -> Block:
    """An annotator's repeated answers to an item share one vote."""
    return count_once(block, np.arange(block.pairs.n_annotators) if block.pairs.has_repeats else None)
