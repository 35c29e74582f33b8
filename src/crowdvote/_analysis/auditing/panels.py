"""How well the chosen panels label gold that played no part in their choice or in their fit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdvote._analysis.auditing.figures import Figure, Scores
from crowdvote._analysis.auditing.search import Panel, Search
from crowdvote._core.arrays import Array, ratio, stable_uniform
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.errors import quietly
from crowdvote._core.progress import report_progress
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.local import LocalCrowd
from crowdvote._methods import make_method
from crowdvote._model.annotators.on_gold import GoldVotes
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.decision import Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.gold import without_answers
from crowdvote._votes.kind import kind_of
from crowdvote._votes.subsets import of_annotators
from crowdvote._votes.votes import Votes

_FOLDS = 5
_FOLD_STREAM = np.uint64(0x6175646974)  # apart from the lots of ties and of gold samples
_LEAST_PROMPTS = 10
RECOMMENDED, EVERYONE, PLAIN, CONSTANT = range(-4, 0)  # the rows after those of each size


def fitted(crowd: Crowd, method: str, seed: int) -> Outcome:
    with quietly():
        return outcome_of(make_method(method, seed=seed).fit_predict(crowd))


def prompt_keys(gold: Votes, crowd: Crowd) -> Array:
    """Per gold item: its prompt's, if there are enough prompts."""
    if (column := crowd.prompts.column) is not None:
        keys = (gold.item.ids.parts or {})[column].keys()
        if len(np.unique(keys)) >= _LEAST_PROMPTS:
            return keys
    return gold.item.ids.keys


def _as_tried(votes: Votes, shown: Array, panel: Panel | None) -> Votes:
    if votes.gold is not None:
        is_shown = np.isin(votes.item.ids.keys, shown)
        ratings = None if votes.gold_ratings is None else np.where(is_shown, votes.gold_ratings, np.nan)
        votes = replace(votes, gold=np.where(is_shown, votes.gold, MISSING), gold_ratings=ratings, reviewed=None)
    return votes if panel is None else of_annotators(votes, panel)


def _answers(decisions: Decisions, keys: Array) -> Array:
    answers = decisions.label if decisions.rating is None else decisions.rating
    return np.asarray(answers[np.isin(decisions.items.keys, keys)], float)


@dataclass(frozen=True)
class Trial:
    crowd: Crowd
    votes: Votes  # on its gold
    weights: Array  # of those items, and 0 for one without votes
    search: Search
    seed: int

    def fit(self, is_shown: Array, panel: Panel | None = None) -> Array:
        """What `aggregate` gives the gold items with that much of the gold, and only those annotators."""
        keys = self.votes.item.ids.keys
        outcome = fitted(self.crowd.changed(partial(_as_tried, shown=keys[is_shown], panel=panel)), "auto", self.seed)
        return np.concatenate(outcome.decided.each(partial(_answers, keys=keys)))

    def _constant(self, is_shown: Array) -> float:
        """The gold's commonest class, or its median."""
        votes, weights = self.votes, self.weights[is_shown]
        if votes.gold_ratings is None:
            return float(np.bincount(np.asarray(votes.gold)[is_shown], weights).argmax())
        return float(np.quantile(votes.gold_ratings[is_shown], 0.5, weights=weights, method="inverted_cdf"))

    def _inflation(self, by_fold: Array, held_out: Array, truth: Array) -> Array:
        """The other items are a sample too, and other gold might have chosen another panel, as the folds show."""
        gaps = np.nan_to_num(np.vstack([by_fold, held_out[None]]) - truth)
        losses, others = np.abs(gaps) if self.crowd.scale else gaps != 0, self.crowd.n_items - len(truth)
        of_choice = ratio(losses[:-1].var(axis=0, ddof=1).mean(axis=1), losses[-1].var(axis=1))
        return np.asarray(1 + np.minimum(of_choice, 1) + (len(truth) / max(others, len(truth)) if others > 0 else 0))

    def held_out(self) -> Figure:
        """The accuracy or the mean error of each size, then of RECOMMENDED, EVERYONE, PLAIN and CONSTANT."""
        votes, gold = self.votes, np.flatnonzero(self.weights)
        keys, prompt = np.unique(prompt_keys(votes, self.crowd)[gold], return_inverse=True)
        folds = (stable_uniform(keys ^ _FOLD_STREAM, self.seed, 1)[:, 0].argsort().argsort() % _FOLDS)[prompt]
        answers = np.empty((self.search.largest + 4, len(gold)))
        plain = fitted(LocalCrowd(without_answers(votes)), kind_of(votes).baseline, self.seed)
        answers[PLAIN] = _answers(plain.decisions, votes.item.ids.keys)[gold]
        answers[CONSTANT] = self._constant(self.weights > 0)
        by_fold = []
        for fold in range(_FOLDS):
            report_progress("Trying panels", fold, _FOLDS)
            is_shown, hidden = self.weights > 0, folds == fold
            is_shown[gold[hidden]] = False
            everyone = self.fit(is_shown)
            panels, recommended = self.search.run(self.weights * is_shown)
            fits = [everyone if len(panel) == votes.n_annotators else self.fit(is_shown, panel) for panel in panels]
            given = np.array([*fits, [*fits, everyone][recommended], everyone])
            answers[:PLAIN, hidden] = given[:, gold[hidden]]
            by_fold.append(np.vstack([given[:, gold], answers[PLAIN:]]))
        answers = np.where(np.isnan(answers), answers[CONSTANT], answers)  # for a rating. No label counts as wrong.
        truth = np.asarray(votes.gold if votes.gold_ratings is None else votes.gold_ratings)[gold]
        who, places = np.indices(answers.shape).reshape(2, -1)
        sides = (answers.ravel(), truth[places]) * 2
        record = GoldVotes(
            len(answers), who, keys[prompt[places]], np.ones(len(who)), self.weights[gold][places], *sides
        )
        scores = Scores(record, prompt[places], self._inflation(np.array(by_fold), answers, truth))
        return scores.error if votes.scale else scores.accuracy
