"""What the user may say about a table in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from crowdvote._coding.ids import text_of
from crowdvote._tables.columns import NamedColumns
from crowdvote._tables.shapes import Request
from crowdvote._votes.asked import Asked
from crowdvote._votes.cleaning import Duplicates


def as_list(values: Iterable[Any] | Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


@dataclass(frozen=True)
class TableOptions:
    layout: str | None = None
    columns: NamedColumns = field(default_factory=NamedColumns)
    duplicates: Duplicates | None = None
    classes: list[Any] | None = None
    missing: list[Any] = field(default_factory=list)
    asked: Asked = field(default_factory=Asked)

    @property
    def request(self) -> Request:
        classes = None if self.classes is None else tuple(map(text_of, self.classes))
        return self.asked.added_to(Request(self.columns, self.layout, classes, self.duplicates))

    @classmethod
    def of(
        cls,
        layout: str | None,
        columns: NamedColumns,
        duplicates: Duplicates | None,
        classes: Iterable[Any] | None,
        missing: Iterable[Any] = (),
        asked: Asked | None = None,
    ) -> "TableOptions":
        markers = [marker for marker in as_list(missing) if marker is not None]
        return cls(
            layout, columns, duplicates, None if classes is None else as_list(classes), markers, asked or Asked()
        )
