"""The rows that --where keeps, and the column that a list in --annotator makes. Every source follows these rules."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from crowdvote._core.coding.ids import loose_spelling
from crowdvote._core.errors import InputError, listed, quoted, warn
from crowdvote._votes.tables.cells import vocabulary
from crowdvote._votes.tables.columns import named_column, named_columns, role_of
from crowdvote._votes.tables.options import ReadOptions


def _comparable(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.strip_chars().str.normalize()


class RowFilter:
    """A row stays if each named column has one of its values. Only all files together show that a value is absent."""

    def __init__(self, conditions: Iterable[tuple[str, str]]) -> None:
        self.values: dict[str, list[str]] = {}
        for column, value in conditions:
            self.values.setdefault(column, []).append(_comparable(pl.Series([value]))[0])
        self._seen: dict[str, set[str]] = {column: set() for column in self.values}
        self._rows = self.kept = 0

    def columns_in(self, names: Sequence[str]) -> dict[str, str]:
        return {column: named_column(names, column, "--where") for column in self.values}

    def matches(self, cells: Mapping[str, pl.Series]) -> pl.Series:
        tests = (_comparable(cells[column]).is_in(values).alias(column) for column, values in self.values.items())
        return pl.DataFrame(list(tests)).fold(lambda one, other: one & other)

    def count(self, cells: Mapping[str, pl.Series], times: pl.Series | None = None) -> pl.Series:
        """As `matches`, to be called once for each row. A row may stand for several `times`."""
        for column, seen in self._seen.items():
            seen.update(_comparable(cells[column].unique()))
        stays = self.matches(cells)
        self._rows += len(stays) if times is None else int(times.sum())
        self.kept += int((stays if times is None else times.filter(stays)).sum())
        return stays

    def dropped(self) -> Counter[str]:
        """The rows left out, once all have been counted."""
        if not self._rows:  # which the reader reports
            return Counter()
        for column, values in self.values.items():
            others = pl.Series(sorted(self._seen[column].difference(values)), dtype=pl.String)
            if absent := [value for value in values if value not in self._seen[column]]:
                raise InputError(
                    f"no row has {quoted(absent[0])} in {quoted(column)}. "
                    f"Give --where one of {listed(sorted(self._seen[column]), 40)}.",
                    code="no-rows",
                )
            if len(alike := others.filter(loose_spelling(others).is_in(loose_spelling(pl.Series(values)).implode()))):
                warn(f"Left out the rows with {listed(alike)} in {quoted(column)}. To keep them, add them to --where.")
        wanted = " and ".join(f"{column}={' or '.join(values)}" for column, values in self.values.items())
        if not self.kept:
            raise InputError(f"no row has {quoted(wanted)}. Leave out one --where condition.", code="no-rows")
        return +Counter({f"outside {wanted}": self._rows - self.kept})


def annotator_parts(names: Sequence[str], head: Callable[[], pl.DataFrame], options: ReadOptions) -> list[str]:
    """The columns that together name the annotator. None, if --annotator lists the columns of a wide table."""
    wanted = options.annotator or ""
    if "," not in wanted or wanted in names or options.layout not in (None, "long", "survey"):
        return []
    parts = named_columns(names, wanted, "--annotator")
    if options.layout or options.label or options.labels or options.is_soft:
        return parts
    roles = {role_of(name): name for name in reversed(names) if name not in parts}
    if "label" not in roles and not options.all_questions:
        return []
    # A wide table may have a column `label` too, but its annotators share labels and its items do not repeat.
    cells = head()
    values = [vocabulary(cells[name]) for name in parts]
    item = options.item if options.item in names else roles.get("item")
    repeats = item and not options.is_job and cells[item].n_unique() <= len(cells) / 2
    return parts if repeats or sum(map(len, values)) == len(set().union(*values)) else []


def joined_annotator(parts: Iterable[pl.Series]) -> pl.Series:
    cells = pl.DataFrame({str(place): part.str.strip_chars() for place, part in enumerate(parts)})
    name = pl.concat_str(pl.all().fill_null(""), separator=" | ")
    return cells.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(name)).to_series()
