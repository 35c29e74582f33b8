"""What the user may say about how to read a file, and the limits that no file may pass."""

from dataclasses import dataclass, field

from crowdvote._tables.columns import NamedColumns
from crowdvote._tables.shapes import LAYOUTS, Request
from crowdvote._votes.asked import Asked
from crowdvote._votes.cleaning import Duplicates

MAX_CELL = 2**24  # characters
MAX_EXPANSION = 300  # times an archive's own size, once past EXPANSION_ALLOWANCE
EXPANSION_ALLOWANCE = 2**27
MAX_MEMBERS = 1_000_000
MAX_SHEET_CELLS = 100_000_000


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    columns: NamedColumns = field(default_factory=NamedColumns)
    duplicates: Duplicates | None = None
    classes: list[str] | None = None
    missing: tuple[str, ...] = ()
    keep_case: bool = False
    sheet: str | None = None
    encoding: str | None = None
    workflow: str | None = None
    asked: Asked = field(default_factory=Asked)

    @property
    def request(self) -> Request:
        classes = None if self.classes is None else tuple(self.classes)
        layout = self.format if self.format in LAYOUTS else None
        return self.asked.added_to(Request(self.columns, layout, classes, self.duplicates))
