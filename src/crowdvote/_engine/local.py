"""A crowd in this process, worked on by a thread per core."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self

import numpy as np

from crowdvote._core.arrays import Array, cross_count
from crowdvote._core.coding.ids import Ids
from crowdvote._core.threads import in_threads
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.cells import Cells
from crowdvote._engine.crowd import Crowd, Found, Part, PerPart, Statistics, Value
from crowdvote._engine.cutting import cut_blocks
from crowdvote._engine.soft import log_odds
from crowdvote._votes.cleaning import describe_reading
from crowdvote._votes.kind import kind_of
from crowdvote._votes.votes import Votes


class Deferred(Generic[Value]):
    """Work that is done once, when its value is first needed. The votes that it holds are then let go."""

    def __init__(self, work: Callable[[], Value]) -> None:
        self._work = work

    @cached_property
    def _value(self) -> Value:
        return self._work()

    def __call__(self) -> Value:
        value = self._value
        vars(self).pop("_work", None)
        return value

    def __getstate__(self) -> dict[str, Value]:  # a pickled model must not carry the votes
        return {"_value": self()}


@dataclass(frozen=True)
class _OnePart(PerPart[Value]):
    value: Value

    def total(self, statistics: Callable[[Value], Statistics]) -> Statistics:
        return statistics(self.value)

    def each(self, function: Callable[..., Found], *beside: PerPart[Any]) -> list[Found]:
        return [function(self.value, *(other.whole() for other in beside))]

    def whole(self) -> Value:
        return self.value


class LocalCrowd(Crowd):
    """It is its own one part. Blocks are sized for the cache unless `block_items` says otherwise."""

    def __init__(
        self, votes: Votes, priors: Array | None = None, families: Array | None = None, block_items: int | None = None
    ) -> None:
        self._votes, self._priors, self._block_items = votes, priors, block_items
        self.items: Ids = votes.item.ids
        self.gold, self.n_classes, self.table_type = votes.gold, votes.n_classes, votes.kind
        self.annotators, self.classes = votes.annotator.ids, votes.label.ids
        self.anonymous, self.ordered, self.has_priors = votes.anonymous, votes.ordered, priors is not None
        self.pairs = Pairs.occurring(votes.annotator.codes, votes.label.codes, votes.n_annotators, votes.n_classes)
        self.scale, self.gold_ratings, self.kept = votes.scale, votes.gold_ratings, votes.kept
        self.gold_draw, self.is_soft = votes.gold_draw, votes.soft is not None
        self.item_parts = tuple(self.items.parts or ())
        self.pairs = replace(
            self.pairs,
            families=families,
            has_repeats=votes.repeats > 0 and not votes.anonymous,
            values=kind_of(votes).numbers(self.classes),
            are_numbers=not kind_of(votes).has_classes,
        )

    @property
    def votes(self) -> Votes:
        return self._votes

    @property
    def gold_items(self) -> int:
        return 0 if self.gold is None else int(np.count_nonzero(self.gold >= 0)) - self.reviewed_items

    @property
    def reviewed_items(self) -> int:
        return 0 if self.votes.reviewed is None else int(np.count_nonzero(self.votes.reviewed))

    @property
    def blocks(self) -> list[Block]:
        return [piece for block in self.whole_blocks for piece in block.pieces()]

    def in_whole_blocks(self) -> Self:
        _ = self.whole_blocks  # cut once, for both
        return super().in_whole_blocks()

    @cached_property
    def whole_blocks(self) -> list[Block]:
        codes = (column.codes for column in (self.votes.item, self.votes.annotator, self.votes.label))
        item, annotator, label = codes
        per_item = {"gold": self.gold, "priors": self._priors, "reviewed": self.votes.reviewed}
        per_item["gold_ratings"] = self.gold_ratings
        if (soft := self.votes.soft) is not None:
            per_item["soft"] = log_odds(soft, self.classes, item, annotator, label, len(self.items))
        return cut_blocks(item, annotator, label, self.pairs, self.items.keys, per_item, self._block_items)

    def release(self) -> None:
        vars(self).pop("whole_blocks", None)

    def counts(self) -> Array:
        shape = self.votes.n_items, self.n_classes
        return cross_count(self.votes.item.codes, self.votes.label.codes, shape, np.int32)  # half the memory to fill

    def cells(self) -> Cells:
        return Cells.counting(self.votes.item.codes, self.votes.label.codes, self.votes.n_items, self.n_classes)

    def describe(self) -> list[str]:
        return describe_reading(self.votes.describe(), self.votes.dropped, self.votes.notes)

    def each(self, function: Callable[[Block], Value]) -> Iterator[Value]:
        return in_threads(function, self.blocks if self.cuts_blocks_up else self.whole_blocks, len(self.votes))

    def with_blocks(self, change: Callable[[Block], Block]) -> Self:
        changed = copy.copy(self)
        changed.whole_blocks = list(in_threads(change, self.whole_blocks, len(self.votes)))
        return changed

    def per_part(self, work: Callable[[Part], Value]) -> PerPart[Value]:
        return _OnePart(work(self))

    def when_needed(self, work: Callable[[], Value]) -> Callable[[], Value]:
        return Deferred(work)

    def changed(self, change: Callable[[Votes], Votes]) -> "LocalCrowd":
        votes = change(self.votes)
        crowd = LocalCrowd(votes, self._priors, self.pairs.families_among(self.annotators, votes.annotator.ids))
        crowd.is_option = self.is_option
        return crowd

    def with_votes(self, votes: Votes) -> "LocalCrowd":
        """The same crowd, given its votes under other names or with other gold."""
        return LocalCrowd(votes, self._priors, self.pairs.families)

    def without_priors(self) -> "LocalCrowd":
        return LocalCrowd(self.votes, None, self.pairs.families) if self.has_priors else self
