"""One agent in memory, apart from any env, protocol or folder."""

import contextlib
import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from adaptrl.config.code import Code, located, machine_code
from adaptrl.core.actions import EnvChoices, actions_of
from adaptrl.core.agent import Agent, AgentSettings, overrides, wrappers
from adaptrl.core.arrays import Array, Arrays, State
from adaptrl.core.containers import with_room
from adaptrl.core.env import Scale, Space
from adaptrl.core.errors import UserError
from adaptrl.core.jit import as_state
from adaptrl.core.rescaling import found_space, rescaled
from adaptrl.core.rng import Rng
from adaptrl.core.scale_review import with_review
from adaptrl.core.text import listed
from adaptrl.runs.arrays import flatten
from adaptrl.runs.files import parsing
from adaptrl.runs.restore import missing_arrays, restore
from adaptrl.runs.upgrade import with_inner_paths
from adaptrl.user.checks import check_numbers_kept
from adaptrl.user.plain_agent import CurrentTest

T = TypeVar("T")


def predict_all(agent: Agent, scale: Scale, states: Array, values: Array) -> None:
    """Fill each row of `values` with the agent's prediction at that row of `states`."""
    for n in range(len(states)):
        agent.predict(scale.apply(as_state(states[n], scale.low)), values[n])


class Learner:
    """A compiled agent with its settings, space and seed. It grows, predicts and is saved."""

    is_plain = False
    why_not_resumable = ""  # if what `saved` gave can predict, but not learn on

    def __init__(
        self, settings: AgentSettings, code: Code, space: Space, seed: int, agent: Agent, rng: Rng
    ) -> None:
        self.settings, self.code, self.space, self.seed = settings, code, space, seed
        self.rng = rng
        self.seen = settings.space_for_agent(space)
        self.scale = self.seen.scale()
        self.actions = actions_of(space)
        self._env_choices = EnvChoices(space)
        self.agent: Any = rescaled(agent, settings, self.seen)  # what compiled code runs
        # By function: the agent that it was compiled for, and the machine code. Copies of the
        # learner share this dict, so it is replaced and never changed.
        self._machine_code: dict[Any, tuple[Any, Callable[..., Any]]] = {}

    @property
    def found_space(self) -> Space:
        """The space with finite bounds, and with the scale by which the agent sees it."""
        return found_space(self.agent, self.seen)

    @property
    def compiled_code(self) -> list[Code]:
        """The code that machine code for this agent is made from."""
        return [self.code]

    def running(self, is_frozen: bool) -> contextlib.AbstractContextManager[None]:
        """A block around any call of compiled code with this agent."""
        return contextlib.nullcontext()

    def testing(self, test: Callable[[], CurrentTest]) -> contextlib.AbstractContextManager[None]:
        """A block in which `predict` serves the episodes that `test` tells of."""
        return contextlib.nullcontext()

    def call(self, function: Callable[..., T], *arguments: Any, is_frozen: bool = False) -> T:
        """Run `function(agent, scale, *arguments)` compiled. The types must always be the same."""
        agent, compiled = self._machine_code.get(function, (None, function))
        if agent is not self.agent:  # machine code takes its arguments' types on trust
            with located([self.code]):
                all_arguments = self.agent, self.scale, *arguments
                compiled = machine_code(function, all_arguments, self.compiled_code)
            self._machine_code = self._machine_code | {function: (self.agent, compiled)}
        with self.running(is_frozen):
            result: T = compiled(self.agent, self.scale, *arguments)
        return result

    def grow(self) -> None:
        """Give an agent that is full larger arrays."""
        grown = self.agent.grown() if self.agent.is_full() else with_room(self.agent)
        if self.code.source:
            check_numbers_kept(self.agent, grown)
        if grown.is_full():
            raise UserError("the agent is still full after grown(); give it more room")
        if not self.code.source:  # ours keep their types, and looking at them costs 2 ms
            self._machine_code = {
                function: (grown, compiled)
                for function, (agent, compiled) in self._machine_code.items()
                if agent is self.agent
            }
        self.agent = grown

    def snapshot(self) -> Arrays:
        """All that the agent needs in order to learn on. May raise CannotResumeError."""
        return flatten(self.agent)

    def set_aside(self) -> None:
        """Keep the agent for `saved`, before its last frozen tests. Only a plain one needs this."""

    def saved(self) -> Arrays:
        """The agent as a finished seed stores it. May raise CannotResumeError."""
        return flatten(self.agent.packed(), blank_scratch=True)

    @property
    def is_saved_whole(self) -> bool:
        """Whether `saved` is meant to have all that the agent needs in order to learn on."""
        return not overrides(self.agent, "packed")

    def restored(self, arrays: Arrays, path: Path) -> "Learner":
        """A learner like this one that holds the arrays of a file. Raises unless they all fit."""
        arrays = with_inner_paths(arrays, len(wrappers(self.agent)))
        with parsing(path):
            arrays = with_review(self.settings.upgraded_arrays(arrays), flatten(self.agent))
        if missing := missing_arrays(self.agent, arrays):
            raise UserError(
                f"{path} was saved without {listed(missing)}, which today's code needs; "
                "compute it again with force=true"
            )
        learner = copy.copy(self)
        with parsing(path):
            learner.agent = restore(self.agent, arrays)
            learner.rng = restore(self.rng, {})  # a copy
        return learner

    def q_values(self, states: Any) -> NDArray[np.float64]:
        """Each action's value at a state in the env's units, or at each in an array of them.

        With real actions, it is the best action and then its value.
        """
        states = np.asarray(states, float)
        rows = np.array(states.reshape(-1, self.space.dims), order="C")
        values = np.zeros((len(rows), self.actions.prediction_size()))
        self.call(predict_all, rows, values, is_frozen=True)
        return values.reshape(*states.shape[:-1], values.shape[1])

    def best_values(self, states: Array) -> Array:
        """The value of the best action at each of some states."""
        q = self.q_values(states)
        return np.asarray(q[..., -1] if self.space.has_real_actions else q.max(axis=-1))

    def greedy(self, state: State | Array) -> Any:
        """The best action at a state, or the first of several."""
        return self.actions.greedy(self.q_values(state))

    def env_action(self, action: Any) -> Any:
        """One of the agent's actions in the form that the env takes."""
        if self.space.has_real_actions:
            encoding = self.space.encoding
            numbers = np.empty(len(action))
            self.actions.post(action, numbers)
            return numbers.astype(encoding.dtype).reshape(encoding.shape or ())
        return self._env_choices[action]
