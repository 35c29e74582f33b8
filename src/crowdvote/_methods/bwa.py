"""BWA: for each class, an average of the votes weighted by each annotator's precision."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, column_sum, log, normalised
from crowdvote._core.errors import require_number
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.loop import iterate
from crowdvote._engine.fitting.parameters import (
    Parameters,
    PerAnnotatorAndClass,
    PerClass,
)
from crowdvote._model.iterative import IterativeMethod

_LEAST_ERROR = 1e-6  # a class that nobody disputes would otherwise have infinite weights


class Precisions(Parameters):
    annotator_weights: PerAnnotatorAndClass
    crowd_weights: PerClass
    means: PerClass


def _averages(block: Block, weights: Array, means: Array) -> Array:
    return np.asarray((means + block.tally(block.pairs.own_label(weights))) / (1 + block.gather(weights)))


def _count_errors(block: Block, weights: Array | None, means: Array | None) -> Statistics:
    truths = block.with_gold(block.shares() if weights is None or means is None else _averages(block, weights, means))
    errors = block.scatter(truths**2)
    errors[np.arange(len(errors)), block.pairs.label] += block.agreement(1 - 2 * truths)
    return {"errors": errors, "sums": column_sum(truths), "squares": column_sum(truths**2)}


def _score(block: Block, weights: Array, means: Array) -> tuple[Array, Array]:
    averages = _averages(block, weights, means)
    return averages, normalised(averages)


@dataclass(kw_only=True, eq=False)
class BWA(IterativeMethod):
    """Bayesian weighted average (Li, Rubinstein and Cohn, 2019). Probabilities are its scores, scaled to sum to 1.

    Parameters
    ----------
    prior_votes : float, default 15
        The prior amounts to this many pseudo-counts per annotator, with the whole crowd's error rate.
    prior_share : float, default 0.05
        Or to this share of the annotator's own votes, if that is more. 0 is the published method, in which a busy
        annotator's weight can run away: it pulls the averages to their votes, which then look free of error.
    max_iter : int, default 500
        The most iterations.
    tol : float, default 1e-5
        The fit stops when its objective moves by less than this. With 0 it runs `max_iter` times.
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
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> cv.BWA().fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    prior_votes: float = 15.0
    prior_share: float = 0.05  # from 1/27 up, a weight has one fixed point if its annotator errs less than the prior

    Learned = Precisions

    def check_options(self) -> None:
        super().check_options()
        require_number("prior_votes", self.prior_votes, 1e-9)
        require_number("prior_share", self.prior_share, 0)

    def learn(self, crowd: Crowd) -> Precisions:
        pairs, votes = crowd.pairs, crowd.annotator_votes[:, None]
        pseudo_counts = np.maximum(self.prior_votes, self.prior_share * votes)
        strength = pseudo_counts + votes
        first = crowd.total(partial(_count_errors, weights=None, means=None))
        error_rate = 4 * (1 - 1 / pairs.n_classes) * column_sum(first["errors"]) / crowd.n_votes
        pseudo_errors = pseudo_counts * np.maximum(error_rate, _LEAST_ERROR)

        def update(total: Statistics) -> tuple[Precisions, float]:
            errors, means = pseudo_errors + pairs.by_annotator(total["errors"]), total["sums"] / crowd.n_items
            loss = (strength * log(errors)).sum() + (total["squares"] - crowd.n_items * means**2).sum()
            weights, crowd_weights = strength / errors, strength.sum() / column_sum(errors)
            learned = Precisions(annotator_weights=weights, crowd_weights=crowd_weights, means=means)
            return learned, -float(loss) / 2 / crowd.n_votes

        def step(learned: Precisions) -> tuple[Precisions, float]:
            weights = learned.annotator_weights[pairs.annotator]
            return update(crowd.total(partial(_count_errors, weights=weights, means=learned.means)))

        return iterate(step, update(first)[0], self.max_iter, self.tol)

    def scorer(self, learned: Precisions, pairs: Pairs) -> Scorer:
        weights = pairs.from_annotators(learned.annotator_weights, learned.crowd_weights)
        return partial(_score, weights=weights, means=learned.means)
