"""The tilings that `multiscale` has drawn, over the states that it remembers."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from adaptrl.agents.directions import first_direction
from adaptrl.agents.multiscale import Multiscale
from adaptrl.agents.random_tilings import MAX_SPANS
from adaptrl.core.arrays import Array
from adaptrl.core.env import Space
from adaptrl.present.pictures.view import View
from adaptrl.present.publish import Picture
from adaptrl.present.style import new_figure

MAX_DOTS, PIXELS = 4000, 40
BLUE = "#0072B2"


def edges(agent: Multiscale, space: Space, tiling: int, axis: int) -> Array:
    """The tile edges of one tiling along an axis, within the env's bounds and in its units."""
    learner = agent.learner
    if not learner.is_used(axis):
        return np.empty(0)
    density = float(learner.density[axis, tiling])
    offset = float(learner.offsets[axis, tiling])
    if categories := learner.counts[axis]:
        unit = np.arange(categories) / categories if density else np.empty(0)
    else:
        spans = (
            np.arange(1, int(2 * MAX_SPANS * density + offset) + 1) - offset
        ) / density - MAX_SPANS
        unit = learner.centre[axis] + spans * learner.span[axis]
    places = space.from_unit(unit[:, None])[:, axis]
    return np.asarray(places[(places > space.low[axis]) & (places < space.high[axis])])


def _slanted_tiles(agent: Multiscale, view: View, tiling: int, cut: int) -> Array:
    """For each pixel of a view, how many tiles along one of a tiling's directions it lies."""
    learner = agent.learner
    row = view.space.dims + cut  # the directions' rows follow those of the axes
    spans = (view.space.to_unit(view.grid(PIXELS)) - learner.centre) / learner.span
    vector = learner.directions.vectors[:, tiling + first_direction(cut)]
    places = (
        np.clip(np.clip(spans, -MAX_SPANS, MAX_SPANS) @ vector, -MAX_SPANS, MAX_SPANS) + MAX_SPANS
    )
    return np.asarray(places * learner.density[row, tiling] + learner.offsets[row, tiling])


def _draw(axes: Axes, agent: Multiscale, view: View, tiling: int) -> str:
    """Draw one tiling over a sample of the remembered states, and return a title."""
    remembered = agent.memory.size()
    stride = remembered // MAX_DOTS + 1
    states = agent.memory.states[:remembered:stride]
    x, y = view.project(view.space.from_unit(states)).T
    axes.scatter(x, y, 2, "#D55E00", alpha=0.4, linewidths=0, rasterized=True)
    for axis, draw in zip(view.axes, (axes.axvline, axes.axhline), strict=False):
        for edge in edges(agent, view.space, tiling, axis):
            draw(edge, color=BLUE, linewidth=0.5)
    pixels = view.pixels(PIXELS)
    for cut in range(agent.learner.directions.cuts):
        tiles = _slanted_tiles(agent, view, tiling, cut)
        levels = np.arange(np.floor(tiles.min()) + 1, tiles.max())  # edges lie at whole numbers
        if len(levels):
            axes.contour(pixels[..., 0], pixels[..., 1], tiles, levels, colors=BLUE, linewidths=0.5)
    return f"Tiling {tiling + 1} of {len(agent.learner.active)}"


def draw_partition(axes: Axes, agent: Multiscale, view: View) -> str:
    """Draw the tiling of middle resolution over the remembered states, and return a title."""
    return _draw(axes, agent, view, len(agent.learner.active) // 2)


def pictures(agent: Multiscale, view: View) -> Iterator[Picture]:
    """Draw the coarsest, a middle and the finest tiling, and how much each axis matters."""
    last = len(agent.learner.active) - 1
    chosen = sorted({0, last // 2, last})
    figure, panels = view.panels(len(chosen))
    for axes, tiling in zip(panels, chosen, strict=True):
        axes.set_title(_draw(axes, agent, view, tiling))
    caption = (
        "Tilings from the coarsest to the finest. A value is the sum of one weight from each. "
        "The dots are a sample of the remembered states, whose spread sets the tiles' widths."
    )
    yield Picture("tilings", caption, figure)
    if agent.learner.directions.cuts:
        yield _relevance_picture(agent, view)


def _relevance_picture(agent: Multiscale, view: View) -> Picture:
    figure, (axes,) = new_figure(1, 1, (5.6, 0.8 + 0.22 * view.space.dims))
    axes.barh(range(view.space.dims), 100 * agent.learner.directions.relevance, color=BLUE)
    axes.set_yticks(range(view.space.dims), view.scene.axis_names)
    axes.set(xlabel="share of the value's change, in %", ylim=(view.space.dims - 0.4, -0.6))
    axes.grid(False, axis="y")
    caption = (
        "How much the learned value changed along each dimension, per standard deviation, when "
        "the tilings were last drawn. Their cuts follow these shares. Categories take no part."
    )
    return Picture("relevance", caption, figure)
