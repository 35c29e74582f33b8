"""The result of every method, on either engine."""

import html
from functools import cached_property
from typing import Any

import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import UnavailableError, with_keywords
from crowdvote._model.results.decision import Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.frames import build_table
from crowdvote._votes.votes import Votes


class Consensus:
    """One label per item, as `aggregate`, `predict` and `fit_predict` give it.

    Tables are of the kind that came in, and otherwise Polars. On Dask, `items`, `to_table` and `annotators` work, but
    not the members that need every item in one process.

    Attributes
    ----------
    items, annotators : table
        A row per item, and a row per annotator.
    scores, probabilities : ndarray
        A row per row of `items` and a column per entry of `classes`.
    classes : list
        The classes, in order.
    votes, method, model
        What was aggregated, the method's name, and the fitted method.

    Methods
    -------
    labels_by_item, probabilities_by_item, to_table, summary
        The same result in other forms.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> result = cv.aggregate(votes, method="mv")
    >>> result.items.select("item", "label", "votes", "tied").rows()
    [('a', 'cat', 3, False), ('b', 'dog', 3, False)]
    >>> result.classes, result.probabilities.round(2).tolist()
    (['cat', 'dog'], [[0.67, 0.33], [0.0, 1.0]])
    """

    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes = outcomes

    @cached_property
    def items(self) -> Any:
        """item, label, confidence (the label's probability), votes and tied; then any ratings and kept columns."""
        return self.to_table()

    def to_table(self, *, probabilities: bool = False) -> Any:
        """Build the table of `items`, with the classes' probabilities if asked.

        Parameters
        ----------
        probabilities : bool, default False
            Add a `p_<class>` column per class.

        Returns
        -------
        table
            A row per item, in the kind of table that came in.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> result = cv.aggregate(votes, method="mv")
        >>> result.to_table(probabilities=True).columns
        ['item', 'label', 'confidence', 'votes', 'tied', 'p_cat', 'p_dog']
        """
        return self._outcomes.item_table(probabilities)

    def labels_by_item(self) -> Any:
        """Each item's label, keyed by the item.

        Returns
        -------
        pandas.Series or dict
            A Series indexed by item if pandas came in, and otherwise a dict. An item without a label has a missing
            value, or None.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> result = cv.aggregate(votes, method="mv")
        >>> result.labels_by_item()
        {'a': 'cat', 'b': 'dog'}
        """
        kind_of(self._outcomes.first.crowd).require("labels_by_item")
        items, labels = self._outcomes.first.decisions.items, self._outcomes.first.labels
        if self.votes.kind == "pandas":
            table = self.to_table()
            return table.set_index(list(table.columns[: table.columns.get_loc("label")]))["label"]
        if isinstance(labels, Coded):
            classes = [*labels.ids.to_list(), None]
            return dict(zip(items.to_list(), (classes[code] for code in labels.codes.tolist()), strict=True))
        return dict(zip(items.to_list(), pl.Series(labels, nan_to_null=True).to_list(), strict=True))

    def probabilities_by_item(self) -> Any:
        """Each class's probability, keyed by the item.

        Returns
        -------
        pandas.DataFrame or dict
            A DataFrame indexed by item, with a column per class, if pandas came in. Otherwise a dict of dicts.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> result = cv.aggregate(votes, method="mv")
        >>> result.probabilities_by_item()["b"]
        {'cat': 0.0, 'dog': 1.0}
        """
        rows, classes = self.probabilities, self.classes
        if self.votes.kind == "pandas":
            import pandas as pd

            return pd.DataFrame(rows, self.labels_by_item().index, pd.Index(classes, name="label"), copy=True)
        by_class = (dict(zip(classes, row, strict=True)) for row in rows.tolist())
        return dict(zip(self.votes.item.ids.to_list(), by_class, strict=True))

    @cached_property
    def annotators(self) -> Any:
        """A row per annotator, judged against gold and the others' consensus. It is the same for every method."""
        return self._outcomes.annotator_table()

    @property
    def model(self) -> Any:
        """The fitted method, as it was when it gave these labels."""
        return self._outcomes.model

    @property
    def method(self) -> str:
        """The method's name."""
        return self._outcomes.method

    @property
    def votes(self) -> Votes:
        """What was aggregated."""
        return self._outcomes.first.crowd.votes

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the columns of `scores` and `probabilities`."""
        kind_of(self._outcomes.first.crowd).require("classes")
        return self._outcomes.first.crowd.classes.to_list()

    @property
    def scores(self) -> Array:
        """What the method maximises."""
        return self._by_class().scores

    @property
    def probabilities(self) -> Array:
        """Rows sum to 1. For the voting rules they are only shares of the (weighted) votes."""
        return self._by_class().probabilities

    def _by_class(self) -> Decisions:
        kind_of(self._outcomes.first.crowd).require("probabilities")
        return self._outcomes.first.decisions

    def summary(self) -> str:
        """Say what was read and dropped, and how many labels are tied or differ from majority vote.

        Returns
        -------
        str
            A few lines for people to read. Their wording may change.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
        >>> votes = cv.Votes.from_wide(table)
        >>> result = cv.aggregate(votes, method="mv")
        >>> "6 votes" in result.summary()
        True
        """
        return "\n".join(map(with_keywords, self._outcomes.summary_lines()))

    def __repr__(self) -> str:
        return self.summary()

    def _preview(self) -> str:
        try:
            first = self._outcomes.preview(5)
        except UnavailableError:
            return ""
        return str(build_table("polars", first)._repr_html_())  # the notebooks' protocol

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, self.summary().split("\n")))
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{self._preview()}</div>'


def outcomes_of(result: Consensus) -> Outcomes:
    return result._outcomes  # noqa: SLF001  # this module's own class


def outcome_of(result: Consensus) -> Outcome:
    """Of a result of one question."""
    return outcomes_of(result).units[None]
