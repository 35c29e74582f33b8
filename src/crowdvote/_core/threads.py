"""A thread per core, started once. NumPy, SciPy and Polars release the interpreter while they work."""

import os
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NoReturn, TypeVar

from crowdvote._core.arrays import chunks
from crowdvote._core.errors import CrowdvoteError, context_for_warnings

Task = TypeVar("Task")
Value = TypeVar("Value")

WORTH_THREADS = 150_000  # votes or rows
_POLARS_WORKER = re.compile(r"polars-[0-9]|async-executor")
_had_threads = False  # at the last fork
_lost_threads = False


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:  # a forked child has none of its parent's threads
    return ThreadPoolExecutor(usable_cores(), "crowdvote")


def _stays_here(votes: int) -> bool:
    """A pool's own thread must not wait for the pool."""
    _require_threads()
    return votes < WORTH_THREADS or threading.current_thread().name.startswith("crowdvote")


def in_background(function: Callable[[], Value], votes: int) -> Callable[[], Value]:
    """Start `function` on another thread, and give what waits for its value."""
    return function if _stays_here(votes) else _pool(os.getpid()).submit(context_for_warnings().run, function).result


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


def _require_threads() -> None:
    """Polars' threads do not survive a fork, so a forked child would wait for them for ever."""
    if _lost_threads:
        _refuse()


def _refuse() -> NoReturn:
    raise CrowdvoteError(
        "This process was forked after Polars had started its threads, so crowdvote would hang in it. "
        'Start processes with spawn: multiprocessing.get_context("spawn").'
    )


class _NoPolars:
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # asked by tools that inspect a module
            raise AttributeError(name)
        _refuse()


def _look_for_threads() -> None:
    global _had_threads
    tasks = Path("/proc/self/task")
    _had_threads = "polars" in sys.modules and not tasks.is_dir()  # where we cannot see them, assume so
    for name in tasks.glob("*/comm"):
        with suppress(OSError):  # the thread has ended
            _had_threads |= _POLARS_WORKER.match(name.read_text(errors="replace")) is not None


def _withdraw_polars() -> None:
    """From this package's modules only. That guards every call, those added later too, and costs others nothing."""
    global _lost_threads
    if _had_threads:
        _lost_threads = True
        for name, module in list(sys.modules.items()):
            if name.startswith("crowdvote.") and "pl" in vars(module):
                vars(module)["pl"] = _NoPolars()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_threads, after_in_child=_withdraw_polars)
