"""The figures of a report."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from adaptrl.analysis.measures import MEASURES
from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import margin
from adaptrl.present.curves import (
    AXIS_NAMES,
    add_legend,
    draw_runs,
    needs_log,
    plain_log_ticks,
)
from adaptrl.present.style import line_styles, new_figure, plain


def learning_curves(runs: Sequence[Run], labels: Sequence[str], title: str) -> Figure:
    figure, (axes,) = new_figure(panel=(8.4, 4.2))
    draw_runs(axes, runs, labels)
    figure.suptitle(plain(title, 90), fontsize=11)
    add_legend(figure)
    return figure


def size_curves(runs: Sequence[Run], labels: Sequence[str], title: str) -> Figure | None:
    """A panel for each of the agents' own columns, if they have any."""
    names = list(dict.fromkeys(name for run in runs for name in run.columns))
    if not names:
        return None
    columns = min(len(names), 2)
    rows = math.ceil(len(names) / columns)
    figure, panels = new_figure(rows, columns, panel=(8.4 / columns, 3.2 if rows == 1 else 2.6))
    for axes, name in zip(panels, names, strict=False):
        draw_runs(axes, runs, labels, name)
    for axes in panels[len(names) :]:
        axes.remove()
    figure.suptitle(plain(title, 90), fontsize=11)
    add_legend(figure)
    return figure


def seed_dots(runs: Sequence[Run], labels: Sequence[str], title: str) -> Figure:
    """Every seed of every measure, so that a stuck one shows."""
    names = [plain(label, 36) for label in labels]
    row_height = 0.16 + 0.14 * max(name.count("\n") + 1 for name in names)
    figure, panels = new_figure(1, 3, panel=(3.2, 1.5 + row_height * len(runs)), sharey=True)
    styles, metric = line_styles([run.agent for run in runs]), runs[0].metric
    for axes, measure in zip(panels, MEASURES, strict=True):
        samples = [run.scores(measure) for run in runs]
        for row, (sample, style) in enumerate(zip(samples, styles, strict=True)):
            spread = np.linspace(-0.22, 0.22, len(sample) + 2)[1:-1]
            axes.plot(sample, row + spread, "o", color=style.colour, markersize=3.5, alpha=0.6)
        values = np.concatenate(samples)
        if needs_log(metric, values.min(), values.max()):
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis, values.max() / values.min(), crowded=60)
            axes.set_xlim(axes.get_xlim())  # an interval may reach below zero
        for row, sample in enumerate(samples):
            half = margin(sample) if len(sample) > 1 else None
            axes.errorbar(sample.mean(), row, xerr=half, fmt="|", color="k", ms=11, elinewidth=1)
        axes.set_title(measure, fontsize=10)
        axes.set_xlabel(AXIS_NAMES[metric])
    panels[0].set_yticks(range(len(runs)), names)
    panels[0].set_ylim(len(runs) - 0.5, -0.5)
    figure.suptitle(plain(title, 90), fontsize=11)
    return figure
