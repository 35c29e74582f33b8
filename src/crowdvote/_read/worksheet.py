"""What a sheet's XML says and its parser drops: merged cells, errors, and the last digits of long numbers."""

import re
import zipfile
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import polars as pl

from crowdvote._core.errors import counted, warn
from crowdvote._read.source import Source

_PLACE = rb"([A-Z]{1,3})([0-9]{1,7})"
_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?r=["\']([A-Z]{1,3})[0-9]+["\'][^>]*(?<!/)>\s*<(?!/)')
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell [^>]*?ref=["\']' + _PLACE + b":" + _PLACE)
_NO_VALUE = re.compile(  # an error such as #N/A, or a formula that no spreadsheet has worked out
    rb'<(?:\w+:)?c (?=[^>]*?r=["\']([A-Z]{1,3}[0-9]{1,7}))(?:[^>]*t=["\']e["\']'
    rb'|(?![^>]*t=["\']str)[^>]*><(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?'
    rb"(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></(?:\w+:)?v>)?</(?:\w+:)?c>)"
)
_LONG_NUMBER = re.compile(
    rb'<(?:\w+:)?c (?![^>]*t=["\'][^n])[^>]*?r=["\']'
    + _PLACE
    + rb'["\'][^>]*>(?:<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?)?'
    rb"<(?:\w+:)?v>(-?[0-9]{16,}|-?[0-9]*\.[0-9]{10,}(?:[eE][-+]?[0-9]+)?|-?[0-9.]+[eE]-[0-9]+)<"
)


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _xml_of(path: Path, name: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        sheets, links = (
            ElementTree.fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        sheet = next(entry for entry in sheets.iterfind(".//{*}sheet") if entry.get("name") == name)
        link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
        target = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
        return archive.read(str(PurePosixPath("/xl", target)).lstrip("/"))


def as_written(grid: pl.DataFrame, source: Source, name: str) -> pl.DataFrame:
    """The `grid` with long numbers in full, and a cell that is merged downwards in each of its rows."""
    xml = _xml_of(source.path, name)
    if blanks := _NO_VALUE.findall(xml):
        warn(
            f"{source.name}: read {counted(len(blanks), 'cell')} with an error or an uncalculated formula as empty, "
            f"starting at {blanks[0].decode()}. Correct the workbook in a spreadsheet and save it."
        )
    numbers, merges = _LONG_NUMBER.findall(xml), _MERGED.findall(xml)
    if not (numbers or merges):
        return grid
    first_column = min(map(column_number, set(_FILLED.findall(xml))), default=1)  # the parser starts there
    columns = [column.to_list() for column in grid]

    def cell(letters: bytes, number: bytes) -> tuple[list[str | None], int]:
        place, row = column_number(letters) - first_column, int(number) - 1
        return (columns[place], row) if 0 <= place < len(columns) and 0 <= row < len(grid) else ([None], 0)

    for letters, number, digits in numbers:
        column, row = cell(letters, number)
        if re.fullmatch(r"-?[0-9.]+", column[row] or ""):  # and not a date
            column[row] = digits.decode() if digits.lstrip(b"-").isdigit() else f"{float(digits):.15g}"
    for letters, top, _, bottom in merges:
        column, row = cell(letters, top)
        last = min(int(bottom), len(column))
        column[row:last] = [column[row]] * (last - row)
    return pl.DataFrame(dict(zip(grid.columns, columns, strict=True)), schema=grid.schema)
