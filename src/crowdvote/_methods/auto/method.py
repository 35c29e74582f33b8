"""`Auto`: a blend of two pooled models and the weighted votes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from crowdvote._core.arrays import Array, column_sum, normalised, row_sum, softmax
from crowdvote._core.errors import require_choice
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.loop import Learned
from crowdvote._fitting.pooled import SKILL_VOTES, PooledModel
from crowdvote._methods.auto import calibration
from crowdvote._methods.auto.leave_one_out import ECHOES, LeaveOneOut, try_on_votes
from crowdvote._model.fitted import all_seen
from crowdvote._model.method import IterativeMethod
from crowdvote._results.decision import Scorer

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
class _Blend:
    even: Scorer
    free: Scorer
    vote_weights: Array
    shares: Array  # of the even model, the free model and the weighted votes

    def mix(self, block: Block, even: Array, free: Array) -> Array:
        blend = normalised(block.tally(self.vote_weights))
        blend *= self.shares[2]
        blend += self.shares[0] * even
        blend += self.shares[1] * free
        return blend

    def beliefs(self, block: Block) -> Array:
        return self.mix(block, self.even(block)[1], self.free(block)[1])


def _sum_beliefs(block: Block, blend: _Blend) -> Statistics:
    return {"class_items": column_sum(block.with_gold(blend.beliefs(block)))}


def _try_on_gold(block: Block, blend: _Blend, even: LeaveOneOut, free: LeaveOneOut) -> Statistics:
    if not len(block.gold_rows):
        return {}
    block = block.subset(block.gold_rows)
    beliefs = blend.mix(block, even.beliefs(block), free.beliefs(block))
    return {"fit": calibration.fit_to_gold(beliefs, block.sizes, block.gold)}


def _score(block: Block, blend: _Blend, temperature: float, doubt: float, sizes: Array | None) -> tuple[Array, Array]:
    beliefs = blend.beliefs(block)
    probabilities = calibration.soften(beliefs, block.sizes, temperature, doubt)
    return probabilities if sizes is None else normalised(beliefs / sizes), probabilities


def _part(learned: Learned, member: str) -> Learned:
    own = {name.removesuffix(f".{member}"): values for name, values in learned.items() if name.endswith(f".{member}")}
    return own | {"annotator_seen": learned["annotator_seen"]}


@dataclass(kw_only=True, eq=False)
class Auto(IterativeMethod):
    """The recommended method: deterministic, with nothing to tune. It alone may change between releases.

    `goal` is "accuracy" (the most right labels) or "balanced" (the best mean recall of the classes). Probabilities
    are calibrated, and are the same for both goals.
    """

    goal: Goal = "accuracy"

    _name = "auto"
    _needs_annotators = False
    _takes_priors = True
    _settings: ClassVar[Settings] = Settings()

    def _check_options(self) -> None:
        super()._check_options()
        require_choice("goal", self.goal, ("accuracy", "balanced"))

    def _members(self) -> dict[str, PooledModel]:
        even = PooledModel(
            pooling=self._settings.even_pooling, equal_classes=True, max_iter=self.max_iter, tol=self.tol
        )
        return {"even": even, "free": replace(even, pooling=self._settings.free_pooling, equal_classes=False)}

    def _learn(self, crowd: Crowd) -> Learned:
        pairs, members = crowd.pairs, self._members()
        fits = {name: member._learn(crowd) for name, member in members.items()}
        learned = {f"{name}.{member}": values for member, fit in fits.items() for name, values in fit.items()}
        even, free = (LeaveOneOut.of(members[name], fits[name], pairs) for name in members)
        last_key = min(2**64 * _TESTED_CELLS // (crowd.n_votes * pairs.n_classes), 2**64 - 1)
        tried = crowd.total(partial(try_on_votes, last_key=last_key, even=even, free=free))
        learned["blend"], temperature = self._weigh(tried, crowd, float(fits["even"]["usual_accuracy"]))
        blend, doubt = self._blend(all_seen(learned, pairs), pairs), 0.0
        if on_gold := crowd.total(partial(_try_on_gold, blend=blend, even=even, free=free)):
            temperature, doubt = calibration.calibrated(temperature, on_gold["fit"])
        length = max(len(fit["history"]) for fit in fits.values())
        histories = [np.pad(fit["history"], (0, length - len(fit["history"])), "edge") for fit in fits.values()]
        if crowd.has_priors:
            learned["prior_weight"] = fits["free"]["prior_weight"]
        return learned | {
            "softening": np.array([temperature, doubt]),
            "class_items": crowd.total(partial(_sum_beliefs, blend=blend))["class_items"],
            "history": np.mean(histories, axis=0),
            "converged": np.array(all(fit["converged"] for fit in fits.values())),
        }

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

    def _blend(self, learned: Learned, pairs: Pairs) -> _Blend:
        members = self._members()
        even, free = (member._scorer(_part(learned, name), pairs) for name, member in members.items())
        record = _part(learned, "even")
        right = record["annotator_right"] + SKILL_VOTES * record["usual_accuracy"]
        accuracy = right / (row_sum(record["annotator_counts"]) + SKILL_VOTES)
        return _Blend(even, free, accuracy[pairs.annotator], learned["blend"])

    def _scorer(self, learned: Learned, pairs: Pairs) -> Scorer:
        temperature, doubt = learned["softening"]
        sizes = learned["class_items"] + 1 if self.goal == "balanced" else None
        return partial(_score, blend=self._blend(learned, pairs), temperature=temperature, doubt=doubt, sizes=sizes)
