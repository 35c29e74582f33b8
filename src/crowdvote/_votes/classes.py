"""The label space: which classes there are, in what order, and how a label finds its class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.encoding import whole_characters
from crowdvote._coding.ids import MISSING, Ids, loose_spelling
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, OptionError, listed, quoted, warn
from crowdvote._tables.options import Scale, as_list
from crowdvote._votes.scale import nearest, numbers_in, scale_values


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
    near = np.append(distinct, MISSING)[Ids(loose.gather(distinct)).find(loose_spelling(text))]
    exact = classes.find(text)
    return np.where(exact != MISSING, exact, near)


def classes_with_gold(classes: Ids, labels: pl.Series, source: str) -> pl.Series:
    """The classes, and any that only the gold uses."""
    distinct = labels.unique(maintain_order=True)
    unseen = distinct.filter(find_classes(classes, distinct) == MISSING)
    if not len(unseen):
        return classes.text
    if len(unseen) == len(distinct) > 1:
        raise InputError(
            f"{source}: no gold label ({listed(unseen, 5)}) is a class of the votes "
            f"({listed(classes.text, 5)}). Spell the classes alike in both."
        )
    warn(f"{source}: nobody voted for {listed(unseen)}. Check the spelling; it counts as a class.")
    extended = pl.concat([classes.text, unseen])
    was_natural = (classes.natural_order() == np.arange(len(classes))).all()
    return extended.gather(Ids(extended).natural_order()) if was_natural else extended


@dataclass(frozen=True)
class LabelSpace:
    classes: Ids
    ordered: bool = False  # the user declared the order
    scale: Scale | None = None

    @property
    def is_numeric(self) -> bool:
        """Whether it is a scale whose classes are their own numbers."""
        return self.scale is not None and np.array_equal(numbers_in(self.classes.text), scale_values(self.classes))

    def _require_on_scale(self, labels: pl.Series, is_on: Array, source: str) -> None:
        if not is_on.all():
            wanted = "a number" if self.scale == "interval" else f"on the scale of {listed(self.classes.text)}"
            raise InputError(
                f"{source}: the gold label {quoted(labels.filter(~is_on)[0])} is not {wanted}. "
                "Correct it, or name it with --missing."
            )

    def with_gold(self, labels: pl.Series, source: str) -> pl.Series:
        """The classes, and any that only the gold uses. On a scale of numbers, gold may lie between classes."""
        is_class = find_classes(self.classes, labels) != MISSING
        if not self.is_numeric:
            if self.ordered and not is_class.all():
                raise InputError(
                    f"{source}: the gold label {quoted(labels.filter(~is_class)[0])} is not among "
                    f"{listed(self.classes.text)}. Add it to the classes, or name it as missing."
                )
            return classes_with_gold(self.classes, labels, source)
        numbers, values = numbers_in(labels), scale_values(self.classes)
        self._require_on_scale(labels, ~np.isnan(numbers), source)
        if self.scale == "interval":
            return self.classes.text
        # Votes may shun an end of the scale, but not by the whole of its length.
        reach = 0 if self.ordered else max(np.ptp(values), 1)
        self._require_on_scale(labels, (numbers >= values.min() - reach) & (numbers <= values.max() + reach), source)
        steps = np.setdiff1d(numbers[numbers % 1 == 0], values)
        if self.ordered or (values % 1).any() or not len(steps):
            return self.classes.text
        extended = pl.concat([self.classes.text, pl.Series(steps.astype(np.int64)).cast(pl.String)])
        return extended.gather(np.argsort(numbers_in(extended)))

    def place(self, labels: pl.Series) -> tuple[Array, Array | None]:
        """The class of each gold label and, on a scale, its number."""
        if self.is_numeric:
            return nearest(scale_values(self.classes), numbers := numbers_in(labels)), numbers
        codes = find_classes(self.classes, labels)
        return codes, scale_values(self.classes)[codes] if self.scale else None

    def for_batch(self, batch: "LabelSpace", used: Array) -> "LabelSpace":
        """A model's classes, spelled as in a later `batch`, and in its order if it declares one."""
        if batch.scale not in (None, self.scale):
            fitted = f"with --scale {self.scale}" if self.scale else "without --scale"
            raise InputError(f"the model was fitted {fitted}. Read these votes alike, or fit again.")
        if self.scale == "interval":
            if len(words := batch.classes.text.filter(np.isnan(numbers := numbers_in(batch.classes.text)))):
                raise InputError(f"the model rates numbers, and these votes have the label {quoted(words[0])}.")
            return LabelSpace(batch.classes.take(np.argsort(numbers)), scale=self.scale)
        positions = find_classes(self.classes, batch.classes.text)
        unknown = (positions == MISSING) | (np.bincount(positions + 1)[positions + 1] > 1)
        if (unknown & used).any():
            raise InputError(
                f"the model was fitted on the classes {listed(self.classes.text)}, and does not know "
                f"{listed(batch.classes.text.filter(unknown & used))}. Fit again, with every class declared."
            )
        shared = positions[~unknown]
        text = self.classes.text.clone().scatter(shared, batch.classes.text.filter(~unknown))
        if batch.ordered and not self.scale:
            order = np.arange(len(text))
            order[np.sort(shared)] = shared
            text = text.gather(order)
        return LabelSpace(Ids(text), self.ordered or batch.ordered or bool(self.scale), self.scale)
