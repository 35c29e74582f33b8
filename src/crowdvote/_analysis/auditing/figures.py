"""Intervals for scores against the gold, and for their differences.

A score's variance is from each vote's influence on it (the delta method). Items that share a prompt are summed first.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from crowdvote._core.arrays import Array, ratio, wilson_interval
from crowdvote._model.annotators.on_gold import GoldVotes

Z = 1.96


@dataclass(frozen=True)
class Figure:
    """Per annotator."""

    value: Array
    low: Array
    high: Array
    variance: Array
    influence: sparse.csr_array  # annotators x prompts

    def columns(self, name: str, is_main: bool = False) -> dict[str, Array]:
        lead, gap = "" if is_main else f"{name}_", 0 * self.value
        return {name: self.value, f"{lead}low": self.low + gap, f"{lead}high": self.high + gap}

    def less(self, other: int) -> tuple[Array, Array]:
        """The differences from one annotator, and their standard errors."""
        shared = (self.influence @ self.influence[[other]].T).toarray()[:, 0]
        variance = np.maximum(self.variance + self.variance[other] - 2 * shared, 0)
        return self.value - self.value[other], np.sqrt(variance * (np.arange(len(variance)) != other))


@dataclass(frozen=True)
class Scores:
    votes: GoldVotes
    prompt: Array  # per vote
    inflation: Array | float = 1.0  # of the variance of an accuracy or an error, for what the gold's scatter misses

    @cached_property
    def worth(self) -> Array:
        return self.votes.worth

    def _spread(self, influence: Array) -> tuple[Array, sparse.csr_array]:
        """Never less than if each item stood alone and had one answer, so repeated samples narrow nothing."""
        votes = self.votes
        parts = np.nan_to_num(influence * ratio(votes.weight, votes.total(votes.weight)[votes.who]))
        summed = sparse.csr_array((parts, (votes.who, self.prompt)), (votes.size, self.prompt.max(initial=0) + 1))
        return np.maximum(summed.power(2).sum(axis=1), votes.total(parts**2 / votes.share)), summed

    @cached_property
    def accuracy(self) -> Figure:
        share = self.votes.mean(self.votes.hits)
        variance, influence = self._spread(self.votes.hits - share[self.votes.who])
        trials = np.minimum(self.worth, ratio(share * (1 - share), variance, np.inf))
        pulled = (share * trials + 2) / (trials + 4)  # a faultless record is no certainty
        variance = np.maximum(variance, pulled * (1 - pulled) / (trials + 4))
        return Figure(share, *wilson_interval(share, trials / self.inflation), variance, influence)

    def _symmetric(self, value: Array, influence: Array, least_error: Array, lowest: float, highest: float) -> Figure:
        variance, summed = self._spread(influence)
        variance = np.maximum(variance * ratio(self.worth, (self.worth - 1).clip(0), np.nan), least_error**2)
        margin = np.sqrt(variance * self.inflation) * stdtrit(np.maximum(self.worth - 1, 1), 0.975)
        return Figure(value, (value - margin).clip(lowest), (value + margin).clip(None, highest), variance, summed)

    @cached_property
    def error(self) -> Figure:
        votes, value = self.votes, self.votes.mean(self.votes.misses)
        least = ratio(votes.true_number.std(), self.worth)
        return self._symmetric(value, votes.misses - value[votes.who], least, 0, np.inf)

    def kappa(self, classes: int) -> Figure:
        votes, accuracy = self.votes, self.accuracy.value
        parts = ratio(votes.weight, votes.total(votes.weight)[votes.who])
        said, met = (
            sparse.csr_array((parts, (votes.who, codes)), (votes.size, classes)) for codes in (votes.label, votes.truth)
        )
        chance = said.multiply(met).sum(axis=1)
        room = np.where(chance < 1 - 1e-9, 1 - chance, np.nan)
        value = (accuracy - chance) / room
        of_chance = met[votes.who, votes.label] + said[votes.who, votes.truth] - 2 * chance[votes.who]
        influence = (votes.hits - accuracy[votes.who] - (1 - value[votes.who]) * of_chance) / room[votes.who]
        return self._symmetric(value, influence, ratio(2, self.worth * room), -1, 1)

    @cached_property
    def correlation(self) -> Figure:
        """Its interval is even on Fisher's scale."""
        (given, true), value = self.votes.standard_scores, self.votes.correlation
        variance, summed = self._spread(given * true - value[self.votes.who] * (given**2 + true**2) / 2)
        inside = value.clip(-0.9999, 0.9999)
        variance = np.maximum(variance, (1 - inside**2) ** 2 / np.maximum(self.worth - 3, 1e-9))
        low, high = (np.tanh(np.arctanh(inside) + z * np.sqrt(variance) / (1 - inside**2)) for z in (-Z, Z))
        return Figure(value, np.minimum(low, value), np.maximum(high, value), variance, summed)

    def by_class(self, classes: int) -> tuple[Array, Array, Figure, Figure]:
        """Each annotator and class that meet, with the recall and the precision."""
        votes, first = self.votes, self.votes.who.astype(np.int64) * classes
        cells, places = np.unique(np.stack([first + votes.truth, first + votes.label]), return_inverse=True)
        recall, precision = (
            Scores(replace(votes, size=len(cells), who=who), self.prompt).accuracy for who in places.reshape(2, -1)
        )
        return cells // classes, cells % classes, recall, precision
