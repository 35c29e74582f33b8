"""The model that stands in for the truth when annotators are judged, whichever method gave the labels."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, leaders, normalised, one_hot, row_sum, softmax, sum_by_group
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Statistics
from crowdvote._engine.families import count_once, group_votes, joined_families, without_repeats
from crowdvote._engine.fitting.classes import ClassFit
from crowdvote._engine.fitting.latent import ClassPrior, TableLikelihood, posterior
from crowdvote._engine.fitting.selective import with_firing
from crowdvote._engine.local import LocalCrowd


@dataclass(frozen=True)
class ReferenceModel:
    fit: ClassFit
    likelihood: TableLikelihood
    prior: ClassPrior
    mistakes: Array  # true class x label: where the crowd's wrong votes go
    family: Array | None

    @classmethod
    def of(cls, fit: ClassFit, pairs: Pairs) -> "ReferenceModel":
        model = fit.corrected or fit.confusions
        assert model is not None
        mistakes = normalised(model.crowd * (1 - np.eye(pairs.n_classes)))
        if fit.corrected is not None:
            likelihood, prior = model.likelihood(pairs), ClassPrior.of(model)
        else:
            likelihood, prior = with_firing(fit.log_chances(pairs), model.firing), fit.prior() or ClassPrior.of(model)
        return cls(fit, likelihood, prior, mistakes, joined_families(pairs, fit.family))

    def beliefs(self, block: Block) -> Array:
        return posterior(count_once(block, self.family), self.likelihood, self.prior)[0]

    def second_opinions(self, block: Block) -> tuple[Array, Array, Array]:
        """For the votes that gold or another family checks: their pairs, their shares of a vote among repeats, and the
        beliefs without their family."""
        judged, beliefs = self.opinions(block)
        return block.vote_pairs[judged], without_repeats(block).matrix.data[judged], beliefs

    def opinions(self, block: Block) -> tuple[Array, Array]:
        """Whether each vote has a second opinion, and those opinions."""
        block, rows, pair = count_once(block, self.family), block.vote_rows, block.vote_pairs
        of_vote = self.likelihood.table.take(pair, axis=0)
        if self.family is not None:
            items, family_vote = group_votes(block, self.family)
            of_vote = sum_by_group(of_vote * block.matrix.data[:, None], family_vote, len(items))[family_vote]
        logits = (self.likelihood.evidence(block) + self.prior.logs(block))[rows]
        beliefs, gold = softmax(logits - of_vote)[0], block.gold[rows]
        beliefs[gold != MISSING] = one_hot(gold[gold != MISSING], block.pairs.n_classes)
        judged = (block.effective_votes[rows] > 1) | (gold != MISSING)
        return judged, beliefs[judged]

    def count(self, block: Block) -> Statistics:
        pair, shares, beliefs = self.second_opinions(block)
        verdicts = normalised(leaders(beliefs).astype(float)) * shares[:, None]
        clear = verdicts * (beliefs > 0.5)  # a consensus of guessers would make anyone look confused
        against_others, against_clear = (sum_by_group(values, pair, len(block.pairs)) for values in (verdicts, clear))
        return {"against_others": against_others, "against_clear": against_clear}

    def slopes(self, block: Block, accuracy: Array) -> Statistics:
        """Per annotator: the slope and curvature of the votes' log likelihood in that annotator's accuracy."""
        pair, shares, beliefs = self.second_opinions(block)
        who, label = block.pairs.annotator[pair], block.pairs.label[pair]
        if_right, if_wrong = beliefs[np.arange(len(pair)), label], row_sum(beliefs * self.mistakes.T[label])
        slope = (if_right - if_wrong) / (accuracy[who] * if_right + (1 - accuracy[who]) * if_wrong + 1e-300)
        powers = {"slope": 1, "curvature": 2}
        return {name: np.bincount(who, shares * slope**power, len(accuracy)) for name, power in powers.items()}


def reference_beliefs(crowd: LocalCrowd, reference: ReferenceModel) -> Array:
    """items x classes: gold where there is some, zeros for an item with no votes, and otherwise the model's view."""
    beliefs = np.zeros((crowd.votes.n_items, crowd.votes.n_classes))
    for block, values in zip(crowd.blocks, crowd.each(reference.beliefs), strict=True):
        beliefs[block.items] = values
    return beliefs
