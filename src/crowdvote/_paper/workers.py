"""A process per core."""

import multiprocessing
import signal
from collections.abc import Callable, Sequence
from multiprocessing.pool import Pool
from typing import TypeVar

from threadpoolctl import threadpool_limits

from crowdvote._core.progress import report_progress
from crowdvote._core.threads import usable_cores

Task = TypeVar("Task")
Value = TypeVar("Value")


def _prepare_worker() -> None:
    import numpy  # noqa: F401  # its threads can be limited only once it is loaded

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops the pool
    threadpool_limits(1)


def start_workers() -> Pool:
    return multiprocessing.get_context("spawn").Pool(usable_cores(), _prepare_worker)


def run_all(pool: Pool, function: Callable[[Task], Value], tasks: Sequence[Task], stage: str) -> list[Value]:
    values = []
    for value in pool.imap(function, tasks):
        values.append(value)
        report_progress(stage, len(values), len(tasks))
    return values
