"""Each figure: where its numbers come from, and how they are laid out in panels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crowdvote._core.drawing import chart_style, line_style
from crowdvote._paper.experiments import BASES, EXTRAS, SYNTHETIC
from crowdvote._paper.printed import BENCHMARK_SETS
from crowdvote.metrics import imbalance_degree
from crowdvote.theory import majority_success

_SYMBOLS = {"annotators": "t = ", "classes": "m = ", "reliability": "reliability ", "relevance": "relevance "}
_SWEPT = {"bias": "bias_degree", "weights": "biased_share"}
_WINDOW = 3
_SYMBOLS |= {"bias_degree": "bias degree ", "biased_share": "biased share "}
_WORDS = {
    "a_mean": "a-mean",
    "macro_f1": "macro F1",
    "macro_auc": "macro AUC",
    "bias": "bias: chance of voting for class b",
    "diff": "diff: lead of the true class",
    "bias_factor": "bias factor",
    "bias_degree": "bias degree",
    "biased_share": "share of biased annotators",
    "id_he": "imbalance degree (ID_HE)",
    "imbalance": "largest class / smallest class",
}


@dataclass(frozen=True)
class FigureSpec:
    title: str
    numbers: Callable[[pl.DataFrame], pl.DataFrame]
    experiment: str | None
    x: str
    y_label: str
    row: str
    column: str
    series: str = "method"
    part: str | None = None  # the paper's subfigures


def _success(right: float, biased: float, classes: int, votes: int) -> float:
    others = (1 - right - biased) / (classes - 2)
    return majority_success([right, biased] + [others] * (classes - 2), votes=votes)


def _success_by_classes() -> pl.DataFrame:
    rows = [
        (right, votes, classes, biased, _success(right, biased, classes, votes))
        for right, votes, classes in product((0.4, 0.5), (8, 10, 12), range(3, 10))
        for biased in np.linspace((1 - right) / (classes - 1), 1 - right, 11)
    ]
    return pl.DataFrame(rows, schema=["reliability", "annotators", "classes", "bias", "mean"], orient="row")


def _success_by_margin() -> pl.DataFrame:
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


def _sweep_curves(runs: pl.DataFrame, experiment: str, metric: str) -> pl.DataFrame:
    data = (
        pl.when(pl.col("domain") == SYNTHETIC).then(pl.lit("synthetic classes")).otherwise(pl.lit("Table 1's classes"))
    )
    values = _values(runs, experiment, metric).with_columns(data=data)
    return _summary(values, ["data", "relevance", "annotators", _SWEPT[experiment]])


def _by_imbalance_degree(runs: pl.DataFrame, experiment: str, metric: str) -> pl.DataFrame:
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
    return _summary(pooled, ["annotators", "relevance", _SWEPT[experiment], "id_he"])


def _imbalance_sweep(runs: pl.DataFrame) -> pl.DataFrame:
    values = (
        _values(runs, "imbalance", metric).with_columns(metric=pl.lit(metric)) for metric in ("a_mean", "accuracy")
    )
    return _summary(pl.concat(values), ["metric", "scenario", "imbalance"])


def _sweep(experiment: str, metric: str, *, by_imbalance: bool = False) -> FigureSpec:
    score, swept = _WORDS[metric], _SWEPT[experiment]
    y_label = score if experiment == "bias" else f"{score} ratio"
    title = (
        f"Simulated crowds, all biased: {score}, mean and standard deviation"
        if experiment == "bias"
        else f"Simulated crowds, some biased (degree 0.75): {score} with weights over {score} without"
    )
    numbers = partial(_by_imbalance_degree if by_imbalance else _sweep_curves, experiment=experiment, metric=metric)
    if by_imbalance:
        return FigureSpec(title, numbers, experiment, "id_he", y_label, "relevance", swept, part="annotators")
    return FigureSpec(title, numbers, experiment, swept, y_label, "relevance", "annotators", part="data")


_EXACT, _CHANCE = "The exact chance that majority vote is right (Eq. 2)", "chance of success"
FIGURES = {
    "figure1": FigureSpec(
        _EXACT, lambda _: _success_by_classes(), None, "bias", _CHANCE, "reliability", "annotators", "classes"
    ),
    "figure2": FigureSpec(
        _EXACT, lambda _: _success_by_margin(), None, "diff", _CHANCE, "classes", "annotators", "bias_factor"
    ),
    "figure3": _sweep("bias", "a_mean"),
    "figure4": _sweep("weights", "a_mean"),
    "supplement-figure1": _sweep("bias", "macro_f1"),
    "supplement-figure2": _sweep("bias", "macro_auc"),
    "supplement-figure3": _sweep("weights", "macro_f1"),
    "supplement-figure4": _sweep("weights", "macro_auc"),
    "supplement-figure5": _sweep("bias", "a_mean", by_imbalance=True),
    "supplement-figure6": _sweep("bias", "macro_f1", by_imbalance=True),
    "supplement-figure7": _sweep("bias", "macro_auc", by_imbalance=True),
    "supplement-figure8": _sweep("weights", "a_mean", by_imbalance=True),
    "supplement-figure9": _sweep("weights", "macro_f1", by_imbalance=True),
    "supplement-figure10": _sweep("weights", "macro_auc", by_imbalance=True),
    "imbalance": FigureSpec(
        "Simulated crowds of 6 annotators (relevance 5, bias degree 0.75) as 5 classes grow unequal",
        _imbalance_sweep,
        "imbalance",
        "imbalance",
        "score",
        "metric",
        "scenario",
    ),
}


def _groups(numbers: pl.DataFrame, name: str | None) -> dict[str, pl.DataFrame]:
    if name is None:
        return {"": numbers}
    groups = numbers.partition_by(name, as_dict=True).items()
    return {f"{_SYMBOLS.get(name, '')}{_WORDS.get(value, value)}": rows for (value,), rows in groups}


def _draw_panel(axes: Axes, spec: FigureSpec, numbers: pl.DataFrame) -> None:
    lines = _groups(numbers, spec.series)
    for place, (label, rows) in enumerate(lines.items()):
        style: dict[str, Any] = line_style(place)
        if spec.series != "method":  # ordered values get an ordered scale
            style |= {"color": matplotlib.colormaps["viridis"](0.9 * place / (len(lines) - 1)), "linestyle": "-"}
        axes.plot(rows[spec.x], rows["mean"], label=label, **style)
        if spec.experiment == "bias":
            low, high = rows["mean"] - rows["sd"], rows["mean"] + rows["sd"]
            axes.fill_between(rows[spec.x], low, high, color=style["color"], alpha=0.1, linewidth=0)
    if spec.experiment == "weights":
        axes.axhline(1, color="grey", linewidth=0.7, zorder=0)
    if spec.x == "imbalance":
        ticks = numbers[spec.x].unique().to_list()
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
    axes.grid(alpha=0.25)


def draw_figure(spec: FigureSpec, numbers: pl.DataFrame) -> Figure:
    parts = _groups(numbers, spec.part)
    n_rows, n_columns = numbers[spec.row].n_unique(), numbers[spec.column].n_unique()
    across, down = (len(parts), 1) if spec.part == "data" else (1, len(parts))
    with chart_style():
        figure = Figure(figsize=(2.5 * n_columns * across + 1.5, 2.3 * n_rows * down + 0.9))
        figure.suptitle(spec.title, fontsize=11)
        subfigures = figure.subfigures(down, across, squeeze=False).flat
        for subfigure, (part_title, part) in zip(subfigures, parts.items(), strict=True):
            subfigure.suptitle(part_title, fontweight="bold")
            grid = subfigure.subplots(n_rows, n_columns, sharex=True, sharey=True)
            for panels, (row_title, row) in zip(grid, _groups(part, spec.row).items(), strict=True):
                for axes, (column_title, panel) in zip(panels, _groups(row, spec.column).items(), strict=True):
                    _draw_panel(axes, spec, panel)
                    axes.set(title=f"{column_title}, {row_title}", xlabel=_WORDS[spec.x], ylabel=spec.y_label)
                    axes.label_outer()
        handles, labels = figure.axes[0].get_legend_handles_labels()
        title = _WORDS.get(spec.series, spec.series)
        figure.legend(handles, labels, title=title, loc="outside lower center", ncols=len(labels))
    return figure
