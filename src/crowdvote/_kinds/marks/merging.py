"""Merging several annotators' spans or boxes: which marks to keep, with what label and what edges."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, ratio, sum_by_group
from crowdvote._engine.fitting.parameters import Parameters, PerAnnotator
from crowdvote._kinds.marks.arrays import Marks, iou
from crowdvote._kinds.marks.clustering import cluster, runs

_PRIOR = 5.0


class Learned(Parameters):
    """Each annotator's record. A row of zeros is a stranger, who is taken to be like the crowd."""

    record: PerAnnotator  # annotators x (precision, recall, IoU) x (successes, trials)
    usual: Array  # the crowd's three rates

    def rates(self) -> Array:
        """annotators x (precision, recall, IoU)."""
        return np.asarray((self.record[..., 0] + _PRIOR * self.usual) / (self.record[..., 1] + _PRIOR))


@dataclass(frozen=True)
class Merged:
    """A row per cluster of marks, sorted by item, edges and label."""

    item: Array
    edges: Array
    label: Array
    confidence: Array
    votes: Array  # how many annotators marked it
    kept: Array
    disputed: Array


def _median(group: Array, values: Array, weights: Array) -> Array:
    order = np.lexsort((values, group))
    totals = np.bincount(group, weights)
    return np.asarray(values[order][np.searchsorted(np.cumsum(weights[order]), np.cumsum(totals) - totals / 2)])


def learn(marks: Marks, gold: Marks | None = None) -> Learned:
    """`gold` has a vote for each gold item, with the same codes of items and labels. Its annotators are ignored."""
    group, who, item = cluster(marks), marks.annotator[marks.vote], marks.item[marks.vote]
    n, seen, size = marks.annotator.max(initial=-1) + 1, np.bincount(marks.item), np.bincount(group)
    others = size[group] - 1
    support = ratio(others, seen[item] - 1)
    theirs = np.bincount(item, minlength=len(seen))[marks.item] - np.bincount(marks.vote, minlength=len(marks.item))
    rest = ratio(sum_by_group(marks.edges, group, len(size))[group] - marks.edges, others[:, None])
    found = np.bincount(who, support, n)
    pairs = [
        (found, np.bincount(who, seen[item] > 1, n)),
        (found, np.bincount(marks.annotator, ratio(theirs, seen[marks.item] - 1), n)),
        (np.bincount(who, iou(marks.edges, rest) * (others > 0), n), np.bincount(who, others > 0, n)),
    ]
    record = np.array(pairs, float).transpose(2, 0, 1)
    return Learned(record=record, usual=(record[..., 0].sum(axis=0) + 1.5) / (record[..., 1].sum(axis=0) + 2))


def merge(marks: Marks, learned: Learned) -> Merged:
    """Every cluster, kept or not. `learned` must be aligned with the annotators of `marks`."""
    group, who = cluster(marks), marks.annotator[marks.vote]
    precision, recall, tightness = learned.rates().T
    votes = np.bincount(group)
    item = np.zeros(len(votes), marks.item.dtype)
    item[group] = marks.item[marks.vote]
    mark, silence = -np.log1p(-precision), -np.log1p(-recall)
    support = np.bincount(group, mark[who])
    against = np.bincount(marks.item, silence[marks.annotator])[item] - np.bincount(group, silence[who])
    edges = np.column_stack([_median(group, side, (1.05 - tightness[who]) ** -2) for side in marks.edges.T])
    option, example = runs(group, marks.label)
    order = np.lexsort((-np.bincount(option, mark[who]), group[example]))
    label = marks.label[example[order[np.searchsorted(group[example], np.arange(len(votes)))]]]
    confidence = ratio(support, support + against)
    disputed = (votes < np.bincount(marks.item)[item]) | (np.bincount(group[example]) > 1)
    order = np.lexsort((label, *edges.T[::-1], item))
    return Merged(*(column[order] for column in (item, edges, label, confidence, votes, confidence >= 0.5, disputed)))
