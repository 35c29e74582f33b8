"""`auto`'s free model: Dawid and Skene's, with each annotator's confusion matrix shrunk towards the crowd's."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import gammaln, logit

from crowdvote._core.arrays import Array, column_sum, normalised, ratio, row_sum, softmax
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.latent import ClassPrior, LatentParameters, TableLikelihood, posterior, starting_shares
from crowdvote._engine.fitting.lone_votes import LONE_VOTE_ACCURACY, count_votes
from crowdvote._engine.fitting.loop import iterate
from crowdvote._engine.fitting.parameters import PerAnnotator, PerAnnotatorAndClass, PerClassAndClass, PerPairAndClass
from crowdvote._engine.fitting.selective import Firing, find_selective, with_firing
from crowdvote._engine.fitting.skills import SKILL_PSEUDO_COUNT

_SHRINKAGES = 2.0 ** np.arange(1, 13)
_MOST_COMPARED = 100  # annotators. The busiest are enough to show how far annotators differ.
_TELLING_PRIOR_WEIGHT = 0.3


class Confusions(LatentParameters):
    crowd: PerClassAndClass  # true class x label
    skill: PerAnnotator  # the log of what multiplies the crowd's odds of a right vote
    shrinkage: float  # pseudo-counts per class
    counts: PerPairAndClass  # a pair's votes on the items of each class
    totals: PerAnnotatorAndClass
    firing: Firing | None = None

    @property
    def checks_lone_votes(self) -> bool:
        """Item priors that have earned some weight are a second opinion."""
        return (self.prior_weight or 0) > _TELLING_PRIOR_WEIGHT

    def expected(self, pairs: Pairs) -> Array:
        """pairs x true classes: the chance of the pair's label from the crowd's matrix and the annotator's skill."""
        odds, chances = np.exp(self.skill), self.crowd.T.take(pairs.label, axis=0)
        chances[np.arange(len(pairs)), pairs.label] *= odds.take(pairs.annotator)
        chances /= (1 + np.outer(odds - 1, np.diagonal(self.crowd))).take(pairs.annotator, axis=0)
        return np.asarray(chances)

    def chances(self, pairs: Pairs) -> Array:
        """The same, once the annotator's own confusions count."""
        chances = self.shrinkage * self.expected(pairs) + self.counts
        chances /= (self.totals + self.shrinkage).take(pairs.annotator, axis=0)
        return chances

    def recalls(self, pairs: Pairs) -> Array:
        """annotators x classes: the chance of a right vote."""
        odds = np.outer(np.exp(self.skill), np.diagonal(self.crowd))
        expected, right = odds / (odds + 1 - np.diagonal(self.crowd)), pairs.as_grid(pairs.own_label(self.counts))
        return np.asarray((right + self.shrinkage * expected) / (self.totals + self.shrinkage))

    def likelihood(self, pairs: Pairs) -> TableLikelihood:
        return with_firing(np.log(self.chances(pairs)), self.firing)


def count_beliefs(block: Block, beliefs: Array) -> Statistics:
    """Every item weighs the same in the crowd's counts, so that one control item cannot set them."""
    items = block.weighted(beliefs)
    return {"counts": block.scatter(beliefs), "crowd": items.T @ block.shares(), "class_items": column_sum(items)}


def _count_shares(block: Block) -> Statistics:
    beliefs = block.with_gold(block.shares())
    beliefs[block.lone] = 0
    return count_beliefs(block, beliefs)


def _expect(block: Block, likelihood: TableLikelihood, prior: ClassPrior, checks_lone_votes: bool) -> Statistics:
    beliefs, log_likelihoods = posterior(block, likelihood, prior)
    total = {} if block.priors is None else prior.count(block, beliefs)
    if not checks_lone_votes:
        beliefs[block.lone] = 0
    return total | count_beliefs(block, beliefs) | {"log_likelihood": block.weighted(log_likelihoods).sum()}


def _skill(counts: Array, totals: Array, crowd: Array, accuracy: float, pairs: Pairs) -> Array:
    """Large classes weigh less, or someone who always names the largest would seem skilled at the rare ones too."""
    sizes = column_sum(totals) + 1
    weights = sizes.sum() / np.sqrt(sizes).sum() / np.sqrt(sizes)
    votes, right = totals @ weights, pairs.by_annotator(pairs.own_label(counts) * weights.take(pairs.label))

    def log_odds(right: Array) -> Array:
        return np.asarray(logit((right + SKILL_PSEUDO_COUNT * accuracy) / (votes + SKILL_PSEUDO_COUNT)))

    return np.asarray(log_odds(right) - log_odds(totals @ (weights * np.diagonal(crowd))))


def _shrinkage(model: Confusions, pairs: Pairs) -> float:
    """The posterior mean of its log, by the Dirichlet-multinomial likelihood of the annotators' counts."""
    votes = row_sum(model.totals).round(6)
    is_busy = votes >= np.partition(votes, place := max(len(votes) - _MOST_COMPARED, 0))[place]
    rows, priors = np.flatnonzero(is_busy.take(pairs.annotator)), _SHRINKAGES[:, None]
    busy, counts = replace(pairs, annotator=pairs.annotator[rows], label=pairs.label[rows]), model.counts[rows]
    by_label, counts = priors * model.expected(busy)[counts > 1e-4], counts[counts > 1e-4]  # most of many are empty
    evidence = (gammaln(by_label + counts) - gammaln(by_label)).sum(axis=1)
    evidence += (gammaln(priors) - gammaln(priors + model.totals[is_busy].ravel())).sum(axis=1)
    return float(np.exp(softmax(evidence[None])[0][0] @ np.log(_SHRINKAGES)))


def estimate_confusions(total: Statistics, crowd: Crowd, is_selective: Array, lone_votes: Array) -> Confusions:
    """The maximisation step. A lone vote stands for its own class, and says nothing about its annotator."""
    pairs, classes = crowd.pairs, crowd.pairs.n_classes
    counts, class_items = total["counts"], total["class_items"] + pairs.by_label(lone_votes)
    firing = Firing.of(is_selective, counts, lone_votes, class_items, pairs) if is_selective.any() else None
    counts = counts if firing is None else counts * ~is_selective[:, None]
    # The pseudo-counts are half an item per cell, from a crowd that is as accurate and has no bias.
    pooled, totals = total["crowd"], pairs.by_annotator(counts)
    accuracy = (np.trace(pooled) + LONE_VOTE_ACCURACY) / (pooled.sum() + 1)
    unbiased = np.where(np.eye(classes), accuracy, (1 - accuracy) / max(classes - 1, 1))
    pooled = normalised(pooled + unbiased * classes / 2)
    model = Confusions(
        crowd=pooled,
        skill=_skill(counts, totals, pooled, accuracy, pairs),
        shrinkage=0.0,
        counts=counts,
        totals=totals,
        firing=firing,
        class_items=class_items,
        class_shares=starting_shares({"class_items": class_items}),
    )
    return replace(model, shrinkage=_shrinkage(model, pairs))


def fit_confusions(crowd: Crowd, max_iter: int, tol: float) -> Confusions:
    """The objective is the log likelihood per vote."""
    is_selective, lone_votes = find_selective(crowd), count_votes(crowd)["lone"]

    def step(model: Confusions) -> tuple[Confusions, float]:
        prior, checks = ClassPrior.of(model), model.checks_lone_votes
        expect = partial(_expect, likelihood=model.likelihood(crowd.pairs), prior=prior, checks_lone_votes=checks)
        total = crowd.total(expect)
        model = estimate_confusions(total, crowd, is_selective, 0 * lone_votes if checks else lone_votes)
        priors = prior.updated(total | {"class_items": np.asarray(model.class_items)}, learn_shares=True)
        return replace(model, **priors), float(total["log_likelihood"]) / crowd.n_votes

    if crowd.has_priors:  # the likelihood is nearly flat between trusting them and trusting the votes
        tol /= 10
    start = estimate_confusions(crowd.total(_count_shares), crowd, is_selective, lone_votes)
    return iterate(step, start, max_iter, tol)


def _count_residuals(
    block: Block, likelihood: TableLikelihood, prior: ClassPrior, recalls: Array, counted: Array
) -> Statistics:
    """Under each class, a vote's residual is whether it names the class, less its annotator's recall."""
    beliefs, votes = posterior(block, likelihood, prior)[0], block.gather(counted).round()
    sums = block.tally(counted) - block.gather(recalls)
    squares = block.tally(counted - 2 * block.pairs.own_label(recalls)) + block.gather(recalls**2)
    products, squares = (np.einsum("ik,ik->i", beliefs, part) for part in (sums**2 - squares, squares))
    products = ratio(products, votes * (votes - 1))
    terms = products, products**2, ratio(squares, votes * (votes > 1))
    return {"sums": np.array([block.weighted(term).sum() for term in terms])}


def residual_correlation(model: Confusions, crowd: Crowd) -> tuple[float, float]:
    """How far two votes on an item are right or wrong together beyond what the model explains, and its error."""
    pairs = crowd.pairs
    counted = np.ones(len(pairs)) if model.firing is None else 1.0 - model.firing.is_selective
    recalls, likelihood = model.recalls(pairs).take(pairs.annotator, axis=0) * counted[:, None], model.likelihood(pairs)
    prior = ClassPrior.of(model)
    total = crowd.total(partial(_count_residuals, likelihood=likelihood, prior=prior, recalls=recalls, counted=counted))
    covariance, squares, variance = total["sums"]
    error = np.sqrt(max(squares - covariance**2 / crowd.n_items, 0))
    return float(np.clip(ratio(covariance, variance), 0, 1)), float(ratio(error, variance))
