"""A table in memory, in any layout, as a coded row per vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.encoding import encode, whole_characters
from crowdvote._coding.ids import MISSING, Coded, Ids, from_text, numbered, text_of
from crowdvote._coding.keys import join_coded
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, OptionError, counted, quoted, warn
from crowdvote._core.threads import in_background
from crowdvote._tables.frames import Table
from crowdvote._tables.kept import kept_cells, kept_sources
from crowdvote._tables.long import ticked_labels
from crowdvote._tables.options import ReadOptions
from crowdvote._tables.shapes import Counts, Layout, Long, Survey, Wide
from crowdvote._tables.time_columns import SAMPLE_ROWS, find_time_columns
from crowdvote._tables.unnesting import Unnested
from crowdvote._votes.classes import declared_classes
from crowdvote._votes.kept import kept_by_item
from crowdvote._votes.on_scale import Place
from crowdvote._votes.times import Stamps, Times

MAX_COUNTED_VOTES = 500_000_000


@dataclass(frozen=True)
class Rows:
    item: Coded
    annotator: Coded
    label: Coded
    classes: list[Any] | None
    ordered: bool = True  # whether `classes`, if any, is in an order that the user declared
    where: str = "the table"
    records: Array | None = None  # the table's row that each came from, if not its own
    kept: dict[str, Coded] = field(default_factory=dict)  # a cell per item
    question: Coded | None = None
    columns: dict[str, Coded] = field(default_factory=dict)  # the labels, if each of several columns is a question
    times: Times | None = None

    def place(self, label: Coded, rows: Array | None = None) -> Place:
        """Names the first row with a label. `label` has a cell for each of `rows`."""

        def first(text: str) -> str:
            row = np.flatnonzero(label.codes == label.ids.find(pl.Series([text]))[0])[:1]
            row = row if rows is None else rows[row]
            record = row if self.records is None else self.records[row]
            return f"row {record[0] + 1} (item {quoted(self.item.at(row).to_text()[0])})"

        return first


@whole_characters()
def marks_missing(text: pl.Series, markers: Sequence[Any]) -> pl.Series:
    return text.is_in(pl.Series(list(map(text_of, markers)), dtype=pl.String).implode())


def classes_of(order: list[Any] | None, options: ReadOptions) -> list[Any] | None:
    """The declared classes, or else those of the labels' own type, if it has an `order`."""
    if options.classes is not None or not order:
        return options.classes
    markers = set(map(text_of, options.missing))
    return [name for name in order if text_of(name) not in markers and text_of(name).strip()] or None


def rows_of(view: Table, layout: Layout, options: ReadOptions) -> Rows:
    for note in layout.notes:
        warn(note)
    if isinstance(layout, Counts):
        return _counted(view, layout, options)
    rows = _long(view, layout, options) if isinstance(layout, Long) else _grid(view, layout, options)
    if not options.missing or options.is_job:  # a job tells markers from empty cells
        return rows
    is_marker = marks_missing(rows.label.ids.text, options.missing).to_numpy()
    return replace(rows, label=rows.label.keeping(np.flatnonzero(~is_marker)))


def nobody(length: int) -> Coded:
    return Coded(Ids.of(["anonymous"]), np.zeros(length, np.int32))


def _long(view: Table, layout: Long, options: ReadOptions) -> Rows:
    if layout.by_file:
        raise OptionError("A table in memory has no file name. Give annotator= a column.")
    table = Unnested.of(view.text(), layout.steps) if layout.steps else None

    may_list = layout.questions or (layout.label if options.multiple is not None else ())

    def coded(name: str, as_json: bool = False) -> Coded:
        if table is None or name not in table.types:
            column = view.coded_or_json(name) if as_json or name in may_list else view.coded(name)
            return column if table is None else column.at(table.records)
        own = encode(table.cells[name])
        return Coded(Ids(from_text(own.ids.text, table.types[name])), own.codes)

    def annotators_and_labels() -> tuple[Coded, Coded]:
        if len(layout.label) == 1:
            label = coded(layout.label[0])
            label = label if options.scale or options.is_job else label.sorted()
        else:
            label = encode(
                ticked_labels(pl.DataFrame({name: coded(name).to_text() for name in layout.label}), layout.label)
            )
        return nobody(len(label.codes)) if layout.annotator is None else coded(layout.annotator).sorted(), label

    others = in_background(annotators_and_labels, len(view))
    if layout.item or table is None:
        items = join_coded({name: coded(name) for name in layout.item})
    else:
        items = _row_ids(view, ()).at(table.records)
    order = view.order_of(*layout.label) if table is None and len(layout.label) == 1 else None
    annotator, label = others()
    names = view.names if table is None else table.cells.columns
    return Rows(
        items,
        annotator,
        label,
        classes_of(order, options),
        where=f"column {quoted(layout.label[0])}",
        records=None if table is None else table.records,
        kept=_kept(items, names, partial(coded, as_json=True), options),
        question=None if layout.question is None else coded(layout.question),
        columns={name: label if name == layout.label[0] else coded(name) for name in layout.questions},
        times=_times(view if table is None else Table(table.cells), layout, options),
    )


def _times(view: Table, layout: Long, options: ReadOptions) -> Times | None:
    taken = {*layout.columns, *options.keep}
    spare = [] if layout.anonymous else [name for name in view.names if name not in taken]
    columns = find_time_columns(spare, lambda: view.at(slice(SAMPLE_ROWS)).text())
    return Times.of(len(view), [Stamps.of(0, columns, view.uncoded)])


def _kept(item: Coded, names: list[str], coded: Callable[[str], Coded], options: ReadOptions) -> dict[str, Coded]:
    if not (keep := options.keep):
        return {}
    sources = {name: coded(name) for name in kept_sources(names, keep)}
    cells = kept_cells(pl.DataFrame({name: column.to_text() for name, column in sources.items()}), keep)
    return kept_by_item(item, {name: sources.get(name) or encode(cells[name]) for name in cells.columns})


def _grid(view: Table, layout: Wide | Survey, options: ReadOptions) -> Rows:
    names = layout.annotators if isinstance(layout, Wide) else layout.items
    is_selection = options.multiple is not None
    label, height = (view.coded_or_json if is_selection else view.coded)(*names), max(len(view), 1)
    rows = np.arange(len(view))
    if isinstance(layout, Wide) and layout.tally is not None:
        rows = repeated_rows(view.numbers([layout.tally])[:, 0])
        down = Coded(numbered(len(rows)), np.arange(len(rows), dtype=np.int32))
    else:
        down = _row_ids(view, layout.item if isinstance(layout, Wide) else (layout.annotator,) * bool(layout.annotator))
    cells = (rows[:, None] + height * np.arange(len(names))).ravel()
    if isinstance(layout, Survey) and options.keep:
        raise InputError("it has no columns that describe the items. Leave out --keep.")
    kept = _kept(down, view.names, lambda name: view.coded_or_json(name).at(rows), options)
    is_filled = (label.codes[cells] != MISSING) | is_selection
    if layout.question is not None and isinstance(layout, Wide):  # so that an item with no votes is in its question
        is_filled[:: len(names)] |= ~is_filled.reshape(-1, len(names)).any(axis=1)
    filled = np.flatnonzero(is_filled)
    records = rows[filled // len(names)]
    across, down = (
        Coded(_header_ids(view, names), (filled % len(names)).astype(np.int32)),
        down.at(filled // len(names)),
    )
    item, annotator = (down, across) if isinstance(layout, Wide) else (across, down)
    question = None if layout.question is None else view.coded(layout.question).at(records)
    classes = classes_of(view.order_of(*names), options)
    return Rows(item, annotator, label.at(cells[filled]), classes, records=records, kept=kept, question=question)


def repeated_rows(tally: Array) -> Array:
    """Each row as often as its tally says."""
    if np.nansum(tally) > MAX_COUNTED_VOTES / 10:
        raise InputError(f"its tallies add up to more than {MAX_COUNTED_VOTES // 10:,} items. Is that column an id?")
    return np.repeat(np.arange(len(tally)), np.nan_to_num(tally).astype(np.int64))


def _counted(view: Table, layout: Counts, options: ReadOptions) -> Rows:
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
    items = _row_ids(view, layout.item)
    return Rows(
        items.at(rows),
        nobody(len(rows)),
        Coded(headers, columns.astype(np.int32)),
        headers.take(headers.natural_order()).to_list() if classes is None else classes,
        ordered=classes is not None,
        records=rows,
        kept=_kept(items, view.names, view.coded_or_json, options),
    )


def is_numbered(names: list[str]) -> bool:
    """Whether the columns are an array's."""
    return names == [str(place) for place in range(len(names))]


def _row_ids(view: Table, names: Sequence[str | None]) -> Coded:
    if not names:
        return Coded(numbered(len(view)), np.arange(len(view), dtype=np.int32))
    return join_coded({str(name): view.coded(str(name)) for name in names})


def _header_ids(view: Table, names: list[str]) -> Ids:
    if view.kind != "pandas" and is_numbered(names):
        return numbered(len(names))
    headers = dict(zip(view.names, view.headers, strict=True))
    return Ids.of(headers[name] for name in names)
