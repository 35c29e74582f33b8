"""A grid of votes or counts as a row per vote. Files, tables in memory and trial readings all melt here."""

from typing import NamedTuple

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Coded, Ids, numbered
from crowdvote._core.coding.keys import join_coded
from crowdvote._core.errors import InputError, quoted
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.shapes import Counts, Survey, Wide

MAX_COUNTED_VOTES = 500_000_000


class Melted(NamedTuple):
    item: Coded
    annotator: Coded
    label: Coded
    rows: Array  # of the grid

    def text(self) -> pl.DataFrame:
        return pl.DataFrame(
            {"item": self.item.to_text(), "annotator": self.annotator.to_text(), "label": self.label.to_text()}
        )


def nobody(length: int) -> Coded:
    return Coded(Ids.of(["anonymous"]), np.zeros(length, np.int32))


def one_per_row(ids: Ids) -> Coded:
    return Coded(ids, np.arange(len(ids), dtype=np.int32))


def row_ids(view: Table, layout: Wide | Survey | Counts) -> Coded:
    """The items, or a survey's annotators. Rows that no column names are numbered."""
    names = filter(None, [layout.annotator]) if isinstance(layout, Survey) else layout.item
    columns = {name: view.coded(name) for name in names}
    return join_coded(columns) if columns else one_per_row(numbered(len(view)))


def is_numbered(names: list[str]) -> bool:
    """Whether the columns are an array's."""
    return names == [str(place) for place in range(len(names))]


def tallied_rows(view: Table, tally: str) -> Array:
    """Each row as often as its tally says."""
    times = np.nan_to_num(view.numbers([tally])[:, 0])
    if times.sum() > MAX_COUNTED_VOTES / 10:
        raise InputError(f"its tallies add up to more than {MAX_COUNTED_VOTES // 10:,} items. Is that column an id?")
    return np.repeat(np.arange(len(times)), times.astype(np.int64))


def _counts(view: Table, names: list[str]) -> Array:
    counts = np.nan_to_num(view.numbers(names), posinf=-1)
    if len(bad := np.argwhere((counts < 0) | (counts % 1 != 0))):
        raise InputError(
            f"data row {bad[0, 0] + 1} of column {quoted(names[bad[0, 1]])} is not a count. "
            "Counts are whole numbers from 0 up."
        )
    if counts.sum() > MAX_COUNTED_VOTES:
        raise InputError(f"the counts add up to more than {MAX_COUNTED_VOTES:,} votes. Is a column an id?")
    return np.asarray(counts, np.int32)


def _headers(view: Table, names: list[str]) -> Ids:
    if view.table_type != "pandas" and is_numbered(names):
        return numbered(len(names))
    headers = dict(zip(view.names, view.headers, strict=True))
    return Ids.of(headers[name] for name in names)


def melt(
    view: Table,
    layout: Wide | Survey | Counts,
    ids: Coded,
    *,
    is_selection: bool = False,
    may_list: bool = False,
    every_row: bool = False,
) -> Melted:
    """Row by row, each filled cell. In a selection, an empty cell is an answer too.

    `ids` name the rows. With `every_row`, a row with no vote gives one empty label.
    """
    if not (names := layout.vote_columns):
        what, each = ("counts", "class") if isinstance(layout, Counts) else ("labels", "annotator")
        raise InputError(f"the table has no column of {what}. Give each {each} a column.")
    headers = _headers(view, names)
    if isinstance(layout, Counts):
        counts = _counts(view, names)
        labels, cells = headers, np.where(counts > 0, np.arange(len(names), dtype=np.int32), MISSING)
    else:
        stacked = (view.coded_or_json if is_selection or may_list else view.coded)(*names)
        labels, cells = stacked.ids, stacked.codes.reshape(len(names), len(view)).T
    is_taken = (cells != MISSING) | is_selection
    if every_row:
        is_taken[:, 0] |= ~is_taken.any(axis=1)
    rows, columns = np.divmod(np.flatnonzero(is_taken), len(names))
    codes = cells[rows, columns]
    if isinstance(layout, Counts):
        times = np.maximum(counts[rows, columns], 1)
        rows, codes = np.repeat(rows, times), np.repeat(codes, times)
        return Melted(ids.at(rows), nobody(len(rows)), Coded(labels, codes), rows)
    down, across = ids.at(rows), Coded(headers, columns.astype(np.int32))
    item, annotator = (down, across) if isinstance(layout, Wide) else (across, down)
    return Melted(item, annotator, Coded(labels, codes), rows)
