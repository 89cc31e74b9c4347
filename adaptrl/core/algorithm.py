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
        """Learn from the env, in any loop over its `reset` and `step`. It is called once.

        `steps` is the most that the env allows. A step past the end of the run raises an exception
        that ends this call.
        """

    def policy(self) -> Policy:
        """Return a function `(observation, info) -> action`, which plays one test episode."""


class AlgorithmSettings(AgentSettings):
    """The settings of an algorithm with a loop of its own, and the way to build it.

    Derive a class `Settings` from it. Give each setting as a typed attribute, put its value in the
    agent's YAML file, and return the algorithm from `build`:

    ```python
    class Settings(AlgorithmSettings):
        learning_rate: Positive

        def build(self, env, seed):
            return Mine(env, seed, self.learning_rate)
    ```

    A subclass may set these class attributes, without a type:

    - `columns`: the result columns that the algorithm's `measure` fills, as in `{"loss": float}`.
    - `libraries`: the packages whose versions each seed records, as in `("torch",)`.
    """

    libraries: ClassVar[tuple[str, ...]] = ()
    max_dims: ClassVar[int] = MAX_DIMS  # an env with more has no `Space`, so any number will do

    def build(self, env: gymnasium.Env[Any, Any], seed: int) -> Algorithm:  # type: ignore[override]
        """Return a new algorithm for one seed. Every subclass must define it.

        - `env`: a Gymnasium env with the task's own spaces, observations and `info`. It may be
          reset here, but not stepped.
        - `seed`: the seed's number, for the algorithm's own generators.

        The algorithm is any object with two methods. `train(steps)` runs a loop over `env`, of at
        most `steps` steps. `policy()` returns a function `(observation, info) -> action`, which
        plays one test episode. It may also have `measure(sizes)`, which is called after each
        episode and writes a number for each of `columns` into the array `sizes`, in their order.
        If it cannot be pickled whole, `state_dict()` and `load_state_dict(state)` say what to save.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method build(env, seed)")

    def check_spaces(
        self, observations: gymnasium.Space[Any], actions: gymnasium.Space[Any]
    ) -> None:
        """Raise a ValueError if the algorithm cannot act in an env with these Gymnasium spaces.

        It is called before anything runs. By default, all spaces are accepted.
        """
