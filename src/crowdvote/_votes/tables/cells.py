"""What a column of text holds."""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import Coded, loose_spelling, text_of
from crowdvote._core.coding.keys import joined
from crowdvote._core.errors import InputError, quoted
from crowdvote._votes.tables.columns import plain

MAX_NESTING = 64
BRACKETED = r"^\s*[\[{]"
_SAVED_INDEX = re.compile(r"(unnamed\d*|column1|index|level0|indexlevel0|row|no|nr|)")
_ARRAY = re.compile(r"\[\s*(?:(?:'[^'\\]*'|-?[\d.]+|nan|None)\s+)+(?:'[^'\\]*'|-?[\d.]+|nan|None)\s*\]")
_TRUE, _FALSE = ["1", "true", "yes", "x"], ["0", "false", "no"]


def pick(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Columns by their literal names: `select` would take "*" or "^a$" for a pattern."""
    return pl.DataFrame([frame[name] for name in names])


def key_of(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    return joined([frame[name] for name in names])


def is_saved_index(name: str) -> bool:
    return _SAVED_INDEX.fullmatch(plain(name) or name) is not None


def parsed(cell: str | None) -> Any:
    """A list or a record that is written as JSON, as Python writes it, or as NumPy does. Any other cell as it is."""
    if cell is None or not (text := cell.strip()).startswith(("[", "{")):
        return cell
    if text.count("[") + text.count("{") > MAX_NESTING and _depth(text) > MAX_NESTING:
        raise InputError(
            f"a cell is nested more than {MAX_NESTING} levels deep, which is the limit. Flatten it.", code="limit"
        )
    with suppress(ValueError):
        return json.loads(text)
    if _ARRAY.fullmatch(text):
        text = "[" + ", ".join(re.findall(r"'[^']*'|[^\s\[\]]+", text)) + "]"
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = ast.literal_eval(re.sub(r"""('[^']*'|"[^"]*")|\bnan\b""", lambda found: found[1] or "None", text))
        return value if isinstance(value, list | dict) else cell
    return cell


def _depth(text: str) -> int:
    brackets = re.sub(r""""(?:[^"\\]|\\.)*"|[^\[\]{}]""", "", text)
    return int(np.cumsum([1 if mark in "[{" else -1 for mark in brackets]).max(initial=0))


def containers_in(column: pl.Series, most: int = 200) -> list[Any]:
    """The first lists or records of a column that mostly holds them. A list of one may stand as its value."""
    if not (is_bracketed := column.str.contains(BRACKETED)).any():
        return []
    values = [parsed(cell) for cell in column.filter(is_bracketed).head(most)]
    found = [value for value in values if isinstance(value, list | dict)]
    return found if len(found) > 0.9 * len(values) else []


def split_cell(cell: str, separator: str | None, classes: Collection[str] = ()) -> list[str]:
    """The values between the separators. One of the `classes` stays whole, whatever it holds."""
    parts = [cell] if not separator or cell.strip() in classes else cell.split(separator)
    return [part.strip() for part in parts if part.strip()]


def options_in(cell: str | None, separator: str | None, classes: Collection[str] = ()) -> list[str]:
    """The options that a cell lists, in brackets or with the `separator` between them."""
    if cell not in classes and isinstance(value := parsed(cell), list):
        return [option for part in value if part is not None and (option := text_of(part).strip())]
    return split_cell(cell or "", separator, classes)


def ticks_of(cells: pl.Series, separator: str | None, classes: Collection[str] = ()) -> tuple[Array, Coded]:
    """For each tick in the cells: its cell, and its option."""
    lists = [options_in(cell, separator, classes) for cell in cells]
    options = pl.Series([option for ticked in lists for option in ticked], dtype=pl.String)
    return np.repeat(np.arange(len(lists)), list(map(len, lists))), encode(options)


def require_one_label_per_cell(column: pl.Series) -> None:
    if several := [value for value in containers_in(column) if isinstance(value, dict) or len(value) > 1]:
        raise InputError(
            f"{quoted(column.name)} has several values in a cell, such as {quoted(several[0])}, "
            "and a vote is one label. If they are the ticked options, pass --multiple '|'.",
            code="several-labels",
        )


def is_wordy(column: pl.Series, words: int = 4) -> bool:
    """Whether most cells have more than that many words."""
    values = column.drop_nulls()
    return int((values.str.count_matches(r"\S+") > words).sum()) > len(values) / 2


def is_unique(column: pl.Series) -> bool:
    return column.drop_nulls().n_unique() == len(column)


def stacked(cells: pl.DataFrame) -> pl.Series:
    """The columns one after another. A call on each of thousands would take seconds."""
    return pl.concat([column.rename("") for column in cells])


def vocabulary(column: pl.Series) -> set[str]:
    return set(loose_spelling(column.drop_nulls().unique()))


def as_floats(column: pl.Series) -> pl.Series:
    """Null where a cell is no number."""
    return column.str.strip_chars().cast(pl.Float64, strict=False)


def as_counts(column: pl.Series) -> Array | None:
    """Whole numbers from 0 up, with 0 for an empty cell, if that is all that the column holds."""
    numbers = as_floats(column)
    values = numbers.fill_null(0).to_numpy()
    is_counts = numbers.null_count() == column.null_count() and np.isfinite(values).all()
    return values if is_counts and (values >= 0).all() and not (values % 1).any() else None


def as_ticks(column: pl.Series) -> Array | None:
    """Whether each cell is ticked, if the column holds nothing but ticks."""
    spelled = loose_spelling(column)
    return (
        spelled.is_in(_TRUE).fill_null(False).to_numpy() if spelled.drop_nulls().is_in(_TRUE + _FALSE).all() else None
    )


def coarse(labels: pl.Series) -> pl.Series:
    """Numbers on a fine scale are seldom equal, so they are compared by the third of the ranks that they lie in."""
    if labels.n_unique() <= 7 or (numbers := as_floats(labels)).count() < 0.9 * labels.count():
        return labels
    return (numbers.rank() * 3 // (numbers.count() + 1)).cast(pl.Int8)


def repeats_in(keys: Sequence[pl.Series]) -> int:
    """How many rows have the same keys as an earlier one."""
    return len(keys[0]) - pl.DataFrame({str(place): key for place, key in enumerate(keys)}).hash_rows().n_unique()


def distinguishing(cells: pl.DataFrame, keys: list[pl.Series], candidates: list[str]) -> list[str]:
    """The fewest columns that tell apart most rows with the same `keys`. A row's own id or time does not count."""
    recurring = [name for name in candidates[:60] if 1 < cells[name].n_unique() <= 0.75 * len(cells)]
    found: list[str] = []
    repeats = first = repeats_in(keys)
    while recurring and repeats > 0.1 * first and len(found) < 3:
        left = {name: repeats_in([*keys, *(cells[column] for column in (*found, name))]) for name in recurring}
        if left[best := min(left, key=left.__getitem__)] >= repeats:
            break
        repeats = left[best]
        found.append(recurring.pop(recurring.index(best)))
    return sorted(found, key=cells.columns.index) if repeats <= 0.1 * first else []


def _pairs(groups: pl.Series, labels: pl.Series) -> tuple[float, float]:
    """Of two labels in one group: how many pairs agree, and how many there are."""
    rows = pl.DataFrame({"group": groups, "label": labels}).drop_nulls()
    same, sizes = (key.unique_counts().to_numpy().astype(float) for key in (rows.hash_rows(), rows["group"]))
    return (same * (same - 1)).sum() / 2, (sizes * (sizes - 1)).sum() / 2


def agreement_within(groups: pl.Series, labels: pl.Series) -> float:
    """The chance that two labels of one group agree, or NaN if no group has two."""
    return float(ratio(*_pairs(groups, labels), np.nan))


def chance_agreement(labels: pl.Series) -> float:
    return agreement_within(pl.zeros(len(labels), eager=True), labels)


def above_chance(groups: pl.Series, labels: pl.Series) -> float:
    """By how many standard errors the labels of a group agree more than chance."""
    (same, pairs), chance = _pairs(groups, labels), chance_agreement(labels)
    return float(ratio(same - pairs * chance, np.sqrt(pairs * chance * (1 - chance)), 0))


def grid_agreement(
    cells: pl.DataFrame, spelled: Callable[[pl.Series], pl.Series] = pl.Series.clone
) -> tuple[float, float]:
    """Within the rows, and within the columns."""
    labels = spelled(loose_spelling(stacked(cells)))
    columns, rows = np.divmod(np.arange(len(labels)), max(len(cells), 1))
    return agreement_within(pl.Series(rows), labels), agreement_within(pl.Series(columns), labels)
