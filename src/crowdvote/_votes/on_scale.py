"""Putting labels in a scale's order, and refusing those that are not among the classes."""

from collections.abc import Callable

import numpy as np

from crowdvote._coding.ids import MISSING, Coded, Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._tables.options import Scale
from crowdvote._votes.scale import numbers_in

Place = Callable[[str], str]  # where a label first stands, as "votes.csv: line 7"


def numbers_of(labels: Ids) -> Array:
    if not labels.values.dtype.is_numeric():
        return numbers_in(labels.text)
    numbers = labels.values.cast(float).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def in_numeric_order(label: Coded) -> Coded:
    """Labels that are the same number become one, in its shortest spelling. Every label must be a number."""
    numbers = numbers_of(label.ids)
    order = np.argsort(numbers)
    is_new = np.append(True, np.diff(numbers[order]) != 0)
    if not is_new.all():
        text = label.ids.text
        order = np.lexsort((text.rank().to_numpy(), text.str.len_bytes().to_numpy(), numbers))
    new_codes = np.empty(len(order), np.int32)
    new_codes[order] = np.cumsum(is_new) - 1
    return label.recoded(label.ids.take(order[is_new]), new_codes)


def scale_classes(declared: Ids, scale: Scale, is_in_order: bool) -> Ids:
    """Only an ordinal scale takes its order from the user. Any other has that of its numbers."""
    if scale == "ordinal" and is_in_order:
        return declared
    if len(words := declared.text.filter(np.isnan(numbers_of(declared)))):
        advice = "Give their order with --classes" if scale == "ordinal" else "For ordered words, use --scale ordinal"
        raise InputError(f"the classes {listed(words)} are not numbers. {advice}.")
    return in_numeric_order(Coded(declared, np.empty(0, np.int32))).ids


def among(declared: Ids, labels: Ids, scale: Scale | None) -> Array:
    """Each label's class, or MISSING. On a scale, 4.0 is the class 4."""
    found = declared.find(labels.text)
    if scale is not None and len(rest := np.flatnonzero(found == MISSING)):
        by_number = {number: code for code, number in enumerate(numbers_of(declared).tolist())}
        found[rest] = [by_number.get(number, MISSING) for number in numbers_of(labels)[rest].tolist()]
    return found


def off_scale(labels: Ids, declared: Ids | None, scale: Scale | None) -> Array:
    """Whether each label is neither among the declared classes nor, on a scale that has none, a number."""
    if declared is not None:
        return np.asarray(among(declared, labels, scale) == MISSING)
    return np.zeros(len(labels), bool) if scale is None else np.isnan(numbers_of(labels))


def refuse_label(place: str, label: str, declared: Ids | None, scale: Scale | None) -> InputError:
    lead = f"{place} has the label {quoted(label)}, which is not"
    if declared is not None:
        return InputError(f"{lead} among {listed(declared.text)}. Add it to --classes, or name it with --missing.")
    order = "give the labels' order with --classes, " if scale == "ordinal" else ""
    return InputError(f"{lead} a number, as --scale {scale} needs. Correct it, {order}or name it with --missing.")
