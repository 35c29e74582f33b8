"""Recognising the item, annotator and label columns by their names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from crowdvote._core.errors import InputError, listed, quoted


def _with_id(words: str) -> set[str]:
    return {word + ending for word in words.split() for ending in ("", "id", "name")}


_THINGS = "question example instance unit sample subject document doc image img sentence record object file"
_PEOPLE = "annotator worker rater coder labeler labeller judge voter observer contributor"

# Each role's names, surest first. Two columns of the same rank are a question for the user.
_NAMES: dict[str, list[set[str]]] = {
    "item": [
        _with_id("item task"),
        {thing + "id" for thing in f"{_THINGS} text tweet post case prompt".split()},
        {"id", "uid", "uuid"},
        _with_id(_THINGS) | {"text", "url", "prompt"},
    ],
    "annotator": [_with_id(_PEOPLE), _with_id("user reviewer model grader assessor participant expert llm")],
    "label": [
        {"label", "answer", "rating", "vote"},
        {"labels", "response", "class", "category", "annotation", "choice", "judgment", "judgement"},
        {"verdict", "decision", "prediction", "tag", "grade", "score", "value"},
    ],
    "gold": [
        {"gold", "goldlabel", "goldanswer", "goldstandard", "truth", "groundtruth", "truelabel"},
        {"trueclass", "correctlabel", "correctanswer", "expected", "expectedlabel"},
    ],
}

_BOOKKEEPING = {
    "year", "month", "week", "weekday", "day", "hour", "minute", "second", "date", "time", "timestamp", "duration",
    "batch", "split", "confidence", "age", "gender",
}  # fmt: skip

ROLES = ("item", "annotator", "label")
TOTALS = ("total", "totals", "grandtotal", "sum", "average", "mean")
TALLIES = ("n", "count", "counts", "freq", "frequency", "nvotes", "numvotes")
QUESTION_WORDS = {"question", "criterion", "criteria", "aspect", "dimension", "metric", "attribute"}
ID_AND_SYSTEM = ("id", "system")  # the parts of an item in the log of an evaluation
FILE_AS_ANNOTATOR = "@file"
SOURCE_AS_ANNOTATOR = (FILE_AS_ANNOTATOR, "@folder", "@sheet")
ROW_AS_ITEM = "@row"


@dataclass(frozen=True)
class NamedColumns:
    """The columns, or the question, that the user named."""

    item: str | None = None
    annotator: str | None = None
    label: str | None = None


def plain(name: str) -> str:
    """A header without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def role_of(name: str) -> str | None:
    spelling = plain(name)
    return next((role for role, ranks in _NAMES.items() if any(spelling in rank for rank in ranks)), None)


def typed_column(names: Sequence[str]) -> str | None:
    """The column of typed answers, if no other could be it: the rest name the item and the annotator."""
    with suppress(InputError):  # the layout's own search says what is wrong
        ids = {find_column(names, "item"), find_column(names, "annotator")}
        if len(names) == 3 and None not in ids:
            return next((name for name in names if name not in ids and role_of(name) != "gold"), None)
    return None


def words_of(name: str) -> list[str]:
    """The words of a header, such as rater and 1 in rater1, or worker and id in workerID."""
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", name)]


def hints_at(name: str, role: str) -> bool:
    """Whether a word of the header, or its singular, is a usual name for the role."""
    return any(role in (role_of(word), role_of(word.removesuffix("s"))) for word in words_of(name))


def matching(names: Iterable[str], pattern: str) -> list[str]:
    """The names that a pattern with * or ? stands for. One that is really called that wins."""
    names = list(names)
    return [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern.replace("[", "[[]"))]


def label_columns(names: Sequence[str], wanted: str) -> list[str]:
    """The columns of --label: one, a list or a pattern."""
    return matching(names, wanted) or named_columns(names, wanted, "--label")


def name_fit(name: str, role: str) -> float:
    """From 1 for a usual name of the role, to -1 for another role's, or for a date's part or the like."""
    name = name.rpartition(".")[2]
    words = [word if role_of(word) else word.removesuffix("s") for word in words_of(name)]
    if role == "annotator" and not {"subject", "respondent"}.isdisjoint(words):  # as studies call their people
        return 0.5
    if own := role_of(name):
        return 1 if own == role else -1
    if role != "item" and not _BOOKKEEPING.isdisjoint(words):
        return -1
    if roles := {role_of(word) for word in words if word != "id"} - {None, "label" if "id" in words else None}:
        return 0.75 if role in roles else -1
    return 0.25 * ("id" in words and role != "label")


def named_columns(names: Sequence[str], wanted: str, option: str) -> list[str]:
    """The columns of "A,B". One that is really called that wins."""
    if wanted in names or "," not in wanted:
        return [named_column(names, wanted, option)]
    found = [named_column(names, part.strip(), option) for part in wanted.split(",")]
    if len(set(found)) < len(found):
        raise InputError(f"{option} names a column twice. List each once.")
    return found


def named_column(names: Sequence[str], wanted: str, option: str | None = None) -> str:
    """`option` is the flag that names it, if only one can."""
    if wanted in names:
        return wanted
    alike = [name for name in names if plain(name) == plain(wanted)]
    alike = alike or [name for name in names if name.endswith(f".{wanted}")]  # a nested field
    if not alike and len(alike := matching(names, wanted)) > 1:
        raise InputError(f"{quoted(wanted)} fits {listed(alike, 40)}, and here it must name one column.")
    if len(alike) != 1:
        remedy = "Choose" if option is None else f"Give {option}"
        raise InputError(f"the header has no column {quoted(wanted)}. {remedy} one of {listed(names, 40)}.")
    return alike[0]


def find_column(names: Sequence[str], role: str, wanted: str | None = None) -> str | None:
    """The column for a role: the one the user named, or the one with the surest usual name."""
    option = "--label" if role == "gold" else f"--{role}"
    if wanted is not None:
        return named_column(names, str(wanted), option)
    for rank in _NAMES[role]:
        found = [name for name in names if plain(name) in rank]
        if len(found) > 1:
            raise InputError(
                f"the header is ambiguous: each of {listed(found)} could be the {role}. "
                f"Choose one with {option}, or rename the others."
            )
        if found:
            return found[0]
    return None


def find_roles(names: Sequence[str], named: NamedColumns) -> dict[str, str | None]:
    """The item, annotator and label columns. One that the user named serves no other role."""
    wanted = {"item": named.item, "annotator": named.annotator, "label": named.label}
    taken = {role: find_column(names, role, name) for role, name in wanted.items() if name is not None}
    if len(set(taken.values())) < len(taken):
        raise InputError("--item, --annotator and --label name the same column twice. Give each its own.")
    free = [name for name in names if name not in taken.values()]
    return {role: taken.get(role) or find_column(free, role) for role in wanted}


def columns_by_name(names: Sequence[str], named: NamedColumns) -> list[str]:
    """The item, annotator and label columns of a table whose rows cannot be looked at."""
    roles = find_roles(names, named)
    if absent := [role for role, name in roles.items() if name is None]:
        raise InputError(
            f"the header has no {' or '.join(absent)} column, only {listed(names, 40)}. "
            f"Name it with {' and '.join(f'--{role}' for role in absent)}."
        )
    return [name for name in roles.values() if name is not None]
