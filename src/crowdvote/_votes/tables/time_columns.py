"""Which of a long table's spare columns say when a vote was given, and how long it took."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from crowdvote._votes.tables.columns import plain
from crowdvote._votes.tables.moments import EARLIEST, as_numbers
from crowdvote._votes.tables.nested import leaf

SAMPLE_ROWS = 200
_AT = "(at|on|time|timestamp|date|datetime)?(utc)?"
_UNIT = "(in)?(?P<unit>s|secs?|seconds|ms|millis|milliseconds|mins?|minutes)"
_UNITS = {"ms": 1e-3, "millis": 1e-3, "milliseconds": 1e-3, "min": 60.0, "mins": 60.0, "minutes": 60.0}

# Each role's names, surest first. True marks those that as often describe the item: a post's date, a clip's length.
_NAMES = {
    "moment": {
        f"(submit|submitted|submission|finish|finished|completed|completion|answered|voted|rated|judged){_AT}": False,
        f"(annotated|labell?ed|ended){_AT}|(annotation|vote|label|end)(timestamp|date|datetime)|endtime": False,
        "(timestamp|ts)(utc|ms)?|datetime|time": False,
        f"(created|creation|inserted){_AT}": True,
        f"(updated|modified){_AT}|date": True,
    },
    "started": {f"(start|started|accept|acceptance){_AT}": True},
    "length": {
        f"((work|working|lead|response|reaction|annotation|completion|elapsed|task)time|rt)({_UNIT})?": False,
        f"(time(spent|taken|elapsed|ontask)?|elapsed)({_UNIT})?|seconds(spent|taken)?|secs": False,
        f"(duration|latency)({_UNIT})?": True,
    },
}
_DATE = r"^\s*(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|.*\b[A-Za-z]{3,9}\b.*\b\d{4}\b)"
_DATE_AND_CLOCK = r"^\s*\d{1,4}[-/.]\d\d?[-/.]\d{2,4}[T ]\d\d?:\d\d\S*( [A-Z]{2,4})?\s*$"


@dataclass(frozen=True)
class TimeColumns:
    names: dict[str, str]  # by role: "moment", "started" or "length"
    unit: float = 1.0  # of the length, in seconds
    ambiguous: frozenset[str] = frozenset()  # the roles whose column may describe the item


def _holds_moments(cells: pl.Series) -> bool:
    numbers = as_numbers(cells).drop_nulls()
    is_running_clock = numbers.n_unique() > 20 and numbers.is_sorted()
    return is_running_clock or 2 * (int(cells.str.contains(_DATE).sum()) + int((numbers > EARLIEST).sum())) > len(cells)


def _fits(role: str, name: str, cells: pl.Series) -> bool:
    if not len(cells):  # they may come later
        return True
    if role == "length":
        return not _holds_moments(cells) and 2 * cells.str.contains(r"^\s*\d").sum() > len(cells)
    return _holds_moments(cells) or (role == "moment" and bool(re.search("timestamp|edat$", plain(name))))


def find_time_columns(spare: Sequence[str], sample: Callable[[], pl.DataFrame]) -> TimeColumns:
    """`sample` gives the first rows as text."""
    if not spare:
        return TimeColumns({})
    rows, names, unit, ambiguous = sample(), {}, 1.0, set()
    cells = {
        name: rows[name].cast(pl.String).drop_nulls() for name in sorted(spare, key=lambda column: -column.count("."))
    }
    for role, ranks in _NAMES.items():
        matches = (
            (name, found, is_ambiguous)
            for pattern, is_ambiguous in ranks.items()
            for name in cells
            if (found := re.fullmatch(pattern, plain(leaf(name)))) and _fits(role, name, cells[name])
        )
        if best := next(matches, None):
            names[role], found, is_ambiguous = best
            unit = _UNITS.get(found.groupdict().get("unit") or "", unit)
            ambiguous |= {role} if is_ambiguous else set()
            del cells[names[role]]
    if not names.keys() & {"moment", "started"}:
        dated = [
            name for name, column in cells.items() if column.str.contains(_DATE_AND_CLOCK).sum() > 0.9 * len(column)
        ]
        if len(dated) == 1:
            names["moment"] = dated[0]
            ambiguous.add("moment")
    return TimeColumns(names, unit, frozenset(ambiguous))
