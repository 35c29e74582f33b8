"""What a result says about its crowd, as tables and figures."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import Coded
from crowdvote._core.arrays import Array, column_sum, normalised, ratio
from crowdvote._core.errors import quietly, require_choice
from crowdvote._diagnostics.bias import Bias, judged_beliefs, measure_bias
from crowdvote._methods.auto.method import Auto
from crowdvote._planning.plan import Plan, observed_crowd
from crowdvote._results.consensus import Consensus
from crowdvote._results.decision import decide_by_count, leaders
from crowdvote._tables.frames import Columns, build_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Diagnosis:
    """Bias, annotators and doubtful items. Tables are of the kind that came in."""

    def __init__(self, result: Consensus) -> None:
        self.result = result
        self._votes, self._labels = result.votes, result._decisions.label
        self._is_gold = np.zeros(len(self._labels), bool) if self._votes.gold is None else self._votes.gold >= 0

    def _table(self, columns: Columns) -> Any:
        return build_table(self._votes.kind, columns)

    def _classes(self, codes: Array) -> Coded:
        return Coded(self._votes.label.ids, codes)

    @cached_property
    def _beliefs(self) -> Array:
        return judged_beliefs(self.result._local_crowd, self.result._judge)

    @cached_property
    def _bias(self) -> Bias:
        return measure_bias(self.result._local_crowd, self._beliefs)

    @cached_property
    def _class_shares(self) -> dict[str, Array]:
        counts = self._votes.counts()
        majority = column_sum(normalised(leaders(counts[counts.any(axis=1)]).astype(float)))
        labels = np.bincount(self._labels[self._labels >= 0], minlength=self._votes.n_classes)
        totals = {"vote_share": column_sum(counts), "majority_share": majority, "label_share": labels}
        return {name: ratio(values, values.sum()) for name, values in totals.items()}

    def _most_voted(self, count: int) -> Array:
        """That many classes with the most votes, in the classes' own order."""
        return np.sort(np.argsort(-self._class_shares["vote_share"], kind="stable")[:count])

    @cached_property
    def _majority_effects(self) -> Array:
        labels, majority = self._class_shares["label_share"], self._class_shares["majority_share"]
        shrinks = (majority < 0.8 * labels) & ((labels - majority) * np.count_nonzero(self._labels >= 0) >= 3)
        return np.select([(majority == 0) & (labels > 0), shrinks], ["loses", "shrinks"], "")

    @cached_property
    def _chances(self) -> Array:
        """Each label's chance of being right. Only `auto` is calibrated, so it judges the other methods' labels."""
        with quietly():
            judged = self.result if self.result.method == "auto" else Auto().fit_predict(self._votes)
        return np.where(self._labels >= 0, judged.probabilities[np.arange(len(self._labels)), self._labels], 0.0)

    @cached_property
    def _by_doubt(self) -> Array:
        open_items = np.flatnonzero(~self._is_gold)
        return open_items[np.argsort(np.round(self._chances[open_items], 9), kind="stable")]

    @property
    def biased_towards(self) -> list[Any]:
        """The classes to which the whole crowd clearly leans, the strongest first."""
        return [self.result.classes[code] for code in self._bias.favoured]

    @property
    def confusion(self) -> Array:
        """true class x label: the share of votes. The truth is gold if 30 items have it, or else estimated."""
        return self._bias.rates

    @cached_property
    def classes(self) -> Any:
        """Each class's share of the votes, of majority vote's labels and of the result's, and its pull."""
        effects = pl.Series(self._majority_effects).replace("", None)
        codes = np.arange(self._votes.n_classes)
        return self._table(
            {"class": self._classes(codes), **self._class_shares, "pull": self._bias.pull, "majority_vote": effects}
        )

    @cached_property
    def confusions(self) -> Any:
        """How often the crowd `says` one class `when_it_is` another, with 95% intervals, the surest first."""
        bias = self._bias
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
        labels, votes = self._classes(self._labels[rows]), self.result._decisions.votes[rows]
        return {
            "item": Coded(self._votes.item.ids, rows),
            "label": labels,
            "chance_right": self._chances[rows],
            "votes": votes,
        }

    @cached_property
    def disagreements(self) -> Any:
        """The items on which another class had more votes than the label."""
        rows = np.flatnonzero(self.result._decisions.overruled)
        majority = decide_by_count(replace(self._votes, gold=None), "first", 0).label[rows]
        return self._table(self._items(rows) | {"majority": self._classes(majority)})

    @property
    def annotators(self) -> Any:
        return self.result.annotators

    @cached_property
    def doubtful(self) -> Any:
        """The items without gold, the likeliest to be wrong first, with each one's next best class."""
        rows = self._by_doubt
        others = self.result.scores[rows]
        others[np.flatnonzero(self._labels[rows] >= 0), self._labels[rows][self._labels[rows] >= 0]] = -np.inf
        has_rival = (self.result._decisions.votes[rows] > 0) & (self._votes.n_classes > 1)
        return self._table(
            self._items(rows) | {"runner_up": self._classes(np.where(has_rival, others.argmax(axis=1), -1))}
        )

    @cached_property
    def _coverage(self) -> dict[str, Array]:
        chances = self._chances[self._by_doubt[::-1]]
        chances = chances[self._labels[self._by_doubt[::-1]] >= 0]
        kept = np.unique(np.ceil(np.arange(1, 21) * len(chances) / 20).astype(np.int64))[: len(chances)]
        accuracy = np.cumsum(chances)[kept - 1] / kept
        return {
            "share_kept": kept / max(len(chances), 1),
            "items": kept,
            "least_chance": chances[kept - 1],
            "expected_accuracy": accuracy,
        }

    @property
    def coverage(self) -> Any:
        """The expected accuracy when only the surest share of the labelled items without gold is kept."""
        return self._table(self._coverage)

    @cached_property
    def plan(self) -> Plan:
        """What more votes per item would do for MV, MD and MrD on this crowd."""
        return Plan(*observed_crowd(self._votes, self._beliefs), max_votes=15)

    @cached_property
    def findings(self) -> list[str]:
        """A few plain sentences."""
        from crowdvote._diagnostics.findings import write_findings

        return write_findings(self)

    def plot(self, name: str) -> "Figure":
        """A Matplotlib figure: "confusion", "classes", "annotators", "agreement", "coverage" or "plan"."""
        from crowdvote._diagnostics.charts import CHARTS, draw

        require_choice("name", name, CHARTS)
        return draw(name, self)

    def __repr__(self) -> str:
        return "\n".join(self.findings)
