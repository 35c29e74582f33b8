"""One text from several: align each to the most central, let every word be voted on, and repeat."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.fitting.parameters import Parameters, PerAnnotator
from crowdvote._kinds.text.words import Texts, Words

_PRIOR_VOTES = 2.0  # that an annotator is taken to have given with the crowd's error
_LEAST_ERROR = 0.01
_MOST_ROUNDS = 3


def distances(some: list[Words], others: list[Words]) -> Array:
    """The word edits between every two, as a share of the longer."""
    return np.asarray(cdist(some, others, scorer=Levenshtein.normalized_distance, dtype=np.float64))


@dataclass(frozen=True)
class Typed:
    """The votes, by item and then by text and annotator, so that the order of the rows decides nothing."""

    texts: Texts
    item: Array
    annotator: Array
    text: Array
    gold: Array  # per item: a text, or MISSING

    @classmethod
    def of(cls, texts: Texts, item: Array, annotator: Array, text: Array, gold: Array) -> "Typed":
        alphabetical = np.argsort(sorted(range(len(texts.typed)), key=texts.typed.__getitem__))
        order = np.lexsort((annotator, alphabetical[text], item))
        return cls(texts, item[order], annotator[order], text[order], gold)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.item, minlength=len(self.gold))

    def by_item(self) -> Iterator[tuple[int, slice, list[Words]]]:
        """Each item that has votes, their rows and their words."""
        words = [self.texts.words[text] for text in self.text.tolist()]
        for item, (size, end) in enumerate(zip(self.sizes.tolist(), self.sizes.cumsum().tolist(), strict=True)):
            if size:
                yield item, slice(end - size, end), words[end - size : end]

    @cached_property
    def from_others(self) -> Array:
        """Each vote's mean distance from the item's other votes, or NaN."""
        sums = np.zeros(len(self.item))
        for _, rows, words in self.by_item():
            sums[rows] = distances(words, words).sum(axis=1)
        return ratio(sums, self.sizes[self.item] - 1, np.nan)

    @cached_property
    def disagreement(self) -> Array:
        """Each item's mean distance between two votes, or NaN."""
        return ratio(np.bincount(self.item, self.from_others, len(self.gold)), self.sizes, np.nan)

    def errors(self, estimates: Array) -> Array:
        """Each vote's distance from its item's gold, or else the estimate. A lone vote without gold has NaN."""
        errors = np.where(self.sizes[self.item] > 1, estimates, np.nan)
        words, gold = self.texts.words, self.gold[self.item]
        for row in np.flatnonzero(gold != MISSING):
            errors[row] = Levenshtein.normalized_distance(words[self.text[row]], words[gold[row]])
        return errors

    def per_annotator(self, values: Array) -> tuple[Array, Array]:
        """The sum and the number of the values that are not NaN."""
        return np.bincount(self.annotator, np.nan_to_num(values)), np.bincount(self.annotator, ~np.isnan(values))


class Merged(NamedTuple):
    labels: list[str | None]
    confidence: Array
    joined: int  # the labels that nobody typed
    errors: Array  # per vote, as `Typed.errors`


class Learned(Parameters):
    """Each annotator's record. A row of zeros is a stranger, who is taken to be like the crowd."""

    variant = "text"

    record: PerAnnotator  # annotators x (sum of errors, votes)
    usual: float  # the crowd's error

    @classmethod
    def of(cls, typed: Typed, errors: Array) -> "Learned":
        sums, counts = typed.per_annotator(errors)
        return cls(record=np.column_stack([sums, counts]), usual=float((sums.sum() + 1) / (counts.sum() + 2)))

    def weights(self) -> Array:
        sums, counts = self.record.T
        rates = (sums + _PRIOR_VOTES * self.usual) / (counts + _PRIOR_VOTES)
        return np.asarray(-np.log(np.maximum(rates, _LEAST_ERROR)).round(9))  # the order of a sum must not break a tie


def learn(typed: Typed) -> Learned:
    """Distances from the other votes include the others' mistakes, so they serve only for a first merge."""
    first = Learned.of(typed, typed.errors(typed.from_others))
    return Learned.of(typed, merge(typed, first.weights()).errors)


def _vote(pivot: Words, votes: list[Words], weights: list[float]) -> list[tuple[int, int]]:
    """The winning words, each as a vote and a position in it. The heaviest vote is first, and lends its spelling."""
    # Slot 2n + 1 is the pivot's nth word, and slot 2n the gap before it. Only what differs from the pivot is listed.
    changes: defaultdict[int, defaultdict[Words, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    sources: dict[int, tuple[int, int]] = {}
    for vote, words in enumerate(votes):
        for tag, start, end, own, own_end in Levenshtein.opcodes(pivot, words).as_list():
            if tag == "insert":
                changes[2 * start][words[own:own_end]].append((vote, own))
                continue
            for place, position in enumerate(range(own, own + end - start), start):
                if tag != "equal":
                    changes[2 * place + 1][words[position : position + 1] * (tag == "replace")].append((vote, position))
                elif place not in sources:
                    sources[place] = vote, position
    chosen, total = [], sum(weights)
    for slot in range(2 * len(pivot) + 1):
        kept = [sources[slot // 2]] if slot % 2 and slot // 2 in sources else []
        if slot in changes:
            support = {change: sum(weights[vote] for vote, _ in who) for change, who in changes[slot].items()}
            best = max(support, key=support.__getitem__)
            if support[best] > total - sum(support.values()) + 1e-9:
                vote, position = changes[slot][best][0]
                kept = [(vote, position + step) for step in range(len(best))]
        chosen += kept
    return chosen


def _merged(texts: Texts, codes: list[int], weights: list[float]) -> tuple[str, Words]:
    votes = [texts.words[code] for code in codes]
    pivot = votes[int((distances(votes, votes) @ weights).round(9).argmin())]
    places: list[tuple[int, int]] = []
    for _ in range(_MOST_ROUNDS):
        if not (winners := _vote(pivot, votes, weights)):  # scattered words can all lose to their gaps
            break
        places, before = winners, pivot
        if (pivot := tuple(votes[vote][position] for vote, position in places)) == before:
            break
    spellings: defaultdict[str, float] = defaultdict(float)
    for code, words, weight in zip(codes, votes, weights, strict=True):
        if words == pivot:
            spellings[texts.typed[code]] += weight
    if spellings:
        return max(spellings, key=spellings.__getitem__), pivot
    return texts.joined([(codes[vote], position) for vote, position in places]), pivot


def merge(typed: Typed, weights: Array | None) -> Merged:
    """Without the annotators' weights, an item gets its commonest text, and of equals the most central."""
    labels: list[str | None] = [None] * len(typed.gold)
    confidence, errors, sizes = np.full(len(labels), np.nan), np.zeros(len(typed.item)), typed.sizes[typed.item]
    closeness = 1 - np.nan_to_num(typed.from_others) * (sizes - 1) / sizes  # to all the votes, so never 0
    joined = 0
    if weights is not None:
        weights = weights[typed.annotator] * closeness**2
    for item, rows, words in typed.by_item():
        if weights is None:
            own = np.ones(len(words))
            best = np.lexsort((-closeness[rows].round(9), [-words.count(one) for one in words]))[0]
            labels[item], result = typed.texts.typed[typed.text[rows][best]], words[best]
        else:
            order = np.argsort(-(own := weights[rows]), kind="stable")
            labels[item], result = _merged(typed.texts, typed.text[rows][order].tolist(), own[order].tolist())
        errors[rows] = distances([result], words)[0]
        joined += result not in words and typed.gold[item] == MISSING
        confidence[item] = 1 - errors[rows] @ own / own.sum()
        if weights is not None:  # less the chance that all are wrong, so a lone text is only as sure as its annotator
            confidence[item] *= -np.expm1(-own.sum())
    for item in np.flatnonzero(typed.gold != MISSING).tolist():
        labels[item], confidence[item] = typed.texts.typed[typed.gold[item]], 1.0
    return Merged(labels, confidence.clip(0, 1), joined, typed.errors(errors))
