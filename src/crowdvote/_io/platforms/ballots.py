"""One question's votes and gold, from the responses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import text_of
from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._io.collector import NO_ROW, REASON
from crowdvote._io.platforms.common import Response
from crowdvote._io.platforms.question_choice import NotAClass, selected
from crowdvote._io.platforms.timing import Timing
from crowdvote._io.sheet import ROW
from crowdvote._tables.columns import ROLES
from crowdvote._votes.job import NO, YES
from crowdvote._votes.times import Stamps

Option = set[str]  # its spellings
FEW_BLANKS = 0.1  # of responses


def about(responses: list[Response], question: str) -> list[Response]:
    """The responses themselves, or their parts if the question is asked of each part."""
    if not any(question in part.answers for one in responses for part in one.parts):
        return responses
    return [part for one in responses if one.reason != NO_ROW for part in one.parts or [replace(one, item=None)]]


def answer_to(response: Response, question: str) -> Any:
    answer = response.answers.get(question)
    return [] if answer is None and response.blank_is_unticked else answer


def labels_of(answer: Any, option: Option | None = None) -> list[Any]:
    values = [value if isinstance(value, NotAClass) else text_of(value) for value in selected(answer)]
    if option is None or answer is None or any(isinstance(value, NotAClass) for value in values):
        return values
    return [NO if option.isdisjoint(values) else YES]


def _one_option(responses: list[Response], question: str) -> str | None:
    """The flag that reads, as yes or no, the commonest option that some left unticked."""
    answers = [answer for one in responses if one.reason is None and (answer := answer_to(one, question)) is not None]
    ticks = Counter(label for answer in answers for label in dict.fromkeys(labels_of(answer)))
    options = (label for label, count in ticks.most_common() if isinstance(label, str) and count < len(answers))
    return next((f"--label {f'{question}={option}'!r}" for option in options), None)


def require_classes_only(labels: list[Any], response: Response, question: str) -> None:
    if other := next((label for label in labels if isinstance(label, NotAClass)), None):
        raise InputError(
            f"{response.place} answers {quoted(question)} with something other than a class: {other.kind}. Remove it."
        )


def _vote(response: Response, question: str, option: Option | None, responses: list[Response]) -> str | None:
    labels = labels_of(answer_to(response, question), option)
    require_classes_only(labels, response, question)
    if len(labels) > 1:
        flag = _one_option(responses, question)
        raise InputError(
            f"{response.place} selects several labels for {quoted(question)}: {listed(labels)}. A vote is one label. "
            + (
                f"Aggregate every option as yes or no with --all-questions or --multiple, or one of them with {flag}."
                if flag
                else "Every answer holds the same ones, as in a ranking, so there is nothing to aggregate."
            )
        )
    return labels[0] if labels else None


def tell_of_blanks(responses: list[Response], question: str, as_options: bool, where: str = "") -> list[str]:
    """A blank can be a "no" or a question that was passed over, so give notes that say which it was taken for."""
    given = [one for one in responses if one.reason is None]
    blanks = [one for one in given if not selected(one.answers.get(question))]
    unticked = sum(answer_to(one, question) is not None for one in blanks)
    notes = []
    if as_options:
        if unticked:
            notes.append(f"Counted {counted(unticked, 'response')} with nothing ticked{where} as no.")
        if unanswered := len(blanks) - unticked:
            notes.append(f"Left out {counted(unanswered, 'response')} with no answer{where}, which is not a no.")
    elif unticked:
        classes = {label for one in given for label in labels_of(one.answers.get(question))}
        are_many = sum(one.answers.get(question) == [] for one in blanks) > FEW_BLANKS * len(given)
        if (len(classes) == 1 or are_many) and (flag := _one_option(given, question)):
            warn(
                f"Left out {counted(unticked, 'response')} with nothing ticked for {quoted(question)}. "
                f"If that means no, read each option as yes or no, with {flag}."
            )
        elif where:
            notes.append(f"Nobody chose two answers{where}, so {counted(unticked, 'blank')} counted as passed over.")
    return notes


def id_text(value: Any) -> str | None:
    return None if value is None else text_of(value)


def in_time_order(responses: list[Response]) -> list[Response]:
    """Item by item, the earliest first. Responses without a time come before those with one, in the file's order."""
    first = {item: rank for rank, item in enumerate(dict.fromkeys(id_text(response.item) for response in responses))}

    def moment(time: Any) -> tuple[int, Any]:
        return (2, time) if isinstance(time, str) else (1, time) if isinstance(time, int | float) else (0, 0)

    return sorted(responses, key=lambda one: (first[id_text(one.item)], moment(None if one.reason else one.time)))


def vote_rows(responses: list[Response], labels: Sequence[str | None]) -> pl.DataFrame:
    """As the collector takes them."""
    rows = [
        (id_text(one.item), id_text(one.annotator), label, one.reason, one.place)
        for one, label in zip(responses, labels, strict=True)
    ]
    return pl.DataFrame(rows, schema=dict.fromkeys([*ROLES, REASON, ROW], pl.String), orient="row")


def stamps_of(responses: list[Response]) -> Stamps:
    timings = [Timing() if one.reason is not None else one.timing or Timing(one.time) for one in responses]
    cells = {
        role: pl.Series([None if own[place] is None else str(own[place]) for own in timings], dtype=pl.String)
        for place, role in enumerate(Timing._fields[:3])
        if any(own[place] is not None for own in timings)
    }
    return Stamps(0, cells, items=np.array([own.items for own in timings], np.int32))


def votes_on(responses: list[Response], question: str, option: Option | None) -> tuple[pl.DataFrame, Stamps]:
    ordered = in_time_order(responses)
    labels = [_vote(one, question, option, responses) if one.reason is None else None for one in ordered]
    return vote_rows(ordered, labels), stamps_of(ordered)


def gold_on(responses: list[Response], question: str, option: Option | None) -> tuple[pl.Series, pl.Series]:
    """The items and their labels."""
    gold = [
        (id_text(one.item), label)
        for one in responses
        if one.gold
        for label in labels_of(one.gold.get(question), option)
        if not isinstance(label, NotAClass)
    ]
    table = pl.DataFrame(gold, schema=dict.fromkeys(["item", "label"], pl.String), orient="row")
    return table["item"], table["label"]
