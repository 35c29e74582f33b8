"""Expectation-maximisation over each item's hidden class, for every model that has a likelihood."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from crowdvote._core.arrays import Array, column_sum, log, normalised, one_hot, row_sum, softmax
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.loop import iterate
from crowdvote._engine.fitting.parameters import Parameters, PerClass

_MOST_PRIOR_WEIGHT = 4.0


class Likelihood(Protocol):
    """A model's parameters, made ready for blocks. A class may have several states: columns run state by state."""

    def evidence(self, block: Block) -> Array:
        """items x (states x classes): the log probability of the item's votes, and of the state."""

    def count(self, block: Block, beliefs: Array) -> Statistics:
        """What the next update needs, given beliefs of that shape."""


class LatentParameters(Parameters):
    """The loop fills these in. A model adds its own."""

    class_shares: PerClass = field(default_factory=lambda: np.empty(0))  # before any vote; even unless learned
    class_items: PerClass | None = None  # the beliefs, summed over the items
    prior_offsets: PerClass | None = None


Latent = TypeVar("Latent", bound=LatentParameters)


class LatentModel(Protocol[Latent]):
    @property
    def learns_class_shares(self) -> bool: ...

    def likelihood(self, learned: Latent, pairs: Pairs) -> Likelihood: ...

    def update(self, total: Statistics, learned: Latent, crowd: Crowd) -> Latent: ...

    def penalty(self, learned: Latent, pairs: Pairs) -> float:
        """What the parameters' own prior adds to the log likelihood."""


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
    def of(cls, learned: LatentParameters) -> "ClassPrior":
        shares, offsets = learned.class_shares, learned.prior_offsets
        return cls(shares, learned.prior_weight or 0.0, log(shares) if offsets is None else offsets)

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

    def updated(self, total: Statistics, learn_shares: bool) -> dict[str, Any]:
        items = total["class_items"] + 1  # one pseudo-count per class keeps a rare class alive
        shares = items / items.sum() if learn_shares else self.shares
        if "weight_slope" not in total:
            return {"class_shares": shares}
        step = np.clip(total["weight_slope"] / (total["weight_curvature"] + 1), -0.25, 0.25)
        # The offsets cancel the classifier's own class bias, so that on average it predicts the class shares.
        offsets = self.offsets + log(shares) - log(total["expected_items"] + len(shares) * shares)
        weight = np.clip(self.weight + step, 0, _MOST_PRIOR_WEIGHT)
        return {"class_shares": shares, "prior_weight": float(weight), "prior_offsets": offsets - offsets.max()}


def posterior(block: Block, likelihood: Likelihood, prior: ClassPrior) -> tuple[Array, Array]:
    """items x (states x classes) of beliefs, and each item's log likelihood."""
    logits, classes = likelihood.evidence(block), block.pairs.n_classes
    states = logits.shape[1] // classes
    if len(block.gold_rows):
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


def starting_shares(total: Statistics) -> Array:
    return np.asarray(normalised(total["class_items"][None] + 1)[0])


def fit_latent(model: LatentModel[Latent], start: Latent, crowd: Crowd, max_iter: int, tol: float) -> Latent:
    """The objective is per vote."""
    pairs = crowd.pairs

    def step(learned: Latent) -> tuple[Latent, float]:
        prior = ClassPrior.of(learned)
        total = crowd.total(partial(expect, likelihood=model.likelihood(learned, pairs), prior=prior))
        objective = total["log_likelihood"] + model.penalty(learned, pairs)
        if model.learns_class_shares:
            objective += log(prior.shares).sum()
        priors = prior.updated(total, model.learns_class_shares)
        updated = replace(model.update(total, learned, crowd), class_items=total["class_items"], **priors)
        return updated, float(objective) / crowd.n_votes

    if not len(start.class_shares):
        start = replace(start, class_shares=np.full(pairs.n_classes, 1 / pairs.n_classes))
    return iterate(step, start, max_iter, tol)


def latent_scorer(likelihood: Likelihood, learned: LatentParameters) -> Scorer:
    return partial(_score, likelihood=likelihood, prior=ClassPrior.of(learned))


def vote_chances(likelihood: Likelihood, every_pair: Pairs) -> Array:
    """annotators x true class x label: the chance of a vote, by the likelihood of every possible pair."""
    return as_rates(by_class(np.exp(likelihood.evidence(Block.of_lone_votes(every_pair))), every_pair.n_classes))


def as_rates(chances: Array) -> Array:
    """annotators x true class x label, from every possible pair x true class."""
    classes = chances.shape[1]
    by_true_class = chances.reshape(-1, classes, classes).transpose(0, 2, 1)
    return normalised(by_true_class.reshape(-1, classes)).reshape(-1, classes, classes)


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
