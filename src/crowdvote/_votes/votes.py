"""The encoded votes that everything else works on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, cross_count
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import OptionError, warn
from crowdvote._votes import cleaning
from crowdvote._votes.classes import declared_classes
from crowdvote._votes.cleaning import describe_dropped, describe_votes
from crowdvote._votes.gold_design import GoldDraw
from crowdvote._votes.kind import kind_named
from crowdvote._votes.markers import warn_of_suspect_classes
from crowdvote._votes.panel import Panel
from crowdvote._votes.rows import layout_of, look_again, rows_of
from crowdvote._votes.soft import Soft, classes_with_soft, read_soft
from crowdvote._votes.tables.columns import find_column, named_column, named_columns
from crowdvote._votes.tables.frames import Table, TableType, build_table
from crowdvote._votes.tables.options import Duplicates, ReadOptions, Scale, VoteKind
from crowdvote._votes.tables.parts import as_kind_reads
from crowdvote._votes.tables.shapes import Layout, Wide
from crowdvote._votes.times import Times


@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """Who gave which label to which item. Make one with `crowdvote.read` or a `from_` method.

    Its `len` is the number of votes.

    Attributes
    ----------
    n_items, n_annotators, n_classes : int
        Its sizes.
    classes : list
        The classes, in order.
    known : ndarray or None
        Each item's right class, as a position in `classes` or -1, if the votes have gold.
    dropped : dict
        How many rows were not votes, by reason.
    notes : tuple of str
        What else reading did.

    Methods
    -------
    from_long, from_wide, from_counts
        Make votes from a table in memory.
    counts, to_table, describe
        Give them back as an array, a table or a phrase.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> len(votes), votes.n_items, votes.n_annotators, votes.classes
    (6, 2, 3, ['cat', 'dog'])
    """

    item: Coded  # ids in order of first appearance, including items whose rows were all dropped
    annotator: Coded  # ids in natural order
    label: Coded  # ids in natural or declared order
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    kind: TableType = "polars"
    source: str = ""
    anonymous: bool = False  # a count table does not say who voted
    ordered: bool = False  # the user declared the classes' order
    gold: Array | None = None  # each item's right class, or MISSING
    reviewed: Array | None = None  # whether that is from a review, and not from the gold's random sample
    repeats: int = 0  # repeated answers that count as further votes
    scale: Scale | None = None  # then the classes are in the scale's order
    gold_ratings: Array | None = None  # on a scale: each item's right number, or NaN. `gold` has the nearest class.
    gold_draw: GoldDraw | None = None  # unless the gold is a plain random sample
    kept: dict[str, Coded] = field(default_factory=dict)  # columns that describe the items, with a cell for each
    times: Times | None = None  # when each vote was given, and how long it took
    soft: Soft | None = None  # the probabilities that the voters stated

    @classmethod
    def from_long(
        cls,
        table: Any,
        *,
        item: str | None = None,
        annotator: str | None = None,
        label: str | None = None,
        duplicates: Duplicates | None = None,
        classes: Iterable[Any] | None = None,
        missing: Iterable[Any] = (),
        confidence: str | None = None,
        distribution: str | None = None,
        only: str | Iterable[Any] | None = None,
        without: str | Iterable[Any] | None = None,
        keep: str | Sequence[str] | None = None,
        scale: Scale | None = None,
        kind: VoteKind | None = None,
    ) -> "Votes":
        """Make votes from a row per vote.

        Parameters
        ----------
        table : table or array
            A pandas, Polars or Arrow table, or a dict of columns. Three unnamed columns are taken as item, annotator
            and label.
        item, annotator, label : str, optional
            Columns that have no usual name.
        duplicates : {"last", "first", "keep", "error"}, optional
            Which of an annotator's repeated answers to an item counts. By default it is the last, but a table
            in which another column tells most of the repeats apart is refused.
        classes : iterable, optional
            Declares the classes and their order. Any other label is an error.
        missing : iterable, optional
            Markers of no answer, such as -1 or "NA".
        confidence, distribution : str, optional
            Soft votes: the column of each voter's probability for their label, or the columns of their probability for
            every class, as "p_*". Percentages and log probabilities are read too.
        only, without : list or str, optional
            Use only these annotators, or leave these out. A list of ids, or "ann,bob".
        keep : str or list of str, optional
            Columns that describe the item, as "text,source" or a list. They are carried to the results.
        scale : {"ordinal", "interval"}, optional
            The labels are ordered classes, or any numbers.
        kind : {"spans", "boxes", "text"}, optional
            What a vote is, where it is no class or rating.

        Returns
        -------
        Votes
            The votes, and a count of the rows that were dropped.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"photo": [1, 1, 1], "annotator": ["ann", "bob", "bob"], "label": ["cat", "dog", "cat"]}
        >>> cv.Votes.from_long(table, item="photo").to_table().rows()
        [(1, 'ann', 'cat'), (1, 'bob', 'cat')]
        """
        return _from_table(*as_kind_reads(Table(table), ReadOptions.of(locals(), format="long")))

    @classmethod
    def from_wide(
        cls,
        table: Any,
        *,
        item: str | None = None,
        annotators: Sequence[str] | None = None,
        duplicates: Duplicates | None = None,
        classes: Iterable[Any] | None = None,
        missing: Iterable[Any] = (),
        only: str | Iterable[Any] | None = None,
        without: str | Iterable[Any] | None = None,
        keep: str | Sequence[str] | None = None,
        scale: Scale | None = None,
        kind: VoteKind | None = None,
    ) -> "Votes":
        """Make votes from a row per item and a column per annotator.

        Parameters
        ----------
        table : table or array
            A pandas, Polars or Arrow table, a dict of columns, or a 2-D array.
        item : str, optional
            The item column, if it has no usual name. Left out, a first column that looks like ids is taken for it.
            Without an item column, rows count from 0.
        annotators : sequence of str, optional
            The annotators' columns, if they should not be found automatically.
        duplicates : {"last", "first", "keep", "error"}, optional
            Which of an annotator's repeated answers to an item counts. By default it is the last, but a table
            in which another column tells most of the repeats apart is refused.
        classes : iterable, optional
            Declares the classes and their order. Any other label is an error.
        missing : iterable, optional
            Markers of no answer, such as -1 or "NA".
        only, without : list or str, optional
            Use only these annotators, or leave these out. A list of ids, or "ann,bob".
        keep : str or list of str, optional
            Columns that describe the item, as "text,source" or a list. They are carried to the results.
        scale : {"ordinal", "interval"}, optional
            The labels are ordered classes, or any numbers.
        kind : {"spans", "boxes", "text"}, optional
            What a vote is, where it is no class or rating.

        Returns
        -------
        Votes
            A vote for each cell that holds an answer.

        Examples
        --------
        >>> import numpy as np
        >>> import crowdvote as cv
        >>> cv.Votes.from_wide(np.array([[0, 0, 1], [1, -1, 1]]), missing=[-1]).counts().tolist()
        [[2, 1], [0, 2]]
        """
        options, view = ReadOptions.of(locals(), format="wide"), Table(table)
        if annotators is None:
            return _from_table(view, options)
        if not len(annotators):
            raise OptionError("annotators is empty. List their columns, or leave it out.")
        columns = [named_column(view.names, str(name), "annotators") for name in annotators]
        rest = [name for name in view.names if name not in columns]
        found = named_columns(rest, item, "--item") if item else [find_column(rest, "item") or view.index_name]
        return _from_table(view, options, Wide(tuple(filter(None, found)), columns, certain=True))

    @classmethod
    def from_counts(
        cls,
        table: Any,
        *,
        item: str | None = None,
        classes: Iterable[Any] | None = None,
        keep: str | Sequence[str] | None = None,
        scale: Scale | None = None,
    ) -> "Votes":
        """Make votes from a row per item and a column of counts per class.

        Parameters
        ----------
        table : table or array
            A pandas, Polars or Arrow table, a dict of columns, or a 2-D array.
        item : str, optional
            The item column, if it has no usual name.
        classes : iterable, optional
            Declares the classes and their order. It also names an array's columns.
        keep : str or list of str, optional
            Columns that describe the item, as "text,source" or a list. They are carried to the results.
        scale : {"ordinal", "interval"}, optional
            The labels are ordered classes, or any numbers.

        Returns
        -------
        Votes
            They do not say who voted, so they suit only auto, mv, md, mrd and kmeans.

        Examples
        --------
        >>> import crowdvote as cv
        >>> votes = cv.Votes.from_counts({"item": ["a", "b"], "cat": [3, 1], "dog": [0, 2]})
        >>> len(votes), votes.classes
        (6, ['cat', 'dog'])
        """
        return _from_table(Table(table), ReadOptions.of(locals(), format="counts", duplicates="keep"))

    def __len__(self) -> int:
        return len(self.item.codes)

    def __repr__(self) -> str:
        return f"<Votes: {self.describe()}>"

    @property
    def n_items(self) -> int:
        """The number of items, including those whose rows were all dropped."""
        return len(self.item.ids)

    @property
    def n_annotators(self) -> int:
        """The number of annotators who have a vote."""
        return len(self.annotator.ids)

    @property
    def n_classes(self) -> int:
        """The number of classes, including declared ones that have no votes."""
        return len(self.label.ids)

    @property
    def classes(self) -> list[Any]:
        """The classes, in their declared order or else in natural order (2 before 10)."""
        return self.label.ids.to_list()

    @property
    def known(self) -> Array | None:
        """Each item's right class as a position in `classes`, or -1. It is None if the votes have no gold."""
        return self.gold

    def describe(self) -> str:
        """Put the sizes into words.

        Returns
        -------
        str
            A phrase with the numbers of votes, annotators, items and classes.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> "3 annotators" in votes.describe()
        True
        """
        annotators = None if self.anonymous else self.n_annotators
        return describe_votes(len(self), annotators, self.n_items, self.n_classes, self.scale)

    def counts(self) -> Array:
        """Count each item's votes for each class.

        Returns
        -------
        ndarray
            items x classes, with the items in order of first appearance.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> votes.counts().tolist()
        [[2, 1], [0, 3]]
        """
        return cross_count(self.item.codes, self.label.codes, (self.n_items, self.n_classes))

    def to_table(self) -> Any:
        """Give the votes back with a row per vote.

        Returns
        -------
        table
            item, annotator, label, any soft votes and any kept columns, in the kind of table that came in.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> votes.to_table().row(0)
        ('a', 'ann', 'cat')
        """
        return build_table(self.kind, self.columns())

    def columns(self) -> dict[str, Coded]:
        """The coded columns of `to_table`."""
        soft = {} if self.soft is None else self.soft.columns()
        kept = {name: cells.at(self.item.codes) for name, cells in self.kept.items()}
        return {"item": self.item, "annotator": self.annotator, "label": self.label} | soft | kept

    def sampled_items(self) -> Array:
        """Whether each item is in the gold's random sample."""
        if self.gold is None:
            return np.zeros(self.n_items, bool)
        return np.asarray((self.gold != MISSING) & (True if self.reviewed is None else ~self.reviewed))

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


def counting_votes(
    item: Coded,
    annotator: Coded,
    label: Coded,
    complete: Array,
    duplicates: Duplicates,
    dropped: Counter[str],
    times: Times | None,
    soft: pl.Series | None = None,
) -> Votes:
    """The `complete` rows that count, with their labels as they are."""
    cleaning.require_votes(int(np.count_nonzero(complete)), dropped)
    item, annotator, label, repeats = cleaning.counting_rows(item, annotator, label, complete, duplicates)
    if (times is not None or soft is not None) and len(item.codes) < len(complete):
        rows = cleaning.rows_that_count(complete, repeats, duplicates)
        times, soft = None if times is None else times.at(rows), None if soft is None else soft.gather(rows)
    notes = cleaning.report_repeats(len(repeats), duplicates, dropped)
    further = len(repeats) if duplicates == "keep" else 0
    votes = Votes(item, annotator.sorted_and_used(), label, dict(dropped), notes, repeats=further, times=times)
    return votes if soft is None else replace(votes, soft=read_soft(soft, item, annotator, label.ids))


def assemble(
    item: Coded,
    annotator: Coded,
    label: Coded,
    duplicates: Duplicates,
    classes: Iterable[Any] | None,
    where: str,
    *,
    scale: Scale | None,
    place: cleaning.Place,
    is_in_order: bool,
    times: Times | None,
    panel: Panel,
    soft: pl.Series | None,
    candidates: Array | None = None,
    dropped: Counter[str] | None = None,
) -> Votes:
    """Votes from three coded columns. Rows outside `candidates` are already counted in `dropped`."""
    kind, dropped = kind_named(scale), Counter(dropped)
    declared = None if classes is None else kind.declared(declared_classes(classes), is_in_order)
    complete = cleaning.complete_rows({"item": item, "label": label, "annotator": annotator}, candidates, dropped)
    complete = panel.rows(annotator, complete, dropped)
    cleaning.require_readable(label, complete, declared, scale, place)
    if kind.edges:
        label, complete = cleaning.with_parts_joined(item, annotator, label, complete)
    votes = counting_votes(
        item, annotator, label, complete, duplicates, dropped, times, soft if kind.has_classes else None
    )
    opinions = partial(cleaning.count_opinions, votes.item, votes.label)
    values = kind.parse(votes.label, cleaning.LabelColumn(where, declared, len(votes), votes.n_items, opinions))
    votes = replace(votes, label=values, scale=scale, ordered=declared is not None and (is_in_order or kind.has_order))
    if votes.soft is None or soft is None or soft.dtype != pl.Struct:
        return votes
    voted = values.ids.text.filter(votes.used_classes())
    return votes.with_classes(classes_with_soft(values.ids, votes.soft.classes, voted, declared is not None))


def votes_of_panel(votes: Votes, panel: Panel) -> Votes:
    """Votes that are already read, less those of the annotators who are left out."""
    dropped = Counter(votes.dropped)
    rows = np.flatnonzero(panel.rows(votes.annotator, np.ones(len(votes), bool), dropped))
    cleaning.require_votes(len(rows), dropped)
    item, annotator = votes.item.at(rows), votes.annotator.at(rows).sorted_and_used()
    votes = replace(
        votes, item=item, annotator=annotator, label=votes.label.at(rows), dropped=dict(dropped),
        repeats=votes.repeats and len(cleaning.repeated_rows(item, annotator, "keep")),
        times=None if votes.times is None else votes.times.at(rows),
        soft=None if votes.soft is None else votes.soft.at(rows),
    )  # fmt: skip
    if votes.ordered or (votes.soft is not None and votes.soft.classes is not None):  # those need no votes
        return votes
    return votes.with_classes(votes.label.ids.text.filter(votes.used_classes()))


def _from_table(view: Table, options: ReadOptions, layout: Layout | None = None) -> Votes:
    layout = layout or layout_of(view, options)
    rows, anonymous = rows_of(view, layout, options), layout.anonymous
    options.panel.require_among(None if anonymous else rows.annotator.ids)
    votes = assemble(
        rows.item, rows.annotator, rows.label, options.duplicates_for(anonymous), rows.classes, rows.where,
        scale=options.scale, place=rows.place(rows.label), is_in_order=rows.ordered, times=rows.times,
        panel=options.panel, soft=rows.soft,
    )  # fmt: skip
    look_again(view, layout, rows, votes, options)
    if rows.classes is None and not options.kind and votes.label.ids.values.dtype == pl.String:
        warn_of_suspect_classes(votes.label.ids.text, rows.where)
    return replace(
        votes, kind=view.table_type, anonymous=anonymous, notes=() if anonymous else votes.notes, kept=rows.kept
    )


def as_votes(data: Any, options: ReadOptions | None = None) -> Votes:
    """Votes from whatever table the user has. What is dropped draws a warning."""
    if isinstance(data, Votes):
        return data
    votes = _from_table(data if isinstance(data, Table) else Table(data), options or ReadOptions())
    cleaning.warn_of_lone_votes(len(votes), votes.n_items, votes.n_annotators)
    if votes.dropped:
        warn(f"Read {votes.describe()}{describe_dropped(votes.dropped, '; ')}.")
    return votes
