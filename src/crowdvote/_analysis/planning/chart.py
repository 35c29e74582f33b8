"""The planner's charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from crowdvote._analysis.planning.forecast import Forecast
from crowdvote._core.arrays import Array
from crowdvote._core.drawing import COLOURS, chart_style, line_style, short_names


def draw_forecast(axes: Axes, forecast: Forecast, most_votes: int) -> None:
    """Without gold there is no accuracy to draw, only how far the labels have settled."""
    points, today = forecast.measured if forecast.is_measured else forecast.changed, forecast.votes
    axes.plot(list(points), list(points.values()), "o", color=COLOURS[1], label="measured on gold", clip_on=False)
    if forecast.is_measured:
        if len(more := range(today, min(most_votes, forecast.furthest) + 1)) > 1:
            axes.plot(more, [forecast.accuracy_with(n) for n in more], "--", color=COLOURS[1], label="forecast")
        low, high = axes.get_ylim()  # a narrow range would make a point's gain look large
        axes.set(title=f"More votes, with {forecast.outcome.method}", ylabel="accuracy")
        axes.set_ylim(max(low - 0.05, 0), min(high + 0.05, 1))
    else:
        axes.set(title="How far the labels have settled", ylabel="labels that differ from today's")
        axes.set_ylim(0, max(axes.get_ylim()[1], 0.1))
    axes.axvline(today, color="grey", linewidth=0.8, label="today")
    axes.set(xlabel="votes per item", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.legend(handles=axes.lines[0 if forecast.is_measured else 1 :])


def draw_pilot(forecast: Forecast, most_votes: int) -> Figure:
    with chart_style():
        figure = Figure(figsize=(6, 4))
        draw_forecast(figure.subplots(), forecast, most_votes)
    return figure


def _draw_theory(axes: Axes, table: pl.DataFrame, names: Mapping[str, str], target: float) -> None:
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
        _draw_theory(first, table, names, target)
        first.set_title("All items, in theory: votes are independent")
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
