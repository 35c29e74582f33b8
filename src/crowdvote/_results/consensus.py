"""The result of every method."""

import html
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdvote._coding.ids import Coded, Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import counted, listed, warn
from crowdvote._engine.crowd import Crowd, LocalCrowd
from crowdvote._results.decision import Decisions
from crowdvote._tables.frames import Columns, Kind, build_table
from crowdvote._votes.votes import describe_dropped

if TYPE_CHECKING:
    from crowdvote._annotators.judge import Judge


def item_columns(items: Ids, classes: Ids, decisions: Decisions, *, probabilities: bool = False) -> Columns:
    columns: dict[str, Coded | Array] = {
        "item": Coded(items, np.arange(len(items), dtype=np.int32)),
        "label": Coded(classes, decisions.label),
        "confidence": decisions.confidence,
        "votes": decisions.votes,
        "tied": decisions.tied,
    }
    if probabilities:
        columns |= {f"p_{name}": decisions.probabilities[:, place] for place, name in enumerate(classes.text)}
    return columns


def count_outcomes(decisions: Decisions, n_classes: int) -> dict[str, Array]:
    return {
        "wins": np.bincount(decisions.label + 1, minlength=n_classes + 1)[1:],
        "items": np.array(len(decisions.label)),
        "unvoted": np.array(np.count_nonzero(decisions.votes == 0)),
        "tied": np.array(np.count_nonzero(decisions.tied)),
        "overruled": np.array(np.count_nonzero(decisions.overruled)),
    }


def describe_outcomes(outcomes: dict[str, Array], method: str) -> str:
    unvoted = f" {counted(int(outcomes['unvoted']), 'item')} had no votes." if outcomes["unvoted"] else ""
    return (
        f"Labelled {counted(int(outcomes['wins'].sum()), 'item')} with {method}: {int(outcomes['tied']):,} "
        f"tied, {int(outcomes['overruled']):,} different from majority vote.{unvoted}"
    )


def describe_reading(what: str, dropped: dict[str, int], notes: tuple[str, ...]) -> list[str]:
    return [f"Read {what}{describe_dropped(dropped, '; ') or '; dropped nothing'}.", *notes]


def warn_of_lost_classes(classes: Ids, voted: Array, wins: Array) -> None:
    if len(lost := classes.text.gather(np.intersect1d(voted, np.flatnonzero(wins == 0)))):
        warn(
            f"{counted(len(lost), 'class')} received votes but won no item: {listed(lost)}. "
            "That is the usual symptom of a biased crowd; compare the mrd method or the balanced goal."
        )


class Consensus:
    """One label per item.

    `scores` and `probabilities` have a row per row of `items` and a column per entry of `classes`.
    """

    def __init__(self, crowd: LocalCrowd, decisions: Decisions, method: str, remarks: list[str]) -> None:
        self.votes = crowd.votes
        self.method = method
        self._decisions, self._remarks = decisions, remarks
        # Annotators are judged alike after every method, so item priors have no say in that.
        self._local_crowd = LocalCrowd(crowd.votes) if crowd.has_priors else crowd
        self._crowd: Crowd = self._local_crowd

    @cached_property
    def items(self) -> Any:
        """item, label, confidence (the label's probability), votes and tied, in the user's kind of table."""
        return self.to_table()

    def to_table(self, *, probabilities: bool = False) -> Any:
        """`items`, and if asked a p_<class> column per class."""
        ids, classes = self.votes.item.ids, self.votes.label.ids
        return build_table(self.votes.kind, item_columns(ids, classes, self._decisions, probabilities=probabilities))

    @cached_property
    def annotators(self) -> Any:
        """A row per annotator, judged against gold and the others' consensus. It is the same for every method."""
        return self._annotator_table()

    def _annotator_table(self, kind: Kind | None = None) -> Any:
        return build_table(kind or self.votes.kind, self._annotator_columns)

    @cached_property
    def _judge(self) -> "Judge":
        from crowdvote._annotators.judge import Judge  # a method, and methods return this class

        return Judge.of(self._crowd)

    @cached_property
    def _annotator_columns(self) -> Columns:
        from crowdvote._annotators.table import annotator_columns

        return annotator_columns(self._crowd, self._judge)

    @property
    def classes(self) -> list[Any]:
        return self.votes.classes

    @property
    def scores(self) -> Array:
        """What the method maximises."""
        return self._decisions.scores

    @property
    def probabilities(self) -> Array:
        """Rows sum to 1. For the voting rules they are only shares of the (weighted) votes."""
        return self._decisions.probabilities

    def summary(self) -> str:
        """What was read and dropped, and how many labels are tied or differ from majority vote."""
        return "\n".join(self._summary_lines())

    def _summary_lines(self) -> list[str]:
        votes = self.votes
        lines = describe_reading(votes.describe(), votes.dropped, votes.notes)
        if votes.gold is not None:
            lines.append(f"Gold fixed {counted(int(np.count_nonzero(votes.gold >= 0)), 'label')}.")
        return [
            *lines,
            *self._remarks,
            describe_outcomes(count_outcomes(self._decisions, votes.n_classes), self.method),
        ]

    def __repr__(self) -> str:
        return self.summary()

    def _preview(self) -> str:
        rows = np.arange(min(5, self.votes.n_items))
        columns = item_columns(self.votes.item.ids, self.votes.label.ids, self._decisions).items()
        first = {
            name: column.at(rows).as_text() if isinstance(column, Coded) else column[rows] for name, column in columns
        }
        return str(build_table("polars", first)._repr_html_())

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, self._summary_lines()))
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{self._preview()}</div>'
