"""Testing the pooled models on votes that they were not shown."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, log, row_sum, softmax, sum_by_group
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Statistics
from crowdvote._fitting.latent import ClassPrior, Likelihood, posterior
from crowdvote._fitting.pooled import Pooled, expectations, odds_ratio, pooled_likelihood, without_lone_votes

# Candidate chances that a vote repeats another vote on its item instead of following the model.
ECHOES = np.append(0, np.geomspace(0.004, 0.9, 24))


@dataclass(frozen=True)
class LeaveOneOut:
    """A fitted pooled model that can score an item as if it had not learned from that item."""

    learned: Pooled
    likelihood: Likelihood
    expected: Array
    recalls: Array

    @classmethod
    def of(cls, learned: Pooled, pairs: Pairs) -> "LeaveOneOut":
        return cls(learned, pooled_likelihood(learned, pairs), *expectations(learned, pairs))

    def _vote_chances(self, block: Block) -> Array:
        """votes x classes: the chance of each vote, with its item's part taken out of the annotator's record."""
        learned, pair = self.learned, block.vote_pairs
        who, label, votes = block.pairs.annotator[pair], block.pairs.label[pair], np.arange(len(pair))
        own = without_lone_votes(block, posterior(block, self.likelihood, ClassPrior.of(learned))[0])[block.vote_rows]
        counts, rows = learned.pair_counts[pair], np.maximum(learned.annotator_counts[who] - own, 0)
        right = np.maximum(learned.annotator_right[who] - own[votes, label], 0)
        expected = np.maximum(learned.annotator_expected[who] - own @ np.diagonal(learned.confusion), 0)
        skill = odds_ratio(right, expected, row_sum(rows), learned.usual_accuracy)
        skill /= np.exp(learned.annotator_odds[who])
        prior = self.expected[pair]
        prior[votes, label] *= skill
        prior /= 1 + (skill[:, None] - 1) * self.recalls[who]
        habit = 1 - row_sum(own) / (row_sum(counts) + learned.imagined_uses[label])
        prior *= habit[:, None] / (1 + (habit[:, None] - 1) * prior)
        return np.asarray((np.maximum(counts - own, 0) + learned.pooling * prior) / (rows + learned.pooling))

    def _logits(self, block: Block) -> tuple[Array, Array]:
        chances = self._vote_chances(block)
        evidence = sum_by_group(log(chances), block.vote_rows, len(block))
        return evidence + ClassPrior.of(self.learned).logs(block), chances

    def beliefs(self, block: Block) -> Array:
        return softmax(self._logits(block)[0])[0]

    def foresee_votes(self, block: Block) -> Array:
        """The chance of each vote, given only the item's other votes."""
        logits, chances = self._logits(block)
        return row_sum(softmax(logits[block.vote_rows] - log(chances))[0] * chances)


def try_on_votes(block: Block, last_key: int, even: LeaveOneOut, free: LeaveOneOut) -> Statistics:
    """On items with several votes, up to a key: how much better the free model foresees votes, and how votes echo."""
    block = block.subset(np.flatnonzero((block.keys <= last_key) & (block.sizes > 1)))
    rows, foreseen = block.vote_rows, free.foresee_votes(block)
    gains = np.bincount(rows, log(foreseen) - log(even.foresee_votes(block)))
    echoed = (block.tally()[rows, block.pairs.label[block.vote_pairs]] - 1) / (block.sizes[rows] - 1)
    return {
        "votes": np.array(len(rows)),
        "gain": gains.sum(),
        "squared_gain": (gains**2).sum(),
        "echo_fit": np.array([log(foreseen + echo * (echoed - foreseen)).sum() for echo in ECHOES]),
    }
