"""What a vote or a review is worth on unrelated classes. Beliefs are held for a few items at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, normalised, positions_in
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.threads import in_threads
from crowdvote._engine.blocks import Block, Scorer
from crowdvote._engine.crowd import Crowd, Part, Statistics, Value, add_up
from crowdvote._engine.fitting.classes import SMOOTHING
from crowdvote._model.results.decision import Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.cost_matrix import CostMatrix

_VALUES_AT_ONCE = 2**20  # items x classes, for each thread
_PSEUDO_VOTES = 0.5  # for each true class and label


@dataclass(frozen=True)
class ClassWorth:
    scorer: Scorer
    costs: CostMatrix
    is_calibrated: bool

    @classmethod
    def of(cls, outcome: Outcome) -> "ClassWorth":
        model, crowd = outcome.model, outcome.crowd
        costs = CostMatrix.equal(len(crowd.classes)) if outcome.costs is None else outcome.costs
        return cls(model.fitted_.scorer_for(crowd, model.scorer), costs, outcome.method == "auto")

    def _beliefs(self, block: Block) -> Array:
        """Vote shares, and most models, are certain after a lone vote. So all but auto get one undecided vote."""
        probabilities, votes = block.with_gold(self.scorer(block)[1]), block.sizes[:, None]
        if self.is_calibrated:
            return probabilities
        return np.asarray((votes * probabilities + 1 / probabilities.shape[1]) / (votes + 1))

    def _on(self, blocks: list[Block], work: Callable[[Block, Array], Value]) -> Iterator[Value]:
        pieces = (piece for block in blocks for piece in block.cut(_VALUES_AT_ONCE))
        values = sum(map(len, blocks)) * len(self.costs)
        return in_threads(lambda piece: work(piece, self._beliefs(piece)), pieces, values)

    def of_review(self, part: Part, decisions: Decisions) -> Array:
        """An item without a label counts as an average mistake."""
        risks = np.zeros(len(decisions.items))
        for items, losses in self._on(
            part.whole_blocks,
            lambda block, beliefs: (block.items, self.costs.loss(beliefs, decisions.label[block.items])),
        ):
            risks[items] = losses
        return np.where(decisions.label == MISSING, self.costs.usual_loss, risks)

    def of_vote(self, part: Part, decisions: Decisions) -> tuple[Array, Statistics]:
        """The order is less short-sighted than the gain, as a vote that decides nothing may let the next one do so."""
        priority = np.zeros(len(decisions.items))

        def fill(block: Block, beliefs: Array) -> Statistics:
            priority[block.items] = self.costs.regret(beliefs) / block.sizes
            rows, labels = block.vote_rows, block.vote_columns
            # By the likeliest class, since the probabilities allow for shared mistakes and would blur it.
            cells = np.ones(len(rows)), (beliefs.argmax(axis=1)[rows], labels)
            return {"right": beliefs[rows, labels].sum(), "confusion": sparse.csr_array(cells, (len(self.costs),) * 2)}

        return priority, add_up(self._on(part.whole_blocks, fill))

    def gain(self, totals: Statistics, priority: Array, votes: Array) -> Array:
        """What many votes leave open, another seldom decides, so real gains fall with the square of their number."""
        first = float(totals["right"] / totals["confusion"].sum()) * self.costs.usual_loss
        # A second vote can do little more than tie with the first, so it is worth no more than a third.
        return np.asarray(np.where(votes == 0, first, priority * votes / np.maximum(votes, 2) ** 2))

    def gain_if_independent(self, totals: Statistics, crowd: Crowd, keys: Array) -> Array:
        """The expected fall in loss from an average annotator's vote, on the items with these keys."""
        size, voted = len(self.costs), crowd.block_of(lambda block: np.isin(block.keys, keys))
        # The smoothing stands for mistakes that all share, which no vote would show.
        floor = min([SMOOTHING / size, *self._on([voted], lambda _, beliefs: beliefs.min())])
        unvoted = [np.full((1, size), 1 / size)] if len(voted) < len(keys) else []
        gains = [
            self.costs.worth_of_vote(normalised(beliefs - floor), totals["confusion"], _PSEUDO_VOTES)
            for beliefs in chain(map(self._beliefs, voted.cut(8 * _VALUES_AT_ONCE)), unvoted)
        ]
        return np.asarray(np.concatenate([np.empty(0), *gains])[positions_in(voted.keys, keys)])
