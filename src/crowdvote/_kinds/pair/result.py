"""What `rank` gives."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdvote._core.coding.encoding import stacked
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import UnavailableError, counted, listed, located, quoted, warn
from crowdvote._kinds.pair.kind import Pair
from crowdvote._votes.comparisons import Comparisons
from crowdvote._votes.gold_pairs import gold_by_question, matched_gold
from crowdvote._votes.tables.frames import build_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from crowdvote._kinds.pair.standings import Standings


@dataclass(frozen=True)
class Gated:
    """What a gate adds to one question's items, best first, and to the summary."""

    columns: dict[str, Any]
    lines: list[str]


def _gold_columns(ranked: "Standings") -> dict[str, Any]:
    if (gold := ranked.gold) is None:
        return {}
    columns = {"strength": gold.alone.strength, "low": gold.alone.low, "high": gold.alone.high}
    return {
        f"gold_{name}": cells[ranked.order] for name, cells in (columns | {"comparisons": gold.comparisons}).items()
    }


def _gold_lines(ranked: "Standings") -> list[str]:
    if (gold := ranked.gold) is None:
        return []
    width = np.mean(ranked.high - ranked.low) / np.mean(gold.alone.high - gold.alone.low)
    return [
        f"The strengths and their 95% intervals are for what the gold's people would say, and rest on "
        f"{counted(gold.size, 'gold comparison')}, taken as drawn at random.",
        f"The intervals are {width:.0%} as wide as those of the gold alone.",
    ]


def _differences(ranked: "Standings", items: Ids) -> dict[str, Any]:
    from crowdvote._kinds.pair.differences import margins_between, require_comparable

    require_comparable(len(items))
    first, second = (ranked.order[places] for places in np.triu_indices(len(items), 1))
    is_apart = ranked.group[first] != ranked.group[second]
    columns: dict[str, Any] = {"item": Coded(items, first), "versus_item": Coded(items, second)}
    for prefix, found in ({"": ranked} | ({} if ranked.gold is None else {"gold_": ranked.gold.alone})).items():
        gap = np.where(is_apart, np.nan, found.strength[first] - found.strength[second])
        margin = margins_between(found.covariance(), first, second)
        columns |= {f"{prefix}difference": gap, f"{prefix}low": gap - margin, f"{prefix}high": gap + margin}
    return columns | {"note": Coded(Ids.of(["no chain of comparisons joins them"]), is_apart.astype(np.int32) - 1)}


def _verdict(items: dict[str, Any], n_groups: int) -> str:
    names, low, high = items["item"].to_text(), items["low"], items["high"]
    if n_groups > 1:
        return f"Ranked {n_groups:,} groups apart."
    if (leaders := int(np.sum(items["rank"] == 1))) > 1:
        return f"{listed(names[:leaders], 5)} share the first rank."
    rivals = int(np.sum(high[1:] >= low[0]))
    overlap = f"overlaps that of {counted(rivals, 'other item')}" if rivals else "is above all the others"
    return f"{quoted(names[0])} ranks first, and its interval {overlap}."


class Ranking:
    """Items in order of strength, as `rank` gives them.

    Attributes
    ----------
    items : table
        `item`, `strength`, `low`, `high` (95%), `rank`, `comparisons` and `win_rate`, best first. If some items never
        meet, `group` numbers the sets that were ranked apart. With `question`, that is the first column.
        Gold adds `gold_strength`, `gold_low` and `gold_high`, which are those of the gold alone, and
        `gold_comparisons`. A gate adds `verdict` and `gold_to_settle`.
    differences : table
        `item`, `versus_item`, `difference`, `low`, `high` (95%) and `note`, for every two of at most 1,000 items.
        Gold adds `gold_difference`, `gold_low` and `gold_high`.
    annotators : table
        `annotator`, `reliability`, `position_bias`, `comparisons` and `left_rate`. Only "auto" fills the second and
        third.
    method : str
        The method's name.

    Methods
    -------
    summary
        A few lines for people to read.
    plot
        Draw the strengths with their intervals.

    Examples
    --------
    >>> import crowdvote as cv
    >>> ranking = cv.rank({"left": ["x", "y", "z"], "right": ["y", "z", "x"], "label": ["x", "y", "x"]})
    >>> ranking.items["item"].to_list()
    ['x', 'y', 'z']
    """

    def __init__(
        self,
        votes: Comparisons,
        method: str,
        gold: Comparisons | None = None,
        gate: "Callable[[Standings, Ids], Gated] | None" = None,
    ) -> None:
        self._votes, self._method, question = votes, method, votes.question
        self._titles = [""] if question is None else question.ids.text.to_list()
        kind = Pair()
        self._standings: list[Standings] = []
        self._items: list[dict[str, Any]] = []
        self._ids: list[Ids] = []
        self._gate_lines: list[list[str]] = []
        golds = [None] * len(self._titles) if gold is None else gold_by_question(gold, self._titles)
        self._gold_lines = [] if gold is None else [f"Gold: {gold.reading_lines()[0]}"]
        for title, part, known in zip(self._titles, self._parts(), golds, strict=True):
            with located(quoted(title)) if title and known is not None else nullcontext():
                ranked = kind.fit(part, method, None if known is None else matched_gold(known, part))
            gated = Gated({}, []) if gate is None else gate(ranked, part.items)
            self._standings.append(ranked)
            self._ids.append(part.items)
            self._items.append(kind.table(ranked, part.items) | _gold_columns(ranked) | gated.columns)
            self._gate_lines.append(gated.lines)
        self._is_split = any(standings.n_groups > 1 for standings in self._standings)
        if self._is_split:
            warn(
                "The items fall into groups that never meet, and each group is ranked on its own. "
                "Strengths and ranks cannot be compared between groups: see the column 'group'."
            )

    def _parts(self) -> Iterator[Comparisons]:
        if (question := self._votes.question) is None:
            return iter([self._votes])
        return (self._votes.at(question.codes == code) for code in range(len(question.ids)))

    def _table(self, parts: list[dict[str, Any]]) -> Any:
        columns: dict[str, Any] = {}
        if self._votes.question is not None:
            codes = np.repeat(np.arange(len(parts)), [len(next(iter(part.values())).codes) for part in parts])
            columns["question"] = Coded(self._votes.question.ids, codes)
        for name, first in parts[0].items():
            if name != "group" or self._is_split:
                pieces = [part[name] for part in parts]
                columns[name] = stacked(pieces) if isinstance(first, Coded) else np.concatenate(pieces)
        return build_table(self._votes.table_type, columns)

    @property
    def method(self) -> str:
        """The method's name."""
        return self._method

    @cached_property
    def items(self) -> Any:
        """A row per item, best first."""
        return self._table(self._items)

    @cached_property
    def differences(self) -> Any:
        """A row for every two items, the stronger first. The intervals allow for how the two errors go together."""
        return self._table(list(map(_differences, self._standings, self._ids)))

    @cached_property
    def annotators(self) -> Any:
        """A row per annotator. A reliability of 1 is usual and 0 is guessing; a positive bias favours the left."""
        if self._votes.annotator is None:
            raise UnavailableError("The comparisons do not say who made them. Name that column with --annotator.")
        return self._table([standings.annotators() for standings in self._standings if standings.annotators])

    def summary(self) -> str:
        """Say what was read and dropped, which item leads, who favours a side, and what a gate found.

        Returns
        -------
        str
            A few lines for people to read. Their wording may change.

        Examples
        --------
        >>> import crowdvote as cv
        >>> cv.rank({"left": ["x", "y"], "right": ["y", "x"], "label": ["x", "x"]}).summary().splitlines()[0]
        'Read 2 comparisons of 2 items; dropped nothing.'
        """
        from crowdvote._kinds.pair.sides import side_lines

        votes, leads = self._votes, [f"{quoted(title)}: " if title else "" for title in self._titles]
        lines = [*votes.reading_lines(), *self._gold_lines, f"Ranked by {self._method}."]
        for lead, part, ranked, items in zip(leads, self._parts(), self._standings, self._items, strict=True):
            found = (_verdict(items, ranked.n_groups), *_gold_lines(ranked), *ranked.notes, *side_lines(part))
            lines += [lead + line for line in found]
        if not self._gold_lines and (votes.annotator is None or len(votes.annotator.ids) == 1):
            lines.append("With one annotator or none named, the intervals cannot allow for annotators' own tastes.")
        lines += [lead + line for lead, said in zip(leads, self._gate_lines, strict=True) for line in said]
        return "\n".join(lines)

    def plot(self) -> "Figure":
        """Draw each strength with its interval, in a panel per question and group.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.

        Examples
        --------
        >>> import crowdvote as cv
        >>> cv.rank({"left": ["x", "y"], "right": ["y", "x"], "label": ["x", "x"]}).plot().savefig("ranking.png")
        """
        from crowdvote._core.drawing import short
        from crowdvote._kinds.pair.chart import Panel, draw_ranking

        panels = []
        for title, ranked, items in zip(self._titles, self._standings, self._items, strict=True):
            starts = np.flatnonzero(np.diff(items["group"])) + 1
            names = items["item"].to_text().to_list()
            for group, rows in enumerate(np.split(np.arange(len(names)), starts), 1):
                heading = ", ".join(filter(None, [short(title, 40), (f"group {group}" if ranked.n_groups > 1 else "")]))
                values = (items[name][rows] for name in ("strength", "low", "high"))
                panels.append(Panel(heading, names[rows[0] : rows[-1] + 1], *values))
        return draw_ranking(panels, "win rate" if self._method == "win-rate" else "strength")

    def __repr__(self) -> str:
        return f"<Ranking of {counted(len(self._votes.items), 'item')} by {self._method}>"
