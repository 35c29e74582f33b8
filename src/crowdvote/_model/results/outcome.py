"""The labels of one question, or of one unit of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import counted
from crowdvote._engine.crowd import Crowd, Found, PerPart, Statistics
from crowdvote._engine.fitting.classes import ClassFit, fit_classes
from crowdvote._model.annotators.many import ManyClassReference
from crowdvote._model.annotators.reference import ReferenceModel
from crowdvote._model.annotators.table import Assessment, assess, reference_of
from crowdvote._model.results.decision import Decisions
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.gold_design import as_drawn
from crowdvote._votes.kind import kind_named, kind_of
from crowdvote._votes.tables.frames import Columns


def result_columns(decisions: Decisions, classes: Ids, scale: str | None, probabilities: bool) -> Columns:
    columns = kind_named(scale).table(decisions, classes)
    if probabilities:
        columns |= {f"p_{name}": decisions.probabilities[:, place] for place, name in enumerate(classes.text)}
    rows = cast(Coded, columns["item"]).codes
    return columns | {
        f"item_{name}" if name in columns else name: cells.at(rows) for name, cells in decisions.kept.items()
    }


def count_labels(decisions: Decisions, n_classes: int) -> Statistics:
    return decisions.tallies() | {
        "wins": np.bincount(decisions.label + 1, minlength=n_classes + 1)[1:],
        "items": np.array(len(decisions.label)),
        "rated": np.array(0 if decisions.rating is None else np.count_nonzero(~np.isnan(decisions.rating))),
        "unvoted": np.array(np.count_nonzero(decisions.votes == 0)),
        "tied": np.array(np.count_nonzero(decisions.tied)),
        "overruled": np.array(np.count_nonzero(decisions.overruled)),
    }


@dataclass(frozen=True, eq=False)
class Outcome:
    crowd: Crowd
    decided: PerPart[Decisions]
    counts: Statistics  # taken at once, as a cluster may be gone by the time of the summary
    model: Any  # the fitted method, whose class comes later in the order of imports
    method: str
    remarks: Callable[[], list[str]]
    fitted_here: bool  # on this crowd, and not on an earlier one
    costs: CostMatrix | None = None  # if the labels are those of least expected cost
    news: tuple[str, ...] = ()  # what a model that was fitted earlier does not know
    likelier: Callable[[], str | None] | None = None  # finds another kind that the votes look like
    added: tuple[str, ...] = ()  # columns of text that the decisions have after the kept ones

    @property
    def decisions(self) -> Decisions:
        return self.decided.whole()

    @property
    def labels(self) -> Coded | Array:
        return kind_of(self.crowd).answers(self.decisions, self.crowd.classes)

    @property
    def given_costs(self) -> Any:
        """For labelling other votes alike."""
        return None if self.costs is None else self.costs.given

    def columns(self, probabilities: bool) -> Callable[[Decisions], Columns]:
        if probabilities:
            kind_of(self.crowd).require("probabilities")
        return partial(result_columns, classes=self.crowd.classes, scale=self.crowd.scale, probabilities=probabilities)

    def types(self, probabilities: bool) -> dict[str, str]:
        """Of the columns whose type does not come from the input."""
        types = {name: column.dtype for name, column in kind_of(self.crowd).columns.items() if column.dtype}
        return types | {f"p_{name}": "float64" for name in (self.crowd.classes.text if probabilities else ())}

    @property
    def has_gaps(self) -> bool:
        return bool(self.counts["wins"].sum() < self.counts["items"])

    def preview(self, rows: int) -> Columns:
        first, columns = np.arange(min(rows, len(self.decisions.items))), self.columns(False)(self.decisions).items()
        return {
            name: column.at(first).as_text() if isinstance(column, Coded) else column[first] for name, column in columns
        }

    def by_candidate(self) -> tuple[sparse.csr_array, sparse.csr_array] | None:
        """The scores and probabilities of the classes with votes, if those alone decided. Gold plays no part."""
        scorer = (
            None if self.costs is not None else self.model.fitted_.cell_scorer_for(self.crowd, self.model.cell_scorer)
        )
        if scorer is None:
            return None
        parts = self.crowd.in_whole_blocks().each(
            lambda block: (block.items[block.cells.row], block.cells.label, *scorer(block))
        )
        items, labels, scores, probabilities = map(np.concatenate, zip(*parts, strict=True))
        shape = self.crowd.votes.n_items, len(self.crowd.classes)
        return sparse.csr_array((scores, (items, labels)), shape), sparse.csr_array(
            (probabilities, (items, labels)), shape
        )

    @cached_property
    def judged_crowd(self) -> Crowd:
        """Annotators are judged alike after every method, so item priors have no say in that."""
        return self.crowd.without_priors()

    @cached_property
    def reference(self) -> ReferenceModel | ManyClassReference:
        learned, crowd = self.model.fitted_.learned, self.judged_crowd
        if not (self.fitted_here and crowd is self.crowd and isinstance(learned, ClassFit) and learned.converged):
            learned = fit_classes(crowd)
        return reference_of(learned, crowd)

    @cached_property
    def assessment(self) -> Assessment:
        return assess(self.judged_crowd, self.reference)

    @cached_property
    def annotator_columns(self) -> Columns:
        return kind_of(self.crowd).annotator_columns(self)

    def summary_lines(self) -> list[str]:
        counts, gold, reviewed = self.counts, self.crowd.gold_items, self.crowd.reviewed_items
        unvoted = f" {counted(int(counts['unvoted']), 'item')} had no votes." if counts["unvoted"] else ""
        kind, draw = kind_of(self.crowd), self.crowd.gold_draw
        done, scale = kind.done(counts, self.method), self.likelier and self.likelier()
        return [
            *self.crowd.describe(),
            *([f"Gold fixed {counted(gold, 'label')}{as_drawn(draw.design if draw else None)}."] if gold else []),
            *([f"Reviews fixed {counted(reviewed, 'label')}."] if reviewed else []),
            *self.remarks(),
            *self.news,
            *(["Each label is the one with the least expected cost."] if self.costs is not None else []),
            done + unvoted,
            *(
                [f"The labels were taken as unrelated classes. If they are scores, add --scale {scale}."]
                if scale
                else []
            ),
        ]


def in_each_part(outcomes: Sequence[Outcome], function: Callable[..., Found]) -> list[Found]:
    """The function is given the first outcome's part and decisions, then the second's, and so on."""
    first, *others = (one for each in outcomes for one in (each.crowd.per_part(lambda part: part), each.decided))
    return first.each(function, *others)
