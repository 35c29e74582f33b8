"""Amazon Mechanical Turk batch results."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.coding.ids import Ids
from crowdvote._core.errors import InputError, listed, warn
from crowdvote._read.document import Document, as_sheet
from crowdvote._read.platforms.crowd_elements import SIZE, marked_fields
from crowdvote._read.platforms.export import Export, Form, by_distinct, distinct_rows, needed_batches
from crowdvote._read.platforms.item_data import data_of_rows, item_data, may_be_wanted
from crowdvote._read.platforms.response import (
    Response,
    TickBox,
    Ticks,
    decoded,
    decoded_answer,
    find_question,
    split_selection,
)
from crowdvote._read.platforms.tick_boxes import with_boxes_read
from crowdvote._read.records import flattened
from crowdvote._read.sheet import ROW, Sheet, joined_key, pick
from crowdvote._votes.tables.columns import named_column, plain
from crowdvote._votes.tables.moments import moments_in

TITLE = "MTurk batch results"
MARKS = ("AssignmentStatus",)


@dataclass
class _Earlier:
    """What the files so far held."""

    item_columns: list[str] | None = None


def recognises(document: Document, export: Export) -> bool:
    return isinstance(document, Sheet) and document.has("HITId", "WorkerId") and bool(document.prefixed("Answer."))


def why_dropped(marks: dict[str, Any]) -> str | None:
    return "rejected" if (marks["AssignmentStatus"] or "").strip().lower() == "rejected" else None


def _fields(row: dict[str, Any], columns: dict[str, str], place: str) -> dict[str, Any]:
    fields = {name: decoded_answer(row[column]) for name, column in columns.items()}
    packed = next((fields.pop(name) for name in list(fields) if plain(name) == "taskanswers"), None)
    if packed:
        forms = decoded(packed, place)
        if not (isinstance(forms, list) and len(forms) == 1 and isinstance(forms[0], dict)):
            raise InputError(f"{place} has taskAnswers that are not a JSON list of one object. Export it again.")
        fields |= flattened(forms[0])
    return fields


def _boxes(all_fields: list[dict[str, Any]]) -> dict[str, TickBox]:
    """Radio buttons and check boxes are true-or-false fields called NAME.VALUE."""
    is_flag: dict[str, bool] = {}
    for fields in all_fields:
        for name, value in fields.items():
            if value is not None and "." in name and not re.search(r"\.labels?$", name, re.I):
                is_flag[name] = is_flag.get(name, True) and str(value).lower() in ("true", "false")
    return {name: name.partition(".")[::2] for name, flag in is_flag.items() if flag}


def _answers(fields: dict[str, Any], boxes: dict[str, TickBox], export: Export) -> dict[str, Any]:
    if export.wants_marks:
        return marked_fields(fields)
    takes_any = export.labels or export.options.all_questions
    return {
        re.sub(r"(?i)\.labels?$", "", name): Ticks(value)
        if isinstance(value, list) and name.lower().endswith(".labels")
        else split_selection(value, "|", export.options)
        for name, value in fields.items()
        if name not in boxes and (takes_any or SIZE not in name)
    }


def _input_column(sheet: Sheet, wanted: str) -> str:
    return sheet.prefixed("Input.").get(wanted) or named_column(sheet.names, wanted, "--item")


def _expanded(wanted: str, names: list[str], prefix: str) -> list[str]:
    """A list A,B,C as it stands, or the names that match a pattern with *, numbers in order."""
    if "*" not in wanted:
        return [name.strip() for name in wanted.split(",")]
    ids = Ids.of(name for name in names if fnmatchcase(name, wanted.removeprefix(prefix).removesuffix(".label")))
    return ids.take(ids.natural_order()).to_list()


def _pairing(sheet: Sheet, item: str, label: str, questions: list[str], export: Export) -> dict[str, str]:
    """For HITs that hold several items: each item's column, and the question that is about it."""
    items = [_input_column(sheet, name) for name in _expanded(item, list(sheet.prefixed("Input.")), "Input.")]
    answers = [found for name in _expanded(label, questions, "Answer.") if (found := find_question(questions, name))]
    if not items or len(set(items)) != len(items) or len(answers) != len(items):
        raise InputError(
            f"--item gives {listed(items)}, and --label {listed(answers)}. Give one answer per item column."
        )
    export.note(f"Paired {listed(items, 3)} with {listed(answers, 3)}.")
    return dict(zip(items, answers, strict=True))


def _kept_columns(sheet: Sheet, wanted: str, items: int) -> list[str]:
    """A column for each item of a HIT, if --keep gives a pattern."""
    inputs = sheet.prefixed("Input.")
    found = [inputs[name] for name in _expanded(wanted, list(inputs), "Input.")] if "*" in wanted else []
    if found and len(found) != items:
        raise InputError(f"--keep gives {listed(found)}, and a HIT has {items} items. Give one column per item.")
    return found


def _item_columns(sheet: Sheet, export: Export) -> list[str]:
    if export.options.item is not None:
        return [_input_column(sheet, export.options.item)]
    # The same content has another HITId in each batch.
    columns = sorted(sheet.prefixed("Input.").values()) if export.several_files else []
    columns = columns or [sheet.require("HITId")]
    earlier = export.state(_Earlier)
    first = earlier.item_columns = earlier.item_columns or columns
    if len(columns) != len(first):
        warn(
            f"{sheet.source.name}: its items are named by {listed(columns)}, and an earlier batch's by "
            f"{listed(first)}, so the same item would count as two. Name one column that both have with --item."
        )
    export.note(f"Items are named by {listed(columns)}. To use one Input column, pass --item.")
    return columns


def _forms(sheet: Sheet, rows: pl.DataFrame, export: Export) -> tuple[list[Form], pl.Series]:
    """The distinct forms, and which of them each row has."""
    columns = sheet.prefixed("Answer.")
    cells = pick(rows, list(columns.values()))
    firsts, which = distinct_rows(cells) if columns else distinct_rows(rows.select(pl.col(ROW) * 0))
    distinct = pick(rows, [*columns.values(), ROW])[firsts].iter_rows(named=True)
    all_fields = [_fields(row, columns, f"{sheet.unit} {row[ROW]}") for row in distinct]
    boxes = _boxes(all_fields)
    return [
        Form(
            _answers(fields, boxes, export), boxes={box: fields[name] for name, box in boxes.items() if name in fields}
        )
        for fields in all_fields
    ], which


def _assignments(sheet: Sheet, rows: pl.DataFrame) -> dict[str, pl.Series | None]:
    """Who did each row, and when."""
    names = ("AssignmentStatus", "SubmitTime", "AcceptTime", "WorkTimeInSeconds")
    status, time, accepted, length = (rows.get_column(sheet.column(name) or "", default=None) for name in names)
    return {
        "annotator": rows[sheet.require("WorkerId")],
        "reason": None if status is None else by_distinct(status.to_frame("AssignmentStatus"), why_dropped, pl.String),
        "time_number": None if time is None else moments_in(time)[0],
        "moment": time,
        "started": accepted if length is None else None,
        "length": length,
    }


def _data(sheet: Sheet, rows: pl.DataFrame, columns_by_field: dict[str, str], export: Export) -> pl.Series | None:
    """`columns_by_field` has the columns that stand for a pattern of --keep. One that was not read is empty."""
    blank = dict.fromkeys(sheet.names)

    def read(row: dict[str, Any]) -> Any:
        data = item_data(export, blank | row, prefix="input.")
        return (
            item_data(export, {name: row[column] for name, column in columns_by_field.items()}, data)
            if columns_by_field
            else data
        )

    return data_of_rows(rows, [*may_be_wanted(sheet.names, export, "input."), *columns_by_field.values()], read, export)


def _add_several_items(sheet: Sheet, rows: pl.DataFrame, item: str, export: Export) -> None:
    forms, which = _forms(sheet, rows, export)
    forms = with_boxes_read(forms, np.bincount(which).tolist(), ())
    questions = list({name: 0 for form in forms for name in form.answers})
    patterns = dict.fromkeys(label.partition("=")[0] for label in export.labels)
    pairings = {pattern: _pairing(sheet, item, pattern, questions, export) for pattern in patterns}
    columns = list(next(iter(pairings.values())))
    kept = {name: _kept_columns(sheet, name, len(columns)) for name in export.options.keep}
    count = pick(rows, columns).select(pl.sum_horizontal(pl.all().is_not_null()).clip(1)).to_series()
    shared, each_item = _assignments(sheet, rows) | {"items": count, ROW: rows[ROW]}, []
    for number, column in enumerate(columns):
        answers = ({name: form.answers.get(pairing[column]) for name, pairing in pairings.items()} for form in forms)
        codes = pl.Series([export.form(Form(answer)) for answer in answers], dtype=pl.UInt32)
        data = _data(sheet, rows, {name: found[number] for name, found in kept.items() if found}, export)
        cells = shared | {"item": rows[column], "form": codes.gather(which), "data": data}
        each_item.append(pl.DataFrame({name: cell for name, cell in cells.items() if cell is not None}))
    table = pl.concat(each_item)[np.arange(len(rows) * len(columns)).reshape(len(columns), -1).T.ravel()]
    export.add_columns(table, sheet.unit, **table.drop(ROW).to_dict())


def _needed(sheet: Sheet, has_several: bool, export: Export) -> list[str]:
    item = export.options.item
    length = sheet.column("WorkTimeInSeconds") or sheet.column("AcceptTime")
    names = [sheet.require("WorkerId"), sheet.column("AssignmentStatus"), sheet.column("SubmitTime"), length]
    names += [*sheet.prefixed("Answer.").values(), *may_be_wanted(sheet.names, export, "input.")]
    if has_several or (item is None and export.several_files):
        names += sheet.prefixed("Input.").values()
    for name in (item, *(part.strip() for part in item.split(","))) if item else ("HITId",):
        with suppress(InputError):  # a wrong name is reported once the rows are known to be sound
            names.append(_input_column(sheet, name) if item else sheet.column(name))
    return [name for name in dict.fromkeys(names) if name is not None]


def responses(document: Document, export: Export) -> Iterable[Response]:
    sheet, item = as_sheet(document), export.options.item
    has_several = item is not None and item not in sheet.names and re.search("[*,]", item) is not None
    names = _needed(sheet, has_several, export)
    empty = pl.DataFrame(schema=dict.fromkeys(names, pl.String()) | {ROW: pl.Int64()})
    rows = pl.concat([empty, *needed_batches(sheet, names)])
    sheet.position = rows[ROW][-1] if len(rows) else 0
    if has_several and export.options.all_questions:
        raise InputError("with several items in a HIT, give --label once for each question, such as 'Answer.q*'.")
    if item is not None and has_several and export.labels:
        _add_several_items(sheet, rows, item, export)
        return ()
    forms, which = _forms(sheet, rows, export)
    keys = _item_columns(sheet, export)
    items = rows[keys[0]]
    if len(keys) > 1:
        items = by_distinct(pick(rows, keys), lambda row: joined_key(row, keys), pl.String)
    if item is None and keys != [hit := sheet.require("HITId")]:
        export.collector.add_aliases(rows[hit], items)  # read alone, this batch names its items by HITId
    export.add_columns(
        rows,
        sheet.unit,
        item=items,
        form=pl.Series(list(map(export.form, forms)), dtype=pl.UInt32).gather(which),
        data=_data(sheet, rows, {}, export),
        **_assignments(sheet, rows),
    )
    return ()
