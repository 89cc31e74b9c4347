"""A saved agent's values and actions, from compiled code."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adaptrl.config.code import located, machine_code
from adaptrl.core.agent import Agent
from adaptrl.core.arrays import Array
from adaptrl.core.env import Scale
from adaptrl.core.errors import UserError
from adaptrl.core.jit import as_state
from adaptrl.runs.stored_agent import StoredAgent


def evaluate(agent: Agent, scale: Scale, states: Array, values: Array) -> None:
    for n in range(len(states)):
        agent.predict(scale.apply(as_state(states[n], scale.low)), values[n])


class TrainedAgent:
    """Answers as in a frozen test, and never learns."""

    def __init__(self, stored: StoredAgent) -> None:
        self._agent, self._space, self._scale = stored.agent, stored.space, stored.space.scale()
        sample = self._agent, self._scale, np.zeros((1, 1)), np.zeros((1, 1))
        with located([stored.code]):
            self._evaluate = machine_code(evaluate, sample, [stored.code])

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
