"""A plain agent as a `Learner`: it is saved as a pickle of the whole object."""

import contextlib
import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from adaptrl.config.code import Code
from adaptrl.core.agent import AgentSettings, new_agent, unwrapped
from adaptrl.core.algorithm import AlgorithmSettings
from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.env import Space
from adaptrl.core.errors import CannotResumeError, UserError, one_line
from adaptrl.core.global_rngs import LATE_TORCH, global_states
from adaptrl.core.loop import AGENT_STREAM
from adaptrl.core.rescaling import Rescaled
from adaptrl.core.rng import Rng, stream
from adaptrl.core.scale_review import with_review
from adaptrl.core.schema import read, values
from adaptrl.engine.learner import Learner
from adaptrl.runs.arrays import flatten
from adaptrl.runs.files import parsing
from adaptrl.user import old_files
from adaptrl.user.checks import check_plain_agent, check_users_agent
from adaptrl.user.pickles import ADVICE, AGENT_PICKLE, has_own_state_dict, pickled, unpickled
from adaptrl.user.plain_agent import CurrentTest, PlainAgent
from adaptrl.user.plain_bridge import bridged_agent

VALUES = "agent:values"  # in a snapshot: those that the agent must give once it is restored


def new_learner(settings: AgentSettings, code: Code, space: Space, seed: int) -> Learner:
    """A new agent of any kind. Only building a user's agent tells whether it is a plain one."""
    if isinstance(settings, AlgorithmSettings):
        raise UserError(
            "this agent is an algorithm with a loop of its own, so it has no values to draw and "
            "cannot learn step by step; use it with train, evaluate and load_agent"
        )
    rng = stream(seed, AGENT_STREAM)
    if not code.source:
        agent = new_agent(settings, settings.space_for_agent(space), rng)
        return Learner(settings, code, space, seed, agent, rng)
    code = code.for_seed(seed)
    with code.running(), code.program.seeded():
        had_torch = "torch" in sys.modules
        settings = read(code.settings_class(AgentSettings), values(settings))
        agent = new_agent(settings, settings.space_for_agent(space), rng)
        generators = global_states()
    if "torch" in sys.modules and not had_torch:  # it could not be seeded before its import
        return new_learner(settings, code, space, seed)
    if isinstance(unwrapped(agent), tuple):
        check_users_agent(agent, settings, code.text)
        return Learner(settings, code, space, seed, agent, rng)
    check_plain_agent(unwrapped(agent), settings, code.text)
    plain = PlainAgent(agent, code.program, space.actions, rng, generators)
    return PlainLearner(settings, code, space, seed, plain)


class Form(NamedTuple):
    """One pickle of an agent."""

    data: Array
    is_whole: bool  # else it holds only the `state_dict`


class SetAside(NamedTuple):
    """An agent as it is to be saved, with what a restored copy must repeat."""

    forms: list[Form]  # the best first
    values: Array | None  # None if it cannot predict


class PlainLearner(Learner):
    """A learner around a user's Python object. `plain` holds it; `agent` is a bridge to it."""

    is_plain = True

    def __init__(
        self, settings: AgentSettings, code: Code, space: Space, seed: int, plain: PlainAgent
    ) -> None:
        self.plain = plain
        self._faults: list[BaseException] = []
        self._set_aside: SetAside | None = None
        self._pickling_error = ""
        bridge = bridged_agent(plain, space.dims, len(settings.columns), self._faults)
        super().__init__(settings, code, space, seed, bridge, plain.rng)

    @property
    def compiled_code(self) -> list[Code]:
        return []

    @contextlib.contextmanager
    def running(self, is_frozen: bool) -> Iterator[None]:
        had_torch = "torch" in sys.modules
        with self.code.running(), self.plain.running(is_frozen):
            yield
            if self._faults:
                raise self._faults.pop()
        if "torch" in sys.modules and not had_torch:
            raise UserError(LATE_TORCH)

    @contextlib.contextmanager
    def testing(self, test: Callable[[], CurrentTest]) -> Iterator[None]:
        self.plain.current_test = test
        try:
            yield
        finally:
            self.plain.current_test = None

    def _forms(self) -> Iterator[Form]:
        """The agent in each form that can be pickled, the best first.

        Beside the whole object goes its `state_dict`, as that may cover a global too.
        """
        plain = self.plain
        whole = {"whole": plain.user_agent}
        forms = [whole]
        advice = ADVICE
        if hasattr(plain.user_agent, "state_dict"):
            try:
                with plain.running(is_frozen=True):
                    state = {"state": plain.user_agent.state_dict()}
                forms = [whole | state, state, whole]
            except Exception as error:
                advice = f"and its state_dict() raises {one_line(error)[:200]}"
        plain.restore_generators()
        rest = {"rng": plain.rng, "generators": plain.generators, "recent": list(plain.recent)}
        for form in forms:
            try:
                with self.code.program.importable():
                    data = pickled(form | rest | {"has_old_hash": plain.has_old_hash})
            except Exception as error:  # pickling runs anyone's code
                self._pickling_error = f"it cannot be pickled ({one_line(error)[:200]}); {advice}"
            else:
                yield Form(data, "whole" in form)

    def _arrays(self, data: Array) -> Arrays:
        return {AGENT_PICKLE: data} | self._scale_arrays()

    def _scale_arrays(self) -> Arrays:
        """The arrays of the wrapper that rescales the agent's states, if it has one."""
        is_rescaled = isinstance(self.agent, Rescaled)
        return flatten(self.agent._replace(inner=None)) if is_rescaled else {}

    def snapshot(self) -> Arrays:
        form = next(self._forms(), None)
        if form is None or not self._can_learn_on(form):
            raise CannotResumeError(self._pickling_error)
        return self._arrays(form.data)

    def _can_learn_on(self, form: Form) -> bool:
        return form.is_whole or has_own_state_dict(self.plain.user_agent)

    def set_aside(self) -> None:
        """Keep the agent as it is now for `saved`, since we cannot know what `predict` changes."""
        forms = list(itertools.islice(self._forms(), 2))
        self._set_aside = SetAside(forms, None)
        with contextlib.suppress(Exception):  # an agent that is never frozen may have a stub
            self._set_aside = SetAside(forms, self.plain.recent_values())

    def saved(self) -> Arrays:
        """The whole object if a copy of it has the agent's values, or else its `state_dict`.

        That is checked only when it is opened: building an agent here might empty the user's log.
        """
        self.plain.restore_generators()
        if not self._set_aside:
            self.set_aside()
        assert self._set_aside
        forms, expected = self._set_aside
        self._set_aside = None
        problem = self._pickling_error
        for form in forms:
            try:
                copy = functools.partial(self._copy, form.data)
                if form.is_whole and not _has_values(copy, expected):
                    raise UserError("it has other values")
            except Exception as error:
                problem = f"a restored copy fails ({one_line(error)[:200]}); {ADVICE}"
                continue
            self.why_not_resumable = "" if self._can_learn_on(form) else problem
            arrays = self._arrays(form.data)
            if expected is not None:
                arrays[VALUES] = expected
            return arrays
        raise CannotResumeError(problem)

    def _copy(self, data: Array) -> PlainAgent:
        """The agent in a pickle of the whole object."""
        with self.code.program.importable():
            stored = unpickled(data)
        return self._holding(stored["whole"], stored["rng"], stored)

    def restored(self, arrays: Arrays, path: Path) -> "PlainLearner":
        """A learner with the agent of a file. Raises unless that has the values it had then."""
        with parsing(path):
            is_alike = _has_values(lambda: self._imported_anew()._load(arrays), arrays.get(VALUES))
        if not is_alike:
            raise UserError(
                f"the agent in {path} has other values than when it was saved; {ADVICE}, "
                "also any global. If it hashes strings, start Python with PYTHONHASHSEED=0"
            )
        with parsing(path):
            plain = self._load(arrays)
            learner = PlainLearner(self.settings, self.code, self.space, self.seed, plain)
            arrays = with_review(arrays, learner._scale_arrays())
            for name, array in learner._scale_arrays().items():
                array[:] = arrays[name]
        return learner

    def _imported_anew(self) -> "PlainLearner":
        """A new agent, with modules and globals of its own."""
        return self._new(dataclasses.replace(self.code))

    def _new(self, code: Code) -> "PlainLearner":
        return cast(PlainLearner, new_learner(self.settings, code, self.space, self.seed))

    def _load(self, arrays: Arrays) -> PlainAgent:
        """The agent in a file's arrays: the whole object, or a new one with its `state_dict`."""
        with self.code.program.importable():
            if AGENT_PICKLE in arrays:
                stored = unpickled(arrays[AGENT_PICKLE])
            else:
                stored = _from_old_file(arrays)
        if stored["has_old_hash"]:
            old_files.give_old_hash(self.code.program)
        if "state" in stored:
            new = self._new(self.code)
            try:
                with new.running(is_frozen=False):
                    new.plain.user_agent.load_state_dict(stored["state"])
            except UserError:
                if "whole" not in stored:  # else the state serves only to restore globals
                    raise
        if "whole" in stored:
            return self._holding(stored["whole"], stored["rng"], stored)
        new.rng.words[:] = stored["rng"].words
        return self._holding(new.plain.user_agent, new.rng, stored)

    def _holding(self, user_agent: Any, rng: Rng, stored: dict[str, Any]) -> PlainAgent:
        """A `PlainAgent` around a restored object, with the rest of what was stored beside it."""
        generators = self.plain.generators | stored["generators"]
        plain = PlainAgent(user_agent, self.code.program, self.space.actions, rng, generators)
        plain.recent.extend(stored["recent"])
        plain.has_old_hash = stored["has_old_hash"]
        return plain


def _from_old_file(arrays: Arrays) -> dict[str, Any]:
    """What today's pickle would hold, from a file of a release that stored no pickle."""
    old = old_files.unpack(arrays)
    rng = stream(0)
    rng.words[:] = old["rng"]
    return {
        "state": old["state_dict()"],
        "rng": rng,
        "generators": old["generators"],
        "recent": [],
        "has_old_hash": True,
    }


def _has_values(restore: Callable[[], PlainAgent], expected: Array | None) -> bool:
    """Whether a restored copy has these values. If two copies disagree, there is no telling."""
    if expected is None:
        return True
    actual = restore().recent_values()
    if _are_close(actual, expected):
        return True
    return not _are_close(actual, restore().recent_values())


def _are_close(actual: Array, expected: Array) -> bool:
    """Whether two sets of values differ by no more than another CPU's rounding may."""
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(actual, expected, rtol=0, atol=1e-4 * scale, equal_nan=True))
