"""Accuracy and calibration with many classes, on simulated crowds: `auto` beside majority vote."""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
from accuracy import show

import crowdvote as cv


@dataclass(frozen=True)
class Crowd:
    classes: int = 1000
    items: int = 10_000
    annotators: int = 100
    each: int = 5
    accuracy: tuple[float, float] = (0.2, 0.9)  # the annotators' range
    skew: float = 0.0  # the exponent of Zipf's law for the classes' shares
    favourite: float = 0.0  # the share of wrong votes that go to one class
    lookalike: float = 0.0  # to a class that the true one is mistaken for
    lure: float = 0.0  # to a class that the item suggests
    lazy: float = 0.0  # the share of the annotators whose wrong votes all name a class of their own

    def draw(self, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
        rng, classes, size = np.random.default_rng(seed), self.classes, self.items * self.each
        shares = np.arange(1, classes + 1) ** -self.skew
        truth = rng.choice(classes, self.items, p=shares / shares.sum())
        item, steps = (
            np.repeat(np.arange(self.items), self.each),
            rng.integers(1, self.annotators // self.each + 1, size),
        )
        who = (
            steps.reshape(self.items, -1).cumsum(axis=1) + rng.integers(self.annotators, size=(self.items, 1))
        ).ravel()
        who %= self.annotators
        kind, wrong = rng.random(size), rng.integers(classes, size=size)
        wrong[kind < self.favourite + self.lookalike + self.lure] = classes // 2
        wrong = np.where(kind < self.lookalike + self.lure, rng.integers(classes, size=classes)[truth[item]], wrong)
        wrong = np.where(kind < self.lure, rng.integers(classes, size=self.items)[item], wrong)
        is_lazy = rng.random(self.annotators) < self.lazy
        wrong = np.where(is_lazy[who], rng.integers(classes, size=self.annotators)[who], wrong)
        is_right = rng.random(size) < rng.uniform(*self.accuracy, self.annotators)[who]
        return pl.DataFrame({"item": item, "annotator": who, "label": np.where(is_right, truth[item], wrong)}), truth


KINDS = {
    "even mistakes": {},
    "equal annotators": {"accuracy": (0.5, 0.5)},
    "good annotators": {"accuracy": (0.8, 0.95), "each": 3},
    "unequal classes": {"skew": 1.0},
    "a favourite class": {"favourite": 0.6},
    "lookalike classes": {"lookalike": 0.6},
    "misleading items": {"lure": 0.6},
    "lazy annotators": {"lazy": 0.5},
    "a panel of 5": {"annotators": 5, "lure": 0.3, "lookalike": 0.3},
}


def scores(votes: pl.DataFrame, truth: np.ndarray, method: str) -> tuple[float, float]:
    """Accuracy, and how far the mean confidence is above it."""
    items = cv.aggregate(votes, method=method).items
    accuracy = float((items["label"].to_numpy() == truth).mean())
    return accuracy, items["confidence"].mean() - accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore")
    for classes, items in ((20, 2000), (100, 2000), (1000, 20_000)):
        rows = []
        for name, kind in KINDS.items():
            votes, truth = Crowd(classes, items, **kind).draw(seed)
            accuracy, too_sure = scores(votes, truth, "auto")
            rows.append({"crowd": name, "mv": scores(votes, truth, "mv")[0], "auto": accuracy, "too sure by": too_sure})
        table = pl.DataFrame(rows)
        print(f"{classes:,} classes, {items:,} items")
        show(pl.concat([table, table.mean().with_columns(crowd=pl.lit("mean"))]))


if __name__ == "__main__":
    main()
