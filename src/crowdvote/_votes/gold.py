"""Known labels, matched to the votes' items and classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.coding.keys import joined
from crowdvote._core.decimals import with_decimal_points
from crowdvote._core.errors import InputError, OptionError, counted, listed, located, quoted, warn
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.gold_design import BY_CLASS, WEIGHT, GoldDraw, weights_in
from crowdvote._votes.guards import unguarded
from crowdvote._votes.kind import kind_of
from crowdvote._votes.scale import is_of_numbers
from crowdvote._votes.tables.columns import ID_AND_SYSTEM, find_column, named_columns, plain, role_of
from crowdvote._votes.tables.frames import Table, library_of
from crowdvote._votes.tables.parts import joined_parts
from crowdvote._votes.verdicts import as_verdicts
from crowdvote._votes.votes import Votes

_MOST_STRATA = 25  # each needs gold of its own, and a probability on every item


@dataclass(frozen=True)
class Gold:
    """Distinct items and their labels, both as text."""

    items: pl.Series
    labels: pl.Series
    source: str
    reviewed: bool = False  # someone chose these items, so they are no random sample
    weights: pl.Series | None = None  # as text
    design: str | None = None  # as the user gave it

    @classmethod
    def of(cls, items: pl.Series, labels: pl.Series, source: str, weights: pl.Series | None = None) -> "Gold":
        rows = pl.DataFrame({"item": items, "label": labels}).with_columns(weight=weights)
        rows = joined_parts(rows.drop_nulls(["item", "label"]), ["item"])
        rows = rows.unique(["item", "label"], keep="last", maintain_order=True)
        clashes = rows.filter(pl.col("item").is_duplicated()).sort("item")
        if len(clashes):
            raise InputError(
                f"{source}: item {quoted(clashes['item'][0])} has more than one label "
                f"({listed(clashes['label'][:2])}). Keep one label per item."
            )
        if not len(rows):
            raise InputError(f"{source}: there is no label in it. Give a row per item, with its label.")
        return cls(rows["item"], rows["label"], source, weights=None if weights is None else rows["weight"])

    @classmethod
    def joined(cls, parts: Sequence["Gold"]) -> "Gold":
        items, labels = pl.concat(part.items for part in parts), pl.concat(part.labels for part in parts)
        weights = None
        if any(part.weights is not None for part in parts):  # a file without them is then refused, as of another draw
            weights = pl.concat(
                part.labels.clear(len(part.labels)) if part.weights is None else part.weights for part in parts
            )
        return cls.of(items, labels, ", ".join(dict.fromkeys(part.source for part in parts)), weights)

    def unguarded(self, items: pl.Series, classes: pl.Series) -> "Gold":
        """In the votes' spelling, if it is a download from the report."""
        ids, labels = unguarded(self.items, items), unguarded(self.labels, classes)
        if ids.equals(self.items) and labels.equals(self.labels):
            return self
        return replace(Gold.of(ids, labels, self.source, self.weights), reviewed=self.reviewed, design=self.design)

    def draw(self, space: LabelSpace) -> GoldDraw | None:
        """None for a plain random sample. Known chances say more than any design, unless that is "random"."""
        if self.reviewed or self.design == "random":
            return None
        weighted = None if self.weights is None else GoldDraw.weighted(self.items, self.weights, self.source)
        if weighted is not None and np.ptp(np.asarray(weighted.weights)):  # equal chances can be checked as random
            if self.design is not None:
                warn(f"{self.source}: used the column {WEIGHT!r}, and not --gold-design {self.design}.")
            return weighted
        if self.design is not None and (not kind_of(space).has_classes or len(space.classes) > _MOST_STRATA):
            raise OptionError(
                f"--gold-design {self.design} is for votes on at most {_MOST_STRATA} classes. "
                "Give the gold a column 'weight' instead: 1 over each item's chance of being drawn.",
                code="gold-design",
            )
        if self.design == BY_CLASS:
            absent = np.setdiff1d(np.arange(len(space.classes)), kind_of(space).place(space, self.labels)[0])
            if len(absent):
                warn(
                    f"{self.source}: it is drawn by class, but has no {listed(space.classes.text.gather(absent))}. "
                    "A class without gold is taken to have no items, and gold of one class says nothing of the rest."
                )
        return None if self.design is None else GoldDraw(self.design)


def gold_columns(names: Sequence[str], item: str | None = None) -> tuple[str, str]:
    item, label = find_column(names, "item", item), find_column(names, "gold") or find_column(names, "label")
    rest = [name for name in names if name not in (item, label)]
    if len(names) == 2 and not any(map(role_of, rest)):
        item, label = item or rest.pop(0), label or rest.pop(0)
    if item is None or label is None:
        raise InputError(f"the header has {listed(names)}. Call its columns 'item' and 'label'.")
    return item, label


def item_names(votes: Any) -> str | None:
    """The columns that together name the votes' items, as A,B."""
    parts = votes.item.ids.parts if isinstance(votes, Votes) else None
    return None if parts is None else ",".join(parts)


def item_columns(names: Sequence[str], item: str | None) -> list[str] | None:
    """Where several columns name the votes' items, the same ones of another table."""
    if item is None or "," not in item or item in names:
        return None
    try:
        return named_columns(names, item, "--item")
    except InputError:
        if item == ",".join(ID_AND_SYSTEM):  # names that a reader chose, which a person's sheet need not use
            systems = [name for name in names if plain(name).removesuffix("name") in ("system", "model", "provider")]
            if len(systems) == 1 and (sample := find_column(names, "item")):
                return [sample, *systems]
        raise InputError(f"the votes' items are named by {item}, and this has only {listed(names)}.") from None


def label_column(names: Sequence[str]) -> str:
    if label := find_column(names, "gold") or find_column(names, "label") or (len(names) == 1 and names[0]):
        return label
    if not names:
        raise InputError("it names the items, and has no column of labels. Add one called 'label'.")
    raise InputError(f"it is unclear which of {listed(names)} is the label. Call that column 'label'.")


def items_and_label(names: Sequence[str], item: str | None, label: str | None = None) -> list[str]:
    """The columns that name the items, and last that of the labels. `item` and `label` are the votes' names."""
    parts = item_columns(names, item)
    asked = [name for name in names if label and plain(name) == plain(label)]
    if len(asked) == 1 and not any(role_of(name) == "gold" or plain(name) == "label" for name in names):
        rest = [name for name in names if name not in asked]
        if parts or (found := item if item in rest else find_column(rest, "item")):
            return [*(parts or [str(found)]), *asked]
    if parts:
        columns = [*parts, label_column([name for name in names if name not in parts])]
    else:
        columns = list(gold_columns(names, item if item in names else None))
    if label and not asked and plain(columns[-1]) == WEIGHT:
        raise InputError(f"it has weights, and no answers to {quoted(label)}. Fill in a column of that name.")
    return columns


def spelled_for(votes: Any, labels: pl.Series, has_decimal_commas: bool) -> pl.Series:
    """Gold for votes on a scale is numbers, which may have decimal commas."""
    scale = getattr(votes, "scale", None)
    is_numbers = scale and is_of_numbers(scale, getattr(votes, "classes", None))
    return with_decimal_points(labels, has_decimal_commas) if is_numbers else labels


def _keys(items: list[Any]) -> pl.Series:
    if items and all(isinstance(item, tuple) and len(item) == len(items[0]) for item in items):
        return joined([encode_values(list(part)).to_text() for part in zip(*items, strict=True)])
    return encode_values(items).to_text()


def as_gold(gold: Any, source: str = "gold", item: str | None = None, label: str | None = None) -> Gold:
    """Gold from a mapping of item to label, a pandas Series indexed by item, or a table."""
    if isinstance(gold, Gold):
        return gold
    is_series = library_of(gold) == "pandas" and gold.ndim == 1
    if is_series and item is not None and gold.index.nlevels > 1:
        return Gold.of(
            _keys(list(gold.index)),
            Table(gold.to_frame("label").reset_index(drop=True)).coded("label").to_text(),
            source,
        )
    if is_series:
        gold = gold.rename("label").rename_axis("item").reset_index()
    elif isinstance(gold, Mapping) and not any(np.ndim(value) for value in gold.values()):
        keys = encode_values(list(gold)).to_text() if item is None else _keys(list(gold))
        return Gold.of(keys, encode_values(list(gold.values())).to_text(), source)
    with located(source):
        table = Table(gold)
        *parts, label = items_and_label(table.names, item, label)
        wanted = [name for name in table.names if name in (*parts, label) or name.strip().lower() == WEIGHT]
        cells = pl.DataFrame({name: table.coded(name).to_text() for name in wanted})
        return Gold.of(
            joined([cells[name] for name in parts]), cells[label], source, weights_in(cells, [*parts, label])
        )


def check_gold_matches(gold: Gold, matched: int, some_items: pl.Series) -> None:
    if not matched:
        raise InputError(
            f"{gold.source}: none of its items ({listed(gold.items, 3)}) is among the votes' items "
            f"({listed(some_items, 3)}). Use the same item ids in both.",
            code="no-gold-match",
        )
    if unmatched := len(gold.items) - matched:
        what = counted(unmatched, "reviewed item" if gold.reviewed else "gold item")
        warn(f"{gold.source}: left out {what} that the votes do not have.")


def space_of(votes: Votes) -> LabelSpace:
    return LabelSpace(votes.label.ids, votes.ordered, votes.scale)


@dataclass(frozen=True)
class Known:
    """Per item: its right class, whether that is from a review, and on a scale its right number."""

    codes: Array | None = None
    reviewed: Array | None = None
    ratings: Array | None = None

    def with_more(self, gold: Gold, items: Ids, rows: Array, space: LabelSpace) -> "Known":
        """`rows` is each item's row of `gold`, or MISSING. An item that was gold stays gold if reviewed."""
        met = np.flatnonzero(rows != MISSING)
        answers, numbers = kind_of(space).place(space, gold.labels.gather(rows[met]))
        codes = np.full(len(items), MISSING, np.int32) if self.codes is None else self.codes.copy()
        reviewed = np.zeros(len(items), bool) if self.reviewed is None else self.reviewed.copy()
        was_gold, differs, ratings = (codes[met] != MISSING) & ~reviewed[met], codes[met] != answers, None
        if numbers is not None:
            ratings = np.full(len(items), np.nan) if self.ratings is None else self.ratings.copy()
            differs, ratings[met] = ratings[met] != numbers, numbers
        if gold.reviewed and len(clashes := met[was_gold & differs]):
            item = quoted(items.text[int(clashes[0])])
            raise InputError(f"{gold.source}: item {item} has another label in the gold. Correct one of them.")
        codes[met], reviewed[met] = answers, gold.reviewed & ~was_gold
        return Known(codes, reviewed if reviewed.any() else None, ratings)


def in_verdicts_of(classes: Ids, gold: Gold) -> tuple[Gold, list[str]]:
    """The gold with its words for pass and fail as the votes have them, and a note of any change."""
    if not (verdicts := as_verdicts(gold.labels.unique(), classes.text)):
        return gold, []
    said = ", ".join(f"{quoted(old)} as {quoted(new)}" for old, new in verdicts.items())
    return replace(gold, labels=gold.labels.replace(verdicts)), [f"In {gold.source}, read {said}."]


def with_gold(votes: Votes, gold: Any) -> Votes:
    """The votes with `gold` added to any gold that they already have."""
    if gold is None:
        return votes
    gold = as_gold(gold, item=item_names(votes)).unguarded(votes.item.ids.text, votes.label.ids.text)
    if not kind_of(votes).is_free_form:
        gold, notes = in_verdicts_of(votes.label.ids, gold)
        votes = replace(votes, notes=(*votes.notes, *notes))
    rows = Ids(gold.items).find(votes.item.ids.text)
    items = np.flatnonzero(rows != MISSING)
    check_gold_matches(gold, len(items), votes.item.ids.text)
    labels = gold.labels.gather(rows[items])
    classes = space_of(votes).with_gold(labels, gold.source)
    if len(classes) > votes.n_classes:
        votes = votes.with_classes(classes)
    known = Known(votes.gold, votes.reviewed, votes.gold_ratings).with_more(gold, votes.item.ids, rows, space_of(votes))
    draw = votes.gold_draw if gold.reviewed else gold.draw(space_of(votes))
    if not gold.reviewed and (draw or votes.gold_draw) and (votes.sampled_items() & (rows == MISSING)).any():
        raise InputError(
            f"{gold.source}: the votes have gold already, which was not drawn with this.", code="gold-design"
        )
    return replace(votes, gold=known.codes, reviewed=known.reviewed, gold_ratings=known.ratings, gold_draw=draw)


def without_answers(votes: Votes) -> Votes:
    return replace(votes, gold=None, reviewed=None, gold_ratings=None, gold_draw=None)
