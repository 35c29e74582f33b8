"""Dawid and Skene's confusion matrices, and their one-coin simplification."""

from dataclasses import dataclass, replace

import numpy as np

from crowdvote._core.arrays import Array, column_sum, log, normalised
from crowdvote._core.errors import require_number
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.latent import (
    AgreementLikelihood,
    LatentParameters,
    TableLikelihood,
    count_from_shares,
    starting_shares,
)
from crowdvote._engine.fitting.lone_votes import fit_without_lone_votes, is_mostly_lone
from crowdvote._engine.fitting.parameters import (
    PerAnnotator,
    PerAnnotatorAndClass,
    PerClassAndClass,
    PerPairAndClass,
)
from crowdvote._model.iterative import LatentClassModel


@dataclass(kw_only=True, eq=False)
class _SmoothedModel(LatentClassModel):
    prior_votes: float = 0.5
    prior_accuracy: float = 0.7

    learns_class_shares = True

    def check_options(self) -> None:
        super().check_options()
        require_number("prior_votes", self.prior_votes, 1e-9)
        require_number("prior_accuracy", self.prior_accuracy, 0.001, 0.999)

    def learn(self, crowd: Crowd) -> LatentParameters:
        if not is_mostly_lone(crowd):
            return super().learn(crowd)
        learned: LatentParameters = fit_without_lone_votes(self, self.start(crowd), crowd, self.max_iter, self.tol)
        return learned


class Confusions(LatentParameters):
    pair_counts: PerPairAndClass
    annotator_counts: PerAnnotatorAndClass
    crowd_confusion: PerClassAndClass


@dataclass(kw_only=True, eq=False)
class DawidSkene(_SmoothedModel):
    """A confusion matrix per annotator (Dawid and Skene, 1979), with a Dirichlet prior.

    The objective is the log likelihood of the votes plus the log prior, and never falls.

    Parameters
    ----------
    prior_votes : float, default 0.5
        The prior amounts to this many pseudo-counts per annotator and class.
    prior_accuracy : float, default 0.7
        The share of the pseudo-counts that are right.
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
    prior_weight_ : float or None
        The weight learned for the item priors, if there were any.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> cv.DawidSkene(max_iter=50).fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    Learned = Confusions

    def _pseudo_counts(self, classes: int) -> Array:
        pseudo_counts = np.full((classes, classes), (1 - self.prior_accuracy) / max(classes - 1, 1))
        np.fill_diagonal(pseudo_counts, self.prior_accuracy)
        return self.prior_votes * normalised(pseudo_counts)

    def dense_values(self, crowd: Crowd) -> float:
        return 6 * (len(crowd.pairs) + len(crowd.classes)) * len(crowd.classes)

    def start(self, crowd: Crowd) -> Confusions:
        total = crowd.total(count_from_shares)
        return replace(self.update(total, None, crowd), class_shares=starting_shares(total))

    def update(self, total: Statistics, learned: Confusions | None, crowd: Crowd) -> Confusions:
        counts, pairs = total["counts"], crowd.pairs
        pooled = normalised(pairs.by_label(counts).T + self._pseudo_counts(pairs.n_classes))
        return Confusions(pair_counts=counts, annotator_counts=pairs.by_annotator(counts), crowd_confusion=pooled)

    def likelihood(self, learned: Confusions, pairs: Pairs) -> TableLikelihood:
        table = learned.pair_counts + self._pseudo_counts(pairs.n_classes).take(pairs.label, axis=0)
        table /= (learned.annotator_counts + self.prior_votes).take(pairs.annotator, axis=0)
        unseen = pairs.by_new_annotator
        table[unseen] = learned.crowd_confusion.T[pairs.label[unseen]]
        return TableLikelihood(np.log(table, out=table))

    def penalty(self, learned: Confusions, pairs: Pairs) -> float:
        # Up to a constant, so that the labels an annotator never used need no entry.
        pseudo_counts = self._pseudo_counts(pairs.n_classes).take(pairs.label, axis=0)
        rises = np.einsum("pk,pk->", pseudo_counts, np.log1p(learned.pair_counts / pseudo_counts))
        return float(rises - self.prior_votes * np.log1p(learned.annotator_counts / self.prior_votes).sum())


class Accuracies(LatentParameters):
    annotator_accuracy: PerAnnotator
    crowd_accuracy: float


def _agreement_with_shares(block: Block) -> Statistics:
    beliefs = block.with_gold(block.shares())
    return {"agreed": block.agreement(beliefs), "class_items": column_sum(beliefs)}


@dataclass(kw_only=True, eq=False)
class OneCoin(_SmoothedModel):
    """Dawid-Skene with one accuracy per annotator, whose mistakes fall evenly on the other classes.

    Parameters
    ----------
    prior_votes : float, default 0.5
        The prior amounts to this many pseudo-counts per annotator.
    prior_accuracy : float, default 0.7
        The share of the pseudo-counts that are right.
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
    prior_weight_ : float or None
        The weight learned for the item priors, if there were any.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> cv.OneCoin().fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    Learned = Accuracies

    def start(self, crowd: Crowd) -> Accuracies:
        total = crowd.total(_agreement_with_shares)
        return replace(self.update(total, None, crowd), class_shares=starting_shares(total))

    def update(self, total: Statistics, learned: Accuracies | None, crowd: Crowd) -> Accuracies:
        right = crowd.pairs.by_annotator(total["agreed"]) + self.prior_votes * self.prior_accuracy
        votes = crowd.pairs.by_annotator(total.get("checked_votes", crowd.pair_votes)) + self.prior_votes
        return Accuracies(annotator_accuracy=right / votes, crowd_accuracy=float(right.sum() / votes.sum()))

    def likelihood(self, learned: Accuracies, pairs: Pairs) -> AgreementLikelihood:
        accuracy = pairs.with_average(learned.annotator_accuracy, learned.crowd_accuracy)
        mistake = (1 - accuracy) / max(pairs.n_classes - 1, 1)
        return AgreementLikelihood(log(accuracy)[pairs.annotator], log(mistake)[pairs.annotator])

    def penalty(self, learned: Accuracies, pairs: Pairs) -> float:
        accuracy, share = learned.annotator_accuracy, self.prior_accuracy
        return float(self.prior_votes * (share * log(accuracy) + (1 - share) * log(1 - accuracy)).sum())
