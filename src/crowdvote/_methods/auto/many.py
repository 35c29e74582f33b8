"""What `auto` learns where there are many classes, and how that scores a block."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit

from crowdvote._core.arrays import Array, normalised
from crowdvote._engine.blocks import Block, CellScorer, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import count_once, counted_from_one, joined_families
from crowdvote._fitting.candidates import CandidateBlock, Candidates, Weights, fit_candidates
from crowdvote._fitting.copies import counting_families_once
from crowdvote._fitting.parameters import Parameters, PerAnnotator
from crowdvote._fitting.signs import doubt_about_gold, is_like_chance
from crowdvote._methods.auto.finishing import DOUBT_OF_A_LONE_VOTE, DOUBT_OF_CHANCE, LEAST_DOUBT, LEAST_GOLD

_ANCHOR = 0.15  # a free fit can drift into giving one large class to another


def _count_gold(block: Block, scorer: CellScorer) -> Statistics:
    if not len(sample := block.subset(np.flatnonzero(block.sampled))):
        return {"gold": np.zeros(3)}
    cells, probabilities = sample.cells, scorer(sample)[1]
    chosen = cells.first(cells.leaders(probabilities))
    return {"gold": np.array([len(sample), probabilities[chosen].sum(), (cells.label[chosen] == sample.gold).sum()])}


class ManyFit(Parameters):
    variant = "candidates"

    family: PerAnnotator  # counting from 1, with 0 for none
    model: Candidates
    doubt: float  # the share of belief that goes back to the classes' shares
    is_like_chance: bool
    gold_items: int = 0

    @classmethod
    def of(cls, crowd: Crowd, copies: Array, max_iter: int, tol: float) -> Self:
        model, family = (
            fit_candidates(counting_families_once(crowd, copies), _ANCHOR, max_iter, tol),
            joined_families(crowd.pairs, copies),
        )
        like_chance = is_like_chance(crowd)
        learned = cls(
            family=copies if family is None else counted_from_one(family),
            model=model,
            doubt=DOUBT_OF_CHANCE if like_chance else LEAST_DOUBT,
            is_like_chance=like_chance,
            history=model.history,
            converged=model.converged,
        )
        if crowd.gold_items < LEAST_GOLD or doubt_about_gold(crowd) is not None:
            return learned
        scorer = replace(learned, gold_items=crowd.gold_items).cell_scorer(crowd.pairs, balanced=False)
        items, expected, right = crowd.in_whole_blocks().total(partial(_count_gold, scorer=scorer))["gold"]
        kept = (1 - learned.doubt) * (right + LEAST_GOLD) / (expected + LEAST_GOLD)
        return replace(learned, doubt=max(1 - float(kept), LEAST_DOUBT), gold_items=int(items))

    def _scorer(self, pairs: Pairs, balanced: bool) -> "_Scorer":
        weights = Weights.of(self.model, self.model.habit_pairs)
        return _Scorer(self, weights, joined_families(pairs, self.family), balanced)

    def cell_scorer(self, pairs: Pairs, balanced: bool) -> CellScorer:
        return self._scorer(pairs, balanced).by_cell

    def scorer(self, pairs: Pairs, balanced: bool) -> Scorer:
        return self._scorer(pairs, balanced).by_class

    def rates(self, pairs: Pairs) -> Array:
        """annotators x true class x label."""
        model, classes = self.model, pairs.n_classes
        mistakes = model.wrong_labels * (1 - np.eye(classes))
        mistakes.ravel()[model.confusions.keys] *= np.exp(model.confusions.logs)
        wrong = normalised((np.exp(pairs.as_grid(model.habit))[:, None] * mistakes).reshape(-1, classes))
        accuracy = expit(model.usual + model.skill)[:, None, None]
        return np.asarray(accuracy * np.eye(classes) + (1 - accuracy) * wrong.reshape(-1, classes, classes))


@dataclass(frozen=True)
class _Scorer:
    learned: ManyFit
    weights: Weights
    family: Array | None
    balanced: bool

    def by_cell(self, block: Block) -> tuple[Array, Array]:
        once, model = count_once(block, self.family), self.learned.model
        beliefs = self.weights.beliefs(CandidateBlock.of(once, model.confusions, model.habit_pairs))[0]
        doubt = np.where(once.voices == 1, max(self.learned.doubt, DOUBT_OF_A_LONE_VOTE), self.learned.doubt)
        if not self.learned.gold_items:  # gold shows what dissent means
            doubt = doubt + (1 - doubt) * model.echo * (1 - once.cells.by_row(beliefs * once.cells.shares))
        doubt, shares = doubt.take(once.cells.row), model.class_shares.take(once.cells.label)
        probabilities = (1 - doubt) * beliefs + doubt * shares
        return once.cells.normalised(beliefs / shares if self.balanced else probabilities), probabilities

    def by_class(self, block: Block) -> tuple[Array, Array]:
        """What is left goes to the classes without votes, by their shares. They never win."""
        cells, (scores, probabilities) = block.cells, self.by_cell(block)
        table = np.tile(self.learned.model.class_shares, (len(block), 1))
        table[cells.row, cells.label] = 0
        table = normalised(table) * np.maximum(1 - cells.by_row(probabilities), 0)[:, None]
        table[cells.row, cells.label] = probabilities
        return cells.matrix(scores).toarray(), table
