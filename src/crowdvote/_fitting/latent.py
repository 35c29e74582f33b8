"""Expectation-maximisation over each item's hidden class, for every model that has a likelihood."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from crowdvote._core.arrays import Array, column_sum, log, one_hot, row_sum, softmax
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.loop import Learned, iterate
from crowdvote._model.fitted import all_seen
from crowdvote._model.method import IterativeMethod
from crowdvote._results.decision import Scorer

_MOST_PRIOR_WEIGHT = 4.0


class Likelihood(Protocol):
    """A model's parameters, made ready for blocks. A class may have several states: columns run state by state."""

    def evidence(self, block: Block) -> Array:
        """items x (states x classes): the log probability of the item's votes, and of the state."""

    def count(self, block: Block, beliefs: Array) -> Statistics:
        """What the next update needs, given beliefs of that shape."""


def by_class(beliefs: Array, n_classes: int) -> Array:
    if beliefs.shape[1] == n_classes:
        return beliefs
    return np.asarray(np.einsum("isk->ik", beliefs.reshape(len(beliefs), -1, n_classes)))


@dataclass(frozen=True)
class ClassPrior:
    """An item's class before any vote: the class shares, or a classifier's log probabilities times `weight`."""

    shares: Array
    weight: float
    offsets: Array

    @classmethod
    def of(cls, learned: Learned) -> "ClassPrior":
        shares = learned["class_shares"]
        return cls(shares, float(learned.get("prior_weight", 0.0)), learned.get("prior_offsets", log(shares)))

    def logs(self, block: Block) -> Array:
        if block.priors is None:
            return log(self.shares)[None]
        logits = self.offsets + self.weight * block.priors
        return np.asarray(logits - softmax(logits.copy())[1][:, None])

    def count(self, block: Block, beliefs: Array) -> Statistics:
        if block.priors is None:
            return {"class_items": column_sum(beliefs)}
        expected = np.exp(self.logs(block))
        mean = row_sum(expected * block.priors)
        return {
            "class_items": column_sum(beliefs),
            "expected_items": column_sum(expected),
            "weight_slope": (beliefs * block.priors).sum() - mean.sum(),
            "weight_curvature": (expected * block.priors**2).sum() - (mean**2).sum(),
        }

    def updated(self, total: Statistics, learn_shares: bool) -> Learned:
        items = total["class_items"] + 1  # one imagined item per class keeps a rare class alive
        shares = items / items.sum() if learn_shares else self.shares
        if "weight_slope" not in total:
            return {"class_shares": shares}
        step = np.clip(total["weight_slope"] / (total["weight_curvature"] + 1), -0.25, 0.25)
        # The offsets cancel the classifier's own class bias, so that on average it predicts the class shares.
        offsets = self.offsets + log(shares) - log(total["expected_items"] + len(shares) * shares)
        weight = np.clip(self.weight + step, 0, _MOST_PRIOR_WEIGHT)
        return {"class_shares": shares, "prior_weight": np.array(weight), "prior_offsets": offsets - offsets.max()}


def posterior(block: Block, likelihood: Likelihood, prior: ClassPrior, *, use_gold: bool = True) -> tuple[Array, Array]:
    """items x (states x classes) of beliefs, and each item's log likelihood."""
    logits, classes = likelihood.evidence(block), block.pairs.n_classes
    states = logits.shape[1] // classes
    if use_gold and len(block.gold_rows):
        logits[block.gold_rows] += np.tile(np.where(one_hot(block.gold[block.gold_rows], classes), 0, -np.inf), states)
    return softmax(logits, np.tile(prior.logs(block), states))


def expect(block: Block, likelihood: Likelihood, prior: ClassPrior) -> Statistics:
    beliefs, log_likelihoods = posterior(block, likelihood, prior)
    counts = likelihood.count(block, beliefs) | prior.count(block, by_class(beliefs, block.pairs.n_classes))
    return counts | {"log_likelihood": log_likelihoods.sum()}


def _score(block: Block, likelihood: Likelihood, prior: ClassPrior) -> tuple[Array, Array]:
    probabilities = by_class(posterior(block, likelihood, prior)[0], block.pairs.n_classes)
    return probabilities, probabilities


def count_from_shares(block: Block) -> Statistics:
    """pairs x classes of soft counts, believing the vote shares."""
    beliefs = block.with_gold(block.shares())
    return {"counts": block.scatter(beliefs), "class_items": column_sum(beliefs)}


def equal_shares(n_classes: int) -> Learned:
    return {"class_shares": np.full(n_classes, 1 / n_classes)}


@dataclass(kw_only=True, eq=False)
class LatentClassModel(IterativeMethod):
    """A model supplies its start, its likelihood and its update. The objective is per vote."""

    _takes_priors = True

    @property
    def _learns_class_shares(self) -> bool:
        return False

    @abstractmethod
    def _start(self, crowd: Crowd) -> Learned: ...

    @abstractmethod
    def _likelihood(self, learned: Learned, pairs: Pairs) -> Likelihood: ...

    @abstractmethod
    def _update(self, total: Statistics, learned: Learned, crowd: Crowd) -> Learned: ...

    def _penalty(self, learned: Learned, pairs: Pairs) -> float:
        """What the parameters' own prior adds to the log likelihood."""
        return 0.0

    def _learn(self, crowd: Crowd) -> Learned:
        return self._learn_from(self._start(crowd), crowd)

    def _learn_from(self, start: Learned, crowd: Crowd) -> Learned:
        def step(learned: Learned) -> tuple[Learned, float]:
            prior, likelihood = ClassPrior.of(learned), self._likelihood(all_seen(learned, crowd.pairs), crowd.pairs)
            total = crowd.total(partial(expect, likelihood=likelihood, prior=prior))
            objective = total["log_likelihood"] + self._penalty(learned, crowd.pairs)
            if self._learns_class_shares:
                objective += log(prior.shares).sum()
            updated = prior.updated(total, self._learns_class_shares) | self._update(total, learned, crowd)
            return updated, float(objective) / crowd.n_votes

        return iterate(step, equal_shares(crowd.pairs.n_classes) | start, self.max_iter, self.tol)

    def _scorer(self, learned: Learned, pairs: Pairs) -> Scorer:
        return partial(_score, likelihood=self._likelihood(learned, pairs), prior=ClassPrior.of(learned))


@dataclass(frozen=True)
class TableLikelihood:
    """For models with a full table: pairs x (states x classes) of log probabilities."""

    table: Array
    offsets: Array | None = None

    def evidence(self, block: Block) -> Array:
        logits = block.gather(self.table)
        if self.offsets is not None:
            logits += self.offsets
        return logits

    def count(self, block: Block, beliefs: Array) -> Statistics:
        return {"counts": block.scatter(beliefs)}


@dataclass(frozen=True)
class AgreementLikelihood:
    """For models in which a vote has one log probability if it is right and another if it is wrong."""

    right: Array
    wrong: Array

    def evidence(self, block: Block) -> Array:
        logits = block.tally(self.right - self.wrong)
        logits += block.gather(self.wrong)[:, None]
        return logits

    def count(self, block: Block, beliefs: Array) -> Statistics:
        return {"agreed": block.agreement(beliefs)}
