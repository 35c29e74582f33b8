"""A model's gold, set beside a later batch so that one fit without gold predicts both alike."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdvote._analysis.estimating.evidence import Earlier, Predictions
from crowdvote._analysis.estimating.means import LEAST_GOLD
from crowdvote._analysis.estimating.predicting import predict, require_room
from crowdvote._core.arrays import Array, one_hot
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import InputError, warn
from crowdvote._model.fitted import FittedModel
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import find_classes
from crowdvote._votes.gold import without_answers
from crowdvote._votes.kind import kind_of
from crowdvote._votes.scale import scale_values
from crowdvote._votes.votes import Votes


def has_gold(fitted: FittedModel) -> bool:
    return fitted.gold is not None and len(fitted.gold.truth) >= LEAST_GOLD


@dataclass(frozen=True)
class Joined:
    votes: Votes  # the batch's items, and then the earlier gold's
    values: Array  # the earlier gold's items x targets

    @classmethod
    def of(cls, batch: Votes, fitted: FittedModel) -> "Joined":
        """The batch has the model's classes, perhaps in another order."""
        if (gold := fitted.gold) is None or not has_gold(fitted):
            raise InputError(
                f"The model holds no gold for this batch. It needs {LEAST_GOLD} items that were drawn at random or by "
                "class, and files of format 5 or older hold none. Save it again with aggregate --gold --save-model, "
                "or give this batch its own --gold.",
                code="model-without-gold",
            )
        kind, values = kind_of(batch), gold.truth[:, None]
        if kind.has_classes:
            codes = find_classes(batch.label.ids, fitted.space.classes.text)
            label = Coded(batch.label.ids, np.append(batch.label.codes, codes[gold.label]))
            values = values if kind.has_order else 1.0 * one_hot(codes[gold.truth.astype(int)], batch.n_classes)
        else:
            numbers = np.append(scale_values(batch.label.ids)[batch.label.codes], gold.label)
            numbers, codes = np.unique(numbers, return_inverse=True)
            label = Coded(Ids(pl.Series(numbers)), codes)
        if anonymous := batch.anonymous or fitted.anonymous:
            annotator = Coded(Ids.of(["anonymous"]), np.zeros(len(label.codes), np.int32))
        else:
            names = fitted.annotators.text.gather(gold.annotator).alias("")
            ids = Ids(pl.concat([batch.annotator.ids.text.alias(""), names]).unique(maintain_order=True))
            annotator = Coded(ids, np.append(batch.annotator.codes, ids.find(names)))
        items = Ids(pl.Series(np.arange(batch.n_items + len(values))))
        item = Coded(items, np.append(batch.item.codes, batch.n_items + gold.item))
        if batch.soft is not None:
            warn("A model keeps only the labels of its gold's votes, so this estimate does not use the soft votes.")
        plain = replace(without_answers(batch), anonymous=anonymous, kept={}, times=None, soft=None)
        return cls(replace(plain, item=item, annotator=annotator, label=label), values)

    def predictions(self, blind: Outcome) -> Predictions:
        """Of the batch's items, from the fit of all."""
        require_room(self.votes.n_items, blind, "Give this batch its own --gold.")
        both, size = predict(blind)[0], self.votes.n_items - len(self.values)
        predictors, crowd, voted = both.predictors[:size], both.crowd[:size], blind.decisions.votes[:size] > 0
        predictors[~voted], crowd[~voted] = predictors[voted].mean(axis=0), crowd[voted].mean(axis=0)
        earlier = Earlier(both.predictors[size:, :, 0], self.values)
        return replace(both, predictors=predictors, crowd=crowd, earlier=earlier)
