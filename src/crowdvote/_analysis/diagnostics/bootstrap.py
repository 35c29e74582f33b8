"""Scores against gold, and their gains over a baseline with intervals from a paired bootstrap."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._kinds.kind import Measure
from crowdvote._kinds.rating import mean_per_draw

Row = dict[str, object]

ERRORS = ("mae", "rmse", "class_error", "cost")  # less is better
_MOST_WEIGHTS = 2**20  # at a time


def with_cost(truth: Array, answers: Array, weights: Array, measure: Measure, costs: Array) -> dict[str, Array]:
    """The last column is the class. No label at all costs as much as the worst one."""
    padded = np.column_stack([costs, costs.max(axis=1)])
    cost = mean_per_draw(padded[truth[:, -1].astype(int), answers[:, -1].astype(int)], weights)
    return measure(truth[:, :-1], answers[:, :-1], weights) | {"cost": cost}


@dataclass(frozen=True)
class Bootstrap:
    seed: int
    resamples: int

    def _weights(self, counts: Array) -> Iterator[Array]:
        """The cases as they are, and then the draws."""
        rng, size = np.random.default_rng(self.seed), max(_MOST_WEIGHTS // len(counts), 1)
        yield counts[None].astype(float)
        for done in range(0, self.resamples, size):
            yield rng.multinomial(counts.sum(), counts / counts.sum(), min(size, self.resamples - done)).astype(float)

    def rows(self, truth: Array, answers: Mapping[str, Array], measure: Measure) -> list[Row]:
        """A row for each of `answers`, of which the first is the baseline. All are items x columns."""
        # Items on which the truth and every method agree alike are one case, so the draws stay small.
        cases, counts = np.unique(np.hstack([truth, *answers.values()]), axis=0, return_counts=True)
        truth, *given = np.hsplit(cases, len(answers) + 1)
        parts = [[measure(truth, answer, weights) for answer in given] for weights in self._weights(counts)]
        scores = [
            {metric: np.concatenate([part[metric] for part in draws]) for metric in draws[0]}
            for draws in zip(*parts, strict=True)
        ]
        return [{"method": name} | _with_gains(score, scores[0]) for name, score in zip(answers, scores, strict=True)]


def _with_gains(scores: dict[str, Array], baseline: dict[str, Array]) -> Row:
    row: Row = {metric: values[0] for metric, values in scores.items()}
    for metric, values in scores.items():
        gain = baseline[metric] - values if metric in ERRORS else values - baseline[metric]
        low, high = np.quantile(gain[1:], [0.025, 0.975])
        row |= {f"{metric}_gain": gain[0], f"{metric}_gain_low": low, f"{metric}_gain_high": high}
    return row
