"""Drawing an env's `Scene`: on a plot, or as a frame for Gymnasium's `render`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from adaptrl.core.arrays import Array, State
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.scene import Scene, Shape

LAYER = 5  # above whatever else a plot shows
FRAME_PIXELS = 400
RED, BLUE = "#E8112D", "#0072B2"
POLYGONS: dict[str, dict[str, Any]] = {
    "wall": {"facecolor": "black", "edgecolor": "white", "linewidth": 0.4},
    "goal": {"facecolor": RED, "edgecolor": "white", "linewidth": 0.6},
    "hazard": {"fill": False, "edgecolor": "black", "linestyle": "--", "linewidth": 0.9},
}
LINES: dict[str, dict[str, Any]] = {
    "ground": {"color": "black"},
    "target": {"color": RED, "linewidth": 3},
    "limb": {"color": BLUE, "linewidth": 7, "marker": "o", "markerfacecolor": "black"},
    "agent": {"color": BLUE, "marker": "o", "markersize": 12},
}


def draw_shapes(axes: Axes, shapes: Iterable[Shape]) -> None:
    for role, points in shapes:
        if role in POLYGONS:
            axes.add_patch(Polygon(points, zorder=LAYER, **POLYGONS[role]))
        else:
            axes.plot(*np.transpose(points), zorder=LAYER, **LINES[role])


def cross_section(scene: Scene, dims: tuple[int, ...], point: State) -> Iterator[Shape]:
    """The scenery in the plane of two dimensions through a point, or along a strip of one."""
    for role, low, high in scene.boxes:
        if all(low[i] < x <= high[i] for i, x in enumerate(point) if i not in dims):
            (x0, x1), (y0, y1) = [*((low[i], high[i]) for i in dims), (0, 1)][:2]
            yield Shape(role, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    if dims == (0, 1):
        yield from scene.shapes


def frame(env: EnvSettings, state: State) -> Array:
    """One state as RGB pixels: from the side, or else in the plane, or else on a track an axis."""
    figure = Figure((4, 4), dpi=FRAME_PIXELS / 4)
    axes, space = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1)), env.space()
    axes.set_axis_off()
    if shapes := env.side_view(state):
        draw_shapes(axes, shapes)
    elif space.dims == 2:
        axes.set(xlim=(space.low[0], space.high[0]), ylim=(space.low[1], space.high[1]))
        agent = Shape("agent", [(state[0], state[1])])
        draw_shapes(axes, [*cross_section(env.scenery(), (0, 1), state), agent])
    else:
        draw_shapes(axes, _tracks(env.scenery(), space, state))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(canvas.buffer_rgba())[..., :3]  # type: ignore[no-untyped-call]


def _tracks(scene: Scene, space: Space, state: State) -> Iterator[Shape]:
    goals = [space.to_unit(np.array(box[1:])) for box in scene.boxes if box.role == "goal"]
    for i, x in enumerate(space.to_unit(np.array(state))):
        y = 1 - (i + 0.5) / space.dims
        yield Shape("ground", [(0, y), (1, y)])
        yield from (Shape("target", [(low[i], y), (high[i], y)]) for low, high in goals)
        yield Shape("agent", [(x, y)])
