"""Row-wise array operations, quick on the tall and narrow arrays of items x classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TINY = 1e-300
TOLERANCE = 1e-9  # scores this close are tied
_CHUNK = 2**17
_NARROW = 16  # NumPy reduces a shorter last axis several times slower than it combines columns


def chunks(length: int, size: int = _CHUNK) -> Iterator[slice]:
    """Slices short enough that temporary arrays stay in the cache and need no fresh memory."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def look_up(table: Array, codes: Array) -> Array:
    """table[codes], without the 64-bit copy of all the codes that NumPy would make."""
    found = np.empty(len(codes), table.dtype)
    for rows in chunks(len(codes)):
        table.take(codes[rows], out=found[rows], mode="wrap")
    return found


def take_or(values: Array, codes: Array, missing: Any) -> Array:
    """values[codes], and `missing` where a code is -1."""
    return np.asarray(np.append(values, [missing])[codes])  # NumPy 2.6 warns if given a bare number


def slices(length: int, width: int, most_values: int | None = None) -> list[slice]:
    """Of one axis of a table whose other axis is so wide. By default each is small enough to work on in the cache."""
    return list(chunks(length, max((most_values or 2 * _CHUNK) // max(width, 1), 1)))


def distinct(values: Array) -> Array:
    """np.unique, which hashes, and is many times slower than this on a million different numbers."""
    ordered = np.sort(values)
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]])


def positions_in(known: Array, wanted: Array) -> Array:
    """Where each wanted value is among the `known`, which all differ, or else -1."""
    order = np.append(np.argsort(known), -1)
    found = order[np.searchsorted(known, wanted, sorter=order[:-1])]
    return np.where(np.isin(wanted, known), found, -1)


def row_max(values: Array) -> Array:
    if values.shape[1] > _NARROW:
        return np.asarray(values.max(axis=1))
    largest = values[:, 0].copy()
    for column in values.T[1:]:
        np.maximum(largest, column, out=largest)
    return largest


def leaders(scores: Array) -> Array:
    """items x classes: whether the class has the best score, up to rounding."""
    best = row_max(scores)
    return np.asarray(scores >= (best - TOLERANCE * np.maximum(1.0, np.abs(best)))[:, None])


def row_sum(values: Array) -> Array:
    return np.asarray(np.einsum("ij->i", values))


def column_sum(values: Array) -> Array:
    whole = len(values) - len(values) % 64
    if values.shape[1] > _NARROW or not whole:
        return np.asarray(values.sum(axis=0))
    folded = values[:whole].reshape(-1, 64 * values.shape[1]).sum(axis=0)  # long rows add up quicker than short ones
    return np.asarray(folded.reshape(64, -1).sum(axis=0) + values[whole:].sum(axis=0))


def ratio(top: Any, bottom: Any, otherwise: Any = 0.0) -> Array:
    """top / bottom, and `otherwise` where bottom is 0."""
    result = np.empty(np.broadcast_shapes(np.shape(top), np.shape(bottom)))
    result[...] = otherwise
    return np.asarray(np.divide(top, bottom, out=result, where=np.asarray(bottom) != 0))


def normalised(values: Array) -> Array:
    """Rows scaled to sum to 1. An empty row becomes uniform."""
    totals = row_sum(values)[:, None]
    return values / totals if totals.all() else ratio(values, totals, 1 / values.shape[1])


def log(values: Any) -> Array:
    return np.asarray(np.log(np.maximum(values, TINY)))


def _is_moderate(logs: Array) -> bool:
    return bool(logs.min(initial=0) > -300 and logs.max(initial=0) < 300)


def softmax(logits: Array, offsets: Array | None = None) -> tuple[Array, Array]:
    """Each row's probabilities and the log of its normaliser, after adding `offsets`. Overwrites `logits`."""
    is_narrow = logits.shape[1] <= _NARROW
    if is_narrow and offsets is not None and len(offsets) == 1 and _is_moderate(logits) and _is_moderate(offsets):
        columns = np.exp(logits.T, order="C")  # nothing can overflow or vanish, so no row needs shifting
        columns *= np.exp(offsets.T)
        total = columns.sum(axis=0)
        np.multiply(columns, 1 / total, out=logits.T)
        return logits, np.log(total, out=total)
    columns = np.ascontiguousarray(logits.T) if is_narrow else logits.T
    if offsets is not None:
        columns += offsets.T
    largest = columns.max(axis=0)
    columns -= largest
    np.exp(columns, out=columns)
    total = columns.sum(axis=0)
    np.divide(columns, total, out=logits.T)
    largest += np.log(total, out=total)
    return logits, largest


def one_hot(codes: Array, width: int) -> Array:
    table = np.zeros((len(codes), width))
    table[np.arange(len(codes)), codes] = 1.0
    return table


def cross_count(rows: Array, columns: Array, shape: tuple[int, int], dtype: type[np.integer] = np.int64) -> Array:
    """How often each (row, column) occurs."""
    counts = np.zeros(shape[0] * shape[1], dtype)
    for part in chunks(len(rows)):
        np.add.at(counts, rows[part].astype(np.int64) * shape[1] + columns[part], dtype(1))
    return counts.reshape(shape)


def sum_by_group(values: Array, group: Array, n_groups: int) -> Array:
    """n_groups x ...: the sum of each group's rows. `values` has one or two axes."""
    if values.ndim == 1 and len(values):  # building a matrix would take longer than a small sum
        return np.bincount(group, values, n_groups)
    from scipy import sparse

    size = len(group)
    return np.asarray(sparse.csc_array((np.ones(size), group, np.arange(size + 1)), (n_groups, size)) @ values)


def scramble(numbers: Array) -> Array:
    """The SplitMix64 finaliser: a fixed bijection of uint64 whose output looks random."""
    mixed = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def stable_uniform(keys: Array, seed: int, width: int) -> Array:
    """keys x width draws in (0, 1) that depend on nothing but the key, the seed and the column."""
    streams = scramble(scramble(np.array([seed % 2**64], np.uint64)) + np.arange(width, dtype=np.uint64))
    return np.asarray(((scramble(keys[:, None] ^ streams) >> np.uint64(12)) + 0.5) / 2.0**52)


def wilson_interval(share: Array, trials: Array) -> tuple[Array, Array]:
    """The 95% score interval of a proportion."""
    pull = 1.96**2 / np.maximum(trials, 1e-9)
    margin = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
    low, high = (np.clip((share + pull / 2 + side) / (1 + pull), 0, 1) for side in (-margin, margin))
    return low, high
