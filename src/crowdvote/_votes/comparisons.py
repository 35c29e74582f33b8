"""Pairwise votes: in each, an annotator says which of two items is better."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import Coded, Ids, loose_spelling
from crowdvote._coding.keys import join_coded
from crowdvote._coding.stacking import stacked
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, OptionError, counted, listed, warn
from crowdvote._core.threads import in_threads
from crowdvote._tables.columns import FILE_AS_ANNOTATOR
from crowdvote._tables.frames import Kind, Table
from crowdvote._tables.options import Duplicates, ReadOptions
from crowdvote._tables.pairwise import PairColumns, find_pair_columns
from crowdvote._votes.cleaning import repeated_rows, report_repeats
from crowdvote._votes.rows import marks_missing
from crowdvote._votes.winners import Place, outcomes, ticked_side
from crowdvote._votes.wording import describe_dropped, describe_reading


@dataclass(frozen=True)
class Comparisons:
    """A row per vote. `left` and `right` share their ids, and all ids are in natural order."""

    left: Coded
    right: Coded
    outcome: Array  # twice the left item's share of the win
    annotator: Coded | None = None
    prompt: Coded | None = None  # what the two were compared on
    question: Coded | None = None
    kind: Kind = "polars"
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def items(self) -> Ids:
        return self.left.ids

    def at(self, rows: Array) -> "Comparisons":
        """Those rows, with only the ids that occur in them."""
        both = Coded(self.items, np.concatenate([self.left.codes[rows], self.right.codes[rows]])).sorted_and_used()
        left, right = (Coded(both.ids, codes) for codes in np.split(both.codes, 2))
        annotator, prompt, question = (
            None if column is None else column.at(rows).sorted_and_used()
            for column in (self.annotator, self.prompt, self.question)
        )
        return Comparisons(left, right, self.outcome[rows], annotator, prompt, question, self.kind)

    def reading_lines(self) -> list[str]:
        who = "" if self.annotator is None else f" by {counted(len(self.annotator.ids), 'annotator')}"
        what = f"{counted(len(self), 'comparison')} of {counted(len(self.items), 'item')}{who}"
        return describe_reading(what, self.dropped, self.notes)


@dataclass(frozen=True)
class PairRows:
    """A table's columns by their roles, before any row is dropped."""

    columns: dict[str, Coded]  # left, right, label, and perhaps annotator, item and question
    headers: tuple[str, str]
    place: Place
    notes: tuple[str, ...]

    @classmethod
    def of(cls, found: PairColumns, coded: Callable[[str], Coded], place: Place) -> "PairRows":
        labels = {name: coded(name) for name in found.label}
        columns = {"left": coded(found.left), "right": coded(found.right)}
        columns["label"] = labels[found.label[0]] if len(labels) == 1 else ticked_side(labels, place)
        if found.item:
            columns["item"] = join_coded({name: coded(name) for name in found.item})
        for role, name in (("annotator", found.annotator), ("question", found.question)):
            if name is not None:
                columns[role] = coded(name)
        return cls(columns, (found.left, found.right) if len(labels) == 1 else ("left", "right"), place, found.notes)


def _with_shared_ids(left: Coded, right: Coded) -> tuple[Coded, Coded]:
    every = [Coded(side.ids, np.arange(len(side.ids), dtype=np.int32)) for side in (left, right)]
    both = stacked(every).sorted()
    return left.recoded(both.ids, both.codes[: len(left.ids)]), right.recoded(both.ids, both.codes[len(left.ids) :])


def _without_repeats(votes: Comparisons, duplicates: Duplicates | None) -> Comparisons:
    """The two orders of a pair are different questions, as judges are often asked both."""
    if votes.prompt is None or votes.annotator is None:
        if duplicates not in (None, "keep"):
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
    rows: PairRows, options: ReadOptions, is_marker: Callable[[pl.Series], pl.Series], kind: Kind = "polars"
) -> Comparisons:
    left, right = _with_shared_ids(rows.columns["left"], rows.columns["right"])
    label = rows.columns["label"]
    others = {role: rows.columns[role].sorted() for role in ("annotator", "item", "question") if role in rows.columns}
    markers = is_marker(label.ids.text).to_numpy()
    faults = {"no item to compare": (left.codes < 0) | (right.codes < 0), "no label": label.codes < 0}
    if markers.any():
        faults["marked as missing"] = np.append(markers, False)[label.codes]
    faults |= {f"no {role}": column.codes < 0 for role, column in others.items()}
    faults["an item against itself"] = left.codes == right.codes
    kept, dropped = np.ones(len(label.codes), bool), {}
    for reason, is_faulty in faults.items():
        if count := int(np.count_nonzero(kept & is_faulty)):
            dropped[reason] = count
            kept &= ~is_faulty
    if not kept.any():
        raise InputError(f"there are no comparisons{describe_dropped(dropped, ': ')}. Check the columns.")
    votes = Comparisons(left, right, kept, others.get("annotator"), others.get("item"), others.get("question"), kind)
    notes = rows.notes
    if dropped:
        votes, label = votes.at(kept), label.at(kept)
        if lost := len(left.ids) - len(votes.items):
            notes += (f"Left out {counted(lost, 'item')} whose rows were all dropped.",)

    names = votes.items.text
    if not options.keep_case and len(twins := names.filter(loose_spelling(names).is_duplicated())):
        warn(f"{listed(twins, 6)} were ranked as different items. If they are one, spell them alike.")

    def place(row: int) -> str:
        return rows.place(int(np.flatnonzero(kept)[row]))

    outcome = outcomes(votes.left, votes.right, label, rows.headers, options.winners, options.keep_case, place)
    return _without_repeats(replace(votes, outcome=outcome, dropped=dropped, notes=notes), options.duplicates)


def comparisons_in(data: Any, options: ReadOptions) -> Comparisons:
    """Of a table in memory."""
    view = Table(data)
    found = find_pair_columns(view.names, options)
    if found.annotator is None and options.annotator == FILE_AS_ANNOTATOR:
        raise OptionError("A table in memory has no file name. Give annotator= a column.")

    def code(name: str) -> Coded:
        return view.coded_or_json(name) if name in (found.annotator, *found.item) else view.coded(name)

    coded = dict(zip(found.names, in_threads(code, found.names, len(view)), strict=True))
    rows = PairRows.of(found, coded.__getitem__, lambda row: f"row {row + 1}")
    return comparisons_of(rows, options, lambda text: marks_missing(text, options.missing), view.kind)
