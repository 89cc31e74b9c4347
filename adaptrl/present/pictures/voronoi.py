"""Regions of states that share a Q-vector: those nearest to a neuron or a codeword."""

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from adaptrl.core.arrays import Array
from adaptrl.present.pictures.values import draw_arrows, paint_policy
from adaptrl.present.pictures.view import View

PIXELS = 600
BORDER_COLOUR = 0.0, 0.0, 0.0, 0.8  # RGBA


def draw_borders(axes: Axes, owners: Array, view: View) -> None:
    """Draw a line wherever neighbouring pixels differ in `owners`, the numbers of their regions."""
    border = np.zeros(owners.shape, bool)
    border[1:] |= owners[1:] != owners[:-1]
    border[:, 1:] |= owners[:, 1:] != owners[:, :-1]
    colours = np.zeros((*owners.shape, 4))  # transparent
    colours[border] = BORDER_COLOUR
    view.image(axes, colours, interpolation="antialiased")


def draw_regions(axes: Axes, centres: Array, q: Array, view: View, policy: bool = True) -> None:
    """Draw the Voronoi regions in the view, and their `centres`, given in the unit cube."""
    actions = q.argmax(axis=1)
    _, owners = KDTree(centres).query(view.space.to_unit(view.grid(PIXELS)))
    if policy:
        paint_policy(axes, view, actions[owners])
    draw_borders(axes, owners, view)
    present = np.unique(owners)
    places = view.project(view.space.from_unit(centres))[present]
    if policy and view.scene.moves and not view.hidden:
        length = min(0.07, 0.4 / np.sqrt(len(present))) * (view.extent[1] - view.extent[0])
        draw_arrows(axes, view, places, actions[present], length)
    elif not view.hidden:
        axes.scatter(places[:, 0], places[:, 1], s=7, color="#222222", zorder=4)
