"""The result of `audit`."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

from crowdvote._analysis.auditing.question import Audited
from crowdvote._core.errors import quoted
from crowdvote._model.results.stacking import stacked_tables
from crowdvote._votes.job import Job
from crowdvote._votes.kind import Name
from crowdvote._votes.tables.frames import Columns, TableType, build_table
from crowdvote._votes.votes import Votes

_TABLES = Audited.annotators, Audited.classes, Audited.panels, Audited.baselines


class Audit:
    """Which judges to keep, as `audit` gives it. With several questions, each table starts with `question`.

    Attributes
    ----------
    annotators : table
        annotator, accuracy, low, high, kappa and more, the best first. On a scale: correlation, low, high and error.
    classes : table
        Each annotator's recall and precision of each class, with intervals.
    panels : table
        size, annotators, accuracy, low, high and more: the best of each size, then everyone. On a scale the error
        takes the place of the accuracy. The figures are from gold that neither the choice nor the fit saw.
    baselines : table
        The same figure for a plain vote of all, and for always giving one answer.
    panel : list or dict
        The recommended annotators. With several questions, a list for each.
    human_agreement : Agreement, dict or None
        Krippendorff's alpha among the `humans`. With several questions, one for each.

    Methods
    -------
    summary, to_dict
        The verdict in words, and the whole audit as plain data.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = {"item": range(12), "ann": ["cat", "dog"] * 6, "bob": ["cat", "cat", "dog"] * 4}
    >>> cv.audit(votes, gold=dict(enumerate(["cat", "dog"] * 6))).annotators["accuracy"].to_list()
    [1.0, 0.5]
    """

    def __init__(self, votes: Votes | Job, questions: Mapping[Name, Audited]) -> None:
        self._votes, self._questions = votes, questions

    def _table(self, columns: Callable[[Audited], Columns], kind: TableType | None = None) -> Any:
        tables = {name: columns(question) for name, question in self._questions.items()}
        return build_table(kind or next(iter(self._questions.values())).votes.kind, stacked_tables(tables))

    def _each(self, value: Callable[[Audited], Any]) -> Any:
        values = {name: value(question) for name, question in self._questions.items()}
        return values.get(None, values)

    @cached_property
    def annotators(self) -> Any:
        """A row per annotator, the best first."""
        return self._table(Audited.annotators)

    @cached_property
    def classes(self) -> Any:
        """A row per annotator and class that they met or named in the gold."""
        return self._table(Audited.classes)

    @cached_property
    def panels(self) -> Any:
        """The best panel of each size, then everyone."""
        return self._table(Audited.panels)

    @cached_property
    def baselines(self) -> Any:
        """A plain vote of all, and always giving one answer."""
        return self._table(Audited.baselines)

    @property
    def panel(self) -> Any:
        """The recommended annotators' ids, ready for `only`."""
        return self._each(lambda question: question.panel_ids)

    @property
    def human_agreement(self) -> Any:
        """Krippendorff's alpha among the `humans`, at the level of the scale."""
        return self._each(lambda question: question.human_agreement)

    def summary(self) -> str:
        """Give the verdict in plain words.

        Returns
        -------
        str
            A few lines for people to read. Their wording may change.

        Examples
        --------
        >>> import crowdvote as cv
        >>> votes = {"item": range(12), "ann": ["cat", "dog"] * 6, "bob": ["cat", "cat", "dog"] * 4}
        >>> "only=['ann']" in cv.audit(votes, gold=dict(enumerate(["cat", "dog"] * 6))).summary()
        True
        """
        return "\n".join(verdict_lines(self, in_python=True))

    def to_dict(self) -> dict[str, Any]:
        """Give the whole audit as plain data, as the command writes it to a JSON file.

        Returns
        -------
        dict
            Each attribute, with a table as a list of rows, and the lines of the `verdict`.

        Examples
        --------
        >>> import crowdvote as cv
        >>> votes = {"item": range(12), "ann": ["cat", "dog"] * 6, "bob": ["cat", "cat", "dog"] * 4}
        >>> cv.audit(votes, gold=dict(enumerate(["cat", "dog"] * 6))).to_dict()["panel"]
        ['ann']
        """
        return {
            "panel": self.panel,
            "verdict": verdict_lines(self),
            **{table.__name__: self._table(table, "polars").to_dicts() for table in _TABLES},
            "human_agreement": self._each(lambda one: one.human_agreement and asdict(one.human_agreement)),
        }

    def __repr__(self) -> str:
        return self.summary()


def contents_of(audit: Audit) -> tuple[Votes | Job, Mapping[Name, Audited]]:
    return audit._votes, audit._questions  # noqa: SLF001  # this module's own class


def annotator_table(audit: Audit) -> Any:
    """In Polars, whatever came in."""
    return audit._table(Audited.annotators, "polars")  # noqa: SLF001  # this module's own class


def verdict_lines(audit: Audit, in_python: bool = False) -> list[str]:
    lines = []
    for name, question in contents_of(audit)[1].items():
        verdict = question.verdict(in_python)
        lines += verdict if name is None else [f"{quoted(name)}:", *(f"  {line}" for line in verdict)]
    return lines
