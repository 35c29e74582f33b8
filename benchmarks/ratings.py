"""Score `auto` on scales: the sets under DATA/ratings, the seven sets of ordered classes, and simulated raters.

An RMSE is given as a ratio to the plain mean's on the same items. With gold, the fit gets 30 items at random and the
others are scored, so a set needs more than 30. `--settings` chooses constants without a family of sets, and scores it.
"""

import argparse
import warnings
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show

import crowdvote as cv
from crowdvote._fitting.raters import Shrinkage
from crowdvote._methods.auto.line import Freedom
from crowdvote._methods.auto.settings import Settings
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
        table, gold = (pl.read_csv(folder / name, infer_schema_length=None) for name in ("labels.csv", "gold.csv"))
        return cls(folder.name, table, gold, scale)

    @property
    def family(self) -> str:
        return next((prefix for prefix in ("affect", "llm") if self.name.startswith(prefix)), "others")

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


def simulated(name: str, seed: int, votes: int = 3, severity: float = 0.7, copies: int = 0) -> RatedSet:
    """1,000 items with deviation 1, and 100 raters whose noise is log-normal about 0.6. Copies echo a noisy rater."""
    rng, items, raters = np.random.default_rng(seed), 1000, 100
    truth, offsets = rng.normal(size=items), rng.normal(0, severity, raters)
    noise = 0.6 * np.exp(rng.normal(0, 0.4, raters))
    item, who = np.repeat(np.arange(items), votes), rng.random((items, raters)).argsort(axis=1)[:, :votes].ravel()
    label = truth[item] + offsets[who] + rng.normal(0, noise[who])
    tables, echoed = [pl.DataFrame({"item": item, "annotator": who, "label": label})], truth + rng.normal(size=items)
    for copy in range(copies):
        near = echoed + rng.normal(0, 0.1, items)
        tables.append(pl.DataFrame({"item": range(items), "annotator": np.full(items, raters + copy), "label": near}))
    return RatedSet(name, pl.concat(tables), pl.DataFrame({"item": range(items), "label": truth}))


def with_mean(rows: list[dict]) -> pl.DataFrame:
    table = pl.DataFrame(rows)
    return pl.concat([table, table.mean().with_columns(dataset=pl.lit("mean"))])


def auto_with(**changes: object) -> cv.Auto:
    return type("Trial", (cv.Auto,), {"_settings": Settings(**changes)})()


def held_out(sets: list[RatedSet], trials: list[dict], measure: str, draws: int = 0) -> pl.DataFrame:
    """Each family's score under the trial that is best on the other families. With `draws`, the fits get gold."""
    score = partial(RatedSet.with_gold, draws=draws) if draws else RatedSet.score
    scores = np.array([[score(own, auto_with(**trial))[measure] for own in sets] for trial in trials])
    families, rows = np.array([own.name if measure == "error" else own.family for own in sets]), []
    for place, own in enumerate(sets):
        best = int(scores[:, families != families[place]].mean(axis=1).argmin())
        rows.append({"dataset": own.name, "chosen": str(*trials[best].values()), measure: scores[best, place]})
    return with_mean(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=20, help="of the gold, for each set")
    parser.add_argument("--settings", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rated = [RatedSet.read(folder) for folder in sorted((options.data / "ratings").iterdir())]
    ordered = [RatedSet.read(next(options.data.glob(f"crowd*/{name}")), "ordinal") for name in ORDERED]
    in_steps = [replace(own, scale="ordinal") for own in rated if own.votes.n_classes <= MOST_STEPS]
    if options.settings:
        grid = product((15.0, 60.0, 240.0), (0.003, 0.01, 0.03, 0.1))
        show(held_out(rated, [{"shrinkage": Shrinkage(*values)} for values in grid], "rmse"))
        show(held_out(ordered + in_steps, [{"borrowed": share} for share in (0.0, 0.2, 1 / 3, 0.5, 0.7)], "error"))
        trials = [{"freedom": Freedom(*values)} for values in product((0.0, 0.75, 2.0, 5.0), (0.0, 2.5, 8.0))]
        sets = [own for own in rated + [replace(own, scale="interval") for own in ordered] if len(own.gold) > GOLD]
        table = held_out(sets, trials, "rmse, gold", options.draws)
        show(with_mean(table.filter(pl.col("dataset").is_in([own.name for own in rated])).to_dicts()))
        return
    crowds = [
        simulated("3 votes an item", 1),
        simulated("2 votes an item", 2, votes=2),
        simulated("equal severity", 3, severity=0),
        simulated("5 near copies", 4, copies=5),
    ]
    for sets in (rated, in_steps, crowds):
        rows = [{"dataset": own.name} | own.score(cv.Auto()) | own.with_gold(cv.Auto(), options.draws) for own in sets]
        show(with_mean(rows).drop("error", "error, gold"))
    for sets in (ordered, in_steps):
        plain = [{"mean's": own.score(Mean())["error"], "median's": own.score(Median())["error"]} for own in sets]
        rows = [{"dataset": own.name} | own.score(cv.Auto()) | row for own, row in zip(sets, plain, strict=True)]
        show(with_mean(rows).drop("rmse", "covered"))


if __name__ == "__main__":
    main()
