"""Argilla: the nested and flat forms of version 2, and the form of its API, and version 1 on the Hub."""

import re
from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import InputError
from crowdvote._read.collector import NO_ROW
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import RANKING, Response, Ticks, Timing, chosen_field, decoded, decoded_answer
from crowdvote._read.records import Records, flattened, parse_json

TITLE = "an Argilla export"
_USERS = ".responses.users"
_Answer = tuple[Any, Any, str, Any]  # user, status, question and value


def _names(document: Document) -> list[str]:
    return list({key: 0 for row in document.first for key in row}) if isinstance(document, Records) else document.names


def _is_flat(document: Document) -> bool:
    return any(name.endswith(_USERS) for name in _names(document))


def _questions_of_version_1(document: Document) -> list[str]:
    names = _names(document)
    is_argilla = "external_id" in names or any("-suggestion-metadata" in name for name in names)
    return [name for name in names if is_argilla and f"{name}-suggestion" in names]


def recognises(document: Document, export: Export) -> bool:
    is_nested = isinstance(document, Records) and any(
        isinstance(record.get("responses"), list | dict) and record.keys() & {"fields", "suggestions", "external_id"}
        for record in document.first
    )
    return is_nested or _is_flat(document) or bool(_questions_of_version_1(document))


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list) or (isinstance(cell, str) and cell.lstrip().startswith("["))


def _as_list(cell: Any, place: str) -> list[Any]:
    """A table holds a list of one as that value, and a longer one as JSON."""
    if isinstance(cell, str) and re.match(r"\s*\[\s*(\{?'|None|UUID)", cell):
        raise InputError(f"{place} holds lists as Python prints them. Export the records as JSON or Parquet.")
    values = parse_json(cell, place) if isinstance(cell, str) and _is_list(cell) else decoded(cell, place)
    return values if isinstance(values, list) else [] if values is None else [values]


def _only_answer(cell: Any) -> Any:
    value = decoded_answer(cell)
    return value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list) else value


def _flat_answers(row: dict[str, Any], place: str) -> Iterator[_Answer]:
    for question in (name.removesuffix(_USERS) for name in row if name.endswith(_USERS)):
        users, cell = _as_list(row[question + _USERS], place), row.get(f"{question}.responses")
        is_bare = len(users) == 1 and not _is_list(row[question + _USERS])
        values = [_only_answer(cell)] if is_bare else _as_list(cell, place) or [None] * len(users)
        statuses = _as_list(row.get(f"{question}.responses.status"), place) or [None] * len(users)
        for user, status, value in zip(users, statuses, values, strict=True):
            yield user, status or "no status", question, value


def _version_1_answers(row: dict[str, Any], questions: list[str], place: str) -> Iterator[_Answer]:
    for question in questions:
        for entry in _as_list(row.get(question), place):
            yield entry["user_id"], entry.get("status"), question, entry["value"]


def _is_ranking(value: Any) -> bool:
    return any(isinstance(one, dict) and "rank" in one for one in (value if isinstance(value, list) else [value]))


def _answer(value: Any) -> Any:
    return RANKING if _is_ranking(value) else Ticks(value) if isinstance(value, list) else value


def _nested_answers(record: dict[str, Any], export: Export) -> Iterator[_Answer]:
    given = record.get("responses") or []
    if isinstance(given, dict):
        export.note("This form does not mark drafts and discarded responses. The flat form (flatten=True) does.")
        for question, entries in given.items():
            yield from ((entry.get("user_id"), entry.get("status"), question, entry["value"]) for entry in entries)
        return
    for entry in given:
        for question, answer in (entry.get("values") or {"": {"value": None}}).items():
            yield entry.get("user_id"), entry.get("status"), question, answer["value"]


def responses(document: Document, export: Export) -> Iterator[Response]:
    is_flat, wanted = _is_flat(document), export.options.item
    rows, old_questions = list(document.rows()), _questions_of_version_1(document)

    def answers_in(row: dict[str, Any], place: str) -> Iterator[_Answer]:
        if is_flat:
            return _flat_answers(row, place)
        return _version_1_answers(row, old_questions, place) if old_questions else _nested_answers(row, export)

    keys = (
        key
        for key in ("external_id", "id", "_server_id")
        if len({str(row.get(key)) for _, row in rows} - {"None"}) == len(rows)
    )
    key = next(keys, None)  # a field called id can overwrite the record's own
    if key is None and wanted is None and any(row.get("id") is not None for _, row in rows):
        raise InputError(
            "its records' ids repeat or are missing. Name the key of the item with --item, such as --item id."
        )
    for number, (place, row) in enumerate(rows, 1):
        if wanted is not None:
            inner = {name: decoded_answer(row.get(name)) for name in ("metadata", "fields")}
            parts = {name: part for name, part in inner.items() if isinstance(part, dict)}
            merged = {name: value for part in parts.values() for name, value in part.items()}
            item = chosen_field(merged | flattened(parts) | row, wanted, "--item")
        else:
            item = row[key] if key else f"{document.source.stem} {number}"
        data = item_data(export, row.get("fields"), row.get("metadata"), row)
        yield Response(place, item, None, reason=NO_ROW, data=data)
        by_user: dict[tuple[Any, Any, int], dict[str, Any]] = {}
        for user, status, question, value in answers_in(row, place):
            turn = 0
            while question in by_user.get((user, status, turn), ()):
                turn += 1
            by_user.setdefault((user, status, turn), {})[question] = _answer(value)
        given = row.get("responses")
        times = (
            {str(one.get("user_id")): one.get("inserted_at") for one in given if isinstance(one, dict)}
            if isinstance(given, list)
            else {}
        )
        for (user, status, _), answers in by_user.items():
            state = str(status or "submitted").strip().lower()
            reason = None if state == "submitted" else state
            yield Response(
                place,
                item,
                None if user == "None" else user,
                answers,
                reason,
                data=data,
                timing=Timing(times.get(str(user))),
            )
