"""Polars' CSV parser, for text that it is sure to read just as Python's strict one does.

The check works on masks with a bit for each byte, 64 to a word.
"""

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._io.options import MAX_CELL
from crowdvote._io.sheet import ROW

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


def _has_blank_row(cells: pl.DataFrame) -> bool:
    for name in cells.columns:
        if not (is_blank := cells[name].str.strip_chars_start(_SPACES) == "").any():
            return False
        cells = cells.filter(is_blank)
    return True


def read_quoted(raw: bytes, separator: str, width: int, columns: dict[str, int], line: int) -> pl.DataFrame | None:
    """The columns at these places, and ROW for UTF-8 that starts on `line`. None leaves it to Python's parser."""
    if not columns or len(raw) > MAX_CELL or separator not in "\t,;|" or not raw.endswith(b"\n"):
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
    header = separator.join(map(str, range(width))).encode() + b"\n"
    try:
        places = sorted(set(columns.values()))
        cells = pl.read_csv(header + raw, separator=separator, columns=places, infer_schema=False).fill_null("")
    except pl.exceptions.PolarsError:
        return None
    if len(cells) != len(last_lines) or _has_blank_row(cells):  # only the other columns show whether it is all blank
        return None
    if any(column.str.starts_with(" ").any() for column in cells) and (starts & _mask(codes, " ")).any():
        return None  # spaces count inside quotes, but not before a bare cell
    lines = pl.Series(line + np.concatenate([[0], last_lines[:-1] + 1]), dtype=pl.Int64)
    return pl.DataFrame({name: cells[str(place)] for name, place in columns.items()} | {ROW: lines})
