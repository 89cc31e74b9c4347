"""How a seed learned: its values, its partition and a path, frame by frame."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptrl.config.job import Job
from adaptrl.core.agent import unwrapped
from adaptrl.core.arrays import Array
from adaptrl.engine.learner import Learner
from adaptrl.engine.trainer import Trainer
from adaptrl.engine.trajectories import trajectories
from adaptrl.engine.warm_start import relearn
from adaptrl.present.pictures.parts import module_for
from adaptrl.present.pictures.paths import path_colour
from adaptrl.present.pictures.values import paint_policy
from adaptrl.present.pictures.view import View
from adaptrl.present.publish import Animation
from adaptrl.present.style import figures_as_gif, new_figure
from adaptrl.runs.episodes import read_episodes
from adaptrl.runs.folder import RunFolder

FRAMES, PIXELS = 24, 100
PATHS, PATH_STEPS = 3, 250


def animation(job: Job, folder: RunFolder, seed: int, learned: Learner, view: View) -> Animation:
    """Learn a seed again, and draw its progress as a GIF. `learned` sets the colour scale."""
    table = read_episodes(folder.file("episodes", seed), ["phase"])
    learning = np.flatnonzero(~table["is_test"])
    # Closer together early on, where most happens.
    chosen = np.unique((np.linspace(0, 1, FRAMES)[1:-1] ** 2.5 * len(learning)).astype(int))
    stops = [int(learning[n]) for n in chosen if n]
    states = view.grid(PIXELS)
    shown = view.in_play(job.env, states)
    final = learned.best_values(states)[shown]
    scale = {"vmin": final.min(), "vmax": final.max()} if final.size else {}

    def frames() -> Iterator[Figure]:
        for trainer in relearn(job, folder, seed, stops):
            yield _frame(cast(Trainer, trainer), view, shown, scale)

    caption = (
        "The seed, learned again: its values on the colour scale of the last frame, its partition "
        f"of the states, and greedy paths of at most {PATH_STEPS} steps.{view.remark()}"
    )
    return Animation("learning", caption, figures_as_gif(frames()))


def _frame(trainer: Trainer, view: View, shown: Array, scale: dict[str, Any]) -> Figure:
    figure, (left, middle, right) = new_figure(1, 3, (3.3, 3.3))
    # By hand, so that the panels stay in place from frame to frame.
    figure.set_layout_engine("none")
    for axes, start in (left, 0.055), (middle, 0.43), (right, 0.735):
        view.frame(axes)
        axes.set_position((start, 0.14, 0.245, 0.69))
    learner = trainer.learner
    states = view.grid(PIXELS)
    view.heat_map(left, np.where(shown, learner.best_values(states), np.nan), "", **scale)
    left.set_title("Learned value")
    agent = unwrapped(learner.agent)
    if module := module_for(agent):
        middle.set_title(module.draw_partition(middle, agent, view))
    else:
        paint_policy(middle, view, learner.q_values(states).argmax(axis=-1))
        middle.set_title("Greedy policy")
    if legend := middle.get_legend():
        legend.remove()
    _draw_paths(right, trainer, view)
    for axes in middle, right:
        axes.set_ylabel("")
    now = trainer.clock
    figure.suptitle(f"After {now.learned:,} episodes and {now.spent:,} steps")
    return figure


def _draw_paths(axes: Axes, trainer: Trainer, view: View) -> None:
    env = trainer.job.env
    cap = min(trainer.job.protocol.max_test_steps, PATH_STEPS)
    statistics = env.statistics(trainer.envs)
    for path in trajectories(env, trainer.learner.greedy, cap, PATHS, trainer.seed, statistics):
        x, y = view.project(path.states).T
        axes.plot(x, y, color=path_colour(path), marker="o", markevery=[0], linewidth=1.4)
    axes.set_title("Greedy paths")
