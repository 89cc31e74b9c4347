"""Loading a saved agent from its run folder, in order to play or draw it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from adaptrl.config.code import located
from adaptrl.config.compose import read_group
from adaptrl.config.stored import stored_code, stored_space
from adaptrl.core import text
from adaptrl.core.agent import AgentSettings
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.rng import stream
from adaptrl.engine.learner import Learner
from adaptrl.runs.arrays import Arrays, flatten, read_arrays
from adaptrl.runs.files import DamagedFileError, parsing
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.restore import missing_arrays, restore
from adaptrl.runs.status import Stage, check_seed, stale_warnings

PROBES = 32


def load_learner(
    folder: RunFolder, seed: int, trust_code: bool = False, warn: Callable[[str], None] = text.warn
) -> Learner:
    """What one seed has learned. It can predict, but may lack what it needs to learn on."""
    code = stored_code(folder, "agent", trust_code)
    config, space, path = folder.config, stored_space(folder), folder.file("agents", seed)
    stored = check_seed(folder, seed, "agents")
    if stored.stage == Stage.DAMAGED:
        raise DamagedFileError(stored.cause)
    if stored.stage not in (Stage.DONE, Stage.STALE):
        saved = ", ".join(map(str, folder.seeds("agents")[:20])) or "none"
        why = f" ({stored})" if stored.cause else ""
        raise UserError(f"{folder.path} has no agent for seed {seed}{why}; it has: {saved}")
    for warning in stale_warnings(folder, [stored]):
        warn(warning)
    with parsing(path):
        learned_with = stored.header["settings"]
        if learned_with["shape"] != [space.dims, space.actions] or any(
            config["agent"].get(key) != value for key, value in learned_with["agent"].items()
        ):
            raise DamagedFileError(f"{path} was not learned with the settings in config.yaml")
    with located([code]):
        settings = read_group(code.settings_class(AgentSettings), config, "agent")
        learner = Learner(settings, code, space, stream(seed))
        template, arrays = learner.agent.packed(), settings.upgraded_arrays(read_arrays(path)[0])
    if missing := missing_arrays(template, arrays):
        lack = f"{path} was saved without {', '.join(missing)}"
        if _depends_on(template, arrays, missing, space):
            raise UserError(f"{lack}, which today's agent needs; compute it again with force=true")
        warn(f"{lack}; the agent's values do not seem to depend on that.")
    with parsing(path):
        learner.agent = restore(template, arrays)
    return learner


def _depends_on(template: Any, arrays: Arrays, missing: list[str], space: Space) -> bool:
    """Whether other numbers in the missing arrays give other values. This runs uncompiled."""
    states = np.random.default_rng(0).random((PROBES, space.dims)).tolist()
    values = np.zeros((2, PROBES, space.actions))
    try:
        agent = restore(template, arrays)
        for trial in values:
            for state, row in zip(states, trial, strict=True):
                agent.predict(tuple(state), row)
            for array in map(flatten(agent).__getitem__, missing):
                array[...] = array == 0
    except (ValueError, LookupError, ArithmeticError):
        return True
    return not np.array_equal(*values)
