"""Planning from a pilot or from stated figures."""

from collections.abc import Sequence
from typing import Any

from crowdvote._api.loading import Loader
from crowdvote._core.errors import OptionError
from crowdvote._planning.plan import Plan, pilot_crowd, stated_crowd


def plan(
    pilot: Any = None,
    *,
    gold: Any = None,
    reliability: float | Sequence[float] | None = None,
    bias: float | None = None,
    classes: int | None = None,
    class_distribution: Sequence[float] | None = None,
    target_class: int = 0,
    target: float = 0.9,
    max_votes: int = 25,
) -> Plan:
    """Expected accuracy against votes per item, and the fewest votes that reach `target`.

    Give a `pilot`'s votes, with `gold` if there is any. Or state the crowd: `reliability` is the chance that a vote
    is right (one number, or one per class), and `bias` the chance that it wrongly names `target_class`.
    """
    stated = any(value is not None for value in (reliability, bias, classes, class_distribution))
    if pilot is not None and not stated:
        return Plan(*pilot_crowd(Loader().votes_with_gold(pilot, gold)), target, max_votes)
    if pilot is not None or gold is not None or reliability is None:
        raise OptionError("A plan needs either a pilot's votes (and any gold), or a stated reliability, not both.")
    return Plan(*stated_crowd(reliability, bias, classes, class_distribution, target_class), target, max_votes)
