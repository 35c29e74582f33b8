"""A platform's export that the user has loaded as a table, read as its file is."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError, quoted, warn
from crowdvote._read.collector import VoteCollector
from crowdvote._read.platforms.answers import add_answers
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.registry import PLATFORMS, Platform, find_platform, read_platform
from crowdvote._read.platforms.response import FILE_AS_ANNOTATOR, find_question
from crowdvote._read.read import for_files
from crowdvote._read.sheet import ROW, Sheet
from crowdvote._read.source import Source
from crowdvote._votes.cleaning import describe_dropped
from crowdvote._votes.job import Job
from crowdvote._votes.rows import classes_of
from crowdvote._votes.tables.columns import plain, role_of
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.votes import Votes

_SOURCE = Source("the table", Path(os.devnull))
_FIRST_BATCH = 256  # rows, which are enough to tell the platform


def _sheet(names: list[str], parts: Callable[[], Iterable[Table]]) -> Sheet:
    def scan(wanted: list[str]) -> Iterator[pl.DataFrame]:
        done = 0
        for part in parts():
            for rows in filter(len, map(part.at, (slice(_FIRST_BATCH), slice(_FIRST_BATCH, None)))):
                cells = {name: rows.coded_or_json(name).to_text() for name in wanted}
                yield pl.DataFrame(cells | {ROW: pl.int_range(done + 1, done + len(rows) + 1, eager=True)})
                done += len(rows)

    return Sheet(_SOURCE, names, scan, "row")


def _sheet_of(table: Any) -> Sheet:
    if isinstance(table, Table):  # the row numbers of a filtered pandas table are no column of the export
        return _sheet([name for name in table.names if not name == table.index_name == "index"], lambda: [table])
    return _sheet(list(map(str, table.columns)), lambda: (Table(part.compute()) for part in table.partitions))


def _typed(cells: Coded, table: Table, names: Iterable[str], named: str | None = None) -> Coded:
    """With the values of the first of these columns that holds them all. A column that the user `named` must."""
    is_named = named in table.names
    for ids in (table.coded_or_json(name).ids for name in ([str(named)] if is_named else names)):
        if ((positions := ids.find(cells.ids.text)) != MISSING).all():
            return Coded(ids.take(positions), cells.codes)
    if is_named:
        raise InputError(f"the platform's ids are not those of {quoted(named)}.")
    return cells


def _with_types(votes: Votes, question: str, table: Table, options: ReadOptions) -> Votes:
    """The table's columns keep their types, which reading as text took from them."""
    names, label = table.names, votes.label
    if options.scale != "interval" and (column := find_question(names, options.label or question)):
        label = Coded(table.coded_or_json(column).ids.respelled(label.ids.text), label.codes)
    items = (name for name in names if role_of(name) == "item" or plain(name) == plain(options.item or "id"))
    annotators = (name for name in names if role_of(name) == "annotator")
    return replace(
        votes,
        item=_typed(votes.item, table, items, options.item),
        annotator=_typed(votes.annotator, table, annotators, options.annotator),
        label=label,
        kept={
            name: _typed(cells, table, (column for column in names if plain(column).endswith(plain(name))))
            for name, cells in votes.kept.items()
        },
        kind=table.table_type,
    )


def _read(platform: Platform, table: Table, options: ReadOptions) -> Votes | Job:
    for name in set(options.labels or [options.label]).intersection(table.names):
        longer = [other for other in table.names if len(other) > len(str(name))]
        if other := find_question(longer, str(name)):
            raise InputError(f"the platform's answer is {quoted(other)}, not {quoted(name)}.")
    if options.label in table.names and not options.is_job:
        options = replace(options, classes=classes_of(table.order_of(str(options.label)), options))
    export = Export(VoteCollector(for_files(replace(options, keep_case=True)), several_files=False))
    read_platform(platform, _sheet_of(table), export)
    questions = add_answers(export, _SOURCE.name)
    read = export.collector.finish(_SOURCE.name)
    if isinstance(read, Votes):
        if read.dropped:
            warn(f"Read {read.describe()}{describe_dropped(read.dropped, '; ')}.")
        return _with_types(read, questions[0], table, options)
    if read.dropped_rows() or read.left_out:
        warn(" ".join(read.reading_lines()))
    return replace(read, questions={name: _with_types(votes, name, table, options) for name, votes in read.items()})


def read_export_table(table: Any, options: ReadOptions) -> Votes | Job | None:
    """The votes of a `Table` or a Dask DataFrame, on this machine. None if it is to be read as a plain table."""
    if options.sheet or options.encoding or options.annotator == FILE_AS_ANNOTATOR:
        return None
    sheet = _sheet_of(table)
    platform = PLATFORMS.get(options.format) if options.format else find_platform(sheet, VoteCollector(options, False))
    if platform is None:
        return None
    try:
        return _read(platform, table if isinstance(table, Table) else Table(table.compute()), options)
    except InputError as error:
        # Users add columns to a loaded export, such as a cleaned label, of which the platform knows nothing.
        if options.format or not set(options.labels or [options.label]) <= set(sheet.names):
            raise
        warn(
            f"Read as a plain table, in which every row counts, as it cannot be read as {platform.TITLE}: {error} "
            'If that is meant, pass format="long".'
        )
        return None
