"""A confusion model in which each annotator starts as the crowd, scaled by their own skill and habits."""

from dataclasses import dataclass, replace

import numpy as np

from crowdvote._core.arrays import Array, column_sum, normalised, ratio, row_sum
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.latent import LatentParameters, TableLikelihood, starting_shares
from crowdvote._fitting.parameters import (
    PerAnnotator,
    PerAnnotatorAndClass,
    PerClass,
    PerClassAndClass,
    PerPairAndClass,
)

SKILL_VOTES = 5.0  # imagined votes of average skill
HABIT_VOTES = 30.0  # imagined votes with the crowd's use of the labels
_LONE_VOTES = 10.0  # the most that votes with no second opinion may vouch for themselves, per class
_LEAST_POOLING, _AMPLE_VOTES, _MANY_ITEMS = 5.0, 5.0, 20_000
_RULED_OUT = -1e4


class Pooled(LatentParameters):
    confusion: PerClassAndClass  # the crowd's
    silent: PerClass  # the classes of which the fit saw nothing
    usual_accuracy: float
    imagined_uses: PerClass
    pair_counts: PerPairAndClass
    annotator_counts: PerAnnotatorAndClass
    annotator_right: PerAnnotator
    annotator_expected: PerAnnotator
    annotator_habit: PerAnnotatorAndClass  # logs, so that the zeros of an unseen annotator mean "as the crowd"
    annotator_odds: PerAnnotator
    pooling: float  # the imagined votes per annotator and class that the expectations are worth


def without_lone_votes(block: Block, beliefs: Array) -> Array:
    """The beliefs of the items that say something about annotators: a lone vote without gold does not."""
    lone = block.lone
    if not len(lone):
        return beliefs
    beliefs = beliefs.copy()
    beliefs[lone] = 0
    return beliefs


def count_start(block: Block) -> Statistics:
    beliefs = block.with_gold(block.shares())
    return {
        "counts": block.scatter(without_lone_votes(block, beliefs)),
        "class_items": column_sum(beliefs),
        "lone_votes": column_sum(beliefs[block.lone]),
    }


@dataclass(frozen=True)
class _Likelihood(TableLikelihood):
    silent: Array | None = None  # classes of which the fit saw nothing: they win only where they are voted for

    def evidence(self, block: Block) -> Array:
        logits = super().evidence(block)
        if self.silent is not None:
            logits[(block.tally() == 0) & self.silent] += _RULED_OUT
        return logits

    def count(self, block: Block, beliefs: Array) -> Statistics:
        return super().count(block, without_lone_votes(block, beliefs))


def odds_ratio(right: Array, expected: Array, votes: Array, usual: float) -> Array:
    """An annotator's odds of being right, over the odds expected on the same items."""
    imagined_right, imagined_wrong = SKILL_VOTES * usual, SKILL_VOTES * (1 - usual)
    own, crowds = (
        (hits + imagined_right) / (np.maximum(votes - hits, 0) + imagined_wrong) for hits in (right, expected)
    )
    return np.asarray(own / crowds)


def _row_totals(confusion: Array, habit: Array, odds: Array) -> tuple[Array, Array]:
    """annotators x classes: the diagonal of confusion x habit x odds, and the sums that normalise its rows."""
    plain = np.diagonal(confusion) * habit
    return plain * odds[:, None], habit @ confusion.T + plain * (odds[:, None] - 1)


def expectations(learned: Pooled, pairs: Pairs) -> tuple[Array, Array]:
    """Before an annotator's own confusions count: each pair's chance given each class, and each one's recalls."""
    confusion, habit, odds = learned.confusion, np.exp(learned.annotator_habit), np.exp(learned.annotator_odds)
    diagonal, totals = _row_totals(confusion, habit, odds)
    table = confusion.T.take(pairs.label, axis=0)
    table *= habit[pairs.annotator, pairs.label][:, None]
    table[np.arange(len(pairs)), pairs.label] *= odds[pairs.annotator]
    table /= totals.take(pairs.annotator, axis=0)
    return table, diagonal / totals


def pooled_likelihood(learned: Pooled, pairs: Pairs) -> TableLikelihood:
    table, _ = expectations(learned, pairs)
    table *= learned.pooling
    table += learned.pair_counts
    table /= (learned.annotator_counts + learned.pooling).take(pairs.annotator, axis=0)
    return _Likelihood(np.log(table, out=table), silent=learned.silent if learned.silent.any() else None)


def start_pooled(crowd: Crowd, pooling: float, *, equal_classes: bool) -> Pooled:
    """The crowd's confusion comes from the vote shares."""
    total, pairs = crowd.total(count_start), crowd.pairs
    agreement = np.diag(1 + np.minimum(total["lone_votes"], _LONE_VOTES))
    confusion = normalised(pairs.by_label(total["counts"]).T + agreement + min(0.5, 5 / pairs.n_classes))
    silent = (total["class_items"] == 0) & ~np.isin(np.arange(pairs.n_classes), pairs.label)
    start = pool(total, confusion, silent, pooling, pairs)
    return start if equal_classes else replace(with_fitted_pooling(start, crowd), class_shares=starting_shares(total))


def pool(total: Statistics, confusion: Array, silent: Array, pooling: float, pairs: Pairs) -> Pooled:
    """Each annotator's skill and habits, given the crowd's `confusion`."""
    counts, classes = total["counts"], starting_shares(total)
    rows, right = pairs.by_annotator(counts), pairs.by_annotator(pairs.own_label(counts))
    votes, usual = row_sum(rows), float(min(classes @ np.diagonal(confusion), 1 - 1e-9))

    # Skill as if there were no habits, then habits given that skill, then skill given the habits.
    odds = odds_ratio(right, rows @ np.diagonal(confusion), votes, usual)
    _, totals = _row_totals(confusion, np.ones_like(rows), odds)
    weighted = rows / totals
    expected_uses = weighted @ confusion + weighted * np.diagonal(confusion) * (odds[:, None] - 1)
    uses, imagined_uses = pairs.as_grid(row_sum(counts)), HABIT_VOTES * classes @ confusion
    habit = (uses + imagined_uses) / (expected_uses + imagined_uses)
    expected = row_sum(rows * ratio(*_row_totals(confusion, habit, np.ones_like(odds))))
    return Pooled(
        confusion=confusion,
        silent=silent,
        usual_accuracy=usual,
        imagined_uses=imagined_uses,
        pair_counts=counts,
        annotator_counts=rows,
        annotator_right=right,
        annotator_expected=expected,
        annotator_habit=np.log(habit),
        annotator_odds=np.log(odds_ratio(right, expected, votes, usual)),
        pooling=pooling,
    )


def with_fitted_pooling(learned: Pooled, crowd: Crowd) -> Pooled:
    """Pool less where many items show that annotators differ more than `learned.pooling` supposes.

    The estimate matches the counts' chi-square to a Dirichlet-multinomial's, and is halved because soft counts
    blur differences. On few items it would chase the model's own mistakes, so its say grows with their number.
    """
    pairs, rows, most = crowd.pairs, learned.annotator_counts, learned.pooling
    expected = expectations(learned, pairs)[0] * rows.take(pairs.annotator, axis=0)
    chi_squares = pairs.by_annotator(ratio(learned.pair_counts**2, expected)) - rows
    ample = rows > _AMPLE_VOTES
    spread = ratio((chi_squares[ample] / max(pairs.n_classes - 1, 1) - 1).sum(), (rows[ample] - 1).sum())
    estimate = np.clip(0.5 / max(float(spread), 1e-9) - 1, _LEAST_POOLING, most)
    return replace(learned, pooling=float(most * (estimate / most) ** (crowd.n_items / (crowd.n_items + _MANY_ITEMS))))
