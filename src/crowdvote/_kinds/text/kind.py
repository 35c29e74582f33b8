"""Typed answers. A label is one text, which need not be any of the votes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from crowdvote._agreement.patterns import Distance, mismatches
from crowdvote._agreement.statistic import Statistic
from crowdvote._agreement.study import Study
from crowdvote._core.arrays import Array, ratio
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, counted, located, quoted
from crowdvote._engine.crowd import Crowd, Part, Statistics
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._kinds.classes import Classes
from crowdvote._kinds.display import Display, Picture
from crowdvote._kinds.kind import CLASSES_AND_NUMBERS, Answers, Column, Contest, Kind, refusals
from crowdvote._kinds.text.agreement import statistics
from crowdvote._kinds.text.display import differences
from crowdvote._kinds.text.merging import Learned, Merged, Typed, learn, merge
from crowdvote._kinds.text.scoring import contest
from crowdvote._kinds.text.words import Texts
from crowdvote._methods.rules import MajorityVote
from crowdvote._model.algorithm import Algorithm
from crowdvote._model.annotators.table import who_voted
from crowdvote._model.results.decision import Decider, Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.cleaning import LabelColumn
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.votes import Votes

MOST_WORDS = 20_000  # in one text. The time to align two grows with the square.
MOST_VOTES = 2_000  # on one item, every two of which are compared

_TYPED: WeakKeyDictionary[Votes, Typed] = WeakKeyDictionary()


def _require_small(typed: Typed, items: Ids) -> None:
    lengths = np.array([*map(len, typed.texts.words), 0])
    longest = lengths[typed.gold]
    np.maximum.at(longest, typed.item, lengths[typed.text])
    for counts, most, what, remedy in (
        (typed.sizes, MOST_VOTES, "{:,} texts", "Check --item."),
        (longest, MOST_WORDS, "a text of {:,} words", "Cut the item into shorter ones."),
    ):
        if counts.max() > most:
            item, found = quoted(items.text[int(counts.argmax())]), what.format(counts.max())
            raise InputError(f"item {item} has {found}, and the limit is {most:,}. {remedy}", code="limit")


def _typed(votes: Votes) -> Typed:
    if votes not in _TYPED:
        gold = np.full(votes.n_items, MISSING) if votes.gold is None else votes.gold
        texts = Texts.of(votes.label.ids.text)
        typed = Typed.of(texts, votes.item.codes, votes.annotator.codes, votes.label.codes, gold)
        with located(votes.source):
            _require_small(typed, votes.item.ids)
        _TYPED[votes] = typed
    return _TYPED[votes]


@dataclass(frozen=True, kw_only=True)
class TextDecisions(Decisions):
    texts: Coded
    merged: Merged

    def tallies(self) -> Statistics:
        return {
            "texts": np.array(np.count_nonzero(self.texts.codes != MISSING)),
            "joined": np.array(self.merged.joined),
        }


def _decided(outcome: Outcome) -> TextDecisions:
    assert isinstance(outcome.decisions, TextDecisions)
    return outcome.decisions


class Text(Kind):
    columns: ClassVar[Mapping[str, Column]] = {
        "item": Classes.columns["item"],
        "label": Column(None, lambda decisions, _: decisions.texts),
        **{name: Classes.columns[name] for name in ("confidence", "votes")},
    }
    cannot = refusals("texts", *CLASSES_AND_NUMBERS)
    has_classes = False
    is_free_form = True
    is_typed = True
    control = "textarea"
    if_unanswered = "counted as empty"
    review_advice = "The texts with the lowest confidence come first. If crowd_label is right, copy it."

    # Reading

    def parse(self, cells: Coded, column: LabelColumn) -> Coded:
        used = cells.only_used()
        distinct = Ids(used.ids.text.sort())
        return used.recoded(distinct, distinct.find(used.ids.text))

    def with_gold(self, space: LabelSpace, labels: pl.Series, source: str) -> pl.Series:
        return pl.concat([space.classes.text, labels]).unique(maintain_order=True)

    def place(self, space: LabelSpace, labels: pl.Series) -> Answers:
        return Answers(space.classes.find(labels))

    # Merging

    def objection_to(self, method: type[Algorithm]) -> str | None:
        return None if method.takes_any_kind or method is MajorityVote else "cannot merge texts. Use auto or mv."

    def fit(self, crowd: Crowd, method: Any) -> Learned:
        if method.goal != "accuracy":
            self.require("goal")
        return learn(_typed(crowd.votes))

    def restore(self, method: Algorithm, variant: str | None, arrays: Mapping[str, Array]) -> Parameters:
        return Learned.from_arrays(arrays) if method.takes_any_kind else Parameters()

    def check_fitted(self, method: Algorithm) -> None:
        if isinstance(learned := method.fitted_.learned, Learned):
            learned.weights()

    def decider(self, method: Algorithm, crowd: Crowd, costs: CostMatrix | None) -> Decider:
        if method.ties == "abstain":
            self.require("abstain")
        learned = method.fitted_.learned.aligned({"annotator": method.fitted_.annotators.find(crowd.annotators.text)})
        return partial(self._decide, _typed(crowd.votes), learned.weights() if isinstance(learned, Learned) else None)

    def _decide(self, typed: Typed, weights: Array | None, part: Part) -> TextDecisions:
        merged = merge(typed, weights)
        plain = Decisions.without_votes(part, lambda _: np.empty((len(part.items), 0)))
        plain = replace(plain, confidence=merged.confidence, votes=typed.sizes)
        return TextDecisions(**vars(plain), texts=encode(pl.Series(merged.labels, dtype=pl.String)), merged=merged)

    # Describing

    def size(self, outcomes: list[Outcome]) -> str:
        return "text"

    def done(self, counts: Statistics, method: str) -> str:
        return f"Merged the texts of {counted(int(counts['texts']), 'item')} with {method}: {self.remarks(counts)[0]}."

    def remarks(self, counts: Statistics) -> list[str]:
        return [f"{int(counts['joined']):,} joined from several people's words"]

    def annotator_columns(self, outcome: Outcome) -> Columns:
        table, typed = who_voted(outcome.crowd), _typed(outcome.crowd.votes)
        errors = _decided(outcome).merged.errors
        table |= {
            "error": ratio(*typed.per_annotator(errors), np.nan),
            "disagreement": ratio(*typed.per_annotator(typed.from_others), np.nan),
        }
        if (is_gold := outcome.crowd.votes.sampled_items()[typed.item]).any():
            sums, counts = typed.per_annotator(np.where(is_gold, errors, np.nan))
            table |= {"gold_votes": counts.astype(np.int64), "gold_error": ratio(sums, counts, np.nan)}
        return table

    def findings(self, outcome: Outcome) -> list[str]:
        typed = _typed(outcome.crowd.votes)
        if not len(apart := typed.disagreement[typed.sizes > 1]):
            return ["No item has two texts to compare."]
        return [
            f"On average, two texts for one item differ in {apart.mean():.0%} of their words, leaving aside case and "
            f"punctuation. Everyone typed the same words on {np.count_nonzero(apart == 0):,} of the "
            f"{counted(len(apart), 'item')} with several texts."
        ]

    def display(self, outcome: Outcome) -> Display:
        votes, decisions = outcome.crowd.votes, _decided(outcome)
        labels = decisions.texts.to_text()

        def pictures(item: int, rows: Array) -> list[Picture]:
            return list(differences(labels[item], votes.label.at(rows).to_text().to_list()))

        return Display(
            _typed(votes).disagreement,
            "Disagreement is the share of words in which two of an item's texts differ, on average. A highlight shows "
            "where a text departs from the result, and a caret where it leaves words out.",
            {"label": labels, "confidence": decisions.confidence},
            pictures,
            "An annotator's error is the share of words in which their texts differ from the results, and their "
            "disagreement is the same against the other annotators' texts.",
        )

    def contest(self, votes: Votes, cells: Mapping[str, pl.Series], with_plain: bool) -> Contest:
        gold = np.asarray(votes.gold)
        return contest(votes.label.ids.text.gather(gold[gold != MISSING]), cells)

    def distance(self, votes: Votes) -> Distance:
        return mismatches

    def agreement(self, study: Study) -> list[Statistic]:
        return statistics(_typed(study.votes), study.draws)

    def worth_of_review(self, outcome: Outcome) -> Callable[[Part, Decisions], Array]:
        return lambda _, decisions: 1 - decisions.confidence
