"""How the gold was drawn, where that was not plainly at random."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Ids
from crowdvote._core.decimals import with_decimal_points
from crowdvote._core.errors import InputError, quoted
from crowdvote._votes.scale import numbers_in

BY_LABEL, BY_CLASS, WEIGHTED = "by-label", "by-class", "weighted"
WEIGHT = "weight"


def weights_in(table: pl.DataFrame, taken: Collection[str], has_decimal_commas: bool = False) -> pl.Series | None:
    """The column `weight` as text, unless it has no number or is `taken` for the items or the answers."""
    names = (name for name in table.columns if name.strip().lower() == WEIGHT and name not in taken)
    for cells in (with_decimal_points(table[name], has_decimal_commas) for name in names):
        if np.isfinite(numbers_in(cells.str.replace_all(",", ""))).any():
            return cells
    return None


def as_drawn(design: str | None) -> str:
    """A phrase for a summary, to follow a count of gold items."""
    return {None: "", WEIGHTED: f", weighted by the column {WEIGHT!r}"}.get(
        design, f", drawn {design}".replace("-", " ")
    )


class DrawnGold(NamedTuple):
    """Gold in any form, and the design that the user says it has."""

    gold: Any
    design: str


@dataclass(frozen=True)
class GoldDraw:
    """Items are known by the hashes of their ids, so that a block on any machine can look up its weights."""

    design: str
    keys: Array | None = None  # sorted
    weights: Array | None = None

    @classmethod
    def weighted(cls, items: pl.Series, cells: pl.Series, source: str) -> "GoldDraw":
        weights = numbers_in(cells)
        if len(odd := np.flatnonzero(~(np.isfinite(weights) & (weights > 0)))):
            raise InputError(
                f"{source}: item {quoted(items[int(odd[0])])} has the weight {quoted(cells[int(odd[0])] or '')}. "
                "A weight is a plain number: 1 over the item's chance of being drawn. "
                "If the column is something else, rename it.",
                code="gold-weight",
            )
        keys, first = np.unique(Ids(items).keys, return_index=True)
        return cls(WEIGHTED, keys, weights[first])

    def weights_of(self, keys: Array) -> Array:
        """Of some of the gold's items."""
        return np.asarray(self.weights)[np.searchsorted(np.asarray(self.keys), keys)]
