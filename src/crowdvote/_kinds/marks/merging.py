"""Merging several annotators' spans or boxes: which marks to keep, with what label and what edges."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from crowdvote._core.arrays import Array
from crowdvote._engine.fitting.parameters import Parameters, PerAnnotator
from crowdvote._kinds.marks.arrays import Marks, iou, overlaps_in_batches
from crowdvote._kinds.marks.clustering import cluster, runs

_ROUNDS = 5
_PRIOR = 5.0  # imagined marks of a usual annotator in each one's record
_GOLD_PRIOR = 20.0  # so many marks on gold count as much as all that agreement says
_SILENCE = 0.5  # what is left of a silence's weight in the result, as people miss far more than they invent
_DOUBT = 0.75  # the weight of an imagined vote against every mark, as all annotators may be wrong together
_SAME_BOX = 0.5  # IoU
_MIDDLE = 0.35, 0.65  # a box's edge is halfway between these quantiles: the median of three, or the mean of two
_GRAIN = 2.0**-12


class Learned(Parameters):
    """Each annotator's precision, recall, share of right labels and mean IoU, as log odds."""

    usual: Array  # the crowd's four
    skill: PerAnnotator  # how far each annotator's are above those, so zeros for a stranger
    wrong_labels: int  # how many there are to choose from
    calibration: float = 0.0  # what gold adds to the log odds of a confidence

    def rates(self) -> Array:
        """annotators x 4."""
        return np.asarray(expit(self.usual + self.skill))


@dataclass(frozen=True)
class Merged:
    """A row per cluster of marks, sorted by item, edges and label."""

    item: Array
    edges: Array
    label: Array
    confidence: Array  # the chance that the mark is right, with this label and these edges
    votes: Array  # how many annotators marked it
    kept: Array
    disputed: Array  # someone who saw the item left it out, or gave it another label or other edges


@dataclass(frozen=True)
class _Verdict:
    """What the crowd or the gold makes of each cluster."""

    share: Array  # how far it counts as being there
    edges: Array
    label: Array
    named: Array  # per mark: the chance that its label is right


def _grained(weights: Array) -> Array:
    """Positive weights that add up exactly, so that no tie depends on the order of the votes or on other items."""
    return np.asarray(np.maximum(np.ceil(weights / _GRAIN), 1) * _GRAIN)


def _is_same(first: Array, second: Array) -> Array:
    return np.asarray((first == second).all(axis=1) if first.shape[1] == 2 else iou(first, second) >= _SAME_BOX)


class _Clusters:
    """Marks in their clusters, with all that does not depend on the annotators' weights."""

    def __init__(self, marks: Marks) -> None:
        self.marks, self.group, self.who = marks, cluster(marks), marks.annotator[marks.vote]
        self.size = np.bincount(self.group)
        self.item = np.zeros(len(self.size), marks.item.dtype)
        self.item[self.group] = marks.item[marks.vote]
        self._orders = [np.lexsort((side, self.group)) for side in marks.edges.T]
        self._option, self._example = runs(self.group, marks.label)

    def _total(self, per_mark: Array) -> Array:
        return np.bincount(self.group, per_mark)

    def _presence(self, learned: Learned) -> tuple[Array, Array]:
        """The weight of each mark, and of all the silences on each cluster."""
        marks = self.marks
        mark, silence = _grained(-np.log1p(-learned.rates()[:, :2])).T
        all_silent = np.bincount(marks.item, silence[marks.annotator])[self.item]
        return mark[self.who], all_silent - self._total(silence[self.who])

    def _quantiles(self, weights: Array, share: float) -> Array:
        """Of each edge, counted from the outside, so that a tie goes to the larger mark."""
        totals, edges = self._total(weights), self.marks.edges
        ends, step = np.cumsum(totals), _grained(totals * share)
        columns = []
        for side, order in enumerate(self._orders):
            place = ends - totals + step if side < edges.shape[1] // 2 else ends - step + _GRAIN
            columns.append(edges[order[np.searchsorted(np.cumsum(weights[order]), place)], side])
        return np.column_stack(columns)

    def _edges(self, learned: Learned) -> Array:
        weights = _grained((1.05 - learned.rates()[:, 3]) ** -2)[self.who]
        if self.marks.edges.shape[1] == 2:
            return self._quantiles(weights, 0.5)
        return np.asarray(np.mean([self._quantiles(weights, share) for share in _MIDDLE], axis=0))

    def _labels(self, learned: Learned) -> tuple[Array, Array]:
        """Each cluster's label, and the chance of each mark's, by one-coin Dawid-Skene."""
        weights = _grained(logit(learned.rates()[:, 2]) + np.log(learned.wrong_labels))[self.who]
        group, scores = self.group[self._example], np.bincount(self._option, weights)
        best = np.lexsort((-scores, group))[np.searchsorted(group, np.arange(len(self.size)))]
        odds = np.exp(scores - scores[best][group])
        unnamed = np.maximum(learned.wrong_labels + 1 - np.bincount(group), 0) * np.exp(-scores[best])
        chances = odds / (np.bincount(group, odds) + unnamed)[group]
        return self.marks.label[self._example[best]], chances[self._option]

    def verdict(self, learned: Learned) -> _Verdict:
        mark, against = self._presence(learned)
        support = self._total(mark)
        return _Verdict(support / (support + against), self._edges(learned), *self._labels(learned))

    def verdict_of(self, gold: Marks, crowd: _Verdict) -> _Verdict:
        """Pairs clusters with the gold's marks, as if the crowd and the gold were two annotators."""
        items, ours = np.sort(gold.item), np.flatnonzero(np.isin(self.item, gold.item))
        votes = np.searchsorted(items, self.item[ours]), len(items) + np.searchsorted(items, gold.item[gold.vote])
        edges, label = np.concatenate([crowd.edges[ours], gold.edges]), np.append(crowd.label[ours], gold.label)
        pair = cluster(Marks(np.concatenate(votes), edges, label, np.tile(items, 2), np.repeat([0, 1], len(items))))
        partner = np.full(len(pair), -1)
        partner[pair[len(ours) :]] = np.arange(len(gold.vote))
        partner = partner[pair[: len(ours)]]
        found, right = ours[partner >= 0], partner[partner >= 0]
        share, edges, label = np.zeros(len(self.size)), crowd.edges.astype(float), crowd.label.copy()
        share[found], edges[found], label[found] = 1, gold.edges[right], gold.label[right]
        return _Verdict(share, edges, label, self.marks.label == label[self.group])

    def record(self, verdict: _Verdict, counted: Array, there: Array, least: int) -> tuple[Array, Array]:
        """Successes and trials, annotators x 4, on the `counted` items, which have `there` marks to find.

        Labels and edges are scored in clusters of at `least` so many marks.
        """
        marks, group, n = self.marks, self.group, self.marks.annotator.max(initial=-1) + 1
        made = counted[self.item[group]]
        found = made * verdict.share[group]
        scored = found * (self.size >= least)[group]
        sums = found, made, scored * verdict.named, scored * iou(marks.edges, verdict.edges[group]), scored
        found, made, named, drawn, scored = (np.bincount(self.who, values, n) for values in sums)
        there = np.bincount(marks.annotator, (counted * there)[marks.item], n)
        return np.column_stack([found, found, named, drawn]), np.column_stack([made, there, scored, scored])

    def _without_rivals(self, kept: Array, edges: Array, merit: Array) -> Array:
        """Of two spans that overlap, only the better stays, unless an annotator nested one of them too."""
        if edges.shape[1] != 2:
            return kept
        kept, is_flat = kept.copy(), kept.copy()
        for first, second, _ in overlaps_in_batches(self.marks.vote, self.marks.edges):
            is_flat[self.group[first]] = is_flat[self.group[second]] = False
        flat = np.flatnonzero(is_flat)
        for first, second, _ in overlaps_in_batches(self.item[flat], edges[flat]):
            kept[flat[np.where(merit[flat[first]] < merit[flat[second]], first, second)]] = False
        return kept

    def merged(self, learned: Learned) -> Merged:
        """In the clusters' order."""
        marks, group, verdict = self.marks, self.group, self.verdict(learned)
        agrees = (marks.label == verdict.label[group]) & _is_same(marks.edges, verdict.edges[group])
        mark, silent = self._presence(learned)
        support, against = self._total(mark), _SILENCE * silent
        backing = self._total(mark * np.where(agrees, 1, 0.5)) / (support + against + _DOUBT)
        confidence = expit(logit(backing) + learned.calibration)
        disputed = self._total(agrees) < np.bincount(marks.item)[self.item]
        kept = self._without_rivals(support >= against, verdict.edges, backing)
        return Merged(self.item, verdict.edges, verdict.label, confidence, self.size, kept, disputed | ~kept)


def _shrunk(successes: Array, trials: Array, prior: Array | float, strength: float) -> Array:
    return np.asarray((successes + strength * prior) / (trials + strength))


def _with_gold(rates: Array, usual: Array, successes: Array, trials: Array) -> Array:
    """Gold ranks the annotators, and leaves the crowd's level alone.

    All do worse against gold than against each other, which must not count against those who met more of it.
    """
    met, expected = (_shrunk(one.sum(axis=0), trials.sum(axis=0), usual, 2) for one in (successes, trials * rates))
    gap = logit(met) - logit(expected)
    return np.asarray(expit(logit(_shrunk(successes, trials, expit(logit(rates) + gap), _GOLD_PRIOR)) - gap))


def _calibration(clusters: _Clusters, learned: Learned, gold: Marks) -> float:
    """From how often the kept marks on gold items are right, beside how often they claim to be."""
    merged, known = clusters.merged(learned), clusters.verdict_of(gold, clusters.verdict(learned))
    tested = merged.kept & np.isin(merged.item, gold.item)
    if not tested.any():
        return 0.0
    right = (known.share > 0) & (merged.label == known.label) & _is_same(merged.edges, known.edges)
    claimed = merged.confidence[tested].mean()
    return float(logit(_shrunk(right[tested].sum(), tested.sum(), claimed, _GOLD_PRIOR)) - logit(claimed))


def learn(marks: Marks, gold: Marks | None = None) -> Learned:
    """`gold` has a vote for each gold item, with the same codes of items and labels. Its annotators are ignored."""
    clusters = _Clusters(marks)
    seen = np.bincount(marks.item, minlength=0 if gold is None else gold.item.max(initial=0) + 1)
    alike = np.zeros((marks.annotator.max(initial=-1) + 1, 4))
    learned = Learned(usual=np.ones(4), skill=alike, wrong_labels=max(len(np.unique(marks.label)) - 1, 1))
    for _ in range(_ROUNDS):
        verdict = clusters.verdict(learned)
        there = np.bincount(clusters.item, verdict.share, len(seen))
        successes, trials = clusters.record(verdict, seen > 1, there, least=2)  # alone, one agrees with oneself
        usual = _shrunk(successes.sum(axis=0), trials.sum(axis=0), 0.75, 2)
        rates = _shrunk(successes, trials, usual, _PRIOR)
        if gold is not None:
            is_gold, there = (np.bincount(item, minlength=len(seen)) for item in (gold.item, gold.item[gold.vote]))
            rates = _with_gold(rates, usual, *clusters.record(clusters.verdict_of(gold, verdict), is_gold, there, 1))
        learned = replace(learned, usual=logit(usual), skill=logit(np.clip(rates, 0.001, 0.999)) - logit(usual))
    return learned if gold is None else replace(learned, calibration=_calibration(clusters, learned, gold))


def merge(marks: Marks, learned: Learned) -> Merged:
    """Every cluster, kept or not. `learned` must be aligned with the annotators of `marks`."""
    merged = _Clusters(marks).merged(learned)
    order = np.lexsort((merged.label, *merged.edges.T[::-1], merged.item))
    return Merged(*(column[order] for column in vars(merged).values()))
