"""Grids of votes: a column per annotator, or a column per item."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import product

import numpy as np
import polars as pl

from crowdvote._core.coding.ids import loose_spelling
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.cells import (
    BRACKETED,
    as_counts,
    as_floats,
    grid_agreement,
    is_saved_index,
    is_unique,
    options_in,
    pick,
    require_one_label_per_cell,
    stacked,
)
from crowdvote._votes.tables.columns import (
    QUESTION_WORDS,
    TALLIES,
    find_column,
    hints_at,
    label_columns,
    named_column,
    named_columns,
    plain,
    role_of,
    words_of,
)
from crowdvote._votes.tables.counts import parts_of_a_total
from crowdvote._votes.tables.free_text import by_anyone, is_free_text
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Grid, Survey, Wide

_NOT_VOTES = re.compile(
    r"(final(label)?|agreement|total|sum|mean|average|avg|median|std|count|n|freq(uency)?|"
    r"notes?|comments?|remarks?|text|split|batch|source|date|time(stamp)?|confidence|difficulty)"
)
_NOT_PEOPLE = {
    "gold", "truth", "majority", "consensus", "adjudicated", "aggregated", "confidence", "comment", "comments", "notes",
    "explanation", "reason", "rationale",
}  # fmt: skip
_RESULTS = {  # in an annotator's header. An item's may well have these words.
    "final", "agreed", "resolved", "reconciled", "plurality", "aggregate", "agg", "mv", "maj", "mode", "mean",
    "average", "avg", "median", "total", "sum", "true", "correct", "gt",
}  # fmt: skip
_SAMPLE, _CELLS = 2000, 60_000


def _numbers(column: pl.Series) -> pl.Series:
    return as_floats(column).drop_nulls()


def _overlap(one: pl.Series, other: pl.Series) -> bool:
    """Whether two columns of numbers may be on one scale: the middle of each lies within a span of the other."""
    values, others = _numbers(one).to_numpy(), _numbers(other).to_numpy()
    if not len(values) or not len(others):
        return False
    return bool(
        abs(np.median(values) - np.median(others)) <= 2 * min(np.ptp(values), np.ptp(others))
        or min(len(values), len(others)) < 5
    )


def is_ratings(cells: pl.DataFrame, name: str) -> bool:
    """Ratings on a fine scale are as unique as ids."""
    numbers = _numbers(cells[name])
    if len(numbers) < cells[name].count() or role_of(name) == "item" or is_saved_index(name):
        return False
    if hints_at(name, "annotator") or (numbers % 1).sum():
        return True
    return not numbers.is_sorted() and any(_overlap(cells[name], other) for other in cells if other.name != name)


def _comparable(cells: pl.DataFrame, ids: tuple[str | None, ...], options: ReadOptions) -> pl.DataFrame:
    """Two selections are seldom the same, so the first option of each stands for it. All lists of marks are alike."""
    if kind_of(options).edges:
        return pl.DataFrame([one if one.name in ids else one.str.replace(r"(?s)^\s*\[.*", "marks") for one in cells])
    if options.multiple is None:
        return cells

    def firsts(column: pl.Series) -> pl.Series:
        first = {cell: min(options_in(cell, options.multiple), default=None) for cell in column.drop_nulls().unique()}
        return column.replace_strict(first, default=None, return_dtype=pl.String) if first else column

    return pl.DataFrame([column if column.name in ids else firsts(column) for column in cells])


def _no_annotators(cells: pl.DataFrame) -> InputError:
    names = listed(cells.columns, 40)
    return InputError(f"the header has no annotator and label columns, only {names}.", code="no-column")


def _raters(cells: pl.DataFrame, names: list[str]) -> list[str]:
    """As `_likeliest_group`, for ratings, which need share no value."""
    if (_numbers(pl.Series(names, dtype=pl.String)) % 1).sum():
        raise InputError(
            f"its first row ({listed(names, 5)}) could be a header or ratings. Pass --format wide if it is a header, "
            "and --format mace if there is none."
        )
    people = [name for name in names if hints_at(name, "annotator")]
    names = people if len(people) > 1 else names
    if len(names) < 2:
        raise _no_annotators(cells)
    if names != people and (odd := [name for name in names if not _overlap(cells[name], cells[names[-1]])]):
        raise InputError(f"{listed(odd)} and {quoted(names[-1])} are not on one scale. Choose with --annotator A,B.")
    return names


def _is_ids(cells: pl.DataFrame, name: str) -> bool:
    if not is_unique(cells[name]):
        return False
    column, others = cells[name].drop_nulls(), [other.rename("") for other in cells if other.name != name]
    is_elsewhere = column.is_in(pl.concat(others or [column.clear()]).implode())
    return not (is_elsewhere.any() if len(others) == 1 else is_elsewhere.all())


def _row_names(cells: pl.DataFrame, role: str, index: str | None) -> str | None:
    """The column that names the rows, or None if they go by number."""
    if (named := find_column(cells.columns, role) or index) is not None or not cells.width:
        return named
    first, *others = cells.columns
    if is_saved_index(first) or not plain(first):
        return others[0] if others and _is_ids(cells, others[0]) else first
    return first if _is_ids(cells, first) else None


def _answers(cells: pl.DataFrame, names: list[str]) -> dict[str, Counter[str]]:
    """How often each column has each label. Of a large table, some cells stand for all."""
    most = max(_CELLS // max(len(names), 1), 30)
    filled = {name: cells[name].drop_nulls() for name in names}
    samples = {name: column.gather_every(len(column) // most + 1).to_list() for name, column in filled.items()}
    values = pl.Series(list(set().union(*samples.values())), dtype=pl.String)
    spelled = dict(zip(values, loose_spelling(values), strict=True))
    return {name: Counter(map(spelled.__getitem__, sample)) for name, sample in samples.items()}


def _is_unlike_the_others(answers: Counter[str], spread: Counter[str], usual_variety: int) -> bool:
    shared = sum(count for value, count in answers.items() if spread[value] > 1) / answers.total()
    return shared < 0.5 and (len(answers) > 3 * usual_variety + 5 or is_free_text(by_anyone(answers), few=5))


def vote_columns(
    cells: pl.DataFrame,
    taken: tuple[str | None, ...],
    roles: tuple[str, ...] = ("gold", "item"),
    *,
    ratings: bool = False,
) -> list[str]:
    """Without those whose names or cells show that they hold something else."""
    candidates = [
        name
        for name in cells.columns
        if name not in taken and cells[name].count() and role_of(name) not in roles
        if not _NOT_VOTES.fullmatch(plain(name)) and not is_saved_index(name) and _NOT_PEOPLE.isdisjoint(words_of(name))
        if "item" not in roles or _RESULTS.isdisjoint(words_of(name))
    ]
    if ratings and (numeric := [name for name in candidates if _numbers(cells[name]).len() > cells[name].count() / 2]):
        return numeric
    answers = _answers(cells, candidates)
    spread = Counter(value for counts in answers.values() for value in counts)
    fewest = int(np.median([len(counts) for counts in answers.values()] or [0]))
    return [name for name in candidates if not _is_unlike_the_others(answers[name], spread, fewest)]


def sharing_labels(cells: pl.DataFrame, names: list[str]) -> list[list[str]]:
    """Groups of columns that are linked by a label, the largest first."""
    groups: list[tuple[list[str], set[str]]] = []
    for name, labels in _answers(cells, names).items():
        linked = [group for group in groups if not group[1].isdisjoint(labels)] or [([], set())]
        groups = [group for group in groups if group[1].isdisjoint(labels)]
        members, seen = linked[0]
        members += [*(member for group in linked[1:] for member in group[0]), name]
        seen.update(labels, *(group[1] for group in linked[1:]))
        groups.append((members, seen))
    places = {name: place for place, name in enumerate(names)}
    return sorted((sorted(members, key=places.__getitem__) for members, _ in groups), key=len, reverse=True)


def by_question(names: list[str]) -> list[list[str]]:
    """For headers such as rater1_tone, rater1_topic, rater2_tone: the columns of each question."""
    parts = {}
    for name in names:
        found = re.search(r"([^\W\d_]+)[\W_]*(\d+|(?<=[\W_])[A-Za-z](?![^\W_]))", name)
        if found and role_of(found[1]) == "annotator":
            parts[found[2], plain(name.replace(found[0], ""))] = name
    people, questions = ({key[side]: 0 for key in parts} for side in (0, 1))
    is_complete = len(people) > 1 < len(questions) and set(parts) == set(product(people, questions))
    return [[parts[who, question] for who in people] for question in questions] if is_complete else []


def is_cross_table(cells: pl.DataFrame) -> bool:
    if cells.width < 3 or len(cells) > cells.width:
        return False
    names = {plain(name) for name in cells.columns[1:]} - {"total", "all", "sum"}
    is_square = names == {plain(name or "") for name in cells.to_series()} - {"total", "all", "sum"}
    return is_square and not all(map(str.isdecimal, names)) and as_counts(stacked(cells[:, 1:])) is not None


def trades_off(cells: pl.DataFrame) -> bool:
    """Annotators rise and fall together, while the counts of rival classes trade off."""
    cells = cells.head(max(5 * _CELLS // max(cells.width, 1), 30))
    if (
        len(cells) < 3
        or not cells.width
        or (column := stacked(cells)).has_nulls()
        or (flat := as_counts(column)) is None
    ):
        return False
    counts = flat.reshape(cells.width, -1).T
    return bool(counts.sum(axis=1).var() < counts.var(axis=0).sum() * (0.7 if len(cells) >= 10 else 1e-9))


def _question_hint(names: Iterable[str]) -> str:
    asks = [name for name in names if plain(name) in QUESTION_WORDS]
    return f" If the rows answer several questions, pass --question {quoted(asks[0])}." if asks else ""


def _likeliest_group(cells: pl.DataFrame, names: list[str]) -> list[str]:
    groups = [group for group in sharing_labels(cells, names) if len(group) > 1]
    if not groups:
        raise _no_annotators(cells)
    called_people = [group for group in groups if sum(hints_at(name, "annotator") for name in group) > 1]
    if len(groups[0]) == len(names) or len(called_people) == 1:
        return (called_people or groups)[0]
    rest = [name for name in names if name not in groups[0]]
    raise InputError(
        f"{listed(groups[0])} look like annotators, but {listed(rest)} share no label with them.{_question_hint(rest)}"
        " Choose the columns with --label, and pass --format wide if they are annotators or --format survey if items."
    )


def _paired_labels(names: list[str], people: list[str]) -> list[str]:
    """For headers such as worker1, label1, worker2, label2: the label columns, if each of `people` has one."""

    def mark(name: str) -> tuple[str, ...]:
        return tuple(word for word in words_of(name) if role_of(word) is None)

    labels = {mark(name): name for name in names if name not in people and hints_at(name, "label")}
    is_paired = all(hints_at(name, "annotator") and mark(name) in labels for name in people)
    return [labels[mark(name)] for name in people] if is_paired else []


def _check_wide(cells: pl.DataFrame, annotators: list[str], grid: Grid, ratings: bool) -> None:
    votes = pick(cells, annotators)
    if grid.index_is_unclear:
        raise InputError("it is an object of objects, and nothing says which keys are items.")
    parts = parts_of_a_total(cells, cells.columns)
    if trades_off(votes) or (set(parts) & set(annotators) and parts != annotators):
        raise InputError(f"columns {listed(annotators)} could be counts of votes per class, or annotators.")
    if by_question(annotators):
        raise InputError(f"{listed(annotators, 6)} answer several questions, which are never pooled.")
    in_rows, in_columns = grid_agreement(votes.head(_SAMPLE)[:, :50])
    if in_rows == 0 and (answers := _paired_labels(cells.columns, annotators)):
        raise InputError(
            f"{listed(annotators, 6)} seem to name who gave the votes in {listed(answers, 6)}. "
            "To keep those names, give each vote a row of its own."
        )
    if not ratings and in_rows == 0 and len(cells) >= 8 and in_columns > 0:
        raise InputError(f"{listed(annotators, 6)} never agree, so they do not look like votes.")


def _summary_of_the_others(votes: pl.DataFrame) -> list[str]:
    """The one column that sides with the others' commonest label in every one of many disputed rows."""
    if not 4 <= votes.width <= 30:
        return []
    codes = stacked(votes).rank("dense").to_numpy().reshape(votes.width, -1)
    support = (codes[:, None] == codes).sum(axis=0)  # an empty cell is NaN, which equals nothing
    is_disputed = support.max(axis=0) < (support > 0).sum(axis=0)
    sides = (support == support.max(axis=0))[:, is_disputed].all(axis=1)
    return [votes.columns[sides.argmax()]] if is_disputed.sum() >= 30 and sides.sum() == 1 else []


def _tally(cells: pl.DataFrame, annotators: list[str]) -> str | None:
    """A column that says how many items had each row's pattern of votes."""
    for name in cells.columns:
        if plain(name) in TALLIES and name not in annotators and (counts := as_counts(cells[name])) is not None:
            patterns = pick(cells, annotators)
            votes = patterns.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
            if (counts != votes).any() and not patterns.is_duplicated().any():
                return name
    return None


def find_wide(grid: Grid, options: ReadOptions, *, certain: bool) -> Wide:
    """Unless the user is `certain` that the table is wide, anything that suggests another shape is an error."""
    cells, annotators = grid.cells(), None
    if options.label is not None:
        options.refuse("a wide table whose annotators --label names", "annotator")
        if len(annotators := label_columns(grid.names, options.label)) < 2:
            options.refuse("one column of a wide table", "label", remedy="List the annotators, or give a pattern.")
    elif options.annotator is not None:
        annotators = [named_column(grid.names, name.strip(), "--annotator") for name in options.annotator.split(",")]
    question, ratings = options.question, not (options.has_classes or options.may_list)
    rest = [name for name in grid.names if name not in (*(annotators or ()), question)]
    if options.item is not None:
        item = tuple(named_columns(grid.names, options.item, "--item"))
    else:
        rest = rest[1:] if rest and plain(rest[0]) in TALLIES else rest
        one_question = (
            cells if question is None else cells.filter(cells[question] == cells[question].first(ignore_nulls=True))
        )
        found = _row_names(pick(one_question, rest), "item", grid.index)
        item = () if found is None or (ratings and found != grid.index and is_ratings(cells, found)) else (found,)
        if question is not None and not item:
            raise InputError("it has no item column, so its questions cannot be matched. Name one with --item.")
    ids = item if question is None else (*item, question)
    cells, notes = _comparable(cells, ids, options), []
    if annotators is None and options.is_typed:  # any column about the item would pass for typed answers
        raise InputError(
            f"it is unclear which of {listed(grid.names)} hold typed answers. List a column for each annotator with "
            "--annotator A,B, or name the columns of a row per vote with --annotator and --label."
        )
    if annotators is None:
        annotators = vote_columns(cells, ids, ratings=ratings)
        if not certain:
            annotators = (_raters if ratings else _likeliest_group)(cells, annotators)
            _check_wide(cells, annotators, grid, ratings)
        if not annotators:
            raise InputError(f"none of {listed(cells.columns)} holds labels.")
        notes = [name for name in cells.columns if name not in (*ids, *annotators) and cells[name].count()]
    if options.classes is None and stacked(pick(cells, annotators)).str.contains(BRACKETED).any():
        for name in annotators:
            require_one_label_per_cell(cells[name])
    tally = None if item else _tally(cells, annotators)
    ignored = [name for name in notes if name != tally]
    said = [f"Not read as annotators: {listed(ignored)}. To choose, pass --annotator A,B."] if ignored else []
    said += [f"Took {quoted(tally)} as the number of items that each row stands for."] if tally else []
    if options.annotator is None and (summary := _summary_of_the_others(pick(cells.head(_SAMPLE), annotators))):
        said.append(f"{listed(summary)} always sides with the majority. If it is their result, use --without.")
    return Wide(item, annotators, certain, tally, tuple(said), question)


def find_survey(grid: Grid, options: ReadOptions) -> Survey:
    cells = grid.cells()
    listed_items = None if options.item is None else named_columns(grid.names, options.item, "--item")
    if options.by_row:
        options.refuse("a survey's rows, which are its annotators", "item")
    if options.label is not None:
        options.refuse("a survey whose items --label names", "item")
        listed_items = label_columns(grid.names, options.label)
    rest = pick(cells, [name for name in grid.names if name not in (*(listed_items or ()), options.question)])
    if options.annotator is not None:
        annotator: str | None = named_column(grid.names, options.annotator, "--annotator")
    else:
        called = [name for name in rest.columns if plain(name) in ("respondent", "respondentid", "name", "email", "id")]
        annotator = _row_names(rest, "annotator", grid.index or next(iter(called), None))
    ids, ratings = (annotator, options.question), not options.has_classes
    cells = _comparable(cells, ids, options)
    items = listed_items or vote_columns(cells, ids, ("gold", "annotator"), ratings=ratings)
    groups = sharing_labels(cells, items)
    if listed_items is None and not ratings and groups and len(groups[0]) > len(items) / 2:
        items = groups[0]  # the rest are about the annotators
    if not items:
        raise InputError(f"none of {listed(cells.columns)} holds labels.")
    ignored = [
        name for name in cells.columns if name not in (*ids, *items) and cells[name].count() and not listed_items
    ]
    notes = (f"Not read as items: {listed(ignored)}. To choose, pass --item A,B.",) if ignored else ()
    return Survey(annotator, items, notes, options.question)
