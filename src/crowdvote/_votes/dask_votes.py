"""Votes that stay in a Dask DataFrame."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from crowdvote._coding.ids import Coded
from crowdvote._core.arrays import Array
from crowdvote._core.errors import OptionError
from crowdvote._tables.columns import NamedColumns, columns_by_name
from crowdvote._tables.frames import declared_order
from crowdvote._tables.kept import kept_sources
from crowdvote._tables.options import Duplicates, ReadOptions, Scale
from crowdvote._votes.rows import classes_of, marks_missing

KEPT = "\x1fkept "  # in front of the name of a kept column, which could be any other's
_UNKNOWN_CATEGORIES = "__UNKNOWN_CATEGORIES__"  # how Dask marks a column whose categories it has not read

# Takes the distinct labels, a list for notes, each label's number of votes and any classes, and merges spellings.
Respelling = Callable[[Coded, list[str], Array, list[Any] | None], Coded]
# Says which of some labels mean "no answer".
MarkerTest = Callable[[pl.Series], pl.Series]


def with_kept(frame: Any, keep: tuple[str, ...]) -> Any:
    headers = {str(header): header for header in frame.columns}
    kept = {KEPT + name: frame[headers[name]] for name in kept_sources(list(headers), keep)}
    return frame.assign(**kept) if kept else frame


def kept_columns(frame: Any) -> list[str]:
    return [name for name in frame.columns if str(name).startswith(KEPT)]


@dataclass(frozen=True)
class DaskVotes:
    frame: Any
    named: NamedColumns = field(default_factory=NamedColumns)
    duplicates: Duplicates = "last"
    classes: list[Any] | None = None
    respell: Respelling | None = None
    is_marker: MarkerTest | None = None
    item_type: pl.DataType | None = None  # in the files, if the items travel as text instead
    item_parts: tuple[str, ...] = ()  # the columns that a joined item came from
    scale: Scale | None = None
    source: str = ""
    dropped: Counter[str] = field(default_factory=Counter)  # before the frame was made

    @classmethod
    def of(cls, frame: Any, options: ReadOptions) -> "DaskVotes":
        if options.layout not in (None, "long"):
            raise OptionError("A Dask table must have a row per vote. Melt it first, or call .compute() on it.")
        headers = {str(header): header for header in frame.columns}
        order = declared_order(frame.dtypes[headers[columns_by_name(list(headers), options.columns)[2]]])
        classes = classes_of(None if order == [_UNKNOWN_CATEGORIES] else order, options)
        frame = with_kept(frame, options.keep)
        is_marker = partial(marks_missing, markers=options.missing) if options.missing else None
        return cls(
            frame,
            options.columns,
            options.duplicates or "last",
            classes,
            is_marker=is_marker,
            scale=options.scale,
        )
