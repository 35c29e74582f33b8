"""Multiple selections: a cell that lists options, as a yes-or-no vote on each."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._votes.job import NO, YES
from crowdvote._votes.tables.cells import options_in
from crowdvote._votes.votes import Votes

NO_OR_YES = Ids(pl.Series([NO, YES]))


def ticks_of(cells: pl.Series, separator: str | None, whole: Collection[str] = ()) -> tuple[Array, Coded]:
    """For each tick in the cells: its cell, and its option. A cell among `whole` is one option, whatever it holds."""
    lists = [[cell] if cell in whole else options_in(cell, separator) for cell in cells]
    options = pl.Series([option for ticked in lists for option in ticked], dtype=pl.String)
    return np.repeat(np.arange(len(lists)), list(map(len, lists))), encode(options)


def as_yes_or_no(answers: Votes, ticked: Array) -> Votes:
    """The votes on one option, given which of the `answers`' distinct cells tick it."""
    is_ticked = np.zeros(answers.n_classes, np.int32)
    is_ticked[ticked] = 1
    return replace(answers, label=Coded(NO_OR_YES, is_ticked[answers.label.codes]), ordered=True)
