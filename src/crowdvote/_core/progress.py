"""How long work tells the command line where it is. Nobody listens by default."""

from collections.abc import Callable
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report_progress(stage: str, done: int, total: int | None = None) -> None:
    if (listen := listener.get()) is not None:
        listen(stage, done, total)
