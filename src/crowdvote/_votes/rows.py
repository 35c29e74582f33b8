"""A table in memory, in any layout, as a coded row per vote."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode, whole_characters
from crowdvote._core.coding.ids import Coded, Ids, from_text, numbered, text_of
from crowdvote._core.coding.keys import join_coded
from crowdvote._core.errors import InputError, OptionError, counted, quoted, warn
from crowdvote._core.threads import in_background
from crowdvote._votes.classes import declared_classes
from crowdvote._votes.cleaning import Place
from crowdvote._votes.second_look import Cleaned, check_layout
from crowdvote._votes.tables.columns import NamedColumns
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.kept import kept_by_item, kept_cells, kept_sources
from crowdvote._votes.tables.layout import find_layout
from crowdvote._votes.tables.long import labels_of
from crowdvote._votes.tables.melting import is_numbered, melt, nobody, one_per_row, row_ids, tallied_rows
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Counts, Grid, Layout, Long, Survey, Wide
from crowdvote._votes.tables.soft_columns import soft_cells
from crowdvote._votes.tables.time_columns import SAMPLE_ROWS, find_time_columns
from crowdvote._votes.tables.unnesting import Unnested
from crowdvote._votes.times import Stamps, Times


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
    soft: pl.Series | None = None  # a SOFT column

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
    rows = _long(view, layout, options) if isinstance(layout, Long) else _grid(view, layout, options)
    if not options.missing or options.is_job:  # a job tells markers from empty cells
        return rows
    is_marker = marks_missing(rows.label.ids.text, options.missing).to_numpy()
    return replace(rows, label=rows.label.keeping(np.flatnonzero(~is_marker)))


def _long(view: Table, layout: Long, options: ReadOptions) -> Rows:
    options.require_none_for_files()
    table = Unnested.of(view.text(), layout.steps) if layout.steps else None

    may_list = layout.questions or (layout.label if options.may_list else ())

    def coded(name: str, as_json: bool = False) -> Coded:
        if table is None or name not in table.types:
            column = view.coded_or_json(name) if as_json or name in may_list else view.coded(name)
            return column if table is None else column.at(table.records)
        text = encode(table.cells[name])
        return Coded(Ids(from_text(text.ids.text, table.types[name])), text.codes)

    def text(names: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame({name: coded(name).to_text() for name in names})

    def annotators_and_labels() -> tuple[Coded, Coded]:
        if len(layout.label) == 1:
            label = coded(layout.label[0])
            label = label if options.scale or options.is_job else label.sorted()
        else:
            label = encode(labels_of(text(layout.label), layout))
        return nobody(len(label.codes)) if layout.annotator is None else coded(layout.annotator).sorted(), label

    others = in_background(annotators_and_labels, len(view))
    if layout.item or table is None:
        items = join_coded({name: coded(name) for name in layout.item})
    else:
        items = one_per_row(numbered(len(view))).at(table.records)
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
        soft=soft_cells(text(layout.soft), layout.soft) if layout.soft else None,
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


def _grid(view: Table, layout: Wide | Survey | Counts, options: ReadOptions) -> Rows:
    if isinstance(layout, Survey) and options.keep:
        raise InputError("it has no columns that describe the items, to keep or to group by.")
    if isinstance(layout, Counts):
        markers = set(map(text_of, options.missing))
        layout = replace(layout, classes=[name for name in layout.classes if name not in markers])
    tallied = None
    if isinstance(layout, Wide) and layout.tally is not None:
        view = view.at(tallied := tallied_rows(view, layout.tally))
    ids = row_ids(view, layout)
    every_row = isinstance(layout, Wide) and layout.question is not None  # an item with no votes is in its question
    item, annotator, label, rows = melt(
        view, layout, ids, is_selection=options.multiple is not None, may_list=options.may_list, every_row=every_row
    )
    if not isinstance(layout, Counts):
        classes = classes_of(view.order_of(*layout.vote_columns), options)
    elif (classes := options.classes) is None:
        classes = label.ids.take(label.ids.natural_order()).to_list()
    elif is_numbered(layout.classes):
        if len(names := declared_classes(classes)) != len(layout.classes):
            raise OptionError(f"classes has {len(names)} names for {counted(len(layout.classes), 'column')}.")
        label = Coded(names, label.codes)
    return Rows(
        item,
        annotator,
        label,
        classes,
        ordered=not isinstance(layout, Counts) or options.classes is not None,
        records=rows if tallied is None else tallied[rows],
        kept=_kept(ids, view.names, view.coded_or_json, options),
        question=None if layout.question is None else view.coded(layout.question).at(rows),
    )


def _as_text(view: Table) -> Grid:
    head = cache(lambda rows: view.at(slice(rows)).text())
    return Grid(view.names, head, cache(view.text), view.index_name, in_memory=True)


def layout_of(view: Table, options: ReadOptions) -> Layout:
    """An array's columns have no names to go by."""
    if view.names[:2] == ["0", "1"] and options.columns == NamedColumns() and options.layout is None:
        raise InputError("the columns have no names. Use Votes.from_long, from_wide or from_counts.")
    if is_numbered(view.names) and options.columns == NamedColumns() and not options.is_soft:
        if options.layout == "wide":
            return Wide((), view.names, certain=True)
        if options.layout == "long" and len(view.names) == 3:
            return Long(("0",), "1", ("2",))
    is_too_small = not len(view) or len(view.names) < 2
    return find_layout(_as_text(view), replace(options, format=options.layout or ("long" if is_too_small else None)))


def look_again(view: Table, layout: Layout, rows: Rows, votes: Cleaned, options: ReadOptions) -> None:
    def first_items(count: int) -> pl.DataFrame:
        return view.at(np.flatnonzero(rows.item.codes < count)).text()

    if isinstance(layout, Long):
        check_layout(votes, layout, _as_text(view), first_items, options)
