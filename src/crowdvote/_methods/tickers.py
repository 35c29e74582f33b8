"""One model of all the options of a multiple selection, in which an annotator is the same person on each.

The log odds of a tick are the option's own, for items that have it and for those that do not, plus how freely the
annotator ticks, plus or minus their skill. An annotator's record on one option then moves them from that expectation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit, logit

from crowdvote._coding.ids import Ids
from crowdvote._core.arrays import Array, normalised, ratio
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.anchored import LEAST_ANCHOR, LONE_VOTE_TRUST, AnchoredFit, count_expected, count_start, worth
from crowdvote._fitting.latent import ClassPrior, starting_shares
from crowdvote._fitting.loop import iterate
from crowdvote._fitting.parameters import Parameters
from crowdvote._fitting.pooled import Pooled, Pooling, Traits, likelihood_of

_SIGNS = np.array([[1.0, 1.0], [-1.0, 1.0]])  # what freeness and skill add to the log odds, on each class
_USUAL_VARIANCE, _IMAGINED_ANNOTATORS = 0.25, 2.0  # of a trait, until the crowd shows its own
_OPTION_VARIANCE = 1.0  # of an option's log odds about the other options'
_LEAST_POOLING, _MOST_POOLING = 5.0, 200.0


class _Shared(Parameters):
    odds: Array  # options x classes: the log odds that an average annotator ticks
    traits: Array  # 2 x annotators: freeness and skill
    variances: Array  # of each trait
    options: tuple[Pooled, ...] = ()

    def chances(self) -> Array:
        """options x annotators x classes, of a tick."""
        return np.asarray(expit(self.odds[:, None] + self.traits.T @ _SIGNS))


def _newton(value: Array, slope: Array, curvature: Array) -> Array:
    return np.asarray(value + np.clip(slope / curvature, -1, 1))


def _improved(shared: _Shared, ticks: Array, votes: Array, imagined: Array, pooling: float) -> _Shared:
    """A Newton step for each trait, then for the options. `ticks` and `votes` are options x annotators x classes."""
    weights = 1 / (1 + votes / (4 * pooling))  # a long record on one option tells of that option more than of others
    for trait, signs in enumerate(_SIGNS):
        chances, traits, variances = shared.chances(), shared.traits.copy(), shared.variances.copy()
        slope = (weights * (ticks - votes * chances)).sum(axis=0) @ signs - traits[trait] / variances[trait]
        curvature = (weights * votes * chances * (1 - chances)).sum(axis=(0, 2)) + 1 / variances[trait]
        traits[trait] = _newton(traits[trait], slope, curvature)
        traits[trait] -= traits[trait].mean()
        squares = (traits[trait] ** 2 + 1 / curvature).sum() + _IMAGINED_ANNOTATORS * _USUAL_VARIANCE
        variances[trait] = squares / (len(curvature) + _IMAGINED_ANNOTATORS)
        shared = replace(shared, traits=traits, variances=variances)
    chances, usual = shared.chances(), expit(shared.odds)
    slope = (ticks - votes * chances).sum(axis=1) + imagined - usual
    slope -= (shared.odds - shared.odds.mean(axis=0)) / _OPTION_VARIANCE
    curvature = (votes * chances * (1 - chances)).sum(axis=1) + usual * (1 - usual) + 1 / _OPTION_VARIANCE
    return replace(shared, odds=_newton(shared.odds, slope, curvature))


def _pooling(chances: Array, ticks: Array, votes: Array) -> float:
    """How many imagined votes hold an annotator to their traits: few if their ticks stray from them, option by option.

    It matches the squared gaps to a beta-binomial's, and is halved because soft counts blur differences.
    """
    variances = votes * chances * (1 - chances)
    weights = (votes > 2) / (variances + 0.5)
    excess = (weights * ((ticks - votes * chances) ** 2 - variances)).sum()
    spread = float(ratio(excess, (weights * variances * (votes - 1)).sum()))
    return max(0.5 / max(spread, 0.5 / _MOST_POOLING), _LEAST_POOLING)


def match_annotators(crowds: Sequence[Crowd]) -> tuple[int, list[Array]]:
    """How many annotators there are in all, and each crowd's places among them."""
    everyone = Ids(pl.concat([crowd.annotators.text for crowd in crowds]).unique().sort())
    return len(everyone), [everyone.find(crowd.annotators.text) for crowd in crowds]


@dataclass
class TickersFit:
    """Every crowd has the classes no and yes. Their annotators are matched by name."""

    crowds: Sequence[Crowd]
    pooling: Pooling
    max_iter: int
    tol: float

    def __post_init__(self) -> None:
        self._size, self._who = match_annotators(self.crowds)
        self._first = [crowd.total(count_start) for crowd in self.crowds]
        uses = normalised(np.array([first["all_shares"] for first in self._first]) + 1)[:, 1:]
        # One imagined vote on each class, which is all there is to go by where no item has a second opinion.
        self._imagined = LONE_VOTE_TRUST * np.arange(2) + (1 - LONE_VOTE_TRUST) * uses

    @property
    def voices(self) -> Array:
        """Per option: the harmonic mean of its items' voices."""
        return np.array(
            [c.n_items / first["inverse_voices"] for c, first in zip(self.crowds, self._first, strict=True)]
        )

    def run(self) -> tuple[list[Pooled], float]:
        """Each option's fit, and the correlation between an item's votes that they allow for."""
        ticks, votes = self._counts(self._first)
        odds = logit((ticks.sum(axis=1) + self._imagined) / (votes.sum(axis=1) + 1))
        blank = _Shared(odds=odds, traits=np.zeros((2, self._size)), variances=np.full(2, _USUAL_VARIANCE))
        start = self._updated(blank, self._first)
        free = self._settle(start, 0.0)
        alone = [AnchoredFit(crowd, self.pooling) for crowd in self.crowds]
        correlation = float(np.mean(list(map(AnchoredFit.correlation, alone, free))))
        if 1 - worth(self.voices.mean(), correlation) < LEAST_ANCHOR:
            return free, 0.0
        return self._settle(start, correlation), correlation

    def _counts(self, totals: Sequence[Statistics]) -> tuple[Array, Array]:
        ticks, votes = np.zeros((2, len(self.crowds), self._size, 2))
        for option, (crowd, who, total) in enumerate(zip(self.crowds, self._who, totals, strict=True)):
            ticks[option, who] = crowd.pairs.by_annotator(total["counts"] * crowd.pairs.label[:, None])
            votes[option, who] = crowd.pairs.by_annotator(total["counts"])
        return ticks, votes

    def _updated(self, shared: _Shared, totals: Sequence[Statistics]) -> _Shared:
        ticks, votes = self._counts(totals)
        shared = _improved(shared, ticks, votes, self._imagined, self.pooling.confusion)
        pooling = _pooling(shared.chances(), ticks, votes)
        return replace(shared, options=tuple(self._pooled(shared, pooling, *entry) for entry in enumerate(totals)))

    def _pooled(self, shared: _Shared, pooling: float, option: int, total: Statistics) -> Pooled:
        """With two classes, the pooled model's habit and skill are exactly freeness and skill."""
        crowd, (freeness, skill) = self.crowds[option], shared.traits[:, self._who[option]]
        class_items = total["class_items"] + crowd.pairs.by_label(self._first[option]["lone_votes"])
        return Pooled(
            class_shares=starting_shares({"class_items": class_items}),
            class_items=class_items,
            confusion=expit(np.outer(shared.odds[option], [-1, 1])),
            traits=Traits(skill=skill, habit=np.outer(freeness, [0, 1])),
            pair_counts=total["counts"],
            annotator_counts=crowd.pairs.by_annotator(total["counts"]),
            pooling=pooling,
            selective=np.zeros(len(crowd.pairs), bool),
            absence=np.zeros(2),
        )

    def _settle(self, start: _Shared, correlation: float) -> list[Pooled]:
        def expected(crowd: Crowd, fit: Pooled) -> Statistics:
            likelihood, prior = likelihood_of(fit, crowd.pairs), ClassPrior.of(fit)
            expect = partial(count_expected, likelihood=likelihood, prior=prior, correlation=correlation)
            return crowd.total(partial(expect, checks_lone_votes=False))

        def step(shared: _Shared) -> tuple[_Shared, float]:
            totals = list(map(expected, self.crowds, shared.options))
            objective = sum(float(total["log_likelihood"]) for total in totals)
            return self._updated(shared, totals), objective / sum(crowd.n_votes for crowd in self.crowds)

        settled = iterate(step, start, self.max_iter, self.tol)
        return [replace(fit, history=settled.history, converged=settled.converged) for fit in settled.options]
