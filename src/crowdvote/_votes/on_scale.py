"""Putting labels in a scale's order, and refusing those that are not among the classes."""

from collections.abc import Callable

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._votes.kind import kind_named
from crowdvote._votes.scale import numbers_in
from crowdvote._votes.tables.options import Scale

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
    return kind_named(scale).declared(declared, is_in_order)


def among(declared: Ids, labels: Ids, scale: Scale | None) -> Array:
    return kind_named(scale).find(declared, labels)


def off_scale(labels: Ids, declared: Ids | None, scale: Scale | None) -> Array:
    """Whether each label is outside the declared classes or, if there are none, no value of its kind."""
    kind = kind_named(scale)
    return kind.is_unreadable(labels) if declared is None else np.asarray(kind.find(declared, labels) == MISSING)


def refuse_label(place: str, label: str, declared: Ids | None, scale: Scale | None) -> InputError:
    lead = f"{place} has the label {quoted(label)}, which is not"
    if declared is not None:
        return InputError(f"{lead} among {listed(declared.text)}. Add it to --classes, or name it with --missing.")
    return InputError(f"{lead} {kind_named(scale).value_needed}, or name it with --missing.")
