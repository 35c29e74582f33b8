"""The command as a whole process on a large simulated file: on one machine, and on a cluster."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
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


def large(folder: Path, votes: int = 10**8) -> None:
    run_command(write_crowd(folder, votes)[0], "-o", folder / "labels.parquet")


def kill_a_worker(client, workers: dict[str, int], has_ended: threading.Event) -> None:
    """The first that has summed statistics of its blocks, so that it dies during the fit."""
    while not has_ended.wait(0.05):
        for worker, keys in client.has_what().items():
            if any(str(key).startswith("_sum_blocks") for key in keys):
                os.kill(workers[worker], signal.SIGKILL)
                return print("Killed a worker during the fit.")
    return None


def cluster(folder: Path, votes: int = 5 * 10**7, kill: bool = False) -> None:
    from distributed import Client, LocalCluster

    path, _ = write_crowd(folder, votes)
    # One machine goes first: starting a cluster sets variables that slow the memory allocator of later processes.
    run_command(path, "-o", folder / "labels.parquet")
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1.5GiB", "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as client:
        workers, has_ended = client.run(os.getpid), threading.Event()
        if kill:
            threading.Thread(target=kill_a_worker, args=(client, workers, has_ended), daemon=True).start()
        run_command(path, "--engine", "dask", "--scheduler", local.scheduler_address, "-o", folder / "parts.parquet")
        has_ended.set()
        print(
            "Workers' peaks in GiB:", *client.run(peak_gib).values(), "; restarted:", client.run(os.getpid) != workers
        )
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
    parser.add_argument("--votes", type=int, help="100M for large and 50M for cluster, unless given")
    parser.add_argument("--kill", action="store_true", help="for cluster: kill a worker during the fit")
    arguments = parser.parse_args()
    if arguments.kill and arguments.what != "cluster":
        parser.error("--kill is for cluster")
    given = {name: value for name in ("votes", "kill") if (value := getattr(arguments, name))}
    with tempfile.TemporaryDirectory() as scratch:
        globals()[arguments.what]((arguments.folder or Path(scratch)).resolve(), **given)
