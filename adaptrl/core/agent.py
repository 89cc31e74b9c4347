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

# Those of every table of episodes, and those that pandas and `load_runs` add.
RESERVED_COLUMNS = (*BASE_COLUMNS, "is_test", "index", "run", "env", "agent", "protocol", "init")


class Agent(Protocol):
    """A learner, as a `@compiled_agent` NamedTuple. It sees states scaled to the unit cube.

    `learning` is false in a test that is not frozen: there the agent acts greedily and updates
    its values, but not its structure. A frozen test calls `predict` alone.

    All that changes must live in arrays. The agent, and any part of it, may have two more methods,
    which run in Python. `scratch()` returns the arrays that carry nothing from one episode to the
    next; a saved agent holds zeros there. `indices_fit()` says whether all that compiled code will
    use as an index is in range; it is asked of whatever is loaded from a file.
    """

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        """Choose an action in the state that `start` or `learn` saw last."""

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        """Learn from one step. Return the TD error, which the loop watches for divergence."""

    def predict(self, state: State, values: Array) -> None:
        """Write each action's value into `values`. No call of it may affect learning."""


class Hooks:
    """The methods that an agent may leave out."""

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        """An episode begins in `state`."""

    def finish(self, learning: bool, rng: Rng) -> None:
        """The episode is over."""

    def forget_states(self) -> None:
        """An unbounded axis has got a new scale, so stored states no longer mean what they did."""

    def measure(self, sizes: Array) -> None:
        """Write the value of each of `AgentSettings.columns` into `sizes`."""

    def is_full(self) -> bool:
        """Whether the next step might run out of room. Compiled code cannot allocate."""
        return False

    def with_capacity(self, spare: bool) -> Self:
        """The same agent, with its growing arrays cut to what is in use, or with room to spare."""
        return self

    def grown(self) -> Self:
        """A copy with larger arrays. Not compiled, since it allocates."""
        return self.with_capacity(spare=True)

    def packed(self) -> Self:
        """The agent as it is saved. If an agent overrides this, its saved form cannot learn on."""
        return self.with_capacity(spare=False)


class Diagnostics(Protocol):
    """A part that fills `AgentSettings.extra_columns`."""

    def step(
        self, agent: Any, state: State, action: int, reward: float, error: float, learning: bool
    ) -> None:
        """Called after the agent has learned from a step, with its TD error."""

    def measure(self, agent: Any, columns: Array) -> None:
        """After each episode: write each column's value, and change nothing else."""


def wrappers(agent: Any) -> list[Any]:
    """Our wrappers around an agent, which add diagnostics or find a scale, outermost first."""
    if is_built_in(type(agent)) and hasattr(agent, "inner"):
        return [agent, *wrappers(agent.inner)]
    return []


def unwrapped(agent: Any) -> Any:
    """An agent without our wrappers."""
    around = wrappers(agent)
    return around[-1].inner if around else agent


def overrides(agent: object, *hooks: str) -> bool:
    """Whether an agent has its own version of any of these hooks."""
    return any(getattr(type(unwrapped(agent)), name) is not getattr(Hooks, name) for name in hooks)


def with_hooks(cls: type[T], hooks: type) -> type[T]:
    """Fill in the hooks that a class leaves out. A NamedTuple cannot inherit them."""
    for name, hook in inspect.getmembers(hooks, inspect.isfunction):
        if name not in vars(cls):
            setattr(cls, name, hook)
    return cls


class Wrapping:
    """The hooks of an agent that holds another, as its field `inner`."""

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
    return compiled_agent(with_hooks(cls, Wrapping))


def compiled_agent(cls: type[T]) -> type[T]:
    """Like `compiled`, for a class that is an `Agent`."""
    return compiled(with_hooks(cls, Hooks))


def check_column_name(name: Any, owner: str) -> None:
    """Refuse a name that a table of episodes cannot give to a further column."""
    if name in RESERVED_COLUMNS or not isinstance(name, str) or "." in name:
        raise UserError(
            f"{owner} {name} cannot have that name; choose one without a dot, "
            f"and none of {', '.join(RESERVED_COLUMNS)}"
        )


class AgentSettings(Schema):
    """An agent's settings, and the facts about it that Python needs."""

    columns: ClassVar[dict[str, type]] = {}  # the agent's own result columns: int or float
    extra_columns: ClassVar[dict[str, type]] = {}  # those of `column_diagnostics`
    mixes_categories: ClassVar[bool] = False  # its method must take their numbers for a line
    leaves_cube: ClassVar[bool] = False  # it takes states beyond 0 and 1 on an unbounded axis
    takes_real_actions: ClassVar[bool] = False  # besides choices; see `core.actions`
    max_dims: ClassVar[int] = 32  # the most dimensions that it takes

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        inherited = {
            name for base in cls.__mro__[1:] for name in vars(base).get("extra_columns", ())
        }
        own = {name: kind for name, kind in cls.columns.items() if name not in inherited}
        for name in own.keys() & cls.extra_columns.keys():
            raise UserError(f"extra_columns has {name}, which the agent has already; rename it")
        cls.columns = own | cls.extra_columns
        for name in cls.columns:
            check_column_name(name, "the agent's column")

    @property
    def on_divergence(self) -> str:
        """What to advise if learning diverges."""
        return (
            "lower agent.learning_rate" if hasattr(self, "learning_rate") else "learn more slowly"
        )

    def build(self, space: Space, rng: Rng) -> Agent:
        raise NotImplementedError(f"{type(self).__name__} needs a method build()")

    def column_diagnostics(self, space: Space) -> Diagnostics | None:
        return None

    def seen(self, space: Space) -> Space:
        """The space that the agent is built for. It may set aside bounds that it does not trust."""
        return space

    def check(self, space: Space) -> None:
        """Raise a UserError if the settings do not suit the space."""

    def idle_settings(self, space: Space) -> dict[str, str]:
        """The settings that have no effect in a space, given the others, each with the reason."""
        return {}

    def memory(self, space: Space) -> tuple[float, str]:
        """The bytes that the agent is expected to need, and how to need fewer."""
        return 0.0, ""

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        """Translate the arrays that an earlier release stored into today's layout."""
        return arrays


@compiled_wrapper
class Diagnosed(NamedTuple):
    """An agent together with the part that fills its extra columns."""

    inner: Any
    diagnostics: Diagnostics
    own_columns: int  # those of the inner agent, which come first

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.inner.start(state, learning, rng)

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        return int(self.inner.act(state, learning, rng))

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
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
    """A new agent, with its diagnostics if it has any."""
    agent, extra = settings.build(space, rng), len(settings.extra_columns)
    watcher = settings.column_diagnostics(space)
    if (watcher is None) != (extra == 0):
        raise UserError("an agent's extra_columns and column_diagnostics() need each other")
    return agent if watcher is None else Diagnosed(agent, watcher, len(settings.columns) - extra)


@kernel
def best_action(values: Array) -> int:
    """The first of the best actions."""
    best = 0
    for action in range(1, len(values)):
        if values[action] > values[best]:
            best = action
    return best


@kernel
def best_value(values: Array) -> float:
    return float(values[best_action(values)])


@kernel
def any_best_action(values: Array, tolerance: float, rng: Rng) -> int:
    """One of the actions within `tolerance` of the best, each as likely."""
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
    """A random action with probability `exploration` while learning, or else one of the best."""
    if learning and rng.random() < exploration:
        return rng.below(len(values))
    return any_best_action(values, 0.0, rng)
