"""A table in a file, whatever the format: a header, and its rows as text in batches."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from crowdvote._core.errors import InputError, quoted
from crowdvote._core.progress import report_progress
from crowdvote._read.source import Source
from crowdvote._votes.tables.cells import pick as pick
from crowdvote._votes.tables.columns import NamedColumns, named_column, plain, role_of

ROW = "\0row"  # where each row is in its file; no text file's header can hold this name
MAX_CELL = 2**24  # characters
_TITLE_ROWS = 30
EMPTY_LIST = " \t "  # a cell that is blank, unless a vote is a list


@dataclass
class Sheet:
    source: Source
    names: list[str]
    scan: Callable[[list[str]], Iterator[pl.DataFrame]]  # the named columns and ROW
    unit: str = "line"
    types: dict[str, pl.DataType] = field(default_factory=dict)  # of columns that were not text
    notes: list[str] = field(default_factory=list)
    nested: set[str] = field(default_factory=set)  # columns whose cells are JSON for several values
    without_header: "Callable[[], Sheet] | None" = None
    keys: str | None = None  # the column that holds the keys of a JSON object
    has_decimal_commas: bool = False  # as a spreadsheet that puts semicolons between cells has
    position: int = 0  # the last row that `rows` gave

    def batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Text columns and ROW, with null for a blank cell."""
        names = list(dict.fromkeys(names))
        for batch in self.scan(names):
            for name in names if batch.estimated_size() > MAX_CELL else ():
                if batch[name].str.len_bytes().gt(MAX_CELL).any():
                    raise too_long(f"{self.unit} {batch[ROW][batch[name].str.len_bytes().arg_max() or 0]}")
            cells = pl.nth(range(len(names)))
            yield batch.with_columns(pl.when(cells.str.strip_chars() != "").then(cells))

    def head(self, rows: int) -> pl.DataFrame:
        """At least the first batch, cut to that many rows."""
        first = (batch for batch in self.batches(self.names) if len(batch))
        return next(first, pl.DataFrame(schema=dict.fromkeys(self.names, pl.String()) | {ROW: pl.Int64()})).head(rows)

    def with_constants(self, constants: dict[str, str]) -> "Sheet":
        """With further columns, such as those that a file's folders name."""
        sheet = self
        for name, value in constants.items():
            if name not in self.names:
                sheet = sheet.with_column(name, self.names[:1], partial(_constant, value))
        return sheet

    def with_column(self, name: str, parts: list[str], make: Callable[[pl.DataFrame], pl.Series]) -> "Sheet":
        """With a further column, which is made from a batch that has the `parts`."""

        def scan(names: list[str]) -> Iterator[pl.DataFrame]:
            if name not in names:
                return self.scan(names)
            batches = self.batches([*(other for other in names if other != name), *parts])
            return (pick(batch.with_columns(make(batch).alias(name)), [*names, ROW]) for batch in batches)

        return replace(self, names=[*self.names, name], scan=scan)

    def whole(self, names: Sequence[str] | None = None) -> pl.DataFrame:
        names = list(dict.fromkeys(self.names if names is None else names))
        schema = dict.fromkeys(names, pl.String()) | {ROW: pl.Int64()}
        return pl.concat([pl.DataFrame(schema=schema), *self.batches(names)])

    def rows(self) -> Iterator[tuple[str, dict[Any, Any]]]:
        """Each row's place, and its cells by column name."""
        for batch in self.batches(self.names):
            for row in batch.iter_rows(named=True):
                self.position = row.pop(ROW)
                yield f"{self.unit} {self.position}", row
            report_progress("Reading", self.position)

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {plain(name): name for name in reversed(self.names)}

    def column(self, name: str) -> str | None:
        """The column with this name, in any letter case or spacing."""
        return name if name in self.names else self._by_spelling.get(plain(name))

    def require(self, name: str, option: str | None = None) -> str:
        if option is not None:
            return named_column(self.names, name, option)
        if (found := self.column(name)) is None:
            raise InputError(f"the header has no column {quoted(name)}. Export it again with all columns.")
        return found

    def has(self, *names: str) -> bool:
        return all(map(self.column, names))

    def prefixed(self, prefix: str) -> dict[str, str]:
        """The columns that start with `prefix`, by the rest of their names."""
        return {name[len(prefix) :]: name for name in self.names if name.lower().startswith(prefix.lower())}


def _constant(value: str, rows: pl.DataFrame) -> pl.Series:
    return pl.repeat(value, len(rows), eager=True)


def joined_key(row: dict[str, Any], names: Sequence[str]) -> str | None:
    """One id from the cells of one or more columns."""
    cells = [row[name] for name in names]
    if len(cells) == 1 or not any(cells):
        return next(iter(cells), None)
    return json.dumps([(cell or "").strip() for cell in cells], ensure_ascii=False)


def require_single_values(sheet: Sheet, rows: pl.DataFrame, names: list[str]) -> None:
    for name in sheet.nested.intersection(names):
        if len(several := rows[name].str.contains(r"^[\[{]").arg_true()):
            raise InputError(
                f"{sheet.unit} {rows[ROW][several[0]]} has several values in {quoted(name)}: "
                f"{quoted(rows[name][several[0]])}. A vote is one label; split it into yes-or-no questions.",
                code="several-labels",
            )


def too_long(place: str) -> InputError:
    return InputError(
        f"{place} has a cell of more than {MAX_CELL:,} characters, which is the limit. "
        "Look for a quote that is never closed, or remove the column.",
        code="limit",
    )


def count_roles(cells: Sequence[str], chosen: NamedColumns) -> int:
    """How many of item, annotator, label and gold a row names, if it were the header."""
    named = {plain(part): role for role, name in vars(chosen).items() if name for part in (name, *name.split(","))}
    return len({named.get(plain(cell)) or role_of(cell) for cell in cells if len(cell) < 200} - {None})


def find_header(rows: Sequence[Sequence[str]], chosen: NamedColumns) -> int:
    """The position of the header among the first rows. Titles and blank rows may stand above it."""
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in rows]
    occupied = [places for places in filled if places]
    if not occupied:
        raise InputError("the file is empty. Export it again.")
    used = sorted(set().union(*occupied))
    usual = {place for place in used[1:] if 2 * sum(place in places for places in occupied) > len(occupied)}
    for position, places in enumerate(filled[:_TITLE_ROWS]):
        spans_table = len(places) >= max(2, 0.6 * len(used)) and usual <= places
        if spans_table or count_roles(rows[position], chosen) >= 2:
            following = rows[position + 1 : position + 4]
            is_banner = count_roles(rows[position], chosen) == 0 and any(
                count_roles(row, chosen) >= 2 for row in following
            )
            if not is_banner:
                return position
    return next((at for at, places in enumerate(filled) if len(places) > 1), filled.index(occupied[0]))


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct names. A repeated one gains a "*", which still makes it a rival of the first."""
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = cell.strip().lstrip("\ufeff") or f"column {place}"
        while name in names:
            name += "*"
        names[name] = None
    return list(names)


def title_note(rows_above: Sequence[Sequence[str]], unit: str, header_at: int) -> list[str]:
    has_text = any(cell.strip() for row in rows_above for cell in row)
    return [f"Took {unit} {header_at} as the header, and skipped the text above it."] if has_text else []
