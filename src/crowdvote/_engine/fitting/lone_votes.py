"""Fitting where most votes have no second opinion.

Any skills explain such votes equally well, and a free fit ends by giving every item one class. So annotators are
learned from the other votes alone, and the classes stay equally likely.
"""

from dataclasses import dataclass
from functools import partial
from typing import Generic

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics, once_per_crowd
from crowdvote._engine.fitting.latent import Latent, LatentModel, Likelihood, fit_latent

LONE_VOTE_ACCURACY = 0.8  # until some vote has a second opinion


def _is_checked(block: Block) -> Array:
    """1 for each item that has gold or a second opinion, and 0 for the others."""
    is_checked = np.ones(len(block))
    is_checked[block.lone] = 0
    return is_checked


def _count_votes(block: Block) -> Statistics:
    is_checked = _is_checked(block)
    return {"lone": block.scatter(1 - is_checked), "checked": block.scatter(is_checked)}


@once_per_crowd
def count_votes(crowd: Crowd) -> Statistics:
    """Per pair: its votes that are alone on an item without gold, and its others."""
    return crowd.total(_count_votes)


def _count_lone(block: Block) -> Statistics:
    return {"votes": np.array(len(block.lone))}


def is_mostly_lone(crowd: Crowd) -> bool:
    return crowd.n_votes < 2 * crowd.n_items and bool(crowd.total(_count_lone)["votes"] > crowd.n_votes / 2)


@dataclass(frozen=True)
class _Checked:
    likelihood: Likelihood

    def evidence(self, block: Block) -> Array:
        return self.likelihood.evidence(block)

    def count(self, block: Block, beliefs: Array) -> Statistics:
        is_checked = _is_checked(block)
        return self.likelihood.count(block, beliefs * is_checked[:, None]) | {
            "checked_votes": block.scatter(is_checked)
        }


@dataclass(frozen=True)
class _CheckedModel(Generic[Latent]):
    model: LatentModel[Latent]
    learns_class_shares: bool = False

    def likelihood(self, learned: Latent, pairs: Pairs) -> Likelihood:
        return _Checked(self.model.likelihood(learned, pairs))

    def update(self, total: Statistics, learned: Latent, crowd: Crowd) -> Latent:
        return self.model.update(total, learned, crowd)

    def penalty(self, learned: Latent, pairs: Pairs) -> float:
        return self.model.penalty(learned, pairs)


def _count_from_shares(block: Block, likelihood: Likelihood) -> Statistics:
    return likelihood.count(block, block.with_gold(block.shares()))


def fit_without_lone_votes(
    model: LatentModel[Latent], start: Latent, crowd: Crowd, max_iter: int, tol: float
) -> Latent:
    checked = _CheckedModel(model)
    total = crowd.total(partial(_count_from_shares, likelihood=checked.likelihood(start, crowd.pairs)))
    return fit_latent(checked, model.update(total, start, crowd), crowd, max_iter, tol)
