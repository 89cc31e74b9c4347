"""A plain agent as a `Learner`: it is saved as a pickle of the whole object."""

import contextlib
import dataclasses
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adaptrl.config.code import Code
from adaptrl.core.agent import AgentSettings, new_agent, watched
from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.env import Space
from adaptrl.core.errors import CannotResumeError, UserError, one_line
from adaptrl.core.global_rngs import global_states
from adaptrl.core.loop import AGENT_STREAM
from adaptrl.core.rescaling import Rescaled
from adaptrl.core.rng import stream
from adaptrl.core.schema import read, values
from adaptrl.engine.learner import Learner
from adaptrl.runs.arrays import flatten
from adaptrl.runs.files import parsing
from adaptrl.user import old_files
from adaptrl.user.checks import check_plain_agent, check_users_agent
from adaptrl.user.pickles import pickled, unpickled
from adaptrl.user.plain_agent import PlainAgent
from adaptrl.user.plain_bridge import bridge_to

PICKLE = "pickle"  # in a snapshot
ADVICE = "give it state_dict() and load_state_dict(state) for all that it learns"


def new_learner(settings: AgentSettings, code: Code, space: Space, seed: int) -> Learner:
    """A new agent of any kind. Only building a user's agent tells whether it is a plain one."""
    rng = stream(seed, AGENT_STREAM)
    if not code.source:
        agent = new_agent(settings, settings.seen(space), rng)
        return Learner(settings, code, space, seed, agent, rng)
    if code.seed != seed:
        code = dataclasses.replace(code, seed=seed)
    with code.running(), code.program.seeded():
        had_torch = "torch" in sys.modules
        settings = read(code.settings_class(AgentSettings), values(settings))
        agent, generators = new_agent(settings, settings.seen(space), rng), global_states()
    if "torch" in sys.modules and not had_torch:  # it could not be seeded before its import
        return new_learner(settings, code, space, seed)
    if isinstance(watched(agent), tuple):
        check_users_agent(agent, settings, code.text)
        return Learner(settings, code, space, seed, agent, rng)
    check_plain_agent(watched(agent), settings, code.text)
    plain = PlainAgent(agent, code.program, space.actions, rng, generators)
    return PlainLearner(settings, code, space, seed, plain)


class SetAside(NamedTuple):
    """An agent as it is to be saved, with what a restored copy must repeat."""

    pickles: list[Array]  # the best first
    states: list[Array]
    values: Array | None  # None if it cannot predict


class PlainLearner(Learner):
    """Its `agent` is a bridge to the user's object, which `plain` holds."""

    is_plain = True

    def __init__(
        self, settings: AgentSettings, code: Code, space: Space, seed: int, plain: PlainAgent
    ) -> None:
        self.plain, self.has_old_hash = plain, False
        self._faults: list[BaseException] = []
        self._set_aside: SetAside | None = None
        self._why_unpickled = ""
        bridge = bridge_to(plain, space.dims, len(settings.columns), self._faults)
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
            raise UserError("PyTorch was imported too late to be seeded; import it at the top")

    def _pickles(self) -> Iterator[Array]:
        """The agent in each form that can be pickled, the best first.

        Beside the whole object goes its `state_dict`, as that may cover a global too.
        """
        plain = self.plain
        forms = [{"whole": plain.own}]
        with contextlib.suppress(Exception), plain.running(is_frozen=True):
            state = {"state": plain.own.state_dict()}
            forms = [forms[0] | state, state, forms[0]]
        plain.forget_tests()
        rest = {"rng": plain.rng, "generators": plain.generators, "recent": list(plain.recent)}
        for form in forms:
            try:
                with self.code.program.installed():
                    data = pickled(form | rest | {"has_old_hash": self.has_old_hash})
            except Exception as error:  # pickling runs anyone's code
                self._why_unpickled = f"it cannot be pickled ({one_line(error)[:200]}); {ADVICE}"
            else:
                yield data

    def _arrays(self, data: Array) -> Arrays:
        return {PICKLE: data} | self._scale_arrays()

    def _scale_arrays(self) -> Arrays:
        is_rescaled = isinstance(self.agent, Rescaled)
        return flatten(self.agent._replace(watched=None)) if is_rescaled else {}

    def snapshot(self) -> Arrays:
        if (data := next(self._pickles(), None)) is None:
            raise CannotResumeError(self._why_unpickled)
        return self._arrays(data)

    def set_aside(self) -> None:
        """Keep the agent as it is now for `saved`, since we cannot know what `predict` changes."""
        pickles, states = list(itertools.islice(self._pickles(), 2)), list(self.plain.recent)
        self._set_aside = SetAside(pickles, states, None)
        with contextlib.suppress(Exception):  # an agent that is never frozen may have a stub
            self._set_aside = SetAside(pickles, states, self.plain.values_at(states))

    def saved(self) -> Arrays:
        """The first form that, restored in a new import of its file, has the agent's values."""
        self.plain.forget_tests()
        if not self._set_aside:
            self.set_aside()
        assert self._set_aside
        (pickles, states, expected), self._set_aside = self._set_aside, None
        flaw = self._why_unpickled

        def restored_values(data: Array) -> Array:
            new = new_learner(self.settings, dataclasses.replace(self.code), self.space, self.seed)
            assert isinstance(new, PlainLearner)
            return new.restored(self._arrays(data), Path("it")).plain.values_at(states)

        for data in pickles:
            try:
                if expected is None or _are_close(found := restored_values(data), expected):
                    return self._arrays(data)
                if not _are_close(found, restored_values(data)):  # they are random, beyond a seed
                    return self._arrays(data)
                flaw = f"a restored copy has other values, as when they lie in a global; {ADVICE}"
            except Exception as error:
                flaw = f"a restored copy fails ({one_line(error)[:200]})"
        raise CannotResumeError(flaw)

    def restored(self, arrays: Arrays, path: Path) -> "PlainLearner":
        """Opens a pickle, so the caller needs the user's word."""
        with parsing(path), self.code.program.installed():
            stored = unpickled(arrays[PICKLE]) if PICKLE in arrays else _from_old_file(arrays)
        if stored["has_old_hash"]:
            old_files.give_old_hash(self.code.program)
        own, rng = stored.get("whole"), stored["rng"]
        if "state" in stored:
            new = new_learner(self.settings, self.code, self.space, self.seed)
            assert isinstance(new, PlainLearner)
            # Beside the whole object, a state serves only to restore the user's globals.
            tolerated = [] if own is None else [Exception]
            with contextlib.suppress(*tolerated), new.running(is_frozen=False):
                new.plain.own.load_state_dict(stored["state"])
            if own is None:
                new.rng.words[:] = rng.words
                own, rng = new.plain.own, new.rng
        generators = self.plain.generators | stored["generators"]
        plain = PlainAgent(own, self.code.program, self.space.actions, rng, generators)
        plain.recent.extend(stored["recent"])
        learner = PlainLearner(self.settings, self.code, self.space, self.seed, plain)
        learner.has_old_hash = stored["has_old_hash"]
        with parsing(path):
            for name, array in learner._scale_arrays().items():
                array[:] = arrays[name]
        return learner


def _from_old_file(arrays: Arrays) -> dict[str, Any]:
    old = old_files.unpack(arrays)
    rng = stream(0)
    rng.words[:] = old["rng"]
    rest = {"rng": rng, "generators": old["generators"], "recent": [], "has_old_hash": True}
    return {"state": old["state_dict()"]} | rest


def _are_close(one: Array, other: Array) -> bool:
    return bool(np.allclose(one, other, rtol=1e-6, atol=1e-9, equal_nan=True))
