"""What the platforms have in common: responses with answers to several questions, of which one is chosen."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from crowdvote._coding.ids import text_of
from crowdvote._core.errors import InputError, listed, located, quoted
from crowdvote._io.collector import REASON, VoteCollector
from crowdvote._io.plain import annotator_of_file
from crowdvote._io.records import parse_json
from crowdvote._io.sheet import ROW
from crowdvote._io.source import Source
from crowdvote._tables.columns import ROLES, named_column, plain

NOT_A_CLASS = object()  # an answer that is a span, a drawing or the like
FILE_AS_ANNOTATOR = "@file"
_DECORATION = re.compile(r"^(answer\.|output:)|\.(labels?|responses)$", re.I)


@dataclass(slots=True)
class Response:
    """One annotator's work on one item. An answer is a value, or a list of the selected values."""

    place: str
    item: Any
    annotator: Any
    answers: Mapping[str, Any] = field(default_factory=dict)
    reason: str | None = None  # why it is not a vote
    gold: Mapping[str, Any] = field(default_factory=dict)
    time: Any = None  # sorts an annotator's repeated answers


def is_true(flag: Any) -> bool:
    return str(flag).strip().lower() in ("true", "1", "1.0", "yes")


def decoded(cell: Any, place: str) -> Any:
    """A cell that holds a JSON list or object, as that. Any other stays as it is."""
    is_json = isinstance(cell, str) and re.match(r'\s*(\[\s*["{\[\]]|\[[\d\s,]+\]|\{\s*["}])', cell)
    return parse_json(cell, place) if is_json else cell


def decoded_answer(cell: Any) -> Any:
    """As `decoded`, for a cell that a worker may have typed: what only looks like JSON stays text."""
    try:
        return decoded(cell, "")
    except InputError:
        return cell


def file_as_annotator(source: Source, collector: VoteCollector) -> str:
    if (key := f"annotator of {source.name}") not in collector.memory:
        collector.memory[key] = annotator_of_file(source.stem, collector)
    return source.stem


def split_selection(cell: Any, separator: str, collector: VoteCollector) -> Any:
    """A cell of values joined by `separator`, unless it is a declared class that happens to contain one."""
    if not isinstance(cell, str) or cell.strip() in (collector.options.classes or ()):
        return cell
    parts = [part.strip() for part in cell.split(separator) if part.strip()]
    return parts if len(parts) > 1 else cell


def chosen_field(record: Mapping[str, Any], wanted: str, option: str) -> Any:
    return record[named_column(list(record), wanted, option)]


def varying_within_items(rows: Sequence[Mapping[str, Any]], item: str, names: Iterable[str]) -> list[str]:
    """Where answers and the task's own data look alike, only answers differ between an item's rows."""

    def varies(name: str) -> bool:
        first: dict[Any, Any] = {}
        return any(first.setdefault(row[item], row.get(name)) != row.get(name) for row in rows)

    return [name for name in names if varies(name)]


def _selected(answer: Any) -> list[Any]:
    values = answer if isinstance(answer, list) else [answer]
    kept = [value for value in values if value is not None and not (isinstance(value, str) and not value.strip())]
    return [NOT_A_CLASS if isinstance(value, list | dict) else value for value in kept]


def find_question(questions: Iterable[str], wanted: str) -> str | None:
    names = list(questions)
    if wanted in names:
        return wanted
    alike = [name for name in names if plain(_DECORATION.sub("", name)) == plain(_DECORATION.sub("", wanted))]
    return alike[0] if len(alike) == 1 else None


def _choose_question(responses: Sequence[Response], wanted: str | None) -> tuple[str, str | None]:
    """The question, and the one option of it to read as yes or no, if the user wrote QUESTION=OPTION."""
    has_classes: dict[str, bool] = {}
    for response in responses:
        for name, answer in response.answers.items():
            if not has_classes.get(name) and (values := _selected(answer)):
                has_classes[name] = NOT_A_CLASS not in values
    questions = [name for name, usable in has_classes.items() if usable]
    if not questions:
        others = f" The answers to {listed(has_classes)} are spans, drawings or the like." if has_classes else ""
        raise InputError(f"it has no answer that is a class.{others} Export a classification task with its answers.")
    if wanted is None:
        if len(questions) > 1:
            raise InputError(f"it has several questions: {listed(questions, 40)}. Choose one with --label.")
        return questions[0], None
    name, _, option = wanted.partition("=")
    if (question := find_question(questions, wanted)) is not None:
        return question, None
    if option and (question := find_question(questions, name)) is not None:
        return question, option
    raise InputError(f"no answer to {quoted(wanted)} is a class. Give --label one of {listed(questions, 40)}.")


def _labels(answer: Any, option: str | None) -> list[Any]:
    values = [value if value is NOT_A_CLASS else text_of(value) for value in _selected(answer)]
    return (
        values
        if option is None or answer is None
        else ["yes" if option.strip() in (str(value).strip() for value in values) else "no"]
    )


def _vote(response: Response, question: str, option: str | None) -> str | None:
    labels = _labels(response.answers.get(question), option)
    if NOT_A_CLASS in labels:
        raise InputError(f"{response.place} answers {quoted(question)} with something other than a class. Remove it.")
    if len(labels) > 1:
        raise InputError(
            f"{response.place} selects several labels for {quoted(question)}: {listed(labels)}. A vote is one label. "
            f"Aggregate each option as yes or no, with --label {quoted(f'{question}={labels[0]}')}."
        )
    return labels[0] if labels else None


def _text(value: Any) -> str | None:
    return None if value is None else text_of(value)


def _in_time_order(responses: list[Response]) -> list[Response]:
    """Item by item, the earliest first. Responses without a time come before those with one, in the file's order."""
    first = {item: rank for rank, item in enumerate(dict.fromkeys(_text(response.item) for response in responses))}

    def moment(time: Any) -> tuple[int, Any]:
        return (2, time) if isinstance(time, str) else (1, time) if isinstance(time, int | float) else (0, 0)

    return sorted(responses, key=lambda one: (first[_text(one.item)], moment(None if one.reason else one.time)))


def submit(responses: list[Response], collector: VoteCollector, source: str) -> None:
    """Choose the question, across all files at once, and add its votes and gold."""
    with located(source):
        question, option = _choose_question(responses, collector.options.columns.label)
    if option is not None and not any(_labels(one.answers.get(question), option) == ["yes"] for one in responses):
        raise InputError(f"{source}: nobody selected {quoted(option)} for {quoted(question)}. Check its spelling.")
    collector.where = f"the answer to {quoted(question)}"
    collector.note(f"The question is {quoted(question)}.")
    rows = [
        (
            _text(one.item),
            _text(one.annotator),
            _vote(one, question, option) if one.reason is None else None,
            one.reason,
            one.place,
        )
        for one in _in_time_order(responses)
    ]
    collector.add(pl.DataFrame(rows, schema=dict.fromkeys([*ROLES, REASON, ROW], pl.String), orient="row"), "")
    gold = [
        (_text(one.item), label)
        for one in responses
        for label in _labels(one.gold.get(question), option)
        if label is not NOT_A_CLASS
    ]
    collector.add_gold(*pl.DataFrame(gold, schema=dict.fromkeys(["item", "label"], pl.String), orient="row"))
