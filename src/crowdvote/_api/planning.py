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
    """Work out the expected accuracy against votes per item, and the fewest votes that reach a target.

    Either give a `pilot`, or state the crowd with `reliability` and the options after it.

    Parameters
    ----------
    pilot : table, path or Votes, optional
        The votes of a first batch.
    gold : mapping, pandas Series, table or path, optional
        The right labels of some of the pilot's items.
    reliability : float or sequence of float, optional
        The chance that a vote is right: one number, or one per class.
    bias : float, optional
        The chance that a vote on another class's item wrongly names `target_class`. Other mistakes fall evenly.
    classes : int, optional
        The number of classes, up to 50. It is 3 unless `reliability` or `class_distribution` says otherwise.
    class_distribution : sequence of float, optional
        The classes' shares or counts. They are equal by default.
    target_class : int, default 0
        The class that the bias favours.
    target : float, default 0.9
        The accuracy to reach.
    max_votes : int, default 25
        The most votes per item in the plan's table.

    Returns
    -------
    Plan
        What MV, MD and MrD would achieve.

    Examples
    --------
    >>> import crowdvote as cv
    >>> cv.plan(reliability=0.7, target=0.95).votes_needed("mv")
    9
    """
    stated = any(value is not None for value in (reliability, bias, classes, class_distribution))
    if pilot is not None and not stated:
        return Plan(*pilot_crowd(Loader().votes_with_gold(pilot, gold)), target, max_votes)
    if pilot is not None or gold is not None or reliability is None:
        raise OptionError("A plan needs either a pilot's votes (and any gold), or a stated reliability, not both.")
    return Plan(*stated_crowd(reliability, bias, classes, class_distribution, target_class), target, max_votes)
