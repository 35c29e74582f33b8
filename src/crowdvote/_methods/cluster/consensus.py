"""A result whose labels stay on the workers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, cast

import dask
import dask.dataframe
import pandas as pd
import polars as pl

from crowdvote._coding.ids import Ids, from_text
from crowdvote._core.errors import OptionError, counted
from crowdvote._engine.cluster import ClusterCrowd, add_statistics, compute, reduce_tasks
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.shards import Shard
from crowdvote._results.consensus import (
    Consensus,
    count_outcomes,
    describe_outcomes,
    describe_reading,
    item_columns,
    warn_of_lost_classes,
)
from crowdvote._results.decision import Decisions, Scorer, Ties, decide_blocks
from crowdvote._tables.frames import Kind, build_table


def _decide(shard: Shard, scorer: Scorer, ties: Ties, seed: int, n_classes: int) -> Decisions:
    return decide_blocks(shard.blocks, scorer, ties, seed, (len(shard.items), n_classes), shard.gold)


def _count(shard: Shard, decider: Callable[[Shard], Decisions], n_classes: int) -> Statistics:
    return count_outcomes(decider(shard), n_classes)


def _table(shard: Shard, recipe: tuple[Callable[[Shard], Decisions], Ids, bool, Kind]) -> Any:
    decider, classes, probabilities, kind = recipe
    return build_table(kind, item_columns(shard.items, classes, decider(shard), probabilities=probabilities))


def _write(table: pl.DataFrame, item_type: pl.DataType | None, path: Path) -> None:
    if len(table):
        table.with_columns([] if item_type is None else from_text(table["item"], item_type)).write_parquet(path)


class ClusterConsensus(Consensus):
    """`items` and `to_table` are Dask DataFrames, in no particular order. Nothing per item reaches the client."""

    def __init__(
        self, crowd: ClusterCrowd, decider: Callable[[Shard], Decisions], method: str, remarks: list[str]
    ) -> None:
        self.method, self._remarks = method, remarks
        self._crowd = self._cluster = crowd
        self._decider = decider
        counting = crowd.on_shards(partial(_count, n_classes=len(crowd.classes)), decider)
        self._outcomes = reduce_tasks(add_statistics, counting)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("votes", "_decisions", "_local_crowd", "scores", "probabilities"):
            raise OptionError("This result stays on the Dask workers. Use items, or to_table(probabilities=True).")
        raise AttributeError(name)

    @property
    def classes(self) -> list[Any]:
        return self._cluster.classes.to_list()

    def _tables(self, probabilities: bool, kind: Kind) -> list[Any]:
        return self._cluster.on_shards(_table, (self._decider, self._cluster.classes, probabilities, kind))

    def to_table(self, *, probabilities: bool = False) -> Any:
        crowd = self._cluster
        types = {
            role: "category" if str(crowd.dtypes[role]) == "category" else crowd.dtypes[role]
            for role in ("item", "label")
        }
        if getattr(types["label"], "kind", "O") in "iub" and self._outcomes["wins"].sum() < self._outcomes["items"]:
            types["label"] = pd.Series(dtype=types["label"]).convert_dtypes().dtype  # to hold the empty labels
        types |= {"confidence": float, "votes": "int64", "tied": bool}
        types |= {f"p_{name}": float for name in crowd.classes.text if probabilities}
        tables = [table.astype(types) for table in self._tables(probabilities, "pandas")]
        with dask.config.set({"dataframe.convert-string": False}):
            return dask.dataframe.from_delayed(
                tables, pd.DataFrame(columns=list(types)).astype(types), verify_meta=False
            )

    def _write_parts(self, folder: Path, probabilities: bool) -> None:
        tables = enumerate(self._tables(probabilities, "polars"))
        write, item_type = dask.delayed(_write), self._cluster.item_type
        compute(*(write(table, item_type, folder / f"part-{number:05}.parquet") for number, table in tables))

    def _annotator_table(self, kind: Kind | None = None) -> Any:
        return super()._annotator_table(kind or "pandas")

    def _summary_lines(self) -> list[str]:
        crowd = self._cluster
        gold = [f"Gold fixed {counted(crowd.gold_items, 'label')}."] if crowd.gold_items else []
        lines = describe_reading(crowd.description, crowd.dropped, tuple(crowd.notes))
        return [*lines, *gold, *self._remarks, describe_outcomes(self._outcomes, self.method)]

    def _preview(self) -> str:
        return ""


def conclude(crowd: Crowd, scorer: Scorer, ties: Ties, seed: int, method: str, remarks: list[str]) -> ClusterConsensus:
    decider = partial(_decide, scorer=scorer, ties=ties, seed=seed, n_classes=len(crowd.classes))
    result = ClusterConsensus(cast(ClusterCrowd, crowd), decider, method, remarks)
    warn_of_lost_classes(crowd.classes, crowd.pairs.label, result._outcomes["wins"])
    return result
