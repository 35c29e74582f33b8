"""Score the forecast of more votes by hiding votes of the real sets under DATA that have 200 gold items.

A pilot keeps 2, 3, 5 or 8 votes per item, on up to 1,000 items. Its forecast for twice and four times as many (or as
many as there are) is compared with the method's accuracy there, on the items whose gold it was not given. Every family
of sets weighs the same, and every other family chose the forecast's constants. Errors are in points of accuracy.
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
from crowdvote._analysis.diagnostics.diagnosis import analysis_of
from crowdvote._analysis.planning.plan import MOST_CLASSES

PILOTS = {2: 4, 3: 5, 5: 7, 8: 14}  # votes per item, and the fewest that are worth forecasting from there
STATED = {
    "even": {"reliability": 0.6},
    "unequal classes": {"reliability": 0.7, "class_distribution": [0.9, 0.1]},
    "biased": {"reliability": [0.8, 0.4, 0.4], "bias": 0.45},
}


def thinned(dataset: RealSet, given: int, seed: int, method: str) -> Iterator[dict]:
    gold = dataset.gold.sample(min(1000, len(dataset.gold)), shuffle=True, seed=seed)
    shown, hidden = gold[:given] if given else None, gold[given:]
    rows = dataset.votes.to_table().join(gold, on="item", how="semi", maintain_order="left")
    rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    most = int(rows["item"].value_counts()["count"].median())

    @cache
    def result(votes: int) -> cv.Consensus:
        return cv.aggregate(rows.filter(pl.int_range(pl.len()).over("item") < votes), gold=shown, method=method)

    for pilot in (pilot for pilot, fewest in PILOTS.items() if most >= fewest):
        forecast, today = analysis_of(cv.diagnose(result(pilot))).forecast, score(result(pilot), hidden)["accuracy"]
        for votes in sorted({min(2 * pilot, most), min(4 * pilot, most)} | ({1} if given else set())):
            real, level = score(result(votes), hidden)["accuracy"], forecast.accuracy_with(votes)
            yield dataset.row | {
                "pilot": pilot,
                "more": votes > pilot,
                "real": real,
                "real gain": real - today,
                "level: forecast": level,
                "level: no change": forecast.accuracy,
                "gain: forecast": forecast.gain(votes) if votes > pilot else level - forecast.accuracy,
                "gain: no change": 0.0,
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
    parser.add_argument("--gold", type=int, default=100, help="the gold items that a pilot is given")
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    sets = [
        real for real in real_sets(arguments.data) if len(real.gold) >= 200 and real.votes.n_classes <= MOST_CLASSES
    ]
    rows = [row for real in sets for row in thinned(real, arguments.gold, arguments.seed, arguments.method)]
    cases = with_halves(pl.DataFrame(rows))
    show(errors(cases, "held_out", "more"), 1)
    show(errors(cases.filter("more", "held_out"), "pilot"), 1)
    show(errors(cases.filter("more"), "dataset").sort("gain: forecast").tail(5), 1)
    show(on_stated_crowds())


if __name__ == "__main__":
    main()
