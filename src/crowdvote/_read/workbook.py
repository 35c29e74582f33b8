"""xlsx workbooks."""

import io
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from crowdvote._core.errors import InputError, OutputError, listed, quoted
from crowdvote._read.sheet import ROW, Sheet, column_names, find_header, pick, title_note
from crowdvote._read.source import DAMAGED_ARCHIVE, Source
from crowdvote._read.worksheet import as_written, column_number
from crowdvote._votes.tables.options import ReadOptions

MAX_SHEET_CELLS = 100_000_000
_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r=["\']([A-Z]{1,3})([0-9]{1,9})["\']')
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767


def _check_extent(source: Source) -> None:
    """The parser allocates the whole rectangle, so one far-off cell could take all the memory."""
    with zipfile.ZipFile(source.path) as archive:
        for name in archive.namelist():
            rows = columns = 0
            with archive.open(name) as part:
                while chunk := part.read(2**22) + part.readline(256):
                    if found := _CELL.findall(chunk):
                        letters, numbers = zip(*found, strict=True)
                        rows = max(rows, *map(int, set(numbers)))
                        columns = max(columns, *map(column_number, set(letters)))
            if rows * columns > MAX_SHEET_CELLS:
                raise InputError(
                    f"a sheet spans {rows:,} rows and {columns:,} columns, and the limit is "
                    f"{MAX_SHEET_CELLS:,} cells. Delete the stray cells, or save it as CSV.",
                    code="limit",
                )


def _load(source: Source, wanted: str | None) -> dict[str, pl.DataFrame]:
    """The wanted sheet, or else the visible ones."""
    import fastexcel

    if source.sheet is None:  # or else it has been checked
        _check_extent(source)
    book = fastexcel.read_excel(source.path.read_bytes())
    if wanted is not None and wanted not in book.sheet_names:
        raise InputError(f"there is no sheet {quoted(wanted)}. Give --sheet one of {listed(book.sheet_names)}.")
    names = book.sheet_names if wanted is None else [wanted]
    sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
    return {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible" or wanted is not None}


@contextmanager
def _damage_named() -> Iterator[None]:
    import fastexcel

    try:
        yield
    except (fastexcel.FastExcelError, OSError, LookupError, SyntaxError, *DAMAGED_ARCHIVE) as error:
        raise InputError(f"the workbook is damaged ({str(error).splitlines()[0]}). Save it again.") from None


@_damage_named()
def sheets_of(source: Source, wanted: str | None) -> list[Source]:
    """A source for each sheet that is not empty."""
    names = [name for name, grid in _load(source, wanted).items() if grid.height]
    return [replace(source, name=f"{source.name}, sheet {quoted(name)}", sheet=name) for name in names] or [source]


@_damage_named()
def _only_table(source: Source, wanted: str | None) -> pl.DataFrame:
    grids = _load(source, wanted)
    tables = {name: grid for name, grid in grids.items() if grid.height > 1 and grid.width > 1}
    if len(tables) > 1:
        raise InputError(
            f"the workbook has several sheets: {listed(tables)}. Choose one with --sheet, "
            "or pass --annotator @sheet if each is an annotator's."
        )
    name = next(iter(tables), max(grids, key=lambda name: len(grids[name]), default=None))
    return pl.DataFrame() if name is None else as_written(grids[name], source, name)


def open_workbook(source: Source, options: ReadOptions) -> Sheet:
    grid = _only_table(source, source.sheet or options.sheet)
    rows = [[cell or "" for cell in row] for row in grid.head(200).iter_rows()]
    at = find_header(rows, options.columns)
    at, header = (-1, [str(place + 1) for place in range(grid.width)]) if options.no_header else (at, rows[at])
    grid.columns = names = column_names(header)
    occupied = pl.any_horizontal(pl.exclude(ROW).str.strip_chars() != "") | options.by_row
    body = grid.with_columns(pl.int_range(1, len(grid) + 1).alias(ROW)).slice(at + 1).filter(occupied)

    def scan(columns: list[str]) -> Iterator[pl.DataFrame]:
        yield pick(body, [*columns, ROW])

    return Sheet(source, names, scan, "row", notes=title_note(rows[: max(at, 0)], "row", at + 1))


def write_workbook(table: pl.DataFrame, path: Path, name: str) -> None:
    """Text is always written as text, so a label that starts with = is no formula."""
    import xlsxwriter

    too_long = any(column.str.len_chars().gt(_LONGEST_CELL).any() for column in table if column.dtype == pl.String)
    if table.height > _MOST_ROWS or table.width > _MOST_COLUMNS or too_long:
        raise OutputError(
            f"{name}: a sheet holds {_MOST_ROWS:,} rows, {_MOST_COLUMNS:,} columns and {_LONGEST_CELL:,} "
            "characters per cell, and this table needs more. Write CSV or Parquet."
        )
    # In memory, as XlsxWriter leaves its temporary files behind when a write fails.
    book = xlsxwriter.Workbook(packed := io.BytesIO(), {"in_memory": True})
    sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
    for place, column in enumerate(table):
        sheet.write_string(0, place, column.name, bold)
        # Excel keeps 15 digits of a number, which would change a long id.
        exact = column.dtype.is_float() or (column.dtype.is_integer() and column.abs().lt(10**15).all())
        is_text = not exact and column.dtype != pl.Boolean
        for row, value in enumerate(column.cast(pl.String) if is_text else column, 1):
            if value is None:
                continue
            if is_text and value.startswith("<r>"):  # XlsxWriter would take it for its own rich text
                sheet.write_rich_string(row, place, value[0], value[1], value[2:])
            elif isinstance(value, float) and not math.isfinite(value):  # a sheet has no such numbers
                sheet.write_string(row, place, str(value))
            else:
                (sheet.write_string if is_text else sheet.write)(row, place, value)
    sheet.freeze_panes(1, 0)
    sheet.autofit()
    book.close()
    path.write_bytes(packed.getbuffer())
