"""From a fit's log odds to probabilities that allow for votes being wrong together. No label changes."""

import numpy as np

from crowdvote._core.arrays import Array, normalised, softmax
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._fitting.anchored import worth
from crowdvote._fitting.parameters import ArrayGroup


def vote_strengths(table: Array, pairs: Pairs) -> Array:
    """How far each pair's vote raises the log odds of the class that it names, from its log chances."""
    typical = softmax(table.copy())[1] - np.log(pairs.n_classes)
    return np.asarray(np.maximum(pairs.own_label(table) - typical, 1e-9))


class Doubt(ArrayGroup):
    correlation: float  # by which the log odds are tempered
    on_dissent: float  # the share of belief that is spread evenly, per share of the item's votes that dissent
    least: float  # and on every item
    on_lone_vote: float

    def probabilities(self, block: Block, logits: Array, strengths: Array | None = None) -> Array:
        """Overwrites `logits`. A pair's vote dissents by its `strengths`, so that a guesser's casts no doubt."""
        spread = np.where(block.voices == 1, max(self.least, self.on_lone_vote), self.least)
        if self.on_dissent:
            dissent = 1 - np.einsum("ik,ik->i", softmax(logits.copy())[0], normalised(block.tally(strengths)))
            spread = spread + (1 - spread) * self.on_dissent * dissent
        if self.correlation:
            logits *= worth(block.voices, self.correlation)[:, None]
        beliefs = softmax(logits)[0]
        beliefs *= 1 - spread[:, None]
        beliefs += spread[:, None] / beliefs.shape[1]
        return beliefs
