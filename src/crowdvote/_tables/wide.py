"""Telling which columns of a wide table are annotators, and whether it is a wide table at all."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdvote._coding.ids import loose_spelling
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._tables.columns import TOTALS, find_column, plain, role_of

_SAVED_INDEX = re.compile(r"(unnamed\d*|column1|index|level0|indexlevel0|row|no|nr|)")
_NOT_PEOPLE = re.compile(
    r"(majority(vote|label)?|consensus|final(label)?|agreement|total|sum|mean|average|count|"
    r"notes?|comments?|remarks?|text|split|batch|source|date|time(stamp)?|confidence|difficulty)"
)


@dataclass(frozen=True)
class Wide:
    """A row per item, and a column per annotator."""

    item: str | None
    annotators: list[str]
    ignored: list[str]
    certain: bool  # the user said that the table is wide


def find_item_column(cells: pl.DataFrame, wanted: str | None) -> str | None:
    """The column that names the rows, or None if they go by number."""
    if (named := find_column(cells.columns, "item", wanted)) is not None:
        return named
    first, *others = cells.columns
    if _SAVED_INDEX.fullmatch(plain(first)):
        return others[0] if others and _is_ids(cells, others[0]) else first
    return first if _is_ids(cells, first) else None


def find_count_columns(cells: pl.DataFrame, item: str | None, index: str | None = None) -> tuple[str | None, list[str]]:
    """The item column of a table of counts, if it has one, and its classes' columns."""
    item = find_column(cells.columns, "item", item) or index
    indexes = [name for name in cells.columns[:1] if re.fullmatch(r"unnamed\d*|column1|index", plain(name))]
    names = [name for name in cells.columns if name not in (item, index, *indexes) and plain(name) not in TOTALS]
    if item is None and names:
        first = cells[names[0]].drop_nulls()
        numbers = first.str.strip_chars().cast(pl.Float64, strict=False)
        if numbers.has_nulls():
            return names[0], names[1:]
        rest = cells[names[1:]].cast(pl.Float64, strict=False).fill_null(0).to_numpy()
        if (
            first.n_unique() == len(cells) > 2
            and (numbers > 3 * rest.max(initial=0)).any()
            and not names[0].isdecimal()
        ):
            raise InputError(
                f"column {quoted(names[0])} could be ids or counts. Name the item column with --item, or add one."
            )
    return item or next(iter(indexes), None), names


def _is_ids(cells: pl.DataFrame, name: str) -> bool:
    column = cells[name].drop_nulls()
    elsewhere = pl.concat([other for other in cells.drop(name)] or [column.clear()])  # noqa: C416
    return column.n_unique() == len(cells) and not column.is_in(elsewhere.implode()).all()


def find_wide_layout(cells: pl.DataFrame, item: str | None, *, certain: bool) -> Wide:
    """Sort the text columns of `cells` into item, annotators and the rest.

    Unless the user is `certain` that the table is wide, anything that suggests another shape is a question.
    """
    item = find_item_column(cells, item)
    others = [name for name in cells.columns if name != item and cells[name].count()]
    candidates = [
        name
        for name in others
        if role_of(name) not in ("gold", "item")
        and not _NOT_PEOPLE.fullmatch(plain(name))
        and not _SAVED_INDEX.fullmatch(plain(name) or name)
    ]
    answers = {name: _answers(cells[name]) for name in candidates}
    spread = Counter(value for counts in answers.values() for value in counts)
    fewest = int(np.median([len(counts) for counts in answers.values()] or [0]))
    annotators = [name for name in candidates if not _is_free_text(answers[name], spread, fewest)]
    if not certain:
        _require_one_vocabulary({name: answers[name] for name in annotators}, cells.columns)
        _require_not_counts(cells.select(annotators))
        if item is not None and cells[item].drop_nulls().n_unique() < 0.75 * cells[item].count():
            raise InputError(
                f"the items in column {quoted(item)} repeat, as in a table with a row per vote. Name its "
                "columns with --item, --annotator and --label, or pass --format wide."
            )
    if not annotators:
        raise InputError(f"none of {listed(cells.columns)} holds labels. Name the columns with --annotator A,B.")
    return Wide(item, annotators, [name for name in others if name not in annotators], certain)


def _answers(column: pl.Series) -> Counter[str]:
    return Counter(dict(loose_spelling(column.drop_nulls()).rename("answer").value_counts().iter_rows()))


def _is_free_text(answers: Counter[str], spread: Counter[str], usual_variety: int) -> bool:
    shared = sum(count for value, count in answers.items() if spread[value] > 1) / answers.total()
    varied = len(answers) > 0.8 * answers.total()
    wordy = sum(len(value.split()) > 2 for value in answers) > len(answers) / 2
    unlike_others = len(answers) > 3 * usual_variety + 5
    return shared < 0.5 and ((varied and (wordy or len(answers) > 5)) or unlike_others)


def _require_one_vocabulary(answers: dict[str, Counter[str]], names: list[str]) -> None:
    groups: list[tuple[list[str], set[str]]] = []
    for name, counts in answers.items():
        linked = [group for group in groups if not group[1].isdisjoint(counts)]
        groups = [group for group in groups if group[1].isdisjoint(counts)]
        members = [member for group in linked for member in group[0]]
        groups.append(([*members, name], set(counts).union(*(group[1] for group in linked))))
    largest = max((members for members, _ in groups), key=len, default=[])
    if len(largest) < 2:
        raise InputError(
            f"the header has no annotator and label columns, only {listed(names, 40)}. Name them with --item, "
            "--annotator and --label, or pass --format wide if each annotator has a column."
        )
    if len(groups) > 1:
        raise InputError(
            f"{listed(largest)} look like annotators, but {listed(n for n in answers if n not in largest)} "
            "share no label with them. List the annotators' columns with --format wide --annotator A,B, "
            "or pass --format wide alone to take them all."
        )


def _require_not_counts(cells: pl.DataFrame) -> None:
    numbers = cells.cast(pl.Float64, strict=False)
    if len(cells) < 3 or numbers.null_count().row(0) != cells.null_count().row(0):
        return
    counts = numbers.to_numpy()
    if not np.isfinite(counts).all() or (counts < 0).any() or (counts % 1).any():
        return
    # Annotators rise and fall together, while the counts of rival classes trade off.
    total_variance, column_variance = counts.sum(axis=1).var(), counts.var(axis=0).sum()
    if total_variance < column_variance * (0.7 if len(cells) >= 10 else 1e-9):
        raise InputError(
            f"columns {listed(cells.columns)} could be counts of votes per class, or annotators. "
            "Say which with --format counts or --format wide."
        )
