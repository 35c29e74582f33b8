"""Each annotator's votes beside the gold: the one source of their scores, for the annotator table and the audit."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from crowdvote._core.arrays import Array, ratio
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.families import without_repeats
from crowdvote._engine.fitting.units import numbers_of
from crowdvote._model.annotators.flags import gold_weights_in
from crowdvote._votes.gold_design import GoldDraw


def _votes_on_gold(block: Block, draw: GoldDraw | None) -> tuple[Array, ...]:
    sample = without_repeats(block.subset(np.flatnonzero(block.sampled)))
    rows, pair, shares = sample.vote_rows, sample.vote_pairs, sample.matrix.data.astype(float)
    if sample.gold_ratings is None:
        answers = sample.pairs.label[pair], sample.gold[rows], np.zeros(len(rows)), np.zeros(len(rows))
    else:
        answers = sample.pairs.label[pair], sample.gold[rows], numbers_of(sample), sample.gold_ratings[rows]
    return (
        sample.pairs.annotator[pair],
        sample.keys[rows],
        shares,
        shares * gold_weights_in(sample, draw)[rows],
        *answers,
    )


@dataclass(frozen=True)
class GoldVotes:
    """The arrays have a value per vote, and the scores one per annotator, which is NaN if nothing shows it."""

    size: int
    who: Array
    key: Array  # of the item
    share: Array  # an annotator's repeated answers to an item share one vote
    weight: Array  # the share, times the item's weight in the gold
    label: Array
    truth: Array
    number: Array
    true_number: Array

    @classmethod
    def of(cls, crowd: Crowd, draw: GoldDraw | None) -> "GoldVotes":
        parts = crowd.in_whole_blocks().each(partial(_votes_on_gold, draw=draw))
        return cls(crowd.pairs.n_annotators, *map(np.concatenate, zip(*parts, strict=True)))

    def total(self, values: Array) -> Array:
        return np.bincount(self.who, values, self.size)

    def mean(self, values: Array) -> Array:
        return ratio(self.total(self.weight * values), self.total(self.weight), np.nan)

    @property
    def votes(self) -> Array:
        return np.bincount(self.who, minlength=self.size).astype(np.int64)

    @property
    def worth(self) -> Array:
        """In items of equal weight, by Kish's formula."""
        return ratio(self.total(self.weight) ** 2, self.total(self.weight**2 / self.share))

    @property
    def hits(self) -> Array:
        return np.asarray(1.0 * (self.label == self.truth))

    @property
    def misses(self) -> Array:
        return np.asarray(np.abs(self.number - self.true_number))

    @cached_property
    def standard_scores(self) -> tuple[Array, Array]:
        """Of the votes and of the gold, within each annotator's items. NaN where either is all one number."""

        def standard(values: Array) -> Array:
            centred = values - self.mean(values)[self.who]
            deviation = np.sqrt(self.mean(centred**2))[self.who]
            return ratio(centred, deviation * (deviation > 1e-12 * np.abs(values)), np.nan)

        return standard(self.number), standard(self.true_number)

    @property
    def correlation(self) -> Array:
        return np.asarray(self.mean(np.multiply(*self.standard_scores)).clip(-1, 1))
