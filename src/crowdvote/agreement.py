"""How much annotators agree, beyond chance. Each function takes `Votes` or a table of votes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy import sparse

from crowdvote._core.arrays import Array, ratio, scramble
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import InputError, require_choice, require_number
from crowdvote._kinds import KINDS
from crowdvote._votes.tables.frames import Columns, build_table
from crowdvote._votes.votes import Votes, as_votes

__all__ = ["Agreement", "by_class", "cohen_kappa", "fleiss_kappa", "krippendorff_alpha"]

Level = Literal["nominal", "ordinal", "interval"]
_LEVELS = {kind.level: kind for kind in KINDS.values() if kind.level}
_MOST_PATTERNS = 5000
_NO_OVERLAP = "undefined, because no item has two votes"
_ONE_CLASS = "undefined, because all votes that can be compared name one class"


@dataclass(frozen=True)
class Agreement:
    """A coefficient of agreement, with its 95% interval.

    Attributes
    ----------
    value : float or None
        1 is perfect agreement and 0 is chance. None if it is undefined.
    low, high : float or None
        The interval's ends, if it has one.
    note : str or None
        Why `value` is None.

    Examples
    --------
    >>> import crowdvote as cv
    >>> alpha = cv.agreement.krippendorff_alpha(cv.Votes.from_counts({"cat": [3, 2], "dog": [0, 0]}))
    >>> alpha.value is None, alpha.note is None
    (True, False)
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None

    def __str__(self) -> str:
        interval = "" if self.low is None else f" (95% interval {self.low:.3f} to {self.high:.3f})"
        return str(self.note) if self.value is None else f"{self.value:.3f}{interval}"


@dataclass(frozen=True)
class _Patterns:
    """The different ways in which an item's two or more votes fall, and how many items fall each way."""

    counts: sparse.csr_array
    sizes: Array
    squares: Array
    items: Array

    @classmethod
    def of(cls, votes: Votes) -> "_Patterns":
        cells = (votes.item.codes, votes.label.codes)
        counts = sparse.csr_array((np.ones(len(votes)), cells), (votes.n_items, votes.n_classes))
        counts = counts[np.flatnonzero(counts.sum(axis=1) > 1)]
        marks = scramble((counts.indices.astype(np.uint64) << np.uint64(32)) + counts.data.astype(np.uint64))
        _, first, items = np.unique(np.add.reduceat(marks, counts.indptr[:-1]), return_index=True, return_counts=True)
        counts = counts[first]
        return cls(counts, counts.sum(axis=1), counts.power(2).sum(axis=1), items.astype(float))

    def _sample(self, rng: np.random.Generator) -> "_Patterns":
        items = rng.multinomial(_MOST_PATTERNS, self.items / self.items.sum())
        drawn = np.flatnonzero(items)
        return _Patterns(self.counts[drawn], self.sizes[drawn], self.squares[drawn], items[drawn].astype(float))

    def estimate(self, statistic: Callable[["_Patterns", Array], float], resamples: int, seed: int) -> Agreement:
        """`statistic` takes patterns, and each one's number of items. The interval is a bootstrap over items.

        With very many patterns it is that of a sample of the items, narrowed by the root of the sample's share.
        """
        require_number("resamples", resamples, 0, whole=True)
        if not len(self.items):
            return Agreement(None, note=_NO_OVERLAP)
        if np.isnan(value := statistic(self, self.items)):
            return Agreement(None, note=_ONE_CLASS)
        rng, total = np.random.default_rng(seed), int(self.items.sum())
        sample = self._sample(rng) if len(self.items) > _MOST_PATTERNS else self
        size = int(sample.items.sum())
        draws = np.array(
            [statistic(sample, rng.multinomial(size, sample.items / size)) for _ in range(resamples * (size > 1))]
        )
        if sample is not self:
            draws = value + (draws - statistic(sample, sample.items)) * np.sqrt(size / total)
        if np.isnan(draws).all():
            return Agreement(value)
        low, high = np.nanquantile(draws, [0.025, 0.975])
        return Agreement(value, float(low), float(high))


def _one_minus(observed: float, expected: float, totals: Array) -> float:
    return float(1 - observed / expected) if np.count_nonzero(totals) > 1 and expected > 0 else np.nan


def krippendorff_alpha(votes: Any, *, level: Level = "nominal", resamples: int = 1000, seed: int = 0) -> Agreement:
    """Krippendorff's alpha, which allows any number of votes per item.

    Parameters
    ----------
    votes : Votes or table
        The votes.
    level : {"nominal", "ordinal", "interval"}, default "nominal"
        "ordinal" follows the order of the classes, which must be numbers or have a declared order. "interval" follows
        their numeric values.
    resamples : int, default 1000
        The bootstrap draws of the items behind the interval. With 0 there is no interval.
    seed : int, default 0
        Seeds those draws.

    Returns
    -------
    Agreement
        Alpha and its 95% interval.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]})
    >>> round(cv.agreement.krippendorff_alpha(votes).value, 2)
    0.67
    >>> round(cv.agreement.krippendorff_alpha(votes, level="ordinal").value, 2)
    0.79
    """
    require_choice("level", level, _LEVELS)
    votes = as_votes(votes)
    patterns, distance = _Patterns.of(votes), _LEVELS[level].distance(votes)

    def alpha(patterns: _Patterns, items: Array) -> float:
        totals = items @ patterns.counts
        within, between = distance(patterns, totals)
        return _one_minus(items @ (within / (patterns.sizes - 1)), between / (totals.sum() - 1), totals)

    return patterns.estimate(alpha, resamples, seed)


def fleiss_kappa(votes: Any, *, resamples: int = 1000, seed: int = 0) -> Agreement:
    """Fleiss' kappa. Every item with two or more votes counts equally, however many it has.

    Parameters
    ----------
    votes : Votes or table
        The votes.
    resamples : int, default 1000
        The bootstrap draws of the items behind the interval. With 0 there is no interval.
    seed : int, default 0
        Seeds those draws.

    Returns
    -------
    Agreement
        Kappa and its 95% interval.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]})
    >>> round(cv.agreement.fleiss_kappa(votes).value, 2)
    0.62
    """
    patterns = _Patterns.of(as_votes(votes))

    def kappa(patterns: _Patterns, items: Array) -> float:
        sizes = patterns.sizes
        shares = (items / sizes) @ patterns.counts / items.sum()
        disagreement = items @ ((sizes**2 - patterns.squares) / (sizes * (sizes - 1))) / items.sum()
        return _one_minus(disagreement, 1 - shares @ shares, shares)

    return patterns.estimate(kappa, resamples, seed)


def _notes(undefined: Array, reasons: Any) -> Coded:
    return encode_values(np.where(undefined, reasons, np.array(None)).tolist())


def by_class(votes: Any) -> Any:
    """Agreement on each class, which shows the classes that annotators find hard.

    Parameters
    ----------
    votes : Votes or table
        The votes.

    Returns
    -------
    table
        A row per `class`: its `votes` on items with two or more, `agreement` (the chance that a second vote repeats
        it), `alpha` for it against the rest, and a `note` where that is undefined.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]})
    >>> cv.agreement.by_class(votes)["agreement"].round(2).to_list()
    [1.0, 0.67, 0.67]
    """
    votes = as_votes(votes)
    patterns = _Patterns.of(votes)
    counts, weights = patterns.counts, patterns.items / (patterns.sizes - 1)
    totals = patterns.items @ counts
    agreement = ratio(weights @ counts.power(2) - weights @ counts, totals, np.nan)
    alpha = 1 - ratio((1 - agreement) * (totals.sum() - 1), totals.sum() - totals, np.nan)
    reasons = np.where(totals == 0, "undefined, because no item with two votes has this class", _ONE_CLASS)
    columns: Columns = {"class": Coded(votes.label.ids, np.arange(votes.n_classes)), "votes": totals.astype(np.int64)}
    return build_table(
        votes.kind, {**columns, "agreement": agreement, "alpha": alpha, "note": _notes(np.isnan(alpha), reasons)}
    )


def cohen_kappa(votes: Any, *, min_items: int = 1, annotators: int | None = None) -> Any:
    """Cohen's kappa of each pair of annotators.

    The cost grows with the square of the votes per item. Of an annotator's repeated answers, the last counts.

    Parameters
    ----------
    votes : Votes or table
        The votes, which must say who voted.
    min_items : int, default 1
        Leave out pairs that share fewer items.
    annotators : int, optional
        Use only this many of the busiest annotators, instead of all.

    Returns
    -------
    table
        A row per pair (`first`, `second`): their shared `items`, plain `agreement`, `kappa`, and a `note` where that is
        undefined.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": list("abcd"), "ann": [1, 2, 3, 3], "bob": [1, 2, 3, 2]})
    >>> cv.agreement.cohen_kappa(votes).select("first", "second", "agreement").rows()
    [('ann', 'bob', 0.75)]
    >>> round(cv.agreement.cohen_kappa(votes)["kappa"][0], 2)
    0.64
    """
    votes = as_votes(votes)
    require_number("min_items", min_items, 1, whole=True)
    if votes.anonymous:
        raise InputError("These votes do not say who gave them, so there are no pairs of annotators.")
    rows = pl.DataFrame({"item": votes.item.codes, "who": votes.annotator.codes, "label": votes.label.codes})
    if annotators is not None:
        require_number("annotators", annotators, 2, whole=True)
        busiest = np.argsort(-np.bincount(votes.annotator.codes), kind="stable")[:annotators]
        rows = rows.filter(pl.col("who").is_in(busiest.tolist()))
    latest = rows.lazy().unique(["item", "who"], keep="last")
    pair = ["who", "who_right"]
    shared = latest.join(latest, on="item").filter(pl.col("who") < pl.col("who_right"))
    firsts, seconds = (
        shared.group_by(*pair, said=side).agg(pl.len().cast(pl.Float64)) for side in ("label", "label_right")
    )
    chance = (
        firsts.join(seconds, on=[*pair, "said"]).group_by(pair).agg(chance=(pl.col("len") * pl.col("len_right")).sum())
    )
    table = shared.group_by(pair).agg(
        items=pl.len().cast(pl.Int64), agreed=(pl.col("label") == pl.col("label_right")).mean()
    )
    found = (
        table.filter(pl.col("items") >= min_items).join(chance, on=pair, how="left").fill_null(0).sort(pair).collect()
    )
    first, second, items, agreed, expected = (column.to_numpy() for column in found)
    kappa = ratio(agreed - expected / items**2, 1 - expected / items**2, np.nan)
    note = _notes(np.isnan(kappa), "undefined, because both always gave the same one label")
    who = votes.annotator.ids
    return build_table(
        votes.kind,
        {
            "first": Coded(who, first),
            "second": Coded(who, second),
            "items": items,
            "agreement": agreed,
            "kappa": kappa,
            "note": note,
        },
    )
