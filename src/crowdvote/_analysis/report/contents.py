"""The data in the page: every row, vote and kept text that there is room for."""

import base64
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.report.sections import Section
from crowdvote._analysis.report.tables import Table, cut
from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._model.annotators.confusions import Confusions
from crowdvote._votes.kind import kind_of

_SURE_ITEMS, _SURE_ANNOTATORS = 20_000, 5_000  # votes and kept text give way before these do
_MOST_OTHER_ROWS, _FEWEST_LETTERS, _FEWEST_VOTES = 2_000, 20, 20_000
_SIDE_LIST = 5  # the stride of a ranking that matters less
_LARGEST = 2.0**47  # six bytes, which a JavaScript number holds exactly
ABSENT = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Limits:
    items: int = 50_000
    annotators: int = 10_000
    votes: int = 3_000_000
    letters: int = 20_000  # of a kept text


@dataclass(frozen=True)
class Packed:
    parts: dict[str, str]
    voted_items: int | None = None  # if only so many have their votes in the page
    letters: int | None = None  # if kept texts are cut to so many
    lacks_rows: bool = False


def _rankings(tables: list[Table], subject: str) -> list[tuple[Ids, Array, int]]:
    rankings = []
    for table in tables:
        if table.subject == subject and table.ids is not None:
            rankings.append((table.ids, table.codes, 1 if len(table) == len(table.ids) else _SIDE_LIST))
            # A few bad votes earn no flag, and the busiest shape the most labels.
            for score in {"accuracy", "correlation", "f1"} & set(table.frame.columns):
                for name, stride, descending in ((score, 2, False), ("votes", _SIDE_LIST, True)):
                    order = table.frame[name].arg_sort(descending=descending, nulls_last=True).to_numpy()
                    rankings.append((table.ids, table.codes[order], stride))
    return rankings


class Contents:
    def __init__(self, sections: dict[str, Section], tables: dict[str, Table], items: list[Ids]) -> None:
        """`tables` are by their ids in the page. `items` are each question's, with any columns that name them."""
        self._sections, self._tables, self._own_items = sections, tables, items
        self._items = _Roster(_rankings(list(tables.values()), "item"), Limits.items)
        self._annotators = _Roster(_rankings(list(tables.values()), "annotator"), Limits.annotators)
        places = [self._items.places(section.votes.item.ids) for section in sections.values()]
        self._vote_places = [
            place[section.votes.item.codes] for place, section in zip(places, sections.values(), strict=True)
        ]
        sizes = (
            np.bincount(places[places != ABSENT], minlength=len(self._items.names)) for places in self._vote_places
        )
        self._votes_so_far = np.cumsum(sum(sizes))

    def _table(self, table: Table, items: int, annotators: int) -> dict[str, Any]:
        rows, places = np.arange(min(len(table), _MOST_OTHER_ROWS)), None
        if table.ids is not None:
            roster, most = (self._items, items) if table.subject == "item" else (self._annotators, annotators)
            places = roster.places(table.ids)[table.codes]
            rows = np.flatnonzero(places < most)
        columns = [
            vars(heading) | (_numbers(figure[rows], heading.decimals) if heading.is_numeric else _texts(figure[rows]))
            for heading, figure in zip(table.figure_headings, table.figures, strict=True)
        ]
        return {
            "subject": table.subject,
            "places": None if places is None else places[rows],
            "columns": columns,
            "terms": list(table.terms.items()),
            "size": len(rows),
            "total": len(table),
            "unbroken": int(np.count_nonzero(rows == np.arange(len(rows)))),
        }

    def _rows(self, items: int, annotators: int) -> tuple[str, bool]:
        tables = {name: self._table(table, items, annotators) for name, table in self._tables.items()}
        names = {"items": self._items.names[:items], "annotators": self._annotators.names[:annotators]}
        parts = [ids.parts or {} for ids in self._own_items]
        value = {key: part.to_list() for key, part in names.items()} | {"parts": self._per_item(parts, items)}
        is_cut = any(table["subject"] and table["size"] < table["total"] for table in tables.values())
        return _packed(value | {"tables": tables}), is_cut

    def _per_item(self, columns: list[dict[str, Coded]], items: int, letters: int | None = None) -> dict[str, Any]:
        """Each question's columns about its items, as codes into one list of texts."""
        cells = []
        for section, held_columns in zip(self._sections.values(), columns, strict=True):
            places = self._items.places(section.votes.item.ids)
            rows = np.flatnonzero(places < items)
            cells += [(places[rows], column.at(rows).to_text().alias("")) for column in held_columns.values()]
        text = pl.concat([pl.Series("", [], pl.String), *(cell for _, cell in cells)])
        distinct = Ids(text.drop_nulls().unique(maintain_order=True))
        codes = np.zeros((len(cells), min(items, len(self._items.names))), np.int32)
        for row, (held, column) in zip(codes, cells, strict=True):
            row[held] = distinct.find(column) + 1
        each = iter(codes)
        return {
            "texts": (distinct.text if letters is None else cut(distinct.text, letters)).to_list(),
            "questions": [[[name, next(each)] for name in names] for names in columns],
            "longest": distinct.text.str.len_chars().max() or 0,
        }

    def _kept(self, items: int, letters: int) -> tuple[str, int]:
        value = self._per_item([section.tables["items"].kept for section in self._sections.values()], items, letters)
        return _packed(value), value["longest"]

    def _voted_items(self, limits: Limits) -> int:
        return int(np.searchsorted(self._votes_so_far[: limits.items], limits.votes, "right"))

    def _votes(self, items: int, annotators: int) -> str:
        """The votes on the first `items`., and the confusion matrices of the first `annotators`."""
        questions, voters = [], self._annotators.names[:annotators].alias("")
        for (name, section), item in zip(self._sections.items(), self._vote_places, strict=True):
            votes, is_held = section.votes, item < items
            held = pl.DataFrame({"item": item, "who": votes.annotator.codes, "label": votes.label.codes}).filter(
                is_held
            )
            question: dict[str, Any] = {"name": name, "hasClasses": kind_of(votes).has_classes}
            question["isFreeForm"] = section.display is not None
            if votes.anonymous:
                held = held.group_by("item", "label").len().sort("item", "label")
                question["times"] = held["len"].to_numpy()
            else:
                held = held.sort("item", "who", maintain_order=True)
                names_held = votes.annotator.ids.text.gather(held["who"].unique(maintain_order=True)).alias("")
                voters = pl.concat([voters, names_held]).unique(maintain_order=True)
                question["who"] = Ids(voters).find(votes.annotator.ids.text)[held["who"].to_numpy()]
            label = Coded(votes.label.ids, held["label"].to_numpy())
            if not question["hasClasses"]:
                label = label.keeping(np.unique(label.codes))
            elif section.confusions is not None:
                question["confusions"] = self._confusions(section.confusions, votes.annotator.ids, annotators)
            sizes = np.bincount(held["item"].to_numpy(), minlength=items)
            questions.append(question | {"sizes": sizes, "label": label.codes, "classes": label.ids.text.to_list()})
        return _packed({"questions": questions, "others": voters[annotators:].to_list()})

    def _confusions(self, cells: Confusions, ids: Ids, annotators: int) -> dict[str, Any]:
        """Annotator by annotator, as `sizes` divides them. Weights and repeats make fractions, so tenths are kept."""
        who = self._annotators.places(ids)[cells.who]
        rows = np.argsort(who, kind="stable")[: np.count_nonzero(who < annotators)]
        return {
            "sizes": np.bincount(who[rows], minlength=annotators),
            "cells": cells.meant[rows].astype(np.int64) * cells.pairs.n_classes + cells.said[rows],
            "tenths": np.rint(10 * cells.times[rows]).astype(np.int64),
        }

    def within(self, room: int) -> Packed:
        """As much as fits in that many bytes."""
        rows_of, votes_of, kept_of = cache(self._rows), cache(self._votes), cache(self._kept)
        limits = Limits(len(self._items.names), len(self._annotators.names))
        while True:
            voted = self._voted_items(limits)
            rows, lacks_rows = rows_of(limits.items, limits.annotators)
            kept, longest = kept_of(limits.items, limits.letters)
            parts = {"rows": rows, "votes": votes_of(voted, limits.annotators), "kept": kept}
            held = replace(
                limits, votes=int(self._votes_so_far[:voted].max(initial=0)), letters=min(longest, limits.letters)
            )
            sizes = {name: len(part) for name, part in parts.items()}
            if sum(sizes.values()) <= room or (smaller := _tighter(held, sizes, room)) == held:
                letters = limits.letters if longest > limits.letters else None
                return Packed(parts, voted if voted < limits.items else None, letters, lacks_rows)
            limits = replace(smaller, votes=limits.votes if smaller.votes == held.votes else smaller.votes)


def _tighter(limits: Limits, sizes: dict[str, int], room: int) -> Limits:
    """Rows beyond the promised size go first, then the larger of the votes and the kept text, then more rows."""
    if limits.items > _SURE_ITEMS or limits.annotators > _SURE_ANNOTATORS:
        return replace(
            limits, items=min(limits.items, _SURE_ITEMS), annotators=min(limits.annotators, _SURE_ANNOTATORS)
        )
    excess = sum(sizes.values()) - room
    can_shrink = {"votes": limits.votes > 2 * _FEWEST_VOTES, "kept": limits.letters > _FEWEST_LETTERS}
    largest = max((name for name in can_shrink if can_shrink[name]), key=sizes.__getitem__, default=None)
    if largest is None or sizes[largest] < room / 20:
        share = min(0.9 * room / (room + excess), 0.8)
        return replace(limits, items=int(limits.items * share), annotators=int(limits.annotators * share))
    share = max(0.9 * (1 - excess / sizes[largest]), 0.4)
    if largest == "votes":
        return replace(limits, votes=max(int(limits.votes * share), _FEWEST_VOTES))
    return replace(limits, letters=max(int(limits.letters * share), _FEWEST_LETTERS))


def _numbers(column: pl.Series, decimals: int) -> dict[str, Any]:
    """Each value as a whole number of steps above the lowest, counted from 1. An empty cell is 0."""
    values = column.cast(pl.Float64).to_numpy()
    known = values[~np.isnan(values)]
    if len(known) and (largest := np.abs(known).max()):
        decimals = min(decimals, int(np.floor(np.log10(_LARGEST) - np.log10(largest))))
    lowest = np.rint(known.min() * 10.0**decimals) if len(known) else 0.0
    steps = np.nan_to_num(np.rint(values * 10.0**decimals) - lowest + 1)
    return {"steps": steps.astype(np.int64), "lowest": float(lowest), "exponent": decimals}


def _texts(column: pl.Series) -> dict[str, Any]:
    """Each cell as a place among the distinct texts, counted from 1. An empty cell is 0."""
    coded = encode(column)
    return {"codes": coded.codes + 1, "texts": coded.ids.text.to_list()}


def _packed(value: Any) -> str:
    """JSON whose long arrays are stored apart, as compressed bytes. scripts/unpack.js reads it.

    `value` may hold arrays of natural numbers. Equal ones are stored once, as a job's questions share many.
    """
    starts: dict[bytes, int] = {}
    size = 0

    def store(array: Any) -> dict[str, list[int]]:
        nonlocal size
        width = (int(array.max(initial=0)).bit_length() + 7) // 8
        # All the low bytes, then all the next ones: like bytes side by side compress better.
        planes = array.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()
        if planes not in starts:
            starts[planes], size = size, size + len(planes)
        return {"array": [starts[planes], len(array), width]}

    head = json.dumps(value, default=store, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    compressor = zlib.compressobj(4)
    pieces = [compressor.compress(piece) + compressor.flush(zlib.Z_BLOCK) for piece in (head, b"\n", *starts)]
    return base64.b64encode(b"".join([*pieces, compressor.flush()])).decode()


class _Roster:
    def __init__(self, rankings: Iterable[tuple[Ids, Array, int]], most: int) -> None:
        """A ranking is ids, their codes from the most deserving, and a stride: it gets one turn in that many."""
        claims = [pl.DataFrame(schema={"name": pl.String, "turn": pl.Int64})]
        for ids, codes, stride in rankings:
            first = codes[: most // stride]
            claims.append(pl.DataFrame({"name": ids.text.gather(first), "turn": np.arange(len(first)) * stride}))
        names = pl.concat(claims).sort("turn", maintain_order=True)["name"]
        self.names = names.unique(maintain_order=True).head(most)
        self._places: dict[Ids, Array] = {}

    def places(self, ids: Ids) -> Array:
        """Where each of one question's `ids` stands here, or ABSENT."""
        if ids not in self._places:
            found = Ids(self.names).find(ids.text)
            self._places[ids] = np.where(found < 0, ABSENT, found)
        return self._places[ids]
