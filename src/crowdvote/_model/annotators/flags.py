"""Which annotators guess, always give one answer, or lean to a class."""

import numpy as np
from scipy.special import betainc

from crowdvote._core.arrays import Array, ratio, row_sum
from crowdvote._engine.blocks import Pairs

TOO_FEW, CONSTANT, GUESSES, BIASED = "too few votes", "always the same answer", "guesses", "biased"
CHANGED, RUSHES = "changed", "rushes"  # only for votes with times
ENOUGH_VOTES = 20
GUESSING_KAPPA = 0.16
_FALSE_ALARMS = 0.01  # the chance, per annotator, that luck alone shows a lean
LEAST_LEAN = 0.1  # extra votes for the class, per item of another class


def _leanings(counts: Array, pairs: Pairs, rows: Array, false_uses: Array, sound: Array) -> Array:
    """annotators x classes: the size of each clear lean, and 0 elsewhere.

    A lean is a class that takes more of an annotator's mistakes than it would of even mistakes, and more than it
    does of the `sound` annotators'.
    """
    classes = pairs.n_classes
    rates = pairs.by_label(counts * sound[pairs.annotator, None]).T + 1 / classes
    rates = rates / row_sum(rates)[:, None] * (1 - np.eye(classes))
    as_crowd, as_even = (
        ratio(spread, row_sum(spread)[:, None]) for spread in (rows @ rates, row_sum(rows)[:, None] - rows)
    )
    share, mistakes = np.maximum(as_crowd, as_even), row_sum(false_uses)[:, None]
    lean = ratio(false_uses - share * mistakes, (1 - share) * (row_sum(rows)[:, None] - rows))
    large = np.nonzero(lean > LEAST_LEAN)
    luck = betainc(false_uses[large], (mistakes - false_uses)[large] + 1, share[large])
    clear = np.zeros_like(lean)
    clear[large] = lean[large] * (luck < _FALSE_ALARMS / classes)
    return clear


def flag_annotators(counts: Array, pairs: Pairs) -> tuple[Array, Array]:
    """Each annotator's flag ("" for none) and its class (-1 for none), from pairs x the others' consensus."""
    rows, everyone = pairs.by_annotator(counts), np.arange(pairs.n_annotators)
    uses, right = pairs.as_grid(row_sum(counts)), pairs.as_grid(pairs.own_label(counts))
    judged, favourite = row_sum(rows), uses.argmax(axis=1)
    enough = judged > ENOUGH_VOTES - 0.5

    elsewhere = judged - rows[everyone, favourite]
    insists = (uses - right)[everyone, favourite] >= 0.8 * elsewhere
    constant = enough & (uses[everyone, favourite] >= 0.95 * judged) & (elsewhere >= 5) & insists

    # Cohen's kappa with the consensus: near 0 for a guesser, whatever the class shares.
    chance = ratio(row_sum(rows * uses), judged**2)
    kappa = ratio(ratio(row_sum(right), judged) - chance, 1 - chance, 1.0)
    noise = np.sqrt(ratio(chance, judged * (1 - chance), np.inf))
    usual = float(np.quantile(kappa[enough], 0.75)) if enough.any() else 0.0
    guesses = enough & (kappa < min(GUESSING_KAPPA, usual * 0.4)) & (usual - kappa > 2.5 * noise)

    sound, leanings = ~(constant | guesses), np.zeros_like(rows)
    for _ in range(3):  # those found biased stop setting the standard for the rest
        leanings = _leanings(counts, pairs, rows, uses - right, sound & ~leanings.any(axis=1))
    biased = enough & leanings.any(axis=1)
    flags = np.select([~enough, constant, guesses, biased], [TOO_FEW, CONSTANT, GUESSES, BIASED], "")
    return flags, np.select([flags == CONSTANT, flags == BIASED], [favourite, leanings.argmax(axis=1)], -1)
