"""What the votes predict of each item, and what is known of it. A target is a class's share, or the rating."""

from dataclasses import dataclass, replace

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.fitting.weighting import auxiliary_values
from crowdvote._model.results.decision import Decisions
from crowdvote._votes.gold_design import WEIGHTED
from crowdvote._votes.kind import kind_of
from crowdvote._votes.scale import scale_values
from crowdvote._votes.votes import Votes

_MOST_STEPS = 11  # as from 0 to 10


@dataclass(frozen=True)
class Earlier:
    """Gold that is not among the items. Both arrays are its items x targets."""

    signals: Array  # the first predictor: the probabilities, or the rating
    values: Array


@dataclass(frozen=True)
class Predictions:
    """From a fit that saw no gold, so that they are as good for the gold items as for the others."""

    predictors: Array  # items x targets x predictors
    crowd: Array  # items x targets: the label or the rating that `aggregate` gives
    are_shares: bool
    ends: tuple[float, float]  # of the scale, or of the votes on it
    is_bounded: bool  # no value lies beyond those
    is_short: bool = True  # a few steps, as from 1 to 5, and not any numbers
    auxiliary: Array | None = None  # per item: what gold that was drawn by label or by class is weighed against
    earlier: Earlier | None = None  # serves in place of the items' own gold

    @classmethod
    def of(cls, votes: Votes, decisions: Decisions) -> "Predictions":
        plain, draw = cls._of_targets(votes, decisions), votes.gold_draw
        if draw is None or draw.design == WEIGHTED:
            return plain
        auxiliary = auxiliary_values(draw.design, decisions.scores, decisions.probabilities, votes.counts())
        return replace(plain, auxiliary=auxiliary)

    @classmethod
    def _of_targets(cls, votes: Votes, decisions: Decisions) -> "Predictions":
        """An item with no votes is predicted to be average."""
        voted = decisions.votes > 0
        if decisions.rating is not None:
            rating = np.where(voted, decisions.rating, decisions.rating[voted].mean())
            values = scale_values(votes.label.ids)
            ends, is_short = (values.min(), values.max()), votes.ordered or len(values) <= _MOST_STEPS
            return cls(rating[:, None, None], rating[:, None], False, ends, votes.ordered, is_short)
        counts = votes.counts()
        predictors = np.stack([decisions.probabilities, counts / np.maximum(counts.sum(axis=1), 1)[:, None]], axis=2)
        crowd = (decisions.label[:, None] == np.arange(votes.n_classes)).astype(float)
        predictors[~voted], crowd[~voted] = predictors[voted].mean(axis=0), crowd[voted].mean(axis=0)
        return cls(predictors, crowd, True, (0, 1), True)

    def blind(self) -> "Predictions":
        """For the estimate from the gold alone."""
        return replace(self, predictors=self.predictors[:, :, :0], earlier=None)


@dataclass(frozen=True)
class Answers:
    items: Array  # those whose right answer is known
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
