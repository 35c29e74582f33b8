"""Writing a table in the format that its file name asks for."""

import gzip
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from crowdvote._core.addresses import shown
from crowdvote._core.errors import OutputError
from crowdvote._core.files import PathLike, whole_file
from crowdvote._read.workbook import write_workbook

_WRITERS: dict[str, Callable[[pl.DataFrame, Any], object]] = {
    ".csv": pl.DataFrame.write_csv,
    ".tsv": lambda table, stream: table.write_csv(stream, separator="\t"),
    ".jsonl": pl.DataFrame.write_ndjson,
    ".ndjson": pl.DataFrame.write_ndjson,
    ".json": pl.DataFrame.write_json,
    ".parquet": pl.DataFrame.write_parquet,
}


def table_format(path: PathLike) -> str:
    name = Path(shown(path)).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _WRITERS and not name.endswith(".xlsx"):
        raise OutputError(
            f"{shown(path)}: its ending names no format. Use .csv, .tsv, .jsonl, .json, .parquet or .xlsx."
        )
    return suffix


class _Through:
    """Hides a stream's file descriptor, which Polars would write to directly, and keeps the error that Polars drops."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile) -> None:
        self._stream, self.flush = stream, stream.flush
        self.failure: OSError | None = None

    def write(self, content: bytes) -> int:
        try:
            return self._stream.write(content)
        except OSError as error:
            self.failure = self.failure or error
            raise


@contextmanager
def _stream_to(draft: Path, path: PathLike) -> Iterator[Any]:
    is_packed = shown(path).lower().endswith(".gz")
    with draft.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) if is_packed else file as stream:
        through = _Through(stream)
        try:
            yield through
        except (pl.exceptions.PolarsError, OSError) as error:
            if through.failure is not None or isinstance(error, OSError):
                raise through.failure or error from None
            raise OutputError(f"{shown(path)}: cannot be written ({error}). Choose another place or format.") from None


def write_draft(table: pl.DataFrame, draft: Path, path: PathLike) -> None:
    """Write to `draft` what is to become `path`."""
    suffix = table_format(path)
    if suffix == ".xlsx":
        return write_workbook(table, draft, shown(path))
    with _stream_to(draft, path) as stream:
        _WRITERS[suffix](table, stream)


def write_table(table: pl.DataFrame, path: PathLike) -> None:
    with whole_file(path) as draft:
        write_draft(table, draft, path)


def write_batches(batches: Iterator[pl.DataFrame], path: PathLike) -> None:
    """Write a table that need not fit in memory. Only xlsx and JSON are gathered first."""
    suffix = table_format(path)
    if suffix in (".xlsx", ".json"):
        return write_table(pl.concat(batches), path)
    with whole_file(path) as draft, _stream_to(draft, path) as stream:
        if suffix == ".parquet":
            return _join_as_parquet(batches, stream, draft.parent)
        for number, batch in enumerate(batches):
            if suffix in (".csv", ".tsv"):
                batch.write_csv(stream, separator="," if suffix == ".csv" else "\t", include_header=number == 0)
            else:
                batch.write_ndjson(stream)


def _join_as_parquet(batches: Iterator[pl.DataFrame], stream: Any, folder: Path) -> None:
    """Polars cannot add to a Parquet file, but it can stream several into one."""
    with tempfile.TemporaryDirectory(prefix=".crowdvote-", dir=folder) as scratch:
        pieces: list[Path] = []
        for batch in batches:
            pieces.append(piece := Path(scratch, f"{len(pieces)}.parquet"))
            with _stream_to(piece, piece) as piece_stream:
                batch.write_parquet(piece_stream, compression="lz4", statistics=False)
        pl.scan_parquet(pieces, glob=False, hive_partitioning=False).sink_parquet(stream, row_group_size=2**19)
