"""What an agent must provide, and the action choices that all of them share."""

import inspect
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

from adaptrl.core.arrays import Array, State
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.jit import compiled, is_built_in, kernel
from adaptrl.core.metric import BASE_COLUMNS
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Schema

T = TypeVar("T")

# The columns of every table of episodes, and those that pandas and `load_runs` add.
RESERVED_COLUMNS = (*BASE_COLUMNS, "is_test", "index", "run", "env", "agent", "protocol", "init")


class Agent(Protocol):
    """The methods that every agent has. It is a `@compiled_agent` NamedTuple.

    An agent sees states scaled to the unit cube, and draws random numbers only from `rng`.
    `learning` is false in a test that is not frozen: there the agent acts greedily and updates
    its values, but not its structure. A frozen test calls `predict` alone.

    All that changes must live in arrays. `Hooks` lists the optional methods. The agent, and any
    part of it, may also have these two, which run in Python:

    - `scratch()` returns the arrays that carry nothing from one episode to the next. A saved
      agent holds zeros there.
    - `indices_fit()` says whether every number that compiled code will use as an index is in
      range. It is asked of whatever is loaded from a file.
    """

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        """Return the number of the action to take, counted from 0.

        `state` is the one that `start` or `learn` saw last.
        """

    def learn(
        self,
        state: State,
        action: int,
        reward: float,
        next_state: State,
        terminal: bool,
        learning: bool,
        rng: Rng,
    ) -> float:
        """Learn from one step, and return the TD error. If that is not finite, the seed stops.

        `terminal` says that `next_state` ends the task. It is false if the episode is only cut off.
        """

    def predict(self, state: State, values: Array) -> None:
        """Write the value of each action in `state` into `values`, without affecting learning."""


class Hooks:
    """The methods that an agent may leave out, with their defaults."""

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        """Begin an episode in `state`. Frozen tests do not call it."""

    def finish(self, learning: bool, rng: Rng) -> None:
        """End an episode, whether it terminated or was cut off. Frozen tests do not call it."""

    def forget_states(self) -> None:
        """Drop any stored states, because an unbounded axis has got a new scale."""

    def measure(self, sizes: Array) -> None:
        """After each episode, write the value of each of `AgentSettings.columns` into `sizes`."""

    def is_full(self) -> bool:
        """Whether the next step might run out of room in the agent's arrays.

        It is asked before each step. Compiled code cannot allocate, so the loop then returns to
        Python, and goes on with `grown()`.
        """
        return False

    def with_capacity(self, spare: bool) -> Self:
        """Return the same agent with its growing arrays resized. It runs in Python.

        With `spare`, the arrays have room to grow. Otherwise they are cut to what is in use.
        """
        return self

    def grown(self) -> Self:
        """Return a copy that differs only by larger arrays. It runs in Python."""
        return self.with_capacity(spare=True)

    def packed(self) -> Self:
        """Return the agent as it is to be saved. It runs in Python.

        If an agent overrides this, its saved form can act but cannot go on learning.
        """
        return self.with_capacity(spare=False)


class Diagnostics(Protocol):
    """A `@compiled` part that watches an agent, and fills its `AgentSettings.extra_columns`."""

    def step(
        self, agent: Any, state: State, action: int, reward: float, error: float, learning: bool
    ) -> None:
        """Take note of a step that the agent has just learned from. `error` is its TD error."""

    def measure(self, agent: Any, columns: Array) -> None:
        """After each episode, write each extra column's value, and change nothing else."""


def wrappers(agent: Any) -> list[Any]:
    """adaptrl's wrappers around an agent (`Rescaled`, `Diagnosed`), outermost first."""
    if is_built_in(type(agent)) and hasattr(agent, "inner"):
        return [agent, *wrappers(agent.inner)]
    return []


def unwrapped(agent: Any) -> Any:
    """The agent inside any of adaptrl's wrappers."""
    layers = wrappers(agent)
    return layers[-1].inner if layers else agent


def overrides(agent: object, *hooks: str) -> bool:
    """Whether an agent replaces the default of any of the named `Hooks`."""
    return any(getattr(type(unwrapped(agent)), name) is not getattr(Hooks, name) for name in hooks)


def with_hooks(cls: type[T], hooks: type) -> type[T]:
    """Fill in the hooks that a class leaves out. A NamedTuple cannot inherit them."""
    for name, hook in inspect.getmembers(hooks, inspect.isfunction):
        if name not in vars(cls):
            setattr(cls, name, hook)
    return cls


class Wrapping:
    """The default hooks of a wrapper. They pass each call on to the agent in its field `inner`."""

    inner: Any
    _replace: Any

    def forget_states(self) -> None:
        self.inner.forget_states()

    def is_full(self) -> bool:
        return bool(self.inner.is_full())

    def grown(self) -> Any:
        return self._replace(inner=self.inner.grown())

    def packed(self) -> Any:
        return self._replace(inner=self.inner.packed())


def compiled_wrapper(cls: type[T]) -> type[T]:
    """Like `compiled_agent`, for a wrapper that holds another agent in its field `inner`."""
    return compiled_agent(with_hooks(cls, Wrapping))


def compiled_agent(cls: type[T]) -> type[T]:
    """Class decorator that makes a NamedTuple a compiled agent.

    The class needs three methods, in which a state is a tuple of floats in the unit cube:

    - `act(state, learning, rng)` returns the number of an action, counted from 0.
    - `learn(state, action, reward, next_state, terminal, learning, rng)` returns the TD error.
    - `predict(state, values)` writes each action's value into `values`, and learns nothing.

    `learning` is false in a test that is not frozen. The agent should then act greedily, and may
    still update its values. Frozen tests call only `predict`.

    It may also have these, which the decorator otherwise fills in:

    - `start(state, learning, rng)` and `finish(learning, rng)` are called at the two ends of each
      episode that is not a frozen test.
    - `measure(sizes)` is called after each episode. It writes a number for each of the `columns`
      of its settings into the array `sizes`, in their order.
    - `is_full()` is asked before each step. If it is true, `grown()` runs in Python and returns a
      copy of the agent that differs only by larger arrays.

    Keep all that changes in fields that are arrays. The rules of `compiled` apply.
    """
    return compiled(with_hooks(cls, Hooks))


def check_column_name(name: Any, owner: str) -> None:
    """Raise a UserError if a table of episodes cannot have a further column of this name.

    `owner` begins the message, as in "the agent's column".
    """
    if name in RESERVED_COLUMNS or not isinstance(name, str) or "." in name:
        raise UserError(
            f"{owner} {name} cannot have that name; choose one without a dot, "
            f"and none of {', '.join(RESERVED_COLUMNS)}"
        )


class AgentSettings(Schema):
    """The settings of an agent that goes step by step, and the way to build it.

    Derive a class `Settings` from it. Give each setting as a typed attribute, put its value in the
    agent's YAML file, and return the agent from `build`:

    ```python
    class Settings(AgentSettings):
        bins: Count
        learning_rate: Fraction

        def build(self, space, rng):
            return Boxes(space, self.bins, self.learning_rate)
    ```

    A subclass may set these class attributes, without a type:

    - `columns`: the result columns that the agent's `measure` fills, as in `{"boxes": int}`.
      Each is `int` or `float`.
    - `extra_columns`: further columns, which the part from `column_diagnostics` fills.
    - `max_dims`: the most dimensions that the agent takes. The default is 32.
    - `mixes_categories`: true if the agent cannot keep the values of a categorical axis apart.
      A run on an env with such an axis then warns.
    - `leaves_cube`: on an unbounded axis, adaptrl scales the range of the first episodes to 0 to 1,
      and squashes farther states into that interval. If this is true, it does not squash them.
    """

    columns: ClassVar[dict[str, type]] = {}
    extra_columns: ClassVar[dict[str, type]] = {}
    max_dims: ClassVar[int] = 32
    mixes_categories: ClassVar[bool] = False
    leaves_cube: ClassVar[bool] = False
    takes_real_actions: ClassVar[bool] = False  # only for built-in agents; see `core.actions`

    def __init_subclass__(cls) -> None:
        """Append the class's `extra_columns` to its `columns`, in place of those of its bases."""
        super().__init_subclass__()
        inherited_extras: set[str] = set()
        for base in cls.__mro__[1:]:
            inherited_extras.update(vars(base).get("extra_columns", ()))
        columns = {name: kind for name, kind in cls.columns.items() if name not in inherited_extras}
        for name in cls.extra_columns:
            if name in columns:
                raise UserError(f"extra_columns has {name}, which the agent has already; rename it")
        cls.columns = columns | cls.extra_columns
        for name in cls.columns:
            check_column_name(name, "the agent's column")

    @property
    def on_divergence(self) -> str:
        """The advice that ends the error if learning diverges, such as "lower agent.discount"."""
        if hasattr(self, "learning_rate"):
            return "lower agent.learning_rate"
        return "learn more slowly"

    def build(self, space: Space, rng: Rng) -> Agent:
        """Return a new agent for one seed. Every subclass must define it.

        - `space`: the env's `Space`, which gives `space.dims` and `space.actions`.
        - `rng`: the seed's `Rng`, for random initial values.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method build()")

    def column_diagnostics(self, space: Space) -> Diagnostics | None:
        """Return the `@compiled` part that fills `extra_columns`, or None if there are none.

        The part's `step(agent, state, action, reward, error, learning)` follows each step that the
        agent learns from. Its `measure(agent, columns)` follows each episode, and must change only
        `columns`.
        """
        return None

    def space_for_agent(self, space: Space) -> Space:
        """Return the space that the agent is built for. By default it is the env's `space`.

        An agent that does not trust some bounds makes them infinite here, so that each seed finds
        a scale for those axes.
        """
        return space

    def check(self, space: Space) -> None:
        """Raise a ValueError if these settings do not suit the env's space, before any run."""

    def idle_settings(self, space: Space) -> dict[str, str]:
        """Map each setting that has no effect, in this space and given the others, to why not."""
        return {}

    def memory(self, space: Space) -> tuple[float, str]:
        """Return the bytes that one agent is expected to need, and advice on needing fewer.

        A run that would not fit into memory is refused with that advice.
        """
        return 0.0, ""

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        """Translate the arrays that an earlier release stored into today's layout."""
        return arrays


@compiled_wrapper
class Diagnosed(NamedTuple):
    """An agent together with the part that fills its extra columns."""

    inner: Any
    diagnostics: Diagnostics
    own_columns: int  # how many columns the inner agent has; they come first

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.inner.start(state, learning, rng)

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        return int(self.inner.act(state, learning, rng))

    def learn(
        self,
        state: State,
        action: int,
        reward: float,
        next_state: State,
        terminal: bool,
        learning: bool,
        rng: Rng,
    ) -> float:
        error: float = self.inner.learn(state, action, reward, next_state, terminal, learning, rng)
        self.diagnostics.step(self.inner, state, action, reward, error, learning)
        return error

    def finish(self, learning: bool, rng: Rng) -> None:
        self.inner.finish(learning, rng)

    def predict(self, state: State, values: Array) -> None:
        self.inner.predict(state, values)

    def measure(self, sizes: Array) -> None:
        self.inner.measure(sizes[: self.own_columns])
        self.diagnostics.measure(self.inner, sizes[self.own_columns :])


def new_agent(settings: AgentSettings, space: Space, rng: Rng) -> Agent:
    """Build an agent, wrapped with its diagnostics if it has any."""
    agent = settings.build(space, rng)
    diagnostics = settings.column_diagnostics(space)
    if diagnostics is None and not settings.extra_columns:
        return agent
    if diagnostics is None or not settings.extra_columns:
        raise UserError("an agent's extra_columns and column_diagnostics() need each other")
    return Diagnosed(agent, diagnostics, len(settings.columns) - len(settings.extra_columns))


@kernel
def best_action(values: Array) -> int:
    """The first action with the highest value."""
    best = 0
    for action in range(1, len(values)):
        if values[action] > values[best]:
            best = action
    return best


@kernel
def best_value(values: Array) -> float:
    """The highest of the actions' values."""
    return float(values[best_action(values)])


@kernel
def any_best_action(values: Array, tolerance: float, rng: Rng) -> int:
    """A uniform draw among the actions whose value is within `tolerance` of the highest."""
    enough = best_value(values) - tolerance
    chosen = ties = 0
    for action in range(len(values)):
        if values[action] >= enough:
            ties += 1
            if ties == 1 or rng.below(ties) == 0:
                chosen = action
    return chosen


@kernel
def epsilon_greedy(values: Array, exploration: float, learning: bool, rng: Rng) -> int:
    """Choose an action ε-greedily, and return its number. It works in plain and compiled code.

    - `values`: an array with the value of each action.
    - `exploration`: ε, the probability of a uniformly random action.
    - `learning`: if false, the choice is always greedy.
    - `rng`: the `Rng` to draw from. It also breaks ties between the best actions.

    ```python
    def act(self, state, learning, rng):
        return epsilon_greedy(self.q[self.box(state)], 0.1, learning, rng)
    ```
    """
    if learning and rng.random() < exploration:
        return rng.below(len(values))
    return any_best_action(values, 0.0, rng)
