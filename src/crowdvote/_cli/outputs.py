"""Where a command's table goes: a file, a pipe or the screen. What was read goes to the screen."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

from crowdvote._cli.terminal import say, show_table
from crowdvote._core.files import check_outputs

if TYPE_CHECKING:
    import polars as pl

    from crowdvote._votes.job import Job
    from crowdvote._votes.votes import Votes


class GateNotPassed(Exception):  # no error: every output is written
    """The command ends with status 1."""


def file_or_none(output: str | None) -> str | None:
    return None if output == "-" else output


def check_tables(tables: Iterable[str | None], inputs: Iterable[str | None], others: Iterable[str | None] = ()) -> None:
    from crowdvote._read.write import table_format

    paths = [path for path in map(file_or_none, tables) if path is not None]
    check_outputs([*paths, *others], inputs)
    for path in paths:
        table_format(path)


def _pipe(batches: "Iterable[pl.DataFrame]") -> None:
    for number, batch in enumerate(batches):
        sys.stdout.buffer.write(batch.write_csv(include_header=number == 0).encode())
    sys.stdout.buffer.flush()


def emit_batches(batches: "Iterator[pl.DataFrame]", output: str | None) -> None:
    from crowdvote._read.write import write_batches

    head = list(islice(batches, 2))
    if len(head) == 1:
        emit(head[0], output)
    elif (path := file_or_none(output)) is not None:
        write_batches(chain(head, batches), path)
    elif sys.stdout.isatty():
        show_table(head[0].head(20))
        say("These are the first rows. Write them all with -o FILE.")
    else:
        _pipe(chain(head, batches))


def emit(table: "pl.DataFrame", output: str | None, on_screen: "pl.DataFrame | None" = None) -> None:
    """`on_screen` is a fuller view for people, shown whole in place of the table's first rows."""
    from crowdvote._read.write import write_table

    if (path := file_or_none(output)) is not None:
        write_table(table, path)
    elif not sys.stdout.isatty():
        _pipe(table.iter_slices(2**16))
    elif on_screen is None:
        show_table(table)
    else:
        show_table(on_screen, most=None)


def say_what_was_read(votes: "Votes | Job") -> None:
    from crowdvote._votes.cleaning import describe_reading
    from crowdvote._votes.job import Job

    say(
        *votes.reading_lines()
        if isinstance(votes, Job)
        else describe_reading(votes.describe(), votes.dropped, votes.notes)
    )
