"""A crowd whose blocks stay on the workers. Parameters go out, and summed statistics come back."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, Self

import dask
import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded, Ids, from_text
from crowdvote._core.errors import located, warn
from crowdvote._core.progress import report_progress
from crowdvote._engine import shards
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.cluster_parts import OnWorkers, refuse_to_gather
from crowdvote._engine.crowd import Crowd, Part, PerPart, Statistics, Value, add_up
from crowdvote._engine.local import Deferred
from crowdvote._engine.shards import Census, Coding, Shard
from crowdvote._engine.tasks import add_statistics, compute, on_shards, reduce_tasks, shared
from crowdvote._votes import cleaning
from crowdvote._votes.classes import LabelSpace, declared_classes, find_classes
from crowdvote._votes.cleaning import describe_reading, describe_votes
from crowdvote._votes.dask_votes import DaskVotes, carried_columns
from crowdvote._votes.families import Families
from crowdvote._votes.gold import Gold, check_gold_matches, in_verdicts_of
from crowdvote._votes.gold_design import GoldDraw
from crowdvote._votes.guards import seemingly_guarded
from crowdvote._votes.kind import kind_of
from crowdvote._votes.markers import warn_of_suspect_classes
from crowdvote._votes.soft import NOTHING_STATED, classes_with_soft, unit_of
from crowdvote._votes.tables.melting import one_per_row
from crowdvote._votes.tables.soft_columns import SOFT
from crowdvote._votes.votes import Votes

_WHERE = "the label column"


def _on_blocks(shard: Shard, function: Callable[[Block], Value], cuts_up: bool) -> list[Value]:
    return list(map(function, shard.blocks if cuts_up else shard.whole_blocks))


def _with_blocks(shard: Shard, change: Callable[[Block], Block]) -> Shard:
    changed = copy.copy(shard)
    changed.whole_blocks = _on_blocks(shard, change, cuts_up=False)
    return changed


def _in_common(shard: Shard, change: Callable[[Votes], Votes]) -> tuple[Ids, GoldDraw | None]:
    """What every shard's changed votes share."""
    votes = change(shard.votes)
    return votes.annotator.ids, votes.gold_draw


def _cut_again(shard: Shard, how: tuple[Callable[[Votes], Votes], Pairs]) -> Shard:
    change, pairs = how
    return Shard(change(shard.votes), pairs, shard.item_parts)


def _sum_blocks(shard: Shard, function: Callable[[Block], Statistics], cuts_up: bool) -> Statistics:
    return add_up(map(function, shard.blocks if cuts_up else shard.whole_blocks))


def _partitioned_by_item(frame: Any) -> list[Any]:
    meta = frame._meta.assign(bucket=np.empty(0, np.int32), place=np.empty(0, np.int64))  # noqa: SLF001  # Dask documents it
    keyed = frame.map_partitions(shards.with_keys, meta=meta, enforce_metadata=False)
    return list(keyed.shuffle("bucket", ignore_index=True).to_delayed())


def _count_opinions(partitions: Sequence[Any]) -> int:
    return int(sum(compute(*map(dask.delayed(shards.count_opinions), partitions))))


def _natural(values: pl.Series) -> Ids:
    return Ids(values).take(Ids(values).natural_order())


class ClusterCrowd(Crowd):
    def __init__(
        self, votes: DaskVotes, answers: list[Gold], families: Families | None, fitted: LabelSpace | None
    ) -> None:
        self.notes: list[str] = []
        self.ordered, self.scale = votes.classes is not None, votes.scale
        with located(votes.source):
            self.dtypes, self.item_type, self.item_parts = votes.frame.dtypes, votes.item_type, votes.item_parts
            report_progress("Partitioning by item", 0)
            rules = votes.duplicates, votes.is_marker, kind_of(votes).has_classes, votes.panel
            coded = (dask.delayed(shards.code_partition)(rows, *rules) for rows in _partitioned_by_item(votes.frame))
            partitions = dask.persist(*coded)
            if any(len(seemingly_guarded(text)) for gold in answers for text in (gold.items, gold.labels)):
                real = pl.concat(dask.compute(*map(dask.delayed(shards.names_like_guarded), partitions)))
                answers = [gold.unguarded(real, real) for gold in answers]
            gold_task = shared(answers)
            censuses = [dask.delayed(shards.take_census)(partition, gold_task) for partition in partitions]
            census = reduce_tasks(shards.merge_censuses, censuses)
            cleaning.require_votes(census.votes, census.dropped)
            spellings = Ids(census.labels.sort())
            labels = self._classes_of(spellings, census, votes, partial(_count_opinions, partitions))
            unit = unit_of(census.sightings) if census.stated else None
        if votes.classes is None and (votes.source or labels.ids.values.dtype == pl.String):
            warn_of_suspect_classes(labels.ids.text, votes.source or _WHERE)
        respelled = [in_verdicts_of(labels.ids, gold) for gold in answers]
        answers = [gold for gold, _ in respelled]
        coding = self._agree_on_ids(census, spellings, labels, answers, fitted)
        declared = None if families is None else families.numbers(coding.annotators)
        has_repeats = census.repeats > 0 and votes.duplicates == "keep"
        kind = kind_of(self)
        pairs = replace(coding.pairs, families=declared, has_repeats=has_repeats, are_numbers=not kind.has_classes)
        coding = replace(coding, pairs=replace(pairs, values=kind.numbers(coding.space.classes)), unit=unit)
        self.is_soft = unit is not None
        if not self.is_soft and any(name.startswith(SOFT) for name in carried_columns(votes.frame)):
            warn(NOTHING_STATED)
        self.annotators, self.classes, self.pairs = coding.annotators, coding.space.classes, coding.pairs
        self.dropped = votes.dropped + census.dropped
        met = [gold.items.gather(rows) for gold, rows in zip(answers, census.answered, strict=True)]
        self._gold_items = len(met[0]) if answers and not answers[0].reviewed else 0
        self.gold_draw = answers[0].draw(coding.space) if answers else None
        self._reviewed_items = pl.concat(met).n_unique() - self._gold_items if answers else 0
        self.notes += cleaning.report_repeats(census.repeats, votes.duplicates, self.dropped)
        self.notes += [note for _, notes in respelled for note in notes]
        self.description = describe_votes(
            census.votes, len(self.annotators), census.items, len(self.classes), self.scale
        )
        cleaning.warn_of_lone_votes(census.votes, census.items, len(self.annotators), votes.source)
        gold_task = shared(answers)
        coding_task = shared(replace(coding, gold_draw=self.gold_draw, item_parts=self.item_parts))
        self.shards = dask.persist(
            *(dask.delayed(shards.cut_shard)(part, coding_task, gold_task) for part in partitions)
        )

    def _classes_of(self, spellings: Ids, census: Census, votes: DaskVotes, opinions_of: Callable[[], int]) -> Coded:
        """The class of each spelling. It is decided here as on one machine, and the workers only look it up."""
        labels = one_per_row(spellings)
        if votes.respell is not None:
            uses = np.bincount(spellings.find(census.pairs["label"]), census.pairs["votes"].to_numpy())
            labels = votes.respell(labels, self.notes, uses, votes.classes)
        kind = kind_of(votes)
        declared = None if votes.classes is None else kind.declared(declared_classes(votes.classes), is_in_order=True)
        cleaning.require_readable(labels, np.ones(len(spellings), bool), declared, votes.scale, lambda text: "a row")
        column = cleaning.LabelColumn(
            _WHERE, declared, census.votes, census.items, opinions_of, can_declare=bool(votes.source)
        )
        labels, stated = kind.parse(labels, column), pl.Series(sorted(census.stated - {""}), dtype=pl.String)
        if not len(stated):
            return labels
        classes = labels.ids.respelled(classes_with_soft(labels.ids, stated, labels.to_text(), declared is not None))
        return labels.recoded(classes, classes.find(labels.ids.text))

    def _agree_on_ids(
        self, census: Census, spellings: Ids, labels: Coded, answers: list[Gold], fitted: LabelSpace | None
    ) -> Coding:
        def within(space: LabelSpace, model: LabelSpace, *gold_labels: pl.Series) -> LabelSpace:
            used = space.classes.text.is_in(labels.to_text().implode()).to_numpy(writable=True)
            for known in gold_labels:
                used[find_classes(space.classes, known.unique())] = True
            found = model.for_batch(space, used)
            return replace(found, classes=space.classes.respelled(found.classes.text))

        space = LabelSpace(labels.ids, self.ordered, self.scale)
        if fitted is not None and kind_of(fitted).has_order:  # first, as the scale says what the gold means
            space = within(space, fitted)
        met = [gold.labels.gather(rows) for gold, rows in zip(answers, census.answered, strict=True)]
        for gold, gold_labels in zip(answers, met, strict=True):
            check_gold_matches(gold, len(gold_labels), census.some_items)
            space = replace(space, classes=space.classes.respelled(space.with_gold(gold_labels, gold.source)))
        if fitted is not None and not kind_of(fitted).has_order:
            space = within(space, fitted, *met)
        classes, self.ordered, self.scale = space.classes, space.ordered, space.scale
        annotators, class_of_spelling = _natural(census.annotators), classes.find(labels.to_text())
        who, what = annotators.find(census.pairs["annotator"]), class_of_spelling[spellings.find(census.pairs["label"])]
        return Coding(
            annotators, spellings, class_of_spelling, space, Pairs.occurring(who, what, len(annotators), len(classes))
        )

    @property
    def votes(self) -> NoReturn:
        refuse_to_gather()

    @property
    def gold_items(self) -> int:
        return self._gold_items

    @property
    def reviewed_items(self) -> int:
        return self._reviewed_items

    def with_blocks(self, change: Callable[[Block], Block]) -> Self:
        changed = copy.copy(self)
        changed.shards = dask.persist(*on_shards(self.shards, _with_blocks, change))
        return changed

    def changed(self, change: Callable[[Votes], Votes]) -> Self:
        annotators, draw = compute(*on_shards(self.shards[:1], _in_common, change))[0]
        cells, gold, known = reduce_tasks(shards.merge_stocks, on_shards(self.shards, shards.take_stock, change))
        annotator, label = np.divmod(cells, len(self.classes))
        families = self.pairs.families_among(self.annotators, annotators)
        pairs = replace(self.pairs, annotator=annotator, label=label, n_annotators=len(annotators), families=families)
        crowd = self.over(pairs)
        vars(crowd).pop("prompts", None)
        vars(crowd).update(_gold_items=gold, _reviewed_items=known - gold)
        crowd.annotators, crowd.gold_draw = annotators, draw
        crowd.shards = dask.persist(*on_shards(self.shards, _cut_again, (change, pairs)))
        return crowd

    def gathered(self, wanted: Callable[[Votes], Array]) -> Votes:
        votes = super().gathered(wanted)
        if self.item_type is None:
            return votes
        items = replace(votes.item.ids, values=from_text(votes.item.ids.text, self.item_type))
        return replace(votes, item=Coded(items, votes.item.codes))

    def describe(self) -> list[str]:
        return describe_reading(self.description, self.dropped, self.notes)

    def per_part(self, work: Callable[[Part], Value]) -> PerPart[Value]:
        return OnWorkers(self.shards, work, self.dtypes, self.item_type, self.item_parts)

    def when_needed(self, work: Callable[[], Value]) -> Callable[[], Value]:
        later = Deferred(work)
        later()  # the cluster may be gone by then
        return later

    def each(self, function: Callable[[Block], Value]) -> list[Value]:
        work = partial(_on_blocks, cuts_up=self.cuts_blocks_up)
        return [value for values in compute(*on_shards(self.shards, work, function)) for value in values]

    def total(self, statistics: Callable[[Block], Statistics]) -> Statistics:
        work = partial(_sum_blocks, cuts_up=self.cuts_blocks_up)
        return dict(reduce_tasks(add_statistics, on_shards(self.shards, work, statistics)))
