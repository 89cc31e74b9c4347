"""Playing a Gymnasium env from the compiled loop, through a C callback."""

import bdb
import copy
import ctypes
import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, State, zeros
from adaptrl.core.env import ONGOING, TERMINAL, TRUNCATED, Space
from adaptrl.core.errors import UserError, one_line
from adaptrl.core.global_rngs import seed_globals
from adaptrl.core.jit import as_state, compiled
from adaptrl.core.rng import Rng

# A request is an action, or RESET minus the seed of a new episode.
RESET = -1
Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
STEP_RESULT = "(observation, reward, terminated, truncated, info)"
SLACK = 1e-6  # of an axis's length: float32 may round a bound outwards


class Driver:
    """Plays one instance of the env in Python, and leaves each step's results in `mailbox`."""

    def __init__(self, env: Any, space: Space, is_users: bool) -> None:
        self.env, self.space, self.is_users = env, space, is_users
        self.arrays = space.encoding.arrays()
        self.mailbox = zeros(space.dims + 1)  # the observation, then the reward
        self.observation = self.mailbox[:-1]
        self.shape = None if space.encoding.parts else self.observation.shape
        self.fault: tuple[str, BaseException] | None = None  # the call, and its error
        self.has_moved = True  # since a `Tester` last took its env from this one
        self._made = env  # a copy may take its place, but only this one has anything to close

    def serve(self) -> Generator[int, int, None]:
        """Run each reset or step request that is sent in, and yield how it ends.

        No exception can pass through compiled code. A signal may raise one on a function's very
        first line, so this is a generator, which is within its `try` whenever it runs.
        """
        request = RESET
        try:
            request = yield ONGOING
            while True:
                self.has_moved = True
                request = yield self.reset(RESET - request) if request < 0 else self.step(request)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.fault = "reset" if request < 0 else "step", error
        while True:
            self.mailbox[:] = math.nan
            yield ONGOING

    def reset(self, seed: int) -> int:
        if self.is_users:  # seeding takes time, and Gymnasium's envs use only `np_random`
            seed_globals(seed)
            self.env.unwrapped.observation_space.seed(seed + 1)
            self.env.unwrapped.action_space.seed(seed + 2)
        result = self.env.reset(seed=seed)
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not is_pair or not (isinstance(result[1], dict) or _is_empty(result[1])):
            raise UserError(f"it must return (observation, info), not {result!r:.60}")
        self._take(result[0])
        self.mailbox[-1] = 0.0
        return ONGOING

    def step(self, action: int) -> int:
        own = self.arrays[action].copy() if self.arrays else action + self.space.first_action
        try:
            observation, reward, terminated, truncated, _ = self.env.step(own)
        except ValueError as error:
            if "(expected 5, got 4)" not in str(error):  # here, or in one of its wrappers
                raise
            raise UserError(f"it must return {STEP_RESULT}, not the old four values") from None
        self._take(observation)
        self.mailbox[-1] = reward if isinstance(reward, float) else _number("reward", reward)
        if terminated is not False and _number("terminated", terminated or False):
            return TERMINAL
        if truncated is not False and _number("truncated", truncated or False):
            return TRUNCATED
        return ONGOING

    def _take(self, observation: Any) -> None:
        if getattr(observation, "shape", ()) != self.shape:
            try:
                observation = self.space.encoding.flat(observation, self.space.dims)
            except (ValueError, TypeError, LookupError):
                raise UserError(
                    f"the observation {observation!r:.80} does not fit "
                    f"{self.env.observation_space!s:.120}"
                ) from None
        self.observation[:] = observation

    def check(self, name: str) -> None:
        if self.fault:
            call, error = self.fault
            if isinstance(error, KeyboardInterrupt | bdb.BdbQuit):
                raise error
            if isinstance(error, UserError):
                raise UserError(f"{name}, in {call}(): {one_line(error)}")
            raise UserError(f"{name} raised {one_line(error)}, in {call}()") from error

    def close(self) -> None:
        if self._made is not None:
            self._made.close()
        self._made = None


class Tester(Driver):
    """Plays each round of tests on another env, which `renew` makes from the one that learns."""

    def __init__(self, learner: Driver, renew: Callable[[], Any], closes: bool) -> None:
        """`closes` is false for a copy, as closing it would release what the original needs."""
        super().__init__(None, learner.space, learner.is_users)
        self.learner, self.renew, self.closes = learner, renew, closes
        self.renews_for_each_test = False

    def reset(self, seed: int) -> int:
        if self.learner.has_moved or self.renews_for_each_test:
            self.close()
            self.env, self.learner.has_moved = self.renew(), False
            self._made = self.env if self.closes else None
            # Seeding a space that the class holds would disturb the learning episode under way.
            inner = self.env.unwrapped
            for name in "observation_space", "action_space":
                vars(inner).setdefault(name, copy.deepcopy(getattr(inner, name)))
        return super().reset(seed)


def _is_empty(info: Any) -> bool:
    return info is None or (isinstance(info, tuple | list | str) and not info)


def _number(name: str, value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or not hasattr(array.item(), "__float__"):
        raise UserError(f"{name} must be one number, not {value!r:.60}; return {STEP_RESULT}")
    return float(array.item())


@compiled
class Bridge(NamedTuple):
    """The env as the compiled loop sees it. It calls back into a `Driver` to reset and step."""

    call: Any
    mailbox: Array
    low: State
    high: State
    seen: Array  # how many observations, and how many of them beyond the bounds

    def reset(self, rng: Rng) -> State:
        self.call(RESET - rng.below(2**31))
        self.tally()
        return as_state(self.mailbox, self.low)

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, int]:
        ending = self.call(action)
        if ending != TERMINAL:  # a terminal state is often out of bounds, and has no value
            self.tally()
        return as_state(self.mailbox, self.low), self.mailbox[-1], ending

    def tally(self) -> None:
        beyond = False
        for i in range(len(self.low)):
            slack = SLACK * (self.high[i] - self.low[i])
            beyond |= not self.low[i] - slack <= self.mailbox[i] <= self.high[i] + slack
        self.seen[0] += 1
        self.seen[1] += beyond


def bridge_to(driver: Driver) -> Bridge:
    next(server := driver.serve())
    call: Any = Callback(server.send)
    call.driver = driver
    return Bridge(call, driver.mailbox, driver.space.low, driver.space.high, zeros(2, np.int64))
