"""The items or the annotators of all questions, in the order in which they deserve room in the page."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Ids

ABSENT = np.iinfo(np.int32).max


class Roster:
    def __init__(self, rankings: Iterable[tuple[Ids, Array, int]], most: int) -> None:
        """A ranking is ids, their codes from the most deserving, and a stride: it gets one turn in that many."""
        claims = [pl.DataFrame(schema={"name": pl.String, "turn": pl.Int64})]
        for ids, codes, stride in rankings:
            first = codes[: most // stride]
            claims.append(pl.DataFrame({"name": ids.text.gather(first), "turn": np.arange(len(first)) * stride}))
        names = pl.concat(claims).sort("turn", maintain_order=True)["name"]
        self.names = names.unique(maintain_order=True).head(most)
        self._places: dict[Ids, Array] = {}

    def places(self, ids: Ids) -> Array:
        """Where each of one question's `ids` stands here, or ABSENT."""
        if ids not in self._places:
            found = Ids(self.names).find(ids.text)
            self._places[ids] = np.where(found < 0, ABSENT, found)
        return self._places[ids]
