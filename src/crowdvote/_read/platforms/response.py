"""What a platform's module yields: responses with raw answers, marked with their kind where the export says it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crowdvote._core.errors import InputError
from crowdvote._read.records import parse_json
from crowdvote._votes.tables.cells import split_cell
from crowdvote._votes.tables.columns import named_column, plain
from crowdvote._votes.tables.options import ReadOptions

TickBox = tuple[str, str]  # its name and its value
TickBoxes = Mapping[TickBox, Any]  # true or false, perhaps as text
_DECORATION = re.compile(r"^(answer\.|output:)|\.(labels?|responses)$", re.I)


@dataclass(frozen=True)
class NotAClass:
    """Stands for an answer that cannot be a vote, and says why."""

    kind: str = "spans, drawings or the like"
    remedy: str | None = None  # if another export would hold classes


NOT_A_CLASS = NotAClass()
RANKING = NotAClass("rankings")
FREE_TEXT = NotAClass("free text")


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
    boxes: TickBoxes = field(default_factory=dict)  # become answers once all files are read
    parts: Sequence["Response"] = ()  # the work on each piece of the item, such as the images of a list
    blank_is_unticked: bool = False  # the platform writes nothing for a question with nothing ticked
    data: Mapping[str, Any] | None = None  # the item's own fields, if the user asks for any
    only_for: Collection[str] | None = None  # its questions, if the export's others are about other items
    like_data: Collection[str] = ()  # among the answers, the columns that seem to be the task's data
    timing: Timing | None = None  # if there is more to it than `time`
    soft: Mapping[str, float] | None = None  # the probability of each label, where it answers one question


def find_question(questions: Iterable[str], wanted: str) -> str | None:
    names = list(questions)
    if wanted in names:
        return wanted
    names = [name for name in names if name.count("=") == wanted.count("=")]  # q=1 is not a spelling of q1
    alike = [name for name in names if plain(_DECORATION.sub("", name)) == plain(_DECORATION.sub("", wanted))]
    return alike[0] if len(alike) == 1 else None


def find_asked(questions: Iterable[str], wanted: str | None) -> tuple[str | None, str | None]:
    """The question that --label names, and the option if it is QUESTION=OPTION. Either may hold an equals sign."""
    names, text = list(questions), wanted or ""
    readings = [(text, None), *((text[: sign.start()], text[sign.end() :]) for sign in re.finditer("=(?=.)", text))]
    found = ((find_question(names, name), option) for name, option in readings if name)
    return next(((question, option) for question, option in found if question is not None), (None, None))


def is_named(question: str, wanted: Iterable[str]) -> bool:
    return any(find_asked([question], name)[0] is not None for name in wanted)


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


def split_selection(cell: Any, separator: str, options: ReadOptions) -> Any:
    """A list if the platform joined several values with `separator`, or else the cell as it is."""
    parts = split_cell(cell, separator, options.classes or ()) if isinstance(cell, str) else []
    return parts if len(parts) > 1 else cell


def chosen_field(record: Mapping[str, Any], wanted: str, option: str) -> Any:
    return record[named_column(list(record), wanted, option)]
