"""Whether annotators follow the order in which a pair is shown. Only pairs seen in both orders count, and no model."""

import numpy as np
import polars as pl
from scipy.special import bdtrc, ndtr

from crowdvote._core.errors import counted, quoted
from crowdvote._votes.comparisons import Comparisons

_FALSE_ALARMS = 0.002  # for each test, shared among the annotators
_LEAST_LEAN, _MOST_NAMED = 0.05, 5
_PAIR = ["who", "low", "high"]


def _both_orders(cells: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """`won` is the mean share of the item shown first, and `won_right` is that in the other order."""
    orders = cells.group_by(*keys, "is_swapped").agg(pl.col("won").mean(), count=pl.len())
    return orders.filter(~pl.col("is_swapped")).join(orders.filter("is_swapped"), keys)


def _leaning(cells: pl.DataFrame) -> dict[int, float]:
    """The first place's share of the wins, for those with whom it is clearly not a half (Mantel and Haenszel)."""
    weight = 1 / (1 / pl.col("count") + 1 / pl.col("count_right"))
    surplus = (weight * (pl.col("won") + pl.col("won_right") - 1)).sum()
    who, lean, total = _both_orders(cells, _PAIR).group_by("who").agg(lean=surplus, total=weight.sum()).get_columns()
    chance = 2 * ndtr(-2 * np.abs(lean.to_numpy()) / np.sqrt(total.to_numpy()))  # a vote's variance is at most 1/4
    share = 0.5 + (lean / total).to_numpy() / 2
    is_clear = (chance * len(who) < _FALSE_ALARMS) & (np.abs(share - 0.5) >= _LEAST_LEAN)
    return dict(zip(who.to_numpy()[is_clear].tolist(), share[is_clear].tolist(), strict=True))


def _flipping(cells: pl.DataFrame) -> dict[int, tuple[int, int, int]]:
    """Flips to the first place, to the second, and pairs, for those whose flips are one-sided (McNemar).

    An annotator who is merely unsure flips too, but to either place alike.
    """
    orders = pl.col("won"), pl.col("won_right")
    counts = (
        _both_orders(cells, [*_PAIR, "prompt"])
        .group_by("who")
        .agg(first=(pl.min_horizontal(orders) > 0.5).sum(), second=(pl.max_horizontal(orders) < 0.5).sum(), n=pl.len())
    )
    _, first, second, pairs = counts.cast(pl.Int64).to_numpy().T
    chance = 2 * bdtrc(np.maximum(first, second) - 1, first + second, 0.5)
    is_clear = (chance * len(counts) < _FALSE_ALARMS) & (np.abs(first - second) >= _LEAST_LEAN * pairs)
    return {who: (one, other, n) for who, one, other, n in counts.filter(is_clear).rows()}


def _sentence(subject: str, share: float | None, flips: tuple[int, int, int] | None) -> str:
    is_first = flips[0] > flips[1] if flips else share is not None and share > 0.5
    line = f"{subject} the {'first (left)' if is_first else 'second (right)'} place"
    if share is not None:
        line += f", which wins {share if is_first else 1 - share:.0%} of the time"
    if flips is not None:
        line += (
            f". In the other order, the verdict flips in {sum(flips[:2]) / flips[2]:.0%} of {flips[2]:,} comparisons"
        )
    return f"{line}."


def side_lines(votes: Comparisons) -> list[str]:
    left, right = votes.left.codes, votes.right.codes
    cells = pl.DataFrame({"low": np.minimum(left, right), "high": np.maximum(left, right)}).with_columns(
        who=0 if votes.annotator is None else pl.Series(votes.annotator.codes),
        prompt=0 if votes.prompt is None else pl.Series(votes.prompt.codes),
        is_swapped=pl.Series(votes.is_swapped),
        won=pl.Series(votes.outcome / 2),
    )
    shown = [*_PAIR, "prompt", "is_swapped"]
    # An annotator who meets a pair again does so on another prompt. Unless that is named, no two votes can be matched.
    can_match = votes.prompt is not None or cells.select(shown).n_unique() == len(cells)

    def findings(rows: pl.DataFrame) -> tuple[dict[int, float], dict[int, tuple[int, int, int]]]:
        if votes.prompt is not None:  # votes on one prompt are not independent
            rows = rows.group_by(shown).agg(pl.col("won").mean())
        return _leaning(rows), _flipping(rows) if can_match else {}

    shares, flips = findings(cells)
    found = sorted(shares.keys() | flips.keys(), key=lambda who: (-round(abs(shares.get(who, 0.5) - 0.5), 9), who))
    if votes.annotator is None:
        return [_sentence("The votes favour", shares.get(0), flips.get(0))] if found else []
    names = votes.annotator.ids.text
    lines = [_sentence(f"{quoted(names[who])} favours", shares.get(who), flips.get(who)) for who in found[:_MOST_NAMED]]
    if len(found) > _MOST_NAMED:
        lines.append(f"A preference for a place shows in {counted(len(found) - _MOST_NAMED, 'other annotator')} too.")
    if not found and can_match and (together := findings(cells.with_columns(who=0))[0]):  # few votes each
        lines.append(_sentence("Together, the annotators favour", together[0], None))
    return lines
