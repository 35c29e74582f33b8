"""What the platforms have in common: responses with answers to several questions, of which one is chosen."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import polars as pl

from crowdvote._coding.ids import text_of
from crowdvote._core.errors import InputError, counted, listed, located, quoted, warn
from crowdvote._io.collector import NO_ROW, REASON, VoteCollector
from crowdvote._io.plain import annotator_of_file
from crowdvote._io.platforms.question_choice import NotAClass, choose_question, selected
from crowdvote._io.platforms.tick_boxes import Form, answers_of_boxes
from crowdvote._io.records import parse_json
from crowdvote._io.sheet import ROW
from crowdvote._io.source import Source
from crowdvote._tables.columns import ROLES, named_column

NOT_A_CLASS = NotAClass()  # an answer that is a span, a drawing or the like
FILE_AS_ANNOTATOR = "@file"
_Option = set[str]  # its spellings
_FEW_BLANKS = 0.1  # of responses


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
    boxes: Form = field(default_factory=dict)  # become answers once all files are read
    parts: Sequence["Response"] = ()  # the work on each piece of the item, such as the images of a list
    blank_is_unticked: bool = False  # the platform writes nothing for a question with nothing ticked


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


def with_boxes_read(responses: list[Response], wanted: str | None) -> list[Response]:
    if not any(one.boxes for one in responses):
        return responses
    ticked = answers_of_boxes([one.boxes for one in responses], wanted)
    return [replace(one, answers={**one.answers, **own}, boxes={}) for one, own in zip(responses, ticked, strict=True)]


def _about(responses: list[Response], question: str) -> list[Response]:
    """The responses themselves, or their parts if the question is asked of each part."""
    if not any(question in part.answers for one in responses for part in one.parts):
        return responses
    return [part for one in responses if one.reason != NO_ROW for part in one.parts or [replace(one, item=None)]]


def _answer(response: Response, question: str) -> Any:
    answer = response.answers.get(question)
    return [] if answer is None and response.blank_is_unticked else answer


def _labels(answer: Any, option: _Option | None) -> list[Any]:
    values = [value if isinstance(value, NotAClass) else text_of(value) for value in selected(answer)]
    if option is None or answer is None or any(isinstance(value, NotAClass) for value in values):
        return values
    return ["no" if option.isdisjoint(values) else "yes"]


def _spellings(option: str, responses: list[Response], question: str, keep_case: bool) -> _Option:
    """How the answers write an option. Spellings that would be merged into one class are one option."""

    def key(text: str) -> str:
        return normalize("NFC", text if keep_case else text.lower()).strip()

    answers = [one.answers.get(question) for one in responses]
    labels = {label for answer in answers for label in _labels(answer, None) if isinstance(label, str)}
    if key(option) not in map(key, labels):
        raise InputError(f"nobody selected {quoted(option)} for {quoted(question)}. Check its spelling.")
    labels |= {label for one in responses for label in _labels(one.gold.get(question), None) if isinstance(label, str)}
    return {label for label in labels if key(label) == key(option)}


def _one_option(responses: list[Response], question: str) -> str | None:
    """The flag that reads, as yes or no, the commonest option that some left unticked."""
    answers = [answer for one in responses if one.reason is None and (answer := _answer(one, question)) is not None]
    ticks = Counter(label for answer in answers for label in dict.fromkeys(_labels(answer, None)))
    options = (label for label, count in ticks.most_common() if isinstance(label, str) and count < len(answers))
    return next((f"--label {f'{question}={option}'!r}" for option in options), None)


def _vote(response: Response, question: str, option: _Option | None, responses: list[Response]) -> str | None:
    labels = _labels(_answer(response, question), option)
    if other := next((label for label in labels if isinstance(label, NotAClass)), None):
        raise InputError(
            f"{response.place} answers {quoted(question)} with something other than a class: {other.kind}. Remove it."
        )
    if len(labels) > 1:
        flag = _one_option(responses, question)
        raise InputError(
            f"{response.place} selects several labels for {quoted(question)}: {listed(labels)}. A vote is one label. "
            + (
                f"Aggregate each option as yes or no, with {flag}."
                if flag
                else "Every answer holds the same ones, as in a ranking, so there is nothing to aggregate."
            )
        )
    return labels[0] if labels else None


def _tell_of_blanks(responses: list[Response], question: str, option: _Option | None, collector: VoteCollector) -> None:
    """A blank can be a "no" or a question that was passed over, so say which it was taken for."""
    given = [one for one in responses if one.reason is None]
    blanks = [one for one in given if not selected(one.answers.get(question))]
    unticked = sum(_answer(one, question) is not None for one in blanks)
    if option is not None:
        if unticked:
            collector.note(f"Counted {counted(unticked, 'response')} with nothing ticked as no.")
        if unticked < len(blanks):
            collector.note(f"Left out {counted(len(blanks) - unticked, 'response')} with no answer, which is not a no.")
    elif unticked:
        classes = {label for one in given for label in _labels(one.answers.get(question), None)}
        are_many = sum(one.answers.get(question) == [] for one in blanks) > _FEW_BLANKS * len(given)
        if (len(classes) == 1 or are_many) and (flag := _one_option(given, question)):
            warn(
                f"Left out {counted(unticked, 'response')} with nothing ticked for {quoted(question)}. "
                f"If that means no, read each option as yes or no, with {flag}."
            )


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
    wanted = collector.options.columns.label
    responses = with_boxes_read(responses, wanted)
    with located(source):
        question, named = choose_question((part.answers for one in responses for part in (one, *one.parts)), wanted)
        responses = _about(responses, question)
        option = None if named is None else _spellings(named, responses, question, collector.options.keep_case)
    collector.where = f"the answer to {quoted(question)}"
    collector.note(f"The question is {quoted(question)}.")
    rows = [
        (
            _text(one.item),
            _text(one.annotator),
            _vote(one, question, option, responses) if one.reason is None else None,
            one.reason,
            one.place,
        )
        for one in _in_time_order(responses)
    ]
    _tell_of_blanks(responses, question, option, collector)
    collector.add(pl.DataFrame(rows, schema=dict.fromkeys([*ROLES, REASON, ROW], pl.String), orient="row"), "")
    gold = [
        (_text(one.item), label)
        for one in responses
        for label in _labels(one.gold.get(question), option)
        if not isinstance(label, NotAClass)
    ]
    collector.add_gold(*pl.DataFrame(gold, schema=dict.fromkeys(["item", "label"], pl.String), orient="row"))
