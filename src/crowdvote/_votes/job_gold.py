"""Known labels for a job: which question each belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, loose_spelling, text_of
from crowdvote._core.coding.keys import joined
from crowdvote._core.errors import InputError, counted, listed, located, quoted, warn
from crowdvote._votes.gold import Gold, as_gold, item_columns, item_names, label_column, spelled_for, with_gold
from crowdvote._votes.gold_design import WEIGHT, DrawnGold, weights_in
from crowdvote._votes.job import QUESTION, Job, job_of_one
from crowdvote._votes.kind import Name, as_asked, question_titled
from crowdvote._votes.questions import by_question
from crowdvote._votes.tables.columns import find_column, plain, role_of, words_of
from crowdvote._votes.tables.frames import Table, library_of
from crowdvote._votes.votes import Votes

_MOSTLY = 0.8  # an expert may pass over a question now and then


@dataclass(frozen=True)
class GoldTable:
    """A table of gold as text, before its columns are matched with a job's questions."""

    cells: pl.DataFrame
    source: str
    missing: tuple[str, ...] = ()
    has_decimal_commas: bool = False


@dataclass(frozen=True)
class GoldFiles:
    """Several tables of gold, each of which may have its own columns."""

    tables: list[GoldTable]


def _item_names(job: Job) -> str | None:
    votes = next(iter(job.questions.values()))
    return item_names(votes) or ",".join(getattr(votes, "item_parts", ())) or None


def _names(job: Job) -> list[str]:
    """What gold may be for: the units, and the questions that reduce to them."""
    return [*job, *job.selections]


def _question_called(job: Job, name: str) -> str | None:
    names = _names(job)
    if name in names:
        return name
    bare = "".join(word for word in words_of(name) if word not in ("gold", "true", "truth"))
    alike = [other for other in names if plain(other) == plain(name)] or [
        other for other in names if plain(other) == bare
    ]
    return alike[0] if len(alike) == 1 and plain(name) else None


def _only_question(job: Job) -> str:
    asked = [str(question.title) for question in as_asked(job, job)]
    if len(asked) > 1:
        raise InputError(
            f"it does not say which of the questions {listed(asked)} it answers. "
            "Give it a column 'question', or a column for each question."
        )
    return asked[0]


def _of_question(job: Job, title: str, rows: pl.DataFrame, table: GoldTable) -> dict[str, Gold]:
    items, labels, weights = rows["item"], rows["label"], rows.get_column(WEIGHT, default=None)
    markers = loose_spelling(pl.Series(table.missing, dtype=pl.String)).implode()
    known = items.is_not_null() & ~loose_spelling(labels).is_in(markers).fill_null(False)
    items, labels = (
        items.filter(known),
        spelled_for(job.questions.get(title), labels.filter(known), table.has_decimal_commas),
    )
    found = question_titled(job, title).kind.gold_by_unit(job, title, items, labels, table.source)
    if weights is None:
        return found
    weights = weights.filter(known)
    return {
        name: replace(
            gold, weights=gold.items.replace_strict(dict(zip(items, weights, strict=True)), return_dtype=pl.String)
        )
        for name, gold in found.items()
    }


def _warn_of_others(job: Job, unknown: list[str], matched: bool, source: str) -> None:
    if unknown and not matched:
        raise InputError(
            f"none of its questions ({listed(unknown, 5)}) is among the votes' ({listed(job, 5)}). Name them alike."
        )
    if unknown:
        warn(f"{source}: left out the gold for {listed(unknown)}, which the votes do not have.")


def _item_columns(job: Job, names: list[str]) -> list[str]:
    if parts := item_columns(names, _item_names(job)):
        return parts
    found = job.item_column if job.item_column in names else find_column(names, "item")
    others = [name for name in names if _question_called(job, name) is None and role_of(name) not in ("gold", "label")]
    if found is None and len(others) != 1:
        raise InputError(f"the header has {listed(names)}. Call the gold's column of items 'item'.")
    return [found or others[0]]


def _not_reached(job: Job, cells: pl.DataFrame, name: str) -> pl.Series:
    """The rows of a part-filled sheet where a selection is empty because nobody has got to them.

    The other answers show which: columns that are filled in beside the ticks and beside some empty selections, but
    not everywhere. That leaves out the item's text, occasional notes, and a follow-up to the ticks.
    """
    filled = {column.name: column.is_not_null().to_numpy() for column in cells}
    ticked = filled.pop(name)
    answers = [
        rows
        for other, rows in filled.items()
        if _question_called(job, other) not in job.selections
        if rows[ticked].sum() > _MOSTLY * ticked.sum() and rows[~ticked].any() and not rows.all()
    ]
    asked = [rows for other, rows in filled.items() if _question_called(job, other)]
    return pl.Series(~np.any([ticked, *answers, *asked], axis=0) & bool(answers))


def _from_table(job: Job, table: GoldTable) -> list[dict[str, Gold]]:
    asked = [name for name in table.cells.columns if _question_called(job, name)]
    weights = weights_in(table.cells, asked, table.has_decimal_commas)
    cells = table.cells if weights is None else table.cells.drop(weights.name)
    called = [
        name
        for candidate in (job.asked.question, QUESTION)
        for name in cells.columns
        if plain(name) == plain(candidate or "\0")
    ]
    naming = [
        name
        for name in dict.fromkeys([*called, *cells.columns[:8]])
        if role_of(name) not in ("gold", "label") and name not in _names(job)
        if (name in called or role_of(name) != "item") and cells[name].is_in(_names(job)).any()
    ]
    has_other_item = any(role_of(name) == "item" and name not in called for name in cells.columns) or _item_names(job)
    has_own_columns = any(_question_called(job, name) and role_of(name) is None for name in cells.columns)
    column = next(iter(naming or (called if has_other_item and not has_own_columns else [])), None)
    rest = [name for name in cells.columns if name != column]
    parts = _item_columns(job, rest)
    items, rest = joined([cells[name] for name in parts]), [name for name in rest if name not in parts]
    answers = pl.DataFrame({"item": items} | ({} if weights is None else {WEIGHT: weights}))
    if column is None:
        pairs = [(question, name) for name in rest if (question := _question_called(job, name))]
        pairs = pairs or [(_only_question(job), label_column(rest))]
        found = []
        for question, name in pairs:
            rows = answers.with_columns(label=cells[name])
            if question in job.selections and (blank := _not_reached(job, cells.select(rest), name)).any():
                warn(
                    f"{table.source}: left out {counted(int(blank.sum()), 'row')} with no answers yet. "
                    f"If no option of {quoted(question)} applies there, write none."
                )
                rows = rows.filter(~blank)
            found.append(_of_question(job, question, rows, table))
        return found
    is_own_output = "label" in rest and find_column(rest, "gold") is None  # in which "rating" is no rival
    labels = cells["label" if is_own_output else label_column(rest)]
    if (cells[column].is_null() & labels.is_not_null()).any():
        raise InputError(f"a label has no question in column {quoted(column)}. Fill it in.")
    places = by_question(encode(cells[column]))
    matches = {name: question for name in places if (question := _question_called(job, name))}
    _warn_of_others(job, [name for name in places if name not in matches], bool(matches), table.source)
    return [
        _of_question(job, question, answers.with_columns(label=labels)[places[name]], table)
        for name, question in matches.items()
    ]


def _is_one_label_each(gold: Any) -> bool:
    return isinstance(gold, Gold) or (library_of(gold) == "pandas" and gold.ndim == 1)


def _from_one(job: Job, question: str, gold: Any, source: str) -> dict[str, Gold]:
    """The gold of one question, in any form that a single question takes."""
    asked = question_titled(job, question)
    if not asked.is_reduced:
        return {question: as_gold(gold, source, _item_names(job))}
    if isinstance(gold, Gold):
        return asked.kind.gold_by_unit(job, question, gold.items, gold.labels, source)
    if not _is_one_label_each(gold) and _is_table(gold):
        tables = _from_table(job_of_one(job, question), _as_table(gold, source))
        return {name: column for found in tables for name, column in found.items()}
    cells = {item: _as_list_cell(cell) for item, cell in gold.items()}
    return _from_one(job, question, as_gold(cells, source, _item_names(job)), source)


def _as_list_cell(cell: Any) -> str:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return repr(list(map(text_of, cell)))
    return "[]" if cell is None or cell != cell or cell == "" else str(cell)


def _is_table(gold: Any) -> bool:
    """A dict of columns has one of items. Any other maps items to labels, or questions to their gold."""
    if not isinstance(gold, Mapping):
        return True
    is_columns = all(isinstance(value, list | tuple | np.ndarray | pl.Series) for value in gold.values())
    return is_columns and any(isinstance(name, str) and role_of(name) for name in gold)


def _as_table(gold: Any, source: str) -> GoldTable:
    return gold if isinstance(gold, GoldTable) else GoldTable(Table(gold).text(), source)


def _found(job: Job, gold: Any, source: str) -> list[dict[str, Gold]]:
    if isinstance(gold, Mapping) and not _is_table(gold):
        is_nested = all(value is None or not np.isscalar(value) for value in gold.values())
        matches = {name: question for name in gold if (question := _question_called(job, str(name)))}
        if is_nested and (matches or any(isinstance(value, Mapping) for value in gold.values())):
            _warn_of_others(job, [name for name in gold if name not in matches], bool(matches), source)
            return [
                _from_one(job, matched, gold[name], source)
                for name, matched in matches.items()
                if gold[name] is not None
            ]
    elif not _is_one_label_each(gold):
        return _from_table(job, _as_table(gold, source))
    return [_from_one(job, _only_question(job), gold, source)]


def gold_by_question(job: Any, gold: Any, *, reviewed: bool = False, name: str | None = None) -> dict[Name, Gold]:
    """The gold of each question that has any. It goes by names alone, so the votes may be on Dask."""
    if gold is None:
        return {}
    if isinstance(gold, DrawnGold):
        found = gold_by_question(job, gold.gold, name=name)
        return {unit: replace(part, design=gold.design) for unit, part in found.items()}
    name = name or ("reviewed" if reviewed else "gold")
    if not isinstance(job, Job):
        lone = as_gold(gold, name, item_names(job))
        return {None: replace(lone, reviewed=reviewed or lone.reviewed)}
    parts: dict[Name, list[Gold]] = {}
    for table in gold.tables if isinstance(gold, GoldFiles) else [gold]:
        source = table.source if isinstance(table, Gold | GoldTable) else name
        with located(source):
            pairs = [pair for answers in _found(job, table, source) for pair in answers.items()]
            if not pairs:
                raise InputError("there is no label in it. Give a row per item, with its label.")
        for unit, part in pairs:
            parts.setdefault(unit, []).append(replace(part, source=source))
    return {unit: replace(Gold.joined(some), reviewed=reviewed or some[-1].reviewed) for unit, some in parts.items()}


def warn_of_idle_gold(source: str, questions: list[str]) -> None:
    warn(f"{source}: left out the gold for {listed(questions)}, as no item of it has votes on that.")


def job_with_gold(job: Votes | Job, gold: Any, reviewed: bool = False) -> Any:
    """Gold for items that one question never had is passed over, as long as some other question's matches."""
    by_question = gold_by_question(job, gold, reviewed=reviewed)
    if not isinstance(job, Job):
        return with_gold(job, by_question.get(None))
    answers = {
        str(name): answer.unguarded(job[str(name)].item.ids.text, job[str(name)].label.ids.text)
        for name, answer in by_question.items()
    }
    questions: dict[str, Votes] = dict(job)
    idle = [name for name, answer in answers.items() if (job[name].item.ids.find(answer.items) == MISSING).all()]
    idle = idle if len(idle) < len(answers) else []
    if idle:
        warn_of_idle_gold(answers[idle[0]].source, idle)
    for name in (name for name in answers if name not in idle):
        with located(f"question {quoted(name)}"):
            questions[name] = with_gold(job[name], answers[name])
    return replace(job, questions=questions)
