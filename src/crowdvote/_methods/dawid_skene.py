"""Dawid and Skene's confusion matrices, and their one-coin simplification."""

from dataclasses import dataclass, replace

import numpy as np

from crowdvote._core.arrays import Array, column_sum, log, normalised
from crowdvote._core.errors import require_number
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.latent import (
    AgreementLikelihood,
    LatentParameters,
    TableLikelihood,
    count_from_shares,
    starting_shares,
)
from crowdvote._fitting.parameters import (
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


class Confusions(LatentParameters):
    pair_counts: PerPairAndClass
    annotator_counts: PerAnnotatorAndClass
    crowd_confusion: PerClassAndClass


@dataclass(kw_only=True, eq=False)
class DawidSkene(_SmoothedModel):
    """A confusion matrix per annotator (Dawid and Skene, 1979), with a Dirichlet prior.

    The prior amounts to `prior_votes` imagined votes per annotator and class, `prior_accuracy` of them right.
    The objective is the log likelihood of the votes plus the log prior, and never falls.
    """

    Learned = Confusions

    def _imagined(self, classes: int) -> Array:
        imagined = np.full((classes, classes), (1 - self.prior_accuracy) / max(classes - 1, 1))
        np.fill_diagonal(imagined, self.prior_accuracy)
        return self.prior_votes * normalised(imagined)

    def start(self, crowd: Crowd) -> Confusions:
        total = crowd.total(count_from_shares)
        return replace(self.update(total, None, crowd), class_shares=starting_shares(total))

    def update(self, total: Statistics, learned: Confusions | None, crowd: Crowd) -> Confusions:
        counts, pairs = total["counts"], crowd.pairs
        pooled = normalised(pairs.by_label(counts).T + self._imagined(pairs.n_classes))
        return Confusions(pair_counts=counts, annotator_counts=pairs.by_annotator(counts), crowd_confusion=pooled)

    def likelihood(self, learned: Confusions, pairs: Pairs) -> TableLikelihood:
        table = learned.pair_counts + self._imagined(pairs.n_classes).take(pairs.label, axis=0)
        table /= (learned.annotator_counts + self.prior_votes).take(pairs.annotator, axis=0)
        unseen = pairs.by_new_annotator
        table[unseen] = learned.crowd_confusion.T[pairs.label[unseen]]
        return TableLikelihood(np.log(table, out=table))

    def penalty(self, learned: Confusions, pairs: Pairs) -> float:
        # Up to a constant, so that the labels an annotator never used need no entry.
        imagined = self._imagined(pairs.n_classes).take(pairs.label, axis=0)
        rises = np.einsum("pk,pk->", imagined, np.log1p(learned.pair_counts / imagined))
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

    The prior amounts to `prior_votes` imagined votes per annotator, `prior_accuracy` of them right.
    """

    Learned = Accuracies

    def start(self, crowd: Crowd) -> Accuracies:
        total = crowd.total(_agreement_with_shares)
        return replace(self.update(total, None, crowd), class_shares=starting_shares(total))

    def update(self, total: Statistics, learned: Accuracies | None, crowd: Crowd) -> Accuracies:
        right = crowd.pairs.by_annotator(total["agreed"]) + self.prior_votes * self.prior_accuracy
        votes = crowd.annotator_votes + self.prior_votes
        return Accuracies(annotator_accuracy=right / votes, crowd_accuracy=float(right.sum() / votes.sum()))

    def likelihood(self, learned: Accuracies, pairs: Pairs) -> AgreementLikelihood:
        accuracy = pairs.with_average(learned.annotator_accuracy, learned.crowd_accuracy)
        mistake = (1 - accuracy) / max(pairs.n_classes - 1, 1)
        return AgreementLikelihood(log(accuracy)[pairs.annotator], log(mistake)[pairs.annotator])

    def penalty(self, learned: Accuracies, pairs: Pairs) -> float:
        accuracy, share = learned.annotator_accuracy, self.prior_accuracy
        return float(self.prior_votes * (share * log(accuracy) + (1 - share) * log(1 - accuracy)).sum())
