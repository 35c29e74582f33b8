"""Pairwise F1: over all pairs of votes on one item, the share of their marks that have a match in the other vote."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from crowdvote._agreement.statistic import Draws, Statistic
from crowdvote._agreement.study import NOMINAL
from crowdvote._core.arrays import Array, ratio
from crowdvote._kinds.marks.arrays import Marks
from crowdvote._kinds.marks.clustering import runs
from crowdvote._kinds.marks.matching import LEAST_IOU, matches

_NO_MARKS = "undefined, because no item with two votes has such a mark"


@dataclass(frozen=True)
class _Cases:
    counts: Array  # cases x (the marks in all pairs of votes, then those matched in each way)
    items: Array

    @property
    def width(self) -> int:
        return len(self.items)

    def at(self, rows: Array) -> Self:
        return type(self)(self.counts[rows], self.items[rows])

    def padded(self) -> Self:
        """With two more items: one whose marks all match and one where none does, both of the mean size."""
        size = np.average(self.counts[:, 0], weights=self.items)
        return type(self)(np.vstack([self.counts, [size] * 3, [size, 0, 0]]), np.append(self.items, [1, 1]))


def _f1(cases: _Cases, items: Array, column: int) -> Array:
    return ratio(items @ cases.counts[:, column], items @ cases.counts[:, 0], np.nan)


class Pairwise:
    def __init__(self, marks: Marks) -> None:
        self._marks, self._item, self._matches = marks, marks.item[marks.vote], matches(marks)
        self._votes = np.bincount(marks.item)

    def disagreement(self, way: str, n_items: int) -> Array:
        """Per item: 1 less the mean F1 of its pairs of votes. Two votes that mark nothing agree."""
        marks, n, (at, other) = self._marks, n_items, self._matches[way]
        votes = np.bincount(marks.item, minlength=n)
        sizes = np.bincount(marks.vote, minlength=len(marks.item))
        silent = np.bincount(marks.item, sizes == 0, n)
        f1s = np.bincount(self._item[at], 2 / (sizes[marks.vote[at]] + sizes[other]), n) + silent * (silent - 1) / 2
        return np.asarray(np.abs(1 - ratio(f1s, votes * (votes - 1) / 2, np.nan)).round(9))

    def statistics(self, draws: Draws, label: int | None = None) -> list[Statistic]:
        """Of all marks, or of those with one label. Only the items that have such a mark count."""
        chosen, n = np.ones(len(self._item)) if label is None else self._marks.label == label, len(self._votes)
        marks = np.bincount(self._item, chosen, n) * (self._votes - 1)
        matched = (2 * np.bincount(self._item[at], chosen[at], n) for at, _ in self._matches.values())
        counts = np.column_stack([marks, *matched])[marks > 0]
        case, example = runs(*counts.T)
        formulas = {f"f1_{name}": partial(_f1, column=column) for column, name in enumerate(LEAST_IOU, 1)}
        rows = draws.statistics(_Cases(counts[example], np.bincount(case)), formulas, NOMINAL)
        return rows if len(counts) or self._votes.max() < 2 else [row._replace(note=_NO_MARKS) for row in rows]

    def finding(self, what: str) -> str:
        exact, overlap = self.statistics(Draws(0, 0))
        if exact.estimate is None:
            return f"No item with two votes has any {what}, so agreement cannot be measured."
        return (
            f"Two annotators of the same item agree on {overlap.estimate:.0%} of their {what} if the edges may differ, "
            f"and on {exact.estimate:.0%} exactly."
        )
