"""The layouts that a table can have, and what one is chosen from."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import polars as pl

from crowdvote._votes.tables.cells import pick


@dataclass(frozen=True)
class Grid:
    """A table as text, with lists and records as JSON."""

    names: list[str]
    head: Callable[[int], pl.DataFrame]
    cells: Callable[[], pl.DataFrame]  # all of it, which a table with a row per vote never needs
    index: str | None = None  # the column that was a pandas index, or the keys of a JSON object
    index_is_unclear: bool = False  # those keys may be items or annotators
    several_files: bool = False
    is_one_annotators: bool = False  # another file has the same items and columns
    is_part: bool = False  # of a longer table
    in_memory: bool = False

    @classmethod
    def of(cls, cells: pl.DataFrame, index: str | None = None, several_files: bool = False) -> "Grid":
        return cls(cells.columns, cells.head, lambda: cells, index, several_files=several_files)

    def without(self, hidden: Collection[str]) -> "Grid":
        if not hidden:
            return self
        names = [name for name in self.names if name not in hidden]
        index = None if self.index in hidden else self.index
        return replace(
            self,
            names=names,
            head=lambda rows: pick(self.head(rows), names),
            cells=lambda: pick(self.cells(), names),
            index=index,
        )


@dataclass(frozen=True)
class Step:
    """One step out of nesting: "open" a record into columns, "explode" lists into rows, or "melt" a map into rows."""

    action: str
    columns: tuple[str, ...]
    separator: str | None = None  # of lists that are written without brackets
    fields: tuple[str, ...] = ()  # of the records in a map


@dataclass(frozen=True)
class Long:
    """A row per vote, after any `steps`."""

    item: tuple[str, ...]  # none if each record is an item
    annotator: str | None  # None if it is the file's name, or nobody
    label: tuple[str, ...]  # several if there is a 0-or-1 column per class, or only a distribution
    by_file: bool = False
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()
    question: str | None = None  # the column that says which question a row answers
    questions: tuple[str, ...] = ()  # label columns that are a question each. `label` is then the first.
    passed_over: tuple[str, ...] = ()  # columns that were not taken for questions
    soft: dict[str, str] = field(default_factory=dict)  # columns of probabilities, each with its class if it has one

    @property
    def columns(self) -> list[str]:
        others = [name for name in (self.annotator, self.question) if name is not None]
        soft = [name for name in self.soft if name not in self.label]
        return [*self.item, *others, *(self.questions or self.label), *soft]

    @property
    def anonymous(self) -> bool:
        return self.annotator is None and not self.by_file


@dataclass(frozen=True)
class Wide:
    """A row per item, and a column per annotator."""

    item: tuple[str, ...]  # none if the rows go by number
    annotators: list[str]
    certain: bool  # the user said that the table is wide
    tally: str | None = None  # how many items each row stands for
    notes: tuple[str, ...] = ()
    question: str | None = None  # the column that says which question a row answers
    anonymous = False

    @property
    def vote_columns(self) -> list[str]:
        return self.annotators


@dataclass(frozen=True)
class Survey:
    """A row per annotator, and a column per item."""

    annotator: str | None
    items: list[str]
    notes: tuple[str, ...] = ()
    question: str | None = None  # the column that says which question a row answers
    anonymous = False

    @property
    def vote_columns(self) -> list[str]:
        return self.items


@dataclass(frozen=True)
class Counts:
    """A row per item, and a column of counts per class."""

    item: tuple[str, ...]
    classes: list[str]
    notes: tuple[str, ...] = ()
    question = None
    anonymous = True

    @property
    def vote_columns(self) -> list[str]:
        return self.classes


Layout = Long | Wide | Survey | Counts
