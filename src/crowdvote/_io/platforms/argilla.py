"""Argilla: the nested and flat forms of version 2, and the form of its API and of version 1."""

from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import InputError
from crowdvote._io.collector import NO_ROW, VoteCollector
from crowdvote._io.document import Document, as_sheet
from crowdvote._io.platforms.responses import Response, chosen_field, decoded
from crowdvote._io.records import Records

TITLE = "an Argilla export"
_USERS = ".responses.users"


def _is_flat(document: Document) -> bool:
    names = [key for record in document.first for key in record] if isinstance(document, Records) else document.names
    return any(name.endswith(_USERS) for name in names)


def recognises(document: Document, collector: VoteCollector) -> bool:
    is_nested = isinstance(document, Records) and any(
        isinstance(record.get("responses"), list | dict) and record.keys() & {"fields", "suggestions", "external_id"}
        for record in document.first
    )
    return is_nested or _is_flat(document)


def _as_list(cell: Any, place: str) -> list[Any]:
    """A table holds a list of one as that value, and a longer one as JSON."""
    values = decoded(cell, place)
    return values if isinstance(values, list) else [] if values is None else [values]


def _flat_answers(row: dict[str, Any], place: str) -> Iterator[tuple[Any, Any, str, Any]]:
    for question in (name.removesuffix(_USERS) for name in row if name.endswith(_USERS)):
        users, cell = _as_list(row[question + _USERS], place), row.get(f"{question}.responses")
        values = [decoded(cell, place)] if len(users) == 1 else _as_list(cell, place)
        statuses = _as_list(row.get(f"{question}.responses.status"), place) or [None] * len(users)
        for user, status, value in zip(users, statuses, values, strict=True):
            yield user, status or "no status", question, value


def _nested_answers(record: dict[str, Any], collector: VoteCollector) -> Iterator[tuple[Any, Any, str, Any]]:
    given = record.get("responses") or []
    if isinstance(given, dict):
        collector.note("This form does not mark drafts and discarded responses. The flat form (flatten=True) does.")
        for question, entries in given.items():
            yield from ((entry.get("user_id"), entry.get("status"), question, entry["value"]) for entry in entries)
        return
    for entry in given:
        for question, answer in (entry.get("values") or {"": {"value": None}}).items():
            yield entry.get("user_id"), entry.get("status"), question, answer["value"]


def responses(document: Document, collector: VoteCollector) -> Iterator[Response]:
    is_flat, wanted = _is_flat(document), collector.options.columns.item
    rows = list((as_sheet(document) if is_flat else document).rows())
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
            inner = (row[name] for name in ("metadata", "fields") if isinstance(row.get(name), dict))
            item = chosen_field(
                {name: value for part in (*inner, row) for name, value in part.items()}, wanted, "--item"
            )
        else:
            item = row[key] if key else f"{document.source.stem} {number}"
        yield Response(place, item, None, reason=NO_ROW)
        by_user: dict[tuple[Any, Any, int], dict[str, Any]] = {}
        for user, status, question, value in _flat_answers(row, place) if is_flat else _nested_answers(row, collector):
            turn = 0
            while question in by_user.get((user, status, turn), ()):
                turn += 1
            by_user.setdefault((user, status, turn), {})[question] = value
        for (user, status, _), answers in by_user.items():
            state = str(status or "submitted").strip().lower()
            reason = None if state == "submitted" else state
            yield Response(place, item, None if user == "None" else user, answers, reason)
