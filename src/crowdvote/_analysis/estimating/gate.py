"""A verdict on whether an interval clears a bar, for a script to act on."""

from dataclasses import dataclass

import numpy as np

from crowdvote._analysis.estimating.question import Estimates
from crowdvote._core.arrays import Array
from crowdvote._core.errors import OptionError, listed, quoted, require_number
from crowdvote._votes.verdicts import LETTERS

PASSED, UNDECIDED, WORSE = VERDICTS = ("passed", "undecided", "worse")
_GOOD_CLASSES = {"pass", "passed", "yes", "true", "1", "correct", "c", "right", "good", "ok", "safe", "success"}
_GROWTHS = 1.1 ** np.arange(1, 100)  # of the gold, that are tried in turn


def verdicts_of(ends: Array, bar: float) -> Array:
    """Positions in VERDICTS, for the `ends` of some intervals. One that is missing decides nothing."""
    return np.select([ends[0] >= bar - 1e-12, ends[1] < bar - 1e-12], [0, 2], 1)


def good_class(classes: list[str], is_declared: bool, positive: str | None = None) -> int | None:
    """The class of which more is better, if that is known."""
    if positive is not None:
        if positive not in classes:
            raise OptionError(f"--positive {quoted(positive)} is not among {listed(classes)}.", code="gate")
        return classes.index(positive)
    good = [place for place, name in enumerate(classes) if name.lower() in _GOOD_CLASSES]
    is_plain = len(classes) <= 2 or set(classes) == set(LETTERS.values())
    if len(good) == 1 and (is_plain or (not classes[good[0]].isdigit() and len(classes[good[0]]) > 1)):
        return good[0]
    return len(classes) - 1 if is_declared and len(classes) == 2 else None


@dataclass(frozen=True)
class Gate:
    baseline: str | None = None
    margin: float | None = None
    at_least: float | None = None
    positive: str | None = None

    def __post_init__(self) -> None:
        if self.margin is not None:
            require_number("--margin", self.margin, 0)
            if self.baseline is None:
                raise OptionError(
                    "--margin is how far below --baseline a group may be. Name the baseline.", code="gate"
                )
        if self.at_least is not None and not (isinstance(self.at_least, int | float) and np.isfinite(self.at_least)):
            raise OptionError(f"--at-least must be a number, not {self.at_least!r}.", code="gate")

    @property
    def is_set(self) -> bool:
        return self.baseline is not None or self.at_least is not None

    def sentence(self, verdict: int, subject: str) -> str:
        bars = [] if self.at_least is None else [f"{self.at_least:g}"]
        if self.baseline is not None:
            bars.append(f"that of {quoted(self.baseline)}" + (f" less {self.margin:g}" if self.margin else ""))
        return (
            f"Passed: {subject} is shown to be at least {' and '.join(bars)}.",
            f"Not enough evidence: {subject} is not yet shown to be at least {' and '.join(bars)}.",
            f"Shown to be worse: {subject} is below {' or '.join(bars)}.",
        )[verdict]

    def baseline_among(self, names: list[str]) -> int | None:
        if self.baseline is None:
            return None
        if str(self.baseline) not in names or len(names) < 2:
            found = f"There are {listed(names)}." if names else "Name their column with --by."
            raise OptionError(
                f"--baseline {quoted(self.baseline)} must be one of several to compare. {found}", code="gate"
            )
        return names.index(str(self.baseline))


@dataclass(frozen=True)
class Verdicts:
    """Of one question's groups, other than the baseline."""

    groups: Array
    target: int
    verdicts: Array
    gold_to_settle: Array  # further items in the group and in the baseline. NaN if no gold would do.


def judge(estimates: Estimates, gate: Gate) -> Verdicts:
    baseline, target = gate.baseline_among(estimates.titles), estimates.good_target
    if target is None:
        raise OptionError("It is unclear which class a gate should want more of. Name it with --positive.", code="gate")
    if gate.at_least is not None and estimates.classes is not None and not 0 <= gate.at_least <= 1:
        raise OptionError(f"--at-least is a share here, from 0 to 1, and not {gate.at_least:g}.", code="gate")
    gold, most = estimates.gold_sizes
    groups = np.array([group for group in range(len(gold)) if group != baseline])

    def verdicts_with(drawn: Array | None) -> Array:
        found = []
        if baseline is not None:
            ends = estimates.compared(groups, np.full(len(groups), baseline), drawn).ends
            found.append(verdicts_of(ends[..., target], -(gate.margin or 0)))
        if gate.at_least is not None:
            found.append(verdicts_of(estimates.supposing(drawn).ends[:, groups, target], gate.at_least))
        return np.asarray(np.max(found, axis=0))

    verdicts = verdicts_with(None)
    needed = np.where(verdicts == VERDICTS.index(UNDECIDED), np.nan, 0)
    for more in np.unique(np.minimum(np.ceil((_GROWTHS - 1) * gold.max()), (most - gold).max())):
        if np.isnan(needed).any() and not estimates.earlier_gold:
            is_settled = verdicts_with(np.minimum(gold + more, most)[:, None]) != VERDICTS.index(UNDECIDED)
            needed[np.isnan(needed) & is_settled] = more
    return Verdicts(groups, target, verdicts, needed)
