"""Coding a column with very many distinct values, such as item ids, in time proportional to its length."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, chunks
from crowdvote._core.buckets import BUCKET_ROWS, Buckets
from crowdvote._core.threads import for_each, for_each_chunk, in_background, in_threads

_HALF = np.uint64(32)
_MOST_CONVERTED = 2**24  # rows that are kept in Polars from one pass to the next, at 16 bytes each


def code_by_hashing(column: Any) -> tuple[Any, pl.Series, Array]:
    """The distinct values in order of first appearance, null among them, as given and in Polars, and each row's place.

    `column` is a Polars series or an Arrow array. Converting a long one whole would double its memory.
    """
    converted: dict[int, pl.Series] = {}

    def in_polars(rows: slice) -> pl.Series:
        part = converted[rows.start] if rows.start in converted else pl.Series(column[rows])
        if rows.stop <= _MOST_CONVERTED:
            converted[rows.start] = part
        return part

    first_rows = _first_rows_by_hash(in_polars, len(column))
    values, given, codes = _numbered(column, first_rows)

    def differing(rows: slice) -> Array:
        differs = in_polars(rows).ne_missing(given.gather(codes[rows].view(np.uint32)))
        return np.asarray(differs.arg_true().to_numpy() + rows.start)

    # Different values can share a hash, so every row is compared with the value that it was given.
    strays = np.concatenate(list(in_threads(differing, chunks(len(codes)), len(codes))))
    if not len(strays):
        return values, given, codes
    is_stray = np.zeros(len(codes), bool)
    is_stray[strays] = True
    table = pl.DataFrame({"value": pl.Series(column.filter(is_stray)), "row": strays})
    first_rows[strays] = table.select(pl.col("row").first().over("value")).to_series().to_numpy()
    return _numbered(column, first_rows)


def _first_rows_by_hash(part: Callable[[slice], pl.Series], length: int) -> Array:
    """For each row, the first row with the same hash. An entry is a hash with its row in the low bits."""
    row_mask, count = np.uint64(2 ** length.bit_length() - 1), 2 ** (length // BUCKET_ROWS).bit_length()

    def deal(rows: slice) -> tuple[Array, Array]:
        hashes = part(rows).hash().to_numpy()
        return (hashes & ~row_mask) | np.arange(rows.start, rows.stop, dtype=np.uint64), hashes & np.uint64(count - 1)

    def pair_with_first(bucket: int) -> None:
        entries = buckets[bucket]
        buckets[bucket] = ((entries & row_mask) << _HALF) | (_least_alike(entries, row_mask) & row_mask)

    def put_in_order(rows: slice) -> None:
        paired = buckets.values[rows]
        first_rows[(paired >> _HALF).view(np.int64)] = paired.astype(np.int32)

    buckets, first_rows = Buckets(deal, length, count, np.uint64), np.empty(length, np.int32)
    for_each(pair_with_first, range(count), length)
    for_each_chunk(put_in_order, length)
    return first_rows


def _least_alike(entries: Array, row_mask: np.uint64) -> Array:
    """For each entry, the least entry with the same hash. Each round settles one hash per slot of a table."""
    bits = min(max(len(entries).bit_length(), 1), BUCKET_ROWS.bit_length())
    table, slots = np.full(2**bits, 2**64 - 1, np.uint64), (entries >> np.uint64(64 - bits)).view(np.int64)
    np.minimum.at(table, slots, entries)
    least = table.take(slots)
    waiting = np.flatnonzero((least ^ entries) > row_mask)
    while len(waiting):
        own_slots, pending = slots.take(waiting), entries.take(waiting)
        table[own_slots] = pending
        np.minimum.at(table, own_slots, pending)
        least[waiting] = found = table.take(own_slots)
        waiting = waiting[(found ^ pending) > row_mask]
    return np.asarray(least)


def _numbered(column: Any, first_rows: Array) -> tuple[Any, pl.Series, Array]:
    """Number the rows that are their own first row, and give every other row the number of its first."""
    length, count = len(first_rows), 0
    codes, is_new = np.empty(length, np.int32), np.empty(length, bool)

    def find_new(rows: slice) -> Array:
        is_new[rows] = first_rows[rows] == np.arange(rows.start, rows.stop, dtype=np.int32)
        return np.asarray(np.flatnonzero(is_new[rows]) + rows.start)

    def copy_from_first(rows: slice) -> None:
        codes[rows] = codes.take(first_rows[rows])  # other threads read only first rows, which keep their numbers

    def new_values() -> tuple[Any, pl.Series]:
        return (values := column.filter(is_new)), pl.Series(values).rechunk()

    for new in in_threads(find_new, chunks(length), length):
        codes[new] = np.arange(count, count := count + len(new), dtype=np.int32)
    values = in_background(new_values, length)
    for_each_chunk(copy_from_first, length)
    return *values(), codes
