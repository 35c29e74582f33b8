"""Whether the crowd as a whole leans to a class."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from crowdvote._core.arrays import Array, column_sum, ratio, wilson_interval
from crowdvote._core.memory import require_memory
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.annotators.flags import ENOUGH_GOLD
from crowdvote._votes.gold_design import GoldDraw

_LEAST_PULL = 0.05
_MOST_TESTED = 25  # classes. Few can each draw that share of the others' votes.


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


def _shunned(truth: Array, shares: Array, weights: Array) -> tuple[int, float, float] | None:
    """Noise alone takes votes from a large class, but leaves it more of its own items' votes than any other."""
    of_gold, of_votes = (weights @ table / len(weights) for table in (truth, shares))
    gaps, weighted = of_gold - of_votes, truth * weights[:, None]
    on_own_items = ratio(weighted.T @ shares, column_sum(weighted)[:, None])
    errors = np.sqrt(weights**2 @ (truth - shares - gaps) ** 2) / len(weights)
    errors *= special.stdtrit(max(len(weights) - 1, 1), 1 - 0.025 / len(gaps))
    clear_gaps = (gaps - errors) * (np.diagonal(on_own_items) < on_own_items.max(axis=1))
    code = int(clear_gaps.argmax())
    return (code, float(of_gold[code]), float(of_votes[code])) if clear_gaps[code] > _LEAST_PULL else None


def _largest(values: Array) -> Array:
    return np.sort(np.argsort(-values, kind="stable")[:_MOST_TESTED])


def _rates(
    beliefs: sparse.csr_array, counts: sparse.csr_array, sizes: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """The `beliefs` are already multiplied by their items' `weights`."""
    exposure, squares = (sizes @ beliefs)[:, None], beliefs.power(2).T
    rates = ratio((beliefs.T @ counts).toarray(), exposure, np.nan)
    spread = (squares @ counts.power(2)).toarray() - 2 * rates * (squares @ (counts * sizes[:, None])).toarray()
    spread += rates**2 * (squares @ sizes**2)[:, None]
    # An item's votes are not independent, so they are worth somewhere between one vote and all of them.
    worth = ratio(rates * (1 - rates) * exposure**2, np.maximum(spread, 0), 0)
    least, most = (ratio((units @ beliefs) ** 2, (units * weights) @ beliefs)[:, None] for units in (sizes > 0, sizes))
    return rates, *wilson_interval(rates, np.clip(worth, least, most))


def _by_annotator(crowd: LocalCrowd, beliefs: Array, used: Array, tested: Array) -> tuple[Array, Array, Array]:
    """Each one's votes, and for the tested classes their votes on other classes' items and how many name the class."""
    votes, size = crowd.votes, crowd.pairs.n_annotators
    who, item = votes.annotator.codes, votes.item.codes
    places = np.full(crowd.n_classes, -1)
    places[tested] = np.arange(len(tested))
    named = np.flatnonzero((column := places[votes.label.codes]) >= 0)
    wrong = used[item[named]] - beliefs[item[named], column[named]]
    false_uses = np.bincount(who[named].astype(np.int64) * len(tested) + column[named], wrong, size * len(tested))
    checked = np.bincount(who, used[item], size)
    met = sparse.coo_array((np.ones(len(who)), (who, item)), (size, votes.n_items)) @ beliefs
    return checked, checked[:, None] - met, false_uses.reshape(size, -1)


def measure_bias(
    crowd: LocalCrowd, all_beliefs: sparse.csr_array, all_counts: sparse.csr_array, draw: GoldDraw | None
) -> Bias:
    """The tables are items x classes, and `draw` has the gold's weights."""
    votes, sizes = crowd.votes, all_counts.sum(axis=1)
    require_memory(12 * votes.n_classes**2, f"A diagnosis of {votes.n_classes:,} classes", "Use the annotator table.")
    is_gold = votes.sampled_items() & (sizes > 0)
    from_gold = np.count_nonzero(is_gold) >= min(ENOUGH_GOLD, int(np.count_nonzero(sizes)))
    used = is_gold if from_gold else is_gold | (sizes > 1)
    weights = used.astype(float)
    if from_gold and draw is not None:
        weights[used] = draw.weights_of(votes.item.ids.keys[used])
        weights /= weights[used].mean()
    weighted = sparse.csr_array(all_beliefs * weights[:, None])
    all_beliefs, all_counts = (sparse.csr_array(table * used[:, None]) for table in (all_beliefs, all_counts))
    sizes, items = sizes * used, all_beliefs.sum(axis=0)
    false_rates = ratio(weights @ all_counts - (weighted * all_counts).sum(axis=0), sizes @ weights - sizes @ weighted)

    pull, tested = _contrast(false_rates), _largest(false_rates)
    beliefs, counts = weighted[:, tested].toarray(), all_counts[:, tested].toarray()
    elsewhere = weights[:, None] - beliefs
    squared_margins = _squared_margins(elsewhere * counts, elsewhere * sizes[:, None], false_rates[tested])
    is_shared = np.ones(len(tested), bool)
    if not votes.anonymous:
        own_votes, chances, false_uses = _by_annotator(crowd, beliefs, weights, tested)
        if from_gold:  # then it is these annotators that are measured, and the lean need only be common among them
            is_shared = own_votes @ (_contrast(ratio(false_uses, chances)) > 0) > own_votes.sum() / 2
        else:
            squared_margins += _squared_margins(false_uses, chances, false_rates[tested])
    if not from_gold:  # the classes themselves are estimates, and so worth fewer items
        certainty = ratio(all_beliefs.power(2).sum(axis=0), items, 1)
        squared_margins /= np.average(certainty, weights=items**0.5 + 1e-9) ** 2
    is_clear = (pull[tested] - np.sqrt(squared_margins) > _LEAST_PULL) & ((used.sum() - items[tested]) >= 10)
    favoured = sorted(tested[is_clear & is_shared].tolist(), key=lambda code: -pull[code])
    shunned, common = None, _largest(items)
    if from_gold:
        truth, shares = (table[is_gold][:, common].toarray() for table in (all_beliefs, all_counts))
        if (found := _shunned(truth, shares / sizes[is_gold, None], weights[is_gold])) is not None:
            shunned = int(common[found[0]]), *found[1:]
    rates = _rates(weighted, all_counts, sizes, weights)
    return Bias(bool(from_gold), items, *rates, false_rates, pull, favoured, shunned)
