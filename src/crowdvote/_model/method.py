"""What users call on every method."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import (
    InputError,
    OptionError,
    UnavailableError,
    noting_warnings,
)
from crowdvote._core.files import PathLike
from crowdvote._engine.choice import Evidence
from crowdvote._model.algorithm import Algorithm, crowd_for
from crowdvote._model.fitted import FittedModel, Tally
from crowdvote._model.results.consensus import Consensus
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._model.saving import write_model
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.frames import build_table

_MOST_RATES = 10**8


@dataclass(kw_only=True, eq=False)
class Method(Algorithm):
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

    def fit(
        self, votes: Any, *, gold: Any = None, reviewed: Any = None, families: Any = None, item_priors: Any = None
    ) -> Self:
        """Learn from votes, and from any gold and item priors.

        Parameters
        ----------
        votes : table, path, list of paths or Votes
            A pandas, Polars, Arrow or Dask table, a dict of columns, or a file. For options, use `crowdvote.read`.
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
        self._fit(crowd_for(self, votes, Evidence(gold, reviewed, families, item_priors)))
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
        votes : table, path, list of paths or Votes
            A pandas, Polars, Arrow or Dask table, a dict of columns, or a file. For options, use `crowdvote.read`.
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
        with noting_warnings():
            crowd = crowd_for(self, votes, Evidence(gold, reviewed, families, item_priors), self._fitted.space)
            if crowd.has_priors and self.prior_weight_ is None:
                raise OptionError("This model has learned no weight for item priors. Fit it with them too.")
            return Consensus(Outcomes.of_one(self._label(crowd, costs)))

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
        votes : table, path, list of paths or Votes
            A pandas, Polars, Arrow or Dask table, a dict of columns, or a file. For options, use `crowdvote.read`.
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
        with noting_warnings():
            crowd = crowd_for(self, votes, Evidence(gold, reviewed, families, item_priors))
            self._fit(crowd)
            return Consensus(Outcomes.of_one(self._label(crowd, costs)))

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
        return build_table(fitted.table_type, {**names, "rate": rates[cells]})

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
        """Whether the objective converged."""
        return bool(self._fitted.learned.converged)

    @property
    def prior_weight_(self) -> float | None:
        """The weight of the item priors: 0 ignores them, 1 takes them as they are. None if there were none."""
        return self._fitted.learned.prior_weight

    @property
    def _with_classes(self) -> FittedModel:
        kind_of(self._fitted.space).require("probabilities")
        return self._fitted

    def _tally(self, fitted: FittedModel) -> Tally:
        if fitted.tally is None:
            raise UnavailableError("The release that saved this model did not record that. Fit it again.")
        return fitted.tally()

    def _class_shares(self, fitted: FittedModel) -> Array:
        return self._tally(fitted).class_items

    def _confusion_rates(self, fitted: FittedModel) -> Array:
        return self._tally(fitted).rates(fitted.pairs)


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
