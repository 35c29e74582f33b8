"""Plain tables: long, wide, counts, or a file per annotator."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._io.collector import NO_ROW, REASON, VoteCollector
from crowdvote._io.sheet import ROW, Sheet, pick
from crowdvote._tables.columns import ROLES, TOTALS, plain, role_of
from crowdvote._tables.layout import LAYOUTS, Counts, Grid, find_layout
from crowdvote._tables.wide import Wide
from crowdvote._votes.votes import Votes


def read_plain(sheet: Sheet, collector: VoteCollector) -> None:
    stated = collector.options.format if collector.options.format in LAYOUTS else None
    collector.note(*sheet.notes)

    @cache
    def rows() -> pl.DataFrame:
        whole = sheet.whole() if stated == "counts" else _without_repeated_headers(sheet.whole(), collector)
        if not len(whole):
            raise InputError(f"there are no rows under the header ({listed(sheet.names)}). Export it again.")
        return whole

    grid = Grid(sheet.names, lambda: pick(rows(), sheet.names), is_one_annotators=collector.several_files)
    layout = find_layout(grid, collector.options.columns, stated)
    if isinstance(layout, Counts):
        return _read_counts(sheet, collector, rows(), layout)
    if isinstance(layout, Wide):
        return _read_wide(sheet, collector, rows(), layout)
    has_annotators = "annotator" in layout.columns
    if collector.memory.setdefault("has annotators", has_annotators) != has_annotators:
        raise InputError(
            "some of the files have an annotator column and some do not, so one may be gold or a result. "
            "Name only the files of votes."
        )
    return read_long(sheet, collector, layout.columns)


def annotator_of_file(stem: str, collector: VoteCollector) -> str:
    if ("annotator", stem) in collector.seen:
        raise InputError(
            f"another file is also called {quoted(stem)}, and here the name is the annotator. "
            "Rename one, or add an annotator column."
        )
    collector.seen.add(("annotator", stem))
    collector.note("Took each file's name as its annotator.")
    return stem


def require_single_values(sheet: Sheet, rows: pl.DataFrame, names: list[str]) -> None:
    for name in sheet.nested.intersection(names):
        if len(several := rows[name].str.contains(r"^[\[{]").arg_true()):
            raise InputError(
                f"{sheet.unit} {rows[ROW][several[0]]} has several values in {quoted(name)}: "
                f"{quoted(rows[name][several[0]])}. A vote is one label; split it into yes-or-no questions."
            )


def long_batches(sheet: Sheet, collector: VoteCollector, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
    """The columns under their roles' names, without the header rows of files that were joined end to end."""
    for batch in sheet.batches(list(columns.values())):
        require_single_values(sheet, batch, list(columns.values()))
        rows = pl.DataFrame({role: batch[name] for role, name in columns.items()} | {ROW: batch[ROW]})
        is_header = rows.select(
            pl.all_horizontal(pl.col(role).str.strip_chars(" \t\ufeff") == name for role, name in columns.items())
        ).to_series()
        if sheet.unit != "record" and is_header.any():
            collector.dropped["repeated header"] += int(is_header.sum())
            rows = rows.filter(~is_header.fill_null(False))
        yield rows


def read_long(sheet: Sheet, collector: VoteCollector, columns: dict[str, str]) -> None:
    """A row per vote. Without an annotator column, the file's name is the annotator."""
    collector.where = f"column {quoted(columns['label'])}"
    if gold := [name for name in sheet.names if role_of(name) == "gold" and name not in columns.values()]:
        collector.note(f"Did not use column {listed(gold)}. To use it as gold, also pass the file as --gold.")
    if any(role != name.lower() for role, name in columns.items()) and len(sheet.names) > len(columns):
        collector.note("Took " + ", ".join(f"{quoted(name)} as the {role}" for role, name in columns.items()) + ".")
    named = {} if "annotator" in columns else {"annotator": pl.lit(annotator_of_file(sheet.source.stem, collector))}
    types = {role: sheet.types[name] for role, name in columns.items() if name in sheet.types}
    for rows in long_batches(sheet, collector, columns):
        if named and len(sheet.names) > 2 and rows["item"].n_unique() < 0.6 * rows["item"].count():
            raise InputError(
                f"its items repeat, so it is not one annotator's file. Give --annotator one of {listed(sheet.names)}."
            )
        collector.add(rows.with_columns(**named), f"{sheet.source.name}: {sheet.unit}", types)


def _row_ids(rows: pl.DataFrame, item: str | None, collector: VoteCollector) -> pl.Series:
    if item is not None:
        return rows[item]
    if collector.several_files:
        raise InputError("it has no item column, so its rows cannot be matched with other files. Name one with --item.")
    collector.note("There is no item column, so the items are numbered from 1.")
    return pl.int_range(1, len(rows) + 1, eager=True).cast(pl.String)


def _without_repeated_headers(rows: pl.DataFrame, collector: VoteCollector) -> pl.DataFrame:
    same = [
        rows[name].str.strip_chars(" \t\ufeff").eq_missing(name).to_numpy()
        for name in rows.columns
        if name != ROW and rows[name].count()
    ]
    is_header = np.all(same, axis=0) if same else np.zeros(len(rows), bool)
    if is_header.any():
        collector.dropped["repeated header"] += int(is_header.sum())
    return rows.filter(~is_header)


def _without_total(rows: pl.DataFrame, item: str | None, collector: VoteCollector) -> pl.DataFrame:
    """A spreadsheet's last row of sums is no item."""
    if item is None or len(rows) < 3 or plain(rows[item][-1] or "") not in TOTALS:
        return rows
    collector.dropped[f"closing row {quoted(rows[item][-1])}"] += 1
    return rows[:-1]


def _read_wide(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Wide) -> None:
    cells, item, annotators, certain = pick(rows, sheet.names), layout.item, layout.annotators, layout.certain
    if layout.ignored:
        collector.note(f"Not read as annotators: {listed(layout.ignored)}. To choose, pass --annotator A,B.")
    if not certain and role_of(item or "item") is None and item != "column 1":
        labels = set(pl.concat(cells[name].rename("") for name in annotators).unique())
        if all(name.rstrip("*") in labels for name in annotators):
            raise InputError(
                f"its first row ({listed(sheet.names, 5)}) holds labels. Add a header, or pass --format wide."
            )
    for name in annotators:
        if name.rstrip("*") in set(sheet.names) - {name} or name == f"column {sheet.names.index(name) + 1}":
            raise InputError(
                f"column {sheet.names.index(name) + 1} holds labels, but its name is empty or repeats another. "
                "Give each annotator's column its own name, or pass --format mace if there is no header."
            )
    collector.note(f"Read as a wide table, with annotators {listed(annotators, 6)}.")
    if not certain and all(cells[name].str.contains(r"^\s*[0-9]+\s*$").all() for name in annotators):
        collector.note("If its numbers are counts of votes and not labels, pass --format counts.")
    require_single_values(sheet, rows, annotators)
    add_grid(sheet, collector, _without_total(rows, item, collector), item, annotators)


def add_grid(
    sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, item: str | None, annotators: list[str]
) -> None:
    """Add the filled cells of a column per annotator, row by row."""
    collector.floats_are_whole, collector.where = True, "the table"
    position = pl.int_range(len(rows), eager=True)
    schema = {"at": pl.Int64(), "annotator": pl.String(), "label": pl.String(), REASON: pl.String()}
    parts = [pl.DataFrame({"at": position, "annotator": None, "label": None, REASON: NO_ROW}, schema=schema)]
    for name in annotators:
        filled = rows[name].is_not_null()
        if filled.any():
            cells = {
                "at": position.filter(filled),
                "annotator": name,
                "label": rows[name].filter(filled),
                REASON: None,
            }
            parts.append(pl.DataFrame(cells, schema=schema))
    votes = pl.concat(parts).sort("at", maintain_order=True)
    votes = votes.with_columns(
        _row_ids(rows, item, collector).gather(votes["at"]).alias("item"), rows[ROW].gather(votes["at"])
    )
    label_types = {sheet.types.get(name, pl.String()) for name in annotators}
    types = {"item": sheet.types.get(item or "", pl.String())}
    types["label"] = label_types.pop() if len(label_types) == 1 else pl.String()
    collector.add(votes, f"{sheet.source.name}: {sheet.unit}", types)


def _read_counts(sheet: Sheet, collector: VoteCollector, rows: pl.DataFrame, layout: Counts) -> None:
    item, names = layout.item, layout.classes
    rows = _without_total(rows, item, collector)
    table = pick(rows, names).with_columns(pl.int_range(len(rows)).alias(ROW))
    counted = Votes.from_counts(table, item=ROW)
    every_row = pl.DataFrame({"at": pl.int_range(len(rows), eager=True), REASON: NO_ROW})
    votes = pl.DataFrame({"at": counted.item.to_series(), "label": counted.label.to_text(), "annotator": "anonymous"})
    votes = pl.concat([every_row, votes], how="diagonal")
    votes = votes.with_columns(
        _row_ids(rows, item, collector).gather(votes["at"]).alias("item"), rows[ROW].gather(votes["at"])
    )
    collector.anonymous = True
    if collector.options.classes is None and not collector.several_files:
        classes = [name for name in counted.label.ids.text if name not in collector.options.missing]
        collector.options = replace(collector.options, classes=classes)
        collector.classes_are_headers = True
    collector.add(votes.select(*ROLES, ROW, REASON), f"{sheet.source.name}: {sheet.unit}")
