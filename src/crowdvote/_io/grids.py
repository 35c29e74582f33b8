"""Tables whose cells are votes or counts: wide, survey and counts."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._io.collector import NO_ROW, REASON, VoteCollector
from crowdvote._io.sheet import ROW, Sheet, require_single_values
from crowdvote._io.spelling import tidy
from crowdvote._tables.cells import as_counts, key_of, pick
from crowdvote._tables.columns import TOTALS, plain, role_of
from crowdvote._tables.kept import kept_cells, kept_sources
from crowdvote._tables.shapes import Counts, Survey, Wide
from crowdvote._votes.job import QUESTION
from crowdvote._votes.rows import repeated_rows
from crowdvote._votes.votes import Votes


def number_items(collector: VoteCollector) -> None:
    if collector.several_files:
        raise InputError("it has no item column, so its rows cannot be matched with other files. Name one with --item.")
    collector.note("There is no item column, so the items are numbered from 1.")


def _row_ids(sheet: Sheet, rows: pl.DataFrame, item: tuple[str, ...], collector: VoteCollector) -> pl.Series:
    if item:
        return collector.item_keys(rows, item, sheet.types)
    number_items(collector)
    return pl.int_range(1, len(rows) + 1, eager=True).cast(pl.String)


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


def without_repeated_headers(rows: pl.DataFrame, dropped: Counter[str]) -> pl.DataFrame:
    same = [
        rows[name].str.strip_chars(" \t\ufeff").eq_missing(name).to_numpy()
        for name in rows.columns
        if name != ROW and rows[name].count()
    ]
    is_header = np.all(same, axis=0) if same else np.zeros(len(rows), bool)
    if is_header.any():
        dropped["repeated header"] += int(is_header.sum())
    return rows.filter(~is_header)


def _without_total(rows: pl.DataFrame, item: tuple[str, ...], collector: VoteCollector) -> pl.DataFrame:
    """A spreadsheet's last row of sums is no item."""
    if not item or len(rows) < 3 or plain(rows[item[0]][-1] or "") not in TOTALS:
        return rows
    collector.dropped[f"closing row {quoted(rows[item[0]][-1])}"] += 1
    return rows[:-1]


def require_new_votes(rows: pl.DataFrame, layout: Wide, collector: VoteCollector) -> None:
    """Files with the same columns and items are not batches of one wide table."""
    if not (collector.several_files and layout.item) or collector.options.duplicates is not None:
        return
    items, earlier = (
        set(key_of(rows, layout.item)),
        collector.memory.setdefault(("items of", *layout.annotators), set()),
    )
    if len(items & earlier) >= len(items) / 2:
        raise InputError(
            f"another file has the same items and columns ({listed(layout.annotators, 6)}), so each file may be an "
            "annotator and each column a question. If they are repeats, say so with --duplicates last."
        )
    earlier |= items


def read_grid(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Wide | Survey | Counts) -> None:
    if isinstance(layout, Counts):
        return _read_counts(sheet, collector, rows, layout)
    return (
        _read_wide(sheet, collector, rows, layout)
        if isinstance(layout, Wide)
        else _read_survey(sheet, collector, rows, layout)
    )


def _require_names(sheet: Sheet, columns: list[str]) -> None:
    for name in columns:
        if name.rstrip("*") in set(sheet.names) - {name} or name == f"column {sheet.names.index(name) + 1}":
            raise InputError(
                f"column {sheet.names.index(name) + 1} holds labels, but its name is empty or repeats another. "
                "Give each column its own name, or pass --format mace if there is no header."
            )


def _read_wide(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Wide) -> None:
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
    if collector.options.multiple is None:
        require_single_values(sheet, rows, annotators)
    if layout.tally is not None:
        rows = rows[repeated_rows(np.asarray(as_counts(rows[layout.tally])))]
    add_grid(sheet, collector, _without_total(rows, item, collector), item, annotators, layout.question)


def _filled_cells(rows: pl.DataFrame, columns: list[str], collector: VoteCollector) -> pl.DataFrame:
    """Row by row: each filled cell's row ("at"), column and label. In a selection, an empty cell is an answer."""
    position, schema = (
        pl.int_range(len(rows), eager=True),
        {"at": pl.Int64(), "column": pl.String(), "label": pl.String()},
    )
    parts = [pl.DataFrame(schema=schema)]
    for name in columns:
        if (filled := rows[name].is_not_null() | (collector.options.multiple is not None)).any():
            parts.append(
                pl.DataFrame(
                    {"at": position.filter(filled), "column": name, "label": rows[name].filter(filled)}, schema
                )
            )
    return pl.concat(parts).sort("at", maintain_order=True)


def _label_type(sheet: Sheet, columns: list[str]) -> pl.DataType:
    types = {sheet.types.get(name, pl.String()) for name in columns}
    return types.pop() if len(types) == 1 else pl.String()


def _with_every_item(
    sheet: Sheet,
    collector: VoteCollector,
    rows: pl.DataFrame,
    item: tuple[str, ...],
    votes: pl.DataFrame,
    question: str | None = None,
) -> pl.DataFrame:
    """An item with no votes still exists."""
    every_row = pl.DataFrame({"at": pl.int_range(len(rows), eager=True), REASON: NO_ROW})
    votes = pl.concat([every_row, votes], how="diagonal").sort("at", maintain_order=True)
    items = _row_ids(sheet, rows, item, collector)
    add_kept(sheet, collector, items, rows)
    votes = votes.with_columns(items.gather(votes["at"]).alias("item"))
    return _with_places(votes, rows, question).drop("at")


def _with_places(votes: pl.DataFrame, rows: pl.DataFrame, question: str | None) -> pl.DataFrame:
    votes = votes.with_columns(rows[ROW].gather(votes["at"]))
    return votes if question is None else votes.with_columns(rows[question].gather(votes["at"]).alias(QUESTION))


def add_grid(
    sheet: Sheet,
    collector: VoteCollector,
    rows: pl.DataFrame,
    item: tuple[str, ...],
    annotators: list[str],
    question: str | None = None,
) -> None:
    """Add the filled cells of a column per annotator."""
    collector.floats_are_whole, collector.where = True, "the table"
    rows = with_questions(rows, question, collector)
    cells = _filled_cells(rows, annotators, collector).rename({"column": "annotator"})
    votes = _with_every_item(sheet, collector, rows, item, cells, question)
    types = {
        "item": sheet.types.get(item[0] if len(item) == 1 else "", pl.String()),
        "label": _label_type(sheet, annotators),
    }
    collector.add(votes, f"{sheet.source.name}: {sheet.unit}", types)


def _read_survey(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Survey) -> None:
    _require_names(sheet, layout.items)
    if collector.options.multiple is None:
        require_single_values(sheet, rows, layout.items)
    rows = with_questions(rows, layout.question, collector)
    collector.floats_are_whole, collector.where = True, "the table"
    collector.note(f"Read as a survey, with items {listed(layout.items, 6)}.")
    if layout.annotator is None:
        collector.note("There is no annotator column, so each row is an annotator of its own.")
        people = pl.int_range(1, len(rows) + 1, eager=True).cast(pl.String)
        people = f"{sheet.source.stem} " + people if collector.several_files else people
    else:
        people = rows[layout.annotator]
    cells = _filled_cells(rows, layout.items, collector).rename({"column": "item"})
    votes = _with_places(cells.with_columns(people.gather(cells["at"]).alias("annotator")), rows, layout.question)
    collector.add(votes, f"{sheet.source.name}: {sheet.unit}", {"label": _label_type(sheet, layout.items)})


def _read_counts(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Counts) -> None:
    rows = _without_total(rows, layout.item, collector)
    table = pick(rows, layout.classes).with_columns(pl.int_range(len(rows)).alias(ROW))
    counted = Votes.from_counts(table, item=ROW, classes=layout.classes or None)
    votes = pl.DataFrame({"at": counted.item.to_series(), "label": counted.label.to_text(), "annotator": "anonymous"})
    if collector.options.classes is None and not collector.several_files:
        in_order = counted.label.ids.take(counted.label.ids.natural_order()).text
        collector.options = replace(
            collector.options, classes=[name for name in in_order if name not in collector.options.missing]
        )
        collector.classes_are_headers = True
    collector.add(_with_every_item(sheet, collector, rows, layout.item, votes), f"{sheet.source.name}: {sheet.unit}")
