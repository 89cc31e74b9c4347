"""The grid that `auto` has cut, and where its experience lies."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from adaptrl.agents.auto import Auto
from adaptrl.agents.parts import cuts, transitions
from adaptrl.present.pictures.view import View
from adaptrl.present.publish import Picture

PIXELS = 600


def draw_partition(axes: Axes, agent: Auto, view: View) -> str:
    """Draw the grid's cuts, and return a title."""
    for axis, draw in zip(view.axes, (axes.axvline, axes.axhline), strict=False):
        for cut in cuts(agent, view.space)[axis][1:-1]:
            draw(cut, color="#0072B2", linewidth=0.6)
    return " × ".join(map(str, agent.grid.intervals)) + " cells"


def pictures(agent: Auto, view: View) -> Iterator[Picture]:
    """Draw the grid, and how many transitions each of its cells has seen."""
    figure, (left, right) = view.panels(2)
    left.set_title(draw_partition(left, agent, view))
    states = view.grid(PIXELS)
    cells = tuple(
        np.searchsorted(edges[1:-1], states[..., axis], "right")
        for axis, edges in enumerate(cuts(agent, view.space))
    )
    counts = transitions(agent)
    view.heat_map(right, counts[cells], "transitions", norm=LogNorm(1, max(counts.max(), 2)))
    right.set_title("Experience in each cell")
    caption = f"The grid that the agent cut. White cells were never visited.{view.remark()}"
    yield Picture("cells", caption, figure)
