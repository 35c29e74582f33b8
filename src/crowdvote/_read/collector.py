"""Where every reader puts its rows: coded batch by batch, then cleaned and made into Votes or a Job."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import BatchEncoder, encode
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.coding.keys import joined, with_parts
from crowdvote._core.decimals import with_decimal_points
from crowdvote._core.errors import InputError, counted, located
from crowdvote._core.progress import report_progress
from crowdvote._core.threads import in_threads
from crowdvote._read import spelling
from crowdvote._read.labels import NO_ROW as NO_ROW
from crowdvote._read.labels import REASON as REASON
from crowdvote._read.labels import Labels, counted_reasons, typed
from crowdvote._read.selection import Selection
from crowdvote._read.sheet import ROW, Sheet
from crowdvote._votes.cleaning import MAX_CLASSES, require_few_classes, warn_of_lone_votes
from crowdvote._votes.gold import Gold, with_gold
from crowdvote._votes.job import QUESTION, Job
from crowdvote._votes.kind import kind_named
from crowdvote._votes.markers import warn_of_suspect_classes
from crowdvote._votes.questions import Answers, JobBuilder, by_question, warn_of_suspect_votes
from crowdvote._votes.scale import is_of_numbers
from crowdvote._votes.tables.kept import kept_by_item
from crowdvote._votes.tables.options import ReadOptions, Scale, VoteKind
from crowdvote._votes.tables.shapes import Long
from crowdvote._votes.tables.soft_columns import NEEDS_LONG, soft_error
from crowdvote._votes.tables.soft_columns import SOFT as SOFT
from crowdvote._votes.times import Stamps, Times
from crowdvote._votes.votes import Votes, assemble

_WHO = ("item", "annotator")
_ITEM = "\0item"
ONLY_QUESTION = "label"  # the name of a question that has none

Types = Mapping[str, pl.DataType]


def _winners(label: Coded) -> list[Any] | None:
    """To declare as the classes, so that many different winners do not pass for free text."""
    return label.ids.to_list() if len(label.ids) > 1 else None


class VoteCollector:
    def __init__(self, options: ReadOptions, several_files: bool) -> None:
        self.options = options
        self.several_files = several_files
        self.notes: list[str] = []
        self.dropped: Counter[str] = Counter()  # for every question
        self.floats_are_whole = several_files
        self.is_pairs = options.left is not None  # then a label names a winner, and one vote on a task is usual
        self.is_gold = False  # then too one answer to an item is usual
        self.anonymous = False
        self.is_plain = False  # a table, which unlike an export does not say what its questions are
        self.classes_are_headers = False  # then they are all of the classes, but in no declared order
        self.item_parts: dict[str, pl.DataType] = {}  # the columns and their types, if several name the item
        self.where = "the label column"
        self.anonymous_and_by_file: tuple[bool, bool] | None = None  # of the first plain table
        self.decimal_commas: set[bool] = set()  # whether each table has them
        self.annotator_places: dict[str, str] = {}  # the file, folder or sheet that each annotator is named after
        self.selection = Selection(options)
        self.long_tables: list[tuple[Sheet, Long]] = []
        self.wide_items: dict[tuple[str, ...], set[str]] = defaultdict(set)  # by the tables' annotators
        self.named = {*options.labels, options.label or ""}  # questions that may not be left out
        self.guessed: set[str] = set()  # columns that were taken for questions, and may describe the item instead
        self._encoders = {role: BatchEncoder() for role in _WHO}
        self._types: dict[str, set[pl.DataType]] = {role: set() for role in _WHO}
        self._labels: dict[str, Labels] = defaultdict(Labels)
        self._positions: dict[str | None, list[Array]] = defaultdict(list)  # each question's rows
        self._selections: dict[str, tuple[str, ...]] = {}
        self._kinds: dict[str, Scale | None] = {}
        self._left_out: dict[str, str] = {}
        self._gold: dict[str | None, list[pl.DataFrame]] = defaultdict(list)
        self._kept: list[pl.DataFrame] = []
        self._kept_types: dict[str, set[pl.DataType]] = defaultdict(set)
        self._stamps: list[Stamps] = []
        self._aliases: list[pl.DataFrame] = []
        self._rows = 0

    def note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def add(self, rows: pl.DataFrame, place: str, types: Types | None = None, stamps: Stamps | None = None) -> None:
        """Take text columns for the ROLES, and ROW. A row with a REASON is not a vote, but its item exists.

        In a job, QUESTION says what each row answers. A row with none is about every question.

        SOFT may hold each answer's probabilities, as a list of {"label": text, "probability": 0 to 1}, or null. Its
        labels are matched to the classes whatever their case and spacing, and the others are left out.
        """
        dtype = (types or {}).get("label")
        if not self.options.is_job or QUESTION not in rows.columns:
            return self.add_columns(rows, {ONLY_QUESTION: rows["label"]}, place, types, {ONLY_QUESTION: dtype}, stamps)
        positions = self._add_who(rows, types, stamps)
        for name, answering in by_question(encode(rows[QUESTION])).items():
            self._labels[name].add(rows.drop(*_WHO, QUESTION)[answering], place, dtype)
            self._positions[name].append(positions[answering])
        shared = rows[QUESTION].is_null()
        self._positions[None].append(positions[shared.to_numpy()])
        self.dropped += counted_reasons(rows.filter(shared))
        return None

    def add_columns(
        self,
        rows: pl.DataFrame,
        labels: Mapping[str, pl.Series],
        place: str,
        types: Types | None,
        label_types: Mapping[str, pl.DataType | None],
        stamps: Stamps | None = None,
    ) -> None:
        """As `add`, for rows that answer several questions each."""
        asked = self.options
        positions = self._add_who(rows, types, stamps)
        for name, column in labels.items():
            self._labels[name].add(rows.with_columns(column.alias("label")), place, label_types.get(name))
            if asked.is_job:
                self._positions[name].append(positions)
            elif asked.has_classes and (count := self._labels[name].most_in_a_batch) > 10 * MAX_CLASSES:
                require_few_classes(count, self.where)

    def _add_who(self, rows: pl.DataFrame, types: Types | None, stamps: Stamps | None) -> Array:
        if stamps is not None:
            self._stamps.append(replace(stamps, start=self._rows))
        list(in_threads(lambda role: self._encoders[role].add(rows[role]), _WHO, len(rows)))
        for role in _WHO:
            self._types[role].add((types or {}).get(role, pl.String()))
        self._rows += len(rows)
        report_progress("Reading", self._rows)
        return np.arange(self._rows - len(rows), self._rows)

    def item_keys(self, rows: pl.DataFrame, names: Sequence[str], types: Types) -> pl.Series:
        """One id from the columns that name the item."""
        if len(names) == 1:
            return rows[names[0]]
        self.item_parts = self.item_parts or {name: types.get(name, pl.String()) for name in names}
        return joined([spelling.tidy(rows[name]) for name in names])

    def add_gold(self, items: pl.Series, labels: pl.Series, question: str | None = None) -> None:
        rows = pl.DataFrame({"item": spelling.tidy(items), "label": spelling.tidy(labels)})
        self._gold[question if self.options.is_job else None].append(rows.drop_nulls())

    def add_aliases(self, aliases: pl.Series, items: pl.Series) -> None:
        """Other names for these items, which another file may use."""
        rows = pl.DataFrame({"alias": aliases, "item": items}).unique(maintain_order=True)
        rows = pl.DataFrame([spelling.tidy(column) for column in rows]).drop_nulls()
        self._aliases.append(rows.join(rows, left_on="alias", right_on="item", how="anti", maintain_order="left"))

    def _without_aliases(self, items: pl.Series) -> pl.Series:
        if not self._aliases:
            return items
        known = pl.concat(self._aliases).unique("alias", keep="first", maintain_order=True)
        return items.replace(known["alias"], known["item"])

    def add_selection(self, question: str, names: Iterable[str]) -> None:
        """Record that these yes-or-no questions are the options of one."""
        self._selections[question] = tuple(dict.fromkeys([*self._selections.get(question, ()), *names]))

    def state_kind(self, kind: VoteKind, question: str | None = None) -> None:
        """Say what an export's answers are, before adding them. Only a job needs the `question`."""
        stated = replace(self.options, kind=kind, scale=None, multiple=None, classes=None)
        if self.options.is_job:
            self._kinds[question or ONLY_QUESTION] = stated.scale
        elif self.options.kind not in (None, kind):
            raise InputError(f"it holds {kind}, and not {self.options.kind}. Check --kind and --label.", code="kind")
        else:
            self.options = replace(self.options, kind=kind)

    def leave_out(self, question: str, why: str) -> None:
        self._left_out.setdefault(question, why)

    def add_kept(
        self, items: pl.Series, columns: pl.DataFrame, places: pl.Series | None = None, types: Types | None = None
    ) -> None:
        """Take text columns that describe the items, in any number of rows for each."""
        if not columns.width:
            return
        rows = columns.cast(pl.String).with_columns(items.cast(pl.String).alias(_ITEM))
        is_new = rows.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        where = pl.lit(None, pl.String) if places is None else places.cast(pl.String)
        self._kept.append(rows.with_columns(where.alias(ROW)).filter(is_new))
        for name in columns.columns:
            self._kept_types[name].add((types or {}).get(name, pl.String()))

    def _column(self, role: str) -> Coded:
        column = self._encoders.pop(role).finish()
        if role == "item" and self.item_parts:
            return Coded(with_parts(column.ids, list(self.item_parts), self.item_parts), column.codes)
        column = spelling.tidied(column, role, self.notes)
        if role == "annotator":
            spelling.warn_of_namesakes(column.ids.text)
        elif self._aliases:
            merged = encode(self._without_aliases(column.ids.text))
            if count := len(column.ids) - len(merged.ids):
                self.note(f"Matched {counted(count, 'item')} across the files by their HITId.")
            column = column.recoded(merged.ids, merged.codes)
        return typed(column, self._types[role])

    @property
    def has_kept(self) -> bool:
        return bool(self._kept)

    def _kept_columns(self, item: Coded) -> dict[str, Coded]:
        if not self._kept:
            if self.options.keep:
                raise InputError("it has no columns that describe the items, to keep or to group by.")
            return {}
        rows = pl.concat(self._kept, how="diagonal")
        names = rows[_ITEM] if self.item_parts else self._without_aliases(spelling.tidy(rows[_ITEM]))
        items = Coded(item.ids, item.ids.find(names))
        columns = {name: typed(encode(rows[name]), types) for name, types in self._kept_types.items()}
        return kept_by_item(items, columns, lambda row: rows[ROW][row] or "")

    def _respelled(self, labels: Labels, label: Coded, classes: list[Any] | None, scale: Scale | None) -> Coded:
        if not kind_named(scale).takes_labels:
            return label
        if is_of_numbers(scale, classes):
            label = spelling.respell(label, with_decimal_points(label.ids.text, self.decimal_commas == {True}))
        is_numbers = scale is not None and classes is None
        options = replace(self.options, classes=classes, keep_case=self.options.keep_case or is_numbers)
        label = spelling.merge_spellings(label, self.notes, None, options, self.floats_are_whole)
        return typed(label, labels.types)

    def finish(self, source: str) -> Votes | Job:
        with located(source):
            self.dropped += self.selection.dropped()
        if not self._rows and (self.is_plain or not self._left_out):
            raise InputError(f"{source}: there are no rows of votes in it. Export it again.")
        if self.options.is_soft and not any(layout.soft for _, layout in self.long_tables):
            raise soft_error(f"{source}: {NEEDS_LONG} If this is one, pass --format long.")
        return self._job(source) if self.options.is_job else self._votes(source)

    def _votes(self, source: str) -> Votes:
        labels, options = self._labels[ONLY_QUESTION], self.options
        label, candidates = labels.finish(options, self.notes)
        label = self._respelled(labels, label, options.classes, options.scale)
        item, annotator = map(self._column, _WHO)
        classes = _winners(label) if self.is_pairs else options.classes
        with located(source):
            options.panel.require_among(None if self.anonymous else annotator.ids)
            votes = assemble(
                item, annotator, label, options.duplicates_for(self.anonymous), classes, self.where,
                candidates=candidates, dropped=self.dropped + labels.dropped,
                scale=options.scale, place=labels.place, is_in_order=not self.classes_are_headers,
                times=Times.of(self._rows, self._stamps), panel=options.panel, soft=labels.soft(),
            )  # fmt: skip
            votes = replace(votes, kept=self._kept_columns(item))
        if classes is None and not options.kind:
            warn_of_suspect_classes(votes.label.ids.text, source)
        if not (self.is_pairs or self.is_gold) and np.bincount(votes.item.codes).max() == 1:
            warn_of_lone_votes(len(votes), votes.n_items, votes.n_annotators, source)
        votes = self._with_gold({ONLY_QUESTION: votes}, source)[ONLY_QUESTION]
        return replace(votes, notes=tuple(self.notes) + (() if self.anonymous else votes.notes))

    def _answers(self, name: str) -> Answers:
        labels = self._labels[name]
        label, candidates = labels.finish(self.options, self.notes)
        rows, soft = np.concatenate(self._positions.pop(name)), labels.soft()
        if shared := list(filter(len, self._positions[None])):
            order = np.argsort(rows := np.concatenate([rows, *shared]), kind="stable")
            codes = np.pad(label.codes, (0, len(rows) - len(candidates)), constant_values=MISSING)
            label, candidates = Coded(label.ids, codes[order]), np.pad(candidates, (0, len(rows) - len(candidates)))
            rows, candidates = rows[order], candidates[order]
            soft = None if soft is None else soft.extend_constant(None, len(rows) - len(soft)).gather(order)
        classes = None
        if self.is_pairs and not self.options.all_questions:
            classes = _winners(self._respelled(labels, label, None, None))
        return Answers(
            None if len(rows) == self._rows else rows, label, candidates, self.dropped + labels.dropped,
            labels.place, partial(self._respelled, labels), is_guess=name in self.guessed, is_vetted=not self.is_plain,
            order=classes, soft=soft, kind=self._kinds.get(name),
        )  # fmt: skip

    def _job(self, source: str) -> Job:
        options = self.options
        if not self._rows:
            self.add(pl.DataFrame(schema=dict.fromkeys([*_WHO, "label", QUESTION, ROW], pl.String)), "")
        item, annotator = map(self._column, _WHO)
        answers = {name: self._answers(name) for name in self._labels}
        left_out = {name: why for name, why in self._left_out.items() if name not in answers}
        with located(source):
            options.panel.require_among(None if self.anonymous else annotator.ids)
            job = JobBuilder(
                item, annotator, options, options.duplicates_for(self.anonymous), self._kept_columns(item),
                self._selections, left_out, self.notes, not self.classes_are_headers,
                Times.of(self._rows, self._stamps),
            ).build(answers, self.named)  # fmt: skip
        questions = self._with_gold(job, source)
        job = replace(job, questions=questions, notes=tuple(dict.fromkeys(self.notes)), source=source)
        if not (self.is_pairs or self.is_gold):
            warn_of_suspect_votes(job)
        return replace(job, item_column=options.item, shared_drops=dict(self.dropped))

    def _with_gold(self, questions: Mapping[str, Votes], source: str) -> dict[str, Votes]:
        """With the gold that came with the votes, and marked with their source."""
        if len(questions) > 1 and any(map(len, self._gold[None])):
            self.note("Did not use the export's own gold, as it does not say which question it answers.")
        finished, used = {}, set()
        for name, votes in questions.items():
            finished[name] = replace(votes, source=source, anonymous=self.anonymous)
            if not (parts := self._gold[name] + (self._gold[None] if len(questions) == 1 else [])):
                continue
            gold = pl.concat(parts).unique(maintain_order=True)
            gold = gold.filter(~spelling.is_marker(gold["label"], self.options))
            if self.options.is_job and len(gold):  # the item may be another question's
                gold = gold.filter(votes.item.ids.find(gold["item"]) != MISSING)
            agreed = gold.filter(pl.col("item").is_unique())
            if clashing := gold["item"].n_unique() - len(agreed):
                self.note(f"Left out the gold of {counted(clashing, 'item')} with more than one gold answer.")
            if len(agreed):
                finished[name] = with_gold(finished[name], Gold.of(agreed["item"], agreed["label"], source))
                used |= set(agreed["item"])
        if used:
            self.note(f"Used the export's own gold for {counted(len(used), 'item')}.")
        return finished
