"""How often `auto` and the voting rules are right with more votes per item, and whether more would help."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from crowdvote._analysis.planning.forecast import Forecast
from crowdvote._analysis.planning.simulation import class_weights
from crowdvote._analysis.planning.success import chance_of_success, ideal_recalls, ideal_recalls_in_the_limit
from crowdvote._core.arrays import Array, leaders, normalised
from crowdvote._core.errors import InputError, OptionError, counted, require_choice, require_number
from crowdvote._methods.rules import RULES, Rule, apply_rule
from crowdvote._votes.kind import kind_of
from crowdvote._votes.votes import Votes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RULE_NAMES = {"mv": "Majority vote", "md": "MD", "mrd": "MrD"}
Planned = Rule | Literal["auto"]
PLANNED: tuple[Planned, ...] = (*RULES, "auto")
MOST_CLASSES = 50
MOST_VOTES = 500


@dataclass(frozen=True, eq=False)
class Plan:
    """What MV, MD, MrD and `auto` achieve on a crowd as the votes per item grow. Make one with `plan`.

    For a stated crowd the figures are theory: votes are independent, and a class's items are equally hard. Real crowds
    gain less. From a pilot they are a forecast that starts at the accuracy on its gold. That has no recalls, reaches to
    four times the pilot's votes, and is empty without gold.

    Parameters
    ----------
    classes : list
        The classes, in order.
    class_shares : ndarray
        The share of the items in each class.
    confusion : ndarray
        true class x label: the chance of each vote.
    target : float, default 0.9
        The accuracy to reach.
    max_votes : int, default 25
        The most votes per item in `table`.

    Attributes
    ----------
    classes, class_shares, confusion, target, max_votes
        As above.
    table : polars.DataFrame
        The expected scores for each number of votes.

    Methods
    -------
    votes_needed, limit, summary, plot
        Whether and when the target is reached, as numbers, words or a chart.

    Examples
    --------
    >>> import crowdvote as cv
    >>> cv.plan(reliability=0.7, classes=2).table.columns
    ['votes', 'method', 'accuracy', 'a_mean', 'recall_0', 'recall_1']
    """

    classes: list[Any]
    class_shares: Array
    confusion: Array
    target: float = 0.9
    max_votes: int = 25

    def __post_init__(self) -> None:
        require_number("target", self.target, 0, 1)
        require_number("max_votes", self.max_votes, 1, MOST_VOTES, whole=True)

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row per number of votes and method: accuracy, a_mean, and recall_<class>. The rows of `auto` come last."""
        numbers, rows = range(1, self.max_votes + 1), []
        for votes, method in [*product(numbers, RULES), *product(numbers, PLANNED[-1:])]:
            accuracy, recalls = self._scores(method, votes)
            scores = {"accuracy": accuracy, "a_mean": recalls[self.class_shares > 0].mean()}
            by_class = {f"recall_{name}": recall for name, recall in zip(self.classes, recalls, strict=True)}
            rows.append({"votes": votes, "method": method} | scores | by_class)
        return pl.DataFrame(rows).fill_nan(None)

    def _scores(self, method: Planned, votes: int) -> tuple[float, Array]:
        recalls = self._recalls(method, votes)
        return float(recalls @ self.class_shares), recalls

    def _recalls(self, method: Planned, votes: int) -> Array:
        if method == "auto":
            return ideal_recalls(self.class_shares, self.confusion, votes)
        return expected_recalls(self, method, votes)

    def _recalls_in_the_limit(self, method: Planned) -> Array:
        if method == "auto":
            return ideal_recalls_in_the_limit(self.class_shares, self.confusion)
        leading = leaders(apply_rule(method, self.confusion.copy(), self.class_shares @ self.confusion))
        return np.diagonal(normalised(leading.astype(float)))

    def limit(self, method: Planned = "mv") -> float:
        """The accuracy that a method tends to as the votes grow without end.

        Parameters
        ----------
        method : {"mv", "md", "mrd", "auto"}, default "mv"
            A voting rule, or the default method.

        Returns
        -------
        float
            Below 1 if a wrong label wins or ties in some class, or where a pilot's gains level off. It is NaN for a
            pilot that has no gold, or one vote per item.

        Examples
        --------
        >>> import crowdvote as cv
        >>> plan = cv.plan(reliability=[0.8, 0.4, 0.4], bias=0.45)
        >>> round(plan.limit("mv"), 2), round(plan.limit("md"), 2)
        (0.33, 1.0)
        """
        require_choice("method", method, PLANNED)
        return self._limit(method)

    def _limit(self, method: Planned) -> float:
        return float(self._recalls_in_the_limit(method) @ self.class_shares)

    def votes_needed(self, method: Planned = "mv") -> int | None:
        """The fewest votes per item whose accuracy reaches the target.

        Past `max_votes` the search takes accuracy to rise steadily, so it may miss a lucky smaller number.

        Parameters
        ----------
        method : {"mv", "md", "mrd", "auto"}, default "mv"
            A voting rule, or the default method.

        Returns
        -------
        int or None
            None if no number up to 500 reaches it, or for a pilot no number that its forecast covers.

        Examples
        --------
        >>> import crowdvote as cv
        >>> plan = cv.plan(reliability=[0.8, 0.4, 0.4], bias=0.45)
        >>> plan.votes_needed("mv"), plan.votes_needed("md")
        (None, 18)
        """
        require_choice("method", method, PLANNED)
        return self._votes_needed(method)

    def _votes_needed(self, method: Planned) -> int | None:
        enough = self.table.filter(pl.col("method") == method, pl.col("accuracy") >= self.target - 1e-12)
        if len(enough):
            return int(enough["votes"][0])

        def reaches(votes: int) -> bool:
            return bool(self._recalls(method, votes) @ self.class_shares >= self.target and self.target < 1)

        low = self.max_votes
        while low < MOST_VOTES:
            high = min(2 * low, MOST_VOTES)
            if reaches(high):
                return bisect_left(range(high), True, low + 1, key=reaches)
            low = high
        return None

    def _verdict(self, rule: Planned) -> str:
        name, target, limit = (
            RULE_NAMES.get(rule, "At best, auto"),
            f"{100 * self.target:g}% accuracy",
            self.limit(rule),
        )
        if (votes := self.votes_needed(rule)) is not None:
            falls = f" With many more it falls to {limit:.1%}." if limit < self.target else ""
            return f"{name} reaches {target} with {counted(votes, 'vote')} per item in theory.{falls}"
        if limit > self.target:
            return f"{name} needs more than {MOST_VOTES} votes per item to reach {target}."
        lost = int(np.count_nonzero((self._recalls_in_the_limit(rule) < 1) & (self.class_shares > 0)))
        cause = f", because a wrong label wins or ties in {counted(lost, 'class')}" if lost else ""
        return f"{name}: no number of votes would reach {target}. It tends to {limit:.1%}{cause}."

    def summary(self) -> str:
        """Say how many votes each method needs, or why no number would do.

        Returns
        -------
        str
            A line each for MV, MD, MrD and `auto`, in that order. For a pilot, the forecast for the method in use.

        Examples
        --------
        >>> import crowdvote as cv
        >>> lines = cv.plan(reliability=0.7).summary().splitlines()
        >>> len(lines)
        4
        """
        return "\n".join(self._lines())

    def _lines(self) -> list[str]:
        return [self._verdict(method) for method in PLANNED]

    def __repr__(self) -> str:
        return self.summary()

    def plot(self) -> "Figure":
        """Draw accuracy, and each method's recall per class, against votes per item. For a pilot, draw its forecast.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.

        Examples
        --------
        >>> import crowdvote as cv
        >>> cv.plan(reliability=0.7, max_votes=9).plot().savefig("plan.png")
        """
        return self._figure()

    def _figure(self) -> "Figure":
        from crowdvote._analysis.planning.chart import draw_plan

        return draw_plan(self.table, RULE_NAMES, self.classes, self.class_shares, self.target)


@dataclass(frozen=True, eq=False, repr=False)
class PilotPlan(Plan):
    """A `Plan` in which each method's figures are its own `Forecast`."""

    method: str = field(kw_only=True)  # the one in use
    forecast_of: Callable[[str], Forecast] = field(kw_only=True)

    def _accuracy(self, method: str, votes: int) -> float:
        forecast = self.forecast_of(method)
        return forecast.accuracy_with(votes) if votes <= forecast.furthest else np.nan

    def _scores(self, method: Planned, votes: int) -> tuple[float, Array]:
        return self._accuracy(method, votes), np.full(len(self.classes), np.nan)

    def _limit(self, method: Planned) -> float:
        return self.forecast_of(method).accuracy_with(np.inf)

    def _votes_needed(self, method: str) -> int | None:
        numbers = range(1, self.forecast_of(method).furthest + 1)
        return next((votes for votes in numbers if self._accuracy(method, votes) >= self.target), None)

    def _lines(self) -> list[str]:
        forecast, target = self.forecast_of(self.method), f"{100 * self.target:g}% accuracy"
        if not forecast.is_measured or forecast.votes == 1:
            return [forecast.advice()]
        if (votes := self._votes_needed(self.method)) is None:
            outlook = f"is not expected to reach {target} with up to {forecast.furthest} votes"
        else:
            outlook = f"reaches {target} with about {counted(votes, 'vote')}"
        return [forecast.in_words(), f"{self.method} {outlook} per item."]

    def _figure(self) -> "Figure":
        from crowdvote._analysis.planning.chart import draw_pilot

        return draw_pilot(self.forecast_of(self.method), self.max_votes)


def expected_recalls(plan: Plan, rule: Rule, votes: int) -> Array:
    means = np.round(plan.class_shares @ plan.confusion, 14)
    # Classes that the crowd treats alike have one recall, which is worth computing once.
    found: dict[Any, float] = {}
    recalls = []
    for true, row in enumerate(np.round(plan.confusion, 14)):
        case = (row[true], means[true], *sorted(zip(row, means, strict=True)))
        if case not in found:
            found[case] = chance_of_success(rule, row, means, votes, true)
        recalls.append(found[case])
    return np.array(recalls)


def stated_crowd(
    reliability: float | Sequence[float], bias: float | None, classes: int | None, distribution: Any, favoured: int
) -> tuple[list[Any], Array, Array]:
    rights = list(reliability) if isinstance(reliability, Sequence | np.ndarray) else [reliability]
    shares = None if distribution is None else class_weights("class_distribution", distribution, classes)
    if classes is None:
        classes = len(shares) if shares is not None else len(rights) if len(rights) > 1 else 3
    require_number("classes", classes, 2, MOST_CLASSES, whole=True)
    require_number("target_class", favoured, 0, classes - 1, whole=True)
    if len(rights) not in (1, classes):
        raise OptionError(f"reliability has {len(rights)} entries for {classes} classes. Give one, or one per class.")
    for value in rights:
        require_number("reliability", value, 0, 1)
    right = np.broadcast_to(np.array(rights, float), classes)
    confusion = np.repeat(((1 - right) / (classes - 1))[:, None], classes, axis=1)
    if bias is not None:
        others = np.arange(classes) != favoured
        require_number(
            "bias (the share of votes that wrongly go to one class)", bias, 0, 1 - right[others].max() + 1e-9
        )
        rest = np.maximum(1 - right[others] - bias, 0)
        if classes == 2 and rest.max() > 1e-9:
            raise OptionError(
                "With 2 classes every mistake goes to the other. Give a reliability per class, not a bias."
            )
        confusion[others] = rest[:, None] / max(classes - 2, 1)
        confusion[others, favoured] = bias
    np.fill_diagonal(confusion, right)
    return list(range(classes)), np.full(classes, 1 / classes) if shares is None else shares, confusion


def require_pilot(votes: Votes) -> None:
    kind_of(votes).require("plan", f"{votes.source or 'pilot'}: ")
    if not 2 <= votes.n_classes <= MOST_CLASSES:
        raise InputError(f"{votes.source or 'pilot'}: a plan needs 2 to {MOST_CLASSES} classes, not {votes.n_classes}.")
    if len(votes) <= votes.n_items and votes.gold is None:
        raise InputError(
            f"{votes.source or 'pilot'}: with one vote per item, nothing shows how often votes are wrong. "
            "Add gold, or have several annotators label the same items."
        )
