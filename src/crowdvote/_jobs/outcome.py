"""A job's labels as the rest of the package sees them. `JobConsensus` is the users' view of this."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crowdvote._coding.ids import Coded
from crowdvote._core.errors import counted, listed, quoted
from crowdvote._jobs.annotators import job_annotator_columns
from crowdvote._jobs.stacking import all_names, constant, height, stacked_tables, text_column
from crowdvote._results.decision import Decisions
from crowdvote._results.outcome import Outcome
from crowdvote._tables.frames import Columns, Kind, build_table
from crowdvote._votes.job import QUESTION, Job, by_title
from crowdvote._votes.scale import likely_scale

_MOST_LINES = 12


@dataclass(frozen=True)
class _AsInTheJob:
    """One question's columns, with the names and types that the parts of all questions share."""

    question: str
    own: Callable[[Decisions], Columns]
    types: dict[str, str]

    def __call__(self, decisions: Decisions) -> Columns:
        own = dict(self.own(decisions))
        size = height(own)
        if self.types.get("label") == "string":
            own["label"] = text_column(own["label"])
        first = {QUESTION: constant(self.question, size), "item": own.pop("item"), "label": own.pop("label")}
        shared = {name: own.pop(name, np.full(size, np.nan)) for name in self.types if name not in first}
        return first | shared | own


@dataclass(frozen=True, eq=False)
class JobOutcome:
    job: Job
    outcomes: dict[str, Outcome]
    model: Any  # the fitted JobModel, whose class comes later in the order of imports

    @property
    def _first(self) -> Outcome:
        return next(iter(self.outcomes.values()))

    @property
    def kind(self) -> Kind:
        return self._first.crowd.table_type

    @property
    def method(self) -> str:
        return self._first.method

    def _columns(self, probabilities: bool) -> dict[str, Callable[[Decisions], Columns]]:
        has_classes = {name: own.crowd.scale != "interval" for name, own in self.outcomes.items()}
        asked = {name: probabilities and (has or not any(has_classes.values())) for name, has in has_classes.items()}
        return {name: own.columns(asked[name]) for name, own in self.outcomes.items()}

    def _in_parts(self, probabilities: bool) -> list[tuple[Outcome, _AsInTheJob]]:
        own_types = [own.types(probabilities and own.crowd.scale != "interval") for own in self.outcomes.values()]
        merged = {name: dtype for own in own_types for name, dtype in own.items()}
        types = {QUESTION: "string"} | {name: merged[name] for name in all_names(own_types)}
        kinds = {own.crowd.scale == "interval" or own.crowd.classes.values.dtype for own in self.outcomes.values()}
        types |= {"label": "string"} if len(kinds) > 1 else {}
        columns = self._columns(probabilities)
        return [(own, _AsInTheJob(name, columns[name], types)) for name, own in self.outcomes.items()]

    def item_columns(self, probabilities: bool) -> Columns:
        columns = self._columns(probabilities)
        return stacked_tables({name: columns[name](own.decisions) for name, own in self.outcomes.items()}, QUESTION)

    def item_table(self, probabilities: bool) -> Any:
        if self._first.decided.is_here:
            return build_table(self.kind, self.item_columns(probabilities))
        has_gaps = any(own.has_gaps for own in self.outcomes.values())
        parts = [own.decided.table(columns, columns.types, has_gaps) for own, columns in self._in_parts(probabilities)]
        return self._first.decided.joined(parts)

    def write_items(self, draft: Path, name: str, probabilities: bool) -> None:
        """On Dask: each question adds its parts to the folder."""
        for own, columns in self._in_parts(probabilities):
            own.decided.write(columns, draft, name)

    @cached_property
    def annotator_columns(self) -> Columns:
        tables = {name: own.annotator_columns for name, own in self.outcomes.items()}
        return job_annotator_columns(tables, self.job.selections)

    def annotator_table(self, kind: Kind | None = None) -> Any:
        return build_table(kind or self.kind, self.annotator_columns)

    def preview(self, rows: int) -> Columns:
        name, first = next(iter(self.outcomes.items()))
        own = first.preview(rows)
        question: dict[str, Coded] = {QUESTION: constant(name, height(own))}
        return {**question, **own}

    def _line(self, title: str, names: tuple[str, ...]) -> str:
        outcomes = [self.outcomes[name] for name in names]
        first, is_selection = outcomes[0].crowd, title in self.job.selections
        items, gold = (
            max(values)
            for values in zip(*((own.counts["items"], own.crowd.gold_items) for own in outcomes), strict=True)
        )
        tied, overruled = (sum(int(own.counts[key]) for own in outcomes) for key in ("tied", "overruled"))
        kind = counted(len(names), "option") if is_selection else counted(len(first.classes), "class")
        facts = [counted(int(items), "item"), f"{first.scale} scale" if first.scale else kind]
        facts += [f"{gold:,} with gold"] * bool(gold)
        facts += [f"{first.reviewed_items:,} reviewed"] * bool(first.reviewed_items)
        facts += [f"{tied:,} tied", f"{overruled:,} different from majority vote"] * (first.scale != "interval")
        facts += ["by least expected cost"] * any(own.costs is not None for own in outcomes)
        return f"  {quoted(title)}: {', '.join(facts)}."

    def _reading_lines(self) -> list[str]:
        if self._first.decided.is_here:
            return self.job.reading_lines()
        lines = [f"{quoted(name)}: {' '.join(own.crowd.describe())}" for name, own in self.outcomes.items()]
        return [*lines[:_MOST_LINES], *self.job.notes, *self.job.left_out_lines()]

    def summary_lines(self) -> list[str]:
        titles = list(by_title(self.job).items())
        lines = [*self._reading_lines(), f"Labelled {counted(len(self.outcomes), 'question')} with {self.method}:"]
        lines += [self._line(title, names) for title, names in titles[:_MOST_LINES]]
        lines += [f"  And {len(titles) - _MOST_LINES:,} more."] * (len(titles) > _MOST_LINES)
        plain = {name: own.crowd for name, own in self.outcomes.items() if not own.crowd.scale}
        if scales := {name: scale for name, crowd in plain.items() if (scale := likely_scale(crowd.classes))}:
            lines.append(
                f"The labels of {listed(scales, 5)} were taken as unrelated classes. "
                f"If they are scores, add --scale {min(scales.values())}."
            )
        return lines
