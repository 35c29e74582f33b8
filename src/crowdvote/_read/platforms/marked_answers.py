"""From an export's marks to label cells, and to the text or image that they are on."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._read.collector import VoteCollector
from crowdvote._read.platforms.export import Form, Responses
from crowdvote._read.platforms.marks import Mark, Marked
from crowdvote._read.platforms.offsets import UNITS, Unit, in_code_points, is_plausible, likeliest_unit
from crowdvote._read.platforms.question import Question
from crowdvote._read.platforms.response import find_question
from crowdvote._votes.kind import kind_named
from crowdvote._votes.tables.options import VoteKind

_NOTHING = Marked()
_TEXTS = ("text", "data", "source", "content")
_IMAGES = ("image", "image_url", "file_name", "filename", "path", "source-ref", "s3Uri")
_INPUT = "input."  # before each of MTurk's fields, whose names are the requester's own
_ADDRESS = re.compile(r"(\w+://|/data/)\S+$")
_IMAGE_FILE = re.compile(r"\.(jpe?g|png|gif|bmp|tiff?|webp)(\?|$)", re.I)


class _Row(NamedTuple):
    answer: Marked | None
    gold: Marked | None
    data: Mapping[str, Any]
    is_vote: bool

    @property
    def marked(self) -> Marked:
        return (self.answer if self.is_vote else self.gold) or _NOTHING


def _is_on_text(shape: str) -> bool:
    return "start" in kind_named(shape).edges


def _tally(reasons: Counter[str]) -> str:
    return "; ".join(f"{reason}: {count:,}" for reason, count in reasons.most_common())


def choose_marked(
    responses: Responses, labels: Sequence[str], shape: str | None, is_job: bool
) -> tuple[list[str], VoteKind]:
    """The questions to read, and the shape of their marks."""
    answers = [(name, one) for form in responses.used for name, one in form.answers.items() if isinstance(one, Marked)]
    names = list(dict.fromkeys(name for name, _ in answers))
    if not names:
        remedy = "Leave out --kind, or pass --format long to read a column of marks as a plain table."
        raise InputError(f"no answer holds spans or boxes. {remedy}", code="no-marks")
    if unknown := [label for label in labels if find_question(names, label) is None]:
        raise InputError(
            f"no answer to {listed(unknown)} holds spans or boxes. Give --label one of {listed(names)}.",
            code="no-marks",
        )
    wanted = [find_question(names, label) for label in labels] or names
    marks = Counter((name, mark.shape, mark.label) for name, one in answers if name in wanted for mark in one.marks)
    found = list({(name, of): 0 for name, of, _ in marks if of and shape in (None, of)})
    if not found:
        reasons: Counter[str] = Counter()
        for (_, of, why), count in marks.items():
            reasons[of or why] += count
        raise InputError(
            f"it has no {shape or 'spans or boxes'} that can be read ({_tally(reasons) or 'nothing is marked'}). "
            "Check any --kind or --label. Only spans with character offsets and upright boxes can be merged.",
            code="unreadable-marks" if marks else "no-marks",
        )
    if len({of for _, of in found}) > 1 or (len(found) > 1 and not is_job):
        choices = ", ".join(f"{quoted(name)} ({of})" for name, of in found)
        raise InputError(
            f"it has several questions: {choices}. Choose with --label or --kind.", code="several-questions"
        )
    return [name for name, _ in found], found[0][1]


def _rows(question: Question) -> Iterator[_Row]:
    def marks_in(answers: Mapping[str, Any], blank_is_nothing: bool) -> Marked | None:
        value = answers.get(question.name)
        return value if isinstance(value, Marked) else _NOTHING if value == [] or blank_is_nothing else None

    responses = question.responses
    for code, data, reason in responses.rows.select("form", "data", "reason").iter_rows():
        form = responses.forms[code]
        gold = marks_in(form.gold, form.blank_is_unticked) if form.gold else None
        fields = {} if data is None else responses.data[data]
        yield _Row(marks_in(form.answers, form.blank_is_unticked), gold, fields, reason is None)


def _field(rows: list[_Row], shape: str) -> str | None:
    """The field of the items' data that the marks are on."""
    sample = [row for row in rows if row.marked.marks][:200]
    cells = [(name, cell, row) for row in sample for name, cell in row.data.items() if isinstance(cell, str)]
    if _is_on_text(shape):
        cells = [(name, cell, row) for name, cell, row in cells if not _ADDRESS.match(cell)]
        spans = [(name, mark, cell) for name, cell, row in cells for mark in row.marked.marks if mark.shape == shape]
        if any(mark.quote for row in sample for mark in row.marked.marks):  # which must then fit any other field
            cells = [one for one in cells if one[0] == _TEXTS[0]]
        telling = (one for one in spans if one[1].quote or one[0].lower().startswith(_INPUT))
        fits = Counter(name for name, mark, cell in telling if any(is_plausible(mark, cell, unit) for unit in UNITS))
    else:
        cells = [(name, cell, row) for name, cell, row in cells if not cell.startswith("data:")]
        fits = Counter(name for name, cell, _ in cells if _IMAGE_FILE.search(cell))
    names = dict.fromkeys(name for name, _, _ in cells)
    inputs = [name for name in names if name.lower().startswith(_INPUT)]
    likely = [
        *(row.marked.on for row in sample),
        *(_TEXTS if _is_on_text(shape) else _IMAGES),
        *inputs * (len(inputs) == 1),
    ]
    return max([*(name for name in likely if name in names), *fits], key=fits.__getitem__, default=None)


def _whole_numbers(sizes: list[Any]) -> pl.Series:
    """A size that is no number is unknown."""
    numbers = pl.Series([str(size or "").strip() for size in sizes], dtype=pl.String).cast(pl.Float64, strict=False)
    return numbers.cast(pl.Int64, strict=False).cast(pl.String)


def _keep(
    responses: Responses, rows: list[_Row], shown: list[str | None], shape: str, collector: VoteCollector
) -> None:
    table = pl.DataFrame({"item": responses.rows["item"], "shown": pl.Series(shown, dtype=pl.String)})
    if _is_on_text(shape):
        table = table.rename({"shown": "text"})
    else:  # each annotator's copy of an image may have its own address
        sizes = {
            name: _whole_numbers([row.marked.size[axis] for row in rows])
            for axis, name in enumerate(("image_width", "image_height"))
        }
        table = table.select("item", image=pl.col("shown").drop_nulls().first().over("item"), **sizes)
        table = table.drop(set(collector.options.keep) - {"item"}, strict=False)
    columns = pl.DataFrame([column for column in table.drop("item") if column.count()])
    collector.add_kept(table["item"], columns, responses.places())


def as_cells(question: Question, shape: str, collector: VoteCollector) -> Question:
    """With each answer as the JSON text of its marks. What they are on goes to the collector, as kept columns."""
    responses, name, rows = question.responses, question.name, list(_rows(question))
    field = _field(rows, shape)
    shown = [cell if isinstance(cell := row.data.get(field or ""), str) else None for row in rows]
    texts = shown if _is_on_text(shape) else [None] * len(rows)
    usual = Unit(any(row.marked.counts_utf16 for row in rows))
    pairs = ((mark, text) for row, text in zip(rows, texts, strict=True) if text for mark in row.marked.marks)
    unit = likeliest_unit(((mark, text) for mark, text in pairs if mark.shape == shape), usual)
    if unit and (any(unit) or any(usual)):
        collector.note(f"Took the export's offsets to count {unit}. The result's count code points.")
    if _is_on_text(shape) and field is None:
        collector.note(f"Found no text for {quoted(name)}, so its offsets are as the export has them, and unchecked.")
    dropped: Counter[str] = Counter()

    def placed(mark: Mark, text: str | None) -> list[Any] | None:
        place = mark.place if text is None or mark.shape != shape else in_code_points(mark, text, unit or usual)
        if mark.shape == shape and place is not None:
            return [*place, mark.label]
        dropped["span that does not fit its text" if place is None else mark.shape or mark.label] += 1
        return None

    forms, is_lost = [], []
    for row, text in zip(rows, texts, strict=True):
        marks = [one for mark in row.marked.marks if (one := placed(mark, text))]
        is_lost.append(bool(row.marked.marks) and not marks)  # which is not the same as marking nothing
        cell = {} if is_lost[-1] else {name: json.dumps(marks, ensure_ascii=False)}
        forms.append(Form(cell if row.answer and row.is_vote else {}, cell if row.gold else {}))
    if dropped:
        warn(f"{responses.source}: left out {counted(dropped.total(), 'mark')} of {quoted(name)} ({_tally(dropped)}).")
    _keep(responses, rows, shown, shape, collector)
    table = responses.rows.with_columns(
        form=pl.int_range(pl.len(), dtype=pl.UInt32),
        reason=pl.coalesce("reason", pl.when(pl.Series(is_lost)).then(pl.lit("no mark that can be read"))),
    )
    return replace(question, responses=replace(responses, rows=table, forms=forms))
