"""The bases of methods that iterate, and of those that have a likelihood."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from crowdvote._core.arrays import Array
from crowdvote._core.errors import require_number
from crowdvote._engine.blocks import Pairs, Scorer
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.latent import LatentParameters, Likelihood, fit_latent, latent_scorer, vote_chances
from crowdvote._model.fitted import FittedModel
from crowdvote._model.method import Method


@dataclass(kw_only=True, eq=False)
class IterativeMethod(Method):
    """A method that stops when its objective moves by less than `tol`. With tol=0 it runs `max_iter` times."""

    max_iter: int = 500
    tol: float = 1e-5

    def check_options(self) -> None:
        super().check_options()
        require_number("max_iter", self.max_iter, 1, whole=True)
        require_number("tol", self.tol, 0)

    @property
    def runs_fixed_iterations(self) -> bool:
        return self.tol == 0


@dataclass(kw_only=True, eq=False)
class LatentClassModel(IterativeMethod):
    """A model supplies its start, its likelihood and its update."""

    takes_priors = True
    models_annotators = True
    learns_class_shares: ClassVar[bool] = False

    @abstractmethod
    def start(self, crowd: Crowd) -> LatentParameters: ...

    @abstractmethod
    def likelihood(self, learned: Any, pairs: Pairs) -> Likelihood: ...

    @abstractmethod
    def update(self, total: Statistics, learned: Any, crowd: Crowd) -> LatentParameters: ...

    def penalty(self, learned: Any, pairs: Pairs) -> float:
        return 0.0

    def learn(self, crowd: Crowd) -> LatentParameters:
        learned: LatentParameters = fit_latent(self, self.start(crowd), crowd, self.max_iter, self.tol)
        return learned

    def scorer(self, learned: Any, pairs: Pairs) -> Scorer:
        return latent_scorer(self.likelihood(learned, pairs), learned)

    def _class_shares(self, fitted: FittedModel) -> Array:
        learned: Any = fitted.learned
        shares: Array | None = learned.class_items
        if shares is None and self.learns_class_shares:  # from format 1
            shares = learned.class_shares
        return super()._class_shares(fitted) if shares is None else shares

    def _confusion_rates(self, fitted: FittedModel) -> Array:
        if not self.models_annotators:
            return super()._confusion_rates(fitted)
        learned, pairs = fitted.over_every_pair()
        return vote_chances(self.likelihood(learned, pairs), pairs)
