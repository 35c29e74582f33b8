"""Stopping tidily, on Ctrl-C, `kill` or a closed terminal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def stop_as_on_ctrl_c() -> None:
    """So that drafts are removed then too. Under nohup a hang-up stays ignored."""
    for stop in _STOPS:
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)


@contextmanager
def shielding_children() -> Iterator[None]:
    """A terminal signals all of its processes. Those that start inside are deaf to that, and are closed by this one.

    A signal that comes meanwhile takes effect at the end, as a cluster that has half started cannot be closed.
    """
    if not hasattr(signal, "pthread_sigmask") or threading.current_thread() is not threading.main_thread():
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # its start would lift the mask
    caught: list[int] = []
    handlers = {stop: signal.signal(stop, lambda number, _: caught.append(number)) for stop in _STOPS}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in caught:
            signal.raise_signal(number)
