"""The command as a whole process on a large simulated file: on one machine, and on a cluster."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from on_disk import write_crowd


def peak_gib() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return round(next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 2**20, 2)


def run_command(*arguments: object) -> None:
    """The command reports its own peak: the kernel's figure for a child starts from its parent's."""
    program = (
        "import atexit, scale; from crowdvote._cli.app import main;"
        "atexit.register(lambda: print(scale.peak_gib(), 'GiB at the peak')); main()"
    )
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", program, "aggregate", *map(str, arguments)], check=True, cwd=Path(__file__).parent
    )
    print(f"{time.perf_counter() - started:.1f} s")


def large(folder: Path) -> None:
    run_command(write_crowd(folder, 10**8)[0], "-o", folder / "labels.parquet")


def cluster(folder: Path) -> None:
    from distributed import Client, LocalCluster

    votes, _ = write_crowd(folder, 5 * 10**7)
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1.5GiB", "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as client:
        workers = client.run(os.getpid)
        run_command(votes, "--engine", "dask", "--scheduler", local.scheduler_address, "-o", folder / "parts.parquet")
        print(
            "Workers' peaks in GiB:", *client.run(peak_gib).values(), "; restarted:", client.run(os.getpid) != workers
        )
    run_command(votes, "-o", folder / "labels.parquet")
    spread, alone = (
        pl.scan_parquet(folder / name).select("item", "label") for name in ("parts.parquet", "labels.parquet")
    )
    print(
        "Labels that differ from one machine's:", alone.join(spread, on=["item", "label"], how="anti").collect().height
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["large", "cluster"])
    parser.add_argument("--folder", type=Path, help="keeps the simulated files between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        globals()[arguments.what]((arguments.folder or Path(scratch)).resolve())
