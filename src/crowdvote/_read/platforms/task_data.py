"""Telling answers from the task's data, in exports that do not say which a column holds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Rows = Sequence[Mapping[str, Any]]
_ADDRESS = re.compile(r"^(\w+://|/\w+/)|\.(jpe?g|png|gif|webp|tiff?|wav|mp[34]|pdf)$", re.I)
_MANY_ITEMS = 20
_NEARLY_ALL = 0.9


def _cell(row: Mapping[str, Any], name: str) -> str:
    return " ".join(str(row.get(name)).split())  # an editor's stray spaces are no difference


def _values_by(rows: Rows, key: str, name: str) -> dict[str, set[str]]:
    """The values that are not blank, for each value of the column `key`."""
    found: dict[str, set[str]] = {}
    for row in rows:
        if row.get(name) is not None:
            found.setdefault(_cell(row, key), set()).add(_cell(row, name))
    return found


def _are_sentences(values: set[str]) -> bool:
    return 2 * sum(value.count(" ") >= 2 and not value.startswith(("[", "{")) for value in values) > len(values)


def _is_content(rows: Rows, item: str, name: str) -> bool:
    """Whether a column holds what is shown, such as a text or an image's address."""
    by_item = _values_by(rows, item, name)
    values = set().union(*by_item.values())
    is_distinct = len(values) >= _NEARLY_ALL * len(by_item)
    return all(map(_ADDRESS.search, values)) or (
        is_distinct and (len(by_item) >= _MANY_ITEMS or _are_sentences(values))
    )


def _may_be_comments(rows: Rows, item: str, name: str) -> bool:
    by_item = _values_by(rows, item, name)
    values, filled = set().union(*by_item.values()), sum(row.get(name) is not None for row in rows)
    is_prose = _are_sentences(values) and 2 * len(values) > filled
    return is_prose or 2 * filled <= len(rows) or all(len(found) == 1 for found in by_item.values())


def varying_within_items(rows: Rows, item: str, names: Iterable[str]) -> list[str]:
    def varies(name: str) -> bool:
        first: dict[str, str] = {}
        return any(first.setdefault(_cell(row, item), _cell(row, name)) != _cell(row, name) for row in rows)

    return [name for name in names if varies(name)]


def likely_questions(rows: Rows, item: str, names: Sequence[str]) -> list[str]:
    """Only answers differ between an item's rows. If only comments do, the votes may be unanimous."""
    varying = varying_within_items(rows, item, names)
    if not all(_may_be_comments(rows, item, name) for name in varying):
        return varying
    return [name for name in names if name in varying or not _is_content(rows, item, name)]


def column_that_splits_items(rows: Rows, item: str, annotator: str, names: Iterable[str]) -> str | None:
    """A column of task data that shows several tasks to share one id."""
    people = {str(row.get(annotator)) for row in rows}

    def count(*columns: str) -> int:
        return len({tuple(_cell(row, column) for column in columns) for row in rows})

    def splits(name: str) -> bool:
        if any(row.get(name) is None for row in rows) or (tasks := count(item, name)) == count(item):
            return False
        is_content = _is_content(rows, item, name)
        if count(name) < _NEARLY_ALL * tasks or (count(item) == 1 and not is_content):
            return False  # classes recur under other ids
        if count(item, annotator) < count(item, annotator, name):
            return tasks < len(rows) or len(people) == 1  # a comment is one person's alone
        return is_content and 3 * tasks <= 2 * len(rows)

    return next(filter(splits, names), None)
