"""Measure how often the intervals of `crowdvote.agreement.table` hold, on simulated annotators.

The true value of a statistic is its value on 200,000 items.
"""

import argparse

import numpy as np
import polars as pl
from accuracy import show

import crowdvote as cv


def classes(rng: np.random.Generator, items: int, annotators: int, shares: list[float], right: float) -> np.ndarray:
    """A vote is the right class with the chance `right`, and is otherwise drawn from the classes' shares."""
    truth, guesses = (rng.choice(len(shares), (items, width), p=shares) for width in (1, annotators))
    return np.where(rng.random(guesses.shape) < right, truth, guesses)


def ratings(rng: np.random.Generator, items: int, annotators: int) -> np.ndarray:
    return rng.normal(size=(items, 1)) + 0.7 * rng.normal(size=(items, annotators)) + np.linspace(0, 0.4, annotators)


def with_gaps(rng: np.random.Generator, table: np.ndarray) -> np.ndarray:
    return np.where(rng.random(table.shape) < 0.5, np.nan, table)


CROWDS = {
    "2 annotators, 3 classes": (None, lambda rng, n: classes(rng, n, 2, [0.5, 0.3, 0.2], 0.8)),
    "2 who nearly always agree": (None, lambda rng, n: classes(rng, n, 2, [0.5, 0.5], 0.96)),
    "3, and a class of 10%": (None, lambda rng, n: classes(rng, n, 3, [0.9, 0.1], 0.8)),
    "8, half of the votes missing": (None, lambda rng, n: with_gaps(rng, classes(rng, n, 8, [0.25] * 4, 0.7))),
    "2, ordinal": ("ordinal", lambda rng, n: np.digitize(ratings(rng, n, 2), [-1.5, -0.7, 0, 1])),
    "4, interval": ("interval", lambda rng, n: ratings(rng, n, 4).round(1)),
}


def coverage(name: str, items: int, draws: int) -> pl.DataFrame:
    (scale, crowd), rng = CROWDS[name], np.random.default_rng(items)

    def table(items: int, resamples: int) -> pl.DataFrame:
        votes = cv.Votes.from_wide(crowd(rng, items), scale=scale)
        return cv.agreement.table(votes, resamples=resamples, seed=int(rng.integers(2**31)))

    truth = table(200_000, 0).select("statistic", truth="estimate").drop_nulls()
    found = pl.concat(table(items, 1000) for _ in range(draws)).join(truth, on="statistic")
    holds = pl.col("truth").is_between("low", "high").mean()
    return found.group_by("statistic").agg(holds=holds).with_columns(crowd=pl.lit(name), items=items)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    draws = parser.parse_args().draws
    found = pl.concat(coverage(name, items, draws) for name in CROWDS for items in (30, 100)).sort("holds")
    holds = pl.col("holds")
    summary = {"mean": holds.mean(), "least": holds.first(), "for": pl.col("statistic").first()}
    show(found.group_by("crowd", "items").agg(**summary).sort("crowd", "items"))


if __name__ == "__main__":
    main()
