"""The speed benchmark's cases on this checkout and on an earlier commit, in alternating turns."""

import argparse
import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import polars as pl
from accuracy import show
from on_disk import write_crowd
from speed import CASES, measure

ROOT = Path(__file__).parent.parent


def source_at(commit: str, folder: str) -> Path:
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return Path(folder, "src")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        sources = {"now": ROOT / "src", "then": source_at(arguments.commit, folder)}
        for case, size, name, options, *_ in CASES:
            votes = write_crowd(Path(folder), size, annotators=size // 500)
            turns = [
                {
                    when: measure(sys.executable, "crowdvote", name, options, votes, source=source)["seconds"]
                    for when, source in sources.items()
                }
                for _ in range(arguments.turns)
            ]
            rows.append({"case": case} | pl.DataFrame(turns).min().row(0, named=True))
    show(pl.DataFrame(rows).with_columns(ratio=pl.col("now") / pl.col("then")))


if __name__ == "__main__":
    main()
