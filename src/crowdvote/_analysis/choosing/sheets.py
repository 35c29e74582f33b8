"""The tables that go out. Those for an expert come back as gold or reviews, so only `label` may pass for an answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError
from crowdvote._model.results.stacking import stacked_tables
from crowdvote._votes.job import QUESTION
from crowdvote._votes.tables.columns import find_column, plain, role_of
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.votes import Votes


def _would_be_misread(name: str) -> bool:
    """Whether a reader of gold could take this column for the items or the answers."""
    try:
        for role in ("item", "label"):
            find_column([role, name], role)
    except InputError:
        return True
    return role_of(name) == "gold"


def sheet(votes: Votes, items: Array, added: Columns, in_job: bool) -> Columns:
    """The items, their `own` columns, and then the kept ones."""
    columns: dict[str, Coded | Array | pl.Series] = {"item": Coded(votes.item.ids, items.astype(np.int32)), **added}
    for name, cells in votes.kept.items():
        if name in (votes.item.ids.parts or ()):
            continue
        while name in columns or ("label" in added and _would_be_misread(name)) or (in_job and plain(name) == QUESTION):
            name = f"item_{name}"
        columns[name] = cells.at(items)
    return columns


def at_rows(column: Any, rows: Array) -> Any:
    return column.at(rows) if isinstance(column, Coded) else column[rows]


def voters(votes: Votes, items: Array) -> Coded:
    """Each item's annotators, with | between them. An id that holds | or a quote is quoted as in CSV."""
    place = np.full(votes.n_items, MISSING, np.int32)
    place[items] = np.arange(len(items))
    rows, name = np.flatnonzero(place[votes.item.codes] != MISSING), pl.col("name")
    quoted = pl.when(name.str.contains('[|"]')).then('"' + name.str.replace_all('"', '""') + '"').otherwise(name)
    names = votes.annotator.ids.text.rename("name").to_frame().select(quoted).to_series()
    cast = pl.DataFrame({"place": place[votes.item.codes[rows]], "who": votes.annotator.codes[rows]})
    cast = cast.unique().sort("place", "who")
    lists = cast.with_columns(name=names.gather(cast["who"])).group_by("place").agg(name.str.join("|"))
    cells = pl.repeat(None, len(items), dtype=pl.String, eager=True)
    return encode(cells.scatter(lists["place"], lists["name"]) if len(lists) else cells)


def in_order(sheets: Mapping[str | None, Columns], order: Array) -> Columns:
    """One table of all questions' rows. `order` counts them as they stand, one sheet after another."""
    return {name: at_rows(column, order) for name, column in stacked_tables(sheets).items()}
