"""A saved agent's values and actions, from compiled code."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptrl.config.code import located, machine_code
from adaptrl.core.agent import Agent
from adaptrl.core.arrays import Array
from adaptrl.core.env import Scale
from adaptrl.core.errors import UserError
from adaptrl.core.jit import as_state
from adaptrl.runs.stored_agent import StoredAgent

MISFITS = ValueError, TypeError, LookupError


def evaluate(agent: Agent, scale: Scale, states: Array, values: Array) -> None:
    for n in range(len(states)):
        agent.predict(scale.apply(as_state(states[n], scale.low)), values[n])


class TrainedAgent:
    """Answers as in a frozen test, and never learns."""

    def __init__(self, stored: StoredAgent) -> None:
        self._agent, self._space, self._scale = stored.agent, stored.space, stored.space.scale()
        self._arrays = stored.space.encoding.arrays()
        sample = self._agent, self._scale, np.zeros((1, 1)), np.zeros((1, 1))
        with located([stored.code]):
            self._evaluate = machine_code(evaluate, sample, [stored.code])

    def _numbers(self, observation: Any) -> Array:
        """Rows of numbers pass as they are, whatever the env's own form."""
        encoding, dims = self._space.encoding, self._space.dims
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
        given, dims = self._numbers(observation), self._space.dims
        many = given.ndim > 1 and given.shape[-1] == dims
        if not (many or given.size == dims) or np.isnan(given).any():
            raise UserError(f"an observation must be {dims} numbers, not {given.tolist()!s:.80}")
        states = np.array(given.reshape(-1, dims), order="C")
        values = np.zeros((len(states), self._space.actions))
        self._evaluate(self._agent, self._scale, states, values)
        return values.reshape(*given.shape[:-1], self._space.actions) if many else values[0]

    def act(self, observation: Any) -> Any:
        """The first of the best actions, as the env takes it: a number, or an array for a Box."""
        values = self.q_values(observation)
        if values.size != self._space.actions:
            raise UserError(
                "act takes one observation; for many, use q_values(...).argmax(axis=-1)"
            )
        best = int(values.argmax())
        return self._arrays[best].copy() if self._arrays else best + self._space.first_action
