"""The column that says who won each comparison."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crowdvote._core.arrays import take_or
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, quoted
from crowdvote._votes.tables.cells import as_ticks
from crowdvote._votes.tables.options import Winners
from crowdvote._votes.tables.pairwise import UNKNOWN, meanings

Place = Callable[[int], str]


class WinnerColumn(NamedTuple):
    """What it takes to tell who won from a label, which may be an item's id, a side or a tie."""

    left: Coded
    right: Coded
    headers: tuple[str, str]
    winners: Winners | None
    keep_case: bool
    place: Place


def ticked_side(columns: dict[str, Coded], place: Place) -> Coded:
    """One label from columns of ticks for the left, the right and perhaps a tie."""
    ticks = []
    for name, column in columns.items():
        if (is_ticked := as_ticks(column.ids.text)) is None:
            text = column.ids.text
            odd = next(code for code in range(len(text)) if as_ticks(text[code : code + 1]) is None)
            row = int(np.argmax(column.codes == odd))
            raise InputError(f"{place(row)} has {quoted(text[odd])} in {quoted(name)}. Write 0 or 1.")
        ticks.append(take_or(is_ticked, column.codes, False))
    count = np.sum(ticks, axis=0)
    if (count > 1).any():
        raise InputError(f"{place(int(np.argmax(count > 1)))} ticks more than one winner. Tick one.")
    return Coded(Ids.of(["left", "right", "tie"]), np.where(count, np.argmax(ticks, axis=0), MISSING).astype(np.int32))


def names_winners(left: Coded, right: Coded, label: Coded, headers: tuple[str, str]) -> bool:
    """Whether most of a column's cells are a side, a tie or one of their row's two items."""
    text, rows = label.ids.text, label.codes != MISSING
    fits = np.array(meanings(text.to_list(), *headers))[label.codes[rows]] != UNKNOWN
    for side in (left, right):
        fits |= side.ids.find(text)[label.codes[rows]] == np.where(side.codes < 0, len(side.ids), side.codes)[rows]
    return bool(2 * fits.sum() > len(fits))
