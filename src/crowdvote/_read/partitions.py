"""Files of long votes as a Dask DataFrame, cleaned as they are on one machine."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import dask
import dask.dataframe
import polars as pl

from crowdvote._core.addresses import PathLike, address_of, inside, shown
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded, as_text
from crowdvote._core.errors import InputError, listed, located
from crowdvote._core.progress import report_progress
from crowdvote._core.stores import Stored
from crowdvote._read import spelling
from crowdvote._read.collector import VoteCollector
from crowdvote._read.document import CONTAINERS, open_document, voting_sources
from crowdvote._read.parquet import ParquetFile
from crowdvote._read.plain import grid_of, long_batches
from crowdvote._read.platforms.registry import find_platform
from crowdvote._read.read import for_files
from crowdvote._read.sheet import Sheet, pick
from crowdvote._read.source import Source, opened
from crowdvote._read.write import write_table
from crowdvote._votes.dask_job import dask_job, with_panel
from crowdvote._votes.dask_votes import KEPT, DaskVotes
from crowdvote._votes.job import Job
from crowdvote._votes.tables.columns import ROLES
from crowdvote._votes.tables.kept import kept_cells, kept_sources
from crowdvote._votes.tables.layout import find_layout
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Layout, Long
from crowdvote._votes.tables.soft_columns import SOFT, soft_error

ROWS_PER_PARTITION = 2**20


@dataclass(frozen=True)
class _Slice:
    """Rows of a Parquet file that a worker can reach."""

    file: ParquetFile
    source: str
    columns: list[str]
    names: list[str]  # in the Dask frame
    start: int
    dtypes: list[pl.DataType]


def _slices_of(place: PathLike, source: Source, columns: list[str], names: Sequence[str]) -> list[_Slice]:
    file = ParquetFile(Stored(address) if (address := address_of(place)) else Path(place).resolve())
    schema, length = file.shape()
    dtypes = [schema[name] for name in columns]
    return [
        _Slice(file, source.name, columns, list(names), start, dtypes) for start in range(0, length, ROWS_PER_PARTITION)
    ]


def _within_reach(source: Source, staging: PathLike, numbers: Iterator[int]) -> PathLike:
    """Workers that write to a store need not see this machine's disk."""
    if source.stored is not None:
        return source.stored.address
    if address_of(staging) is None:
        return source.path
    Stored(address := str(inside(staging, f"{next(numbers)}.parquet")), is_output=True).upload(source.path)
    return address


def _answers(layout: Long) -> list[str]:
    """The columns after the item's and the annotator's."""
    return [name for name in layout.columns if name not in (*layout.item, layout.annotator, *layout.soft)]


def _slices(
    source: Source,
    collector: VoteCollector,
    staging: PathLike,
    numbers: Iterator[int],
    stored: dict[tuple[Any, ...], Layout],
) -> Iterator[_Slice]:
    document = open_document(source, collector.options)
    is_plain = collector.options.format in (None, "long", *CONTAINERS) and find_platform(document, collector) is None
    layout = None
    if isinstance(document, Sheet) and is_plain:
        collector.options.refuse("a plain table", "workflow")
        if (selected := collector.selection.of(document)) is None:
            return
        sheet = selected
        first = cache(lambda: sheet.head(2**15))
        # A look at the rows of every stored file would fetch much of what the workers are to read.
        known = stored if source.stored else {}
        if (shape := (*sheet.names, *sheet.types.items())) not in known:
            known[shape] = find_layout(grid_of(sheet, first, several_files=False), collector.options)
        layout = known[shape]
    if not isinstance(layout, Long) or layout.steps or layout.anonymous:
        raise InputError(
            "Dask reads Parquet or CSV with a row per vote and its annotator. Run `crowdvote convert` on it first."
        )
    is_as_it_is = (
        len(layout.columns) == len(ROLES) and layout.annotator is not None and set(layout.columns) <= sheet.types.keys()
    )
    options = collector.options
    collector.long_tables.append((sheet, layout))
    first_layout = collector.long_tables[0][1]
    if set(layout.soft.values()) != set(first_layout.soft.values()):
        raise soft_error(f"its probabilities are not in {listed(first_layout.soft)}, as the first file's are.")
    if options.is_job and _answers(layout) != _answers(first_layout):
        raise InputError(f"its questions are not in {listed(_answers(first_layout))}, as the first file's are.")
    is_as_it_is &= not (options.is_job or options.keep or options.where)
    if source.head(4) == b"PAR1" and (source.stored or source.path == source.origin) and is_as_it_is:
        yield from _slices_of(_within_reach(source, staging, numbers), source, layout.columns, ROLES)
        return
    # Text cannot be cut safely at an arbitrary byte, so it passes through here, one batch at a time.
    sources = kept_sources(sheet.names, options.keep)
    for rows, batch in long_batches(sheet, collector, layout, sources):
        columns = (
            [*rows.select(ROLES[:2]), *(batch[name] for name in _answers(layout))]
            if options.is_job
            else [*rows.select(ROLES)]
        )
        if options.is_job and layout.label[0] in layout.soft:
            columns.append(rows["label"])
        columns += [batch[name].alias(SOFT + label) for name, label in sorted(layout.soft.items())]
        columns += (
            [cells.alias(KEPT + cells.name) for cells in kept_cells(pick(batch, sources), options.keep)]
            if sources
            else []
        )
        path, numbered = inside(staging, f"{(number := next(numbers))}.parquet"), list(map(str, range(len(columns))))
        write_table(pl.DataFrame(dict(zip(numbered, columns, strict=True))), path)
        report_progress("Staging batches", number)
        yield from _slices_of(path, source, numbered, [column.name for column in columns])


def _keeps_type(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype == pl.Boolean


def _load(part: _Slice, schema: dict[str, pl.DataType], as_they_are: Container[str]) -> Any:
    with located(part.source):
        columns = zip(schema.items(), part.file.rows(part.columns, part.start, ROWS_PER_PARTITION), strict=True)
    rows = pl.DataFrame(
        {
            name: column if _keeps_type(dtype) or name in as_they_are else spelling.tidy(as_text(column))
            for (name, dtype), column in columns
        }
    )
    return rows.to_pandas(use_pyarrow_extension_array=True)


def _respell(
    labels: Coded, notes: list[str], uses: Array | None, classes: list[str] | None, collector: VoteCollector
) -> Coded:
    options = replace(collector.options, classes=classes)
    return spelling.merge_spellings(labels, notes, uses, options, collector.several_files)


def read_partitions(
    paths: Sequence[str], options: ReadOptions, staging: PathLike, beside: Sequence[PathLike] = ()
) -> Callable[[], DaskVotes | Job]:
    """`staging` is a folder that the workers can reach. Call the result once they are there: a job needs them."""
    options = for_files(options)
    parts: list[_Slice] = []
    numbers = count(1)
    stored: dict[tuple[Any, ...], Layout] = {}  # by the files' columns
    with opened(paths, fetch_parquet=False) as found:
        sources = voting_sources([source for source in found if not source.is_among(beside)] or found, options)
        collector = VoteCollector(options, several_files=len(sources) > 1)
        for source in sources:
            with located(source.name):
                parts += _slices(source, collector, staging, numbers, stored)
    name = ", ".join(map(shown, paths[:3]))
    with located(name):
        collector.dropped += collector.selection.dropped()
    if not parts:
        raise InputError(f"{name}: there are no rows of votes in it. Export it again.")
    kinds = zip(parts[0].names, zip(*(part.dtypes for part in parts), strict=True), strict=True)
    types = {role: dtypes[0] if len(set(dtypes)) == 1 else pl.String() for role, dtypes in kinds}
    schema = {role: dtype if _keeps_type(dtype) else pl.String() for role, dtype in types.items()}
    meta = pl.DataFrame(schema=schema).to_pandas(use_pyarrow_extension_array=True)
    # An id that was joined from several columns is tidy already, and ends in a space if the last is empty.
    as_they_are = [name for name in schema if name.startswith(KEPT) or (name == "item" and collector.item_parts)]
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dask.dataframe.from_map(
            _load, parts, schema=schema, as_they_are=as_they_are, meta=meta, enforce_metadata=False
        )
    votes = DaskVotes(
        frame,
        duplicates=options.duplicates_for(),
        classes=options.classes,
        respell=partial(_respell, collector=collector),
        is_marker=partial(spelling.is_marker, options=options) if options.missing else None,
        item_type=types["item"] if types["item"].is_temporal() else None,
        item_parts=tuple(collector.item_parts),
        scale=options.scale,
        source=name,
        dropped=collector.dropped,
    )
    if not options.is_job:
        return lambda: with_panel(votes, options.panel)
    layout = collector.long_tables[0][1]
    layout = replace(layout, label=("label",)) if layout.label[0] in layout.soft else layout
    return lambda: dask_job(votes, layout, options)
