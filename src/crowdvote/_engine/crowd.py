"""All of the blocks, wherever they are kept. A method sees the votes only through this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from crowdvote._coding.ids import Ids
from crowdvote._core.arrays import Array
from crowdvote._core.threads import in_threads
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.cutting import cut_blocks
from crowdvote._results.decision import Decisions, Scorer, Ties, decide_blocks
from crowdvote._votes.votes import Votes

Statistics = dict[str, Array]
Value = TypeVar("Value")


def add_up(parts: Iterable[Statistics]) -> Statistics:
    total: Statistics = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total[name] + value if name in total else np.asarray(value)
    return total


def _count(block: Block) -> Statistics:
    return {"pair_votes": block.scatter(np.ones(len(block))), "items": np.array(len(block))}


class Crowd(ABC):
    pairs: Pairs
    annotators: Ids
    classes: Ids
    anonymous: bool = False
    has_priors: bool = False

    @abstractmethod
    def each(self, function: Callable[[Block], Value]) -> Iterable[Value]:
        """The function's value on every block, in a fixed order."""

    def total(self, statistics: Callable[[Block], Statistics]) -> Statistics:
        """The statistics of each block, summed over the blocks."""
        return add_up(self.each(statistics))

    @cached_property
    def _counts(self) -> Statistics:
        return self.total(_count)

    @property
    def pair_votes(self) -> Array:
        return self._counts["pair_votes"]

    @cached_property
    def annotator_votes(self) -> Array:
        return self.pairs.by_annotator(self.pair_votes)

    @property
    def n_items(self) -> int:
        """The number of items that have votes."""
        return int(self._counts["items"])

    @property
    def n_votes(self) -> int:
        return int(self.pair_votes.sum())


class LocalCrowd(Crowd):
    """Blocks in this process, worked on by a thread per core."""

    def __init__(self, votes: Votes, priors: Array | None = None) -> None:
        self.votes = votes
        self.annotators, self.classes = votes.annotator.ids, votes.label.ids
        self.anonymous, self.has_priors = votes.anonymous, priors is not None
        who, what = votes.annotator.codes, votes.label.codes
        self.pairs = Pairs.occurring(who, what, votes.n_annotators, votes.n_classes)
        self._priors = priors

    @cached_property
    def blocks(self) -> list[Block]:
        item, who, what = self.votes.item, self.votes.annotator.codes, self.votes.label.codes
        return cut_blocks(item.codes, who, what, self.pairs, item.ids.keys, self.votes.gold, self._priors)

    def each(self, function: Callable[[Block], Value]) -> Iterator[Value]:
        return in_threads(function, self.blocks, len(self.votes))

    def decide(self, scorer: Scorer, ties: Ties, seed: int) -> Decisions:
        shape = self.votes.n_items, self.votes.n_classes
        return decide_blocks(self.blocks, scorer, ties, seed, shape, self.votes.gold)
