"""Which annotators guess, always give one answer or lean to a class, and what the gold says of each."""

from dataclasses import dataclass, replace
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
_STANDS_OUT = 2  # times the median annotator's lean
ENOUGH_GOLD = 30  # items, for the crowd and for one annotator
_LEAST_MISFIT = 0.04  # how far the consensus is taken to misjudge an annotator, even where the gold shows nothing
_TELLING_VOTES = 5


@dataclass(frozen=True)
class Flags:
    """Per annotator."""

    names: Array  # "" for none
    classes: Array  # that the flags are about, or -1
    leans: Array  # whether they clearly lean to a class, flagged or not

    @classmethod
    def of(
        cls, enough: Array, constant: Array, guesses: Array, lean: Array, favourite: Array, leaning: Array
    ) -> "Flags":
        """Where most annotators lean, that is a trait of the crowd, and only a far larger `lean` is flagged."""
        biased = lean > _STANDS_OUT * (np.median(lean[enough]) if enough.any() else 0)
        names = np.select([~enough, constant, guesses, biased], [TOO_FEW, CONSTANT, GUESSES, BIASED], "")
        classes = np.select([names == CONSTANT, names == BIASED], [favourite, leaning], -1)
        return cls(names, classes, enough & (lean > 0))

    def where(self, chosen: Array, other: "Flags") -> "Flags":
        """The `other` flags for the `chosen` annotators."""
        return Flags(*(np.where(chosen, vars(other)[name], own) for name, own in vars(self).items()))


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


def correlations(counts: Array, pairs: Pairs, values: Array) -> Array:
    """Of each annotator's votes with the classes that they are counted against. 0 if either is all one value."""
    rows, uses = pairs.by_annotator(counts), pairs.as_grid(row_sum(counts))
    met, said = (values - ratio(side @ values, row_sum(side))[:, None] for side in (rows, uses))
    both = pairs.by_annotator(said[pairs.annotator, pairs.label] * row_sum(counts * met[pairs.annotator]))
    return ratio(both, np.sqrt(row_sum(rows * met**2) * row_sum(uses * said**2)).round(9))


def _skills(counts: Array, pairs: Pairs) -> tuple[Array, Array, Array]:
    """Each annotator's skill, where 0 is chance and 1 is perfect, its standard error, and whether it is near chance."""
    rows, uses = pairs.by_annotator(counts), pairs.as_grid(row_sum(counts))
    judged = row_sum(rows)
    if pairs.values is not None:  # on a scale, a severe judge seldom agrees exactly, and yet follows the items
        skill = correlations(counts, pairs, pairs.values)
        return skill, np.sqrt(ratio(1, judged, np.inf)), skill < GUESSING_KAPPA
    # Cohen's kappa is also near 0 for one who is mostly right on items of nearly one class. So chance is worked out a
    # second time, from the classes of everyone's items.
    accuracy = ratio(pairs.by_annotator(pairs.own_label(counts)), judged)
    chance = np.stack([ratio(row_sum(rows * uses), judged**2), ratio(uses @ column_sum(rows), judged * judged.sum())])
    kappas = ratio(accuracy - chance, 1 - chance, 1.0)
    return kappas[0], np.sqrt(ratio(chance[0], judged * (1 - chance[0]), np.inf)), kappas.max(axis=0) < GUESSING_KAPPA


def flag_annotators(counts: Array, pairs: Pairs) -> Flags:
    """From pairs x the classes that the gold or the others' consensus gives."""
    rows, everyone = pairs.by_annotator(counts), np.arange(pairs.n_annotators)
    uses, right = pairs.as_grid(row_sum(counts)), pairs.as_grid(pairs.own_label(counts))
    judged, favourite = row_sum(rows), uses.argmax(axis=1)
    enough = judged > ENOUGH_VOTES - 0.5

    elsewhere = judged - rows[everyone, favourite]
    insists = (uses - right)[everyone, favourite] >= 0.8 * elsewhere
    constant = enough & (uses[everyone, favourite] >= 0.95 * judged) & (elsewhere >= 5) & insists

    skill, noise, is_near_chance = _skills(counts, pairs)
    usual = float(np.quantile(skill[enough], 0.75)) if enough.any() else 0.0
    guesses = enough & is_near_chance & (skill < usual * 0.4) & (usual - skill > 2.5 * noise)

    leanings = _leanings(counts, pairs, rows, uses - right, ~(constant | guesses))
    return Flags.of(enough, constant, guesses, leanings.max(axis=1), favourite, leanings.argmax(axis=1))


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
        "weighted": sample.scatter(truth * weights[:, None]),
        "squares": sample.scatter(weights**2),
        "items": np.array(len(weights)),
        "moments": np.stack([powers @ weights, powers @ weights**2]),
    }


@dataclass(frozen=True)
class GoldRecord:
    pairs: Pairs
    counts: Array  # pairs x true classes, weighted, and adding up to `votes`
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
        counts = weighted * worth[pairs.annotator, None]
        return cls(pairs, counts, votes * worth, right * worth, int(total["items"]), max(variance, 0.0))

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

    def flags(self, others: Flags, by_gold: Array) -> Flags:
        """The gold's own flags, and those of the `others`' consensus that the gold does not speak against.

        For the annotators `by_gold`, the consensus can only confirm that one near chance on the gold is guessing.
        """
        pairs, everyone = self.pairs, np.arange(self.pairs.n_annotators)
        own, flags, classes = flag_annotators(self.counts, pairs), others.names, others.classes
        false_uses = pairs.as_grid(row_sum(self.counts) - pairs.own_label(self.counts))
        met = pairs.by_annotator(self.counts)
        chances = row_sum(met)[:, None] - met
        leans = (false_uses > chances * ratio(column_sum(false_uses), column_sum(chances)))[everyone, classes]
        is_poor = self.right < self.votes * self.right.sum() / self.votes.sum()
        is_refuted = (self.votes >= _TELLING_VOTES) & np.where(flags == BIASED, ~leans, (flags == GUESSES) & ~is_poor)
        is_overruled = by_gold & (own.names != TOO_FEW) & ~((flags == GUESSES) & _skills(self.counts, pairs)[2])
        is_refuted &= ~by_gold
        standing = replace(others, names=np.where(is_refuted, "", flags), classes=np.where(is_refuted, -1, classes))
        return standing.where(is_overruled | (flags == TOO_FEW) | ~np.isin(own.names, ["", TOO_FEW]), own)
