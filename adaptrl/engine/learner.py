"""One agent in memory, apart from any env, protocol or folder."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptrl.config.code import Code, located, machine_code
from adaptrl.config.user_checks import check_numbers_kept
from adaptrl.core.agent import Agent, AgentSettings, new_agent, overrides
from adaptrl.core.arrays import Array
from adaptrl.core.containers import with_room
from adaptrl.core.env import Scale, Space
from adaptrl.core.errors import UserError
from adaptrl.core.jit import as_state
from adaptrl.core.rng import Rng
from adaptrl.core.text import listed
from adaptrl.runs.arrays import Arrays, flatten
from adaptrl.runs.files import parsing
from adaptrl.runs.restore import missing_arrays, restore

MISFITS = ValueError, TypeError, LookupError


def predict_all(agent: Agent, scale: Scale, states: Array, values: Array) -> None:
    for n in range(len(states)):
        agent.predict(scale.apply(as_state(states[n], scale.low)), values[n])


class Learner:
    """An agent with its settings and its space. It grows, gives its arrays, and predicts."""

    def __init__(self, settings: AgentSettings, code: Code, space: Space, rng: Rng) -> None:
        self.settings, self.code, self.space = settings, code, space
        self.agent: Any = new_agent(settings, space, rng)  # the tuple that compiled code runs
        self._scale = space.scale()
        self._compiled_for: Any = None
        self._predict_all: Callable[..., None] = predict_all

    def grow(self) -> None:
        """Give an agent that is full larger arrays."""
        grown = self.agent.grown() if self.agent.is_full() else with_room(self.agent)
        if self.code.source:
            check_numbers_kept(self.agent, grown)
        if grown.is_full():
            raise UserError("the agent is still full after grown(); give it more room")
        self.agent = grown

    def arrays(self) -> Arrays:
        """The agent as it is saved."""
        return flatten(self.agent.packed(), blank_scratch=True)

    @property
    def is_saved_whole(self) -> bool:
        """Whether `arrays` has all that the agent needs in order to learn on."""
        return not overrides(self.agent, "packed")

    def restored(self, arrays: Arrays, path: Path) -> Any:
        """An agent like this one that holds the arrays of a file. Raises unless they all fit."""
        arrays = self.settings.upgraded_arrays(arrays)
        if missing := missing_arrays(self.agent, arrays):
            raise UserError(
                f"{path} was saved without {listed(missing)}, which today's code needs; "
                "compute it again with force=true"
            )
        with parsing(path):
            return restore(self.agent, arrays)

    @functools.cached_property
    def _actions(self) -> list[Array]:
        return self.space.encoding.arrays()

    def _numbers(self, observation: Any) -> Array:
        """One observation or many as rows of numbers, whatever form the env gives them."""
        encoding, dims = self.space.encoding, self.space.dims
        if encoding.parts and not isinstance(observation, np.ndarray):
            with contextlib.suppress(*MISFITS):
                return encoding.flat(observation, dims)
            with contextlib.suppress(*MISFITS):
                return np.array([encoding.flat(each, dims) for each in observation])
        try:
            return np.asarray(observation, dtype=float)
        except MISFITS:
            raise UserError(f"{observation!s:.80} is not an observation of this env") from None

    def q_values(self, observation: Any) -> NDArray[np.float64]:
        """Each action's value at an observation as the env gives it, or at each of many."""
        given, dims = self._numbers(observation), self.space.dims
        many = given.ndim > 1 and given.shape[-1] == dims
        if not (many or given.size == dims) or np.isnan(given).any():
            raise UserError(f"an observation must be {dims} numbers, not {given.tolist()!s:.80}")
        states = np.array(given.reshape(-1, dims), order="C")
        values = np.zeros((len(states), self.space.actions))
        arguments = self.agent, self._scale, states, values
        if self._compiled_for is not self.agent:  # machine code takes its arguments' types on trust
            with located([self.code]):
                self._predict_all = machine_code(predict_all, arguments, [self.code])
            self._compiled_for = self.agent
        self._predict_all(*arguments)
        return values.reshape(*given.shape[:-1], self.space.actions) if many else values[0]

    def act(self, observation: Any) -> Any:
        """The first of the best actions, as the env takes it: a number, or an array for a Box."""
        values = self.q_values(observation)
        if values.size != self.space.actions:
            raise UserError(
                "act takes one observation; for many, use q_values(...).argmax(axis=-1)"
            )
        best = int(values.argmax())
        return self._actions[best].copy() if self._actions else best + self.space.first_action
