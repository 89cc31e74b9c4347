"""A plain agent: a user's ordinary Python object, with random generators of its own."""

import contextlib
import operator
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.agent import Hooks
from adaptrl.core.algorithm import Policy
from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError
from adaptrl.core.global_rngs import global_states, globals_kept, set_global_states
from adaptrl.core.rng import Rng
from adaptrl.user.checks import has_policy, new_policy
from adaptrl.user.light_copy import copy_or_itself
from adaptrl.user.program import Program

RECENT = 100  # how many states are kept, at which a restored agent must give the same values
UNWRITTEN = -1.2345678e300  # marks a value that `predict` has not written


class CurrentTest(NamedTuple):
    """The frozen test that is being played."""

    episode: int  # its number
    info: dict[str, Any]  # of its latest reset or step


class PlainAgent:
    """Calls a user's object and checks its answers. It may be called only within `running`."""

    def __init__(
        self, user_agent: Any, program: Program, actions: int, rng: Rng, generators: dict[str, Any]
    ) -> None:
        """`generators` has the states from which the global generators go on."""
        self.user_agent = user_agent
        self.program = program
        self.actions = actions
        self.rng = rng
        self.generators = generators
        self.recent = deque[Array](maxlen=RECENT)  # the states in which it acted last
        self.has_old_hash = False  # see `old_files.give_old_hash`
        self.current_test: Callable[[], CurrentTest] | None = None  # set while tests are played
        self.has_policy = has_policy(user_agent)
        self._policy: Policy | None = None
        self._policy_episode = -1  # the test that `_policy` was made for
        self._tested: Any = None  # the copy that gives policies, until the agent learns again
        self._before_tests: tuple[dict[str, Any], Array] | None = None
        defaults: Any = Hooks()
        self.start = getattr(user_agent, "start", defaults.start)
        self.finish = getattr(user_agent, "finish", defaults.finish)
        self._measure = getattr(user_agent, "measure", defaults.measure)

    @contextlib.contextmanager
    def running(self, is_frozen: bool) -> Iterator[None]:
        """A block with the agent's modules and generators.

        Whatever is drawn in frozen blocks, by the agent or by an env, is taken back before the
        next one that learns. So tests have no effect on learning.
        """
        if not is_frozen:
            self.restore_generators()
        elif not self._before_tests:
            self._before_tests = self.generators, self.rng.words.copy()
        with self.program.importable(), globals_kept():
            set_global_states(self.generators)
            try:
                yield
            finally:
                self.generators = global_states()

    def restore_generators(self) -> None:
        """Take back all that has been drawn in frozen blocks since the agent last learned."""
        if self._before_tests:
            self.generators, self.rng.words[:] = self._before_tests
            self._before_tests = None

    def act(self, state: Array, learning: bool) -> int:
        self.recent.append(state.copy())
        return _as_action(self.user_agent.act(state, learning, self.rng), "act()")

    def learn(
        self, state: Array, action: int, reward: float, next_state: Array, terminal: bool,
        learning: bool,
    ) -> float:  # fmt: skip
        self._tested = None
        error = self.user_agent.learn(
            state, action, reward, next_state, terminal, learning, self.rng
        )
        if isinstance(error, float):
            return error
        if error is None:
            return 0.0
        try:
            return float(error.item() if hasattr(error, "item") else error)
        except (TypeError, ValueError, RuntimeError):
            raise UserError(
                f"the agent's learn() must return one number or None, not {error!r:.60}"
            ) from None

    def predict(self, state: Array) -> Array:
        """Each action's value. In a test of an agent with `policy()`, its choice alone has 1."""
        if self.has_policy and self.current_test:
            episode, info = self.current_test()
            if episode != self._policy_episode:
                if self._tested is None:
                    self._tested = copy_or_itself(self.user_agent)
                self._policy = self._tested.policy()
                self._policy_episode = episode
            if callable(self._policy):
                return self._one_hot_choice(self._policy, state, info)
            self.has_policy = False  # that method serves something else, such as a table to print
        if not hasattr(self.user_agent, "predict"):
            raise UserError(
                "the agent needs predict(state, values) for this; in tests, a policy() that gives "
                "a function (state, info) -> action may serve instead"
            )
        values = np.full(self.actions, UNWRITTEN)
        self.user_agent.predict(state, values)
        if UNWRITTEN in values.tolist():
            raise UserError(
                "the agent's predict() must write every action's value, as in values[:] = ..."
            )
        return values

    def _one_hot_choice(self, policy: Policy, state: Array, info: dict[str, Any]) -> Array:
        """Values in which the action of a policy has 1, and the others 0."""
        action = _as_action(policy(state, info), "policy")
        if not 0 <= action < self.actions:
            raise UserError(f"the agent's policy chose an action outside 0 to {self.actions - 1}")
        return np.asarray(np.arange(self.actions) == action, float)

    def measure(self, sizes: Array) -> None:
        """Fill in the agent's columns. Before its first step, it may have nothing to report."""
        sizes.fill(0.0)
        try:
            self._measure(sizes)
        except Exception:
            if self.recent:
                raise
            sizes.fill(np.nan)

    def recent_values(self) -> Array:
        """The agent's values at its recent states, as a test that began now would get them."""
        with self.running(is_frozen=True):
            if hasattr(self.user_agent, "predict"):
                values = [self.predict(state.copy()) for state in self.recent]
            else:
                policy = new_policy(copy_or_itself(self.user_agent))
                values = [self._one_hot_choice(policy, state.copy(), {}) for state in self.recent]
        self.restore_generators()
        return np.array(values)


def _as_action(action: Any, source: str) -> int:
    try:
        return operator.index(action)
    except TypeError:
        raise UserError(
            f"the agent's {source} must return a whole number, not {action!r:.60}"
        ) from None
