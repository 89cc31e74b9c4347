"""Any Gymnasium env whose observations are numbers, and whose actions are Discrete or a Box.

The compiled loop reaches it through a C callback, so agents run the same code as everywhere.
"""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

import gymnasium
import numpy as np

from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.env import MAX_ACTIONS, EnvSettings, OutsideCode, Space
from adaptrl.core.errors import CannotResumeError, UserError, one_line
from adaptrl.core.global_rngs import entropy_from, globals_kept, seed_globals
from adaptrl.core.opened_files import Watch
from adaptrl.core.scene import Scene
from adaptrl.core.schema import Bound, Range, Whole, read, spell
from adaptrl.core.text import warn_once
from adaptrl.envs import cart_pole_v1
from adaptrl.envs.gym import carrying, identity, registry, spaces
from adaptrl.envs.gym.driver import Bridge, Driver, bridge_to
from adaptrl.envs.gym.follower import Follower
from adaptrl.envs.gym.outside import Outside, wrappers

REVISION = 1

TIME_LIMIT = "max_episode_steps"
SEEN = "env:seen"  # in a snapshot
SHIPPED_BOUNDS = dict.fromkeys(
    ("CartPole-v0", "CartPole-v1"), (cart_pole_v1.LOW, cart_pole_v1.HIGH)
)
Choices = Annotated[int, Range(2, MAX_ACTIONS)]


class Settings(EnvSettings):
    id: str
    kwargs: dict[str, Any]
    low: tuple[Bound, ...] | None
    high: tuple[Bound, ...] | None
    actions: Choices | tuple[Choices, ...] | None = None
    revision: str | None = None
    categories: tuple[Whole, ...] | None = ()

    in_python: ClassVar[bool] = True

    @contextlib.contextmanager
    def _making(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise UserError(
                f"cannot make env.id={self.id} ({one_line(error)[:300]}); "
                "check env.id and env.kwargs"
            ) from error

    @functools.cached_property
    def spec(self) -> Any:
        with self._making():
            return registry.find_spec(self.id)

    def make(self, seed: int = 0) -> Any:
        seed_globals(seed)
        with self._making(), entropy_from(seed):
            # Its checker would refuse some of what the driver reads, and only warn of the rest.
            return gymnasium.make(
                self.spec, **{"disable_env_checker": True} | _at_home(self.kwargs)
            )

    @functools.cached_property
    def sample(self) -> Any:
        """A closed instance, to ask about its spaces."""
        if not (is_stock := registry.is_stock(self.spec)):
            self._watch.renew()
        watching = contextlib.nullcontext() if is_stock else self._watch.on()
        with globals_kept(), watching, contextlib.closing(self.make()) as env:
            return env

    @functools.cached_property
    def _watch(self) -> Watch:
        package = self.id.rpartition(":")[0].partition(".")[0]
        arguments = {key: value for key, value in self.kwargs.items() if key != TIME_LIMIT}
        return Watch(package or self.spec.id, spell([id(self.spec), arguments]))

    @functools.cached_property
    def _shape(self) -> tuple[list[spaces.Axis], Any]:
        observations, actions = self.sample.observation_space, self.sample.action_space
        try:
            return spaces.axes(observations), spaces.encoding(observations, actions, self.actions)
        except UserError as error:
            raise UserError(f"env.id={self.id} {error}") from None

    def resolved(self) -> Self:
        axes = self._shape[0]
        declared = [axis.low for axis in axes], [axis.high for axis in axes]
        default_low, default_high = SHIPPED_BOUNDS.get(self.spec.id, declared)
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
        counts = self.actions
        if self._shape[1].choices and not counts:
            counts = spaces.default_counts(self.sample.action_space)
        versioned = "".join([*self.id.rpartition(":")[:2], self.spec.id])
        return dataclasses.replace(
            self,
            id=versioned,
            low=tuple((low - room).tolist()),
            high=tuple((high + room).tolist()),
            actions=counts,
            categories=tuple(named),
        )

    def space(self) -> Space:
        actions, encoding = self.sample.action_space, self._shape[1]
        if encoding.choices:
            count, first = math.prod(map(len, encoding.choices)), 0
        else:
            count, first = int(actions.n), int(actions.start)
        return Space(self.low or (), self.high or (), count, first, encoding, self.categories or ())

    def scenery(self) -> Scene:
        names = [axis.name for axis in self._shape[0]]
        return dataclasses.replace(self.space().plain_scene(), axis_names=names)

    def aliases(self) -> tuple[str, ...]:
        return self.id, self.spec.id

    def has_own_bounds(self) -> bool:
        own = zip(self._shape[0], self.low or (), self.high or (), strict=True)
        return all(a.low == a.high or (a.low, a.high) == (low, high) for a, low, high in own)

    def step_limit(self) -> int | None:
        # The lowest counts, and `spec` would copy all of the env's arguments.
        limits = (w for w in wrappers(self.sample) if isinstance(w, gymnasium.wrappers.TimeLimit))
        return min((limit._max_episode_steps for limit in limits), default=None)

    def allowing(self, steps: int) -> Self:
        if steps <= (limit := self.step_limit() or steps):
            return self
        longer = dataclasses.replace(self, kwargs=self.kwargs | {TIME_LIMIT: steps})
        if (longer.step_limit() or steps) < steps:
            raise UserError(
                f"env.id={self.id} wraps itself in a TimeLimit of {longer.step_limit()} steps; "
                f"raise that, or lower protocol.max_steps and max_test_steps from {steps}"
            )
        if TIME_LIMIT in self.kwargs:
            warn_once(f"the protocol's cap of {steps} replaces env.kwargs.{TIME_LIMIT}={limit}")
        return longer

    def outside(self) -> OutsideCode | None:
        return None if registry.is_stock(self.spec) else self._identity[0]

    @functools.cached_property
    def _identity(self) -> tuple[OutsideCode, bool]:
        """A user's env as the hash sees it, and whether it answers one seed in one way."""
        recipe, answers = identity.Recipe(self.spec, self.sample), []
        with globals_kept(), recipe.finding_logs():
            arguments = self.spec.kwargs | _at_home(self.kwargs)
            files = self._watch.rehearse(lambda: answers.append(self._probe()), arguments)
        vars(self)["answers"], is_repeatable = answers[0], answers[0] == answers[1]
        if not is_repeatable:
            warn_once(
                f"env.id={self.id} answers the same seed in different ways, so its runs cannot be "
                "repeated; draw from self.np_random, and call super().reset(seed=seed)"
            )
        source, digest = recipe.source_and_digest()
        inner = getattr(self.sample.unwrapped, "adaptrl_identity", "")
        details = "\n".join([digest, answers[0] * is_repeatable, inner])
        return OutsideCode(source, details, self._watch, files), is_repeatable

    def _outside(self, env: Any) -> Outside:
        return Outside(env, registry.portable(self.spec).entry_point)

    def _probe(self) -> str:
        with contextlib.closing(self.make()) as env:
            driver = Driver(env, self.space(), is_stock=False)
            put_back = self._outside(env).note_numbers()
            answers = identity.probe(driver)
            put_back()
        driver.check(f"env.id={self.id}")
        return answers

    @functools.cached_property
    def answers(self) -> str:
        with globals_kept():
            return self._probe()

    def __getstate__(self) -> dict[str, Any]:
        """The env as a worker process needs it, which has none of the user's registrations."""
        own = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if not registry.is_stock(self.spec):
            own |= {"_watch": self._watch, "_identity": self._identity}
        spec, others = registry.portable(self.spec), registry.users_specs()
        return own | {"spec": spec, "_others": others, "_answers": self.answers}

    def __setstate__(self, state: dict[str, Any]) -> None:
        registry.register_again(state.pop("_others"))
        expected = state.pop("_answers")
        vars(self).update(state)
        with self._watch.on() if "_watch" in state else contextlib.nullcontext():
            is_alike = self.answers == expected
        if not is_alike:
            raise UserError("a copy of it gives other answers")

    def build(self) -> Bridge:
        return self.build_for(0)

    def build_for(self, seed: int) -> Bridge:
        driver = Driver(self.make(seed), self.space(), registry.is_stock(self.spec))
        if not driver.is_stock:
            driver.put_back = self._outside(driver.env).note_numbers()
        return bridge_to(driver)

    def build_both(self, seed: int) -> tuple[Bridge, Bridge]:
        learning, tests = self.build_for(seed), self.build_for(seed)
        if not registry.is_stock(self.spec):  # Gymnasium's own keep nothing between episodes
            learner, tester = learning.call.driver, tests.call.driver
            outside, is_repeatable = self._outside(learner.env), self._identity[1]
            learner.follower = Follower(learner, tester, outside, is_repeatable)
        return learning, tests

    def findings(self, envs: tuple[Any, Any], seed: int) -> dict[str, Any]:
        """The share of observations beyond the bounds, and whether learning changed the env."""
        seen, beyond = envs[0].seen
        found = {"beyond_bounds": float(beyond / max(seen, 1))}
        if follower := envs[0].call.driver.follower:
            with self._watch.on(), contextlib.closing(self.make(seed)) as new:
                if follower.differs_from(Driver(new, self.space(), is_stock=False)):
                    found["env_changed"] = True
        return found

    @property
    def can_resume(self) -> bool:
        return registry.is_stock(self.spec) or self._identity[1]

    def state(self, envs: tuple[Any, Any], seed: int) -> Arrays:
        """Each episode is seeded, so only what the env carries over counts, and the tally."""
        try:
            with globals_kept():
                return self._carried(envs[0].call.driver, seed) | {SEEN: envs[0].seen}
        except CannotResumeError as error:
            raise CannotResumeError(f"env.id={self.id} {error}") from None
        except Exception as error:  # copies of a user's env may fail in any way
            raise CannotResumeError(
                f"a copy of env.id={self.id} raised {one_line(error)}"
            ) from None

    def _carried(self, driver: Driver, seed: int) -> Arrays:
        def new() -> Driver:
            return Driver(self.make(seed), self.space(), driver.is_stock)

        if not (follower := driver.follower):  # Gymnasium's own, whose simulators allow no copy
            with contextlib.closing((fresh := new()).env):
                if not fresh.repeats(driver.latest):
                    raise CannotResumeError("keeps something from one episode to the next")
            return {}
        if not self.can_resume:
            raise CannotResumeError("answers the same seed in different ways")
        if follower.has_changed_shared():
            raise CannotResumeError("changes a global or its class, which cannot be saved")
        if self._watch.opened.has_read_own_output():
            raise CannotResumeError("reads a file that it writes")
        return carrying.carried(driver.env, follower.outside, new)

    def load_state(self, envs: tuple[Any, Any], arrays: Mapping[str, Array]) -> None:
        if SEEN not in arrays:
            raise CannotResumeError(f"the state of env.id={self.id} could not be saved")
        envs[0].seen[:], driver = arrays[SEEN], envs[0].call.driver
        if driver.follower:
            carrying.load(driver.env, dict(arrays))
            driver.follower.has_learned = True

    def check_health(self, env: Any) -> None:
        env.call.driver.check(f"env.id={self.id}")

    def close(self, env: Any) -> None:
        if follower := env.call.driver.follower:
            follower.detach()
        env.call.driver.put_back()
        env.call.driver.env.close()


def described(env: Any, given: Mapping[str, Any]) -> Settings:
    """Settings for the spaces and the id of an env that a user has made. They make no other."""
    name = env.spec.id if env.spec else type(env.unwrapped).__name__
    is_as_made = env.observation_space == env.unwrapped.observation_space

    class Described(Settings):
        sample, spec = env, gymnasium.envs.registration.EnvSpec(name if is_as_made else "Wrapped")

        def aliases(self) -> tuple[str, ...]:
            return (name,)

        def outside(self) -> None:
            return None

        def allowing(self, steps: int) -> Self:
            return self

    return read(Described, {"id": name, "kwargs": {}, **given}, "env.").resolved()


def _at_home(value: Any) -> Any:
    """Expand the ~ in `env.kwargs.data=~/x.csv`, which neither the shell nor `open` does."""
    if isinstance(value, dict):
        return {key: _at_home(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_at_home(item) for item in value]
    is_path = isinstance(value, str) and value.startswith("~/")
    return path if is_path and os.path.lexists(path := os.path.expanduser(value)) else value  # noqa: PTH111
