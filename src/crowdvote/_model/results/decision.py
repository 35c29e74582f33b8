"""From scores to labels, and from raters to ratings. The one place where ties are found and broken."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from crowdvote._core.arrays import TOLERANCE, Array, leaders, normalised, row_max, row_sum, stable_uniform
from crowdvote._core.coding.ids import MISSING, Coded, Ids, hash_ids
from crowdvote._core.memory import require_memory
from crowdvote._core.threads import for_each
from crowdvote._engine.blocks import Block, Rater, Scorer, certain_of_gold
from crowdvote._engine.crowd import Part
from crowdvote._votes.cost_matrix import CostMatrix

Ties = Literal["random", "first", "abstain"]
TIES = ("random", "first", "abstain")
_ITEMS_AT_ONCE = 2**15
_SCORES, _PROBABILITIES = 0, 1
_TAIL = 0.025


def choose(scores: Array, keys_of: Callable[[Array], Array], ties: Ties, seed: int) -> tuple[Array, Array]:
    """Each item's class (MISSING where it abstains) and whether it was tied. `keys_of` hashes some rows' ids."""
    return _choose_among(leaders(scores), keys_of, ties, seed)


def _choose_among(leading: Array, keys_of: Callable[[Array], Array], ties: Ties, seed: int) -> tuple[Array, Array]:
    count, label = np.zeros(len(leading), np.int16), np.zeros(len(leading), np.int16)
    for column in leading.T:
        count += column
        label += count == 0
    tied = count > 1
    if ties == "abstain":
        label[tied] = MISSING
    elif ties == "random":
        rows = np.flatnonzero(tied)
        turn = stable_uniform(keys_of(rows), seed, 1) * count[rows, None]
        label[rows] = (leading[rows].cumsum(axis=1) > turn).argmax(axis=1)
    return label, tied


@dataclass(frozen=True)
class Decisions:
    """A row per item. Scores and probabilities are worked out again if asked for: they are most of the memory."""

    items: Ids
    label: Array
    confidence: Array
    tied: Array
    votes: Array
    overruled: Array  # another class had more votes than the label
    make_table: Callable[[int], Array]
    kept: Mapping[str, Coded]
    ratings: Array | None = None  # on a scale, 3 x items: the rating, and the ends of its interval

    @classmethod
    def without_votes(cls, part: Part, make_table: Callable[[int], Array]) -> "Decisions":
        """An item with no votes has a label only from gold."""
        n_items, gold = len(part.items), part.gold
        label = np.full(n_items, MISSING, np.int32) if gold is None else gold.astype(np.int32)
        tied, votes, overruled = (np.zeros(n_items, dtype) for dtype in (bool, np.int64, bool))
        confidence = np.where(label == MISSING, np.nan, 1.0)
        return cls(part.items, label, confidence, tied, votes, overruled, make_table, part.kept)

    def record(self, items: Array | slice, choice: tuple[Array, Array], probabilities: Array, counts: Array) -> None:
        """Fill in some items, from what `choose` gave and their numbers of votes per class."""
        label, tied = choice
        cells = np.arange(len(label)) * counts.shape[1] + label
        self.label[items], self.tied[items], self.votes[items] = label, tied, row_sum(counts)
        self.confidence[items] = np.where(label == MISSING, np.nan, probabilities.take(cells))
        self.overruled[items] = (counts.take(cells) < row_max(counts)) & (label != MISSING)

    def tallies(self) -> dict[str, Array]:
        """A kind's further counts, for its summary."""
        return {}

    @property
    def rating(self) -> Array | None:
        return None if self.ratings is None else self.ratings[0]

    @cached_property
    def scores(self) -> Array:
        return self.make_table(_SCORES)

    @cached_property
    def probabilities(self) -> Array:
        return self.make_table(_PROBABILITIES)


Decider = Callable[[Part], Decisions]


def _require_room(part: Part, copies: int) -> None:
    what = f"A value for each of {len(part.items):,} items and {part.n_classes:,} classes"
    require_memory(copies * len(part.items) * part.n_classes, what, "Use the labels and their confidence alone.")


def share_table(part: Part, which: int) -> Array:
    _require_room(part, copies=2)
    return certain_of_gold(normalised(part.counts()), part.gold)


def decide_by_count(part: Part, ties: Ties, seed: int) -> Decisions:
    """Majority vote without blocks. Counts are exact in any order, and cutting blocks would double its time."""
    counts = part.counts()
    decisions = Decisions.without_votes(part, partial(share_table, part))

    def fill(rows: slice) -> None:
        by_class, ids, gold = counts[rows].T.astype(np.int32, "C"), part.items.values[rows], decisions.label[rows]
        votes, most = by_class.sum(axis=0), by_class.max(axis=0)
        is_open = (gold == MISSING) & (votes > 0)
        label, tied = _choose_among(
            ((by_class == most) & is_open).T, lambda some: hash_ids(ids.gather(some)), ties, seed
        )
        np.divide(most, votes, out=decisions.confidence[rows], where=is_open & (label != MISSING))
        known = np.flatnonzero(gold != MISSING)
        decisions.overruled[rows][known] = by_class[gold[known], known] < most[known]
        decisions.label[rows], decisions.tied[rows], decisions.votes[rows] = np.where(is_open, label, gold), tied, votes

    for_each(
        fill, (slice(start, start + _ITEMS_AT_ONCE) for start in range(0, len(counts), _ITEMS_AT_ONCE)), len(counts)
    )
    return decisions


def on_blocks(work: Callable[[Block], None], blocks: list[Block]) -> None:
    for_each(work, blocks, sum(block.matrix.nnz for block in blocks))


def _put_rows(table: Array, positions: Array, rows: Array) -> None:
    """table[positions] = rows, with each row moved as one element, which is several times quicker."""
    whole_row = np.dtype((np.void, table.strides[0]))
    table.view(whole_row).ravel()[positions] = np.ascontiguousarray(rows, float).view(whole_row).ravel()


def block_table(part: Part, scorer: Scorer, which: int) -> Array:
    _require_room(part, copies=1)
    table = np.full((len(part.items), part.n_classes), 1 / part.n_classes)
    on_blocks(lambda block: _put_rows(table, block.items, scorer(block)[which]), part.blocks)
    return certain_of_gold(table, part.gold)


def by_least_cost(block: Block, scorer: Scorer, costs: CostMatrix) -> tuple[Array, Array]:
    """The scores are minus the expected costs, in units of the largest cost so that ties do not depend on the unit."""
    probabilities = scorer(block)[1]
    return costs.expected(probabilities) / -(costs.most.max() or 1), probabilities


def decide_by_score(part: Part, scorer: Scorer, ties: Ties, seed: int) -> Decisions:
    decisions = Decisions.without_votes(part, partial(block_table, part, scorer))

    def fill(block: Block) -> None:
        scores, probabilities = map(block.with_gold, scorer(block))
        choice = choose(scores, block.keys.take, ties, seed)
        decisions.record(block.items.astype(np.intp), choice, probabilities, block.tally())

    on_blocks(fill, part.blocks)
    return decisions


def rate_by_probabilities(block: Block, scorer: Scorer) -> tuple[Array, Array, Array]:
    """The mean of the classes' numbers, and the classes between which 95% of the probability lies."""
    values = np.asarray(block.pairs.values)
    order = np.argsort(values)
    probabilities, values = scorer(block)[1][:, order], values[order]
    rating, below = probabilities @ values, probabilities.cumsum(axis=1)
    low, high = (values[(below > share).argmax(axis=1)] for share in (_TAIL, 1 - _TAIL - TOLERANCE))
    return rating, np.minimum(low, rating), np.maximum(high, rating)


def _ratings(part: Part, rater: Rater) -> Array:
    ratings = np.full((3, len(part.items)), np.nan)

    def fill(block: Block) -> None:
        ratings[:, block.items] = rater(block)

    on_blocks(fill, part.blocks)
    if (gold := part.gold_ratings) is not None:
        ratings[:, ~np.isnan(gold)] = gold[~np.isnan(gold)]
    return ratings


def decide_and_rate(part: Part, decide: Decider, rater: Rater) -> Decisions:
    return replace(decide(part), ratings=_ratings(part, rater))


def only_rate(part: Part, rater: Rater) -> Decisions:
    """No class is chosen."""
    decisions = Decisions.without_votes(part, lambda _: np.empty((len(part.items), 0)))
    decisions.label[:], decisions.confidence[:] = MISSING, np.nan
    for block in part.blocks:
        decisions.votes[block.items] = block.sizes
    return replace(decisions, ratings=_ratings(part, rater))
