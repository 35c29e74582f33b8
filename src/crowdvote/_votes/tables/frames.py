"""Users' pandas, Polars, Arrow and NumPy tables: coding their columns, and building results of their type."""

import copy
import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode, encode_pandas, encode_values, whole_characters
from crowdvote._core.coding.ids import Coded, Ids, as_text
from crowdvote._core.decimals import with_decimal_points
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._votes.tables.cells import as_floats
from crowdvote._votes.tables.moments import lengths_in

TableType = Literal["polars", "pandas", "arrow"]
Columns = Mapping[str, Coded | Array | pl.Series]


def library_of(data: object) -> str:
    libraries = [cls.__module__.partition(".")[0] for cls in type(data).__mro__]
    return next((name for name in libraries if name in ("pandas", "pyarrow", "dask", "datasets")), libraries[0])


def declared_order(dtype: Any) -> list[Any] | None:
    """The values of an ordered pandas categorical or a Polars enum."""
    if isinstance(dtype, pl.Enum):
        return dtype.categories.to_list()
    return dtype.categories.tolist() if getattr(dtype, "ordered", False) else None


class Table:
    """One view of any supported table. Columns go by the text of their names."""

    def __init__(self, data: Any) -> None:
        self.table_type: TableType = "polars"
        self._arrow_types: dict[str, Any] = {}
        self.index_name: str | None = None
        if library_of(data) == "datasets":
            data = _from_hugging_face(data)
        library = library_of(data)
        if library == "pandas":
            self.table_type = "pandas"
            self._frame = self._with_index_as_columns(data.to_frame() if data.ndim == 1 else data)
        else:
            self._frame = _to_polars(data)
            if library == "pyarrow":
                self.table_type, self._arrow_table = "arrow", data
                self._arrow_types = dict(zip(data.schema.names, data.schema.types, strict=True))
        self.headers: list[Any] = list(self._frame.columns)
        self.names = [str(header) for header in self.headers]
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"several columns are called {listed(repeated)}. Give each its own name.")

    def _with_index_as_columns(self, frame: Any) -> Any:
        import pandas as pd

        names = frame.index.names
        if any(name is not None and name in frame.columns for name in names):
            return frame
        if names == [None] and frame.index.equals(pd.RangeIndex(len(frame))):
            return frame
        if len(names) > 1 and None in names:
            frame = frame.set_axis(frame.index.to_flat_index())
            names = [None]
        self.index_name = "index" if names[0] is None else str(names[0])
        return frame if self.index_name in frame.columns else frame.reset_index()

    def __len__(self) -> int:
        return len(self._frame)

    def _column(self, name: str) -> Any:
        return self._frame[self.headers[self.names.index(name)]]

    def coded(self, *names: str) -> Coded:
        """The named columns, one after another, as one coded column. Blank text is an empty cell."""
        columns = [self._column(name) for name in names]
        try:
            coded = _encode_pandas(columns) if self.table_type == "pandas" else _encode_polars(columns)
        except (TypeError, NotImplementedError, pl.exceptions.PolarsError):
            raise InputError(
                f"column {listed(names)} holds lists or other values that are not one id or label each. "
                "Put one value in each cell."
            ) from None
        if len(types := {self._arrow_types.get(name) for name in names}) == 1 and self.table_type == "arrow":
            coded = Coded(Ids(coded.ids.values, types.pop()), coded.codes)
        if coded.ids.values.dtype.is_numeric():
            return coded
        text = coded.ids.text
        if not ((text < "!") | (text >= "\x85")).any():  # no space lies between these, and comparing is quicker
            return coded
        blank = text.str.strip_chars() == ""
        return coded.keeping(np.flatnonzero(~blank.to_numpy())) if blank.any() else coded

    def order_of(self, *names: str) -> list[Any] | None:
        """The values in order, if the columns share a type that declares one."""
        first, *others = (self._declared_order(name) for name in names)
        return first if all(other == first for other in others) else None

    def _declared_order(self, name: str) -> list[Any] | None:
        if getattr(self._arrow_types.get(name), "ordered", False) and hasattr(self._arrow_table, "columns"):
            column = self._arrow_table[name]
            chunks = getattr(column, "chunks", [column])
            return list(dict.fromkeys(value for chunk in chunks for value in chunk.dictionary.to_pylist()))
        return declared_order(self._column(name).dtype)

    def at(self, rows: slice | Array) -> "Table":
        part = copy.copy(self)
        vars(part)["_frame"] = self._frame.iloc[rows] if self.table_type == "pandas" else self._frame[rows]
        return part

    def with_column(self, name: str, cells: pl.Series) -> "Table":
        table = copy.copy(self)
        vars(table)["_arrow_types"] = {other: dtype for other, dtype in self._arrow_types.items() if other != name}
        if self.table_type == "pandas":
            frame = self._frame.assign(**{name: cells.to_numpy()})
        else:
            frame = self._frame.with_columns(cells.alias(name))
        vars(table).update(_frame=frame, headers=list(frame.columns), names=list(map(str, frame.columns)))
        return table

    def only(self, names: Sequence[str]) -> "Table":
        table, headers = copy.copy(self), [self.headers[self.names.index(name)] for name in names]
        vars(table).update(_frame=self._frame[headers], headers=headers, names=list(names))
        return table

    @whole_characters()
    def text(self) -> pl.DataFrame:
        """Every column as text, for telling what it holds. Lists and records become JSON."""
        return pl.DataFrame({name: self._text(name) for name in self.names})

    def _text(self, name: str) -> pl.Series:
        column = self._column(name)
        if getattr(column.dtype, "storage", None) == "pyarrow" and str(column.dtype) in ("str", "string"):
            column = pl.Series(column.array.__arrow_array__())
        if isinstance(column, pl.Series) and column.dtype == pl.String:
            return column.set(column.str.strip_chars() == "", None)  # no need to code it
        if self.table_type != "pandas" and column.dtype == pl.Duration:
            return as_text(lengths_in(column))
        return self.coded_or_json(name).to_text()

    def coded_or_json(self, *names: str) -> Coded:
        """As `coded`, but lists and records become JSON."""
        try:
            return self.coded(*names)
        except InputError:
            cells = (cell for name in names for cell in self._column(name).to_list())
            return encode(pl.Series(list(map(as_json, cells)), dtype=pl.String))

    @whole_characters()
    def uncoded(self, name: str) -> pl.Series:
        """A column whose cells mostly differ, as text, numbers or times."""
        column = self._column(name)
        if self.table_type != "pandas":
            return self._text(name) if column.dtype.is_nested() or column.dtype == pl.Object else pl.Series(column)
        if getattr(column.dtype, "storage", None) == "pyarrow" and column.dtype.kind in "OUMmiuf":
            column = pl.Series(column.array.__arrow_array__())
            return self._text(name) if column.dtype.is_nested() else pl.Series(column)
        if getattr(column.dtype, "tz", None) is not None:
            column = column.dt.tz_convert(None)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mmiuf":
            kind = column.dtype.kind
            return pl.Series(column.to_numpy().astype(f"{kind}8[us]" if kind in "Mm" else float))
        return pl.Series(list(map(str, column.tolist())), dtype=pl.String)

    def numbers(self, names: Sequence[str]) -> Array:
        """rows x names, with NaN for an empty cell."""
        columns = []
        for name in names:
            text = self.coded(name).to_text()
            values = as_floats(with_decimal_points(text))
            if len(bad := (values.is_null() & text.is_not_null()).arg_true()):
                raise InputError(
                    f"data row {bad[0] + 1} of column {quoted(name)} has {quoted(text[bad[0]])}, "
                    "which is not a number. Correct it, or remove the column."
                )
            columns.append(values.to_numpy())
        return np.column_stack(columns)


def _from_hugging_face(data: Any) -> Any:
    if isinstance(data, Mapping):
        raise InputError(f"this has the splits {listed(data)}. Pass one of them.")
    if not hasattr(data, "__len__"):
        raise InputError("a streamed data set has no end to read to. Load it without streaming.")
    return data.with_format("arrow")[:]


def as_json(value: Any) -> str | None:
    value = sorted(value, key=str) if isinstance(value, set | frozenset) else value
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(
            value, ensure_ascii=False, default=lambda other: other.tolist() if hasattr(other, "tolist") else str(other)
        )
    return encode_values([value]).to_text()[0]  # type: ignore[no-any-return]


def _to_polars(data: Any) -> pl.DataFrame:
    if isinstance(data, str | os.PathLike):
        raise InputError(
            f"{data}: this takes a table, not a path. Read votes with crowdvote.read(path), and gold or item priors "
            "with Polars or pandas."
        )
    if library_of(data) == "dask":
        raise InputError("this needs a table on one machine, not a Dask table. Call .compute() on it first.")
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if type(data).__name__.endswith("Consensus"):
        raise InputError("this takes the votes, and was given a result. Pass result.votes.")
    try:
        if isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__"):
            return pl.DataFrame(data)
        if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
            return pl.DataFrame(data, infer_schema_length=None)
        grid = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if grid.dtype.names:
            return pl.DataFrame({name: _series(grid[name]) for name in grid.dtype.names})
        if grid.ndim == 2:
            return pl.DataFrame({str(place): _series(column) for place, column in enumerate(grid.T)})
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"this is not a table: {str(error).splitlines()[0]}") from None
    raise InputError(
        f"a {type(data).__name__} of this shape is not a table. "
        "Pass a pandas, Polars or Arrow table, a dict of columns or a two-dimensional array."
    )


def _series(column: Array) -> pl.Series:
    if column.dtype != object and not np.ma.isMaskedArray(column):
        return pl.Series(column)
    return encode_values(column.tolist()).to_series()


def _encode_polars(columns: list[pl.Series]) -> Coded:
    if any(column.dtype.is_nested() or column.dtype == pl.Object for column in columns):
        raise TypeError
    if len({column.dtype for column in columns} - {pl.Null()}) > 1 and not all(
        column.dtype.is_numeric() for column in columns
    ):
        columns = [as_text(column) for column in columns]
    stacked = pl.concat([column.to_frame("cell") for column in columns], how="vertical_relaxed")
    return encode(stacked.to_series())


def _encode_pandas(columns: list[Any]) -> Coded:
    import pandas as pd

    return encode_pandas(columns[0] if len(columns) == 1 else pd.concat(columns))


def _with_parts_apart(columns: Columns) -> Columns:
    """An id that several columns name becomes those columns again. A name that is taken gains item_ in front."""
    apart: dict[str, Coded | Array | pl.Series] = {}
    for name, column in columns.items():
        if not isinstance(column, Coded) or column.ids.parts is None:
            apart[name] = column
            continue
        for part_name, part in column.ids.parts.items():
            apart[f"item_{part_name}" if part_name in columns and part_name != name else part_name] = part.at(
                column.codes
            )
    return apart


def build_table(table_type: TableType, columns: Columns) -> Any:
    """A table of the user's type. Coded columns get their original types back, and NaN means empty."""
    columns = _with_parts_apart(columns)
    if table_type == "pandas":
        import pandas as pd

        return pd.DataFrame({name: _pandas_column(column) for name, column in columns.items()}, copy=False)
    frame = pl.DataFrame(
        {name: column.to_series() if isinstance(column, Coded) else column for name, column in columns.items()},
        nan_to_null=True,
    )
    if table_type == "polars":
        return frame
    table = frame.to_arrow()
    for place, (name, column) in enumerate(columns.items()):
        if isinstance(column, Coded) and column.ids.native is not None:
            table = table.set_column(place, name, table[name].cast(column.ids.native))
    return table


def _pandas_column(column: Coded | Array | pl.Series) -> Any:
    import pandas as pd

    if isinstance(column, pl.Series):
        return column.to_list() if column.dtype == pl.String else column.to_numpy()
    if not isinstance(column, Coded):
        return column
    values = pd.Series(column.ids.native if column.ids.from_pandas else column.ids.to_list())
    if not len(values) and not column.ids.from_pandas:  # an empty list has no type
        values = column.ids.values.to_pandas()
    if len(values) == len(column.codes) and np.array_equal(column.codes, np.arange(len(values))):
        return values.copy()  # as a result's items are. Taking them one by one is far slower.
    if (column.codes < 0).any():
        if isinstance(values.dtype, pd.SparseDtype):
            values = values.sparse.to_dense()
        if isinstance(values.dtype, pd.IntervalDtype) and values.dtype.subtype.kind in "iu":
            values = values.astype(object)  # intervals of integers cannot hold a gap
        elif isinstance(values.dtype, np.dtype) and values.dtype.kind in "iub":
            values = values.convert_dtypes()  # a gap would turn plain integers into floats
    taken = values.array.take(column.codes, allow_fill=True)
    return pd.Series(taken, dtype=values.dtype, copy=False)
