"""What a result says about its crowd, as tables and figures."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from crowdvote._analysis.diagnostics.analysis import Analysis
from crowdvote._analysis.diagnostics.findings import write_findings
from crowdvote._analysis.diagnostics.gold_check import Accuracy
from crowdvote._analysis.planning.plan import Plan
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import require_choice
from crowdvote._model.results.consensus import Consensus, outcome_of
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.frames import Columns, build_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Diagnosis:
    """What a result says about bias, annotators and doubtful items. Make one with `diagnose`.

    Tables are of the kind that came in.

    Parameters
    ----------
    result : Consensus
        The labels to examine.

    Attributes
    ----------
    result : Consensus
        The same.
    findings : list of str
        The main points, in words.
    accuracy
        How many of the labels are right.
    biased_towards, confusion, confusions, classes, disagreements
        The crowd's bias, and what it does to majority vote.
    annotators, doubtful, coverage : table
        Whom and what to check.
    plan : Plan
        What more votes would bring.

    Methods
    -------
    plot
        Draws one of the report's charts.

    Examples
    --------
    >>> import crowdvote as cv
    >>> crowd = cv.simulate(items=200, class_distribution=[1, 1, 1], bias_degree=0.9)
    >>> cv.diagnose(crowd.votes).doubtful.columns
    ['item', 'label', 'chance_right', 'votes', 'runner_up']
    """

    def __init__(self, result: Consensus) -> None:
        kind_of(outcome_of(result).crowd).require("diagnosis")
        self.result = result
        self._analysis = Analysis(outcome_of(result))

    def _table(self, columns: Columns) -> Any:
        return build_table(self._analysis.votes.kind, columns)

    def _classes(self, codes: Array) -> Coded:
        return Coded(self._analysis.votes.label.ids, codes)

    @property
    def accuracy(self) -> Accuracy | None:
        """The share of right labels among those that no gold or review fixes, as `value`.

        With 10 gold items it is measured on them, and `low` and `high` are a 95% interval. Otherwise they are
        None, and `value` is only the model's belief, which can be far too high.
        """
        return self._analysis.accuracy

    @property
    def biased_towards(self) -> list[Any]:
        """The classes to which the whole crowd clearly leans, the strongest first."""
        return [self.result.classes[code] for code in self._analysis.bias.favoured]

    @property
    def confusion(self) -> Array:
        """true class x label: the share of votes. The truth is gold if 30 items have it, or else estimated."""
        return self._analysis.bias.rates

    @cached_property
    def classes(self) -> Any:
        """Each class's share of the votes, of majority vote's labels and of the result's, and its pull."""
        effects = pl.Series(self._analysis.majority_effects).replace("", None)
        codes = np.arange(self._analysis.votes.n_classes)
        return self._table(
            {
                "class": self._classes(codes),
                **self._analysis.class_shares,
                "pull": self._analysis.bias.pull,
                "majority_vote": effects,
            }
        )

    @cached_property
    def confusions(self) -> Any:
        """How often the crowd `says` one class `when_it_is` another, with 95% intervals, the surest first."""
        bias = self._analysis.bias
        true, said = np.nonzero(
            (bias.rates > 1e-3) & ~np.eye(len(bias.rates), dtype=bool) & (bias.items >= 0.5)[:, None]
        )
        order = np.argsort(-bias.low[true, said], kind="stable")
        cells = true[order], said[order]
        numbers = {"rate": bias.rates[cells], "low": bias.low[cells], "high": bias.high[cells]}
        items = np.rint(bias.items[cells[0]]).astype(np.int64)
        return self._table(
            {"says": self._classes(cells[1]), "when_it_is": self._classes(cells[0]), **numbers, "items": items}
        )

    def _items(self, rows: Array) -> dict[str, Coded | Array]:
        labels, votes = self._classes(self._analysis.labels[rows]), self._analysis.decisions.votes[rows]
        return {
            "item": Coded(self._analysis.votes.item.ids, rows),
            "label": labels,
            "chance_right": self._analysis.chances[rows],
            "votes": votes,
        }

    @cached_property
    def disagreements(self) -> Any:
        """The items on which another class had more votes than the label."""
        rows = np.flatnonzero(self._analysis.decisions.overruled)
        cells = self._analysis.cells
        majority = cells.label[cells.first(cells.leaders(cells.votes))][np.searchsorted(cells.items, rows)]
        return self._table(self._items(rows) | {"majority": self._classes(majority)})

    @property
    def annotators(self) -> Any:
        """The result's table with a row per annotator."""
        return self.result.annotators

    @cached_property
    def doubtful(self) -> Any:
        """The items without gold, the likeliest to be wrong first, with each one's next best class."""
        rows = self._analysis.least_sure_first
        return self._table(self._items(rows) | {"runner_up": self._classes(self._analysis.runners_up(rows))})

    @property
    def coverage(self) -> Any:
        """The accuracy when only the surest share of the labels is kept. It is empty unless gold measures it."""
        return self._table(self._analysis.coverage)

    @cached_property
    def plan(self) -> Plan:
        """What more votes per item would do for these labels."""
        return self._analysis.plan

    @cached_property
    def findings(self) -> list[str]:
        """A few plain sentences."""
        return write_findings(self._analysis)

    def plot(self, name: str) -> "Figure":
        """Draw one of the report's charts.

        Parameters
        ----------
        name : {"confusion", "classes", "annotators", "agreement", "coverage", "plan"}
            The chart.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.

        Examples
        --------
        >>> import crowdvote as cv
        >>> crowd = cv.simulate(items=200, class_distribution=[1, 1, 1], bias_degree=0.9)
        >>> cv.diagnose(crowd.votes).plot("confusion").savefig("confusion.png")
        """
        from crowdvote._analysis.diagnostics.charts import CHARTS, draw

        require_choice("name", name, CHARTS)
        return draw(name, self._analysis)

    def __repr__(self) -> str:
        return "\n".join(self.findings)


def analysis_of(diagnosis: Diagnosis) -> Analysis:
    return diagnosis._analysis  # noqa: SLF001  # this module's own class
