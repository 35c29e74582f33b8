"""Measure `audit`: how its recommended panel does on the items that it did not see, and whether its intervals hold.

A dense panel has 4 or more annotators, who give at least 80% of the possible votes, and gold for 200 items.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from default import RealSet, real_sets

import crowdvote as cv

CHOSEN_ON = ("crowd", "crowd-more")  # the folders on which the search was designed
GOLD = 100


def is_dense(real: RealSet) -> bool:
    votes = real.votes
    return len(real.gold) >= 200 and votes.n_annotators >= 4 and len(votes) >= 0.8 * votes.n_items * votes.n_annotators


def score(result: cv.Consensus, hidden: pl.DataFrame) -> float:
    """The accuracy, or on a scale the mean error."""
    rows = hidden.select("item", truth="label").join(result.items, on="item")
    if "rating" in rows:
        return (rows["rating"] - rows["truth"].cast(float)).abs().mean()
    return rows["label"].eq_missing(rows["truth"]).mean()


def trial(votes: pl.DataFrame, shown: pl.DataFrame, hidden: pl.DataFrame, scale: str | None = None) -> dict:
    audit = cv.audit(votes, gold=shown, scale=scale)
    row = audit.panels.filter("recommended").row(0, named=True)
    panel = score(cv.aggregate(votes, gold=shown, only=audit.panel, scale=scale), hidden)
    everyone = score(cv.aggregate(votes, gold=shown, scale=scale), hidden)
    each = votes.join(pl.concat([shown, hidden]).select("item", truth="label"), on="item").group_by("annotator")
    label, truth = pl.col("label"), pl.col("truth")
    true = each.agg(true=pl.corr(label.cast(float), truth.cast(float)) if scale else (label == truth).mean())
    judges = audit.annotators.join(true, on="annotator").sort("true")
    return {
        "size": row["size"],
        "panel": panel,
        "everyone": everyone,
        "plain": score(cv.aggregate(votes, method="mean" if scale else "mv", scale=scale), hidden),
        "gap": panel - everyone,
        "stated less found": row["error" if scale else "accuracy"] - panel,
        "covered": row["low"] <= panel <= row["high"],
        "judges covered": judges.select(pl.col("true").is_between("low", "high").mean()).item(),
        "best is near_best": judges["near_best"][-1],
    }


def classes(data: Path, draws: int) -> pl.DataFrame:
    rows = []
    for group, folders in (("designed on", CHOSEN_ON), ("others", ("crowd-new", "soft"))):
        for real in filter(is_dense, real_sets(data, folders)):
            votes = real.votes.to_table()
            rows += [{"group": group, "set": real.name} | trial(votes, *real.split(GOLD, n)) for n in range(draws)]
    return pl.DataFrame(rows)


def summeval(data: Path, draws: int) -> pl.DataFrame:
    votes, gold = (
        pl.read_csv(data / "summeval" / name).with_columns(item=pl.col("article") + pl.col("system"))
        for name in ("votes.csv", "gold.csv")
    )
    rows = []
    for (name,), known in gold.group_by("criterion", maintain_order=True):
        given = votes.filter(criterion=name).select("item", annotator="judge", label="score")
        for draw in range(draws):
            drawn = known.select("item", label="gold")[np.random.default_rng(draw).permutation(len(known))]
            rows.append({"group": "SummEval", "set": name} | trial(given, drawn[:GOLD], drawn[GOLD:], "interval"))
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["classes", "summeval"])
    parser.add_argument("--draws", type=int, default=8)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    table = (classes if arguments.part == "classes" else summeval)(arguments.data, arguments.draws)
    show(sets := table.group_by("group", "set", maintain_order=True).mean())
    show(sets.group_by("group", maintain_order=True).agg(pl.len().alias("sets"), pl.exclude("set").mean()), 4)
    show(sets.drop("group", "set").mean(), 4)


if __name__ == "__main__":
    main()
