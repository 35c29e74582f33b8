"""The k-means method: Algorithm 4 of the paper's supplement."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdvote._core.arrays import TOLERANCE, Array, leaders, ratio, row_sum, sum_by_group
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.loop import iterate
from crowdvote._engine.fitting.parameters import (
    Parameters,
)
from crowdvote._model.iterative import IterativeMethod

_FAR = 10.0  # beyond any squared distance between features


class Clusters(Parameters):
    centroids: Array  # clusters x features; empty where the method is majority vote
    named: Array  # each cluster's class


def features(shares: Array) -> Array:
    """The shares, and the mean step between consecutive classes, which telescopes to the two ends."""
    return np.column_stack([shares, (shares[:, -1] - shares[:, 0]) / shares.shape[1]])


def _distances(points: Array, centroids: Array) -> Array:
    return np.asarray(row_sum(points**2)[:, None] - 2 * points @ centroids.T + row_sum(centroids**2))


def _purest(points: Array, classes: Array) -> Array:
    """For each class, the point with the largest share of it; among equals, the most concentrated."""
    best = []
    for code in classes:
        equals = points[points[:, code] == points[:, code].max()]
        best.append(equals[np.lexsort((*equals.T, np.round(row_sum(equals[:, :-1] ** 2), 12)))[-1]])
    return np.array(best)


def _candidates(block: Block, classes: Array, taken: Array) -> Array:
    points = features(block.shares())
    if len(taken):
        points = points[_distances(points, taken).min(axis=1) > TOLERANCE]
    return _purest(points, classes) if len(points) else points


def starting_centroids(crowd: Crowd, classes: Array) -> Array | None:
    """A different point for each class, or None if the items have too few different shares."""
    starts: dict[int, Array] = {}
    while len(waiting := np.array([code for code in classes if code not in starts])):
        taken = np.array(list(starts.values()))
        points = np.concatenate(list(crowd.each(partial(_candidates, classes=waiting, taken=taken))))
        if not len(points):
            return None
        claimed = set()
        claims = zip(waiting, _purest(points, waiting), strict=True)
        for code, point in sorted(claims, key=lambda claim: -claim[1][claim[0]]):
            if point.tobytes() not in claimed:
                claimed.add(point.tobytes())
                starts[code] = point
    return np.array([starts[code] for code in classes])


def _assign(block: Block, centroids: Array, cluster_of_class: Array) -> Statistics:
    points = features(block.shares())
    distances = _distances(points, centroids)
    cluster = leaders(-distances).argmax(axis=1)
    pinned = block.gold_rows[cluster_of_class[block.gold[block.gold_rows]] >= 0]
    cluster[pinned] = cluster_of_class[block.gold[pinned]]
    return {
        "sums": sum_by_group(points, cluster, len(centroids)),
        "sizes": np.bincount(cluster, minlength=len(centroids)),
        "inertia": distances[np.arange(len(block)), cluster].sum(),
    }


def _score(block: Block, centroids: Array, classes: Array) -> tuple[Array, Array]:
    shares = block.shares()
    if not len(centroids):
        return shares, shares
    scores = np.full_like(shares, -_FAR)
    scores[:, classes] = -_distances(features(shares), centroids)
    no_cluster = ~np.isin(shares.argmax(axis=1), classes)  # a class that the fit never saw leads
    scores[no_cluster] = shares[no_cluster]
    return scores, shares


@dataclass(kw_only=True, eq=False)
class KMeansVote(IterativeMethod):
    """Cluster the items' vote shares, a cluster per class (Zhang, Sheng, Wu and Wu, 2016).

    Each cluster starts at an item with the largest share of its class, and is named one-to-one by its final centroid.
    Scores are negative squared distances. With fewer distinct shares than classes it is majority vote.

    Parameters
    ----------
    max_iter : int, default 500
        The most iterations.
    tol : float, default 1e-12
        The fit stops when the mean squared distance moves by less than this. With 0 it runs `max_iter` times.
    ties : {"random", "first", "abstain"}, default "random"
        How a tie ends: by a stable function of `seed` and the item's id, with the first class, or with no label.
    seed : int, default 0
        Decides random ties.

    Attributes
    ----------
    classes_, class_shares_
        After a fit: the classes, and the estimated share of the items in each.
    n_iter_, converged_, history_
        The number of iterations, whether the objective converged, and its value at each.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_counts({"item": ["a", "b", "c"], "no": [5, 5, 3], "yes": [0, 0, 2]})
    >>> cv.KMeansVote().fit_predict(votes).labels_by_item()
    {'a': 'no', 'b': 'no', 'c': 'yes'}
    """

    tol: float = 1e-12

    Learned = Clusters
    needs_annotators = False

    @property
    def weighs_costs(self) -> bool:
        return False

    def dense_values(self, crowd: Crowd) -> float:
        return (len(crowd.classes) + crowd.n_items / 2) * len(crowd.classes) * 2  # each block offers a start per class

    def learn(self, crowd: Crowd) -> Clusters:
        from scipy.optimize import linear_sum_assignment

        classes = np.unique(crowd.pairs.label)
        starts = starting_centroids(crowd, classes)
        if starts is None:
            return Clusters(centroids=np.empty(0), named=classes)
        cluster_of_class = np.full(crowd.pairs.n_classes, -1)
        cluster_of_class[classes] = np.arange(len(classes))

        def step(learned: Clusters) -> tuple[Clusters, float]:
            total = crowd.total(partial(_assign, centroids=learned.centroids, cluster_of_class=cluster_of_class))
            centroids = ratio(total["sums"], total["sizes"][:, None], learned.centroids)
            return Clusters(centroids=centroids, named=classes), -float(total["inertia"]) / crowd.n_items

        learned = iterate(step, Clusters(centroids=starts, named=classes), self.max_iter, self.tol)
        _, names = linear_sum_assignment(np.round(learned.centroids[:, classes], 9), maximize=True)
        return replace(learned, named=classes[names])

    def scorer(self, learned: Clusters, pairs: Pairs) -> Scorer:
        return partial(_score, centroids=learned.centroids, classes=learned.named)
