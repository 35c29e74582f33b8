"""A confusion model in which each annotator starts as the crowd, scaled by their own skill and habits."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, column_sum, normalised, ratio, row_sum
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.latent import LatentClassModel, TableLikelihood
from crowdvote._fitting.loop import Learned

SKILL_VOTES = 5.0  # imagined votes of average skill
HABIT_VOTES = 30.0  # imagined votes with the crowd's use of the labels
_LONE_VOTES = 10.0  # the most that votes with no second opinion may vouch for themselves, per class
_LEAST_POOLING, _AMPLE_VOTES, _MANY_ITEMS = 5.0, 5.0, 20_000
_RULED_OUT = -1e4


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


def odds_ratio(right: Array, expected: Array, votes: Array, usual: Array) -> Array:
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


def expectations(learned: Learned, pairs: Pairs) -> tuple[Array, Array]:
    """Before an annotator's own confusions count: each pair's chance given each class, and each one's recalls."""
    confusion, habit, odds = learned["confusion"], np.exp(learned["annotator_habit"]), np.exp(learned["annotator_odds"])
    diagonal, totals = _row_totals(confusion, habit, odds)
    table = confusion.T.take(pairs.label, axis=0)
    table *= habit[pairs.annotator, pairs.label][:, None]
    table[np.arange(len(pairs)), pairs.label] *= odds[pairs.annotator]
    table /= totals.take(pairs.annotator, axis=0)
    return table, diagonal / totals


@dataclass(kw_only=True, eq=False)
class PooledModel(LatentClassModel):
    """`pooling` is the number of imagined votes per annotator and class that the expectations are worth.

    The crowd's confusion comes from the vote shares and then stays fixed. Fitted freely, it lets a class turn
    into "hard items" instead of what its label says.
    """

    pooling: float
    equal_classes: bool

    _name = "pooled"

    @property
    def _learns_class_shares(self) -> bool:
        return not self.equal_classes

    def _start(self, crowd: Crowd) -> Learned:
        total, pairs = crowd.total(count_start), crowd.pairs
        agreement = np.diag(1 + np.minimum(total["lone_votes"], _LONE_VOTES))
        confusion = normalised(pairs.by_label(total["counts"]).T + agreement + min(0.5, 5 / pairs.n_classes))
        silent = (total["class_items"] == 0) & ~np.isin(np.arange(pairs.n_classes), pairs.label)
        start = self._update(total, {"confusion": confusion, "silent": silent}, crowd)
        return start if self.equal_classes else start | {"class_shares": normalised(total["class_items"][None] + 1)[0]}

    def _update(self, total: Statistics, learned: Learned, crowd: Crowd) -> Learned:
        counts, pairs, confusion = total["counts"], crowd.pairs, learned["confusion"]
        classes = normalised(total["class_items"][None] + 1)[0]
        rows, right = pairs.by_annotator(counts), pairs.by_annotator(pairs.own_label(counts))
        votes, usual = row_sum(rows), np.minimum(classes @ np.diagonal(confusion), 1 - 1e-9)

        # Skill as if there were no habits, then habits given that skill, then skill given the habits.
        odds = odds_ratio(right, rows @ np.diagonal(confusion), votes, usual)
        _, totals = _row_totals(confusion, np.ones_like(rows), odds)
        weighted = rows / totals
        expected_uses = weighted @ confusion + weighted * np.diagonal(confusion) * (odds[:, None] - 1)
        uses, imagined_uses = pairs.as_grid(row_sum(counts)), HABIT_VOTES * classes @ confusion
        habit = (uses + imagined_uses) / (expected_uses + imagined_uses)
        expected = row_sum(rows * ratio(*_row_totals(confusion, habit, np.ones_like(odds))))
        updated = {
            "confusion": confusion,
            "silent": learned["silent"],
            "usual_accuracy": np.array(usual),
            "imagined_uses": imagined_uses,
            "pair_counts": counts,
            "annotator_counts": rows,
            "annotator_right": right,
            "annotator_expected": expected,
            "annotator_habit": np.log(habit),  # logs, so that the zeros of an unseen annotator mean "as the crowd"
            "annotator_odds": np.log(odds_ratio(right, expected, votes, usual)),
        }
        return updated | {"pooling": np.array(self._fitted_pooling(updated, crowd))}

    def _fitted_pooling(self, learned: Learned, crowd: Crowd) -> float:
        """Pool less where many items show that annotators differ more than `pooling` supposes.

        The estimate matches the counts' chi-square to a Dirichlet-multinomial's, and is halved because soft counts
        blur differences. On few items it would chase the model's own mistakes, so its say grows with their number.
        """
        if self.equal_classes:
            return self.pooling
        pairs, rows = crowd.pairs, learned["annotator_counts"]
        expected = expectations(learned, pairs)[0] * rows.take(pairs.annotator, axis=0)
        chi_squares = pairs.by_annotator(ratio(learned["pair_counts"] ** 2, expected)) - rows
        ample = rows > _AMPLE_VOTES
        spread = ratio((chi_squares[ample] / max(pairs.n_classes - 1, 1) - 1).sum(), (rows[ample] - 1).sum())
        estimate = np.clip(0.5 / max(float(spread), 1e-9) - 1, _LEAST_POOLING, self.pooling)
        return float(self.pooling * (estimate / self.pooling) ** (crowd.n_items / (crowd.n_items + _MANY_ITEMS)))

    def _likelihood(self, learned: Learned, pairs: Pairs) -> _Likelihood:
        table, _ = expectations(learned, pairs)
        table *= learned["pooling"]
        table += learned["pair_counts"]
        table /= (learned["annotator_counts"] + learned["pooling"]).take(pairs.annotator, axis=0)
        return _Likelihood(np.log(table, out=table), silent=learned["silent"] if learned["silent"].any() else None)
