"""How each method's time and memory grow from 1M to 10M simulated votes, from a pandas frame to labels.

The two sizes take turns, and the small one repeats for as long as the large one took, so that a change in the
machine's speed falls on both alike.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import pandas as pd
import polars as pl
from accuracy import show
from on_disk import write_crowd
from speed import TEN, measure

import crowdvote as cv
from crowdvote._methods import FOR_CLASSES, METHODS

CASES = {name: METHODS[name] for name in FOR_CLASSES} | {
    "wawa": (cv.WeightedVote, {"base": "mv", "weights": "accuracy"}),  # by its public class, which timed_fit.py needs
    "ebcc, 10 iterations": (METHODS["ebcc"][0], TEN | {"n_init": 1}),
}
SIZES = 10**6, 10**7


def timed(method: type, options: dict, frame: pd.DataFrame) -> tuple[float, int]:
    started, model = time.perf_counter(), method(**options)
    model.fit_predict(frame).items.set_index("item")
    return time.perf_counter() - started, model.n_iter_


def time_growth(method: type, options: dict, small: pd.DataFrame, large: pd.DataFrame) -> dict:
    timed(method, options, small)  # so that no turn pays for imports
    shorts, longs, ratios = [], [], []
    while len(longs) < 3 or (len(longs) < 7 and sum(longs) < 15):
        (long, long_iterations), turn = timed(method, options, large), []
        while sum(turn) < long:
            short, short_iterations = timed(method, options, small)
            turn.append(short)
        shorts += turn
        longs.append(long)
        ratios.append(long / mean(turn))
    return {
        "seconds": f"{median(shorts):.2f} / {median(longs):.1f}",
        "iterations": f"{short_iterations} / {long_iterations}",
        "time grows": f"{median(ratios):.1f}",
        "range of the turns": f"{min(ratios):.1f} to {max(ratios):.1f}",
        "best against best": f"{min(longs) / min(shorts):.1f}",
    }


def main(folder: Path, only: str) -> None:
    files = [write_crowd(folder, size) for size in SIZES]
    frames, rows = [pd.read_parquet(votes) for votes, _ in files], []
    for name, (method, options) in CASES.items():
        if re.search(only, name):
            small, large = (measure(sys.executable, "crowdvote", method.__name__, options, pair, 1) for pair in files)
            memory = {"memory grows": f"{large['mib'] / small['mib']:.1f}"}
            rows.append({"method": name} | time_growth(method, options, *frames) | memory)
            print(rows[-1], file=sys.stderr)
    show(pl.DataFrame(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the methods whose names match this pattern")
    parser.add_argument("--folder", type=Path, help="keeps the simulated files between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.folder or Path(scratch), arguments.only)
