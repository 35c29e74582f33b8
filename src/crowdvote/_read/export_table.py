"""A platform's export that the user has loaded. It is a plain table, less the rows that its file's reader drops."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from crowdvote._core.errors import warn
from crowdvote._read.collector import VoteCollector
from crowdvote._read.platforms import appen, mturk, qualtrics, toloka
from crowdvote._read.platforms.export import Export, by_distinct
from crowdvote._read.sheet import ROW, Sheet
from crowdvote._read.source import Source
from crowdvote._votes.cleaning import describe_dropped
from crowdvote._votes.dask_votes import DaskVotes
from crowdvote._votes.job import Job
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.votes import Votes

_SOURCE = Source("the table", Path(os.devnull))
_FIRST_BATCH = 256  # rows, which are enough to tell the platform
_Rule = Callable[[dict[str, Any]], str | None]


def sheet_of(table: Table) -> Sheet:
    def scan(wanted: list[str]) -> Iterator[pl.DataFrame]:
        for start, stop in ((0, _FIRST_BATCH), (_FIRST_BATCH, None)):
            if len(rows := table.at(slice(start, stop))):
                cells = {name: rows.coded_or_json(name).to_text() for name in wanted}
                yield pl.DataFrame(cells | {ROW: pl.int_range(1, len(rows) + 1, eager=True) + start})

    # The row numbers of a filtered pandas table are no column of the export.
    return Sheet(_SOURCE, [name for name in table.names if not name == table.index_name == "index"], scan, "row")


def _reasons(table: Table, columns: dict[str, str], rule: _Rule) -> pl.Series:
    marks = pl.DataFrame({mark: table.coded_or_json(name).to_text() for mark, name in columns.items()})
    return by_distinct(marks, rule, pl.String)


def _partition_reasons(rows: Any, columns: dict[str, str], rule: _Rule) -> Any:
    return _reasons(Table(rows.reset_index(drop=True)), columns, rule).to_pandas().astype(object).set_axis(rows.index)


def without_marked_rows(table: Any, options: ReadOptions) -> tuple[Any, Counter[str]]:
    """A `Table` or Dask DataFrame less its rejected and unfinished rows, and the count of those by reason."""
    is_local = isinstance(table, Table)
    sheet = sheet_of(table) if is_local else Sheet(_SOURCE, list(map(str, table.columns)), lambda names: iter(()))
    export = Export(VoteCollector(options, several_files=False))
    marking = () if options.format == "long" else (qualtrics, mturk, toloka, appen)
    platform = next((platform for platform in marking if platform.recognises(sheet, export)), None)
    if platform is None or not (columns := {mark: name for mark in platform.MARKS if (name := sheet.column(mark))}):
        return table, Counter()
    if is_local:
        reasons: Any = _reasons(table, columns, platform.why_dropped)
        dropped = Counter(reasons.drop_nulls())
    else:
        marks = table[list(columns.values())]
        reasons = marks.map_partitions(_partition_reasons, columns, platform.why_dropped, meta=("reason", object))
        dropped = Counter(reasons.value_counts().compute().to_dict())
    if not dropped:
        return table, dropped
    warn(f'The table is {platform.TITLE}, so {describe_dropped(dropped)}. To keep every row, pass format="long".')
    return table.at(reasons.is_null().arg_true().to_numpy()) if is_local else table[reasons.isna()], dropped


def with_dropped(votes: Votes | DaskVotes | Job, dropped: Counter[str]) -> Votes | DaskVotes | Job:
    """Votes or a job that also count the rows `dropped` before they were read."""
    if not dropped:
        return votes
    if isinstance(votes, DaskVotes):
        return replace(votes, dropped=dropped + votes.dropped)
    if isinstance(votes, Votes):
        return replace(votes, dropped=dict(dropped + Counter(votes.dropped)))
    questions = {name: with_dropped(question, dropped) for name, question in votes.items()}
    return replace(votes, questions=questions, shared_drops=dict(dropped + Counter(votes.shared_drops)))
