"""Which column is what. Files and tables in memory both ask here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from crowdvote._tables.columns import NamedColumns, find_column, find_roles, named_column, require_roles
from crowdvote._tables.wide import Wide, find_count_columns, find_item_column, find_wide_layout

LAYOUTS = ("long", "wide", "counts")


@dataclass(frozen=True)
class Long:
    """A row per vote."""

    columns: dict[str, str]  # by role


@dataclass(frozen=True)
class Counts:
    """A row per item, and a column of counts per class."""

    item: str | None
    classes: list[str]


Layout = Long | Wide | Counts


@dataclass(frozen=True)
class Grid:
    """What a layout is told from."""

    names: list[str]
    cells: Callable[[], pl.DataFrame]  # as text; read only if the names do not settle it
    index: str | None = None  # the column that was a pandas index
    is_one_annotators: bool = False  # whether a table with no annotator column can be one annotator's


def find_long_layout(names: Sequence[str], named: NamedColumns, *, needs_annotator: bool = True) -> Long:
    roles = find_roles(names, named)
    if roles["annotator"] is None and not needs_annotator:
        del roles["annotator"]
    return Long(dict(zip(roles, require_roles(names, roles), strict=True)))


def find_layout(grid: Grid, named: NamedColumns, stated: str | None = None) -> Layout:
    """The layout that the user `stated`, or else the one that the columns show."""
    if stated == "counts":
        return Counts(*find_count_columns(grid.cells(), named.item, grid.index))
    lists_annotators = named.annotator not in (None, *grid.names) and "," in str(named.annotator)
    if stated == "wide" or (lists_annotators and stated != "long"):
        return _wide(grid, named, certain=True)
    roles = find_roles(grid.names, named)
    if roles["annotator"] is None and roles["label"] is None and stated != "long":
        return _wide(grid, named, certain=False)
    return find_long_layout(grid.names, named, needs_annotator=not grid.is_one_annotators)


def listed_annotators(grid: Grid, annotators: Sequence[str], item: str | None, option: str) -> Wide:
    """A wide table whose annotators' columns the user listed."""
    columns = [named_column(grid.names, name, option) for name in annotators]
    rest = [name for name in grid.names if name not in columns]
    return Wide(find_column(rest, "item", item) or grid.index, columns, [], certain=True)


def _wide(grid: Grid, named: NamedColumns, *, certain: bool) -> Wide:
    if named.annotator is None:
        item = named.item or (grid.index and (find_column(grid.names, "item") or grid.index))
        return find_wide_layout(grid.cells(), item, certain=certain)
    layout = listed_annotators(grid, [name.strip() for name in named.annotator.split(",")], named.item, "--annotator")
    rest = [column for column in grid.cells() if column.name not in layout.annotators]
    item = layout.item or (find_item_column(pl.DataFrame(rest), None) if rest else None)
    return Wide(item, layout.annotators, [], certain=True)
