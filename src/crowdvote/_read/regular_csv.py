"""Polars' CSV parser, for text that it is sure to read as Python's strict one does, which is three times slower.

Polars checks neither stray quotes nor, when it skips columns, the width of rows. The check here works on masks with a
bit for each byte: with a regular expression or plain arrays, a large export took a tenth to a half longer to read.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._read.sheet import MAX_CELL, ROW

_ONE = np.uint64(1)
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


def _mask(codes: Array, mark: str) -> Array:
    packed = np.packbits(codes == ord(mark), bitorder="little")
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view("<u8")


def _after(mask: Array, *, start: bool = False) -> Array:
    """The bytes that follow those of the mask, and perhaps the very first."""
    moved: Array = mask << 1 | np.concatenate([np.array([start], np.uint64), mask[:-1] >> 63])
    return moved


def _inside(quotes: Array) -> Array:
    """From each opening quote up to its closing one."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    return inside


def _counts_before(mask: Array, places: Array) -> Array:
    words, below = places >> 6, (_ONE << (places & 63).astype(np.uint64)) - _ONE
    each = np.bitwise_count(mask)
    counts: Array = (np.cumsum(each, dtype=np.int64) - each)[words] + np.bitwise_count(mask[words] & below)
    return counts


def _blank_rows(cells: pl.DataFrame) -> pl.Series:
    blank = pl.repeat(True, len(cells), eager=True)
    for column in cells:
        if not (blank := blank & (column.str.strip_chars_start(_SPACES) == "")).any():
            break
    return blank


def read_regular(raw: bytes, separator: str, width: int, columns: dict[str, int], line: int) -> pl.DataFrame | None:
    """The columns at these places, and ROW for UTF-8 that starts on `line`, without blank rows.

    None leaves the text to Python's parser.
    """
    if not columns or len(raw) > MAX_CELL or separator == " " or not separator.isascii() or not raw.endswith(b"\n"):
        return None
    codes = np.frombuffer(raw, np.uint8)
    quotes, separators, returns, feeds = (_mask(codes, mark) for mark in ('"', separator, "\r", "\n"))
    inside = _inside(quotes)
    starts = _after((separators | feeds) & ~inside, start=True)
    closed = _after(quotes & ~inside)
    strays = quotes & inside & ~(starts | closed) | closed & ~(quotes | separators | returns | feeds)
    if inside[-1] >> 63 or strays.any() or (_after(returns) & ~feeds).any():
        return None
    line_ends = np.flatnonzero(codes == ord("\n"))
    last_lines = np.flatnonzero(_counts_before(quotes, line_ends) % 2 == 0)
    if np.diff(_counts_before(separators & ~inside, line_ends[last_lines]), prepend=0).max() >= width:
        return None
    text = (separator.join(f'"{place}"' for place in range(width)) + "\n").encode() + raw

    def read(places: Iterable[int]) -> pl.DataFrame:
        return pl.read_csv(text, separator=separator, columns=sorted(set(places)), infer_schema=False).fill_null("")

    try:
        cells = read(columns.values())
    except pl.exceptions.PolarsError:
        return None
    is_indented = quotes.any() and any(column.str.starts_with(" ").any() for column in cells)
    if len(cells) != len(last_lines) or (is_indented and (starts & _mask(codes, " ")).any()):
        return None  # spaces count inside quotes, but not before a bare cell
    lines = pl.Series(line + np.concatenate([[0], last_lines[:-1] + 1]), dtype=pl.Int64)
    batch = pl.DataFrame({name: cells[str(place)] for name, place in columns.items()} | {ROW: lines})
    return batch.filter(~_blank_rows(read(range(width)))) if _blank_rows(cells).any() else batch
