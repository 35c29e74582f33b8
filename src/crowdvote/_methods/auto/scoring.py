"""What `auto` learns, and how that scores a block."""

from dataclasses import dataclass

from crowdvote._core.arrays import Array, normalised
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._engine.families import count_once, joined_families
from crowdvote._fitting.latent import ClassPrior, TableLikelihood
from crowdvote._fitting.parameters import Parameters, PerAnnotator, PerClass
from crowdvote._fitting.pooled import Pooled, likelihood_of, log_chances
from crowdvote._methods.auto.correction import Correction
from crowdvote._methods.auto.doubt import Doubt, vote_strengths


class AutoFit(Parameters):
    variant = "pooled"

    family: PerAnnotator  # counting from 1, with 0 for none
    pooled: Pooled
    doubt: Doubt
    class_items: PerClass  # the probabilities, summed over the items
    is_like_chance: bool = False
    correction: Correction | None = None
    corrected: Pooled | None = None  # the annotators, seen against the corrected probabilities
    gold_right: Array | None = None  # per goal: how many held-out gold items got their label
    gold_items: int = 0

    def likelihood(self, pairs: Pairs) -> TableLikelihood:
        return TableLikelihood(log_chances(self.corrected or self.pooled, pairs))

    def scorer(self, pairs: Pairs, balanced: bool) -> Scorer:
        likelihood, family = likelihood_of(self.pooled, pairs), joined_families(pairs, self.family)
        strengths = vote_strengths(likelihood.table, pairs) if self.doubt.on_dissent else None
        return _Scorer(
            self.doubt,
            self.correction,
            likelihood,
            ClassPrior.of(self.pooled),
            strengths,
            family,
            self.class_items if balanced else None,
        )


def balance(probabilities: Array, class_items: Array) -> Array:
    return normalised(probabilities / (class_items + 1))


@dataclass(frozen=True)
class _Scorer:
    doubt: Doubt
    correction: Correction | None
    likelihood: TableLikelihood
    prior: ClassPrior
    strengths: Array | None
    family: Array | None
    class_items: Array | None

    def __call__(self, block: Block) -> tuple[Array, Array]:
        block = count_once(block, self.family)
        probabilities = self.doubt.probabilities(
            block, self.likelihood.evidence(block) + self.prior.logs(block), self.strengths
        )
        if self.correction is not None:
            probabilities = self.correction.apply(block, probabilities)
        return probabilities if self.class_items is None else balance(probabilities, self.class_items), probabilities
