"""The planner's chart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crowdvote._core.arrays import Array
from crowdvote._core.drawing import COLOURS, chart_style, line_style, short_names


def draw_accuracy(axes: Axes, table: pl.DataFrame, names: Mapping[str, str], target: float) -> None:
    """The rules that have `names`, and `auto`."""
    for series, (rule, name) in enumerate(names.items()):
        rows = table.filter(pl.col("method") == rule)
        axes.plot(rows["votes"], rows["accuracy"], label=name, **line_style(series))
    rows = table.filter(pl.col("method") == "auto")
    axes.plot(rows["votes"], rows["accuracy"], label="auto", color="black", linewidth=2.2)
    axes.axhline(target, color="grey", linewidth=0.8, label=f"target, {100 * target:g}%")
    axes.set(xlabel="votes per item", ylabel="expected accuracy")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def draw_plan(
    table: pl.DataFrame, names: Mapping[str, str], classes: list[Any], shares: Array, target: float
) -> Figure:
    shown = np.sort(np.argsort(-shares, kind="stable")[: len(COLOURS)])
    with chart_style():
        figure = Figure(figsize=(9, 9))
        first, *others = figure.subplot_mosaic("aa;bc;de").values()
        draw_accuracy(first, table, names, target)
        first.set_title("All items")
        for axes, (rule, name) in zip(others, {**names, "auto": "auto"}.items(), strict=True):
            rows = table.filter(pl.col("method") == rule)
            for series, code in enumerate(shown):
                axes.plot(rows["votes"], rows[f"recall_{classes[code]}"], **line_style(series))
            axes.set(title=f"{name}, by class", xlabel="votes per item", ylabel="expected recall", ylim=(-0.02, 1.02))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        title = "class" if len(shown) == len(classes) else f"the {len(shown)} largest classes"
        figure.legend(
            others[0].lines, short_names(classes[code] for code in shown), title=title, loc="outside right center"
        )
    return figure
