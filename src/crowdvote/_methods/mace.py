"""MACE: each vote either copies the truth or is the annotator's habitual guess."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, log
from crowdvote._engine.blocks import Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.latent import AgreementLikelihood, LatentParameters
from crowdvote._engine.fitting.parameters import (
    PerAnnotator,
    PerClass,
    PerPair,
)
from crowdvote._model.iterative import LatentClassModel

_COIN_PRIOR, _GUESS_PRIOR = 0.5, 10.0


class CopiesAndGuesses(LatentParameters):
    annotator_copied: PerAnnotator
    annotator_guessed: PerAnnotator
    pair_guessed: PerPair
    mean_copied: float
    mean_guessed: PerClass


def _counted(copied: Array, guessed: Array, pairs: Pairs) -> CopiesAndGuesses:
    return CopiesAndGuesses(
        annotator_copied=pairs.by_annotator(copied),
        annotator_guessed=pairs.by_annotator(guessed),
        pair_guessed=guessed,
        mean_copied=float(copied.sum() / pairs.n_annotators),
        mean_guessed=pairs.by_label(guessed) / pairs.n_annotators,
    )


def _weights(copied: Array, guessed: Array, this_label: Array, n_classes: int) -> tuple[Array, Array]:
    """The variational weights of copying, and of guessing this label."""
    from scipy.special import digamma

    votes = digamma(copied + guessed + 2 * _COIN_PRIOR)
    habit = digamma(this_label + _GUESS_PRIOR) - digamma(guessed + n_classes * _GUESS_PRIOR)
    return np.exp(digamma(copied + _COIN_PRIOR) - votes), np.exp(digamma(guessed + _COIN_PRIOR) - votes + habit)


def _pair_weights(learned: CopiesAndGuesses, pairs: Pairs) -> tuple[Array, Array]:
    copied = pairs.from_annotators(learned.annotator_copied, learned.mean_copied)
    guessed = pairs.from_annotators(learned.annotator_guessed, learned.mean_guessed.sum())
    this_label = np.where(pairs.by_new_annotator, learned.mean_guessed[pairs.label], learned.pair_guessed)
    return _weights(copied, guessed, this_label, pairs.n_classes)


@dataclass(kw_only=True, eq=False)
class MACE(LatentClassModel):
    """Multi-annotator competence estimation (Hovy, Berg-Kirkpatrick, Vaswani and Hovy, 2013), variational.

    A vote either copies the truth or is the annotator's habitual guess. The fit starts once, with copying and guessing
    equally likely, where the original starts at random near there.

    Parameters
    ----------
    max_iter : int, default 500
        The most iterations.
    tol : float, default 1e-5
        The fit stops when its objective moves by less than this. With 0 it runs `max_iter` times.
    ties : {"random", "first", "abstain"}, default "random"
        How a tie ends: by a stable function of `seed` and the item's id, with the first class, or with no label.
    seed : int, default 0
        Decides random ties.

    Attributes
    ----------
    classes_, class_shares_
        After a fit: the classes, and the estimated share of the items in each.
    n_iter_, converged_, history_
        The number of iterations, whether the objective converged, and its value at each.
    prior_weight_ : float or None
        The weight learned for the item priors, if there were any.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> cv.MACE().fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    Learned = CopiesAndGuesses

    def start(self, crowd: Crowd) -> CopiesAndGuesses:
        return _counted(np.zeros(len(crowd.pairs)), np.zeros(len(crowd.pairs)), crowd.pairs)

    def likelihood(self, learned: CopiesAndGuesses, pairs: Pairs) -> AgreementLikelihood:
        copy, guess = _pair_weights(learned, pairs)
        return AgreementLikelihood(log(copy + guess), log(guess))

    def update(self, total: Statistics, learned: CopiesAndGuesses, crowd: Crowd) -> CopiesAndGuesses:
        copy, guess = _pair_weights(learned, crowd.pairs)
        copied = total["agreed"] * copy / (copy + guess)
        return _counted(copied, crowd.pair_votes - copied, crowd.pairs)
