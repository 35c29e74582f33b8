"""The simulated crowds of the paper's appendix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded, numbered
from crowdvote._core.errors import OptionError, require_number
from crowdvote._votes.cleaning import MAX_CLASSES
from crowdvote._votes.votes import Votes

_CONCENTRATION = 10  # the appendix's beta_0
_VOTES_PER_CHUNK = 2**19
_MOST_PARAMETERS = 10**8


def class_weights(name: str, weights: Any, n_classes: int | None = None) -> Array:
    """Shares or counts of the classes, scaled to sum to 1."""
    try:
        values = np.array(weights, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not ((values >= 0).all() and 0 < values.sum() < np.inf):
        raise OptionError(f"{name} must be a share or count per class, from 0 up and not all 0.")
    if n_classes not in (None, len(values)):
        raise OptionError(f"{name} has {len(values)} entries, but there are {n_classes} classes.")
    return np.asarray(values / values.sum())


def draw_confusions(rng: np.random.Generator, classes: int, relevance: float, degrees: Array, target: int) -> Array:
    """annotators x true class x label, given each annotator's bias degree. Each row is its own Dirichlet draw."""
    weights = np.ones((len(degrees), classes, classes))
    weights[:, :, target] = (degrees * relevance + 1 - degrees)[:, None]
    weights[:, np.arange(classes), np.arange(classes)] = relevance
    weights *= _CONCENTRATION / weights.sum(axis=2, keepdims=True)
    draws = rng.standard_gamma(weights, out=weights)
    draws /= draws.sum(axis=2, keepdims=True)
    return draws


def _draw_annotators(rng: np.random.Generator, items: int, annotators: int, each: int) -> Array:
    """items x each, distinct within a row."""
    if each == annotators:
        return np.broadcast_to(np.arange(annotators), (items, annotators))
    if each * each > 8 * annotators:
        return np.argpartition(rng.random((items, annotators)), each, axis=1)[:, :each]
    chosen = np.empty((each, items), np.int64)
    for place, top in enumerate(range(annotators - each, annotators)):  # Floyd's sampling
        pick = rng.integers(top + 1, size=items)
        chosen[place] = np.where((chosen[:place] == pick).any(axis=0), top, pick)
    return chosen.T


def _draw_labels(rng: np.random.Generator, cumulative: Array, rows: Array) -> Array:
    """A label from each of the given rows, by a binary search in all of them at once."""
    classes, dice = cumulative.shape[1], rng.random(len(rows))
    label, starts = np.zeros(len(rows), np.int64), rows * classes
    for power in reversed(range((classes - 1).bit_length())):
        trial = np.minimum(label + 2**power, classes - 1)
        label = np.where(cumulative.take(starts + trial - 1) <= dice, trial, label)
    return label


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated crowd, as `simulate` gives it. Items, annotators and classes are numbered from 0.

    Attributes
    ----------
    votes, gold
        The votes and the true labels, ready for `aggregate` and `compare`.
    truth : ndarray
        Each item's class.
    confusions : ndarray
        annotators x true class x label: each annotator's probabilities.
    biased : ndarray
        Whether each annotator is biased.
    votes_per_item, seed : int
        How many annotators get each item, and what the votes are drawn from.

    Methods
    -------
    batches
        Gives the votes in parts.

    Examples
    --------
    >>> import crowdvote as cv
    >>> crowd = cv.simulate(items=100, classes=3, annotators=4, bias_degree=0.8, biased_share=0.5)
    >>> crowd.confusions.shape, crowd.biased.tolist()
    ((4, 3, 3), [True, True, False, False])
    """

    truth: Array
    confusions: Array
    biased: Array
    votes_per_item: int
    seed: int

    def _chunks(self) -> Iterator[tuple[Array, Array, Array]]:
        annotators, classes, _ = self.confusions.shape
        cumulative = self.confusions.cumsum(axis=2).reshape(-1, classes)
        step = max(1, _VOTES_PER_CHUNK // self.votes_per_item)
        if self.votes_per_item**2 > 8 * annotators:
            step = max(1, min(step, 8 * _VOTES_PER_CHUNK // annotators))
        for start in range(0, len(self.truth), step):
            rng = np.random.default_rng([self.seed, 1, start])
            items = np.arange(start, min(start + step, len(self.truth)))
            annotator = _draw_annotators(rng, len(items), annotators, self.votes_per_item).ravel()
            item = np.repeat(items, self.votes_per_item)
            yield item, annotator, _draw_labels(rng, cumulative, annotator * classes + self.truth[item])

    def batches(self) -> Iterator[pl.DataFrame]:
        """Give the votes in parts of bounded size, for crowds too large to hold.

        Yields
        ------
        polars.DataFrame
            item, annotator and label.

        Examples
        --------
        >>> import crowdvote as cv
        >>> sum(len(batch) for batch in cv.simulate(items=100, annotators=4).batches())
        400
        """
        for item, annotator, label in self._chunks():
            yield pl.DataFrame({"item": item, "annotator": annotator, "label": label})

    @property
    def votes(self) -> Votes:
        """All of the votes. Each use draws the same ones again."""
        item, annotator, label = (np.concatenate(parts, dtype=np.int32) for parts in zip(*self._chunks(), strict=True))
        annotators, classes, _ = self.confusions.shape
        who = Coded(numbered(annotators), annotator)
        who = who if self.votes_per_item == annotators else who.sorted_and_used()
        return Votes(Coded(numbered(len(self.truth)), item), who, Coded(numbered(classes), label))

    @property
    def gold(self) -> pl.DataFrame:
        """The truth as a Polars table of item and label."""
        return pl.DataFrame({"item": np.arange(len(self.truth)), "label": self.truth.astype(np.int64)})


def simulate(
    *,
    items: int | None = None,
    classes: int | None = None,
    annotators: int = 6,
    votes_per_item: int | None = None,
    relevance: float = 5.0,
    bias_degree: float = 0.0,
    biased_share: float = 1.0,
    target_class: int = 0,
    class_distribution: Sequence[float] | Array | None = None,
    truth: Sequence[int] | Array | None = None,
    seed: int = 0,
) -> Simulation:
    """Simulate a crowd as Hernández-González, Inza and Lozano (2019) do.

    Parameters
    ----------
    items : int, optional
        The number of items: 1,000 unless `truth` is given.
    classes : int, optional
        The number of classes: 5 unless `truth` or `class_distribution` says otherwise.
    annotators : int, default 6
        The number of annotators.
    votes_per_item : int, optional
        Each item goes to this many annotators at random, instead of to all.
    relevance : float, default 5
        An annotator is on average this many times as likely to give the true class as any one other.
    bias_degree : float, default 0
        Raises `target_class` from an ordinary mistake (0) to as likely as the truth (1).
    biased_share : float, default 1
        The share of the annotators who have that bias. They are the first ones.
    target_class : int, default 0
        The class that the bias favours.
    class_distribution : sequence of float, optional
        The shares or counts from which the truth is drawn. They are themselves drawn if not given.
    truth : sequence of int, optional
        Each item's class, in place of `items` and `class_distribution`.
    seed : int, default 0
        Seeds every draw.

    Returns
    -------
    Simulation
        The votes, the truth and each annotator's confusion matrix.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.simulate(items=100, annotators=20, votes_per_item=3, bias_degree=0.75).votes
    >>> len(votes), votes.classes
    (300, [0, 1, 2, 3, 4])
    """
    require_number("seed", seed, 0, whole=True)
    require_number("annotators", annotators, 1, whole=True)
    each = annotators if votes_per_item is None else votes_per_item
    require_number("votes_per_item", each, 1, annotators, whole=True)
    require_number("relevance", relevance, 1)
    require_number("bias_degree", bias_degree, 0, 1)
    require_number("biased_share", biased_share, 0, 1)
    rng = np.random.default_rng([seed, 0])
    if truth is None:
        shares = (
            None if class_distribution is None else class_weights("class_distribution", class_distribution, classes)
        )
        classes = len(shares) if shares is not None else 5 if classes is None else classes
        require_number("classes", classes, 2, MAX_CLASSES, whole=True)
        require_number("items", items := 1000 if items is None else items, 1, 2**31 - 1, whole=True)
        shares = rng.dirichlet(np.ones(classes)) if shares is None else shares
        sizes = (min(_VOTES_PER_CHUNK, items - start) for start in range(0, items, _VOTES_PER_CHUNK))
        labels = np.concatenate([rng.choice(classes, size, p=shares).astype(np.int16) for size in sizes])
    else:
        labels = np.asarray(truth)
        if items is not None or class_distribution is not None:
            raise OptionError("truth already gives items and class_distribution. Leave those out.")
        if labels.ndim != 1 or not len(labels) or labels.dtype.kind not in "iu" or labels.min() < 0:
            raise OptionError("truth must be each item's class, as whole numbers from 0.")
        classes = int(labels.max()) + 1 if classes is None else classes
        require_number("classes", classes, max(2, int(labels.max()) + 1), MAX_CLASSES, whole=True)
        labels = labels.astype(np.int16)
    require_number("target_class", target_class, 0, classes - 1, whole=True)
    if annotators * classes**2 > _MOST_PARAMETERS:
        raise OptionError(f"annotators x classes x classes may be at most {_MOST_PARAMETERS:,}. Use fewer of either.")
    biased = np.arange(annotators) < int(biased_share * annotators + 0.5)
    confusions = draw_confusions(rng, classes, relevance, biased * bias_degree, target_class)
    return Simulation(labels, confusions, biased & (bias_degree > 0), each, seed)
