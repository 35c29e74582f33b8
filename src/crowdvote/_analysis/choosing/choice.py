"""Choosing the items, over one question or several."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdvote._analysis.choosing.sheets import at_rows, in_order, sheet, voters
from crowdvote._core.arrays import Array, stable_uniform
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._model.results.consensus import Consensus, outcomes_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.tables.frames import Kind as TableType
from crowdvote._votes.votes import Votes

# Ties and folds draw on the same ids and seed. Without this, a gold sample would favour the first of tied classes.
_OWN_STREAM = np.uint64(0x676F6C64)
_DIGITS = 9  # so that rounding, which row order can change, does not decide between equal items


@dataclass(frozen=True)
class Share:
    """What was chosen of one question."""

    outcome: Outcome
    gain: Array
    items: Array
    unshared: Array | None = None  # the gain of a vote, where annotators share no mistakes


@dataclass(frozen=True)
class Choice:
    columns: Columns
    table_type: TableType
    shares: list[Share]


def _open_items(votes: Votes) -> Array:
    return np.arange(votes.n_items) if votes.gold is None else np.flatnonzero(votes.gold == MISSING)


def _lots(votes: Votes, items: Array, seed: int) -> Array:
    return stable_uniform(votes.item.ids.keys[items] ^ _OWN_STREAM, seed, 1)[:, 0]


@dataclass(frozen=True)
class _Question:
    outcome: Outcome
    items: Array  # those that may be chosen
    priority: Array  # of every item. The highest is chosen first.
    gain: Array  # what to expect from this one answer

    @classmethod
    def of(cls, outcome: Outcome, priority: Array, gain: Array) -> "_Question":
        priority = np.where(outcome.decisions.votes == 0, np.inf, priority)
        return cls(outcome, _open_items(outcome.crowd.votes), priority, gain)

    def sort_keys(self) -> tuple[Array, Array, Array]:
        """The last counts most. Among equals, the item with fewer votes comes first, and then one drawn by lot."""
        lots = _lots(self.outcome.crowd.votes, self.items, getattr(self.outcome.model, "seed", 0))
        return lots, self.outcome.decisions.votes[self.items], -self.priority[self.items].round(_DIGITS)


def _as_one(options: list[_Question]) -> _Question:
    """A vote on a question answers all its units, which have the same items."""
    first = options[0].outcome
    priority, gain, is_open = np.zeros((3, len(first.decisions.items)))
    for option in options:
        places = first.decisions.items.find(option.outcome.decisions.items.text[option.items])
        priority[places] += option.priority[option.items]
        gain[places] += option.gain[option.items]
        is_open[places] = True
    return _Question(first, np.flatnonzero(is_open), priority, gain)


def _best(questions: Mapping[str | None, _Question], n: int) -> tuple[dict[str | None, Share], Array]:
    """Each question's share of the best `n`, and the order of the shares' rows."""
    keys = zip(*(question.sort_keys() for question in questions.values()), strict=True)
    best = np.lexsort(list(map(np.concatenate, keys)))[:n]
    rows, shares, start = np.sort(best), {}, 0
    for name, outcome in questions.items():
        items = outcome.items[rows[(rows >= start) & (rows < start + len(outcome.items))] - start]
        shares[name], start = Share(outcome.outcome, outcome.gain[items], items), start + len(outcome.items)
    return shares, np.searchsorted(rows, best)


def choose_votes(result: Consensus, n: int) -> Choice:
    units = outcomes_of(result).units
    asked = {
        title: [_Question.of(units[name], *kind.worth_of_vote(units[name])) for name in names]
        for title, kind, names in outcomes_of(result).asked
    }
    shares, order = _best(
        {
            name: outcomes_asked[0] if len(outcomes_asked) == 1 else _as_one(outcomes_asked)
            for name, outcomes_asked in asked.items()
        },
        n,
    )
    sheets = {}
    for name, share in shares.items():
        votes, items = share.outcome.crowd.votes, share.items
        ids, outcomes = votes.item.ids.text[items], [option.outcome for option in asked[name]]
        unshared = np.maximum(
            share.gain, sum(kind_of(votes).gain_if_independent(one, one.decisions.items.find(ids)) for one in outcomes)
        )
        shares[name] = replace(share, unshared=unshared)
        added: dict[str, Coded | Array | pl.Series] = {"gain": share.gain, "gain_unshared": unshared}
        added["votes"] = share.outcome.decisions.votes[items]
        added |= {} if votes.anonymous else {"voted_by": voters(votes, items)}
        sheets[name] = sheet(votes, items, added, name is not None)
    return Choice(in_order(sheets, order), votes.kind, list(shares.values()))


def choose_reviews(result: Consensus, n: int) -> Choice:
    """Options have a row each, since a selection's empty cell would say "none" and not "unanswered"."""
    questions = {}
    for name, outcome in outcomes_of(result).units.items():
        loss = kind_of(outcome.crowd).worth_of_review(outcome)
        questions[name] = _Question.of(outcome, loss, loss)
    shares, order = _best(questions, n)
    sheets = {}
    for name, share in shares.items():
        votes, items = share.outcome.crowd.votes, share.items
        labels = {
            "label": kind_of(votes).no_labels(votes.label.ids, len(items)),
            "crowd_label": at_rows(share.outcome.labels, items),
        }
        added = labels | {"gain": share.gain, "votes": share.outcome.decisions.votes[items]}
        sheets[name] = sheet(votes, items, added, name is not None)
    return Choice(in_order(sheets, order), votes.kind, list(shares.values()))


def answered_votes(result: Consensus) -> dict[str | None, Votes]:
    """Each question's votes, with the gold and the reviews that the result had."""
    return {name: outcome.crowd.votes for name, outcome in outcomes_of(result).units.items()}


def draw_gold(questions: Mapping[str | None, Votes], n: int, seed: int) -> Columns:
    """Each question's `n` unknown items with the lowest lots. An item has one lot, so its questions come together."""
    sheets, drawn = {}, []
    for name, votes in questions.items():
        items = _open_items(votes)
        lots = _lots(votes, items, seed)
        first = np.argsort(lots)[:n]
        sheets[name] = sheet(
            votes, items[first], {"label": kind_of(votes).no_labels(votes.label.ids, len(first))}, name is not None
        )
        drawn.append(lots[first])
    return in_order(sheets, np.argsort(np.concatenate(drawn), kind="stable"))
