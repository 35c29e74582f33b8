"""A table as the page shows it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

_MOST_ROWS, _LONGEST_TEXT = 200, 120
_SHARES = ("share", "rate", "accuracy", "recall_", "chance", "pull", "agreement")


@dataclass(frozen=True)
class Shown:
    headers: list[tuple[str, bool]]  # each one's title, and whether it is numeric
    rows: list[list[tuple[str, float | None]]]  # each cell's text, and its value if it is a number
    total: int


def _is_share(name: str) -> bool:
    return name in ("low", "high") or any(word in name for word in _SHARES)


def _cell(name: str, value: Any, is_numeric: bool) -> tuple[str, float | None]:
    if value is None or not is_numeric:
        text = "" if value is None else str(value)
        return text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT), None
    style = "," if isinstance(value, int) else ".1%" if _is_share(name) else ".2f" if abs(value) < 1000 else ",.0f"
    return format(value, style), round(value, 5)


def shown(table: pl.DataFrame, most: int = _MOST_ROWS) -> Shown:
    """Ids and classes are text here, so every numeric column is a figure. Empty columns are left out."""
    table, total = pl.DataFrame([column.head(most) for column in table if column.count()]), len(table)
    titles = (
        f"recall of {name[7:][:_LONGEST_TEXT]}" if name.startswith("recall_") else name.replace("_", " ")
        for name in table.columns
    )
    numeric = [dtype.is_numeric() for dtype in table.dtypes]
    rows = [list(map(_cell, table.columns, row, numeric)) for row in table.iter_rows()]
    return Shown(list(zip(titles, numeric, strict=True)), rows, total)
