"""Learning from gold what the crowd gets wrong together.

A multinomial regression changes the fit's log probabilities. Its prior is to change nothing, and three widths of that
prior are averaged by how well each foresees gold that it was not shown.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, column_sum, log, normalised, one_hot, softmax
from crowdvote._engine.blocks import Block
from crowdvote._fitting.parameters import ArrayGroup, PerAnnotator
from crowdvote._methods.auto.calibration import Calibration, calibrate

_FOLDS = 5
_PRIOR_ODDS = np.array([4.0, 2.0, 1.0])  # of the widths, from the narrowest
_MOST_CLASSES = 20  # with coefficients of their own. Gold for more than these would be too thin.
_IMAGINED_VOTES = 0.5


@dataclass(frozen=True)
class Terms:
    """What the regression sees of some items. The last axis of each array is a class."""

    logs: Array  # 2 x items x classes: the log probabilities, and the log smoothed vote shares
    shares: Array  # items x (1 and the common classes): a constant, and the centred vote shares
    voters: sparse.coo_array | sparse.csr_array  # (items x classes) x annotators. Only picking rows needs CSR.
    common: Array

    @classmethod
    def of(cls, block: Block, probabilities: Array, common: Array, imagined_votes: float) -> Self:
        counts, voices, rows, pairs = block.tally(), block.voices, block.vote_rows, block.pairs
        logs = np.stack([log(probabilities), log(normalised(counts + imagined_votes))])
        shares = np.column_stack([np.ones(len(block)), counts[:, common] / voices[:, None] - 1 / pairs.n_classes])
        cells = rows * pairs.n_classes + pairs.label.take(block.vote_pairs), pairs.annotator.take(block.vote_pairs)
        voters = sparse.coo_array((block.matrix.data / np.sqrt(voices)[rows], cells), (counts.size, pairs.n_annotators))
        return cls(logs, shares, voters, common)

    def at(self, rows: Array) -> "Terms":
        classes = self.logs.shape[2]
        cells = (rows[:, None] * classes + np.arange(classes)).ravel()
        return Terms(self.logs[:, rows], self.shares[rows], self.voters[cells], self.common)

    def logits(self, weights: Array, shifts: Array, trust: Array) -> Array:
        logits = (1 + weights[0]) * self.logs[0] + weights[1] * self.logs[1]
        logits[:, self.common] += self.shares @ shifts
        return np.asarray(logits + (self.voters @ trust).reshape(logits.shape))


def _curvatures(terms: Terms) -> Array:
    """Of the log likelihood in each coefficient, before any is changed."""
    chances = softmax(terms.logs[0].copy())[0]
    spreads, centred = chances * (1 - chances), terms.logs - (terms.logs * chances).sum(axis=2, keepdims=True)
    of_weights, of_shifts = (centred**2 * chances).sum(axis=(1, 2)), terms.shares.T**2 @ spreads[:, terms.common]
    return np.concatenate([of_weights, of_shifts.ravel(), terms.voters.T.power(2) @ spreads.ravel()])


def _regress(terms: Terms, truth: Array, width: float) -> tuple[Array, Array, Array]:
    """The most probable weights, shifts and trust, when each has a normal prior with deviation `width`."""
    from scipy.optimize import minimize

    active, is_true = np.unique(terms.voters.indices), one_hot(truth, terms.logs.shape[2])
    own = replace(terms, voters=terms.voters[:, active])
    shape, by_voter = (terms.shares.shape[1], len(terms.common)), own.voters.T.tocsr()
    ends = [2, 2 + shape[0] * shape[1]]
    steps = 1 / np.sqrt(_curvatures(own) + width**-2)  # the search is far shorter with each coefficient in these units

    def split(scaled: Array) -> tuple[Array, Array, Array]:
        values = scaled * steps
        return values[:2], values[2 : ends[1]].reshape(shape), values[ends[1] :]

    def loss(scaled: Array) -> tuple[float, Array]:
        logits = own.logits(*split(scaled))
        fitted = np.einsum("ik,ik->", logits, is_true)
        errors, normalisers = softmax(logits)
        errors -= is_true
        slopes = (
            np.einsum("tik,ik->t", own.logs, errors),
            (own.shares.T @ errors[:, own.common]).ravel(),
            by_voter @ errors.ravel(),
        )
        pull = scaled * (steps / width) ** 2
        return float(normalisers.sum() - fitted + scaled @ pull / 2), steps * np.concatenate(slopes) + pull

    # Run to the end, or the order of the items would show in the labels.
    best = minimize(loss, np.zeros(ends[1] + len(active)), jac=True, method="L-BFGS-B", options={"ftol": 1e-13})
    weights, shifts, own_trust = split(best.x)
    trust = np.zeros(terms.voters.shape[1])
    trust[active] = own_trust
    return weights, shifts, trust


class Correction(ArrayGroup):
    """The last axis of the coefficients runs over the widths."""

    weights: Array
    shifts: Array
    trust: PerAnnotator
    mix: Array
    common: Array
    imagined_votes: float
    before: Calibration  # so that plain overconfidence is not taken for something that the terms explain
    after: Calibration

    def apply(self, block: Block, probabilities: Array) -> Array:
        terms = Terms.of(block, self.before.apply(probabilities), self.common, self.imagined_votes)
        mixed = np.zeros_like(probabilities)
        for place, share in enumerate(self.mix):
            logits = terms.logits(self.weights[:, place], self.shifts[..., place], self.trust[:, place])
            mixed += share * softmax(logits)[0]
        return self.after.apply(mixed)


def _folds(terms: Terms, truth: Array) -> Array:
    """Dealt in order of difficulty, which makes them alike, and blind to the items' names."""
    of_truth = terms.logs[:, np.arange(len(truth)), truth]
    order = np.lexsort(np.round([terms.logs[0].sum(axis=1), of_truth[1], of_truth[0]], 7))
    return np.asarray(np.argsort(order) % _FOLDS)


def learn_correction(sample: Block, probabilities: Array, widths: tuple[float, ...]) -> tuple[Correction, Array]:
    """The correction, and the gold items' probabilities when their fold is left out of it."""
    truth, classes = sample.gold.astype(np.intp), probabilities.shape[1]
    presence = np.bincount(truth, minlength=classes) + column_sum(sample.shares())
    common = np.sort(np.argsort(-presence.round(9), kind="stable")[:_MOST_CLASSES])
    before = calibrate(probabilities, truth)
    terms = Terms.of(sample, before.apply(probabilities), common, _IMAGINED_VOTES)
    terms = replace(terms, voters=terms.voters.tocsr())
    folds, foreseen = _folds(terms, truth), np.empty((len(widths), *probabilities.shape))
    for fold in np.unique(folds):
        shown, hidden = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        on_shown, on_hidden = terms.at(shown), terms.at(hidden)
        for place, width in enumerate(widths):
            coefficients = _regress(on_shown, truth[shown], width)
            foreseen[place, hidden] = softmax(on_hidden.logits(*coefficients))[0]
    fits = log(foreseen[:, np.arange(len(truth)), truth]).sum(axis=1) + np.log(_PRIOR_ODDS[: len(widths)])
    mix = softmax(fits[None])[0][0]
    mixed = np.tensordot(mix, foreseen, 1)
    weights, shifts, trust = (
        np.stack(part, -1) for part in zip(*(_regress(terms, truth, width) for width in widths), strict=True)
    )
    correction = Correction(
        weights=weights,
        shifts=shifts,
        trust=trust,
        mix=mix,
        common=common,
        imagined_votes=_IMAGINED_VOTES,
        before=before,
        after=calibrate(mixed, truth),
    )
    return correction, correction.after.apply(mixed)
