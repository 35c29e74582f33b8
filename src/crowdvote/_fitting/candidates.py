"""A model for many classes, whose cost follows the votes: it scores each item's voted classes, and one remainder.

A vote is right with its annotator's accuracy. A wrong one repeats another wrong vote on the item, or else falls as the
crowd's wrong votes do, apart from the habits and the confusions that clearly occur.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse, special

from crowdvote._coding.ids import MISSING
from crowdvote._core.arrays import Array, ratio
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.anchored import LONE_VOTE_TRUST
from crowdvote._fitting.loop import iterate
from crowdvote._fitting.parameters import ArrayGroup, Parameters, PerAnnotator, PerClass, PerPair

MOST_DENSE_VALUES = 2**21
_IMAGINED_VOTES = 3.0  # of the usual accuracy
_IMAGINED_ITEMS = 5.0  # per class, as few items say little of a class's share
_LEAST_REPEATS, _BY_LUCK = 3, 0.01  # for a habit or a confusion, and the chance of a false one per annotator or class
_MOST_CANDIDATES = 100  # of an item that confusions are taken from. A control item would cost their square.
_USUAL_ECHO, _IMAGINED_PAIRS = 0.1, 10.0


class Confusions(ArrayGroup):
    keys: Array  # true * classes + label, sorted
    logs: Array  # how many times likelier that mistake is than the label's use suggests


class Candidates(Parameters):
    class_shares: PerClass
    wrong_labels: PerClass  # each one's share of the wrong votes
    usual: float  # the log odds of a right vote
    skill: PerAnnotator  # what an annotator adds to them
    habit: PerPair  # the log of how many times likelier the label is among their wrong votes
    echo: float  # the chance that a wrong vote repeats another on its item
    confusions: Confusions

    @cached_property
    def habit_pairs(self) -> Array:
        return np.flatnonzero(self.habit)


@dataclass(frozen=True, eq=False, kw_only=True)
class CandidateBlock(Block):
    """What every iteration needs of a block."""

    who: Array  # per vote
    confused: Array  # per cell: what the item's other labels say for it
    checked: Array  # per item: 1 if it has gold or a second voice
    habitual: Array  # the votes whose pair has a habit
    habits: Array  # and which

    @classmethod
    def of(cls, block: Block, confusions: Confusions, habit_pairs: Array) -> "CandidateBlock":
        cells, classes = block.cells, block.pairs.n_classes
        confused = np.zeros(len(cells))
        for first, second in cells.neighbours(_MOST_CANDIDATES) if len(confusions.keys) else ():
            for true, said in ((first, second), (second, first)):
                keys = cells.label.take(true) * classes + cells.label.take(said)
                places = np.minimum(np.searchsorted(confusions.keys, keys), len(confusions.keys) - 1)
                confused[true] += confusions.logs.take(places) * (confusions.keys.take(places) == keys)
        habitual = np.flatnonzero(np.isin(block.vote_pairs, habit_pairs))
        own = cls(
            block.matrix, block.pairs, block.items, block.keys, block.gold, reviewed=block.reviewed,
            who=block.pairs.annotator.take(block.vote_pairs), confused=confused,
            checked=((block.voices > 1) | (block.gold != MISSING)).astype(float),
            habitual=habitual, habits=np.searchsorted(habit_pairs, block.vote_pairs[habitual]),
        )  # fmt: skip
        vars(own)["cells"] = cells
        return own


@dataclass(frozen=True)
class Weights:
    """The parameters as what they add to a candidate's log odds against the remainder."""

    annotator: Array
    habit: Array  # taken off a vote
    prior: Array  # per class
    first: Array  # once, if it has votes
    each: Array  # for each of its votes
    others: Array  # and for each of the item's other votes

    @classmethod
    def of(cls, learned: Candidates, habit_pairs: Array) -> "Weights":
        wrong = learned.wrong_labels
        fresh, repeated = np.log((1 - learned.echo) * wrong), np.log(learned.echo + (1 - learned.echo) * wrong)
        skill, habit = learned.usual + learned.skill, learned.habit[habit_pairs]
        return cls(skill, habit, learned.class_shares, repeated - fresh, -repeated, -np.log1p(-wrong))

    def of_votes(self, block: CandidateBlock) -> Array:
        weights = self.annotator.take(block.who)
        weights[block.habitual] -= self.habit.take(block.habits)
        return np.asarray(weights * block.matrix.data)

    def logits(self, block: CandidateBlock) -> tuple[Array, Array]:
        """Per cell, and per item for the classes that have no vote."""
        cells = block.cells
        logits = cells.of_weights(self.of_votes(block)) + block.confused
        logits += np.log(self.prior).take(cells.label) + self.first.take(cells.label) * np.minimum(cells.votes, 1)
        logits += (self.each - self.others).take(cells.label) * cells.votes
        logits += self.others.take(cells.label) * cells.by_row(cells.votes).take(cells.row)
        return logits, np.log(np.maximum(1 - cells.by_row(self.prior.take(cells.label)), 1e-12))

    def beliefs(self, block: CandidateBlock) -> tuple[Array, Array]:
        """Per cell, whatever the gold says; and each item's log normaliser."""
        cells, (logits, rest) = block.cells, self.logits(block)
        largest = np.maximum(cells.row_max(logits), rest)
        odds = np.exp(logits - largest.take(cells.row))
        total = cells.by_row(odds) + np.exp(rest - largest)
        return odds / total.take(cells.row), largest + np.log(total)


def with_gold(block: Block, beliefs: Array) -> Array:
    if not len(block.gold_rows):
        return beliefs
    gold = block.gold.take(block.cells.row)
    return np.where(gold == MISSING, beliefs, block.cells.label == gold)


def _count(block: CandidateBlock, beliefs: Array, n_habits: int) -> Statistics:
    """A lone vote without gold stands for its own class, and says nothing about its annotator."""
    cells, beliefs, size = block.cells, with_gold(block, beliefs), block.pairs.n_annotators
    checked = block.checked.take(cells.row)
    weights = cells.at_votes(checked) * block.matrix.data
    wrong = weights * cells.at_votes(1 - beliefs)
    voices, repeats = cells.by_row(cells.votes), cells.votes * np.maximum(cells.votes - 1, 0)
    left = voices.take(cells.row) - cells.votes  # wrong votes, if the cell is right
    return {
        "votes": np.bincount(block.who, weights, size),
        "wrong": np.bincount(block.who, wrong, size),
        "wrong_habits": np.bincount(block.habits, wrong[block.habitual], n_habits),
        "wrong_labels": cells.by_class((1 - beliefs) * cells.votes * checked),
        "class_items": cells.by_class(np.where(checked, beliefs, cells.shares)),
        "repeats": repeats @ (1 - beliefs),
        "wrong_pairs": beliefs @ (left * (left - 1)) + (1 - cells.by_row(beliefs)) @ (voices * (voices - 1)),
    }


def _count_start(block: Block, n_habits: int) -> Statistics:
    assert isinstance(block, CandidateBlock)
    return _count(block, block.cells.normalised(block.cells.votes**2), n_habits)


def _expect(block: Block, weights: Weights, anchor: float) -> Statistics:
    assert isinstance(block, CandidateBlock)
    return _count(block, (1 - anchor) * weights.beliefs(block)[0] + anchor * block.cells.shares, len(weights.habit))


def _count_together(block: Block) -> Statistics:
    """classes x classes: on how many items both have votes."""
    cells, none = block.cells, np.empty(0, np.intp)
    first, second = (
        np.concatenate([none, *side]) for side in zip(*cells.neighbours(_MOST_CANDIDATES), (none, none), strict=True)
    )
    keys, counts = np.unique(cells.label.take(first) * cells.n_classes + cells.label.take(second), return_counts=True)
    return {"together": sparse.csr_array((counts, np.divmod(keys, cells.n_classes)), (cells.n_classes,) * 2)}


def needs_candidates(crowd: Crowd) -> bool:
    """The dense model does better on real crowds, above all where a few classes get most votes, so it is preferred."""
    pairs = crowd.pairs
    if not pairs.has_many_classes or crowd.scale or crowd.has_priors:  # the last two give every class a say
        return False
    is_concentrated = np.sort(pairs.by_label(crowd.pair_votes))[-5:].sum() > crowd.n_votes / 2
    return (len(pairs) + crowd.n_items) * pairs.n_classes > MOST_DENSE_VALUES * (16 if is_concentrated else 1)


def _are_clear(counts: Array, expected: Array, tests: int) -> Array:
    likely = np.flatnonzero((counts >= _LEAST_REPEATS) & (counts > 2 * expected))
    return np.asarray(likely[special.gammainc(counts[likely], expected[likely]) < _BY_LUCK / tests])


def _find_confusions(crowd: Crowd) -> Confusions:
    upper, classes = crowd.total(_count_together)["together"], crowd.pairs.n_classes
    both = sparse.coo_array(upper + upper.T)
    met = both.sum(axis=1)
    expected = met[both.row] * met[both.col] / np.maximum(met.sum() - np.maximum(met[both.row], met[both.col]), 1)
    clear = _are_clear(both.data, expected, classes)
    keys = both.row[clear].astype(np.int64) * classes + both.col[clear]
    return Confusions(keys=np.sort(keys), logs=np.log(both.data[clear] / expected[clear])[np.argsort(keys)])


def _find_habits(crowd: Crowd) -> Array:
    """The pairs whose annotator clearly names their label more often than the crowd does."""
    pairs = crowd.pairs
    uses, often = pairs.by_label(crowd.pair_votes) / crowd.n_votes, np.flatnonzero(crowd.pair_votes >= _LEAST_REPEATS)
    expected = crowd.annotator_votes[pairs.annotator[often]] * uses[pairs.label[often]]
    return np.asarray(often[_are_clear(crowd.pair_votes[often], expected, pairs.n_classes)])


def _updated(total: Statistics, pairs: Pairs, habit_pairs: Array, confusions: Confusions) -> Candidates:
    votes, wrong = total["votes"], total["wrong"]
    usual = 1 - (wrong.sum() + 1 - LONE_VOTE_TRUST) / (votes.sum() + 1)
    odds = (np.maximum(votes - wrong, 0) + _IMAGINED_VOTES * usual) / (wrong + _IMAGINED_VOTES * (1 - usual))
    labels, items = total["wrong_labels"] + _IMAGINED_ITEMS, total["class_items"] + _IMAGINED_ITEMS
    labels, habit = labels / labels.sum(), np.zeros(len(pairs))
    expected = (wrong[pairs.annotator[habit_pairs]] + 1) * labels[pairs.label[habit_pairs]]
    habit[habit_pairs] = np.log(np.maximum(total["wrong_habits"] / expected, 1))
    repeated = (total["repeats"] + _IMAGINED_PAIRS * _USUAL_ECHO) / (total["wrong_pairs"] + _IMAGINED_PAIRS)
    return Candidates(
        class_shares=items / items.sum(),
        wrong_labels=labels,
        usual=float(special.logit(usual)),
        skill=np.log(odds) - special.logit(usual),
        habit=habit,
        echo=float(np.clip(ratio(repeated - labels @ labels, 1 - labels @ labels), 0, 0.9)),
        confusions=confusions,
    )


def fit_candidates(crowd: Crowd, anchor: float = 0.0, max_iter: int = 500, tol: float = 1e-5) -> Candidates:
    """The crowd counts its families once. The objective is the share of the votes that are right.

    `anchor` is the share of the vote shares in the beliefs that are learned from.
    """
    habit_pairs, crowd = _find_habits(crowd), crowd.in_whole_blocks()
    confusions = _find_confusions(crowd)
    ready = crowd.with_blocks(partial(CandidateBlock.of, confusions=confusions, habit_pairs=habit_pairs))
    update = partial(_updated, pairs=crowd.pairs, habit_pairs=habit_pairs, confusions=confusions)

    def step(learned: Candidates) -> tuple[Candidates, float]:
        total = ready.total(partial(_expect, weights=Weights.of(learned, habit_pairs), anchor=anchor))
        return update(total), 1 - float(ratio(total["wrong"].sum(), total["votes"].sum()))

    return iterate(step, update(ready.total(partial(_count_start, n_habits=len(habit_pairs)))), max_iter, tol)
