"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from crowdvote._coding.ids import as_text
from crowdvote._core.errors import InputError
from crowdvote._io.records import frame_of_cells
from crowdvote._io.sheet import ROW, Sheet
from crowdvote._io.source import Source
from crowdvote._tables.moments import lengths_in

_ROWS_PER_BATCH = 2**20


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"the Parquet file is cut short or damaged ({cause}). Write it again.") from None


def open_parquet(source: Source) -> Sheet:
    with _explained():
        table = pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
        schema = table.collect_schema()
        length = table.select(pl.len()).collect().item()
    nested: set[str] = set()

    def text(column: pl.Series) -> pl.Series:
        if not column.dtype.is_nested():
            return as_text(lengths_in(column) if column.dtype == pl.Duration else column)
        return frame_of_cells({column.name: column.to_list()}, nested).to_series()

    def scan(names: list[str]) -> Iterator[pl.DataFrame]:
        columns = table.select(pl.nth([schema.names().index(name) for name in names]))
        for start in range(0, length, _ROWS_PER_BATCH):
            with _explained():
                batch = pl.DataFrame([text(column) for column in columns.slice(start, _ROWS_PER_BATCH).collect()])
            yield batch.with_columns(pl.int_range(start + 1, start + 1 + len(batch)).alias(ROW))

    plain_types = {name: dtype for name, dtype in schema.items() if not dtype.is_nested()}
    return Sheet(source, schema.names(), scan, "row", plain_types, nested=nested)
