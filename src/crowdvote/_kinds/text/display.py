"""An item's texts for the report, each with the words highlighted in which it differs from the label."""

from itertools import groupby

import polars as pl
from rapidfuzz.distance import Levenshtein

from crowdvote._kinds.display import Piece
from crowdvote._kinds.text.words import Texts

_LEFT_OUT = "\u2038"  # a caret


def _against_first(texts: Texts, own: int) -> list[Piece]:
    typed, runs = texts.pieces[own].to_list(), []
    for tag, _, _, start, end in Levenshtein.opcodes(texts.words[0], texts.words[own]).as_list():
        runs.append((tag != "equal", "".join(typed[start:end])))
    pieces = [
        Piece("".join(text for _, text in run) or _LEFT_OUT, ("",) * differs)
        for differs, run in groupby(runs, lambda run: run[0])
    ]
    return pieces if typed else [Piece(texts.typed[own]), *pieces]


def differences(label: str, votes: list[str]) -> list[list[Piece]]:
    texts = Texts.of(pl.Series([label, *votes]))
    return [[Piece(label)], *(_against_first(texts, own + 1) for own in range(len(votes)))]
