"""A small job from the shell, against its bare imports, and its report against an earlier commit's.

Bytecode is cached, as it is after an install. Times are the best of some alternating turns.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from accuracy import show
from against_commit import ROOT, source_at

BARE = "import numpy, polars"
# With the collector off, these cost the command no less. Typer loads pydantic when it parses a flag.
LIBRARIES = "import gc; gc.disable(); import numpy, polars, scipy.sparse, scipy.special, typer, pydantic.type_adapter"


def timed(arguments: list, source: Path, folder: str) -> dict[str, float]:
    cached = {"PYTHONPATH": str(source), "PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
    before, started = os.times(), time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, env=os.environ | cached, capture_output=True, check=True)
    seconds, after = time.perf_counter() - started, os.times()
    return {"seconds": seconds, "cpu": sum(after[2:4]) - sum(before[2:4])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("votes", type=Path, help="a small file, such as adult2/labels.csv")
    parser.add_argument("--commit", default="57202ae", help="whose report to compare with")
    parser.add_argument("--turns", type=int, default=7)
    arguments = parser.parse_args()
    aggregate, report = (
        ["-m", "crowdvote", command, arguments.votes.resolve(), "-o", output]
        for command, output in (("aggregate", "labels.csv"), ("report", "report.html"))
    )
    with tempfile.TemporaryDirectory() as folder:
        now, then = ROOT / "src", source_at(arguments.commit, folder)
        runs = {
            "NumPy and Polars": (["-c", BARE], now),
            "all its libraries": (["-c", f"{LIBRARIES}; gc.freeze()"], now),
            "aggregate": (aggregate, now),
            "report": (report, now),
            f"report at {arguments.commit}": (report, then),
        }
        # The first turn writes the bytecode.
        rows = [{"run": name} | timed(*run, folder) for _ in range(1 + arguments.turns) for name, run in runs.items()]
    best = pl.DataFrame(rows[len(runs) :]).group_by("run", maintain_order=True).min()
    show(best, digits=2)
    for top, bottom in ((2, 0), (2, 1), (3, 4)):
        seconds, cpu = (best[top, column] / best[bottom, column] for column in ("seconds", "cpu"))
        print(f"{best[top, 'run']} / {best[bottom, 'run']}: {seconds:.2f} ({cpu:.2f} in CPU time)")


if __name__ == "__main__":
    main()
