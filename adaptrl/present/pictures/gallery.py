"""All that `adaptrl show` has to say about one learned agent, or about one env."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from adaptrl.agents.parts import parts
from adaptrl.analysis.optimal import optimal_values
from adaptrl.config.job import Job
from adaptrl.config.stored import TRUST, UntrustedCodeError, stored_job
from adaptrl.core.agent import unwrapped
from adaptrl.core.errors import UserError
from adaptrl.engine.stored_agent import load_learner
from adaptrl.engine.trajectories import random_policy, trajectories
from adaptrl.present.page import Notice, Paragraph
from adaptrl.present.pictures.animation import animation
from adaptrl.present.pictures.parts import module_for
from adaptrl.present.pictures.paths import paths_picture
from adaptrl.present.pictures.values import PIXELS, values_picture
from adaptrl.present.pictures.view import View, view_of
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.style import PALETTE, new_figure
from adaptrl.present.tables import Table
from adaptrl.runs.arrays import read_arrays
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.folder import RunFolder

UNTRUSTED = (
    "There are no sample paths, as they would run the code that this run names as its env; "
    "if you trust it, pass --trust-code."
)
UPDATING = (
    "Here the agent is frozen. This run's own tests went on updating values, which frees an agent "
    "from a loop, so they may have done better."
)
MAX_ROWS = 200  # of a table on the page
RANDOM_STEPS = 200  # at most, in a sample episode of an env


def job_to_draw(
    folder: RunFolder, trust_code: bool, modules: Sequence[Path], animate: bool, video: bool
) -> Job | None:
    """The job of a stored run, or None if building it would run code that is not trusted."""
    if video:  # to ask for one is to ask that the env be played, as in an evaluation
        return stored_job(folder, {}, trust_code, modules, with_init=animate)
    # Gymnasium imports whatever an id names, and hands it the stored arguments.
    if trust_code or folder.config["env"].get("code") != "gymnasium":
        with contextlib.suppress(UntrustedCodeError):
            return stored_job(folder, {}, trust_code, modules, with_init=animate)
    return None


def agent_page(
    folder: RunFolder, seed: int, job: Job | None, slice_text: str | None, trust_code: bool,
    animate: bool = False,
) -> list[Content]:  # fmt: skip
    """The page of one seed's saved agent. `slice_text` is the value of `--slice`."""
    warnings: list[str] = []
    learner = load_learner(folder, seed, trust_code, warnings.append)
    if job and job.space != learner.space:
        raise DamagedFileError(f"{folder.config_file} is damaged (its facts are not its env's)")
    if animate and not job:
        raise UserError(f"--animate runs the code that this run names as its env; {TRUST}")
    env = job.env if job else None
    view = view_of(learner.found_space, env, slice_text)
    contents: list[Content] = [Notice(warnings), values_picture(learner, view, env)]
    if not job:
        contents.append(Notice([UNTRUSTED]))
    else:
        if animate:
            contents.insert(1, animation(job, folder, seed, learner, view))
        cap = job.protocol.max_test_steps
        saved = read_arrays(folder.file("agents", seed))[0] if job.env.has_statistics else None
        paths = trajectories(job.env, learner.greedy, cap, seed=seed, statistics=saved)
        contents.append(paths_picture(paths, view, "the greedy policy"))
        if not job.protocol.frozen_tests:
            contents.append(Paragraph(UPDATING))
    agent = unwrapped(learner.agent)
    if module := module_for(agent):
        contents += module.pictures(agent, view)
    table = parts(agent, view.space)
    if table is not None:
        contents.append(_parts_sheet(table))
    return contents


def _parts_sheet(parts: pd.DataFrame) -> Sheet:
    rows = [
        [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in parts.head(MAX_ROWS).itertuples(index=False)
    ]
    caption = f"{len(rows)} of the agent's {len(parts)} parts; parts.csv holds them all."
    return Sheet("parts", Table(list(parts.columns), rows, caption, text_columns=0), parts)


def env_page(job: Job, slice_text: str | None) -> Iterator[Content]:
    """The page of an env: its spaces, its optimal values, and some random episodes."""
    space = job.space
    cap = min(job.protocol.max_test_steps, RANDOM_STEPS)
    paths = trajectories(job.env, random_policy(space), cap)
    visited = np.concatenate([path.states for path in paths])
    view = view_of(space.around(visited), job.env, slice_text)
    bounds = [
        f"{name} from {low:.4g} to {high:.4g}"
        for name, low, high in zip(view.scene.axis_names, space.low, space.high, strict=True)
    ]
    yield Paragraph(f"States: {'; '.join(bounds)}. Actions: {', '.join(view.scene.action_names)}.")
    if optimum := job.env.optimum():
        estimate = "" if optimum.exact else " (an estimate)"
        yield Paragraph(f"The optimal policy takes {optimum.steps:.2f} steps on average{estimate}.")
    yield _optimal_values_picture(job, view)
    yield paths_picture(paths, view, f"random actions, for at most {RANDOM_STEPS} steps")


def _optimal_values_picture(job: Job, view: View) -> Picture | Notice:
    """The picture of an env's optimal values, or a notice of why there are none."""
    states = view.grid(2 * PIXELS)
    optimal = optimal_values(job.env, job.code["env"], states, job.protocol.max_test_steps)
    if optimal is None:
        reason = "has too many states for a grid, or no bounds"
        if job.env.in_python:
            reason = "cannot be put into a given state"
        return Notice([f"There are no optimal values, as this env {reason}."])
    if len(view.axes) == 1:
        figure, (axes,) = new_figure()
        axes.plot(states[0, :, 0], optimal.values[0], color=PALETTE[0])
        axes.set(xlabel=view.scene.axis_names[0], ylabel=optimal.quantity)
    else:
        figure, (axes,) = view.panels()
        colours = "viridis_r" if "steps" in optimal.quantity else "viridis"  # bright is good
        values = np.where(view.in_play(job.env, states), optimal.values, np.nan)
        view.heat_map(axes, values, optimal.quantity, cmap=colours)
    caption = f"The best that can be done from each state. {optimal.method}{view.remark()}"
    return Picture("values", caption, figure)
