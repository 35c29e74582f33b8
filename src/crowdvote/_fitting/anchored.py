"""Fitting the pooled model, held to the vote shares as far as the votes on an item are right or wrong together.

A free fit takes votes to be independent. Where they are not, it drifts into clustering the annotators' habits.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, column_sum, normalised, one_hot, ratio, row_sum
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.latent import ClassPrior, TableLikelihood, posterior, starting_shares
from crowdvote._fitting.lone_votes import is_mostly_lone
from crowdvote._fitting.loop import iterate
from crowdvote._fitting.pooled import (
    Pooled,
    Pooling,
    estimate_traits,
    likelihood_of,
    recalls,
    with_less_pooling,
)
from crowdvote._fitting.selective import find_selective, firing

LONE_VOTE_TRUST = 0.8  # the chance that a vote follows the truth, before any second opinion
LEAST_ANCHOR = 0.01  # less is not worth a second fit
_TELLING_PRIOR_WEIGHT = 0.3  # with weaker item priors, a free fit of lone votes follows their noise
_UNBIASED_VOTES = 10.0  # imagined votes per class, with even mistakes


def worth(voices: Array, correlation: float) -> Array:
    """The share of an item's votes that is not redundant: one over the design effect."""
    return np.asarray(1 / (1 + (voices - 1) * correlation))


def _count_beliefs(block: Block, beliefs: Array) -> Statistics:
    """A lone vote without gold stands for its own class, and says nothing about its annotator. Changes `beliefs`."""
    beliefs[block.lone] = 0
    return {"counts": block.scatter(beliefs), "class_items": column_sum(beliefs)}


def count_start(block: Block) -> Statistics:
    """Every item weighs the same in `together`, so that one control item cannot set the crowd's confusion."""
    shares = block.shares()
    several = shares[block.voices > 1] if (block.voices == 1).any() else shares
    total = {
        "together": several.T @ several,
        "all_shares": column_sum(shares),
        "inverse_voices": (1 / block.voices).sum(),
    }
    total |= {"lone_votes": block.subset(block.lone).scatter(np.ones(len(block.lone)))}
    return total | _count_beliefs(block, block.with_gold(shares))


def count_expected(
    block: Block, likelihood: TableLikelihood, prior: ClassPrior, correlation: float, checks_lone_votes: bool
) -> Statistics:
    beliefs, log_likelihoods = posterior(block, likelihood, prior)
    total = {"log_likelihood": log_likelihoods.sum()} | (
        prior.count(block, beliefs) if block.priors is not None else {}
    )
    if checks_lone_votes:
        return total | {"counts": block.scatter(beliefs), "class_items": column_sum(beliefs)}
    if correlation:
        kept = worth(block.voices, correlation)[:, None]
        beliefs *= kept
        beliefs += block.tally() * ((1 - kept) / block.voices[:, None])
        block.with_gold(beliefs)
    return total | _count_beliefs(block, beliefs)


def _count_together(
    block: Block, likelihood: TableLikelihood, prior: ClassPrior, surprises: Array, counted: Array
) -> Statistics:
    """Under each class, how far two voices on an item depart from their recalls together, and how far one does."""
    beliefs, voices = posterior(block, likelihood, prior)[0], block.gather(counted)
    squares, has_two = block.gather_squares(surprises), voices > 1.5
    together, alone = (
        np.einsum("ik,ik->i", beliefs, part) for part in (block.gather(surprises) ** 2 - squares, squares)
    )
    voices = voices[has_two]
    return {"together": (together[has_two] / (voices * (voices - 1))).sum(), "alone": (alone[has_two] / voices).sum()}


@dataclass(frozen=True)
class AnchoredFit:
    """The crowd's confusion comes from the vote shares, and stays so unless `frees_confusion`.

    Freed, it is a fairer picture of the annotators but a worse guide to labels: a class can turn into "hard items".
    """

    crowd: Crowd
    pooling: Pooling
    max_iter: int = 500
    tol: float = 1e-5
    frees_confusion: bool = False
    checks_lone_votes: bool = False  # item priors are a second opinion on them

    def run(self, anchors: bool = True) -> tuple[Pooled, float]:
        """The fit, and the correlation that it allows for."""
        first = self.crowd.total(count_start)
        uses = normalised(first["all_shares"][None] + 1)
        imagined = LONE_VOTE_TRUST * np.eye(uses.size) + (1 - LONE_VOTE_TRUST) * uses
        selective = find_selective(self.crowd)
        start = self.pool(first, first["lone_votes"], normalised(first["together"] + imagined), selective)
        learned = self.settle(start, first["lone_votes"], 0.0)
        if (learned.prior_weight or 0) > _TELLING_PRIOR_WEIGHT and is_mostly_lone(self.crowd):
            checked = replace(self, frees_confusion=True, checks_lone_votes=True)
            return checked.settle(learned, np.zeros_like(first["lone_votes"]), 0.0), 0.0
        correlation = self.correlation(learned) if anchors else 0.0
        if 1 - worth(self.crowd.n_items / first["inverse_voices"], correlation) < LEAST_ANCHOR:
            return learned, 0.0
        return self.settle(start, first["lone_votes"], correlation), correlation

    def pool(self, total: Statistics, lone_votes: Array, confusion: Array, selective: Array) -> Pooled:
        counts, pairs = total["counts"], self.crowd.pairs
        class_items = total["class_items"] + pairs.by_label(lone_votes)
        shares, right, votes = starting_shares({"class_items": class_items}), pairs.own_label(counts), row_sum(counts)
        rows, by_annotator = pairs.by_annotator(counts), (pairs.as_grid(votes), pairs.by_annotator(right))
        presence, absence = firing(counts, lone_votes, selective, class_items, pairs, self.pooling)
        learned = Pooled(
            class_shares=shares,
            class_items=class_items,
            confusion=confusion,
            traits=estimate_traits(rows, *by_annotator, confusion, shares, self.pooling),
            pair_counts=counts,
            annotator_counts=rows,
            pooling=self.pooling.confusion,
            selective=selective,
            presence=presence,
            absence=absence,
        )
        return with_less_pooling(learned, pairs, self.crowd.n_items)

    def settle(self, start: Pooled, lone_votes: Array, correlation: float) -> Pooled:
        pairs = self.crowd.pairs

        def step(learned: Pooled) -> tuple[Pooled, float]:
            prior, likelihood = ClassPrior.of(learned), likelihood_of(learned, pairs)
            fixed = {"correlation": correlation, "checks_lone_votes": self.checks_lone_votes}
            total = self.crowd.total(partial(count_expected, likelihood=likelihood, prior=prior, **fixed))  # type: ignore[arg-type]
            confusion = (
                _freed_confusion(total["counts"], start, learned, pairs) if self.frees_confusion else start.confusion
            )
            updated = self.pool(total, lone_votes, confusion, start.selective)
            priors = prior.updated(total | {"class_items": np.asarray(updated.class_items)}, learn_shares=True)
            return replace(updated, **priors), float(total["log_likelihood"]) / self.crowd.n_votes

        return iterate(step, start, self.max_iter, self.tol)

    def correlation(self, learned: Pooled) -> float:
        """Of being right, between two voices on one item, beyond what the classes explain."""
        pairs, counted = self.crowd.pairs, 1.0 - learned.selective
        surprises = (one_hot(pairs.label, pairs.n_classes) - recalls(learned, pairs)[pairs.annotator]) * counted[
            :, None
        ]
        model = {"likelihood": likelihood_of(learned, pairs), "prior": ClassPrior.of(learned)}
        total = self.crowd.total(partial(_count_together, surprises=surprises, counted=counted, **model))  # type: ignore[arg-type]
        return float(np.clip(ratio(total["together"], total["alone"]), 0, 1))


def _freed_confusion(counts: Array, start: Pooled, learned: Pooled, pairs: Pairs) -> Array:
    accuracy = min(learned.class_shares @ np.diagonal(learned.confusion), 1 - 1e-9)
    unbiased = np.where(np.eye(pairs.n_classes), accuracy, (1 - accuracy) / max(pairs.n_classes - 1, 1))
    return normalised(pairs.by_label(counts).T + start.confusion + _UNBIASED_VOTES * unbiased)
