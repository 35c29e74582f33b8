"""The strengths that the gold's people would give, by prediction-powered inference.

A comparison is a pair of items on a prompt. The gold alone is fitted first. The judges then show how far the gold's
comparisons happen to favour an item more than all comparisons do, and one Newton step takes that out. A bias of the
judges is in both, and so cancels.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, stdtrit

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.errors import InputError, listed
from crowdvote._kinds.pair.graph import Graph, Tally, solve
from crowdvote._kinds.pair.intervals import excess_of, widening
from crowdvote._kinds.pair.plain import WEAK_PRECISION, Fit, plain_strengths
from crowdvote._votes.comparisons import Comparisons

_POOLED_WEIGHT = 10  # in gold comparisons: an item's own variance counts for half when it has this many


@dataclass(frozen=True)
class Sample:
    """The gold among the comparisons."""

    every: Tally  # a row per comparison, whose source is its prompt
    rows: Array  # those that have gold
    won: Array  # the left item's share of the win in their gold
    surprise: Array  # per comparison: how much better the judges find the left item than they usually do

    @property
    def gold(self) -> Tally:
        every, rows = self.every, self.rows
        return Tally(
            every.source[rows], every.left[rows], every.right[rows], self.won, every.count[rows], every.n_items
        )


@dataclass(frozen=True)
class Corrected:
    fit: Fit
    factor: Array  # on each variance of the fit, to give the square of half a 95% interval
    from_sampling: Array  # the part of that factor which falls in proportion as the gold grows


def sample_of(votes: Comparisons, gold: Comparisons, scores: Array) -> Sample:
    """`gold` has the ids of the votes, and `scores` is each vote's pull on its left item's strength."""
    size = len(votes.items)
    if votes.prompt is None:  # nothing says which votes a gold row belongs to, so it stands alone
        left, right = (side.codes.astype(np.intp) for side in (gold.left, gold.right))
        rows, won = np.arange(len(gold)), gold.outcome / 2
        return Sample(Tally(rows, left, right, won, np.ones(len(gold)), size), rows, won, np.zeros(len(gold)))
    keys, of_vote = np.unique(votes.comparison_keys(), return_inverse=True)
    rows, of_gold = np.unique(np.searchsorted(keys, gold.comparison_keys()), return_inverse=True)
    won = np.bincount(of_gold, np.where(gold.is_swapped, 2 - gold.outcome, gold.outcome) / 2) / np.bincount(of_gold)
    prompt, pair = np.divmod(keys, size * size)
    every = Tally(prompt, pair // size, pair % size, np.zeros(len(keys)), np.ones(len(keys)), size)
    surprise = np.bincount(of_vote, np.where(votes.is_swapped, -scores, scores)) / np.bincount(of_vote)
    return Sample(every, rows, won, surprise)


def require_joined(sample: Sample, votes: Comparisons, graph: Graph) -> None:
    """Only gold can show how far the judges overrate one item against another."""
    joined = Graph(sample.gold)
    if joined.n_groups > graph.n_groups:
        largest = np.full(graph.n_groups, joined.n_groups)
        np.minimum.at(largest, graph.group, joined.group)
        apart = votes.items.text.filter(joined.group != largest[graph.group])
        raise InputError(
            f"no chain of gold comparisons joins {listed(apart, 6)} to the other items. "
            "Add more random comparisons to --gold.",
            code="too-little-gold",
        )


def corrected(sample: Sample, *, with_judges: bool) -> Corrected:
    gold, every, rows = sample.gold, sample.every, sample.rows
    met = gold.by_item(gold.count, gold.count)
    ties = (1 / met[gold.left] + 1 / met[gold.right]) / 2  # about one per item, so that an unbeaten one stays in reach
    padded = replace(gold, won=(gold.won + ties / 2) / (1 + ties), count=1 + ties)
    graph = Graph(padded)
    strength = plain_strengths(padded, graph, WEAK_PRECISION)
    chance = expit(every.gaps(strength))
    information = chance * (1 - chance)
    curvature = graph.curvature(padded.count * information[rows], WEAK_PRECISION)

    # Where the gold leaves little doubt about the winner, the judges' surprise is mostly noise.
    surprise = _balanced(every, sample.surprise, np.sqrt(information))
    residual, seen = gold.won - chance[rows], surprise[rows]
    unexplained = _balanced(gold, seen, np.ones(len(rows)))
    trust = max(float(ratio(residual @ unexplained, unexplained @ unexplained + 1e-9)), 0) if with_judges else 0.0
    step = graph.centred(solve(curvature, -trust * gold.net(seen)))
    residual = residual - trust * unexplained

    # One more mistake than was seen keeps an interval open when the judges happen to match all the gold.
    freedom = max(len(rows) - (graph.size - graph.n_groups) - (trust > 0), 1)
    of_gold = (residual @ residual * len(rows) / freedom + 1) / information[rows].sum()
    scores = trust * surprise * len(rows) / len(surprise)
    of_judges = scores @ scores / information[rows].sum()
    variances = information * (scores @ scores) / information.sum()
    scores[rows] += residual
    variances[rows] += of_gold * information[rows]
    excess = excess_of(every, (scores, -scores), (variances, variances))
    # Some items' verdicts vary more than others', as when most of the others tie. Few verdicts cannot show less.
    squares, expected = residual**2 * len(rows) / freedom, information[rows]
    own = gold.by_item(squares, squares) / gold.by_item(expected, expected)
    by_item = of_gold + np.maximum(own - of_gold, 0) * met / (met + _POOLED_WEIGHT)
    quantile = float(stdtrit(freedom + 1, 0.975))
    fit = Fit(strength + step, graph.variances(curvature, WEAK_PRECISION), curvature)
    return Corrected(fit, quantile**2 * (by_item + of_judges) * np.asarray(widening([excess])), quantile**2 * by_item)


def _balanced(tally: Tally, values: Array, weights: Array) -> Array:
    """The weighted values, less what differences between the items explain. They sum to 0 for every item."""
    usual = solve(Graph(tally).curvature(weights, 1e-6), tally.net(weights * values))
    return np.asarray(weights * (values - tally.gaps(usual)))
