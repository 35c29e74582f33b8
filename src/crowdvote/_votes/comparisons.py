"""Pairwise votes: in each, an annotator says which of two items is better."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import stacked
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.coding.keys import join_coded
from crowdvote._core.errors import InputError, counted, listed
from crowdvote._votes.cleaning import (
    complete_rows,
    describe_reading,
    repeated_rows,
    report_repeats,
    require_votes,
    without_markers,
)
from crowdvote._votes.kind import kind_named
from crowdvote._votes.markers import warn_of_near_twins
from crowdvote._votes.tables.frames import TableType
from crowdvote._votes.tables.options import Duplicates, ReadOptions
from crowdvote._votes.tables.pairwise import PairColumns
from crowdvote._votes.winners import Place, WinnerColumn, names_winners, ticked_side


@dataclass(frozen=True)
class Comparisons:
    """A row per vote. `left` and `right` share their ids, and all ids are in natural order."""

    left: Coded
    right: Coded
    outcome: Array  # twice the left item's share of the win
    annotator: Coded | None = None
    prompt: Coded | None = None  # what the two were compared on
    question: Coded | None = None
    table_type: TableType = "polars"
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def items(self) -> Ids:
        return self.left.ids

    @property
    def is_swapped(self) -> Array:
        """Whether each row shows its pair against the order of the ids."""
        return np.asarray(self.left.codes > self.right.codes)

    def comparison_keys(self) -> Array:
        """A number that rows share if they have the same prompt, and the same pair in either order."""
        left, right, size = self.left.codes, self.right.codes, len(self.items)
        prompt = np.zeros(len(self), np.int64) if self.prompt is None else self.prompt.codes.astype(np.int64)
        return np.asarray((prompt * size + np.minimum(left, right)) * size + np.maximum(left, right))

    def at(self, rows: Array) -> "Comparisons":
        """Those rows, with only the ids that occur in them."""
        both = Coded(self.items, np.concatenate([self.left.codes[rows], self.right.codes[rows]])).sorted_and_used()
        left, right = (Coded(both.ids, codes) for codes in np.split(both.codes, 2))
        annotator, prompt, question = (
            None if column is None else column.at(rows).sorted_and_used()
            for column in (self.annotator, self.prompt, self.question)
        )
        return Comparisons(left, right, self.outcome[rows], annotator, prompt, question, self.table_type)

    def reading_lines(self) -> list[str]:
        who = "" if self.annotator is None else f" by {counted(len(self.annotator.ids), 'annotator')}"
        what = f"{counted(len(self), 'comparison')} of {counted(len(self.items), 'item')}{who}"
        return describe_reading(what, self.dropped, self.notes)


@dataclass(frozen=True)
class PairRows:
    """One source's answers to one question, by their roles, before any row is dropped."""

    columns: dict[str, Coded]  # left, right, label, and perhaps annotator, item and question
    headers: tuple[str, str]
    place: Place
    name: str  # of the question


def pair_rows(found: PairColumns, coded: Callable[[str], Coded], place: Place) -> list[PairRows]:
    named = {"left": found.left, "right": found.right, "annotator": found.annotator, "question": found.question}
    columns = {role: coded(name) for role, name in named.items() if name is not None}
    if found.item:
        columns["item"] = join_coded({name: coded(name) for name in found.item})
    parts = []
    for first, *ticks in found.labels:
        label = ticked_side({name: coded(name) for name in (first, *ticks)}, place) if ticks else coded(first)
        headers = ("left", "right") if ticks else (found.left, found.right)
        parts.append(PairRows(columns | {"label": label}, headers, place, first))
    return parts


def _with_question(part: PairRows) -> PairRows:
    question = Coded(Ids.of([part.name]), np.zeros(len(part.columns["label"].codes), np.int32))
    if (column := part.columns.get("question")) is not None:
        question = Coded(Ids(column.ids.text + f".{part.name}"), column.codes)
    return replace(part, columns=part.columns | {"question": question})


def _questions_on_pairs(parts: list[PairRows], notes: list[str]) -> list[PairRows]:
    usable = {
        part.name
        for part in parts
        if names_winners(part.columns["left"], part.columns["right"], part.columns["label"], part.headers)
    }
    others = dict.fromkeys(part.name for part in parts if part.name not in usable)
    if not usable:
        raise InputError(f"none of {listed(others, 40)} names a side or the winner. Name the question with --label.")
    if others:
        notes.append(f"Left out {listed(others, 12)}, where most answers name no side and no winner.")
    return [part for part in parts if part.name in usable]


def _joined(parts: list[PairRows]) -> PairRows:
    if len({frozenset(part.columns) for part in parts}) > 1:
        raise InputError("some of the files have an annotator column and some do not. Name only the files of votes.")
    starts = np.cumsum([0, *(len(part.columns["label"].codes) for part in parts)])

    def place(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return parts[part].place(row - int(starts[part]))

    columns = {role: stacked([part.columns[role] for part in parts]) for role in parts[0].columns}
    return replace(parts[0], columns=columns, place=place)


def _with_shared_ids(left: Coded, right: Coded) -> tuple[Coded, Coded]:
    every = [Coded(side.ids, np.arange(len(side.ids), dtype=np.int32)) for side in (left, right)]
    both = stacked(every).sorted()
    return left.recoded(both.ids, both.codes[: len(left.ids)]), right.recoded(both.ids, both.codes[len(left.ids) :])


def _without_repeats(votes: Comparisons, duplicates: Duplicates | None) -> Comparisons:
    """The two orders of a pair are different questions, as judges are often asked both."""
    if votes.prompt is None or votes.annotator is None:
        if votes.prompt is not None and duplicates not in (None, "keep"):
            raise InputError("--duplicates needs an annotator column. Name it with --annotator.")
        return votes
    parts = {"question": votes.question, "item": votes.prompt, "left": votes.left, "right": votes.right}
    asked = join_coded({name: part for name, part in parts.items() if part is not None})
    rule, dropped = duplicates or "last", Counter(votes.dropped)
    repeats = repeated_rows(asked, votes.annotator, rule)
    notes = votes.notes + report_repeats(len(repeats), rule, dropped)
    counting = votes if rule == "keep" else votes.at(np.delete(np.arange(len(votes)), repeats))
    return replace(counting, dropped=dict(dropped), notes=notes)


def comparisons_of(
    parts: list[PairRows],
    options: ReadOptions,
    is_marker: Callable[[pl.Series], pl.Series],
    dropped: Counter[str],
    notes: list[str],
) -> Comparisons:
    """Every source ends here, with what it has already `dropped` and noted."""
    if options.all_questions:
        parts = _questions_on_pairs(parts, notes)
    if options.all_questions or options.labels:
        parts = list(map(_with_question, parts))
    rows = parts[0] if len(parts) == 1 else _joined(parts)
    left, right = _with_shared_ids(rows.columns["left"], rows.columns["right"])
    label = rows.columns["label"]
    roles = [role for role in ("annotator", "item", "question") if role in rows.columns]
    others: dict[str, Coded] = {role: rows.columns[role].sorted() for role in roles}
    kept = np.ones(len(label.codes), bool)
    if options.missing:
        label = without_markers(label, is_marker(label.ids.text).to_numpy(), kept, dropped)
    both_sides = Coded(left.ids, np.minimum(left.codes, right.codes))
    kept = complete_rows({"item to compare": both_sides, "label": label, **others}, kept, dropped)
    options.panel.require_among(others["annotator"].ids if "annotator" in others else None)
    if options.panel:
        kept = options.panel.rows(others["annotator"], kept, dropped)
    is_against_itself = kept & (left.codes == right.codes)
    dropped += Counter({"an item against itself": int(np.count_nonzero(is_against_itself))})
    kept &= ~is_against_itself
    require_votes(int(kept.sum()), dropped, "comparisons")
    votes = Comparisons(left, right, kept, others.get("annotator"), others.get("item"), others.get("question"))
    if not kept.all():
        votes, label = votes.at(kept), label.at(kept)
        if lost := len(left.ids) - len(votes.items):
            notes.append(f"Left out {counted(lost, 'item')} whose rows were all dropped.")

    if not options.keep_case:
        warn_of_near_twins(votes.items.text, "ranked as different items")

    def place(row: int) -> str:
        return rows.place(int(np.flatnonzero(kept)[row]))

    column = WinnerColumn(votes.left, votes.right, rows.headers, options.winners, options.keep_case, place)
    outcome = kind_named("pair").parse(label, column).codes
    votes = replace(votes, outcome=outcome, dropped=dict(dropped), notes=tuple(dict.fromkeys(notes)))
    return _without_repeats(votes, options.duplicates)
