"""Pairing true labels with predictions: by item where both name their items, and otherwise by position."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import take_or
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._votes.gold import gold_columns
from crowdvote._votes.tables.frames import Table, library_of


@dataclass(frozen=True)
class _Labels:
    labels: Coded
    items: pl.Series | None = None
    is_numbered: bool = False  # a pandas index of 0, 1, 2, ... may be items or only row numbers
    has_order: bool = True

    @classmethod
    def of(cls, values: Any) -> "_Labels":
        if isinstance(values, Mapping):
            return cls(encode_values(list(values.values())), encode_values(list(values)).to_text(), has_order=False)
        library = library_of(values)
        if library == "pandas" and values.ndim == 1:
            index = values.index.to_flat_index()
            table = Table(values.to_frame("label").reset_index(drop=True).assign(item=index))
            is_numbered = index.name is None and np.array_equal(index, np.arange(len(index)))
            return cls(table.coded("label"), table.coded("item").to_text(), is_numbered)
        if hasattr(values, "columns"):
            table = Table(values)
            item, label = gold_columns(table.names)
            return cls(table.coded(label), table.coded(item).to_text(), has_order=False)
        return cls(encode_values(pl.Series(values).to_list() if library == "pyarrow" else list(values)))


def _by_item(truth: _Labels, predicted: _Labels, wanted: pl.Series, offered: pl.Series) -> tuple[Coded, Coded]:
    for name, items in (("truth", wanted), ("predictions", offered)):
        if len(twice := items.filter(items.is_duplicated())):
            raise InputError(f"Item {quoted(twice[0])} is in the {name} more than once. Give each item one label.")
    rows = Ids(offered).find(wanted)
    if (rows == MISSING).all():
        raise InputError(
            f"The truth's items ({listed(wanted, 3)}) and the predictions' ({listed(offered, 3)}) have none in "
            "common. Use the same ids in both, or pass lists to pair them by position."
        )
    if absent := int(np.count_nonzero((rows == MISSING) & (truth.labels.codes != MISSING))):
        warn(f"There is no prediction for {counted(absent, 'item')} of the truth, which count as wrong.")
    return truth.labels, Coded(predicted.labels.ids, take_or(predicted.labels.codes, rows, MISSING))


def paired(true_labels: Any, predictions: Any) -> tuple[Coded, Coded]:
    truth, predicted = _Labels.of(true_labels), _Labels.of(predictions)
    wanted, offered = truth.items, predicted.items
    if wanted is None or offered is None:
        if not (truth.has_order and predicted.has_order):
            raise InputError("Only one side names its items. Give both by item, or both as lists in one order.")
        return truth.labels, predicted.labels
    if wanted.equals(offered) or (truth.is_numbered and predicted.is_numbered):
        return truth.labels, predicted.labels
    if (truth.is_numbered or predicted.is_numbered) and truth.has_order and predicted.has_order:
        if len(wanted) == len(offered) and not wanted.sort().equals(offered.sort()):
            return truth.labels, predicted.labels  # the numbers are not the other side's items
        warn("Matched the two Series by index. If one's index is only row numbers, pass lists to pair by position.")
    return _by_item(truth, predicted, wanted, offered)
