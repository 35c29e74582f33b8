"""Cohen's kappa, in which each of two annotators has their own shares of the classes."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from crowdvote._agreement.statistic import beyond_chance
from crowdvote._core.arrays import Array, ratio
from crowdvote._votes.votes import Votes


class Cells(NamedTuple):
    """The cells of the table of one annotator's classes against another's."""

    first: Array
    second: Array
    items: Array

    @property
    def width(self) -> int:
        return 2 * len(self.items)

    def at(self, rows: Array) -> "Cells":
        return Cells(*(column[rows] for column in self))

    def merged(self) -> tuple["Cells", Array]:
        """Each cell once, and where these went."""
        keys = (self.first.astype(np.int64) << 32) + self.second
        _, rows, places = np.unique(keys, return_index=True, return_inverse=True)
        return self.at(rows)._replace(items=np.bincount(places, self.items)), places

    def padded(self) -> "Cells":
        used, first, second = self.margins(self.items[None])
        if len(used) < 2:
            return self
        one, other = used[np.argsort(-(first + second)[0], kind="stable")[:2]]
        return Cells(*map(np.append, self, ([one, other], [other, other], [1, 1])))

    def margins(self, items: Any) -> tuple[Array, Any, Any]:
        """The classes in use, and each annotator's draws x classes of votes."""
        used, places = np.unique(np.stack([self.first, self.second]), return_inverse=True)
        first, second = (items @ sparse.eye_array(len(used), format="csr")[side] for side in places)
        return used, first, second


def cells_by_pair(votes: Votes, among: Array | None = None) -> tuple[Array, Cells, sparse.csr_array]:
    """The pairs of annotators who share an item, and pairs x cells of their items. Of repeats, the last counts."""
    rows = pl.LazyFrame({"item": votes.item.codes, "who": votes.annotator.codes, "label": votes.label.codes})
    rows = rows if among is None else rows.filter(pl.col("who").is_in(among.tolist()))
    latest = rows.unique(["item", "who"], keep="last")
    shared = latest.join(latest, on="item").filter(pl.col("who") < pl.col("who_right"))
    pair = pl.col("who").cast(pl.Int64) * votes.n_annotators + pl.col("who_right")
    found = shared.group_by(pair, "label", "label_right").agg(pl.len().cast(pl.Float64)).collect()
    keys, first, second, items = (column.to_numpy() for column in found)
    (pairs, rows_of), (cells, columns) = np.unique(keys, return_inverse=True), Cells(first, second, items).merged()
    table = sparse.csr_array((items, (rows_of, columns)), (len(pairs), len(cells.items)))
    return np.array(np.divmod(pairs, votes.n_annotators)), cells, table


def matches(cells: Cells, items: Any) -> Array:
    return np.asarray(items @ (cells.first == cells.second) / items.sum(axis=1))


def kappa(cells: Cells, items: Any) -> Array:
    """`items` has a row for each draw or for each pair, and may be sparse."""
    _, first, second = cells.margins(items)
    chance = (first * second).sum(axis=1) / items.sum(axis=1) ** 2
    return ratio(matches(cells, items) - chance, 1 - chance, np.nan)


def linear_kappa(cells: Cells, items: Array, values: Array) -> Array:
    """Two votes are as far apart as the gaps that one is below and the other is not."""
    used, first, second = cells.margins(items := items / items.sum(axis=1, keepdims=True))
    one, other = first.cumsum(axis=1)[:, :-1], second.cumsum(axis=1)[:, :-1]
    expected = (one + other - 2 * one * other) @ np.diff(values[used])
    return beyond_chance(items @ np.abs(values[cells.first] - values[cells.second]), expected, first + second)


def quadratic_kappa(cells: Cells, items: Array, values: Array) -> Array:
    _, first, second = cells.margins(items := items / items.sum(axis=1, keepdims=True))
    one, other = (values[side] - values.mean() for side in (cells.first, cells.second))
    expected = items @ (one**2 + other**2) - 2 * (items @ one) * (items @ other)
    return beyond_chance(items @ (one - other) ** 2, expected, first + second)
