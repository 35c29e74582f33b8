"""From what a tool counts in a text to its code points."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from crowdvote._read.platforms.marks import Mark

_UNEVEN = re.compile("[\U00010000-\U0010ffff]|\r\n")
_BLANK = re.compile(r"\s|\\[nr]")  # Label Studio escapes the line ends in a quote


class Unit(NamedTuple):
    is_utf16: bool  # most emoji count twice
    joins_crlf: bool = False  # a Windows line end counts once, as it does on a web page

    def __str__(self) -> str:
        return ("UTF-16 units" if self.is_utf16 else "code points") + ", with CR LF as one" * self.joins_crlf


UNITS = [Unit(*flags) for flags in product((False, True), repeat=2)]


@lru_cache(maxsize=16)
def _uneven(text: str) -> list[tuple[int, bool]]:
    return [(found.start(), found[0] == "\r\n") for found in _UNEVEN.finditer(text)]


def _position(offset: int, text: str, unit: Unit) -> int:
    for start, is_crlf in _uneven(text):
        if start >= offset:
            break
        offset += unit.joins_crlf if is_crlf else -unit.is_utf16
    return offset


def _edges(mark: Mark, text: str, unit: Unit) -> tuple[int, int]:
    return _position(mark.place[0], text, unit), _position(mark.place[1], text, unit)


def _fits(mark: Mark, text: str, start: int, end: int) -> bool:
    if not start < end <= len(text):
        return False
    return mark.quote in (None, text[start:end]) or _BLANK.sub("", mark.quote or "") == _BLANK.sub("", text[start:end])


def _is_whole_words(text: str, start: int, end: int) -> bool:
    cuts_a_word = any(0 < at < len(text) and text[at - 1 : at + 1].isalnum() for at in (start, end))
    return not cuts_a_word and not text[start].isspace()


def is_plausible(mark: Mark, text: str, unit: Unit) -> bool:
    """Whether the span then covers its quote, or without one, whole words."""
    edges = _edges(mark, text, unit)
    return _fits(mark, text, *edges) and bool(mark.quote or _is_whole_words(text, *edges))


def likeliest_unit(spans: Iterable[tuple[Mark, str]], usual: Unit) -> Unit | None:
    """The unit in which the most spans are plausible. None if it makes no difference."""
    doubtful = [(mark, text) for mark, text in spans if _uneven(text)]
    units = sorted(UNITS, key=lambda unit: (unit.is_utf16 != usual.is_utf16, unit.joins_crlf))
    return max(units, key=lambda unit: sum(is_plausible(*one, unit) for one in doubtful)) if doubtful else None


def in_code_points(mark: Mark, text: str, unit: Unit) -> tuple[int, int] | None:
    """None if it does not fit the text. A quote settles the unit, since a project can outlive a version of its tool."""
    readings = (_edges(mark, text, one) for one in (unit, *(UNITS if mark.quote else ())))
    return next((edges for edges in readings if _fits(mark, text, *edges)), None)
