"""The estimates with their intervals, as a picture."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crowdvote._analysis.estimating.question import Estimates
from crowdvote._analysis.estimating.study import highest_first
from crowdvote._core.drawing import COLOURS, chart_style, short, short_names

_MOST_PANELS, _MOST_ROWS, _ACROSS = 12, 40, 2


@dataclass(frozen=True)
class _Panel:
    title: str
    estimates: Estimates
    rows: list[tuple[str, int, int]]  # a name, a group and a target


def _panels(question: str | None, estimates: Estimates) -> list[_Panel]:
    title = [] if question is None else [short(question, 36)]
    labels = ["all items"] if estimates.classes is None else estimates.classes.text.to_list()
    if not estimates.names:
        return [
            _Panel("".join(title), estimates, [(labels[k], 0, k) for k in highest_first(estimates.ours.estimate[0])])
        ]
    names = estimates.titles
    return [
        _Panel(
            ": ".join(title if estimates.classes is None else [*title, short(labels[k])]),
            estimates,
            [(names[group], group, k) for group in highest_first(estimates.ours.estimate[:, k])],
        )
        for k in estimates.shown_targets
    ]


def _draw(axes: Axes, panel: _Panel) -> None:
    names, groups, targets = map(list, zip(*panel.rows[:_MOST_ROWS], strict=True))
    places, ours, alone = np.arange(len(names)), panel.estimates.ours, panel.estimates.gold_alone
    estimate, (low, high) = ours.estimate[groups, targets], ours.ends[:, groups, targets]
    if (has := ~np.isnan(low)).any():
        axes.hlines(places[has], low[has], high[has], color=COLOURS[1], linewidth=2)
        axes.plot(estimate[has], places[has], "o", color=COLOURS[1], markersize=5, label="estimate, 95% interval")
        low, high = alone.ends[:, groups, targets]
        axes.hlines(places[has] + 0.27, low[has], high[has], color="grey", linewidth=0.8, label="gold alone")
    if not has.all():
        axes.plot(estimate[~has], places[~has], "x", color=COLOURS[0], label="too little gold for an interval")
    cut = f" (the highest {_MOST_ROWS} of {len(panel.rows):,})" if len(panel.rows) > _MOST_ROWS else ""
    axes.set_yticks(places, short_names(names))
    axes.set(title=panel.title + cut, ylim=(len(names) - 0.3, -0.7), axisbelow=True)
    axes.set_xlabel("mean rating" if panel.estimates.classes is None else "share of the items")
    axes.grid(axis="x", color="0.9")


def draw_estimates(questions: Mapping[str | None, Estimates]) -> Figure:
    every = [panel for name, estimates in questions.items() for panel in _panels(name, estimates)]
    panels = every[:_MOST_PANELS]
    across, rows = min(len(panels), _ACROSS), min(max(len(panel.rows) for panel in panels), _MOST_ROWS)
    down = math.ceil(len(panels) / across)
    with chart_style():
        figure = Figure(figsize=(2.5 + 3.8 * across, 0.4 + down * (1 + 0.22 * rows)))
        keys: dict[str, Artist] = {}
        for place, panel in enumerate(panels, 1):
            _draw(axes := figure.add_subplot(down, across, place), panel)
            keys |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        figure.legend(list(keys.values()), list(keys), loc="outside lower left", ncols=3)
        if len(every) > len(panels):
            figure.suptitle(f"The first {len(panels)} of {len(every):,} panels")
    return figure
