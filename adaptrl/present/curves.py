"""Drawing curves with confidence bands."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from adaptrl.analysis import intervals
from adaptrl.analysis.intervals import Estimate
from adaptrl.analysis.limits import limits
from adaptrl.analysis.runs import Run, optimum
from adaptrl.core.arrays import Array
from adaptrl.core.metric import ENV_METRICS, Metric
from adaptrl.present.style import LineStyle, line_styles, plain

AXIS_NAMES = {"mean_tilings": "mean tilings t", "mean_resolution": "mean resolution r"}
LOG_RATIO = 8  # steps that span more than this factor get a logarithmic axis


def axis_name(run: Run, column: str) -> str:
    """The label of an axis that shows a column, such as "steps per test" or "neurons"."""
    if column in ENV_METRICS:
        return f"{Metric(column).noun} per {run.episode}"
    return plain(AXIS_NAMES.get(column, Metric(column).noun), 40)


def curves_caption(runs: Sequence[Run] = ()) -> str:
    """The end of a caption: what the curves are, and how those of these runs were smoothed."""
    caption = "the mean over seeds, with a 95% confidence band."
    spans = set()
    for run in runs:
        spacing = run.seeds[0].spacing
        if spacing.smooth:
            spans.add(f"{max(spacing.stride, spacing.smooth):,} {run.unit}")
    if spans:
        caption += f" Each point averages the {' or '.join(sorted(spans))} up to it."
    return caption


def draw_curve(axes: Axes, x: Array, curve: Estimate, label: str, style: LineStyle) -> None:
    """Draw a line with its confidence band."""
    size = 1 if axes.figure.bbox.width > 6.6 * axes.figure.dpi else 0.75
    # Each line's markers start elsewhere, so that they stay apart where lines coincide.
    gap = max(len(x) // 6, 1)
    first_marker = int(0.618 * gap * len(axes.lines)) % gap
    axes.plot(
        x,
        curve.value,
        label=plain(label, 44),
        color=style.colour,
        linestyle=style.dashes,
        linewidth=1.4 * size,
        marker=style.marker,
        markersize=5 * size,
        markerfacecolor="white" if style.is_hollow else None,
        markeredgewidth=0.8 * size,
        markevery=(first_marker, gap),
    )
    axes.fill_between(x, curve.low, curve.high, color=style.colour, alpha=0.14, linewidth=0)


def error_bars(runs: Sequence[Run], measure: str) -> tuple[Array, Array]:
    """Each run's mean of a measure, and the lengths of its error bar below and above that mean."""
    estimates = [intervals.mean(run.scores(measure), limits(run, run.metric)) for run in runs]
    means, lows, highs = np.transpose(estimates)
    return means, np.abs([means - lows, highs - means])


def draw_runs(
    axes: Axes,
    runs: Sequence[Run],
    labels: Sequence[str],
    column: str | None = None,
    styles: Sequence[LineStyle] | None = None,
    log: bool | None = None,
) -> None:
    """Draw the runs' curves of the metric and its optimum, or of `column`; no title or legend.

    Runs that lack the column are skipped. By default, the axis is logarithmic where that helps.
    """
    styles = styles or line_styles([run.agent for run in runs])
    name = column or runs[0].metric
    in_view: list[float] = []  # the values that the y axis must show
    for n, run in enumerate(runs):
        if column is not None and column not in run.columns:
            continue
        x, curves = _known_points(run, column)
        if len(x):
            curve = intervals.mean(curves, limits(run, name))
            draw_curve(axes, x, curve, labels[n], styles[n])
            # With few seeds a band is far wider than the data, and would flatten all lines.
            in_view += [max(curve.low.min(), curves.min()), min(curve.high.max(), curves.max())]
    best = None if column else optimum(runs)
    if best:
        label = "optimum" if best.exact else "optimum (an estimate)"
        axes.axhline(best.steps, color="#222222", linewidth=0.9, dashes=(6, 3), label=label)
        in_view.append(best.steps)
    low, high = min(in_view, default=0.0), max(in_view, default=0.0)
    if log is None:
        log = needs_log(name, low, high)
    if log:
        log_scale(axes, low, high)
    elif low < high:
        axes.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
    axes.set_ylabel(axis_name(runs[0], name))
    _training_axis(axes, runs[0].x, max(run.length for run in runs))


def _known_points(run: Run, column: str | None) -> tuple[Array, Array]:
    """The places at which every seed's curve is known, and the curves there."""
    x = run.points
    curves = run.curves(column)
    is_known = (x >= min(run.begins, x[-1])) & np.isfinite(curves).all(axis=0)
    # The last point that is kept averages the end of the shortest curve.
    is_known &= x < run.known_span[1] + run.seeds[0].spacing.stride
    return x[is_known], curves[:, is_known]


def _training_axis(axes: Axes, x: str, length: int) -> None:
    axes.set_xlim(0, length)
    bins = 4 if x == "steps" else 5
    axes.xaxis.set_major_locator(ticker.MaxNLocator(bins, integer=True, steps=[1, 2, 2.5, 5, 10]))
    if length >= 20_000:
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axes.set_xlabel("learning episodes" if x == "episodes" else "learning steps")


def log_scale(axes: Axes, low: float, high: float) -> None:
    """A logarithmic y axis from `low` to `high`, with plain numbers on it."""
    axes.set_yscale("log")
    axes.set_ylim(low / 1.12, high * 1.12)
    plain_log_ticks(axes.yaxis, high / low)


def needs_log(column: str, low: float, high: float) -> bool:
    """Whether a column's values from `low` to `high` are better shown on a logarithmic axis."""
    return column == Metric.STEPS and bool(high > LOG_RATIO * low > 0)


def plain_log_ticks(axis: Axis, ratio: float) -> None:
    """Put plain ticks at 1, 2 and 5 of each decade, or only at 1 if `ratio` is large."""
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if ratio < 2000 else (1,)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def add_legend(figure: Figure, points: int = 9) -> None:
    """Add one legend below all panels, in as few rows as fit. The figure grows by its height."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    width, height = figure.get_size_inches()
    column_counts = {math.ceil(len(entries) / rows) for rows in range(1, len(entries) + 1)}
    for columns in sorted(column_counts, reverse=True):
        figure.legends.clear()
        legend = figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize=points,
            handlelength=3,
            columnspacing=1.2,
        )
        if legend.get_window_extent().width <= 0.98 * figure.bbox.width:
            break
    figure.set_size_inches(width, height + legend.get_window_extent().height / figure.dpi)
