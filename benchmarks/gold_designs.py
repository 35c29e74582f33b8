"""Measure what `aggregate` and the report make of 100 gold items, under each design of the gold.

The real sets have 500 gold items and are cut down to those. For speed, only small ones with few classes are used.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from guarantees import DESIGNS, Known, known_sets

import crowdvote as cv
from crowdvote._analysis.diagnostics.comparison import Bootstrap
from crowdvote._analysis.estimating.standing import gold_weights, share_of_rest
from crowdvote._kinds.rating import mean_per_draw
from crowdvote._model.results.consensus import outcome_of

GOLD, UNDECLARED = 100, "by-class, taken for random"
MOST_CLASSES, MOST_VOTES = 6, 20_000


def measured(known: Known, design: str, rng: np.random.Generator) -> dict:
    truth, votes = known.votes.gold, known.given("by-class" if design == UNDECLARED else design, GOLD, rng)
    result = cv.aggregate(votes := replace(votes, gold_draw=None) if design == UNDECLARED else votes)
    right, blind = (
        np.mean((one.decisions.label == truth)[votes.gold < 0]) for one in (outcome_of(result), known.blind)
    )
    row = {"set": known.name, "design": design, "accuracy": right, "gain over no gold": right - blind}
    if (stated := cv.diagnose(result).accuracy).low is not None:
        row |= {"covered": stated.low - 1e-9 <= right <= stated.high + 1e-9, "width": stated.high - stated.low}
        row["error"] = stated.value - right
    return row


def on_fixed_labels(known: Known, design: str, rng: np.random.Generator) -> dict:
    """The report's interval for labels that no gold corrects, and `compare`'s for their gain over majority vote."""
    votes, row = known.given(design, GOLD, rng), {"set": known.name, "design": design}
    is_right, of_majority = (labels == known.votes.gold for labels in (known.blind.decisions.label, known.majority))
    is_gold, (share, low, high) = votes.gold >= 0, share_of_rest(votes, is_right, known.blind)
    if np.isnan(share):
        return row
    answers = {"mv": 1.0 * of_majority[is_gold, None], "auto": 1.0 * is_right[is_gold, None]}
    gain = Bootstrap(0, 200).rows(
        answers["mv"],
        answers,
        lambda _, right, weights: {"right": mean_per_draw(right[:, 0], weights)},
        gold_weights(votes, known.blind, "")[0][is_gold].round(9),
    )[1]
    truth = is_right.mean() - of_majority.mean()
    row["gain covered"] = bool(gain["right_gain_low"] - 1e-9 <= truth <= gain["right_gain_high"] + 1e-9)
    return row | {"covered": bool(low - 1e-9 <= is_right[~is_gold].mean() <= high + 1e-9), "width": high - low}


def study(sets: list[Known], is_whole: bool, draws: int) -> pl.DataFrame:
    designs = [name for name in DESIGNS if name != "by majority"] + [UNDECLARED] * is_whole
    measure, rows = measured if is_whole else on_fixed_labels, []
    for known, design in product(sets, designs):
        if known.votes.n_classes <= MOST_CLASSES and len(known.votes) <= MOST_VOTES:
            rng = np.random.default_rng(list(known.name.encode()))
            rows += [measure(known, design, rng) for _ in range(draws)]
    return pl.DataFrame(rows, infer_schema_length=None)


def summarised(table: pl.DataFrame) -> pl.DataFrame:
    counts = {"sets": pl.col("set").n_unique(), "intervals": pl.col("covered").count()}
    return table.group_by("design", maintain_order=True).agg(pl.exclude("set").mean(), **counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    warnings.simplefilter("ignore")
    sets = known_sets(data)
    show(summarised(study(sets, is_whole=True, draws=1)))
    show(summarised(study(sets, is_whole=False, draws=30)))


if __name__ == "__main__":
    main()
