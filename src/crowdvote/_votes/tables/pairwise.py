"""A table with a row per comparison of two items: which column is what, and which words name a side or a tie."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from crowdvote._core.errors import InputError, OptionError, listed, with_flags
from crowdvote._votes.tables.columns import (
    find_column,
    matching,
    named_column,
    named_columns,
    plain,
    role_of,
    words_of,
)
from crowdvote._votes.tables.options import ReadOptions

RIGHT, TIE, LEFT, UNKNOWN = 0, 1, 2, -1  # twice the left item's share of the win

_THINGS = ("model", "system", "item", "player", "team", "option", "candidate", "response", "answer", "output", "image")
_MARKS = (("left", "right"), ("a", "b"), ("1", "2"), ("first", "second"), ("home", "away"))
_TIES = {"tie", "tied", "draw", "equal", "same", "both", "neither", "=", "tiebothbad", "bothbad", "bothgood"}
_WINNERS = ("winner", "preferred", "preference", "outcome", "result")


def _spellings(mark: str) -> list[str]:
    """A side's usual headers, surest first: the name of a model before the text of its answer."""
    forms = ("{0}{1}", "{1}{0}", "{0}{1}id", "{1}{0}id", "{0}id{1}", "{0}{1}name")
    named = [form.format(thing, mark) for thing in _THINGS for form in forms]
    return [mark, f"{mark}id", *named] if len(mark) > 1 else [*named, f"id{mark}", mark]


_HEADERS = [
    pair
    for _, pair in sorted(
        (place, pair) for marks in _MARKS for place, pair in enumerate(zip(*map(_spellings, marks), strict=True))
    )
    if pair != ("1", "2")
]
_WINNER_FIRST = ("winner", "loser")
_ANSWER = re.compile(r"answer\.|output:|golden:", re.I)  # in MTurk's and Toloka's headers


@dataclass(frozen=True)
class PairColumns:
    left: str
    right: str
    labels: list[tuple[str, ...]]  # for each question one column, or ticks for the left, the right and perhaps a tie
    annotator: str | None = None
    item: tuple[str, ...] = ()
    question: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        every = (self.left, self.right, *chain(*self.labels), self.annotator, *self.item, self.question)
        return [name for name in dict.fromkeys(every) if name is not None]


def _sides(names: Sequence[str]) -> tuple[str, str] | None:
    by_spelling = {plain(name): name for name in reversed(names)}
    usual = (pair for pair in (*_HEADERS, _WINNER_FIRST) if by_spelling.keys() >= set(pair))
    return next(((by_spelling[one], by_spelling[other]) for one, other in usual), None)


def _label(names: Sequence[str], left: str, right: str) -> tuple[str, ...]:
    by_spelling = {plain(name): name for name in names}
    if (plain(left), plain(right)) == _WINNER_FIRST:
        return (left,)
    if "winner" in by_spelling:
        return (by_spelling["winner"],)
    ticks = [by_spelling.get(f"winner{plain(name)}") for name in (left, right, "tie")]
    if all(ticks[:2]):
        return tuple(filter(None, ticks))
    found = find_column(names, "label") or next((by_spelling[name] for name in _WINNERS if name in by_spelling), None)
    return () if found is None else (found,)


def _named(names: Sequence[str], wanted: object, flag: str) -> str:
    try:
        return named_column(names, str(wanted), flag)
    except InputError as error:
        raise InputError(with_flags(error), code="no-column") from None


def find_pair_columns(names: Sequence[str], options: ReadOptions) -> PairColumns:
    if options.duplicates not in (None, "keep") and options.item is None:
        raise OptionError("--duplicates needs --item, the column that says what the two were compared on.")
    by_file = options.by_source and options.annotator not in names
    wanted = {
        "left": options.left,
        "right": options.right,
        "annotator": None if by_file else options.annotator,
        "question": options.question,
    }
    taken = {role: _named(names, name, f"--{role}") for role, name in wanted.items() if name is not None}
    labelled = [name for pattern in options.labels for name in matching(names, pattern) or [pattern]]
    asked = [_named(names, name, "--label") for name in (options.label, *labelled) if name is not None]
    item = () if options.item is None else tuple(named_columns(names, options.item, "--item"))
    others = [*taken.values(), *item]
    if len(set(others)) < len(others):
        raise InputError("two options name the same column. Give each its own.")
    free = [name for name in names if name not in (*others, *asked)]
    if (sides := (taken["left"], taken["right"]) if "left" in taken else _sides(free)) is None:
        raise InputError(
            f"the header has no columns for the two items compared, only {listed(names, 40)}. "
            "Name them with --left and --right.",
            code="no-column",
        )
    twins = [name for name in free if name not in sides and plain(name) in map(plain, sides)]
    if twins and "left" not in taken:
        raise InputError(f"the header is ambiguous: {listed(twins)} repeats a side. Choose with --left and --right.")
    free = [name for name in free if name not in sides]
    annotator = None if by_file else taken.get("annotator") or find_column(free, "annotator")
    if options.all_questions and not asked:
        asked = [name for name in free if name != annotator]
    labels: list[tuple[str, ...]] = [(name,) for name in asked]
    if not all(labels := labels or [_label(free, *sides)]):
        raise InputError(f"the header has no column for the winner, only {listed(names, 40)}. Name it with --label.")
    notes = []
    if annotator is not None and "annotator" not in taken and plain(annotator) != "annotator":
        notes.append(f"Took {listed([annotator])} as the annotator.")
    if not item and (prompts := [name for name in free if role_of(name) == "item" and plain(name) != "id"]):
        notes.append(f"If {listed(prompts[:1])} says what was judged, pass it as --item: the intervals allow for that.")
    return PairColumns(*sides, labels, annotator, item, taken.get("question"), tuple(notes))


def field_name(name: str) -> str:
    """Without what a platform puts in front, as in data.left, Input.left, INPUT:left or _data_left."""
    return re.split(r"[.:]|__|^_data_", name)[-1]


def find_pair_fields(names: Sequence[str]) -> tuple[str, str]:
    """The two things compared, among the fields of an export's tasks."""
    fields = [name for name in names if not _ANSWER.match(name)]
    if sides := _sides([name for name in map(field_name, fields) if plain(name) not in _WINNER_FIRST]):
        return sides
    raise InputError(
        f"its tasks have no fields for the two items compared, only {listed(fields, 40)}. "
        "Name them with --left and --right.",
        code="no-column",
    )


def winner_column(names: Sequence[str], left: str, right: str) -> str | None:
    """The column that has a usual name for the winner."""
    found = _label([name for name in names if name not in (left, right)], left, right)
    return found[0] if len(found) == 1 else None


def compared_columns(names: Sequence[str]) -> tuple[str, str] | None:
    """The two sides, if the table also says which won."""
    sides = _sides(names)
    return sides if sides and _label([name for name in names if name not in sides], *sides) else None


def require_not_pairwise(names: Sequence[str]) -> None:
    """Of a table for which nobody named an item column."""
    if not any(role_of(name) == "item" for name in names) and (sides := compared_columns(names)):
        raise InputError(
            f"each row compares two items ({listed(sides)}), and there is no item column. To rank them, use "
            "`crowdvote rank` (in Python, crowdvote.rank). To label each pair, name its columns with --item A,B."
        )


def _as_word(label: str) -> str:
    return re.sub(r"[\s_()\[\]]+|(?<=\w)-", "", label.casefold())


def meanings(labels: Sequence[str], left: str, right: str) -> list[int]:
    """What each label says as a word, in a table whose sides have these headers."""
    words = dict.fromkeys(_TIES, TIE)
    ends = [{*words_of(name)[:1], *words_of(name)[-1:]} for name in (left, right)]
    for one, other in _MARKS:
        is_swapped = other in ends[0] and one in ends[1]
        if one.isdigit() and not (is_swapped or (one in ends[0] and other in ends[1])):
            continue  # elsewhere 1 may mean either side
        for mark, side in zip((one, other), (RIGHT, LEFT) if is_swapped else (LEFT, RIGHT), strict=True):
            words |= dict.fromkeys([mark, *_spellings(mark)], side)
    words |= {_as_word(name): side for name, side in ((left, LEFT), (right, RIGHT)) if not name.isdigit()}
    return [words.get(_as_word(label), UNKNOWN) for label in labels]
