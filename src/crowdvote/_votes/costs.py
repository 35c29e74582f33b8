"""What each mistake costs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.decimals import with_decimal_points
from crowdvote._core.errors import InputError, listed, located, quoted
from crowdvote._votes.classes import LabelSpace, find_classes
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.kind import Name, as_asked, kind_of
from crowdvote._votes.priors import NamedTable
from crowdvote._votes.scale import numbers_in
from crowdvote._votes.tables.columns import plain
from crowdvote._votes.tables.frames import Table

_COLUMNS = ("true", "label", "cost")
_QUESTION = "question"


@dataclass(frozen=True)
class Costs:
    rows: pl.DataFrame  # true and label as text, cost, and the question or None
    source: str

    def _known(self, classes: Ids) -> tuple[Array, Array]:
        return find_classes(classes, self.rows["true"]), find_classes(classes, self.rows["label"])

    def matrix(self, classes: Ids) -> CostMatrix:
        true, label = self._known(classes)
        with located(self.source):
            if self.rows[_QUESTION].count():
                raise InputError("it names questions, and the votes were read as one. Remove that column.")
            odd = pl.concat([self.rows["true"].filter(true == MISSING), self.rows["label"].filter(label == MISSING)])
            if len(odd):
                raise InputError(
                    f"{quoted(odd[0])} is not among the classes ({listed(classes.text)}). "
                    "Correct it, or declare it with --classes."
                )
            given, cells = self.rows["cost"].to_numpy(), true.astype(np.int64) * len(classes) + label
            _, rows, places = np.unique(cells, return_index=True, return_inverse=True)
            if len(twice := self.rows.filter(given[rows][places] != given)):
                raise InputError(
                    f"it has two costs for {quoted(twice[0, 1])} when {quoted(twice[0, 0])} is true. Keep one."
                )
        return CostMatrix.of(len(classes), true[rows], label[rows], given[rows], self)

    def by_question(self, job: object, spaces: Mapping[Name, LabelSpace]) -> dict[Name, "Costs"]:
        """A row is for the question or the unit that it names, or else for each unit that has its classes."""
        if None in spaces:
            kind_of(spaces[None]).require("costs")
            return {None: self}
        classes = {name: space.classes for name, space in spaces.items() if kind_of(space).can("costs")}
        title_of = {name: question.title for question in as_asked(job, spaces) for name in question.units}
        named, found, used = self.rows[_QUESTION], {}, np.zeros(len(self.rows), bool)
        for question, ids in classes.items():
            titles = [question, title_of[question]]
            has_classes = np.minimum(*self._known(ids)) != MISSING
            applies = named.is_in(titles).fill_null(False).to_numpy() | (named.is_null().to_numpy() & has_classes)
            used |= applies
            if applies.any():  # a row for the question itself overrules a general one
                rows = self.rows.filter(applies)
                closeness = pl.col(_QUESTION).eq_missing(question).cast(int) + pl.col(_QUESTION).is_not_null()
                rows = rows.filter(closeness == closeness.max().over("true", "label"))
                found[question] = replace(self, rows=rows.with_columns(pl.lit(None, pl.String).alias(_QUESTION)))
        if len(idle := self.rows.filter(~used)):
            true, label, _, question = idle.row(0)
            raise InputError(
                f"{self.source}: no question has the classes {listed([true, label])}. Correct them."
                if question is None
                else f"{self.source}: {quoted(question)} is not among the questions with classes ({listed(classes)})."
            )
        return found


def _cells(data: Any) -> dict[str, pl.Series]:
    if isinstance(data, Mapping) and all(isinstance(key, tuple) and len(key) == 2 for key in data):
        columns = [key[0] for key in data], [key[1] for key in data], list(data.values())
        return {name: encode_values(values).to_text() for name, values in zip(_COLUMNS, columns, strict=True)}
    if isinstance(data, Mapping) and "cost" not in data:
        raise InputError("map each (true, label) to its cost, as in {('spam', 'ham'): 10}.")
    table = Table(data)
    names = {plain(name): name for name in table.names}
    if not names.keys() >= set(_COLUMNS):
        raise InputError(f"the header has {listed(table.names)}. Call its columns 'true', 'label' and 'cost'.")
    return {name: table.coded(names[name]).to_text() for name in (*_COLUMNS, _QUESTION) if name in names}


def as_costs(costs: Any) -> Costs | None:
    """From a mapping of (true, label) to cost, or a table of the three."""
    if costs is None or isinstance(costs, Costs):
        return costs
    named = costs if isinstance(costs, NamedTable) else NamedTable(costs, "costs")
    with located(named.source):
        cells = _cells(named.table)
        rows = pl.DataFrame({_QUESTION: pl.repeat(None, len(cells["cost"]), dtype=pl.String, eager=True)} | cells)
        if not len(rows):
            raise InputError("there is no cost in it. Give a row per mistake: true, label, cost.")
        numbers = numbers_in(with_decimal_points(rows["cost"], named.has_decimal_commas))
        if len(bad := (rows["true"].is_null() | rows["label"].is_null() | pl.Series(~(numbers >= 0))).arg_true()):
            raise InputError(
                f"data row {bad[0] + 1} needs a true class, a label, and a cost that is a number from 0 up."
            )
    return Costs(rows.select("true", "label", pl.Series("cost", numbers), _QUESTION), named.source)
