"""The label space: which classes there are, in what order, and how a label finds its class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, take_or
from crowdvote._core.coding.encoding import whole_characters
from crowdvote._core.coding.ids import MISSING, Ids, loose_spelling
from crowdvote._core.errors import InputError, OptionError, listed
from crowdvote._votes.kind import kind_of
from crowdvote._votes.scale import numbers_in
from crowdvote._votes.tables.options import Scale, as_list


@whole_characters()
def declared_classes(classes: Iterable[Any]) -> Ids:
    ids = Ids.of(as_list(classes))
    if not len(ids) or ids.text.is_duplicated().any() or (ids.text == "").any():
        raise OptionError(f"classes must list each class once, and none empty, not {listed(ids.text)}.")
    return ids


def find_classes(classes: Ids, text: pl.Series) -> Array:
    """The class of each text: by exact spelling, or else by loose spelling where only one class fits."""
    loose = loose_spelling(classes.text)
    distinct = np.flatnonzero(loose.is_unique().to_numpy())
    near = take_or(distinct, Ids(loose.gather(distinct)).find(loose_spelling(text)), MISSING)
    exact = classes.find(text)
    return np.where(exact != MISSING, exact, near)


@dataclass(frozen=True)
class LabelSpace:
    classes: Ids
    ordered: bool = False  # the user declared the order
    scale: Scale | None = None

    @property
    def numbers(self) -> Array | None:
        return kind_of(self).numbers(self.classes)

    @property
    def is_numeric(self) -> bool:
        """Whether it is a scale whose classes are their own numbers."""
        return (numbers := self.numbers) is not None and np.array_equal(numbers_in(self.classes.text), numbers)

    @property
    def scale_to_read(self) -> Scale | None:
        """For a later batch. Classes are read plainly and then matched, but other values are too many for that."""
        return None if kind_of(self).has_classes else self.scale

    def with_gold(self, labels: pl.Series, source: str) -> pl.Series:
        return kind_of(self).with_gold(self, labels, source)

    def for_batch(self, batch: "LabelSpace", used: Array) -> "LabelSpace":
        if batch.scale not in (None, self.scale):
            flag = "--scale" if (self.scale or batch.scale) in get_args(Scale) else "--kind"
            fitted = f"with {flag} {self.scale}" if self.scale else f"without {flag}"
            raise InputError(f"the model was fitted {fitted}. Read these votes alike, or fit again.")
        return kind_of(self).for_batch(self, batch, used)
