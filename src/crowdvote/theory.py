"""The exact chance that a voting rule picks the true class, when votes are independent and alike."""

from collections.abc import Sequence

import numpy as np

from crowdvote._analysis.planning.success import chance_of_success
from crowdvote._core.arrays import Array
from crowdvote._core.errors import OptionError, require_number
from crowdvote._methods.rules import Rule

__all__ = ["majority_success", "max_distance_success", "max_relative_distance_success"]


def majority_success(probabilities: Sequence[float], *, votes: int, true_class: int = 0) -> float:
    """The chance that majority vote is right (Eq. 2), with ties broken at random.

    Parameters
    ----------
    probabilities : sequence of float
        The chance that one vote names each class. They sum to 1.
    votes : int
        The number of votes on the item.
    true_class : int, default 0
        The true class, as a position in `probabilities`.

    Returns
    -------
    float
        The chance of the right label.

    Examples
    --------
    >>> import crowdvote as cv
    >>> round(cv.theory.majority_success([0.7, 0.3], votes=3), 3)
    0.784
    """
    return _checked("mv", probabilities, probabilities, votes, true_class)


def max_distance_success(
    probabilities: Sequence[float], *, mean_shares: Sequence[float], votes: int, true_class: int = 0
) -> float:
    """The chance that MD is right (Eq. 3), with ties broken at random.

    Parameters
    ----------
    probabilities : sequence of float
        The chance that one vote names each class. They sum to 1.
    mean_shares : sequence of float
        Each class's mean share of the votes, over the whole data set.
    votes : int
        The number of votes on the item.
    true_class : int, default 0
        The true class, as a position in `probabilities`.

    Returns
    -------
    float
        The chance of the right label.

    Examples
    --------
    >>> import crowdvote as cv
    >>> round(cv.theory.max_distance_success([0.4, 0.6], mean_shares=[0.25, 0.75], votes=5), 3)
    0.663
    """
    return _checked("md", probabilities, mean_shares, votes, true_class)


def max_relative_distance_success(
    probabilities: Sequence[float], *, mean_shares: Sequence[float], votes: int, true_class: int = 0
) -> float:
    """The chance that MrD is right (Eq. 4), with ties broken at random.

    Parameters
    ----------
    probabilities : sequence of float
        The chance that one vote names each class. They sum to 1.
    mean_shares : sequence of float
        Each class's mean share of the votes, over the whole data set.
    votes : int
        The number of votes on the item.
    true_class : int, default 0
        The true class, as a position in `probabilities`.

    Returns
    -------
    float
        The chance of the right label.

    Examples
    --------
    >>> import crowdvote as cv
    >>> round(cv.theory.max_relative_distance_success([0.4, 0.5, 0.1], mean_shares=[0.3, 0.6, 0.1], votes=5), 3)
    0.479
    """
    return _checked("mrd", probabilities, mean_shares, votes, true_class)


def _distribution(name: str, values: Sequence[float]) -> Array:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not (numbers >= -1e-12).all() or not abs(numbers.sum() - 1) < 1e-6:
        raise OptionError(f"{name} must be numbers from 0 up that sum to 1, not {values!r}.")
    return np.asarray(np.maximum(numbers, 0) / numbers.sum())


def _checked(rule: Rule, probabilities: Sequence[float], means: Sequence[float], votes: int, true_class: int) -> float:
    chances, mean_shares = _distribution("probabilities", probabilities), _distribution("mean_shares", means)
    if len(chances) != len(mean_shares):
        raise OptionError("probabilities and mean_shares need one entry each per class.")
    if (chances[mean_shares == 0] > 0).any():
        raise OptionError("A class that can get votes cannot have a mean share of 0.")
    require_number("votes", votes, 1, 100_000, whole=True)
    require_number("true_class", true_class, 0, len(chances) - 1, whole=True)
    return chance_of_success(rule, chances, mean_shares, votes, true_class)
