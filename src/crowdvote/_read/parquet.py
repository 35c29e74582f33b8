"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import polars as pl

from crowdvote._core.coding.ids import as_text
from crowdvote._core.errors import InputError
from crowdvote._core.stores import Stored
from crowdvote._read.records import frame_of_cells
from crowdvote._read.sheet import ROW, Sheet
from crowdvote._read.source import Source
from crowdvote._votes.tables.moments import lengths_in

_ROWS_PER_BATCH = 2**20


def _damaged(error: BaseException) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"the Parquet file is cut short or damaged ({cause}). Write it again.")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(error) from None


@dataclass(frozen=True)
class ParquetFile:
    """On this machine, or in a store, from which only the wanted row groups and columns are fetched."""

    place: Path | Stored

    def shape(self) -> tuple[pl.Schema, int]:
        if isinstance(self.place, Stored):
            with _in_store(self.place) as file:
                return pl.DataFrame(file.schema_arrow.empty_table()).schema, file.metadata.num_rows
        with _explained():
            table = pl.scan_parquet(self.place, glob=False, hive_partitioning=False)
            return table.collect_schema(), table.select(pl.len()).collect().item()

    def rows(self, names: Sequence[str], start: int, length: int) -> pl.DataFrame:
        if isinstance(self.place, Stored):
            with _in_store(self.place) as file:
                sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
                edges = list(accumulate(sizes, initial=0))
                groups = [at for at in range(len(sizes)) if edges[at] < start + length and edges[at + 1] > start]
                found = file.read_row_groups(groups, list(names), use_threads=False)
                return pl.DataFrame(found.slice(start - edges[groups[0]], length).select(list(names)))
        with _explained():
            table = pl.scan_parquet(self.place, glob=False, hive_partitioning=False)
            places = list(map(table.collect_schema().names().index, names))
            return table.select(pl.nth(places)).slice(start, length).collect()


@contextmanager
def _in_store(stored: Stored) -> Iterator[Any]:
    """Only Dask, which brings PyArrow, leaves a file there. Polars would not use fsspec's settings."""
    import pyarrow
    import pyarrow.parquet

    with stored.stream() as stream:
        try:
            yield pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
        except pyarrow.ArrowInvalid as error:
            raise _damaged(error) from None


def open_parquet(source: Source) -> Sheet:
    file = ParquetFile(source.stored or source.path)
    schema, length = file.shape()
    nested: set[str] = set()

    def text(column: pl.Series) -> pl.Series:
        if not column.dtype.is_nested():
            return as_text(lengths_in(column) if column.dtype == pl.Duration else column)
        return frame_of_cells({column.name: column.to_list()}, nested).to_series()

    def scan(names: list[str]) -> Iterator[pl.DataFrame]:
        for start in range(0, length, _ROWS_PER_BATCH):
            with _explained():
                batch = pl.DataFrame([text(column) for column in file.rows(names, start, _ROWS_PER_BATCH)])
            yield batch.with_columns(pl.int_range(start + 1, start + 1 + len(batch)).alias(ROW))

    plain_types = {name: dtype for name, dtype in schema.items() if not dtype.is_nested()}
    return Sheet(source, schema.names(), scan, "row", plain_types, nested=nested)
