"""A table with all its rows, in the order that the page first shows them."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from crowdvote._analysis.report.columns import Heading, heading_of, terms_of
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded, Ids

_LONGEST_PREVIEW = 160


@dataclass(frozen=True)
class Table:
    """In a table of items or annotators, the first column is called so, and holds positions in `ids`."""

    frame: pl.DataFrame
    ids: Ids | None = None
    kept: dict[str, Coded] = field(default_factory=dict)  # further columns, with a cell for each of `ids`

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def subject(self) -> str | None:
        return None if self.ids is None else self.frame.columns[0]

    @property
    def codes(self) -> Array:
        return self.frame.to_series().to_numpy()

    @cached_property
    def figures(self) -> pl.DataFrame:
        """The columns after any id, without the empty ones."""
        columns = self.frame.get_columns()[self.ids is not None :]
        columns = [column.set(~column.is_finite(), None) if column.dtype.is_float() else column for column in columns]
        return pl.DataFrame(
            [column if column.dtype.is_numeric() else column.cast(pl.String) for column in columns if column.count()]
        )

    @cached_property
    def figure_headings(self) -> list[Heading]:
        return list(map(heading_of, self.figures))

    @property
    def headings(self) -> list[Heading]:
        first = [] if self.subject is None else [Heading(self.subject, self.subject, self.subject)]
        return [*first, *self.figure_headings, *(Heading(name, name, "kept") for name in self.kept)]

    @property
    def terms(self) -> dict[str, str]:
        flags = self.figures["flag"].unique().to_list() if "flag" in self.figures else []
        return terms_of(self.figure_headings, flags)

    def first_rows(self, count: int) -> list[list[tuple[Heading, str]]]:
        """As text, for a reader without scripts."""
        columns = self.figures.head(count).get_columns()
        if self.ids is not None:
            codes = self.codes[:count]
            kept = [cut(cells.at(codes).to_text(), _LONGEST_PREVIEW) for cells in self.kept.values()]
            columns = [self.ids.text.gather(codes), *columns, *kept]
        headings = self.headings
        return [
            [(heading, heading.written(value)) for heading, value in zip(headings, row, strict=True)]
            for row in zip(*columns, strict=True)
        ]


def cut(text: pl.Series, letters: int) -> pl.Series:
    return (text.str.head(letters) + "…").zip_with(text.str.len_chars() > letters, text)
