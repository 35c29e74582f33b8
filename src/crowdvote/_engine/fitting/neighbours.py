"""Whether votes that were read as plain classes behave like ratings."""

from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, ratio
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._votes.scale import numbers_in

_CLEAR = 2.0  # standard errors


def _count_meetings(block: Block, n_classes: int) -> Statistics:
    """class x class: how often they meet on an item. Each vote counts once, however many others it meets."""
    cells = block.cells
    places, shape = (cells.row, cells.label), (len(cells.items), n_classes)
    shares = ratio(cells.votes, cells.by_row(cells.votes).take(cells.row) - 1)
    return {
        "met": (sparse.csr_array((cells.votes, places), shape).T @ sparse.csr_array((shares, places), shape)).toarray()
    }


def _fall_on_neighbours(met: Array) -> bool:
    """Whether neighbours are confused more than other pairs, for their sizes, and no two of them clearly less.

    The second test tells a scale from classes of which a few are alike, and happen to be numbered side by side.
    """
    by_size = np.outer(met.sum(axis=0), met.sum(axis=0))
    near, far = np.diagonal(met, 1), np.triu(met, 2).sum()
    near_size, far_size = np.diagonal(by_size, 1), np.triu(by_size, 2).sum()

    def lead(count: Array, size: Array) -> Array:
        share, total = ratio(size, size + far_size), count + far
        return ratio(count - share * total, np.sqrt(total * share * (1 - share)))

    return bool(lead(near.sum(), near_size.sum()) > _CLEAR and (lead(near, near_size) > -_CLEAR).all())


def confuses_neighbours(crowd: Crowd) -> bool:
    """Of a crowd whose few classes are numbers."""
    order = np.argsort(numbers_in(crowd.classes.text))
    met = crowd.in_whole_blocks().total(partial(_count_meetings, n_classes=len(order)))["met"]
    return _fall_on_neighbours(met[np.ix_(order, order)])
