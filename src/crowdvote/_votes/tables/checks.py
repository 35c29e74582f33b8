"""The one check of a reading, whatever its layout. A guess that fails it stops, and a flag draws a warning."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from crowdvote._core.errors import InputError, listed, quoted, warn
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.cells import coarse, distinguishing, grid_agreement, key_of, pick, repeats_in
from crowdvote._votes.tables.columns import QUESTION_WORDS, hints_at, name_fit, plain, words_of
from crowdvote._votes.tables.long import items_of, labels_of, unused_columns
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.parts import kind_hint
from crowdvote._votes.tables.shapes import Counts, Layout, Long, Survey, Wide
from crowdvote._votes.tables.unnesting import Unnested

_LARGE_SHARE, _FEW = 1 / 3, 5  # of the rows; a few repeats in a tiny table show nothing


class Problem(NamedTuple):
    reason: str
    is_stated: bool  # the user's own flag or header asks for this reading


def _of_long(table: Unnested, layout: Long, options: ReadOptions) -> Iterator[Problem]:
    cells, items, is_stated = table.cells, items_of(table, layout), options.item is not None
    voted = (labels_of(cells, layout).is_not_null() | (options.multiple is not None)) & items.is_not_null()
    cells, items = cells.filter(voted), items.filter(voted)
    keys = [items, *(cells[name] for name in (layout.annotator, layout.question) if name is not None)]
    others = unused_columns(cells, layout)
    if kind_of(options).edges:  # a vote may have a row for each mark
        for name in others:
            if plain(name) == "question" and repeats_in([*keys, cells[name]]) < repeats_in(keys):
                yield Problem(f"it pools the marks of several questions. Pass --question {quoted(name)}.", is_stated)
        keys.append(cells[layout.label[0]])
    repeats = 0 if layout.anonymous or options.duplicates is not None else repeats_in(keys)
    is_many = repeats >= max(_LARGE_SHARE * len(cells), _FEW)
    is_guess = layout.item != ("item",)
    if is_guess and layout.item and items.n_unique() == 1 and len(cells) >= _FEW:
        rivals = [name for name in others if name_fit(name, "item") > 0 and 1 < cells[name].n_unique() < len(cells)]
        if rivals or is_many:
            yield Problem(
                f"{listed(layout.item)} is {quoted(items[0])} in every row, so there is a single item. "
                "If another column names the items, give it to --item.",
                is_stated,
            )
    if not others or repeats < 0.1 * max(len(cells), 1):
        return
    names = distinguishing(cells, keys, others)
    asks = [name for name in names if not {*QUESTION_WORDS, "system"}.isdisjoint(words_of(name))]
    is_clear = asks or (names and repeats >= len(cells) / 2)
    is_doubtful = is_clear or (is_many and (names or is_guess))
    hint = "" if options.scale else kind_hint(pick(cells, others))
    if is_doubtful or hint:
        question = max(names, key=lambda name: not QUESTION_WORDS.isdisjoint(words_of(name)), default=None)
        yield Problem(
            f"{repeats / len(cells):.0%} of its rows count as an annotator's repeated answers, which are dropped"
            + (f", but {listed(names)} tells them apart." if names else ", so --item may need another column.")
            + f" {hint}".rstrip()
            + " If they are repeated samples, use them all with --duplicates keep, or only the last with "
            "--duplicates last."
            + (
                f" If they answer several questions, pass --question {quoted(question)}."
                if question and layout.question is None
                else ""
            ),
            is_stated or not is_doubtful or not (is_clear or is_guess),
        )


def _of_repeated_rows(cells: pl.DataFrame, layout: Wide | Survey | Counts, options: ReadOptions) -> Iterator[Problem]:
    names = list(filter(None, [layout.annotator]) if isinstance(layout, Survey) else layout.item)
    if not names or options.duplicates is not None:
        return
    key = key_of(cells, [*names, *filter(None, [layout.question])]).drop_nulls()
    repeats = repeats_in([key])
    if isinstance(layout, Counts):
        if repeats:
            yield Problem(
                f"the items in {listed(names)} repeat, so the counts of several rows are summed. "
                "Give --item the columns that name an item.",
                options.item is not None or names == ["item"],
            )
    elif repeats > len(key) / 4 and (repeats >= _FEW or not (options.layout or options.annotator)):
        asks = [name for name in cells.columns if plain(name) in QUESTION_WORDS - {layout.question, *names}]
        yield Problem(
            f"the values in column {listed(names)} repeat, as in a table with a row per vote, "
            f"so {repeats / len(key):.0%} of its rows are dropped."
            + (f" If the rows answer several questions, pass --question {quoted(asks[0])}." if asks else ""),
            bool(options.layout or options.annotator),
        )


def _of_direction(
    cells: pl.DataFrame, layout: Wide | Survey, options: ReadOptions, is_trial: bool
) -> Iterator[Problem]:
    """Votes on one item agree more than the votes of one annotator, unless a name says which is which."""
    is_wide, votes = isinstance(layout, Wide), pick(cells.head(500), layout.vote_columns[:100])
    rows = layout.item if isinstance(layout, Wide) else (layout.annotator or "",)
    down, across = ("item", "annotator") if is_wide else ("annotator", "item")
    named = [name for name in rows if name_fit(name, down) > 0]
    is_named = any(plain(name) not in ("id", "subject", "subjectid") for name in named)  # as respondents are, too
    if len(votes) < 3 or votes.width < 3 or options.may_list:
        return
    if any(hints_at(name, across) for name in votes.columns) or (is_named and votes.width < 2 * len(cells)):
        return
    in_rows, in_columns = grid_agreement(votes, coarse)
    on_items, by_annotators = (1 - in_rows, 1 - in_columns) if is_wide else (1 - in_columns, 1 - in_rows)
    is_stated, filled = bool(options.layout or options.annotator), sum(column.count() for column in votes)
    is_clear = by_annotators < 0.8 * on_items and (filled >= 60 or (votes.width > 3 and not is_stated))
    is_open = by_annotators <= on_items > 0 and (is_trial or (filled >= 60 and not (named or is_stated)))
    if is_clear or is_open:
        yield Problem(
            f"its labels agree {'down the columns' if is_wide else 'along the rows'} no less than the other way, as if "
            f"each row were an {across}. It is --format wide if the rows are items, and --format survey if they are "
            "annotators.",
            is_stated,
        )


def problems_with(
    table: Unnested, layout: Layout, options: ReadOptions, *, is_trial: bool = False
) -> Iterator[Problem]:
    """A single item, many rows dropped as repeats, summed rows, or a grid that reads as well transposed."""
    if isinstance(layout, Long):
        yield from () if layout.by_file else _of_long(table, layout, options)
        return
    yield from _of_repeated_rows(table.cells, layout, options)
    if not isinstance(layout, Counts):
        yield from _of_direction(table.cells, layout, options, is_trial)


def check_reading(table: Unnested, layout: Layout, options: ReadOptions, *, warns: bool = True) -> None:
    if problem := next(problems_with(table, layout, options), None):
        if not problem.is_stated:
            raise InputError(problem.reason, code="doubtful-reading")
        if warns:
            warn(f"Read as asked, although {problem.reason}")
