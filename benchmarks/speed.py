"""crowdvote and crowd-kit side by side, from a pandas frame to labels: time, peak memory and accuracy.

crowd-kit needs an old scikit-learn, so it runs in interpreters of its own. Give one with pandas 2 and one with
pandas 3, and the faster counts. Needs Linux, for the memory figures.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from on_disk import write_crowd

import crowdvote as cv
from crowdvote._engine.local import LocalCrowd

TEN, PEER_TEN = {"max_iter": 10, "tol": 0}, {"n_iter": 10, "tol": -1e18}
LARGE, SMALL = 1_000_000, 25_000
# The case, its number of votes, then our class and options, and crowd-kit's.
CASES = [
    ("majority vote", LARGE, "MajorityVote", {}, "MajorityVote", {}),
    ("Wawa", LARGE, "WeightedVote", {"base": "mv", "weights": "accuracy"}, "Wawa", {}),
    ("Dawid-Skene, 10 iterations", LARGE, "DawidSkene", TEN, "DawidSkene", PEER_TEN),
    ("Dawid-Skene, defaults", LARGE, "DawidSkene", {}, "DawidSkene", {}),
    ("auto, against Dawid-Skene's 10", LARGE, "Auto", {}, "DawidSkene", PEER_TEN),
    ("one-coin, 10 iterations", LARGE, "OneCoin", TEN, "OneCoinDawidSkene", PEER_TEN),
    ("one-coin, defaults", SMALL, "OneCoin", {}, "OneCoinDawidSkene", {}),
    ("MACE, 10 iterations", LARGE, "MACE", TEN, "MACE", {"n_restarts": 1, "n_iter": 10}),
    ("MACE, defaults", SMALL, "MACE", {}, "MACE", {}),
    ("GLAD, 10 iterations", SMALL, "GLAD", TEN, "GLAD", PEER_TEN),
    ("GLAD, defaults", SMALL, "GLAD", {}, "GLAD", {}),
]


def measure(
    python: str,
    library: str,
    name: str,
    options: dict,
    files: tuple[Path, Path],
    repeats: int = 7,
    source: Path | None = None,
) -> dict:
    """`source` is a folder with another crowdvote to import."""
    script = Path(__file__).with_name("timed_fit.py")
    run = subprocess.run(
        [python, script, library, name, json.dumps(options), *files, str(repeats)],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        env=None if source is None else os.environ | {"PYTHONPATH": str(source)},
    )
    return json.loads(run.stdout.splitlines()[-1])


def bare_products(votes: Path) -> float:
    """Ten E-steps and M-steps with nothing but the two sparse products, on one core."""
    crowd = LocalCrowd(cv.read(votes))
    table = np.ones((len(crowd.pairs), 5))
    return min(
        timeit.repeat(lambda: [block.scatter(block.gather(table)) for block in crowd.blocks], number=10, repeat=5)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", nargs="+", required=True, metavar="PYTHON", help="interpreters with crowd-kit")
    parser.add_argument("--ids", nargs="+", default=["string", "integer"], choices=["string", "integer"])
    parser.add_argument("--only", default="", help="only the cases whose names match this pattern")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for ids in arguments.ids:
            rows, peers, fastest = [], {}, {}
            for case, size, name, options, peer_name, peer_options in CASES:
                if not re.search(arguments.only, case):
                    continue
                files = write_crowd(Path(folder), size, ids, annotators=size // 500)
                if (key := (peer_name, str(peer_options))) not in peers:
                    pythons = fastest.get(peer_name, arguments.peer)  # a method's first case settles it
                    runs = {python: measure(python, "crowdkit", peer_name, peer_options, files) for python in pythons}
                    python, peers[key] = min(runs.items(), key=lambda run: run[1]["seconds"])
                    fastest[peer_name] = [python]
                ours, peer = measure(sys.executable, "crowdvote", name, options, files), peers[key]
                rows.append({"case": case, "votes": size, "times as fast": f"{peer['seconds'] / ours['seconds']:.1f}"})
                for field, style in (("seconds", ".3f"), ("mib", ".0f"), ("accuracy", ".3f")):
                    rows[-1][field] = f"{ours[field]:{style}} / {peer[field]:{style}}"
                rows[-1]["peer's pandas"] = peer["pandas"]
                print(rows[-1], file=sys.stderr)
            print(f"With {ids} ids, as crowdvote / crowd-kit:")
            show(pl.DataFrame(rows))
        print(f"The bare sparse products of 10 iterations: {bare_products(write_crowd(Path(folder), LARGE)[0]):.3f} s")


if __name__ == "__main__":
    main()
