"""Annotators who vote alike. Votes alone cannot tell experts from copies, but shared mistakes on gold can."""

from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd, Statistics, once_per_crowd

_MOST_COMPARED = 50  # annotators, the busiest
_LEAST_EVIDENCE = 10  # shared mistakes, or disagreements that were to be expected
_SAME = 0.8  # the share of those that must be shared, or missing


def busiest(votes: Array) -> Array:
    return np.sort(np.argsort(-votes, kind="stable")[:_MOST_COMPARED])


def count_meetings(block: Block, compared: Array, on_gold: bool = False) -> Statistics:
    """compared x compared: on how many items both voted, agreed and, for a block of gold, were right."""
    place = np.full(block.pairs.n_annotators, MISSING, np.int8)
    place[compared] = np.arange(len(compared))
    who = place.take(block.pairs.annotator).take(block.vote_pairs)
    votes = np.flatnonzero(who != MISSING)
    who, rows = who[votes], np.searchsorted(block.matrix.indptr, votes, "right") - 1
    labels = block.pairs.label.take(block.vote_pairs[votes])
    cells = rows * block.pairs.n_classes + labels

    def both(keys: Array, marks: Array | bool = True) -> Array:
        """On how many of the keys both have a marked vote."""
        distinct, places = np.unique(keys, return_inverse=True)
        table = np.zeros((len(distinct), len(compared)), np.float32)
        table[places, who] = marks
        return np.asarray(table.T @ table, float)

    total = {"met": both(rows), "agreed": both(cells)}
    return total | ({"both_right": both(rows, labels == block.gold[rows])} if on_gold else {})


def _groups(linked: Array, compared: Array, n_annotators: int) -> Array:
    """Each annotator's group, counting from 1, or 0 for none."""
    family = np.zeros(n_annotators, np.int64)
    if (linked := linked & ~np.eye(len(linked), dtype=bool)).any():
        # SciPy's connected_components would take longer to import than a small crowd takes to fit.
        reaches = np.linalg.matrix_power(linked | linked.T | np.eye(len(linked), dtype=bool), len(linked))
        family[compared] = (np.unique(reaches.argmax(axis=1), return_inverse=True)[1] + 1) * linked.any(axis=1)
    return family


def sharing_mistakes(gold: Block) -> Array:
    """The families of annotators who mostly give the same wrong label, on the gold items where either errs."""
    compared = busiest(gold.pairs.by_annotator(gold.scatter(np.ones(len(gold)))))
    total = count_meetings(gold, compared, on_gold=True)
    either, alike = total["met"] - total["both_right"], total["agreed"] - total["both_right"]
    return _groups((alike >= _LEAST_EVIDENCE) & (alike >= _SAME * either), compared, gold.pairs.n_annotators)


@once_per_crowd
def agreeing_closely(crowd: Crowd) -> Array:
    """Groups that agree on nearly every item, where the others often disagree. They may be copies, or experts."""
    compared = busiest(crowd.annotator_votes)
    total = crowd.in_whole_blocks().total(partial(count_meetings, compared=compared))
    met, differed = total["met"], total["met"] - total["agreed"]
    expected = met * ratio(differed.sum(), met.sum() - np.trace(met))
    is_close = (differed <= (1 - _SAME) * expected) & (differed <= 0.05 * met)
    varies = np.bincount(crowd.pairs.annotator)[compared] > 1  # two who only ever name one class always agree
    linked = is_close & (expected >= _LEAST_EVIDENCE) & varies & varies[:, None]
    return _groups(linked, compared, crowd.pairs.n_annotators)
