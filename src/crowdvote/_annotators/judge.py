"""The model that stands in for the truth when annotators are judged, whichever method gave the labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crowdvote._coding.ids import MISSING
from crowdvote._core.arrays import Array, cross_count, leaders, normalised, one_hot, row_sum, softmax, sum_by_group
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.local import LocalCrowd
from crowdvote._fitting.latent import ClassPrior, TableLikelihood, fit_latent, posterior
from crowdvote._fitting.pooled import Pooled, pool, pooled_likelihood, start_pooled, with_fitted_pooling

_UNBIASED_VOTES = 10.0  # imagined votes per class, with even mistakes
_POOLING = 30.0


@dataclass(frozen=True)
class _JudgeModel:
    """A pooled model that also fits the crowd's confusion. The one from vote shares makes a rare class look biased."""

    first_confusion: Array
    learns_class_shares: bool = True

    def likelihood(self, learned: Pooled, pairs: Pairs) -> TableLikelihood:
        return pooled_likelihood(learned, pairs)

    def update(self, total: Statistics, learned: Pooled, crowd: Crowd) -> Pooled:
        pairs, accuracy = crowd.pairs, learned.usual_accuracy
        unbiased = np.where(np.eye(pairs.n_classes), accuracy, (1 - accuracy) / max(pairs.n_classes - 1, 1))
        confusion = normalised(pairs.by_label(total["counts"]).T + self.first_confusion + _UNBIASED_VOTES * unbiased)
        return with_fitted_pooling(pool(total, confusion, learned.silent, _POOLING, pairs), crowd)

    def penalty(self, learned: Pooled, pairs: Pairs) -> float:
        return 0.0


@dataclass(frozen=True)
class Judge:
    likelihood: TableLikelihood
    prior: ClassPrior
    mistakes: Array  # true class x label: where the crowd's wrong votes go

    @classmethod
    def of(cls, crowd: Crowd) -> "Judge":
        start = start_pooled(crowd, _POOLING, equal_classes=False)
        learned = fit_latent(_JudgeModel(start.confusion), start, crowd, max_iter=500, tol=1e-5)
        mistakes = normalised(learned.confusion * (1 - np.eye(crowd.pairs.n_classes)))
        return cls(pooled_likelihood(learned, crowd.pairs), ClassPrior.of(learned), mistakes)

    def beliefs(self, block: Block) -> Array:
        return posterior(block, self.likelihood, self.prior)[0]

    def second_opinions(self, block: Block) -> tuple[Array, Array]:
        """For the votes on items with gold or another annotator: their pairs, and the beliefs without their author."""
        rows, pair = block.vote_rows, block.vote_pairs
        who = block.pairs.annotator[pair]
        is_first = np.append(True, (rows[1:] != rows[:-1]) | (who[1:] != who[:-1]))
        author, starts = np.cumsum(is_first) - 1, np.append(np.flatnonzero(is_first), len(pair))
        own = sparse.csr_array((block.matrix.data, pair, starts), (len(starts) - 1, len(block.pairs)))
        logits = (self.likelihood.evidence(block) + self.prior.logs(block))[rows]
        beliefs, gold = softmax(logits - (own @ self.likelihood.table)[author])[0], block.gold[rows]
        beliefs[gold != MISSING] = one_hot(gold[gold != MISSING], block.pairs.n_classes)
        judged = (np.diff(starts)[author] < block.sizes[rows]) | (gold != MISSING)
        return pair[judged], beliefs[judged]

    def count(self, block: Block) -> Statistics:
        pair, beliefs = self.second_opinions(block)
        verdicts = normalised(leaders(beliefs).astype(float))
        gold = block.gold[block.vote_rows]
        tested, truth = block.vote_pairs[gold != MISSING], gold[gold != MISSING]
        on_gold = cross_count(tested, (block.pairs.label[tested] == truth).astype(int), (len(block.pairs), 2))
        clear = verdicts * (beliefs > 0.5)  # a consensus of guessers would make anyone look confused
        against_others, against_clear = (sum_by_group(values, pair, len(block.pairs)) for values in (verdicts, clear))
        return {"against_others": against_others, "against_clear": against_clear, "on_gold": on_gold}

    def slopes(self, block: Block, accuracy: Array) -> Statistics:
        """Per annotator: the slope and curvature of the votes' log likelihood in that annotator's accuracy."""
        pair, beliefs = self.second_opinions(block)
        who, label = block.pairs.annotator[pair], block.pairs.label[pair]
        if_right, if_wrong = beliefs[np.arange(len(pair)), label], row_sum(beliefs * self.mistakes.T[label])
        slope = (if_right - if_wrong) / (accuracy[who] * if_right + (1 - accuracy[who]) * if_wrong + 1e-300)
        return {name: np.bincount(who, slope**power, len(accuracy)) for name, power in (("slope", 1), ("curvature", 2))}


def judged_beliefs(crowd: LocalCrowd, judge: Judge) -> Array:
    """items x classes: gold where there is some, zeros for an item with no votes, and otherwise the judge's view."""
    beliefs = np.zeros((crowd.votes.n_items, crowd.votes.n_classes))
    for block, values in zip(crowd.blocks, crowd.each(judge.beliefs), strict=True):
        beliefs[block.items] = values
    return beliefs
