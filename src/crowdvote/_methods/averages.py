"""The plain mean and the median of the votes on a scale."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import stdtrit

from crowdvote._core.arrays import Array
from crowdvote._engine.blocks import Block, Pairs, Rater, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._engine.fitting.units import numbers_of
from crowdvote._model.method import Method
from crowdvote._votes.kind import kind_of


class AverageFit(Parameters):
    margin: float  # half the 95% interval of a single vote, or NaN if no item had two
    is_bounded: bool


def _mean(block: Block) -> Array:
    return np.asarray(np.bincount(block.vote_rows, numbers_of(block)) / block.sizes)


def _median(block: Block) -> Array:
    numbers, starts = numbers_of(block), block.matrix.indptr[:-1]
    numbers = numbers[np.lexsort((numbers, block.vote_rows))]
    return np.asarray((numbers[starts + (block.sizes - 1) // 2] + numbers[starts + block.sizes // 2]) / 2)


def _scatter_about_mean(block: Block) -> Statistics:
    misses = numbers_of(block) - _mean(block)[block.vote_rows]
    return {"squares": np.array(misses @ misses), "freedom": np.array(len(misses) - len(block))}


def _rate(
    block: Block, average: Callable[[Block], Array], margin: float, is_bounded: bool
) -> tuple[Array, Array, Array]:
    rating, reach = average(block), margin / np.sqrt(block.sizes)
    values = np.asarray(block.pairs.values)
    lowest, highest = (values.min(), values.max()) if is_bounded else (-np.inf, np.inf)
    return rating, np.maximum(rating - reach, lowest), np.minimum(rating + reach, highest)


def _score(block: Block, average: Callable[[Block], Array]) -> tuple[Array, Array]:
    return -np.abs(average(block)[:, None] - np.asarray(block.pairs.values)), block.shares()


@dataclass(kw_only=True, eq=False)
class _Average(Method):
    """The interval is for what endless such votes would give, from the votes' scatter over all items."""

    Learned = AverageFit
    needs_annotators = False
    needs_scale = True
    takes_interval = True
    _inefficiency: ClassVar[float] = 1.0

    @staticmethod
    @abstractmethod
    def _average(block: Block) -> Array: ...

    def learn(self, crowd: Crowd) -> AverageFit:
        total = crowd.total(_scatter_about_mean)
        freedom = int(total["freedom"])
        margin = stdtrit(freedom, 0.975) * np.sqrt(total["squares"] / freedom) if freedom else np.nan
        return AverageFit(margin=float(margin) * self._inefficiency, is_bounded=kind_of(crowd).has_classes)

    def rater(self, learned: AverageFit, pairs: Pairs) -> Rater:
        return partial(_rate, average=self._average, margin=learned.margin, is_bounded=learned.is_bounded)

    def scorer(self, learned: AverageFit, pairs: Pairs) -> Scorer:
        return partial(_score, average=self._average)


@dataclass(kw_only=True, eq=False)
class Mean(_Average):
    """The mean of an item's votes. On an ordinal scale the label is the class nearest to it."""

    _average = staticmethod(_mean)


@dataclass(kw_only=True, eq=False)
class Median(_Average):
    """The middle vote, or halfway between the two in the middle."""

    _average = staticmethod(_median)
    _inefficiency = float(np.sqrt(np.pi / 2))
