"""Drawing items for an expert to label as gold: at random, by group, or with more of the doubtful ones."""

from collections.abc import Mapping, Sequence

import numpy as np

from crowdvote._analysis.choosing.choice import blank_sheet, in_order, lots_of
from crowdvote._analysis.estimating.groups import Groups, groups_of
from crowdvote._core.arrays import Array, ratio
from crowdvote._core.errors import OptionError
from crowdvote._model.results.outcome import Outcome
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


def deviations_and_places(blind: Outcome) -> tuple[Array, Array]:
    """Per item: how far the truth may be from the crowd's answer, and that answer."""
    decisions = blind.decisions
    if not kind_of(blind.crowd).has_classes:
        rating, low, high = np.asarray(decisions.ratings)
        return np.nan_to_num(high - low, nan=np.nanmax(high - low)).round(9), np.nan_to_num(rating).round(9)
    confidence = np.nan_to_num(decisions.confidence, nan=0.5).clip(0.5)
    return np.sqrt(confidence * (1 - confidence)).round(9), decisions.label


def _item_lots(votes: Votes, groups: Groups, seed: int) -> Array:
    """Items of one unit, such as the systems' answers to a prompt, share a lot. Their differences are then paired."""
    lots = lots_of(votes.item.ids.keys, seed)
    return lots if groups.unit_keys is None else lots_of(groups.unit_keys, seed) + 1e-9 * lots


def _draw(votes: Votes, groups: Groups, lots: Array, n: int, seed: int, blind: Outcome | None) -> tuple[Array, Array]:
    """The items, and their weights."""
    items, drawn = np.flatnonzero(~known_items(votes)), [(np.empty(0, np.intp), np.empty(0))]
    items = items[np.lexsort((lots[items], groups.items.group[items]))]
    focus, starts = (
        None if blind is None else deviations_and_places(blind),
        lots_of(np.arange(groups.items.n_groups, dtype=np.uint64), seed),
    )
    for members, start in zip(np.split(items, np.cumsum(groups.items.among(items).sizes)[:-1]), starts, strict=True):
        if focus is None:
            drawn.append((members[:n], np.full(len(members[:n]), max(len(members) / n, 1))))
        else:
            rows, weights = focused_draw(focus[0][members], focus[1][members], lots[members], n, start)
            drawn.append((members[rows], weights))
    items, weights = map(np.concatenate, zip(*drawn, strict=True))
    return items, weights


def draw_gold(
    questions: Mapping[Name, Votes],
    n: int,
    seed: int,
    by: Sequence[str] = (),
    blind: Mapping[Name, Outcome] | None = None,
) -> Columns:
    """`n` unknown items of each question and group, focused if there are `blind` fits. The lowest lots come first.

    An item has one lot, so its questions come together, and a larger sample that is not focused extends a smaller.
    """
    drawn = {}
    for name, votes in questions.items():
        lots = _item_lots(votes, groups := groups_of(votes, by), seed)
        items, weights = _draw(votes, groups, lots, n, seed, None if blind is None else blind[name])
        drawn[name] = items, weights, lots[items]
    is_weighted = blind is not None or any(len(np.unique(weights)) > 1 for _, weights, _ in drawn.values())
    if any(votes.gold_draw or (is_weighted and votes.sampled_items().any()) for votes in questions.values()):
        raise OptionError(
            "The earlier gold and this sample would have unequal chances of being drawn, so they could not be joined. "
            "Draw one larger sample without --gold, and give the earlier gold with --reviewed.",
            code="gold-design",
        )
    sheets = {
        name: blank_sheet(questions[name], items, name is not None, {WEIGHT: weights.round(4)} if is_weighted else {})
        for name, (items, weights, _) in drawn.items()
    }
    return in_order(sheets, np.argsort(np.concatenate([lots for _, _, lots in drawn.values()]), kind="stable"))
