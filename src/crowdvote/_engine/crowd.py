"""All of the blocks, wherever they are kept. A method sees the votes only through this."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial, wraps
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.cells import Cells
from crowdvote._engine.prompts import Prompts, count_cells
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.gold_design import GoldDraw
from crowdvote._votes.subsets import joined_votes, of_items
from crowdvote._votes.tables.frames import Columns, TableType
from crowdvote._votes.tables.options import Scale
from crowdvote._votes.votes import Votes

Statistics = dict[str, Array]
Value = TypeVar("Value")
Found = TypeVar("Found")


def add_up(parts: Iterable[Statistics]) -> Statistics:
    total: Statistics = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total[name] + value if name in total else value
    return total


def concatenated(parts: Sequence[Statistics]) -> Statistics:
    """Empties the parts as it goes, so that only one array is ever held twice."""
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


class Part(Protocol):
    """The items that one process holds, with every vote on them."""

    @property
    def votes(self) -> Votes: ...

    @property
    def items(self) -> Ids: ...

    @property
    def gold(self) -> Array | None: ...

    @property
    def gold_ratings(self) -> Array | None: ...

    @property
    def kept(self) -> Mapping[str, Coded]: ...

    @property
    def blocks(self) -> list[Block]: ...

    @property
    def whole_blocks(self) -> list[Block]: ...

    @property
    def n_classes(self) -> int: ...

    def counts(self) -> Array:
        """items x classes: the number of votes."""

    def cells(self) -> Cells:
        """The same without the zeros."""


class PerPart(ABC, Generic[Value]):
    """A value for each part, kept where the part is."""

    @property
    def is_here(self) -> bool:
        """Whether all of the items are in this process."""
        return True

    @abstractmethod
    def total(self, statistics: Callable[[Value], Statistics]) -> Statistics: ...

    @abstractmethod
    def each(self, function: Callable[..., Found], *beside: "PerPart[Any]") -> list[Found]:
        """What the function finds in each part, brought here. The parts' order is fixed.

        It is also given the part's values `beside`, whose crowds must have the same items in each part.
        """

    @abstractmethod
    def whole(self) -> Value:
        """The value, if all of the items are in this process."""

    def table(
        self, columns: Callable[[Value], Columns], types: Mapping[str, str], has_gaps: bool, added: Sequence[str] = ()
    ) -> Any:
        """Of parts that are not here. `types` is for the columns after item and label, which may have gaps.

        The `added` columns are text, and come last.
        """
        raise NotImplementedError

    def joined(self, tables: Sequence[Any]) -> Any:
        """Several such tables, one under another."""
        raise NotImplementedError

    def write(self, columns: Callable[[Value], Columns], draft: Path, name: str) -> None:
        """Write such a table to `draft`, which is to become the output `name`."""
        raise NotImplementedError


def count_block(block: Block) -> Statistics:
    return {"pair_votes": block.scatter(np.ones(len(block))), "items": np.array(len(block))}


def _wanted_rows(block: Block, wanted: Callable[[Block], Array]) -> dict[str, Array]:
    some = block.subset(np.flatnonzero(wanted(block)))
    parts = {name: getattr(some, name) for name in ("matrix", "items", "keys", "gold", "priors", "soft")}
    return {name: values for name, values in parts.items() if values is not None}


def _joined(parts: list[Any]) -> Any:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


class Crowd(ABC):
    """All of the votes, as blocks that may be on this machine or on Dask's workers.

    A method's `learn` is handed one, and never makes it.

    Attributes
    ----------
    pairs : Pairs
        The columns of every block.
    n_items, n_votes : int
        Its sizes.
    pair_votes, annotator_votes : ndarray
        The votes of each pair and of each annotator.

    Methods
    -------
    total, each
        Run a function on every block.

    Examples
    --------
    >>> import crowdvote as cv
    >>> class Peek(cv.MajorityVote):
    ...     def learn(self, crowd):
    ...         print(crowd.total(lambda block: {"votes": block.tally().sum(axis=0)})["votes"], crowd.n_items)
    ...         return super().learn(crowd)
    >>> votes = cv.Votes.from_wide({"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "cat"]})
    >>> model = Peek().fit(votes)
    [3. 1.] 2
    """

    pairs: Pairs
    annotators: Ids
    classes: Ids
    table_type: TableType = "pandas"  # of the small tables, such as the annotators'
    anonymous: bool = False
    ordered: bool = False
    scale: Scale | None = None
    has_priors: bool = False
    is_soft: bool = False
    is_option: bool = False  # of a multiple selection
    gold_draw: GoldDraw | None = None
    item_parts: tuple[str, ...] = ()  # the columns that name the items, if there are several
    cuts_blocks_up: bool = True

    @property
    def space(self) -> LabelSpace:
        return LabelSpace(self.classes, self.ordered, self.scale)

    @property
    @abstractmethod
    def votes(self) -> Votes:
        """The votes, if they are in this process."""

    @property
    @abstractmethod
    def gold_items(self) -> int: ...

    @cached_property
    def prompts(self) -> Prompts:
        return Prompts.of(self.in_parts(count_cells)) if self.item_parts else Prompts()

    @property
    @abstractmethod
    def reviewed_items(self) -> int: ...

    @abstractmethod
    def with_blocks(self, change: Callable[[Block], Block]) -> Self:
        """The same crowd with each block changed, once and for all."""

    @abstractmethod
    def changed(self, change: Callable[[Votes], Votes]) -> "Crowd":
        """The crowd of each part's changed votes. Its items and classes stay, in their order."""

    def in_parts(self, function: Callable[[Votes], Value]) -> list[Value]:
        """The function's value on each part's votes, brought here."""
        return self.per_part(attrgetter("votes")).each(function)

    def gathered(self, wanted: Callable[[Votes], Array]) -> Votes:
        """The votes on the few items that `wanted` marks, brought here in the order of the parts."""
        return joined_votes(self.in_parts(lambda votes: of_items(votes, wanted(votes))))

    def block_of(self, wanted: Callable[[Block], Array]) -> Block:
        """The few items with votes that `wanted` marks, as one block on this machine."""
        parts = list(self.in_whole_blocks().each(partial(_wanted_rows, wanted=wanted)))
        return Block(pairs=self.pairs, **{name: _joined([part[name] for part in parts]) for name in parts[0]})

    @abstractmethod
    def describe(self) -> list[str]:
        """What was read and dropped."""

    @abstractmethod
    def per_part(self, work: Callable[[Part], Value]) -> PerPart[Value]: ...

    @abstractmethod
    def when_needed(self, work: Callable[[], Value]) -> Callable[[], Value]:
        """Put off work on this crowd, if the crowd is sure to be there later."""

    def in_whole_blocks(self) -> Self:
        """The same crowd for work that keeps nothing per item and class, whose blocks need not be cut up."""
        whole = copy.copy(self)
        whole.cuts_blocks_up = False
        return whole

    def over(self, pairs: Pairs) -> Self:
        """For a crowd whose blocks have other weights or columns. Its `annotators` do not name new columns."""
        changed = copy.copy(self)
        changed.pairs = pairs
        for counted in ("_counts", "annotator_votes"):
            vars(changed).pop(counted, None)
        return changed

    def release(self) -> None:
        """Free what can be made again from the votes."""
        return

    def without_priors(self) -> "Crowd":
        return self

    @abstractmethod
    def each(self, function: Callable[[Block], Value]) -> Iterable[Value]:
        """The function's value on every block, in a fixed order."""

    def total(self, statistics: Callable[[Block], Statistics]) -> Statistics:
        """The statistics of each block, a dict of arrays whose shapes do not depend on the block, summed by name."""
        return add_up(self.each(statistics))

    @cached_property
    def _counts(self) -> Statistics:
        return self.in_whole_blocks().total(count_block)

    @property
    def pair_votes(self) -> Array:
        """Per pair: its number of votes."""
        return self._counts["pair_votes"]

    @cached_property
    def annotator_votes(self) -> Array:
        """Per annotator: their number of votes."""
        return self.pairs.by_annotator(self.pair_votes)

    @property
    def n_items(self) -> int:
        """The number of items that have votes."""
        return int(self._counts["items"])

    @property
    def n_votes(self) -> int:
        """The number of votes."""
        return int(self.pair_votes.sum())


def once_per_crowd(function: Callable[[Crowd], Value]) -> Callable[[Crowd], Value]:
    """Keep the value while the crowd lives. A copy of the crowd may have other blocks, so it gets its own."""
    values: WeakKeyDictionary[Crowd, Value] = WeakKeyDictionary()

    @wraps(function)
    def cached(crowd: Crowd) -> Value:
        if crowd not in values:
            values[crowd] = function(crowd)
        return values[crowd]

    return cached
