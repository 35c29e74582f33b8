"""The status of each item of one question. The gold alone sets a bar, and each part holds its items against it."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from crowdvote._analysis.certifying.threshold import Levels, Target, accepted_count, best_further_gold
from crowdvote._analysis.estimating.standing import Coverage, weigh_gold
from crowdvote._core.arrays import Array, stable_uniform
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, quietly
from crowdvote._engine.crowd import Crowd, Part, PerPart, Statistics
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.decision import Decider, Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.kind import kind_of
from crowdvote._votes.subsets import known_items

STATUS, STATUSES = "status", ("accepted", "review", "known")
_ORDER_STREAM = np.uint64(0x6F72646572)  # the lots of a gold sample would put the gold first among equals


@dataclass(frozen=True, kw_only=True)
class Judged(Decisions):
    part: Part
    statuses: Array  # each item's position in STATUSES
    ranks: Array  # as `_Ranking` gives them

    @property
    def to_review(self) -> Array:
        """The least confident first."""
        items = np.flatnonzero(self.statuses == STATUSES.index("review"))
        return np.asarray(items[np.lexsort(self.ranks[:, items])[::-1]])


@dataclass(frozen=True)
class _Ranking:
    decide: Decider
    coverage: Coverage
    seed: int

    def __call__(self, part: Part) -> tuple[Decisions, Array]:
        """With 3 x items, by which `np.lexsort` puts the most confident first: a lot, minus the confidence, and
        whether the item lacks a label or gold that stands for it."""
        decisions, lots = self.decide(part), stable_uniform(part.items.keys ^ _ORDER_STREAM, self.seed, 1)[:, 0]
        is_eligible = self.coverage(part) & (decisions.label != MISSING)
        return decisions, np.stack([lots, -np.nan_to_num(decisions.confidence).round(7), ~is_eligible])


def _survey(ranked: tuple[Decisions, Array], known: Array) -> tuple[Array, Array, Levels]:
    """The known items' labels and ranks, and the confidences of all."""
    (decisions, ranks), is_known = ranked, np.isin(ranked[0].items.keys, known)
    levels = Levels.of(1 + ranks[1], ranks[2] == 0, ~is_known)
    return decisions.label[is_known], ranks[:, is_known], levels


def _judge(part: Part, ranking: _Ranking, bar: tuple[float, float]) -> Judged:
    decisions, ranks = ranking(part)
    is_before = (ranks[1] < bar[1]) | ((ranks[1] == bar[1]) & (ranks[0] < bar[0]))
    statuses = np.where(is_before & (ranks[2] == 0), STATUSES.index("accepted"), STATUSES.index("review"))
    if part.gold is not None:
        statuses[part.gold != MISSING] = STATUSES.index("known")
    kept = {f"item_{name}" if name == STATUS else name: cells for name, cells in decisions.kept.items()}
    decisions = replace(decisions, kept=kept | {STATUS: Coded(Ids.of(STATUSES), statuses)})
    return Judged(**vars(decisions), part=part, statuses=statuses, ranks=ranks)


def _count_statuses(judged: Judged) -> Statistics:
    return {STATUS: np.bincount(judged.statuses, minlength=len(STATUSES))}


@dataclass(frozen=True)
class Certified:
    outcome: Outcome  # with the gold and the reviews in place of the crowd's labels, and with the statuses
    judged: PerPart[Judged]
    counts: list[int]  # of the STATUSES
    target: Target
    gold: int  # the size of the random sample that the gold is worth
    mistakes: float  # the wrong gold items, each of which counts as at most 1
    levels: Levels
    known_confidence: Array  # of the crowd's labels of the known items, by which those set the bar

    @cached_property
    def allowed(self) -> int:
        return self.target.allowed(self.gold)

    def further_gold(self) -> tuple[int, int]:
        """The confidences say where the mistakes lie, and the gold how many there are."""
        factor = (self.mistakes + 1) / (self.levels.mean_risk * self.gold + 1)
        return best_further_gold(self.target, self.gold, self.levels, factor)


def certify_question(crowd: Crowd, blind: Outcome, accuracy: float) -> Certified:
    """`blind` saw neither gold nor reviews. Reviews never inform the labels, so each only shortens the list."""
    if warning := warning_about_gold(crowd):
        raise InputError(f"No promise can be made. {warning}", code="gold-not-random")
    known, target = crowd.gathered(known_items), Target(int(blind.counts["items"]), accuracy)
    weights, coverage = weigh_gold(known, blind, "No promise can be made")
    model = copy.copy(blind.model)
    model.fitted_ = replace(model.fitted_, learned=model.fitted_.learned.cross_fitted(crowd))
    unfixed, fixed = (
        _Ranking(kind_of(one).decider(model, one, None), coverage, model.seed) for one in (blind.crowd, crowd)
    )
    labels, ranks, levels = zip(
        *blind.crowd.per_part(unfixed).each(partial(_survey, known=known.item.ids.keys)), strict=True
    )
    # Gold of unequal chances is worth a random sample at the least of them, in which a likelier item counts for less.
    # Items that were drawn together may be wrong together, and so count as one.
    heaviest = weights.max(initial=0) * crowd.prompts.gold_per_draw or np.inf
    mistakes, gold = (np.concatenate(labels) != known.gold) * weights / heaviest, int(target.items / heaviest + 1e-6)
    bar = _bar(of_known := np.hstack(ranks), mistakes, target.allowed(gold))
    judged = crowd.per_part(partial(_judge, ranking=fixed, bar=bar))
    with quietly():
        outcome = replace(outcome_of(model.predict(crowd)), decided=cast(PerPart[Decisions], judged), added=(STATUS,))
    counts = judged.total(_count_statuses)[STATUS].tolist()
    return Certified(outcome, judged, counts, target, gold, float(mistakes.sum()), Levels.joined(levels), -of_known[1])


def _bar(ranks: Array, mistakes: Array, allowed: int) -> tuple[float, float]:
    """The first two ranks of the gold item that is one mistake too many. Only the items before it are accepted."""
    if allowed < 0:
        return 0.0, -np.inf
    order = np.lexsort(ranks)
    beyond = order[accepted_count(mistakes[order], allowed) :]
    return (0.0, np.inf) if not len(beyond) or ranks[2, beyond[0]] else (ranks[0, beyond[0]], ranks[1, beyond[0]])
