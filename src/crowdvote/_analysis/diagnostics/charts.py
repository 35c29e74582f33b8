"""A diagnosis as charts, each narrow enough for a phone."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crowdvote import agreement
from crowdvote._analysis.diagnostics.analysis import Analysis
from crowdvote._analysis.planning.chart import draw_forecast
from crowdvote._core.arrays import Array
from crowdvote._core.drawing import COLOURS, chart_style, line_style, short_names
from crowdvote._model.annotators.flags import BIASED, CONSTANT, GUESSES, TOO_FEW

_MOST_CLASSES, _MOST_NAMED = 12, 20
_SPOTS = 70  # across a chart. Points on the same one would hide each other, so only the first is drawn.
_FLAG_STYLES = {
    TOO_FEW: ("#BBBBBB", "."),
    "no flag": (COLOURS[1], "o"),
    GUESSES: (COLOURS[0], "X"),
    CONSTANT: (COLOURS[6], "s"),
    BIASED: (COLOURS[4], "^"),
}
_FURTHER_STYLES = ((COLOURS[3], "D"), (COLOURS[2], "v"))


def _largest_classes(axes: Axes, analysis: Analysis, title: str) -> tuple[Array, list[str]]:
    shown = analysis.most_voted(_MOST_CLASSES)
    total = analysis.votes.n_classes
    which = f"\n(the {len(shown)} most voted of {total:,} classes)" if len(shown) < total else ""
    axes.figure.suptitle(title + which, fontsize="medium")
    return shown, short_names(analysis.votes.label.ids.text.gather(shown), 16)


def _confusion(axes: Axes, analysis: Analysis) -> None:
    shown, names = _largest_classes(axes, analysis, "How the crowd votes on each class (% of votes)")
    rates = analysis.bias.rates[np.ix_(shown, shown)]
    axes.pcolormesh(
        np.arange(len(shown)), np.arange(len(shown)), rates, cmap="Blues", vmin=0, vmax=1, shading="nearest"
    )
    for (row, column), rate in np.ndenumerate(rates):
        if rate >= 0.005:
            colour = "white" if rate > 0.55 else "black"
            axes.text(column, row, f"{100 * rate:.0f}", ha="center", va="center", color=colour)
    is_long = sum(map(len, names)) > 24
    axes.set_xticks(range(len(shown)), names, rotation=45 * is_long, ha="right" if is_long else "center")
    for name in axes.get_xticklabels() if is_long else ():
        name.set_rotation_mode("anchor")  # it then ends at its tick in whatever font the browser uses
    axes.set_yticks(range(len(shown)), names)
    axes.set(xlabel="vote", ylabel="gold class" if analysis.bias.from_gold else "estimated class")
    axes.invert_yaxis()


def _classes(axes: Axes, analysis: Analysis) -> None:
    shown, names = _largest_classes(axes, analysis, "Votes and labels per class")
    series = zip(
        ("votes", "majority vote", "labels"), analysis.class_shares.values(), ("#999999", *COLOURS), strict=False
    )
    for place, (label, shares, colour) in enumerate(series):
        axes.barh(np.arange(len(shown)) + 0.27 * (place - 1), shares[shown], 0.27, label=label, color=colour)
    axes.set_yticks(range(len(shown)), names)
    axes.set(xlabel="share", ylabel="class")
    axes.locator_params("x", nbins=4)
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.invert_yaxis()
    axes.figure.legend(loc="outside lower center", ncols=3)


def _named_annotators(axes: Axes, table: pl.DataFrame, measure: str) -> None:
    table, rows = table.sort(measure, nulls_last=True, maintain_order=True), range(len(table))
    axes.plot(table[measure].to_numpy(), rows, "o", color=COLOURS[1])
    names = zip(short_names(table["annotator"], 16), table["flag"].replace(CONSTANT, "one answer"), strict=True)
    axes.set_yticks(rows, [f"{name}\u200e ({flag})" if flag else name for name, flag in names])
    axes.set(title="Annotators", xlabel=measure, xlim=_span(table[measure]), ylim=(len(table) - 0.5, -0.5))
    if measure == "accuracy":
        axes.hlines(rows, table["accuracy_low"].to_numpy(), table["accuracy_high"].to_numpy(), COLOURS[5], zorder=1)
        axes.set_xlabel("accuracy, 95% interval")
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _span(scores: pl.Series) -> tuple[float, float]:
    return float((scores.drop_nulls().to_numpy() - 0.03).min(initial=0)), 1.03


def _annotators(axes: Axes, analysis: Analysis) -> None:
    table = analysis.annotators
    measure = "correlation" if "correlation" in table else "accuracy"
    if len(table) <= _MOST_NAMED:
        return _named_annotators(axes, table, measure)
    fewest, most = (int(extreme(table["votes"].to_numpy())) for extreme in (np.min, np.max))
    is_wide, is_even = most > 20 * fewest, most < 1.5 * fewest
    if is_even:  # by their votes, they would all stand in one line
        table = table.with_columns(votes=pl.col(measure).rank("ordinal").fill_null(0))
    across = pl.col("votes").log() if is_wide else pl.col("votes")
    across = across / across.max()
    spot = pl.struct("flag", x=(across * _SPOTS).round(), y=(pl.col(measure) * _SPOTS).round())
    shown = table.select("votes", measure, pl.col("flag").fill_null("no flag")).filter(spot.is_first_distinct())
    others = sorted(set(shown["flag"].unique()) - set(_FLAG_STYLES))
    for flag, (colour, marker) in (_FLAG_STYLES | dict(zip(others, cycle(_FURTHER_STYLES)))).items():
        if len(rows := shown.filter(pl.col("flag") == flag)):
            axes.scatter(rows["votes"], rows[measure].to_numpy(), 22, colour, marker=marker, label=flag, linewidths=0)
    if is_wide:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
    xlabel = "from the worst to the best" if is_even else "votes"
    axes.set(title="Annotators", xlabel=xlabel, ylabel=measure, ylim=_span(table[measure]))
    if measure == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.figure.legend(loc="outside lower center", ncols=2)


def _agreement(axes: Axes, analysis: Analysis) -> None:
    shown, names = _largest_classes(axes, analysis, "Agreement on each class")
    alphas = np.asarray(agreement.by_class(analysis.votes)["alpha"], float)[shown]
    axes.barh(range(len(shown)), np.nan_to_num(alphas), 0.6, color=COLOURS[1])
    axes.set_yticks(range(len(shown)), names)
    axes.set(xlabel="alpha (0 is chance, 1 is perfect)", ylabel="class", xlim=(np.nanmin([0, *alphas]), 1))
    axes.invert_yaxis()


def _coverage(axes: Axes, analysis: Analysis) -> None:
    name, ylabel = (
        ("expected_accuracy", "accuracy, by the gold") if analysis.measured else ("least_chance", "least confidence")
    )
    axes.plot(analysis.coverage["share_kept"], analysis.coverage[name], **line_style(1))
    axes.set_ylim(min(axes.get_ylim()[0], 0.98), 1.003)  # a flat line would get ticks that all read alike
    axes.set(title="Keeping only the surest labels", xlabel="share of items kept", ylabel=ylabel)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _plan(axes: Axes, analysis: Analysis) -> None:
    draw_forecast(axes, analysis.forecast, 2 * analysis.forecast.votes)


CHARTS: dict[str, Callable[[Axes, Analysis], None]] = {
    "confusion": _confusion,
    "classes": _classes,
    "annotators": _annotators,
    "agreement": _agreement,
    "coverage": _coverage,
    "plan": _plan,
}


def draw(name: str, analysis: Analysis) -> Figure:
    with chart_style():
        figure = Figure(figsize=(4, 3.6))  # two abreast on A4, their text is still 8 pt
        CHARTS[name](figure.subplots(), analysis)
    return figure
