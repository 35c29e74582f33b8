"""Files and gold with a row per mark, as tables with a column of labels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from crowdvote._read.sheet import EMPTY_LIST, ROW, Sheet, pick
from crowdvote._votes.gold import Gold
from crowdvote._votes.gold_design import DrawnGold
from crowdvote._votes.job import questions_of
from crowdvote._votes.job_gold import GoldFiles, GoldTable
from crowdvote._votes.kind import OfAKind, kind_of
from crowdvote._votes.tables.columns import role_of
from crowdvote._votes.tables.frames import Table, as_json, library_of
from crowdvote._votes.tables.parts import PartColumns, table_in_parts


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
