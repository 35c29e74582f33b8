"""The order in which people sort: numbers by value, then text with w2 before w10."""

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array

_DIGITS = "0123456789"
_WIDTH = 20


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


def natural_order(values: pl.Series) -> Array:
    if len(values) and not values.has_nulls() and (order := _by_final_number(values)) is not None:
        return order
    text = pl.col("text")
    padded = text.str.replace_all("([0-9]+)", "0" * _WIDTH + "${1}").str.replace_all(f"0*([0-9]{{{_WIDTH}}})", "${1}")
    keys = [text.cast(pl.Float64, strict=False).fill_nan(None), padded.str.to_lowercase(), text]
    return pl.DataFrame({"text": values}).select(pl.arg_sort_by(keys, nulls_last=True)).to_series().to_numpy()
