"""One of adaptrl's compiled envs behind Gymnasium's interface."""

from typing import Any

import gymnasium
import numpy as np

from adaptrl.core.arrays import Array, State
from adaptrl.core.env import TERMINAL, TRUNCATED, Env, Space
from adaptrl.core.rng import Rng


class CompiledEnv(gymnasium.Env[Array, Any]):
    """Plays `dynamics` from Python. It draws from `rng`, whatever seed `reset` is given."""

    def __init__(self, space: Space, dynamics: Env, rng: Rng) -> None:
        self._actions = space.actions
        self._dynamics = dynamics
        self._rng = rng
        self.observation_space, self.action_space = space.as_gym_spaces()
        self.state: State = space.low

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        self.state = self._dynamics.reset(self._rng)
        return np.array(self.state, float), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        # Gymnasium's `contains` is slow, so the usual case is checked first.
        is_plainly_valid = type(action) is int and 0 <= action < self._actions
        if not (is_plainly_valid or self.action_space.contains(action)):
            raise ValueError(f"action {action!r} is not in {self.action_space}")
        self.state, reward, ending = self._dynamics.step(self.state, int(action), self._rng)
        terminated, truncated = bool(ending == TERMINAL), bool(ending == TRUNCATED)
        return np.array(self.state, float), float(reward), terminated, truncated, {}
