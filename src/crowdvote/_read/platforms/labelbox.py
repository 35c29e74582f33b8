"""Labelbox: the NDJSON export of a project or a catalog, and the older export with a record per label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from crowdvote._core.errors import InputError, listed, quoted, warn
from crowdvote._read.collector import NO_ROW
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import FREE_TEXT, NOT_A_CLASS, Response, Ticks, Timing, chosen_field, is_named
from crowdvote._read.records import Records
from crowdvote._votes.tables.unnesting import KEY

TITLE = "a Labelbox export"
_OLD_KEYS = ("DataRow ID", "Created By", "Label")
_CHOICE_KEYS = ("radio_answer", "checklist_answers", "answer", "answers")
_SENT_BACK = "sent back for rework"
Record = dict[str, Any]


@dataclass
class _Label:
    project: str
    response: Response
    answers: dict[str, Any]
    is_submitted: bool  # rather than perhaps skipped, in an export that does not say
    is_benchmark: bool


@dataclass
class _Earlier:
    """What the files so far held."""

    labels: set[tuple[Any, ...]] = field(default_factory=set)
    projects: dict[str, set[str]] = field(default_factory=dict)  # that ask each question


def _rows(records: Records) -> Iterator[tuple[str, Record]]:
    """A lone data row holds only objects, so it arrives as if it were records keyed by id."""
    return (
        iter([("line 1", {one[KEY]: _without_key(one) for one in records.first})])
        if records.is_keyed
        else records.rows()
    )


def _without_key(record: Record) -> Record:
    return {key: value for key, value in record.items() if key != KEY}


def recognises(document: Document, export: Export) -> bool:
    return isinstance(document, Records) and (
        document.has(*_OLD_KEYS)
        or any(
            isinstance(record.get("data_row"), dict) and record.keys() & {"projects", "experiments", "media_attributes"}
            for _, record in islice(_rows(document), 1)
        )
    )


def _in_current_form(record: Record) -> Record:
    if "data_row" in record:
        return record
    if "DataRow ID" not in record:
        raise KeyError("data_row")
    label = {
        "id": record.get("ID"),
        "label_details": {
            "created_by": record["Created By"],
            "created_at": record.get("Created At"),
            "updated_at": record.get("Updated At"),
            "reviews": [
                {
                    "action": "Reject" if str(review.get("score")).startswith("-") else "Approve",
                    "reviewed_at": review.get("createdAt"),
                }
                for review in record.get("Reviews") or []
            ],
        },
        "performance_details": {
            "skipped": record.get("Skipped") or record["Label"] == "Skip",
            "seconds_to_create": record.get("Seconds to Label"),
        },
        "annotations": record["Label"] if isinstance(record["Label"], dict) else {},
    }
    row = {"id": record["DataRow ID"], "external_id": record.get("External ID"), "global_key": record.get("Global Key")}
    return {"data_row": row, "projects": {record.get("Project Name") or "project": {"labels": [label]}}}


def _name(feature: Record) -> str:
    return str(feature.get("name") or feature.get("title") or feature["value"]).strip()


def _answers(classifications: list[Record], above: str, wanted: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """A nested question is named by its path. Free text is a question only if the user names it."""
    for one in classifications:
        question = above + _name(one)
        given: Any = next((one[key] for key in _CHOICE_KEYS if key in one), "")
        text = (one.get("text_answer") or {}).get("content", given)
        if one.get("message_id") is not None or text == "":
            yield question, NOT_A_CLASS
        elif isinstance(text, str):
            yield question, text if is_named(question, wanted) else FREE_TEXT
        elif given is not None:
            yield question, Ticks(map(_name, given)) if isinstance(given, list) else _name(given)
            for option in given if isinstance(given, list) else [given]:
                yield from _answers(option.get("classifications") or [], f"{question} / {_name(option)} / ", wanted)


def _is_rejected(details: Record, reviews: list[Record] | None) -> bool:
    """By the last review, unless the label was made or reworked after that."""
    last = max(reversed(reviews or [{}]), key=lambda review: review.get("reviewed_at") or "")
    changed = details.get("content_last_updated_at") or details.get("created_at") or ""
    return str(last.get("action")).lower().startswith("reject") and changed <= (last.get("reviewed_at") or "~")


def _workflow_reviews(project: Record) -> list[Record]:
    """They are about the whole data row, so they count only if no label has its own."""
    details = project.get("project_details") or {}
    has_own = any((label.get("label_details") or {}).get("reviews") for label in project.get("labels") or [])
    steps = [] if has_own or details.get("workflow_status") == "DONE" else details.get("workflow_history") or []
    verdicts = (step for step in steps if str(step.get("action")).lower().startswith(("approve", "reject")))
    return [step | {"reviewed_at": step.get("created_at")} for step in verdicts]


def _metadata(record: Record) -> Record:
    return {entry.get("schema_name"): entry.get("value") for entry in record.get("metadata_fields") or []}


def _item(record: Record, wanted: str | None) -> Any:
    if wanted is None:
        return record["data_row"]["id"]
    fields = {"global_key": None, "external_id": None} | _metadata(record) | record["data_row"]
    return chosen_field(fields, wanted, "--item")


def _labels(record: Record, place: str, item: Any, data: Any, export: Export) -> Iterator[_Label]:
    seen = export.state(_Earlier).labels
    for key, project in (record.get("projects") or {}).items():
        labels = project.get("labels") or []
        benchmarks = {(label.get("performance_details") or {}).get("benchmark_reference_label") for label in labels}
        for label in labels:
            details, performance = label.get("label_details") or {}, label.get("performance_details") or {}
            annotations = label["annotations"] or {}
            answers: dict[str, Any] = {_name(one): NOT_A_CLASS for one in annotations.get("objects") or []}
            found = list(_answers(annotations.get("classifications") or [], "", export.labels))
            if len(dict(found)) < len(found) and (clash := [name for name, one in found if dict(found)[name] != one]):
                raise InputError(f"{place} answers {quoted(clash[0])} twice in one label. Rename one in the ontology.")
            reason = _SENT_BACK if _is_rejected(details, _workflow_reviews(project)) else None
            reason = "rejected" if _is_rejected(details, details.get("reviews")) else reason
            reason = "skipped" if performance.get("skipped") else reason
            if label.get("id") is not None:
                identity = (key, record["data_row"]["id"], label["id"], details.get("updated_at"))
                reason = "exported twice" if identity in seen else reason
                seen.add(identity)
            time = details.get("updated_at") or details.get("created_at")
            timing = Timing(details.get("created_at") or time, length=performance.get("seconds_to_create"))
            yield _Label(
                str(project.get("name") or key),
                Response(
                    place,
                    None if reason == _SENT_BACK else item,
                    details.get("created_by"),
                    reason=reason,
                    time=time,
                    data=data,
                    timing=timing,
                ),
                answers | dict(found),
                is_submitted="skipped" in performance or bool(answers or found),
                is_benchmark=label.get("id") is not None and label["id"] in benchmarks,
            )


def _fill_empty_checklists(labels: list[_Label]) -> None:
    """A checklist with nothing ticked is left out of its label."""
    checklists: dict[str, dict[str, list[str]]] = {}
    for label in labels:
        listed_names = [
            name for name, answer in label.answers.items() if isinstance(answer, list) and " / " not in name
        ]
        checklists.setdefault(label.project, {}).update({name: Ticks() for name in listed_names})
    for label in labels:
        if label.is_submitted:
            label.answers = checklists[label.project] | label.answers


def _name_by_project(labels: list[_Label], source: str, export: Export) -> None:
    """With several projects a question is PROJECT/QUESTION. Its bare name joins the projects that ask it."""
    wanted, asks = export.labels, {label.project: dict[str, str]() for label in labels}
    for project, name in {(label.project, name): 0 for label in labels for name in label.answers}:
        qualified = f"{project}/{name}"
        if is_named(qualified, wanted) or (len(asks) > 1 and not is_named(name, wanted)):
            asks[project][qualified] = name
        if qualified not in asks[project] or is_named(name, wanted):
            asks[project][name] = name
            joined = export.state(_Earlier).projects.setdefault(name, set())
            if joined and project not in joined and (not wanted or is_named(name, wanted)):
                both = listed(sorted(joined | {project}))
                warn(f"{source}: joined the projects {both} for {quoted(name)}. For one, use --label PROJECT/QUESTION.")
            joined.add(project)
    asking = {project for project, names in asks.items() if not wanted or any(is_named(one, wanted) for one in names)}
    for label in labels:
        here = asks[label.project]
        label.answers = {question: label.answers[name] for question, name in here.items() if name in label.answers}
        if export.options.all_questions or export.options.labels:
            label.response.only_for = here if len(asks) > 1 else None
        elif asking and label.project not in asking:
            label.response.item, label.response.reason = None, "other project"


def responses(document: Document, export: Export) -> Iterator[Response]:
    if not isinstance(document, Records):
        raise InputError("this is a table, and Labelbox exports JSON. Give its NDJSON file, or leave out --format.")
    options = export.options
    labels: list[_Label] = []
    for place, given in _rows(document):
        record = _in_current_form(given)
        item = _item(record, options.item)
        data = item_data(export, record["data_row"], _metadata(record), given) if export.wants_data else None
        labels += (found := list(_labels(record, place, item, data, export)))
        if {label.response.reason for label in found} != {_SENT_BACK}:
            yield Response(place, item, None, reason=NO_ROW, data=data)
    if not labels and not export.several_files:
        raise InputError("its data rows have no labels from a project. Export the project, with its label details.")
    if labels and options.annotator is None and not any(label.response.annotator for label in labels):
        raise InputError("its labels do not say who made them. Export it again with label details (label_details).")
    _fill_empty_checklists(labels)
    _name_by_project(labels, document.source.name, export)
    for label in labels:
        response = label.response
        response.answers = label.answers
        if label.is_benchmark and response.reason is None:
            response.gold, response.reason = label.answers, "benchmark, used as gold"
        yield response
