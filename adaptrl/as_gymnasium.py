"""adaptrl's envs, built in or a user's own, behind Gymnasium's interface."""

import os
from typing import Any

import gymnasium
import numpy as np

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.code import located
from adaptrl.config.compose import compose_env
from adaptrl.core import NO_LIMIT_GIVEN
from adaptrl.core.arrays import Array
from adaptrl.core.rng import stream
from adaptrl.core.schema import hashed_values
from adaptrl.envs.gym.compiled_env import CompiledEnv


class AdaptrlEnv(CompiledEnv):
    """One of adaptrl's envs as a Gymnasium env. `gymnasium.make` passes its keywords on to it.

    - `name`: the env's name, as in `env=NAME`.
    - `render_mode`: "rgb_array", or None for no pictures.
    - `config_dir`: the folder that holds a user's own envs, as in `--config-dir`.
    - Any other keyword is a setting of the env, such as `noise=0.01`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(
        self,
        name: str,
        render_mode: str | None = None,
        config_dir: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode={render_mode} is not supported; use rgb_array")
        overrides = {f"env.{key}": np.asarray(value).tolist() for key, value in settings.items()}
        job = compose_env({"env": name, **overrides}, Catalogue(config_dir))
        if job.env.in_python:
            raise ValueError(f"env={name} is a Gymnasium env already; make it by its own id")
        self.settings = job.env
        self.render_mode = render_mode
        self.max_steps = job.protocol.max_steps
        with located(job.code.values()):
            super().__init__(job.space, job.env.build(), stream(0))
        # What goes into the hash of a run that uses this env through Gymnasium.
        revisions = {module: n for module, n in job.revisions.items() if module.startswith("envs")}
        self.adaptrl_identity = repr(
            (hashed_values(job.env), revisions, job.code["env"].texts_without_layout)
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        gymnasium.Env.reset(self, seed=seed)
        self._rng = stream(int(self.np_random.integers(2**63)))
        return super().reset()

    def render(self) -> Any:
        """The current state as RGB pixels, or None without a `render_mode`."""
        from adaptrl.present.pictures.scenery import frame  # matplotlib is slow to import

        return frame(self.settings, self.state) if self.render_mode else None


def with_own_limit(env: Any) -> Any:
    """Set an env's time limit to its cap on steps, unless `gymnasium.make` was given a limit."""
    if isinstance(env, gymnasium.wrappers.TimeLimit) and env._max_episode_steps == NO_LIMIT_GIVEN:
        return gymnasium.wrappers.TimeLimit(env.env, env.get_wrapper_attr("max_steps"))
    return env
