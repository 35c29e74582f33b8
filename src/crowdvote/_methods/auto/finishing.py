"""From a pooled fit to what `auto` scores with: its families, its doubts, and what its gold corrects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, column_sum, normalised
from crowdvote._engine.blocks import Block, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import counted_from_one, joined_families
from crowdvote._fitting.anchored import AnchoredFit
from crowdvote._fitting.pooled import Pooled
from crowdvote._fitting.signs import doubt_about_gold, is_like_chance
from crowdvote._methods.auto.correction import learn_correction
from crowdvote._methods.auto.doubt import Doubt
from crowdvote._methods.auto.held_out import gold_sample
from crowdvote._methods.auto.scoring import AutoFit, balance
from crowdvote._methods.auto.settings import Settings

LEAST_GOLD = 10  # fewer cannot be split into folds that say anything
LEAST_DOUBT, DOUBT_OF_A_LONE_VOTE, DOUBT_OF_CHANCE = 0.005, 0.12, 0.95
_TELLING_CORRELATION = 0.01  # at which half of the doubt on dissent applies


def tempering_of(correlation: float, settings: Settings) -> float:
    return min(settings.tempering * correlation, 1.0)


def _sum_probabilities(block: Block, scorer: Scorer, by_pair: bool) -> Statistics:
    probabilities = block.with_gold(scorer(block)[1])
    return {"class_items": column_sum(probabilities)} | ({"counts": block.scatter(probabilities)} if by_pair else {})


def _totals(learned: AutoFit, crowd: Crowd) -> Statistics:
    scorer = learned.scorer(crowd.pairs, balanced=False)
    return crowd.total(partial(_sum_probabilities, scorer=scorer, by_pair=learned.correction is not None))


def finished(
    crowd: Crowd,
    copies: Array,
    pooled: Pooled,
    correlation: float,
    settings: Settings,
    held_out: Callable[[Block, Pooled], Array],
) -> AutoFit:
    """`held_out` gives the gold items' log odds as a fit without their gold would."""
    pairs, like_chance = crowd.pairs, is_like_chance(crowd)
    family = joined_families(pairs, copies)
    sample = gold_sample(crowd, family) if doubt_about_gold(crowd) is None else None
    is_corrected = sample is not None and len(sample) >= LEAST_GOLD and bool(settings.widths)
    on_dissent = settings.doubt_on_dissent * correlation / (correlation + _TELLING_CORRELATION)
    doubt = Doubt(
        correlation=tempering_of(correlation, settings),
        on_dissent=0.0 if is_corrected else on_dissent,  # gold shows what dissent means
        least=DOUBT_OF_CHANCE if like_chance else LEAST_DOUBT,
        on_lone_vote=DOUBT_OF_A_LONE_VOTE,
    )
    learned = AutoFit(
        family=copies if family is None else counted_from_one(family),
        pooled=pooled,
        doubt=doubt,
        class_items=np.zeros(pairs.n_classes),
        is_like_chance=like_chance,
        history=pooled.history,
        converged=pooled.converged,
        prior_weight=pooled.prior_weight,
    )
    if sample is None or not is_corrected:
        return replace(learned, class_items=_totals(learned, crowd)["class_items"])
    unseen = doubt.probabilities(sample, held_out(sample, pooled))
    correction, foreseen = learn_correction(sample, unseen, settings.widths)
    total = _totals(learned := replace(learned, correction=correction), crowd)
    confusion = normalised(pairs.by_label(total["counts"]).T + pooled.confusion)
    labels = [scores.argmax(axis=1) for scores in (foreseen, balance(foreseen, total["class_items"]))]
    return replace(
        learned,
        class_items=total["class_items"],
        corrected=AnchoredFit(crowd, settings.pooling).pool(total, np.zeros(len(pairs)), confusion, pooled.selective),
        gold_right=np.count_nonzero(labels == sample.gold, axis=1),
        gold_items=len(sample),
    )
