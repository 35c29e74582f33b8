"""A crowd's labels as the rest of the package sees them. `Consensus` is the users' view of this."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from crowdvote._annotators.judge import Judge
from crowdvote._annotators.many import ManyJudge
from crowdvote._annotators.table import annotator_columns, interval_columns, judge_of
from crowdvote._coding.ids import Coded, Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import counted, listed, warn
from crowdvote._engine.crowd import Crowd, PerPart, Statistics
from crowdvote._fitting.classes import ClassFit, fit_classes
from crowdvote._fitting.signs import are_more_than_slips
from crowdvote._results.decision import Decisions
from crowdvote._results.rating import RATING_COLUMNS, refuse_classes
from crowdvote._tables.frames import Columns, Kind, build_table
from crowdvote._votes.scale import Scale, likely_scale


def result_columns(decisions: Decisions, classes: Ids, scale: Scale | None, probabilities: bool = False) -> Columns:
    """On an interval scale the label is the rating itself."""
    ratings = {} if decisions.ratings is None else dict(zip(RATING_COLUMNS, decisions.ratings, strict=True))
    columns: dict[str, Coded | Array] = {
        "item": Coded(decisions.items, np.arange(len(decisions.items), dtype=np.int32)),
        "label": ratings["rating"] if scale == "interval" else Coded(classes, decisions.label),
        "confidence": decisions.confidence,
        "votes": decisions.votes,
        "tied": decisions.tied,
        **ratings,
    }
    if probabilities:
        columns |= {f"p_{name}": decisions.probabilities[:, place] for place, name in enumerate(classes.text)}
    return columns | {f"item_{name}" if name in columns else name: cells for name, cells in decisions.kept.items()}


def _count(decisions: Decisions, n_classes: int) -> Statistics:
    return {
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
    model: Any  # the fitted method, whose class comes later in the order of imports
    method: str
    remarks: list[str]
    fitted_here: bool  # on this crowd, and not on an earlier one
    costs: Array | None = None  # true class x label, if the labels are those of least expected cost

    @property
    def decisions(self) -> Decisions:
        return self.decided.whole()

    @cached_property
    def counts(self) -> Statistics:
        return self.decided.total(partial(_count, n_classes=len(self.crowd.classes)))

    def columns(self, probabilities: bool) -> Callable[[Decisions], Columns]:
        if probabilities and self.crowd.scale == "interval":
            refuse_classes()
        return partial(result_columns, classes=self.crowd.classes, scale=self.crowd.scale, probabilities=probabilities)

    def types(self, probabilities: bool) -> dict[str, str]:
        """Of the columns whose type does not come from the input."""
        types = {"label": "float64"} if self.crowd.scale == "interval" else {}
        types |= {"confidence": "float64", "votes": "int64", "tied": "bool"}
        types |= dict.fromkeys(RATING_COLUMNS if self.crowd.scale else (), "float64")
        return types | {f"p_{name}": "float64" for name in (self.crowd.classes.text if probabilities else ())}

    @property
    def has_gaps(self) -> bool:
        return bool(self.counts["wins"].sum() < self.counts["items"])

    def item_table(self, probabilities: bool) -> Any:
        return self.decided.table(self.columns(probabilities), self.types(probabilities), self.has_gaps)

    def preview(self, rows: int) -> Columns:
        first, columns = np.arange(min(rows, len(self.decisions.items))), self.columns(False)(self.decisions).items()
        return {name: own.at(first).as_text() if isinstance(own, Coded) else own[first] for name, own in columns}

    def write_items(self, draft: Path, name: str, probabilities: bool) -> None:
        self.decided.write(self.columns(probabilities), draft, name)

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
    def judge(self) -> Judge | ManyJudge:
        learned, crowd = self.model.fitted_.learned, self.judged_crowd
        if not (self.fitted_here and crowd is self.crowd and isinstance(learned, ClassFit) and learned.converged):
            learned = fit_classes(crowd)
        return judge_of(learned, crowd)

    @cached_property
    def annotator_columns(self) -> Columns:
        crowd = self.judged_crowd
        return interval_columns(crowd) if crowd.scale == "interval" else annotator_columns(crowd, self.judge)

    def annotator_table(self, kind: Kind | None = None) -> Any:
        return build_table(kind or self.crowd.kind, self.annotator_columns)

    def warn_of_lost_classes(self) -> None:
        winless = np.intersect1d(self.crowd.pairs.label, np.flatnonzero(self.counts["wins"] == 0))
        if not len(winless) or self.crowd.scale or self.costs is not None:  # those may rightly shun a class
            return
        lost, is_real = self.crowd.classes.text.gather(winless), are_more_than_slips(self.crowd, winless)
        cause = "Those votes are few or scattered, as slips and very rare classes' are."
        if is_real.any():
            which = "That" if is_real.all() else f"For {listed(lost.filter(is_real))} that"
            cause = f"{which} is the usual symptom of a biased crowd; compare the mrd method or the balanced goal."
        warn(f"{counted(len(lost), 'class')} received votes but won no item: {listed(lost)}. {cause}")

    def summary_lines(self) -> list[str]:
        counts, gold, reviewed = self.counts, self.crowd.gold_items, self.crowd.reviewed_items
        unvoted = f" {counted(int(counts['unvoted']), 'item')} had no votes." if counts["unvoted"] else ""
        done = (
            f"Rated {counted(int(counts['rated']), 'item')} with {self.method}."
            if self.crowd.scale == "interval"
            else f"Labelled {counted(int(counts['wins'].sum()), 'item')} with {self.method}: {int(counts['tied']):,} "
            f"tied, {int(counts['overruled']):,} different from majority vote."
        )
        scale = None if self.crowd.scale else likely_scale(self.crowd.classes)
        return [
            *self.crowd.describe(),
            *([f"Gold fixed {counted(gold, 'label')}."] if gold else []),
            *([f"Reviews fixed {counted(reviewed, 'label')}."] if reviewed else []),
            *self.remarks,
            *(["Each label is the one with the least expected cost."] if self.costs is not None else []),
            done + unvoted,
            *(
                [f"The labels were taken as unrelated classes. If they are scores, add --scale {scale}."]
                if scale
                else []
            ),
        ]
