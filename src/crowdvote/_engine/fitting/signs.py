"""Tests of the votes that need no model: whether they beat chance, and whether the gold looks drawn at random."""

from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, column_sum, normalised, one_hot, ratio, row_sum
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import quoted
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd, Statistics, once_per_crowd
from crowdvote._engine.fitting.alike import busiest, count_meetings
from crowdvote._votes.kind import kind_of

LIKE_CHANCE = "The votes agree no better than chance, so nothing in them shows that the labels are right."
_LEAST_ITEMS = 20
LEAST_GOLD = 10  # fewer cannot be split into folds that say anything
_HABIT_VOTES = 10.0
_TELLING_KAPPA = 0.05
_PLAIN = 4.0  # standard errors


def _agreement(block: Block) -> Array:
    """The chance that two of an item's votes agree."""
    if block.pairs.has_many_classes:
        squares = block.cells.by_row(block.cells.votes**2)
    else:
        squares = np.einsum("ik,ik->i", counts := block.tally(), counts)
    sizes = block.sizes.astype(float)
    return ratio(squares - sizes, sizes * (sizes - 1))


def _class_moments(block: Block, values: Array, rows: Array) -> Array:
    """`_moments` over the items that `rows` marks, of a value per cell that is 0 for the classes without votes."""
    cells, marked = block.cells, values * rows.take(block.cells.row)
    return np.stack(
        [np.full(cells.n_classes, np.count_nonzero(rows)), cells.by_class(marked), cells.by_class(marked**2)]
    )


def _moments(values: Array) -> Array:
    """The count, the sums and the sums of squares of items x measures."""
    return np.stack([np.full(values.shape[1], len(values)), column_sum(values), column_sum(values**2)])


def _mean_and_variance(moments: Array) -> tuple[Array, Array]:
    mean = ratio(moments[1], moments[0])
    return mean, np.maximum(ratio(moments[2], moments[0]) - mean**2, 0)


def _count_agreement(block: Block, uses: Array, habits: Array | None) -> Statistics:
    """The mean product of two votes' departures from the labels' `uses`, or from their annotators' `habits`."""
    sizes = block.sizes.astype(float)
    if habits is None:
        excess = _agreement(block) - 2 * block.gather(uses.take(block.pairs.label)) / sizes + uses @ uses
    else:
        squares = block.gather(1 - 2 * block.pairs.own_label(habits) + row_sum(habits**2))
        excess = ratio(row_sum((block.tally() - block.gather(habits)) ** 2) - squares, sizes * (sizes - 1))
    return {"moments": _moments(excess[sizes > 1, None])}


def is_like_chance(crowd: Crowd) -> bool:
    """Whether enough items show that votes agree no more often than they would if they ignored the item."""
    pairs = crowd.pairs
    uses = pairs.by_label(crowd.pair_votes) / crowd.n_votes
    chance = float(uses @ uses)

    def shows_nothing(habits: Array | None) -> bool:
        moments = crowd.in_whole_blocks().total(partial(_count_agreement, uses=uses, habits=habits))["moments"]
        items, (mean, variance) = moments[0, 0], _mean_and_variance(moments)
        error = np.sqrt(variance[0] / max(items, 1))
        return bool(items >= _LEAST_ITEMS and mean[0] < min(3 * error, _TELLING_KAPPA * (1 - chance)))

    if chance > 1 - 1e-9 or not shows_nothing(None):
        return False
    if crowd.anonymous or pairs.has_many_classes:  # among so many, habits hardly lower the agreement
        return True
    # Annotators with unlike habits agree less than the overall shares suggest, even when they follow the item.
    others = pairs.as_grid(crowd.pair_votes)[pairs.annotator] - one_hot(pairs.label, pairs.n_classes)
    return shows_nothing(normalised(others + _HABIT_VOTES * uses)) and not _two_plainly_agree(crowd)


def _two_plainly_agree(crowd: Crowd) -> bool:
    """A few good annotators among many guessers hardly raise the whole crowd's agreement."""
    compared = busiest(crowd.annotator_votes)
    total = crowd.total(partial(count_meetings, compared=compared))
    habits = normalised(crowd.pairs.as_grid(crowd.pair_votes)[compared])
    chance = habits @ habits.T
    excess, variance = total["agreed"] - total["met"] * chance, total["met"] * chance * (1 - chance)
    return bool(np.triu(excess > _PLAIN * np.sqrt(np.maximum(variance, 0)) + 1, 1).any())


def _count_sides(block: Block) -> Statistics:
    """The moments of the items' agreement and of their vote shares, or of the middle of their votes if numbers."""
    sides = {"gold": block.sampled, "rest": ~block.sampled, "unreviewed": block.gold == MISSING}
    agreement, pairs = _agreement(block)[:, None], block.pairs
    if pairs.has_many_classes:
        by_class = {name: _class_moments(block, block.cells.shares, side) for name, side in sides.items()}
    else:
        ranks = np.argsort(np.argsort(np.asarray(pairs.values))) / pairs.n_classes if pairs.are_numbers else None
        shares = (block.tally() if ranks is None else block.gather(ranks[pairs.label, None])) / block.sizes[:, None]
        by_class = {name: _moments(shares[side]) for name, side in sides.items()}
    return {
        name: np.hstack([_moments(agreement[side & (block.sizes > 1)]), by_class[name]]) for name, side in sides.items()
    }


def _plainest_gap(gold: Array, rest: Array, per_draw: float) -> tuple[int, float, float] | None:
    """The measure in which the moments differ most, and its two means, if chance does not explain that."""
    (ours, _), (theirs, _), (_, variance) = map(_mean_and_variance, (gold, rest, gold + rest))
    fewer = np.minimum(gold[0], rest[0])
    # One item's worth of slack, or a single gold item of a very rare class would look chosen.
    gaps = np.abs(ours - theirs) - ratio(1, fewer)
    errors = ratio(gaps, np.sqrt(per_draw * variance * (ratio(1, gold[0]) + ratio(1, rest[0])))) * (fewer >= LEAST_GOLD)
    worst = int(errors.argmax())
    return None if errors[worst] < _PLAIN or gaps[worst] < 0.05 else (worst, ours[worst], theirs[worst])


def warning_about_gold(crowd: Crowd) -> str | None:
    """With the advice for a run that takes reviews."""
    return (sign := sign_of_chosen_gold(crowd)) and f"{sign} Give items that someone chose with --reviewed."


@once_per_crowd
def sign_of_chosen_gold(crowd: Crowd) -> str | None:
    """A warning, if the gold has no design and its items' votes plainly differ from the other items'."""
    if crowd.gold_items < LEAST_GOLD or crowd.gold_draw is not None or not kind_of(crowd).can("estimate"):
        return None
    total = crowd.in_whole_blocks().total(_count_sides)
    # The gold may have been drawn before the reviews, or from the items that they left.
    gap, after_reviews = (
        _plainest_gap(total["gold"], total[side], crowd.prompts.gold_per_draw) for side in ("rest", "unreviewed")
    )
    if gap is None or (after_reviews is None and total["unreviewed"][0].max() >= LEAST_GOLD):
        return None
    measure, ours, theirs = gap
    if measure and crowd.pairs.are_numbers:
        sign = f"The votes on its items are {'higher' if ours > theirs else 'lower'} than on the others"
    else:
        what = f"Votes name {quoted(crowd.classes.text[measure - 1])}" if measure else "Two votes agree"
        sign = f"{what} {ours:.0%} of the time on its items, and {theirs:.0%} on the others"
    return (
        f"The gold is not a random sample. {sign}, so it can neither correct nor measure their labels. "
        "If it has so many of each right class or of each of the crowd's labels, say so with --gold-design by-class "
        "or by-label."
    )


def _count_repeated(block: Block) -> Statistics:
    votes, sizes, several = block.cells.votes, block.sizes.take(block.cells.row).astype(float), block.sizes > 1
    return {
        "again": _class_moments(block, ratio(votes * (votes - 1), sizes * (sizes - 1)), several),
        "once": _class_moments(block, votes / sizes, several),
    }


def are_more_than_slips(crowd: Crowd, classes: Array) -> Array:
    """Whether each class's votes gather on some items, or with some annotators. Slips would fall anywhere."""
    total = {name: moments[:, classes] for name, moments in crowd.in_whole_blocks().total(_count_repeated).items()}
    (again, variance), (once, _) = map(_mean_and_variance, (total["again"], total["once"]))
    variance = np.where(again < once**2, once**2, variance)
    return np.asarray(np.abs(again - once**2) > 2 * np.sqrt(ratio(variance, total["again"][0])) + 1e-12)
