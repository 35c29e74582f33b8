"""The numbers behind each figure."""

from itertools import product

import numpy as np
import polars as pl

from crowdvote._paper.experiments import BASES, EXTRAS, SYNTHETIC
from crowdvote._paper.printed import BENCHMARK_SETS
from crowdvote.metrics import imbalance_degree
from crowdvote.theory import majority_success

SWEPT = {"bias": "bias_degree", "weights": "biased_share"}
_WINDOW = 3


def _success(right: float, biased: float, classes: int, votes: int) -> float:
    others = (1 - right - biased) / (classes - 2)
    return majority_success([right, biased] + [others] * (classes - 2), votes=votes)


def success_by_classes() -> pl.DataFrame:
    rows = [
        (right, votes, classes, biased, _success(right, biased, classes, votes))
        for right, votes, classes in product((0.4, 0.5), (8, 10, 12), range(3, 10))
        for biased in np.linspace((1 - right) / (classes - 1), 1 - right, 11)
    ]
    return pl.DataFrame(rows, schema=["reliability", "annotators", "classes", "bias", "mean"], orient="row")


def success_by_margin() -> pl.DataFrame:
    """The margin stops at 0.4, past which the other classes' probability is negative for the largest bias."""
    rows = []
    for classes, votes, factor, margin in product((3, 9), (8, 10, 12), np.arange(7) / 4, np.arange(9) / 20):
        right = (1 + (classes - 2) * margin) / (classes - 1 + factor)
        rows.append((classes, votes, factor, margin, _success(right, factor * right, classes, votes)))
    return pl.DataFrame(rows, schema=["classes", "annotators", "bias_factor", "diff", "mean"], orient="row")


def _values(runs: pl.DataFrame, experiment: str, metric: str) -> pl.DataFrame:
    """A value per crowd and method: its score, or for weighted voting its ratio to the unweighted method's."""
    runs = runs.filter(pl.col("experiment") == experiment).with_columns(value=pl.col(metric))
    if experiment != "weights":
        return runs
    ratios = {f"wmv+{base}": base for base in BASES} | dict(zip(EXTRAS, ("md", "mrd", "mv"), strict=True))
    keys = ["domain", "annotators", "relevance", "biased_share", "crowd"]
    weighted = runs.filter(pl.col("method").is_in(ratios)).with_columns(base=pl.col("method").replace(ratios))
    both = weighted.join(runs.select(*keys, base="method", alone="value"), on=[*keys, "base"], maintain_order="left")
    return both.with_columns(value=pl.col("value") / pl.col("alone"), method=pl.format("{} / {}", "method", "base"))


def _summary(values: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    value = pl.col("value")
    return values.group_by(*keys, "method", maintain_order=True).agg(mean=value.mean(), sd=value.std(), crowds=pl.len())


def sweep(runs: pl.DataFrame, experiment: str, metric: str) -> pl.DataFrame:
    data = (
        pl.when(pl.col("domain") == SYNTHETIC).then(pl.lit("synthetic classes")).otherwise(pl.lit("Table 1's classes"))
    )
    values = _values(runs, experiment, metric).with_columns(data=data)
    return _summary(values, ["data", "relevance", "annotators", SWEPT[experiment]])


def by_imbalance_degree(runs: pl.DataFrame, experiment: str, metric: str) -> pl.DataFrame:
    """A moving average over Table 1's sets, in the order of their imbalance degree."""
    degrees = {name: imbalance_degree(counts, per_class=True) for name, (counts, _) in BENCHMARK_SETS.items()}
    names, values = sorted(degrees, key=degrees.__getitem__), _values(runs, experiment, metric)
    windows = (names[start : start + _WINDOW] for start in range(len(names) - _WINDOW + 1))
    pooled = pl.concat(
        values.filter(pl.col("domain").is_in(window)).with_columns(
            id_he=sum(map(degrees.__getitem__, window)) / _WINDOW
        )
        for window in windows
    )
    return _summary(pooled, ["annotators", "relevance", SWEPT[experiment], "id_he"])


def imbalance_sweep(runs: pl.DataFrame) -> pl.DataFrame:
    values = (
        _values(runs, "imbalance", metric).with_columns(metric=pl.lit(metric)) for metric in ("a_mean", "accuracy")
    )
    return _summary(pl.concat(values), ["metric", "scenario", "imbalance"])
