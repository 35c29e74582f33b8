"""Reading pairwise votes from files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from crowdvote._coding.encoding import encode
from crowdvote._coding.ids import Coded, Ids
from crowdvote._coding.stacking import stacked
from crowdvote._core.errors import InputError, located, require_choice, warn
from crowdvote._core.files import PathLike
from crowdvote._io.document import CONTAINERS, as_sheet, open_document
from crowdvote._io.labels import typed
from crowdvote._io.read import for_files
from crowdvote._io.sheet import ROW, require_single_values
from crowdvote._io.source import Source, opened
from crowdvote._io.spelling import is_marker, respell, tidy
from crowdvote._tables.columns import FILE_AS_ANNOTATOR
from crowdvote._tables.options import ReadOptions
from crowdvote._tables.pairwise import find_pair_columns
from crowdvote._votes.comparisons import Comparisons, PairRows, comparisons_of


def _rows_in(source: Source, options: ReadOptions) -> tuple[PairRows, int]:
    """A file's rows, and how many others only repeated its header."""
    sheet = as_sheet(open_document(source, options)).with_constants(source.keys)
    found = find_pair_columns(sheet.names, options)
    whole = sheet.whole(found.names)
    is_header = whole[found.left].eq_missing(found.left) & whole[found.right].eq_missing(found.right)
    table = whole.filter(~(is_header & whole[found.label[0]].eq_missing(found.label[0])))
    require_single_values(sheet, table, [found.left, found.right, *found.label])

    def coded(name: str) -> Coded:
        column = encode(table[name])
        return typed(respell(column, tidy(column.ids.text)), {sheet.types[name]} if name in sheet.types else set())

    numbers = table[ROW]
    rows = PairRows.of(found, coded, lambda row: f"{source.name}: {sheet.unit} {numbers[row]}")
    if found.annotator is None and options.annotator == FILE_AS_ANNOTATOR:
        rows.columns["annotator"] = Coded(Ids.of([source.stem]), np.zeros(len(table), np.int32))
    return replace(rows, notes=(*sheet.notes, *rows.notes)), len(whole) - len(table)


def _joined(parts: list[PairRows]) -> PairRows:
    if len({tuple(sorted(part.columns)) for part in parts}) > 1:
        raise InputError("some of the files have an annotator column and some do not. Name only the files of votes.")
    starts = np.cumsum([0, *(len(part.columns["label"].codes) for part in parts)])

    def place(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return parts[part].place(row - int(starts[part]))

    columns = {role: stacked([part.columns[role] for part in parts]) for role in parts[0].columns}
    return PairRows(columns, parts[0].headers, place, tuple({note: 0 for part in parts for note in part.notes}))


def read_comparisons(paths: Sequence[PathLike], options: ReadOptions) -> Comparisons:
    if options.format is not None:
        require_choice("The format of comparisons", options.format, ("long", *CONTAINERS))
    options, parts, headers = for_files(options), [], 0
    with opened(paths) as sources:
        for source in sources:
            if len(sources) > 1 and source.head(64).strip() in (b"", b"[]"):
                warn(f"{source.name}: the file is empty, so it was left out.")
                continue
            with located(source.name):
                rows, repeated = _rows_in(source, options)
            parts.append(rows)
            headers += repeated
    if not parts:
        raise InputError("all the files are empty. Export them again.")
    with located(sources[0].name if len(sources) == 1 else ""):
        votes = comparisons_of(_joined(parts), options, partial(is_marker, options=options))
    return replace(votes, dropped={"repeated header": headers} | votes.dropped) if headers else votes
