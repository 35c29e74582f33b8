"""What all methods share: options, fitting, predicting and saving."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from crowdvote._core.errors import InputError, OptionError, counted, located, require_choice, require_number, warn
from crowdvote._core.files import PathLike
from crowdvote._engine.blocks import Pairs
from crowdvote._engine.crowd import Crowd, LocalCrowd
from crowdvote._fitting.loop import Learned
from crowdvote._model.fitted import Fitted, write_model
from crowdvote._results.consensus import Consensus, count_outcomes, warn_of_lost_classes
from crowdvote._results.decision import TIES, Decisions, Scorer, Ties
from crowdvote._tables.frames import library_of
from crowdvote._votes.dask_votes import DaskVotes
from crowdvote._votes.gold import with_gold
from crowdvote._votes.priors import match_priors
from crowdvote._votes.votes import as_votes


@dataclass(kw_only=True, eq=False)
class Method(ABC):
    """An aggregation method.

    `ties` is "random" (a stable function of `seed` and the item's id), "first" or "abstain".
    A fit sets `classes_`, `n_iter_`, `converged_`, `history_` (the objective at each iteration) and
    `prior_weight_` (of the item priors: 0 ignores them, 1 takes them as they are, None if there were none).
    """

    ties: Ties = "random"
    seed: int = 0

    _name: ClassVar[str]
    _needs_annotators: ClassVar[bool] = True
    _takes_priors: ClassVar[bool] = False

    @abstractmethod
    def _learn(self, crowd: Crowd) -> Learned:
        """The parameters, from statistics summed over the crowd's blocks."""

    @abstractmethod
    def _scorer(self, learned: Learned, pairs: Pairs) -> Scorer:
        """Score blocks over `pairs`. Rows of annotators not in learned["annotator_seen"] hold zeros."""

    def _check_options(self) -> None:
        require_choice("ties", self.ties, TIES)
        require_number("seed", self.seed, 0, whole=True)

    def _title(self) -> str:
        return self._name

    def fit(self, votes: Any, *, gold: Any = None, item_priors: Any = None) -> Self:
        """Learn from `votes`, a table or `Votes`.

        `gold` maps some items to their known labels. `item_priors` is a table of a classifier's
        probabilities, with an item column and a column per class.
        """
        self._fit(self._crowd(votes, gold, item_priors))
        return self

    def predict(self, votes: Any, *, gold: Any = None, item_priors: Any = None) -> Consensus:
        """Label `votes` with what was learned. Annotators never seen behave as the crowd's average."""
        return self._conclude(self._crowd(votes, gold, item_priors, self._require_fit()))

    def fit_predict(self, votes: Any, *, gold: Any = None, item_priors: Any = None) -> Consensus:
        """`fit`, then `predict` on the same votes."""
        crowd = self._crowd(votes, gold, item_priors)
        self._fit(crowd)
        return self._conclude(crowd)

    def save(self, path: PathLike) -> None:
        """Write the fitted model as versioned plain data, for `crowdvote.load`."""
        write_model(path, self._recipe(), self._require_fit())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, as scikit-learn's `clone` expects them."""
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **options: Any) -> Self:
        for name, value in options.items():
            require_choice(f"An option of {type(self).__name__}", name, self.get_params())
            setattr(self, name, value)
        return self

    def _recipe(self) -> dict[str, Any]:
        options = self.get_params().items()
        plain = {name: value._recipe() if isinstance(value, Method) else value for name, value in options}
        return {"method": self._name, "options": plain}

    def _crowd(self, data: Any, gold: Any, item_priors: Any, fitted: Fitted | None = None) -> Crowd:
        self._check_options()
        if library_of(data) == "dask" or isinstance(data, DaskVotes):
            from crowdvote._engine.cluster import ClusterCrowd

            if item_priors is not None:
                raise OptionError("Item priors are not supported on Dask. Leave them out, or use one machine.")
            return ClusterCrowd(data if isinstance(data, DaskVotes) else DaskVotes(data), gold, fitted)
        if item_priors is not None and not self._takes_priors:
            raise OptionError(f"{self._title()} cannot weigh item priors. Use auto or dawid-skene.")
        votes = with_gold(as_votes(data), gold)
        if fitted is not None:
            with located(votes.source):
                votes = fitted.in_own_classes(votes)
            if item_priors is not None and "prior_weight" not in fitted.learned:
                raise OptionError("This model has learned no weight for item priors. Fit it with them too.")
        return LocalCrowd(votes, None if item_priors is None else match_priors(item_priors, votes))

    def _fit(self, crowd: Crowd) -> None:
        if crowd.anonymous and self._needs_annotators:
            raise InputError(
                f"{self._title()} needs to know who gave each vote, and a table of counts does not say. "
                "Use auto, mv, md, mrd or kmeans."
            )
        self._adopt(Fitted(self._learn(crowd), crowd.pairs, crowd.annotators, crowd.classes))
        if not self.converged_ and getattr(self, "tol", 1) > 0:
            warn(f"{self._title()} had not converged after {self.n_iter_} iterations. Raise max_iter or tol.")

    def _adopt(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self.classes_ = fitted.classes.to_list()
        self.history_ = [float(value) for value in fitted.learned.get("history", ())]
        self.n_iter_ = len(self.history_)
        self.prior_weight_ = float(fitted.learned["prior_weight"]) if "prior_weight" in fitted.learned else None
        self.converged_ = bool(fitted.learned.get("converged", True))

    def _require_fit(self) -> Fitted:
        if not hasattr(self, "_fitted"):
            raise OptionError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _scorer_for(self, crowd: Crowd) -> Scorer:
        return self._scorer(self._fitted.aligned(crowd.annotators, crowd.pairs), crowd.pairs)

    def _decide(self, crowd: LocalCrowd) -> Decisions:
        return crowd.decide(self._scorer_for(crowd), self.ties, self.seed)

    def _remarks(self, crowd: Crowd) -> list[str]:
        state = "converged" if self.converged_ else "stopped without converging"
        which = "The fit" if crowd.pairs is self._fitted.pairs else "The model's earlier fit"
        remarks = [f"{which} {state} after {counted(self.n_iter_, 'iteration')}."] if self.n_iter_ else []
        if crowd.has_priors:
            remarks.append(f"The item priors earned a weight of {self.prior_weight_:.2f} (0 ignores them).")
        return remarks

    def _conclude(self, crowd: Crowd) -> Consensus:
        if not isinstance(crowd, LocalCrowd):
            from crowdvote._methods.cluster.consensus import conclude

            return conclude(crowd, self._scorer_for(crowd), self.ties, self.seed, self._title(), self._remarks(crowd))
        decisions = self._decide(crowd)
        wins = count_outcomes(decisions, len(crowd.classes))["wins"]
        warn_of_lost_classes(crowd.classes, crowd.pairs.label, wins)
        return Consensus(crowd, decisions, self._title(), self._remarks(crowd))


@dataclass(kw_only=True, eq=False)
class IterativeMethod(Method):
    """A method that stops when its objective moves by less than `tol`. With tol=0 it runs `max_iter` times."""

    max_iter: int = 500
    tol: float = 1e-5

    def _check_options(self) -> None:
        super()._check_options()
        require_number("max_iter", self.max_iter, 1, whole=True)
        require_number("tol", self.tol, 0)
