"""An export's responses as columns. Many fill in a form alike, so each distinct form is kept and examined once."""

import pickle
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import polars as pl

from crowdvote._core.coding.ids import text_of
from crowdvote._core.progress import report_progress
from crowdvote._core.threads import in_background
from crowdvote._read.collector import VoteCollector
from crowdvote._read.plain import annotator_of_file
from crowdvote._read.platforms.response import Response, TickBoxes, Timing
from crowdvote._read.sheet import ROW, Sheet, pick
from crowdvote._read.source import Source

WHOLE, HAS_PARTS, PART = range(3)  # a response's parts follow it
SCHEMA: dict[str, Any] = {
    "file": pl.UInt32,  # this, "form" and "data" are positions in the lists of Responses
    "place": pl.String,
    "item": pl.String,
    "annotator": pl.String,
    "reason": pl.String,
    "form": pl.UInt32,
    "data": pl.UInt32,
    "part": pl.UInt8,
    "time_text": pl.String,  # these two sort an annotator's repeated answers
    "time_number": pl.Float64,
    "moment": pl.String,  # these four are as in Timing
    "started": pl.String,
    "length": pl.String,
    "items": pl.Int32,
}
IS_VOTE = pl.col("reason").is_null()
Cells = list[Any]  # rows as in SCHEMA, end to end, so that a column is a slice
CELLS_PER_BATCH = 2**12 * len(SCHEMA)
_BYTES_PER_ROW = 100  # of a narrow table, which is as much work
_State = TypeVar("_State")


@dataclass(slots=True)
class Form:
    """What a response says, whoever gave it for whichever item. The fields are as in Response."""

    answers: Mapping[str, Any] = field(default_factory=dict)
    gold: Mapping[str, Any] = field(default_factory=dict)
    boxes: TickBoxes = field(default_factory=dict)
    blank_is_unticked: bool = False
    only_for: Collection[str] | None = None
    like_data: Collection[str] = ()
    soft: Mapping[str, float] | None = None


class Use(NamedTuple):
    form: int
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
    source: str  # all of them, as the user named them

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
        return [Use(*row) for row in found.iter_rows()]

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


def id_text(value: Any) -> str | None:
    return value if value is None or type(value) is str else text_of(value)


def cell_text(value: Any) -> str | None:
    return None if value is None else str(value)


def time_order(time: Any) -> tuple[str | None, float | None]:
    if isinstance(time, int | float):
        return None, float(max(-sys.float_info.max, min(time, sys.float_info.max)))
    return time if isinstance(time, str) else None, None


def _frame(cells: Cells) -> pl.DataFrame:
    """A length may still be a float, which Polars writes as text much faster than Python."""
    return pl.DataFrame(
        [
            pl.Series(name, cells[place :: len(SCHEMA)], dtype, strict=name != "length")
            for place, (name, dtype) in enumerate(SCHEMA.items())
        ]
    )


class Export:
    """Takes the responses of all files, one by one or as columns, as only all together show what the questions are."""

    def __init__(self, collector: VoteCollector, wants_marks: bool = False) -> None:
        self.collector, self.note = collector, collector.note
        self.options, self.several_files = collector.options, collector.several_files
        self.labels = self.options.labels if self.options.label is None else (self.options.label,)
        self.wants_marks = wants_marks  # in place of classes
        self.wants_data = (
            bool(wants_marks or self.options.keep or self.options.where) or self.options.question is not None
        )
        self.count = 0
        self._states: dict[type, Any] = {}
        self._annotators: dict[int, str] = {}  # by file
        self._sources: list[Source] = []
        self._forms: list[Form] = []
        self._codes: dict[bytes, int] = {}
        self._data: list[Mapping[str, Any]] = []
        self._pieces: list[pl.DataFrame | tuple[int, list[Response]] | Cells] = []

    def state(self, kind: type[_State]) -> _State:
        """What a platform carries from one file to the next."""
        if kind not in self._states:
            self._states[kind] = kind()
        return cast(_State, self._states[kind])

    def file_as_annotator(self) -> str:
        source = self._sources[-1]
        if self.file not in self._annotators:
            self._annotators[self.file] = annotator_of_file(source, self.collector)
        return self._annotators[self.file]

    def start(self, source: Source) -> None:
        self._sources.append(source)

    @property
    def file(self) -> int:
        return len(self._sources) - 1

    def form(self, form: Form) -> int:
        # Unlike equality, a pickle tells 1 from True and ticks from a plain list. It is never loaded.
        key = pickle.dumps(
            (form.answers, form.gold, form.boxes, form.blank_is_unticked, form.only_for, form.like_data, form.soft)
        )
        if (code := self._codes.setdefault(key, len(self._forms))) == len(self._forms):
            self._forms.append(form)
        return code

    def data(self, data: Mapping[str, Any] | None) -> int | None:
        if not data:
            return None
        if not self._data or self._data[-1] is not data:
            self._data.append(data)
        return len(self._data) - 1

    def cells_of(self, response: Response, file: int, kind: int = WHOLE) -> Cells:
        one, timing = response, response.timing or Timing(response.time)
        form = Form(one.answers, one.gold, one.boxes, one.blank_is_unticked, one.only_for, one.like_data, one.soft)
        cells = [
            file, one.place, id_text(one.item), id_text(one.annotator), one.reason, self.form(form),
            self.data(one.data), HAS_PARTS if one.parts else kind, *time_order(one.time),
            cell_text(timing.moment), cell_text(timing.started), cell_text(timing.length), timing.items,
        ]  # fmt: skip
        for part in one.parts:
            cells += self.cells_of(part, file, PART)
        return cells

    def add(self, responses: Iterable[Response]) -> None:
        """They stay objects until the end, as a later file can change what an earlier one's item is."""
        if found := list(responses):
            self._pieces.append((self.file, found))
            self.count += len(found)

    def add_cells(self, cells: Cells) -> None:
        if not self._pieces or not isinstance(last := self._pieces[-1], list):
            self._pieces.append(last := [])
        last += cells
        self.count += len(cells) // len(SCHEMA)
        if len(last) >= CELLS_PER_BATCH:
            self._pieces[-1] = _frame(last)

    def add_columns(self, rows: pl.DataFrame, unit: str, **columns: pl.Series | pl.Expr | None) -> None:
        """Take columns of SCHEMA for the rows of a sheet."""
        usual = {"file": self.file, "part": WHOLE, "items": 1}
        given = {name: column for name, column in columns.items() if column is not None}
        cells = {name: pl.lit(usual.get(name), dtype) for name, dtype in SCHEMA.items()} | given
        cells["place"] = f"{unit} " + pl.col(ROW).cast(pl.String)
        self._pieces.append(pick(rows, [ROW]).with_columns(**cells).select(*SCHEMA).cast(pl.Schema(SCHEMA)))
        self.count += len(rows)

    def _frames(self) -> Iterator[pl.DataFrame]:
        cells: Cells = []
        self._pieces.reverse()
        while self._pieces:
            piece = self._pieces.pop()
            if isinstance(piece, pl.DataFrame):
                yield from (_frame(cells), piece) if cells else (piece,)
                cells = []
            elif isinstance(piece, list):
                cells += piece
            else:
                file, responses = piece
                responses.reverse()
                while responses:
                    cells += self.cells_of(responses.pop(), file)
                    if len(cells) >= CELLS_PER_BATCH:
                        yield _frame(cells)
                        cells = []
        yield _frame(cells)

    def finish(self, source: str) -> Responses:
        self._states.clear()
        rows = pl.concat(list(self._frames()))
        self._codes.clear()
        if self.options.by_source:
            rows = rows.with_columns(annotator=rows["file"].replace_strict(self._annotators, return_dtype=pl.String))
        return Responses(rows, self._forms, self._data, [one.name for one in self._sources], source)


def needed_batches(sheet: Sheet, names: Iterable[str | None]) -> Iterator[pl.DataFrame]:
    """Only these columns, of which None is one that the sheet lacks. A large text file is read a batch ahead."""
    batches = sheet.batches([name for name in names if name is not None])
    rows = sheet.source.path.stat().st_size // _BYTES_PER_ROW if sheet.unit == "line" else 0
    coming = in_background(lambda: next(batches, None), rows)
    while (batch := coming()) is not None:
        coming = in_background(lambda: next(batches, None), rows)
        if len(batch):
            yield batch
            report_progress("Reading", batch[ROW][-1])
