"""Score `auto` on scales: the sets under DATA/ratings*, the seven sets of ordered classes, and simulated raters.

An RMSE is given as a ratio to the plain mean's on the same items. With gold, the fit gets 30 items at random and the
others are scored, so a set needs more than 30.
"""

import argparse
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show, table_of

import crowdvote as cv
from crowdvote._methods.averages import Mean, Median

ORDERED = ("adult2", "web", "trec2010", "valence5", "wordsim5", "llm_cebab_stars", "llm_judge_dl23")
GOLD, MOST_STEPS = 30, 10


@dataclass
class RatedSet:
    name: str
    table: pl.DataFrame
    gold: pl.DataFrame
    scale: str = "interval"

    def __post_init__(self) -> None:
        self.votes = cv.Votes.from_long(self.table, scale=self.scale)
        self.plain = cv.aggregate(self.votes, method="mean").items.select("item", plain="rating")

    @classmethod
    def read(cls, folder: Path, scale: str = "interval") -> "RatedSet":
        table, gold = (pl.read_csv(table_of(folder, name), infer_schema_length=None) for name in ("labels", "gold"))
        return cls(folder.name, table, gold, scale)

    def score(self, method: cv.extend.Method, given: int = 0, draw: int = 0) -> dict[str, float]:
        order = np.random.default_rng([draw, len(self.gold)]).permutation(len(self.gold))
        items = method.fit_predict(self.votes, gold=self.gold[order[:given]] if given else None).items
        scored = self.gold[order[given:]].select("item", truth="label").join(items, "item").join(self.plain, "item")
        truth = pl.col("truth")
        return scored.select(
            rmse=(((pl.col("rating") - truth) ** 2).mean() / ((pl.col("plain") - truth) ** 2).mean()).sqrt(),
            covered=truth.is_between("rating_low", "rating_high").mean(),
            error=(pl.col("label").cast(pl.Float64) - truth).abs().mean(),
        ).row(0, named=True)

    def with_gold(self, method: cv.extend.Method, draws: int) -> dict[str, float]:
        if len(self.gold) <= GOLD:
            return {}
        means = pl.DataFrame([self.score(method, GOLD, draw) for draw in range(draws)]).mean()
        return {f"{name}, gold": value for name, value in means.row(0, named=True).items()}


def simulated(name: str, seed: int, votes: int = 3, severity: float = 0.7) -> RatedSet:
    """1,000 items with deviation 1, and 100 raters whose noise is log-normal about 0.6."""
    rng, items, raters = np.random.default_rng(seed), 1000, 100
    truth, offsets = rng.normal(size=items), rng.normal(0, severity, raters)
    noise = 0.6 * np.exp(rng.normal(0, 0.4, raters))
    item, who = np.repeat(np.arange(items), votes), rng.random((items, raters)).argsort(axis=1)[:, :votes].ravel()
    label = truth[item] + offsets[who] + rng.normal(0, noise[who])
    table = pl.DataFrame({"item": item, "annotator": who, "label": label})
    return RatedSet(name, table, pl.DataFrame({"item": range(items), "label": truth}))


def with_mean(rows: list[dict]) -> pl.DataFrame:
    table = pl.DataFrame(rows)
    return pl.concat([table, table.mean().with_columns(dataset=pl.lit("mean"))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=20, help="of the gold, for each set")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rated = [RatedSet.read(folder) for folder in sorted(options.data.glob("ratings*/*"))]
    ordered = [RatedSet.read(next(options.data.glob(f"crowd*/{name}")), "ordinal") for name in ORDERED]
    in_steps = [replace(real, scale="ordinal") for real in rated if real.votes.n_classes <= MOST_STEPS]
    crowds = [
        simulated("3 votes an item", 1),
        simulated("2 votes an item", 2, votes=2),
        simulated("equal severity", 3, severity=0),
    ]
    for sets in (rated, in_steps, crowds):
        rows = [
            {"dataset": real.name} | real.score(cv.Auto()) | real.with_gold(cv.Auto(), options.draws) for real in sets
        ]
        show(with_mean(rows).drop("error", "error, gold"))
    for sets in (ordered, in_steps):
        plain = [{"mean's": real.score(Mean())["error"], "median's": real.score(Median())["error"]} for real in sets]
        rows = [{"dataset": real.name} | real.score(cv.Auto()) | row for real, row in zip(sets, plain, strict=True)]
        show(with_mean(rows).drop("rmse", "covered"))


if __name__ == "__main__":
    main()
