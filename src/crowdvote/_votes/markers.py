"""Labels that are probably not classes of their own."""

from collections import Counter

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import loose_spelling
from crowdvote._core.errors import listed, quoted, warn
from crowdvote._votes.scale import numbers_in

_STRAY = 5.0  # times the range of the other numbers
_STRAY_GOLD = 2.0  # less, as that range includes every vote
_MARKERS = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "--", ".", "-9", "-99", "-999", "\\n"}


def selection_hint(classes: pl.Series) -> str:
    """A sentence to add if some labels are others, joined."""
    for separator in "|;,":
        lists = [[part.strip() for part in name.split(separator)] for name in classes.head(2000)]
        uses = Counter(part for parts in lists for part in set(parts))
        joins = [parts for parts in lists if len(parts) > 1 and all(uses[part] > 1 for part in parts)]
        alone = {parts[0] for parts in lists if len(parts) == 1}
        are_decimals = separator == "," and all(part.lstrip("-").isdecimal() for part in uses)
        if not are_decimals and any(alone.issuperset(parts) or len(parts) > 2 for parts in joins):
            return (
                f" {quoted(separator.join(joins[0]))} looks like several options: "
                f"to read each as yes or no, pass --multiple {separator!r}."
            )
    return ""


def warn_of_suspect_classes(classes: pl.Series, source: str) -> None:
    if hint := selection_hint(classes):
        warn(f"{source}:{hint}")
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


def warn_of_stray_gold(labels: pl.Series, votes: Array, source: str) -> None:
    """Gold may be in other units than the votes, so a stray label is far from both them and most of the gold."""
    if not len(numbers := np.sort(gold := numbers_in(labels))):
        return
    tail = min(-(-len(numbers) // 5), (len(numbers) - 1) // 2)  # a fifth, rounded up
    usual = np.append(votes, numbers[tail : len(numbers) - tail])
    reach = _STRAY_GOLD * (np.ptp(usual) or np.inf)
    if len(stray := labels.filter((gold < usual.min() - reach) | (gold > usual.max() + reach)).unique().sort()):
        warn(
            f"{source}: counted {listed(stray, 5)} as gold, though the votes and most of the gold run from "
            f"{usual.min():g} to {usual.max():g}. Correct a slip, or name a mark of no answer with "
            f"--missing={stray[0]}."
        )


def warn_of_near_twins(names: pl.Series, taken_as: str) -> None:
    """Quotes, a closing full stop or another mark between words make no other name. The signs of C++ and A- do."""
    bare = loose_spelling(names.str.normalize("NFKC").str.replace_all(r"""^["']+|["'.,;:\s]+$""", ""))
    if len(twins := names.filter(bare.str.replace_all(r"([^\W_])[\s_-]+([^\W_])", "${1} ${2}").is_duplicated())):
        warn(f"{listed(twins, 6)} were {taken_as}. If they are one, spell them alike.")


def warn_of_stray_number(classes: pl.Series, source: str) -> None:
    """`classes` are an ordinal scale's numbers, in order. Every rating leans a little towards each of them."""
    if len(classes) < 4:
        return
    numbers = numbers_in(classes)
    for end, rest in ((0, numbers[1:]), (-1, numbers[:-1])):
        if abs(rest - numbers[end]).min() > _STRAY * (rest[-1] - rest[0]):
            warn(
                f"{source}: {quoted(classes[end])} lies far from the other labels ({rest[0]:g} to {rest[-1]:g}), and "
                f"will pull every rating towards it. If it is a slip or marks a missing answer, pass "
                f"--missing={classes[end]}; if it is a class, --classes says so."
            )
