"""Spans and boxes. A vote is all that one annotator marked on one item, and a result has a row per merged mark."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from crowdvote._agreement.patterns import Distance, mismatches
from crowdvote._agreement.statistic import Statistic
from crowdvote._agreement.study import Study
from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._engine.crowd import Crowd, Part, Statistics
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._kinds.display import Display, Picture
from crowdvote._kinds.kind import CLASSES_AND_NUMBERS, Answers, Column, Contest, Kind, refusals
from crowdvote._kinds.marks import annotators, cells, pictures, scoring
from crowdvote._kinds.marks.arrays import Marks
from crowdvote._kinds.marks.merging import Learned, Merged, learn, merge
from crowdvote._kinds.marks.reading import Marked, marked, table_of, with_answers
from crowdvote._model.algorithm import Algorithm
from crowdvote._model.results.decision import Decider, Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.cleaning import LabelColumn
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.markers import warn_of_near_twins
from crowdvote._votes.scale import numbers_in
from crowdvote._votes.subsets import known_items, votes_per_item
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.tables.parts import PART
from crowdvote._votes.votes import Votes


@dataclass(frozen=True, kw_only=True)
class MarkDecisions(Decisions):
    merged: Merged  # every cluster, kept or not. An item with gold or a review has those marks instead.
    labels: Ids
    rows: Columns  # of the result

    def tallies(self) -> Statistics:
        merged = self.merged
        return {
            "marks": np.array(np.count_nonzero(merged.kept)),
            "disputed": np.array(len(np.unique(merged.item[merged.disputed]))),
            "unmarked": np.array(len(np.setdiff1d(np.flatnonzero(self.votes), merged.item[merged.kept]))),
        }


def _with_known(merged: Merged, found: Marked) -> Merged:
    """The marks of gold and reviews, in place of the crowd's. Their votes are those for just the same mark."""
    if (known := found.known) is None:
        return merged

    def keys(marks: Marks) -> pl.DataFrame:
        return pl.DataFrame(np.column_stack([marks.item[marks.vote], marks.edges, marks.label]), orient="row")

    right, given = keys(known), keys(found.marks.of_votes(np.isin(found.marks.item, known.item)))
    votes = right.join(given.group_by(given.columns).len(), right.columns, "left", maintain_order="left")["len"]
    sure = np.ones(len(known.vote), bool)
    fixed = Merged(
        item=known.item[known.vote], edges=known.edges, label=known.label, confidence=sure * 1.0,
        votes=votes.fill_null(0).to_numpy(), kept=sure, disputed=~sure,
    )  # fmt: skip
    stays = ~np.isin(merged.item, known.item)
    both = {name: np.concatenate([getattr(merged, name)[stays], values]) for name, values in vars(fixed).items()}
    order = np.argsort(both["item"], kind="stable")
    return Merged(**{name: values[order] for name, values in both.items()})


def _columns(*edges: str) -> dict[str, Column]:
    types = {"item": None, **dict.fromkeys(edges), "label": None, "confidence": "float64", "votes": "int64"}
    return {name: Column(dtype, partial(_column, name)) for name, dtype in types.items()}


def _column(name: str, decisions: MarkDecisions, classes: Ids) -> Any:
    return decisions.rows[name]


class Marking(Kind):
    has_classes = False
    is_free_form = True
    baseline = "auto"
    if_unanswered = "taken to have no marks"
    _way: ClassVar[str]  # of matching marks, by which an item counts as disputed
    example: ClassVar[str]
    _rule: ClassVar[str]  # that a reversed mark breaks

    # Reading

    def part_columns(self, names: Sequence[str]) -> dict[str, str]:
        found = cells.named(names, self.edges)
        return found if len(found) == len(self.edges) else {}

    def parts(self, rows: pl.DataFrame, are_numbers: bool) -> pl.Series:
        return cells.parts_of(rows, self.edges, are_numbers)

    def is_unreadable(self, labels: Ids) -> Array:
        marks, is_unread = cells.parsed(labels, self.edges)
        return is_unread | np.isin(np.arange(len(labels)), marks.filter(self._is_reversed())["cell"].to_numpy())

    def recognises(self, labels: pl.Series) -> bool:
        return cells.are_marks(labels, self.edges)

    def why_unreadable(self, label: str) -> str:
        marks, _ = cells.parsed(Ids.of([label]), self.edges)
        if len(wrong := marks.filter(self._is_reversed())):
            where = ", ".join(f"{name} {wrong[name][0]:.15g}" for name in self.edges)
            return f"a mark with {where}. {self._rule} Correct it."
        shown = quoted(label.removeprefix(PART))
        if re.search(r"""(?i)["'](rotation|angle)["']\s*:\s*"?-?[0.]*[1-9]""", label):
            return f"a rotated box, {shown}. Only upright boxes can be merged: correct it, or remove it."
        if label.startswith(PART):
            return f"the mark {shown}. Give a number for each of {listed(self.edges)}, or leave them all empty."
        return (
            f"the label {shown}, which is not a list of marks such as {self.example}. Give that, or a row per mark "
            f"with numbers in the columns {listed(self.edges)}. Name a marker of no answer with --missing."
        )

    @abstractmethod
    def _is_reversed(self) -> pl.Expr: ...

    def _labels_in(self, lists: Ids) -> pl.Series:
        return cells.parsed(lists, self.edges)[0]["label"].unique().sort()

    def _respelled(self, labels: Ids) -> pl.Series:
        return cells.written(cells.parsed(labels, self.edges)[0], self.edges, len(labels))

    def parse(self, cells: Coded, column: LabelColumn) -> Coded:
        used = cells.only_used()
        text = self._respelled(used.ids)
        warn_of_near_twins(self._labels_in(used.ids).drop_nulls(), "counted as different labels")
        distinct = Ids(text.unique().sort())
        return used.recoded(distinct, distinct.find(text))

    def with_gold(self, space: LabelSpace, labels: pl.Series, source: str) -> pl.Series:
        if len(wrong := labels.filter(self.is_unreadable(given := Ids(labels)))):
            raise InputError(f"{source}: it has {self.why_unreadable(wrong[0])}", code="unknown-label")
        theirs, ours = self._labels_in(given), self._labels_in(space.classes)
        if len(ours) and len(unseen := theirs.filter(~theirs.is_in(ours.implode(), nulls_equal=True))):
            what = f"has the label {listed(unseen.drop_nulls())}" if unseen.count() else "is without a label"
            warn(f"{source}: no annotator's mark {what}, as some here do. Check the spelling and the columns.")
        return pl.concat([space.classes.text, self._respelled(given)]).unique(maintain_order=True)

    def place(self, space: LabelSpace, labels: pl.Series) -> Answers:
        given = Ids(labels.fill_null(""))
        return Answers(np.where(self.is_unreadable(given), MISSING, space.classes.find(self._respelled(given))))

    def marked(self, votes: Votes) -> Marked:
        """The votes' marks, and those of any gold and reviews."""
        return marked(votes, self.edges)

    # Merging

    def objection_to(self, method: type[Algorithm]) -> str | None:
        return None if method.takes_any_kind else f"cannot merge {self.size([])}. Use auto."

    def fit(self, crowd: Crowd, method: Any) -> Learned:
        if method.goal != "accuracy":
            self.require("goal")
        found = self.marked(crowd.votes)
        return learn(found.marks, found.known)

    def restore(self, method: Algorithm, variant: str | None, arrays: Mapping[str, Array]) -> Parameters:
        return Learned.from_arrays(arrays)

    def check_fitted(self, method: Algorithm) -> None:
        one = Marks(np.zeros(1, int), np.ones((1, len(self.edges))), *np.zeros((3, 1), int))
        merge(one, self._aligned(method, np.array([MISSING])))

    def _aligned(self, method: Algorithm, who: Array) -> Learned:
        learned = method.fitted_.learned.aligned({"annotator": who})
        assert isinstance(learned, Learned)
        return learned

    def decider(self, method: Algorithm, crowd: Crowd, costs: CostMatrix | None) -> Decider:
        if method.ties == "abstain":
            self.require("abstain")
        return partial(
            self._decide, crowd.votes, self._aligned(method, method.fitted_.annotators.find(crowd.annotators.text))
        )

    def _decide(self, votes: Votes, learned: Learned, part: Part) -> MarkDecisions:
        found, n = self.marked(votes), votes.n_items
        merged, seen = _with_known(merge(found.marks, learned), found), votes_per_item(votes)
        kept = np.flatnonzero(merged.kept)
        item, rows = table_of(
            merged.item[kept], n, merged.edges[kept], Coded(found.labels, merged.label[kept]), self.edges
        )
        # An item without marks is right if every mark that was left out is wrong.
        nothing = np.ones(n)
        np.multiply.at(nothing, merged.item[~merged.kept], 1 - merged.confidence[~merged.kept])
        nothing[(seen == 0) & ~known_items(votes)] = np.nan
        silent = np.bincount(votes.item.codes, np.bincount(found.marks.vote, minlength=len(votes)) == 0, n)
        confidence, backers, is_mark = nothing[item], silent[item].astype(np.int64), rows[self.edges[0]].codes >= 0
        confidence[is_mark], backers[is_mark] = merged.confidence[kept], merged.votes[kept]
        plain = replace(Decisions.without_votes(part, lambda _: np.empty((n, 0))), votes=seen)
        columns: Columns = {"item": Coded(part.items, item), **rows, "confidence": confidence, "votes": backers}
        return MarkDecisions(**vars(plain), merged=merged, labels=found.labels, rows=columns)

    # Describing

    def cells_of(self, decisions: Decisions, chosen: Array) -> Coded:
        """Per item: a list of the `chosen` among the decisions' clusters."""
        assert isinstance(decisions, MarkDecisions)
        merged, labels = decisions.merged, decisions.labels
        _, columns = table_of(
            np.arange(chosen.sum()), chosen.sum(), merged.edges[chosen], Coded(labels, merged.label[chosen]), self.edges
        )
        rows = pl.DataFrame({name: column.to_series() for name, column in columns.items()})
        rows = rows.with_columns(
            pl.col("label").cast(pl.String), cell=merged.item[chosen], is_text=labels.values.dtype == pl.String
        )
        return encode(cells.written(rows, self.edges, len(decisions.items)))

    def answers(self, decisions: Decisions, classes: Ids) -> Coded:
        assert isinstance(decisions, MarkDecisions)
        return self.cells_of(decisions, decisions.merged.kept)

    def size(self, outcomes: list[Outcome]) -> str:
        return type(self).__name__.lower()

    def done(self, counts: Statistics, method: str) -> str:
        items = counted(int(counts["items"]), "item")
        return f"Merged the {self.size([])} of {items}: {', '.join(self.remarks(counts))}."

    def remarks(self, counts: Statistics) -> list[str]:
        return [
            f"{int(counts['marks']):,} kept",
            f"{counted(int(counts['disputed']), 'item')} with disputed marks",
            f"{int(counts['unmarked']):,} with nothing marked",
        ]

    def distance(self, votes: Votes) -> Distance:
        return mismatches

    def agreement(self, study: Study) -> list[Statistic]:
        return self.marked(study.votes).pairwise.statistics(study.draws)

    def agreement_by_class(self, study: Study) -> tuple[Ids, Iterable[list[Statistic]]]:
        found = self.marked(study.votes)
        used = np.intersect1d(found.marks.label, found.labels.values.is_not_null().arg_true().to_numpy())
        return found.labels.take(used), (found.pairwise.statistics(study.draws, label) for label in used)

    def contest(self, votes: Votes, cells: Mapping[str, pl.Series], with_plain: bool) -> Contest:
        found = with_answers(votes, self.edges, cells)
        assert found.known is not None
        return scoring.contest(found.known, found.answers, found.marks if with_plain else None)

    def annotator_columns(self, outcome: Outcome) -> Columns:
        decisions, votes = outcome.decisions, outcome.crowd.votes
        assert isinstance(decisions, MarkDecisions)
        merged, kept, items = decisions.merged, decisions.merged.kept, np.arange(votes.n_items)
        result = Marks(merged.item[kept], merged.edges[kept], merged.label[kept], items, items * 0)
        return annotators.columns(outcome.crowd, self.marked(votes).marks, result)

    def findings(self, outcome: Outcome) -> list[str]:
        agreed = self.marked(outcome.crowd.votes).pairwise.finding(self.size([]))
        return [agreed, *([] if outcome.crowd.anonymous else annotators.findings(outcome.annotator_columns))]

    @abstractmethod
    def _pictures(self, answers: Sequence[pictures.Answer], about: Mapping[str, str | None]) -> list[Picture]:
        """`about` is the item's cell in each kept column."""

    def display(self, outcome: Outcome) -> Display:
        votes, decisions = outcome.crowd.votes, outcome.decisions
        assert isinstance(decisions, MarkDecisions)
        found, merged, n = self.marked(votes), decisions.merged, votes.n_items
        marks, names = found.marks, np.array(found.labels.text.fill_null("").to_list(), object)

        def drawn(item: int, chosen: Array) -> list[Picture]:
            parts: list[tuple[Merged | Marks, Array]] = [(merged, merged.kept & (merged.item == item))]
            parts += [(marks, marks.vote == vote) for vote in chosen]
            about = {name: column.at(np.array([item])).to_text()[0] for name, column in votes.kept.items()}
            return self._pictures([(own.edges[at], names[own.label[at]].tolist()) for own, at in parts], about)

        columns: dict[str, Array | pl.Series] = {
            "marks_kept": np.bincount(merged.item[merged.kept], minlength=n),
            "marks_disputed": np.bincount(merged.item[merged.disputed], minlength=n),
            "label": self.answers(decisions, votes.label.ids).to_text(),
        }
        meaning = (
            f"An item's disagreement is 1 less the mean {self._way} F1 of its pairs of annotators. "
            "Two who both mark nothing agree."
        )
        return Display(found.pairwise.disagreement(self._way, n), meaning, columns, drawn, annotators.JUDGED)

    def worth_of_review(self, outcome: Outcome) -> Callable[[Part, Decisions], Array]:
        return self._doubtful_marks

    def _doubtful_marks(self, _: Part, decisions: Decisions) -> Array:
        """The expected number of wrong or missing marks among the disputed. Settled items need no review."""
        assert isinstance(decisions, MarkDecisions)
        merged, n = decisions.merged, len(decisions.items)
        risks = np.where(merged.kept, 1 - merged.confidence, merged.confidence) * merged.disputed
        is_open = (np.bincount(merged.item, merged.disputed, n) > 0) | (decisions.votes == 0)
        return np.where(is_open, np.bincount(merged.item, risks, n), np.nan)

    def for_reviewer(self, decisions: Decisions) -> dict[str, Coded]:
        assert isinstance(decisions, MarkDecisions)
        settled = decisions.merged.kept & ~decisions.merged.disputed
        return {
            "settled": self.cells_of(decisions, settled),
            "disputed": self.cells_of(decisions, decisions.merged.disputed),
        }

    review_advice = (
        "Only items with disputed marks are listed. In the label column, list all of an item's right marks, the "
        "settled ones too, or [] for none. If crowd_label is right, copy it."
    )


class Spans(Marking):
    edges = ("start", "end")
    columns = _columns(*edges)
    cannot = refusals("spans", *CLASSES_AND_NUMBERS, "labels_by_item")
    context = ("text",)
    control = "labels"
    _way = "exact"
    example = '[[0, 5, "person"]]'
    _rule = "A span starts at 0 or later, and does not end before its start."

    def _is_reversed(self) -> pl.Expr:
        return (pl.col("start") < 0) | (pl.col("end") < pl.col("start"))

    def _pictures(self, answers: Sequence[pictures.Answer], about: Mapping[str, str | None]) -> list[Picture]:
        return pictures.spans(answers, about.get("text"))

    def describes_item(self, name: str, rows: pl.DataFrame) -> bool:
        """Not if it holds each span's own words."""
        if found := self.part_columns(rows.columns):
            start, end = (rows[column].cast(pl.Float64, strict=False) for column in found.values())
            if ((end - start == rows[name].str.len_chars()) & (start > 0)).any():
                return False
        return True


class Boxes(Marking):
    edges = ("x", "y", "width", "height")
    columns = _columns(*edges)
    cannot = refusals("boxes", *CLASSES_AND_NUMBERS, "labels_by_item")
    context = ("image", "image_width", "image_height")
    control = "rectanglelabels"
    _way = "overlap"
    example = '[[10, 20, 64, 48, "cat"]]'
    _rule = "A box's width and height cannot be negative."

    def _is_reversed(self) -> pl.Expr:
        return (pl.col("width") < 0) | (pl.col("height") < 0)

    def _pictures(self, answers: Sequence[pictures.Answer], about: Mapping[str, str | None]) -> list[Picture]:
        size = pl.Series([about.get("image_width"), about.get("image_height")], dtype=pl.String)
        return pictures.boxes(answers, numbers_in(size))

    def part_columns(self, names: Sequence[str]) -> dict[str, str]:
        return (found := super().part_columns(names)) and found | cells.named(names, ["rotation"])
