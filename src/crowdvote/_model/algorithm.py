"""What a method supplies, and how that is run on a crowd. `Method` adds what users call."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

from crowdvote._core.arrays import Array
from crowdvote._core.errors import (
    InputError,
    OptionError,
    UnavailableError,
    counted,
    listed,
    require_choice,
    require_number,
    warn,
)
from crowdvote._core.memory import require_memory
from crowdvote._engine.blocks import CellScorer, Pairs, Rater, Scorer
from crowdvote._engine.choice import Evidence, crowd_of
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._model.estimator import Estimator
from crowdvote._model.fitted import FittedModel, Tally, take_tally
from crowdvote._model.gold_record import record_gold
from crowdvote._model.novelty import Novelty, new_annotators
from crowdvote._model.results.by_cells import decide_by_cell_score
from crowdvote._model.results.decision import TIES, Decider, Ties, by_least_cost, decide_by_score, rate_by_probabilities
from crowdvote._model.results.outcome import Outcome, count_labels
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.costs import Costs, as_costs
from crowdvote._votes.kind import kind_named, kind_of
from crowdvote._votes.tables.options import Scale


@dataclass(kw_only=True, eq=False)
class Algorithm(Estimator, ABC):
    ties: Ties = "random"
    seed: int = 0

    Learned: ClassVar[type[Parameters]] = Parameters
    registered_as: ClassVar[str | None] = None
    needs_annotators: ClassVar[bool] = True
    takes_priors: ClassVar[bool] = False
    takes_families: ClassVar[bool] = False
    takes_interval: ClassVar[bool] = False  # then it overrides rater
    takes_any_kind: ClassVar[bool] = False  # it leaves the fit to the kind
    needs_scale: ClassVar[bool] = False
    models_annotators: ClassVar[bool] = False  # then it overrides _class_shares and _confusion_rates

    @abstractmethod
    def learn(self, crowd: Crowd) -> Parameters:
        """Work out the parameters, from statistics summed over the crowd's blocks. `fit` calls this.

        Parameters
        ----------
        crowd : Crowd
            All of the votes.

        Returns
        -------
        Parameters
            An instance of the class's `Learned`.

        Examples
        --------
        >>> import crowdvote as cv
        >>> class Means(cv.MaxDistance):
        ...     def learn(self, crowd):
        ...         total = crowd.total(lambda block: {"shares": block.shares().sum(axis=0)})
        ...         return self.Learned(mean_shares=total["shares"] / crowd.n_items)
        >>> Means().fit(cv.Votes.from_counts({"no": [4, 2], "yes": [0, 2]})).mean_shares_.tolist()
        [0.75, 0.25]
        """

    @abstractmethod
    def scorer(self, learned: Any, pairs: Pairs) -> Scorer:
        """Make the function that scores a block of items. `predict` calls this.

        Parameters
        ----------
        learned : Parameters
            What `learn` returned. Its per-annotator and per-pair arrays are realigned to `pairs`, with zeros for what
            the fit never saw.
        pairs : Pairs
            The columns of the blocks that will be scored.

        Returns
        -------
        callable
            From a `Block` to its scores and its probabilities, both items x classes. The highest score wins.

        Examples
        --------
        >>> import crowdvote as cv
        >>> class Wary(cv.MaxDistance):
        ...     def scorer(self, learned, pairs):
        ...         return lambda block: (block.shares() - learned.mean_shares / 2, block.shares())
        >>> Wary().fit_predict(cv.Votes.from_counts({"no": [5, 3], "yes": [0, 3]})).labels_by_item()
        {0: 'no', 1: 'yes'}
        """

    def rater(self, learned: Any, pairs: Pairs) -> Rater:
        """On a scale: the function that rates a block of items."""
        return partial(rate_by_probabilities, scorer=self.scorer(learned, pairs))

    def cell_scorer(self, learned: Any, pairs: Pairs) -> CellScorer | None:
        """With many classes: the same as `scorer` for only the classes that have votes, if no other can win."""
        return None

    def dense_values(self, crowd: Crowd) -> float:
        """About how many numbers a fit keeps that grow with the number of classes."""
        return 0

    @classmethod
    def suits(cls, scale: Scale | None) -> bool:
        return kind_named(scale).objection_to(cls) is None

    def check_options(self) -> None:
        """Check the options. Every fit and prediction begins with this, and an override should call `super()`.

        Raises
        ------
        OptionError
            For an option that makes no sense.

        Examples
        --------
        >>> import crowdvote as cv
        >>> try:
        ...     cv.DawidSkene(max_iter=0).check_options()
        ... except cv.OptionError:
        ...     print("refused")
        refused
        """
        require_choice("ties", self.ties, TIES)
        require_number("seed", self.seed, 0, whole=True)

    @property
    def runs_fixed_iterations(self) -> bool:
        """Whether the fit is meant to stop at its limit, converged or not."""
        return False

    @property
    def weighs_costs(self) -> bool:
        """Whether its labels follow from its probabilities. If not, costs would silently undo its own rule."""
        return True

    def restore(self, variant: str | None, arrays: Mapping[str, Array]) -> Parameters:
        """What was learned, from a saved model's arrays."""
        return self.Learned.from_arrays(arrays)

    @property
    def _fitted(self) -> FittedModel:
        if not hasattr(self, "fitted_"):
            raise UnavailableError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.fitted_

    def _title(self) -> str:
        return self.registered_as or type(self).__name__

    def _fit(self, crowd: Crowd) -> None:
        if crowd.anonymous and self.needs_annotators:
            raise InputError(
                f"{self._title()} needs to know who gave each vote, and these votes do not say. "
                "Use auto, mv, md, mrd or kmeans."
            )
        if objection := kind_of(crowd).objection_to(type(self)):
            raise OptionError(f"{self._title()} {objection}")
        what = f"{self._title()} on {len(crowd.classes):,} classes"
        require_memory(self.dense_values(crowd), what, "Use mrd or mv, or auto without item priors or a scale.")
        learned, space = self.learn(crowd), crowd.space
        if not isinstance(learned, self.Learned):
            raise OptionError(f"{type(self).__name__}.learn must return its Learned, not a {type(learned).__name__}.")
        # A tally would double majority vote's time, so it waits until it is asked for.
        needs_tally = not self.models_annotators and kind_of(crowd).has_classes
        tally = crowd.when_needed(partial(_take_tally, unfitted(self), learned, crowd)) if needs_tally else None
        fitted = FittedModel(
            learned, crowd.pairs, crowd.annotators, space, crowd.anonymous, crowd.table_type, tally, record_gold(crowd)
        )
        if wrong := learned.misshapen(fitted.sizes):
            raise OptionError(
                f"{type(self).__name__} learned {listed(wrong)} in a shape that belies the declared axes."
            )
        self.fitted_: FittedModel = fitted
        if warning := warning_about_gold(crowd):
            warn(warning)
        if not (learned.converged or self.runs_fixed_iterations):
            warn(f"{self._title()} had not converged after {len(learned.history)} iterations. Raise max_iter or tol.")

    def _decider(self, crowd: Crowd) -> Decider:
        scorer = self._fitted.scorer_for(crowd, self.scorer)
        if (by_cell := self._fitted.cell_scorer_for(crowd, self.cell_scorer)) is not None:
            return partial(decide_by_cell_score, scorer=by_cell, dense=scorer, ties=self.ties, seed=self.seed)
        return partial(decide_by_score, scorer=scorer, ties=self.ties, seed=self.seed)

    def _remarks(self, crowd: Crowd) -> list[str]:
        learned = self._fitted.learned
        state = "converged" if learned.converged else "stopped without converging"
        which = "The fit" if crowd.pairs is self._fitted.pairs else "The model's earlier fit"
        remarks = [f"{which} {state} after {counted(steps, 'iteration')}."] if (steps := len(learned.history)) else []
        if crowd.has_priors:
            remarks.append(f"The item priors earned a weight of {learned.prior_weight:.2f} (0 ignores them).")
        return remarks

    def _novelties(self, crowd: Crowd) -> list[Novelty | None]:
        return [new_annotators(self._fitted, crowd)]

    def _warning_about_soft_votes(self, crowd: Crowd) -> str | None:
        return f"{self._title()} counts the labels alone. To use the soft votes, use auto." if crowd.is_soft else None

    def _cost_matrix(self, crowd: Crowd, costs: Costs) -> CostMatrix:
        kind_of(crowd).require("costs")
        if not self.weighs_costs:
            raise OptionError(
                f"As it is set, {self._title()} does not choose by its probabilities, so it cannot weigh --costs. "
                "Use auto, with its usual goal."
            )
        return costs.matrix(crowd.classes)

    def _label(self, crowd: Crowd, costs: Any = None) -> Outcome:
        kind, matrix = kind_of(crowd), None if (costs := as_costs(costs)) is None else self._cost_matrix(crowd, costs)
        decided, fitted_here = crowd.per_part(kind.decider(self, crowd, matrix)), crowd.pairs is self._fitted.pairs
        model, counts = copy.copy(self), decided.total(partial(count_labels, n_classes=len(crowd.classes)))
        remarks = crowd.when_needed(partial(model._remarks, crowd))  # noqa: SLF001  # its own class
        new = [] if fitted_here else novelties(self, crowd)
        for novelty in new:
            if novelty.is_alarming:
                warn(novelty.sentence)
        news = tuple(novelty.sentence for novelty in new if not novelty.is_alarming)
        likelier = crowd.when_needed(partial(kind.likelier, crowd))
        outcome = Outcome(crowd, decided, counts, model, self._title(), remarks, fitted_here, matrix, news, likelier)
        for warning in filter(None, (self._warning_about_soft_votes(crowd), kind.warning(outcome))):
            warn(warning)
        return outcome


AnyMethod = TypeVar("AnyMethod", bound=Algorithm)


def unfitted(method: AnyMethod) -> AnyMethod:
    """A copy with the same options."""
    twin = copy.copy(method)
    vars(twin).pop("fitted_", None)
    return twin


def crowd_for(method: Algorithm, data: Any, evidence: Evidence, space: LabelSpace | None = None) -> Crowd:
    """For a prediction, `space` is that of the fit."""
    method.check_options()
    title = method._title()  # noqa: SLF001  # this module's own class
    if evidence.item_priors is not None and not method.takes_priors:
        raise OptionError(f"{title} cannot weigh item priors. Use auto or dawid-skene.")
    if evidence.families is not None and not method.takes_families:
        raise OptionError(f"{title} counts every vote in full, and cannot use families. Use auto.")
    crowd = crowd_of(data, evidence, space)
    if evidence.families is not None:
        kind_of(crowd).require("families")
    if crowd.has_priors and crowd.is_soft:
        raise OptionError(
            "Item priors cannot be weighed beside soft votes. Add the classifier as one more annotator.",
            code="soft-votes",
        )
    return crowd


def novelties(method: Algorithm, crowd: Crowd) -> list[Novelty]:
    """What the fitted method has not met before."""
    return list(filter(None, method._novelties(crowd)))  # noqa: SLF001  # this module's own class


def class_decider(method: Algorithm, crowd: Crowd, costs: CostMatrix | None) -> Decider:
    if costs is None:
        return method._decider(crowd)  # noqa: SLF001  # this module's own class
    scorer = partial(by_least_cost, scorer=method.fitted_.scorer_for(crowd, method.scorer), costs=costs)
    return partial(decide_by_score, scorer=scorer, ties=method.ties, seed=method.seed)


def _take_tally(method: Algorithm, learned: Parameters, crowd: Crowd) -> Tally:
    return take_tally(crowd, method.scorer(learned, crowd.pairs), method.cell_scorer(learned, crowd.pairs))
