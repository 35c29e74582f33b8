"""Annotators that the user says share their mistakes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, take_or
from crowdvote._core.coding.encoding import encode, encode_values
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.errors import InputError, counted, listed, located, quoted, warn
from crowdvote._votes.priors import NamedTable
from crowdvote._votes.tables.columns import find_column, plain
from crowdvote._votes.tables.frames import Table, library_of


@dataclass(frozen=True)
class Families:
    """Distinct annotators and their families, both as text."""

    annotators: pl.Series
    families: pl.Series
    source: str
    is_for_a_job: bool = False  # then one question need not have all of them, or any

    def numbers(self, annotators: Ids) -> Array:
        """Each annotator's family, counting from 1, or 0 for none."""
        if not self.is_for_a_job:
            self._check_against(annotators)
        return take_or(encode(self.families).codes + 1, Ids(self.annotators).find(annotators.text), 0)

    def checked_once(self, annotators: Iterable[Ids]) -> "Families":
        """For a job, given each question's annotators."""
        self._check_against(Ids(pl.concat(ids.text.rename("") for ids in annotators).unique()))
        return replace(self, is_for_a_job=True)

    def _check_against(self, annotators: Ids) -> None:
        if (annotators.find(self.annotators) == MISSING).all():
            raise InputError(
                f"{self.source}: none of its annotators ({listed(self.annotators, 3)}) is among the votes' "
                f"({listed(annotators.text, 3)}). Use the same names in both."
            )
        if len(absent := self.annotators.filter(annotators.find(self.annotators) == MISSING)):
            warn(f"{self.source}: left out {counted(len(absent), 'annotator')} with no votes: {listed(absent, 5)}.")


def _columns(table: Table) -> tuple[str, str]:
    family = next((name for name in table.names if plain(name) in ("family", "familyid", "group")), None)
    rest = [name for name in table.names if name != family]
    annotator = find_column(rest, "annotator") or (rest[0] if len(rest) == 1 else table.index_name)
    if family is None or annotator is None:
        raise InputError(f"the header has {listed(table.names)}. Call its columns 'annotator' and 'family'.")
    return annotator, family


def as_families(families: Any) -> Families | None:
    """From a mapping or a pandas Series of annotator to family, or a table of both."""
    if families is None or isinstance(families, Families):
        return families
    named = families if isinstance(families, NamedTable) else NamedTable(families, "families")
    data = named.table.to_dict() if library_of(named.table) == "pandas" and named.table.ndim == 1 else named.table
    with located(named.source):
        if isinstance(data, dict) and not any(isinstance(value, set) or np.ndim(value) for value in data.values()):
            columns = [encode_values(list(values)) for values in (data, data.values())]
        elif isinstance(data, dict) and "family" not in data:
            raise InputError("map each annotator to a family, as in {'gpt-a': 'gpt', 'gpt-b': 'gpt'}.")
        else:
            columns = list(map((table := Table(data)).coded, _columns(table)))
        rows = pl.DataFrame({"annotator": columns[0].to_text(), "family": columns[1].to_text()})
        rows = rows.drop_nulls().unique(maintain_order=True)
        if len(twice := rows.filter(pl.col("annotator").is_duplicated())):
            raise InputError(f"annotator {quoted(twice[0, 0])} is in more than one family. Keep one row for each.")
        if not len(rows):
            raise InputError("there is no family in it. Give a row per annotator, with their family.")
    return Families(rows["annotator"], rows["family"], named.source)
