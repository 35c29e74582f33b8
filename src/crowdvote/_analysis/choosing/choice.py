"""Choosing the items, over one question or several, and the tables that go out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.diagnostics.gold_check import GoldCheck
from crowdvote._analysis.planning.forecast import Forecast
from crowdvote._core.arrays import Array, positions_in, ratio, stable_uniform
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError
from crowdvote._engine.crowd import Crowd, Part, Statistics, add_up
from crowdvote._kinds.kind import Chosen
from crowdvote._model.results.consensus import Consensus, outcomes_of
from crowdvote._model.results.decision import Decisions
from crowdvote._model.results.outcome import Outcome, in_each_part
from crowdvote._model.results.stacking import height, one_under_another, stacked_tables
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.gold_design import WEIGHT
from crowdvote._votes.job import QUESTION
from crowdvote._votes.kind import Name, kind_of
from crowdvote._votes.tables.columns import find_column, plain, role_of
from crowdvote._votes.tables.frames import Columns, TableType
from crowdvote._votes.votes import Votes

# Ties and folds draw on the same ids and seed. Without this, a gold sample would favour the first of tied classes.
_LOT_STREAM = np.uint64(0x676F6C64)
_DIGITS = 9  # so that rounding, which row order can change, does not decide between equal items
_SORTED_BY = ("priority", "votes", "lot")

Rows = dict[str, Any]  # columns of equal length


@dataclass(frozen=True)
class Share:
    """What was chosen of one question: each item's gain, and its number of votes."""

    outcome: Outcome
    gain: Array
    votes: Array


@dataclass(frozen=True)
class Choice:
    columns: Columns
    table_type: TableType
    shares: list[Share]
    forecast: Forecast | None = None  # of more votes, if there is one question


def lots_of(keys: Array, seed: int) -> Array:
    return stable_uniform(keys ^ _LOT_STREAM, seed, 1)[:, 0]


def with_keys(crowd: Crowd, keys: Array) -> tuple[Votes, Array]:
    """The votes on these items, brought here, and each one's position among them."""
    votes = crowd.gathered(lambda votes: np.isin(votes.item.ids.keys, keys))
    return votes, positions_in(votes.item.ids.keys, keys)


def _best_first(rows: Mapping[str, Any], n: int) -> Array:
    """Among equals, the item with fewer votes comes first, and then one drawn by lot."""
    priority = np.where(rows["votes"] == 0, np.inf, rows["priority"])
    return np.lexsort((rows["lot"], rows["votes"], -priority.round(_DIGITS)))[:n]


def _shortlist(decisions: Decisions, is_open: Array, n: int, seed: int, columns: Columns) -> Rows:
    """A part's best `n` by the column `priority`. The best of all are among those of the parts."""
    items, keys = np.flatnonzero(is_open), decisions.items.keys
    every: Rows = {"key": keys, "lot": lots_of(keys, seed), "votes": decisions.votes, **columns}
    return _at(every, items[_best_first({name: every[name][items] for name in _SORTED_BY}, n)])


def _best(shortlists: Mapping[Name, Sequence[Rows]], n: int) -> tuple[dict[Name, Rows], Array]:
    """Each question's rows among the best `n`, and the order of all those rows."""
    lists = {name: one_under_another(parts) for name, parts in shortlists.items()}
    best = _best_first({name: np.concatenate([rows[name] for rows in lists.values()]) for name in _SORTED_BY}, n)
    places, chosen, start = np.sort(best), {}, 0
    for name, rows in lists.items():
        end = start + height(rows)
        chosen[name], start = _at(rows, places[(places >= start) & (places < end)] - start), end
    return chosen, np.searchsorted(places, best)


def _is_open(part: Part) -> Array:
    return np.ones(len(part.items), bool) if part.gold is None else np.asarray(part.gold == MISSING)


def _seed(outcome: Outcome) -> int:
    return getattr(outcome.model, "seed", 0)


def usual_cost(outcome: Outcome) -> float:
    """Of a mistake."""
    return 1.0 if outcome.costs is None else outcome.costs.usual_cost


def _for_votes(
    *held: Any, worths: Sequence[Callable[..., tuple[Array, Statistics]]], n: int, seed: int
) -> tuple[Rows, list[Statistics]]:
    """A vote on a question answers all its units, which have the same items. Each unit has its own sums."""
    first, totals = held[1], []
    own = np.full((len(first.items), len(worths)), np.nan)  # where the unit is open
    for unit, (worth, part, decisions) in enumerate(zip(worths, held[::2], held[1::2], strict=True)):
        (priority, sums), items = worth(part, decisions), np.flatnonzero(_is_open(part))
        is_aligned = decisions.items is first.items
        own[items if is_aligned else first.items.find(decisions.items.text[items]), unit] = priority[items]
        at_stake = (priority * decisions.votes)[items[decisions.votes[items] > 0]]
        totals.append(sums | {"at_stake": at_stake.sum(), "open": np.array(len(at_stake))})
    columns = {"priority": np.nansum(own, axis=1), "own": own}
    return _shortlist(first, ~np.isnan(own).all(axis=1), n, seed, columns), totals


def _gains(outcome: Outcome, forecast: Forecast | None, chosen: Chosen) -> Array:
    """The forecast says what a vote gains on the average item. The items share that by what each has at stake."""
    gain, if_independent = kind_of(outcome.crowd).gains_of_votes(outcome, chosen)
    if forecast is not None and forecast.votes > 1 and chosen.totals["open"]:
        at_stake, cast = chosen.priority * chosen.votes, np.maximum(chosen.votes, 2)  # a second vote can only tie
        slopes = (
            forecast.slope * usual_cost(outcome) * ratio(at_stake, chosen.totals["at_stake"] / chosen.totals["open"])
        )
        gain = np.where(chosen.votes > 0, np.minimum(slopes / (cast * (cast + 1.0)), at_stake), gain)
    return np.stack([np.where(np.isnan(chosen.priority), 0, gain), if_independent])


def choose_votes(result: Consensus, n: int) -> Choice:
    units, asked = outcomes_of(result).units, outcomes_of(result).asked
    for unit in units.values():
        kind_of(unit.crowd).require("more_votes")
    forecasts = {name: GoldCheck(unit).forecast for name, unit in units.items() if kind_of(unit.crowd).has_classes}
    shortlists, totals = {}, dict[Name, Statistics]()
    for title, kind, names in asked:
        outcomes = [units[name] for name in names]
        choose = partial(_for_votes, worths=list(map(kind.worth_of_vote, outcomes)), n=n, seed=_seed(outcomes[0]))
        shortlists[title], sums = zip(*in_each_part(outcomes, choose), strict=True)
        totals |= dict(zip(names, map(add_up, zip(*sums, strict=True)), strict=True))
    best, order = _best(shortlists, n)
    sheets, shares = {}, []
    for title, _, names in asked:
        rows, outcome = best[title], units[names[0]]
        gain, if_independent = np.add.reduce(
            [
                _gains(units[name], forecasts.get(name), Chosen(rows["key"], rows["votes"], priority, totals[name]))
                for name, priority in zip(names, rows["own"].T, strict=True)
            ]
        )
        votes, items = with_keys(outcome.crowd, rows["key"])
        added = {"gain": gain, "gain_unshared": np.maximum(gain, if_independent), "votes": rows["votes"]}
        added |= {} if votes.anonymous else {"voted_by": _voters(votes, items)}
        sheets[title] = _sheet(votes, items, added, title is not None)
        shares.append(Share(outcome, gain, rows["votes"]))
    return Choice(in_order(sheets, order), outcome.crowd.table_type, shares, forecasts.get(None))


def _for_reviews(
    part: Part, decisions: Decisions, worth: Callable[..., Array], space: LabelSpace, n: int, seed: int
) -> Rows:
    loss = worth(part, decisions)
    is_open = _is_open(part) & ((decisions.votes == 0) | ~np.isnan(loss))
    shown = {"crowd_label": kind_of(space).answers(decisions, space.classes), **kind_of(space).for_reviewer(decisions)}
    return _shortlist(decisions, is_open, n, seed, {"priority": loss, **shown})


def choose_reviews(result: Consensus, n: int) -> Choice:
    """Options have a row each, since a selection's empty cell would say "none" and not "unanswered"."""
    units, shortlists = outcomes_of(result).units, {}
    for name, outcome in units.items():
        worth = kind_of(outcome.crowd).worth_of_review(outcome)
        choose = partial(_for_reviews, worth=worth, space=outcome.crowd.space, n=n, seed=_seed(outcome))
        shortlists[name] = in_each_part([outcome], choose)
    best, order = _best(shortlists, n)
    sheets, shares = {}, []
    for name, rows in best.items():
        shown = {column: cells for column, cells in rows.items() if column not in ("key", *_SORTED_BY)}
        added = shown | {"gain": rows["priority"], "votes": rows["votes"]}
        sheets[name] = blank_sheet(*with_keys(units[name].crowd, rows["key"]), name is not None, added)
        shares.append(Share(units[name], rows["priority"], rows["votes"]))
    return Choice(in_order(sheets, order), outcome.crowd.table_type, shares)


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


def _at(columns: Mapping[str, Any], rows: Array) -> Rows:
    return {name: column.at(rows) if isinstance(column, Coded) else column[rows] for name, column in columns.items()}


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
    return _at(stacked_tables(sheets), order)
