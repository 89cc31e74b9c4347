"""Any Gymnasium env with Box observations and Discrete actions.

The compiled loop reaches it through a C callback, so agents run the same code as everywhere.
"""

import ctypes
import dataclasses
import functools
import math
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np

from adaptrl.core.arrays import Array, State, zeros
from adaptrl.core.env import MAX_DIMS, ONGOING, TERMINAL, TRUNCATED, EnvSettings, Space
from adaptrl.core.errors import UserError, one_line
from adaptrl.core.jit import as_state, compiled
from adaptrl.core.rng import Rng
from adaptrl.envs.outside_code import describe_env

REVISION = 1

RESET = -1
Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)

# CartPole's speeds are unbounded. Position and angle are where its episodes end.
CART_POLE = (2.4, 3.0, 0.21, 3.5)
SHIPPED_BOUNDS = dict.fromkeys(
    ("CartPole-v0", "CartPole-v1"), (tuple(-x for x in CART_POLE), CART_POLE)
)


class Driver:
    """The Python side: plays one instance of the env, and leaves its answers in `mailbox`."""

    def __init__(self, env: Any, space: Space) -> None:
        self.env, self.first_action = env, space.first_action
        self.mailbox = zeros(space.dims + 1)  # the observation, then the reward
        self.observation = self.mailbox[:-1].reshape(env.observation_space.shape)
        self.error: BaseException | None = None

    def __call__(self, action: int, seed: int) -> int:
        try:
            if action == RESET:
                self.observation[...] = self.env.reset(seed=seed)[0]
            elif self.error is None:
                step = self.env.step(action + self.first_action)
                self.observation[...], self.mailbox[-1] = step[0], float(step[1])
                return TERMINAL if step[2] else TRUNCATED if step[3] else ONGOING
        except BaseException as error:  # it cannot pass through compiled code
            self.error, self.mailbox[-1] = error, math.nan
        return ONGOING

    def __del__(self) -> None:
        self.env.close()


@compiled
class Bridge(NamedTuple):
    call: Any
    mailbox: Array
    like: State

    def reset(self, rng: Rng) -> State:
        self.call(RESET, rng.below(2**31))
        return as_state(self.mailbox, self.like)

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, int]:
        ending = self.call(action, 0)
        return as_state(self.mailbox, self.like), self.mailbox[-1], ending


class Settings(EnvSettings):
    id: str
    kwargs: dict[str, Any]
    low: tuple[float, ...] | None
    high: tuple[float, ...] | None

    in_python: ClassVar[bool] = True

    def make(self) -> Any:
        try:
            return gymnasium.make(self.id, **self.kwargs)
        except Exception as error:
            raise UserError(
                f"cannot make env.id={self.id} ({one_line(error)[:300]}); "
                "check env.id and env.kwargs"
            ) from error

    @functools.cached_property
    def sample(self) -> Any:
        """A closed instance, to ask about its spaces."""
        env = self.make()
        env.close()
        observations, actions = env.observation_space, env.action_space
        if not isinstance(observations, gymnasium.spaces.Box) or not isinstance(
            actions, gymnasium.spaces.Discrete
        ):
            raise UserError(
                f"env.id={self.id} has {type(observations).__name__} observations and "
                f"{type(actions).__name__} actions; adaptrl needs Box and Discrete, "
                "so register a wrapped env"
            )
        if observations.low.size > MAX_DIMS:
            raise UserError(
                f"env.id={self.id} has {observations.low.size} dimensions; the limit is {MAX_DIMS}"
            )
        return env

    def resolved(self) -> Self:
        box = self.sample.observation_space
        # Through str, so that the float32 0.6 becomes 0.6 and not 0.6000000238.
        own = [tuple(float(str(x + 0)) for x in bound.ravel()) for bound in (box.low, box.high)]
        default_low, default_high = SHIPPED_BOUNDS.get(self.id, own)
        low, high = self.low or default_low, self.high or default_high
        for key, bound in ("low", low), ("high", high):
            if len(bound) != box.low.size:
                raise UserError(
                    f"env.{key} has {len(bound)} numbers; "
                    f"give one for each of the {box.low.size} dimensions"
                )
        # Some envs write the largest float32 for infinity.
        if unbounded := [
            i for i, pair in enumerate(zip(low, high, strict=True)) if np.abs(pair).max() > 1e30
        ]:
            raise UserError(
                f"env.id={self.id} has no finite bounds in dimensions {unbounded}, counted from 0; "
                "give env.low=[...] and env.high=[...], with a number for every dimension"
            )
        return dataclasses.replace(self, low=low, high=high)

    def space(self) -> Space:
        actions = self.sample.action_space
        return Space(self.low or (), self.high or (), int(actions.n), int(actions.start))

    def aliases(self) -> tuple[str, ...]:
        return (self.id,)

    def step_limit(self) -> int | None:
        limit: int | None = self.sample.spec.max_episode_steps
        return limit

    def outside_code(self) -> str:
        return describe_env(self.sample)

    def build(self) -> Bridge:
        driver = Driver(self.make(), self.space())
        call: Any = Callback(driver)
        call.driver = driver
        return Bridge(call, driver.mailbox, self.space().low)

    def check_health(self, env: Any) -> None:
        if (error := env.call.driver.error) is not None:
            raise UserError(f"env.id={self.id} raised {one_line(error)}") from error
