"""The base of all methods. It joins the four steps, and leaves the mathematics to two hooks."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from crowdvote._coding.ids import Coded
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
from crowdvote._core.files import PathLike
from crowdvote._core.memory import require_memory
from crowdvote._engine.blocks import CellScorer, Pairs, Rater, Scorer
from crowdvote._engine.choice import Evidence, crowd_of
from crowdvote._engine.crowd import Crowd, Part
from crowdvote._fitting.parameters import Parameters
from crowdvote._model.estimator import Estimator
from crowdvote._model.fitted import FittedModel
from crowdvote._model.saving import write_model
from crowdvote._model.tally import Tally, take_tally
from crowdvote._results.by_cells import decide_by_cell_score
from crowdvote._results.consensus import Consensus
from crowdvote._results.decision import TIES, Decisions, Ties, by_least_cost, decide_by_score
from crowdvote._results.outcome import Outcome
from crowdvote._results.rating import decide_and_rate, only_rate, rate_by_probabilities, refuse_classes
from crowdvote._tables.frames import build_table
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.costs import Costs, as_costs, refuse_costs_on_interval
from crowdvote._votes.scale import Scale

_MOST_RATES = 10**8


@dataclass(kw_only=True, eq=False)
class Method(Estimator, ABC):
    """The base of every aggregation method.

    To write your own, subclass it, supply `learn` and `scorer`, and name it with `register`. The rest is inherited.

    Parameters
    ----------
    ties : {"random", "first", "abstain"}, default "random"
        How a tie ends: by a stable function of `seed` and the item's id, with the first class, or with no label.
    seed : int, default 0
        Decides random ties.

    Attributes
    ----------
    classes_, class_shares_, n_iter_, converged_, history_, prior_weight_
        What a fit found.
    Learned : type
        For a subclass to set: the subclass of `Parameters` that its `learn` returns.
    needs_annotators : bool
        For a subclass to set: False if the method also works on counts, which do not say who voted.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        What users call.
    learn, scorer, check_options
        What a subclass supplies. The last is optional.

    Examples
    --------
    >>> import crowdvote as cv
    >>> class Shares(cv.extend.Method):
    ...     def learn(self, crowd):
    ...         return self.Learned()
    ...
    ...     def scorer(self, learned, pairs):
    ...         return lambda block: (block.shares(), block.shares())
    >>> votes = cv.Votes.from_wide({"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"]})
    >>> Shares().fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    ties: Ties = "random"
    seed: int = 0

    Learned: ClassVar[type[Parameters]] = Parameters
    registered_as: ClassVar[str | None] = None
    needs_annotators: ClassVar[bool] = True
    takes_priors: ClassVar[bool] = False
    takes_families: ClassVar[bool] = False
    takes_interval: ClassVar[bool] = False  # then it overrides rater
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
        return cls.takes_interval if scale == "interval" else scale is not None or not cls.needs_scale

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

    def fit(
        self, votes: Any, *, gold: Any = None, reviewed: Any = None, families: Any = None, item_priors: Any = None
    ) -> Self:
        """Learn from votes, and from any gold and item priors.

        Parameters
        ----------
        votes : table or Votes
            A pandas, Polars, Arrow or Dask table, or a dict of columns. For a file, use `crowdvote.read` first.
        gold : mapping, pandas Series or table, optional
            The right labels of items drawn at random, which fixes those items' labels.
        reviewed : mapping, pandas Series or table, optional
            The same for items that someone chose, which are never taken for a random sample.
        families : mapping, pandas Series or table, optional
            For `Auto`: a family for each annotator who shares mistakes with others. A family's votes count once.
        item_priors : table, optional
            A classifier's probabilities, with an item column and a column per class.

        Returns
        -------
        Method
            This same object, fitted.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> cv.DawidSkene().fit(votes, gold={"a": "cat"}).classes_
        ['cat', 'dog']
        """
        self._fit(self._crowd(votes, Evidence(gold, reviewed, families, item_priors)))
        return self

    def predict(
        self,
        votes: Any,
        *,
        gold: Any = None,
        reviewed: Any = None,
        families: Any = None,
        item_priors: Any = None,
        costs: Any = None,
    ) -> Consensus:
        """Label votes with what was learned.

        Annotators never seen behave as the crowd's average. A class never seen is an error, and so are item priors if
        the fit had none. If the votes declare an order of the classes, the result keeps it.

        Parameters
        ----------
        votes : table or Votes
            A pandas, Polars, Arrow or Dask table, or a dict of columns. For a file, use `crowdvote.read` first.
        gold : mapping, pandas Series or table, optional
            The right labels of items drawn at random, which fixes those items' labels.
        reviewed : mapping, pandas Series or table, optional
            The same for items that someone chose, which are never taken for a random sample.
        families : mapping, pandas Series or table, optional
            For `Auto`: a family for each annotator who shares mistakes with others. A family's votes count once.
        item_priors : table, optional
            A classifier's probabilities, with an item column and a column per class.
        costs : mapping or table, optional
            What mistakes cost, by (true, label). Each label is then the one with the least expected cost.

        Returns
        -------
        Consensus
            One label per item.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> model = cv.DawidSkene().fit(votes)
        >>> model.predict({"item": ["c", "c"], "annotator": ["ann", "new"], "label": ["dog", "dog"]}).items["label"][0]
        'dog'
        """
        crowd = self._crowd(votes, Evidence(gold, reviewed, families, item_priors), self._fitted.space)
        if crowd.has_priors and self.prior_weight_ is None:
            raise OptionError("This model has learned no weight for item priors. Fit it with them too.")
        return self._label(crowd, costs)

    def fit_predict(
        self,
        votes: Any,
        *,
        gold: Any = None,
        reviewed: Any = None,
        families: Any = None,
        item_priors: Any = None,
        costs: Any = None,
    ) -> Consensus:
        """Call `fit`, then `predict` on the same votes.

        Parameters
        ----------
        votes : table or Votes
            A pandas, Polars, Arrow or Dask table, or a dict of columns. For a file, use `crowdvote.read` first.
        gold : mapping, pandas Series or table, optional
            The right labels of items drawn at random, which fixes those items' labels.
        reviewed : mapping, pandas Series or table, optional
            The same for items that someone chose, which are never taken for a random sample.
        families : mapping, pandas Series or table, optional
            For `Auto`: a family for each annotator who shares mistakes with others. A family's votes count once.
        item_priors : table, optional
            A classifier's probabilities, with an item column and a column per class.
        costs : mapping or table, optional
            What mistakes cost, by (true, label). Each label is then the one with the least expected cost.

        Returns
        -------
        Consensus
            One label per item.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> cv.MajorityVote().fit_predict(votes).labels_by_item()
        {'a': 'cat', 'b': 'dog'}
        """
        crowd = self._crowd(votes, Evidence(gold, reviewed, families, item_priors))
        self._fit(crowd)
        return self._label(crowd, costs)

    def save(self, path: PathLike) -> None:
        """Write the fitted model as versioned plain data, for `crowdvote.load`.

        Parameters
        ----------
        path : str or path
            The file to write. A subclass of your own can be saved only once it is registered.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> cv.MaxDistance().fit(votes).save("crowd.model")
        >>> cv.load("crowd.model").classes_
        ['cat', 'dog']
        """
        write_model(path, recipe_of(self), self._fitted)

    def confusions(self) -> Any:
        """How often each annotator gives each label to an item of each class.

        Auto, DawidSkene, OneCoin, MACE and EBCC give their model's rates. The other methods count the votes against
        their own labels, and an annotator who met no item of a class gets the crowd's rates. A fit on counts has no
        annotators to describe.

        Returns
        -------
        table
            annotator, true, label and rate. The rates of one annotator and true class sum to 1.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> cv.MajorityVote().fit(votes).confusions().filter(annotator="eve", true="cat").rows()
        [('eve', 'cat', 'cat', 0.0), ('eve', 'cat', 'dog', 1.0)]
        """
        fitted = self._with_classes
        if fitted.anonymous:
            raise InputError("These votes do not say who gave them, so there are no annotators to describe.")
        if (size := len(fitted.annotators) * len(fitted.space.classes) ** 2) > _MOST_RATES:
            raise OptionError(f"That table would have {size:,} rows. Use result.annotators for the main confusions.")
        rates = self._confusion_rates(fitted)
        who, true, label = cells = np.nonzero(~np.isnan(rates))
        classes = fitted.space.classes
        names = {
            "annotator": Coded(fitted.annotators, who),
            "true": Coded(classes, true),
            "label": Coded(classes, label),
        }
        return build_table(fitted.kind, {**names, "rate": rates[cells]})

    @property
    def classes_(self) -> list[Any]:
        """The classes, in order."""
        return self._with_classes.space.classes.to_list()

    @property
    def class_shares_(self) -> Array:
        """The estimated share of the items in each of `classes_`."""
        shares = self._class_shares(self._with_classes)
        return np.asarray(shares / shares.sum())

    @property
    def history_(self) -> list[float]:
        """The objective at each iteration."""
        return [float(value) for value in self._fitted.learned.history]

    @property
    def n_iter_(self) -> int:
        """The number of iterations."""
        return len(self._fitted.learned.history)

    @property
    def converged_(self) -> bool:
        """Whether the objective settled."""
        return bool(self._fitted.learned.converged)

    @property
    def prior_weight_(self) -> float | None:
        """The weight of the item priors: 0 ignores them, 1 takes them as they are. None if there were none."""
        return self._fitted.learned.prior_weight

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

    @property
    def _with_classes(self) -> FittedModel:
        return refuse_classes() if self._fitted.space.scale == "interval" else self._fitted

    def _title(self) -> str:
        return self.registered_as or type(self).__name__

    def _tally(self, fitted: FittedModel) -> Tally:
        if fitted.tally is None:
            raise UnavailableError("The release that saved this model did not record that. Fit it again.")
        return fitted.tally()

    def _class_shares(self, fitted: FittedModel) -> Array:
        return self._tally(fitted).class_items

    def _confusion_rates(self, fitted: FittedModel) -> Array:
        return self._tally(fitted).rates(fitted.pairs)

    def _crowd(self, data: Any, evidence: Evidence, space: LabelSpace | None = None) -> Crowd:
        self.check_options()
        if evidence.item_priors is not None and not self.takes_priors:
            raise OptionError(f"{self._title()} cannot weigh item priors. Use auto or dawid-skene.")
        if evidence.families is not None and not self.takes_families:
            raise OptionError(f"{self._title()} counts every vote in full, and cannot use families. Use auto.")
        crowd = crowd_of(data, evidence, space)
        if crowd.has_priors and crowd.scale == "interval":
            raise OptionError("Item priors are for classes, and an interval scale has none. Leave them out.")
        return crowd

    def _fit(self, crowd: Crowd) -> None:
        if crowd.anonymous and self.needs_annotators:
            raise InputError(
                f"{self._title()} needs to know who gave each vote, and these votes do not say. "
                "Use auto, mv, md, mrd or kmeans."
            )
        if not self.suits(crowd.scale):
            raise OptionError(
                f"{self._title()} chooses among classes, and an interval scale has none. Use auto, mean or median."
                if crowd.scale
                else f"{self._title()} is for labels on a scale. Add --scale ordinal or --scale interval."
            )
        what = f"{self._title()} on {len(crowd.classes):,} classes"
        require_memory(self.dense_values(crowd), what, "Use mrd or mv, or auto without item priors or a scale.")
        learned, space = self.learn(crowd), LabelSpace(crowd.classes, crowd.ordered, crowd.scale)
        if not isinstance(learned, self.Learned):
            raise OptionError(f"{type(self).__name__}.learn must return its Learned, not a {type(learned).__name__}.")
        # A tally would double majority vote's time, so it waits until it is asked for.
        needs_tally = not self.models_annotators and crowd.scale != "interval"
        tally = crowd.when_needed(partial(_take_tally, unfitted(self), learned, crowd)) if needs_tally else None
        fitted = FittedModel(learned, crowd.pairs, crowd.annotators, space, crowd.anonymous, crowd.kind, tally)
        if wrong := learned.misshapen(fitted.sizes):
            raise OptionError(
                f"{type(self).__name__} learned {listed(wrong)} in a shape that belies the declared axes."
            )
        self.fitted_: FittedModel = fitted
        if not (self.converged_ or self.runs_fixed_iterations):
            warn(f"{self._title()} had not converged after {self.n_iter_} iterations. Raise max_iter or tol.")

    def _decider(self, crowd: Crowd) -> Callable[[Part], Decisions]:
        scorer = self._fitted.scorer_for(crowd, self.scorer)
        if (by_cell := self._fitted.cell_scorer_for(crowd, self.cell_scorer)) is not None:
            return partial(decide_by_cell_score, scorer=by_cell, dense=scorer, ties=self.ties, seed=self.seed)
        return partial(decide_by_score, scorer=scorer, ties=self.ties, seed=self.seed)

    def _remarks(self, crowd: Crowd) -> list[str]:
        state = "converged" if self.converged_ else "stopped without converging"
        which = "The fit" if crowd.pairs is self._fitted.pairs else "The model's earlier fit"
        remarks = [f"{which} {state} after {counted(self.n_iter_, 'iteration')}."] if self.n_iter_ else []
        if crowd.has_priors:
            remarks.append(f"The item priors earned a weight of {self.prior_weight_:.2f} (0 ignores them).")
        return remarks

    def _cost_matrix(self, crowd: Crowd, costs: Costs) -> Array:
        refuse_costs_on_interval(crowd.scale)
        if not self.weighs_costs:
            raise OptionError(
                f"As it is set, {self._title()} does not choose by its probabilities, so it cannot weigh --costs. "
                "Use auto, with its usual goal."
            )
        return costs.matrix(crowd.classes)

    def _label(self, crowd: Crowd, costs: Any = None) -> Consensus:
        matrix = None if (costs := as_costs(costs)) is None else self._cost_matrix(crowd, costs)
        decide: Callable[[Part], Decisions]
        if crowd.scale == "interval":
            decide = partial(only_rate, rater=self._fitted.rater_for(crowd, self.rater))
        elif matrix is None:
            decide = self._decider(crowd)
        else:
            scorer = partial(by_least_cost, scorer=self._fitted.scorer_for(crowd, self.scorer), costs=matrix)
            decide = partial(decide_by_score, scorer=scorer, ties=self.ties, seed=self.seed)
        if crowd.scale == "ordinal":
            decide = partial(decide_and_rate, decide=decide, rater=self._fitted.rater_for(crowd, self.rater))
        decided, fitted_here = crowd.per_part(decide), crowd.pairs is self._fitted.pairs
        outcome = Outcome(crowd, decided, copy.copy(self), self._title(), self._remarks(crowd), fitted_here, matrix)
        outcome.warn_of_lost_classes()
        return Consensus(outcome)


def unfitted(method: Method) -> Method:
    """A copy with the same options."""
    twin = copy.copy(method)
    vars(twin).pop("fitted_", None)
    return twin


def crowd_for(method: Method, data: Any, evidence: Evidence) -> Crowd:
    """What `predict` would make of the votes if the method is fitted, and otherwise what `fit` would."""
    space = method.fitted_.space if hasattr(method, "fitted_") else None
    return method._crowd(data, evidence, space)  # noqa: SLF001  # this module's own class


def _take_tally(method: Method, learned: Parameters, crowd: Crowd) -> Tally:
    return take_tally(crowd, method.scorer(learned, crowd.pairs), method.cell_scorer(learned, crowd.pairs))


def recipe_of(method: Method) -> dict[str, Any]:
    if vars(type(method)).get("registered_as") is None:
        raise OptionError(
            f"{type(method).__name__} is not a registered method, so its file could not be opened as one. "
            "Name it with crowdvote.extend.register first."
        )
    options = method.get_params(deep=False)
    inner = {name: recipe_of(value) for name, value in options.items() if isinstance(value, Method)}
    plain = {name: value for name, value in options.items() if name not in inner}
    return {"method": method.registered_as, "options": plain, "inner_methods": inner}
