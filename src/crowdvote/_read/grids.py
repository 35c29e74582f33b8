"""Tables whose cells are votes or counts: wide, survey and counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from crowdvote._core.coding.ids import Ids
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._read.collector import NO_ROW, REASON, VoteCollector
from crowdvote._read.sheet import ROW, Sheet, require_single_values
from crowdvote._read.spelling import tidy
from crowdvote._votes.job import QUESTION
from crowdvote._votes.tables.cells import key_of, pick
from crowdvote._votes.tables.columns import TOTALS, plain, role_of
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.kept import kept_cells, kept_sources
from crowdvote._votes.tables.melting import melt, one_per_row, tallied_rows
from crowdvote._votes.tables.shapes import Counts, Long, Survey, Wide


def number_items(collector: VoteCollector) -> None:
    if collector.several_files:
        raise InputError(
            "it has no item column, so its rows cannot be matched with other files. Name one with --item, "
            "or pass --item @row if they match by position."
        )
    collector.note("There is no item column, so the items are numbered from 1.")


def with_questions(rows: pl.DataFrame, question: str | None, collector: VoteCollector) -> pl.DataFrame:
    """With the questions' names tidied, and without the rows that have none."""
    if question is None:
        return rows
    names = tidy(rows[question])
    collector.dropped += Counter({"no question": names.null_count()})
    return rows.with_columns(names).filter(names.is_not_null())


def kept_in(sheet: Sheet, collector: VoteCollector) -> tuple[str, ...]:
    """What to keep from this file. Later votes need not repeat what an earlier file says of the items."""
    try:
        kept_sources(sheet.names, collector.options.keep)
    except InputError:
        if not collector.has_kept:
            raise
        return ()
    return collector.options.keep


def add_kept(sheet: Sheet, collector: VoteCollector, items: pl.Series, rows: pl.DataFrame) -> None:
    if keep := kept_in(sheet, collector):
        places = f"{sheet.source.name}: {sheet.unit} " + rows[ROW].cast(pl.String)
        cells = kept_cells(pick(rows, kept_sources(sheet.names, keep)), keep)
        collector.add_kept(items, cells, places, sheet.types)


def without_repeated_headers(rows: pl.DataFrame, dropped: Counter[str], names: Sequence[str] = ()) -> pl.DataFrame:
    """Files that were joined leave rows that repeat the `names`, which by default are of all columns in use."""
    names = names or [name for name in rows.columns if name != ROW and rows[name].count()]
    is_header = pl.repeat(bool(names), len(rows), eager=True)
    for name in names:
        if not (is_header := is_header & rows[name].str.strip_chars(" \t\ufeff").eq_missing(name)).any():
            return rows
    dropped += Counter({"repeated header": int(is_header.sum())})
    return rows.filter(~is_header)


def _without_total(rows: pl.DataFrame, layout: Wide | Survey | Counts, collector: VoteCollector) -> pl.DataFrame:
    """A spreadsheet's last row of sums is no item, and no annotator."""
    item = list(filter(None, [layout.annotator]) if isinstance(layout, Survey) else layout.item)
    if not item or len(rows) < 3 or plain(rows[item[0]][-1] or "") not in TOTALS:
        return rows
    collector.dropped[f"closing row {quoted(rows[item[0]][-1])}"] += 1
    return rows[:-1]


def without_totals(rows: pl.DataFrame, layout: Long, collector: VoteCollector) -> pl.DataFrame:
    """Among rows of votes, a row of sums has a word such as Total for its item, and no annotator."""
    if layout.annotator is None or not layout.item or not rows[layout.annotator].has_nulls():
        return rows
    items, is_nobody = rows[layout.item[0]], rows[layout.annotator].is_null()
    words = [word for word in items.filter(is_nobody).drop_nulls().unique() if plain(word) in TOTALS]
    is_total = is_nobody & items.is_in(words).fill_null(False)
    collector.dropped += Counter(f"closing row {quoted(word)}" for word in items.filter(is_total))
    return rows.filter(~is_total)


def require_new_votes(rows: pl.DataFrame, layout: Wide, collector: VoteCollector) -> None:
    """Files with the same columns and items are not batches of one wide table."""
    if not (collector.several_files and layout.item) or collector.options.duplicates is not None:
        return
    items, earlier = (set(key_of(rows, layout.item)), collector.wide_items[tuple(layout.annotators)])
    if len(items & earlier) >= len(items) / 2:
        raise InputError(
            f"another file has the same items and columns ({listed(layout.annotators, 6)}), so each file may be an "
            "annotator and each column a question. If they are repeats, say so with --duplicates keep or last."
        )
    earlier |= items


def _require_names(sheet: Sheet, columns: list[str]) -> None:
    for name in columns:
        if name.rstrip("*") in set(sheet.names) - {name} or name == f"column {sheet.names.index(name) + 1}":
            raise InputError(
                f"column {sheet.names.index(name) + 1} holds labels, but its name is empty or repeats another. "
                "Give each column its own name, or choose the columns with --label, which takes a pattern. "
                "If there is no header, pass --no-header or --format mace."
            )


def _check_wide(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Wide) -> None:
    item, annotators = layout.item, layout.annotators
    if not layout.certain and item and role_of(item[0]) is None and item[0] != "column 1":
        labels = set(pl.concat(rows[name].rename("") for name in annotators).unique())
        if all(name.rstrip("*") in labels for name in annotators):
            raise InputError(
                f"its first row ({listed(sheet.names, 5)}) could be a header or labels. Pass --format wide if it is a "
                "header, and --format mace if there is none."
            )
    _require_names(sheet, annotators)
    collector.note(f"Read as a wide table, with annotators {listed(annotators, 6)}.")
    if not layout.certain and all(rows[name].str.contains(r"^\s*[0-9]+\s*$").all() for name in annotators):
        collector.note("If its numbers are counts of votes and not labels, pass --format counts.")


def _declare_headers(classes: list[str], collector: VoteCollector) -> None:
    """A class exists even if all its counts are 0."""
    options = collector.options
    if options.classes is None and not collector.several_files:
        names = Ids(pl.Series([name for name in classes if name not in options.missing], dtype=pl.String))
        collector.options = replace(options, classes=names.take(names.natural_order()).to_list())
        collector.classes_are_headers = True


def read_grid(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Wide | Survey | Counts) -> None:
    if collector.options.no_header and isinstance(layout, Wide):
        layout = replace(layout, certain=True)
    if isinstance(layout, Counts):
        _declare_headers(layout.classes, collector)
    elif isinstance(layout, Wide):
        _check_wide(sheet, collector, rows, layout)
    else:
        _require_names(sheet, layout.items)
        collector.note(f"Read as a survey, with items {listed(layout.items, 6)}.")
    if collector.options.multiple is None and not isinstance(layout, Counts):
        require_single_values(sheet, rows, layout.vote_columns)
    if isinstance(layout, Wide) and layout.tally is not None:
        rows = rows[tallied_rows(Table(rows), layout.tally)]
    add_grid(sheet, collector, _without_total(rows, layout, collector), layout)


def _row_ids(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Wide | Survey | Counts) -> pl.Series:
    numbers = pl.int_range(1, len(rows) + 1, eager=True)
    if not isinstance(layout, Survey):
        if not layout.item:
            number_items(collector)
        items = collector.item_keys(rows, layout.item, sheet.types) if layout.item else numbers.cast(pl.String)
        add_kept(sheet, collector, items, rows)
        return items
    if layout.annotator is not None:
        return rows[layout.annotator]
    collector.note("There is no annotator column, so each row is an annotator of its own.")
    return (f"{sheet.source.stem} " if collector.several_files else "") + numbers.cast(pl.String)


def add_grid(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Wide | Survey | Counts) -> None:
    rows, is_selection = with_questions(rows, layout.question, collector), collector.options.multiple is not None
    ids = one_per_row(Ids(_row_ids(sheet, collector, rows, layout)))
    melted = melt(Table(rows), layout, ids, is_selection=is_selection, every_row=not isinstance(layout, Survey))
    votes = melted.text().with_columns(rows[ROW].gather(melted.rows))
    if not is_selection and votes["label"].has_nulls():  # an item with no votes still exists
        votes = votes.with_columns(pl.when(pl.col("label").is_null()).then(pl.lit(NO_ROW)).alias(REASON))
    if layout.question is not None:
        votes = votes.with_columns(rows[layout.question].gather(melted.rows).alias(QUESTION))
    types = {}
    if not isinstance(layout, Counts):
        collector.floats_are_whole, collector.where = True, "the table"
        if len(label_types := {sheet.types.get(name, pl.String()) for name in layout.vote_columns}) == 1:
            types["label"] = label_types.pop()
    if isinstance(layout, Wide) and len(layout.item) == 1:
        types["item"] = sheet.types.get(layout.item[0], pl.String())
    collector.add(votes, f"{sheet.source.name}: {sheet.unit}", types)
