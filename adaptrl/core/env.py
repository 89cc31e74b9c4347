"""What an env must provide."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import gymnasium
import numpy as np
from numba import extending

from adaptrl.core.arrays import Array, Cell, State
from adaptrl.core.encoding import Encoding
from adaptrl.core.errors import UserError
from adaptrl.core.jit import INLINE_ONLY, compiled, is_built_in, jit_options, put
from adaptrl.core.metric import Optimum
from adaptrl.core.rng import Rng
from adaptrl.core.scene import Scene, Shape
from adaptrl.core.schema import Schema

MAX_DIMS = 512
MAX_ACTIONS = 1000

# How a step ends. False and True serve for the first two.
ONGOING, TERMINAL, TRUNCATED = 0, 1, 2

GymSpaces = tuple[gymnasium.Space[Any], gymnasium.Space[Any]]  # of observations and of actions


class Env(Protocol):
    """The dynamics, as a `@compiled` NamedTuple. States are in the env's own units."""

    def reset(self, rng: Rng) -> State:
        """A start state."""

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, int]:
        """The next state, the reward, and whether that state is terminal."""


def record(env: Any, columns: Array) -> int:
    """Let an env write what `env.record` names into the last of an episode's own columns.

    Returns the number of columns before those, which are the agent's.
    """
    return int(env.record(columns)) if _records(type(env)) else len(columns)


def _records(env_class: type) -> bool:
    return "recorded" in getattr(env_class, "_fields", ()) and is_built_in(env_class)


@extending.overload(record, jit_options=jit_options(record) | INLINE_ONLY, strict=False)  # type: ignore[untyped-decorator]
def _record(env: Any, columns: Any) -> Any:
    """The compiled `record`. It is resolved by type, so other envs pay nothing."""
    if _records(env.instance_class):
        return lambda env, columns: env.record(columns)
    return lambda env, columns: len(columns)


@compiled
class Scale(NamedTuple):
    """Maps an env's states to the unit cube, which is all that agents see."""

    low: State
    factor: State

    def apply(self, state: State) -> State:
        """The scaled state; beyond the bounds, the nearest one within them."""
        scaled = self.low
        for i in range(len(scaled)):
            x = (state[i] - self.low[i]) * self.factor[i]
            scaled = put(scaled, i, min(x, 1.0) if x > 0.0 else 0.0)
        return scaled


@compiled
class Unscaled(NamedTuple):
    """The `Scale` of a space without bounds, whose agent finds one from the states it meets."""

    low: State

    def apply(self, state: State) -> State:
        return state


@dataclass(frozen=True)
class Space:
    """The bounds of the states, which may be infinite, and the number of actions.

    If actions are real numbers, `actions` counts their axes.
    An axis among the `categories` has whole numbers that are mere names. Its bounds lie half a unit
    beyond the first and the last of them. An env that only algorithms can play has `NO_SPACE`.
    """

    low: State
    high: State
    actions: int
    first_action: int = 0  # what the env itself calls action 0
    encoding: Encoding = field(default=Encoding(), hash=False)
    categories: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        is_within_limits = 1 <= self.dims <= MAX_DIMS and 1 <= self.actions <= MAX_ACTIONS
        if not is_within_limits and (self.dims, self.actions) != (0, 0):
            raise UserError(
                f"the env has {self.dims} dimensions and {self.actions} actions; "
                f"the limits are 1 to {MAX_DIMS} and 1 to {MAX_ACTIONS}"
            )
        if len(self.high) != self.dims or not all(
            low < high for low, high in zip(self.low, self.high, strict=True)
        ):
            raise UserError(
                f"the env's bounds are low={list(self.low)}, high={list(self.high)}; "
                "each dimension needs a low below its high"
            )
        for axis in self.categories:
            if not (0 <= axis < self.dims and self.low[axis] % 1 == self.high[axis] % 1 == 0.5):
                raise UserError(
                    f"the env's categories name dimension {axis}, counted from 0, which needs "
                    "bounds half a unit beyond its first and last value, such as -0.5 and 3.5"
                )

    @property
    def dims(self) -> int:
        return len(self.low)

    @property
    def has_real_actions(self) -> bool:
        return self.encoding.bounds is not None

    @property
    def widths(self) -> Array:
        """For each axis, the length in the env's units of one unit of what agents see."""
        return np.subtract(self.high, self.low)

    @property
    def unbounded(self) -> list[bool]:
        return [math.isinf(high - low) for low, high in zip(self.low, self.high, strict=True)]

    @property
    def counts(self) -> Cell:
        """For each axis, how many categories it has, or 0 if it is a line."""
        return tuple(round(n) if i in self.categories else 0 for i, n in enumerate(self.widths))

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shape of each part of an observation. One that is not nested has one part."""
        return [tuple(shape) for shape in self.encoding.part_shapes or self._usual_shapes()]

    def _usual_shapes(self) -> list[list[int]]:
        """A single category has no axis, and any other part has one."""
        shapes, axis = [], 0
        for _, size in self.encoding.parts or [([], self.dims)]:
            shapes.append([] if size == 1 and axis in self.categories else [size])
            axis += size
        return shapes

    def around(self, states: Array) -> "Space":
        """This space with each infinite bound drawn in, to just beyond some states."""
        room = np.where(np.ptp(states, axis=0) > 0, np.ptp(states, axis=0) / 10, 1.0)
        low = np.where(np.isinf(self.low), states.min(axis=0) - room, self.low)
        high = np.where(np.isinf(self.high), states.max(axis=0) + room, self.high)
        return replace(self, low=tuple(low.tolist()), high=tuple(high.tolist()))

    def as_data(self) -> dict[str, Any]:
        """This space as files store it."""
        encoding = {key: value for key, value in asdict(self.encoding).items() if value is not None}
        if self.encoding.part_shapes == self._usual_shapes():
            del encoding["part_shapes"]
        return {
            "low": [float(x) for x in self.low],
            "high": [float(x) for x in self.high],
            "actions": int(self.actions),
            "first_action": int(self.first_action),
            **({"forms": encoding} if encoding else {}),
            **({"categories": [*map(int, self.categories)]} if self.categories else {}),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        low, high = (tuple(map(float, data[bound])) for bound in ("low", "high"))
        encoding = Encoding(**data.get("forms", {}))
        categories = tuple(map(int, data.get("categories", ())))
        return cls(low, high, int(data["actions"]), int(data["first_action"]), encoding, categories)

    def as_gym_spaces(self) -> GymSpaces:
        low, high = np.array(self.low, float), np.array(self.high, float)
        box = gymnasium.spaces.Box(low, high, dtype=np.float64)
        return box, gymnasium.spaces.Discrete(self.actions)

    def scale(self) -> Any:
        if any(self.unbounded):
            return Unscaled((0.0,) * self.dims)
        factors = (1.0 / (high - low) for low, high in zip(self.low, self.high, strict=True))
        return Scale(tuple(map(float, self.low)), tuple(map(float, factors)))

    def from_unit(self, points: Array) -> Array:
        """Map points from the unit cube, in which agents live, to the env's own units."""
        return np.asarray(self.low + points * np.subtract(self.high, self.low))

    def to_unit(self, states: Array) -> Array:
        return np.asarray((states - self.low) / np.subtract(self.high, self.low))

    def plain_scene(self) -> Scene:
        actions = range(self.first_action, self.first_action + self.actions)
        arrays = [", ".join(map(_short, array.flat)) for array in self.encoding.arrays()]
        noun = "action axis" if self.has_real_actions else "action"
        names = [f"{noun} {name}" for name in arrays or actions]
        return Scene([f"dimension {i}" for i in range(self.dims)], names)


NO_SPACE = Space((), (), 0)


def _short(number: float) -> str:
    return str(number) if isinstance(number, int | np.integer) else f"{number:.3g}"


class EnvSettings(Schema):
    """An env's settings, and the facts about it that Python needs."""

    metric: ClassVar[str] = "total_reward"  # or "steps": a `Metric`
    in_python: ClassVar[bool] = False  # its state lives in Python objects

    @property
    def deterministic(self) -> bool:
        """Whether `step` draws no random numbers and keeps no state."""
        return False

    @property
    def why_not_resumable(self) -> str:
        """Why no seed may go on from a file. Empty if it may: if `in_python`, between episodes."""
        return ""

    @property
    def why_only_algorithms(self) -> str:
        """Why agents that go step by step cannot play this env. Empty if they can."""
        return ""

    @property
    def has_statistics(self) -> bool:
        return False

    @property
    def recorded_keys(self) -> tuple[str, ...]:
        """The keys of `info` that become columns."""
        return ()

    def space(self) -> Space:
        raise NotImplementedError(f"{type(self).__name__} needs a method space()")

    def gym_spaces(self) -> GymSpaces | None:
        """The spaces that an algorithm meets. None if they are of a user's own classes."""
        return self.space().as_gym_spaces()

    def build(self) -> Env:
        raise NotImplementedError(f"{type(self).__name__} needs a method build()")

    def build_for(self, seed: int) -> Env:
        """The env of one seed. Override it if making the env draws random numbers."""
        return self.build()

    def build_both(self, seed: int) -> tuple[Env, Env]:
        """An env for learning, and one for tests."""
        return self.build(), self.build()

    def findings(self, envs: tuple[Env, Env]) -> dict[str, Any]:
        """More entries for a finished seed's header, such as its share of states out of bounds."""
        return {}

    def state(self, envs: tuple[Env, Env], is_last: bool) -> dict[str, Array]:
        """What a snapshot must hold of envs `in_python`. Raises CannotResumeError if none can.

        After the last snapshot the envs are not needed, so it may play them to check the result.
        """
        return {}

    def load_state(self, envs: tuple[Env, Env], arrays: Mapping[str, Array]) -> None:
        """Bring new envs to a `state`."""

    def statistics(self, envs: tuple[Env, Env]) -> dict[str, Array]:
        """The part of `state` that an agent needs on any instance, such as a normaliser's mean."""
        return {}

    def load_statistics(self, envs: tuple[Env, Env], arrays: Mapping[str, Array]) -> None:
        """Give new envs any `statistics` that are among some arrays."""

    def latest_info(self, env: Env) -> dict[str, Any]:
        """The `info` of the latest reset or step of `env`."""
        return {}

    def close(self, env: Env) -> None:
        """Release whatever `env` holds."""

    def preferring_real_actions(self) -> Self:
        """These settings for an agent that can act with real numbers. It precedes `resolved`."""
        return self

    def resolved(self) -> Self:
        """These settings with every gap filled, after any check too costly to make on reading."""
        return self

    def fixed_start(self) -> bool:
        """Whether every episode starts in the same state."""
        return False

    def optimum(self) -> Optimum | None:
        return None

    def optimal_steps(self, states: Array) -> Array | None:
        """The fewest steps from each state, where that is known; NaN inside a wall."""
        return None

    def reachable(self, states: Array) -> Array | None:
        """Whether an episode can be in each state, where that is known."""
        return None if (steps := self.optimal_steps(states)) is None else steps > 0

    def scenery(self) -> Scene:
        return self.space().plain_scene()

    def side_view(self, state: State) -> Sequence[Shape]:
        """One frame in the unit square, for an env that looks unlike its state space."""
        return ()

    def aliases(self) -> tuple[str, ...]:
        """Further names under which YAML files may give defaults for this env."""
        return ()

    def has_own_bounds(self) -> bool:
        """Whether the bounds are those that a Gymnasium env declares, which are often loose."""
        return False

    def cuts_actions(self) -> bool:
        """Whether the actions are some points of a Gymnasium env's Box."""
        return False

    def step_limit(self) -> int | None:
        """The env's own cap on an episode, for protocols that set none."""
        return None

    def with_step_limit_at_least(self, steps: int) -> Self:
        """These settings, with any cap of the env's own raised to so many steps."""
        return self

    def check_health(self, env: Env) -> None:
        """Raise whatever went wrong in `env` that compiled code could not raise."""
