"""The labels of every question. A lone question is a job of one, whose name is None and gets no column."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import counted, listed, noted_warnings, quoted
from crowdvote._engine.crowd import Crowd, add_up
from crowdvote._model.annotators.flags import CHANGED, TOO_FEW
from crowdvote._model.results.decision import Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._model.results.stacking import all_names, height, stacked_batches, stacked_tables, text_column
from crowdvote._votes.job import QUESTION, Job, is_on_dask
from crowdvote._votes.kind import Name, Question, as_asked, kind_of
from crowdvote._votes.tables.frames import Columns, TableType, build_table

_MOST_LINES = 12
_OF_MARKS = ("f1", "missed", "invented", "mislabelled", "iou")
_AVERAGED = ("accuracy", "accuracy_low", "accuracy_high", "severity", "seconds", *_OF_MARKS)
_ON_GOLD = ("gold_accuracy", "gold_correlation", "gold_f1")


def _in_common(decisions: Decisions, name: Name, of: Callable[[Decisions], Columns], types: dict[str, str]) -> Columns:
    """One question's columns, with the names and types that the parts of all questions share."""
    columns = dict(of(decisions))
    if types.get("label") == "string":
        columns["label"] = text_column(columns["label"])
    columns |= {lacking: np.full(height(columns), np.nan) for lacking in types.keys() - {QUESTION, *columns}}
    first = {column: columns[column] for column in ("item", "label", *types) if column != QUESTION}
    return stacked_tables({name: first | columns})


@dataclass(frozen=True, eq=False)
class Outcomes:
    units: dict[Name, Outcome]
    model: Any  # the fitted Method or JobModel, whose classes come later in the order of imports
    job: Job | None = None
    warnings: tuple[str, ...] = field(default_factory=noted_warnings)  # given by the call that made the labels

    @classmethod
    def of_one(cls, outcome: Outcome) -> "Outcomes":
        return cls({None: outcome}, outcome.model)

    @property
    def first(self) -> Outcome:
        return next(iter(self.units.values()))

    @property
    def method(self) -> str:
        """As the user chose it. One that needs a scale leaves the other questions to majority vote."""
        return next((outcome for outcome in self.units.values() if outcome.model.needs_scale), self.first).method

    @cached_property
    def asked(self) -> list[Question]:
        return as_asked(self.job, {name: outcome.crowd for name, outcome in self.units.items()})

    def _with_probabilities(self, wanted: bool) -> dict[Name, bool]:
        """A question that has none is refused only if all are like it."""
        able = {name: kind_of(outcome.crowd).can("probabilities") for name, outcome in self.units.items()}
        return {name: wanted and (can or not any(able.values())) for name, can in able.items()}

    def _in_parts(self, probabilities: bool) -> tuple[dict[str, str], dict[Name, Callable[[Decisions], Columns]]]:
        """On Dask: the types of the columns, and what makes each question's."""
        wanted = self._with_probabilities(probabilities)
        each = [outcome.types(wanted[name]) for name, outcome in self.units.items()]
        merged = {column: dtype for types in each for column, dtype in types.items()}
        types = {} if self.job is None else {QUESTION: "string"}
        types |= {column: merged[column] for column in all_names(each)}
        of_votes = (outcome.crowd.classes.values.dtype for outcome in self.units.values())
        if len({declared.get("label", dtype) for declared, dtype in zip(each, of_votes, strict=True)}) > 1:
            types["label"] = "string"
        return types, {
            name: partial(_in_common, name=name, of=outcome.columns(wanted[name]), types=types)
            for name, outcome in self.units.items()
        }

    def _item_columns(self, probabilities: bool) -> dict[Name, Columns]:
        wanted = self._with_probabilities(probabilities)
        return {name: outcome.columns(wanted[name])(outcome.decisions) for name, outcome in self.units.items()}

    def item_batches(self, probabilities: bool) -> Iterator[pl.DataFrame]:
        """The item table, some questions at a time. A selection's has a row for every option and item."""
        for batch in stacked_batches(self._item_columns(probabilities)):
            yield build_table("polars", batch)

    def item_table(self, probabilities: bool) -> Any:
        if self.first.decided.is_here:
            return build_table(self.first.crowd.table_type, stacked_tables(self._item_columns(probabilities)))
        types, columns = self._in_parts(probabilities)
        has_gaps = any(outcome.has_gaps for outcome in self.units.values())
        parts = [
            outcome.decided.table(columns[name], types, has_gaps, outcome.added) for name, outcome in self.units.items()
        ]
        return self.first.decided.joined(parts)

    def write_items(self, draft: Path, output: str, probabilities: bool) -> None:
        """On Dask: each question adds its parts to the folder."""
        for name, columns in self._in_parts(probabilities)[1].items():
            self.units[name].decided.write(columns, draft, output)

    @cached_property
    def _annotator_columns(self) -> Columns:
        if self.job is None:
            return self.first.annotator_columns
        tables = {}
        for name, outcome in self.units.items():
            tables[name] = outcome.annotator_columns
            outcome.crowd.release()
        return _job_annotator_columns(tables, self.asked)

    def annotator_table(self, table_type: TableType | None = None) -> Any:
        return build_table(table_type or self.first.crowd.table_type, self._annotator_columns)

    def preview(self, rows: int) -> Columns:
        return stacked_tables({next(iter(self.units)): self.first.preview(rows)})

    def _line(self, question: Question) -> str:
        outcomes = [self.units[name] for name in question.units]
        items = max(int(outcome.counts["items"]) for outcome in outcomes)
        facts = [counted(items, "item"), question.kind.size(outcomes)]
        if gold := max(outcome.crowd.gold_items for outcome in outcomes):
            facts.append(f"{gold:,} with gold")
        if reviewed := outcomes[0].crowd.reviewed_items:
            facts.append(f"{reviewed:,} reviewed")
        facts += question.kind.remarks(add_up(outcome.counts for outcome in outcomes))
        if any(outcome.costs is not None for outcome in outcomes):
            facts.append("by least expected cost")
        return f"  {quoted(question.title)}: {', '.join(facts)}."

    def summary_lines(self) -> list[str]:
        """A lone question is told in full, and each of several in a line."""
        if self.job is None:
            return self.first.summary_lines()
        lines = reading_lines(self.job, {name: outcome.crowd for name, outcome in self.units.items()})
        lines.append(f"Labelled {counted(len(self.units), 'question')} with {self.method}:")
        lines += map(self._line, self.asked[:_MOST_LINES])
        if len(self.asked) > _MOST_LINES:
            lines.append(f"  And {len(self.asked) - _MOST_LINES:,} more.")
        lines += list(dict.fromkeys(line for outcome in self.units.values() for line in outcome.news))[:_MOST_LINES]
        if scales := {name: scale for name, one in self.units.items() if one.likelier and (scale := one.likelier())}:
            lines.append(
                f"The labels of {listed(scales, 5)} were taken as unrelated classes. "
                f"If they are scores, add --scale {min(scales.values())}."
            )
        return lines


def reading_lines(votes: Any, crowds: Mapping[Name, Crowd]) -> list[str]:
    """What was read and dropped. On Dask only each question's crowd knows."""
    if not isinstance(votes, Job):
        return crowds[None].describe()
    if not is_on_dask(votes):
        return votes.reading_lines()
    lines = [f"{quoted(name)}: {' '.join(crowd.describe())}" for name, crowd in crowds.items()][:_MOST_LINES]
    return [*lines, *votes.notes, *votes.left_out_lines()]


def _weighted_mean(name: str, weight: pl.Expr) -> pl.Expr:
    return ((pl.col(name) * weight).sum() / (pl.col(name).is_not_null() * weight).sum()).alias(name)


def _overall(each: Columns, weights: Mapping[Name, float]) -> Columns:
    """Averaging the intervals' ends is right even if an annotator errs on all of an item's questions at once."""
    table = pl.DataFrame(
        {
            name: column.to_text() if isinstance(column, Coded) else column
            for name, column in each.items()
            if name[:7] != "recall_"
        },
        nan_to_null=True,
    ).with_row_index("row")
    share = pl.col(QUESTION).replace_strict(dict(weights), return_dtype=pl.Float64)
    figures = [pl.col("row").first(), pl.col("votes").sum()]
    figures += [_weighted_mean(name, pl.col("votes") * share) for name in _AVERAGED if name in table]
    if "gold_accuracy" in table or "gold_f1" in table:
        figures += [pl.col(name).sum() for name in ("gold_votes", "marks") if name in table]
    figures += [_weighted_mean(name, pl.col("gold_votes") * share) for name in _ON_GOLD if name in table]
    if "flag" in table:
        is_judged = pl.col("flag").ne_missing(TOO_FEW)
        flagged = (share * (pl.col("flag").is_not_null() & is_judged)).sum() / (share * is_judged).sum()
        commonest = pl.col("flag").filter(is_judged).drop_nulls().mode().sort().first()
        figures.append(
            pl.when(~is_judged.any()).then(pl.lit(TOO_FEW)).when(flagged > 0.499).then(commonest).alias("flag")
        )
    if "changed_at" in table:
        has_changed = pl.col("changed_at").is_not_null()
        is_shown = (figures[-1] == CHANGED) | ((share * has_changed).sum() > 0.499 * (share * is_judged).sum())
        moments = pl.col("changed_at").drop_nulls().sort()
        change = [moments.slice(moments.len() // 2, 1).first()]
        change += [_weighted_mean(name, pl.col("votes") * share) for name in ("accuracy_before", "accuracy_after")]
        figures += [pl.when(is_shown).then(figure) for figure in change]
    table = table.group_by("annotator", maintain_order=True).agg(figures)
    table = table[Ids(table["annotator"]).natural_order()]
    everyone = each["annotator"]
    assert isinstance(everyone, Coded)
    columns: dict[str, Coded | Array] = {"annotator": everyone.at(table["row"].to_numpy())}
    for column in table.drop("annotator", "row"):
        columns[column.name] = encode(column) if column.dtype == pl.String else np.asarray(column.to_numpy())
    return columns


def _job_annotator_columns(tables: dict[Name, Columns], asked: list[Question]) -> Columns:
    """The rows for all questions come first, and name none. A question's units together count as one."""
    weights = {name: 1 / len(question.units) for question in asked for name in question.units}
    each = stacked_tables(tables)
    both = stacked_tables({None: _overall(each, weights)} | tables)
    return {name: both[name] for name in each}
