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

START, ACT, LEARN, FINISH = 1, 2, 4, 8  # bits of a request
FULL = math.inf
MANY_REPEATS = 100  # times in a row that a loop goes back a step, before a warning


def respond(
    agent: Any, scale: Scale, rng: Rng, request: int, state: State, action: Any, reward: float,
    next_state: State, terminal: bool,
) -> tuple[Any, float]:  # fmt: skip
    """Call the requested methods of an agent. Returns the action, and the TD error or `FULL`."""
    answer, seen = 0.0, scale.apply(state)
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
    """An agent that takes an env's own observations, and gives its own actions.

    While it learns, `act(observation, learning=True)` and `learn` take turns. Any other method may
    be called at any time, and has no effect on learning. A refused call changes nothing.
    """

    def __init__(
        self, learner: Learner, name: str, reached: State | None = None,
        watch: AutoresetWatch | None = None, make_whole: Callable[[], Learner] | None = None,
    ) -> None:  # fmt: skip
        """`make_whole` gives a learner that can learn on, if this one can only predict."""
        self._learner, self._name, self._make_whole = learner, name, make_whole
        self._space = learner.space
        # For where an action is needed, but ignored.
        self._any_action = (0.0,) * self._space.actions if self._space.has_real_actions else 0
        self._reached = reached  # the latest state of the episode under way
        self._left: State | None = None  # the one before
        self._repeats = 0  # how many times in a row `act` has gone back to `_left`
        self._chosen: Any = None  # the action that awaits `learn`
        self._watch = watch or AutoresetWatch()
        self._is_autoreset = False  # whether that action only makes the env reset itself
        self._is_first_step = False  # whether it is the first of its episode
        self._has_diverged = False
        self._episodes_ended = 0  # by `end_episode`
        self._lock = threading.Lock()  # compiled code releases Python's

    def __repr__(self) -> str:
        space = self._space
        noun = "action axes" if space.has_real_actions else "actions"
        return f"<adaptrl agent {self._name}: {space.dims} dimensions, {space.actions} {noun}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles go through the agent's file."""
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "agent.npz"))
            return _from_content, (path.read_bytes(),)

    @property
    def unwrapped(self) -> Any:
        """The object that a user's own `Settings.build` returned."""
        learner = self._learner
        return (
            learner.plain.user_agent
            if isinstance(learner, PlainLearner)
            else unwrapped(learner.agent)
        )

    def act(
        self, observation: Any, learning: bool = False, *, info: dict[str, Any] | None = None
    ) -> Any:
        """An action as the env takes it: the first of the best, or with `learning` any to try.

        An observation that the last step did not lead to begins a new episode. Without `learning`,
        an agent that has `policy()` plays one policy, which gets `info`, until `end_episode()`.
        """
        is_real = self._space.has_real_actions
        if not learning:
            with self._learner.testing(lambda: CurrentTest(self._episodes_ended, info or {})):
                values = self._predicted(observation).ravel()
            if len(values) != self._learner.actions.prediction_size():
                way_out = "" if is_real else "; for many, use q_values(...).argmax(axis=-1)"
                raise UserError(f"act takes one observation{way_out}")
            return self._learner.env_action(
                self._learner.actions.greedy(values) if is_real else int(values.argmax())
            )
        state = self._state(observation)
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
            self._reached, self._chosen = state, action
            return self._learner.env_action(self._chosen)

    def learn(
        self, observation: Any, action: Any, reward: float, next_observation: Any,
        terminated: bool, truncated: bool,
    ) -> float:  # fmt: skip
        """Learn from the step that `act` has just chosen, and return its TD error.

        Either flag ends the episode. A step in which `Autoreset` resets the env is left out.
        """
        state, next_state = self._state(observation), self._state(next_observation)
        reward, is_terminal = _number("reward", reward), _flag("terminated", terminated)
        is_over = _flag("truncated", truncated) or is_terminal
        with self._lock:
            if (chosen := self._chosen) is None:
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
            self._left, self._reached = (None, None) if is_over else (state, next_state)
            request = LEARN | FINISH if is_over else LEARN
            _, error = self._call(request, state, chosen, reward, next_state, is_terminal)
            if not math.isfinite(error):
                self._has_diverged = True
                self._prepare()
            return error

    def end_episode(self) -> None:
        """Cut the episode under way short, with any step that awaits `learn`."""
        with self._lock:
            self._end_episode()
            self._watch.is_reset_declared = True
            self._episodes_ended += 1

    def q_values(self, observation: Any) -> NDArray[np.float64]:
        """Each action's value at an observation, or a row of them for each of a batch.

        A batch is a list of observations, or what a vector env gives.
        """
        if self._space.has_real_actions:
            raise UserError(
                "this agent's actions are real numbers, so there is no list of their values; "
                "use act(observation), or make the agent with actions=3"
            )
        return self._predicted(observation)

    def _predicted(self, observation: Any) -> NDArray[np.float64]:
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
        """A row for each of the agent's neurons, classifiers or cells, in the env's units."""
        from adaptrl.agents.parts import parts  # it imports every agent

        with self._lock:
            if (table := parts(unwrapped(self._learner.agent), self._learner.found_space)) is None:
                raise UserError(f"agent={self._name} is of no built-in kind, so it has no parts")
            return table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file. `load_agent` gives an agent from it that learns on as this one."""
        with self._lock:
            if self._chosen is not None:
                raise UserError("a step awaits learn(...); save after that, or after end_episode()")
            self._prepare()
            file = Path(path).expanduser()
            write_agent(file, self._learner, self._name, self._reached, self._watch)

    def _prepare(self) -> None:
        """Make sure that the agent can learn."""
        if self._has_diverged:
            raise UserError(f"{DIVERGENCE}; {self._learner.settings.on_divergence}")
        if self._make_whole:
            self._learner, self._make_whole = self._make_whole(), None

    def _warn_if_stuck(self, state: State) -> None:
        """A loop that never updates its observation looks like one with a cap of one step."""
        if self._left is None:
            return
        self._repeats = self._repeats + 1 if state == self._left else 0
        if self._repeats == MANY_REPEATS:
            warnings.warn(
                f"{MANY_REPEATS} times in a row, act(learning=True) got the observation of the "
                "step before; pass that step's next_observation, or call end_episode() first",
                stacklevel=3,
            )

    def _end_episode(self) -> None:
        state, self._reached, self._left, self._chosen = self._reached, None, None, None
        if state and not self._has_diverged:
            self._call(FINISH, state, self._any_action)

    def _call(
        self, request: int, state: State, action: Any, reward: float = 0.0,
        next_state: State | None = None, terminal: bool = False,
    ) -> tuple[Any, float]:  # fmt: skip
        learner, after = self._learner, next_state or state
        return learner.call(respond, learner.rng, request, state, action, reward, after, terminal)

    def _state(self, observation: Any) -> State:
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
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "agent.npz")).write_bytes(content)
        return Agent(*read_agent(path, read_arrays(path, only_header=True)[1], trust_code=True))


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
        if (flag := np.asarray(value).item()) in (0, 1):
            return bool(flag)
    raise UserError(f"{name} must be True or False, not {value!r:.60}")
