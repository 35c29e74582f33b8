"""Writing a table in the format that its file name asks for."""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from crowdvote._core.errors import OutputError
from crowdvote._core.files import PathLike, whole_file
from crowdvote._io.workbook import write_workbook

_WRITERS: dict[str, Callable[[pl.DataFrame, Any], object]] = {
    ".csv": pl.DataFrame.write_csv,
    ".tsv": lambda table, stream: table.write_csv(stream, separator="\t"),
    ".jsonl": pl.DataFrame.write_ndjson,
    ".ndjson": pl.DataFrame.write_ndjson,
    ".json": pl.DataFrame.write_json,
    ".parquet": pl.DataFrame.write_parquet,
}


def table_format(path: PathLike) -> str:
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _WRITERS and not name.endswith(".xlsx"):
        raise OutputError(f"{path}: its ending names no format. Use .csv, .tsv, .jsonl, .json, .parquet or .xlsx.")
    return suffix


def write_draft(table: pl.DataFrame, draft: Path, path: PathLike) -> None:
    """Write to `draft` what is to become `path`."""
    suffix = table_format(path)
    if suffix == ".xlsx":
        return write_workbook(table, draft, str(path))
    stream: IO[bytes] | gzip.GzipFile
    with draft.open("wb") as stream:
        try:
            if str(path).lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                    _WRITERS[suffix](table, _Through(packed))
            else:
                _WRITERS[suffix](table, stream)
        except pl.exceptions.PolarsError as error:
            raise OutputError(f"{path}: cannot be written ({error}). Choose another place or format.") from None


class _Through:
    """Hides a stream's file descriptor, which Polars would write to directly."""

    def __init__(self, stream: gzip.GzipFile) -> None:
        self.write, self.flush = stream.write, stream.flush


def write_table(table: pl.DataFrame, path: PathLike) -> None:
    with whole_file(path) as draft:
        write_draft(table, draft, path)


def write_batches(batches: Callable[[], Iterator[pl.DataFrame]], path: PathLike) -> None:
    """Write a table that need not fit in memory. Only xlsx, JSON and gzip are gathered first."""
    from polars.io.plugins import register_io_source

    suffix = table_format(path)
    if suffix in (".xlsx", ".json") or str(path).lower().endswith(".gz"):
        return write_table(pl.concat(batches()), path)
    table = register_io_source(lambda *_: batches(), schema=next(batches()).schema)
    with whole_file(path) as draft, draft.open("wb") as stream:
        if suffix == ".parquet":
            table.sink_parquet(stream, row_group_size=2**19)
        elif suffix in (".csv", ".tsv"):
            table.sink_csv(stream, separator="," if suffix == ".csv" else "\t")
        else:
            table.sink_ndjson(stream)
