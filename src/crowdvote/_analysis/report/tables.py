"""The page's tables: their rows in the order first shown, and what each column is called and means."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded, Ids

_RECALL = "recall_"
_SHARES = ("share", "accuracy", "chance_right", "rate", "low", "high", "pull", "agreement", "disagreement")
_OF_MARKS = ("f1", "gold_f1", "missed", "invented", "mislabelled", "iou")
_PAIR = ("first", "second")
_TITLES = {"accuracy_low": "low", "accuracy_high": "high", "estimate_low": "low", "estimate_high": "high"}
_MEANINGS = {
    "chance_right": "the model's probability that the label is right",
    "agreeing": "the votes for the label",
    "runner_up": "the next best class",
    "majority": "the class with the most votes, where that is not the label",
    "fixed_by": "the label is your own, from gold or a review",
    "rating": "the best estimate on the scale",
    "rating_low": "with rating high, its 95% interval",
    "rests_on": "gold, for one with 30 gold items or no others. Otherwise the others' consensus, helped by any gold",
    "correlation": "how closely their votes follow the gold or the consensus, where 1 is perfect and 0 is not at all",
    "accuracy": "the share of right votes: counted on gold, or estimated from the consensus",
    "accuracy_low": "with high, its 95% interval",
    "estimate_low": "with high, its 95% interval over items",
    "low": "with high, the rate's 95% interval",
    "rate": "the share of a class's votes that go to the other class",
    "flag_class": "the class that the flag is about",
    "gold_accuracy": "the share of right votes on gold items alone",
    "gold_error": "the mean distance of their votes from the gold",
    "gold_correlation": "how closely their votes follow the gold, where 1 is perfect and 0 is not at all",
    "f1": "how well their marks match the merged or gold ones. A match has the same label and overlaps by half",
    "missed": "the share of the merged or gold marks that they have nothing near",
    "invented": "the share of their marks that are near no merged or gold one",
    "mislabelled": "of their other marks, the share with another label",
    "iou": "how closely those follow the edges: their mean intersection over union",
    "gold_f1": "their F1 on gold items alone",
    "marks_disputed": "the marks, kept or not, on which the annotators differ",
    "changed_at": "when their accuracy changed",
    "seconds": "their median working time for a vote",
    "echoes": "others in the same family, or whose votes are nearly the same",
    "often_says": "with the next two columns, their commonest mistake",
    "severity": "how much lower than the others they rate the same items",
    "stretch": "how far their votes move when the others' move by 1",
    "noise": "the standard deviation of their votes beyond severity and stretch",
    "pull": "how much more often than the others a class is wrongly voted for",
    "majority_share": "its share of the labels under majority vote",
    "majority_vote": "whether that shrinks the class by a fifth or more, or loses it",
    "agreement": "the chance that a second vote repeats the first",
    "alpha": "Krippendorff's measure of agreement, where 1 is perfect and 0 is chance",
    "kappa": "Cohen's measure of agreement, where 1 is perfect and 0 is chance",
}
_VALUES = {  # of the columns `flag` and `statistic`
    "guesses": "their votes are little better than chance",
    "always the same answer": "one class takes 95% of their votes",
    "biased": "one class takes far more of their mistakes than of the others'",
    "changed": "their accuracy changed during the job",
    "rushes": "they are far faster than the rest, and less accurate",
    "misses": "they miss clearly more than the others",
    "invents": "they invent clearly more than the others",
    "mislabels": "they give clearly more wrong labels than the others",
    "loose edges": "their IoU is clearly below the others'",
    "f1_exact": "the share of one annotator's marks that another has too, with the same label and edges",
    "f1_overlap": "the same, where the edges need only give an intersection over union of a half",
}
_LONGEST_PREVIEW = 160


@dataclass(frozen=True)
class Heading:
    name: str  # in a download
    title: str
    kind: str = "text"  # or count, share, number, item or annotator
    decimals: int = 0  # that the page holds. It shows one fewer of a number, and a share as a percentage with one.

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("count", "share", "number")

    def written(self, value: object) -> str:
        if value is None or not self.is_numeric:
            return "" if value is None else str(value)
        return format(value, {"count": ",", "share": ".1%"}.get(self.kind, f",.{max(self.decimals - 1, 0)}f"))


def _decimals(column: pl.Series) -> int:
    """Enough to tell the values apart, whatever their unit."""
    values = column.head(1000).drop_nulls().to_numpy()
    gaps = np.abs(values - np.median(values)) if len(values) else values
    return int(np.clip(1 - np.floor(np.log10(np.median(gaps[gaps > 0]))), 3, 15)) if gaps.any() else 3


def _heading_of(column: pl.Series) -> Heading:
    """Ids and classes are text here, so every numeric column is a figure."""
    name = column.name
    if name.startswith(_RECALL):
        return Heading(name, f"recall of {name.removeprefix(_RECALL)}", "share", 3)
    title = _TITLES.get(name, name.replace("_", " "))
    if name in _PAIR:
        return Heading(name, title, "annotator")
    if not column.dtype.is_float():
        return Heading(name, title, "count" if column.dtype.is_integer() else "text")
    if name in _SHARES or name in _OF_MARKS or not set(name.split("_")).isdisjoint(_SHARES[:2]):
        return Heading(name, title, "share", 4 if name == "chance_right" else 3)
    return Heading(name, title, "number", _decimals(column))


def _terms_of(headings: list[Heading], flags: list[str]) -> dict[str, str]:
    terms = {flag: meaning for flag, meaning in _VALUES.items() if flag in flags}
    terms |= {heading.title: _MEANINGS[heading.name] for heading in headings if heading.name in _MEANINGS}
    if any(heading.name.startswith(_RECALL) for heading in headings):
        terms["recall of a class"] = "of their votes on items of that class, the share that name it"
    return terms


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
        return list(map(_heading_of, self.figures))

    @property
    def headings(self) -> list[Heading]:
        first = [] if self.subject is None else [Heading(self.subject, self.subject, self.subject)]
        return [*first, *self.figure_headings, *(Heading(name, name, "kept") for name in self.kept)]

    @property
    def terms(self) -> dict[str, str]:
        flags = [
            value for name in ("flag", "statistic") if name in self.figures for value in self.figures[name].unique()
        ]
        return _terms_of(self.figure_headings, flags)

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
