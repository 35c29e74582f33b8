"""Drawing items for an expert to label as gold: at random, by group, or with more of the doubtful ones."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from crowdvote._analysis.choosing.choice import blank_sheet, in_order, lots_of, with_keys
from crowdvote._analysis.estimating.groups import Grouping, Groups
from crowdvote._analysis.estimating.standing import blind_outcome
from crowdvote._analysis.estimating.study import each_question
from crowdvote._core.arrays import Array, ratio
from crowdvote._core.errors import OptionError
from crowdvote._engine.crowd import Crowd, Part, Statistics, concatenated
from crowdvote._model.results.decision import Decisions
from crowdvote._votes.gold_design import WEIGHT
from crowdvote._votes.kind import Name, kind_of
from crowdvote._votes.subsets import known_items
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.votes import Votes

_EVEN_SHARE = 0.3  # of the chances, so that items on which the votes are sure and wrong are still met


def _chances(sizes: Array, n: int) -> Array:
    """In proportion to `sizes`, but at most 1, and adding up to `n`."""
    order = np.argsort(-sizes, kind="stable")
    scales = (n - np.arange(n)) / np.cumsum(sizes[order][::-1])[::-1][:n]
    return np.asarray(np.minimum(sizes * scales[np.argmax(scales * sizes[order[:n]] <= 1)], 1))


def focused_draw(deviations: Array, places: Array, lots: Array, n: int, start: float) -> tuple[Array, Array]:
    """Some rows and their weights. Chances follow the deviation that the votes leave, as in Neyman's allocation.

    The draw is systematic, from a `start` between 0 and 1, so it meets every one of the `places` in turn.
    """
    if n >= len(lots):
        return np.arange(len(lots)), np.ones(len(lots))
    chances = _chances(_EVEN_SHARE + (1 - _EVEN_SHARE) * ratio(deviations, deviations.mean(), 1.0), n)
    order = np.lexsort((lots, deviations, places))
    # Shuffled within stretches of two draws, or only a few different samples could ever come out.
    order = order[np.lexsort((lots[order], np.cumsum(chances[order]) // 2))]
    rows = order[np.searchsorted(np.cumsum(chances[order])[:-1], start + np.arange(n))]
    return rows, 1 / chances[rows]


def deviations_and_places(decisions: Decisions, has_classes: bool = True) -> tuple[Array, Array]:
    """Per item: how far the truth may be from the crowd's answer, or NaN if nothing says, and that answer."""
    if not has_classes:
        rating, low, high = np.asarray(decisions.ratings)
        return high - low, np.nan_to_num(rating).round(9)
    confidence = np.nan_to_num(decisions.confidence, nan=0.5).clip(0.5)
    return np.sqrt(confidence * (1 - confidence)).round(9), decisions.label


def _item_lots(votes: Votes, groups: Groups, seed: int) -> Array:
    """Items of one unit, such as the systems' answers to a prompt, share a lot. Their differences are then paired."""
    lots = lots_of(votes.item.ids.keys, seed)
    return lots if groups.unit_keys is None else lots_of(groups.unit_keys, seed) + 1e-9 * lots


def _by_group(rows: Statistics, n_groups: int) -> list[Array]:
    """Each group's rows, from the lowest lot."""
    order = np.lexsort((rows["lot"], rows["group"]))
    return np.split(order, np.bincount(rows["group"], minlength=n_groups).cumsum()[:-1])


def _candidates(part: Part, blind: Decisions | None = None, *, grouping: Grouping, n: int, seed: int) -> Statistics:
    """The unknown items that may be drawn. For a focused draw that is all, and otherwise each group's lowest lots."""
    votes = part.votes
    groups, items = grouping.of_part(votes), np.flatnonzero(~known_items(votes))
    rows = {"key": votes.item.ids.keys, "lot": _item_lots(votes, groups, seed), "group": groups.items.group}
    of_part = {"sizes": groups.items.among(items).sizes[None]}
    if blind is None:
        members = _by_group({name: values[items] for name, values in rows.items()}, grouping.n_groups)
        items = items[np.concatenate([some[:n] for some in members])]
    else:
        rows["deviation"], rows["place"] = deviations_and_places(blind, kind_of(votes).has_classes)
        of_part["widest"] = np.fmax.reduce(rows["deviation"], initial=0, keepdims=True)
    return {name: values[items] for name, values in rows.items()} | of_part


def _draw(crowd: Crowd, by: Sequence[str], n: int, seed: int, focused: bool) -> tuple[Array, Array, Array]:
    """The items' keys, weights and lots."""
    grouping = Grouping.of(crowd, by)
    beside = [blind_outcome(crowd, seed).decided] if focused else []
    parts = crowd.per_part(lambda part: part).each(partial(_candidates, grouping=grouping, n=n, seed=seed), *beside)
    found = concatenated(parts)
    starts, drawn = lots_of(np.arange(grouping.n_groups, dtype=np.uint64), seed), []
    for members, size, start in zip(_by_group(found, len(starts)), found["sizes"].sum(axis=0), starts, strict=True):
        if focused:
            deviations = np.nan_to_num(found["deviation"][members], nan=found["widest"].max()).round(9)
            rows, weights = focused_draw(deviations, found["place"][members], found["lot"][members], n, start)
            drawn.append((members[rows], weights))
        else:
            drawn.append((members[:n], np.full(len(members[:n]), max(size / n, 1))))
    rows, weights = map(np.concatenate, zip(*drawn, strict=True))
    return found["key"][rows], weights, found["lot"][rows]


def draw_gold(crowds: Mapping[Name, Crowd], n: int, seed: int, by: Sequence[str], focused: bool) -> Columns:
    """`n` unknown items of each question and group. The lowest lots come first.

    An item has one lot, so its questions come together, and a larger sample that is not focused extends a smaller.
    """
    drawn = {name: _draw(crowd, by, n, seed, focused) for name, crowd in each_question(crowds)}
    is_weighted = focused or any(len(np.unique(weights)) > 1 for _, weights, _ in drawn.values())
    if any(crowd.gold_draw or (is_weighted and crowd.gold_items) for crowd in crowds.values()):
        raise OptionError(
            "The earlier gold and this sample would have unequal chances of being drawn, so they could not be joined. "
            "Draw one larger sample without --gold, and give the earlier gold with --reviewed.",
            code="gold-design",
        )
    sheets = {
        name: blank_sheet(
            *with_keys(crowds[name], keys), name is not None, {WEIGHT: weights.round(4)} if is_weighted else {}
        )
        for name, (keys, weights, _) in drawn.items()
    }
    return in_order(sheets, np.argsort(np.concatenate([lots for _, _, lots in drawn.values()]), kind="stable"))
