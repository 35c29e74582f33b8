"""Several coded columns, one after another."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from crowdvote._core.coding.encoding import encode, first_appearances
from crowdvote._core.coding.ids import Coded, Ids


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
