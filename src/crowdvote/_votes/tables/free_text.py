"""Telling typed answers from chosen ones, where the input does not say which a question has."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping

import polars as pl

_INVITES_TEXT = re.compile(
    r"(?<![a-z])(comments?|feedback|notes?|remarks?|explanation|rationale|justification|reasons?|why)(?![a-z])", re.I
)
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?\s*", re.I)
_MANY_VALUES = 20
_LONG = 30  # characters, for scripts without spaces

Written = tuple[str, Iterable[Hashable], int]  # a value, its writers (two stand for any more), and its uses


def are_numbers(values: Iterable[str]) -> bool:
    return all(map(_NUMBER.fullmatch, values))


def writers_of(codes: pl.Series, annotators: pl.Series) -> list[tuple[int, list[Hashable], int]]:
    """Each code with its writers and uses. A lone annotator shows no agreement, so then each row is a writer."""
    rows = pl.DataFrame({"code": codes, "who": annotators}).with_row_index("row")
    who = pl.col("row" if annotators.n_unique() == 1 else "who")
    return rows.group_by("code").agg(writers=pl.concat_list(who.min(), who.max()), uses=pl.len()).rows()


def by_anyone(uses: Mapping[str, int]) -> Iterator[Written]:
    """Where the writers are not known, each use counts as another's."""
    return ((value, range(min(times, 2)), times) for value, times in uses.items())


def is_free_text(answers: Iterable[Written], question: str = "", responses: int = 0, *, few: int | None = None) -> bool:
    """Whether most values are one writer's alone, with another sign of typing.

    Writers are counted rather than uses, as some paste the same comment under every task. For a column that is only
    guessed to be a question, give `few`: it is then enough to have more values than that, which seldom repeat.
    """
    writers: dict[str, set[Hashable]] = {}
    uses: Counter[str] = Counter()
    for written, who, times in answers:
        value = written.strip().lower()
        writers.setdefault(value, set()).update(who)
        uses[value] += times
    if few is not None and len(uses) > max(few, 0.75 * uses.total()):
        return True
    unshared = [value for value, people in writers.items() if len(people) == 1]
    if 2 * len(unshared) <= len(writers) or are_numbers(writers):
        return False
    is_mostly_unshared = 2 * sum(uses[value] for value in unshared) > uses.total()
    is_prose = 2 * sum(value.count(" ") >= 2 or len(value) > _LONG for value in unshared) >= len(unshared)
    if _INVITES_TEXT.search(question):
        return is_mostly_unshared or is_prose or 2 * uses.total() <= responses
    return is_mostly_unshared + is_prose + (len(unshared) > _MANY_VALUES) >= 2
