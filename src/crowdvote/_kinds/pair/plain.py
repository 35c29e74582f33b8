"""The plain Bradley-Terry model, in which all votes count alike, and what every fit of strengths gives."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit

from crowdvote._core.arrays import Array
from crowdvote._kinds.pair.graph import Graph, Tally, solve

WEAK_PRECISION = 0.01  # of the normal prior that keeps an unbeaten item's strength finite


@dataclass(frozen=True)
class Fit:
    """The left item wins with log-odds reliability * (its strength - the other's) + position."""

    strength: Array
    variance: Array  # if the votes are independent and none is a tie
    curvature: sparse.csr_array  # whose inverse has that variance
    reliability: Array | None = None  # per annotator
    position: Array | None = None
    shared_errors: tuple[Array, ...] = ()  # how each unknown about the annotators moves the strengths, per deviation
    notes: tuple[str, ...] = ()


def plain_strengths(tally: Tally, graph: Graph, precision: float, tolerance: float = 1e-8) -> Array:
    """The posterior's mode, by Newton's method with halved steps."""

    def objective(strength: Array) -> float:
        gap = tally.gaps(strength)
        return float(
            np.sum(tally.count * (log_expit(gap) - (1 - tally.won) * gap)) - precision * np.sum(strength**2) / 2
        )

    wins = tally.by_item(tally.count * tally.won, tally.count * (1 - tally.won))
    strength = graph.centred(np.log((wins + 1) / (tally.by_item(tally.count, tally.count) - wins + 1)))
    for _ in range(200):
        chance = expit(tally.gaps(strength))
        slope = tally.net(tally.count * (tally.won - chance)) - precision * strength
        step = graph.centred(solve(graph.curvature(tally.count * chance * (1 - chance), precision), slope))
        if np.abs(step).max() > 0.5:  # a shorter step cannot overshoot by much
            before = objective(strength)
            while np.abs(step).max() > 0.5 and objective(strength + step) < before:
                step /= 2
        strength = strength + step
        if np.abs(step).max() ** 2 < tolerance:  # the error is about the square of the last step
            break
    return strength


def fit_plain(tally: Tally, graph: Graph) -> Fit:
    strength = plain_strengths(tally, graph, WEAK_PRECISION, 1e-10)
    chance = expit(tally.gaps(strength))
    curvature = graph.curvature(tally.count * chance * (1 - chance), WEAK_PRECISION)
    return Fit(strength, graph.variances(curvature, WEAK_PRECISION), curvature)
