"""Which of two items is better. A vote is a side or a tie, and the result has a row per item, best first."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl

from crowdvote._agreement.patterns import Distance, squared_distances
from crowdvote._core.arrays import Array, look_up, take_or
from crowdvote._core.coding.ids import MISSING, Coded, Ids, loose_spelling
from crowdvote._core.errors import InputError, counted, quoted, warn
from crowdvote._kinds.kind import Column, Kind
from crowdvote._votes.comparisons import Comparisons
from crowdvote._votes.tables.pairwise import LEFT, RIGHT, TIE, UNKNOWN, meanings
from crowdvote._votes.winners import WinnerColumn

if TYPE_CHECKING:
    from crowdvote._kinds.pair.standings import Standings


def _items_named(labels: pl.Series, items: Ids, is_word: Array, keep_case: bool) -> Array:
    """The item that each label spells: exactly, or else but for letter case, if only one item fits."""
    found = items.find(labels)
    if keep_case or not (unsure := (found == MISSING) & ~is_word).any():
        return found
    loose = loose_spelling(items.text)
    alone = np.flatnonzero(loose.is_unique().to_numpy())
    return np.where(unsure, take_or(alone, Ids(loose.gather(alone)).find(loose_spelling(labels)), MISSING), found)


def _outcomes(label: Coded, column: WinnerColumn) -> Array:
    """LEFT, RIGHT or TIE for each row. A label that is both an id and a word is read as all the other rows allow."""
    left, right, headers, winners, keep_case, place = column
    words = np.array(meanings(label.ids.text.to_list(), *headers), np.int8)
    named = _items_named(label.ids.text, left.ids, words != UNKNOWN, keep_case)

    def require(is_fine: Array, fault: str) -> None:
        if not is_fine.all():
            row = int(np.argmin(is_fine))
            one, other, said = (quoted(cells.ids.text[int(cells.codes[row])]) for cells in (left, right, label))
            total = counted(int((~is_fine).sum()), "such row")
            raise InputError(f"{place(row)} compares {one} with {other}, and its label {said} {fault} ({total}.)")

    unknown = "is not one of them, a side or a tie. Correct it, or pass it as --missing."
    as_word = look_up(words, label.codes)
    if winners == "sides" or (winners is None and (named == MISSING).all()):
        require(as_word != UNKNOWN, unknown if winners is None else "is not a side or a tie. Correct it.")
        return as_word
    item = look_up(named, label.codes)
    is_left, is_right = item == left.codes, item == right.codes
    is_id = is_left | is_right
    as_id = np.int8(TIE) + is_left.view(np.int8) * np.int8(LEFT - TIE) + is_right.view(np.int8) * np.int8(RIGHT - TIE)
    are_ids, is_word = is_id | (as_word == TIE), as_word != UNKNOWN
    if winners == "ids":
        require(are_ids, "is not one of them or a tie. Correct it, or pass it as --missing.")
        return np.asarray(as_id)
    require(is_id | is_word, unknown)
    unclear = "may be an item or a word for a side or a tie. Say which with --winners 'ids' or --winners 'sides'."
    agree = ~(is_id & is_word) | (as_id == as_word)
    if is_word.all() and not are_ids.all():
        if not agree.all():
            warn("Some labels are also items' names. All were read as sides, since some cannot be the winner's name.")
        return as_word
    if are_ids.all():
        require(agree if is_word.all() else agree | (as_word != TIE), unclear)
        return np.asarray(as_id)
    require(agree & (are_ids | (item == MISSING)), unclear)
    return np.where(is_id, as_id, as_word)


class Pair(Kind):
    columns: ClassVar[Mapping[str, Column]] = {
        "item": Column(None, lambda ranked, items: Coded(items, ranked.order)),
        "strength": Column("float64", lambda ranked, _: ranked.strength[ranked.order]),
        "low": Column("float64", lambda ranked, _: ranked.low[ranked.order]),
        "high": Column("float64", lambda ranked, _: ranked.high[ranked.order]),
        "rank": Column("int64", lambda ranked, _: ranked.rank),
        "comparisons": Column("int64", lambda ranked, _: ranked.comparisons[ranked.order].astype(np.int64)),
        "win_rate": Column("float64", lambda ranked, _: ranked.win_rate[ranked.order]),
        "group": Column("int64", lambda ranked, _: ranked.group[ranked.order].astype(np.int64) + 1),
    }

    def parse(self, cells: Coded, column: WinnerColumn) -> Coded:
        return Coded(Ids.of(["right", "tie", "left"]), _outcomes(cells, column))

    def fit(self, votes: Comparisons, method: str, gold: Comparisons | None = None) -> "Standings":
        from crowdvote._kinds.pair.standings import standings  # its solvers would slow the start of every command

        return standings(votes, method, gold=gold)

    def distance(self, votes: Comparisons) -> Distance:
        """Between the left item's shares of the win, so that a tie lies half way."""
        return squared_distances(np.array([RIGHT, TIE, LEFT]) / 2)
