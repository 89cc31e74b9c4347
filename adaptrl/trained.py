"""A learned agent, loaded from its run folder."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adaptrl.agents.base import Agent, AgentSettings
from adaptrl.envs.base import Scale
from adaptrl.errors import UserError
from adaptrl.jit import Array, as_state, specialise
from adaptrl.rng import stream
from adaptrl.settings.build import settings_of
from adaptrl.settings.plugins import fingerprint
from adaptrl.settings.schema import read
from adaptrl.settings.stored import stored_code, stored_space
from adaptrl.store.arrays import read_arrays, restore
from adaptrl.store.files import DamagedFileError, reading
from adaptrl.store.folder import RunFolder


def evaluate(agent: Agent, scale: Scale, states: Array, values: Array) -> None:
    for n in range(len(states)):
        agent.predict(scale.apply(as_state(states[n], scale.low)), values[n])


class TrainedAgent:
    """Answers as in a frozen test, and never learns."""

    def __init__(self, folder: RunFolder, seed: int, trust_code: bool = False) -> None:
        code = stored_code(folder, "agent", trust_code)
        self._space, path = stored_space(folder), folder.agent_file(seed)
        if not path.is_file():
            saved = sorted(
                file.stem.removeprefix("seed_").lstrip("0") or "0"
                for file in folder.path.glob("agents/seed_*.npz")
            )
            raise UserError(
                f"{folder.path} has no agent for seed {seed}; "
                f"it has: {', '.join(saved[:20]) or 'none'}"
            )
        arrays, header = read_arrays(path)
        settings = read(
            code.settings_class(AgentSettings), settings_of(folder.config, "agent"), "agent."
        )
        # Compiled code does not check its indices, so the arrays must be these settings' own.
        with reading(path):
            stored = header["settings"]
            if any(
                folder.config["agent"].get(key) != value for key, value in stored["agent"].items()
            ) or stored["shape"] != [self._space.dims, self._space.actions]:
                raise DamagedFileError(
                    f"{path} was not learned with the settings in {folder.config_file}"
                )
            self._agent: Any = restore(settings.build(self._space, stream(seed)), arrays)
        self._scale = self._space.scale()
        sample = self._agent, self._scale, np.zeros((1, 1)), np.zeros((1, 1))
        self._evaluate = specialise(
            evaluate, sample, fingerprint(code.text(), "import adaptrl.trained")
        )

    def q_values(self, observation: ArrayLike) -> NDArray[np.float64]:
        """Each action's value at an observation in the env's own units, or at each row of many."""
        given, dims = np.asarray(observation, dtype=float), self._space.dims
        many = given.ndim > 1 and given.shape[-1] == dims
        if not (many or given.size == dims) or np.isnan(given).any():
            raise UserError(f"an observation must be {dims} numbers, not {given.tolist()!s:.80}")
        states = np.array(given.reshape(-1, dims), order="C")
        values = np.zeros((len(states), self._space.actions))
        self._evaluate(self._agent, self._scale, states, values)
        return values.reshape(*given.shape[:-1], self._space.actions) if many else values[0]

    def act(self, observation: ArrayLike) -> int:
        """The first of the best actions, numbered as the env numbers them."""
        values = self.q_values(observation)
        if values.ndim != 1:
            raise UserError(
                "act takes one observation; for many, use q_values(...).argmax(axis=-1)"
            )
        return int(values.argmax()) + self._space.first_action
