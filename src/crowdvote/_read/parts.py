"""Tables with a row per mark, in files and in memory, as tables with a column of labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from crowdvote._core.errors import InputError, quoted, warn
from crowdvote._read.sheet import EMPTY_LIST, ROW, Sheet, pick
from crowdvote._votes.gold import Gold
from crowdvote._votes.gold_design import DrawnGold
from crowdvote._votes.job import questions_of
from crowdvote._votes.job_gold import GoldFiles, GoldTable
from crowdvote._votes.kind import OfAKind, kind_of
from crowdvote._votes.tables.columns import find_column, named_columns, role_of
from crowdvote._votes.tables.frames import Table, as_json, library_of
from crowdvote._votes.tables.guess import FIRST_ROWS
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.parts import PartColumns


def _with_whole_lists(sheet: Sheet) -> Sheet:
    """A list in a cell is one vote, even if it is empty."""

    def scan(names: list[str]) -> Iterator[pl.DataFrame]:
        return (batch.with_columns(pl.col(pl.String).replace(EMPTY_LIST, "[]")) for batch in sheet.scan(names))

    return replace(sheet, scan=scan, nested=set())


def sheet_in_parts(sheet: Sheet, kinds: Iterable[OfAKind], label: str | None, role: str = "label") -> Sheet:
    if (found := PartColumns.find(sheet.names, kinds, label, role)) is None:
        return _with_whole_lists(sheet) if any(kind_of(one).edges for one in kinds) else sheet
    are_numbers = sheet.types.get(found.label, pl.String()).is_numeric()

    def with_parts(batch: pl.DataFrame) -> pl.DataFrame:
        cells = pick(batch, found.sources)
        if sheet.has_decimal_commas:
            cells = cells.with_columns(pl.exclude(found.label).str.replace(",", ".", literal=True))
        is_header = batch[found.sources[0]].eq_missing(found.sources[0])  # of files that were joined
        parts = found.make(cells, are_numbers).set(is_header, found.label)
        return batch.with_columns(parts.alias(found.label))

    def scan(names: list[str]) -> Iterator[pl.DataFrame]:
        if found.label not in names:
            return sheet.scan(names)
        batches = sheet.batches([*(name for name in names if name != found.label), *found.sources])
        return (pick(with_parts(batch), [*names, ROW]) for batch in batches)

    types = {name: dtype for name, dtype in sheet.types.items() if name != found.label}
    return replace(sheet, names=found.rest, scan=scan, types=types, without_header=None)


def table_in_parts(table: Table, kinds: Iterable[OfAKind], label: str | None, role: str = "label") -> Table:
    if (found := PartColumns.find(table.names, kinds, label, role)) is None:
        return table
    columns = {name: table.coded_or_json(name) for name in found.sources}
    are_numbers = found.label in columns and columns[found.label].ids.values.dtype.is_numeric()
    parts = found.make(pl.DataFrame({name: column.to_text() for name, column in columns.items()}), are_numbers)
    return table.with_column(found.label, parts).only(found.rest)


def _item_among(names: Sequence[str], options: ReadOptions) -> list[str]:
    with suppress(InputError):  # the layout's own search says what is wrong
        if options.item:
            return named_columns(names, options.item, "--item")
        rest = [name for name in names if name.lower() not in kind_of(options).context]
        return list(filter(None, [find_column(rest, "item") or find_column(names, "item")]))
    return []


def _label_in(rows: pl.DataFrame, options: ReadOptions) -> str | None:
    """The column of marks, or of their labels, under a name that is not usual for a class."""
    if options.is_job or "label" in map(role_of, rows.columns):
        return None
    if parts := PartColumns.find(rows.columns, [options], None, "label"):
        return parts.label if parts.label in rows else None
    found = [column.name for column in rows if kind_of(options).recognises(column)]
    return found[0] if len(found) == 1 else None


def with_context(options: ReadOptions, table: Sheet | Table) -> ReadOptions:
    """Also keep the columns that the kind reads its votes against, such as the text that spans lie in."""
    if not (kind := kind_of(options)).context:
        return options
    rows = pick(table.head(FIRST_ROWS), table.names) if isinstance(table, Sheet) else table.at(slice(FIRST_ROWS)).text()
    item, keep = _item_among(table.names, options), list(options.keep)
    for name in table.names if item else ():
        if name.lower() in kind.context and name not in (*keep, *item) and kind.describes_item(name, rows):
            cells = pick(rows, [*item, name]).drop_nulls()
            if cells.n_unique() == cells.n_unique(item):
                keep.append(name)
            else:
                warn(f"Did not use column {quoted(name)}, as it differs between the rows of one item.")
    return replace(options, keep=tuple(keep), label=options.label or _label_in(rows, options))


def gold_in_parts(gold: Any, votes: Any, label: str | None) -> Any:
    """Gold in memory for votes that are lists: a table with a row per mark or per item, or each item's list."""
    kinds = [one for one in questions_of(votes).values() if kind_of(one).edges]
    if not kinds or gold is None or isinstance(gold, Gold | GoldFiles | GoldTable | DrawnGold):
        return gold
    if library_of(gold) == "pandas" and gold.ndim == 1:
        gold = gold.to_dict()
    if not isinstance(gold, Mapping) or any(role_of(name) == "item" for name in map(str, gold)):
        return table_in_parts(Table(gold), kinds, label, "gold").text()
    return {
        key: gold_in_parts(cell, votes, label) if key in questions_of(votes) else as_json(cell)
        for key, cell in gold.items()
    }
