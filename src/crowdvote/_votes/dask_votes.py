"""Votes that stay in a Dask DataFrame."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from crowdvote._coding.ids import Coded
from crowdvote._core.arrays import Array
from crowdvote._tables.columns import NamedColumns
from crowdvote._votes.cleaning import Duplicates

# Takes the distinct labels, a list for notes and each label's number of votes, and merges spellings.
Respelling = Callable[[Coded, list[str], Array], Coded]
# Says which of some labels mean "no answer".
MarkerTest = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class DaskVotes:
    frame: Any
    named: NamedColumns = field(default_factory=NamedColumns)
    duplicates: Duplicates = "last"
    classes: list[str] | None = None
    respell: Respelling | None = None
    is_marker: MarkerTest | None = None
    item_type: pl.DataType | None = None  # in the files, if the items travel as text instead
    source: str = ""
    dropped: Counter[str] = field(default_factory=Counter)  # before the frame was made
