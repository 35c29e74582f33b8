"""Label Studio: JSON, JSON-MIN, CSV and TSV, and the files of a cloud storage target."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, TypedDict

import msgspec

from crowdvote._core.errors import InputError, listed, quoted, warn
from crowdvote._read.collector import NO_ROW
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import CELLS_PER_BATCH, SCHEMA, WHOLE, Cells, Export, Form, cell_text, id_text
from crowdvote._read.platforms.item_data import item_data, may_be_wanted
from crowdvote._read.platforms.label_studio_answers import (
    answers_of_columns,
    answers_of_results,
    as_texts,
    holds_regions,
    is_region,
    marks_of_columns,
    marks_of_results,
)
from crowdvote._read.platforms.response import Response, Timing, chosen_field, decoded, find_asked
from crowdvote._read.platforms.task_data import column_that_splits_items, likely_questions
from crowdvote._read.records import Records
from crowdvote._votes.tables.columns import FILE_AS_ANNOTATOR, named_column, plain

TITLE = "a Label Studio export"
_GROUND_TRUTH = "ground truth, used as gold"
_MOST_KNOWN = 50_000  # lists of results
_ABSENT = b""  # which no JSON holds
_PACK = msgspec.msgpack.Encoder().encode
_BULKY = ("annotations", "completions", "drafts", "predictions")
_FIELDS = ("id", "completed_by", "result", "created_at", "updated_at", "lead_time")  # of an annotation
_MARKS = ("reviews", "was_cancelled", "skipped", "ground_truth")
_BOOKKEEPING = {"id", "annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement", "history"}


@dataclass
class _Earlier:
    """What the files so far held."""

    annotations: set[str] = field(default_factory=set)
    people: set[Any] = field(default_factory=set)
    items: set[Any] = field(default_factory=set)
    has_warned: bool = False


def _is_full(document: Document) -> bool:
    if not isinstance(document, Records):
        return False
    lists = (task.get("annotations", task.get("completions")) for task in document.first if "data" in task)
    is_nested = any(
        isinstance(found, list) and not any("label" in entry for entry in found if isinstance(entry, dict))
        for found in lists
    )
    return (is_nested and not document.has("labels")) or document.has("result", "task", "completed_by")


def recognises(document: Document, export: Export) -> bool:
    return _is_full(document) or document.has("annotator", "annotation_id", "lead_time")


def _person(who: Any) -> Any:
    return who.get("email") or who.get("id") if isinstance(who, dict) else who


def _owner(document: Document, export: Export) -> str | None:
    """Copies of a project share their ids, so an answer that one person left unchanged in theirs is no repeat."""
    return document.source.name if export.options.by_source else None


def _is_repeat(seen: set[str], task: str, annotation: Any, time: Any, person: str | None) -> bool:
    size = len(seen)
    seen.add(f"{task}\0{annotation}\0{time}\0{person}")
    return len(seen) == size and annotation is not None


def _reason(reviews: Any, was_cancelled: Any, skipped: Any, ground_truth: Any) -> str | None:
    reviews = [review for review in reviews or () if isinstance(review, dict)]
    if was_cancelled or skipped:
        return "skipped"
    if reviews and sorted(reviews, key=lambda review: review.get("created_at") or "")[-1].get("accepted") is False:
        return "rejected in review"
    return _GROUND_TRUTH if ground_truth else None


def _usual_task(tasks: list[dict[str, Any]]) -> Any:
    """A type for tasks whose annotations have the same keys as the first. It parses faster than dictionaries do."""
    lists = (task["annotations"] for task in tasks if isinstance(task.get("annotations"), list))
    keys = next((one for entries in lists for one in entries if isinstance(one, dict)), None)
    if not keys or not all(key.isidentifier() and not key.startswith("_") for key in keys):
        return None
    absent = {name: None for name in _FIELDS + _MARKS if name not in keys}
    annotation: Any = msgspec.defstruct("Annotation", keys, namespace=absent, forbid_unknown_fields=True)
    fields = {key: Any for task in tasks for key in task} | {"annotations": list[annotation]}
    return TypedDict("Task", fields, total=False)  # type: ignore[operator]


def _lists(data: Any) -> list[list[Any]]:
    return [value for value in data.values() if isinstance(value, list)] if isinstance(data, dict) else []


def _parts(whole: Response, results: list[dict[str, Any]], lists: list[list[Any]], export: Export) -> list[Response]:
    """A response for each entry of the task's list, which a perItem control asks about one by one."""
    by_index: dict[int, list[dict[str, Any]]] = {index: [] for index in range(len(lists[0]) if len(lists) == 1 else 0)}
    for result in results:
        if result.get("item_index") is not None:
            by_index.setdefault(result["item_index"], []).append(result)

    def part(index: int) -> Response:
        whole_data = whole.data
        if whole_data is not None and len(lists) == 1 and 0 <= index < len(lists[0]):
            whole_data = {name: value[index] if value is lists[0] else value for name, value in whole_data.items()}
        timing = whole.timing and whole.timing._replace(items=len(by_index))
        return replace(whole, item=f"{whole.item} | {index}", data=whole_data, timing=timing)

    return [_with_answers(part(index), of_entry, export) for index, of_entry in sorted(by_index.items())]


def _with_answers(response: Response, results: list[dict[str, Any]], export: Export) -> Response:
    answers = (marks_of_results if export.wants_marks else answers_of_results)(results)
    truth = answers or {"": None}  # which can be that there is nothing to mark
    return replace(response, answers=answers, gold=truth if response.reason == _GROUND_TRUTH else {})


def _gist(results: list[dict[str, Any]]) -> bytes:
    """All that the answers depend on, unless some results are regions, which others refer to by id."""
    gist: list[Any] = []
    for one in results:
        gist += (one.get("from_name", _ABSENT), one.get("value", _ABSENT), one.get("type"), one.get("item_index"))
    try:
        return _PACK(gist)
    except OverflowError:  # a whole number of more than 64 bits
        return repr(gist).encode()


def _add_full(records: Records, export: Export) -> tuple[set[Any], set[Any]]:
    """Gives the annotators, and the items that they answered."""
    wanted, seen = export.options.item, export.state(_Earlier).annotations
    owner, file, no_form = _owner(records, export), export.file, export.form(Form())
    unwanted = set(_BULKY).difference(may_be_wanted(_BULKY, export)) if export.wants_data else None
    known: dict[bytes, int] = {}  # the forms of ordinary annotations, by their gist
    cells: Cells = []
    people, items, is_typed = set(), set(), export.options.is_typed
    names = _FIELDS + _MARKS
    fields_of, keeps_annotations = attrgetter(*names), unwanted is not None and "annotations" not in unwanted
    for place, record in records.rows(None if keeps_annotations else _usual_task(records.first)):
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
        data = None
        if unwanted is not None:
            slim = {
                name: None if name in unwanted and isinstance(field, list) else field for name, field in task.items()
            }
            data = item_data(export, task.get("data"), task.get("meta"), slim)
        name, number = id_text(item), f"{owner}\0{task.get('id')}"
        described, lists = export.data(data), _lists(task.get("data"))
        cells += (file, place, name, None, NO_ROW, no_form, described, WHOLE, None, None, None, None, None, 1)
        has_parts = len(lists) == 1 and bool(lists[0])
        for annotation in annotations:
            key, who, results, created, time, length, reviews, cancelled, skipped, is_truth = (
                fields_of(annotation) if isinstance(annotation, msgspec.Struct) else map(annotation.get, names)
            )
            results, time = results or [], time or created
            results = as_texts(results, export) if is_typed else results
            person = str(who) if type(who) is int else id_text(who := _person(who))
            is_marked = reviews or cancelled or skipped or is_truth
            reason = _reason(reviews, cancelled, skipped, is_truth) if is_marked else None
            if _is_repeat(seen, number, key, time, person):
                reason = "exported twice"
            if person is not None:
                people.add(person)
                items.add(name)
            is_ordinary = reason != _GROUND_TRUTH and not has_parts and not (export.wants_marks and results)
            if (form := known.get(gist := _gist(results))) is not None and is_ordinary and type(time) is str:
                start, length = str(created or time), length if type(length) is float else cell_text(length)
                cells += (file, place, name, person, reason, form, described, WHOLE, time, None, start, None, length, 1)
                continue
            timing = Timing(created or time, length=length)
            whole = Response(
                place, item, who, reason=reason, time=time, blank_is_unticked=True, data=data, timing=timing
            )
            whole = _with_answers(whole, [result for result in results if result.get("item_index") is None], export)
            whole.parts = _parts(whole, results, lists, export)
            cells += (own_cells := export.cells_of(whole, file))
            if is_ordinary and not whole.parts and len(known) < _MOST_KNOWN and not any(map(is_region, results)):
                known[gist] = own_cells[list(SCHEMA).index("form")]
        if len(cells) >= CELLS_PER_BATCH:
            export.add_cells(cells)
            cells = []
    export.add_cells(cells)
    return people, items


def _require_task_ids(rows: list[dict[str, Any]], item: str, annotator: str, data: list[str]) -> None:
    if column := column_that_splits_items(rows, item, annotator, data):
        raise InputError(
            f"rows with one id differ in {quoted(column)}, so they are different tasks: in this export, the data's "
            f"own id replaces the task's. Export as JSON, or pass --item {column!r}."
        )


def _flat(document: Document, export: Export) -> Iterator[Response]:
    found, options = list(document.rows()), export.options
    if not found:
        return
    names = list({name: 0 for _, row in found for name in row})
    spelled = {plain(name): name for name in names}
    item, annotator = named_column(names, options.item or "id", "--item"), spelled["annotator"]
    others = [
        name for name in names if plain(name) not in _BOOKKEEPING and name != item and not name.startswith("_data_")
    ]
    worked = [row for _, row in found if row.get(annotator) is not None]
    regions = [name for name in others if any(holds_regions(row.get(name)) for row in worked)]
    wanted = export.labels
    asked = {name for name, _ in (find_asked(others, one) for one in wanted) if name is not None}
    rest = [name for name in others if name not in regions and name not in asked]
    if options.item is None and not isinstance(document, Records):
        _require_task_ids(worked, item, annotator, rest + [name for name in names if name.startswith("_data_")])
    likely = others if wanted else (regions + likely_questions(worked, item, rest) or rest)
    if regions and not (wanted or export.wants_marks):  # task data can pass for a question on which all agree
        advice, rivals = (
            f"To merge the spans or boxes in {listed(regions)}, name one with --label.",
            likely[len(regions) :],
        )
        if (
            rivals
            and not export.several_files
            and all(row.get(name) == worked[0].get(name) for name in rivals for row in worked)
        ):
            warn(f"Every row has the same {listed(rivals)}, which may be the task's data and no answer. {advice}")
        else:
            export.note(advice)
    questions = [name for name in others if name in likely]
    like_data: set[str] = set()
    if export.options.all_questions:  # another file may show that a column is a question
        questions, like_data = others, set(others).difference(likely).union(export.options.keep)
    seen = export.state(_Earlier).annotations
    is_doubtful = not (wanted or options.kind) and likely != regions  # the other columns may be what is wanted
    all_answers = (
        marks_of_columns(found, [] if is_doubtful else regions)
        if export.wants_marks
        else answers_of_columns(found, item, questions, regions, asked, export)
    )
    for (place, row), answers in zip(found, all_answers, strict=True):
        who, number = _person(decoded(row.get(annotator), place)), row.get(spelled["annotationid"])
        reason, time = NO_ROW if who is None and number is None else None, row.get(spelled.get("updatedat"))
        if _is_repeat(seen, f"{_owner(document, export)}\0{row.get(item)}", number, time, id_text(who)):
            reason = "exported twice"
        data = item_data(export, row, prefix="_data_")
        yield Response(
            place,
            row.get(item),
            who,
            answers,
            reason,
            time=time,
            blank_is_unticked=True,
            data=data,
            like_data=like_data,
            timing=Timing(row.get(spelled.get("createdat")) or time, length=row.get(spelled.get("leadtime"))),
        )


def _warn_of_one_account(people: set[Any], items: set[Any], export: Export) -> None:
    """People who each run their own Label Studio all have the same user id."""
    earlier = export.state(_Earlier)
    earlier.people |= people
    if len(earlier.people) == 1 and len(items & earlier.items) > 1 and not earlier.has_warned:
        earlier.has_warned = True
        warn(
            "Several files answer the same tasks under one user id, so they count as one annotator. "
            f"If each file is one person's, pass --annotator {FILE_AS_ANNOTATOR}."
        )
    earlier.items |= items


def responses(document: Document, export: Export) -> Iterator[Response]:
    found: list[Response] = []
    if isinstance(document, Records) and _is_full(document):
        people, items = _add_full(document, export)
    else:
        found = list(_flat(document, export))
        people = {id_text(one.annotator) for one in found} - {None}
        items = {id_text(one.item) for one in found if one.annotator is not None}
    if not export.options.by_source:
        _warn_of_one_account(people, items, export)
    return iter(found)
