"""Toloka assignments."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import InputError
from crowdvote._read.document import Document, as_sheet
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import NOT_A_CLASS, NotAClass, Response, Ticks, Timing, decoded_answer
from crowdvote._read.sheet import Sheet, joined_key
from crowdvote._votes.tables.columns import named_column

TITLE = "Toloka assignments"
MARKS = ("ASSIGNMENT:status",)
_ELEMENT = re.compile(r'"((?:[^"]|"")*)"(?=,|$)|((?:\\,|,\s|[^,])+)')  # no space follows an array's own commas
_THOUSANDS = re.compile(r"(?<!\d)\d{1,3}(,\d{3})+(?!\d)")
_POSITIONS = NotAClass("arrays with a value for each position")


def recognises(document: Document, export: Export) -> bool:
    return isinstance(document, Sheet) and bool(document.prefixed("INPUT:") and document.prefixed("OUTPUT:"))


def why_dropped(marks: dict[str, Any]) -> str | None:
    state = (marks["ASSIGNMENT:status"] or "approved").strip().lower()
    return None if state in ("submitted", "approved", "accepted") else state


def _elements(cell: str) -> list[str]:
    return [(inner.replace('""', '"') or bare).replace("\\,", ",").strip() for inner, bare in _ELEMENT.findall(cell)]


def _holds_arrays(cells: set[str]) -> bool:
    """The export does not say. Commas inside an amount such as 1,000 are no sign, unless its pieces are answers too."""
    return any(
        len(_elements(_THOUSANDS.sub("0", cell))) > 1 or cells.issuperset(elements)
        for cell in cells
        if len(elements := _elements(cell)) > 1
    )


def _answer(cell: str | None, is_array: bool, export: Export) -> Any:
    if cell is None or cell.strip() in (export.options.classes or ()):
        return cell
    value = decoded_answer(cell.replace("\\,", ","))
    if isinstance(value, dict) and all(isinstance(state, bool) for state in value.values()):  # a group of check boxes
        return Ticks(option for option, state in value.items() if state)
    if not isinstance(value, str):
        return value
    if re.match(r'\s*\{\s*"', cell):  # an array of objects has no brackets
        return NOT_A_CLASS
    if not is_array:
        return cell
    elements = _elements(cell)
    return elements if len(set(elements)) == len(elements) else _POSITIONS


def responses(document: Document, export: Export) -> Iterator[Response]:
    sheet, wanted = as_sheet(document), export.options.item
    inputs, outputs, golden = (sheet.prefixed(prefix) for prefix in ("INPUT:", "OUTPUT:", "GOLDEN:"))
    worker, task, status = (sheet.column(f"ASSIGNMENT:{name}") for name in ("worker_id", "task_id", "status"))
    time = sheet.column("ASSIGNMENT:submitted") or sheet.column("ASSIGNMENT:started")
    if not worker:
        raise InputError(
            "it has no ASSIGNMENT:worker_id column, so it holds aggregated results or no workers. "
            "Download the assignments, with the worker id."
        )
    rows = list(sheet.rows())
    is_task = [any(row[name] is not None for name in (*inputs.values(), *outputs.values())) for _, row in rows]
    has_ids = any(row.get(task) is not None for (_, row), real in zip(rows, is_task, strict=True) if real)
    items = [task] if task and has_ids else sorted(inputs.values())
    if wanted is not None:
        items = [inputs.get(wanted) or named_column(sheet.names, wanted, "--item")]
    answered = (*outputs.values(), *golden.values())
    arrays = {name for name in answered if _holds_arrays({row[name] for _, row in rows} - {None})}

    # Old files give a page's worker and status only in a row after its tasks.
    pages, closing = [], None
    for (_, row), real in zip(reversed(rows), reversed(is_task), strict=True):
        closing = row if not real else closing if row[worker] is None else None
        pages.append(closing or row)
    pages.reverse()
    clock = [sheet.column(f"ASSIGNMENT:{name}") for name in ("submitted", "started")]
    visits = [(page[worker], *map(page.get, clock)) for page in pages]
    tasks = Counter(visit for visit, real in zip(visits, is_task, strict=True) if real)
    for (place, row), page, real, visit in zip(rows, pages, is_task, visits, strict=True):
        answers, gold = (
            {name: _answer(row[column], column in arrays, export) for name, column in group.items()}
            for group in (outputs, golden)
        )
        reason = why_dropped({"ASSIGNMENT:status": page.get(status)})
        if not real and reason is None:
            reason = "closing row of a page"
        data = item_data(export, row, prefix="input:") if real else None
        item, timing = joined_key(row, items), Timing(visit[1], visit[2], items=tasks[visit] or 1)
        yield Response(place, item, page[worker], answers, reason, gold, page.get(time), data=data, timing=timing)
