"""Some of the votes, and the votes of several parts as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import stacked
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._votes.soft import Soft
from crowdvote._votes.votes import Votes

_PER_ITEM = ("gold", "reviewed", "gold_ratings")


def known_items(votes: Votes) -> Array:
    """Whether gold or a review gives each item's right answer."""
    return np.zeros(votes.n_items, bool) if votes.gold is None else np.asarray(votes.gold != MISSING)


def votes_per_item(votes: Votes) -> Array:
    return np.bincount(votes.item.codes, minlength=votes.n_items)


def of_rows(votes: Votes, rows: Array) -> Votes:
    """Every item, annotator and class stays."""
    columns = {name: getattr(votes, name).at(rows) for name in ("item", "annotator", "label")}
    return replace(votes, **columns, soft=None if votes.soft is None else votes.soft.at(rows), times=None)


def of_annotators(votes: Votes, who: Sequence[int] | Array) -> Votes:
    """Every item and class stays."""
    theirs = of_rows(votes, np.flatnonzero(np.isin(votes.annotator.codes, who)))
    return replace(theirs, annotator=theirs.annotator.keeping(np.sort(who)))


def of_items(votes: Votes, is_wanted: Array) -> Votes:
    """Every annotator and class stays."""
    items, some = np.flatnonzero(is_wanted), of_rows(votes, np.flatnonzero(is_wanted[votes.item.codes]))
    kept = {name: cells.at(items).only_used() for name, cells in votes.kept.items()}
    item = some.item.keeping(items)
    parts = item.ids.parts and {name: part.only_used() for name, part in item.ids.parts.items()}
    known = {name: values[items] for name in _PER_ITEM if (values := getattr(votes, name)) is not None}
    return replace(some, item=Coded(replace(item.ids, parts=parts), item.codes), kept=kept, **known)


def joined_votes(parts: Sequence[Votes]) -> Votes:
    """What `of_items` gave for different items."""
    first, *others = filled = [part for part in parts if part.n_items] or parts[:1]
    if not others:
        return first
    filled = [replace(part, reviewed=known_items(part) & ~part.sampled_items()) for part in filled]
    known: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in filled])
        for name in _PER_ITEM
        if getattr(filled[0], name) is not None
    }
    annotator = Coded(first.annotator.ids, np.concatenate([part.annotator.codes for part in filled]))
    label = Coded(first.label.ids, np.concatenate([part.label.codes for part in filled]))
    kept = {name: stacked([part.kept[name] for part in filled]) for name in first.kept}
    soft = first.soft and Soft.joined([part.soft for part in filled if part.soft])
    item = stacked([part.item for part in filled])
    return replace(first, item=item, annotator=annotator, label=label, kept=kept, soft=soft, **known)
