"""Which annotators guess, always give one answer or lean to a class, and what the gold says of each."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import betainc

from crowdvote._core.arrays import Array, column_sum, one_hot, ratio, row_sum
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import without_repeats
from crowdvote._votes.gold_design import GoldDraw

TOO_FEW, CONSTANT, GUESSES, BIASED = "too few votes", "always the same answer", "guesses", "biased"
CHANGED, RUSHES = "changed", "rushes"  # only for votes with times
ENOUGH_VOTES = 20
GUESSING_KAPPA = 0.16
_FALSE_ALARMS = 0.01  # the chance, per annotator, that luck alone shows a lean
LEAST_LEAN = 0.1  # extra votes for the class, per item of another class
ENOUGH_GOLD = 30  # items
_LEAST_MISFIT = 0.04  # how far the consensus is taken to misjudge an annotator, even where the gold shows nothing
_TELLING_VOTES = 5


def _leanings(counts: Array, pairs: Pairs, rows: Array, false_uses: Array, sound: Array) -> Array:
    """annotators x classes: the size of each clear lean, and 0 elsewhere.

    A lean is a class that takes more of an annotator's mistakes than it would of even mistakes, and more than it
    does of the `sound` annotators'.
    """
    classes = pairs.n_classes
    rates = pairs.by_label(counts * sound[pairs.annotator, None]).T + 1 / classes
    rates = rates / row_sum(rates)[:, None] * (1 - np.eye(classes))
    as_crowd, as_even = (
        ratio(spread, row_sum(spread)[:, None]) for spread in (rows @ rates, row_sum(rows)[:, None] - rows)
    )
    share, mistakes = np.maximum(as_crowd, as_even), row_sum(false_uses)[:, None]
    lean = ratio(false_uses - share * mistakes, (1 - share) * (row_sum(rows)[:, None] - rows))
    large = np.nonzero(lean > LEAST_LEAN)
    luck = betainc(false_uses[large], (mistakes - false_uses)[large] + 1, share[large])
    clear = np.zeros_like(lean)
    clear[large] = lean[large] * (luck < _FALSE_ALARMS / classes)
    return clear


def _correlations(counts: Array, pairs: Pairs, values: Array) -> Array:
    """Of each annotator's votes with the classes that they are counted against. 0 if either is all one value."""
    rows, uses = pairs.by_annotator(counts), pairs.as_grid(row_sum(counts))
    met, said = (values - ratio(side @ values, row_sum(side))[:, None] for side in (rows, uses))
    both = pairs.by_annotator(said[pairs.annotator, pairs.label] * row_sum(counts * met[pairs.annotator]))
    return ratio(both, np.sqrt(row_sum(rows * met**2) * row_sum(uses * said**2)).round(9))


def flag_annotators(counts: Array, pairs: Pairs) -> tuple[Array, Array]:
    """Each annotator's flag ("" for none) and its class (-1 for none), from pairs x the others' consensus."""
    rows, everyone = pairs.by_annotator(counts), np.arange(pairs.n_annotators)
    uses, right = pairs.as_grid(row_sum(counts)), pairs.as_grid(pairs.own_label(counts))
    judged, favourite = row_sum(rows), uses.argmax(axis=1)
    enough = judged > ENOUGH_VOTES - 0.5

    elsewhere = judged - rows[everyone, favourite]
    insists = (uses - right)[everyone, favourite] >= 0.8 * elsewhere
    constant = enough & (uses[everyone, favourite] >= 0.95 * judged) & (elsewhere >= 5) & insists

    # Cohen's kappa with the consensus: near 0 for a guesser, whatever the class shares.
    chance = ratio(row_sum(rows * uses), judged**2)
    kappa = ratio(ratio(row_sum(right), judged) - chance, 1 - chance, 1.0)
    noise = np.sqrt(ratio(chance, judged * (1 - chance), np.inf))
    if pairs.values is not None:  # on a scale, a severe judge seldom agrees exactly, and yet follows the items
        kappa, noise = _correlations(counts, pairs, pairs.values), np.sqrt(ratio(1, judged, np.inf))
    usual = float(np.quantile(kappa[enough], 0.75)) if enough.any() else 0.0
    guesses = enough & (kappa < min(GUESSING_KAPPA, usual * 0.4)) & (usual - kappa > 2.5 * noise)

    sound, leanings = ~(constant | guesses), np.zeros_like(rows)
    for _ in range(3):  # those found biased stop setting the standard for the rest
        leanings = _leanings(counts, pairs, rows, uses - right, sound & ~leanings.any(axis=1))
    biased = enough & leanings.any(axis=1)
    flags = np.select([~enough, constant, guesses, biased], [TOO_FEW, CONSTANT, GUESSES, BIASED], "")
    return flags, np.select([flags == CONSTANT, flags == BIASED], [favourite, leanings.argmax(axis=1)], -1)


def gold_weights_in(block: Block, draw: GoldDraw | None) -> Array:
    """Per item, from a weighted `draw`. It is 0 for the items that are not gold."""
    weights = block.sampled.astype(float)
    if draw is not None:
        weights[block.sampled] = draw.weights_of(block.keys[block.sampled])
    return weights


def _count(block: Block, draw: GoldDraw | None) -> Statistics:
    sample = without_repeats(block.subset(np.flatnonzero(block.sampled)))
    truth, weights = one_hot(sample.gold, block.pairs.n_classes), gold_weights_in(sample, draw)
    powers = row_sum(sample.shares() * truth) ** np.arange(3)[:, None]
    return {
        "counts": sample.scatter(truth),
        "weighted": sample.scatter(truth * weights[:, None]),
        "squares": sample.scatter(weights**2),
        "items": np.array(len(weights)),
        "moments": np.stack([powers @ weights, powers @ weights**2]),
    }


@dataclass(frozen=True)
class GoldRecord:
    pairs: Pairs
    counts: Array  # pairs x true classes
    votes: Array  # per annotator: as many on random gold as theirs are worth, by Kish's formula
    right: Array
    items: int
    shared_variance: float  # of the crowd's accuracy: the luck of the draw, which all annotators have in common

    @classmethod
    def of(cls, crowd: Crowd, draw: GoldDraw | None) -> "GoldRecord":
        pairs, total = crowd.pairs, crowd.total(partial(_count, draw=draw))
        weighted, ((weight, sums, _), squares) = total["weighted"], total["moments"]
        mean = float(ratio(sums, weight))
        variance = float(ratio(squares @ [mean**2, -2 * mean, 1], weight**2 - squares[0]))
        votes, right = (pairs.by_annotator(values) for values in (row_sum(weighted), pairs.own_label(weighted)))
        worth = ratio(votes, pairs.by_annotator(total["squares"]))
        return cls(pairs, total["counts"], votes * worth, right * worth, int(total["items"]), max(variance, 0.0))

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
        met = pairs.by_annotator(self.counts)
        chances = row_sum(met)[:, None] - met
        leans = (false_uses > chances * ratio(column_sum(false_uses), column_sum(chances)))[everyone, classes]
        is_poor = self.right < self.votes * self.right.sum() / self.votes.sum()
        is_refuted = (self.votes >= _TELLING_VOTES) & np.where(flags == BIASED, ~leans, (flags == GUESSES) & ~is_poor)
        by_gold = np.isin(own_flags, [BIASED, CONSTANT, GUESSES])
        flags = np.select([by_gold, is_refuted | ((flags == TOO_FEW) & (own_flags == ""))], [own_flags, ""], flags)
        return flags, np.select([by_gold, is_refuted], [own_classes, -1], classes)
