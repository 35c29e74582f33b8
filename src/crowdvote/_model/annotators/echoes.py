"""The annotator table's column of who echoes whom."""

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import Coded
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.families import joined_families
from crowdvote._engine.fitting.alike import agreeing_closely

_MOST_NAMED = 10


def echoes_column(crowd: Crowd, counted_once: Array) -> Coded:
    """The others in each annotator's family, and those who agree with them closely, as one text."""
    annotators, family = crowd.annotators, joined_families(crowd.pairs, counted_once, agreeing_closely(crowd))
    echoes: list[str | None] = [None] * len(annotators)
    if family is not None:
        members = np.flatnonzero(np.bincount(family)[family] > 1)
        table = pl.DataFrame({"who": members, "name": annotators.text.gather(members), "family": family[members]})
        for places, names in table.group_by("family").agg("who", "name").select("who", "name").rows():
            for place, member in zip(places, names, strict=True):
                others = [name for name in names[: _MOST_NAMED + 1] if name != member][:_MOST_NAMED]
                rest = len(names) - 1 - len(others)
                echoes[place] = ", ".join(others) + (f" and {rest:,} more" if rest else "")
    return encode_values(echoes)
