"""The built-in envs behind Gymnasium's interface, for other libraries to use."""

from typing import Any

import gymnasium
import numpy as np

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.compose import compose_env
from adaptrl.core.arrays import Array, State
from adaptrl.core.env import EnvSettings
from adaptrl.core.rng import stream


class AdaptrlEnv(gymnasium.Env[Array, Any]):
    """Takes the env's settings as keyword arguments. An episode is truncated at its paper's cap."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, name: str, render_mode: str | None = None, **settings: Any) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode={render_mode} is not supported; use rgb_array")
        plain = {f"env.{key}": np.asarray(value).tolist() for key, value in settings.items()}
        setup = compose_env({"env": name, **plain}, Catalogue())
        self.settings: EnvSettings = setup.env
        self.render_mode, self.max_steps = render_mode, setup.protocol.max_steps
        self.observation_space = gymnasium.spaces.Box(
            np.array(setup.space.low), np.array(setup.space.high), dtype=np.float64
        )
        self.action_space = gymnasium.spaces.Discrete(setup.space.actions)
        self._dynamics, self._rng = setup.env.build(), stream(0)
        self.state: State = setup.space.low
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._rng = stream(int(self.np_random.integers(2**63)))
        self.state, self._steps = self._dynamics.reset(self._rng), 0
        return np.array(self.state), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"action {action!r} is not in {self.action_space}")
        self.state, reward, terminal = self._dynamics.step(self.state, int(action), self._rng)
        self._steps += 1
        truncated = not terminal and self._steps >= self.max_steps
        return np.array(self.state), float(reward), bool(terminal), truncated, {}

    def render(self) -> Any:
        from adaptrl.present.pictures.scenery import frame  # matplotlib is slow to import

        return frame(self.settings, self.state) if self.render_mode else None
