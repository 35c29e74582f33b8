"""Votes that stay in a Dask DataFrame."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded
from crowdvote._votes.panel import Panel
from crowdvote._votes.rows import classes_of, marks_missing
from crowdvote._votes.tables.frames import declared_order
from crowdvote._votes.tables.kept import kept_sources
from crowdvote._votes.tables.options import Duplicates, ReadOptions, Scale
from crowdvote._votes.tables.soft_columns import SOFT

KEPT = "\x1fkept "  # in front of the name of a kept column, which could be any other's
_UNKNOWN_CATEGORIES = "__UNKNOWN_CATEGORIES__"  # how Dask marks a column whose categories it has not read

# Takes the distinct labels, a list for notes, each label's number of votes and any classes, and merges spellings.
Respelling = Callable[[Coded, list[str], Array | None, list[Any] | None], Coded]
# Says which of some labels mean "no answer".
MarkerTest = Callable[[pl.Series], pl.Series]


def declared_in(column: Any, options: ReadOptions) -> list[Any] | None:
    """The declared classes, or else those of the column's own type."""
    order = declared_order(column.dtype)
    return classes_of(None if order == [_UNKNOWN_CATEGORIES] else order, options)


def carried_columns(frame: Any) -> list[str]:
    """The kept columns, and those of soft votes, whose names are SOFT and their class."""
    return [name for name in frame.columns if str(name).startswith((KEPT, SOFT))]


@dataclass(frozen=True)
class DaskVotes:
    frame: Any  # item, annotator, label and the carried columns
    duplicates: Duplicates = "last"
    classes: list[Any] | None = None
    respell: Respelling | None = None
    is_marker: MarkerTest | None = None
    item_type: pl.DataType | None = None  # in the files, if the items travel as text instead
    item_parts: tuple[str, ...] = ()  # the columns that a joined item came from
    scale: Scale | None = None
    source: str = ""
    dropped: Counter[str] = field(default_factory=Counter)  # before the frame was made
    panel: Panel = field(default_factory=Panel)

    @classmethod
    def of(cls, frame: Any, names: Mapping[str, str], options: ReadOptions) -> "DaskVotes":
        """`names` has the columns to take, each with its new name."""
        kept = {KEPT + name: frame[name] for name in kept_sources(list(frame.columns), options.keep)}
        frame = frame.assign(**kept) if kept else frame
        return cls(
            frame[[*names, *kept]].rename(columns=names),
            options.duplicates_for(),
            options.classes,
            is_marker=partial(marks_missing, markers=options.missing) if options.missing else None,
            scale=options.scale,
        )
