"""What an algorithm must provide: an agent that runs a loop of its own over a Gymnasium env."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import gymnasium

from adaptrl.core.agent import AgentSettings
from adaptrl.core.env import MAX_DIMS

Policy = Callable[[Any, dict[str, Any]], Any]  # from an observation and its `info` to an action


class Algorithm(Protocol):
    """An ordinary object that holds the env which `AlgorithmSettings.build` was given.

    It may also have `measure(sizes)`, which fills the columns of its settings, and `state_dict()`
    with `load_state_dict(state)`, which say what to save.
    """

    def train(self, steps: int) -> None:
        """Learn from the env. It allows at most `steps` steps, and ends the call after its last."""

    def policy(self) -> Policy:
        """The function that chooses the actions of one test episode."""


class AlgorithmSettings(AgentSettings):
    """The settings of an algorithm with a loop of its own.

    Give each setting as a typed attribute, and return the algorithm from `build`:

        class Settings(AlgorithmSettings):
            learning_rate: Positive

            def build(self, env, seed):
                return Mine(env, seed, self.learning_rate)
    """

    libraries: ClassVar[tuple[str, ...]] = ()  # the packages whose versions each seed records
    max_dims: ClassVar[int] = MAX_DIMS  # an env with more has no `Space`, so any number will do

    def build(self, env: gymnasium.Env[Any, Any], seed: int) -> Algorithm:  # type: ignore[override]
        """A new algorithm for one seed. `env` has the task's own spaces, observations and info."""
        raise NotImplementedError(f"{type(self).__name__} needs a method build(env, seed)")

    def check_spaces(
        self, observations: gymnasium.Space[Any], actions: gymnasium.Space[Any]
    ) -> None:
        """Raise a ValueError if the algorithm cannot act in such an env, before anything runs."""
