"""A crowd whose blocks stay on the workers. Parameters go out, and summed statistics come back."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, Self

import dask
import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, listed, located, quoted, require_choice
from crowdvote._core.progress import report_progress
from crowdvote._engine import shards
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.cluster_parts import OnWorkers, refuse_to_gather
from crowdvote._engine.crowd import Crowd, Part, PerPart, Statistics, Value, add_up
from crowdvote._engine.local import Deferred
from crowdvote._engine.shards import Census, Coding, Shard
from crowdvote._engine.tasks import add_statistics, compute, on_shards, reduce_tasks, shared
from crowdvote._tables.columns import ROLES, columns_by_name
from crowdvote._votes import cleaning
from crowdvote._votes.classes import LabelSpace, declared_classes, find_classes
from crowdvote._votes.dask_votes import DaskVotes, kept_columns
from crowdvote._votes.families import Families
from crowdvote._votes.gold import Gold, check_gold_matches
from crowdvote._votes.scale import numbers_in, scale_values
from crowdvote._votes.wording import describe_dropped, describe_reading, describe_votes


def _on_blocks(shard: Shard, function: Callable[[Block], Value], cuts_up: bool) -> list[Value]:
    return list(map(function, shard.blocks if cuts_up else shard.whole_blocks))


def _with_blocks(shard: Shard, change: Callable[[Block], Block]) -> Shard:
    return replace(shard, whole_blocks=_on_blocks(shard, change, cuts_up=False))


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
        require_choice("duplicates", votes.duplicates, cleaning.DUPLICATES)
        self.notes: list[str] = []
        self.kind, self.ordered, self.scale = "pandas", votes.classes is not None, votes.scale
        with located(votes.source):
            kept = kept_columns(votes.frame)
            headers = {str(header): header for header in votes.frame.columns if header not in kept}
            names = [headers[name] for name in columns_by_name(list(headers), votes.named)]
            frame = votes.frame[names + kept].rename(columns=dict(zip(names, ROLES, strict=True)))
            self.dtypes, self.item_type, self.item_parts = frame.dtypes, votes.item_type, votes.item_parts
            report_progress("Partitioning by item", 0)
            rules = votes.duplicates, votes.is_marker, self.scale == "interval"
            coded = (dask.delayed(shards.code_partition)(rows, *rules) for rows in _partitioned_by_item(frame))
            partitions, gold_task = dask.persist(*coded), shared(answers)
            censuses = [dask.delayed(shards.take_census)(partition, gold_task) for partition in partitions]
            census = reduce_tasks(shards.merge_censuses, censuses)
            if not len(census.pairs):
                raise InputError(f"there are no votes{describe_dropped(census.dropped, ': ')}. Check the input.")
            spellings, labels = self._labels(census, votes)
            if votes.classes is None and not self.scale:
                sizes = census.votes, census.items, partial(_count_opinions, partitions)
                cleaning.require_classes(labels.ids, *sizes, "the label column", can_declare=bool(votes.source))
        coding = self._agree_on_ids(census, spellings, labels, answers, fitted)
        declared = None if families is None else families.numbers(coding.annotators)
        has_repeats = census.repeats > 0 and votes.duplicates == "keep"
        values = scale_values(coding.space.classes) if self.scale else None
        pairs = replace(coding.pairs, families=declared, has_repeats=has_repeats)
        coding = replace(coding, pairs=replace(pairs, values=values, are_numbers=self.scale == "interval"))
        self.annotators, self.classes, self.pairs = coding.annotators, coding.space.classes, coding.pairs
        self.dropped = votes.dropped + census.dropped
        met = [gold.items.gather(rows) for gold, rows in zip(answers, census.answered, strict=True)]
        self._gold_items = len(met[0]) if answers and not answers[0].reviewed else 0
        self._reviewed_items = pl.concat(met).n_unique() - self._gold_items if answers else 0
        self.notes += cleaning.report_repeats(census.repeats, votes.duplicates, self.dropped)
        self.description = describe_votes(census.votes, len(self.annotators), census.items, len(self.classes))
        cleaning.warn_of_lone_votes(census.votes, census.items, len(self.annotators), votes.source)
        coding_task = shared(coding)
        self.shards = dask.persist(
            *(dask.delayed(shards.cut_shard)(part, coding_task, gold_task) for part in partitions)
        )

    def _labels(self, census: Census, votes: DaskVotes) -> tuple[Ids, Coded]:
        """The labels as they are written, and the class of each."""
        spellings = Ids(census.labels)
        labels = Coded(spellings, np.arange(len(spellings), dtype=np.int32))
        if votes.respell is not None:
            uses = np.bincount(spellings.find(census.pairs["label"]), census.pairs["votes"].to_numpy())
            labels = votes.respell(labels, self.notes, uses, votes.classes)
        if self.scale != "interval":
            cleaning.require_few_classes(len(labels.ids), "the label column")
        if votes.classes is None:
            if self.scale and len(words := labels.ids.text.filter(np.isnan(numbers_in(labels.ids.text)))):
                raise InputError(
                    f"the label {quoted(words[0])} is not a number, so it is off the scale. "
                    "Name it with --missing, or give the order with --classes."
                )
            return spellings, labels.sorted()
        classes = labels.ids.respelled(declared_classes(votes.classes).text)
        if len(outside := labels.ids.text.filter(classes.find(labels.ids.text) == MISSING)):
            raise InputError(
                f"{listed(outside)} is not among {listed(classes.text)}. Add it to --classes or --missing."
            )
        return spellings, labels.recoded(classes, classes.find(labels.ids.text))

    def _agree_on_ids(
        self, census: Census, spellings: Ids, labels: Coded, answers: list[Gold], fitted: LabelSpace | None
    ) -> Coding:
        def within(space: LabelSpace, model: LabelSpace, *gold_labels: pl.Series) -> LabelSpace:
            used = space.classes.text.is_in(labels.to_text().implode()).to_numpy(writable=True)
            for own in gold_labels:
                used[find_classes(space.classes, own.unique())] = True
            found = model.for_batch(space, used)
            return replace(found, classes=space.classes.respelled(found.classes.text))

        space = LabelSpace(labels.ids, self.ordered, self.scale)
        if fitted is not None and fitted.scale:  # first, as the scale says what the gold means
            space = within(space, fitted)
        met = [gold.labels.gather(rows) for gold, rows in zip(answers, census.answered, strict=True)]
        for gold, gold_labels in zip(answers, met, strict=True):
            check_gold_matches(gold, len(gold_labels), census.some_items)
            space = replace(space, classes=space.classes.respelled(space.with_gold(gold_labels, gold.source)))
        if fitted is not None and not fitted.scale:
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
