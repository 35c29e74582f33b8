"""Labels that are probably not classes of their own."""

import polars as pl

from crowdvote._coding.ids import loose_spelling
from crowdvote._core.errors import listed, warn

_MARKERS = {
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "<na>",
    "?",
    "-",
    "--",
    ".",
    "-9",
    "-99",
    "-999",
    "\\n",
}


def warn_of_doubtful_classes(classes: pl.Series, source: str) -> None:
    names = classes.to_list()
    markers = [name for name in names if name.lower() in _MARKERS]
    others = [name for name in names if name != "-1"]
    if "-1" in names and others != ["1"] and not any(name.startswith(("-", "+")) for name in others):
        markers.append("-1")
    if markers and len(markers) < len(names):
        warn(
            f"{source}: {listed(markers)} counted as a class. If it marks a missing answer, pass "
            f"--missing={markers[0]}; if it is a class, --classes says so."
        )
    numbers = classes.filter(classes.cast(pl.Float64, strict=False).is_not_null())
    if len(twins := numbers.filter(loose_spelling(numbers).is_duplicated())):
        warn(f"{source}: {listed(twins)} counted as different classes. If they are one, spell them alike.")
