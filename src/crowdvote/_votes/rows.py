"""A table in memory, in any layout, as a coded row per vote."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Coded, Ids, numbered, text_of
from crowdvote._core.errors import InputError, OptionError, counted, listed, quoted, warn
from crowdvote._core.threads import in_background
from crowdvote._tables.frames import Table
from crowdvote._tables.layout import Counts, Layout, Long
from crowdvote._tables.wide import Wide
from crowdvote._votes.classes import declared_classes
from crowdvote._votes.options import TableOptions

MAX_COUNTED_VOTES = 500_000_000


@dataclass(frozen=True)
class Rows:
    item: Coded
    annotator: Coded
    label: Coded
    classes: list[Any] | None
    ordered: bool = True  # whether `classes`, if any, is in an order that the user declared
    where: str = "the table"


def marks_missing(text: pl.Series, markers: list[Any]) -> pl.Series:
    return text.is_in(pl.Series(list(map(text_of, markers)), dtype=pl.String).implode())


def classes_of(order: list[Any] | None, options: TableOptions) -> list[Any] | None:
    """The declared classes, or else those of the labels' own type, if it has an `order`."""
    if options.classes is not None or not order:
        return options.classes
    markers = set(map(text_of, options.missing))
    return [name for name in order if text_of(name) not in markers and text_of(name).strip()] or None


def rows_of(view: Table, layout: Layout, options: TableOptions) -> Rows:
    if isinstance(layout, Counts):
        return _counted(view, layout, options)
    rows = _long(view, layout, options) if isinstance(layout, Long) else _wide(view, layout, options)
    if not options.missing:
        return rows
    is_marker = marks_missing(rows.label.ids.text, options.missing).to_numpy()
    return replace(rows, label=rows.label.keeping(np.flatnonzero(~is_marker)))


def _long(view: Table, layout: Long, options: TableOptions) -> Rows:
    item, *names = layout.columns.values()
    others = in_background(lambda: [view.coded(name).sorted() for name in names], len(view))
    items, (annotators, labels) = view.coded(item), others()
    return Rows(
        items, annotators, labels, classes_of(view.order_of(names[1]), options), where=f"column {quoted(names[1])}"
    )


def _wide(view: Table, layout: Wide, options: TableOptions) -> Rows:
    if layout.ignored:
        warn(f"Not read as annotators: {listed(layout.ignored)}. To change that, pass annotators=.")
    names, label = layout.annotators, view.coded(*layout.annotators)
    cells = np.arange(len(label.codes)).reshape(len(names), len(view)).T.ravel()
    cells = cells[label.codes[cells] != MISSING]
    annotator = Coded(_header_ids(view, names), (cells // max(len(view), 1)).astype(np.int32))
    items = _row_ids(view, layout.item or view.index_name).at(cells % max(len(view), 1))
    return Rows(items, annotator, label.at(cells), classes_of(view.order_of(*names), options))


def _counted(view: Table, layout: Counts, options: TableOptions) -> Rows:
    markers = set(map(text_of, options.missing))
    if not (names := [name for name in layout.classes if name not in markers]):
        raise InputError("the table has no column of counts. Give each class a column.")
    counts = np.nan_to_num(view.numbers(names), posinf=-1)
    if len(bad := np.argwhere((counts < 0) | (counts % 1 != 0))):
        raise InputError(
            f"data row {bad[0, 0] + 1} of column {quoted(names[bad[0, 1]])} is not a count. "
            "Counts are whole numbers from 0 up."
        )
    if counts.sum() > MAX_COUNTED_VOTES:
        raise InputError(f"the counts add up to more than {MAX_COUNTED_VOTES:,} votes. Is a column an id?")
    headers, classes = _header_ids(view, names), options.classes
    if classes is not None and is_numbered(names):
        headers = declared_classes(classes)
        if len(headers) != len(names):
            raise OptionError(f"classes has {len(headers)} names for {counted(len(names), 'column')}.")
    rows, columns = np.divmod(np.repeat(np.arange(counts.size), counts.astype(np.int64).ravel()), len(names))
    return Rows(
        _row_ids(view, layout.item).at(rows),
        Coded(Ids.of(["anonymous"]), np.zeros(len(rows), np.int32)),
        Coded(headers, columns.astype(np.int32)),
        headers.take(headers.natural_order()).to_list() if classes is None else classes,
        ordered=classes is not None,
    )


def is_numbered(names: list[str]) -> bool:
    """Whether the columns are an array's."""
    return names == [str(place) for place in range(len(names))]


def _row_ids(view: Table, item: str | None) -> Coded:
    return Coded(numbered(len(view)), np.arange(len(view), dtype=np.int32)) if item is None else view.coded(item)


def _header_ids(view: Table, names: list[str]) -> Ids:
    if view.kind != "pandas" and is_numbered(names):
        return numbered(len(names))
    headers = dict(zip(view.names, view.headers, strict=True))
    return Ids.of(headers[name] for name in names)
