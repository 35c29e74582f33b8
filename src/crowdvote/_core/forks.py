"""Polars' threads do not survive a fork, so a forked child would wait for them for ever. It gets an error instead."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from crowdvote._core.errors import CrowdvoteError

_POLARS_WORKER = re.compile(r"polars-[0-9]|async-executor")
_had_threads = False  # at the last fork
_lost_threads = False


def require_threads() -> None:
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
