"""Score `auto` on every real set under DATA/crowd and DATA/crowd-more, and on simulated crowds that are hard for it.

Without gold, a set weighs as many as its gold items, up to 200. With gold, the sets that have 200 gold items give the
fit some at random, and the others are scored. A tie among t classes earns 1/t.
"""

import argparse
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import load, score, show
from hard_crowds import HARD_CROWDS, with_copies

import crowdvote as cv

FAMILIES = (
    "llm_summeval",
    "llm_cebab",
    "quiz",
    "aircrowd",
    "sp",
)  # sets with one of these prefixes share items or voters
RATINGS = ("llm_summeval", "llm_10k_prompts")
SIMULATED = [(6, 0.0), (6, 0.75), (12, 0.75), (12, 1.0)]  # annotators and bias degree


@dataclass
class RealSet:
    name: str
    votes: cv.Votes
    gold: pl.DataFrame

    @cached_property
    def majority(self) -> cv.Consensus:
        return cv.aggregate(self.votes, method="mv")

    @property
    def row(self) -> dict:
        family = next((prefix for prefix in FAMILIES if self.name.startswith(prefix)), self.name)
        return {"dataset": self.name, "family": family, "gold items": len(self.gold)}

    def split(self, given: int, draw: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        order = np.random.default_rng([draw, len(self.gold)]).permutation(len(self.gold))
        return self.gold[order[:given]], self.gold[order[given:]]


def real_sets(data: Path) -> list[RealSet]:
    folders = [path.parent for name in ("crowd", "crowd-more") for path in sorted(data.glob(f"{name}/*/labels.csv"))]
    return [RealSet(folder.name, *load(folder)) for folder in folders]


def without_gold(sets: list[RealSet], copies: bool = True) -> pl.DataFrame:
    rows = []
    for own in sets:
        result = cv.aggregate(own.votes)
        row = own.row | score(result, own.gold) | {"mv": score(own.majority, own.gold)["accuracy"]}
        row["a_mean"] = score(result.model.set_params(goal="balanced").predict(own.votes), own.gold)["a_mean"]
        copied = score(cv.aggregate(with_copies(own.votes, own.gold)), own.gold)["accuracy"] if copies else np.nan
        rows.append(row | {"with copies": copied})
    return pl.DataFrame(rows)


def summarise_without_gold(scores: pl.DataFrame) -> dict[str, float]:
    weight = pl.col("gold items").clip(upper_bound=200)
    means = {name: (pl.col(name) * weight).sum() / weight.sum() for name in ("accuracy", "mv", "with copies")}
    return scores.select(
        **means,
        worst=(pl.col("accuracy") - pl.col("mv")).filter(pl.col("gold items") >= 100).min(),
        calibration_error=pl.col("calibration_error").mean(),
        a_mean_on_the_nine=pl.col("a_mean").filter(pl.col("dataset").is_in(cv.datasets.NAMES)).mean(),
    ).row(0, named=True)


def with_gold(sets: list[RealSet], given: int, draws: int) -> pl.DataFrame:
    """A row per set: the mean of the draws."""
    rows = []
    for own in sets:
        for draw in range(draws if len(own.gold) >= 200 else 0):
            shown, hidden = own.split(given, draw)
            scores = score(cv.aggregate(own.votes, gold=shown), hidden)
            rows.append(own.row | scores | {"mv": score(own.majority, hidden)["accuracy"]})
    return pl.DataFrame(rows).group_by("dataset", "family", maintain_order=True).mean()


def summarise_with_gold(scores: pl.DataFrame) -> dict[str, float]:
    return scores.select(
        pl.col("accuracy", "mv", "calibration_error").mean(),
        without_ratings=pl.col("accuracy").filter(~pl.col("family").is_in(RATINGS)).mean(),
        worst=(pl.col("accuracy") - pl.col("mv")).min(),
    ).row(0, named=True)


def after_reviews(sets: list[RealSet], reviews: int = 100) -> pl.DataFrame:
    """The other items' scores before and after the most doubtful items that have gold are reviewed."""
    rows = []
    for own in (own for own in sets if len(own.gold) >= 2 * reviews):
        before = cv.aggregate(own.votes)
        by_doubt = own.gold.join(before.items.select("item", "confidence"), on="item").sort("confidence", "item")
        chosen, others = by_doubt[:reviews].drop("confidence"), by_doubt[reviews:].drop("confidence")
        results = {"before": before, "after": cv.aggregate(own.votes, reviewed=chosen)}
        rows += [own.row | {"when": when} | score(result, others) for when, result in results.items()]
    return pl.DataFrame(rows)


def on_hard_crowds(seeds: int) -> pl.DataFrame:
    rows = []
    for name, make in HARD_CROWDS.items():
        for votes, gold in map(make, range(seeds)):
            scores = {method: score(cv.aggregate(votes, method=method), gold) for method in ("auto", "mv")}
            rows.append({"crowd": name} | {method: own["accuracy"] for method, own in scores.items()})
    return pl.DataFrame(rows).group_by("crowd", maintain_order=True).mean()


def on_the_papers_simulator(seeds: int) -> pl.DataFrame:
    rows = []
    for setting, (annotators, degree) in enumerate(SIMULATED):
        for seed in range(seeds):
            crowd = cv.simulate(annotators=annotators, bias_degree=degree, seed=1000 * (setting + 1) + seed)
            scores = {
                name: score(cv.aggregate(crowd.votes, method=name), crowd.gold)
                for name in ("mv", "dawid-skene", "auto")
            }
            row = {"annotators": annotators, "bias": degree} | {name: own["accuracy"] for name, own in scores.items()}
            row["a_mean: dawid-skene"] = scores["dawid-skene"]["a_mean"]
            row["a_mean: auto, balanced"] = score(cv.aggregate(crowd.votes, goal="balanced"), crowd.gold)["a_mean"]
            rows.append(row | {"calibration_error": scores["auto"]["calibration_error"]})
    return pl.DataFrame(rows).group_by("annotators", "bias", maintain_order=True).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    sets = real_sets(arguments.data)
    scores = without_gold(sets)
    show(scores.filter(pl.col("gold items") >= 100).sort(pl.col("accuracy") - pl.col("mv")).head(8))
    show(pl.DataFrame(summarise_without_gold(scores)), 4)
    show(on_hard_crowds(5))
    show(on_the_papers_simulator(20))
    show(
        after_reviews(sets).group_by("when", maintain_order=True).agg(pl.col("accuracy", "calibration_error").mean()), 4
    )
    for given in (30, 100) if arguments.draws else ():
        show(pl.DataFrame({"gold items": given} | summarise_with_gold(with_gold(sets, given, arguments.draws))), 4)


if __name__ == "__main__":
    main()
