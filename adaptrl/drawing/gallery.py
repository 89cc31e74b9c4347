"""All that `adaptrl show` has to say about one learned agent, or about one env."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType

import numpy as np
import pandas as pd

from adaptrl.agents.base import AgentSettings
from adaptrl.analysis.page import Notice, Paragraph
from adaptrl.analysis.style import PALETTE, new_figure
from adaptrl.analysis.tables import Table
from adaptrl.drawing import agents
from adaptrl.drawing.exhibits import Exhibit, Sheet
from adaptrl.drawing.learned import read_learned
from adaptrl.drawing.optimal import optimal_values
from adaptrl.drawing.paths import paths_picture, play_paths
from adaptrl.drawing.scene import scene_of
from adaptrl.drawing.values import PIXELS, values_picture
from adaptrl.drawing.view import Picture, view_of
from adaptrl.settings.job import Job
from adaptrl.settings.stored import stored_code
from adaptrl.store.files import reading
from adaptrl.store.folder import RunFolder
from adaptrl.trained import TrainedAgent

UNTRUSTED = (
    "There are no sample paths, as they would run the code that this run names as its env; "
    "if you trust it, pass --trust-code."
)
UPDATING = (
    "Here the agent is frozen. This run's own tests went on updating values, which frees an agent "
    "from a loop, so they may have done better."
)
MAX_ROWS = 200  # of a table on the page


def of_agent(folder: RunFolder, seed: int, wanted: str | None, trust_code: bool) -> list[Exhibit]:
    agent = TrainedAgent(folder, seed, trust_code)
    learned = read_learned(folder, seed, trust_code)
    view, env = view_of(learned.scene, wanted), learned.scene.env
    exhibits: list[Exhibit] = [values_picture(agent.q_values, view)]
    if env is None:
        exhibits.append(Notice([UNTRUSTED]))
    else:
        with reading(folder.config_file):
            cap = max(int(folder.config["protocol"]["max_test_steps"]), 1)
        paths = play_paths(env, lambda state: int(agent.q_values(state).argmax()), cap)
        exhibits.append(paths_picture(paths, view, "the greedy policy"))
        if not folder.config["protocol"].get("frozen_tests"):
            exhibits.append(Paragraph(UPDATING))

    module = _drawer(stored_code(folder, "agent", trust_code).settings_class(AgentSettings))
    with reading(folder.agent_file(seed)):
        if hasattr(module, "pictures"):
            exhibits += module.pictures(learned, view)
        if hasattr(module, "table"):
            exhibits.append(_sheet(module.table(learned)))
    return exhibits


def _sheet(parts: pd.DataFrame) -> Sheet:
    rows = [
        [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in parts.head(MAX_ROWS).itertuples(index=False)
    ]
    caption = f"{len(rows)} of the agent's {len(parts)} parts; parts.csv holds them all."
    return Sheet("parts", Table(list(parts.columns), rows, caption, text_columns=0), parts)


def _drawer(settings: type[AgentSettings]) -> ModuleType:
    """The module for an agent, or for the built-in agent that it is a variant of."""
    known = {module.name for module in pkgutil.iter_modules(agents.__path__)}
    for ancestor in settings.__mro__:
        if (name := ancestor.__module__.removeprefix("adaptrl.agents.")) in known:
            return importlib.import_module(f"{agents.__name__}.{name}")
    return agents


def of_env(job: Job, wanted: str | None) -> Iterator[Exhibit]:
    view, cap = view_of(scene_of(job.space, job.env), wanted), job.protocol.max_test_steps
    space, states = job.space, view.grid(2 * PIXELS)
    bounds = zip(view.scene.axis_names, space.low, space.high, strict=True)
    yield Paragraph(
        f"States: {'; '.join(f'{name} from {low:.4g} to {high:.4g}' for name, low, high in bounds)}"
        f". Actions: {', '.join(view.scene.action_names)}."
    )
    if optimum := job.env.optimum():
        estimate = "" if optimum.exact else " (an estimate)"
        yield Paragraph(f"The optimal policy takes {optimum.steps:.2f} steps on average{estimate}.")
    if (optimal := optimal_values(job.env, job.code["env"], states, cap)) is None:
        reason = (
            "cannot be put into a given state" if job.env.in_python else "is too large for a grid"
        )
        yield Notice([f"There are no optimal values, as this env {reason}."])
    else:
        if len(view.axes) == 1:
            figure, (axes,) = new_figure()
            axes.plot(states[0, :, 0], optimal.values[0], color=PALETTE[0])
            axes.set(xlabel=view.scene.axis_names[0], ylabel=optimal.quantity)
        else:
            figure, (axes,) = view.panels()
            colours = "viridis_r" if "steps" in optimal.quantity else "viridis"  # bright is good
            view.heat_map(axes, optimal.values, optimal.quantity, cmap=colours)
        caption = f"The best that can be done from each state. {optimal.method}{view.remark()}"
        yield Picture("values", caption, figure)
    choices = np.random.default_rng(0)
    paths = play_paths(job.env, lambda _: int(choices.integers(space.actions)), min(cap, 200))
    yield paths_picture(paths, view, "random actions, for at most 200 steps")
