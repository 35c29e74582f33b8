"""Everything that is shown to a person. Users' text is never read as markup or control codes."""

import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crowdvote._core import progress
from crowdvote._core.addresses import shown

if TYPE_CHECKING:
    import polars as pl
    from rich.progress import Progress

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_QUIET_SECONDS = 0.5
_bars: "list[Progress]" = []
_secret_addresses: list[str] = []


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _clear_progress() -> None:
    while _bars:
        _bars.pop().stop()


def hide_secrets_of(arguments: Iterable[object]) -> None:
    """Any message may quote an argument."""
    values = (
        value for argument in arguments for value in (argument if isinstance(argument, list | tuple) else [argument])
    )
    _secret_addresses[:] = [value for value in values if isinstance(value, str) and shown(value) != value]


def say(*lines: str, is_output: bool = False) -> None:
    _clear_progress()
    stream = sys.stdout if is_output else sys.stderr
    encoding = stream.encoding or "utf-8"
    for line in lines:
        for address in _secret_addresses:
            line = line.replace(address, shown(address))
        print(harmless(line).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else harmless(str(value)[:200])


def show_table(table: "pl.DataFrame", most: int | None = 20) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    _clear_progress()
    view, columns = Table(box=box.SIMPLE_HEAD, pad_edge=False), table[:, :14]
    for column in columns:
        view.add_column(Text(harmless(column.name)), justify="right" if column.dtype.is_numeric() else "left")
    for row in columns[:most].iter_rows():
        view.add_row(*(Text(_cell(value)) for value in row))
    Console().print(view)
    if view.row_count < table.height or columns.width < table.width:
        say(f"This is the start of {table.height:,} rows and {table.width} columns. Write them all with -o FILE.")


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw a bar on a terminal, once the work has turned out to be long."""
    started, drawn = time.monotonic(), ("", False)

    def listen(stage: str, done: int, total: int | None) -> None:
        nonlocal drawn
        if time.monotonic() - started < _QUIET_SECONDS or (total is None and drawn[1] and _bars):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        if stage != drawn[0] or not _bars:
            _clear_progress()
            count = "{task.completed:,}" + ("" if total is None else " of {task.total:,}")
            bar = Progress(
                stage, BarColumn(), count, TimeElapsedColumn(),
                console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False,
            )  # fmt: skip
            bar.add_task(stage, total=total)
            bar.start()
            _bars.append(bar)
        drawn = (stage, total is not None and done < total)
        _bars[0].update(_bars[0].task_ids[0], completed=done)

    token = progress.listener.set(listen if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        progress.listener.reset(token)
        _clear_progress()
