"""How the report shows answers that are neither classes nor numbers. A kind describes them, and the page draws them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from crowdvote._core.arrays import Array


class Piece(NamedTuple):
    """A run of text. It is highlighted if it has `labels`, of which "" highlights without naming anything."""

    text: str
    labels: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()  # the labels to write after it


class Shape(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    label: str
    title: str  # shown on pointing at it


class Drawing(NamedTuple):
    shapes: Sequence[Shape]
    frame: tuple[float, float, float, float]  # x, y, width, height
    is_line: bool = False  # only x has a unit, and y counts lanes


Picture = Sequence[Piece] | Drawing


class Display(NamedTuple):
    disagreement: Array  # per item, from 0 to 1. NaN with fewer than two votes.
    meaning: str  # of the disagreement, as a sentence
    columns: Mapping[str, Array | pl.Series]  # further ones of the table of items, with a cell for each item
    pictures: Callable[[int, Array], Sequence[Picture]]  # from an item and some of its votes: the result, then those
    judged: str  # how the annotators were judged, as a sentence
