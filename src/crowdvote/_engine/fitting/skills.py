"""`auto`'s robust model. As in MACE, an annotator knows the answer with some chance, their skill, or guesses by habit.

The classes are equally likely, so it is a weighted vote, whose cost follows the votes whatever the number of classes.
"""

from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, softmax
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.lone_votes import LONE_VOTE_ACCURACY, count_votes
from crowdvote._engine.fitting.loop import iterate
from crowdvote._engine.fitting.parameters import Parameters, PerAnnotator, PerClass, PerPair

SKILL_PSEUDO_COUNT = 2.0  # votes of the crowd's skill
_HABIT_PSEUDO_COUNT = 5.0  # guesses of each class, and as many again that follow the crowd's guesses


class Skills(Parameters):
    """Zeros, which an annotator never seen gets, mean "as the crowd"."""

    crowd_skill: float
    extra_skill: PerAnnotator
    crowd_guesses: PerClass  # pseudo-counts
    guesses: PerPair
    all_guesses: PerAnnotator
    class_items: PerClass  # the beliefs, summed over the items

    @property
    def skill(self) -> Array:
        return self.crowd_skill + self.extra_skill

    def knowing_and_guessing(self, pairs: Pairs) -> tuple[Array, Array]:
        """Per pair: the chance of its label from knowing, if that is the true class, and from guessing."""
        guessing = (1 - self.skill) / (self.all_guesses + self.crowd_guesses.sum())
        habit = self.guesses + self.crowd_guesses.take(pairs.label)
        return self.skill.take(pairs.annotator), guessing.take(pairs.annotator) * habit

    def vote_weights(self, pairs: Pairs) -> Array:
        """Per pair: what a vote adds to its class's log odds."""
        return np.asarray(np.log1p(np.divide(*self.knowing_and_guessing(pairs))))

    def chances(self, pairs: Pairs) -> Array:
        """pairs x true classes: the chance of the pair's label."""
        knowing, guessing = self.knowing_and_guessing(pairs)
        chances = np.repeat(guessing[:, None], pairs.n_classes, axis=1)
        chances[np.arange(len(pairs)), pairs.label] += knowing
        return chances


def weighted_vote(block: Block, weights: Array) -> Array:
    """items x columns: the beliefs, with gold certain."""
    return block.with_gold(softmax(block.tally(weights), np.log(block.column_sizes)[None])[0])


def _count(block: Block, weights: Array | None) -> Statistics:
    beliefs = block.with_gold(block.shares()) if weights is None else weighted_vote(block, weights)
    beliefs[block.lone] = 0
    return {"agreed": block.agreement(beliefs), "class_items": block.class_totals(beliefs)}


def _updated(skills: Skills, agreed: Array, votes: Array, class_items: Array, pairs: Pairs) -> Skills:
    knowing, guessing = skills.knowing_and_guessing(pairs)
    known = agreed * knowing / (knowing + guessing)
    crowd_skill, guesses = (known.sum() + LONE_VOTE_ACCURACY) / (votes.sum() + 1), votes - known
    all_known, all_guesses = pairs.by_annotator(known), pairs.by_annotator(guesses)
    skill = (all_known + SKILL_PSEUDO_COUNT * crowd_skill) / (all_known + all_guesses + SKILL_PSEUDO_COUNT)
    guessed_labels = pairs.by_label(guesses) + 1
    return Skills(
        crowd_skill=float(crowd_skill),
        extra_skill=skill - crowd_skill,
        crowd_guesses=_HABIT_PSEUDO_COUNT * (1 + guessed_labels / guessed_labels.mean()),
        guesses=guesses,
        all_guesses=all_guesses,
        class_items=class_items,
    )


def fit_skills(crowd: Crowd, anchor: float, max_iter: int = 500, tol: float = 1e-5) -> Skills:
    """`anchor` is the part that the vote shares have in the beliefs. The objective is the share of right votes."""
    pairs, votes, by_shares = crowd.pairs, count_votes(crowd), crowd.total(partial(_count, weights=None))
    update = partial(_updated, votes=votes["checked"], pairs=pairs)

    def step(skills: Skills) -> tuple[Skills, float]:
        total = crowd.total(partial(_count, weights=skills.vote_weights(pairs)))
        agreed, items = ((1 - anchor) * total[name] + anchor * by_shares[name] for name in ("agreed", "class_items"))
        return update(skills, agreed, class_items=items + pairs.by_label(votes["lone"])), agreed.sum() / crowd.n_votes

    blank = Skills(
        crowd_skill=0.5,
        extra_skill=np.zeros(pairs.n_annotators),
        crowd_guesses=np.ones(pairs.n_classes),
        guesses=np.zeros(len(pairs)),
        all_guesses=np.zeros(pairs.n_annotators),
        class_items=by_shares["class_items"],
    )
    return iterate(step, update(blank, by_shares["agreed"], class_items=blank.class_items), max_iter, tol)
