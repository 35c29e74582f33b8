"""One question's estimates, and their two tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
import polars as pl

from crowdvote._analysis.estimating.differences import difference_ends
from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import Groups
from crowdvote._analysis.estimating.means import LEAST_GOLD, Means, powered_means
from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import OptionError
from crowdvote._votes.tables.frames import Columns

GoldDrawn = Literal["before", "after"]
MOST_COMPARED = 1000  # groups, of which every two have a row
COUNTS = ("votes_worth", "more_gold", "gold_to_settle")  # whole numbers, which may be missing
_FIGURES = ("estimate", "difference", "low", "high")
_COLUMNS = (
    "question",
    "label",
    *_FIGURES,
    *(f"gold_{name}" for name in _FIGURES),
    "items",
    "gold_items",
    "note",
    "verdict",
)
NO_GOLD = "no random gold, so this is the crowd's own figure, whose bias is unknown"
LITTLE_GOLD = f"too little gold: an interval needs {LEAST_GOLD} random items"
BORROWED = f"{LITTLE_GOLD} in the group, so this is corrected by all groups' gold"
NOT_UNMIXED = "gold that is drawn by class needs 2 items of each class in the group, and votes that tell them apart"
NOT_TOLD_APART = "the model's gold needs different right answers, and votes that tell them apart"


@dataclass(frozen=True)
class Figures:
    estimate: Array
    ends: Array

    def columns(self, name: str, prefix: str = "") -> dict[str, Array]:
        named = zip((name, "low", "high"), (self.estimate, *self.ends), strict=True)
        return {prefix + start: values.ravel() for start, values in named}


def _spanning(designs: list[Means], ends_of: Callable[[Means], Array], estimate: Array) -> Figures:
    """The interval holds under each of the ways in which the gold may have been drawn."""
    ends = np.array([ends_of(means) for means in designs])
    return Figures(
        estimate, np.stack([np.minimum(ends[:, 0].min(0), estimate), np.maximum(ends[:, 1].max(0), estimate)])
    )


def _notes(notes: Array, targets: int) -> Coded:
    return encode(pl.Series(np.repeat(notes, targets).tolist(), dtype=pl.String).replace("", None))


@dataclass(frozen=True)
class Estimates:
    predictions: Predictions
    answers: Answers
    groups: Groups
    classes: Ids | None = None  # None on a scale
    gold_drawn: GoldDrawn | None = None
    population: bool = False  # the intervals are for further items like these
    good_target: int | None = 0  # the class of which more is better, if that is known

    @property
    def earlier_gold(self) -> int:
        """The number of a model's gold items that serve in place of the batch's own."""
        return 0 if self.predictions.earlier is None else len(self.predictions.earlier.values)

    @cached_property
    def _reviews_leave(self) -> list[bool]:
        """Gold that was drawn first, and that the reviews then passed over, holds more of their kind than the rest."""
        gold, reviewed = self.answers.is_gold, self.answers.is_reviewed
        if self.earlier_gold:  # it is not like the items that reviews leave
            return [False]
        if self.gold_drawn == "after" or not (gold.any() and reviewed.any()):
            return [True]
        by_chance = gold.sum() * reviewed.sum() / self.groups.items.sizes.sum()
        if (gold & reviewed).sum() >= by_chance / 2:  # the reviews took no heed of the gold
            return [True]
        return [False] if self.gold_drawn == "before" else [True, False]

    @property
    def is_order_unknown(self) -> bool:
        return len(self._reviews_leave) > 1

    def _designs(self, predictions: Predictions) -> list[Means]:
        means = partial(powered_means, predictions, self.answers, self.groups.items, population=self.population)
        return [means(reviews_leave=left) for left in self._reviews_leave]

    @cached_property
    def _powered(self) -> list[Means]:
        return self._designs(self.predictions)

    @cached_property
    def _blind(self) -> list[Means]:
        return self._designs(self.predictions.blind())

    @property
    def _has_gold_to_borrow(self) -> bool:
        return len(self._powered[0].drawn) >= LEAST_GOLD and self.answers.design is None

    def _without_interval(self) -> Array:
        """The crowd's figure with the known items put right, less the mean error on all the gold if there is enough."""
        answers, drawn, values = self.answers, self._powered[0].drawn, self.predictions.crowd.copy()
        if self._has_gold_to_borrow:
            values += (answers.values[np.searchsorted(answers.items, drawn)] - values[drawn]).mean(axis=0)
        values[answers.items] = answers.values
        return np.asarray(np.clip(self.groups.items.mean(values), *self._powered[0].limits))

    @cached_property
    def ours(self) -> Figures:
        estimate, least = self._powered[0].centre, self._powered[0].limits[0]
        if np.isnan(estimate).any():
            estimate = np.where(np.isnan(estimate), self._without_interval(), estimate)
        if self.predictions.are_shares:  # each class has its own weights, so the sum may be a little off 1
            found, room = (estimate - least).sum(axis=1, keepdims=True), 1 - least.sum(axis=1, keepdims=True)
            estimate = least + (estimate - least) * np.divide(room, found, out=np.ones_like(found), where=found > 0)
            estimate = np.clip(estimate, *self._powered[0].limits)
        return _spanning(self._powered, Means.ends, estimate)

    @cached_property
    def gold_alone(self) -> Figures:
        return _spanning(self._blind, Means.ends, self._blind[0].centre)

    @cached_property
    def _group_notes(self) -> Array:
        why = BORROWED if self._has_gold_to_borrow else LITTLE_GOLD if len(self._powered[0].drawn) else NO_GOLD
        unusable = NOT_TOLD_APART if self.earlier_gold else NOT_UNMIXED
        notes = np.where(self._powered[0].scatter.sample.sizes >= LEAST_GOLD, unusable, why)
        return np.where(np.isnan(self.ours.ends[0, :, 0]), notes, "")

    @cached_property
    def names(self) -> dict[str, Coded]:
        """The groups' columns, under names that the tables have room for."""
        names: dict[str, Coded] = {}
        for name, cells in self.groups.names.items():
            while name in (*_COLUMNS, *COUNTS, *names) or name.startswith("versus_"):
                name = f"item_{name}"
            names[name] = cells
        return names

    @cached_property
    def titles(self) -> list[str]:
        columns = (cells.to_text().fill_null("(empty)") for cells in self.names.values())
        return [", ".join(cells) for cells in zip(*columns, strict=True)]

    @property
    def shown_targets(self) -> list[int]:
        """Groups are compared on one of two classes: the good one, or else the later."""
        targets = self.ours.estimate.shape[1]
        if targets == 2 and self.names:
            return [1 if self.good_target is None else self.good_target]
        return list(range(targets))

    def _keys(self, groups: dict[str, Array]) -> dict[str, Coded]:
        """`groups` has, for each prefix of the columns' names, the group of each block of rows."""
        targets, blocks = self.ours.estimate.shape[1], len(groups[""])
        keys = {
            prefix + name: cells.at(np.repeat(figure, targets))
            for prefix, figure in groups.items()
            for name, cells in self.names.items()
        }
        return keys if self.classes is None else keys | {"label": Coded(self.classes, np.tile(range(targets), blocks))}

    def table(self, width: float | None = None) -> Columns:
        means, (n_groups, targets) = self._powered[0], self.ours.estimate.shape
        drawn = means.scatter.sample.sizes[:, None]
        counts = {"votes_worth": self._blind[0].gold_for(np.diff(means.ends(), axis=0)[0])}
        if width is not None:
            counts["more_gold"] = np.max([means.gold_for(width) for means in self._powered], axis=0)
        if self.earlier_gold:  # it says nothing of what the batch's own gold would give
            counts = {name: np.full(count.shape, np.nan) for name, count in counts.items()}
        is_exact = (means.limits[0] == means.limits[1]) & ~np.isnan(means.centre) & (not self.population)
        return {
            **self._keys({"": np.arange(n_groups)}),
            **self.ours.columns("estimate"),
            **self.gold_alone.columns("estimate", "gold_"),
            "items": np.repeat(self.groups.items.sizes, targets),
            "gold_items": np.repeat(drawn, targets),
            **{name: np.where(is_exact, 0, np.maximum(count - drawn, 0)).ravel() for name, count in counts.items()},
            "note": _notes(self._group_notes, targets),
        }

    def supposing(self, drawn: Array | None) -> Figures:
        """With so much gold in each group."""
        return _spanning(self._powered, lambda means: means.ends(drawn), self.ours.estimate)

    @property
    def gold_sizes(self) -> tuple[Array, Array]:
        """Per group: its gold items, and the most that it could have."""
        scatter = self._powered[0].scatter
        return scatter.sample.sizes, scatter.population

    def compared(self, first: Array, second: Array, drawn: Array | None = None, *, gold_alone: bool = False) -> Figures:
        designs, figures = (self._blind, self.gold_alone) if gold_alone else (self._powered, self.ours)
        difference = figures.estimate[first] - figures.estimate[second]
        return _spanning(designs, lambda means: difference_ends(means, self.groups, first, second, drawn), difference)

    def differences(self) -> Columns:
        if (n_groups := self.groups.items.n_groups) > MOST_COMPARED:
            raise OptionError(f"--by makes {n_groups:,} groups, and differences are for at most {MOST_COMPARED:,}.")
        first, second = np.triu_indices(n_groups, 1)
        notes = self._group_notes
        return {
            **self._keys({"": first, "versus_": second}),
            **self.compared(first, second).columns("difference"),
            **self.compared(first, second, gold_alone=True).columns("difference", "gold_"),
            "note": _notes(np.where(notes[first] != "", notes[first], notes[second]), self.ours.estimate.shape[1]),
        }
