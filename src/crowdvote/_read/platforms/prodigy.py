"""Prodigy's db-out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from crowdvote._core.errors import InputError, quoted, warn
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.marks import NO_BOX, NO_OFFSETS, Mark, box, marked, span, unreadable
from crowdvote._read.platforms.response import NOT_A_CLASS, Chosen, Response, Ticks, chosen_field
from crowdvote._read.records import Records

TITLE = "a Prodigy export"


@dataclass
class _Block:
    """A response in the blocks interface, whose spans may be the question or the annotator's own work."""

    response: Response
    task: Any  # its item, if the spans are the question
    has_spans: bool


@dataclass
class _Earlier:
    """What the files so far held."""

    blocks: dict[Any, list[_Block]] = field(default_factory=dict)  # by input


def recognises(document: Document, export: Export) -> bool:
    return isinstance(document, Records) and (
        document.has("_input_hash", "answer") or document.has("_task_hash", "answer")
    )


def _is_choice(task: dict[str, Any]) -> bool:
    return "accept" in task or "options" in task


def _is_blocks(task: dict[str, Any]) -> bool:
    return any(one.get("_view_id") == "blocks" for one in (task, *task.get("versions", ())))


def _split_tasks(blocks: list[_Block]) -> bool:
    """Make one input's tasks separate items if somebody answered two of them. True if nothing tells."""
    if len({block.task for block in blocks}) == 1 or not any(block.has_spans for block in blocks):
        return False
    answered = {(block.response.annotator, block.task) for block in blocks}
    if len(answered) == len({who for who, _ in answered}):
        return True
    for block in blocks:
        block.response.item = block.task
    return False


def _annotator(name: Any, place: str, export: Export) -> Any:
    if name is not None and not str(name).endswith("-default"):
        return name
    if not export.several_files and not export.options.by_source:
        raise InputError(
            f"{place} has no named session, so annotators cannot be told apart. "
            "Give one file per annotator, or annotate with ?session=NAME."
        )
    return export.file_as_annotator()


def _accepted(task: dict[str, Any]) -> Any:
    accepted, config = task.get("accept"), task.get("config")
    is_multiple = isinstance(config, dict) and config.get("choice_style") == "multiple"
    return (Ticks if is_multiple else Chosen)(accepted) if isinstance(accepted, list) else accepted


def _pools_proposals(export: Export) -> bool:
    """Whether the verdicts on all proposed labels are one question, rather than one for each label."""
    return not export.options.all_questions and set(export.labels) <= {"answer", "accept"}


def _mark(one: dict[str, Any]) -> Mark:
    if not one.keys() & {"x", "points"}:
        return span(one.get("start"), one.get("end"), one.get("label"), one.get("text"))
    if one.get("type", "rect") != "rect":
        return unreadable(NO_BOX)
    if "x" in one:
        return box(one["x"], one["y"], one["width"], one["height"], one.get("label"))
    across, down = (sorted(set(axis)) for axis in zip(*one["points"], strict=True))  # old versions give only corners
    if (len(one["points"]), len(across), len(down)) != (4, 2, 2):
        return unreadable(NO_BOX)
    return box(across[0], down[0], across[1] - across[0], down[1] - down[0], one.get("label"))


def _drawn(task: dict[str, Any]) -> dict[str, Any]:
    """In the other interfaces the spans are shown, and are not the annotator's own."""
    view = task.get("_view_id") or "manual"
    if not view.endswith(("manual", "blocks", "review", "relations")):
        return {}
    marks = [*map(_mark, task.get("spans") or ()), *(unreadable(NO_OFFSETS) for _ in task.get("audio_spans") or ())]
    return {"spans": marked(marks, task.get("width"), task.get("height"))}


def _response(task: dict[str, Any], place: str, item: Any, who: Any, export: Export) -> Response:
    verdict, view = task["answer"].strip().lower(), str(task.get("_view_id") or "answer")
    if verdict not in ("accept", "reject", "ignore"):
        raise InputError(f"{place} has the answer {quoted(verdict)}, not accept, reject or ignore. Correct it.")
    reason = "skipped" if verdict == "ignore" else "rejected" if verdict != "accept" and _is_choice(task) else None
    if export.wants_marks:
        reason = "rejected" if verdict == "reject" else reason
        return Response(place, item, who, _drawn(task), reason, time=task.get("_timestamp"))
    if _is_choice(task):
        return Response(place, item, who, {"accept": _accepted(task)}, reason, time=task.get("_timestamp"))
    marks_spans = view == "blocks" and "tokens" in task and "label" not in task
    if marks_spans or view.endswith("manual") or view in ("relations", "text_input"):
        return Response(place, item, who, {view: NOT_A_CLASS}, reason, time=task.get("_timestamp"))
    question = "answer" if _pools_proposals(export) else str(task.get("label", "answer"))
    return Response(place, item, who, {question: verdict}, reason, time=task.get("_timestamp"))


def responses(document: Document, export: Export) -> Iterator[Response]:
    rows, options = list(document.rows()), export.options
    proposals = {str(task.get("label")) for _, task in rows if not _is_choice(task)}
    is_pooled = _pools_proposals(export) and options.label != "accept" and options.question != "label"
    by_proposal = is_pooled and not export.wants_marks and (len(proposals) > 1 or export.several_files)
    menus: dict[Any, set[frozenset[str]]] = {}
    for _, task in rows:
        if task.get("options"):
            menus.setdefault(task.get("_input_hash"), set()).add(
                frozenset(str(option["id"]).strip().lower() for option in task["options"])
            )
    if options.item is None and any(len(found) > 1 for found in menus.values()):
        raise InputError(
            "one input is asked with different options. Export each question apart, or pass --item '_task_hash'."
        )

    def named(key: Any, task: dict[str, Any]) -> Any:
        return f"{key} | {task['label']}" if by_proposal and not _is_choice(task) and "label" in task else key

    def item_of(task: dict[str, Any]) -> Any:
        if options.item is not None:
            return named(chosen_field(task | (task.get("meta") or {}), options.item, "--item"), task)
        is_about_span = task.get("spans") and not (_is_blocks(task) or export.wants_marks)
        return named(task["_input_hash" if "_input_hash" in task and not is_about_span else "_task_hash"], task)

    def session_of(task: dict[str, Any]) -> Any:
        return task.get("_annotator_id") or task.get("_session_id")

    direct = {(item_of(task), session_of(task)) for _, task in rows if "versions" not in task}

    def responses_to(task: dict[str, Any], place: str, item: Any) -> Iterator[Response]:
        if "versions" not in task:
            yield _response(task, place, item, _annotator(session_of(task), place, export), export)
            return
        review = _response(task, place, item, None, export)
        yield Response(place, item, None, reason="review, used as gold", gold={} if review.reason else review.answers)
        for version in task["versions"]:
            sessions = (session for session in version.get("sessions", ()) if (item, session) not in direct)
            yield from (_response(version, place, item, session, export) for session in sessions)

    inputs = export.state(_Earlier).blocks
    touched = set()
    for place, task in rows:
        data = item_data(export, task)
        for response in responses_to(task, place, item := item_of(task)):
            response.data = data
            if options.all_questions or options.labels:  # a task asks one question, and is no blank for the others
                response.only_for = response.answers or response.gold or None
            if options.item is None and _is_blocks(task) and "_task_hash" in task and not export.wants_marks:
                block = _Block(response, named(task["_task_hash"], task), bool(task.get("spans")))
                inputs.setdefault(item, []).append(block)
                touched.add(item)
            yield response
    if sum(_split_tasks(inputs[item]) for item in touched):
        warn(
            f"{document.source.name}: tasks with the same input and different spans were taken as one item. "
            "If the question is about the spans, pass --item '_task_hash'."
        )
