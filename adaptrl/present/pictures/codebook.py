"""The codewords of VQQL, their Voronoi regions, and the states that they were fitted to."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from adaptrl.agents.vqql import Vqql
from adaptrl.core.arrays import Array
from adaptrl.present.pictures.view import View
from adaptrl.present.pictures.voronoi import draw_regions
from adaptrl.present.publish import Picture


def draw_partition(axes: Axes, agent: Vqql, view: View) -> str:
    """Draw the codewords' Voronoi regions, and return a title."""
    if not agent.is_ready():
        return "No codebook yet"
    draw_regions(axes, agent.codebook, agent.q, view)
    return f"{len(agent.codebook)} codewords"


def pictures(agent: Vqql, view: View) -> Iterator[Picture]:
    """Draw the Voronoi regions, and the codewords among the states that they were fitted to."""
    figure, (left, right) = view.panels(2)
    left.set_title(draw_partition(left, agent, view))
    samples = agent.samples[: agent.time[0]]
    _draw_dots(right, view, samples, 1, "#AAAAAA")
    if agent.is_ready():
        _draw_dots(right, view, agent.codebook, 5, "#222222")
    right.set_title("Explored states and codewords")
    caption = f"The codebook, which was fitted to {len(samples):,} states.{view.remark()}"
    if view.hidden:
        caption += " On the right, all are projected onto its plane."
    yield Picture("codebook", caption, figure)


def _draw_dots(axes: Axes, view: View, points: Array, size: int, colour: str) -> None:
    x, y = view.project(view.space.from_unit(points)).T
    axes.scatter(x, y, s=size, color=colour, linewidths=0, rasterized=True)
