"""The tiles that adaptive tile coding has cut."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from adaptrl.agents.adaptive_tiles import AdaptiveTiles
from adaptrl.core.arrays import Array
from adaptrl.present.pictures.values import paint_policy
from adaptrl.present.pictures.view import View
from adaptrl.present.pictures.voronoi import PIXELS, draw_borders
from adaptrl.present.publish import Picture


def owners(agent: AdaptiveTiles, view: View) -> Array:
    """The number of the tile that each pixel lies in. All pixels descend the tree together."""
    states = view.space.to_unit(view.grid(PIXELS))
    tree = agent.tree.rows
    middles = (tree["lower"] + tree["upper"]) / 2
    tiles = np.zeros(states.shape[:-1], int)
    while True:
        lower_half = tree["halves"][tiles]  # 0 if the tile is not split
        if not lower_half.any():
            return tiles
        axis = tree["axis"][tiles]
        x = np.take_along_axis(states, axis[..., None], -1)[..., 0]
        half = np.where(x >= middles[tiles, axis], lower_half + 1, lower_half)
        tiles = np.where(lower_half > 0, half, tiles)


def draw_partition(axes: Axes, agent: AdaptiveTiles, view: View) -> str:
    """Draw the tiles, coloured by their greedy actions, and return a title."""
    tiles = owners(agent, view)
    paint_policy(axes, view, agent.tree.rows["q"].argmax(axis=1)[tiles])
    draw_borders(axes, tiles, view)
    return f"{agent.tiles()} tiles"


def pictures(agent: AdaptiveTiles, view: View) -> Iterator[Picture]:
    """Draw the tiles and their greedy actions."""
    figure, (axes,) = view.panels()
    axes.set_title(draw_partition(axes, agent, view))
    caption = f"The tiles that the agent cut, and their actions.{view.remark()}"
    yield Picture("tiles", caption, figure)
