"""Prompts: where several columns name the items, the values of the column that has the most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, ratio
from crowdvote._votes.votes import Votes

_LEAST_CLUSTER = 1.25  # items drawn one by one seldom come out above this


def count_cells(votes: Votes) -> dict[str, tuple[Array, Array, Array]]:
    """For each column that names the items: its cells' keys, and their numbers of items and of gold items."""
    counts = {}
    for name, part in (votes.item.ids.parts or {}).items():
        keys, places = np.unique(part.keys(), return_inverse=True)
        counts[name] = keys, np.bincount(places), np.bincount(places, votes.sampled_items())
    return counts


@dataclass(frozen=True)
class Prompts:
    column: str | None = None
    gold_per_draw: float = 1.0  # above 1 if the gold came in clusters, such as every system's answer to a prompt

    @classmethod
    def of(cls, parts: Sequence[dict[str, tuple[Array, Array, Array]]]) -> "Prompts":
        """From each part's `count_cells`."""
        totals = {}
        for name in parts[0]:
            keys, *counts = map(np.concatenate, zip(*(part[name] for part in parts), strict=True))
            places = np.unique(keys, return_inverse=True)[1]
            totals[name] = [np.bincount(places, count) for count in counts]
        column = max(totals, key=lambda name: len(totals[name][0]))
        sizes, drawn = totals[column]
        share = (drawn.sum() - 1) / max(sizes.sum() - 1, 1)
        excess = ratio(drawn @ (drawn - 1 - share * (sizes - 1)), drawn.sum())  # of fellows, over chance
        together = 1 + float(ratio(excess, 1 - share))
        return cls(column, together if together > _LEAST_CLUSTER else 1.0)
