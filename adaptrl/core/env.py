"""What an env must provide: its dynamics, its space and its settings."""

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
from adaptrl.core.jit import OUR_OPTIONS, compiled, is_built_in, put
from adaptrl.core.metric import Optimum
from adaptrl.core.rng import Rng
from adaptrl.core.scene import Scene, Shape
from adaptrl.core.schema import Schema

MAX_DIMS = 512
MAX_ACTIONS = 1000

# How a step ends. An env may return False for ONGOING, and True for TERMINAL.
ONGOING, TERMINAL, TRUNCATED = 0, 1, 2

GymSpaces = tuple[gymnasium.Space[Any], gymnasium.Space[Any]]  # of observations and of actions


class Env(Protocol):
    """An env's dynamics, as a `@compiled` NamedTuple.

    A state is a tuple of floats in the env's own units. The loop holds it, and passes it to `step`.
    An env draws random numbers only from `rng`.
    """

    def reset(self, rng: Rng) -> State:
        """Return the state in which a new episode starts."""

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, int]:
        """Take an action, numbered from 0, in `state`.

        Returns the next state, the reward, and how the step ends: ONGOING (or False), TERMINAL
        (or True), or TRUNCATED. The loop applies the protocol's cap on steps itself.
        """


def record(env: Any, columns: Array) -> int:
    """Let an env write the values that `env.record` names into the end of an episode's columns.

    Returns the number of columns before those, which are the agent's.
    """
    return int(env.record(columns)) if _records(type(env)) else len(columns)


def _records(env_class: type) -> bool:
    return "recorded" in getattr(env_class, "_fields", ()) and is_built_in(env_class)


@extending.overload(record, jit_options=OUR_OPTIONS, strict=False)  # type: ignore[untyped-decorator]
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
        """The state in the unit cube. One beyond the bounds is clipped to them."""
        scaled = self.low
        for i in range(len(scaled)):
            x = (state[i] - self.low[i]) * self.factor[i]
            scaled = put(scaled, i, min(x, 1.0) if x > 0.0 else 0.0)
        return scaled


@compiled
class Unscaled(NamedTuple):
    """Stands in for the `Scale` of a space without bounds, where `Rescaled` finds a scale."""

    low: State

    def apply(self, state: State) -> State:
        return state


@dataclass(frozen=True)
class Space:
    """The bounds of an env's states, and the number of its actions.

    An env returns one from `EnvSettings.space`, and an agent gets one in `AgentSettings.build`.

    - `low`, `high`: the bounds of each dimension, in the env's units. A bound may be infinite.
    - `actions`: the number of actions. Only a Gymnasium env can have real-valued actions, and
      then this is the number of their axes.
    - `categories`: the dimensions, counted from 0, whose whole numbers are mere names. The bounds
      of such a dimension lie half a unit beyond its first and last value.

    ```python
    Space(low=(0.0, 0.0), high=(10.0, 10.0), actions=3)
    Space(low=(0.0, -0.5), high=(math.inf, 3.5), actions=2, categories=(1,))
    ```
    """

    low: State
    high: State
    actions: int
    first_action: int = 0  # what the env itself calls action 0
    encoding: Encoding = field(default=Encoding(), hash=False)  # for a Gymnasium env's own forms
    categories: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        is_within_limits = 1 <= self.dims <= MAX_DIMS and 1 <= self.actions <= MAX_ACTIONS
        if not is_within_limits and (self.dims, self.actions) != (0, 0):
            raise UserError(
                f"the env has {self.dims} dimensions and {self.actions} actions; "
                f"the limits are 1 to {MAX_DIMS} and 1 to {MAX_ACTIONS}"
            )
        are_numbers = all(low < high for low, high in zip(self.low, self.high, strict=False))
        if len(self.high) != self.dims or not are_numbers:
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
        """The number of dimensions of a state."""
        return len(self.low)

    @property
    def has_real_actions(self) -> bool:
        """Whether an action is a real number for each of some axes, and not one of some choices."""
        return self.encoding.bounds is not None

    @property
    def widths(self) -> Array:
        """For each axis, the length in the env's units of one unit of what agents see."""
        return np.subtract(self.high, self.low)

    @property
    def unbounded(self) -> list[bool]:
        """For each axis, whether it has an infinite bound."""
        return [math.isinf(high - low) for low, high in zip(self.low, self.high, strict=True)]

    @property
    def counts(self) -> Cell:
        """For each axis, how many categories it has, or 0 if it is not categorical.

        Agents see states scaled from 0 to 1. On an axis of n, the category is `int(state[i] * n)`.
        """
        return tuple(round(n) if i in self.categories else 0 for i, n in enumerate(self.widths))

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shape of each part of an observation. One that is not nested has one part."""
        return [tuple(shape) for shape in self.encoding.part_shapes or self._usual_shapes()]

    def _usual_shapes(self) -> list[list[int]]:
        """The shapes that files need not store: () for a single category, and else (size,)."""
        shapes = []
        axis = 0
        for _, size in self.encoding.parts or [([], self.dims)]:
            shapes.append([] if size == 1 and axis in self.categories else [size])
            axis += size
        return shapes

    def around(self, states: Array) -> "Space":
        """This space with each infinite bound drawn in, to just beyond some states."""
        spread = np.ptp(states, axis=0)
        room = np.where(spread > 0, spread / 10, 1.0)
        low = np.where(np.isinf(self.low), states.min(axis=0) - room, self.low)
        high = np.where(np.isinf(self.high), states.max(axis=0) + room, self.high)
        return replace(self, low=tuple(low.tolist()), high=tuple(high.tolist()))

    def as_data(self) -> dict[str, Any]:
        """This space as files store it."""
        encoding = {key: value for key, value in asdict(self.encoding).items() if value is not None}
        if self.encoding.part_shapes == self._usual_shapes():
            del encoding["part_shapes"]
        data: dict[str, Any] = {
            "low": [float(x) for x in self.low],
            "high": [float(x) for x in self.high],
            "actions": int(self.actions),
            "first_action": int(self.first_action),
        }
        if encoding:
            data["forms"] = encoding
        if self.categories:
            data["categories"] = [int(axis) for axis in self.categories]
        return data

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        """The space that `as_data` has stored."""
        low, high = tuple(map(float, data["low"])), tuple(map(float, data["high"]))
        encoding = Encoding(**data.get("forms", {}))
        categories = tuple(map(int, data.get("categories", ())))
        return cls(low, high, int(data["actions"]), int(data["first_action"]), encoding, categories)

    def as_gym_spaces(self) -> GymSpaces:
        """This space as Gymnasium's: a Box of observations, and Discrete actions."""
        low, high = np.array(self.low, float), np.array(self.high, float)
        box = gymnasium.spaces.Box(low, high, dtype=np.float64)
        return box, gymnasium.spaces.Discrete(self.actions)

    def scale(self) -> Any:
        """The `Scale` that maps states to the unit cube, or `Unscaled` if a bound is infinite."""
        if any(self.unbounded):
            return Unscaled((0.0,) * self.dims)
        factors = (1.0 / (high - low) for low, high in zip(self.low, self.high, strict=True))
        return Scale(tuple(map(float, self.low)), tuple(map(float, factors)))

    def from_unit(self, points: Array) -> Array:
        """Map an array of points from the unit cube, which agents see, to the env's units."""
        return np.asarray(self.low + points * np.subtract(self.high, self.low))

    def to_unit(self, states: Array) -> Array:
        """Map an array of states from the env's units to the unit cube. Bounds must be finite."""
        return np.asarray((states - self.low) / np.subtract(self.high, self.low))

    def plain_scene(self) -> Scene:
        """A scene without boxes, whose axes and actions are named by their numbers."""
        if arrays := self.encoding.arrays():
            labels = [", ".join(map(_short, array.flat)) for array in arrays]
        else:
            labels = [str(self.first_action + n) for n in range(self.actions)]
        noun = "action axis" if self.has_real_actions else "action"
        axis_names = [f"dimension {i}" for i in range(self.dims)]
        return Scene(axis_names, [f"{noun} {label}" for label in labels])


NO_SPACE = Space((), (), 0)  # the space of an env that only algorithms can play


def _short(number: float) -> str:
    return str(number) if isinstance(number, int | np.integer) else f"{number:.3g}"


class EnvSettings(Schema):
    """The settings of an env, and the way to build it.

    Derive a class `Settings` from it. Give each setting as a typed attribute, put its value in the
    env's YAML file, and define `space` and `build`. All other methods are optional.

    ```python
    class Settings(EnvSettings):
        current: float

        def space(self):
            return Space(low=(0.0, 0.0), high=(10.0, 10.0), actions=3)

        def build(self):
            return River(self.current)
    ```

    Episodes are scored by their return. With the class attribute `metric = "steps"`, they are
    scored by their length, and fewer steps are better.
    """

    metric: ClassVar[str] = "total_reward"
    in_python: ClassVar[bool] = False  # its state lives in Python objects, as a Gymnasium env's

    def space(self) -> Space:
        """Return the bounds of the states and the number of actions. A subclass must define it."""
        raise NotImplementedError(f"{type(self).__name__} needs a method space()")

    def build(self) -> Env:
        """Return the env's dynamics, as a `@compiled` NamedTuple. A subclass must define it.

        The dynamics have two methods, in which a state is a tuple of floats in the env's units:

        - `reset(rng)` returns a start state.
        - `step(state, action, rng)` returns the next state, the reward, and whether that state is
          terminal. Actions are numbered from 0.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method build()")

    def scenery(self) -> Scene:
        """Return the `Scene` for pictures: the names of axes and actions, and walls and goals."""
        return self.space().plain_scene()

    def side_view(self, state: State) -> Sequence[Shape]:
        """Return the shapes of one video frame of `state`, within the unit square.

        Define it for an env that looks unlike its state space, such as a pendulum. By default
        there are no shapes, and a frame shows the state space.
        """
        return ()

    def step_limit(self) -> int | None:
        """Return the env's own cap on an episode's steps, for protocols that set none."""
        return None

    @property
    def deterministic(self) -> bool:
        """Whether `step` draws no random numbers and keeps no state. By default it is false.

        If so, a frozen test that meets a state again is not played on: its cycle is counted up to
        the cap.
        """
        return False

    def fixed_start(self) -> bool:
        """Whether every episode starts in the same state.

        If the env is also `deterministic`, one frozen test stands for a whole round.
        """
        return False

    # What is known of the task's solution, for summaries and pictures.

    def has_one_episode(self) -> bool:
        """Whether a frozen agent always plays the same episode."""
        return self.deterministic and self.fixed_start()

    def optimum(self) -> Optimum | None:
        """The least possible mean number of steps from the start states, or None if unknown."""
        return None

    def optimal_steps(self, states: Array) -> Array | None:
        """The fewest steps to the goal from each state, or None if unknown. NaN is in a wall."""
        return None

    def reachable(self, states: Array) -> Array | None:
        """For each state, whether an episode can be in it. None if that is unknown."""
        steps = self.optimal_steps(states)
        return None if steps is None else steps > 0

    # For composing a job.

    def preferring_real_actions(self) -> Self:
        """These settings for an agent that can act with real numbers. It precedes `resolved`."""
        return self

    def resolved(self) -> Self:
        """These settings with every gap filled, after any check too costly to make on reading."""
        return self

    def with_step_limit_at_least(self, steps: int) -> Self:
        """These settings, with any cap of the env's own raised to so many steps."""
        return self

    def aliases(self) -> tuple[str, ...]:
        """Further names under which YAML files may give defaults for this env."""
        return ()

    def has_declared_bounds(self) -> bool:
        """Whether the bounds are those that a Gymnasium env declares, which are often loose."""
        return False

    def cuts_actions(self) -> bool:
        """Whether the actions are evenly spaced points of a Gymnasium env's Box."""
        return False

    def gym_spaces(self) -> GymSpaces | None:
        """The spaces that an algorithm meets. None if they are of a user's own classes."""
        return self.space().as_gym_spaces()

    @property
    def why_only_algorithms(self) -> str:
        """Why agents that go step by step cannot play this env. Empty if they can."""
        return ""

    @property
    def recorded_keys(self) -> tuple[str, ...]:
        """The keys of a Gymnasium env's `info` that become columns."""
        return ()

    # For running a seed. Below, `envs` is the pair that `build_both` returns.

    def build_for(self, seed: int) -> Env:
        """Build the env of one seed. Override it if making the env draws random numbers."""
        return self.build()

    def build_both(self, seed: int) -> tuple[Env, Env]:
        """Build one seed's env for learning, and its env for tests."""
        return self.build(), self.build()

    def check_health(self, env: Env) -> None:
        """Raise whatever went wrong in `env` that compiled code could not raise."""

    def latest_info(self, env: Env) -> dict[str, Any]:
        """The `info` of the latest reset or step of `env`."""
        return {}

    def findings(self, envs: tuple[Env, Env]) -> dict[str, Any]:
        """More entries for a finished seed's header, such as its share of states out of bounds."""
        return {}

    def close(self, env: Env) -> None:
        """Release whatever `env` holds."""

    # For saving an env that is `in_python`. A compiled env's arrays are saved without these.

    @property
    def why_not_resumable(self) -> str:
        """Why a seed on this env cannot be resumed from a file. Empty if it can.

        An env that is `in_python` is resumed only between episodes.
        """
        return ""

    def state(self, envs: tuple[Env, Env], is_last: bool) -> dict[str, Array]:
        """The arrays that a snapshot must hold of the envs. Raises CannotResumeError if none can.

        `is_last` marks the seed's last snapshot. The envs are not needed after it, so this may
        play them to check what it saves.
        """
        return {}

    def load_state(self, envs: tuple[Env, Env], arrays: Mapping[str, Array]) -> None:
        """Bring new envs to the point at which `state` returned these arrays."""

    @property
    def has_statistics(self) -> bool:
        """Whether the env gathers `statistics` while the agent learns."""
        return False

    def statistics(self, envs: tuple[Env, Env]) -> dict[str, Array]:
        """The part of `state` that an agent needs on any instance, such as a normaliser's mean."""
        return {}

    def load_statistics(self, envs: tuple[Env, Env], arrays: Mapping[str, Array]) -> None:
        """Give new envs any `statistics` that are among `arrays`."""
