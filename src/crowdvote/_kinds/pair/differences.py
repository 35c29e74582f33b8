"""How the errors of strengths go together, which decides the intervals of their differences."""

import numpy as np
from scipy import linalg, sparse

from crowdvote._core.arrays import Array
from crowdvote._core.errors import OptionError
from crowdvote._kinds.pair.graph import Graph, Tally

MOST_COMPARED = 1000  # items, of which every two have a row


def require_comparable(n_items: int) -> None:
    if n_items > MOST_COMPARED:
        raise OptionError(
            f"There are {n_items:,} items, and differences are for at most {MOST_COMPARED:,}. Rank a part of them.",
            code="too-many-items",
        )


def covariance_of(curvature: sparse.csr_array, graph: Graph) -> Array:
    """Of the strengths, each less its group's mean."""
    centring = np.eye(graph.size) - (graph.group[:, None] == graph.group) / graph.group_size
    return np.asarray(centring @ linalg.solve(curvature.toarray(), centring, assume_a="pos"))


def rate_correlation(tally: Tally) -> Array:
    """Of win rates. When two items meet, one's win is the other's loss."""
    met = sparse.coo_array((tally.count, (tally.left, tally.right)), (tally.n_items,) * 2).toarray()
    met += met.T
    roots = np.sqrt(met.sum(axis=0))
    return np.asarray(np.eye(tally.n_items) - met / np.outer(roots, roots))


def margins_between(covariance: Array, first: Array, second: Array | int) -> Array:
    """The standard deviation of each difference, on the scale of `covariance`."""
    own = covariance.diagonal()
    return np.asarray(np.sqrt(np.maximum(own[first] + own[second] - 2 * covariance[first, second], 0)))
