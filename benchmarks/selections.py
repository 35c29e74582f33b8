"""Micro-F1 on multiple selections: `auto` beside majority vote and Dawid-Skene.

python benchmarks/selections.py [--data FOLDER] [--seeds 3] [--gold 30] [--only NAME ...]
python benchmarks/selections.py --speed

FOLDER has a folder per set, with labels.csv and gold.csv, whose labels are options joined by "|". Without it the crowds
are simulated. Items given as gold are not scored. `--speed` times the command as the options and the answers grow.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show, table_of
from scipy.special import expit, logit

import crowdvote as cv


@dataclass(frozen=True)
class Crowd:
    """A simulated crowd. Spreads are standard deviations of log odds."""

    items: int = 600
    annotators: int = 30
    each: int = 5
    options: int = 8
    share: float = 0.06  # of the items that have a usual option
    recall: float = 0.4
    false_ticks: float = 0.02
    freeness: float = 0.8  # the spread between annotators, on all options
    skill: float = 0.4
    quirks: float = 0.3  # and on each option
    difficulty: float = 0.0  # between items, which makes annotators err together
    tires: bool = False  # an annotator stops after a number of ticks of their own

    def draw(self, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        rng, people, options = np.random.default_rng([seed, 1]), self.annotators, self.options
        truth = rng.random((self.items, options)) < expit(rng.normal(logit(self.share), 0.6, options))
        busy = rng.normal(0, 0.7, people) + rng.gumbel(size=(self.items, people))
        item, who = np.repeat(np.arange(self.items), self.each), np.argsort(-busy)[:, : self.each].ravel()
        free = rng.normal(0, self.freeness, (people, 1)) + rng.normal(0, self.quirks, (people, options))
        skill = rng.normal(0, self.skill, (people, 1)) + rng.normal(0, self.quirks / 2, (people, options))
        present, absent = (rng.normal(logit(chance), 0.4, options) for chance in (self.recall, self.false_ticks))
        odds = np.where(truth[item], present + skill[who], absent - skill[who]) + free[who]
        ticks = rng.random(odds.shape) < expit(odds + rng.normal(0, self.difficulty, truth.shape)[item])
        if self.tires:
            ticks &= ticks.cumsum(axis=1) <= rng.integers(1, 4, people)[who, None]
        votes = pl.DataFrame({"item": item, "annotator": who, "label": _joined(ticks)})
        return votes, pl.DataFrame({"item": np.arange(self.items), "label": _joined(truth)})


def _joined(ticks: np.ndarray) -> list[str]:
    return ["|".join(f"o{option}" for option in np.flatnonzero(row)) for row in ticks]


MISSED = {
    "30 annotators": Crowd(),
    "150 annotators": Crowd(annotators=150),
    "a panel of 5": Crowd(annotators=5),
    "a panel of 8": Crowd(annotators=8, each=8, recall=0.3),
    "3 votes an item": Crowd(each=3),
    "120 items": Crowd(items=120, annotators=8),
    "3,000 items": Crowd(items=3000, annotators=20, options=4),
    "8,000 items, rare options": Crowd(items=8000, annotators=300, options=4, share=0.02, false_ticks=0.002),
    "habits per option": Crowd(annotators=10, freeness=0.2, skill=0.1, quirks=0.9),
    "hard items": Crowd(each=7, difficulty=1.7, false_ticks=0.005),
    "tiring, 20 options": Crowd(options=20, recall=0.5, false_ticks=0.01, tires=True),
}
SEEN = {
    "easy": Crowd(each=3, share=0.2, recall=0.85, false_ticks=0.04),
    "all alike": Crowd(share=0.1, recall=0.7, freeness=0, skill=0, quirks=0),
    "a panel that errs together": Crowd(annotators=7, each=7, share=0.15, recall=0.85, false_ticks=0.04, difficulty=2),
    "10 who err together": Crowd(each=10, share=0.1, recall=0.7, difficulty=2),
}


def _real(folder: Path, _seed: int) -> tuple[Path, pl.DataFrame]:
    return table_of(folder, "labels"), pl.read_csv(table_of(folder, "gold")).fill_null("")


def _ticked(items: pl.DataFrame, question: str) -> set[tuple[object, str]]:
    return {(item, question.partition("=")[2]) for item in items.filter(label="yes")["item"]}


def scores(votes: Path | pl.DataFrame, truth: pl.DataFrame, n_gold: int, seed: int) -> dict[str, float]:
    truth = truth.sample(fraction=1, shuffle=True, seed=seed)
    gold, hidden = truth[:n_gold] if n_gold else None, set(truth[n_gold:]["item"])
    right = {(item, option) for item, label in truth[n_gold:].rows() for option in label.split("|") if option}
    results = {
        name: cv.aggregate(votes, multiple="|", method=name, gold=gold) for name in ("mv", "dawid-skene", "auto")
    }
    found = {}
    for name, result in results.items():
        ticks = set().union(*(_ticked(result[question].items, question) for question in result.questions))
        ticks = {tick for tick in ticks if tick[0] in hidden}
        found[name] = 2 * len(ticks & right) / (len(ticks) + len(right))
    return found


def two_ticks(answers: int, options: int, people: int = 200) -> pl.DataFrame:
    """Five answers to each item. A tick is one of the item's two options 6 to 9 times in 10, and otherwise any."""
    rng, (item, turn) = np.random.default_rng(0), np.divmod(np.arange(answers), 5)
    who = (rng.integers(people, size=answers)[item] + 7 * turn) % people
    truth = (rng.integers(1, options, (answers, 2)).cumsum(axis=1) % options)[item]
    is_right = rng.random(truth.shape) < rng.uniform(0.6, 0.9, (people, 1))[who]
    one, other = np.where(is_right, truth, rng.integers(options, size=truth.shape)).T
    return pl.DataFrame({"item": item, "annotator": who, "one": one, "other": other}).select(
        item=pl.format("i{}", "item"),
        annotator=pl.format("w{}", "annotator"),
        label=pl.format("o{}|o{}", "one", "other"),
    )


def speed() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        votes, labels = Path(folder, "votes.csv"), Path(folder, "labels.csv")
        for answers, options in ((100_000, 30), (100_000, 300), (300_000, 300)):
            two_ticks(answers, options).write_csv(votes)
            start = time.perf_counter()
            command = [sys.executable, "-m", "crowdvote", "aggregate", votes, "--multiple", "|", "-o", labels]
            _, status, used = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
            if status:
                raise SystemExit(f"The command failed on {answers:,} answers with {options} options.")
            times = time.perf_counter() - start, used.ru_utime + used.ru_stime
            rows.append((answers, options, *times, used.ru_maxrss // 1024))
    table = pl.DataFrame(rows, ["answers", "options", "seconds", "CPU seconds", "peak MiB"], orient="row")
    show(table.with_columns((pl.col("CPU seconds") / pl.col("CPU seconds").first()).alias("CPU ratio")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--gold", type=int, default=0)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    if arguments.speed:
        return speed()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    groups = {
        title: {name: crowd.draw for name, crowd in crowds.items()}
        for title, crowds in {"Simulated, mostly missed": MISSED, "Simulated, mostly seen": SEEN}.items()
    }
    if arguments.data:
        groups = {"Real": {path.name: partial(_real, path) for path in sorted(arguments.data.iterdir())}}
    for title, sets in groups.items():
        rows = [
            {"set": name} | scores(*make(seed), arguments.gold, seed)
            for name, make in sets.items()
            if not arguments.only or name in arguments.only
            for seed in range(arguments.seeds)
        ]
        if rows:
            table = pl.DataFrame(rows).group_by("set", maintain_order=True).mean()
            with pl.Config(tbl_rows=-1, float_precision=3, tbl_hide_dataframe_shape=True):
                print(title, pl.concat([table, table.mean().with_columns(set=pl.lit("mean"))]), sep="\n")


if __name__ == "__main__":
    main()
