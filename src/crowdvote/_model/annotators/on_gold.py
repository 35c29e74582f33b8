"""What the gold's random sample says of each annotator. It sees the mistakes that a consensus shares."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, column_sum, one_hot, ratio, row_sum
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._model.annotators.flags import BIASED, CONSTANT, GUESSES, TOO_FEW, flag_annotators

ENOUGH_GOLD = 30  # items
_LEAST_MISFIT = 0.04  # how far the consensus is taken to misjudge an annotator, even where the gold shows nothing
_TELLING_VOTES = 5


def _count(block: Block) -> Statistics:
    sample = block.subset(np.flatnonzero(block.sampled))
    truth = one_hot(sample.gold, block.pairs.n_classes)
    right = row_sum(sample.shares() * truth)
    return {"counts": sample.scatter(truth), "moments": np.array([len(right), right.sum(), right @ right])}


@dataclass(frozen=True)
class GoldRecord:
    pairs: Pairs
    counts: Array  # pairs x true classes
    votes: Array  # per annotator
    right: Array
    items: int
    shared_variance: float  # of the crowd's accuracy: the luck of the draw, which all annotators have in common

    @classmethod
    def of(cls, crowd: Crowd) -> "GoldRecord":
        pairs, total = crowd.pairs, crowd.total(_count)
        counts, (items, sums, squares) = total["counts"], total["moments"]
        variance = float(ratio(squares - ratio(sums**2, items), items * (items - 1)))
        votes, right = (pairs.by_annotator(values) for values in (row_sum(counts), pairs.own_label(counts)))
        return cls(pairs, counts, votes, right, int(items), max(variance, 0.0))

    def accuracies(self, estimates: Array, worth: Array) -> tuple[Array, Array]:
        """Each annotator's accuracy, and the number of checked votes that it is worth.

        The `estimates` from the consensus are shifted to the gold's level. They then count as further votes: many if
        the gold bears them out, and few if it does not.
        """
        votes, right = self.votes, self.right
        expected = np.clip(estimates + (right - votes * estimates).sum() / votes.sum(), 0.02, 0.98)
        noise = expected * (1 - expected)
        misfit = ratio(((right - votes * expected) ** 2 - votes * noise).sum(), (votes * (votes - 1)).sum())
        pseudo_counts = 1 / ((max(float(misfit), 0) + _LEAST_MISFIT**2) / noise + 1 / worth)
        accuracy = (right + pseudo_counts * expected) / (votes + pseudo_counts)
        return accuracy, np.maximum(1 / (1 / (votes + pseudo_counts) + self.shared_variance / noise), votes)

    def flags(self, flags: Array, classes: Array) -> tuple[Array, Array]:
        """The gold's own flags, and those of the consensus that the gold does not speak against."""
        pairs, everyone = self.pairs, np.arange(self.pairs.n_annotators)
        own_flags, own_classes = flag_annotators(self.counts, pairs)
        false_uses = pairs.as_grid(row_sum(self.counts) - pairs.own_label(self.counts))
        chances = self.votes[:, None] - pairs.by_annotator(self.counts)
        leans = (false_uses > chances * ratio(column_sum(false_uses), column_sum(chances)))[everyone, classes]
        is_poor = self.right < self.votes * self.right.sum() / self.votes.sum()
        is_refuted = (self.votes >= _TELLING_VOTES) & np.where(flags == BIASED, ~leans, (flags == GUESSES) & ~is_poor)
        by_gold = np.isin(own_flags, [BIASED, CONSTANT, GUESSES])
        flags = np.select([by_gold, is_refuted | ((flags == TOO_FEW) & (own_flags == ""))], [own_flags, ""], flags)
        return flags, np.select([by_gold, is_refuted], [own_classes, -1], classes)
