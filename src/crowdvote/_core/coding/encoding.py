"""Coding a column of ids or labels as integers. For the simple rules this is most of the run time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, chunks
from crowdvote._core.coding.hashing import code_by_hashing
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, quoted

_SAMPLE = 2048


def encode(column: pl.Series) -> Coded:
    """Code a column, with its values in order of first appearance."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.null_count() == len(column):
        return Coded(Ids(pl.Series(dtype=pl.String)), np.full(len(column), MISSING, np.int32))
    if column.dtype in (pl.Categorical, pl.Enum):
        codes = _with_gaps(column.to_physical())
    elif column.dtype.is_integer() and (small := _small_integers(column)) is not None:
        codes = small
    elif column.dtype == pl.String and not _is_varied(column):
        codes = _with_gaps(column.cast(pl.Categorical(pl.Categories.random())).to_physical())
    else:
        _, values, codes = code_by_hashing(column)
        return _without_null(Coded(Ids(values), codes))
    first_rows = first_appearances(codes)
    new_codes = np.zeros(codes.max() + 1, np.int32)
    new_codes[codes[first_rows]] = np.arange(len(first_rows))
    ids = Ids(column.gather(first_rows))
    return Coded(ids, codes).recoded(ids, new_codes)


class BatchEncoder:
    """Codes a column of text that arrives in batches. It keeps each distinct value once, and 1 to 4 bytes per row."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        self._holder: pl.Series | None = None  # Polars forgets the categories when no series uses them
        self._batches: list[Array] = []

    def add(self, text: pl.Series) -> None:
        batch = text.cast(pl.String).cast(pl.Categorical(self._categories))
        codes, self._holder = _with_gaps(batch.to_physical()), batch
        self._batches.append(codes.astype(np.min_scalar_type(-int(codes.max(initial=0)) - 1)))

    def finish(self) -> Coded:
        values, self._holder = self._categories.to_series(), None
        codes = np.concatenate(self._batches, dtype=np.int32)
        self._batches.clear()
        return Coded(Ids(values), codes).keeping(codes[first_appearances(codes)])


def _without_null(coded: Coded) -> Coded:
    values = coded.ids.values
    return coded.keeping(values.is_not_null().arg_true().to_numpy()) if values.has_nulls() else coded


def _with_gaps(numbers: pl.Series) -> Array:
    return numbers.cast(pl.Int32).fill_null(MISSING).to_numpy()


def _small_integers(column: pl.Series) -> Array | None:
    low, high = cast(int, column.min()), cast(int, column.max())
    return _with_gaps(column) if low >= 0 and high < min(2 * len(column) + 2**16, 2**31) else None


def _is_varied(column: Any) -> bool:
    """Whether one hash table of all the values, in Polars or Arrow, would outgrow the processor's cache."""
    if len(column) <= 32 * _SAMPLE:
        return False
    return pl.Series(column[:: len(column) // _SAMPLE]).n_unique() > 0.97 * _SAMPLE


def first_appearances(codes: Array) -> Array:
    """The rows, in order, at which a code other than MISSING first occurs."""
    first = np.full(codes.max(initial=0) + 2, len(codes), np.int64)
    for rows in chunks(len(codes)):
        np.minimum.at(first, codes[rows], np.arange(rows.start, rows.stop))
    return np.sort(first[:-1][first[:-1] < len(codes)])


@contextmanager
def whole_characters() -> Iterator[None]:
    """Python's text may hold a lone surrogate, which UTF-8, and so Polars, cannot."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise InputError(
            f"{quoted(error.object)} holds a lone surrogate, which is not a character. "
            "Read it again in the right encoding, or correct it."
        ) from None


def _is_empty(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


@whole_characters()
def encode_values(values: Sequence[Any]) -> Coded:
    """Code a list of Python values, in which None and NaN are empty cells."""
    present = np.array([not _is_empty(value) for value in values], bool)
    coded = encode(Ids.of(value for value, kept in zip(values, present, strict=True) if kept).values)
    codes = np.full(len(values), MISSING, np.int32)
    codes[present] = coded.codes
    return Coded(coded.ids, codes)


@whole_characters()
def encode_pandas(column: Any) -> Coded:
    import pandas as pd

    if str(column.dtype) == "string_view[pyarrow]":  # pandas can hold this type, but not index it
        column = pd.Series(pd.array(column.array.__arrow_array__().cast("large_string"), "large_string[pyarrow]"))
    in_arrow = getattr(column.dtype, "storage", None) == "pyarrow" and len(column)
    if in_arrow and column.dtype.type is int:
        coded = encode(pl.Series(column.array.__arrow_array__()))
        return (
            Coded(Ids(coded.ids.values, pd.Index(pd.array(coded.ids.values.to_numpy(), column.dtype))), coded.codes)
            if len(coded.ids)
            else coded
        )
    if in_arrow and column.dtype.type is str:
        text = column.array.__arrow_array__()
        if _is_varied(text[: 64 * _SAMPLE]):
            values, in_polars, codes = code_by_hashing(text)
        else:
            encoded = text.dictionary_encode().combine_chunks()
            indices = encoded.indices.fill_null(MISSING) if encoded.null_count else encoded.indices
            values, in_polars, codes = encoded.dictionary, pl.Series(encoded.dictionary), indices.to_numpy()
        ids = Ids(in_polars, pd.Index(pd.array(values, dtype=column.dtype)))
        return _without_null(Coded(ids, codes))
    is_numpy = isinstance(column.dtype, np.dtype)
    if is_numpy and column.dtype.kind in "iu" and len(column):
        coded = encode(pl.Series(column.to_numpy()))
        return Coded(Ids(coded.ids.values, pd.Index(coded.ids.values.to_numpy())), coded.codes)
    codes, index = column.factorize()
    if is_numpy and column.dtype.kind in "fb":
        ids = Ids(pl.Series(index.to_numpy()), index)
    elif index.inferred_type == "string":
        ids = Ids(pl.Series(index.tolist(), dtype=pl.String), index)
    else:
        ids = Ids(Ids.of(index.tolist()).values, index)
        if len(twins := ids.text.filter(ids.text.is_duplicated())):
            raise InputError(
                f"column {quoted(column.name)} has {twins[0]} both as text and as another type. "
                "Convert the column to one type."
            )
    return Coded(ids, codes.astype(np.int32))


def stacked(columns: Sequence[Coded]) -> Coded:
    """One column, which keeps the type that all share, and is otherwise text."""
    first, every = columns[0].ids, [column.ids for column in columns]
    if all(ids is first for ids in every):
        return Coded(first, np.concatenate([column.codes for column in columns]))
    text = encode(pl.concat([ids.text for ids in every]))
    merged = text.ids
    if len({(ids.values.dtype, ids.from_pandas) for ids in every}) == 1:
        if first.from_pandas:
            native = first.native.append([ids.native for ids in every[1:]])
        else:
            native = first.native if all(ids.native == first.native for ids in every) else None
        parts = first.parts and {name: stacked([(ids.parts or {})[name] for ids in every]) for name in first.parts}
        merged = Ids(pl.concat([ids.values for ids in every]), native, parts=parts).take(first_appearances(text.codes))
    new_codes = np.split(text.codes, np.cumsum(list(map(len, every)))[:-1])
    recoded = (column.recoded(merged, codes).codes for column, codes in zip(columns, new_codes, strict=True))
    return Coded(merged, np.concatenate(list(recoded)))
