"""Responses as columns. Many fill in a form alike, so each distinct form is kept and examined once."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdvote._io.platforms.tick_boxes import Boxes, answers_of_boxes

WHOLE, HAS_PARTS, PART = range(3)  # a response's parts follow it
SCHEMA: dict[str, Any] = {
    "file": pl.UInt32,  # this, "form" and "data" are positions in the lists of Responses
    "place": pl.String,
    "item": pl.String,
    "annotator": pl.String,
    "reason": pl.String,
    "form": pl.UInt32,
    "data": pl.UInt32,
    "kind": pl.UInt8,
    "time_text": pl.String,  # these two sort an annotator's repeated answers
    "time_number": pl.Float64,
    "moment": pl.String,  # these four are as in Timing
    "started": pl.String,
    "length": pl.String,
    "items": pl.Int32,
}
IS_GIVEN = pl.col("reason").is_null()
NOTHING = pl.lit(None, pl.String)


@dataclass(slots=True)
class Form:
    """What a response says, whoever gave it for whichever item. The fields are as in Response."""

    answers: Mapping[str, Any] = field(default_factory=dict)
    gold: Mapping[str, Any] = field(default_factory=dict)
    boxes: Boxes = field(default_factory=dict)
    blank_is_unticked: bool = False
    only_for: Collection[str] | None = None
    like_data: Collection[str] = ()


class Use(NamedTuple):
    form: Form
    times: int
    first: int  # row


def distinct_rows(cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The rows that are the first of their kind, and for every row which of those it equals."""
    named = pl.DataFrame({str(place): column for place, column in enumerate(cells)})
    first = named.with_row_index("row").select(pl.col("row").min().over(named.columns)).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    return pl.Series(np.flatnonzero(is_first)), pl.Series((np.cumsum(is_first) - 1)[first])


def by_distinct(cells: pl.DataFrame, read: Callable[[dict[str, Any]], Any], dtype: Any) -> pl.Series:
    """What `read` makes of each row. It sees each distinct one once, in order."""
    firsts, which = distinct_rows(cells)
    return pl.Series([read(row) for row in cells[firsts].iter_rows(named=True)], dtype=dtype).gather(which)


@dataclass(frozen=True)
class Responses:
    rows: pl.DataFrame
    forms: Sequence[Form]
    data: Sequence[Mapping[str, Any]]
    files: Sequence[str]

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, condition: pl.Expr | pl.Series) -> "Responses":
        keep = self.rows.select(condition).to_series()
        return self if keep.all(ignore_nulls=False) else replace(self, rows=self.rows.filter(keep))

    @cached_property
    def _distinct(self) -> tuple[pl.Series, pl.Series]:
        return distinct_rows(self.rows.select("form"))

    def uses(self, condition: pl.Expr | None = None) -> list[Use]:
        """The forms of the rows that meet a condition, in order of first use."""
        rows = self.rows.lazy().with_row_index("row")
        groups = (rows if condition is None else rows.filter(condition)).group_by("form")
        found = groups.agg(pl.len(), pl.col("row").min()).sort("row").collect()
        return [Use(self.forms[code], times, first) for code, times, first in found.iter_rows()]

    @cached_property
    def given(self) -> list[Use]:
        """The forms of the responses that are votes."""
        return self.uses(IS_GIVEN)

    @cached_property
    def used(self) -> list[Form]:
        """In order of first use."""
        return [self.forms[code] for code in self.rows["form"].gather(self._distinct[0])]

    def each(self, read: Callable[[Form], Any], dtype: Any) -> pl.Series:
        """What `read` makes of each row's form."""
        return pl.Series([read(form) for form in self.used], dtype=dtype).gather(self._distinct[1])

    def with_forms(self, forms: Iterable[Form]) -> "Responses":
        """With a new form in place of each that is `used`."""
        return replace(self, rows=self.rows.with_columns(form=self._distinct[1].cast(pl.UInt32)), forms=list(forms))

    def place(self, row: int) -> str:
        return f"{self.files[self.rows['file'][row]]}: {self.rows['place'][row]}"

    def places(self) -> pl.Series:
        return pl.Series(self.files, dtype=pl.String).gather(self.rows["file"]) + ": " + self.rows["place"]


def forms_with_boxes_read(forms: list[Form], times: Sequence[int], wanted: Sequence[str]) -> list[Form]:
    if not any(form.boxes for form in forms):
        return forms
    ticked = answers_of_boxes([form.boxes for form in forms], times, wanted)
    return [replace(form, answers={**form.answers, **own}, boxes={}) for form, own in zip(forms, ticked, strict=True)]
