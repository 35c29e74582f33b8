"""Amazon Mechanical Turk batch results."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from crowdvote._coding.ids import Ids
from crowdvote._core.errors import InputError, listed
from crowdvote._io.collector import VoteCollector
from crowdvote._io.document import Document, as_sheet
from crowdvote._io.platforms.common import (
    Response,
    Ticks,
    decoded,
    decoded_answer,
    named_questions,
    split_selection,
    with_boxes_read,
)
from crowdvote._io.platforms.item_data import item_data
from crowdvote._io.platforms.question_choice import find_question
from crowdvote._io.platforms.tick_boxes import Box
from crowdvote._io.platforms.timing import Timing
from crowdvote._io.records import flattened
from crowdvote._io.sheet import Sheet, joined_key
from crowdvote._tables.columns import named_column, plain

TITLE = "MTurk batch results"


def recognises(document: Document, collector: VoteCollector) -> bool:
    return isinstance(document, Sheet) and document.has("HITId", "WorkerId") and bool(document.prefixed("Answer."))


def _time(text: str | None) -> float | None:
    """From "Fri Oct 09 12:38:00 PDT 2015"."""
    with suppress(ValueError):
        _, month, day, clock, zone, year = (text or "").split()
        moment = datetime.strptime(f"{month} {day} {clock} {year} +0000", "%b %d %H:%M:%S %Y %z")
        return moment.timestamp() - 3600 * zone.endswith("DT")
    return None


def _fields(row: dict[str, Any], columns: dict[str, str], place: str) -> dict[str, Any]:
    fields = {name: decoded_answer(row[column]) for name, column in columns.items()}
    packed = next((fields.pop(name) for name in list(fields) if plain(name) == "taskanswers"), None)
    if packed:
        forms = decoded(packed, place)
        if not (isinstance(forms, list) and len(forms) == 1 and isinstance(forms[0], dict)):
            raise InputError(f"{place} has taskAnswers that are not a JSON list of one object. Export it again.")
        fields |= flattened(forms[0])
    return fields


def _boxes(all_fields: list[dict[str, Any]]) -> dict[str, Box]:
    """Radio buttons and check boxes are true-or-false fields called NAME.VALUE."""
    is_flag: dict[str, bool] = {}
    for fields in all_fields:
        for name, value in fields.items():
            if value is not None and "." in name and not re.search(r"\.labels?$", name, re.I):
                is_flag[name] = is_flag.get(name, True) and str(value).lower() in ("true", "false")
    return {name: name.partition(".")[::2] for name, flag in is_flag.items() if flag}


def _answers(fields: dict[str, Any], boxes: dict[str, Box], collector: VoteCollector) -> dict[str, Any]:
    return {
        re.sub(r"(?i)\.labels?$", "", name): Ticks(value)
        if isinstance(value, list) and name.lower().endswith(".labels")
        else split_selection(value, "|", collector)
        for name, value in fields.items()
        if name not in boxes
    }


def _input_column(sheet: Sheet, wanted: str) -> str:
    return sheet.prefixed("Input.").get(wanted) or named_column(sheet.names, wanted, "--item")


def _expanded(wanted: str, names: list[str], prefix: str) -> list[str]:
    """A list A,B,C as it stands, or the names that match a pattern with *, numbers in order."""
    if "*" not in wanted:
        return [name.strip() for name in wanted.split(",")]
    ids = Ids.of(name for name in names if fnmatchcase(name, wanted.removeprefix(prefix).removesuffix(".label")))
    return ids.take(ids.natural_order()).to_list()


def _pairing(sheet: Sheet, item: str, label: str, questions: list[str], collector: VoteCollector) -> dict[str, str]:
    """For HITs that hold several items: each item's column, and the question that is about it."""
    items = [_input_column(sheet, name) for name in _expanded(item, list(sheet.prefixed("Input.")), "Input.")]
    answers = [found for name in _expanded(label, questions, "Answer.") if (found := find_question(questions, name))]
    if not items or len(set(items)) != len(items) or len(answers) != len(items):
        raise InputError(
            f"--item gives {listed(items)}, and --label {listed(answers)}. Give one answer per item column."
        )
    collector.note(f"Paired {listed(items, 3)} with {listed(answers, 3)}.")
    return dict(zip(items, answers, strict=True))


def _kept_columns(sheet: Sheet, wanted: str, items: int) -> list[str]:
    """A column for each item of a HIT, if --keep gives a pattern."""
    inputs = sheet.prefixed("Input.")
    found = [inputs[name] for name in _expanded(wanted, list(inputs), "Input.")] if "*" in wanted else []
    if found and len(found) != items:
        raise InputError(f"--keep gives {listed(found)}, and a HIT has {items} items. Give one column per item.")
    return found


def _item_columns(sheet: Sheet, collector: VoteCollector) -> list[str]:
    if collector.options.columns.item is not None:
        return [_input_column(sheet, collector.options.columns.item)]
    # The same content has another HITId in each batch.
    columns = sorted(sheet.prefixed("Input.").values()) if collector.several_files else []
    columns = columns or [sheet.require("HITId")]
    collector.note(f"Items are named by {listed(columns)}. To use one Input column, pass --item.")
    return columns


def responses(document: Document, collector: VoteCollector) -> Iterator[Response]:
    sheet = as_sheet(document)
    worker, status, time = sheet.require("WorkerId"), sheet.column("AssignmentStatus"), sheet.column("SubmitTime")
    accepted, length = sheet.column("AcceptTime"), sheet.column("WorkTimeInSeconds")
    rows, columns = list(sheet.rows()), sheet.prefixed("Answer.")
    all_fields = [_fields(row, columns, place) for place, row in rows]
    boxes = _boxes(all_fields)
    assignments = [
        Response(
            place,
            None,
            row[worker],
            _answers(fields, boxes, collector),
            "rejected" if (row.get(status) or "").strip().lower() == "rejected" else None,
            time=_time(row.get(time)),
            boxes={box: fields[name] for name, box in boxes.items() if name in fields},
            data=item_data(collector, row, prefix="input."),
            timing=Timing(row.get(time), None if length else row.get(accepted), row.get(length)),
        )
        for (place, row), fields in zip(rows, all_fields, strict=True)
    ]
    item, labels = collector.options.columns.item, named_questions(collector)
    has_several = item is not None and item not in sheet.names and re.search("[*,]", item)
    if has_several and collector.options.asked.all_questions:
        raise InputError("with several items in a HIT, give --label once for each question, such as 'Answer.q*'.")
    if item is None or not labels or not has_several:
        keys = _item_columns(sheet, collector)
        yield from (replace(one, item=joined_key(row, keys)) for one, (_, row) in zip(assignments, rows, strict=True))
        return
    assignments = with_boxes_read(assignments, ())
    questions = list({name: 0 for one in assignments for name in one.answers})
    patterns = dict.fromkeys(label.partition("=")[0] for label in labels)
    pairings = {pattern: _pairing(sheet, item, pattern, questions, collector) for pattern in patterns}
    columns_of_items = list(next(iter(pairings.values())))
    kept = {name: _kept_columns(sheet, name, len(columns_of_items)) for name in collector.options.asked.keep}
    for one, (_, row) in zip(assignments, rows, strict=True):
        timing = one.timing and one.timing._replace(items=sum(row[name] is not None for name in columns_of_items) or 1)
        for number, column in enumerate(columns_of_items):
            answers = {pattern: one.answers.get(pairing[column]) for pattern, pairing in pairings.items()}
            own = {name: row[found[number]] for name, found in kept.items() if found}
            yield replace(
                one, item=row[column], answers=answers, data=item_data(collector, own, one.data), timing=timing
            )
