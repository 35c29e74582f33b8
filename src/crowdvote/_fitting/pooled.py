"""A confusion model in which each annotator starts as the crowd, scaled by their own skill and habits."""

from dataclasses import dataclass, replace

import numpy as np

from crowdvote._core.arrays import Array, ratio, row_sum
from crowdvote._engine.blocks import Pairs
from crowdvote._fitting.latent import LatentParameters, TableLikelihood
from crowdvote._fitting.parameters import (
    ArrayGroup,
    PerAnnotator,
    PerAnnotatorAndClass,
    PerClass,
    PerClassAndClass,
    PerPair,
    PerPairAndClass,
)

_LEAST_POOLING, _AMPLE_VOTES, _MANY_ITEMS = 5.0, 5.0, 20_000


@dataclass(frozen=True)
class Pooling:
    """Numbers of imagined votes, which hold an annotator to the crowd until their own votes outweigh them."""

    skill: float = 2.0  # of average skill
    habit: float = 15.0  # with the crowd's use of the labels
    confusion: float = 50.0  # per class, as the annotator's skill and habits lead one to expect


class Traits(ArrayGroup):
    """As logs, so that the zeros of an annotator never seen mean "as the crowd"."""

    skill: PerAnnotator  # multiplies the odds of a right vote
    habit: PerAnnotatorAndClass  # multiplies the chance of each label


class Pooled(LatentParameters):
    confusion: PerClassAndClass  # the crowd's
    traits: Traits
    pair_counts: PerPairAndClass
    annotator_counts: PerAnnotatorAndClass
    pooling: float
    selective: PerPair  # whether the pair's annotator names that one class or abstains
    presence: PerPairAndClass | None = None  # and if so, the log odds that they vote on an item of each class
    absence: PerClass  # the log chance that none of those annotators votes


def _row_totals(confusion: Array, habit: Array, skill: Array) -> tuple[Array, Array]:
    """annotators x classes: the diagonal of confusion x habit x skill, and the sums that normalise its rows."""
    plain = np.diagonal(confusion) * habit
    return plain * skill[:, None], habit @ confusion.T + plain * (skill[:, None] - 1)


def estimate_traits(
    rows: Array, uses: Array, right: Array, confusion: Array, shares: Array, pooling: Pooling
) -> Traits:
    """From each annotator's votes per true class, votes per label, and right votes."""
    votes, recalls = row_sum(rows), np.diagonal(confusion)
    usual = min(shares @ recalls, 1 - 1e-9)

    def odds(hits: Array) -> Array:
        return np.asarray((hits + pooling.skill * usual) / (np.maximum(votes - hits, 0) + pooling.skill * (1 - usual)))

    # Skill as if there were no habits, then habits given that skill, then skill given the habits.
    skill = odds(right) / odds(rows @ recalls)
    weighted = rows / _row_totals(confusion, np.ones_like(rows), skill)[1]
    expected_uses = weighted @ confusion + weighted * recalls * (skill[:, None] - 1)
    imagined_uses = pooling.habit * shares @ confusion
    habit = (uses + imagined_uses) / (expected_uses + imagined_uses)
    expected_right = row_sum(rows * ratio(*_row_totals(confusion, habit, np.ones_like(skill))))
    return Traits(skill=np.log(odds(right) / odds(expected_right)), habit=np.log(habit))


def _expectations(learned: Pooled, pairs: Pairs) -> Array:
    """pairs x classes: each pair's chance before its annotator's own confusions count."""
    habit, skill = np.exp(learned.traits.habit), np.exp(learned.traits.skill)
    table: Array = learned.confusion.T.take(pairs.label, axis=0)
    table *= habit[pairs.annotator, pairs.label][:, None]
    table[np.arange(len(pairs)), pairs.label] *= skill[pairs.annotator]
    table /= _row_totals(learned.confusion, habit, skill)[1].take(pairs.annotator, axis=0)
    return table


def log_chances(learned: Pooled, pairs: Pairs) -> Array:
    """pairs x classes: the log of each pair's chance on an item of each class."""
    table = _expectations(learned, pairs)
    table *= learned.pooling
    table += learned.pair_counts
    table /= (learned.annotator_counts + learned.pooling).take(pairs.annotator, axis=0)
    return np.asarray(np.log(table, out=table))


def likelihood_of(learned: Pooled, pairs: Pairs) -> TableLikelihood:
    """By `log_chances`, but for voters who name one class or abstain. What tells there is whether they voted."""
    table = log_chances(learned, pairs)
    if learned.presence is None:
        return TableLikelihood(table)
    table[learned.selective] = learned.presence[learned.selective]
    return TableLikelihood(table, learned.absence)


def recalls(learned: Pooled, pairs: Pairs) -> Array:
    """annotators x classes: the chance of a right vote."""
    expected = ratio(*_row_totals(learned.confusion, np.exp(learned.traits.habit), np.exp(learned.traits.skill)))
    right = pairs.as_grid(pairs.own_label(learned.pair_counts))
    return np.asarray((right + learned.pooling * expected) / (learned.annotator_counts + learned.pooling))


def with_less_pooling(learned: Pooled, pairs: Pairs, n_items: int) -> Pooled:
    """Pool less where many items show that annotators differ more than `learned.pooling` supposes.

    The estimate matches the counts' chi-square to a Dirichlet-multinomial's, and is halved because soft counts
    blur differences. On few items it would chase the model's own mistakes, so its say grows with their number.
    """
    rows, most = learned.annotator_counts, learned.pooling
    expected = _expectations(learned, pairs) * rows.take(pairs.annotator, axis=0)
    chi_squares = pairs.by_annotator(ratio(learned.pair_counts**2, expected)) - rows
    ample = rows > _AMPLE_VOTES
    spread = ratio((chi_squares[ample] / max(pairs.n_classes - 1, 1) - 1).sum(), (rows[ample] - 1).sum())
    estimate = np.clip(0.5 / max(float(spread), 1e-9) - 1, min(_LEAST_POOLING, most), most)
    return replace(learned, pooling=float(most * (estimate / most) ** (n_items / (n_items + _MANY_ITEMS))))
