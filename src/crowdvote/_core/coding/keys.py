"""One id from several columns, and the columns back from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from crowdvote._core.coding.encoding import encode, first_appearances
from crowdvote._core.coding.ids import Coded, Ids, from_text

BETWEEN = " | "
_SPECIAL, _ESCAPED = ["\\", "|"], ["\\\\", "\\p"]


def joined(columns: Sequence[pl.Series]) -> pl.Series:
    """Text that differs wherever a column does, and is empty where all are."""
    if len(columns) == 1:
        return columns[0]
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    key = pl.concat_str(pl.all().fill_null("").str.replace_many(_SPECIAL, _ESCAPED), separator=BETWEEN)
    return frame.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(key)).to_series()


def with_parts(keys: Ids, names: Sequence[str], types: Mapping[str, pl.DataType] | None = None) -> Ids:
    """`keys` are `joined` text. Each part gets its type back where that loses nothing."""
    parts = {}
    for name, column in zip(names, keys.text.str.split_exact(BETWEEN, len(names) - 1).struct.unnest(), strict=True):
        coded = encode(column.str.replace_many(_ESCAPED, _SPECIAL).replace("", None))
        parts[name] = Coded(Ids(from_text(coded.ids.text, (types or {}).get(name, pl.String()))), coded.codes)
    return replace(keys, parts=parts)


def join_coded(columns: Mapping[str, Coded]) -> Coded:
    if len(columns) == 1:
        return next(iter(columns.values()))
    keys = encode(joined([column.to_text() for column in columns.values()]))
    firsts = first_appearances(keys.codes)
    return Coded(replace(keys.ids, parts={name: column.at(firsts) for name, column in columns.items()}), keys.codes)
