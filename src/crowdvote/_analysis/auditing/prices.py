"""What a vote of each annotator costs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.decimals import with_decimal_points
from crowdvote._core.errors import InputError, listed, located, quoted
from crowdvote._votes.priors import NamedTable
from crowdvote._votes.scale import numbers_in
from crowdvote._votes.tables.columns import find_column, plain
from crowdvote._votes.tables.frames import Table, library_of


def _rows(data: Any) -> pl.DataFrame:
    data = data.to_dict() if library_of(data) == "pandas" and data.ndim == 1 else data
    if isinstance(data, Mapping) and not any(np.ndim(value) for value in data.values()):
        data = {"annotator": list(data), "price": list(map(str, data.values()))}
    table = Table(data)
    price = next((name for name in table.names if plain(name) in ("price", "cost")), None)
    rest = [name for name in table.names if name != price]
    annotator = find_column(rest, "annotator") or (rest[0] if len(rest) == 1 else None)
    if price is None or annotator is None:
        raise InputError(
            f"the header has {listed(table.names)}. Call its columns 'annotator' and 'price'.", code="prices"
        )
    rows = pl.DataFrame({"annotator": table.coded(annotator).to_text(), "price": table.coded(price).to_text()})
    return rows.drop_nulls().unique(maintain_order=True)


def prices_of(prices: Any, annotators: Ids) -> Array:
    """From a mapping, a pandas Series or a table. Every one of the `annotators` needs a price."""
    named = prices if isinstance(prices, NamedTable) else NamedTable(prices, "prices")
    with located(named.source):
        names, cells = _rows(named.table)
        if len(twice := names.filter(names.is_duplicated())):
            raise InputError(f"{quoted(twice[0])} has more than one price. Keep one row for each.", code="prices")
        if len(absent := annotators.text.filter((rows := Ids(names).find(annotators.text)) == MISSING)):
            raise InputError(f"there is no price for {listed(absent, 5)}. Give every judge one.", code="prices")
        numbers = numbers_in(cells := with_decimal_points(cells, named.has_decimal_commas).gather(rows))
        if len(odd := cells.filter(~(numbers >= 0))):
            raise InputError(f"the price {quoted(odd[0])} is not a plain number of at least 0.", code="prices")
    return numbers
