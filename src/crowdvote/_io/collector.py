"""Where every reader puts its rows: coded batch by batch, then cleaned and made into Votes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.encoding import BatchEncoder
from crowdvote._coding.ids import MISSING, Coded, Ids, from_text
from crowdvote._coding.keys import joined, with_parts
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, counted, listed, located, quoted
from crowdvote._core.progress import report_progress
from crowdvote._core.threads import in_threads
from crowdvote._io import spelling
from crowdvote._io.options import ReadOptions
from crowdvote._io.sheet import ROW
from crowdvote._tables.columns import ROLES
from crowdvote._votes.classes import declared_classes
from crowdvote._votes.cleaning import MAX_CLASSES, require_few_classes, warn_of_lone_votes, without_markers
from crowdvote._votes.gold import Gold, with_gold
from crowdvote._votes.markers import warn_of_doubtful_classes
from crowdvote._votes.votes import Votes, assemble

REASON = "reason"
NO_ROW = ""  # the reason of an entry that only says that an item exists, and so is not counted


class VoteCollector:
    def __init__(self, options: ReadOptions, several_files: bool) -> None:
        self.options = options
        self.several_files = several_files
        self.notes: list[str] = []
        self.dropped: Counter[str] = Counter()
        self.floats_are_whole = several_files
        self.anonymous = False
        self.classes_are_headers = False  # then they are all of the classes, but in no declared order
        self.item_parts: dict[str, pl.DataType] = {}  # the columns and their types, if several name the item
        self.where = "the label column"
        self.seen: set[object] = set()  # for readers whose files repeat each other's records
        self.memory: dict[Any, Any] = {}  # what a reader carries from one file to the next
        self._encoders = {role: BatchEncoder() for role in ROLES}
        self._types: dict[str, set[pl.DataType]] = {role: set() for role in ROLES}
        self._candidates: list[Array] = []
        self._first_places: dict[str, str] = {}
        self._gold: list[pl.DataFrame] = []
        self._rows = 0

    def note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def add(self, rows: pl.DataFrame, place: str, types: Mapping[str, pl.DataType] | None = None) -> None:
        """Take text columns for the ROLES, and ROW. A row with a REASON is not a vote, but its item exists."""
        is_vote = np.ones(len(rows), bool)
        if REASON in rows.columns:
            is_vote = rows[REASON].is_null().to_numpy()
            self.dropped.update(reason for reason in rows[REASON].drop_nulls() if reason != NO_ROW)
            rows = rows.with_columns(pl.when(pl.col(REASON).is_null()).then("label").alias("label"))
        list(in_threads(lambda role: self._encoders[role].add(rows[role]), ROLES, len(rows)))
        for role in ROLES:
            self._types[role].add((types or {}).get(role, pl.String()))
        firsts = rows["label"].arg_unique()
        if len(firsts) > 10 * MAX_CLASSES or len(self._first_places) > 10 * MAX_CLASSES:
            require_few_classes(max(len(firsts), len(self._first_places)), self.where)
        for label, row in zip(rows["label"].gather(firsts), rows[ROW].gather(firsts), strict=True):
            if label is not None:
                self._first_places.setdefault(label, f"{place} {row}".lstrip())
        self._candidates.append(is_vote)
        self._rows += len(rows)
        report_progress("Reading", self._rows)

    def item_keys(self, rows: pl.DataFrame, names: Sequence[str], types: Mapping[str, pl.DataType]) -> pl.Series:
        """One id from the columns that name the item."""
        if len(names) == 1:
            return rows[names[0]]
        self.item_parts = self.item_parts or {name: types.get(name, pl.String()) for name in names}
        return joined([spelling.tidy(rows[name]) for name in names])

    def add_gold(self, items: pl.Series, labels: pl.Series) -> None:
        self._gold.append(pl.DataFrame({"item": spelling.tidy(items), "label": spelling.tidy(labels)}).drop_nulls())

    def _column(self, role: str) -> Coded:
        column = self._encoders.pop(role).finish()
        return column if role == "item" and self.item_parts else spelling.tidied(column, role, self.notes)

    def _typed(self, column: Coded, role: str) -> Coded:
        dtype = next(iter(self._types[role])) if len(self._types[role]) == 1 else pl.String()
        return column if dtype == pl.String else Coded(Ids(from_text(column.ids.text, dtype)), column.codes)

    def _labels(self, candidates: Array) -> Coded:
        label, options = self._column("label"), self.options
        if options.missing:
            is_marker = spelling.is_marker(label.ids.text, options).to_numpy()
            label = without_markers(label, is_marker, candidates, self.dropped)
        label = spelling.merge_spellings(label, self.notes, None, options, self.floats_are_whole)
        return label if options.classes is None else self._declared_labels(label, declared_classes(options.classes))

    def _declared_labels(self, label: Coded, classes: Ids) -> Coded:
        if len(outside := label.ids.text.filter(classes.find(label.ids.text) == MISSING)):
            as_written = spelling.tidy(pl.Series(list(self._first_places))).to_list()
            place = list(self._first_places.values())[as_written.index(outside[0])]
            raise InputError(
                f"{place} has the label {quoted(outside[0])}, which is not among {listed(classes.text)}. "
                "Add it to --classes, or name it with --missing."
            )
        return label

    def finish(self, source: str) -> Votes:
        if not self._rows:
            raise InputError(f"{source}: there are no rows of votes in it. Export it again.")
        candidates = np.concatenate(self._candidates)
        self._candidates.clear()
        label = self._typed(self._labels(candidates), "label")
        item, annotator = (self._typed(self._column(role), role) for role in ROLES[:2])
        if self.item_parts:
            item = Coded(with_parts(item.ids, list(self.item_parts), self.item_parts), item.codes)
        duplicates = "keep" if self.anonymous else self.options.duplicates or "last"
        with located(source):
            votes = assemble(
                item, annotator, label, duplicates, self.options.classes, self.where,
                candidates=candidates, dropped=self.dropped,
            )  # fmt: skip
        votes = replace(votes, ordered=votes.ordered and not self.classes_are_headers)
        if self.options.classes is None:
            warn_of_doubtful_classes(votes.label.ids.text, source)
        warn_of_lone_votes(len(votes), votes.n_items, votes.n_annotators, source)
        if self._gold and len(gold := pl.concat(self._gold).unique(maintain_order=True)):
            votes = self._with_own_gold(votes, gold, source)
        notes = tuple(self.notes) + (() if self.anonymous else votes.notes)
        return replace(votes, notes=notes, source=source, anonymous=self.anonymous)

    def _with_own_gold(self, votes: Votes, gold: pl.DataFrame, source: str) -> Votes:
        gold = gold.filter(~spelling.is_marker(gold["label"], self.options))
        agreed = gold.filter(pl.col("item").is_unique())
        if clashing := gold["item"].n_unique() - len(agreed):
            self.note(f"Left out the gold of {counted(clashing, 'item')} with more than one gold answer.")
        if not len(agreed):
            return votes
        self.note(f"Used the export's own gold for {counted(len(agreed), 'item')}.")
        return with_gold(votes, Gold.of(agreed["item"], agreed["label"], source))
