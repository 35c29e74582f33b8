"""What `auto` does with votes for classes. `fit_classes` has the steps, and docs/methods.md the equations."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from crowdvote._core.arrays import Array, column_sum, log, normalised, softmax
from crowdvote._engine.blocks import Block, CellScorer, Pairs, Scorer
from crowdvote._engine.candidates import CandidateBlock, needs_candidates
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import count_once, counted_from_one, joined_families
from crowdvote._engine.fitting.alike import sharing_mistakes
from crowdvote._engine.fitting.confusions import Confusions, count_beliefs, estimate_confusions, residual_correlation
from crowdvote._engine.fitting.correction import (
    Correction,
    cross_fit,
    gold_sample,
    learn_correction,
    without_sampled_gold,
)
from crowdvote._engine.fitting.latent import AgreementLikelihood, ClassPrior, TableLikelihood
from crowdvote._engine.fitting.light_annotators import fit_with_light_annotators
from crowdvote._engine.fitting.lone_votes import count_votes, is_mostly_lone
from crowdvote._engine.fitting.parameters import Parameters, PerAnnotator, PerClass
from crowdvote._engine.fitting.pooling import Pool, fit_pool
from crowdvote._engine.fitting.selective import find_selective, with_firing
from crowdvote._engine.fitting.signs import is_like_chance
from crowdvote._engine.fitting.skills import Skills, fit_skills
from crowdvote._engine.fitting.weighting import auxiliary_values, calibrated_weights
from crowdvote._engine.thinning import thinned
from crowdvote._votes.gold_design import BY_LABEL, WEIGHTED, GoldDraw

# benchmarks/auto_settings.py tries others, on families of sets that did not choose them.
ANCHOR = 0.5
MOST_WEIGHT = 0.75  # of the free fit, which on weak votes can converge on the wrong classes
HALVING_CORRELATION = 0.01  # at which that weight is halved
TEMPERING_PER_CORRELATION, MOST_TEMPERING = 6.0, 0.8
SMOOTHING, SMOOTHING_OF_CHANCE = 0.02, 0.95


def fit_classes(crowd: Crowd, max_iter: int = 500, tol: float = 1e-5) -> "ClassFit":
    # 1. Random gold is held out, to check and correct the fit. A family's votes on an item count as one.
    gold, by_candidates = gold_sample(crowd), needs_candidates(crowd)
    family = joined_families(crowd.pairs, *([] if gold is None else [sharing_mistakes(gold)]))
    with_gold = prepared(crowd, family, by_candidates)
    votes = thinned(with_gold if gold is None else with_gold.with_blocks(without_sampled_gold))

    # 2. Two fits: skills, held to the vote shares, and free confusion matrices, best where mistakes are independent.
    skills = fit_skills(votes, ANCHOR, max_iter, tol)
    confusions = None if by_candidates else fit_with_light_annotators(votes, max_iter, tol)

    # 3. The more the votes err together, the less the confusions weigh, and the more the log odds are tempered.
    correlation, weight, tempering, like_chance = 0.0, 0.0, MOST_TEMPERING, is_like_chance(crowd)
    if confusions is not None:
        correlation, error = residual_correlation(confusions, votes)
        tempering = min(TEMPERING_PER_CORRELATION * correlation + _overlap(votes, family) ** 2, MOST_TEMPERING)
        if not like_chance and (confusions.checks_lone_votes or not is_mostly_lone(votes)):
            weight = MOST_WEIGHT / (1 + max(correlation - error, 0) / HALVING_CORRELATION)
    fit = ClassFit(
        family=counted_from_one(family, crowd.pairs.n_annotators),
        skills=skills,
        confusions=confusions,
        correlation=correlation,
        weight=weight,
        tempering=tempering,
        smoothing=SMOOTHING_OF_CHANCE if like_chance else SMOOTHING,
        is_like_chance=like_chance,
        class_items=skills.class_items,
        history=(confusions or skills).history,
        converged=skills.converged and (confusions or skills).converged,
        prior_weight=(confusions or skills).prior_weight,
    )

    # 4. Soft votes are pooled, with the trust and the class sizes that the labels show.
    if crowd.is_soft:
        fit = replace(fit, pool=fit_pool(votes, _Scorer.of(fit, crowd.pairs).probabilities))
    if gold is None:
        return _with_totals(fit, votes)

    # 5. A regression on the gold corrects what the crowd gets wrong together.
    gold = _prepared_block(gold, family, by_candidates)
    if (as_fitted := _as_fitted(gold, fit, with_gold)) is None:
        return _with_totals(fit, with_gold)
    correction = learn_correction(gold, *as_fitted)[0]
    return _with_totals(replace(fit, correction=correction, gold_items=len(gold)), with_gold)


def _auxiliary(block: Block, scorer: "_Scorer", design: str) -> Array:
    probabilities = scorer.probabilities(block)
    return auxiliary_values(design, probabilities, probabilities, block.tally())


def _count_auxiliary(block: Block, scorer: "_Scorer", design: str) -> Statistics:
    return {"totals": column_sum(_auxiliary(block, scorer, design))}


def _weights(gold: Block, scorer: "_Scorer", crowd: Crowd) -> Array | None:
    """By the gold's design, with a mean of 1. None if nothing shows them."""
    if (draw := crowd.gold_draw) is None or draw.design == WEIGHTED:
        weights: Array | None = np.ones(len(gold)) if draw is None else draw.weights_of(gold.keys)
    else:
        totals = crowd.total(partial(_count_auxiliary, scorer=scorer, design=draw.design))["totals"]
        weights = calibrated_weights(draw.design, _auxiliary(gold, scorer, draw.design), gold.gold, totals)
    return None if weights is None else weights / weights.mean()


def _as_fitted(gold: Block, fit: "ClassFit", crowd: Crowd) -> tuple[Array, Array, Array | None] | None:
    """Of the prepared gold: its uncorrected probabilities, its sample weights, and as `uncorrected`, the labels'."""
    scorer = _Scorer.of(replace(fit, correction=None), crowd.pairs)
    # A draw by label goes by the votes alone, so it leaves the chance of each class for given votes as it is.
    is_by_label = crowd.gold_draw is not None and crowd.gold_draw.design == BY_LABEL
    weights = np.ones(len(gold)) if is_by_label else _weights(gold, scorer, crowd)
    probabilities, of_labels = scorer.uncorrected(gold)
    return None if weights is None else (probabilities, weights, of_labels)


def _prepared_block(block: Block, family: Array | None, by_candidates: bool) -> Block:
    block = count_once(block, family)
    return CandidateBlock.of(block) if by_candidates else block


def prepared(crowd: Crowd, family: Array | None, by_candidates: bool) -> Crowd:
    if family is None and not by_candidates:
        return crowd
    changed = crowd.with_blocks(partial(_prepared_block, family=family, by_candidates=by_candidates))
    return changed if family is None else changed.over(crowd.pairs)  # the votes now weigh less, so count them anew


def _overlap(crowd: Crowd, family: Array | None) -> float:
    """The share of the items that a vote's annotator voted on. A fixed panel's shared mistakes pass for its habits."""
    if crowd.anonymous:
        return 0.0
    who = crowd.pairs.annotator if family is None else family.take(crowd.pairs.annotator)
    votes = np.bincount(who, sum(count_votes(crowd).values()))
    return float(votes @ votes / votes.sum() / crowd.n_items)


def _count_scored(block: Block, scorer: "_Scorer", by_pair: bool) -> Statistics:
    probabilities = block.with_gold(scorer.probabilities(block))
    return count_beliefs(block, probabilities) if by_pair else {"class_items": block.class_totals(probabilities)}


def _with_totals(fit: "ClassFit", crowd: Crowd) -> "ClassFit":
    """With the classes' sizes, and with the annotators as corrected probabilities show them."""
    by_pair = fit.correction is not None and fit.confusions is not None
    total = crowd.total(partial(_count_scored, scorer=_Scorer.of(fit, crowd.pairs), by_pair=by_pair))
    if by_pair:
        fit = replace(fit, corrected=estimate_confusions(total, crowd, find_selective(crowd), 0 * crowd.pair_votes))
    return replace(fit, class_items=total["class_items"])


def balance(probabilities: Array, class_items: Array) -> Array:
    """The scores that give the best mean recall."""
    return normalised(probabilities / (class_items + 1))


class ClassFit(Parameters):
    variant = "classes"

    family: PerAnnotator  # counting from 1, with 0 for none
    skills: Skills
    confusions: Confusions | None = None  # none with many classes
    correlation: float
    weight: float  # of the confusions, beside the skills
    tempering: float  # the log odds are divided by the item's number of votes, to this power
    smoothing: float  # the share of belief that is spread evenly over the classes
    is_like_chance: bool  # then nothing tells one annotator from another, and the majority decides
    class_items: PerClass  # the probabilities, summed over the items
    pool: Pool | None = None  # of soft votes
    correction: Correction | None = None
    corrected: Confusions | None = None
    gold_items: int = 0

    def log_chances(self, pairs: Pairs) -> Array:
        """pairs x true classes: the blend of the two fits."""
        robust = (1 - self.weight) * np.log(self.skills.chances(pairs))
        return robust if self.confusions is None else robust + self.weight * np.log(self.confusions.chances(pairs))

    def prior(self) -> ClassPrior | None:
        """The class shares are the confusions', and weigh as those do. Item priors keep their whole weight."""
        if self.confusions is None:
            return None
        prior = ClassPrior.of(self.confusions)
        offsets = prior.offsets - (1 - self.weight) * log(prior.shares)
        return replace(prior, shares=prior.shares**self.weight, offsets=offsets)

    def _prepared(self, gold: Block, crowd: Crowd) -> tuple[Block, Crowd]:
        family, by_candidates = joined_families(crowd.pairs, self.family), self.confusions is None
        return _prepared_block(gold, family, by_candidates), prepared(crowd, family, by_candidates)

    def weighted_draw(self, crowd: Crowd) -> GoldDraw | None:
        """The crowd's draw of gold, as a weight for each item that has votes. None if they are all alike."""
        if crowd.gold_draw is None or crowd.gold_draw.design == WEIGHTED:
            return crowd.gold_draw
        if (gold := gold_sample(crowd)) is None:
            return None
        gold, votes = self._prepared(gold, crowd)
        weights = _weights(gold, _Scorer.of(replace(self, correction=None), votes.pairs), votes)
        return None if weights is None else GoldDraw(WEIGHTED, np.sort(gold.keys), weights[np.argsort(gold.keys)])

    def held_out(self, crowd: Crowd, balanced: bool) -> tuple[Array, Array, Array] | None:
        """The keys of the gold items that corrected this fit, and their labels and confidences out of fold."""
        if self.correction is None or self.confusions is None or (gold := gold_sample(crowd)) is None:
            return None
        gold, votes = self._prepared(gold, crowd)
        if (as_fitted := _as_fitted(gold, self, votes)) is None:
            return None
        probabilities = learn_correction(gold, *as_fitted)[1]
        labels = (balance(probabilities, self.class_items) if balanced else probabilities).argmax(axis=1)
        return gold.keys, labels, probabilities[np.arange(len(labels)), labels]

    # What `Auto` asks of each of its variants:

    def cross_fitted(self, crowd: Crowd) -> Self:
        """Of a fit that saw no gold: corrected by the crowd's gold, so that no gold item shapes its own label."""
        if (gold := gold_sample(crowd)) is None:
            return self
        gold, votes = self._prepared(gold, crowd)
        as_fitted = _as_fitted(gold, self, votes)
        return self if as_fitted is None else replace(self, correction=cross_fit(gold, *as_fitted))

    def class_sizes(self) -> Array:
        """Smoothing evens out `class_items`, unless gold has shown how much of that is right."""
        if self.correction is not None:
            return self.class_items
        free = np.asarray((self.confusions or self.skills).class_items)
        return np.asarray(self.weight * free + (1 - self.weight) * self.skills.class_items)

    def chances(self, pairs: Pairs) -> Array:
        return (self.corrected or self.confusions or self.skills).chances(pairs)

    def scorer(self, pairs: Pairs, balanced: bool) -> Scorer:
        scorer = _Scorer.of(self, pairs, balanced)
        return scorer.by_candidate_and_class if self.confusions is None else scorer.by_class

    def cell_scorer(self, pairs: Pairs, balanced: bool) -> CellScorer | None:
        return _Scorer.of(self, pairs, balanced).by_cell if self.confusions is None else None


@dataclass(frozen=True)
class _Scorer:
    fit: ClassFit
    likelihood: AgreementLikelihood | TableLikelihood
    skills: Array  # pairs x 2: the annotator's skill, and its square
    family: Array | None
    balanced: bool

    @classmethod
    def of(cls, fit: ClassFit, pairs: Pairs, balanced: bool = False) -> "_Scorer":
        likelihood: AgreementLikelihood | TableLikelihood
        if fit.is_like_chance or fit.confusions is None:
            weights = np.ones(len(pairs)) if fit.is_like_chance else fit.skills.vote_weights(pairs)
            likelihood = AgreementLikelihood(weights, np.zeros(len(pairs)))
        else:
            likelihood = with_firing(fit.log_chances(pairs), fit.confusions.firing)
        skills = (fit.skills.skill[:, None] ** [1, 2]).take(pairs.annotator, axis=0)
        return cls(fit, likelihood, skills, joined_families(pairs, fit.family), balanced)

    def probabilities(self, block: Block) -> Array:
        """items x columns, for a block that is prepared."""
        probabilities, of_labels = self.uncorrected(block)
        correction = self.fit.correction
        return probabilities if correction is None else correction.apply(block, probabilities, of_labels)

    def uncorrected(self, block: Block) -> tuple[Array, Array | None]:
        """The probabilities, and if soft votes went into them, those of the labels alone."""
        fit, logits, sizes = self.fit, self.likelihood.evidence(block), block.column_sizes
        if (prior := fit.prior()) is not None:
            logits += prior.logs(block)
        skills = block.gather(self.skills)  # by Kish's formula, those who guess hardly add to the number of votes
        power = ((skills[:, 0] ** 2 / skills[:, 1]) ** -fit.tempering)[:, None]
        if isinstance(block, CandidateBlock):  # being named at all, among so many classes, is not tempered
            logits += (logits > 0) * np.log(sizes.sum()) * (1 / power - 1)
        logits *= power
        probabilities = softmax(logits, np.log(sizes)[None])[0]
        probabilities *= 1 - fit.smoothing
        probabilities += fit.smoothing * sizes / sizes.sum()
        return (probabilities, None) if fit.pool is None else (fit.pool.blend(block, probabilities), probabilities)

    def by_class(self, block: Block) -> tuple[Array, Array]:
        probabilities = self.probabilities(count_once(block, self.family))
        return balance(probabilities, self.fit.class_items) if self.balanced else probabilities, probabilities

    def by_cell(self, block: Block) -> tuple[Array, Array]:
        block = CandidateBlock.of(count_once(block, self.family))
        probabilities = block.at_cells(self.probabilities(block))
        scores = probabilities / (self.fit.class_items + 1).take(block.cells.label) if self.balanced else probabilities
        return block.cells.normalised(scores), probabilities

    def by_candidate_and_class(self, block: Block) -> tuple[Array, Array]:
        """What is left goes evenly to the classes without votes. They never win."""
        cells, (scores, probabilities) = block.cells, self.by_cell(block)
        return cells.matrix(scores).toarray(), cells.with_the_rest(probabilities, np.ones(cells.n_classes))
