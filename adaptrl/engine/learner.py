"""One agent in memory, apart from any env, protocol or folder."""

import contextlib
import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from adaptrl.config.code import Code, located, machine_code
from adaptrl.config.user_checks import check_numbers_kept, check_users_agent
from adaptrl.core.agent import Agent, AgentSettings, new_agent, overrides
from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.containers import with_room
from adaptrl.core.env import Scale, Space
from adaptrl.core.errors import UserError
from adaptrl.core.jit import as_state
from adaptrl.core.loop import AGENT_STREAM
from adaptrl.core.rescaling import found_space, rescaled
from adaptrl.core.rng import stream
from adaptrl.core.text import listed
from adaptrl.runs.arrays import flatten
from adaptrl.runs.files import parsing
from adaptrl.runs.restore import missing_arrays, restore

T = TypeVar("T")


def predict_all(agent: Agent, scale: Scale, states: Array, values: Array) -> None:
    for n in range(len(states)):
        agent.predict(scale.apply(as_state(states[n], scale.low)), values[n])


class Saved(NamedTuple):
    """An agent as a finished seed stores it."""

    arrays: Arrays
    flaw: str = ""  # why a user's agent cannot learn on from them
    can_predict: bool = True


class Learner:
    """A compiled agent with its settings, space and seed. It grows, predicts and is saved."""

    is_plain = False

    def __init__(self, settings: AgentSettings, code: Code, space: Space, seed: int) -> None:
        self.settings, self.code, self.space, self.seed = settings, code, space, seed
        self.seen = settings.seen(space)
        self.scale = self.seen.scale()
        self._machine_code: dict[Any, tuple[Any, Callable[..., Any]]] = {}  # with its agent
        self._build()

    def _build(self) -> None:
        self.rng = stream(self.seed, AGENT_STREAM)
        own = new_agent(self.settings, self.seen, self.rng)
        if self.code.source:
            check_users_agent(own, self.settings, self.code.text)
        self.agent: Any = rescaled(own, self.settings, self.seen)  # what compiled code runs

    @property
    def found_space(self) -> Space:
        """The space with finite bounds, and with the scale by which the agent sees it."""
        return found_space(self.agent, self.seen)

    @property
    def compiled_code(self) -> list[Code]:
        """The code that machine code for this agent is made from."""
        return [self.code]

    @property
    def can_resume(self) -> bool:
        return True

    def running(self) -> contextlib.AbstractContextManager[None]:
        """A block around any call of compiled code with this agent."""
        return contextlib.nullcontext()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run `function(agent, scale, *arguments)` compiled. The types must always be the same."""
        agent, compiled = self._machine_code.get(function, (None, function))
        if agent is not self.agent:  # machine code takes its arguments' types on trust
            with located([self.code]):
                all_of_them = self.agent, self.scale, *arguments
                compiled = machine_code(function, all_of_them, self.compiled_code)
            self._machine_code = self._machine_code | {function: (self.agent, compiled)}
        with self.running():
            result: T = compiled(self.agent, self.scale, *arguments)
        return result

    def predicts_steadily(self) -> bool:
        """Whether one state always gets the same values, which a plain agent may draw at random."""
        return True

    def grow(self) -> None:
        """Give an agent that is full larger arrays."""
        grown = self.agent.grown() if self.agent.is_full() else with_room(self.agent)
        if self.code.source:
            check_numbers_kept(self.agent, grown)
        if grown.is_full():
            raise UserError("the agent is still full after grown(); give it more room")
        if not self.code.source:  # ours keep their types, and looking at them costs 2 ms
            known = [
                (f, own) for f, (agent, own) in self._machine_code.items() if agent is self.agent
            ]
            self._machine_code = {function: (grown, own) for function, own in known}
        self.agent = grown

    def snapshot(self) -> Arrays:
        """All that the agent needs in order to learn on. May raise CannotResumeError."""
        return flatten(self.agent)

    def saved(self) -> Saved:
        return Saved(flatten(self.agent.packed(), blank_scratch=True))

    @property
    def is_saved_whole(self) -> bool:
        """Whether `saved` is meant to have all that the agent needs in order to learn on."""
        return not overrides(self.agent, "packed")

    def restored(self, arrays: Arrays, path: Path) -> "Learner":
        """A learner like this one that holds the arrays of a file. Raises unless they all fit."""
        with parsing(path):
            arrays = self.settings.upgraded_arrays(arrays)
        if missing := missing_arrays(self.agent, arrays):
            raise UserError(
                f"{path} was saved without {listed(missing)}, which today's code needs; "
                "compute it again with force=true"
            )
        learner = copy.copy(self)
        with parsing(path):
            learner.agent, learner.rng = restore(self.agent, arrays), restore(self.rng, {})
        return learner

    def q_values(self, states: Any) -> NDArray[np.float64]:
        """Each action's value at a state in the env's units, or at each in an array of them."""
        given = np.asarray(states, float)
        rows = np.array(given.reshape(-1, self.space.dims), order="C")
        values = np.zeros((len(rows), self.space.actions))
        self.call(predict_all, rows, values)
        return values.reshape(*given.shape[:-1], self.space.actions)
