"""Zooniverse classifications."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import InputError, counted, listed, quoted
from crowdvote._io.collector import VoteCollector
from crowdvote._io.document import Document, as_sheet
from crowdvote._io.platforms.responses import Response, decoded, is_true
from crowdvote._io.sheet import Sheet
from crowdvote._tables.columns import plain

TITLE = "Zooniverse classifications"


def recognises(document: Document, collector: VoteCollector) -> bool:
    return isinstance(document, Sheet) and document.has("classification_id", "annotations", "subject_ids")


def _tasks(annotations: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for task in annotations:
        value = task.get("value")
        is_combo = isinstance(value, list) and value and all(isinstance(one, dict) and "task" in one for one in value)
        yield from _tasks(task["value"]) if is_combo else [task]


def _answer(value: Any) -> Any:
    if isinstance(value, list):
        return [_answer(one) for one in value]
    if isinstance(value, dict) and "x" not in value:  # a survey's choice or a dropdown's option, not a mark
        return next((value[key] for key in ("choice", "label", "value") if key in value), value)
    return value


def _choices(versions: Counter[str]) -> str:
    commonest = [f"{version} ({counted(count, 'row')})" for version, count in versions.most_common(8)]
    return ", ".join(commonest) + (", ..." if len(versions) > 8 else "")


def _require_one_question(wordings: dict[str, dict[str, None]], versions: Counter[str], wanted: str | None) -> None:
    if len({version.partition(":")[0] for version in versions}) > 1:
        raise InputError(
            "it mixes workflows and versions, in which one task id can ask different questions. "
            f"Choose with --workflow ID:VERSION from {_choices(versions)}."
        )
    for task, found in wordings.items():
        if len(found) > 1 and (wanted is None or plain(wanted.partition("=")[0]) == plain(task)):
            raise InputError(
                f"task {quoted(task)} asks different questions in different workflow versions: {listed(found, 3)}. "
                f"Choose one or more with --workflow ID:VERSION,... from {_choices(versions)}."
            )


def responses(document: Document, collector: VoteCollector) -> Iterator[Response]:
    sheet, options = as_sheet(document), collector.options
    needed = ("user_name", "workflow_id", "workflow_version", "annotations", options.columns.item or "subject_ids")
    user, workflow, version, annotations, subject = map(sheet.require, needed)
    gold_flag, metadata, time = map(sheet.column, ("gold_standard", "metadata", "created_at"))
    wanted = None if options.workflow is None else {part.strip() for part in options.workflow.split(",")}
    present: Counter[str] = Counter()
    versions, wordings = collector.memory.setdefault("zooniverse", (Counter(), {}))
    early = 0
    for place, row in sheet.rows():
        present[name := f"{row[workflow]}:{row[version]}"] += 1
        if wanted is not None and wanted.isdisjoint((name, row[workflow])):
            yield Response(place, None, None, reason="other workflow")
            continue
        versions[name] += 1
        tasks = list(_tasks(decoded(row[annotations], place) or []))
        for task in tasks:
            wording = task.get("task_label") or f"(untitled, in version {name.partition(':')[2].partition('.')[0]})"
            if not (wanted and name in wanted):  # versions named one by one are the user's own judgement
                wordings.setdefault(task["task"], {})[wording] = None
        answers = {task["task"]: _answer(task.get("value")) for task in tasks}
        early += bool(re.search(r'"live_project":\s*false', row.get(metadata) or ""))
        reason, gold = ("gold standard, used as gold", answers) if is_true(row.get(gold_flag)) else (None, {})
        yield Response(place, row[subject], row[user], answers, reason, gold, row.get(time))
    if present and not versions:
        raise InputError(f"it has no workflow {quoted(options.workflow)}. Choose from {_choices(present)}.")
    _require_one_question(wordings, versions, options.columns.label)
    if early:
        collector.note(f"Included {counted(early, 'classification')} made before the project's launch.")
