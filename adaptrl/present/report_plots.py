"""The figures of a report, at the size that they have in a paper. Captions give their titles."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptrl.analysis.intervals import Strata, profile
from adaptrl.analysis.runs import Run, shared_measures
from adaptrl.present.curves import (
    add_legend,
    axis_name,
    draw_curve,
    draw_runs,
    error_bars,
    needs_log,
    plain_log_ticks,
)
from adaptrl.present.study import Study
from adaptrl.present.style import for_print, new_figure, plain

Lines = Mapping[str, Run]  # by label

MAX_PANELS = 24
THRESHOLDS = np.linspace(0, 1, 101)
INCHES = {"column": 3.2, "page": 6.5}


def grid(count: int, width: str, per_row: int) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels: at most `per_row` in a row at page width, and else one."""
    rows = math.ceil(count / per_row) if width == "page" else count
    columns = math.ceil(count / rows)
    inches = INCHES[width] / columns
    height = 1.5 if width == "column" and count > 2 else min(max(0.62 * inches, 1.9), 3.0)
    figure, panels = new_figure(rows, columns, (inches, height))
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def finished(figure: Figure) -> Figure:
    """Give a figure its legend, and the size of text that it needs in print."""
    add_legend(figure, 8)
    return for_print(figure)


def learning_curves(lines: Lines, study: Study) -> Figure:
    """The learning curves of one comparison."""
    return env_curves({"": lines}, study)


def env_curves(panels: Mapping[str, Lines], study: Study) -> Figure:
    """Learning curves in a panel for each env. `panels` has each env's lines by its title."""
    figure, all_axes = grid(len(panels), study.width, 3)
    for axes, (title, lines) in zip(all_axes, panels.items(), strict=True):
        draw_runs(axes, list(lines.values()), list(lines), styles=study.styles(lines.values()))
        line_length = int(12 * figure.get_figwidth() * axes.get_position().width) + 6
        axes.set_title(plain(title, line_length))
    return finished(figure)


def size_curves(lines: Lines, study: Study) -> Figure | None:
    """A panel for each column besides the metric, such as `neurons`. None if there is none."""
    runs = list(lines.values())
    names = list(dict.fromkeys(name for run in runs for name in run.columns))
    if not names:
        return None
    figure, panels = grid(len(names), study.width, 3)
    for axes, name in zip(panels, names, strict=True):
        draw_runs(axes, runs, list(lines), name, study.styles(runs))
    return finished(figure)


def profiles(scores: Mapping[str, Mapping[str, Strata]], lines: Lines, study: Study) -> Figure:
    """A panel of performance profiles for each measure, from normalised scores by label."""
    figure, panels = grid(len(scores), study.width, 2)
    for axes, (measure, by_label) in zip(panels, scores.items(), strict=True):
        for label, style in zip(lines, study.styles(lines.values()), strict=True):
            draw_curve(axes, THRESHOLDS, profile(by_label[label], THRESHOLDS), label, style)
        axes.set(xlabel="normalised score τ", ylabel="share of seeds above τ", title=measure)
        axes.set(xlim=(0, 1), ylim=(-0.03, 1.03))
    return finished(figure)


def seed_dots(lines: Lines, study: Study) -> Figure:
    """Plot a dot for every seed under every measure, so that a stuck seed shows."""
    runs = list(lines.values())
    width = study.width
    names = [plain(label, 24 if width == "page" else 14) for label in lines]
    heights = np.array([0.06 + 0.12 * (name.count("\n") + 1) for name in names])  # in inches
    places = np.cumsum(heights) - heights / 2
    measures = shared_measures(runs)
    columns = len(measures) if width == "page" else min(len(measures), 2)
    size = INCHES[width] / columns, 0.85 + heights.sum()
    figure, panels = new_figure(math.ceil(len(measures) / columns), columns, size, sharey=True)
    for spare in panels[len(measures) :]:
        spare.remove()
    styles = study.styles(runs)
    metric = runs[0].metric
    for axes, measure in zip(panels, measures, strict=False):
        samples = [run.scores(measure) for run in runs]
        for row, sample, style in zip(places, samples, styles, strict=True):
            jitter = np.linspace(-0.04, 0.04, len(sample) + 2)[1:-1]
            axes.plot(
                sample, row + jitter, style.marker, color=style.colour, markersize=2.5, alpha=0.6
            )
        values = np.concatenate(samples)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(2))
        if needs_log(metric, values.min(), values.max()):
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis, 1)
            subs = (1,) if values.max() > 12 * values.min() else (1, 3)
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=subs))
        means, bar_lengths = error_bars(runs, measure)
        axes.errorbar(means, places, xerr=bar_lengths, fmt="|", color="k", ms=8, elinewidth=0.8)
        axes.set_title(measure)
    figure.supxlabel(axis_name(runs[0], metric))
    panels[0].set_yticks(places, names)
    panels[0].set_ylim(heights.sum(), 0)
    return for_print(figure)
