"""A vote's marks as the text of one cell: a JSON list of `[start, end, label]` or `[x, y, width, height, label]`."""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Ids
from crowdvote._votes.tables.columns import plain
from crowdvote._votes.tables.parts import PART

_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_TEXT = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u00[0-9a-fA-F]{2})*"'
_EMPTY = ("", "na", "n/a", "nan", "null", "none", "<na>", "\\n")
_LARGEST = 2.0**53
_LOOKED_AT = 200
_NAMES = {
    "start": ("start", "startoffset", "startchar", "begin"),
    "end": ("end", "endoffset", "endchar"),
    "x": ("x", "left"),
    "y": ("y", "top"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "rotation": ("rotation", "angle"),
    "label": ("label", "labels", "rectanglelabels", "class", "category", "type", "tag", "entity", "entitygroup"),
}
_PARSED: WeakKeyDictionary[Ids, dict[tuple[str, ...], tuple[pl.DataFrame, Array]]] = WeakKeyDictionary()


def named(names: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """The column or key for each of the `wanted` that is there."""
    spelled = {plain(name): name for name in reversed(names)}
    return {role: spelled[found[0]] for role in wanted if (found := [one for one in _NAMES[role] if one in spelled])}


def _as_list(mark: Any, edges: tuple[str, ...]) -> Any:
    if not isinstance(mark, dict):
        return mark
    mark = mark["value"] if isinstance(mark.get("value"), dict) and "original_width" not in mark else mark
    found = {role: mark[key] for role, key in named(list(mark), [*edges, "label", "rotation"]).items()}
    if isinstance(box := mark.get("bbox"), list) and len(box) == len(edges):
        found = dict(zip(edges, box, strict=True)) | found
    label = found.get("label")
    label = label[0] if isinstance(label, list) and len(label) == 1 else label
    return None if found.get("rotation") else [*(found.get(name) for name in edges), label]


def _in_plain_form(cell: str, edges: tuple[str, ...]) -> str | None:
    """From objects, from lists as Python prints them, or from a lone mark."""
    for load in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(marks := load(cell), list | tuple | dict):
                marks = [marks] if isinstance(marks, dict) or (marks and isinstance(marks[0], int | float)) else marks
                return json.dumps([_as_list(mark, edges) for mark in marks], ensure_ascii=False).encode().decode()
    return None


def _parse(text: pl.Series, edges: tuple[str, ...]) -> tuple[pl.DataFrame, Array]:
    numbers = r"\s*,\s*".join(f'"?(?<{name}>{_NUMBER})"?' for name in edges)
    mark = rf"\[\s*{numbers}\s*(?:,\s*(?:(?<label>{_TEXT}|{_NUMBER}|true|false)|null)\s*)?\]"
    bare = mark.replace("(?<label>", "(?:")
    for name in edges:
        bare = bare.replace(f"(?<{name}>", "(?:")
    whole = rf"^\s*\[\s*(?:{bare}\s*(?:,\s*{bare}\s*)*)?\]\s*$"
    text = ("[" + text.str.slice(1) + "]").zip_with(text.str.starts_with(PART), text)
    is_read = text.str.contains(whole)
    if len(odd := (~is_read & text.str.contains(r"^\s*[\[({]")).arg_true()):
        text = text.scatter(odd, pl.Series([_in_plain_form(cell, edges) for cell in text.gather(odd)], dtype=pl.String))
        is_read = text.str.contains(whole).fill_null(False)
    cells = text.to_frame("mark").with_row_index("cell").filter(is_read)
    marks = cells.with_columns(pl.col("mark").str.extract_all(bare)).filter(pl.col("mark").list.len() > 0)
    marks = marks.explode("mark").with_columns(pl.col("mark").str.extract_groups(mark)).unnest("mark")
    label = pl.col("label")
    is_text = label.str.starts_with('"')
    decoded = pl.when(is_text).then(label).str.json_decode(pl.String).str.strip_chars().replace("", None)
    marks = marks.with_columns(
        pl.col(edges).cast(pl.Float64) + 0.0,
        label=pl.when(is_text).then(decoded).otherwise(label.str.strip_suffix(".0").str.to_titlecase()),
        is_text=is_text,
    )
    is_unread = ~is_read.to_numpy()
    is_unread[marks.filter(pl.any_horizontal(pl.col(edges).abs() >= _LARGEST))["cell"].to_numpy()] = True
    return marks, is_unread


def parsed(cells: Ids, edges: tuple[str, ...]) -> tuple[pl.DataFrame, Array]:
    """A row per mark, by cell: `cell`, the `edges`, `label` and `is_text`. Also which cells are no list of marks."""
    known = _PARSED.setdefault(cells, {})
    if edges not in known:
        known[edges] = _parse(cells.text, edges)
    return known[edges]


def are_marks(cells: pl.Series, edges: tuple[str, ...]) -> bool:
    """Whether most of the first cells are. Bare numbers such as "[0, 5]" may as well name a range."""
    cells = cells.drop_nulls().head(_LOOKED_AT)
    likely = cells.filter(cells.str.contains(r"^\s*[\[({]") & ~cells.str.contains(r"^\s*.[-\d\s.,]+.\s*$"))
    if 2 * len(likely) <= len(cells):
        return False
    marks, is_unread = _parse(likely, edges)
    return len(marks) > 0 and 2 * int(np.count_nonzero(~is_unread)) > len(cells)


def _quoted(label: pl.Expr) -> pl.Expr:
    return pl.struct(label.alias("v")).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")


def _mark(edges: Sequence[pl.Expr], label: pl.Expr) -> pl.Expr:
    return "[" + pl.concat_str([*edges, label], separator=",", ignore_nulls=True) + "]"


def _number(column: pl.Expr) -> pl.Expr:
    return column.cast(pl.String).str.strip_suffix(".0")


def written(marks: pl.DataFrame, edges: tuple[str, ...], count: int) -> pl.Series:
    """`count` cells from rows like those of `parsed`. The same marks give the same text, in any order."""
    label = pl.when(pl.col("is_text")).then(_quoted(pl.col("label"))).otherwise(pl.col("label").str.to_lowercase())
    mark = _mark([_number(pl.col(name)) for name in edges], pl.when(pl.col("label").is_not_null()).then(label))
    rows = marks.sort("cell", *edges, "label").select("cell", mark=mark).unique(maintain_order=True)
    lists = rows.group_by("cell").agg(pl.col("mark").str.join(","))
    cells = pl.Series(np.full(count, ""), dtype=pl.String)
    return "[" + (cells.scatter(lists["cell"], lists["mark"]) if len(lists) else cells) + "]"


def parts_of(rows: pl.DataFrame, edges: tuple[str, ...], are_numbers: bool) -> pl.Series:
    """Each row's mark as a part of its vote. What is no number is passed on as text, to be refused with its place."""
    absent = [pl.lit(None, pl.String).alias(name) for name in ("label", "rotation") if name not in rows]
    rows = rows.cast(pl.String).with_columns(absent).select(pl.all().str.strip_chars())
    label, rotation = pl.col("label"), pl.col("rotation").cast(pl.Float64, strict=False)

    def is_empty(name: str) -> pl.Expr:
        return pl.col(name).fill_null("").str.to_lowercase().is_in(_EMPTY)

    numbers = [_number(pl.col(name).cast(pl.Float64, strict=False)).fill_null(_quoted(pl.col(name))) for name in edges]
    mark = _mark(numbers, label if are_numbers else pl.when(label.is_not_null()).then(_quoted(label)))
    is_bare = pl.all_horizontal(map(is_empty, edges))
    part = (
        pl.when(is_bare & (is_empty("label") | (label == "O")))
        .then(pl.lit(PART))
        .when(is_bare | label.str.contains(r"^\[\s*[\[\]{]"))
        .then(label)
        .when(rotation.fill_nan(0) % 360 != 0)
        .then(PART + pl.struct(*edges, rotation).struct.json_encode())
        .otherwise(PART + mark)
    )
    return rows.select(part.alias("label")).to_series()
