"""Any Gymnasium env whose observations are numbers, and whose actions are discrete or a Box.

The compiled loop reaches it through a C callback, so agents run the same code as everywhere.
"""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import gymnasium
import numpy as np

from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.encoding import Encoding
from adaptrl.core.env import MAX_ACTIONS, EnvSettings, Space
from adaptrl.core.errors import CannotResumeError, UserError, one_line
from adaptrl.core.global_rngs import seeded
from adaptrl.core.scene import Scene
from adaptrl.core.schema import Bound, Range, Whole, read, spell
from adaptrl.core.text import warn_once
from adaptrl.envs import cart_pole_v1
from adaptrl.envs.gym import spaces, stock
from adaptrl.envs.gym.driver import Bridge, Driver, Tester, bridge_to

REVISION = 1

TIME_LIMIT = "max_episode_steps"
SEEN = "env:seen"  # in a snapshot
SHIPPED_BOUNDS = dict.fromkeys(
    ("CartPole-v0", "CartPole-v1"), (cart_pole_v1.LOW, cart_pole_v1.HIGH)
)
Choices = Annotated[int, Range(2, MAX_ACTIONS)]


class Outline(NamedTuple):
    """What adaptrl needs to know of a Gymnasium env, as plain data."""

    id: str  # with its version, and without a module
    axes: list[spaces.Axis]
    encoding: Encoding
    actions: int
    first_action: int
    counts: spaces.Counts  # for a Box of actions: the choices on each axis
    step_limit: int | None


class Settings(EnvSettings):
    id: str
    kwargs: dict[str, Any]
    low: tuple[Bound, ...] | None
    high: tuple[Bound, ...] | None
    actions: Choices | tuple[Choices, ...] | None = None
    revision: str | None = None
    categories: tuple[Whole, ...] | None = ()
    test_env: Literal["copy", "new"] = "copy"

    in_python: ClassVar[bool] = True
    is_users: ClassVar[bool] = False

    @property
    def spec(self) -> Any:
        with making(self.id):
            return stock.find_spec(self.id.rpartition(":")[2])

    def make(self, seed: int) -> Any:
        spec = self.spec
        # Its checker would refuse some of what the driver reads, and only warn of the rest.
        arguments = {"disable_env_checker": True} | _at_home(self.kwargs)
        with making(self.id), seeded(seed):
            return gymnasium.make(spec, **arguments)

    @functools.cached_property
    def outline(self) -> Outline:
        with contextlib.closing(self.make(0)) as env:
            return self.outline_of(env, self.spec.id)

    def outline_of(self, env: Any, versioned_id: str) -> Outline:
        observations, actions = env.observation_space, effective_actions(env)
        try:
            axes = spaces.axes(observations)
            encoding = spaces.encoding(observations, actions, self.actions)
        except UserError as error:
            raise UserError(f"env.id={self.id} {error}") from None
        if encoding.choices:
            is_box = isinstance(actions, gymnasium.spaces.Box)
            counts = (self.actions or spaces.default_counts(actions)) if is_box else None
            count, first = math.prod(map(len, encoding.choices)), 0
        else:
            counts, count, first = None, int(actions.n), int(actions.start)
        # The lowest counts, and `env.spec` would copy all of the env's arguments.
        limit = min((layer._max_episode_steps for layer in time_limits(env)), default=None)
        return Outline(versioned_id, axes, encoding, count, first, counts, limit)

    def replaced(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def resolved(self) -> Self:
        axes = self.outline.axes
        declared = [axis.low for axis in axes], [axis.high for axis in axes]
        default_low, default_high = SHIPPED_BOUNDS.get(self.outline.id, declared)
        low, high = np.array(self.low or default_low), np.array(self.high or default_high)
        for key, bound in ("low", low), ("high", high):
            if len(bound) != len(axes):
                raise UserError(
                    f"env.{key} has {len(bound)} numbers; "
                    f"give one for each of the {len(axes)} dimensions"
                )
        low[low < -spaces.HUGE], high[high > spaces.HUGE] = -math.inf, math.inf
        own = (i for i, axis in enumerate(axes) if axis.is_category)
        named = sorted({*(own if self.categories is None else self.categories)})
        if not all(i < len(axes) and math.isfinite(high[i] - low[i]) for i in named):
            raise UserError(
                f"env.categories={spell(named)} must be dimensions with finite bounds, "
                f"counted from 0 to {len(axes) - 1}"
            )
        low[named], high[named] = np.ceil(low[named]) - 0.5, np.floor(high[named]) + 0.5
        # A constant gets the middle of an interval, as a whole number does.
        room = np.where(low == high, np.maximum(0.5, np.abs(low) * 1e-6), 0)
        return self.replaced(
            id="".join([*self.id.rpartition(":")[:2], self.outline.id]),
            low=tuple((low - room).tolist()),
            high=tuple((high + room).tolist()),
            actions=self.outline.counts,
            categories=tuple(named),
        )

    def space(self) -> Space:
        low, high, outline = self.low or (), self.high or (), self.outline
        return Space(
            low,
            high,
            outline.actions,
            outline.first_action,
            outline.encoding,
            self.categories or (),
        )

    def scenery(self) -> Scene:
        names = [axis.name for axis in self.outline.axes]
        return dataclasses.replace(self.space().plain_scene(), axis_names=names)

    def aliases(self) -> tuple[str, ...]:
        return self.id, self.outline.id

    def has_own_bounds(self) -> bool:
        own = zip(self.outline.axes, self.low or (), self.high or (), strict=True)
        return all(a.low == a.high or (a.low, a.high) == (low, high) for a, low, high in own)

    def step_limit(self) -> int | None:
        return self.outline.step_limit

    def allowing(self, steps: int) -> Self:
        if steps <= (limit := self.step_limit() or steps):
            return self
        longer = self.replaced(kwargs=self.kwargs | {TIME_LIMIT: steps})
        if (longer.step_limit() or steps) < steps:
            raise UserError(
                f"env.id={self.id} wraps itself in a TimeLimit of {longer.step_limit()} steps; "
                f"raise that, or lower protocol.max_steps and max_test_steps from {steps}"
            )
        if TIME_LIMIT in self.kwargs:
            warn_once(f"the protocol's cap of {steps} replaces env.kwargs.{TIME_LIMIT}={limit}")
        return longer

    def build(self) -> Bridge:
        return self.build_for(0)

    def build_for(self, seed: int) -> Bridge:
        return bridge_to(Driver(self.make(seed), self.space(), self.is_users))

    def build_both(self, seed: int) -> tuple[Bridge, Bridge]:
        learning = self.build_for(seed)
        learner = learning.call.driver
        if self.test_env == "new":
            return learning, bridge_to(Tester(learner, lambda: self.make(seed), closes=True))
        return learning, self.copy_for_tests(learner, seed)

    def copy_for_tests(self, learner: Driver, seed: int) -> Bridge:
        """Learning does not change the task of one of Gymnasium's envs, so a second one serves."""
        return self.build_for(seed)

    def findings(self, envs: tuple[Any, Any]) -> dict[str, Any]:
        seen, beyond = envs[0].seen
        return {"beyond_bounds": float(beyond / max(seen, 1))}

    @property
    def why_not_resumable(self) -> str:
        if self.spec.entry_point.startswith(stock.KEEP_NOTHING):
            return ""
        return f"env.id={self.id} keeps a simulator from one episode to the next"

    def state(self, envs: tuple[Any, Any], is_last: bool) -> Arrays:
        """Each episode is seeded, so only the tally of observations counts."""
        return {SEEN: envs[0].seen}

    def load_state(self, envs: tuple[Any, Any], arrays: Mapping[str, Array]) -> None:
        if SEEN not in arrays:
            raise CannotResumeError(f"the state of env.id={self.id} could not be saved")
        envs[0].seen[:] = arrays[SEEN]

    def check_health(self, env: Any) -> None:
        env.call.driver.check(f"env.id={self.id}")

    def close(self, env: Any) -> None:
        env.call.driver.close()


def described(env: Any, given: Mapping[str, Any]) -> Settings:
    """Settings for the spaces and the id of an env that a user has made. They make no other."""
    name = env.spec.id if env.spec else type(env.unwrapped).__name__
    is_as_made = env.observation_space == env.unwrapped.observation_space

    class Described(Settings):
        @functools.cached_property
        def outline(self) -> Outline:
            return self.outline_of(env, name if is_as_made else "Wrapped")

        def aliases(self) -> tuple[str, ...]:
            return (name,)

        def allowing(self, steps: int) -> Self:
            return self

    return read(Described, {"id": name, "kwargs": {}, **given}, "env.").resolved()


@contextlib.contextmanager
def making(env_id: str) -> Iterator[None]:
    """Report any error in the block as a failure to make this env."""
    try:
        yield
    except Exception as error:
        raise UserError(
            f"cannot make env.id={env_id} ({one_line(error)[:300]}); check env.id and env.kwargs"
        ) from error


def layers(env: Any) -> Iterator[Any]:
    """Each layer of an env, from its outermost wrapper inwards."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)


def effective_actions(env: Any) -> Any:
    """An env's action space. `ClipAction` declares no bounds, so it gives those that it clips to.

    They hold only if no wrapper above it changes actions. `RescaleAction` changes no unbounded one.
    """
    actions, wrappers = env.action_space, gymnasium.wrappers
    if not isinstance(actions, gymnasium.spaces.Box) or actions.is_bounded():
        return actions
    for layer in layers(env):
        if not isinstance(layer, gymnasium.Wrapper) or layer.action_space != actions:
            break
        if isinstance(layer, wrappers.ClipAction):
            return effective_actions(layer.env)
        keeps_actions = isinstance(layer, wrappers.RescaleAction | wrappers.StickyAction)
        if isinstance(layer, gymnasium.ActionWrapper) and not keeps_actions:
            break
    return actions


def time_limits(env: Any) -> list[Any]:
    return [layer for layer in layers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]


def _at_home(value: Any) -> Any:
    """Expand the ~ in `env.kwargs.data=~/x.csv`, which neither the shell nor `open` does."""
    if isinstance(value, dict):
        return {key: _at_home(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_at_home(item) for item in value]
    is_path = isinstance(value, str) and value.startswith("~/")
    return path if is_path and os.path.lexists(path := os.path.expanduser(value)) else value  # noqa: PTH111
