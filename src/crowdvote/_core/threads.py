"""A thread per core, started once. NumPy, SciPy and Polars release the interpreter while they work."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from crowdvote._core.arrays import chunks
from crowdvote._core.forks import require_threads

Task = TypeVar("Task")
Value = TypeVar("Value")

WORTH_THREADS = 150_000  # votes or rows


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:  # a forked child has none of its parent's threads
    return ThreadPoolExecutor(usable_cores(), "crowdvote")


def _stays_here(votes: int) -> bool:
    """A pool's own thread must not wait for the pool."""
    require_threads()
    return votes < WORTH_THREADS or threading.current_thread().name.startswith("crowdvote")


def in_background(function: Callable[[], Value], votes: int) -> Callable[[], Value]:
    """Start `function` on another thread, and give what waits for its value."""
    return function if _stays_here(votes) else _pool(os.getpid()).submit(function).result


def in_threads(function: Callable[[Task], Value], tasks: Iterable[Task], votes: int) -> Iterator[Value]:
    """`map`, on threads if there are enough votes."""
    if _stays_here(votes):
        yield from map(function, tasks)
        return
    running: deque[Future[Value]] = deque()  # bounded, so that results do not pile up
    most = 2 * usable_cores()
    for task in tasks:
        running.append(_pool(os.getpid()).submit(function, task))
        if len(running) > most:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def for_each(work: Callable[[Task], None], tasks: Iterable[Task], votes: int) -> None:
    deque(in_threads(work, tasks, votes), maxlen=0)


def for_each_chunk(fill: Callable[[slice], None], length: int) -> None:
    for_each(fill, chunks(length), length)
