"""The annotator table's columns for a scale. They come from one model, whichever method gave the ratings."""

import numpy as np

from crowdvote._core.arrays import Array, ratio
from crowdvote._core.coding.ids import Coded
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.raters import RaterFit, Raters, Shrinkage
from crowdvote._engine.fitting.units import numbers_of

_SHRINKAGE = Shrinkage(noise_votes=5.0, slope_variance=0.1)  # looser than for rating: the table is to show differences


def _count(block: Block) -> Statistics:
    size, rows = block.pairs.n_annotators, block.vote_rows
    who, on_gold = block.pairs.annotator.take(block.vote_pairs), block.sampled[rows]
    errors = np.zeros(len(rows)) if block.gold_ratings is None else np.abs(numbers_of(block) - block.gold_ratings[rows])
    return {
        "in_company": np.bincount(who[block.sizes[rows] > 1], minlength=size),
        "gold_votes": np.bincount(who[on_gold], minlength=size),
        "gold_errors": np.bincount(who[on_gold], errors[on_gold], size),
    }


def fit_raters(crowd: Crowd, *families: Array) -> Raters:
    return RaterFit(_SHRINKAGE).run(crowd, *families)


def rater_columns(crowd: Crowd, raters: Raters) -> dict[str, Coded | Array]:
    total, unit = crowd.total(_count), raters.units.deviation
    estimates = {"severity": 0.0 - unit * raters.offset, "stretch": raters.slope, "noise": unit * np.sqrt(raters.noise)}
    columns: dict[str, Coded | Array] = {
        name: np.where(total["in_company"] > 0, values, np.nan) for name, values in estimates.items()
    }
    error = ratio(total["gold_errors"], total["gold_votes"], np.nan)
    return columns | {"gold_votes": total["gold_votes"].astype(np.int64), "gold_error": error}
