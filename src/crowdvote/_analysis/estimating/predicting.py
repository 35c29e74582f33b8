"""What the estimates need of a crowd's parts: a row for each known item, and sums of the others.

It works on a few items at a time, so nothing is ever as large as items x classes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy import sparse

from crowdvote._analysis.estimating.evidence import Predictions, Spread, calibrated
from crowdvote._analysis.estimating.groups import Grouping, Groups, Members
from crowdvote._core.arrays import Array, ratio, slices
from crowdvote._core.memory import require_memory
from crowdvote._core.threads import in_threads
from crowdvote._engine.blocks import Block, Scorer
from crowdvote._engine.crowd import Part, Statistics, add_up, concatenated
from crowdvote._engine.fitting.weighting import auxiliary_values
from crowdvote._model.results.decision import Decider, Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.gold_design import BY_CLASS, WEIGHTED, GoldDraw
from crowdvote._votes.kind import kind_of
from crowdvote._votes.scale import MOST_STEPS, scale_values

_COPIES = 10  # of a value per row and target, that an estimate holds at once

Piece = tuple[Array, Block | None]  # some items, and their votes if they have any


def pieces_of(part: Part, decisions: Decisions, width: int) -> Iterable[Piece]:
    for block in part.whole_blocks:
        yield from ((piece.items, piece) for piece in block.cut(width=width))
    unvoted = np.flatnonzero(decisions.votes == 0)
    yield from ((unvoted[rows], None) for rows in slices(len(unvoted), width) or [slice(0)])


@dataclass(frozen=True)
class Predictor:
    """A blind fit, as it travels to the parts."""

    decide: Decider
    scorer: Scorer | None  # unless ratings alone are wanted
    design: str | None
    n_classes: int
    usual: Statistics  # what an item with no votes is predicted to be: the average

    @classmethod
    def of(cls, blind: Outcome, draw: GoldDraw | None) -> "Predictor":
        crowd, model, design = (
            blind.crowd,
            blind.model,
            None if draw is None or draw.design == WEIGHTED else draw.design,
        )
        scorer = model.fitted_.scorer_for(crowd, model.scorer) if design or not crowd.scale else None
        targets = 1 if crowd.scale else len(crowd.classes)
        usual = {"predictors": np.zeros((targets, 1 if crowd.scale else 2)), "crowd": np.zeros(targets)}
        return cls(kind_of(crowd).decider(model, crowd, None), scorer, design, len(crowd.classes), usual)

    @property
    def width(self) -> int:
        return 1 if self.scorer is None else self.n_classes

    def rows(self, piece: Piece, decisions: Decisions) -> Statistics:
        """The arrays of `Predictions`, for these items."""
        (items, block), rating = piece, decisions.rating
        if block is None or self.scorer is None:
            scores = probabilities = counts = np.full((len(items), self.width), 1 / self.width)
        else:
            (scores, probabilities), counts = self.scorer(block), block.tally()
        if block is None:
            rows = {name: np.repeat(value[None], len(items), axis=0) for name, value in self.usual.items()}
        elif rating is not None:
            rows = {"predictors": rating[items, None, None], "crowd": rating[items, None]}
        else:  # the predictors lie apart in memory, where sums over the items are quickest
            predictors = np.moveaxis(np.stack([probabilities, counts / decisions.votes[items, None]]), 0, 2)
            rows = {"predictors": predictors, "crowd": decisions.label[items, None] == np.arange(self.n_classes)}
        if self.design is None:
            return rows
        return rows | {"auxiliary": auxiliary_values(self.design, scores, probabilities, counts)}


@dataclass(frozen=True)
class _Sums:
    by_group: Statistics
    ends: Array

    @classmethod
    def of(cls, rows: Statistics, members: Members, origin: float) -> "_Sums":
        each = [values - origin if origin else values for values in np.moveaxis(rows["predictors"], 2, 0)]
        sums = {name: members.sum(values) for name, values in rows.items() if name != "predictors"}
        sums["predictors"] = np.stack([members.sum(values) for values in each], axis=2)
        sums["products"] = products = np.empty((*sums["predictors"].shape, len(each)))
        for one, other in zip(*np.triu_indices(len(each)), strict=True):
            products[..., one, other] = products[..., other, one] = members.sum(each[one] * each[other])
        ends = [[values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf)] for values in each]
        return cls(sums | {"items": members.sizes}, np.moveaxis(np.array(ends), 0, 2) + origin)

    def __add__(self, other: "_Sums") -> "_Sums":
        ends = np.minimum(self.ends[0], other.ends[0]), np.maximum(self.ends[1], other.ends[1])
        return _Sums(add_up([self.by_group, other.by_group]), np.stack(ends))

    def spread(self) -> Spread:
        totals, sizes = self.by_group["predictors"], self.by_group["items"][:, None, None, None]
        return Spread(self.ends, self.by_group["products"] - ratio(totals[..., None] * totals[..., None, :], sizes))


@dataclass(frozen=True)
class _Pass:
    predictor: Predictor
    grouping: Grouping
    listed: Array | None  # the keys of the items that get a row of their own, unless all do
    origin: float = 0.0  # ratings are summed from their mean, or large ones would lose their variance to rounding
    maps: Array | None = None  # to sum `calibrated` predictors

    def __call__(self, part: Part) -> tuple[Statistics, _Sums, Statistics]:
        """The listed items' rows, the others' sums, and every item's unit if there are units."""
        predictor, votes, decisions = self.predictor, part.votes, self.predictor.decide(part)
        groups = self.grouping.of_part(votes)
        is_listed = np.ones(votes.n_items, bool) if self.listed is None else np.isin(part.items.keys, self.listed)
        places, none = np.cumsum(is_listed) - 1, predictor.rows((np.empty(0, int), None), decisions)
        listed = {name: np.empty((is_listed.sum(), *values.shape[1:])) for name, values in none.items()}

        def work(piece: Piece) -> _Sums:
            items, rows = piece[0], predictor.rows(piece, decisions)
            if (own := is_listed[items]).any():
                for name, values in rows.items():
                    listed[name][places[items[own]]] = values[own]
                rows = {name: values[~own] for name, values in rows.items()}
            members = groups.items.among(items[~own])
            if self.maps is not None:
                rows = {"predictors": calibrated(rows["auxiliary"], members.group, self.maps)}
            return _Sums.of(rows, members, self.origin)

        sums = reduce(_Sums.__add__, in_threads(work, pieces_of(part, decisions, predictor.width), len(votes)))
        group, keys = groups.items.group, groups.unit_keys if self.grouping.has_units else None
        units = {} if keys is None else {"group": group[~is_listed], "pooled": keys[~is_listed], "own": keys[is_listed]}
        return listed | {"group": group[is_listed]}, sums, units

    def over(self, blind: Outcome) -> tuple[Statistics, _Sums, Statistics]:
        rows, sums, units = zip(*blind.crowd.per_part(self).each(lambda found: found), strict=True)
        return concatenated(rows), reduce(_Sums.__add__, sums), concatenated(units)

    def spread(self, blind: Outcome, maps: Array) -> Spread:
        return replace(self, maps=maps).over(blind)[1].spread()


def _moments(decisions: Decisions, origin: float) -> Statistics:
    ratings = np.asarray(decisions.rating)[decisions.votes > 0] - origin
    return {"sums": np.array([np.sum(ratings**power) for power in (1, 2, 3)])}


def _with_averages(predictor: Predictor, blind: Outcome) -> tuple[Predictor, float, float]:
    """The predictor that knows the average item, and the ratings' mean and skew."""
    items, voted = int(blind.counts["items"]), int(blind.counts["items"] - blind.counts["unvoted"])
    if blind.crowd.scale:
        mean = blind.decided.total(partial(_moments, origin=0))["sums"][0] / voted
        _, variance, third = blind.decided.total(partial(_moments, origin=mean))["sums"] / items
        usual = {name: zeros + mean for name, zeros in predictor.usual.items()}
        return replace(predictor, usual=usual), mean, float(ratio(third, variance**1.5))
    if voted < items:
        sums = _Pass(predictor, Grouping(), np.empty(0, np.uint64)).over(blind)[1].by_group
        predictor = replace(predictor, usual={name: sums[name][0] / voted for name in predictor.usual})
    return predictor, 0.0, 0.0


def _with_units(groups: Groups, units: Statistics) -> Groups:
    if not units:
        return groups
    keys, numbers = np.unique(np.concatenate([units["own"], units["pooled"]]), return_inverse=True)
    own, pooled = np.split(numbers, [len(units["own"])])
    matrix = sparse.csr_array((np.ones(len(pooled)), (units["group"], pooled)), (groups.items.n_groups, len(keys)))
    return replace(groups, units=own, pooled_units=matrix)


def require_room(rows: int, blind: Outcome, remedy: str) -> None:
    targets = 1 if blind.crowd.scale else len(blind.crowd.classes)
    require_memory(_COPIES * rows * targets, f"An estimate of {targets:,} classes from {rows:,} items", remedy)


def predict(
    blind: Outcome, draw: GoldDraw | None = None, listed: Array | None = None, grouping: Grouping | None = None
) -> tuple[Predictions, Groups]:
    """A row for each item whose key is `listed`, or for all, in the parts' order. Then one for each group's others."""
    crowd, grouping = blind.crowd, grouping or Grouping()
    predictor, origin, skew = _with_averages(Predictor.of(blind, draw), blind)
    whole = _Pass(predictor, grouping, listed, origin)
    rows, sums, units = whole.over(blind)
    pooled = np.flatnonzero(sizes := sums.by_group["items"])
    counts = np.append(np.ones(len(rows["group"])), sizes[pooled])
    members = Members(np.append(rows.pop("group"), pooled), grouping.n_groups, counts if len(pooled) else None)
    for name in rows:
        means = (sums.by_group[name][pooled].T / sizes[pooled]).T + origin * (name == "predictors")
        rows[name] = np.concatenate([rows[name], means])
    predictions = Predictions(rows["predictors"], rows["crowd"], True, (0, 1), True, auxiliary=rows.get("auxiliary"))
    if crowd.scale:
        values = scale_values(crowd.classes)
        predictions = replace(
            predictions, are_shares=False, ends=(values.min(), values.max()), is_bounded=crowd.ordered,
            is_short=crowd.ordered or len(values) <= MOST_STEPS, skew=skew,
        )  # fmt: skip
    if len(pooled):
        again = partial(whole.spread, blind) if predictor.design == BY_CLASS else None
        predictions = replace(predictions, spread=sums.spread(), calibrated_spread=again)
    return predictions, _with_units(Groups(members, grouping.names), units)
