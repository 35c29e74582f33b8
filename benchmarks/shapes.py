"""Time and peak memory on 1M simulated votes of unusual shapes, as ratios to the usual shape in the same run.

Each case runs in a process of its own, from a Polars table with string ids. Needs Linux, for the memory figures.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import polars as pl
from accuracy import show
from many_classes import Crowd

import crowdvote as cv

CHOICES = {
    "next_votes": cv.next_votes,
    "next_reviews": cv.next_reviews,
    "gold_sample": partial(cv.gold_sample, focused=True),
}
GUARANTEES = {"estimate": cv.estimate, "certify": cv.certify, "audit": cv.audit}
# The task, and the classes, annotators and gold items. A task's first case is the usual shape.
CASES = [
    *(("mv", classes, 2000, 0) for classes in (5, 1000, 10_000)),
    *(("auto", classes, 2000, 0) for classes in (5, 1000, 10_000)),
    ("auto", 5, 500_000, 0),
    ("auto", 5, 2000, 1000),
    *((task, classes, 2000, 0) for task in ("mrd", "wmv", "annotators") for classes in (5, 1000)),
    *(("report", classes, 2000, 0) for classes in (5, 100, 1000)),
    *((task, classes, 2000, 0) for task in ("costs", *CHOICES) for classes in (5, 5000)),
    ("next_votes", 5000, 2000, 1000),
    *((task, classes, 2000, 1000) for task in GUARANTEES for classes in (5, 5000)),
]


def write_votes(folder: Path, classes: int, annotators: int, items: int) -> None:
    votes, truth = Crowd(classes, items, min(annotators, 2000), favourite=0.3).draw(0)
    if annotators > 2000:  # each annotator's votes go to people of the same skill, with 1, 2 or 3 votes each
        turn = pl.int_range(pl.len()).over("annotator")
        votes = votes.with_columns(
            annotator=pl.col("annotator") * 1000 + turn // 6 * 3 + (turn % 6 > 0) + (turn % 6 > 2)
        )
    gold = pl.DataFrame({"item": range(items), "label": truth})
    for name, table in (("votes", votes.sample(fraction=1, shuffle=True, seed=0)), ("gold", gold)):
        named = table.select(pl.format(column + "_{}", column).alias(column) for column in table.columns)
        named.write_parquet(folder / f"{name}.parquet")


def measure(folder: Path, task: str, n_gold: int, runs: int) -> dict[str, float | None]:
    votes, truth = (pl.read_parquet(folder / f"{name}.parquet") for name in ("votes", "gold"))
    options = {
        "method": "auto" if task in ("annotators", "report", "costs", *CHOICES) else task,
        "costs": {("label_0", "label_1"): 10} if task == "costs" else None,
        "gold": truth[:n_gold] if n_gold else None,
    }
    times = []
    for _ in range(runs):
        result, started = None, time.perf_counter()
        if task in GUARANTEES:
            GUARANTEES[task](votes, gold=options["gold"])
        else:
            result = cv.aggregate(votes, **options)
            _ = cv.report(result, folder / "report.html") if task == "report" else getattr(result, task, result.items)
        if task in CHOICES:
            CHOICES[task](result)
        times.append(time.perf_counter() - started)
    peak = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    found = {"seconds": min(times), "MiB": round(peak), "accuracy": None}
    if result is not None:
        scored = result.items.join(truth[n_gold:], "item")
        found["accuracy"] = (scored["label"] == scored["label_right"]).mean()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the tasks whose names match this pattern")
    parser.add_argument("--items", type=int, default=200_000, help="each has five votes")
    parser.add_argument("--case", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.case:
        folder, task, gold = options.case
        return print(
            json.dumps(measure(Path(folder), task, int(gold), runs=4 if task in ("mv", "auto", "mrd", "wmv") else 2))
        )
    rows, usual = [], {}
    with tempfile.TemporaryDirectory() as root:
        for task, classes, annotators, gold in (case for case in CASES if re.search(options.only, case[0])):
            if not (folder := Path(root, f"{classes}-{annotators}")).exists():
                folder.mkdir()
                write_votes(folder, classes, annotators, options.items)
            run = subprocess.run(
                [sys.executable, __file__, "--case", folder, task, str(gold)], stdout=subprocess.PIPE, check=True
            )
            found = json.loads(run.stdout)
            ratio = found["seconds"] / usual.setdefault(task, found["seconds"])
            rows.append(
                {"task": task, "classes": classes, "annotators": annotators, "gold": gold, "ratio": ratio} | found
            )
    return show(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
