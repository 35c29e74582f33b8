"""How good the labels are, as far as gold shows it. Each gold item is labelled by a fit that was not shown it."""

from dataclasses import dataclass

import numpy as np

from crowdvote._analysis.auditing.figures import Scores, Z
from crowdvote._analysis.estimating.standing import share_of_rest
from crowdvote._core.arrays import Array, ratio
from crowdvote._engine.fitting.signs import LEAST_GOLD
from crowdvote._model.annotators.on_gold import GoldVotes
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.votes import Votes

_NEARLY_ALL = 0.9
_USEFUL_KAPPA = 0.4  # where "moderate" agreement is usually said to start


@dataclass(frozen=True)
class Commonest:
    """Always giving the gold's commonest class, as a rival to the labels."""

    code: int
    accuracy: float
    is_as_good: bool


def commonest_answer(labels: Array, truth: Array, weights: Array, n_classes: int) -> Commonest:
    """The arrays are per gold item. Labels that find a rare class are useful even if they are right no more often."""
    code, size = int(np.bincount(truth, weights).argmax()), len(truth)
    who, item = np.indices((2, size)).reshape(2, -1)
    sides = (np.append(np.where(labels < 0, n_classes, labels), np.full(size, code)), truth[item]) * 2
    scores = Scores(GoldVotes(2, who, item, np.ones(2 * size), weights[item], *sides), item)
    gain, error = scores.accuracy.less(1)
    kappa, is_telling = scores.kappa(n_classes + 1), np.count_nonzero(truth != code) >= LEAST_GOLD
    is_as_good = gain[0] <= Z * error[0] and (kappa.value if is_telling else kappa.high)[0] < _USEFUL_KAPPA
    return Commonest(code, float(scores.accuracy.value[1]), bool(is_as_good))


def reviewed_through(chances: Array, is_reviewed: Array, is_other: Array) -> Array:
    """Per item: whether it is among the most doubtful, as far up as nearly all the others than gold were reviewed."""
    order = np.flatnonzero(is_other)[np.argsort(chances[is_other], kind="stable")]
    lead = np.cumsum(np.append(0, is_reviewed[order] - _NEARLY_ALL))
    return np.asarray(chances < np.append(chances[order], np.inf)[lead.argmax()])


def share_after_reviews(votes: Votes, is_right: Array, chances: Array, among: Array, blind: Outcome | None) -> Array:
    """The share of right labels on the voted items that nothing fixes, and its interval.

    `is_right` and `chances` are of the crowd's own labels, also on the gold and the reviewed items. The gold stands for
    the items `among`. If it was drawn before the reviews, the wrong labels that they found are no longer there. If it
    was drawn after, it never counted them. The interval holds either way.
    """
    is_gold, is_reviewed = votes.sampled_items(), np.asarray(votes.reviewed)
    is_voted = np.bincount(votes.item.codes, minlength=votes.n_items) > 0
    others, beyond = among & ~is_gold, is_voted & ~among & ~is_gold
    left, stray = others & ~is_reviewed, np.count_nonzero(beyond & ~is_reviewed)
    after = share_of_rest(votes, is_right, blind, among)
    before = np.clip(ratio(after * others.sum() - is_right[others & is_reviewed].sum(), left.sum()), 0, 1)
    # Gold that came first is as doubtful as all the items. Later gold is like those that the reviews left.
    of_gold, of_all, of_left = (
        chances[rows & is_voted].mean() for rows in (is_gold, ~is_gold, ~is_gold & ~is_reviewed)
    )
    likelier = after if abs(of_gold - of_left) < abs(of_gold - of_all) else before
    shares = np.array([likelier[0], min(before[1], after[1]), max(before[2], after[2])])
    of_strays = np.array([ratio(is_right[beyond & is_reviewed].sum(), (beyond & is_reviewed).sum()), 0, 1])
    return np.asarray((shares * left.sum() + of_strays * stray) / (left.sum() + stray))


def accuracy_of_surest(shares: Array, accuracy: float, is_wrong: Array, weights: Array) -> Array:
    """If those `shares` of the labels are kept. The arrays are of the gold items, from the surest.

    The gold says where the mistakes lie, and `accuracy` how many there are. Too few gold items give NaN.
    """
    reach = np.cumsum(weights)
    last = np.minimum(np.searchsorted(reach, shares * reach[-1] - 1e-9), len(reach) - 1)
    errors = ratio(np.cumsum(weights * is_wrong), reach)
    kept = 1 - (1 - accuracy) * ratio(errors[last], errors[-1], 1.0)
    return np.where(last + 1 >= LEAST_GOLD, kept.clip(0, 1), np.nan)
