"""A table as the reading options cut and extend it: --where, --item @row and a list in --annotator."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.errors import InputError, OptionError, quoted
from crowdvote._read.sheet import ROW, Sheet, pick
from crowdvote._votes.tables.columns import ROW_AS_ITEM
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.selection import RowFilter, annotator_parts, joined_annotator

_FIRST_ROWS = 2000
_TIMES = "\x1ftimes"  # no column has this name


def numbered(sheet: Sheet) -> tuple[Sheet, int, int]:
    """With the column @row. Also the count of rows up to the last that is filled, and of all."""
    rows = sheet.whole()
    filled = rows.select(pl.any_horizontal(pl.exclude(ROW).is_not_null())).to_series().arg_true()
    length = filled[-1] + 1 if len(filled) else 0
    body = rows.head(length).with_columns(pl.int_range(1, length + 1).cast(pl.String).alias(ROW_AS_ITEM))
    names = list(dict.fromkeys([*sheet.names, ROW_AS_ITEM]))
    return replace(sheet, names=names, scan=lambda wanted: iter([pick(body, [*wanted, ROW])])), length, len(rows)


class Selection:
    """Of all the files of one reading."""

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.filter = options, RowFilter(options.where)
        self._filled: dict[str, int] = {}
        self._lengths: dict[str, int] = {}

    def of(self, sheet: Sheet, *, is_long: bool = False) -> Sheet | None:
        """None if --where leaves nothing of this file."""
        options, source = self.options, sheet.source
        if options.by_row:
            sheet, self._filled[source.name], self._lengths[source.name] = numbered(sheet)
        sheet = sheet.with_constants(source.keys)
        if options.where:
            before = self.filter.kept
            sheet = self._filtered(sheet)
            if self.filter.kept == before:
                return None
        options = replace(options, format="long") if is_long else options
        if parts := annotator_parts(sheet.names, lambda: sheet.head(_FIRST_ROWS), options):
            return sheet.with_column(str(options.annotator), parts, lambda rows: joined_annotator(pick(rows, parts)))
        return sheet

    def _filtered(self, sheet: Sheet) -> Sheet:
        columns = self.filter.columns_in(sheet.names)

        def cells(batch: pl.DataFrame) -> dict[str, pl.Series]:
            return {wanted: batch[name] for wanted, name in columns.items()}

        def scan(names: list[str]) -> Iterator[pl.DataFrame]:
            for batch in sheet.scan(list(dict.fromkeys([*names, *columns.values()]))):
                yield pick(batch.filter(self.filter.matches(cells(batch))), [*names, ROW])

        for batch in sheet.batches(list(columns.values())):
            self.filter.count(cells(batch))
        return replace(sheet, scan=scan)

    def dropped(self) -> Counter[str]:
        """The rows left out, once every file has been read."""
        longest = max(self._filled, key=self._filled.__getitem__, default="")
        if short := [name for name, length in self._lengths.items() if length < self._filled[longest]]:
            lengths = ", ".join(f"{quoted(name)} has {self._lengths[name]:,}" for name in short[:6])
            raise InputError(
                f"the rows are matched by position, but {quoted(longest)} has {self._filled[longest]:,} and {lengths}. "
                "Leave a row's cells empty where it has no answer, or add an item column.",
                code="unequal-lengths",
            )
        return self.filter.dropped()


def selected_table(table: Table, options: ReadOptions) -> tuple[Table, Counter[str]]:
    """As `Selection`, for a table in memory."""
    if options.by_row:
        table = table.with_column(ROW_AS_ITEM, pl.int_range(1, len(table) + 1, eager=True))
    rows = RowFilter(options.where)
    if options.where:
        cells = {wanted: table.coded_or_json(name).to_text() for wanted, name in rows.columns_in(table.names).items()}
        table = table.at(np.flatnonzero(rows.count(cells)))
    dropped = rows.dropped()
    if parts := annotator_parts(table.names, lambda: table.at(slice(_FIRST_ROWS)).text(), options):
        table = table.with_column(str(options.annotator), joined_annotator(_text(table, parts)))
    return table, dropped


def _text(table: Table, names: Sequence[str]) -> list[pl.Series]:
    return [table.coded_or_json(name).to_text() for name in names]


def _cells(rows: Any, columns: dict[str, str]) -> dict[str, pl.Series]:
    return dict(zip(columns, _text(Table(rows.reset_index(drop=True)), list(columns.values())), strict=True))


def _distinct_cells(rows: Any, columns: dict[str, str]) -> Any:
    return pl.DataFrame(_cells(rows, columns)).group_by(pl.all()).len(_TIMES).to_pandas()


def _matching(rows: Any, columns: dict[str, str], where: RowFilter) -> Any:
    return rows[where.matches(_cells(rows, columns)).to_numpy()]


def _annotators(rows: Any, parts: list[str]) -> Any:
    names = joined_annotator(_text(Table(rows.reset_index(drop=True)), parts))
    return names.to_pandas().astype(object).set_axis(rows.index)


def selected_frame(frame: Any, options: ReadOptions) -> tuple[Any, Counter[str]]:
    """As `Selection`, for a Dask DataFrame. Counting the rows takes a pass over the columns of --where."""
    if options.by_row:
        raise OptionError("A Dask table's rows have no positions. Give --item a column.", code="unused-option")
    names, rows = list(map(str, frame.columns)), RowFilter(options.where)
    if options.where:
        columns = rows.columns_in(names)
        meta = dict.fromkeys(columns, object) | {_TIMES: int}
        distinct = frame.map_partitions(_distinct_cells, columns, meta=meta, enforce_metadata=False).compute()
        rows.count(_cells(distinct, {name: name for name in columns}), pl.Series(distinct[_TIMES].to_numpy()))
        frame = frame.map_partitions(_matching, columns, rows, meta=frame)
    dropped = rows.dropped()
    if parts := annotator_parts(names, pl.DataFrame, replace(options, format="long")):
        frame = frame.assign(**{str(options.annotator): frame.map_partitions(_annotators, parts, meta=(None, object))})
    return frame, dropped
