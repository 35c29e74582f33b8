"""Telling typed answers from chosen ones, in exports that do not say which a question takes."""

import re
from collections.abc import Hashable, Iterable, Mapping

_INVITES_TEXT = re.compile(
    r"(?<![a-z])(comments?|feedback|notes?|remarks?|explanation|rationale|justification|reasons?|why)(?![a-z])", re.I
)
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?\s*", re.I)
_MANY_VALUES = 20
_LONG = 30  # characters, for scripts without spaces


def _is_prose(value: str) -> bool:
    return value.count(" ") >= 2 or len(value) > _LONG


def is_free_text(question: str, answers: Iterable[tuple[Iterable[Hashable], str, int]], responses: int) -> bool:
    """Whether most values are one writer's alone, with another sign of typing.

    An answer is its writers (two stand for any more), a value and its uses.
    Writers are counted rather than uses, as some paste the same comment under every task.
    """
    writers: dict[str, set[Hashable]] = {}
    uses: dict[str, int] = {}
    for who, written, times in answers:
        value = written.strip().lower()
        writers.setdefault(value, set()).update(who)
        uses[value] = uses.get(value, 0) + times
    own = [value for value, people in writers.items() if len(people) == 1]
    if 2 * len(own) <= len(writers) or all(map(_NUMBER.fullmatch, writers)):
        return False
    return _seems_typed(question, own, uses, responses)


def _seems_typed(question: str, own: list[str], uses: Mapping[str, int], responses: int) -> bool:
    total = sum(uses.values())
    is_mostly_own = 2 * sum(map(uses.__getitem__, own)) > total
    is_prose = 2 * sum(map(_is_prose, own)) >= len(own)
    if _INVITES_TEXT.search(question):
        return is_mostly_own or is_prose or 2 * total <= responses
    is_varied = len(own) > _MANY_VALUES
    return (is_prose and is_varied) or (is_mostly_own and (is_prose or is_varied))
