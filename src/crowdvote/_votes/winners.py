"""Who won each comparison, from labels that are items' ids, sides or ties."""

from collections.abc import Callable

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, look_up
from crowdvote._core.coding.ids import MISSING, Coded, Ids, loose_spelling
from crowdvote._core.errors import InputError, counted, quoted, warn
from crowdvote._votes.tables.cells import as_ticks
from crowdvote._votes.tables.options import Winners
from crowdvote._votes.tables.pairwise import LEFT, RIGHT, TIE, UNKNOWN, meanings

Place = Callable[[int], str]


def ticked_side(columns: dict[str, Coded], place: Place) -> Coded:
    """One label from columns of ticks for the left, the right and perhaps a tie."""
    ticks = []
    for name, column in columns.items():
        if (is_ticked := as_ticks(column.ids.text)) is None:
            text = column.ids.text
            odd = next(code for code in range(len(text)) if as_ticks(text[code : code + 1]) is None)
            row = int(np.argmax(column.codes == odd))
            raise InputError(f"{place(row)} has {quoted(text[odd])} in {quoted(name)}. Write 0 or 1.")
        ticks.append(np.append(is_ticked, False)[column.codes])
    count = np.sum(ticks, axis=0)
    if (count > 1).any():
        raise InputError(f"{place(int(np.argmax(count > 1)))} ticks more than one winner. Tick one.")
    return Coded(Ids.of(["left", "right", "tie"]), np.where(count, np.argmax(ticks, axis=0), MISSING).astype(np.int32))


def _items_named(labels: pl.Series, items: Ids, is_word: Array, keep_case: bool) -> Array:
    """The item that each label spells: exactly, or else but for letter case, if only one item fits."""
    found = items.find(labels)
    if keep_case or not (unsure := (found == MISSING) & ~is_word).any():
        return found
    loose = loose_spelling(items.text)
    alone = np.flatnonzero(loose.is_unique().to_numpy())
    return np.where(unsure, np.append(alone, MISSING)[Ids(loose.gather(alone)).find(loose_spelling(labels))], found)


def names_winners(left: Coded, right: Coded, label: Coded, headers: tuple[str, str]) -> bool:
    """Whether most of a column's cells are a side, a tie or one of their row's two items."""
    text, rows = label.ids.text, label.codes != MISSING
    fits = np.array(meanings(text.to_list(), *headers))[label.codes[rows]] != UNKNOWN
    for side in (left, right):
        fits |= side.ids.find(text)[label.codes[rows]] == np.where(side.codes < 0, len(side.ids), side.codes)[rows]
    return bool(2 * fits.sum() > len(fits))


def outcomes(
    left: Coded,
    right: Coded,
    label: Coded,
    headers: tuple[str, str],
    winners: Winners | None,
    keep_case: bool,
    place: Place,
) -> Array:
    """LEFT, RIGHT or TIE for each row. A label that is both an id and a word is read as all the other rows allow."""
    words = np.array(meanings(label.ids.text.to_list(), *headers), np.int8)
    named = _items_named(label.ids.text, left.ids, words != UNKNOWN, keep_case)

    def require(is_fine: Array, fault: str) -> None:
        if not is_fine.all():
            row = int(np.argmin(is_fine))
            one, other, said = (quoted(column.ids.text[int(column.codes[row])]) for column in (left, right, label))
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
