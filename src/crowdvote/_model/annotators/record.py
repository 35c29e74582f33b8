"""How each vote fared against gold and the other votes, in the order of the blocks."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, ratio, row_sum
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Block
from crowdvote._engine.fitting.units import numbers_of
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.annotators.reference import ReferenceModel

_CLOSE = 0.75  # on an interval scale, this share of the crowd's votes count as right
_ENOUGH_ANNOTATORS = 3  # when two disagree, only gold can tell which one is wrong


@dataclass(frozen=True)
class Record:
    who: Array
    worth: Array  # a vote on gold is worth 1, and one that nothing checks 0
    right: Array  # its sum over that of `worth` estimates the accuracy of any set of votes
    peers: Array  # how well the item's other votes agree among themselves, or NaN. It shows how hard the item is.
    chance: float  # what `right` and `peers` come to by luck


def block_order(crowd: LocalCrowd) -> Array:
    """Where the blocks' votes stand among the crowd's."""
    votes, rank = crowd.votes, np.zeros(crowd.votes.n_items, np.int64)
    items = np.concatenate([block.items for block in crowd.whole_blocks])
    rank[items] = np.arange(len(items)) * len(crowd.pairs)
    return np.argsort(rank[votes.item.codes] + crowd.pairs.find(votes.annotator.codes, votes.label.codes))


def peer_agreement(block: Block) -> Array:
    """Per vote: the chance that two of its item's other votes agree, or NaN."""
    cells, rows = block.cells, block.vote_rows
    agreeing = cells.by_row(cells.votes * (cells.votes - 1))[rows] - 2 * (cells.at_votes(cells.votes) - 1)
    others = block.sizes[rows] - 1.0
    return ratio(agreeing, others * (others - 1), np.nan)


def _of_classes(block: Block, reference: ReferenceModel, accuracy: Array) -> Array:
    """A step of Fisher scoring from the annotator's own accuracy, shared out among the votes."""
    who, label, rows = block.pairs.annotator[block.vote_pairs], block.pairs.label[block.vote_pairs], block.vote_rows
    judged, if_right = reference.opinions(block)
    voter_accuracy, if_wrong = accuracy[who[judged]], if_right @ reference.mistakes
    gain = if_right - if_wrong
    slopes = gain / (if_wrong + voter_accuracy[:, None] * gain + 1e-12)
    worth, right = np.zeros((2, len(who)))
    worth[judged] = row_sum(slopes * gain) * voter_accuracy * (1 - voter_accuracy)
    right[judged] = voter_accuracy * (
        worth[judged] + (1 - voter_accuracy) * slopes[np.arange(len(voter_accuracy)), label[judged]]
    )
    if block.pairs.n_annotators < _ENOUGH_ANNOTATORS:
        worth, right = (values * (block.gold[rows] != MISSING) for values in (worth, right))
    return np.stack([who, worth, right, peer_agreement(block)])


def record_of_classes(crowd: LocalCrowd, reference: ReferenceModel, accuracy: Array) -> Record:
    work = partial(_of_classes, reference=reference, accuracy=np.clip(accuracy, 0.02, 0.98))
    who, worth, right, peers = np.hstack(list(crowd.each(work)))
    return Record(who.astype(np.intp), worth, right, peers, 1 / max(crowd.n_classes, 2))


def _of_numbers(block: Block, severity: Array) -> Array:
    who, rows = block.pairs.annotator[block.vote_pairs], block.vote_rows
    numbers, others = numbers_of(block) + severity[who], block.sizes[rows] - 1.0
    mean = ratio(np.bincount(rows, numbers)[rows] - numbers, others, np.nan)
    variance = ratio(np.bincount(rows, numbers**2)[rows] - numbers**2 - others * mean**2, others - 1, np.nan)
    if block.pairs.n_annotators < _ENOUGH_ANNOTATORS:
        mean[:] = np.nan
    if block.gold_ratings is not None:
        mean = np.where(np.isnan(block.gold_ratings[rows]), mean, block.gold_ratings[rows])
    return np.stack([who, np.abs(numbers - mean), np.where(others > 1, variance, np.nan)])


def _is_small(values: Array) -> Array:
    known = ~np.isnan(values)
    return np.where(known, values <= np.quantile(values[known], _CLOSE), np.nan) if known.any() else values


def record_of_numbers(crowd: LocalCrowd, severity: Array) -> Record:
    who, errors, spread = np.hstack(list(crowd.each(partial(_of_numbers, severity=np.nan_to_num(severity)))))
    return Record(who.astype(np.intp), 1.0 * ~np.isnan(errors), np.nan_to_num(_is_small(errors)), _is_small(spread), 0)
