"""The package's exceptions and warning, and helpers that word their messages."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real

_QUOTED_OR_FLAG = re.compile(
    r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"|(?<!\S)--(?P<name>[a-z][a-z-]*)"
    r"(?:[ =](?P<value>long|wide|counts|mace|ceka|survey|qrels|ordinal|interval|spans|boxes|text|last|keep|by-class"
    r"|A,B|ID:VERSION|@file|@folder|@sheet|@row)\b"
    r"| (?='))?=?"
)
_ESCAPE = re.compile(r"\\\\|\\[uU]((?<=u)[0-9a-f]{4}|[0-9a-f]{8})")
# Python calls these unprintable: the ideographic space, joiners, direction marks, new emoji, and the tags in flags.
_PART_OF_WRITING = re.compile("[\u3000\u200c-\u200f\u061c\U0001f000-\U0001faff\U000e0020-\U000e007f]")
SEE_INSPECT = "To see its columns, run `crowdvote inspect`."


def _as_keyword(match: re.Match[str]) -> str:
    if match["name"] is None:  # the user's own text
        return match[0]
    keyword = "folder=" if match["name"] == "data" else match["name"].replace("-", "_") + "="
    keyword += "True" if match["name"] in ("keep-case", "all-questions", "no-header", "no-quotes") else ""
    return keyword + (f'"{match["value"]}"' if match["value"] else "")


@dataclass(frozen=True)
class Suggestion:
    """Reading options, and what they would give."""

    options: dict[str, str]
    counts: str
    first_votes: str = ""

    def keywords(self) -> str:
        values = {name: value.split(",") if name == "classes" else value for name, value in self.options.items()}
        return ", ".join(f"{name}={value!r}" for name, value in values.items())


class _Worded(Exception):
    """A message is written with the command's flags, which it shows as Python's keywords."""

    def __str__(self) -> str:
        return with_keywords(with_flags(self))


def with_keywords(message: str) -> str:
    """The message as Python shows it."""
    return _QUOTED_OR_FLAG.sub(_as_keyword, message)


def with_flags(problem: BaseException | str) -> str:
    """The message as the command line shows it."""
    return str(problem.args[0]) if isinstance(problem, _Worded) and problem.args else str(problem)


class CrowdvoteError(_Worded):
    """The base of every error that crowdvote raises on purpose.

    Attributes
    ----------
    code : str
        What went wrong, for a program to test in place of the message: "input", "option" or "output", or a narrower
        one such as "limit".

    Examples
    --------
    >>> import crowdvote as cv
    >>> try:
    ...     cv.read("no such file.csv")
    ... except cv.CrowdvoteError as error:
    ...     print(type(error).__name__)
    InputError
    """

    code = "error"

    def __init__(self, *message: object, code: str | None = None) -> None:
        super().__init__(*message)
        if code is not None:
            self.code = code


class InputError(CrowdvoteError, ValueError):
    """Votes, gold or a saved model cannot be used as they are. It is also a `ValueError`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> try:
    ...     cv.aggregate({"item": [1], "annotator": ["ann"], "label": ["fox"]}, classes=["cat", "dog"])
    ... except cv.InputError:
    ...     print("not a class")
    not a class
    """

    code = "input"
    readings: tuple[Suggestion, ...] = ()  # that were tried on the input, and are sensible

    def __str__(self) -> str:
        lines = [f"  {reading.keywords()}  # {reading.counts}" for reading in self.readings]
        return "\n".join([super().__str__(), *lines])


class OptionError(CrowdvoteError, ValueError):
    """An option has a value that makes no sense, or a call came out of order. It is also a `ValueError`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> try:
    ...     cv.DawidSkene().save("crowd.model")
    ... except cv.OptionError:
    ...     print("fit it first")
    fit it first
    """

    code = "option"


class UnavailableError(OptionError, AttributeError):
    """An attribute has no value here. `hasattr` takes that as a plain no."""


class OutputError(CrowdvoteError, OSError):
    """A result cannot be written where it was asked for. It is also an `OSError`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> try:
    ...     cv.report(cv.simulate(items=20).votes, "report.pdf")
    ... except cv.OutputError:
    ...     print("not a web page")
    not a web page
    """

    code = "output"


class CrowdvoteWarning(_Worded, UserWarning):
    """The result stands, but something in it deserves a look.

    Examples
    --------
    Here "yes" gets a vote but wins no item.

    >>> import warnings
    >>> import crowdvote as cv
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     result = cv.aggregate(cv.Votes.from_counts({"no": [3, 2], "yes": [0, 1]}), method="mv")
    >>> caught[0].category is cv.CrowdvoteWarning
    True
    """


_given: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def noting_warnings(apart: bool = False) -> Iterator[None]:
    """Keep a list for `noted_warnings`, whatever the filters hide. Unless `apart`, any outer list goes on."""
    outer = _given.get()
    token = _given.set([] if apart or outer is None else outer)
    try:
        yield
    finally:
        _given.reset(token)


def noted_warnings() -> tuple[str, ...]:
    return tuple(dict.fromkeys(_given.get() or ()))


def context_for_warnings() -> Context:
    """In it, another thread's warnings are noted as this one's."""
    (context := Context()).run(_given.set, _given.get())
    return context


def warn(message: str) -> None:
    if (given := _given.get()) is not None:
        given.append(message)
    warnings.warn(message, CrowdvoteWarning, stacklevel=3)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence warnings about fits whose labels the user never receives."""
    with warnings.catch_warnings(), noting_warnings(apart=True):
        warnings.simplefilter("ignore", CrowdvoteWarning)
        yield


@contextmanager
def located(source: str) -> Iterator[None]:
    """Put the name of the file in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        if not source or with_flags(error).startswith(f"{source}:"):
            raise
        error.args = (f"{source}: {with_flags(error)}",)
        raise error from None


def is_plain(character: str) -> bool:
    """Whether it may be shown as typed: it neither controls a terminal nor overrides the direction of text."""
    return character.isprintable() or bool(_PART_OF_WRITING.match(character))


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] and is_plain(chr(int(escape[1], 16))) else escape[0]


def quoted(value: object) -> str:
    text = str(value)
    return _ESCAPE.sub(_unescaped, repr(text if len(text) <= 60 else text[:57] + "..."))


def listed(values: Iterable[object], most: int = 12) -> str:
    shown = list(islice(values, most + 1))
    return ", ".join(map(quoted, shown[:most])) + (", ..." if len(shown) > most else "")


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def in_words(votes: Iterable[tuple[object, ...]]) -> str:
    """Rows of item, annotator and label."""
    return "; ".join(
        f"{'someone' if who is None else quoted(who)} gave {quoted(label)} to item {quoted(item)}"
        for item, who, label in votes
    )


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name} cannot be {quoted(value)}. Choose from {', '.join(choices)}.")


def require_number(name: str, value: object, low: float, high: float = float("inf"), *, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and isinstance(value, Real) and low <= float(value) <= high and value < float("inf")):
        bounds = f"of at least {low:g}" if high == float("inf") else f"from {low:g} to {high:g}"
        raise OptionError(f"{name} must be a {'whole ' if whole else ''}number {bounds}, not {value!r}.")
