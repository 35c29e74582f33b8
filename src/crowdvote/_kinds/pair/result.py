"""What `rank` gives."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdvote._core.coding.encoding import stacked
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import UnavailableError, counted, listed, quoted, warn
from crowdvote._votes.comparisons import Comparisons
from crowdvote._votes.kind import kind_named
from crowdvote._votes.tables.frames import build_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from crowdvote._kinds.pair.standings import Standings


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

    def __init__(self, votes: Comparisons, method: str) -> None:
        self._votes, self._method, question = votes, method, votes.question
        self._titles = [""] if question is None else question.ids.text.to_list()
        parts = [votes] if question is None else (votes.at(question.codes == code) for code in range(len(question.ids)))
        kind = kind_named("pair")
        self._standings: list[Standings] = []
        self._items: list[dict[str, Any]] = []
        for part in parts:
            self._standings.append(ranked := kind.fit(part, method))
            self._items.append(kind.table(ranked, part.items))
        self._is_split = any(standings.n_groups > 1 for standings in self._standings)
        if self._is_split:
            warn(
                "The items fall into groups that never meet, and each group is ranked on its own. "
                "Strengths and ranks cannot be compared between groups: see the column 'group'."
            )

    def _table(self, parts: list[dict[str, Any]]) -> Any:
        columns: dict[str, Any] = {}
        if self._votes.question is not None:
            codes = np.repeat(np.arange(len(parts)), [len(part["comparisons"]) for part in parts])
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
    def annotators(self) -> Any:
        """A row per annotator. A reliability of 1 is usual and 0 is guessing; a positive bias favours the left."""
        if self._votes.annotator is None:
            raise UnavailableError("The comparisons do not say who made them. Name that column with --annotator.")
        return self._table([standings.annotators() for standings in self._standings if standings.annotators])

    def summary(self) -> str:
        """Say what was read and dropped, which item leads, and what limits the ranking.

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
        votes = self._votes
        lines = [*votes.reading_lines(), f"Ranked by {self._method}."]
        for title, ranked, items in zip(self._titles, self._standings, self._items, strict=True):
            lead = f"{quoted(title)}: " if title else ""
            lines += [lead + line for line in (_verdict(items, ranked.n_groups), *ranked.notes)]
        if votes.annotator is None or len(votes.annotator.ids) == 1:
            lines.append("With one annotator or none named, the intervals cannot allow for annotators' own tastes.")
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
