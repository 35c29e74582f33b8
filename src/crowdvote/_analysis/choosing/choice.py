"""Choosing the items, over one question or several, and the tables that go out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.diagnostics.analysis import Analysis
from crowdvote._analysis.planning.forecast import Forecast
from crowdvote._core.arrays import Array, ratio, stable_uniform
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError
from crowdvote._model.results.consensus import Consensus, outcomes_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._model.results.stacking import stacked_tables
from crowdvote._votes.gold_design import WEIGHT
from crowdvote._votes.job import QUESTION
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.columns import find_column, plain, role_of
from crowdvote._votes.tables.frames import Columns, TableType
from crowdvote._votes.votes import Votes

# Ties and folds draw on the same ids and seed. Without this, a gold sample would favour the first of tied classes.
_LOT_STREAM = np.uint64(0x676F6C64)
_DIGITS = 9  # so that rounding, which row order can change, does not decide between equal items


@dataclass(frozen=True)
class Share:
    """What was chosen of one question."""

    outcome: Outcome
    gain: Array
    items: Array


@dataclass(frozen=True)
class Choice:
    columns: Columns
    table_type: TableType
    shares: list[Share]
    forecast: Forecast | None = None  # of more votes, if there is one question


def open_items(votes: Votes) -> Array:
    return np.arange(votes.n_items) if votes.gold is None else np.flatnonzero(votes.gold == MISSING)


def lots_of(keys: Array, seed: int) -> Array:
    return stable_uniform(keys ^ _LOT_STREAM, seed, 1)[:, 0]


@dataclass(frozen=True)
class _Question:
    outcome: Outcome
    items: Array  # those that may be chosen
    priority: Array  # of every item. The highest is chosen first.
    gain: Array  # what to expect from this one answer

    @classmethod
    def of(cls, outcome: Outcome, priority: Array, gain: Array) -> "_Question":
        priority = np.where(outcome.decisions.votes == 0, np.inf, priority)
        items = open_items(outcome.crowd.votes)
        return cls(outcome, items[~np.isnan(priority[items])], priority, gain)

    def sort_keys(self) -> tuple[Array, Array, Array]:
        """The last counts most. Among equals, the item with fewer votes comes first, and then one drawn by lot."""
        lots = lots_of(self.outcome.decisions.items.keys[self.items], getattr(self.outcome.model, "seed", 0))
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


def usual_cost(outcome: Outcome) -> float:
    """Of a mistake."""
    costs = outcome.costs
    return 1.0 if costs is None or not costs.any() else float(costs[costs > 0].mean())


def _for_a_vote(outcome: Outcome, forecast: Forecast | None, priority: Array, gain: Array) -> _Question:
    """The forecast says what a vote gains on the average item. The items share that by what each has at stake."""
    votes, items = outcome.decisions.votes, open_items(outcome.crowd.votes)
    if forecast is not None and forecast.votes > 1 and len(items := items[votes[items] > 0]):
        at_stake, cast = priority * votes, np.maximum(votes, 2)  # a second vote can do little more than tie
        slopes = forecast.slope * usual_cost(outcome) * ratio(at_stake, at_stake[items].mean())
        gain = np.where(votes > 0, np.minimum(slopes / (cast * (cast + 1.0)), at_stake), gain)
    return _Question.of(outcome, priority, gain)


def choose_votes(result: Consensus, n: int) -> Choice:
    units = outcomes_of(result).units
    for unit in units.values():
        kind_of(unit.crowd).require("more_votes")
    forecasts = {name: Analysis(unit).forecast for name, unit in units.items() if kind_of(unit.crowd).has_classes}
    asked = {
        title: [_for_a_vote(units[name], forecasts.get(name), *kind.worth_of_vote(units[name])) for name in names]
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
        added: dict[str, Coded | Array | pl.Series] = {"gain": share.gain, "gain_unshared": unshared}
        added["votes"] = share.outcome.decisions.votes[items]
        added |= {} if votes.anonymous else {"voted_by": _voters(votes, items)}
        sheets[name] = _sheet(votes, items, added, name is not None)
    return Choice(in_order(sheets, order), votes.kind, list(shares.values()), forecasts.get(None))


def choose_reviews(result: Consensus, n: int) -> Choice:
    """Options have a row each, since a selection's empty cell would say "none" and not "unanswered"."""
    questions = {}
    for name, outcome in outcomes_of(result).units.items():
        loss = kind_of(outcome.crowd).worth_of_review(outcome)
        questions[name] = _Question.of(outcome, loss, loss)
    shares, order = _best(questions, n)
    sheets = {}
    for name, share in shares.items():
        votes = share.outcome.decisions.votes[share.items]
        sheets[name] = review_sheet(share.outcome, share.items, name is not None, gain=share.gain, votes=votes)
    return Choice(in_order(sheets, order), outcome.crowd.table_type, list(shares.values()))


def review_sheet(outcome: Outcome, items: Array, in_job: bool, **added: Array) -> Columns:
    shown = {"crowd_label": outcome.labels, **kind_of(outcome.crowd).for_reviewer(outcome)}
    shown = {name: _at_rows(column, items) for name, column in shown.items()}
    return blank_sheet(outcome.crowd.votes, items, in_job, {**shown, **added})


def blank_sheet(votes: Votes, items: Array, in_job: bool, added: Columns) -> Columns:
    """For an expert to fill in."""
    return _sheet(votes, items, {"label": kind_of(votes).no_labels(votes.label.ids, len(items)), **added}, in_job)


def _would_be_misread(name: str) -> bool:
    """Whether a reader of gold could take this column for the items, the answers or their weights."""
    try:
        for role in ("item", "label"):
            find_column([role, name], role)
    except InputError:
        return True
    return role_of(name) == "gold" or plain(name) == WEIGHT


def _sheet(votes: Votes, items: Array, added: Columns, in_job: bool) -> Columns:
    """The items, the `added` columns, and then the kept ones.

    Sheets for an expert come back as gold or reviews, so only `label` may pass for an answer.
    """
    columns: dict[str, Coded | Array | pl.Series] = {"item": Coded(votes.item.ids, items.astype(np.int32)), **added}
    for name, cells in votes.kept.items():
        if name in (votes.item.ids.parts or ()):
            continue
        while name in columns or ("label" in added and _would_be_misread(name)) or (in_job and plain(name) == QUESTION):
            name = f"item_{name}"
        columns[name] = cells.at(items)
    return columns


def _at_rows(column: Any, rows: Array) -> Any:
    return column.at(rows) if isinstance(column, Coded) else column[rows]


def _voters(votes: Votes, items: Array) -> Coded:
    """Each item's annotators, with | between them. An id that holds | or a quote is quoted as in CSV."""
    place = np.full(votes.n_items, MISSING, np.int32)
    place[items] = np.arange(len(items))
    rows, name = np.flatnonzero(place[votes.item.codes] != MISSING), pl.col("name")
    quoted = pl.when(name.str.contains('[|"]')).then('"' + name.str.replace_all('"', '""') + '"').otherwise(name)
    names = votes.annotator.ids.text.rename("name").to_frame().select(quoted).to_series()
    cast = pl.DataFrame({"place": place[votes.item.codes[rows]], "who": votes.annotator.codes[rows]})
    cast = cast.unique().sort("place", "who")
    lists = cast.with_columns(name=names.gather(cast["who"])).group_by("place").agg(name.str.join("|"))
    cells = pl.repeat(None, len(items), dtype=pl.String, eager=True)
    return encode(cells.scatter(lists["place"], lists["name"]) if len(lists) else cells)


def in_order(sheets: Mapping[str | None, Columns], order: Array) -> Columns:
    """One table of all questions' rows. `order` counts them as they stand, one sheet after another."""
    return {name: _at_rows(column, order) for name, column in stacked_tables(sheets).items()}
