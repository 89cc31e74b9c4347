"""Any Gymnasium env.

An algorithm plays it as it is. Other agents need observations that are numbers, and actions that
are discrete or a Box. The compiled loop reaches it through a C callback, so those agents run the
same code as everywhere.
"""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import gymnasium
import numpy as np

from adaptrl.core.agent import check_column_name
from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.encoding import REAL
from adaptrl.core.env import MAX_ACTIONS, NO_SPACE, EnvSettings, GymSpaces, Space
from adaptrl.core.errors import CannotResumeError, UserError, one_line
from adaptrl.core.global_rngs import seeded
from adaptrl.core.scene import Scene
from adaptrl.core.schema import Bound, Range, Whole, read, spell
from adaptrl.core.text import warn_once
from adaptrl.envs import cart_pole_v1
from adaptrl.envs.gym import spaces, stock
from adaptrl.envs.gym.driver import BridgedEnv, Driver, Tester, bridged_env
from adaptrl.envs.gym.outline import Outline, outline_of
from adaptrl.envs.gym.wrappers import (
    STATISTICS,
    freeze_statistics,
    read_wrappers,
    statistics,
    with_statistics,
)

REVISION = 1

TIME_LIMIT = "max_episode_steps"
VIEW = ("low", "high", "actions", "categories")  # the settings by which our agents see an env
SEEN = "env:seen"  # the key of `BridgedEnv.seen` in a snapshot
# Our own default bounds, for envs that declare useless ones.
SHIPPED_BOUNDS = dict.fromkeys(
    ("CartPole-v0", "CartPole-v1"), (cart_pole_v1.LOW, cart_pole_v1.HIGH)
)
ChoiceCount = Annotated[int, Range(2, MAX_ACTIONS)]


class Settings(EnvSettings):
    """The settings of a Gymnasium env. `conf/env/gymnasium.yaml` explains each."""

    id: str
    kwargs: dict[str, Any]
    low: tuple[Bound, ...] | None
    high: tuple[Bound, ...] | None
    actions: ChoiceCount | tuple[ChoiceCount, ...] | Literal["real"] | None = None
    revision: str | None = None
    categories: tuple[Whole, ...] | None = ()
    test_env: Literal["copy", "new"] = "copy"
    wrappers: tuple[object, ...] = ()
    record: tuple[str, ...] = ()

    in_python: ClassVar[bool] = True
    is_users: ClassVar[bool] = False  # the env is a user's code; see `user.gym_env`

    def __post_init__(self) -> None:
        for key in self.record:
            check_column_name(key, "in env.record, the column")

    @property
    def recorded_keys(self) -> tuple[str, ...]:
        return self.record

    @property
    def why_only_algorithms(self) -> str:
        return self.outline.why_no_space

    @property
    def has_statistics(self) -> bool:
        """Whether one of Gymnasium's wrappers learns from the env, as NormalizeObservation does."""
        wrappers = read_wrappers(self.wrappers)
        return any(wrapper.is_stock and wrapper.name in STATISTICS for wrapper in wrappers)

    @property
    def spec(self) -> Any:
        """The env's entry in Gymnasium's registry."""
        with making(self.id):
            return stock.find_spec(self.id.rpartition(":")[2])

    def make(self, seed: int) -> Any:
        """Make the Gymnasium env with its wrappers, while the global generators follow `seed`."""
        spec = self.spec
        # Its checker would refuse some of what the driver reads, and only warn of the rest.
        arguments = {"disable_env_checker": True} | _with_home_expanded(self.kwargs)
        with seeded(seed):
            with making(self.id):
                env = gymnasium.make(spec, **arguments)
            for wrapper in read_wrappers(_with_home_expanded(list(self.wrappers))):
                env = wrapper.around(env)
        return env

    @functools.cached_property
    def outline(self) -> Outline:
        """The env's spaces and time limit, read from an instance that is made for that."""
        with contextlib.closing(self.make(0)) as env:
            return outline_of(env, self.id, self.spec.id, self.actions)

    def replaced(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return dataclasses.replace(self, **changes)

    def preferring_real_actions(self) -> Self:
        if self.actions is None and self.outline.may_act_real:
            return self.replaced(actions=REAL)
        return self

    def resolved(self) -> Self:
        """Write out the id's version, the wrappers' entries, and the settings of `VIEW`."""
        module, colon, _ = self.id.rpartition(":")
        written_out = self.replaced(
            id=module + colon + self.outline.id,
            wrappers=tuple(wrapper.as_entry() for wrapper in read_wrappers(self.wrappers)),
            record=tuple(sorted(set(self.record))),
        )
        return written_out if self.outline.why_no_space else written_out.replaced(**self._view())

    def _view(self) -> dict[str, Any]:
        """The settings by which our agents see the env, with every gap filled."""
        axes = self.outline.axes
        default_low, default_high = [axis.low for axis in axes], [axis.high for axis in axes]
        if self.outline.keeps_observations and self.outline.id in SHIPPED_BOUNDS:
            default_low, default_high = map(list, SHIPPED_BOUNDS[self.outline.id])
        low, high = np.array(self.low or default_low), np.array(self.high or default_high)
        for key, bound in ("low", low), ("high", high):
            if len(bound) != len(axes):
                raise UserError(
                    f"env.{key} has {len(bound)} numbers; "
                    f"give one for each of the {len(axes)} dimensions"
                )
        low[low < -spaces.HUGE] = -math.inf
        high[high > spaces.HUGE] = math.inf
        if self.categories is None:
            categories = [i for i, axis in enumerate(axes) if axis.is_category]
        else:
            categories = sorted(set(self.categories))
        if not all(i < len(axes) and math.isfinite(high[i] - low[i]) for i in categories):
            raise UserError(
                f"env.categories={spell(categories)} must be dimensions with finite bounds, "
                f"counted from 0 to {len(axes) - 1}"
            )
        low[categories] = np.ceil(low[categories]) - 0.5
        high[categories] = np.floor(high[categories]) + 0.5
        # A constant gets the middle of an interval, as a whole number does.
        room = np.where(low == high, np.maximum(0.5, np.abs(low) * 1e-6), 0)
        return {
            "low": tuple((low - room).tolist()),
            "high": tuple((high + room).tolist()),
            "actions": self.outline.counts,
            "categories": tuple(categories),
        }

    def gym_spaces(self) -> GymSpaces | None:
        return self.outline.gym_spaces

    def space(self) -> Space:
        if self.outline.why_no_space:
            return NO_SPACE
        return Space(
            self.low or (),
            self.high or (),
            self.outline.actions,
            self.outline.first_action,
            self.outline.encoding,
            self.categories or (),
        )

    def scenery(self) -> Scene:
        names = [axis.name for axis in self.outline.axes]
        return dataclasses.replace(self.space().plain_scene(), axis_names=names)

    def aliases(self) -> tuple[str, ...]:
        return self.id, self.outline.id

    def has_declared_bounds(self) -> bool:
        bounds = zip(self.low or (), self.high or (), strict=True)
        return all(
            axis.low == axis.high or (axis.low, axis.high) == axis_bounds
            for axis, axis_bounds in zip(self.outline.axes, bounds, strict=True)
        )

    def cuts_actions(self) -> bool:
        return self.actions not in (None, REAL)

    def step_limit(self) -> int | None:
        return self.outline.step_limit

    def with_step_limit_at_least(self, steps: int) -> Self:
        limit = self.step_limit()
        if not limit or steps <= limit:
            return self
        longer = self.replaced(kwargs=self.kwargs | {TIME_LIMIT: steps})
        if (longer.step_limit() or steps) < steps:
            raise UserError(
                f"env.id={self.id} is wrapped in a TimeLimit of {longer.step_limit()} steps; "
                f"raise that, or lower protocol.max_steps and max_test_steps from {steps}"
            )
        if TIME_LIMIT in self.kwargs:
            warn_once(f"the protocol's cap of {steps} replaces env.kwargs.{TIME_LIMIT}={limit}")
        return longer

    def build(self) -> BridgedEnv:
        return self.build_for(0)

    def build_for(self, seed: int) -> BridgedEnv:
        return bridged_env(Driver(self.make(seed), self.space(), self.is_users, self.record))

    def build_both(self, seed: int) -> tuple[BridgedEnv, BridgedEnv]:
        learning = self.build_for(seed)
        learner = learning.call.driver
        if self.test_env == "new":
            return learning, self._new_for_each_round(learner, seed)
        return learning, self.copy_for_tests(learner, seed)

    def _new_for_each_round(self, learner: Driver, seed: int) -> BridgedEnv:
        """An env for tests that is made anew for each round, with the learner's statistics."""

        def renew() -> Any:
            env = self.make(seed)
            if self.has_statistics:
                freeze_statistics(with_statistics(env, statistics(learner.env)))
            return env

        return bridged_env(Tester(learner, renew, closes=True))

    def copy_for_tests(self, learner: Driver, seed: int) -> BridgedEnv:
        """The env for tests under `test_env=copy`.

        Learning does not change the task of one of Gymnasium's own envs, so a second one serves.
        """
        if self.has_statistics:
            return self._new_for_each_round(learner, seed)
        return self.build_for(seed)

    def findings(self, envs: tuple[Any, Any]) -> dict[str, Any]:
        seen, beyond = envs[0].seen
        return {"beyond_bounds": float(beyond / max(seen, 1))}

    @property
    def why_not_resumable(self) -> str:
        if self.spec.entry_point.startswith(stock.KEEP_NOTHING):
            return ""
        return f"env.id={self.id} may keep a simulator from one episode to the next"

    def state(self, envs: tuple[Any, Any], is_last: bool) -> Arrays:
        """Each episode is seeded, so only the tally of observations and any statistics count."""
        return {SEEN: envs[0].seen} | self.statistics(envs)

    def load_state(self, envs: tuple[Any, Any], arrays: Mapping[str, Array]) -> None:
        if SEEN not in arrays:
            raise CannotResumeError(f"the state of env.id={self.id} could not be saved")
        envs[0].seen[:] = arrays[SEEN]
        self.load_statistics(envs, arrays)

    def statistics(self, envs: tuple[Any, Any]) -> Arrays:
        return statistics(envs[0].call.driver.env) if self.has_statistics else {}

    def load_statistics(self, envs: tuple[Any, Any], arrays: Mapping[str, Array]) -> None:
        with_statistics(envs[0].call.driver.env, arrays)

    def check_health(self, env: Any) -> None:
        env.call.driver.check(f"env.id={self.id}")

    def latest_info(self, env: Any) -> dict[str, Any]:
        info: dict[str, Any] = env.call.driver.info
        return info

    def close(self, env: Any) -> None:
        env.call.driver.close()


def described(env: Any, overrides: Mapping[str, Any]) -> Settings:
    """Settings for the spaces and the id of an env that a user has made. They make no env."""
    name = env.spec.id if env.spec else type(env.unwrapped).__name__

    class Described(Settings):
        @functools.cached_property
        def outline(self) -> Outline:
            return outline_of(env, name, name, self.actions)

        def aliases(self) -> tuple[str, ...]:
            return (name,)

        def with_step_limit_at_least(self, steps: int) -> Self:
            return self

    return read(Described, {"id": name, "kwargs": {}, **overrides}, "env.")


@contextlib.contextmanager
def making(env_id: str) -> Iterator[None]:
    """Report any error in the block as a failure to make this env."""
    try:
        yield
    except Exception as error:
        raise UserError(
            f"cannot make env.id={env_id} ({one_line(error)[:300]}); check env.id and env.kwargs"
        ) from error


def _with_home_expanded(value: Any) -> Any:
    """Expand the ~ in `env.kwargs.data=~/x.csv`, which neither the shell nor `open` does."""
    if isinstance(value, dict):
        return {key: _with_home_expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_home_expanded(item) for item in value]
    if isinstance(value, str) and value.startswith("~/"):
        path = os.path.expanduser(value)  # noqa: PTH111 (pathlib would drop a trailing slash)
        if os.path.lexists(path):
            return path
    return value
