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
RED, BLUE = "#E8112D", "#0072B2"
POLYGONS: dict[str, dict[str, Any]] = {
    "wall": {"facecolor": "black", "edgecolor": "black", "linewidth": 0.3},
    "goal": {"facecolor": RED, "edgecolor": "white", "linewidth": 0.6},
    "start": {"fill": False, "edgecolor": "#009E73", "linewidth": 2},
    "hazard": {"fill": False, "edgecolor": "black", "linestyle": "--", "linewidth": 0.9},
}
LINES: dict[str, dict[str, Any]] = {
    "ground": {"color": "black"},
    "target": {"color": RED, "linewidth": 3},
    "limb": {"color": BLUE, "linewidth": 7, "marker": "o", "markerfacecolor": "black"},
    "agent": {"color": BLUE, "marker": "o", "markersize": 12},
}


def artist(shape: Shape, **more: Any) -> Artist:
    role, points = shape
    if role not in (roles := POLYGONS | LINES):
        raise UserError(f"the env draws a Shape of the role {role}; {suggest(role, roles)}")
    if role == "start" and not np.ptp(points, axis=0).any():
        return Line2D(*np.transpose(points), zorder=LAYER, color="#009E73", marker="s", **more)
    if role in POLYGONS:
        return Polygon(points, zorder=LAYER, **POLYGONS[role], **more)
    x, y = np.transpose(points)
    return Line2D(x, y, zorder=LAYER, **LINES[role], **more)


def checked_scene(env: EnvSettings) -> Scene:
    scene, space = env.scenery(), env.space()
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
            (x0, x1), (y0, y1) = [*((low[i], high[i]) for i in dims), (0, 1)][:2]
            yield Shape(role, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    if dims == (0, 1):
        yield from scene.shapes


def frame(env: EnvSettings, state: State) -> Array:
    """One state as RGB pixels: the env's side view, or else the plane, or a track per axis."""
    space = env.space().around(np.array([state]))
    shapes, bounds = [*env.side_view(state)], Bbox.unit()
    if not shapes and space.dims == 2:
        agent, bounds = Shape("agent", [(state[0], state[1])]), Bbox([space.low, space.high])
        shapes = [*cross_section(checked_scene(env), (0, 1), state), agent]
    canvas: Any = FigureCanvasAgg(figure := Figure((4, 4), dpi=FRAME_PIXELS / 4))
    for shape in shapes or _tracks(checked_scene(env), space, state):
        figure.add_artist(artist(shape, transform=BboxTransformFrom(bounds) + figure.transFigure))
    canvas.draw()
    return np.array(np.asarray(canvas.buffer_rgba())[..., :3])


def _tracks(scene: Scene, space: Space, state: State) -> Iterator[Shape]:
    goals = [space.to_unit(np.array(box[1:])) for box in scene.boxes if box.role == "goal"]
    for i, x in enumerate(space.to_unit(np.array(state))):
        y = 1 - (i + 0.5) / space.dims
        yield Shape("ground", [(0, y), (1, y)])
        yield from (Shape("target", [(low[i], y), (high[i], y)]) for low, high in goals)
        yield Shape("agent", [(x, y)])
