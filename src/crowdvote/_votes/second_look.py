"""A layout is chosen from a table's first rows. The cleaned votes may show that it was wrong."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Protocol

import polars as pl

from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import InputError, listed
from crowdvote._votes.cleaning import count_opinions
from crowdvote._votes.tables.checks import check_reading
from crowdvote._votes.tables.kept import only_kept
from crowdvote._votes.tables.layout import suggesting
from crowdvote._votes.tables.long_checks import checked_long
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Grid, Long
from crowdvote._votes.tables.unnesting import Unnested

_ITEMS = 500


class Cleaned(Protocol):
    """Votes, whose own file imports this one."""

    @property
    def item(self) -> Coded: ...
    @property
    def label(self) -> Coded: ...
    @property
    def dropped(self) -> Mapping[str, int]: ...
    @property
    def kept(self) -> Mapping[str, Coded]: ...


def check_layout(
    votes: Cleaned, layout: Long, grid: Grid, first_items: Callable[[int], pl.DataFrame], options: ReadOptions
) -> None:
    """Test it on all the rows of the `first_items`, if there are many repeats or there is no disagreement at all."""
    if layout.steps or layout.by_file:
        return
    count, items = len(votes.item.codes), len(votes.item.ids)
    if layout.anonymous and count <= items:
        with suggesting(grid, options):
            raise InputError(
                f"the header has no annotator column, only {listed(grid.names, 40)}, and no item has two rows.",
                code="no-column",
            )
    if len(grid.names) == len(layout.columns) + len(votes.kept) and items > 1:  # no other column could take a role
        return
    repeats = sum(rows for reason, rows in votes.dropped.items() if reason.startswith("repeated answer"))
    some = votes.item.codes < _ITEMS
    is_unanimous = count_opinions(votes.item.at(some), votes.label.at(some)) <= min(items, _ITEMS)
    if layout.anonymous or repeats >= 0.1 * (count + repeats) or is_unanimous or items == 1:
        sample = replace(Grid.of(first_items(_ITEMS)), is_part=items > _ITEMS, in_memory=grid.in_memory)
        with suggesting(sample, options):
            hidden = [name for name in only_kept(sample, options) if name not in layout.columns]
            table = Unnested.of(sample.without(hidden).cells())
            check_reading(table, checked_long(table, layout, options), options)
