"""Reading pairwise votes from files or memory: plain tables, or exports whose tasks hold the two things compared."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from crowdvote._core.addresses import address_of, on_disk
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, counted, located, quoted, require_choice, warn
from crowdvote._core.files import PathLike
from crowdvote._core.threads import in_threads
from crowdvote._read.collector import VoteCollector
from crowdvote._read.document import CONTAINERS, Document, as_sheet, open_document, voting_sources
from crowdvote._read.export_table import sheet_of, without_marked_rows
from crowdvote._read.grids import without_repeated_headers
from crowdvote._read.labels import typed
from crowdvote._read.platforms.answers import add_answers
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.registry import PLATFORMS
from crowdvote._read.read import for_files, read_document, read_with, without_empty
from crowdvote._read.records import Records
from crowdvote._read.selection import selected_table
from crowdvote._read.sheet import ROW, require_single_values
from crowdvote._read.source import Source, opened
from crowdvote._read.spelling import is_marker, respell, tidy
from crowdvote._votes.cleaning import describe_dropped
from crowdvote._votes.comparisons import Comparisons, PairRows, comparisons_of, pair_rows
from crowdvote._votes.job import Job, questions_of
from crowdvote._votes.rows import marks_missing
from crowdvote._votes.tables.columns import plain, role_of
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.options import ReadOptions, names_in
from crowdvote._votes.tables.pairwise import PairColumns, field_name, find_pair_columns, find_pair_fields, winner_column
from crowdvote._votes.tables.unnesting import flattened
from crowdvote._votes.votes import Votes

_ANSWER = "\0answer"  # no field has this name
_ONLY_BY_FORMAT = ("qualtrics", "google-forms", "doccano")  # a plain table of pairs can look like these


def _tidied(column: Coded) -> Coded:
    return respell(column, tidy(column.ids.text))


def _file_rows(document: Document, collector: VoteCollector, dropped: Counter[str], notes: list[str]) -> list[PairRows]:
    source, options = document.source, collector.options
    options.refuse("a plain table", "workflow")
    if (sheet := collector.selection.of(as_sheet(document), is_long=True)) is None:
        return []
    found = find_pair_columns(sheet.names, options)
    notes += [*sheet.notes, *found.notes]
    table = without_repeated_headers(sheet.whole(found.names), dropped, [found.left, found.right, found.labels[0][0]])
    answers = [] if options.all_questions else [name for names in found.labels for name in names]
    require_single_values(sheet, table, [found.left, found.right, *answers])

    def coded(name: str) -> Coded:
        return typed(_tidied(encode(table[name])), {sheet.types[name]} if name in sheet.types else set())

    numbers = table[ROW]
    parts = pair_rows(found, coded, lambda row: f"{source.name}: {sheet.unit} {numbers[row]}")
    if found.annotator is None and options.by_source:
        name, _ = source.annotator(options.annotator)
        for part in parts:
            part.columns["annotator"] = Coded(Ids.of([name]), np.zeros(len(table), np.int32))
    return parts


def _table_rows(table: Table, options: ReadOptions, notes: list[str]) -> list[PairRows]:
    found = find_pair_columns(table.names, options)
    notes += found.notes

    def code(name: str) -> Coded:
        may_nest = name in (found.annotator, *found.item) or (options.all_questions and (name,) in found.labels)
        return table.coded_or_json(name) if may_nest else table.coded(name)

    coded = dict(zip(found.names, in_threads(code, found.names, len(table)), strict=True))
    return pair_rows(found, coded.__getitem__, lambda row: f"row {row + 1}")


def _is_export(document: Document, options: ReadOptions, several_files: bool) -> bool:
    if options.format not in (None, *CONTAINERS):
        return options.format in PLATFORMS
    export = Export(VoteCollector(options, several_files))
    return any(PLATFORMS[name].recognises(document, export) for name in PLATFORMS if name not in _ONLY_BY_FORMAT)


def _to_open_again(paths: Sequence[PathLike], sources: list[Source]) -> Sequence[PathLike]:
    """A pipe can be read only once, so its copy stands in for it."""
    if not any(path == "-" or (not address_of(path) and on_disk(path).is_fifo()) for path in paths):
        return paths
    if len(sources) > 1:
        raise InputError("An export from a pipe must be a single file. Save the files, and name them.")
    return [sources[0].path]


def _answer_rows(votes: Votes, question: str, fields: PairColumns, source: str) -> PairRows:
    def coded(name: str) -> Coded:
        if name == _ANSWER:
            return votes.label
        cells = votes.kept[name if name in votes.kept else f"item_{name}"]  # an output column's name gains a prefix
        return _tidied(cells).at(votes.item.codes)

    [rows] = pair_rows(fields, coded, lambda row: f"{source}: task {quoted(votes.item.to_text()[row])}")
    headers = field_name(fields.left), field_name(fields.right)
    return PairRows(rows.columns | {"annotator": votes.annotator}, headers, rows.place, question)


def _export_rows(
    first: Document,
    read_tasks: Callable[[ReadOptions], Votes | Job],
    options: ReadOptions,
    dropped: Counter[str],
    notes: list[str],
) -> list[PairRows]:
    """The export is read as votes on its tasks, which keep the fields that say what they compare."""
    if isinstance(first, Records):
        names = list({name: 0 for record in first.first for name in flattened(record)})
    else:
        names = first.names
    with located(first.source.name):
        left, right = (options.left, options.right) if options.left and options.right else find_pair_fields(names)
        if left in names and options.label is None and not (options.labels or options.all_questions):
            options = replace(options, label=winner_column(names, left, right))  # the answers stand among the fields
    tasks = options.item if "*" in left else None  # several to a HIT
    fields = PairColumns(
        left, right, [(_ANSWER,)], item=() if tasks else names_in(options.item), question=options.question
    )
    keep = tuple(name for name in fields.names if name != _ANSWER)
    read = read_tasks(replace(options, item=tasks, question=None, keep=keep, left=left, right=right))
    if isinstance(read, Job):
        dropped.update(read.dropped_rows())
        notes += [*read.notes, *read.left_out_lines()]
    else:
        dropped.update(read.dropped)
        notes += read.notes
    questions = questions_of(read)
    source = first.source.name if read.source == str(first.source.path) else read.source  # not a pipe's copy
    if any(votes.gold is not None for votes in questions.values()):
        notes.append("The export's own gold plays no part in a ranking. Pass verdicts on random pairs as --gold.")
    return [_answer_rows(votes, name or "", fields, source) for name, votes in questions.items()]


def read_comparisons(paths: Sequence[PathLike], options: ReadOptions) -> Comparisons:
    if options.format is not None:
        require_choice("The format of comparisons", options.format, ("long", *PLATFORMS, *CONTAINERS))
    options = for_files(options)
    parts: list[PairRows] = []
    dropped: Counter[str] = Counter()
    notes: list[str] = []
    with opened(paths) as found:
        sources = voting_sources(found, options)
        collector = VoteCollector(options, len(sources) > 1)
        for source in without_empty(sources, len(sources) > 1):
            with located(source.name):
                document = open_document(source, options)
                if parts or not _is_export(document, options, len(sources) > 1):
                    parts += _file_rows(document, collector, dropped, notes)
                    continue
            parts = _export_rows(document, partial(read_with, _to_open_again(paths, sources)), options, dropped, notes)
            break
        else:
            with located(sources[0].name if len(sources) == 1 else ""):
                dropped += collector.selection.dropped()
    if not parts:
        raise InputError("all the files are empty. Export them again.")
    with located(sources[0].name if len(sources) == 1 else ""):
        return comparisons_of(parts, options, partial(is_marker, options=options), dropped, notes)


def _is_plain(table: Table, options: ReadOptions) -> bool:
    try:
        find_pair_columns(table.names, options)
    except InputError:
        return False
    return options.format not in PLATFORMS


def _with_type(cells: Coded, table: Table, names: Iterable[str]) -> Coded:
    """With the values of the first of these columns that holds them all, as an export is read as text."""
    for ids in (table.coded_or_json(name).ids for name in names):
        if ((positions := ids.find(cells.ids.text)) != MISSING).all():
            return Coded(ids.take(positions), cells.codes)
    return cells


def _table_tasks(table: Table, options: ReadOptions) -> Votes | Job:
    """The votes on the tasks of an export in memory."""

    def with_types(votes: Votes) -> Votes:
        kept = {
            field: _with_type(cells, table, (name for name in table.names if plain(name).endswith(plain(field))))
            for field, cells in votes.kept.items()
        }
        annotators = (name for name in table.names if role_of(name) == "annotator")
        return replace(votes, annotator=_with_type(votes.annotator, table, annotators), kept=kept)

    sheet, export = sheet_of(table), Export(VoteCollector(for_files(replace(options, keep_case=True)), False))
    read_document(sheet, export)
    add_answers(export, sheet.source.name)
    read = export.collector.finish(sheet.source.name)
    if isinstance(read, Job):
        return replace(read, questions={name: with_types(votes) for name, votes in read.items()})
    if read.dropped:
        warn(f"Read {counted(len(read), 'comparison')}{describe_dropped(read.dropped, '; ')}.")
    return with_types(read)


def comparisons_in(data: Any, options: ReadOptions) -> Comparisons:
    """Of a table in memory."""
    if options.format is not None:
        require_choice("The format of comparisons in memory", options.format, ("long", *PLATFORMS))
    options.require_none_for_files()
    table = Table(data)
    dropped: Counter[str] = Counter()
    notes: list[str] = []
    if not _is_plain(table, options) and _is_export(sheet := sheet_of(table), options, several_files=False):
        parts = _export_rows(sheet, partial(_table_tasks, table), options, dropped, notes)
    else:
        table, dropped = without_marked_rows(table, options)
        table, outside = selected_table(table, replace(options, format="long"))
        dropped += outside
        parts = _table_rows(table, options, notes)
    votes = comparisons_of(parts, options, lambda text: marks_missing(text, options.missing), dropped, notes)
    return replace(votes, table_type=table.table_type)
