"""Spans and boxes as a platform's module yields them, before their offsets are checked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from crowdvote._core.coding.ids import text_of
from crowdvote._read.platforms.response import NotAClass
from crowdvote._votes.tables.options import VoteKind

SPANS: VoteKind = "spans"
BOXES: VoteKind = "boxes"
NO_OFFSETS, NO_BOX = "span without offsets", "polygon or other shape"
UNNAMED = "object"  # the label from a tool that has none


class Mark(NamedTuple):
    shape: VoteKind | None  # None if it cannot be read, and then the label says why
    label: str
    place: tuple[Any, ...] = ()  # start and end, or x, y, width and height in pixels
    quote: str | None = None  # the marked text


@dataclass(frozen=True)
class Marked(NotAClass):
    """One annotator's marks on one item."""

    marks: tuple[Mark, ...] = ()
    size: tuple[Any, Any] = (None, None)  # of the image
    on: str | None = None  # the field of the item's data that probably holds the text or image
    counts_utf16: bool = False  # as JavaScript does, where Python counts code points


def marked(marks: Iterable[Mark], width: Any = None, height: Any = None, **more: Any) -> Marked:
    return Marked(marks=tuple(marks), size=(width, height), **more)


def unreadable(why: str) -> Mark:
    return Mark(None, why)


def _name(label: Any) -> str:
    return UNNAMED if label is None or label == "" else text_of(label)


def span(start: Any, end: Any, label: Any, quote: Any = None) -> Mark:
    if not all(type(offset) in (int, float) and offset % 1 == 0 for offset in (start, end)):
        return unreadable(NO_OFFSETS)
    if not 0 <= start < end:
        return unreadable("empty or reversed span")
    return Mark(SPANS, _name(label), (int(start), int(end)), quote if isinstance(quote, str) and quote else None)


def box(x: Any, y: Any, width: Any, height: Any, label: Any, rotation: Any = None) -> Mark:
    if None in (x, y, width, height):
        return unreadable(NO_BOX)
    if float(rotation or 0) % 360:
        return unreadable("rotated box")
    place = tuple(round(float(number), 6) for number in (x, y, width, height))
    if not all(map(math.isfinite, place)) or min(place[2:]) <= 0:
        return unreadable("empty or reversed box")
    return Mark(BOXES, _name(label), place)
