"""A classifier's probabilities per item, joined to the votes by id and class name."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, normalised
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.coding.keys import joined
from crowdvote._core.errors import InputError, counted, listed, located, quoted, warn
from crowdvote._votes.classes import find_classes
from crowdvote._votes.gold import item_columns, item_names
from crowdvote._votes.tables.columns import find_column
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.votes import Votes

_FLOOR = 1e-3  # a classifier's 0 must not veto the crowd
_ROUNDING = 0.05


@dataclass(frozen=True)
class NamedTable:
    table: Any
    source: str
    has_decimal_commas: bool = False


def match_priors(priors: Any, votes: Votes) -> Array:
    """items x classes of log probabilities, centred, so that an item without a row has zeros."""
    named = priors if isinstance(priors, NamedTable) else NamedTable(priors, "item_priors")
    with located(named.source):
        table = Table(named.table)
        columns = _class_columns(table.names, votes.label.ids)
        item = find_column([name for name in table.names if name not in columns], "item") or table.index_name
        parts = item_columns(table.names, item_names(votes)) or ([] if item is None else [item])
        if not parts:
            raise InputError(f"the header has no item column, only {listed(table.names)}. Call it 'item'.")
        ids, values = joined([table.coded(name).to_text() for name in parts]), table.numbers(columns)
        wrong = ~(np.abs(values.sum(axis=1) - 1) <= _ROUNDING) | (values < 0).any(axis=1)
        if wrong.any():
            raise InputError(
                f"the probabilities of item {quoted(ids[int(wrong.argmax())])} are not all there, from 0 up "
                "and summing to 1. Give probabilities, not scores or logits."
            )
        if len(twice := ids.filter(ids.is_duplicated())):
            raise InputError(f"item {quoted(twice[0])} has more than one row. Keep one row per item.")
        rows = Ids(ids).find(votes.item.ids.text)
        if (rows == MISSING).all():
            raise InputError(
                f"none of its items ({listed(ids, 3)}) is among the votes' items "
                f"({listed(votes.item.ids.text, 3)}). Use the same item ids in both."
            )
    if absent := int(np.count_nonzero(rows == MISSING)):
        warn(f"{named.source}: no row for {counted(absent, 'item')}, which the votes alone decide.")
    logs = np.log(normalised(values) + _FLOOR / len(columns))
    return np.where((rows == MISSING)[:, None], 0.0, (logs - logs.mean(axis=1, keepdims=True))[rows])


def _class_columns(names: list[str], classes: Ids) -> list[str]:
    headers = pl.Series(names, dtype=pl.String)
    absent = classes.text
    for prefix in ("p_", ""):
        found = find_classes(classes, headers.str.strip_prefix(prefix))
        found[~headers.str.starts_with(prefix).to_numpy()] = MISSING
        column_of = dict(zip(found.tolist(), names, strict=True))
        lacking = classes.text.filter(np.array([code not in column_of for code in range(len(classes))]))
        if not len(lacking):
            return [column_of[code] for code in range(len(classes))]
        absent = min(absent, lacking, key=len)
    raise InputError(f"the header has no column for class {listed(absent)}. Name each <class> or p_<class>.")
