"""What runs on a worker: a partition of the rows becomes a shard of blocks."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from crowdvote._core.arrays import Array, distinct
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.coding.keys import with_parts
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.cells import Cells
from crowdvote._engine.cutting import cut_blocks
from crowdvote._engine.soft import log_odds
from crowdvote._votes import cleaning
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.dask_votes import KEPT, MarkerTest
from crowdvote._votes.gold import Gold, Known
from crowdvote._votes.gold_design import GoldDraw
from crowdvote._votes.guards import seemingly_guarded
from crowdvote._votes.panel import Panel
from crowdvote._votes.soft import Sighting, Soft, read_numbers
from crowdvote._votes.subsets import known_items, of_rows
from crowdvote._votes.tables.columns import ROLES
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.kept import kept_by_item
from crowdvote._votes.tables.options import Duplicates
from crowdvote._votes.tables.soft_columns import SOFT, soft_cells
from crowdvote._votes.votes import Votes


def with_keys(rows: Any, partition_info: dict[str, int]) -> Any:
    """Add what the shuffle needs: where each row's item belongs, and the row's place, for "last" to mean the same."""
    item = Table(rows[["item"]].reset_index(drop=True)).coded("item")
    bucket = (item.keys() >> np.uint64(33)).astype(np.int32)
    return rows.assign(bucket=bucket, place=np.arange(len(rows)) + (partition_info["number"] << 32))


@dataclass(frozen=True)
class Census:
    """What the client needs to know of a partition. Its size does not grow with the items."""

    annotators: pl.Series
    labels: pl.Series
    pairs: pl.DataFrame  # annotator and label as text, and their number of votes
    items: int
    some_items: pl.Series
    answered: list[Array]  # for the gold and for the reviews: their rows whose items have been met
    dropped: Counter[str]
    repeats: int
    sightings: list[Sighting]  # of the units of soft votes
    stated: frozenset[str]  # the classes that have probabilities. A confidence's is empty.

    @property
    def votes(self) -> int:
        return int(self.pairs["votes"].sum())


@dataclass(frozen=True)
class Partition:
    """Every vote on some of the items, coded against the partition's own ids."""

    item: Coded
    annotator: Coded
    label: Coded
    dropped: Counter[str]
    repeats: int
    kept: dict[str, Coded]
    soft: Soft | None  # in the unit that it is written in
    sightings: list[Sighting]

    def __sizeof__(self) -> int:  # Dask spills to disk by this
        votes = 12 * len(self.item.codes) + (0 if self.soft is None else self.soft.values.nbytes)
        return votes + int(self.item.ids.values.estimated_size()) + 16 * len(self.item.ids)


def code_partition(
    rows: Any, duplicates: Duplicates, is_marker: MarkerTest | None, has_classes: bool, panel: Panel
) -> Partition:
    order = np.argsort(rows["place"].to_numpy(), kind="stable")
    names = [name for name in rows.columns if name.startswith(KEPT)]
    stated = {name: name.removeprefix(SOFT) for name in rows.columns if name.startswith(SOFT)}
    table = Table(pd.DataFrame({name: rows[name].array.take(order) for name in (*ROLES, *names, *stated)}))
    item, annotator, label = (Coded(Ids(column.ids.values), column.codes) for column in map(table.coded, ROLES))
    if has_classes:
        cleaning.require_few_classes(len(label.ids), "the label column")
    columns = kept_by_item(item, {name.removeprefix(KEPT): table.coded(name) for name in names})
    dropped: Counter[str] = Counter()
    candidates = np.ones(len(rows), bool)
    if is_marker is not None:
        label = cleaning.without_markers(label, is_marker(label.ids.text).to_numpy(), candidates, dropped)
    kept = cleaning.complete_rows({"item": item, "label": label, "annotator": annotator}, candidates, dropped)
    kept = panel.rows(annotator, kept, dropped)
    item, annotator, label, repeats = cleaning.counting_rows(item, annotator, label, kept, duplicates)
    soft, sightings = None, list[Sighting]()
    if stated:
        cells = soft_cells(pl.DataFrame({name: table.coded(name).to_text() for name in stated}), stated)
        soft, sightings = read_numbers(
            cells.gather(cleaning.rows_that_count(kept, repeats, duplicates)), item, annotator
        )
    annotator, label = annotator.sorted_and_used(), label.sorted_and_used()
    return Partition(item, annotator, label, dropped, len(repeats), columns, soft, sightings)


def count_opinions(partition: Partition) -> int:
    return cleaning.count_opinions(partition.item, partition.label)


def names_like_guarded(partition: Partition) -> pl.Series:
    names = [Ids(column.ids.values).text.rename("") for column in (partition.item, partition.label)]
    return seemingly_guarded(pl.concat(names))


def _gold_rows(items: Ids, gold: Gold) -> Array:
    return Ids(gold.items).find(Ids(items.values).text)


def take_census(partition: Partition, answers: list[Gold]) -> Census:
    items, who, what = partition.item.ids, partition.annotator, partition.label
    codes = pl.DataFrame({"who": who.codes, "what": what.codes}).group_by("who", "what").len()
    columns = {"annotator": who.ids.text.gather(codes["who"]), "label": what.ids.text.gather(codes["what"])}
    answered = [rows[rows != MISSING] for rows in (_gold_rows(items, gold) for gold in answers)]
    pairs = pl.DataFrame(columns | {"votes": codes["len"].cast(pl.Int64)})
    some_items = pl.Series(Ids(items.values[:3]).text.to_list(), dtype=pl.String)
    return Census(
        who.ids.values,
        what.ids.values,
        pairs,
        len(items),
        some_items,
        answered,
        partition.dropped,
        partition.repeats,
        partition.sightings,
        frozenset() if partition.soft is None else partition.soft.stated_classes(),
    )


def merge_censuses(*parts: Census) -> Census:
    def merged(columns: list[pl.Series]) -> pl.Series:
        return pl.concat([column.rename("") for column in columns if len(column)] or columns[:1]).unique()

    return Census(
        merged([part.annotators for part in parts]),
        merged([part.labels for part in parts]),
        pl.concat(part.pairs for part in parts).group_by("annotator", "label").sum(),
        sum(part.items for part in parts),
        pl.concat(part.some_items for part in parts)[:3],
        [np.concatenate(rows) for rows in zip(*(part.answered for part in parts), strict=True)],
        sum((part.dropped for part in parts), Counter()),
        sum(part.repeats for part in parts),
        [sighting for part in parts for sighting in part.sightings],
        frozenset().union(*(part.stated for part in parts)),
    )


@dataclass(frozen=True)
class Coding:
    """The ids that all workers share."""

    annotators: Ids
    spellings: Ids  # every label as it is written
    class_of_spelling: Array
    space: LabelSpace
    pairs: Pairs
    unit: str | None = None  # of the soft votes, if there are any
    gold_draw: GoldDraw | None = None
    item_parts: tuple[str, ...] = ()


class Shard:
    """A part's votes, held as blocks alone."""

    def __init__(self, votes: Votes, pairs: Pairs, item_parts: tuple[str, ...]) -> None:
        item, who, what = votes.item.codes, votes.annotator.codes, votes.label.codes
        self.items, self.item_parts = Ids(votes.item.ids.values), item_parts
        self.gold, self.gold_ratings, self.kept = votes.gold, votes.gold_ratings, votes.kept
        self.n_classes, keys, none = votes.n_classes, Ids(self.items.values).keys, np.empty(0, np.int32)
        per_item = {"gold": votes.gold, "reviewed": votes.reviewed, "gold_ratings": votes.gold_ratings}
        self._bare = replace(of_rows(votes, none), item=Coded(self.items, none))
        if votes.soft is not None:
            per_item["soft"] = log_odds(votes.soft, votes.label.ids, item, who, what, votes.n_items)
            as_in_blocks = np.lexsort((what, who, keys[item]))
            self._bare = replace(self._bare, soft=votes.soft.at(as_in_blocks))
        self.whole_blocks = cut_blocks(item, who, what, pairs, keys, per_item)

    def _by_vote(self, codes_of: Callable[[Block], Array]) -> Array:
        return np.concatenate([np.empty(0, np.int32), *map(codes_of, self.whole_blocks)], dtype=np.int32)

    def _items_and_labels(self) -> tuple[Array, Array]:
        item = self._by_vote(lambda block: block.items.take(block.vote_rows))
        return item, self._by_vote(lambda block: block.pairs.label.take(block.vote_pairs))

    @property
    def votes(self) -> Votes:
        """Read back from the blocks."""
        bare, items, (item, label) = self._bare, Ids(self.items.values), self._items_and_labels()
        who = self._by_vote(lambda block: block.pairs.annotator.take(block.vote_pairs))
        return replace(
            bare,
            item=Coded(with_parts(items, self.item_parts) if self.item_parts else items, item),
            annotator=Coded(bare.annotator.ids, who),
            label=Coded(bare.label.ids, label),
        )

    @property
    def blocks(self) -> list[Block]:
        return [piece for block in self.whole_blocks for piece in block.pieces()]

    def cells(self) -> Cells:
        return Cells.counting(*self._items_and_labels(), len(self.items), self.n_classes)

    def counts(self) -> Array:
        counts = np.zeros((len(self.items), self.n_classes))
        for block in self.blocks:
            counts[block.items] = block.tally()
        return counts

    def __sizeof__(self) -> int:
        return (
            sum(block.matrix.nnz * (4 if type(block) is Block else 12) for block in self.whole_blocks)
            + sum(12 * block.soft.nnz for block in self.whole_blocks if block.soft is not None)
            + (0 if self._bare.soft is None else self._bare.soft.values.nbytes)
            + 33 * len(self.items)
            + int(self.items.values.estimated_size())
        )


def cut_shard(partition: Partition, coding: Coding, answers: list[Gold]) -> Shard:
    """`answers` are any gold and then any reviews."""
    items, known = partition.item.ids, Known()
    for gold in answers:
        known = known.with_more(gold, items, _gold_rows(items, gold), coding.space)
    who = coding.annotators.find(partition.annotator.ids.text)[partition.annotator.codes]
    what = coding.class_of_spelling[coding.spellings.find(partition.label.ids.text)][partition.label.codes]
    soft = None if partition.soft is None or coding.unit is None else partition.soft.in_unit(coding.unit)
    kept = {name: cells for name, cells in partition.kept.items() if name not in coding.item_parts}
    votes = Votes(
        partition.item, Coded(coding.annotators, who), Coded(coding.space.classes, what), kind="pandas",
        ordered=coding.space.ordered, scale=coding.space.scale, repeats=int(coding.pairs.has_repeats), soft=soft,
        kept=kept, gold=known.codes, reviewed=known.reviewed, gold_ratings=known.ratings, gold_draw=coding.gold_draw,
    )  # fmt: skip
    return Shard(votes, coding.pairs, coding.item_parts)


def take_stock(shard: Shard, change: Callable[[Votes], Votes]) -> tuple[Array, int, int]:
    """Of the changed votes: the pairs' cells, and the numbers of gold items and of all known ones."""
    votes = change(shard.votes)
    cells = distinct(votes.annotator.codes.astype(np.int64) * votes.n_classes + votes.label.codes)
    return cells, int(votes.sampled_items().sum()), int(known_items(votes).sum())


def merge_stocks(*parts: tuple[Array, int, int]) -> tuple[Array, int, int]:
    cells, gold, known = zip(*parts, strict=True)
    return distinct(np.concatenate(cells)), sum(gold), sum(known)
