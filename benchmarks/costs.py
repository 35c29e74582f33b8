"""What `--costs` saves on the real sets with two classes, and whether the low probabilities that it acts on hold.

Missing the rarer class costs RATIO times a false alarm. The fit gets 50 random gold items, and the rest are scored.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from default import RealSet, real_sets

import crowdvote as cv

EDGES = [0.01, 0.03, 0.1, 0.2]


def binary_sets(sets: list[RealSet]) -> list[RealSet]:
    return [real for real in sets if real.votes.n_classes == 2 and len(real.gold) >= 200]


def trial(real: RealSet, given: int, draw: int, ratio: float) -> pl.DataFrame:
    """A row per scored item: its chance of the rarer class, whether it has it, and the cost with and without costs."""
    rare, common = real.gold["label"].value_counts().sort("count", "label")["label"]
    shown, hidden = real.split(given, draw)
    gold = shown if given else None
    plain = cv.aggregate(real.votes, gold=gold)
    careful = plain.model.predict(real.votes, gold=gold, costs={(rare, common): ratio})
    table = plain.to_table(probabilities=True).select("item", plain="label", chance=f"p_{rare}")
    table = table.with_columns(careful=careful.items["label"]).join(hidden.rename({"label": "truth"}), "item")
    cost = pl.when(pl.col("truth") == rare).then(ratio).otherwise(1.0)
    costs = {name: cost * (pl.col(name) != pl.col("truth")) for name in ("plain", "careful")}
    return table.select("chance", is_rare=pl.col("truth") == rare, **costs, dataset=pl.lit(real.name))


def cost_ratios(trials: pl.DataFrame) -> pl.DataFrame:
    means = trials.group_by("dataset", maintain_order=True).agg(pl.mean("is_rare", "plain", "careful"))
    return means.with_columns(ratio=pl.col("careful") / pl.col("plain"))


def tails(trials: pl.DataFrame) -> pl.DataFrame:
    """By the probability of the less likely class, how often that class is right. Every set weighs the same."""
    is_low = pl.col("chance") < 0.5
    table = trials.select(
        said=pl.when(is_low).then("chance").otherwise(1 - pl.col("chance")),
        right=pl.col("is_rare") == is_low,
        weight=1 / pl.len().over("dataset"),
    )
    means = ((pl.col(name) * pl.col("weight")).sum() / pl.sum("weight") for name in ("said", "right"))
    bands = table.with_columns(band=np.digitize(table["said"], EDGES)).group_by("band").agg(*means, pl.sum("weight"))
    return bands.sort("band").select("said", "right", share=pl.col("weight") / pl.sum("weight"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--gold", type=int, default=50)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--ratio", type=float, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    draws = range(options.draws if options.gold else 1)
    sets = binary_sets(real_sets(options.data))
    trials = pl.concat(trial(real, options.gold, draw, options.ratio) for real in sets for draw in draws)
    ratios = cost_ratios(trials)
    show(pl.concat([ratios, ratios.mean().with_columns(dataset=pl.lit("mean"))]))
    show(tails(trials))


if __name__ == "__main__":
    main()
