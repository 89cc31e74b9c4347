"""A growing neural gas: its neurons, their Voronoi regions and their connections."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from adaptrl.agents.parts import connections, positions, q_vectors
from adaptrl.present.pictures import voronoi
from adaptrl.present.pictures.view import View
from adaptrl.present.publish import Picture


def draw_regions(axes: Axes, agent: Any, view: View, policy: bool = True) -> None:
    """Draw the neurons' Voronoi regions, and with `policy` their greedy actions too."""
    voronoi.draw_regions(axes, positions(agent), q_vectors(agent), view, policy)


def pictures(agent: Any, view: View) -> Iterator[Picture]:
    """Draw the Voronoi regions, and the network of neurons."""
    figure, (left, right) = view.panels(2)
    draw_regions(left, agent, view)
    left.set_title("Voronoi regions and their actions")
    places = view.project(view.space.from_unit(positions(agent)))
    pairs = connections(agent)
    right.add_collection(LineCollection(list(places[pairs]), colors="#888888", linewidths=0.6))
    right.scatter(places[:, 0], places[:, 1], s=14, color="#222222", zorder=6)
    right.set_title("Neurons and connections")
    caption = (
        f"{len(places)} neurons and {len(pairs)} connections. All states in a region share the "
        f"action values of their nearest neuron.{view.remark()}"
    )
    if view.hidden:
        caption += " On the right, all neurons are projected onto its plane."
    yield Picture("neurons", caption, figure)


def draw_partition(axes: Axes, agent: Any, view: View) -> str:
    """Draw the neurons' Voronoi regions, and return a title."""
    draw_regions(axes, agent, view)
    return f"{len(positions(agent))} neurons"
