"""The picture of some sample episodes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from adaptrl.core.arrays import Array
from adaptrl.engine.trajectories import Trajectory
from adaptrl.present.pictures.view import View
from adaptrl.present.publish import Picture
from adaptrl.present.style import PALETTE, new_figure

MAX_PANELS = 8
TERMINATED_COLOUR, TRUNCATED_COLOUR = PALETTE[0], PALETTE[5]


def path_colour(path: Trajectory) -> str:
    """The colour of an episode, which shows whether it reached a terminal state."""
    return TERMINATED_COLOUR if path.terminated else TRUNCATED_COLOUR


def paths_picture(paths: list[Trajectory], view: View, policy: str) -> Picture:
    """Draw episodes as paths if the space is 2-D, and else each coordinate against time."""
    names = view.scene.axis_names
    if len(names) == 2:
        figure, panels = view.panels()
        for path in paths:
            _draw(panels[0], path, *path.states.T)
    else:
        shown = min(len(names), MAX_PANELS)
        figure, panels = new_figure(shown, 1, (7.5, 1.6 if shown > 1 else 3.5), sharex=True)
        for axis, axes in enumerate(panels):
            axes.set_ylabel(names[axis])
            for path in paths:
                _draw(axes, path, np.arange(len(path.states)), path.states[:, axis])
        panels[-1].set_xlabel("step")
    handles = [
        Line2D([], [], color=TERMINATED_COLOUR, label="reached a terminal state"),
        Line2D([], [], color=TRUNCATED_COLOUR, label="did not"),
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=2, frameon=False)
    steps = np.mean([len(path.states) - 1 for path in paths])
    caption = (
        f"Sample episodes under {policy}, each starting at a dot: "
        f"{sum(path.terminated for path in paths)} of {len(paths)} reached a terminal state. "
        f"They played {steps:.1f} steps on average, for a total reward of "
        f"{np.mean([path.total_reward for path in paths]):.1f}."
    )
    if len(names) > MAX_PANELS:
        caption += f" Only the first {MAX_PANELS} of {len(names)} dimensions are drawn."
    return Picture("paths", caption, figure)


def _draw(axes: Axes, path: Trajectory, x: Array, y: Array) -> None:
    colour = path_colour(path)
    axes.plot(x, y, color=colour, linewidth=1.1, alpha=0.7, marker="o", markevery=[0], markersize=5)
