"""Reading votes, gold and item priors from files."""

import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
import polars as pl

from crowdvote._core.addresses import shown
from crowdvote._core.coding.encoding import whole_characters
from crowdvote._core.coding.ids import MISSING, loose_spelling, text_of
from crowdvote._core.coding.keys import joined
from crowdvote._core.errors import InputError, OptionError, located, quoted, require_choice, warn
from crowdvote._core.files import PathLike
from crowdvote._read.collector import VoteCollector
from crowdvote._read.document import CONTAINERS, Document, as_sheet, open_document, voting_sources
from crowdvote._read.headerless import HEADERLESS, as_qrels, find_headerless, is_qrels, read_headerless
from crowdvote._read.parts import sheet_in_parts
from crowdvote._read.plain import look_again, read_plain
from crowdvote._read.platforms.answers import add_answers
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.registry import PLATFORMS, files_with_votes, find_platform, read_platform
from crowdvote._read.selection import numbered
from crowdvote._read.sheet import ROW, Sheet, count_roles, pick, require_single_values
from crowdvote._read.source import Source, opened
from crowdvote._read.spelling import tidy
from crowdvote._votes.gold import Gold, item_columns, item_names, items_and_label, spelled_for
from crowdvote._votes.gold_design import weights_in
from crowdvote._votes.job import Job, questions_of
from crowdvote._votes.job_gold import GoldTable
from crowdvote._votes.kind import kind_of
from crowdvote._votes.priors import NamedTable
from crowdvote._votes.tables.columns import FILE_AS_ANNOTATOR, ROW_AS_ITEM, NamedColumns, plain, role_of
from crowdvote._votes.tables.options import LAYOUTS, Duplicates, ReadOptions, Scale, VoteKind, Where, as_list
from crowdvote._votes.votes import Votes

FORMATS = (*LAYOUTS, *PLATFORMS, *HEADERLESS, *CONTAINERS)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def are_paths(data: object) -> bool:
    """Whether it is a path, or a list of them."""
    return is_path(data) or (isinstance(data, list | tuple) and bool(data) and all(map(is_path, data)))


class _Reading(TypedDict, total=False):
    format: str | None
    item: str | None
    annotator: str | None
    duplicates: Duplicates | None
    classes: Iterable[Any] | None
    missing: Iterable[Any]
    keep: str | Sequence[str] | None
    scale: Scale | None
    kind: VoteKind | None
    confidence: str | None
    distribution: str | None
    only: str | Iterable[Any] | None
    without: str | Iterable[Any] | None
    keep_case: bool
    sheet: str | None
    encoding: str | None
    workflow: str | None
    no_header: bool
    no_quotes: bool
    where: Where | None


@overload
def read(
    path: PathLike | Sequence[PathLike],
    *,
    label: str | None = None,
    all_questions: Literal[False] = False,
    question: None = None,
    multiple: None = None,
    **options: Unpack[_Reading],
) -> Votes: ...
@overload
def read(
    path: PathLike | Sequence[PathLike],
    *,
    label: list[str] | tuple[str, ...],
    all_questions: bool = False,
    question: str | None = None,
    multiple: str | None = None,
    **options: Unpack[_Reading],
) -> Job: ...
@overload
def read(
    path: PathLike | Sequence[PathLike],
    *,
    label: str | Sequence[str] | None = None,
    all_questions: Literal[True],
    question: str | None = None,
    multiple: str | None = None,
    **options: Unpack[_Reading],
) -> Job: ...
@overload
def read(
    path: PathLike | Sequence[PathLike],
    *,
    label: str | Sequence[str] | None = None,
    all_questions: bool = False,
    question: str,
    multiple: str | None = None,
    **options: Unpack[_Reading],
) -> Job: ...
@overload
def read(
    path: PathLike | Sequence[PathLike],
    *,
    label: str | Sequence[str] | None = None,
    all_questions: bool = False,
    question: str | None = None,
    multiple: str,
    **options: Unpack[_Reading],
) -> Job: ...
@overload
def read(
    path: PathLike | Sequence[PathLike],
    *,
    label: str | Sequence[str] | None = None,
    all_questions: bool = False,
    question: str | None = None,
    multiple: str | None = None,
    **options: Unpack[_Reading],
) -> Votes | Job: ...
def read(
    path: PathLike | Sequence[PathLike],
    *,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | Sequence[str] | None = None,
    all_questions: bool = False,
    question: str | None = None,
    multiple: str | None = None,
    keep: str | Sequence[str] | None = None,
    scale: Scale | None = None,
    kind: VoteKind | None = None,
    duplicates: Duplicates | None = None,
    classes: Iterable[Any] | None = None,
    missing: Iterable[Any] = (),
    confidence: str | None = None,
    distribution: str | None = None,
    only: str | Iterable[Any] | None = None,
    without: str | Iterable[Any] | None = None,
    keep_case: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    workflow: str | None = None,
    no_header: bool = False,
    no_quotes: bool = False,
    where: Where | None = None,
) -> Votes | Job:
    r"""Read votes from plain tables or a platform's export.

    Parameters
    ----------
    path : str, path or a list of them
        Files, folders or archives.
    format : str, optional
        A layout ("long", "wide", "survey", "counts"), a platform such as "mturk", or a kind of file. By default
        the content tells.
    item, annotator, label : str, optional
        Columns, or nested fields, that have no usual name. `item` may name several, as "article,system".
        In a platform's export, `label` chooses the question. A list as `label` names several questions.
    all_questions : bool, default False
        Read every question that has classes. Free text is left out.
    question : str, optional
        The column that says which question a row answers.
    multiple : str, optional
        What separates the ticked options in a label cell. Each option becomes a yes-or-no question.
    keep : str or list of str, optional
        Columns that describe the item, as "text,source" or a list. They are carried to the results.
    scale : {"ordinal", "interval"}, optional
        The labels are ordered classes, or any numbers.
    kind : {"spans", "boxes", "text"}, optional
        What a vote is, where it is no class or rating.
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
    keep_case : bool, default False
        Keep apart a file's labels that differ only in letter case. By default they are merged.
    sheet : str, optional
        The sheet of a workbook.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    workflow : str, optional
        A Zooniverse workflow, as "ID" or "ID:VERSION".
    no_header : bool, default False
        A file's first row is votes too. Its columns are called "1", "2", "3".
    no_quotes : bool, default False
        A quotation mark in a file is plain text.
    where : mapping, str or list of str, optional
        Keep only the rows with these values, as {"split": "test"}, {"split": ["dev", "test"]} or "split=test".

    Returns
    -------
    Votes or Job
        The votes, with any gold that the export holds and a count of the rows that were dropped. It is a `Job` with
        `all_questions`, `question`, `multiple`, or a list as `label`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import crowdvote as cv
    >>> _ = Path("votes.csv").write_text("task,worker,answer\n1,ann,cat\n1,bob,cat\n2,ann,dog\n2,bob,?\n")
    >>> votes = cv.read("votes.csv", missing=["?"])
    >>> len(votes), votes.classes
    (3, ['cat', 'dog'])
    """
    options, paths = ReadOptions.of(locals()), as_list(path)
    if not are_paths(paths):
        raise OptionError("read takes a path or a list of paths. For a table, use Votes.from_long or from_wide.")
    return read_with(paths, options)


def for_files(options: ReadOptions) -> ReadOptions:
    """The options with the classes and markers spelled as a file's cells are."""
    if options.format is not None:
        require_choice("format", options.format, FORMATS)
    classes = None if options.classes is None else tidy(_texts(options.classes)).fill_null("").to_list()
    return replace(options, classes=classes, missing=tuple(tidy(_texts(options.missing)).drop_nulls()))


@contextmanager
def _without_cycle_search() -> Iterator[None]:
    """Parsed records hold no cycles, and Python would search millions of them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def without_empty(sources: Iterable[Source], several_files: bool) -> Iterator[Source]:
    """A lone empty file stays, so that its reader refuses it."""
    for source in sources:
        if several_files and source.head(64).strip() in (b"", b"[]"):
            warn(f"{source.name}: the file is empty, so it was left out.")
        else:
            yield source


def read_with(paths: Sequence[PathLike], options: ReadOptions, beside: Sequence[PathLike] = ()) -> Votes | Job:
    options = for_files(options)
    with opened(paths) as found:
        return read_sources(found, paths, options, beside)


def read_sources(
    found: list[Source], paths: Sequence[PathLike], options: ReadOptions, beside: Sequence[PathLike] = ()
) -> Votes | Job:
    # A folder may hold the gold too, which must not vote. A file that is named twice holds both.
    others = [source for source in found if not source.is_among(beside)]
    sources = voting_sources(others or found, options)
    names = [sources[0].name] if len(sources) == 1 else list(map(shown, paths))
    name = ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
    with _without_cycle_search():
        collector = _classes_or_marks(sources, name, options)
    votes = collector.finish(name)
    with located(name):
        look_again(votes, collector)
    return votes


def _collected(sources: list[Source], name: str, options: ReadOptions, wants_marks: bool) -> VoteCollector:
    collector = VoteCollector(options, several_files=len(sources) > 1)
    export = Export(collector, wants_marks)
    for source in without_empty(files_with_votes(sources, collector), collector.several_files):
        with located(source.name):
            read_document(open_document(source, options), export)
    add_answers(export, name)
    return collector


def _classes_or_marks(sources: list[Source], name: str, options: ReadOptions) -> VoteCollector:
    """An export is read again for its spans or boxes only if no class was found, so choices beside them come first."""
    try:
        return _collected(sources, name, options, bool(kind_of(options).edges))
    except InputError as error:
        if error.code != "no-classes" or options.declares_labels or options.multiple or options.left is not None:
            raise
        refusal = error
    try:
        return _collected(sources, name, options, True)
    except InputError as error:
        raise (refusal if error.code == "no-marks" else error) from None


def read_document(document: Document, export: Export) -> None:
    """Add a table's rows to the collector, or gather a platform's responses, whose question is chosen later."""
    collector, options = export.collector, export.options
    stated = None if options.format in CONTAINERS else options.format
    is_said = stated or options.no_header
    if platform := PLATFORMS.get(stated or "") if is_said else find_platform(document, collector):
        return read_platform(platform, document, export)
    options.refuse("a plain table", "workflow")
    if (layout := stated if is_said else find_headerless(as_sheet(document), collector)) in HEADERLESS:
        read_headerless(str(layout), as_sheet(document), collector)
    elif sheet := collector.selection.of(as_sheet(document)):
        read_plain(sheet, collector)


@whole_characters()
def _texts(values: Iterable[Any]) -> pl.Series:
    return pl.Series([text_of(value) for value in as_list(values) if value is not None], dtype=pl.String)


@contextmanager
def _one_document(path: PathLike, options: ReadOptions) -> Iterator[Document]:
    with opened([path]) as sources, located(sources[0].name):
        if len(sources) > 1:
            raise InputError("this is one of several files there. Name the one to use.")
        yield open_document(sources[0], options)


def _require_other_answers(filled: list[str]) -> None:
    """A sheet that came back with no label filled in must not pass off a kept column as the answers."""
    if not any(role_of(name) == "gold" or plain(name) in ("label", "answer", "rating", "vote") for name in filled):
        raise InputError(
            "its column 'label' is empty. Fill in the right labels. If another column has them, remove this one."
        )


def _items_and_labels(
    table: Sheet, item: str | None, label: str | None
) -> tuple[pl.Series, pl.Series, pl.Series | None]:
    """Also any weights. `item` and `label` are the votes' names for those columns, which the gold may share."""
    if is_qrels(table):
        table, item = as_qrels(table), "topic,document"
        table = replace(table, names=[name for name in table.names if name != "iteration"])
    elif table.without_header and len(table.names) <= 2 and not count_roles(table.names, NamedColumns(item)):
        table = table.without_header()  # a header taken for an item is reported; the reverse would not be
    rows = table.whole()
    names = [name for name in table.names if rows[name].count() or not len(rows)]
    if "label" in table.names and "label" not in names:
        _require_other_answers(names)
    if (
        label
        and table.column(label) not in (None, *names)
        and not any(role_of(name) == "gold" for name in names)
        and "label" not in names
    ):
        raise InputError(f"its column {quoted(label)} is empty. Fill in the right labels.")
    if names == ["1"]:  # MACE's key: a label per line of its matrix
        return rows[ROW].cast(pl.String), tidy(rows["1"]), None
    *parts, label = items_and_label(names, item, label)
    require_single_values(table, rows, [*parts, label])
    weights = weights_in(rows, [*parts, label], table.has_decimal_commas)
    return joined([tidy(rows[name]) for name in parts]), tidy(rows[label]), weights


def _cells(table: Sheet) -> pl.DataFrame:
    return pl.DataFrame([tidy(column) for column in pick(table.whole(), table.names)])


def _answers_in(document: Document, asked: ReadOptions) -> Sheet:
    """An export's answers as a table, with the fields that `asked` keeps as the item."""
    collector, source = VoteCollector(for_files(asked), several_files=False), document.source
    collector.is_gold = True
    read_document(document, export := Export(collector, bool(kind_of(asked).edges)))
    add_answers(export, source.name)
    tables, unasked = [], set(kind_of(asked).context).difference(asked.keep)
    for question, votes in questions_of(collector.finish(source.name)).items():
        items = {name: cells.to_text() for name, cells in votes.kept.items() if name not in unasked}
        items = items or {"item": votes.item.ids.text}
        known = np.full(votes.n_items, MISSING) if votes.gold is None else votes.gold
        marked = np.flatnonzero(known != MISSING)  # as ground truth, which is no vote
        rows = pl.DataFrame(items)[np.r_[votes.item.codes, marked]]
        rows = rows.with_columns(label=votes.label.ids.text.gather(np.r_[votes.label.codes, known[marked]]))
        tables.append(rows if question is None else rows.with_columns(question=pl.lit(question)))
    table = pl.concat(tables).with_row_index(ROW, 1).cast({ROW: pl.Int64})
    return Sheet(source, table.columns[1:], lambda names: iter([pick(table, [*names, ROW])]), "answer")


def _gold_sheet(document: Document, options: ReadOptions, votes: Any) -> Sheet:
    """Tasks that were imported for review have new ids, so the item is first looked for in their data."""
    sheet, questions = as_sheet(document), [] if votes is None else questions_of(votes).values()
    kind = next((one.scale for one in questions if kind_of(one).edges), None)  # a platform's marks need converting
    is_table = sheet is document or any(name == "label" or role_of(name) == "gold" for name in sheet.names)
    if (is_table and not kind) or not find_platform(document, VoteCollector(ReadOptions(), several_files=False)):
        return sheet
    is_job = isinstance(votes, Job)
    parts = item_names(next(iter(votes.values())) if is_job else votes)
    labels = dict.fromkeys([None if is_job else options.label, None])
    keys = dict.fromkeys([parts or options.item or "item", "item", None])
    for annotator, keep, label in product((None, FILE_AS_ANNOTATOR), keys, labels):  # gold need not say whose it is
        try:
            asked = {"keep": keep, "label": label, "all_questions": is_job, "missing": options.missing}
            return _answers_in(document, ReadOptions.of(asked, kind=kind, annotator=annotator))
        except InputError as error:
            failure = error
    raise failure


def _by_position(gold: Sheet, votes: Any) -> Sheet:
    """With the rows' numbers as the column `item`. It must have a row for each of the votes' rows."""
    sheet, _, length = numbered(gold)
    questions = [one for one in questions_of(votes).values() if isinstance(one, Votes)]
    if length < (last := max((int(row) for one in questions for row in one.item.ids.text), default=0)):
        raise InputError(
            f"it has {length:,} rows, and the votes have {last:,}. Give the rows' numbers in a column 'item'.",
            code="unequal-lengths",
        )
    sheet = sheet.with_column("item", [ROW_AS_ITEM], lambda rows: rows[ROW_AS_ITEM])
    return replace(sheet, names=["item", *gold.names], without_header=None)


def read_gold(path: PathLike, options: ReadOptions | None = None, votes: Any = None) -> Any:
    """The `Gold` of one question, or for a job a `GoldTable`, whose columns only its questions can explain."""
    options = options or ReadOptions()
    markers = _texts(options.missing)
    item = ROW_AS_ITEM if options.item == ROW_AS_ITEM else None
    with _one_document(path, ReadOptions(item=item, sheet=options.gold_sheet, encoding=options.encoding)) as document:
        table = _gold_sheet(document, options, votes)
        table = _by_position(table, votes) if item and not table.column("item") else table
        kinds = [] if votes is None else questions_of(votes).values()
        table = sheet_in_parts(table, kinds, options.label, "gold")
        if isinstance(votes, Job):
            return GoldTable(_cells(table), table.source.name, tuple(markers), table.has_decimal_commas)
        item, parts = options.item, item_names(votes)
        with suppress(InputError):  # the gold may have whole keys in one column
            item = item or (parts if item_columns(table.names, parts) else None)
        items, labels, weights = _items_and_labels(table, item, options.label)
    answered = ~loose_spelling(labels).is_in(loose_spelling(markers).implode())
    labels = spelled_for(votes, labels.set(~answered.fill_null(False), None), table.has_decimal_commas)
    return Gold.of(items, labels, table.source.name, weights)


def read_table(path: PathLike) -> NamedTable:
    """A small table that goes with the votes, such as item priors or families, as text."""
    with _one_document(path, ReadOptions()) as document:
        table = as_sheet(document)
        return NamedTable(_cells(table), table.source.name, table.has_decimal_commas)
