"""Where the platforms' readers put the responses of all files, one by one or as columns."""

import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from crowdvote._coding.ids import text_of
from crowdvote._core.progress import report_progress
from crowdvote._core.threads import in_background
from crowdvote._io.collector import VoteCollector
from crowdvote._io.platforms.common import FILE_AS_ANNOTATOR, Response, Timing
from crowdvote._io.platforms.table import HAS_PARTS, PART, SCHEMA, WHOLE, Form, Responses
from crowdvote._io.sheet import ROW, Sheet, pick
from crowdvote._io.source import Source

Cells = list[Any]  # rows as in SCHEMA, end to end, so that a column is a slice
CELLS_PER_BATCH = 2**12 * len(SCHEMA)
_BYTES_PER_ROW = 100  # of a narrow table, which is as much work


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


class Gathering:
    def __init__(self, files_are_annotators: bool) -> None:
        self.count = 0
        self._files_are_annotators = files_are_annotators
        self._sources: list[Source] = []
        self._forms: list[Form] = []
        self._codes: dict[bytes, int] = {}
        self._data: list[Mapping[str, Any]] = []
        self._pieces: list[pl.DataFrame | tuple[int, list[Response]] | Cells] = []

    @classmethod
    def of(cls, collector: VoteCollector) -> "Gathering":
        if cls not in collector.memory:
            collector.memory[cls] = cls(collector.options.annotator == FILE_AS_ANNOTATOR)
        gathering: Gathering = collector.memory[cls]
        return gathering

    def start(self, source: Source) -> None:
        self._sources.append(source)

    @property
    def file(self) -> int:
        return len(self._sources) - 1

    def form(self, form: Form) -> int:
        # Unlike equality, a pickle tells 1 from True and ticks from a plain list. It is never loaded.
        key = pickle.dumps((form.answers, form.gold, form.boxes, form.blank_is_unticked, form.only_for, form.like_data))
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
        form = Form(one.answers, one.gold, one.boxes, one.blank_is_unticked, one.only_for, one.like_data)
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
        usual = {"file": self.file, "kind": WHOLE, "items": 1}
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

    def finish(self) -> Responses:
        rows = pl.concat(list(self._frames()))
        self._codes.clear()
        if self._files_are_annotators:
            rows = rows.with_columns(annotator=pl.Series([one.stem for one in self._sources]).gather(rows["file"]))
        return Responses(rows, self._forms, self._data, [one.name for one in self._sources])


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
