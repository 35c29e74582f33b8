"""Values that stay on the workers, a shard's each, and the tables made of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, count
from typing import Any, NoReturn, cast

import dask
import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl

from crowdvote._core.addresses import PathLike, inside, shown
from crowdvote._core.coding.ids import Coded, Ids, from_text
from crowdvote._core.coding.keys import with_parts
from crowdvote._core.errors import OutputError, UnavailableError
from crowdvote._core.parts import names_in, next_part, part_name
from crowdvote._engine.crowd import Found, Part, PerPart, Statistics, Value
from crowdvote._engine.tasks import add_statistics, compute, on_shards, reduce_tasks, shared
from crowdvote._read.write import write_table
from crowdvote._votes.dask_votes import KEPT
from crowdvote._votes.job import QUESTION
from crowdvote._votes.tables.frames import Columns, build_table


def refuse_to_gather() -> NoReturn:
    raise UnavailableError("This result stays on the Dask workers. Use items, or to_table(probabilities=True).")


def _in_turn(shard: Part, steps: Sequence[Callable[[Any], Any]]) -> Any:
    value: Any = shard
    for step in steps:
        value = step(value)
    return value


def _side_by_side(work: tuple[Callable[..., Found], Sequence[Callable[[Part], Any]]], *shards: Part) -> Found:
    function, makers = work
    return function(*(make(shard) for make, shard in zip(makers, shards, strict=True)))


def _write(table: pl.DataFrame, item_type: pl.DataType | None, parts: tuple[str, ...], path: PathLike) -> bool:
    if parts:
        items = Coded(with_parts(Ids(table["item"]), parts), np.arange(len(table)))
        table = build_table("polars", {**table.to_dict(), "item": items})
    if len(table):
        write_table(table.with_columns([] if item_type is None else from_text(table["item"], item_type)), path)
    return len(table) > 0


@dataclass(frozen=True)
class OnWorkers(PerPart[Value]):
    """The value is worked out afresh for each use: it would take more memory than the shard."""

    shards: Sequence[Any]
    work: Callable[[Part], Value]
    dtypes: Any  # of the frame's item and label columns
    item_type: pl.DataType | None
    item_parts: tuple[str, ...]

    def _tasks(self, *steps: Callable[[Any], Any]) -> list[Any]:
        return on_shards(self.shards, _in_turn, (self.work, *steps))

    def total(self, statistics: Callable[[Value], Statistics]) -> Statistics:
        return dict(reduce_tasks(add_statistics, self._tasks(statistics)))

    def each(self, function: Callable[..., Found], *beside: PerPart[Any]) -> list[Found]:
        spread = cast(list[OnWorkers[Any]], [self, *beside])
        work, shards = (
            shared((function, [one.work for one in spread])),
            zip(*(one.shards for one in spread), strict=True),
        )
        return list(compute(*(dask.delayed(_side_by_side)(work, *same_items) for same_items in shards)))

    @property
    def is_here(self) -> bool:
        return False

    def joined(self, tables: Sequence[Any]) -> Any:
        return dask.dataframe.concat(list(tables))

    def whole(self) -> NoReturn:
        refuse_to_gather()

    def table(
        self, columns: Callable[[Value], Columns], types: Mapping[str, str], has_gaps: bool, added: Sequence[str] = ()
    ) -> Any:
        dtypes = {
            role: "category" if str(self.dtypes[role]) == "category" else self.dtypes[role]
            for role in ("item", "label")
        }
        if has_gaps and "label" not in types and getattr(dtypes["label"], "kind", "O") in "iub":
            dtypes["label"] = pd.Series(dtype=dtypes["label"]).convert_dtypes().dtype  # to hold the empty labels
        dtypes = {name: types[name] for name in types.keys() & {QUESTION}} | dtypes | dict(types)
        for name in (name.removeprefix(KEPT) for name in self.dtypes.index if name.startswith(KEPT)):
            dtypes[f"item_{name}" if name in (*dtypes, *added) else name] = self.dtypes[KEPT + name]
        dtypes |= dict.fromkeys(added, "string")
        tables = [table.astype(dtypes) for table in self._tasks(columns, partial(build_table, "pandas"))]
        with dask.config.set({"dataframe.convert-string": False}):
            meta = pd.DataFrame(columns=list(dtypes)).astype(dtypes)
            return dask.dataframe.from_delayed(tables, meta, verify_meta=False)

    def write(self, columns: Callable[[Value], Columns], draft: PathLike, name: str) -> None:
        """The output is a folder of Parquet parts, which follow any that are there."""
        tables = self._tasks(columns, partial(build_table, "polars"))
        names, write = map(part_name, count(next_part(draft))), dask.delayed(_write)
        tasks = {
            part: write(table, self.item_type, self.item_parts, inside(draft, part))
            for part, table in zip(names, tables, strict=False)
        }
        if set(compress(tasks, compute(*tasks.values()))) - set(names_in(draft)):
            raise OutputError(
                f"{shown(name)}: what the workers wrote cannot be seen from here. Write to a disk or a store that "
                "all of them share."
            )
