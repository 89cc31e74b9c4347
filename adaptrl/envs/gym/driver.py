"""Playing a Gymnasium env from the compiled loop, through a C callback."""

import bdb
import copy
import ctypes
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.actions import actions_of
from adaptrl.core.arrays import Array, State, zeros
from adaptrl.core.env import ONGOING, TERMINAL, TRUNCATED, Space
from adaptrl.core.errors import UserError, one_line
from adaptrl.core.global_rngs import seed_globals
from adaptrl.core.jit import as_state, compiled, copy_into, kernel
from adaptrl.core.rng import Rng

# The callback takes one integer, the request: an action (see `post` in `core.actions`), or RECORD,
# or RESET minus the seed of a new episode.
RECORD, RESET = -1, -2
Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
STEP_RESULT = "(observation, reward, terminated, truncated, info)"
SLACK = 1e-6  # of an axis's length: float32 may round a bound outwards


class Driver:
    """Plays one instance of the env in Python, and checks its answers.

    `reset` and `step` serve the compiled loop, and leave their results in `mailbox`. An algorithm
    gets the env's own observations from `reset_env` and `step_env`.
    """

    def __init__(self, env: Any, space: Space, is_users: bool, keys: Sequence[str] = ()) -> None:
        self.env = env
        self.space = space
        self.is_users = is_users  # the env is a user's code
        self.keys = keys  # those of `info` to record
        self.info: Any = {}  # the latest
        self.recorded = zeros(len(keys))
        self.arrays = space.encoding.arrays()
        self.posted = zeros(space.actions if space.has_real_actions else 0)  # a real action
        self._real_action: Array | None = None  # a view of `posted`, in the env's shape
        if self.posted.size:
            self._real_action = self.posted.reshape(space.encoding.shape or ())
        self.mailbox = zeros(space.dims + 1)  # the observation, then the reward
        self.observation = self.mailbox[:-1]
        # An observation of this shape is copied as it is. Any other must be flattened.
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
                if request >= 0:
                    request = yield self.step(request)
                elif request == RECORD:
                    request = yield self.record()
                else:
                    request = yield self.reset(RESET - request)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.fault = "reset" if request <= RESET else "step", error
        while True:  # NaN makes the loop stop, and `check` then raises the fault
            self.mailbox[:] = math.nan
            yield ONGOING

    def reset_env(self, seed: int) -> tuple[Any, dict[str, Any]]:
        """Begin an episode. Returns the env's own observation, and its info."""
        self.has_moved = True
        if self.is_users:  # seeding takes time, and Gymnasium's envs use only `np_random`
            seed_globals(seed)
            self.env.unwrapped.observation_space.seed(seed + 1)
            self.env.unwrapped.action_space.seed(seed + 2)
        result = self.env.reset(seed=seed)
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not is_pair or not (isinstance(result[1], dict) or _is_empty(result[1])):
            raise UserError(f"it must return (observation, info), not {result!r:.60}")
        self.info = result[1] or {}
        return result[0], self.info

    def step_env(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one of the env's own actions. The reward and the flags come as Python's types."""
        self.has_moved = True
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
        except ValueError as error:
            if "(expected 5, got 4)" not in str(error):  # here, or in one of its wrappers
                raise
            raise UserError(f"it must return {STEP_RESULT}, not the old four values") from None
        if not isinstance(reward, float):
            reward = float(reward) if isinstance(reward, int) else _number("reward", reward)
        if terminated is not False:
            terminated = bool(_number("terminated", terminated or False))
        if truncated is not False:
            truncated = bool(_number("truncated", truncated or False))
        self.info = {} if info is None else info
        return observation, reward, terminated, truncated, self.info

    def reset(self, seed: int) -> int:
        """Begin an episode, and leave its first observation in the mailbox."""
        observation, _ = self.reset_env(seed)
        self._store(observation)
        self.mailbox[-1] = 0.0
        return ONGOING

    def step(self, action: int) -> int:
        """Take an action that the loop has posted, and return how the step ends."""
        if self._real_action is not None:
            env_action: Any = self._real_action.astype(self.space.encoding.dtype)
        elif self.arrays:
            env_action = self.arrays[action].copy()
        else:
            env_action = action + self.space.first_action
        observation, reward, terminated, truncated, _ = self.step_env(env_action)
        self.mailbox[-1] = reward
        self._store(observation)
        if terminated:
            return TERMINAL
        return TRUNCATED if truncated else ONGOING

    def record(self) -> int:
        """Fill `recorded` from the latest info. A key that it lacks gets NaN."""
        for column, key in enumerate(self.keys):
            value = self.info.get(key) if isinstance(self.info, Mapping) else None
            if value is not None and not _is_number(value):
                raise UserError(
                    f"info[{key!r}] must be one number or a flag for env.record, not {value!r:.60}"
                )
            self.recorded[column] = math.nan if value is None else np.asarray(value).item()
        return ONGOING

    def _store(self, observation: Any) -> None:
        """Write an observation into the mailbox, as flat numbers."""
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
        """Raise the error that could not pass through compiled code, if there was one."""
        if self.fault:
            raise self.blame(name, *self.fault) from self.fault[1]

    @staticmethod
    def blame(name: str, call: str, error: BaseException) -> BaseException:
        """Reword an error so that it names the env, and the `call` that raised it."""
        if isinstance(error, KeyboardInterrupt | bdb.BdbQuit):
            return error
        if isinstance(error, UserError):
            return UserError(f"{name}, in {call}(): {one_line(error)}")
        return UserError(f"{name} raised {one_line(error)}, in {call}()")

    def close(self) -> None:
        """Close the env that was made for this driver, unless that is done already."""
        if self._made is not None:
            self._made.close()
        self._made = None


class Tester(Driver):
    """Plays each round of tests on another env, which `renew` makes from the one that learns."""

    def __init__(self, learner: Driver, renew: Callable[[], Any], closes: bool) -> None:
        """`closes` is false for a copy, as closing it would release what the original needs."""
        super().__init__(None, learner.space, learner.is_users, learner.keys)
        self.learner = learner
        self.renew = renew
        self.closes = closes
        self.renews_for_each_test = False
        self._is_held = False

    def hold(self) -> None:
        """Take the learner's env as it is now, and from now on only when this is called again."""
        self._take_env()
        self._is_held = True

    def reset_env(self, seed: int) -> tuple[Any, dict[str, Any]]:
        if (self.learner.has_moved and not self._is_held) or self.renews_for_each_test:
            self._take_env()
        return super().reset_env(seed)

    def _take_env(self) -> None:
        self.close()
        self.env = self.renew()
        self.learner.has_moved = False
        self._made = self.env if self.closes else None
        # Seeding a space that the class holds would disturb the learning episode under way.
        inner = self.env.unwrapped
        for name in "observation_space", "action_space":
            vars(inner).setdefault(name, copy.deepcopy(getattr(inner, name)))


def _is_empty(info: Any) -> bool:
    return info is None or (isinstance(info, tuple | list | str) and not info)


def _is_number(value: Any) -> bool:
    array = np.asarray(value)
    return array.size == 1 and hasattr(array.item(), "__float__")


def _number(name: str, value: Any) -> float:
    if not _is_number(value):
        raise UserError(f"{name} must be one number, not {value!r:.60}; return {STEP_RESULT}")
    return float(np.asarray(value).item())


@kernel
def episode_seed(rng: Rng) -> int:
    """The seed for a Gymnasium env's `reset`, from the random numbers of that episode."""
    return rng.below(2**31)


@compiled
class BridgedEnv(NamedTuple):
    """The env as the compiled loop sees it. It calls back into a `Driver` to reset and step."""

    call: Any  # the C callback. Python finds the `Driver` as its attribute `driver`
    mailbox: Array
    low: State
    high: State
    seen: Array  # how many observations, and how many of them beyond the bounds
    recorded: Array
    actions: Any  # `Choices` or `Reals`
    posted: Array

    def reset(self, rng: Rng) -> State:
        self.call(RESET - episode_seed(rng))
        self.tally()
        return as_state(self.mailbox, self.low)

    def step(self, state: State, action: Any, rng: Rng) -> tuple[State, float, int]:
        ending = self.call(self.actions.post(action, self.posted))
        if ending != TERMINAL:  # a terminal state is often out of bounds, and has no value
            self.tally()
        return as_state(self.mailbox, self.low), self.mailbox[-1], ending

    def record(self, columns: Array) -> int:
        """Write the recorded values of `info` into the last columns. See `core.env.record`."""
        first = len(columns) - len(self.recorded)
        if len(self.recorded):
            self.call(RECORD)
            copy_into(columns[first:], self.recorded)
        return first

    def tally(self) -> None:
        """Count the observation in the mailbox, and whether it is beyond the bounds."""
        is_beyond = False
        for i in range(len(self.low)):
            slack = SLACK * (self.high[i] - self.low[i])
            is_beyond |= not self.low[i] - slack <= self.mailbox[i] <= self.high[i] + slack
        self.seen[0] += 1
        if is_beyond:
            self.seen[1] += 1


def bridged_env(driver: Driver) -> BridgedEnv:
    """The env through which the compiled loop plays a driver's Gymnasium env."""
    server = driver.serve()
    next(server)  # up to where it waits for the first request
    call: Any = Callback(server.send)
    call.driver = driver
    space = driver.space
    return BridgedEnv(
        call,
        driver.mailbox,
        space.low,
        space.high,
        zeros(2, np.int64),
        driver.recorded,
        actions_of(space),
        driver.posted,
    )
