"""Drawing an env's `Scene`: on a plot, or as a frame for Gymnasium's `render`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.transforms import Bbox, BboxTransformFrom

from adaptrl.core.arrays import Array, State
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.scene import Scene, Shape

LAYER = 5  # above whatever else a plot shows
FRAME_PIXELS, FRAME_RATE = 400, 15
RED, GREEN, BLUE = "#E8112D", "#009E73", "#0072B2"
POLYGONS: dict[str, dict[str, Any]] = {
    "wall": {"facecolor": "black", "edgecolor": "black", "linewidth": 0.3},
    "goal": {"facecolor": RED, "edgecolor": "white", "linewidth": 0.6},
    "start": {"fill": False, "edgecolor": GREEN, "linewidth": 2},
    "hazard": {"fill": False, "edgecolor": "black", "linestyle": "--", "linewidth": 0.9},
}
LINES: dict[str, dict[str, Any]] = {
    "ground": {"color": "black"},
    "target": {"color": RED, "linewidth": 3},
    "limb": {"color": BLUE, "linewidth": 7, "marker": "o", "markerfacecolor": "black"},
    "agent": {"color": BLUE, "marker": "o", "markersize": 12},
}


def artist(shape: Shape, **options: Any) -> Artist:
    """The Matplotlib artist that draws a shape in the style of its role."""
    role, points = shape
    roles = POLYGONS | LINES
    if role not in roles:
        raise UserError(f"the env draws a Shape of the role {role}; {suggest(role, roles)}")
    if role == "start" and not np.ptp(points, axis=0).any():  # a single point
        return Line2D(*np.transpose(points), zorder=LAYER, color=GREEN, marker="s", **options)
    if role in POLYGONS:
        return Polygon(points, zorder=LAYER, **POLYGONS[role], **options)
    x, y = np.transpose(points)
    return Line2D(x, y, zorder=LAYER, **LINES[role], **options)


def checked_scene(env: EnvSettings) -> Scene:
    """An env's scenery, which is refused unless it fits the env's space."""
    scene = env.scenery()
    space = env.space()
    if (len(scene.axis_names), len(scene.action_names)) != (space.dims, space.actions):
        raise UserError(
            f"the env's scenery() must name its {space.dims} axes and {space.actions} actions"
        )
    for role, low, high in scene.boxes:
        if role not in POLYGONS or not len(low) == len(high) == space.dims:
            raise UserError(
                f"each Box of the env's scenery() needs a role ({', '.join(POLYGONS)}) and two "
                f"corners of {space.dims} numbers, unlike Box{role, low, high}"
            )
    return scene


def cross_section(scene: Scene, dims: tuple[int, ...], point: State) -> Iterator[Shape]:
    """The scenery in the plane of two dimensions through a point, or along a strip of one."""
    for role, low, high in scene.boxes:
        if all(low[i] < x <= high[i] for i, x in enumerate(point) if i not in dims):
            x0, x1 = low[dims[0]], high[dims[0]]
            y0, y1 = (low[dims[1]], high[dims[1]]) if len(dims) == 2 else (0, 1)
            yield Shape(role, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    if dims == (0, 1):
        yield from scene.shapes


def frame(env: EnvSettings, state: State) -> Array:
    """One state as RGB pixels: the env's side view, or else the plane, or a track per axis."""
    space = env.space().around(np.array([state]))
    shapes = list(env.side_view(state))
    bounds = Bbox.unit()
    if not shapes and space.dims == 2:
        shapes = list(cross_section(checked_scene(env), (0, 1), state))
        shapes.append(Shape("agent", [(state[0], state[1])]))
        bounds = Bbox([space.low, space.high])
    elif not shapes:
        shapes = list(_tracks(checked_scene(env), space, state))
    figure = Figure((4, 4), dpi=FRAME_PIXELS / 4)
    canvas: Any = FigureCanvasAgg(figure)
    for shape in shapes:
        figure.add_artist(artist(shape, transform=BboxTransformFrom(bounds) + figure.transFigure))
    canvas.draw()
    return np.array(np.asarray(canvas.buffer_rgba())[..., :3])


def _tracks(scene: Scene, space: Space, state: State) -> Iterator[Shape]:
    """A horizontal line for each axis, with the goals and the state on it, in the unit square."""
    goals = [
        space.to_unit(np.array([low, high])) for role, low, high in scene.boxes if role == "goal"
    ]
    for i, x in enumerate(space.to_unit(np.array(state))):
        y = 1 - (i + 0.5) / space.dims
        yield Shape("ground", [(0, y), (1, y)])
        yield from (Shape("target", [(low[i], y), (high[i], y)]) for low, high in goals)
        yield Shape("agent", [(x, y)])
