"""Formats 3 and 4 with many classes: a wrong vote repeats another on its item, or falls as the crowd's do."""

from functools import partial

import numpy as np
from scipy.special import expit

from crowdvote._core.arrays import Array, normalised
from crowdvote._engine.blocks import Block, CellScorer, Pairs, Scorer
from crowdvote._engine.cells import Cells
from crowdvote._engine.families import count_once, joined_families
from crowdvote._engine.fitting.parameters import ArrayGroup, Parameters, PerAnnotator, PerClass, PerPair


class Confusions(ArrayGroup):
    keys: Array  # true * classes + label, sorted
    logs: Array  # how many times likelier that mistake is than the label's use suggests

    def by_cell(self, cells: Cells) -> Array:
        """What an item's other labels say for each, on the items with up to 100 labels."""
        logs, sizes = np.zeros(len(cells)), np.diff(cells.starts, append=len(cells))
        ends = np.where((sizes <= 100) & (len(self.keys) > 0), cells.starts + sizes, 0).take(cells.row)
        first, step = np.arange(len(cells)), 1
        while len(first := first[first + step < ends.take(first)]):
            for true, said in ((first, first + step), (first + step, first)):
                keys = cells.label.take(true) * cells.n_classes + cells.label.take(said)
                places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
                logs[true] += self.logs.take(places) * (self.keys.take(places) == keys)
            step += 1
        return logs


class Candidates(Parameters):
    class_shares: PerClass
    wrong_labels: PerClass  # each one's share of the wrong votes
    usual: float  # the log odds of a right vote
    skill: PerAnnotator  # what an annotator adds to them
    habit: PerPair  # the log of how many times likelier the label is among their wrong votes
    echo: float  # the chance that a wrong vote repeats another on its item
    confusions: Confusions

    def beliefs(self, block: Block) -> Array:
        """Per cell."""
        cells, who = block.cells, block.pairs.annotator.take(block.vote_pairs)
        wrong, shares = self.wrong_labels.take(cells.label), self.class_shares.take(cells.label)
        fresh, repeated = np.log((1 - self.echo) * wrong), np.log(self.echo + (1 - self.echo) * wrong)
        weights = (self.usual + self.skill.take(who) - self.habit.take(block.vote_pairs)) * block.matrix.data
        logits = cells.of_weights(weights) + self.confusions.by_cell(cells) + np.log(shares)
        logits += (repeated - fresh) * np.minimum(cells.votes, 1) - repeated * cells.votes
        logits -= np.log1p(-wrong) * (cells.by_row(cells.votes).take(cells.row) - cells.votes)
        rest = np.log(np.maximum(1 - cells.by_row(shares), 1e-12))
        largest = np.maximum(cells.row_max(logits), rest)
        odds = np.exp(logits - largest.take(cells.row))
        return np.asarray(odds / (cells.by_row(odds) + np.exp(rest - largest)).take(cells.row))


class CandidatesFit(Parameters):
    variant = "candidates"

    family: PerAnnotator
    model: Candidates
    doubt: float  # the share of belief that goes back to the classes' shares
    gold_items: int = 0

    def class_sizes(self) -> Array:
        return self.model.class_shares

    def chances(self, pairs: Pairs) -> Array:
        """`pairs` are all that there can be."""
        model, classes = self.model, pairs.n_classes
        mistakes = model.wrong_labels * (1 - np.eye(classes))
        mistakes.ravel()[model.confusions.keys] *= np.exp(model.confusions.logs)
        wrong = normalised((np.exp(pairs.as_grid(model.habit))[:, None] * mistakes).reshape(-1, classes))
        accuracy = expit(model.usual + model.skill)[:, None, None]
        rates = accuracy * np.eye(classes) + (1 - accuracy) * wrong.reshape(-1, classes, classes)
        return np.asarray(rates.transpose(0, 2, 1).reshape(-1, classes))

    def cell_scorer(self, pairs: Pairs, balanced: bool) -> CellScorer:
        return partial(self._by_cell, family=joined_families(pairs, self.family), balanced=balanced)

    def scorer(self, pairs: Pairs, balanced: bool) -> Scorer:
        return partial(self._by_class, by_cell=self.cell_scorer(pairs, balanced))

    def _by_cell(self, block: Block, family: Array | None, balanced: bool) -> tuple[Array, Array]:
        block = count_once(block, family)
        cells, beliefs = block.cells, self.model.beliefs(block)
        smoothing = np.where(block.effective_votes == 1, max(self.doubt, 0.12), self.doubt)
        if not self.gold_items:
            smoothing = smoothing + (1 - smoothing) * self.model.echo * (1 - cells.by_row(beliefs * cells.shares))
        smoothing, shares = smoothing.take(cells.row), self.model.class_shares.take(cells.label)
        probabilities = (1 - smoothing) * beliefs + smoothing * shares
        return cells.normalised(beliefs / shares if balanced else probabilities), probabilities

    def _by_class(self, block: Block, by_cell: CellScorer) -> tuple[Array, Array]:
        scores, probabilities = by_cell(block)
        return block.cells.matrix(scores).toarray(), block.cells.with_the_rest(probabilities, self.model.class_shares)
