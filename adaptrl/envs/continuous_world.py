"""The d-dimensional continuous world (Baumann, Klerx and Kleine Büning, section 5.1.1).

State: a point of [0, 1]^d. Action 2i lowers coordinate i by `step_size` and action 2i + 1 raises
it; a move past the border ends on it.
Start: uniform outside the goal. Goal: every coordinate above 1 - step_size.
Reward: -1 a step and 0 for the step into the goal.
"""

from dataclasses import replace
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, State
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.jit import compiled, put
from adaptrl.core.metric import Optimum
from adaptrl.core.rng import Rng
from adaptrl.core.scene import PLANE, Box, Scene
from adaptrl.core.schema import Range

REVISION = 1


@compiled
class ContinuousWorld(NamedTuple):
    """The moves in a unit cube without obstacles."""

    corner: State  # any state: it tells the compiler the number of dimensions
    step_size: float

    def reset(self, rng: Rng) -> State:
        state = self.corner
        while True:
            for i in range(len(state)):
                state = put(state, i, rng.random())
            if not self.is_goal(state):
                return state

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        axis = action // 2
        move = self.step_size if action % 2 else -self.step_size
        state = put(state, axis, min(max(state[axis] + move, 0.0), 1.0))
        arrived = self.is_goal(state)
        return state, 0.0 if arrived else -1.0, arrived

    def is_goal(self, state: State) -> bool:
        return min(state) > 1.0 - self.step_size


class Settings(EnvSettings):
    """The settings of `env=continuous_world`."""

    dims: Annotated[int, Range(1, 32)]
    step_size: Annotated[float, Range(0.001, 0.5)]

    metric: ClassVar[str] = "steps"
    deterministic: ClassVar[bool] = True

    def optimum(self) -> Optimum:
        # A coordinate needs more than j steps with probability 1 - (j + 1)·step_size.
        per_axis = float(np.arange(1 - self.step_size, 0, -self.step_size).sum())
        return Optimum(self.dims * per_axis / (1 - self.step_size**self.dims))

    def optimal_steps(self, states: Array) -> Array:
        per_axis = np.maximum(np.floor((1 - self.step_size - states) / self.step_size) + 1, 0)
        return np.asarray(per_axis.sum(axis=-1))

    def step_limit(self) -> int:
        """The paper's step limit (1 / step_size)^d, but no more than in 4-D."""
        return min(int(round(1 / self.step_size) ** min(self.dims, 4)), 10**9)

    def space(self) -> Space:
        return Space((0.0,) * self.dims, (1.0,) * self.dims, actions=2 * self.dims)

    def build(self) -> ContinuousWorld:
        return ContinuousWorld((0.0,) * self.dims, self.step_size)

    def scenery(self) -> Scene:
        goal = Box("goal", [1 - self.step_size] * self.dims, [1.0] * self.dims)
        if self.dims == 2:
            return replace(PLANE, boxes=[goal])
        axes = [f"x{i}" for i in range(self.dims)]
        actions = [f"{axis} {way}" for axis in axes for way in ("down", "up")]
        return Scene(axes, actions, [goal], home=(1 - self.step_size / 2,) * self.dims, moves=True)
