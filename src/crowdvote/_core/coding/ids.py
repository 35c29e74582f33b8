"""Distinct ids or labels in the user's own type, and columns coded against them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, chunks, look_up, scramble, take_or
from crowdvote._core.threads import for_each_chunk

MISSING = -1
WHOLE_FLOAT = r"^(-?[0-9]+)\.0+$"  # how a column with gaps saves a whole number
_DIGITS = "0123456789"
_WIDTH = 20


def as_text(values: pl.Series) -> pl.Series:
    """The spelling by which values of different types are matched: 1, 1.0 and "1" share one."""
    if values.dtype == pl.Boolean:
        return values.cast(pl.String).str.to_titlecase()
    if values.dtype.is_float():
        return (values.fill_nan(None)).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    return values.bin.encode("hex") if values.dtype == pl.Binary else values.cast(pl.String)


def text_of(value: Any) -> str:
    """`as_text` for one Python value."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def loose_spelling(text: pl.Series) -> pl.Series:
    """What is left of a label when letter case, spacing, Unicode form and a trailing .0 are ignored."""
    folded = text.str.strip_chars().str.normalize("NFC").str.to_lowercase()
    return folded.str.replace(WHOLE_FLOAT, "${1}")


def from_text(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """`text` in the given type if that loses nothing, and otherwise as it is."""
    with suppress(pl.exceptions.PolarsError):
        if dtype == pl.Boolean:
            typed = text == "True"
        elif isinstance(dtype, pl.Datetime):
            typed = text.str.to_datetime(time_unit=dtype.time_unit, time_zone=dtype.time_zone)
        else:
            typed = text.str.to_date() if dtype == pl.Date else text.cast(dtype)
        if as_text(typed).equals(text):
            return typed
    return text


def _by_final_number(text: pl.Series) -> Array | None:
    """The order of ids that are one word and a number each, which is far quicker to find."""
    stem = text[0].rstrip(_DIGITS)
    if not stem[:1].isalpha():  # then it is no part of a number
        return None
    numbers = text.str.slice(len(stem))
    values = numbers.cast(pl.UInt64, strict=False)
    is_plain = text.str.starts_with(stem).all() and not values.has_nulls() and not numbers.str.starts_with("+").any()
    if not is_plain:
        return None
    order = np.argsort(keys := values.to_numpy())
    return order if np.diff(keys[order]).all() else None


def _natural_order(values: pl.Series) -> Array:
    """As people sort: numbers by value, then text with w2 before w10."""
    if len(values) and not values.has_nulls() and (order := _by_final_number(values)) is not None:
        return order
    text = pl.col("text")
    padded = text.str.replace_all("([0-9]+)", "0" * _WIDTH + "${1}").str.replace_all(f"0*([0-9]{{{_WIDTH}}})", "${1}")
    keys = [text.cast(pl.Float64, strict=False).fill_nan(None), padded.str.to_lowercase(), text]
    return pl.DataFrame({"text": values}).select(pl.arg_sort_by(keys, nulls_last=True)).to_series().to_numpy()


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct values. `native` is the pandas index or the Arrow type that gives them back unchanged."""

    values: pl.Series
    native: Any = None
    is_sorted: bool = False  # known to be in natural order
    parts: "dict[str, Coded] | None" = None  # for ids that several columns name: each column, with a row per id

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Ids":
        plain = [value.item() if isinstance(value, np.generic) else value for value in values]
        if {type(value) for value in plain} in ({int}, {float}, {bool}, {str}):
            with suppress(OverflowError, TypeError):
                return cls(pl.Series(plain))
        return cls(pl.Series([text_of(value) for value in plain], dtype=pl.String))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def text(self) -> pl.Series:
        return as_text(self.values)

    @property
    def from_pandas(self) -> bool:
        return hasattr(self.native, "tolist")

    def to_list(self) -> list[Any]:
        if self.parts is not None:
            columns = (([*part.ids.to_list(), None], part.codes.tolist()) for part in self.parts.values())
            return list(zip(*([values[code] for code in codes] for values, codes in columns), strict=True))
        return list(self.native.tolist()) if self.from_pandas else self.values.to_list()

    def take(self, positions: Array) -> "Ids":
        native = self.native.take(positions) if self.from_pandas else self.native
        parts = None if self.parts is None else {name: part.at(positions) for name, part in self.parts.items()}
        return Ids(self.values.gather(positions), native, parts=parts)

    def find(self, text: pl.Series) -> Array:
        """The position here of each text, or MISSING."""
        known = self.text.rename("text").to_frame().with_row_index("position")
        found = text.rename("text").to_frame().join(known, on="text", how="left", maintain_order="left")
        return found["position"].cast(pl.Int32).fill_null(MISSING).to_numpy(writable=True)

    def respelled(self, text: pl.Series) -> "Ids":
        """The values that `text` spells, in this type where it can hold them."""
        positions = self.find(text)
        if (positions != MISSING).all():
            return self.take(positions)
        values = from_text(text, self.values.dtype)
        if self.from_pandas:
            index = type(self.native[:0].astype(object))(values.to_list())
            categories = getattr(self.native.dtype, "categories", None)
            if values.dtype == self.values.dtype and (categories is None or index.isin(categories).all()):
                index = index.astype(self.native.dtype)
            return Ids(values, index)
        return Ids(values, self.native if values.dtype == self.values.dtype else None)

    def natural_order(self) -> Array:
        """Positions in the order people sort: numbers by value, then text with w2 before w10."""
        if self.values.dtype.is_integer() and not self.values.has_nulls():
            return self.values.arg_sort().to_numpy()
        return _natural_order(self.text)

    @cached_property
    def keys(self) -> Array:
        """A 64-bit hash of each id's text that is the same on every machine and in every release."""
        keys = np.empty(len(self), np.uint64)

        def fill(rows: slice) -> None:
            keys[rows] = hash_ids(self.values[rows])

        for_each_chunk(fill, len(self))
        return keys


def hash_ids(values: pl.Series) -> Array:
    # Polars and pandas do not promise the same hashes across versions, and tie-breaks must not change.
    text = as_text(values)
    lengths = text.str.len_bytes().to_numpy().astype(np.int64)
    data = text.str.join("").item().encode() + bytes(8)
    words_at = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    starts = np.cumsum(lengths) - lengths
    masks = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
    keys = lengths.astype(np.uint64)
    unfinished: Array | slice = slice(None)
    while len(lengths):
        word = words_at[starts] & masks.take(lengths, mode="clip")
        keys[unfinished] = scramble(scramble(keys[unfinished]) ^ word)
        starts, lengths = starts + 8, lengths - 8
        if not (more := lengths > 0).all():
            unfinished = np.flatnonzero(more) if isinstance(unfinished, slice) else unfinished[more]
            starts, lengths = starts[more], lengths[more]
    return keys


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as positions in its distinct values. A negative code is an empty cell."""

    ids: Ids
    codes: Array

    def at(self, rows: Array) -> "Coded":
        return Coded(self.ids, self.codes[rows])

    def recoded(self, ids: Ids, new_codes: Array) -> "Coded":
        """The same column over `ids`, where old code c becomes new_codes[c]."""
        return Coded(ids, look_up(np.append(new_codes, [MISSING]).astype(np.int32), self.codes))

    def keeping(self, positions: Array) -> "Coded":
        """Only the values at `positions`, in that order. The others become empty cells."""
        if np.array_equal(positions, np.arange(len(self.ids))):
            return self
        new_codes = np.full(len(self.ids), MISSING)
        new_codes[positions] = np.arange(len(positions))
        return self.recoded(self.ids.take(positions), new_codes)

    def only_used(self) -> "Coded":
        return self.keeping(np.flatnonzero(np.bincount(self.codes[self.codes >= 0])))

    def keys(self) -> Array:
        """Each cell's stable hash, or 0 if it is empty."""
        return take_or(self.ids.keys, self.codes, np.uint64(0))

    def sorted(self) -> "Coded":
        if self.ids.is_sorted:
            return self
        ordered = self.keeping(self.ids.natural_order())
        return Coded(replace(ordered.ids, is_sorted=True), ordered.codes)

    def sorted_and_used(self) -> "Coded":
        """Without the values that never occur, and with the rest in natural order. Needs no empty cells."""
        unused = np.ones(len(self.ids), bool)
        for rows in chunks(len(self.codes)):
            unused[self.codes[rows]] = False
            if not unused.any():
                return self.sorted()
        return self.keeping(np.flatnonzero(~unused)).sorted()

    def as_text(self) -> "Coded":
        return Coded(Ids(self.ids.text), self.codes)

    def to_series(self) -> pl.Series:
        return self._gather(self.ids.values)

    def to_text(self) -> pl.Series:
        return self._gather(self.ids.text)

    def _gather(self, values: pl.Series) -> pl.Series:
        return values.gather(pl.Series(self.codes).scatter(np.flatnonzero(self.codes < 0), None))


def numbered(count: int) -> Ids:
    return Ids(pl.int_range(count, eager=True))
