"""Format 1: a blend of two confusion models and the weighted votes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, normalised, row_sum
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._engine.fitting.latent import LatentParameters, TableLikelihood, latent_scorer
from crowdvote._engine.fitting.parameters import (
    Parameters,
    PerAnnotator,
    PerAnnotatorAndClass,
    PerClass,
    PerClassAndClass,
    PerPairAndClass,
)

_RULED_OUT = -1e4


class Member(LatentParameters):
    confusion: PerClassAndClass
    silent: PerClass  # classes of which the fit saw nothing: they win only where they are voted for
    usual_accuracy: float
    pair_counts: PerPairAndClass
    annotator_counts: PerAnnotatorAndClass
    annotator_right: PerAnnotator
    annotator_habit: PerAnnotatorAndClass
    annotator_odds: PerAnnotator
    pooling: float

    def log_chances(self, pairs: Pairs) -> Array:
        habit, odds, who = np.exp(self.annotator_habit), np.exp(self.annotator_odds), pairs.annotator
        totals = habit @ self.confusion.T + np.diagonal(self.confusion) * habit * (odds[:, None] - 1)
        expected = self.confusion.T[pairs.label] * habit[who, pairs.label][:, None]
        expected[np.arange(len(pairs)), pairs.label] *= odds[who]
        counts = expected / totals[who] * self.pooling + self.pair_counts
        return np.asarray(np.log(counts / (self.annotator_counts + self.pooling)[who]))


@dataclass(frozen=True, kw_only=True)
class _Likelihood(TableLikelihood):
    silent: Array

    def evidence(self, block: Block) -> Array:
        logits = super().evidence(block)
        if self.silent.any():
            logits[(block.tally() == 0) & self.silent] += _RULED_OUT
        return logits


class Blend(Parameters):
    variant = "blend"

    even: Member  # with equally likely classes
    free: Member  # with learned class shares
    blend: Array  # the shares of those two and of the weighted votes
    class_items: PerClass
    temperature: float
    doubt: float
    skill_votes: float
    lone_vote_doubt: float
    least_doubt: float

    def class_sizes(self) -> Array:
        return self.class_items

    def chances(self, pairs: Pairs) -> Array:
        return np.exp(self.free.log_chances(pairs))

    def scorer(self, pairs: Pairs, balanced: bool) -> Scorer:
        members = [
            latent_scorer(_Likelihood(member.log_chances(pairs), silent=member.silent), member)
            for member in (self.even, self.free)
        ]
        right = self.even.annotator_right + self.skill_votes * self.even.usual_accuracy
        accuracy = right / (row_sum(self.even.annotator_counts) + self.skill_votes)
        return partial(self._score, members=members, weights=accuracy[pairs.annotator], balanced=balanced)

    def _score(self, block: Block, members: list[Scorer], weights: Array, balanced: bool) -> tuple[Array, Array]:
        beliefs = self.blend[2] * normalised(block.tally(weights))
        for share, member in zip(self.blend, members, strict=False):
            beliefs += share * member(block)[1]
        spread = self.doubt + (1 - self.doubt) * (self.least_doubt + self.lone_vote_doubt / block.sizes[:, None] ** 2.0)
        probabilities = normalised(beliefs ** (1 / self.temperature)) * (1 - spread) + spread / beliefs.shape[1]
        return normalised(beliefs / (self.class_items + 1)) if balanced else probabilities, probabilities
