"""One question's ranking by a named method: strengths, intervals, ranks, and a row per annotator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from crowdvote._core.arrays import Array, wilson_interval
from crowdvote._core.coding.ids import Coded
from crowdvote._core.threads import for_each_chunk, in_background
from crowdvote._kinds.pair.auto import Priors, fit_auto, openness
from crowdvote._kinds.pair.differences import covariance_of, rate_correlation, require_comparable
from crowdvote._kinds.pair.gold import corrected, require_joined, sample_of
from crowdvote._kinds.pair.graph import Graph, Tally
from crowdvote._kinds.pair.intervals import Excess, excess_of, widening
from crowdvote._kinds.pair.plain import Fit, fit_plain
from crowdvote._votes.comparisons import Comparisons

METHODS = ("auto", "bradley-terry", "win-rate")
_EQUAL = 1e-7  # strengths this close share a rank


@dataclass(frozen=True)
class Strengths:
    strength: Array
    low: Array
    high: Array
    covariance: Callable[[], Array]  # scaled so that the root of its diagonal is half an interval


@dataclass(frozen=True)
class Gold:
    alone: Strengths
    comparisons: Array  # per item
    size: int
    most: float  # comparisons that could have gold
    variance: Array  # the part of each squared half interval that falls in proportion as the gold grows
    covariance: Callable[[], Array]  # likewise


@dataclass(frozen=True)
class Standings(Strengths):
    order: Array  # the items, best first
    rank: Array  # in that order. The other arrays are in the order of the items' codes.
    comparisons: Array
    win_rate: Array
    group: Array
    annotators: Callable[[], dict[str, Any]] | None
    n_groups: int
    notes: tuple[str, ...]
    gold: Gold | None


def _ranked(strength: Array, group: Array) -> tuple[Array, Array]:
    """The items in order, and their ranks in that order. Equals stand in the natural order of their ids."""
    order, places = np.lexsort((-strength, group)), np.arange(len(group))
    opens_group = np.diff(group[order], prepend=-1) != 0
    opens_rank = opens_group | (np.diff(strength[order], prepend=np.inf) < -_EQUAL)
    first, start = (np.maximum.accumulate(np.where(opens, places, 0)) for opens in (opens_rank, opens_group))
    return order[np.lexsort((order, first))], first - start + 1


def _by_sources(votes: Comparisons, by_annotator: Tally | None) -> list[tuple[Tally, Array | None]]:
    """For annotators and for prompts: the votes kept apart by them, and the annotator of each."""
    found: list[tuple[Tally, Array | None]] = [] if by_annotator is None else [(by_annotator, by_annotator.source)]
    if votes.prompt is not None:
        people = 1 if votes.annotator is None else len(votes.annotator.ids)
        who = 0 if votes.annotator is None else votes.annotator.codes
        both = Tally.of(votes, votes.prompt.codes.astype(np.int64) * people + who)
        prompt, annotator = np.divmod(both.source, people)
        found.append((Tally(prompt, both.left, both.right, both.won, both.count, both.n_items), annotator))
    return found


def _chances(fit: Fit, tally: Tally, annotator: Array | None, rows: slice) -> tuple[Array, Array | float]:
    """That the left item wins each of those votes, and the vote's reliability."""
    gap = fit.strength.take(tally.left[rows]) - fit.strength.take(tally.right[rows])
    if fit.reliability is None or fit.position is None:
        return expit(gap), 1.0
    who = (tally.source if annotator is None else annotator)[rows]
    return expit(fit.reliability[who] * gap + fit.position[who]), fit.reliability[who]


def _scores(fit: Fit, tally: Tally, annotator: Array | None, dispersion: float) -> tuple[Array, Array]:
    """Each vote's pull on its left item's strength, and the variance that the model expects of it."""
    score, information = np.empty((2, len(tally.count)))

    def fill(rows: slice) -> None:
        chance, slope = _chances(fit, tally, annotator, rows)
        weight = tally.count[rows] * slope
        score[rows] = weight * (tally.won[rows] - chance)
        information[rows] = weight * (dispersion * slope) * chance * (1 - chance)

    for_each_chunk(fill, len(score))
    return score, information


def _factor(fit: Fit, fitted: Tally, sources: list[tuple[Tally, Array | None]]) -> Array | float:
    """On each variance of the fit, to give the square of half a 95% interval."""
    dispersion, excesses = 1.0, []
    if ties := fitted.count[fitted.won == 0.5].sum():  # half a win varies less than a win or a loss
        chance, _ = _chances(fit, fitted, None, slice(None))
        dispersion = max(1 - ties / 4 / (np.sum(fitted.count * chance * (1 - chance)) + 2), 0.25)
    for tally, annotator in sources:
        score, information = _scores(fit, tally, annotator, dispersion)
        has_slopes = fit.reliability is not None and annotator is tally.source
        excesses.append(excess_of(tally, (score, -score), (information, information), int(has_slopes)))
    return np.asarray(1.96**2 * dispersion * widening(excesses))


def _strengths(fit: Fit, graph: Graph, factor: Array | float) -> Strengths:
    shared = 1.96 * np.reshape(fit.shared_errors, (-1, graph.size))
    margin = np.sqrt(factor * fit.variance + np.sum(shared**2, axis=0))

    def covariance() -> Array:
        require_comparable(graph.size)
        return np.asarray(covariance_of(fit.curvature, graph) * np.sqrt(np.outer(factor, factor)) + shared.T @ shared)

    return Strengths(fit.strength, fit.strength - margin, fit.strength + margin, covariance)


def _rates(tally: Tally, rate: Array, count: Array) -> Strengths:
    low, high = wilson_interval(rate, count)

    def covariance() -> Array:
        require_comparable(tally.n_items)
        return np.asarray(rate_correlation(tally) * np.outer(high - low, high - low) / 4)

    return Strengths(rate, low, high, covariance)


def _with_gold(votes: Comparisons, gold: Comparisons, fit: Fit, graph: Graph) -> tuple[Strengths, Gold]:
    who = np.zeros(len(votes), np.intp) if votes.annotator is None else votes.annotator.codes
    each = Tally(who, votes.left.codes, votes.right.codes, votes.outcome / 2, np.ones(len(votes)), graph.size)
    sample = sample_of(votes, gold, _scores(fit, each, None, 1.0)[0])
    require_joined(sample, votes, graph)
    both, alone = (corrected(sample, with_judges=with_judges) for with_judges in (True, False))
    known = sample.gold
    return _strengths(both.fit, graph, both.factor), Gold(
        _strengths(alone.fit, graph, alone.factor),
        known.by_item(known.count, known.count).astype(np.int64),
        len(sample.rows),
        np.inf if votes.prompt is None else len(sample.surprise),
        both.from_sampling * both.fit.variance,
        _strengths(both.fit, graph, both.from_sampling).covariance,
    )


def _rate_excess(tally: Tally, rate: Array) -> Excess:
    left, right = rate[tally.left], rate[tally.right]
    scores = tally.count * (tally.won - left), tally.count * (1 - tally.won - right)
    return excess_of(tally, scores, (tally.count * left * (1 - left), tally.count * right * (1 - right)))


def _annotators(annotator: Coded, tally: Tally, fit: Fit | None) -> dict[str, Any]:
    count = tally.by_source(tally.count)
    reliability = position = np.full(len(count), np.nan)
    if fit is not None and fit.reliability is not None and fit.position is not None:
        reliability, position = fit.reliability * openness(fit.position), fit.position
    return {
        "annotator": Coded(annotator.ids, np.arange(len(count))),
        "reliability": reliability,
        "position_bias": position,
        "comparisons": count.astype(np.int64),
        "left_rate": tally.by_source(tally.count * tally.won) / count,
    }


def standings(
    votes: Comparisons, method: str, priors: Priors | None = None, gold: Comparisons | None = None
) -> Standings:
    """`gold` has the ids of the votes."""
    who = votes.annotator
    tallied = in_background(lambda: None if who is None else Tally.of(votes, who.codes), len(votes))
    tally = (by_annotator := tallied() if method == "auto" else None) or Tally.of(votes)
    graph = Graph(tally)
    fit = None
    if method != "win-rate":
        fit = fit_auto(tally, graph, priors) if method == "auto" else fit_plain(tally, graph)
    by_annotator = by_annotator or tallied()  # which the other methods do not need until now
    sources = _by_sources(votes, by_annotator)
    count = tally.by_item(tally.count, tally.count)
    rate = tally.by_item(tally.count * tally.won, tally.count * (1 - tally.won)) / count
    from_gold = None
    if fit is None:
        found = _rates(tally, rate, count / widening([_rate_excess(source, rate) for source, _ in sources]))
    elif gold is None:
        found = _strengths(fit, graph, _factor(fit, tally, sources))
    else:
        found, from_gold = _with_gold(votes, gold, fit, graph)
    order, rank = _ranked(found.strength, graph.group)
    return Standings(
        **vars(found),
        order=order,
        rank=rank,
        comparisons=count,
        win_rate=rate,
        group=graph.group,
        annotators=None if who is None or by_annotator is None else partial(_annotators, who, by_annotator, fit),
        n_groups=graph.n_groups,
        notes=() if fit is None or gold is not None else fit.notes,
        gold=from_gold,
    )
