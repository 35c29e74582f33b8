"""Soft votes: the probabilities that voters state, in whatever unit they are written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import listed, quoted, warn
from crowdvote._votes.classes import find_classes
from crowdvote._votes.tables.soft_columns import as_numbers, soft_error

_PROBABILITY, _PERCENTAGE, _LOG = "probability", "percentage", "log probability"
_ROUNDING = 1e-4  # by which a probability may pass 1, or its logarithm 0
_MOST_TOTAL = 1.1  # of a distribution whose parts were rounded
_HIGHEST_RATING = 10
_BLANKS = ["", "na", "n/a", "nan", "null", "none"]
NOTHING_STATED = "The columns of the soft votes are empty, so the labels alone count."
_REMEDY = "Give probabilities from 0 to 1, percentages, or log probabilities, and the same in every row."


class Sighting(NamedTuple):
    """The rows, among some, that are written in one unit."""

    unit: str
    rows: int
    highest: float
    example: str


@dataclass(frozen=True, eq=False)
class Soft:
    """What is not stated is NaN. What a vote leaves over goes evenly to the classes that it says nothing of."""

    values: Array  # votes x classes, or votes x 1 for the vote's own label
    classes: pl.Series | None = None

    @classmethod
    def joined(cls, parts: Sequence["Soft"]) -> "Soft":
        """The parts may have values for different classes."""
        if parts[0].classes is None:
            return cls(np.concatenate([part.values for part in parts]))
        classes = Ids(pl.concat([cast(pl.Series, part.classes) for part in parts]).unique(maintain_order=True))
        tables = [np.full((len(part.values), len(classes)), np.nan) for part in parts]
        for table, part in zip(tables, parts, strict=True):
            table[:, classes.find(cast(pl.Series, part.classes))] = part.values
        return cls(np.concatenate(tables), classes.values)

    def at(self, rows: Array) -> "Soft":
        return replace(self, values=self.values[rows])

    def in_unit(self, unit: str) -> "Soft":
        """As probabilities, from numbers in that unit."""
        values = np.exp(self.values) if unit == _LOG else self.values / (100 if unit == _PERCENTAGE else 1)
        return replace(self, values=values.clip(0, 1))

    def stated_classes(self) -> frozenset[str]:
        """Those that any vote has a value for. A confidence's is empty."""
        names = [""] if self.classes is None else self.classes
        return frozenset(compress(names, np.count_nonzero(~np.isnan(self.values), axis=0)))

    def columns(self) -> dict[str, Coded]:
        names = ["confidence"] if self.classes is None else [f"p_{name}" for name in self.classes]
        cells = (pl.Series(values, nan_to_null=True) for values in self.values.T)
        return dict(zip(names, map(encode, cells), strict=True))


def read_numbers(cells: pl.Series, item: Coded, annotator: Coded) -> tuple[Soft, list[Sighting]]:
    """The numbers as they are written, and the units that they show. `cells` is a SOFT column with a row per vote."""
    is_distribution = cells.dtype == pl.Struct
    table = cells.struct.unnest() if is_distribution else cells.to_frame()

    def vote(row: int, column: int) -> str:
        who, what = (ids.at(np.array([row])).to_text()[0] for ids in (annotator, item))
        role = f"probability of {quoted(table.columns[column])}" if is_distribution else "confidence"
        return f"{quoted(who)} gives item {quoted(what)} {quoted(table[int(row), int(column)])} as the {role}"

    values = np.column_stack([as_numbers(column).to_numpy() for column in table])
    is_written = table.select(~pl.all().fill_null("").str.strip_chars().str.to_lowercase().is_in(_BLANKS)).to_numpy()
    if len(odd := np.argwhere(is_written & ~(values <= 100))):
        why = "no number" if np.isnan(values[tuple(odd[0])]) else "out of range"
        raise soft_error(f"{vote(*odd[0])}, which is {why}. {_REMEDY}")
    known = np.where(is_written, values, 0)
    peak, is_negative = known.max(axis=1), known.min(axis=1) < 0
    if len(rows := np.flatnonzero(is_negative & (peak > _ROUNDING))):
        raise soft_error(f"{vote(rows[0], known[rows[0]].argmin())}, beside a positive number. {_REMEDY}")
    is_percentage = peak > 1 + _ROUNDING
    totals = np.where(is_negative, np.nansum(np.exp(values), axis=1), known.sum(axis=1) / (1 + 99 * is_percentage))
    if len(rows := np.flatnonzero(totals > _MOST_TOTAL)):
        raise soft_error(
            f"{vote(rows[0], values[rows[0]].argmax())}, and the classes' probabilities add up to "
            f"{totals[rows[0]]:.0%}. Scale them to add up to 1, or check the columns of --distribution."
        )
    units = {_LOG: is_negative, _PROBABILITY: (peak > _ROUNDING) & ~is_percentage, _PERCENTAGE: is_percentage}
    sightings = [
        Sighting(unit, len(rows), float(peak[rows].max()), vote(rows[0], np.abs(known[rows[0]]).argmax()))
        for unit, marks in units.items()
        if len(rows := np.flatnonzero(marks))
    ]
    if not is_distribution:
        return Soft(values), sightings
    used = np.flatnonzero(is_written.any(axis=0))  # the others may be another question's classes
    return Soft(values[:, used], pl.Series(table.columns).gather(used)), sightings


def unit_of(sightings: Sequence[Sighting]) -> str:
    """The one unit of all the votes. A column of zeros alone can only be the logarithms of certainty."""
    rows: Counter[str] = Counter()
    for sighting in sightings:
        rows[sighting.unit] += sighting.rows
    unit = max(sorted(rows), key=rows.__getitem__, default=_LOG)
    if _PERCENTAGE in rows and rows[_PERCENTAGE] >= rows[_PROBABILITY] / 2:
        highest = max(sightings, key=lambda sighting: sighting.highest)
        if highest.highest <= _HIGHEST_RATING:
            raise soft_error(
                f"{highest.example}, and none is above {highest.highest:g}, so they look like ratings. "
                "Turn them into probabilities from 0 to 1."
            )
    if odd := [sighting for sighting in sightings if sighting.unit != unit]:
        raise soft_error(f"{odd[0].example}, which is out of range where most votes have a {unit}. {_REMEDY}")
    return unit


def classes_with_soft(classes: Ids, stated: pl.Series | None, voted: pl.Series, is_declared: bool) -> pl.Series:
    """The classes, and any that only have a column of probabilities. `voted` are the labels in use."""
    if stated is None or not len(stated):
        return classes.text
    if len(absent := voted.filter(find_classes(Ids(stated), voted) == MISSING)):
        raise soft_error(
            f"--distribution has probabilities for {listed(stated)}, and none for the label {quoted(absent[0])}. "
            "Name each column after its class, or name the label with --missing."
        )
    if not len(unseen := stated.filter(find_classes(classes, stated) == MISSING)):
        return classes.text
    if is_declared:
        raise soft_error(f"--distribution has {listed(unseen)}, which is not among the classes. Add it to --classes.")
    extended = pl.concat([classes.text, unseen])
    return extended.gather(Ids(extended).natural_order())


def _from_lists(cells: pl.Series, classes: Ids) -> Soft:
    """Spellings of one class add up, and what is no class is left out."""
    entries = cells.to_frame("entry").with_row_index().explode("entry").unnest("entry").drop_nulls()
    column = find_classes(classes, entries["label"])
    entries, column = entries.filter(column != MISSING), column[column != MISSING]
    places, size = entries["index"].to_numpy().astype(np.int64) * len(classes) + column, len(cells) * len(classes)
    sums = np.bincount(places, entries["probability"].to_numpy(), size).clip(0, 1)
    return Soft(np.where(np.bincount(places, minlength=size), sums, np.nan).reshape(len(cells), -1), classes.text)


def read_soft(cells: pl.Series, item: Coded, annotator: Coded, classes: Ids) -> Soft | None:
    """From a SOFT column with a row per vote. None if no vote states anything."""
    if cells.dtype == pl.List:
        soft = _from_lists(cells, classes)
    else:
        soft, sightings = read_numbers(cells, item, annotator)
        soft = soft.in_unit(unit_of(sightings))
        if not soft.stated_classes():
            warn(NOTHING_STATED)
    return None if np.isnan(soft.values).all() else soft
