"""A saved agent, rebuilt from its run folder."""

from typing import Any, NamedTuple

import numpy as np

from adaptrl.config.code import Code, located
from adaptrl.config.compose import read_group
from adaptrl.core.agent import AgentSettings
from adaptrl.core.diagnostics import new_agent
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.rng import stream
from adaptrl.runs.arrays import Arrays, flatten, read_arrays
from adaptrl.runs.files import DamagedFileError, parsing
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.restore import missing_arrays, restore
from adaptrl.runs.status import Stage, file_status, stale_warnings
from adaptrl.runs.stored import stored_code, stored_space

PROBES = 32


class StoredAgent(NamedTuple):
    agent: Any  # fit to predict, but not always to learn
    code: Code
    space: Space
    warnings: list[str]


def stored_agent(folder: RunFolder, seed: int, trust_code: bool = False) -> StoredAgent:
    code = stored_code(folder, "agent", trust_code)
    config, space, path = folder.config, stored_space(folder), folder.file("agents", seed)
    if not path.is_file():
        saved = ", ".join(map(str, folder.seeds("agents")[:20])) or "none"
        raise UserError(f"{folder.path} has no agent for seed {seed}; it has: {saved}")
    arrays, header = read_arrays(path)
    status = file_status(folder, config, seed, path, header)
    if status.stage == Stage.DAMAGED:
        raise DamagedFileError(status.cause)
    warnings = stale_warnings(folder, {seed: status.cause})
    if unstored := sorted(code.texts.keys() - folder.sources.keys()):
        warnings.append(
            f"{folder.path} holds no copy of the helper {unstored[0]}; today's is used."
        )
    with parsing(path):
        learned_with = header["settings"]
        if learned_with["shape"] != [space.dims, space.actions] or any(
            config["agent"].get(key) != value for key, value in learned_with["agent"].items()
        ):
            raise DamagedFileError(f"{path} was not learned with the settings in config.yaml")
    with located([code]):
        settings = read_group(code.settings_class(AgentSettings), config, "agent")
        template: Any = new_agent(settings, space, stream(seed))
        template, arrays = template.packed(), settings.upgraded_arrays(arrays)
    if missing := missing_arrays(template, arrays):
        lack = f"{path} was saved without {', '.join(missing)}"
        if _depends_on(template, arrays, missing, space):
            raise UserError(f"{lack}, which today's agent needs; compute it again with force=true")
        warnings.append(f"{lack}; the agent's values do not seem to depend on that.")
    with parsing(path):
        return StoredAgent(restore(template, arrays), code, space, warnings)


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
