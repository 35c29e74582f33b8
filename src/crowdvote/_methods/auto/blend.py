"""Scoring with a blend of two pooled models and the weighted votes. The model holds every constant."""

from dataclasses import dataclass
from functools import partial

from crowdvote._core.arrays import Array, normalised, row_sum
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._fitting.latent import latent_scorer
from crowdvote._fitting.parameters import Parameters, PerClass
from crowdvote._fitting.pooled import Pooled, pooled_likelihood


class Blend(Parameters):
    even: Pooled  # with equally likely classes
    free: Pooled  # with learned class shares
    blend: Array  # the shares of those two and of the weighted votes
    class_items: PerClass
    temperature: float
    doubt: float
    skill_votes: float
    lone_vote_doubt: float
    least_doubt: float

    def spread(self, sizes: Array) -> Array:
        """The share of each item's belief that is spread evenly: more for an item with few votes."""
        return self.doubt + (1 - self.doubt) * (self.least_doubt + self.lone_vote_doubt / sizes**2.0)


@dataclass(frozen=True)
class Mixer:
    even: Scorer
    free: Scorer
    vote_weights: Array
    shares: Array

    @classmethod
    def of(cls, learned: Blend, pairs: Pairs) -> "Mixer":
        even, free = (latent_scorer(pooled_likelihood(own, pairs), own) for own in (learned.even, learned.free))
        right = learned.even.annotator_right + learned.skill_votes * learned.even.usual_accuracy
        accuracy = right / (row_sum(learned.even.annotator_counts) + learned.skill_votes)
        return cls(even, free, accuracy[pairs.annotator], learned.blend)

    def mix(self, block: Block, even: Array, free: Array) -> Array:
        blend = normalised(block.tally(self.vote_weights))
        blend *= self.shares[2]
        blend += self.shares[0] * even
        blend += self.shares[1] * free
        return blend

    def beliefs(self, block: Block) -> Array:
        return self.mix(block, self.even(block)[1], self.free(block)[1])


def soften(beliefs: Array, temperature: float, spread: Array) -> Array:
    softened = normalised(beliefs if temperature == 1 else beliefs ** (1 / temperature))
    softened *= 1 - spread[:, None]
    softened += spread[:, None] / beliefs.shape[1]
    return softened


def _score(block: Block, mixer: Mixer, learned: Blend, balanced: bool) -> tuple[Array, Array]:
    beliefs = mixer.beliefs(block)
    probabilities = soften(beliefs, learned.temperature, learned.spread(block.sizes))
    return normalised(beliefs / (learned.class_items + 1)) if balanced else probabilities, probabilities


def blend_scorer(learned: Blend, pairs: Pairs, balanced: bool) -> Scorer:
    return partial(_score, mixer=Mixer.of(learned, pairs), learned=learned, balanced=balanced)
