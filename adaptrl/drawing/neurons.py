"""A growing neural gas: its neurons, their Voronoi regions and their connections."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from adaptrl.agents.gng.edges import new_edges
from adaptrl.drawing.learned import Learned
from adaptrl.drawing.values import draw_arrows, paint_policy
from adaptrl.drawing.view import Picture, View
from adaptrl.jit import Array
from adaptrl.store.arrays import restore

PIXELS = 600


def positions(learned: Learned) -> Array:
    """One row a neuron, in the unit cube."""
    count = learned.arrays["network.status.neurons"][0]
    return np.asarray(learned.arrays["network.positions"].T[:count])


def q_vectors(learned: Learned) -> Array:
    q = learned.arrays["network.table.q"].reshape(-1, learned.space.actions)
    return q[: len(positions(learned))]


def connections(learned: Learned) -> Array:
    return restore(new_edges(0), learned.arrays, "network.edges.").pairs()


def table(learned: Learned) -> pd.DataFrame:
    scene, q = learned.scene, q_vectors(learned)
    places, pairs = learned.unscale(positions(learned)), connections(learned)
    neighbours = [np.sort(pairs[:, ::-1][pairs == neuron]) for neuron in range(len(q))]
    return pd.DataFrame(
        {"neuron": np.arange(len(q))}
        | {f"position_{i}": places[:, i] for i in range(scene.space.dims)}
        | {"action": q.argmax(axis=1) + scene.space.first_action}
        | {f"q_{scene.space.first_action + i}": q[:, i] for i in range(scene.space.actions)}
        | {"neighbours": [" ".join(map(str, others)) for others in neighbours]}
    )


def draw_regions(axes: Axes, learned: Learned, view: View, policy: bool = True) -> None:
    """The regions that cut the plane, and the neurons that own them."""
    neurons, actions = positions(learned), q_vectors(learned).argmax(axis=1)
    owners = KDTree(neurons).query(learned.scale(view.grid(PIXELS)))[1]
    if policy:
        paint_policy(axes, view, actions[owners])
    border = np.zeros(owners.shape, bool)
    border[1:] |= owners[1:] != owners[:-1]
    border[:, 1:] |= owners[:, 1:] != owners[:, :-1]
    view.image(axes, border[..., None] * (0.0, 0.0, 0.0, 0.8), interpolation="antialiased")
    present = np.unique(owners)
    places = view.project(learned.unscale(neurons))[present]
    if policy and view.scene.moves and not view.hidden:
        length = min(0.07, 0.4 / np.sqrt(len(present))) * (view.extent[1] - view.extent[0])
        draw_arrows(axes, view, places, actions[present], length)
    elif not view.hidden:
        axes.scatter(places[:, 0], places[:, 1], s=7, color="#222222", zorder=4)


def pictures(learned: Learned, view: View) -> Iterator[Picture]:
    figure, (left, right) = view.panels(2)
    draw_regions(left, learned, view)
    left.set_title("Voronoi regions and their actions")
    places = view.project(learned.unscale(positions(learned)))
    pairs = connections(learned)
    right.add_collection(LineCollection([*places[pairs]], colors="#888888", linewidths=0.6))
    right.scatter(places[:, 0], places[:, 1], s=14, color="#222222", zorder=6)
    right.set_title("Neurons and connections")
    caption = (
        f"{len(places)} neurons and {len(pairs)} connections. All states in a region share the "
        f"action values of their nearest neuron.{view.remark()}"
    )
    if view.hidden:
        caption += " On the right, all neurons are projected onto its plane."
    yield Picture("neurons", caption, figure)
