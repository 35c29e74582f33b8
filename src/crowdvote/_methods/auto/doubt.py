"""From a fit's log odds to probabilities that allow for votes being wrong together. No label changes."""

import numpy as np

from crowdvote._core.arrays import Array, softmax
from crowdvote._engine.blocks import Block
from crowdvote._fitting.anchored import worth
from crowdvote._fitting.parameters import ArrayGroup


class Doubt(ArrayGroup):
    correlation: float  # by which the log odds are tempered
    on_dissent: float  # the share of belief that is spread evenly, per share of the item's votes that dissent
    least: float  # and on every item

    def probabilities(self, block: Block, logits: Array) -> Array:
        """Overwrites `logits`."""
        spread: Array | float = self.least
        if self.correlation:
            dissent = 1 - np.einsum("ik,ik->i", softmax(logits.copy())[0], block.shares())
            spread = np.minimum(self.least + self.on_dissent * dissent, max(self.least, self.on_dissent))[:, None]
            logits *= worth(block.voices, self.correlation)[:, None]
        beliefs = softmax(logits)[0]
        beliefs *= 1 - spread
        beliefs += spread / beliefs.shape[1]
        return beliefs
