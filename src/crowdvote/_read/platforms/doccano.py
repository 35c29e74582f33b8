"""doccano: a file per member."""

from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import InputError, quoted
from crowdvote._read.collector import NO_ROW
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.marks import Mark, Marked, box, marked, span
from crowdvote._read.platforms.response import Response, chosen_field, split_selection
from crowdvote._read.records import Records
from crowdvote._votes.tables.columns import role_of

TITLE = "a doccano export"
_MARKED = ("label", "labels", "entities", "bbox")
_OWN_KEYS = {"id", "text", "data", "filename", "entities", "relations", "bbox"}


def recognises(document: Document, export: Export) -> bool:
    if not any(document.has("id", content) for content in ("text", "filename", "data")):
        return False
    if isinstance(document, Records):
        lists = (record.get(key) for record in document.first for key in ("label", "cats", "annotations"))
        names, is_like = {key for record in document.first for key in record}, any(isinstance(x, list) for x in lists)
        has_marks = names >= {"entities", "relations"} or names >= {"filename", "bbox"}
        is_like |= has_marks and (
            "Comments" in names or names <= _OWN_KEYS
        )  # another key may hold a plain table's votes
    else:
        names = set(document.names)
        is_like = bool(names & {"label", "cats"}) and (export.several_files or document.source.stem == "all")
    names_annotator = export.options.annotator in names or any(role_of(name) == "annotator" for name in names)
    return is_like and ("Comments" in names or not (names_annotator or names & {"item", "task"}))


def _mark(one: Any) -> Mark:
    if isinstance(one, list):
        return span(*one)
    if "start_offset" in one:
        return span(one["start_offset"], one["end_offset"], one["label"])
    return box(one.get("x"), one.get("y"), one.get("width"), one.get("height"), one.get("label"))


def _marked(cell: Any) -> Marked | None:
    is_marks = isinstance(cell, list) and all(isinstance(one, list | dict) for one in cell)
    return marked(map(_mark, cell), counts_utf16=True) if is_marks else None


def _by_user(place: str, item: Any, annotations: list[dict[str, Any]], data: Any) -> Iterator[Response]:
    """Old releases name the user inside a single file."""
    labels: dict[Any, list[Any]] = {}
    for annotation in annotations:
        labels.setdefault(annotation["user"], []).append(
            annotation if "start_offset" in annotation else annotation["label"]
        )
    yield Response(place, item, None, reason=NO_ROW, data=data)
    yield from (
        Response(place, item, user, {"label": _marked(chosen) or chosen}, data=data) for user, chosen in labels.items()
    )


def responses(document: Document, export: Export) -> Iterator[Response]:
    options = export.options
    items = set()
    questions = ["label", "cats", *(part for name in export.labels for part in (name, name.split("=")[0]))]
    is_idle = export.wants_marks and not any(row.get(name) for _, row in document.rows() for name in _MARKED)
    for place, row in document.rows():
        item = chosen_field(row, options.item or "id", "--item")
        data = item_data(export, row)
        if isinstance(row.get("annotations"), list):
            yield from _by_user(place, item, row["annotations"], data)
            continue
        if document.source.stem == "all":
            raise InputError(
                "a project with shared annotation keeps no record of who chose what. "
                "Use a project in which each member annotates separately."
            )
        if item in items and options.item is None:
            raise InputError(
                f"{place} repeats the id {quoted(item)}: imported metadata may have overwritten it. "
                "Name the examples' column with --item, or pass --format long."
            )
        items.add(item)
        if export.wants_marks:
            export.note("doccano lists every example for every member. One with no marks counts as seen.")
            marks = {name: _marked(row[name]) for name in _MARKED if name in row}
            reason = "member who marked nothing" if is_idle else None
            yield Response(place, item, export.file_as_annotator(), marks, reason, data=data)
            continue
        answers = {name: None if row[name] == [] else row[name] for name in questions if name in row}
        if not isinstance(document, Records):
            answers = {name: split_selection(cell, "#", export.options) for name, cell in answers.items()}
        yield Response(place, item, export.file_as_annotator(), answers, data=data)
