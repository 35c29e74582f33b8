"""Bradley-Terry with a reliability and a preference for a position per annotator, by variational Bayes.

Strengths, reliabilities and positions have normal priors whose spreads are learned. While fitting, the mean reliability
is 1.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import expit

from crowdvote._core.arrays import Array, chunks, ratio, sum_by_group
from crowdvote._core.errors import warn
from crowdvote._core.threads import for_each, in_threads
from crowdvote._kinds.pair.graph import Graph, Tally, solve
from crowdvote._kinds.pair.plain import WEAK_PRECISION, Fit, plain_strengths

_MOST_ROUNDS = 300
_TOLERANCE, _SPREAD_TOLERANCE = 0.02, 0.003  # in standard errors, and as a share
_VOTES_AT_ONCE = 2**15  # so that a dozen arrays of them stay in the cache
_MOST_BLUR = 4.0  # variance of a vote's log-odds; more would drive apart items that no vote contradicts
_LEAST_SWAPPING = 0.02  # the share of the votes' positions that the items alone do not explain


@dataclass(frozen=True)
class Priors:
    """What is expected of each spread, as a standard deviation, and how many observations that is worth."""

    reliability: float = 0.5
    position: float = 0.5
    strength: float = 2.0
    weight: float = 2.0


class _StrengthPrior:
    """Draws each strength to the mean of all, or to its opponents' as far as items meet their like.

    Votes between neighbours say little about the distance between a ladder's ends, so a pull to the mean folds it up.
    """

    def __init__(self, tally: Tally, graph: Graph, priors: Priors, strength: Array) -> None:
        self.graph, self.priors, self.precision = graph, priors, 1 / priors.strength**2
        met = tally.by_item(tally.count, tally.count)
        opponents = strength - tally.net(tally.count * tally.gaps(strength)) / met
        # The slope of strengths on their opponents' mean: about 0 if those are drawn at random, and 1 on a ladder.
        # It comes from the unshrunk fit, as shrinking lowers it and would feed on itself.
        likeness = np.clip(ratio(np.sum(opponents * strength), np.sum(opponents**2)), 0, 1)
        self.mixing = float((1 - likeness) ** 2)  # what an autoregressive prior keeps of the pull to the mean
        # The rest goes to pseudo-counts: each item ties `weight` times, spread over its opponents. Without any pull,
        # the reliabilities would fit the noise in sparse votes. A tie's information is 1/4.
        ties = tally.count * priors.weight / 2 * (1 / met.take(tally.left) + 1 / met.take(tally.right))
        self.of_ties = (1 - self.mixing) * ties / 4
        self.to_opponents = graph.curvature(self.of_ties, 0)

    def update(self, strength: Array, variance: Array) -> None:
        """MacKay's update."""
        known, weight = (1 - self.precision * variance) * (1 - 1 / self.graph.group_size), self.priors.weight
        learned = (known.sum() + weight) / (np.sum(strength**2) + weight * self.priors.strength**2)
        learned = min(learned, 1)  # so that an outlier keeps its distance
        self.precision = float(max(self.mixing * learned, WEAK_PRECISION))

    def pull(self, strength: Array) -> Array:
        return np.asarray(self.to_opponents @ strength + self.precision * strength)

    def curvature(self, information: Array) -> sparse.csr_array:
        """Of the log posterior, from each pair's information."""
        return self.graph.curvature(information + self.of_ties, self.precision)


def _why_no_position(won: Array, tally: Tally, graph: Graph) -> str | None:
    """Why a preference that all annotators share cannot be told from the strengths, if it cannot."""
    if won.min() >= 0.5 or won.max() <= 0.5:
        return "one side never wins"
    lean = tally.net(tally.count)
    explained = lean @ solve(graph.curvature(tally.count, 1e-6), lean, 1e-6) / tally.count.sum()
    return "the items hardly ever change sides" if explained > 1 - _LEAST_SWAPPING else None


class _Runs:
    """Some rows of a tally. An annotator's votes follow each other, so their values need no look-up per vote."""

    def __init__(self, tally: Tally, rows: slice) -> None:
        source = tally.source[rows]
        self.rows, self.starts = rows, np.append(0, np.flatnonzero(source[1:] != source[:-1]) + 1)
        self.who, self.lengths = source[self.starts], np.diff(self.starts, append=len(source))

    def per_vote(self, *per_annotator: Array) -> list[Array]:
        return [np.repeat(values.take(self.who), self.lengths) for values in per_annotator]

    def sums(self, *per_vote: Array) -> list[Array]:
        return [np.add.reduceat(values, self.starts) for values in per_vote]


class _Fitting:
    """What depends only on the items is worked out once per pair that met. `pairs` is their tally, with its `graph`."""

    def __init__(self, tally: Tally, of_votes: Graph, priors: Priors) -> None:
        pair, pairs = of_votes.pair, of_votes.pooled(tally)
        self.tally, self.pair, self.pairs, self.priors, self._by_pair = tally, pair, pairs, priors, of_votes.by_pair
        self.graph = graph = Graph(pairs)
        self.why_no_position = _why_no_position(tally.won, pairs, graph)
        self.shares_position, people = self.why_no_position is None, int(tally.source[-1]) + 1
        self.strength = plain_strengths(pairs, graph, WEAK_PRECISION, 0.1)
        self.prior = _StrengthPrior(pairs, graph, priors, self.strength)
        self.variance = 1 / (pairs.by_item(pairs.count, pairs.count) / 4 + self.prior.precision)  # of each strength
        self.reliability, self.position, self.usual_position = np.ones(people), np.zeros(people), 0.0
        self.spreads = priors.reliability**2, priors.position**2
        self.votes = tally.by_source(tally.count)
        self.covariance = np.zeros((3, people))  # of reliability, of it with position, and of position
        self.runs = [_Runs(tally, rows) for rows in chunks(len(pair), _VOTES_AT_ONCE)]
        self.run_source = np.concatenate([runs.who for runs in self.runs])
        self.gap, self.residual, self.weight, self.pull, self.information = np.empty((5, len(pair)))

    def _expect(self, runs: _Runs, gaps: Array, gap_variances: Array) -> list[Array]:
        """Those votes' residuals and weights, averaged over what is still unknown by the probit approximation."""
        rows = runs.rows
        gap, gap_variance, count = (
            gaps.take(self.pair[rows]),
            gap_variances.take(self.pair[rows]),
            self.tally.count[rows],
        )
        slope, position, of_slope, of_both, of_position = runs.per_vote(
            self.reliability, self.position, *self.covariance
        )
        variance = (of_slope * gap + 2 * of_both) * gap + of_position + (slope**2 + of_slope) * gap_variance
        damping = 1 / np.sqrt(1 + np.pi / 8 * np.minimum(variance, _MOST_BLUR))
        chance = expit(damping * (slope * gap + position))
        residual, weight = count * (self.tally.won[rows] - chance), count * damping * chance * (1 - chance)
        self.gap[rows], self.residual[rows], self.weight[rows] = gap, residual, weight
        return runs.sums(weight * gap_variance, (lever := weight * gap) * gap, lever, weight, residual * gap, residual)

    def _weigh(self, runs: _Runs, moves: tuple[Array, Array]) -> None:
        """Those votes' pull on the strengths, and their information. The residuals follow the annotators' `moves`."""
        rows = runs.rows
        gap, weight = self.gap[rows], self.weight[rows]
        slope, of_slope, of_both, up, across = runs.per_vote(self.reliability, *self.covariance[:2], *moves)
        self.pull[rows] = slope * self.residual[rows] - weight * (
            (slope * up + of_slope) * gap + slope * across + of_both
        )
        self.information[rows] = weight * (slope**2 + of_slope)

    def update_annotators(self) -> tuple[Array, Array]:
        """Gives the moves of the reliabilities and of the positions."""
        pairs, before, (of_slope, of_position) = self.pairs, self.position, self.spreads
        gaps, gap_variances = (
            pairs.gaps(self.strength),
            self.variance.take(pairs.left) + self.variance.take(pairs.right),
        )
        sums = in_threads(partial(self._expect, gaps=gaps, gap_variances=gap_variances), self.runs, len(self.pair))
        blur, a, b, c, up, across = (
            sum_by_group(np.concatenate(run), self.run_source, len(before)) for run in zip(*sums, strict=True)
        )
        a, c = a + blur + 1 / of_slope, c + 1 / of_position
        covariance = np.array([c, -b, a]) / (a * c - b * b)
        self.covariance = (self.covariance + covariance) / 2
        up -= blur * self.reliability + (self.reliability - 1) / of_slope
        across -= (self.position - self.usual_position) / of_position
        step = covariance[:2] * up + covariance[1:] * across
        step -= covariance[:2] * step[0].sum() / covariance[0].sum()  # the best step that keeps the mean reliability
        reach = np.abs(step[0]) * np.sqrt(np.average(gaps**2, weights=pairs.count)) + np.abs(step[1])
        step /= max(1, reach.max() / 2)  # in log-odds
        self.reliability, position = self.reliability + step[0], self.position + step[1]
        known = 1 - covariance[0] / of_slope, 1 - covariance[2] / of_position
        if self.shares_position:  # its own prior is a standard normal
            moved = ((position - self.usual_position).sum() - self.usual_position * of_position) / (
                known[1].sum() + of_position
            )
            self.usual_position += moved
            self.position = position + moved * (1 - known[1])
        else:
            self.position = position - np.average(position, weights=self.votes)
        self.spreads = (
            self._next_spread(self.priors.reliability, of_slope, self.reliability - 1, known[0]),
            self._next_spread(self.priors.position, of_position, self.position - self.usual_position, known[1]),
        )
        return step[0], self.position - before

    def _next_spread(self, expected: float, variance: float, deviations: Array, known: Array) -> float:
        """A step of Fisher scoring. `known` is the share of each deviation that the votes, and not the prior, decide.

        The prior expects a spread only as far as the votes could show one. A spread that they can neither confirm nor
        refute, as with one vote per annotator, would stretch all strengths to make up for noise that is not there.
        """
        target, weight = expected**2 * np.sqrt(known.mean()), self.priors.weight
        # The approximation overstates the spread when annotators have few votes, and with many such annotators spread
        # and strengths drive each other up. So two votes' worth of each one's evidence goes to a spread of 0.
        against = np.sum(known**2 * 2 / self.votes)
        score = np.sum(deviations**2 - variance * known) - against * variance + weight * (target - variance)
        information = np.sum(known**2) + against + weight * (1 + 2 * target / variance)
        return float(np.clip(variance + score / information, max(variance / 4, 1e-4), 4))

    def update_strengths(self, moves: tuple[Array, Array]) -> float:
        """Gives the largest move, in standard errors."""
        for_each(partial(self._weigh, moves=moves), self.runs, len(self.pair))
        pull, information = in_threads(self._by_pair, (self.pull, self.information), len(self.pair))
        curvature, slope = self.prior.curvature(information), self.pairs.net(pull) - self.prior.pull(self.strength)
        step = self.graph.centred(solve(curvature, slope, 1e-4))  # the next round mends the rest
        self.strength = self.strength + step / max(1, np.abs(step).max())
        self.variance = np.sqrt(self.variance / curvature.diagonal())  # half way, or it swings with the weights
        return float(np.max(np.abs(step) / np.sqrt(self.variance)))

    def _error_from_position(self, curvature: sparse.csr_array, slope: Array) -> Array:
        """An item that mostly stands on one side is as unsure as the crowd's preference for that side."""
        if not self.shares_position:
            return np.zeros(self.graph.size)
        lean = self.pairs.net(self._by_pair(self.weight * slope))
        shift = solve(curvature, lean)
        return np.asarray(shift / np.sqrt(max(self.weight.sum() - lean @ shift, 0) + 1))

    def finish(self) -> Fit:
        """On the scale of the votes that count: their mean reliability is 1 when weighted by reliability."""
        share = self.votes * openness(self.position)
        share /= share.sum()
        unknown, spread = self.covariance[0], self.spreads[0]
        helpful = np.maximum(self.reliability, 0)  # those who vote the wrong way round do not set the scale
        mean = max(float(share @ helpful), 0.1)
        square = float(share @ (helpful**2 + unknown * (1 - share)))
        scale = max(square / mean, mean)
        # The scale is as unsure as the spread of reliabilities, in the part of it that the prior supplies.
        evidence = np.sum((1 - unknown / spread) ** 2) / spread**2
        of_spread = 2 / (evidence + self.priors.weight / self.priors.reliability**4)
        from_prior = float(share @ (unknown / spread * (1 - share)))
        of_scale = of_spread * (1 - (1 - from_prior) ** 2) / (scale * mean) ** 2
        of_scale += float(share**2 @ (unknown**2 / spread * (1 - share))) / mean**2
        # What is unknown of a reliability adds to the curvature of the fit, but tells nothing about the strengths.
        slope = self.reliability.take(self.tally.source)
        curvature = self.prior.curvature(self._by_pair(self.weight * slope**2))
        strength = self.strength * scale
        shared = self._error_from_position(curvature, slope) * scale, np.sqrt(of_scale) * strength
        variance = self.graph.variances(curvature, self.prior.precision) * scale**2
        note = f"As {self.why_no_position}, a preference for a side that all annotators share would pass for strength."
        notes = () if self.shares_position else (note,)
        return Fit(strength, variance, curvature / scale**2, self.reliability / scale, self.position, shared, notes)


def openness(position: Array) -> Array:
    """How much a preference for a position leaves of an annotator's response to a small gap."""
    return np.asarray(4 * expit(position) * expit(-position))


def fit_auto(tally: Tally, graph: Graph, priors: Priors | None = None) -> Fit:
    fitting = _Fitting(tally, graph, priors or Priors())
    for _ in range(_MOST_ROUNDS):
        fitting.prior.update(fitting.strength, fitting.variance)
        spreads = fitting.spreads
        moved = fitting.update_strengths(fitting.update_annotators())
        # The strengths can stand still while the spreads, which set their scale, are on their way.
        if moved < _TOLERANCE and np.allclose(fitting.spreads, spreads, rtol=_SPREAD_TOLERANCE, atol=0):
            break
    if moved > 0.1:
        warn("The strengths did not converge. Compare them with those of --method 'bradley-terry'.")
    return fitting.finish()
