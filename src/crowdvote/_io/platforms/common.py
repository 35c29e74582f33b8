"""What the platforms' readers have in common: the response that they give, and ways to read its cells."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crowdvote._core.errors import InputError
from crowdvote._io.collector import VoteCollector
from crowdvote._io.plain import annotator_of_file
from crowdvote._io.platforms.question_choice import NotAClass
from crowdvote._io.platforms.tick_boxes import Boxes
from crowdvote._io.records import parse_json
from crowdvote._io.source import Source
from crowdvote._tables.columns import named_column

NOT_A_CLASS = NotAClass()  # an answer that is a span, a drawing or the like
FILE_AS_ANNOTATOR = "@file"


class Chosen(list[Any]):
    """An answer that the export marks as picked from a menu, so it is no free text however long or rare."""


class Ticks(Chosen):
    """An answer to a question that the export marks as a multiple selection, however few are ticked."""


class Timing(NamedTuple):
    """When a response was given and how long it took, as the export writes them."""

    moment: Any = None
    started: Any = None
    length: Any = None  # in seconds
    items: int = 1  # on the page that these times are about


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
    boxes: Boxes = field(default_factory=dict)  # become answers once all files are read
    parts: Sequence["Response"] = ()  # the work on each piece of the item, such as the images of a list
    blank_is_unticked: bool = False  # the platform writes nothing for a question with nothing ticked
    data: Mapping[str, Any] | None = None  # the item's own fields, if the user asks for any
    only_for: Collection[str] | None = None  # its questions, if the export's others are about other items
    like_data: Collection[str] = ()  # among the answers, the columns that seem to be the task's data
    timing: Timing | None = None  # if there is more to it than `time`


def named_questions(collector: VoteCollector) -> tuple[str, ...]:
    """What --label names, once or several times."""
    label = collector.options.label
    return collector.options.labels if label is None else (label,)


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
