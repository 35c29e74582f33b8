"""Full reports of CrowdFlower, Figure Eight and Appen."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import InputError
from crowdvote._read.document import Document, as_sheet
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import Response, Timing, decoded_answer, is_true, split_selection
from crowdvote._read.platforms.task_data import likely_questions, varying_within_items
from crowdvote._read.sheet import Sheet

TITLE = "an Appen (CrowdFlower) report"
MARKS = ("_tainted",)
_MONTH_FIRST = re.compile(r"\s*(\d+)/(\d+)/(\d+) (\d+):(\d+)(?::(\d+))?\s*")


def recognises(document: Document, export: Export) -> bool:
    names = {name.lower() for name in document.names} if isinstance(document, Sheet) else set()
    return "_unit_id" in names and not names.isdisjoint({"_worker_id", "_unit_state", "_trusted_judgments"})


def why_dropped(marks: dict[str, Any]) -> str | None:
    return "tainted" if is_true(marks["_tainted"]) else None


def _time(text: str | None) -> str | None:
    if not (parts := _MONTH_FIRST.fullmatch(text or "")):
        return text if re.match(r"\d{4}-", text or "") else None
    month, day, year, *clock = parts.groups("0")
    century = "20" if len(year) == 2 else ""
    return f"{century}{year}-{month:0>2}-{day:0>2} " + ":".join(part.zfill(2) for part in clock)


def _selection(cell: str | None, export: Export) -> Any:
    """Several ticks are a JSON list, or lines of one cell."""
    if cell is None or cell.strip() in (export.options.classes or ()):
        return cell
    return split_selection(decoded_answer(cell), "\n", export.options)


def responses(document: Document, export: Export) -> Iterator[Response]:
    sheet = as_sheet(document)
    if not sheet.has("_worker_id"):
        raise InputError("this is the aggregated report, which has no single judgments. Download the full report.")
    item, worker = sheet.require(export.options.item or "_unit_id", "--item"), sheet.require("_worker_id")
    tainted, golden, time = (sheet.column(name) for name in ("_tainted", "_golden", "_created_at"))
    rows = list(sheet.rows())
    names = [name for name in sheet.names if not re.search(r"^_|^orig__|_gold(_reason)?$", name, re.I)]
    keys = {name: key for name in names if (key := sheet.column(f"{name}_gold"))}
    like_data: set[str] = set()
    if not export.labels:
        judgments, unit = [row for _, row in rows], sheet.require("_unit_id")
        tested = [name for name, key in keys.items() if any(row[key] for row in judgments)]
        asked = (varying_within_items if tested else likely_questions)(judgments, unit, names)
        likely = [name for name in names if name in asked or name in tested] or names
        if export.options.all_questions:  # another file may show that a column is a question
            like_data = set(names).difference(likely).union(export.options.keep)
        else:
            names = likely
    if any(is_true(row.get(golden)) for _, row in rows):
        export.note("Test questions are included. They have many more votes than other items.")
    started = sheet.column("_started_at")
    pages = Counter((row[worker], row.get(started), row.get(time)) for _, row in rows)
    for place, row in rows:
        answers = {name: _selection(row[name], export) for name in names}
        gold = {name: _selection(row[key], export) for name, key in keys.items()}
        reason = why_dropped({"_tainted": row.get(tainted)})
        data, moment = item_data(export, row), _time(row.get(time))
        timing = Timing(
            moment or row.get(time), _time(row.get(started)), items=pages[row[worker], row.get(started), row.get(time)]
        )
        yield Response(
            place, row[item], row[worker], answers, reason, gold, moment, data=data, like_data=like_data, timing=timing
        )
