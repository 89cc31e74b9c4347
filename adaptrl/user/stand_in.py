"""What a copied or a saved algorithm holds in the place of its env.

Stored pickles name this class, so it must keep its name.
"""

import copy
from typing import Any, NoReturn

import gymnasium
from gymnasium.envs.registration import EnvSpec

from adaptrl.core.errors import UserError

ONLY_IN_TRAIN = (
    "the env can be played only by train(), and not by a copy or a policy; "
    "a policy gets all that it needs as (observation, info)"
)


class StandIn(gymnasium.Env[Any, Any]):
    """An env that has a task's spaces, and cannot be played."""

    start: tuple[Any, dict[str, Any]] | None = None  # for `reset`, while an algorithm is rebuilt

    def __init__(
        self, observation_space: gymnasium.Space[Any], action_space: gymnasium.Space[Any],
        spec: EnvSpec | None = None, progress: float = 1.0,
    ) -> None:  # fmt: skip
        self.observation_space = observation_space
        self.action_space = action_space
        self.spec = spec
        self.progress = progress

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if not self.start:
            raise UserError(ONLY_IN_TRAIN)
        return copy.deepcopy(self.start)

    def step(self, action: Any) -> NoReturn:
        raise UserError(ONLY_IN_TRAIN)
