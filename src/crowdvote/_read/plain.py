"""Plain tables: finding their layout, and reading those with a row or a record per vote."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from crowdvote._core.coding.keys import joined
from crowdvote._core.errors import InputError, listed, quoted, warn
from crowdvote._read.collector import ONLY_QUESTION, Types, VoteCollector
from crowdvote._read.grids import (
    add_kept,
    kept_in,
    number_items,
    read_grid,
    require_new_votes,
    with_questions,
    without_repeated_headers,
    without_totals,
)
from crowdvote._read.parts import sheet_in_parts
from crowdvote._read.sheet import ROW, Sheet, pick, require_single_values
from crowdvote._read.source import Source
from crowdvote._read.spelling import tidy
from crowdvote._votes.job import QUESTION, Job
from crowdvote._votes.second_look import check_layout
from crowdvote._votes.tables.columns import ROLES, role_of
from crowdvote._votes.tables.kept import kept_sources
from crowdvote._votes.tables.layout import find_layout, suggesting
from crowdvote._votes.tables.long import labels_of
from crowdvote._votes.tables.parts import with_context
from crowdvote._votes.tables.shapes import Grid, Long, Wide
from crowdvote._votes.tables.soft_columns import soft_cells
from crowdvote._votes.tables.time_columns import SAMPLE_ROWS, find_time_columns
from crowdvote._votes.tables.unnesting import Unnested
from crowdvote._votes.times import Stamps
from crowdvote._votes.votes import Votes

_RECORD = "\0record"


def grid_of(sheet: Sheet, rows: Callable[[], pl.DataFrame], several_files: bool) -> Grid:
    @cache
    def head(count: int) -> pl.DataFrame:
        return pick(first(), sheet.names).head(count)

    first = cache(lambda: without_repeated_headers(sheet.head(2**15), Counter()))
    return Grid(sheet.names, head, lambda: pick(rows(), sheet.names), sheet.keys, sheet.keys is not None, several_files)


def _starts_with_data(grid: Grid) -> bool:
    """Whether most headers are also cells of their own columns, and none is a usual name."""
    recurring = sum((column == column.name.rstrip("*")).any() for column in grid.head(SAMPLE_ROWS))
    return recurring >= max(2, len(grid.names) / 2) and not any(map(role_of, grid.names))


def read_plain(sheet: Sheet, collector: VoteCollector) -> None:
    options = collector.options = with_context(collector.options, lambda count: pick(sheet.head(count), sheet.names))
    sheet = sheet_in_parts(sheet, [options], options.label)
    collector.note(*sheet.notes)
    collector.decimal_commas.add(sheet.has_decimal_commas)

    @cache
    def rows() -> pl.DataFrame:
        whole = sheet.whole()
        if options.layout != "counts":
            whole = without_repeated_headers(whole, collector.dropped)
        if not len(whole):
            raise InputError(f"there are no rows under the header ({listed(sheet.names)}). Export it again.")
        return whole

    grid = grid_of(sheet, rows, collector.several_files)
    try:
        layout = find_layout(grid, options)
    except InputError as error:
        if not options.no_header and _starts_with_data(grid):  # any suggested reading would lose that row
            raise InputError(
                f"its first row ({listed(sheet.names, 5)}) looks like votes, not a header. Pass --no-header, and name "
                "the columns by number with --item, --annotator and --label.",
                code="no-header",
            ) from error
        raise
    collector.note(*layout.notes)
    kind = layout.anonymous, isinstance(layout, Long) and layout.by_file
    if collector.anonymous_and_by_file not in (None, kind):
        raise InputError(
            "some of the files have an annotator column and some do not, so one may be gold or a result. "
            "Name only the files of votes."
        )
    collector.anonymous_and_by_file = kind
    collector.anonymous, collector.is_plain = layout.anonymous, True
    if isinstance(layout, Long):
        if layout.by_file:
            _warn_if_not_votes(sheet, options.annotator)
        collector.long_tables.append((sheet, layout))
        return read_long(sheet, collector, layout, grid)
    if isinstance(layout, Wide):
        with suggesting(replace(grid, is_one_annotators=True), options):
            require_new_votes(rows(), layout, collector)
    return read_grid(sheet, collector, rows(), layout)


def _warn_if_not_votes(sheet: Sheet, part: str | None) -> None:
    """A folder with a file per annotator often holds the gold, or an earlier run's labels, too."""
    is_result = {"confidence", "votes", "tied"}.issubset(sheet.names)
    if is_result or role_of(sheet.source.annotator(part)[0]) == "gold":
        what = "labels that crowdvote wrote" if is_result else "gold"
        warn(f"{sheet.source.name}: this looks like {what}, but counts as an annotator. Name only the files of votes.")


def look_again(read: Votes | Job, collector: VoteCollector) -> None:
    if not (tables := collector.long_tables):
        return
    first, layout = tables[0]
    votes = max(read.values(), key=len) if isinstance(read, Job) else read

    def first_items(count: int) -> pl.DataFrame:
        items = votes.item.ids.text.head(count).implode()
        parts = [
            pick(batch, sheet.names).filter(joined([tidy(batch[name]) for name in layout.item]).is_in(items))
            for sheet, its_layout in tables
            if its_layout.columns == layout.columns
            for batch in sheet.batches(sheet.names)
        ]
        return pl.concat(parts, how="diagonal")

    check_layout(votes, layout, grid_of(first, first.whole, False), first_items, collector.options)


def annotator_of_file(source: Source, collector: VoteCollector) -> str:
    options = collector.options
    part = str(options.annotator) if options.by_source else "@file"
    name, place = source.annotator(part)
    if options.by_row and part != "@file" and name in collector.annotator_places:
        raise InputError(f"{quoted(name)} has another file, and both count their rows from 1. Join the two.")
    if collector.annotator_places.setdefault(name, place) != place:
        raise InputError(
            f"another {part[1:]} is also called {quoted(name)}, and here the name is the annotator. "
            "Rename one, or add an annotator column."
            + " If each folder is an annotator's, pass --annotator @folder."
            * (part == "@file")
        )
    collector.note(f"Took each {part[1:]}'s name as its annotator.")
    return name


def _unnested(sheet: Sheet, layout: Long, collector: VoteCollector) -> Sheet:
    whole = without_repeated_headers(sheet.whole(), collector.dropped)
    table = Unnested.of(pick(whole, sheet.names), layout.steps, sheet.types)
    rows = table.cells.with_columns(
        whole[ROW].gather(table.records), pl.Series(_RECORD, table.records + 1).cast(pl.String)
    )
    absent = [pl.lit(None, pl.String).alias(name) for name in layout.columns if name not in rows]
    names = [*table.cells.columns, _RECORD]
    return Sheet(
        sheet.source,
        names,
        lambda wanted: iter([pick(rows.with_columns(absent), [*wanted, ROW])]),
        sheet.unit,
        sheet.types | table.types,
        nested=set(table.types),
    )


def long_batches(
    sheet: Sheet, collector: VoteCollector, layout: Long, more: Sequence[str] = ()
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The columns under their roles' names and as they are, without the headers of files that were joined."""
    item, options = layout.item or (_RECORD,), collector.options
    name_of_file = annotator_of_file(sheet.source, collector) if layout.by_file else "anonymous"
    may_list = layout.questions or (layout.label if options.multiple is not None else ())
    for batch in sheet.batches([*item, *layout.columns, *more]):
        require_single_values(sheet, batch, [name for name in layout.columns if name not in may_list])
        if sheet.unit != "record":
            batch = without_repeated_headers(batch, collector.dropped, layout.columns)
        batch = with_questions(without_totals(batch, layout, collector), layout.question, collector)
        annotator = (
            pl.repeat(name_of_file, len(batch), eager=True) if layout.annotator is None else batch[layout.annotator]
        )
        columns = collector.item_keys(batch, item, sheet.types), annotator, labels_of(batch, layout), batch[ROW]
        rows = pl.DataFrame(dict(zip((*ROLES, ROW), columns, strict=True)))
        yield (rows.with_columns(soft_cells(batch, layout.soft)) if layout.soft else rows), batch


def _add_questions(
    sheet: Sheet,
    collector: VoteCollector,
    layout: Long,
    rows: pl.DataFrame,
    batch: pl.DataFrame,
    types: Types,
    stamps: Stamps,
) -> None:
    place = f"{sheet.source.name}: {sheet.unit}"
    if layout.question is None:
        name = layout.label[0] if len(layout.label) == 1 else ONLY_QUESTION
        labels = {column: batch[column] for column in layout.questions} or {name: rows["label"]}
        is_guess = bool(layout.questions) and collector.options.all_questions
        (collector.guessed if is_guess else collector.named).update(labels)
        return collector.add_columns(rows, labels, place, types, sheet.types, stamps)
    if len(layout.questions) < 2:
        return collector.add(rows.with_columns(batch[layout.question].alias(QUESTION)), place, types, stamps)
    for name in layout.questions:
        answers = rows.with_columns(batch[name].alias("label"), (batch[layout.question] + f".{name}").alias(QUESTION))
        collector.add(answers, place, {**types, "label": sheet.types.get(name, pl.String())}, stamps)
    return None


def read_long(sheet: Sheet, collector: VoteCollector, layout: Long, grid: Grid | None = None) -> None:
    """A row per vote, or a record with several. The `grid` has the first rows at hand."""
    collector.where = f"column {quoted(layout.label[0])}"
    if gold := [name for name in sheet.names if role_of(name) == "gold" and name not in layout.columns]:
        collector.note(f"Did not use column {listed(gold)}. To use it as gold, also pass the file as --gold.")
    columns = {"item": layout.item, "annotator": (layout.annotator,) if layout.annotator else (), "label": layout.label}
    taken = {role: " and ".join(map(quoted, names)) for role, names in columns.items() if names}
    taken = {role: names for role, names in taken.items() if role != "label" or len(layout.questions) < 2}
    if any(quoted(role) != names.lower() for role, names in taken.items()) and (
        layout.steps or len(sheet.names) > len(layout.columns)
    ):
        collector.note("Took " + ", ".join(f"{names} as the {role}" for role, names in taken.items()) + ".")
    if layout.anonymous:
        collector.note("The votes do not say who gave them.")
    if not layout.item:
        number_items(collector)
    sheet = _unnested(sheet, layout, collector) if layout.steps else sheet
    types = {
        role: sheet.types[names[0]] for role, names in columns.items() if len(names) == 1 and names[0] in sheet.types
    }
    for name in layout.passed_over:
        collector.leave_out(name, "bookkeeping")
    kept = kept_sources(sheet.names, kept_in(sheet, collector))
    spare = [] if layout.anonymous else [name for name in sheet.names if name not in (*layout.columns, *kept)]
    times = find_time_columns(spare, lambda: (sheet if grid is None or layout.steps else grid).head(SAMPLE_ROWS))
    for rows, batch in long_batches(sheet, collector, layout, [*kept, *times.names.values()]):
        add_kept(sheet, collector, rows["item"], batch)
        stamps = Stamps.of(0, times, batch.get_column)
        if collector.options.is_job:
            _add_questions(sheet, collector, layout, rows, batch, types, stamps)
        else:
            collector.add(rows, f"{sheet.source.name}: {sheet.unit}", types, stamps)
