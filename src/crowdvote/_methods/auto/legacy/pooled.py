"""Formats 2 to 4: the crowd's confusion matrix, scaled by each annotator's skill and habits."""

from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, log, normalised, softmax
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._engine.families import count_once, joined_families
from crowdvote._engine.fitting.latent import ClassPrior, LatentParameters
from crowdvote._engine.fitting.parameters import (
    ArrayGroup,
    Parameters,
    PerAnnotator,
    PerAnnotatorAndClass,
    PerClass,
    PerClassAndClass,
    PerPair,
    PerPairAndClass,
)


class Traits(ArrayGroup):
    skill: PerAnnotator  # the log of what multiplies the odds of a right vote
    habit: PerAnnotatorAndClass  # and the chance of each label


class Pooled(LatentParameters):
    confusion: PerClassAndClass
    traits: Traits
    pair_counts: PerPairAndClass
    annotator_counts: PerAnnotatorAndClass
    pooling: float
    selective: PerPair  # whether the pair's annotator names that one class or abstains
    presence: PerPairAndClass | None = None  # and if so, the log odds that they vote on an item of each class
    absence: PerClass  # the log chance that none of those annotators votes

    def chances(self, pairs: Pairs) -> Array:
        habit, skill, who = np.exp(self.traits.habit), np.exp(self.traits.skill), pairs.annotator
        totals = habit @ self.confusion.T + np.diagonal(self.confusion) * habit * (skill[:, None] - 1)
        expected = self.confusion.T[pairs.label] * habit[who, pairs.label][:, None]
        expected[np.arange(len(pairs)), pairs.label] *= skill[who]
        counts = expected / totals[who] * self.pooling + self.pair_counts
        return np.asarray(counts / (self.annotator_counts + self.pooling)[who])


class Smoothing(ArrayGroup):
    correlation: float  # by which the log odds are tempered
    on_dissent: float  # the share of belief that is spread evenly, per share of the item's votes that dissent
    least: float  # and on every item
    on_lone_vote: float

    def probabilities(self, block: Block, logits: Array, strengths: Array) -> Array:
        votes = block.effective_votes
        spread = np.where(votes == 1, max(self.least, self.on_lone_vote), self.least)
        dissent = 1 - np.einsum("ik,ik->i", softmax(logits.copy())[0], normalised(block.tally(strengths)))
        spread = (spread + (1 - spread) * self.on_dissent * dissent)[:, None]
        beliefs = softmax(logits * (1 / (1 + (votes - 1) * self.correlation))[:, None])[0]
        return np.asarray(beliefs * (1 - spread) + spread / beliefs.shape[1])


class Calibration(ArrayGroup):
    power: float
    spread: float

    def apply(self, probabilities: Array) -> Array:
        powered = softmax(self.power * log(probabilities))[0]
        return np.asarray(powered * (1 - self.spread) + self.spread / probabilities.shape[1])


class Correction(ArrayGroup):
    weights: Array
    shifts: Array
    trust: PerAnnotator
    mix: Array
    common: Array
    imagined_votes: float
    before: Calibration
    after: Calibration

    def apply(self, block: Block, probabilities: Array) -> Array:
        counts, votes, pairs = block.tally(), block.effective_votes[:, None], block.pairs
        logs, log_shares = log(self.before.apply(probabilities)), log(normalised(counts + self.imagined_votes))
        shares = np.column_stack([np.ones(len(block)), counts[:, self.common] / votes - 1 / pairs.n_classes])
        mixed = np.zeros_like(probabilities)
        for place, share in enumerate(self.mix):
            logits = (1 + self.weights[0, place]) * logs + self.weights[1, place] * log_shares
            logits[:, self.common] += shares @ self.shifts[..., place]
            mixed += share * softmax(logits + block.tally(self.trust[pairs.annotator, place]) / np.sqrt(votes))[0]
        return self.after.apply(mixed)


class PooledFit(Parameters):
    variant = "pooled"

    family: PerAnnotator
    pooled: Pooled
    doubt: Smoothing  # the name that saved files use
    class_items: PerClass
    correction: Correction | None = None
    corrected: Pooled | None = None
    gold_items: int = 0

    def class_sizes(self) -> Array:
        return np.asarray(self.pooled.class_items if self.correction is None else self.class_items)

    def chances(self, pairs: Pairs) -> Array:
        return (self.corrected or self.pooled).chances(pairs)

    def scorer(self, pairs: Pairs, balanced: bool) -> Scorer:
        table, pooled = np.log(self.pooled.chances(pairs)), self.pooled
        if pooled.presence is not None:
            table[pooled.selective] = pooled.presence[pooled.selective]
        strengths = np.maximum(pairs.own_label(table) - softmax(table.copy())[1] + np.log(pairs.n_classes), 1e-9)
        family = joined_families(pairs, self.family)
        return partial(self._score, table=table, strengths=strengths, family=family, balanced=balanced)

    def _score(
        self, block: Block, table: Array, strengths: Array, family: Array | None, balanced: bool
    ) -> tuple[Array, Array]:
        block = count_once(block, family)
        logits = block.gather(table) + self.pooled.absence + ClassPrior.of(self.pooled).logs(block)
        probabilities = self.doubt.probabilities(block, logits, strengths)
        if self.correction is not None:
            probabilities = self.correction.apply(block, probabilities)
        return normalised(probabilities / (self.class_items + 1)) if balanced else probabilities, probabilities
