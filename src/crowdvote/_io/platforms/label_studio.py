"""Label Studio: JSON, JSON-MIN, CSV and TSV, and the files of a cloud storage target."""

from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import InputError, listed
from crowdvote._io.collector import NO_ROW, VoteCollector
from crowdvote._io.document import Document
from crowdvote._io.platforms.responses import NOT_A_CLASS, Response, chosen_field, decoded, varying_within_items
from crowdvote._io.records import Records
from crowdvote._tables.columns import named_column, plain

TITLE = "a Label Studio export"
_GROUND_TRUTH = "ground truth, used as gold"
_BOOKKEEPING = {"id", "annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement", "history"}


def _is_full(document: Document) -> bool:
    if not isinstance(document, Records):
        return False
    lists = (task.get("annotations", task.get("completions")) for task in document.first if "data" in task)
    is_nested = any(
        isinstance(found, list) and not any("label" in entry for entry in found if isinstance(entry, dict))
        for found in lists
    )
    return (is_nested and not document.has("labels")) or document.has("result", "task", "completed_by")


def recognises(document: Document, collector: VoteCollector) -> bool:
    return _is_full(document) or document.has("annotator", "annotation_id", "lead_time")


def _answer(value: Any) -> Any:
    """What a control's value selects."""
    if isinstance(value, list):
        selections = map(_answer, value)
        return [one for chosen in selections for one in (chosen if isinstance(chosen, list) else [chosen])]
    if not isinstance(value, dict):
        return value
    if value.keys() & {"start", "x", "points"}:
        return NOT_A_CLASS
    if "taxonomy" in value:
        return [" / ".join(map(str, path)) for path in value["taxonomy"]]
    return next((value[key] for key in ("choices", "rating", "number", "selected") if key in value), NOT_A_CLASS)


def _answers(results: list[dict[str, Any]]) -> dict[str, Any]:
    regions = {result.get("id") for result in results if str(result.get("type")).endswith("labels")} - {None}
    answers: dict[str, list[Any]] = {}
    for result in results:
        if "from_name" in result:
            answers.setdefault(result["from_name"], []).append(
                NOT_A_CLASS if result.get("id") in regions else result["value"]
            )
    return {question: _answer(values) for question, values in answers.items()}


def _person(who: Any) -> Any:
    return who.get("email") or who.get("id") if isinstance(who, dict) else who


def _is_repeat(collector: VoteCollector, task: Any, annotation: Any, created: Any, who: Any) -> bool:
    key = ("label studio", *map(str, (task, annotation, created, who)))
    is_repeat = annotation is not None and key in collector.seen
    collector.seen.add(key)
    return is_repeat


def _reason(annotation: dict[str, Any]) -> str | None:
    reviews = [review for review in annotation.get("reviews") or () if isinstance(review, dict)]
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return "skipped"
    if reviews and sorted(reviews, key=lambda review: review.get("created_at") or "")[-1].get("accepted") is False:
        return "rejected in review"
    return _GROUND_TRUTH if annotation.get("ground_truth") else None


def _full(records: Records, collector: VoteCollector) -> Iterator[Response]:
    wanted = collector.options.columns.item
    for place, record in records.rows():
        is_alone = "result" in record and "task" in record
        task = (
            record if not is_alone else record["task"] if isinstance(record["task"], dict) else {"id": record["task"]}
        )
        annotations = [record] if is_alone else task.get("annotations", task.get("completions")) or []
        item = (
            task.get("id")
            if wanted is None
            else chosen_field({"id": task.get("id")} | task.get("data", {}), wanted, "--item")
        )
        if item is None and wanted is None:
            raise InputError(f"{place} has no task id. Name its data key with --item: {listed(task.get('data', ()))}.")
        yield Response(place, item, None, reason=NO_ROW)
        for annotation in annotations:
            who, answers = _person(annotation.get("completed_by")), _answers(annotation.get("result") or [])
            reason, time = _reason(annotation), annotation.get("updated_at") or annotation.get("created_at")
            if _is_repeat(collector, task.get("id"), annotation.get("id"), time, who):
                reason = "exported twice"
            yield Response(place, item, who, answers, reason, answers if reason == _GROUND_TRUTH else {}, time)


def _flat(document: Document, collector: VoteCollector) -> Iterator[Response]:
    found = list(document.rows())
    if not found:
        return
    rows = [row for _, row in found]
    names = list({name: 0 for row in rows for name in row})
    spelled = {plain(name): name for name in names}
    item = named_column(names, collector.options.columns.item or "id", "--item")
    others = [
        name for name in names if plain(name) not in _BOOKKEEPING and name != item and not name.startswith("_data_")
    ]
    if collector.options.columns.label is None:
        worked = [row for row in rows if row.get(spelled["annotator"]) is not None]
        others = varying_within_items(worked, item, others) or others
    wanted = (collector.options.columns.label or "").partition("=")[0]
    to_decode = {name for name in others if not wanted or plain(name) == plain(wanted)}
    for place, row in found:
        who, number = _person(decoded(row.get(spelled["annotator"]), place)), row.get(spelled["annotationid"])
        answers = {
            name: _answer(decoded(row.get(name), place)) if name in to_decode else row.get(name) for name in others
        }
        reason, time = NO_ROW if who is None and number is None else None, row.get(spelled.get("updatedat"))
        if _is_repeat(collector, row.get(item), number, time, who):
            reason = "exported twice"
        yield Response(place, row.get(item), who, answers, reason, time=time)


def responses(document: Document, collector: VoteCollector) -> Iterator[Response]:
    return (
        _full(document, collector)
        if isinstance(document, Records) and _is_full(document)
        else _flat(document, collector)
    )
