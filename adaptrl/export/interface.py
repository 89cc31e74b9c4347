"""How a controller meets its env: the numbers that it reads, and the actions that it gives."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np

from adaptrl.config.job import Job
from adaptrl.core.actions import EnvChoices
from adaptrl.core.arrays import Array
from adaptrl.core.encoding import REAL
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.scene import Scene
from adaptrl.envs.gym import spaces
from adaptrl.envs.gym.outline import effective_actions, outline_of
from adaptrl.envs.gym.wrappers import layers
from adaptrl.present.pictures.scenery import checked_scene


@dataclass(frozen=True)
class Interface:
    """The observations and actions of a controller, and their names."""

    space: Space
    scene: Scene
    is_before_normaliser: bool = False  # it reads what the env gives to NormalizeObservation

    @functools.cached_property
    def _env_choices(self) -> EnvChoices:
        return EnvChoices(self.space)

    @functools.cached_property
    def choices(self) -> list[Any]:
        """Each action as `controller.py` returns it: a number, or lists in place of arrays."""
        return [_plain(self._env_choices[n]) for n in range(self.space.actions)]

    @functools.cached_property
    def choice_numbers(self) -> Array:
        """Each action as a row of numbers, as `controller.c` writes it."""
        return np.array([self.numbers(choice) for choice in self.choices])

    def state(self, observation: Any) -> Array:
        """An observation as a new array of numbers."""
        return np.array(self.space.encoding.flat(observation, self.space.dims))

    def for_env(self, action: Any) -> Any:
        """Convert an action from `controller.py`, which has lists, to the env's type."""
        if self.space.has_real_actions:
            return np.array(action, self.space.encoding.dtype)
        return self._env_choices[self.choices.index(action)]

    def numbers(self, action: Any) -> list[float]:
        """One of the env's actions as a row of numbers."""
        return _flat(action, self.space.encoding.nesting)


def interface_of(job: Job, env: Any) -> Interface:
    """The interface for a job's agent, which plays `env`. Raises if a controller can have none."""
    if not job.env.in_python:
        return Interface(job.space, checked_scene(job.env))
    normaliser = normaliser_of(env)
    action_form = getattr(job.env, "actions", None)
    if job.is_algorithm:  # it acts in the env's own space, even where our agents discretise that
        action_form = REAL if spaces.is_real(effective_actions(env)) else None
    as_controller_sees = gymnasium.Wrapper[Any, Any, Any, Any](env)
    if normaliser:
        as_controller_sees.observation_space = normaliser.env.observation_space
    outline = outline_of(as_controller_sees, job.env.aliases()[0], "", action_form)
    if reason := outline.why_no_space:
        raise UserError(
            f"a controller needs a few numbers as observations and as actions: {reason}"
        )
    low, high = (-np.inf,) * len(outline.axes), (np.inf,) * len(outline.axes)
    space = Space(low, high, outline.actions, outline.first_action, outline.encoding)
    scene = replace(space.plain_scene(), axis_names=[axis.name for axis in outline.axes])
    return Interface(space, scene, is_before_normaliser=normaliser is not None)


def normaliser_of(env: Any) -> Any:
    """The innermost NormalizeObservation of an env, or None."""
    normalisers = [
        layer for layer in layers(env) if isinstance(layer, gymnasium.wrappers.NormalizeObservation)
    ]
    return normalisers[-1] if normalisers else None


class Tap(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Passes each observation on unchanged, and keeps the latest."""

    latest: Any = None

    def observation(self, observation: Any) -> Any:
        self.latest = observation
        return observation


def _plain(action: Any) -> Any:
    """An action with Python's numbers and lists in place of NumPy's."""
    if isinstance(action, dict):
        return {key: _plain(part) for key, part in action.items()}
    if isinstance(action, tuple):
        return tuple(map(_plain, action))
    array = np.asarray(action)
    if array.dtype.kind == "f":  # through text, so that the float32 0.6 is not 0.6000000238
        array = array.astype(str).astype(float)
    return array.tolist()


def _flat(action: Any, nesting: dict[str, Any] | None) -> list[float]:
    """An action's numbers, in the order of its space: see `NestedAction`."""
    if nesting and "dict" in nesting:
        parts = nesting["dict"]
    elif nesting and "tuple" in nesting:
        parts = enumerate(nesting["tuple"])
    else:
        return list(np.ravel(_plain(action)).tolist())
    return [number for key, part in parts for number in _flat(action[key], part)]
