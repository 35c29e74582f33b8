"""A ranking's chart: each strength with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crowdvote._core.arrays import Array
from crowdvote._core.drawing import COLOURS, chart_style, short, short_names

_MOST_NAMED, _MOST_PANELS, _ACROSS = 60, 12, 3


@dataclass(frozen=True)
class Panel:
    """Items that were ranked against each other, best first."""

    title: str
    names: Sequence[str]
    strength: Array
    low: Array
    high: Array


def _draw(axes: Axes, panel: Panel, measure: str) -> None:
    count, colour = len(panel.names), COLOURS[1]
    rows = np.arange(count)
    if count <= _MOST_NAMED:
        axes.hlines(rows, panel.low, panel.high, color=colour, linewidth=1.2)
        axes.plot(panel.strength, rows, "o", color=colour, markersize=4)
        axes.set_yticks(rows, short_names(panel.names, 32))
    else:
        axes.fill_betweenx(rows, panel.low, panel.high, step="mid", color=colour, alpha=0.25, linewidth=0)
        axes.plot(panel.strength, rows, color=colour)
        named = np.linspace(0, count - 1, 25).round().astype(int)
        axes.set_yticks(named, [f"{short(panel.names[row], 24)} ({row + 1:,})" for row in named.tolist()])
        axes.set_ylabel(f"{len(named)} of {count:,} items are named, with their places")
    axes.grid(axis="x", color="0.9")
    axes.set(ylim=(count - 0.4, -0.6), xlabel=f"{measure}, with its 95% interval", title=panel.title, axisbelow=True)


def draw_ranking(panels: list[Panel], measure: str) -> Figure:
    shown = panels[:_MOST_PANELS]
    across = min(len(shown), _ACROSS)
    down, longest = -(-len(shown) // across), max(len(panel.names) for panel in shown)
    height = 1.2 + 0.19 * (longest if longest <= _MOST_NAMED else 40)
    with chart_style():
        figure = Figure(figsize=(2 + 4.5 * across, down * height))
        for place, panel in enumerate(shown, 1):
            _draw(figure.add_subplot(down, across, place), panel, measure)
        if len(shown) < len(panels):
            figure.suptitle(f"The first {len(shown)} of {len(panels):,} rankings")
    return figure
