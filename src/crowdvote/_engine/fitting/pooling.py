"""`auto`'s model of soft votes: a weighted mean of the stated log odds, steered by the fit of the labels.

That fit says whom to trust, and how common each class is, which undoes a bias that the voters share.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, column_sum, softmax
from crowdvote._core.errors import quoted, warn
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.parameters import ArrayGroup, PerAnnotator, PerClass

# benchmarks/soft_votes.py tries others, on families of sets that did not choose them.
EVENING = 0.5  # 1 brings all voters' log odds to one size, and 0 takes them as they are
LABELS_SHARE = 0.1  # of the probabilities
_PSEUDO_COUNT = 10.0  # votes with log odds of the crowd's size
_LEAST = 1e-3  # skill, or size of log odds
_MOST_STEPS = 20


def _by_vote(block: Block) -> tuple[Array, Array]:
    """votes x entries: the log odds, and their classes. Plain votes state nothing."""
    if block.soft is None:
        return np.full((block.matrix.nnz, 1), np.nan), block.vote_columns[:, None]
    return block.soft.data.reshape(block.matrix.nnz, -1), block.soft.indices.reshape(block.matrix.nnz, -1)


class Pool(ArrayGroup):
    """Zeros, which an annotator never seen gets, mean "as the crowd"."""

    log_weight: PerAnnotator
    log_scale: PerAnnotator  # their log odds are multiplied by the scale
    usual: float  # the log odds of a vote that states nothing
    offsets: PerClass
    labels_share: float

    def probabilities(self, block: Block) -> Array:
        (values, classes), who = _by_vote(block), block.pairs.annotator.take(block.vote_pairs)
        unstated = self.usual * (classes == block.vote_columns[:, None])
        values = np.where(np.isnan(values), unstated, values * np.exp(self.log_scale).take(who)[:, None])
        weights = np.exp(self.log_weight).take(who) * block.matrix.data
        entries = (values * weights[:, None]).ravel(), classes.ravel(), block.matrix.indptr * values.shape[1]
        sums = sparse.csr_array(entries, (len(block), block.pairs.n_classes)).toarray()
        return softmax(sums / np.bincount(block.vote_rows, weights)[:, None] + self.offsets)[0]

    def blend(self, block: Block, of_labels: Array) -> Array:
        return (1 - self.labels_share) * self.probabilities(block) + self.labels_share * of_labels


def _count(block: Block, of_labels: Callable[[Block], Array]) -> Statistics:
    beliefs, (values, classes) = block.with_gold(of_labels(block)), _by_vote(block)
    own = values[classes == block.vote_columns[:, None]]
    per_vote = {"stated": ~np.isnan(own), "sizes": np.abs(np.nan_to_num(own)), "doubted": own < -_LEAST}
    return {"agreed": block.agreement(beliefs), "class_items": column_sum(beliefs)} | {
        name: np.bincount(block.vote_pairs, counts * block.matrix.data, len(block.pairs))
        for name, counts in per_vote.items()
    }


def _count_classes(block: Block, pool: Pool) -> Statistics:
    beliefs = block.with_gold(pool.probabilities(block))
    return {"class_items": column_sum(beliefs), "spread": column_sum(beliefs * (1 - beliefs))}


def _shrunk_means(sums: Array, counts: Array, pseudo_count: float) -> Array:
    overall = sums.sum() / max(counts.sum(), _LEAST)
    return np.asarray(((sums + pseudo_count * overall) / (counts + pseudo_count)).clip(_LEAST))


def _warn_of_doubted_labels(total: Statistics, crowd: Crowd) -> None:
    doubted, stated = (crowd.pairs.by_label(total[name]) for name in ("doubted", "stated"))
    if len(labels := np.flatnonzero((doubted > stated / 2) & (stated >= _PSEUDO_COUNT))):
        warn(
            f"Most votes for {quoted(crowd.classes.text[int(labels[0])])} give it less than an even share of the "
            "probability, so they count against it. A confidence is the probability of the vote's own label. "
            "For that of a fixed class, use --distribution."
        )


def fit_pool(crowd: Crowd, of_labels: Callable[[Block], Array]) -> Pool:
    """`of_labels` gives a block's probabilities from the labels alone."""
    pairs, votes, total = crowd.pairs, crowd.annotator_votes, crowd.total(partial(_count, of_labels=of_labels))
    _warn_of_doubted_labels(total, crowd)
    agreed, sizes, stated = (pairs.by_annotator(total[name]) for name in ("agreed", "sizes", "stated"))
    above_chance = agreed - votes / pairs.n_classes
    # A vote's deviation is at most 1/2. If skills differ by half of their mean s, the prior is worth 1 / s^2 votes.
    weights = _shrunk_means(above_chance, votes, max(above_chance.sum() / votes.sum(), _LEAST) ** -2) ** 2
    sizes = _shrunk_means(sizes, stated, _PSEUDO_COUNT)
    usual = float(np.average(sizes, weights=weights * votes))
    pool = Pool(
        log_weight=np.log(weights / np.average(weights, weights=votes)),
        log_scale=EVENING * np.log(usual / sizes),
        usual=usual,
        offsets=np.zeros(pairs.n_classes),
        labels_share=LABELS_SHARE,
    )
    # Newton's steps towards the labels' class sizes, under a standard normal prior. A step down for one class is also
    # a step up for the others, which the factor allows for.
    for _ in range(_MOST_STEPS):
        now = crowd.total(partial(_count_classes, pool=pool))
        step = (total["class_items"] - now["class_items"] - pool.offsets) / (now["spread"] + 1)
        pool = replace(pool, offsets=pool.offsets + (1 - 1 / pairs.n_classes) * step.clip(-1, 1))
        if np.abs(step).max() < _LEAST:
            break
    return pool
