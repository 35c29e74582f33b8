"""What the votes predict of each item, and what is known of it. A target is a class's share, or the rating."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING
from crowdvote._votes.gold_design import WEIGHTED
from crowdvote._votes.kind import kind_of
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Spread:
    """What the rows that pool many items hide of their predictors."""

    ends: Array  # 2 x targets x predictors: the least and the greatest
    products: Array  # groups x targets x predictors x predictors: of the deviations from the row, summed

    def of_targets(self, targets: slice) -> "Spread":
        return Spread(self.ends[:, targets], self.products[:, targets])


def calibrated(auxiliary: Array, group: Array, maps: Array) -> Array:
    """rows x targets x one predictor. `maps` is groups x auxiliary values x targets."""
    return np.asarray(sum(values[:, None] * maps[group, k] for k, values in enumerate(auxiliary.T)))[:, :, None]


@dataclass(frozen=True)
class Earlier:
    """Gold that is not among the items. Both arrays are its items x targets."""

    signals: Array  # the first predictor: the probabilities, or the rating
    values: Array


@dataclass(frozen=True)
class Predictions:
    """From a fit that saw no gold, so that they are as good for the gold items as for the others.

    An item whose answer is known has a row of its own. The others of a group may share one, which is their mean.
    """

    predictors: Array  # rows x targets x predictors
    crowd: Array  # rows x targets: the label or the rating that `aggregate` gives
    are_shares: bool
    ends: tuple[float, float]  # of the scale, or of the votes on it
    is_bounded: bool  # no value lies beyond those
    is_short: bool = True  # a few steps, as from 1 to 5, and not any numbers
    auxiliary: Array | None = None  # per row: what gold that was drawn by label or by class is weighed against
    earlier: Earlier | None = None  # serves in place of the items' own gold
    skew: float = 0.0  # of the ratings
    spread: Spread | None = None
    calibrated_spread: Callable[[Array], Spread] | None = None  # from the maps of `calibrated`

    def blind(self) -> "Predictions":
        """For the estimate from the gold alone."""
        return replace(self, predictors=self.predictors[:, :, :0], earlier=None, spread=None)


@dataclass(frozen=True)
class Answers:
    items: Array  # the rows of those whose right answer is known
    values: Array  # those items x targets
    is_gold: Array  # drawn at random
    is_reviewed: Array  # chosen by someone. An item may be both.
    design: str | None = None  # of the gold, if that is no plain random sample
    weights: Array | None = None  # of the gold items, if they are known
    classes: Array | None = None

    @classmethod
    def of(cls, votes: Votes, reviewed: Array | None = None) -> "Answers":
        """`Votes` does not mark a gold item that was also reviewed, so `reviewed` does."""
        codes = np.full(votes.n_items, MISSING) if votes.gold is None else votes.gold
        items = np.flatnonzero(codes != MISSING)
        values = kind_of(votes).known_values(votes, items)
        is_gold = votes.sampled_items()[items]
        answers = cls(items, values, is_gold, ~is_gold | (False if reviewed is None else reviewed[items]))
        if (draw := votes.gold_draw) is None:
            return answers
        weights = np.zeros(len(items)) if draw.design == WEIGHTED else None
        if weights is not None:
            weights[is_gold] = draw.weights_of(votes.item.ids.keys[items[is_gold]])
        return replace(answers, design=draw.design, weights=weights, classes=codes[items])

    def at(self, rows: Array) -> "Answers":
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if np.ndim(values)})
