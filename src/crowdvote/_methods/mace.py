"""MACE: each vote either copies the truth or is the annotator's habitual guess."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, log
from crowdvote._engine.blocks import Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.latent import AgreementLikelihood, LatentClassModel
from crowdvote._fitting.loop import Learned
from crowdvote._model.fitted import all_seen

_COIN_PRIOR, _GUESS_PRIOR = 0.5, 10.0


def _weights(copied: Array, guessed: Array, this_label: Array, n_classes: int) -> tuple[Array, Array]:
    """The variational weights of copying, and of guessing this label."""
    from scipy.special import digamma

    votes = digamma(copied + guessed + 2 * _COIN_PRIOR)
    habit = digamma(this_label + _GUESS_PRIOR) - digamma(guessed + n_classes * _GUESS_PRIOR)
    return np.exp(digamma(copied + _COIN_PRIOR) - votes), np.exp(digamma(guessed + _COIN_PRIOR) - votes + habit)


def _pair_weights(learned: Learned, pairs: Pairs) -> tuple[Array, Array]:
    seen, who = learned["annotator_seen"][pairs.annotator], pairs.annotator
    copied = np.where(seen, learned["annotator_copied"][who], learned["mean_copied"])
    guessed = np.where(seen, learned["annotator_guessed"][who], learned["mean_guessed"].sum())
    this_label = np.where(seen, learned["pair_guessed"], learned["mean_guessed"][pairs.label])
    return _weights(copied, guessed, this_label, pairs.n_classes)


@dataclass(kw_only=True, eq=False)
class MACE(LatentClassModel):
    """Multi-annotator competence estimation (Hovy, Berg-Kirkpatrick, Vaswani and Hovy, 2013), variational.

    It starts once, with copying and guessing equally likely, where the original starts at random near there.
    """

    _name = "mace"

    def _start(self, crowd: Crowd) -> Learned:
        pairs = crowd.pairs
        even = np.zeros(pairs.n_annotators)
        counts = {"annotator_copied": even, "annotator_guessed": even, "pair_guessed": np.zeros(len(pairs))}
        return counts | {"mean_copied": np.zeros(()), "mean_guessed": np.zeros(pairs.n_classes)}

    def _likelihood(self, learned: Learned, pairs: Pairs) -> AgreementLikelihood:
        copy, guess = _pair_weights(learned, pairs)
        return AgreementLikelihood(log(copy + guess), log(guess))

    def _update(self, total: Statistics, learned: Learned, crowd: Crowd) -> Learned:
        pairs = crowd.pairs
        copy, guess = _pair_weights(all_seen(learned, pairs), pairs)
        copied = total["agreed"] * copy / (copy + guess)
        guessed = crowd.pair_votes - copied
        return {
            "annotator_copied": pairs.by_annotator(copied),
            "annotator_guessed": pairs.by_annotator(guessed),
            "pair_guessed": guessed,
            "mean_copied": np.array(copied.sum() / pairs.n_annotators),
            "mean_guessed": pairs.by_label(guessed) / pairs.n_annotators,
        }
