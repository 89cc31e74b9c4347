"""Sample episodes under a fixed policy, and their picture."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from adaptrl.analysis.style import PALETTE, new_figure
from adaptrl.drawing.view import Picture, View
from adaptrl.envs.base import ONGOING, TERMINAL, EnvSettings
from adaptrl.jit import Array, State
from adaptrl.rng import stream

PATHS = 12
MAX_STEPS = 5000
MAX_PANELS = 8
PATH_STREAM = 3  # the first that training does not use
ENDINGS = {True: ("reached a terminal state", PALETTE[0]), False: ("did not", PALETTE[5])}


class Path(NamedTuple):
    states: Array
    total_reward: float
    terminated: bool


def play_paths(settings: EnvSettings, policy: Callable[[State], int], cap: int) -> list[Path]:
    """Episodes from the env's own starts, which are the same for every policy."""
    env, paths = settings.build(), []
    for number in range(1 if settings.deterministic and settings.fixed_start() else PATHS):
        rng = stream(number, PATH_STREAM)
        states, total, ending = [env.reset(rng)], 0.0, ONGOING
        while ending == ONGOING and len(states) <= min(cap, MAX_STEPS):
            settings.check_health(env)
            state, reward, ending = env.step(states[-1], policy(states[-1]), rng)
            states.append(state)
            total += reward
        settings.check_health(env)
        paths.append(Path(np.array(states, float), total, ending == TERMINAL))
    return paths


def paths_picture(paths: list[Path], view: View, policy: str) -> Picture:
    """In the plane if that is the whole space; else each coordinate against time."""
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
    handles = [Line2D([], [], color=colour, label=label) for label, colour in ENDINGS.values()]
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


def _draw(axes: Axes, path: Path, x: Array, y: Array) -> None:
    colour = ENDINGS[path.terminated][1]
    axes.plot(x, y, color=colour, linewidth=1.1, alpha=0.7, marker="o", markevery=[0], markersize=5)
