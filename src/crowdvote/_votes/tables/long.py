"""A table with a row per vote: guessing its columns by their names."""

import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from crowdvote._core.errors import InputError, listed
from crowdvote._votes.tables.cells import (
    as_ticks,
    is_saved_index,
    is_unique,
    key_of,
    pick,
)
from crowdvote._votes.tables.columns import (
    find_column,
    label_columns,
    named_column,
    named_columns,
    plain,
    words_of,
)
from crowdvote._votes.tables.nested import leaf, sounds_like_people
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Grid, Long, Step
from crowdvote._votes.tables.soft_columns import likeliest, soft_cells
from crowdvote._votes.tables.unnesting import KEY, Unnested


def _by_leaf(names: Sequence[str], role: str) -> str | None:
    if (found := find_column(names, role)) is not None:
        return found
    by_leaf = {leaf(name): name for name in reversed(names)}
    return by_leaf.get(find_column(list(by_leaf), role) or "")


def shared_start(names: Sequence[str]) -> str:
    return os.path.commonprefix(list(names))  # noqa: RUF071  # of names, not of paths


def one_hot_classes(columns: Sequence[str]) -> list[str]:
    """The columns' names, without the start that they share up to a separator."""
    shared = shared_start(columns)
    start = max(shared.rfind(mark) for mark in "._:= -/") + 1
    return [name[start:] or name for name in columns]


def ticked_labels(rows: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    ticks = [as_ticks(rows[name]) for name in columns]
    if odd := [name for name, marks in zip(columns, ticks, strict=True) if marks is None]:
        raise InputError(
            f"{listed(odd)} holds more than 0 and 1, so {listed(columns)} are not one label. Pass --format wide if "
            "each is an annotator, --format survey if each is an item, and --format counts if each is a class."
        )
    table = np.column_stack([marks for marks in ticks if marks is not None])
    if len(several := np.flatnonzero(table.sum(axis=1) > 1)):
        both = [name for name, tick in zip(columns, table[several[0]], strict=True) if tick]
        raise InputError(f"a row ticks {listed(both)} together, and a vote is one label. Read each column on its own.")
    return pl.Series([*one_hot_classes(columns), None]).gather(
        np.where(table.any(axis=1), table.argmax(axis=1), len(columns))
    )


def labels_of(rows: pl.DataFrame, layout: Long) -> pl.Series:
    if layout.label[0] in layout.soft:
        return likeliest(soft_cells(rows, layout.soft))
    return rows[layout.label[0]] if len(layout.label) == 1 else ticked_labels(rows, layout.label)


def unused_columns(cells: pl.DataFrame, layout: Long) -> list[str]:
    return [
        name
        for name in cells.columns
        if name not in layout.columns and cells[name].count() and not is_saved_index(name)
    ]


def items_of(table: Unnested, layout: Long) -> pl.Series:
    return key_of(table.cells, layout.item) if layout.item else pl.Series(table.records + 1).cast(pl.String)


def _record_ids(table: Unnested, outer: list[str], index: str | None) -> str | None:
    """The column that names the records. Any other would pool the votes of different records."""
    records = pick(table.cells, outer)[np.unique(table.records, return_index=True)[1]] if outer else pl.DataFrame()
    found = _by_leaf(outer, "item")
    if found is not None and (index not in outer or (is_unique(records[found]) and "id" in words_of(found))):
        return found
    unique = [name for name in outer if is_unique(records[name]) and "id" in words_of(name)]
    return index if index in outer else next(iter(unique), None)


def propose_long(
    grid: Grid, options: ReadOptions, steps: tuple[Step, ...], table: Unnested, *, needs_label: bool = True
) -> Long:
    cells = table.cells
    inner, outer = ([name for name in cells.columns if (name in table.inner) == side] for side in (True, False))
    exploded = next((step.columns for step in reversed(steps) if step.action != "open"), ())
    by_file = options.by_source and options.annotator not in cells.columns

    def nearest(wanted: str) -> list[str]:
        return inner if any(name == wanted or name.endswith(f".{wanted}") for name in inner) else cells.columns

    item = [] if options.item is None else named_columns(cells.columns, options.item, "--item")
    annotator = label = None
    if options.annotator is not None and not by_file:
        is_map = f"{options.annotator}.{KEY}" in inner
        annotator = (
            f"{options.annotator}.{KEY}"
            if is_map
            else named_column(nearest(options.annotator), options.annotator, "--annotator")
        )
    is_whole = options.label is None or (
        bool(exploded) and exploded[0] not in inner and leaf(exploded[0]) == leaf(options.label)
    )
    labels = [] if is_whole else label_columns(nearest(str(options.label)), str(options.label))
    if len({*item, annotator, *labels}) < len(item) + 1 + len(labels):
        raise InputError("--item, --annotator and --label name the same column twice. Give each its own.")
    inner, outer = ([name for name in side if name not in (*item, annotator, *labels)] for side in (inner, outer))

    if annotator is None and not by_file:
        beside = [name for name in inner if name in exploded[1:] or leaf(name) == KEY] or list(
            filter(sounds_like_people, inner)
        )
        annotator = (
            _by_leaf(inner, "annotator")
            or next(iter(beside), None)
            or (_by_leaf if steps else find_column)(outer, "annotator")
        )
    inner = [name for name in inner if name != annotator]
    if not labels and needs_label:
        label = exploded[0] if exploded and exploded[0] in inner else _by_leaf(inner, "label")
        label = label or (inner[0] if len(inner) == 1 else None) if table.inner else find_column(outer, "label")
        labels = [] if label is None else [label]
    if options.item is None:
        nested_items = _by_leaf([name for name in inner if plain(leaf(name)) != "id"], "item")
        found = _record_ids(table, outer, grid.index) if table.inner else find_column(outer, "item")
        item = [name for name in [nested_items or found] if name is not None]
    if absent := [
        role for role, has in (("item", item or table.inner), ("label", labels or not needs_label)) if not has
    ]:
        raise InputError(
            f"the header has no {' or '.join(absent)} column, only {listed(cells.columns, 40)}."
            + (" If the files' rows match by position, pass --item @row." * (grid.several_files and "item" in absent)),
            code="no-label-column" if absent == ["label"] else "no-column",
        )
    if annotator is not None and not cells[annotator].count() and (not labels or cells[labels[0]].count()):
        return Long(tuple(item), None, tuple(labels), steps=steps)  # as `convert` writes votes with no annotator
    by_file = by_file or (annotator is None and grid.several_files and not table.inner)
    return Long(tuple(item), annotator, tuple(labels), by_file, steps)
