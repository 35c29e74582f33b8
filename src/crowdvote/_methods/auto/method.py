"""`Auto`: a blend of two pooled models and the weighted votes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, cast

import numpy as np

from crowdvote._core.arrays import Array, column_sum, softmax
from crowdvote._core.errors import require_choice
from crowdvote._engine.blocks import Block, Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.latent import Likelihood, fit_latent, vote_chances
from crowdvote._fitting.pooled import SKILL_VOTES, Pooled, pool, pooled_likelihood, start_pooled, with_fitted_pooling
from crowdvote._methods.auto import calibration
from crowdvote._methods.auto.blend import Blend, Mixer, blend_scorer
from crowdvote._methods.auto.leave_one_out import ECHOES, LeaveOneOut, try_on_votes
from crowdvote._model.fitted import FittedModel
from crowdvote._model.iterative import IterativeMethod

Goal = Literal["accuracy", "balanced"]
_TESTED_CELLS = 2**19  # votes x classes on which the models are tried; more would not change the verdict
_EVIDENT = 3.0  # standard errors
_TELLING_ECHO = 0.02  # at which mistakes count as half correlated
_HOTTEST = 3.5


@dataclass(frozen=True)
class Settings:
    """benchmarks/auto_settings.py searches a grid of these."""

    even_pooling: float = 60.0
    free_pooling: float = 30.0
    even_share: float = 0.6  # of the two models, unless the free one is evidently better
    vote_share: float = 0.5  # of the blend, when mistakes are clearly correlated
    wariness: float = 12.0  # how much a possible shared bias raises the temperature


@dataclass(frozen=True)
class _Member:
    """The crowd's confusion stays as it starts. Fitted freely, it lets a class turn into "hard items"."""

    pooling: float
    learns_class_shares: bool

    def likelihood(self, learned: Pooled, pairs: Pairs) -> Likelihood:
        return pooled_likelihood(learned, pairs)

    def update(self, total: Statistics, learned: Pooled, crowd: Crowd) -> Pooled:
        updated = pool(total, learned.confusion, learned.silent, self.pooling, crowd.pairs)
        return with_fitted_pooling(updated, crowd) if self.learns_class_shares else updated

    def penalty(self, learned: Pooled, pairs: Pairs) -> float:
        return 0.0


def _sum_beliefs(block: Block, mixer: Mixer) -> Statistics:
    return {"class_items": column_sum(block.with_gold(mixer.beliefs(block)))}


def _try_on_gold(block: Block, learned: Blend, mixer: Mixer, even: LeaveOneOut, free: LeaveOneOut) -> Statistics:
    if not len(block.gold_rows):
        return {}
    block = block.subset(block.gold_rows)
    beliefs = mixer.mix(block, even.beliefs(block), free.beliefs(block))
    return {"fit": calibration.fit_to_gold(beliefs, learned.spread(block.sizes), block.gold)}


@dataclass(kw_only=True, eq=False)
class Auto(IterativeMethod):
    """The recommended method: deterministic, with nothing to tune. It alone may change between releases.

    Parameters
    ----------
    goal : {"accuracy", "balanced"}, default "accuracy"
        The most right labels, or the best mean recall of the classes. Probabilities are calibrated, and are the same
        for both goals.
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
        The number of iterations, whether the objective settled, and its value at each.
    prior_weight_ : float or None
        The weight learned for the item priors, if there were any.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_counts({"item": ["a", "b"], "cat": [5, 0], "dog": [0, 5]})
    >>> cv.Auto(goal="balanced").fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    goal: Goal = "accuracy"

    Learned = Blend
    models_annotators = True
    needs_annotators = False
    takes_priors = True
    _settings: ClassVar[Settings] = Settings()

    def check_options(self) -> None:
        super().check_options()
        require_choice("goal", self.goal, ("accuracy", "balanced"))

    def _fit_member(self, crowd: Crowd, pooling: float, equal_classes: bool) -> Pooled:
        start = start_pooled(crowd, pooling, equal_classes=equal_classes)
        return fit_latent(_Member(pooling, not equal_classes), start, crowd, self.max_iter, self.tol)

    def learn(self, crowd: Crowd) -> Blend:
        pairs, settings = crowd.pairs, self._settings
        fits = (
            self._fit_member(crowd, settings.even_pooling, True),
            self._fit_member(crowd, settings.free_pooling, False),
        )
        even, free = (LeaveOneOut.of(fit, pairs) for fit in fits)
        last_key = min(2**64 * _TESTED_CELLS // (crowd.n_votes * pairs.n_classes), 2**64 - 1)
        tried = crowd.total(partial(try_on_votes, last_key=last_key, even=even, free=free))
        shares, temperature = self._weigh(tried, crowd, fits[0].usual_accuracy)
        length = max(len(fit.history) for fit in fits)
        learned = Blend(
            even=fits[0],
            free=fits[1],
            blend=shares,
            class_items=np.zeros(pairs.n_classes),
            temperature=temperature,
            doubt=0.0,
            skill_votes=SKILL_VOTES,
            lone_vote_doubt=0.1,
            least_doubt=0.005,
            history=np.mean([np.pad(fit.history, (0, length - len(fit.history)), "edge") for fit in fits], axis=0),
            converged=all(fit.converged for fit in fits),
            prior_weight=fits[1].prior_weight,
        )
        mixer = Mixer.of(learned, pairs)
        if on_gold := crowd.total(partial(_try_on_gold, learned=learned, mixer=mixer, even=even, free=free)):
            temperature, doubt = calibration.calibrated(temperature, on_gold["fit"])
            learned = replace(learned, temperature=temperature, doubt=doubt)
        return replace(learned, class_items=crowd.total(partial(_sum_beliefs, mixer=mixer))["class_items"])

    def _weigh(self, tried: Statistics, crowd: Crowd, accuracy: float) -> tuple[Array, float]:
        """The blend's shares and its temperature, from how the models fared on withheld votes."""
        evidence = float(tried["gain"] / np.sqrt(tried["squared_gain"] + 1e-9))
        unsettled = (1 - np.tanh(evidence - _EVIDENT)) / 2
        even = self._settings.even_share * unsettled
        even += (1 - even) / (1 + tried["votes"] / 10)  # lone votes cannot tell a rare class from a mistake
        prior = np.where(ECHOES == 0, np.log(len(ECHOES) - 1), 0)  # even odds that votes do not echo at all
        correlated = softmax((tried["echo_fit"] + prior)[None])[0][0] @ (ECHOES / (ECHOES + _TELLING_ECHO))
        votes = self._settings.vote_share * correlated

        # Uneven votes that unequal classes do not evidently explain may be a bias that the whole crowd shares.
        uses = crowd.pairs.by_label(crowd.pair_votes) / crowd.n_votes
        unevenness = np.abs(uses[uses > 0] - 1 / np.count_nonzero(uses)).sum() / 2
        suspicion = unevenness * unsettled * (1 - accuracy) * (1 + correlated) / 2
        temperature = min(1 + self._settings.wariness * suspicion, _HOTTEST)
        return np.array([(1 - votes) * even, (1 - votes) * (1 - even), votes]), float(temperature)

    def scorer(self, learned: Blend, pairs: Pairs) -> Scorer:
        return blend_scorer(learned, pairs, self.goal == "balanced")

    def _class_shares(self, fitted: FittedModel) -> Array:
        return cast(Blend, fitted.learned).class_items

    def _confusion_rates(self, fitted: FittedModel) -> Array:
        learned, pairs = fitted.over_every_pair()
        return vote_chances(pooled_likelihood(replace(cast(Blend, learned).free, silent=np.zeros(0)), pairs), pairs)
