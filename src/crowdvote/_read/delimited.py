"""CSV, TSV and their like. Polars reads the regular rows. Python's parser reads the rest, and names their faults."""

import csv
import io
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from crowdvote._core.errors import InputError, counted, warn
from crowdvote._read.regular_csv import read_regular
from crowdvote._read.sheet import MAX_CELL, ROW, Sheet, column_names, count_roles, find_header, title_note, too_long
from crowdvote._read.source import Source
from crowdvote._votes.tables.columns import NamedColumns
from crowdvote._votes.tables.options import ReadOptions

_SEPARATORS = ",\t;|"
_FENCE = "```"
_PLAIN_QUOTES = "If the votes were written without quoting, pass --no-quotes."
_HEAD_ROWS = 200
_CHUNK = 2**23
_LINES_IN_A_CELL = 1000
_CELLS_PER_BATCH = 2**18
Row = tuple[int, list[str]]


def _parse(
    lines: Iterable[str], separator: str, lines_before: int, *, strict: bool = True, quotes: bool = True
) -> Iterator[Row]:
    """Each record's first line number and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=True, strict=strict, quotechar='"' if quotes else None
    )
    line = lines_before + 1
    try:
        for cells in reader:
            yield line, cells
            line = lines_before + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_long(f"line {line}") from None
        if "end of data" in str(error):
            raise InputError(
                f"line {line} opens a quote that never closes: the file is probably cut short. {_PLAIN_QUOTES}"
            ) from None
        raise InputError(
            f'line {line} has text after a closing quote. Write a quote inside a cell as "". {_PLAIN_QUOTES}'
        ) from None


def _find_separator(head: str, chosen: NamedColumns, quotes: bool) -> str:
    def fit(separator: str) -> tuple[bool, float, int]:
        rows: list[list[str]] = []
        with suppress(InputError):
            parsed = _parse(io.StringIO(head, newline=""), separator, 0, strict=False, quotes=quotes)
            rows = [cells for _, cells in islice(parsed, _HEAD_ROWS) if cells]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, count = max(widths.items(), key=lambda entry: (entry[1], entry[0]), default=(0, 0))
        return any(count_roles(cells, chosen) > 1 for cells in rows[:5]), count / max(len(rows), 1), width

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][2] else " " if fit(" ")[1] == 1 else ","


def _with_quotes_closed(chunk: str, stream: TextIO) -> tuple[bytes, int]:
    """The chunk as UTF-8, up to the end of a cell with several lines, if that is near, and its count of line feeds."""
    codes = np.frombuffer(raw := chunk.encode(), np.uint8)
    quotes, lines = (int(np.count_nonzero(codes == ord(mark))) for mark in '"\n')
    more: list[str] = []
    while quotes % 2 and len(more) < _LINES_IN_A_CELL and (line := stream.readline()):
        more.append(line)
        quotes += line.count('"')
    return raw + "".join(more).encode(), lines + len(more)


@dataclass(frozen=True)
class _Body:
    source: Source
    encoding: str
    separator: str
    lines_before: int
    names: list[str]
    least_width: int  # a last row that is narrower, and has no line end, was cut short
    keep_empty_rows: bool = False
    keep_empty_lines: bool = False  # which is how a file of one column has an empty row
    fenced: bool = False  # copied from Markdown, as a language model's answer often is
    quotes: bool = True

    def scan(self, wanted: list[str]) -> Iterator[pl.DataFrame]:
        places = {name: place for place, name in enumerate(self.names)}
        columns = {name: places[name] for name in wanted}
        line = self.lines_before
        with self.source.text(self.encoding) as stream:
            for _ in range(line):
                stream.readline()
            while chunk := stream.read(_CHUNK) + stream.readline():
                raw, lines = _with_quotes_closed(chunk, stream)
                is_odd = self.fenced or (not self.quotes and b'"' in raw)
                batch = None if is_odd else read_regular(raw, self.separator, len(self.names), columns, line + 1)
                if batch is None or (self.keep_empty_rows and len(batch) < lines):
                    rows, lines = yield from self._parse_chunk(raw.decode(), stream, line, columns)
                else:
                    rows = len(batch)
                    yield batch
                if rows < lines and self.quotes:
                    self._warn_of_swallowed_rows(raw, line)
                line += lines

    def _warn_of_swallowed_rows(self, raw: bytes, lines_before: int) -> None:
        """In a file written without quoting, two stray quotes make one cell of all the rows between them."""
        mark, gaps = self.separator.encode(), len(self.names) - 1
        if not gaps or any(text.count(mark) != gaps for text in io.BytesIO(raw) if text.strip()):
            return
        for line, cells in _parse(io.StringIO(raw.decode(), newline=""), self.separator, lines_before, strict=False):
            if any("\n" in cell and self.separator in cell for cell in cells):
                last = line + "".join(cells).count("\n")
                warn(
                    f"{self.source.name}: quotes join lines {line} to {last} into one row, though each looks like a "
                    f"row of its own. {_PLAIN_QUOTES}"
                )
                return

    def _parse_chunk(
        self, chunk: str, stream: TextIO, lines_before: int, columns: dict[str, int]
    ) -> Generator[pl.DataFrame, None, tuple[int, int]]:
        """Python's parser, up to the end of the chunk's last row. It returns how many rows and lines that was."""
        last_line, width, taken, lines = "", len(self.names), 0, io.StringIO(chunk, newline="")

        def remembered() -> Iterator[str]:
            nonlocal last_line, taken
            for last_line in chain(lines, iter(stream.readline, "")):
                taken += 1
                yield last_line

        def rows_of_chunk() -> Iterator[Row]:
            for row in _parse(remembered(), self.separator, lines_before, quotes=self.quotes):
                if last_line.strip(" \r\n") or self.keep_empty_lines:
                    yield row
                if lines.tell() == len(chunk):
                    return

        parsed, n_rows = rows_of_chunk(), 0
        if self.fenced:
            parsed = (row for row in parsed if row[1] != [_FENCE])
        while rows := list(islice(parsed, max(1, _CELLS_PER_BATCH // width))):
            n_rows += len(rows)
            line, cells = rows[-1]
            if not last_line.endswith(("\n", "\r")) and len(cells) < self.least_width and any(cells):
                raise InputError(
                    f"line {line} ends after {len(cells)} of {width} cells: the file is cut short. Export it again."
                )
            rows = [row for row in rows if any(map(str.strip, row[1])) or self.keep_empty_rows]
            for line, cells in rows:
                if len(cells) != width:
                    if any(map(str.strip, cells[width:])):
                        raise InputError(
                            f"line {line} has {counted(len(cells), 'cell')}, but the table has {width} columns. "
                            f"Put quotes round a cell that holds {self.separator!r}."
                        )
                    cells.extend([""] * (width - len(cells)))
            batch = {
                name: pl.Series([row[1][place] for row in rows], dtype=pl.String) for name, place in columns.items()
            }
            yield pl.DataFrame(batch | {ROW: pl.Series([row[0] for row in rows], dtype=pl.Int64)})
        return n_rows, taken


def open_delimited(source: Source, encoding: str, options: ReadOptions) -> Sheet:
    chosen, quotes = NamedColumns() if options.no_header else options.columns, not options.no_quotes
    with source.text(encoding) as stream:
        head = stream.read(2**16) + stream.readline(MAX_CELL)
        stream.seek(0)
        stated = re.match(r'"?sep=(.)"?[,;\t]*(\r\n|\r|\n)', head, re.I)
        if stated and stated[1] in '"\r':
            raise InputError(f"line 1 states {stated[1]!r} as the separator, which cannot be one. Remove the line.")
        separator, skipped = (stated[1], 1) if stated else (_find_separator(head, chosen, quotes), 0)
        rows = list(islice(_parse(islice(stream, skipped, None), separator, skipped, quotes=quotes), _HEAD_ROWS))
    cells = [row for _, row in rows]
    at = find_header(cells, chosen)
    names = column_names(cells[at])
    if not quotes and all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells[at]):
        raise InputError(f"every cell of line {rows[at][0]} is in quotes. Leave out --no-quotes.", code="unused-option")
    below = [len(row) for row in cells[at + 1 : -1] if any(row)]
    body_starts = rows[at + 1][0] - 1 if at + 1 < len(rows) else rows[at][0] + "".join(cells[at]).count("\n")
    fenced = any(row[0].startswith(_FENCE) for row in cells[:at] if row)
    body = _Body(
        source, encoding, separator, body_starts, names, min([len(names), *below]),
        options.by_row, options.by_row and max(map(len, cells)) == 1, fenced, quotes,
    )  # fmt: skip

    def without_header(keep_empty_rows: bool = True) -> Sheet:
        numbers = [str(place + 1) for place in range(max(map(len, cells)))]
        bare = replace(body, lines_before=skipped, names=numbers, keep_empty_rows=keep_empty_rows)
        return Sheet(source, numbers, bare.scan, has_decimal_commas=separator == ";")

    if options.no_header:
        return replace(without_header(options.by_row), without_header=without_header)
    notes = title_note(cells[:at], "line", rows[at][0])
    return Sheet(
        source, names, body.scan, notes=notes, without_header=without_header, has_decimal_commas=separator == ";"
    )
