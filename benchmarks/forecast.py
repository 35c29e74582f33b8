"""Score `plan`'s forecast for `auto` by thinning the real sets under DATA/crowd and DATA/crowd-more.

A pilot keeps 2, 3, 5 or 8 votes per item, on up to 1,000 items. Its forecast for twice and four times as many (or as
many as there are) is compared with `auto`'s accuracy there, on the items whose gold it was not given. Every family of
sets weighs the same, and every other family chose the forecast's constants. Errors are in points of accuracy.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import score, show
from default import RealSet, real_sets

import crowdvote as cv

PILOTS = {2: 4, 3: 5, 5: 7, 8: 14}  # votes per item, and the fewest that are worth forecasting from there
FEWEST = 2  # the forecast is also scored downwards, to this many
STATED = {
    "even": {"reliability": 0.6},
    "unequal classes": {"reliability": 0.7, "class_distribution": [0.9, 0.1]},
    "biased": {"reliability": [0.8, 0.4, 0.4], "bias": 0.45},
}


def thinned(dataset: RealSet, given: int, seed: int) -> Iterator[dict]:
    gold = dataset.gold.sample(min(1000, len(dataset.gold)), shuffle=True, seed=seed)
    shown, hidden = gold[:given] if given else None, gold[given:]
    rows = dataset.votes.to_table().join(gold, on="item", how="semi", maintain_order="left")
    rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    most = int(rows["item"].value_counts()["count"].median())

    @cache
    def result(votes: int) -> cv.Consensus:
        return cv.aggregate(rows.filter(pl.int_range(pl.len()).over("item") < votes), gold=shown)

    for pilot in (pilot for pilot, fewest in PILOTS.items() if most >= fewest):
        plan, today = cv.plan(result(pilot).votes, gold=shown, max_votes=min(4 * pilot, most)), result(pilot)
        planned = {row[:2]: row[2] for row in plan.table.select("method", "votes", "accuracy").rows()}
        for votes in sorted({FEWEST, min(2 * pilot, most), min(4 * pilot, most)} - {pilot}):
            real = score(result(votes), hidden)["accuracy"]
            yield dataset.row | {
                "gold": given,
                "pilot": pilot,
                "more": votes > pilot,
                "real": real,
                "real gain": real - score(today, hidden)["accuracy"],
                "level: forecast": planned["auto", votes],
                "level: no gain": planned["auto", pilot],
                "level: mv formula": planned["mv", votes],
                "gain: forecast": planned["auto", votes] - planned["auto", pilot],
                "gain: no gain": 0.0,
                "gain: mv formula": planned["mv", votes] - planned["mv", pilot],
            }


def with_halves(cases: pl.DataFrame) -> pl.DataFrame:
    """And one more baseline: the median gain in the half that chose, whatever the pilot's votes say."""
    cases = cases.with_columns(held_out=pl.col("family").rank("dense") % 2 == 1)
    usual = pl.col("real gain").filter(~pl.col("held_out")).median().over("more")
    return cases.with_columns(usual.alias("gain: usual"))


def errors(cases: pl.DataFrame, *by: str) -> pl.DataFrame:
    measures = {}
    for kind, real in (("level", "real"), ("gain", "real gain")):
        measures |= {name: (pl.col(name) - pl.col(real)).abs() for name in cases.columns if name.startswith(kind)}
        measures[f"{kind}: too high by"] = pl.col(f"{kind}: forecast") - pl.col(real)
    families = cases.with_columns(**measures).group_by(*by, "family").agg(pl.col(*measures, "real gain").mean() * 100)
    return families.group_by(*by).agg(pl.len().alias("families"), pl.exclude("family").mean()).sort(*by)


def on_stated_crowds(items: int = 2000) -> pl.DataFrame:
    rows, rng = [], np.random.default_rng(0)
    for name, figures in STATED.items():
        plan = cv.plan(**figures, max_votes=9)
        truth = rng.choice(len(plan.classes), items, p=plan.class_shares)
        for votes in (3, 9):
            cast = (rng.random((items, votes, 1)) > plan.confusion.cumsum(axis=1)[truth, None]).sum(axis=2)
            real = cv.metrics.accuracy(truth, cv.aggregate(cv.Votes.from_wide(cast)).items["label"])
            planned = plan.table.filter(method="auto", votes=votes)["accuracy"].item()
            rows.append({"crowd": name, "votes": votes, "planned": planned, "simulated": real})
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    sets = real_sets(arguments.data)
    runs = [(real, given) for given in (0, 50, 100) for real in sets if len(real.gold) >= (200 if given else 80)]
    cases = with_halves(pl.DataFrame([row for run in runs for row in thinned(*run, arguments.seed)]))
    show(errors(cases.filter("more"), "held_out", "gold"), 1)
    show(errors(cases.filter("more", "held_out"), "pilot"), 1)
    show(errors(cases.filter(~pl.col("more"), "held_out"), "gold"), 1)
    show(errors(cases.filter("more"), "dataset").sort("gain: forecast").tail(5), 1)
    show(on_stated_crowds())


if __name__ == "__main__":
    main()
