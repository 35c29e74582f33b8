"""The encoded votes that everything else works on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Coded
from crowdvote._core.arrays import Array, cross_count
from crowdvote._core.errors import InputError, OptionError, listed, quoted, require_choice, warn
from crowdvote._tables.columns import ROLES, NamedColumns
from crowdvote._tables.frames import Kind, Table, build_table
from crowdvote._tables.layout import Counts, Grid, Layout, Long, find_layout, listed_annotators
from crowdvote._tables.wide import Wide
from crowdvote._votes import cleaning
from crowdvote._votes.classes import declared_classes
from crowdvote._votes.cleaning import Duplicates
from crowdvote._votes.options import TableOptions
from crowdvote._votes.rows import is_numbered, rows_of
from crowdvote._votes.wording import describe_dropped, describe_votes


@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """Who gave which label to which item. Make one with `crowdvote.read` or a `from_` method.

    `dropped` counts the rows that were not votes, by reason, and `notes` says what else reading did.
    """

    item: Coded  # ids in order of first appearance, including items whose rows were all dropped
    annotator: Coded  # ids in natural order
    label: Coded  # ids in natural or declared order
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    kind: Kind = "polars"
    source: str = ""
    anonymous: bool = False  # a count table does not say who voted
    ordered: bool = False  # the user declared the classes' order
    gold: Array | None = None  # each item's gold class, or MISSING

    @classmethod
    def from_long(
        cls,
        table: Any,
        *,
        item: str | None = None,
        annotator: str | None = None,
        label: str | None = None,
        duplicates: Duplicates = "last",
        classes: Iterable[Any] | None = None,
        missing: Iterable[Any] = (),
    ) -> "Votes":
        """Votes from a row per vote. Three unnamed columns are taken as item, annotator and label."""
        options = TableOptions.of("long", NamedColumns(item, annotator, label), duplicates, classes, missing)
        return _from_table(Table(table), options)

    @classmethod
    def from_wide(
        cls,
        table: Any,
        *,
        item: str | None = None,
        annotators: Sequence[str] | None = None,
        duplicates: Duplicates = "last",
        classes: Iterable[Any] | None = None,
        missing: Iterable[Any] = (),
    ) -> "Votes":
        """Votes from a row per item and a column per annotator. Without an item column, rows count from 0."""
        view, options = Table(table), TableOptions.of("wide", NamedColumns(item), duplicates, classes, missing)
        if annotators is None:
            return _from_table(view, options)
        if not len(annotators):
            raise OptionError("annotators is empty. List their columns, or leave it out.")
        return _from_table(
            view, options, listed_annotators(_grid(view), list(map(str, annotators)), item, "annotators")
        )

    @classmethod
    def from_counts(cls, table: Any, *, item: str | None = None, classes: Iterable[Any] | None = None) -> "Votes":
        """Votes from a row per item and a column of counts per class. `classes` names an array's columns."""
        return _from_table(Table(table), TableOptions.of("counts", NamedColumns(item), "keep", classes))

    def __len__(self) -> int:
        return len(self.item.codes)

    def __repr__(self) -> str:
        return f"<Votes: {self.describe()}>"

    @property
    def n_items(self) -> int:
        return len(self.item.ids)

    @property
    def n_annotators(self) -> int:
        return len(self.annotator.ids)

    @property
    def n_classes(self) -> int:
        return len(self.label.ids)

    @property
    def classes(self) -> list[Any]:
        return self.label.ids.to_list()

    def describe(self) -> str:
        return describe_votes(len(self), None if self.anonymous else self.n_annotators, self.n_items, self.n_classes)

    def counts(self) -> Array:
        """items x classes: the number of votes."""
        return cross_count(self.item.codes, self.label.codes, (self.n_items, self.n_classes))

    def to_table(self) -> Any:
        """item, annotator and label, a row per vote, in the kind of table that came in."""
        return build_table(self.kind, {"item": self.item, "annotator": self.annotator, "label": self.label})

    def used_classes(self) -> Array:
        """Whether each class has a vote or a gold item."""
        used = np.bincount(self.label.codes, minlength=self.n_classes) > 0
        if self.gold is not None:
            used[self.gold[self.gold != MISSING]] = True
        return used

    def with_classes(self, text: pl.Series) -> "Votes":
        """The same votes over other classes, which include every class in use."""
        classes = self.label.ids.respelled(text)
        new_codes = classes.find(self.label.ids.text)
        gold = None if self.gold is None else Coded(classes, self.gold).recoded(classes, new_codes).codes
        return replace(self, label=self.label.recoded(classes, new_codes), gold=gold)


def assemble(
    item: Coded,
    annotator: Coded,
    label: Coded,
    duplicates: Duplicates,
    classes: Iterable[Any] | None,
    where: str,
    *,
    candidates: Array | None = None,
    dropped: Counter[str] | None = None,
) -> Votes:
    """Votes from three coded columns. Rows outside `candidates` are already counted in `dropped`."""
    require_choice("duplicates", duplicates, cleaning.DUPLICATES)
    dropped = Counter(dropped)
    candidates = np.ones(len(item.codes), bool) if candidates is None else candidates
    kept = cleaning.complete_rows(item, annotator, label, candidates, dropped)
    if not kept.any():
        raise InputError(f"there are no votes{describe_dropped(dropped, ': ')}. Check the input and its columns.")
    declared = None if classes is None else declared_classes(classes)
    if declared is not None:
        outside = np.append(declared.find(label.ids.text) == MISSING, False)[label.codes] & kept
        if outside.any():
            row = np.flatnonzero(outside)[:1]
            raise InputError(
                f"row {row[0] + 1} (item {quoted(item.at(row).to_text()[0])}) has the label "
                f"{quoted(label.at(row).to_text()[0])}, which is not among {listed(declared.text)}. "
                "Add it to the classes, or name it as missing."
            )
    item, annotator, label, repeats = cleaning.counting_rows(item, annotator, label, kept, duplicates)
    notes = cleaning.report_repeats(repeats, duplicates, dropped)
    if declared is None:
        opinions = partial(cleaning.count_opinions, item, label)
        cleaning.require_classes(label.ids, len(label.codes), len(item.ids), opinions, where)
    votes = Votes(item, annotator.sorted_and_used(), label.sorted_and_used(), dict(dropped), notes)
    votes = votes if declared is None else replace(votes.with_classes(declared.text), ordered=True)
    cleaning.require_few_classes(votes.n_classes, where)
    return votes


def _grid(view: Table) -> Grid:
    return Grid(view.names, view.text, view.index_name)


def _layout_of(view: Table, options: TableOptions) -> Layout:
    """An array's columns have no names to go by."""
    if view.names[:2] == ["0", "1"] and options.columns == NamedColumns() and options.layout is None:
        raise InputError("the columns have no names. Use Votes.from_long, from_wide or from_counts.")
    if is_numbered(view.names) and options.columns == NamedColumns():
        if options.layout == "wide":
            return Wide(None, view.names, [], certain=True)
        if options.layout == "long" and len(view.names) == len(ROLES):
            return Long(dict(zip(ROLES, view.names, strict=True)))
    is_too_small = not len(view) or len(view.names) < 2
    return find_layout(_grid(view), options.columns, options.layout or ("long" if is_too_small else None))


def _from_table(view: Table, options: TableOptions, layout: Layout | None = None) -> Votes:
    layout = layout or _layout_of(view, options)
    rows, anonymous = rows_of(view, layout, options), isinstance(layout, Counts)
    duplicates: Duplicates = "keep" if anonymous else options.duplicates
    votes = assemble(rows.item, rows.annotator, rows.label, duplicates, rows.classes, rows.where)
    notes = () if anonymous else votes.notes
    return replace(votes, kind=view.kind, anonymous=anonymous, notes=notes, ordered=votes.ordered and rows.ordered)


def as_votes(data: Any, options: TableOptions | None = None) -> Votes:
    """Votes from whatever table the user has. What is dropped draws a warning."""
    options = options or TableOptions()
    if isinstance(data, Votes):
        if options != TableOptions():
            raise OptionError("These Votes are already read. Give the reading options where they are made.")
        return data
    votes = _from_table(Table(data), options)
    cleaning.warn_of_lone_votes(len(votes), votes.n_items, votes.n_annotators)
    if votes.dropped:
        warn(f"Read {votes.describe()}{describe_dropped(votes.dropped, '; ')}.")
    return votes
