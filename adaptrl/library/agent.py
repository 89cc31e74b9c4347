"""The agent that `make_agent` and `load_agent` return."""

import contextlib
import math
import os
import tempfile
import threading
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from adaptrl.core.agent import unwrapped
from adaptrl.core.arrays import State
from adaptrl.core.env import Scale
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.loop import needs_room
from adaptrl.core.rng import Rng
from adaptrl.engine.learner import Learner
from adaptrl.engine.plain_learner import PlainLearner
from adaptrl.library.autoreset import AutoresetWatch, FirstStep
from adaptrl.library.files import read_agent, write_agent
from adaptrl.library.observations import MISFITS, as_rows
from adaptrl.runs.arrays import read_arrays
from adaptrl.user.plain_agent import CurrentTest

# The bits of a request. One function answers all requests, so an agent is compiled only once.
START, ACT, LEARN, FINISH = 1, 2, 4, 8
FULL = math.inf  # the answer of an agent that must grow before it can act
MANY_REPEATS = 100  # times in a row that a loop goes back a step, before a warning


def respond(
    agent: Any,
    scale: Scale,
    rng: Rng,
    request: int,
    state: State,
    action: Any,
    reward: float,
    next_state: State,
    terminal: bool,
) -> tuple[Any, float]:
    """Call the requested methods of an agent. Returns the action, and the TD error or `FULL`."""
    answer = 0.0
    seen = scale.apply(state)
    if request & ACT:
        if needs_room(agent):
            return action, FULL
        if request & START:
            agent.start(seen, True, rng)
        action = agent.act(seen, True, rng)
    if request & LEARN:
        answer = agent.learn(seen, action, reward, scale.apply(next_state), terminal, True, rng)
    if request & FINISH and math.isfinite(answer):
        agent.finish(True, rng)
    return action, answer


class Agent:
    """An agent for a loop of your own, from `adaptrl.make_agent` or `adaptrl.load_agent`.

    It takes observations as the env gives them, and returns actions as the env takes them.

    To train it, call `act(observation, learning=True)` and `learn(...)` in turn. `q_values`,
    `parts` and `act` without `learning` may be called at any time, and never affect learning.
    A call that is out of order, or has an argument of the wrong shape, raises `ValueError` and
    changes nothing. `copy.deepcopy` and `pickle` work between two steps.

    Example:
        ```python
        env = gymnasium.make("MountainCar-v0")
        agent = adaptrl.make_agent("multiscale", env)
        observation, _ = env.reset(seed=0)
        for _ in range(1000):
            action = agent.act(observation, learning=True)
            after, reward, terminated, truncated, _ = env.step(action)
            agent.learn(observation, action, reward, after, terminated, truncated)
            observation = env.reset()[0] if terminated or truncated else after
        ```
    """

    def __init__(
        self,
        learner: Learner,
        name: str,
        reached: State | None = None,
        watch: AutoresetWatch | None = None,
        make_whole: Callable[[], Learner] | None = None,
    ) -> None:
        self._learner = learner
        self._name = name
        # If `learner` can only predict, this gives one that can learn on.
        self._make_whole = make_whole
        self._space = learner.space
        # For where an action is needed, but ignored.
        self._any_action = (0.0,) * self._space.actions if self._space.has_real_actions else 0
        self._reached = reached  # the latest state of the episode under way
        self._previous: State | None = None  # the state before that one
        self._repeats = 0  # how many times in a row `act` has gone back to `_previous`
        self._chosen: Any = None  # the action that awaits `learn`
        self._watch = watch or AutoresetWatch()
        self._is_autoreset = False  # whether that action only makes the env reset itself
        self._is_first_step = False  # whether it is the first of its episode
        self._has_diverged = False
        self._episodes_ended = 0  # by `end_episode`
        self._lock = threading.Lock()  # compiled code releases the GIL

    def __repr__(self) -> str:
        space = self._space
        noun = "action axes" if space.has_real_actions else "actions"
        return f"<adaptrl agent {self._name}: {space.dims} dimensions, {space.actions} {noun}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles go through the agent's file."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "agent.npz")
            self.save(path)
            return _from_content, (path.read_bytes(),)

    @property
    def unwrapped(self) -> Any:
        """For an agent of your own, the object that its `Settings.build` returned."""
        if isinstance(self._learner, PlainLearner):
            return self._learner.plain.user_agent
        return unwrapped(self._learner.agent)

    def act(
        self, observation: Any, learning: bool = False, *, info: dict[str, Any] | None = None
    ) -> Any:
        """Choose an action for one observation.

        Args:
            observation: One observation, as the env gives it.
            learning: If false, the agent takes its best action, and the first one in a tie.
                If true, it may explore, and `learn` must follow before the next such call.
                If the observation is not the one that the last step gave, a new episode begins.
            info: The env's `info`, for an agent of your own that has a method `policy()`.
                That method returns a function `(state, info) -> action`. Without `learning`, such
                an agent acts by one of those functions until `end_episode()`.

        Returns:
            An action for `env.step`.

        Example:
            ```python
            observation, _ = env.reset()
            env.step(agent.act(observation))
            ```
        """
        if learning:
            return self._learning_action(self._state(observation))
        return self._best_action(observation, info or {})

    def _best_action(self, observation: Any, info: dict[str, Any]) -> Any:
        with self._learner.testing(lambda: CurrentTest(self._episodes_ended, info)):
            values = self._predicted(observation).ravel()
        is_real = self._space.has_real_actions
        if len(values) != self._learner.actions.prediction_size():
            way_out = "" if is_real else "; for many, use q_values(...).argmax(axis=-1)"
            raise UserError(f"act takes one observation{way_out}")
        action = self._learner.actions.greedy(values) if is_real else int(values.argmax())
        return self._learner.env_action(action)

    def _learning_action(self, state: State) -> Any:
        with self._lock:
            if self._chosen is not None:
                raise UserError(
                    "act(learning=True) was called twice; call learn(...) in between, "
                    "or end_episode() to give that step up"
                )
            self._prepare()
            self._is_autoreset = self._watch.is_due(state)
            if self._is_autoreset:  # the env ignores the action, and the agent sees nothing
                self._chosen = self._any_action
                return self._learner.env_action(self._chosen)
            if state != self._reached:
                self._warn_if_stuck(state)
                self._end_episode()
            self._is_first_step = self._reached is None
            request = START | ACT if self._is_first_step else ACT
            action, answer = self._call(request, state, self._any_action)
            while answer == FULL:
                self._learner.grow()
                action, answer = self._call(request, state, self._any_action)
            if not self._learner.actions.allows(action):
                raise UserError(f"the agent chose an action outside 0 to {self._space.actions - 1}")
            self._reached = state
            self._chosen = action
            return self._learner.env_action(action)

    def learn(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
    ) -> float:
        """Learn from the step that `act(observation, learning=True)` has just chosen.

        Args:
            observation: The observation that `act` was given.
            action: The action that `act` returned. An agent learns only from its own choices.
            reward: The reward from `env.step`.
            next_observation: The observation from `env.step`.
            terminated: Whether the step reached a terminal state. This ends the episode.
            truncated: Whether the episode was cut short, as by a time limit. This ends it too.

        Returns:
            The step's TD error. If the env given to `make_agent` has the wrapper `Autoreset`,
            a step that only resets the env is left out, and gives 0.

        Raises:
            ValueError: If the step is not the one that `act` chose, or if the agent diverges.

        Example:
            ```python
            action = agent.act(observation, learning=True)
            after, reward, terminated, truncated, _ = env.step(action)
            error = agent.learn(observation, action, reward, after, terminated, truncated)
            ```
        """
        state = self._state(observation)
        next_state = self._state(next_observation)
        reward = _number("reward", reward)
        is_terminal = _flag("terminated", terminated)
        is_over = _flag("truncated", truncated) or is_terminal
        with self._lock:
            chosen = self._chosen
            if chosen is None:
                raise UserError("learn must follow act(observation, learning=True)")
            if state != (self._watch.final if self._is_autoreset else self._reached):
                raise UserError(
                    "learn needs the observation that act was given; "
                    "if the env reuses its array, keep a copy"
                )
            expected = self._learner.env_action(chosen)
            if not _is_same(action, expected):
                raise UserError(
                    f"learn needs the action that act chose, {expected}, not {action!s:.80}"
                )
            if self._is_autoreset:
                self._chosen = None
                self._watch.note_autoreset()
                return 0.0
            if self._is_first_step:
                self._watch.note_first_step(FirstStep(state, reward == 0 and not is_over))
            else:
                self._watch.note_later_step(is_eventful=reward != 0 or is_terminal)
            self._watch.note_outcome(next_state if is_over else None)
            self._chosen = None
            self._previous = None if is_over else state
            self._reached = None if is_over else next_state
            request = LEARN | FINISH if is_over else LEARN
            _, error = self._call(request, state, chosen, reward, next_state, is_terminal)
            if not math.isfinite(error):
                self._has_diverged = True
                raise self._divergence_error()
            return error

    def end_episode(self) -> None:
        """End the current episode early, and give up any step that awaits `learn`.

        After `learn` with `terminated` or `truncated`, there is no need for it. An agent of your
        own that has a method `policy()` gets a new policy at the next `act`.

        Example:
            ```python
            agent.end_episode()
            observation, _ = env.reset()
            ```
        """
        with self._lock:
            self._end_episode()
            self._watch.is_reset_declared = True
            self._episodes_ended += 1

    def q_values(self, observation: Any) -> NDArray[np.float64]:
        """Get the agent's estimate of each action's value.

        Args:
            observation: One observation, or a batch. A batch is a list of observations, or what
                a vector env gives.

        Returns:
            An array with a value for each action. A batch gives one such row for each
            observation.

        Raises:
            ValueError: If the agent's actions are real numbers. `make_agent(..., actions=3)`
                gives an agent that chooses among a few instead.

        Example:
            ```python
            best_actions = agent.q_values([[-0.5, 0.0], [0.3, 0.05]]).argmax(axis=-1)
            ```
        """
        if self._space.has_real_actions:
            raise UserError(
                "this agent's actions are real numbers, so there is no list of their values; "
                "use act(observation), or make the agent with actions=3"
            )
        return self._predicted(observation)

    def _predicted(self, observation: Any) -> NDArray[np.float64]:
        """The learner's predictions for an observation or a batch, which is checked first."""
        try:
            rows = as_rows(observation, self._space)
        except MISFITS:
            rows = None
        if rows is None or np.isnan(rows).any():
            raise UserError(
                f"an observation must be {self._space.dims} numbers, in the form that the env "
                f"gives; {observation!s:.80} is neither one nor a batch"
            )
        with self._lock:
            return self._learner.q_values(rows)

    def parts(self) -> pd.DataFrame:
        """Get a table of what the agent has learned.

        Returns:
            A DataFrame with a row for each neuron, classifier, cell, tiling or feature. Positions
            are in the env's units, and the columns depend on the kind of agent.

        Raises:
            ValueError: If the agent is of no built-in kind. Use `unwrapped` for your own.

        Example:
            ```python
            agent.parts().to_csv("parts.csv")
            ```
        """
        from adaptrl.agents.parts import parts  # it imports every agent

        with self._lock:
            table = parts(unwrapped(self._learner.agent), self._learner.found_space)
            if table is None:
                raise UserError(f"agent={self._name} is of no built-in kind, so it has no parts")
            return table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent to one file, from which it can go on learning exactly as it would here.

        Args:
            path: The file to write, such as `"mine.npz"`. An existing one is replaced.

        Raises:
            ValueError: Between `act(observation, learning=True)` and `learn`.

        Example:
            ```python
            agent.save("mine.npz")
            agent = adaptrl.load_agent("mine.npz")
            ```
        """
        with self._lock:
            if self._chosen is not None:
                raise UserError("a step awaits learn(...); save after that, or after end_episode()")
            self._prepare()
            file = Path(path).expanduser()
            write_agent(file, self._learner, self._name, self._reached, self._watch)

    def _prepare(self) -> None:
        """Make sure that the agent can learn."""
        if self._has_diverged:
            raise self._divergence_error()
        if self._make_whole:
            self._learner = self._make_whole()
            self._make_whole = None

    def _divergence_error(self) -> UserError:
        return UserError(f"{DIVERGENCE}; {self._learner.settings.on_divergence}")

    def _warn_if_stuck(self, state: State) -> None:
        """Warn of a loop that never updates its observation, so that each episode has one step."""
        if self._previous is None:
            return
        self._repeats = self._repeats + 1 if state == self._previous else 0
        if self._repeats == MANY_REPEATS:
            warnings.warn(
                f"{MANY_REPEATS} times in a row, act(learning=True) got the observation of the "
                "step before; pass that step's next_observation, or call end_episode() first",
                stacklevel=4,  # the caller of `act`
            )

    def _end_episode(self) -> None:
        state = self._reached
        self._reached = self._previous = self._chosen = None
        if state and not self._has_diverged:
            self._call(FINISH, state, self._any_action)

    def _call(
        self,
        request: int,
        state: State,
        action: Any,
        reward: float = 0.0,
        next_state: State | None = None,
        terminal: bool = False,
    ) -> tuple[Any, float]:
        """Send a request to `respond`, with placeholders for the arguments that it ignores."""
        return self._learner.call(
            respond,
            self._learner.rng,
            request,
            state,
            action,
            reward,
            next_state or state,
            terminal,
        )

    def _state(self, observation: Any) -> State:
        """One observation as a tuple of finite numbers."""
        try:
            if self._space.encoding.parts:
                numbers = as_rows(observation, self._space)
            else:
                numbers = np.asarray(observation, float)
        except MISFITS:
            raise UserError(f"{observation!s:.80} is not an observation of this env") from None
        state = tuple(numbers.ravel().tolist())
        if len(state) != self._space.dims or not math.isfinite(sum(state)):
            raise UserError(
                f"an observation must be {self._space.dims} finite numbers, not {observation!s:.80}"
            )
        return state


def _from_content(content: bytes) -> Agent:
    """The agent whose file has this content. Pickles of an `Agent` name this function."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent.npz")
        path.write_bytes(content)
        _, header = read_arrays(path, only_header=True)
        return Agent(*read_agent(path, header, trust_code=True))


def _is_same(action: Any, chosen: Any) -> bool:
    """Whether an action equals the chosen one, which may be nested."""
    if isinstance(chosen, dict):
        has_keys = isinstance(action, Mapping) and action.keys() == chosen.keys()
        return has_keys and all(_is_same(action[key], part) for key, part in chosen.items())
    if isinstance(chosen, tuple):
        has_length = isinstance(action, tuple | list) and len(action) == len(chosen)
        return has_length and all(map(_is_same, action, chosen))
    return action is chosen or np.array_equal(action, chosen)


def _number(name: str, value: Any) -> float:
    with contextlib.suppress(*MISFITS):
        number = value if isinstance(value, float) else np.asarray(value).item()
        if math.isfinite(number):
            return float(number)
    raise UserError(f"{name} must be one finite number, not {value!r:.60}")


def _flag(name: str, value: Any) -> bool:
    if value is False or value is True:
        return value
    with contextlib.suppress(*MISFITS):
        flag = np.asarray(value).item()
        if flag in (0, 1):
            return bool(flag)
    raise UserError(f"{name} must be True or False, not {value!r:.60}")
