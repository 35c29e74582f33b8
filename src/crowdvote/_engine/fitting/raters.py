"""A model of numeric votes: a vote is the annotator's offset, plus their slope times the item's value, plus noise.

It works in standard units, in which the votes have mean 0 and deviation 1.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, ratio
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import count_once, counted_from_one, joined_families
from crowdvote._engine.fitting.loop import iterate
from crowdvote._engine.fitting.parameters import Parameters, PerAnnotator
from crowdvote._engine.fitting.units import Units, numbers_of

_LEAST_NOISE = 1e-10
_USUAL_OFFSET, _PSEUDO_RATERS = 0.1, 2.0  # a variance, and how much it counts beside the offsets found


@dataclass(frozen=True)
class Shrinkage:
    """How firmly each annotator is held to the crowd's average."""

    noise_votes: float = 60.0
    slope_variance: float = 0.01


class Raters(Parameters):
    units: Units
    family: PerAnnotator  # counting from 1, with 0 for none
    offset: PerAnnotator
    slope: PerAnnotator
    noise: PerAnnotator  # a variance, which includes the offset's own variance
    usual_noise: float
    item_variance: float
    repeats: float  # the effective votes beyond each item's first. Only they show how noisy a vote is.

    def estimate(self, block: Block, pairs: Pairs) -> tuple[Array, Array, Array]:
        """Each item's value, its variance and the plain mean, in standard units. The block counts families once."""
        slope, noise = pairs.with_average(self.slope, 1.0), pairs.with_average(self.noise, self.usual_noise)
        voters, votes = _matrices(block, self.units.standard(numbers_of(block)), pairs.n_annotators)
        count = block.effective_votes
        if (slips := self.units.slips(block)).any():
            voters.data, votes.data = np.where(slips, 0, voters.data), np.where(slips, 0, votes.data)
            count = voters.sum(axis=1)
        values, precision = _posterior(voters, votes, self.offset, slope, noise, self.item_variance)
        # One pseudo-disagreement, or a few votes that happen to agree would look exact.
        return values, 1 / precision + 1 / ((self.repeats + 1) * count), votes.sum(axis=1) / count


def _matrices(block: Block, numbers: Array, width: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """items x annotators: each vote's weight, and that times its number."""
    who, plain = block.pairs.annotator.take(block.vote_pairs).astype(block.vote_pairs.dtype), block.matrix
    voters, votes = (
        sparse.csr_array((data, who, plain.indptr), (len(block), width)) for data in (plain.data, plain.data * numbers)
    )
    return voters, votes


def _posterior(
    voters: sparse.csr_array, votes: sparse.csr_array, offset: Array, slope: Array, noise: Array, item_variance: float
) -> tuple[Array, Array]:
    weight = slope / noise
    precision = voters @ (weight * slope) + 1 / item_variance
    return (votes @ weight - voters @ (weight * offset)) / precision, precision


@dataclass(frozen=True, eq=False, kw_only=True)
class _Sheet(Block):
    """A block laid out by annotator, as there may be as many pairs as votes. The reviews are one more annotator."""

    voters: sparse.csr_array
    votes: sparse.csr_array
    squares: Array  # per annotator


def _as_sheet(block: Block, family: Array | None, units: Units) -> Block:
    block, width = count_once(block, family), block.pairs.n_annotators + 1
    numbers = units.standard(numbers_of(block))
    voters, votes = _matrices(block, numbers, width)
    squares = np.bincount(voters.indices, votes.data * numbers, width).astype(float)
    if block.reviewed is not None and block.gold_ratings is not None and len(rows := np.flatnonzero(block.reviewed)):
        known, cells = units.standard(block.gold_ratings[rows]), (rows, np.full(len(rows), width - 1))
        voters = voters + sparse.csr_array((np.ones(len(rows)), cells), voters.shape)
        votes, squares[-1] = votes + sparse.csr_array((known, cells), votes.shape), known @ known
    plain = block.matrix, block.pairs, block.items, block.keys, block.gold
    return _Sheet(*plain, voters=voters, votes=votes, squares=squares)


def _count(sheet: Block) -> Statistics:
    assert isinstance(sheet, _Sheet)
    counts, sums = sheet.voters.sum(axis=1), sheet.votes.sum(axis=1)
    return {
        "votes": sheet.voters.sum(axis=0),
        "sums": sheet.votes.sum(axis=0),
        "squares": sheet.squares,
        "between": np.array((sums**2 / counts).sum()),
        "items": np.array(len(sheet)),
    }


class _State(Parameters):
    offset: Array
    slope: Array
    noise: Array
    offset_error: Array
    offset_variance: float
    item_variance: float


def _expect(sheet: Block, state: _State) -> Statistics:
    assert isinstance(sheet, _Sheet)
    values, precision = _posterior(
        sheet.voters, sheet.votes, state.offset, state.slope, state.noise, state.item_variance
    )
    squares, by_annotator = values**2 + 1 / precision, sheet.voters.T
    return {
        "values": by_annotator @ values,
        "squares": by_annotator @ squares,
        "products": sheet.votes.T @ values,
        "all_squares": np.array(squares.sum()),
    }


def _step(state: _State, sheets: Crowd, seen: Statistics, shrinkage: Shrinkage) -> tuple[_State, float]:
    """Regress each annotator's votes on the items' values. The objective is the log of the noise that is left."""
    total, n = sheets.total(partial(_expect, state=state)), seen["votes"]
    values, squares, products = total["values"], total["squares"], total["products"]
    pull = state.noise / shrinkage.slope_variance
    for_offset, for_slope = n + state.noise / state.offset_variance, squares + pull
    determinant = for_offset * for_slope - values**2
    offset = (for_slope * seen["sums"] - values * (products + pull)) / determinant
    slope = (for_offset * (products + pull) - values * seen["sums"]) / determinant
    errors = seen["squares"] + offset * (n * offset + 2 * slope * values - 2 * seen["sums"])
    errors += slope * (slope * squares - 2 * products)
    errors += state.noise * (n * for_slope + squares * for_offset - 2 * values**2) / determinant
    shares = np.append(n[:-1], 0) / n[:-1].sum()  # the scale is the annotators', not the reviewer's
    noise = (errors + shrinkage.noise_votes * errors[:-1].sum() / n[:-1].sum()) / (n + shrinkage.noise_votes)
    noise = np.maximum(noise, _LEAST_NOISE)
    noise[-1] = noise.min()  # a review is as good as the best vote, at least
    stretch = max(float(shares @ slope), 0.5)
    offset, error = offset - slope / stretch * (shares @ offset), state.noise * for_slope / determinant
    spread = (offset**2 + error)[:-1].sum() + _PSEUDO_RATERS * _USUAL_OFFSET
    following = _State(
        offset=offset,
        slope=slope / stretch,
        noise=noise,
        offset_error=error,
        offset_variance=spread / (len(n) - 1 + _PSEUDO_RATERS),
        item_variance=float((total["all_squares"] * stretch**2 + 1) / (seen["items"] + 1)),
    )
    return following, -float(shares @ np.log(noise)) / 2


@dataclass(frozen=True)
class RaterFit:
    shrinkage: Shrinkage = Shrinkage()
    max_iter: int = 500
    tol: float = 1e-5

    def run(self, crowd: Crowd, *families: Array) -> Raters:
        """`families` are any beside those declared."""
        units, family = Units.of(crowd), joined_families(crowd.pairs, *families)
        crowd = units.without_wild_items(crowd)
        sheets = crowd.with_blocks(partial(_as_sheet, family=family, units=units))
        seen = sheets.total(_count)
        repeats, ones = round(float(seen["votes"].sum() - seen["items"])), np.ones(len(seen["votes"]))
        within = max(float(ratio(seen["squares"].sum() - seen["between"], repeats)), _LEAST_NOISE)
        state = _State(
            offset=0 * ones,
            slope=ones,
            noise=within * ones,
            offset_error=0 * ones,
            offset_variance=_USUAL_OFFSET if repeats else 0.0,
            item_variance=max(1 - within, 0.1),
        )
        if repeats and within > _LEAST_NOISE:  # otherwise nothing tells one annotator from another
            step = partial(_step, sheets=sheets, seen=seen, shrinkage=self.shrinkage)
            state = iterate(step, state, self.max_iter, self.tol)
        return Raters(
            units=units,
            family=counted_from_one(family, crowd.pairs.n_annotators),
            offset=state.offset[:-1],
            slope=state.slope[:-1],
            noise=(state.noise + state.offset_error)[:-1],
            usual_noise=float(np.average(state.noise, weights=seen["votes"])) + state.offset_variance,
            item_variance=state.item_variance,
            repeats=repeats,
            history=state.history,
            converged=state.converged,
        )
