"""Texts against gold, by their word edits."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein

from crowdvote._core.arrays import Array
from crowdvote._kinds.kind import Contest
from crowdvote._kinds.text.words import Texts


def _measure(words: Array, edits: Array, weights: Array) -> dict[str, Array]:
    return {
        "word_error_rate": weights @ edits[:, 0] / np.maximum(weights @ words[:, 0], 1),
        "accuracy": weights @ (edits[:, 0] == 0) / weights.sum(axis=1),
    }


def contest(gold: pl.Series, answers: Mapping[str, pl.Series]) -> Contest:
    words, size = Texts.of(pl.concat([gold, *answers.values()]).fill_null("")).words, len(gold)
    right = words[:size]
    edits = {
        name: np.array([list(map(Levenshtein.distance, right, words[size * place : size * (place + 1)]))]).T
        for place, name in enumerate(answers, 1)
    }
    return Contest(np.array([list(map(len, right))]).T, edits, _measure)
