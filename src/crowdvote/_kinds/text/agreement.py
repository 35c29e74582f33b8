"""How alike the texts of one item are."""

from dataclasses import dataclass

import numpy as np

from crowdvote._agreement.statistic import Draws, Formula, Statistic
from crowdvote._core.arrays import Array, ratio
from crowdvote._kinds.text.merging import Typed, distances

_MOST_SAMPLED = 1000  # votes, between every two of which the distance of chance is measured


@dataclass(frozen=True)
class _Items:
    votes: Array
    distance: Array  # the mean between two of its votes
    same: Array  # the share of the pairs with the same words
    items: Array

    @property
    def width(self) -> int:
        return len(self.items)

    def at(self, rows: Array) -> "_Items":
        return _Items(self.votes[rows], self.distance[rows], self.same[rows], self.items[rows])

    def padded(self) -> "_Items":
        return _Items(*map(np.append, vars(self).values(), ([2, 2], [1, 0], [0, 1], [1, 1])))


def _by_chance(typed: Typed) -> float:
    """The mean distance between any two votes that can be compared. Many are sampled evenly in sorted order."""
    words = sorted(typed.texts.words[text] for text in typed.text[typed.sizes[typed.item] > 1])
    sample = words[:: 1 + len(words) // _MOST_SAMPLED]
    return float(distances(sample, sample).sum() / (len(sample) * (len(sample) - 1))) if sample else 0.0


def statistics(typed: Typed, draws: Draws) -> list[Statistic]:
    rows = [
        (size, typed.from_others[own].mean(), (sum(map(words.count, words)) - size) / (size * (size - 1)))
        for _, own, words in typed.by_item()
        if (size := len(words)) > 1
    ]
    cases, counts = np.unique(np.reshape(rows, (-1, 3)).round(12), axis=0, return_counts=True)
    chance = _by_chance(typed)
    formulas: dict[str, Formula] = {
        "agreement": lambda own, items: items @ own.same / items.sum(axis=1),
        "word_agreement": lambda own, items: 1 - items @ own.distance / items.sum(axis=1),
        "krippendorff_alpha": lambda own, items: (
            1 - ratio(items @ (own.votes * own.distance), chance * (items @ own.votes), np.nan)
        ),
    }
    return draws.statistics(_Items(cases[:, 0], cases[:, 1], cases[:, 2], counts), formulas, "words")
