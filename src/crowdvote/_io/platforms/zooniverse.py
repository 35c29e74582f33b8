"""Zooniverse classifications."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._io.collector import VoteCollector
from crowdvote._io.document import Document, as_sheet
from crowdvote._io.platforms.common import Response, decoded, is_true, named_questions
from crowdvote._io.platforms.item_data import item_data, wants_data
from crowdvote._io.platforms.question_choice import find_asked, is_named
from crowdvote._io.platforms.timing import Timing
from crowdvote._io.sheet import Sheet
from crowdvote._tables.columns import plain

TITLE = "Zooniverse classifications"
_UNKNOWN = "unknown answer label"  # what the exporter writes when it cannot find an answer's text


def recognises(document: Document, collector: VoteCollector) -> bool:
    return isinstance(document, Sheet) and document.has("classification_id", "annotations", "subject_ids")


def _tasks(annotations: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for task in annotations:
        value = task.get("value")
        is_combo = isinstance(value, list) and value and all(isinstance(one, dict) and "task" in one for one in value)
        yield from _tasks(task["value"]) if is_combo else [task]


def _is_menu(value: Any) -> bool:
    return isinstance(value, dict) and "select_label" in value


def _answer(value: Any) -> Any:
    if isinstance(value, list):
        chosen = [_answer(one) for one in value]
        return None if chosen and all(one is None for one in chosen) else chosen
    if isinstance(value, dict) and "x" not in value:  # a survey's choice or a dropdown's option, not a mark
        unanswered = None if _is_menu(value) else value
        return next((value[key] for key in ("choice", "label", "value") if key in value), unanswered)
    return value


def _answers(tasks: list[dict[str, Any]], wanted: Sequence[str]) -> dict[str, Any]:
    """A dropdown task with several menus asks a question in each, unless --label asks for one option in any."""
    answers: dict[str, Any] = {}
    for task in tasks:
        name, value = task["task"], task.get("value")
        has_menus = isinstance(value, list) and len(value) > 1 and all(map(_is_menu, value))
        pools = [find_asked([name], one)[1] is not None for one in wanted] if has_menus else [True]
        if any(pools):
            answers[name] = _answer(value)
        if pools and all(pools):
            continue
        for number, menu in enumerate(task["value"], 1):
            question = f"{name}.{menu['select_label'] or number}"
            answers[f"{question} {number}" if question in answers else question] = _answer(menu)
    return answers


def _subject(cell: str | None, place: str) -> dict[str, Any]:
    """The subject's metadata, which is under its id. Of several subjects, each field lists their values."""
    subjects = [fields or {} for fields in (decoded(cell, place) or {}).values()]
    if len(subjects) == 1:
        return subjects[0]
    return {name: [one.get(name) for one in subjects] for fields in subjects for name in fields}


def _timing(metadata: str | None, created: str | None) -> Timing:
    """The metadata's times are by the volunteer's own clock, which may be wrong. Only their difference is used."""
    found = [re.search(rf'"{name}_at":\s*"([^"]+)"', metadata or "") for name in ("started", "finished")]
    with suppress(ValueError, TypeError):
        started, finished = (datetime.fromisoformat(one[1] if one else "") for one in found)
        if finished >= started:
            return Timing(created, length=(finished - started).total_seconds())
    return Timing(created)


def _is_unknown(answer: Any) -> bool:
    return _UNKNOWN in (answer if isinstance(answer, list) else [answer])


def _choices(versions: Counter[str]) -> str:
    commonest = [f"{version} ({counted(count, 'row')})" for version, count in versions.most_common(8)]
    return ", ".join(commonest) + (", ..." if len(versions) > 8 else "")


def _require_one_question(wordings: dict[str, dict[str, None]], versions: Counter[str], wanted: Sequence[str]) -> None:
    if len({version.partition(":")[0] for version in versions}) > 1:
        raise InputError(
            "it mixes workflows and versions, in which one task id can ask different questions. "
            f"Choose with --workflow ID:VERSION from {_choices(versions)}."
        )
    for task, found in wordings.items():
        if len(found) > 1 and (not wanted or plain(task) in (plain(re.split("[=.]", one)[0]) for one in wanted)):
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
    early = unknown = 0
    labels = named_questions(collector)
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
        answers = _answers(tasks, labels)
        lost = [question for question, answer in answers.items() if _is_unknown(answer)]
        answers |= dict.fromkeys(lost)
        unknown += bool(lost) and (not labels or any(is_named(question, labels) for question in lost))
        early += bool(re.search(r'"live_project":\s*false', row.get(metadata) or ""))
        reason, gold = ("gold standard, used as gold", answers) if is_true(row.get(gold_flag)) else (None, {})
        data = (
            item_data(collector, _subject(row.get(sheet.column("subject_data")), place), row)
            if wants_data(collector)
            else None
        )
        timing = _timing(row.get(metadata), row.get(time))
        yield Response(place, row[subject], row[user], answers, reason, gold, row.get(time), data=data, timing=timing)
    if present and not versions:
        raise InputError(f"it has no workflow {quoted(options.workflow)}. Choose from {_choices(present)}.")
    _require_one_question(wordings, versions, labels)
    if unknown:
        warn(
            f"{document.source.name}: left out {counted(unknown, 'answer')} that the exporter could not name, "
            f"and wrote as {quoted(_UNKNOWN)}."
        )
    if early:
        collector.note(f"Included {counted(early, 'classification')} made before the project's launch.")
