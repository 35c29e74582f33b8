"""The encoded votes that everything else works on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Coded, Ids, numbered
from crowdvote._core.arrays import Array, cross_count
from crowdvote._core.errors import InputError, OptionError, counted, listed, quoted, require_choice, warn
from crowdvote._core.threads import in_background
from crowdvote._tables.columns import NamedColumns, find_column, find_roles, named_column, require_roles
from crowdvote._tables.frames import Kind, Table, build_table
from crowdvote._tables.wide import find_count_columns, find_wide_layout
from crowdvote._votes import cleaning
from crowdvote._votes.cleaning import Duplicates

MAX_COUNTED_VOTES = 500_000_000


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
        view = Table(table)
        named = NamedColumns(item, annotator, label)
        unnamed = view.names == ["0", "1", "2"] and named == NamedColumns()
        names = view.names if unnamed else require_roles(view.names, find_roles(view.names, named))
        others = in_background(lambda: [view.coded(name).sorted() for name in names[1:]], len(view))
        columns = [view.coded(names[0]), *others()]
        where = f"column {quoted(names[2])}"
        votes = assemble(columns[0], columns[1], without(columns[2], missing), duplicates, classes, where)
        return replace(votes, kind=view.kind)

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
        view = Table(table)
        if annotators is not None:
            if not len(annotators):
                raise OptionError("annotators is empty. List their columns, or leave it out.")
            names = [named_column(view.names, str(name), "annotators") for name in annotators]
            item = find_column([name for name in view.names if name not in names], "item", item)
        elif view.names == [str(place) for place in range(len(view.names))] and item is None:
            names = view.names
        else:
            layout = find_wide_layout(view.text(), item or _index_as_item(view), certain=True)
            item, names = layout.item, layout.annotators
            if layout.ignored:
                warn(f"Not read as annotators: {listed(layout.ignored)}. To change that, pass annotators=.")
        rows = _row_ids(view, item or view.index_name)
        label = view.coded(*names)
        cells = np.arange(len(label.codes)).reshape(len(names), len(view)).T.ravel()
        cells = cells[label.codes[cells] != MISSING]
        label = without(label, missing)
        annotator = Coded(_header_ids(view, names), (cells // max(len(view), 1)).astype(np.int32))
        votes = assemble(rows.at(cells % len(view)), annotator, label.at(cells), duplicates, classes, "the table")
        return replace(votes, kind=view.kind)

    @classmethod
    def from_counts(cls, table: Any, *, item: str | None = None, classes: Iterable[Any] | None = None) -> "Votes":
        """Votes from a row per item and a column of counts per class. `classes` names an array's columns."""
        view = Table(table)
        item, names = find_count_columns(view.text(), item, view.index_name)
        if not names:
            raise InputError("the table has no column of counts. Give each class a column.")
        counts = np.nan_to_num(view.numbers(names), posinf=-1)
        if len(bad := np.argwhere((counts < 0) | (counts % 1 != 0))):
            raise InputError(
                f"data row {bad[0, 0] + 1} of column {quoted(names[bad[0, 1]])} is not a count. "
                "Counts are whole numbers from 0 up."
            )
        if counts.sum() > MAX_COUNTED_VOTES:
            raise InputError(f"the counts add up to more than {MAX_COUNTED_VOTES:,} votes. Is a column an id?")
        headers = _header_ids(view, names)
        if classes is not None and names == [str(place) for place in range(len(names))]:
            headers = declared_classes(classes := list(classes))
            if len(headers) != len(names):
                raise OptionError(f"classes has {len(headers)} names for {counted(len(names), 'column')}.")
        is_declared = classes is not None
        if classes is None:
            classes = headers.take(headers.natural_order()).to_list()
        rows, columns = np.divmod(np.repeat(np.arange(counts.size), counts.astype(np.int64).ravel()), len(names))
        nobody = Coded(Ids.of(["anonymous"]), np.zeros(len(rows), np.int32))
        label = Coded(headers, columns.astype(np.int32))
        votes = assemble(_row_ids(view, item).at(rows), nobody, label, "keep", classes, "the table")
        return replace(votes, kind=view.kind, anonymous=True, notes=(), ordered=is_declared)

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

    def with_classes(self, text: pl.Series) -> "Votes":
        """The same votes over other classes, which include every class in use."""
        classes = self.label.ids.respelled(text)
        new_codes = classes.find(self.label.ids.text)
        gold = None if self.gold is None else Coded(classes, self.gold).recoded(classes, new_codes).codes
        return replace(self, label=self.label.recoded(classes, new_codes), gold=gold)


def _index_as_item(view: Table) -> str | None:
    return find_column(view.names, "item") or view.index_name


def _row_ids(view: Table, item: str | None) -> Coded:
    return Coded(numbered(len(view)), np.arange(len(view), dtype=np.int32)) if item is None else view.coded(item)


def _header_ids(view: Table, names: list[str]) -> Ids:
    if view.kind != "pandas" and names == [str(place) for place in range(len(names))]:
        return numbered(len(names))
    headers = dict(zip(view.names, view.headers, strict=True))
    return Ids.of(headers[name] for name in names)


def as_list(values: Iterable[Any] | Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def without(label: Coded, missing: Iterable[Any]) -> Coded:
    """The column with the markers of a missing answer made empty."""
    if not (markers := [marker for marker in as_list(missing) if marker is not None]):
        return label
    return label.keeping(np.flatnonzero(Ids(Ids.of(markers).text.unique()).find(label.ids.text) == MISSING))


def declared_classes(classes: Iterable[Any]) -> Ids:
    ids = Ids.of(as_list(classes))
    if not len(ids) or ids.text.is_duplicated().any() or (ids.text == "").any():
        raise OptionError(f"classes must list each class once, and none empty, not {listed(ids.text)}.")
    return ids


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


def describe_votes(votes: int, annotators: int | None, items: int, classes: int) -> str:
    who = "" if annotators is None else f" by {counted(annotators, 'annotator')}"
    return f"{counted(votes, 'vote')}{who} on {counted(items, 'item')}, in {counted(classes, 'class')}"


def describe_dropped(dropped: dict[str, int], lead: str = "") -> str:
    if not dropped:
        return ""
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return f"{lead}dropped {counted(sum(dropped.values()), 'row')} ({reasons})"


def as_votes(data: Any, named: NamedColumns | None = None, **options: Any) -> Votes:
    """Votes from whatever table the user has, long or wide. What is dropped draws a warning."""
    named = named or NamedColumns()
    if isinstance(data, Votes):
        return data
    view = Table(data)
    roles = find_roles(view.names, named)
    if view.names[:2] == ["0", "1"] and named == NamedColumns():
        raise InputError("the columns have no names. Use Votes.from_long, from_wide or from_counts.")
    if roles["annotator"] is None and roles["label"] is None and len(view) and len(view.names) > 1:
        layout = find_wide_layout(view.text(), named.item or _index_as_item(view), certain=False)
        votes = Votes.from_wide(data, item=layout.item, **options)
    else:
        votes = Votes.from_long(data, item=named.item, annotator=named.annotator, label=named.label, **options)
    cleaning.warn_of_lone_votes(len(votes), votes.n_items, votes.n_annotators)
    if votes.dropped:
        warn(f"Read {votes.describe()}{describe_dropped(votes.dropped, '; ')}.")
    return votes
