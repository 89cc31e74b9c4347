"""A stored agent as plain data, and its env as far as it may be built."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adaptrl.drawing.scene import Scene, scene_of
from adaptrl.envs.base import EnvSettings, Space
from adaptrl.jit import Array
from adaptrl.settings.build import settings_of
from adaptrl.settings.schema import read
from adaptrl.settings.stored import UntrustedCodeError, stored_code, stored_space
from adaptrl.store.arrays import Arrays, read_arrays
from adaptrl.store.files import DamagedFileError
from adaptrl.store.folder import RunFolder


@dataclass(frozen=True)
class Learned:
    arrays: Arrays
    settings: dict[str, Any]  # the agent's
    scene: Scene

    @property
    def space(self) -> Space:
        return self.scene.space

    def unscale(self, points: Array) -> Array:
        """From the unit cube, in which agents live, to the env's own units."""
        low, high = np.array(self.space.low), np.array(self.space.high)
        return np.asarray(low + points * (high - low))

    def scale(self, states: Array) -> Array:
        low, high = np.array(self.space.low), np.array(self.space.high)
        return np.asarray((states - low) / (high - low))


def read_learned(folder: RunFolder, seed: int, trust_code: bool = False) -> Learned:
    space, env = stored_space(folder), _stored_env(folder, trust_code)
    if env and env.space() != space:
        raise DamagedFileError(f"{folder.config_file} is damaged (its facts are not its env's)")
    arrays = read_arrays(folder.agent_file(seed))[0]
    return Learned(arrays, folder.config["agent"], scene_of(space, env))


def _stored_env(folder: RunFolder, trust_code: bool) -> EnvSettings | None:
    try:
        schema = stored_code(folder, "env", trust_code).settings_class(EnvSettings)
    except UntrustedCodeError:
        return None
    # Gymnasium imports whatever an id names, and hands it the stored arguments.
    if schema.in_python and not trust_code:
        return None
    return read(schema, settings_of(folder.config, "env"), "env.").resolved()
