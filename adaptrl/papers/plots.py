"""Learning curves in panels, as both papers draw them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from adaptrl.analysis.runs import Run
from adaptrl.core.text import counted
from adaptrl.present.curves import add_legend, draw_runs
from adaptrl.present.style import line_styles, new_figure

Lines = Mapping[str, Run]  # by label

BAND_SEEDS = 5  # with fewer, the bands would fill the panel


def draw_lines(
    axes: Axes, lines: Lines, column: str | None = None, log: bool | None = None
) -> None:
    """Draw each run's mean curve of the metric, or of `column`, in shades of its agent's colour."""
    agents = [run.agent for run in lines.values()]
    shades = {agent: iter(_shades(agent, agents.count(agent))) for agent in agents}
    styles = [
        style._replace(colour=next(shades[agent]))
        for agent, style in zip(agents, line_styles(agents), strict=True)
    ]
    draw_runs(axes, list(lines.values()), list(lines), column, styles, log)
    if _most_seeds([lines]) < BAND_SEEDS:
        for band in list(axes.collections):
            band.remove()


def _most_seeds(panels: Sequence[Lines]) -> int:
    return max(len(run.seeds) for lines in panels for run in lines.values())


def _shades(agent: str, count: int) -> list[str]:
    """Colours for `count` settings of one agent: shades of its colour, light to dark."""
    colour = np.array(to_rgb(line_styles([agent])[0].colour))
    # A positive tone is the share of the way to white, and a negative one that to black.
    tones = np.linspace(0.35, -0.7, count) if count > 1 else [0.0]
    shades = [colour + tone * (1 - colour if tone > 0 else colour) for tone in tones]
    return [to_hex(tuple(shade)) for shade in shades]


def curves_figure(
    panels: Mapping[str, Lines],
    column: str | None = None,
    log: bool | None = None,
    columns: int = 2,
) -> Figure:
    """A figure of learning curves, with a panel for each title and one legend."""
    columns = min(len(panels), columns)
    size = {1: (7.0, 4.0), 2: (5.2, 3.6)}.get(columns, (3.6, 2.6))
    figure, frames = new_figure(math.ceil(len(panels) / columns), columns, size)
    for spare in frames[len(panels) :]:
        spare.remove()
    for axes, (title, lines) in zip(frames, panels.items(), strict=False):
        draw_lines(axes, lines, column, log)
        axes.set_title(title)
    add_legend(figure)
    return figure


def means_caption(panels: Sequence[Lines]) -> str:
    """A sentence for a caption, saying what the lines and bands are."""
    seeds = _most_seeds(panels)
    if seeds < BAND_SEEDS:
        return f"Means over {counted(seeds, 'seed')}, too few for confidence bands."
    return f"Means over {seeds} seeds, with 95% bands."
