"""The estimates of one question or of a job's, from one fit for each, and how they are named and ordered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import groups_of
from crowdvote._analysis.estimating.question import COUNTS, Estimates, GoldDrawn
from crowdvote._core.arrays import Array
from crowdvote._core.errors import quietly, warn
from crowdvote._engine.choice import Evidence
from crowdvote._jobs.model import label_votes
from crowdvote._methods import make_method
from crowdvote._model.results.consensus import outcomes_of
from crowdvote._model.results.stacking import stacked_tables
from crowdvote._votes.families import as_families
from crowdvote._votes.gold import without_answers
from crowdvote._votes.job import Job, questions_of
from crowdvote._votes.tables.frames import Columns, TableType, build_table
from crowdvote._votes.votes import Votes


def _unanswered(loaded: Votes | Job) -> Votes | Job:
    if isinstance(loaded, Job):
        return replace(loaded, questions={name: without_answers(votes) for name, votes in loaded.items()})
    return without_answers(loaded)


def predict(loaded: Votes | Job, families: Any = None, seed: int = 0) -> dict[str | None, Predictions]:
    method, blind, questions = make_method("auto", seed=seed), _unanswered(loaded), questions_of(loaded)
    if (families := as_families(families)) is not None:
        families = families.checked_once(votes.annotator.ids for votes in questions.values())
    with quietly():  # the gold makes up for whatever the fit would warn of
        outcomes = outcomes_of(label_votes(method, blind, Evidence(families=families))).units
    return {name: Predictions.of(votes, outcomes[name].decisions) for name, votes in questions.items()}


def _as_table(tables: Mapping[str | None, Columns], table_type: TableType) -> Any:
    columns = dict(stacked_tables(tables))
    counts = [name for name in COUNTS if name in columns]
    if table_type == "pandas":
        return build_table(table_type, columns).astype(dict.fromkeys(counts, "Int64"))
    whole = {name: pl.Series(np.asarray(columns[name]), nan_to_null=True).cast(pl.Int64) for name in counts}
    return build_table(table_type, columns | whole)


@dataclass(frozen=True)
class Study:
    questions: dict[str | None, Estimates]  # None names the question of votes that have only one
    table_type: TableType

    @classmethod
    def of(
        cls,
        loaded: Votes | Job,
        reviewed: Mapping[str | None, Array | None],
        by: Sequence[str],
        families: Any,
        gold_drawn: GoldDrawn | None,
        seed: int,
    ) -> "Study":
        """`reviewed` marks each question's reviewed items, even those that are gold too."""
        asked = questions_of(loaded)
        groups = {name: groups_of(votes, by) for name, votes in asked.items()}
        predictions, questions = predict(loaded, families, seed), {}
        for name, votes in asked.items():
            answers = Answers.of(votes, reviewed.get(name))
            classes = votes.label.ids if predictions[name].are_shares else None
            questions[name] = Estimates(predictions[name], answers, groups[name], classes, gold_drawn)
        if any(estimates.is_order_unknown for estimates in questions.values()):
            warn(
                "The intervals allow for gold that was drawn either before or after the reviews were chosen. "
                "Say which with --gold-drawn for narrower ones."
            )
        return cls(questions, next(iter(asked.values())).kind)

    def table(self, width: float | None = None, table_type: TableType | None = None) -> Any:
        return _as_table(
            {name: estimates.table(width) for name, estimates in self.questions.items()}, table_type or self.table_type
        )

    def differences(self, table_type: TableType | None = None) -> Any:
        return _as_table(
            {name: estimates.differences() for name, estimates in self.questions.items()}, table_type or self.table_type
        )


def group_titles(estimates: Estimates) -> list[str]:
    columns = (cells.to_text().fill_null("(empty)") for cells in estimates.names.values())
    return [", ".join(cells) for cells in zip(*columns, strict=True)]


def highest_first(values: Array) -> list[int]:
    return [int(place) for place in np.argsort(-values, kind="stable")]


def shown_targets(estimates: Estimates) -> list[int]:
    """Groups are compared on one of two classes. The later is taken, as in fail and pass, no and yes, or 0 and 1."""
    targets = estimates.ours.estimate.shape[1]
    return [1] if targets == 2 and estimates.names else list(range(targets))
