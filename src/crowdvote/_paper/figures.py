"""Each figure: where its numbers come from, and how they are laid out in panels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crowdvote._core.drawing import chart_style, line_style
from crowdvote._paper import curves

_SYMBOLS = {"annotators": "t = ", "classes": "m = ", "reliability": "reliability ", "relevance": "relevance "}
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


def _sweep(experiment: str, metric: str, *, by_imbalance: bool = False) -> FigureSpec:
    score, swept = _WORDS[metric], curves.SWEPT[experiment]
    y_label = score if experiment == "bias" else f"{score} ratio"
    title = (
        f"Simulated crowds, all biased: {score}, mean and standard deviation"
        if experiment == "bias"
        else f"Simulated crowds, some biased (degree 0.75): {score} with weights over {score} without"
    )
    numbers = partial(
        curves.by_imbalance_degree if by_imbalance else curves.sweep, experiment=experiment, metric=metric
    )
    if by_imbalance:
        return FigureSpec(title, numbers, experiment, "id_he", y_label, "relevance", swept, part="annotators")
    return FigureSpec(title, numbers, experiment, swept, y_label, "relevance", "annotators", part="data")


_EXACT, _CHANCE = "The exact chance that majority vote is right (Eq. 2)", "chance of success"
FIGURES = {
    "figure1": FigureSpec(
        _EXACT, lambda _: curves.success_by_classes(), None, "bias", _CHANCE, "reliability", "annotators", "classes"
    ),
    "figure2": FigureSpec(
        _EXACT, lambda _: curves.success_by_margin(), None, "diff", _CHANCE, "classes", "annotators", "bias_factor"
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
        curves.imbalance_sweep,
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
