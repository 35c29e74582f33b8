"""Columns that describe the items, and travel with them to the output."""

from collections.abc import Callable, Mapping

import numpy as np

from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError, quoted

_OUTPUT = (
    "question",
    "item",
    "annotator",
    "label",
    "confidence",
    "votes",
    "tied",
    "rating",
    "rating_low",
    "rating_high",
)


def kept_by_item(
    item: Coded, columns: Mapping[str, Coded], place: Callable[[int], str] = lambda row: ""
) -> dict[str, Coded]:
    """From a cell per row to a cell per item, under the names that the output has room for."""
    kept, parts = {}, item.ids.parts or {}
    for name, column in columns.items():
        if name in parts:  # it is in the output already
            continue
        rows = np.flatnonzero((item.codes >= 0) & (column.codes >= 0))
        first = np.full(len(item.ids), len(item.codes))
        np.minimum.at(first, item.codes[rows], rows)
        cells = Coded(column.ids, np.append(column.codes, MISSING).astype(np.int32)[first])
        if len(odd := rows[cells.codes[item.codes[rows]] != column.codes[rows]][:1]):
            values = cells.at(item.codes[odd]).to_text()[0], column.at(odd).to_text()[0]
            where = f" ({at})" if (at := place(int(odd[0]))) else ""
            raise InputError(
                f"item {quoted(item.at(odd).to_text()[0])} has both {quoted(values[0])} and {quoted(values[1])} in "
                f"column {quoted(name)}{where}. Give --keep only columns that have one value per item. "
                "If the column is part of what names an item, give --item A,B."
            )
        column_name = name
        while column_name in _OUTPUT or (column_name != name and (column_name in columns or column_name in parts)):
            column_name = f"item_{column_name}"
        kept[column_name] = cells
    return kept
