"""Qualtrics response exports: CSV and TSV with three header rows, xlsx and the legacy form with two."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from crowdvote._core.errors import InputError
from crowdvote._read.document import Document, as_sheet
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.questionnaire import Questionnaire, Respondent, read_questionnaire
from crowdvote._read.platforms.response import Response, Ticks, Timing, is_true
from crowdvote._read.sheet import Sheet
from crowdvote._votes.tables.columns import plain, role_of
from crowdvote._votes.tables.long import shared_start

TITLE = "a Qualtrics export"
MARKS = ("status", "distributionchannel", "finished", "progress")
_IMPORT_ID = re.compile(r"""\s*\{\s*["']ImportId["']\s*:\s*["']([^"']*)""")
_CHOICE_QUESTION = re.compile(r"(\w+_)?QID\d+([-_#]x?\d+)*")
_BOX = r"[-_]x?\d+$"  # after its question's ImportId
_NO_CHOICE = re.compile(r"_(TEXT|DO)(_|$)|_(First Click|Last Click|Page Submit|Click Count)$| - ", re.I)
_OWN_FIELDS = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration(inseconds)?|finished|response(id|set)|recordid|name"
    r"|recipient.*|external(data)?reference|emailaddress|location.*|distributionchannel|userlanguage|sc\d+"
    r"|q(recaptcha|relevantid|ballotbox|duplicate).*"
)
_USUAL_COLUMN = re.compile(r"responseid|(start|end|recorded)date|finished|v1|\d*q(id)?\d+")
_RESPONSE_ID = re.compile(r"\s*(R|FS)_\w+\s*")
_TICKS = re.compile(r",(?! |\d{3}\b)")
_STATUS_BITS = {"preview": 1, "test": 2, "spam": 8}
_FALSE = ("0", "0.0", "false", "falsch", "faux", "falso", "onwaar")
Row = dict[str, Any]


@dataclass(frozen=True)
class _Header:
    wordings: Row  # empty where the file lacks that row
    imports: Row
    fields: dict[str, str]  # the columns by Qualtrics's own names, in plain spelling

    @property
    def response_id(self) -> str | None:
        return self.fields.get("recordid") or self.fields.get("responseid")


def _import_id(cell: str | None) -> str:
    return found[1] if (found := _IMPORT_ID.match(cell or "")) else ""


def _is_import_row(row: Row) -> bool:
    return 2 * sum(map(bool, map(_import_id, row.values()))) > len(row)


def _header(sheet: Sheet) -> _Header:
    top = [row for _, row in islice(sheet.rows(), 2)]
    imports = next(filter(_is_import_row, top), {})
    first = top[0] if top and top[0] is not imports else {}
    is_legacy = "ResponseSet" in first.values()
    fields = {plain(name): name for name in sheet.names}
    fields |= {plain(first[name] or ""): name for name in sheet.names if is_legacy and re.fullmatch(r"V\d+", name)}
    fields |= {plain(_import_id(cell)): name for name, cell in imports.items()}
    marks = [first.get(fields.get(key, "")) for key in ("responseid", "startdate", "enddate", "recordeddate")]
    is_wording = any(marks) and not any(re.search(r"\d|^R_", cell or "") for cell in marks)
    return _Header(first if imports or is_wording else {}, imports, fields)


def recognises(document: Document, export: Export) -> bool:
    if not isinstance(document, Sheet) or not any(_USUAL_COLUMN.fullmatch(plain(name)) for name in document.names):
        return False
    header = _header(document)
    if header.imports:
        return True
    if header.response_id is None or len(header.fields.keys() & {"startdate", "enddate", "finished", "progress"}) < 2:
        return False
    ids = [row[header.response_id] or "" for _, row in islice(document.rows(), bool(header.wordings), 200)]
    if not all(map(_RESPONSE_ID.fullmatch, ids)) or len(set(ids)) < len(ids):
        return False
    # With its extra header rows deleted, it may have been made into a plain table.
    is_plain = export.options.item or {"item", "label"} & set(map(role_of, document.names))
    return bool(header.wordings) or (bool(ids) and not is_plain)


def why_dropped(fields: Row) -> str | None:
    status, channel, finished, progress = ((fields.get(key) or "").strip().lower().removesuffix(".0") for key in MARKS)
    for reason, bit in _STATUS_BITS.items():
        if channel == reason or (int(status[-4:]) & bit if status.isdecimal() else reason in status):
            return reason
    stopped = finished in _FALSE or (not is_true(finished) and re.fullmatch(r"\d\d?", progress))
    return "unfinished" if stopped else None


def _split_boxes(header: _Header, questions: dict[str, str], rows: list[Row]) -> dict[str, list[str]]:
    """The questions that have a column per check box. Older exports show it only by cells that are ticked or blank."""
    groups: dict[str, list[str]] = {}
    for name in questions:
        question = name.rpartition("_")[0] or re.sub(_BOX, "", _import_id(header.imports.get(name)))
        groups.setdefault(question or name, []).append(name)

    def are_boxes(names: list[str]) -> bool:
        ids = {re.sub(_BOX, "", _import_id(header.imports.get(name))) for name in names}
        cells = {(name, (row[name] or "").strip()) for row in rows for name in names}
        ticks = all(cell in ("", "1", "-99") or questions[name].endswith(f"-{cell}") for name, cell in cells)
        return len(names) > 1 and len(ids) == 1 and ticks and len({cell for _, cell in cells}) > 1

    marked = {name for name in questions if "choiceId" in (header.imports.get(name) or "")}
    return {key: names for key, names in groups.items() if marked.issuperset(names) or are_boxes(names)}


def _ticked(row: Row, options: dict[str, str]) -> list[str] | None:
    cells = {name: row[name].strip() for name in options if row[name] is not None}
    ticks = (options[name] if cell == "1" else cell for name, cell in cells.items() if cell not in ("0", "-99"))
    return Ticks(ticks) if cells else None


def responses(document: Document, export: Export) -> Iterator[Response]:
    sheet = as_sheet(document)
    header = _header(sheet)
    if header.response_id is None and not header.imports:
        raise InputError("it has no ResponseId column, nor a header row of ImportIds. Export it again with all fields.")
    metadata = {name for key, name in header.fields.items() if _OWN_FIELDS.fullmatch(key)}
    others = [name for name in sheet.names if name not in metadata and not _NO_CHOICE.search(name)]
    asked = [name for name, cell in header.imports.items() if _CHOICE_QUESTION.fullmatch(_import_id(cell))]
    questions = {name: header.wordings.get(name) or name for name in (asked if header.imports else others)}
    rows = list(islice(sheet.rows(), bool(header.wordings) + bool(header.imports), None))
    boxes = {}
    for question, names in _split_boxes(header, questions, [row for _, row in rows]).items():
        texts = {name: " ".join(questions.pop(name).split()) for name in names}
        start = shared_start(list(texts.values()))
        wording, dash, _ = start.rpartition(" - " if " - " in start else "-")
        boxes[question] = {name: text.removeprefix(wording + dash) for name, text in texts.items()}
        questions[question] = wording or question
    prefix = f"{sheet.source.stem} " if export.several_files else ""
    respondents: list[Respondent] = []
    for place, row in rows:
        fields = {key: row[name] for key, name in header.fields.items()}
        name = row.get(header.response_id) or f"{prefix}response {len(respondents) + 1}"
        is_header = row == header.wordings or _is_import_row(row) or name == header.response_id
        cells = row | {question: _ticked(row, options) for question, options in boxes.items()}
        timing = Timing(fields.get("enddate"), length=fields.get("duration") or fields.get("durationinseconds"))
        reason = "repeated header" if is_header else why_dropped(fields)
        respondents.append(Respondent(place, name, cells, reason, timing))
    form = Questionnaire(sheet.source.name, [*sheet.names, *boxes], questions, respondents, _TICKS, others)
    return read_questionnaire(form, export)
