"""The figures of a report, at the size that they have in a paper. Captions give their titles."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptrl.analysis.measures import MEASURES
from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import margin
from adaptrl.present.curves import add_legend, axis_name, draw_runs, needs_log, plain_log_ticks
from adaptrl.present.style import for_print, line_styles, new_figure, plain

MAX_PANELS = 24
INCHES = {"column": 3.2, "page": 6.5}


def grid(count: int, width: str, across: int, **shared: bool) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels: at most `across` in a row at page width, and else one."""
    rows = math.ceil(count / (across if width == "page" else 1))
    columns = math.ceil(count / rows)
    inches = INCHES[width] / columns
    height = 1.5 if width == "column" and count > 2 else min(max(0.62 * inches, 1.9), 3.0)
    figure, panels = new_figure(rows, columns, (inches, height), **shared)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def finished(figure: Figure) -> Figure:
    add_legend(figure, 8)
    return for_print(figure)


def learning_curves(runs: Sequence[Run], labels: Sequence[str], width: str) -> Figure:
    figure, (axes,) = grid(1, width, 1)
    draw_runs(axes, runs, labels)
    return finished(figure)


def env_curves(panels: Mapping[str, Mapping[str, Run]], width: str) -> Figure:
    """A panel for each env, by its title. A setting looks the same in all."""
    agents = {label: run.agent for lines in panels.values() for label, run in lines.items()}
    styles = dict(zip(agents, line_styles([*agents.values()]), strict=True))
    figure, frames = grid(len(panels), width, 3)
    for axes, (title, lines) in zip(frames, panels.items(), strict=True):
        draw_runs(axes, [*lines.values()], [*lines], styles=[styles[label] for label in lines])
        axes.set_title(
            plain(title, int(12 * figure.get_figwidth() * axes.get_position().width) + 6)
        )
    return finished(figure)


def size_curves(runs: Sequence[Run], labels: Sequence[str], width: str) -> Figure | None:
    """A panel for each of the agents' own columns, if they have any."""
    if not (names := list(dict.fromkeys(name for run in runs for name in run.columns))):
        return None
    figure, panels = grid(len(names), width, 3)
    for axes, name in zip(panels, names, strict=True):
        draw_runs(axes, runs, labels, name)
    return finished(figure)


def seed_dots(runs: Sequence[Run], labels: Sequence[str], width: str) -> Figure:
    """Plot a dot for every seed under every measure, so that a stuck seed shows."""
    names = [plain(label, 24 if width == "page" else 14) for label in labels]
    heights = np.array([0.06 + 0.12 * (name.count("\n") + 1) for name in names])  # in inches
    places = np.cumsum(heights) - heights / 2
    rows, columns = (1, 4) if width == "page" else (2, 2)
    size = INCHES[width] / columns, 0.85 + heights.sum()
    figure, panels = new_figure(rows, columns, size, sharey=True)
    styles, metric = line_styles([run.agent for run in runs]), runs[0].metric
    for axes, measure in zip(panels, MEASURES, strict=True):
        samples = [run.scores(measure) for run in runs]
        for row, sample, style in zip(places, samples, styles, strict=True):
            spread = np.linspace(-0.04, 0.04, len(sample) + 2)[1:-1]
            axes.plot(sample, row + spread, "o", color=style.colour, markersize=2.5, alpha=0.6)
        values = np.concatenate(samples)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(2))
        if needs_log(metric, values.min(), values.max()):
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis, 1)
            subs = (1,) if values.max() > 12 * values.min() else (1, 3)
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=subs))
            axes.set_xlim(axes.get_xlim())  # an interval may reach below zero
        for row, sample in zip(places, samples, strict=True):
            half = margin(sample) if len(sample) > 1 else None
            axes.errorbar(sample.mean(), row, xerr=half, fmt="|", color="k", ms=8, elinewidth=0.8)
        axes.set_title(measure)
    figure.supxlabel(axis_name(runs[0], metric))
    panels[0].set_yticks(places, names)
    panels[0].set_ylim(heights.sum(), 0)
    return for_print(figure)
