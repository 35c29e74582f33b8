"""Whether the crowd as a whole leans to a class."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from crowdvote._annotators.on_gold import ENOUGH_GOLD
from crowdvote._core.arrays import Array, column_sum, normalised, ratio, row_sum, wilson_interval
from crowdvote._engine.local import LocalCrowd

_LEAST_PULL = 0.05


@dataclass(frozen=True)
class Bias:
    """`rates` is true class x label, and `low` and `high` are its 95% intervals.

    A class's `pull` is how often it is voted for on items of other classes, less that figure's mean over the rest.
    """

    from_gold: bool
    items: Array
    rates: Array
    low: Array
    high: Array
    false_rates: Array
    pull: Array
    favoured: list[int]
    shunned: tuple[int, float, float] | None  # a class with far fewer votes than gold items, and those two shares


def _contrast(values: Array) -> Array:
    """Each class's value less the mean of the others'."""
    return np.asarray(values - (values.sum(axis=-1, keepdims=True) - values) / max(values.shape[-1] - 1, 1))


def _squared_margins(false_votes: Array, chances: Array, rates: Array) -> Array:
    """Each pull's squared margin of error, taking the rows (items or annotators) as the independent units."""
    units = max(int(np.count_nonzero(chances.any(axis=1))), 2)
    errors = special.stdtrit(units, 1 - 0.025 / len(rates))
    residuals = _contrast(ratio(false_votes - chances * rates, column_sum(chances)))
    return np.asarray(errors**2 * column_sum(residuals**2) * units / (units - 1))


def _shunned(truth: Array, counts: Array) -> tuple[int, float, float] | None:
    """Noise alone takes votes from a large class, but leaves it more of its own items' votes than any other."""
    shares = normalised(counts)
    gaps, on_own_items = truth - shares, ratio(truth.T @ shares, column_sum(truth)[:, None])
    errors = special.stdtrit(max(len(gaps) - 1, 1), 1 - 0.025 / gaps.shape[1]) * gaps.std(axis=0) / np.sqrt(len(gaps))
    clear_gaps = (gaps.mean(axis=0) - errors) * (np.diagonal(on_own_items) < on_own_items.max(axis=1))
    code = int(clear_gaps.argmax())
    return (
        (code, float(truth[:, code].mean()), float(shares[:, code].mean())) if clear_gaps[code] > _LEAST_PULL else None
    )


def measure_bias(crowd: LocalCrowd, beliefs: Array) -> Bias:
    votes, pairs = crowd.votes, crowd.pairs
    counts = votes.counts().astype(float)
    sizes = row_sum(counts)
    is_gold = votes.sampled_items() & (sizes > 0)
    from_gold = np.count_nonzero(is_gold) >= min(ENOUGH_GOLD, int(np.count_nonzero(sizes)))
    used = is_gold if from_gold else is_gold | (sizes > 1)
    beliefs, counts, sizes = beliefs * used[:, None], counts * used[:, None], sizes * used

    exposure = (sizes @ beliefs)[:, None]
    rates = ratio(beliefs.T @ counts, exposure, np.nan)
    squares = beliefs.T**2
    spread = (
        squares @ counts**2
        - 2 * rates * (squares @ (counts * sizes[:, None]))
        + rates**2 * (squares @ sizes**2)[:, None]
    )
    # An item's votes are not independent, so they are worth somewhere between one vote and all of them.
    worth = ratio(rates * (1 - rates) * exposure**2, np.maximum(spread, 0), 0)
    low, high = wilson_interval(rates, np.clip(worth, column_sum(beliefs)[:, None], exposure))

    false_votes, chances = (1 - beliefs) * counts, (1 - beliefs) * sizes[:, None]
    false_rates = ratio(column_sum(false_votes), column_sum(chances))
    squared_margins = _squared_margins(false_votes, chances, false_rates)
    is_shared = np.ones(votes.n_classes, bool)
    if not votes.anonymous:
        by_pair = np.asarray(sum(block.scatter(beliefs[block.items]) for block in crowd.blocks))
        rows, false_uses = pairs.by_annotator(by_pair), pairs.as_grid(row_sum(by_pair) - pairs.own_label(by_pair))
        own_chances = row_sum(rows)[:, None] - rows
        if from_gold:  # then it is these annotators that are measured, and the lean need only be common among them
            is_shared = row_sum(rows) @ (_contrast(ratio(false_uses, own_chances)) > 0) > rows.sum() / 2
        else:
            squared_margins += _squared_margins(false_uses, own_chances, false_rates)
    if not from_gold:  # the classes themselves are estimates, and so worth fewer items
        certainty = ratio(column_sum(beliefs**2), column_sum(beliefs), 1)
        squared_margins /= np.average(certainty, weights=column_sum(beliefs) ** 0.5 + 1e-9) ** 2
    pull = _contrast(false_rates)
    is_clear = (pull - np.sqrt(squared_margins) > _LEAST_PULL) & ((used.sum() - column_sum(beliefs)) >= 10)
    favoured = [int(code) for code in np.argsort(-pull) if is_clear[code] and is_shared[code]]
    shunned = _shunned(beliefs[is_gold], counts[is_gold]) if from_gold else None
    return Bias(bool(from_gold), column_sum(beliefs), rates, low, high, false_rates, pull, favoured, shunned)
