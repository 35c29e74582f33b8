"""Learning from gold what the crowd gets wrong together.

A multinomial ridge regression changes the fit's log probabilities. Its prior is to change nothing, and several
deviations of that prior are averaged by their cross-validated likelihood.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, column_sum, leaders, log, one_hot, softmax, stable_uniform
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Block
from crowdvote._engine.candidates import CandidateBlock
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.parameters import ArrayGroup, PerAnnotator
from crowdvote._engine.fitting.signs import LEAST_GOLD, warning_about_gold

FOLDS = 5
PRIOR_DEVIATIONS = (0.1, 0.4, 1.6)
_FOLD_STREAM = np.uint64(0x666F6C64)  # apart from the lots of ties and of gold samples
_MOST_CLASSES = 20  # with coefficients of their own. Gold for more than these would be too thin.


def gold_sample(crowd: Crowd) -> Block | None:
    """The gold items that have votes, as one block on this machine. None if they are too few, or not random."""
    if crowd.gold_items < LEAST_GOLD or warning_about_gold(crowd) is not None:
        return None
    sample = crowd.block_of(lambda block: block.sampled)
    # In one order however the items are divided, since it decides the folds of equally difficult items.
    return sample.subset(np.argsort(sample.keys)) if len(sample) >= LEAST_GOLD else None


def without_sampled_gold(block: Block) -> Block:
    return replace(block, gold=np.where(block.sampled, MISSING, block.gold))


@dataclass(frozen=True)
class _Features:
    """What the regression sees of some items. The last axis of an array is a column of their block."""

    logs: Array  # terms x items x columns. The first is a class's log probability, and the next its log votes.
    log_sizes: Array
    shares: Array  # items x (1 and the common classes): a constant, and the centred vote shares
    voters: sparse.coo_array | sparse.csr_array  # (items x columns) x annotators. Only picking rows needs CSR.
    common: Array

    @classmethod
    def of(cls, block: Block, probabilities: Array, of_labels: Array | None, common: Array) -> Self:
        counts, votes, rows, pairs = block.tally(), block.effective_votes, block.vote_rows, block.pairs
        terms = [log(probabilities / block.column_sizes), np.log(counts + 0.5)]
        if isinstance(block, CandidateBlock):  # in place of the classes' own coefficients
            terms += [marks * np.log(pairs.n_classes) for marks in (counts > 0, leaders(terms[0]))]
        if of_labels is not None:  # so that the gold can move weight between the labels and the soft votes
            terms.append(log(of_labels) - terms[0])
        logs = np.stack(terms)
        shares = np.column_stack([np.ones(len(block)), counts[:, common] / votes[:, None] - 1 / pairs.n_classes])
        cells = rows * counts.shape[1] + block.vote_columns, pairs.annotator.take(block.vote_pairs)
        voters = sparse.coo_array((block.matrix.data / np.sqrt(votes)[rows], cells), (counts.size, pairs.n_annotators))
        return cls(logs - logs.mean(axis=2, keepdims=True), np.log(block.column_sizes), shares, voters, common)

    def at(self, rows: Array) -> Self:
        cells = (rows[:, None] * len(self.log_sizes) + np.arange(len(self.log_sizes))).ravel()
        return replace(self, logs=self.logs[:, rows], shares=self.shares[rows], voters=self.voters[cells])

    def logits(self, weights: Array, shifts: Array, trust: Array) -> Array:
        logits = self.logs[0] + np.tensordot(weights, self.logs, 1) + self.log_sizes
        logits[:, self.common] += self.shares @ shifts
        return np.asarray(logits + (self.voters @ trust).reshape(logits.shape))

    def curvatures(self) -> Array:
        """Of the log likelihood in each coefficient, before any is changed."""
        chances = softmax(self.logs[0] + self.log_sizes)[0]
        spreads, centred = chances * (1 - chances), self.logs - (self.logs * chances).sum(axis=2, keepdims=True)
        of_weights, of_shifts = (centred**2 * chances).sum(axis=(1, 2)), self.shares.T**2 @ spreads[:, self.common]
        return np.concatenate([of_weights, of_shifts.ravel(), self.voters.T.power(2) @ spreads.ravel()])


def _regress(features: _Features, truth: Array, counts: Array, deviation: float) -> tuple[Array, Array, Array]:
    """The most probable weights, shifts and trust, given a normal prior. `counts` are the items' sample weights."""
    from scipy.optimize import minimize

    trust, active = np.zeros(features.voters.shape[1]), np.unique(features.voters.indices)
    features, is_true = replace(features, voters=features.voters[:, active]), one_hot(truth, len(features.log_sizes))
    shape, by_voter = (features.shares.shape[1], len(features.common)), features.voters.T.tocsr()
    first_voter = len(features.logs) + shape[0] * shape[1]
    steps = 1 / np.sqrt(features.curvatures() + deviation**-2)  # the search is far shorter in these units

    def split(scaled: Array) -> tuple[Array, Array, Array]:
        values = scaled * steps
        return (
            values[: len(features.logs)],
            values[len(features.logs) : first_voter].reshape(shape),
            values[first_voter:],
        )

    def loss(scaled: Array) -> tuple[float, Array]:
        logits = features.logits(*split(scaled))
        fitted = np.einsum("ik,ik,i->", logits, is_true, counts)
        errors, normalisers = softmax(logits)
        errors -= is_true
        errors *= counts[:, None]
        slopes = (
            np.einsum("tik,ik->t", features.logs, errors),
            (features.shares.T @ errors[:, features.common]).ravel(),
            by_voter @ errors.ravel(),
        )
        pull = scaled * (steps / deviation) ** 2
        return float(normalisers.ravel() @ counts - fitted + scaled @ pull / 2), steps * np.concatenate(slopes) + pull

    # Run to the end, or the order of the items would show in the labels.
    best = minimize(loss, np.zeros(len(steps)), jac=True, method="L-BFGS-B", options={"ftol": 1e-13})
    weights, shifts, trust[active] = split(best.x)
    return weights, shifts, trust


class Correction(ArrayGroup):
    """The last axis of the coefficients runs over the prior's deviations."""

    weights: Array
    shifts: Array
    trust: PerAnnotator
    mix: Array
    common: Array

    def _shares(self, block: Block) -> Array:
        return self.mix

    def apply(self, block: Block, probabilities: Array, of_labels: Array | None = None) -> Array:
        features, mixed = _Features.of(block, probabilities, of_labels, self.common), np.zeros_like(probabilities)
        for place, share in enumerate(self._shares(block)):
            logits = features.logits(self.weights[:, place], self.shifts[..., place], self.trust[:, place])
            mixed += share * softmax(logits)[0]
        return mixed


class CrossFitted(Correction):
    """The last axis runs over folds of all items. Each item is corrected by the gold of the other folds."""

    def _shares(self, block: Block) -> Array:
        return one_hot(_folds_by_id(block), FOLDS).T[:, :, None]


def _folds_by_id(block: Block) -> Array:
    return np.asarray(stable_uniform(block.keys ^ _FOLD_STREAM, 0, 1)[:, 0] * FOLDS, np.intp)


def _common_classes(sample: Block) -> Array:
    if isinstance(sample, CandidateBlock):  # its columns are other classes on every item
        return np.empty(0, np.intp)
    presence = np.bincount(sample.gold, minlength=sample.pairs.n_classes) + column_sum(sample.shares())
    return np.sort(np.argsort(-presence.round(9), kind="stable")[:_MOST_CLASSES])


def _features_of_gold(sample: Block, probabilities: Array, of_labels: Array | None) -> _Features:
    features = _Features.of(sample, probabilities, of_labels, _common_classes(sample))
    return replace(features, voters=features.voters.tocsr())


def _stacked(fits: list[tuple[Array, Array, Array]]) -> dict[str, Array]:
    return {
        name: np.stack(part, -1)
        for name, part in zip(("weights", "shifts", "trust"), zip(*fits, strict=True), strict=True)
    }


def cross_fit(sample: Block, probabilities: Array, counts: Array, of_labels: Array | None = None) -> CrossFitted:
    """A gold item then errs just as often as any other item of its fold. The prior is fixed, so nothing leaks."""
    features, truth, folds = (
        _features_of_gold(sample, probabilities, of_labels),
        sample.gold_columns.astype(np.intp),
        _folds_by_id(sample),
    )
    shown = [np.flatnonzero(folds != fold) for fold in range(FOLDS)]
    fits = [_regress(features.at(rows), truth[rows], counts[rows], PRIOR_DEVIATIONS[1]) for rows in shown]
    return CrossFitted(**_stacked(fits), mix=np.empty(0), common=features.common)


def learn_correction(
    sample: Block, probabilities: Array, counts: Array, of_labels: Array | None = None
) -> tuple[Correction, Array]:
    """The correction, and the gold items' out-of-fold probabilities."""
    truth, items = sample.gold_columns.astype(np.intp), np.arange(len(sample))
    features = _features_of_gold(sample, probabilities, of_labels)
    # Folds are stratified by difficulty, which also makes them blind to the items' names.
    by_class = probabilities / sample.column_sizes
    difficulty = [sample.gold, by_class.max(axis=1), sample.tally()[items, truth], by_class[items, truth]]
    folds = np.argsort(np.lexsort(np.round(difficulty, 7))) % FOLDS
    out_of_fold = np.empty((len(PRIOR_DEVIATIONS), *probabilities.shape))
    for fold in range(FOLDS):
        shown, hidden = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        on_shown, on_hidden = features.at(shown), features.at(hidden)
        for place, deviation in enumerate(PRIOR_DEVIATIONS):
            coefficients = _regress(on_shown, truth[shown], counts[shown], deviation)
            out_of_fold[place, hidden] = softmax(on_hidden.logits(*coefficients))[0]
    mix = softmax((log(out_of_fold[:, items, truth]) @ counts)[None])[0][0]
    fits = [_regress(features, truth, counts, deviation) for deviation in PRIOR_DEVIATIONS]
    return Correction(**_stacked(fits), mix=mix, common=features.common), np.tensordot(mix, out_of_fold, 1)
