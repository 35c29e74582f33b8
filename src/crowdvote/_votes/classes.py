"""The label space: which classes there are, in what order, and how a label finds its class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Ids, loose_spelling
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, OptionError, listed, warn
from crowdvote._votes.options import as_list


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

    def for_batch(self, batch: "LabelSpace", used: Array) -> "LabelSpace":
        """A model's classes, spelled as in a later `batch`, and in its order if it declares one."""
        positions = find_classes(self.classes, batch.classes.text)
        unknown = (positions == MISSING) | (np.bincount(positions + 1)[positions + 1] > 1)
        if (unknown & used).any():
            raise InputError(
                f"the model was fitted on the classes {listed(self.classes.text)}, and does not know "
                f"{listed(batch.classes.text.filter(unknown & used))}. Fit again, with every class declared."
            )
        shared = positions[~unknown]
        text = self.classes.text.clone().scatter(shared, batch.classes.text.filter(~unknown))
        if batch.ordered:
            order = np.arange(len(text))
            order[np.sort(shared)] = shared
            text = text.gather(order)
        return LabelSpace(Ids(text), self.ordered or batch.ordered)
