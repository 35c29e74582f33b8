"""Toloka assignments."""

from collections.abc import Iterator

from crowdvote._core.errors import InputError
from crowdvote._io.collector import VoteCollector
from crowdvote._io.document import Document, as_sheet
from crowdvote._io.platforms.responses import Response, decoded_answer
from crowdvote._io.sheet import Sheet, joined_key
from crowdvote._tables.columns import named_column

TITLE = "Toloka assignments"


def recognises(document: Document, collector: VoteCollector) -> bool:
    return isinstance(document, Sheet) and bool(document.prefixed("INPUT:") and document.prefixed("OUTPUT:"))


def responses(document: Document, collector: VoteCollector) -> Iterator[Response]:
    sheet, wanted = as_sheet(document), collector.options.columns.item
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

    # Old files give a page's worker and status only in a row after its tasks.
    pages, closing = [], None
    for (_, row), real in zip(reversed(rows), reversed(is_task), strict=True):
        closing = row if not real else closing if row[worker] is None else None
        pages.append(closing or row)
    for (place, row), page, real in zip(rows, reversed(pages), is_task, strict=True):
        state = (page.get(status) or "approved").strip().lower()
        answers, gold = (
            {name: decoded_answer(row[column]) for name, column in group.items()} for group in (outputs, golden)
        )
        reason = None if state in ("submitted", "approved", "accepted") else state
        if not real and reason is None:
            reason = "closing row of a page"
        yield Response(place, joined_key(row, items), page[worker], answers, reason, gold, page.get(time))
