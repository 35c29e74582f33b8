"""Which columns of a table are questions, or say which question a row answers."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._votes.tables.cells import is_saved_index, is_wordy, key_of
from crowdvote._votes.tables.columns import QUESTION_WORDS, matching, named_column, plain, role_of, words_of
from crowdvote._votes.tables.long import propose_long
from crowdvote._votes.tables.nested import leaf
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Grid, Long, Step
from crowdvote._votes.tables.unnesting import Unnested

_BOOKKEEPING_ENDS = {"id", "uuid", "index", "at", "time", "timestamp", "date", "datetime", "duration", "seconds", "ms"}
_BOOKKEEPING = {"created", "updated", "submitted", "batch", "split", "confidence", "elapsed", "timespent", "latency"}
_MOMENT = r"^\s*(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}|\d\d?:\d\d:\d\d)"
_MOST_QUESTIONS = 50  # for a column called "question", which may as well hold each item's text


def _is_bookkeeping(column: pl.Series, people: pl.Series | None) -> bool:
    name = leaf(column.name)
    words = words_of(name)
    if is_saved_index(name) or plain(name) in _BOOKKEEPING or role_of(name) in ("gold", "annotator"):
        return True
    if "gold" in words or (words and words[-1] in _BOOKKEEPING_ENDS and column.n_unique() > min(5, len(column) / 2)):
        return True
    if column.str.contains(_MOMENT).sum() > 0.9 * column.count():
        return True
    if people is None or column.n_unique() < 2 or len(column) < 10 * people.n_unique() or role_of(name) == "label":
        return False
    return pl.DataFrame({"who": people, "cell": column}).n_unique() == people.n_unique()  # it describes the annotator


def question_column(cells: pl.DataFrame, options: ReadOptions, item: Sequence[str]) -> str | None:
    """The one that the user named, or for all questions, one with a usual name that does not name the item."""
    if options.question is not None:
        return named_column(cells.columns, options.question, "--question")
    if not options.all_questions:
        return None
    taken = (*item, *(options.item or "").split(","), options.annotator, options.label)
    for name in cells.columns:
        if name in taken or plain(leaf(name)) not in QUESTION_WORDS:
            continue
        questions = cells[name].n_unique()
        if role_of(leaf(name)) != "item" or {"question", "item", "label"} <= set(cells.columns):  # as we write it
            return name
        others = item or [column for column in cells.columns if column != name and role_of(column) == "item"][:1]
        if others and questions <= _MOST_QUESTIONS:
            items = key_of(cells, others)
            pairs = pl.DataFrame({"item": items, "question": cells[name]}).n_unique()
            if pairs > items.n_unique() or questions <= items.n_unique() / 4:
                return name
    return None


def propose_questions(grid: Grid, options: ReadOptions, steps: tuple[Step, ...], table: Unnested) -> Long:
    cells = table.cells
    question = question_column(cells, options, ()) if options.question is not None else None
    if question in (*(options.item or "").split(","), options.annotator or "", options.label or "", *options.labels):
        raise InputError(f"--question names {quoted(question)}, which has another role. Give each its own column.")
    if options.labels:
        wanted = (name for pattern in options.labels for name in matching(cells.columns, pattern) or [pattern])
        names = tuple(dict.fromkeys(named_column(cells.columns, name, "--label") for name in wanted))
        first = replace(options, label=names[0])
        layout = propose_long(grid, first, steps, table.without([question, *names[1:]]))
        return replace(layout, question=question, questions=names)
    if question is not None:
        needs_label = options.distribution is None
        layout = propose_long(grid, options, steps, table.without([question]), needs_label=needs_label)
        return replace(layout, question=question)
    if options.label is not None and question_column(cells, options, ()) is None:
        raise InputError("--all-questions takes every question. Leave out either it or --label.")
    layout = propose_long(grid, options, steps, table, needs_label=options.label is not None)
    question = question_column(cells, options, layout.item)
    people = None if layout.annotator is None else cells[layout.annotator]
    rest = [name for name in cells.columns if name not in (*layout.item, layout.annotator, question)]
    rest = [name for name in rest if not table.inner or name in table.inner]
    passed_over = tuple(name for name in rest if _is_bookkeeping(cells[name], people))
    if not (names := tuple(name for name in rest if name not in passed_over)):
        raise InputError(f"none of {listed(cells.columns, 40)} looks like a question. Name them with --label.")
    if question is not None:
        labels = [name for name in names if role_of(leaf(name)) == "label"]
        labels = labels or [name for name in names if cells[name].count() and not is_wordy(cells[name])]
        if options.label is not None or len(labels) == 1:
            note = f"Took {quoted(question)} as the column of questions."
            return replace(
                layout, label=tuple(labels) if options.label is None else layout.label, question=question, notes=(note,)
            )
        names = (question, *names)
    return replace(layout, label=names[:1], questions=names, passed_over=passed_over)
