"""Labels that lie on a scale, and the number of each."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Ids
from crowdvote._votes.kind import kind_named
from crowdvote._votes.tables.options import Scale

MOST_STEPS = 11  # as from 0 to 10


def is_of_numbers(scale: Scale | None, classes: Iterable[object] | None) -> bool:
    """Whether a comma in a label can only be a decimal one."""
    return kind_named(scale).has_order and not any("," in str(name) for name in classes or ())


def numbers_in(text: pl.Series) -> Array:
    """Each text's number, or NaN where it is not a finite one."""
    numbers = text.str.strip_chars().str.replace("\u2212", "-").cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def numbers_of(labels: Ids) -> Array:
    if not labels.values.dtype.is_numeric():
        return numbers_in(labels.text)
    numbers = labels.values.cast(float).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def scale_values(classes: Ids) -> Array:
    """Each class's place on the scale: its own number, or 1, 2, 3... if the classes are not numbers in order."""
    numbers = numbers_in(classes.text)
    steps = np.diff(numbers)
    is_in_order = not np.isnan(numbers).any() and ((steps >= 0).all() or (steps <= 0).all())
    return numbers if is_in_order else np.arange(1.0, len(classes) + 1)


def nearest(values: Array, numbers: Array) -> Array:
    """The position among `values` that is closest to each number."""
    order = np.argsort(values, kind="stable")
    return np.asarray(order[np.searchsorted((values[order][1:] + values[order][:-1]) / 2, numbers, "right")])


def scale_by_looks(classes: Ids) -> Scale | None:
    """What labels that were read as plain classes look like."""
    if len(classes) < 3 or np.isnan(numbers := numbers_in(classes.text)).any():
        return None
    if (numbers % 1).any():
        return "interval"
    is_padded = classes.text.str.contains(r"^0\d").any()  # codes, such as 007
    is_sparse = np.ptp(numbers) > 2 * len(numbers)  # unlike classes that are counted off
    if len(numbers) > 2 * MOST_STEPS and is_sparse and not is_padded:
        return "interval"
    is_a_run = np.ptp(numbers) < min(MOST_STEPS, len(numbers) + 2) and numbers.min() <= 1
    return "ordinal" if is_a_run and not is_padded else None
