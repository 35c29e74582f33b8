"""Score `auto` on the real sets under DATA, and on simulated crowds that are hard for it.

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
from hard_crowds import HARD_CROWDS, experts_and_guessers

import crowdvote as cv
from crowdvote._methods import FOR_CLASSES

FOLDERS = ("crowd", "crowd-more", "crowd-new", "soft")
LEFT_OUT = ("prelec_pooled", "cifar10s_confidence", "imagenet_real_1000")  # two repeat others, one is reported apart
MANY_CLASSES = ("imagenet_real_1000", "sketch_objects32", "discourse_senses")
# Sets with one of these prefixes share items or voters.
FAMILIES = (
    *("llm_summeval", "llm_cebab", "quiz", "aircrowd", "sp", "llmbar", "medical", "objects", "css", "cifar100"),
    *("imagenet", "recidivism", "stated"),
)
SIMULATED = [(6, 0.0), (6, 0.75), (12, 0.75), (12, 1.0)]  # annotators and bias degree


@dataclass
class RealSet:
    name: str
    votes: cv.Votes
    gold: pl.DataFrame

    @classmethod
    def named(cls, data: Path, name: str) -> "RealSet":
        return cls(name, *load(next(data / folder / name for folder in FOLDERS if (data / folder / name).is_dir())))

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


def real_sets(data: Path, folders: tuple[str, ...] = FOLDERS) -> list[RealSet]:
    paths = [path for folder in folders for path in sorted((data / folder).iterdir())]
    return [RealSet(path.name, *load(path)) for path in paths if path.name not in LEFT_OUT]


def without_gold(sets: list[RealSet], method: str = "auto") -> pl.DataFrame:
    rows = []
    for real in sets:
        result = cv.aggregate(real.votes, method=method)
        row = real.row | score(result, real.gold) | {"mv": score(real.majority, real.gold)["accuracy"]}
        if method == "auto" and real.name in cv.datasets.NAMES:
            row["a_mean"] = score(result.model.set_params(goal="balanced").predict(real.votes), real.gold)["a_mean"]
        rows.append(row)
    return pl.DataFrame(rows)


def summarise_without_gold(scores: pl.DataFrame) -> dict[str, float]:
    weight = pl.col("gold items").clip(upper_bound=200)
    lead = (pl.col("accuracy") - pl.col("mv")).filter(pl.col("gold items") >= 100)
    return scores.select(
        **{name: (pl.col(name) * weight).sum() / weight.sum() for name in ("accuracy", "calibration_error")},
        losses=(lead < -0.03).sum(),
        worst=lead.min(),
        a_mean_on_the_nine=pl.col("a_mean").filter(pl.col("dataset").is_in(cv.datasets.NAMES)).mean(),
    ).row(0, named=True)


def with_gold(sets: list[RealSet], given: int, draws: int, least_gold: int = 200) -> pl.DataFrame:
    """A row per set: the mean of the draws."""
    rows = []
    for real in sets:
        for draw in range(draws if len(real.gold) >= least_gold else 0):
            shown, hidden = real.split(given, draw)
            scores = score(cv.aggregate(real.votes, gold=shown), hidden)
            rows.append(real.row | scores | {"mv": score(real.majority, hidden)["accuracy"]})
    return pl.DataFrame(rows).group_by("dataset", "family", maintain_order=True).mean()


def summarise_with_gold(scores: pl.DataFrame) -> dict[str, float]:
    return scores.select(
        pl.col("accuracy", "mv", "calibration_error").mean(), worst=(pl.col("accuracy") - pl.col("mv")).min()
    ).row(0, named=True)


def on_simulated(makers: dict, seeds: int) -> pl.DataFrame:
    """A row per crowd and seed."""
    rows = []
    for name, make in makers.items():
        for votes, gold in map(make, range(seeds)):
            scores = {method: score(cv.aggregate(votes, method=method), gold) for method in ("auto", "mv")}
            rows.append({"crowd": name} | {method: scored["accuracy"] for method, scored in scores.items()})
    return pl.DataFrame(rows)


def on_the_papers_simulator(seeds: int) -> pl.DataFrame:
    rows = []
    for setting, (annotators, degree) in enumerate(SIMULATED):
        for seed in range(seeds):
            crowd = cv.simulate(annotators=annotators, bias_degree=degree, seed=1000 * (setting + 1) + seed)
            scores = {
                name: score(cv.aggregate(crowd.votes, method=name), crowd.gold)
                for name in ("mv", "dawid-skene", "auto")
            }
            row = {"annotators": annotators, "bias": degree} | {name: scores[name]["accuracy"] for name in scores}
            row["a_mean: dawid-skene"] = scores["dawid-skene"]["a_mean"]
            row["a_mean: auto, balanced"] = score(cv.aggregate(crowd.votes, goal="balanced"), crowd.gold)["a_mean"]
            rows.append(row | {"confidence": scores["auto"]["confidence"]})
    return pl.DataFrame(rows).group_by("annotators", "bias", maintain_order=True).mean()


def show_without_gold(data: Path, _draws: int) -> None:
    scores, lead = without_gold(real_sets(data)), pl.col("accuracy") - pl.col("mv")
    show(pl.DataFrame(summarise_without_gold(scores)), 4)
    show(scores.filter(pl.col("gold items") >= 100).sort(lead).head(8))
    show(scores.sort(pl.col("confidence") - pl.col("accuracy"))[[*range(4), *range(-4, 0)]])
    show(scores.filter(pl.col("dataset").is_in(["stated_lsat", "imagenet_real_raters", "frog_gbf", "web"])))


def show_with_gold(data: Path, draws: int) -> None:
    sets = real_sets(data)
    for given in (30, 100):
        scores = with_gold(sets, given, draws)
        show(pl.DataFrame({"gold items": given, "sets": len(scores)} | summarise_with_gold(scores)), 4)


def show_many_classes(data: Path, draws: int) -> None:
    sets = [RealSet.named(data, name) for name in MANY_CLASSES]
    show(without_gold(sets))
    show(with_gold(sets, 100, draws, least_gold=101))


def show_simulated(_data: Path, _draws: int) -> None:
    show(on_simulated(HARD_CROWDS, 5).group_by("crowd", maintain_order=True).mean())
    mixed = on_simulated({"experts and guessers": experts_and_guessers}, 100)
    show(mixed.select(pl.col("auto", "mv").mean(), worst=(pl.col("auto") - pl.col("mv")).min()))
    show(on_the_papers_simulator(20))


def show_methods(data: Path, _draws: int) -> None:
    sets = real_sets(data)
    show(pl.DataFrame([{"method": name} | summarise_without_gold(without_gold(sets, name)) for name in FOR_CLASSES]))


def main() -> None:
    parts = {
        "without-gold": show_without_gold,
        "with-gold": show_with_gold,
        "many-classes": show_many_classes,
        "simulated": show_simulated,
        "methods": show_methods,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    for name in arguments.only:
        parts[name](arguments.data, arguments.draws)


if __name__ == "__main__":
    main()
