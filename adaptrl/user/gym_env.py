"""A Gymnasium env that is not Gymnasium's own: tests play on a copy, and snapshots pickle it."""

import contextlib
import copy
import functools
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

from gymnasium.utils import EzPickle

from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.encoding import REAL
from adaptrl.core.env import Space
from adaptrl.core.errors import CannotResumeError, UserError, one_line
from adaptrl.core.schema import spell
from adaptrl.core.text import warn_once
from adaptrl.envs.gym.driver import BridgedEnv, Driver, Tester, bridged_env
from adaptrl.envs.gym.outline import Outline, outline_of, time_limits
from adaptrl.envs.gym.wrappers import freeze_statistics, layers
from adaptrl.envs.gymnasium import Settings
from adaptrl.runs.arrays import PICKLE_SUFFIX
from adaptrl.user import old_files
from adaptrl.user.gym_code import GymCode
from adaptrl.user.helpers import Helper
from adaptrl.user.pickles import pickled, unpickled
from adaptrl.user.probe import Answers, for_hash, probe
from adaptrl.user.processes import in_new_process

PICKLE = f"env{PICKLE_SUFFIX}"  # in a snapshot
MAX_BYTES = 10_000_000  # of an env's pickle, since each seed stores one
DIFFERS = "a copy of it answers differently"


class Inspection(NamedTuple):
    """What a new process has found out by making and playing the env."""

    outline: Outline
    helpers: tuple[Helper, ...]
    answers: Answers
    identity: str  # of one of adaptrl's envs behind Gymnasium's interface
    copy_flaw: str  # what is wrong with a deep copy, if anything
    pickle_flaw: str  # what is wrong with a copy from a pickle, if anything
    fault: str  # what went wrong under random actions, if anything
    is_repeatable: bool = True


class UsersEnv(Settings):
    """The settings of a user's Gymnasium env, together with its code."""

    is_users: ClassVar[bool] = True

    def with_code(self, code: GymCode) -> Self:
        """Attach the env's code, which is no setting, and return these settings."""
        vars(self)["_code"] = code
        return self

    def replaced(self, **changes: Any) -> Self:
        return super().replaced(**changes).with_code(self.code)

    @property
    def code(self) -> GymCode:
        """The code that `with_code` has attached."""
        code: GymCode = vars(self)["_code"]
        return code

    @functools.cached_property
    def inspection(self) -> Inspection:
        """What the env is like. It is made in a new process, once for each set of arguments."""
        inspections: dict[str, Inspection] = self.code.inspections
        key = spell([self.kwargs, self.actions, self.wrappers])
        if key not in inspections:
            inspection = in_new_process(self._inspect)
            self.code.helpers = inspection.helpers
            if inspection.copy_flaw and inspection.pickle_flaw:  # the env itself may not repeat
                is_repeatable = in_new_process(self._inspect).answers == inspection.answers
                inspection = inspection._replace(is_repeatable=is_repeatable)
            inspections[key] = inspection
        return inspections[key]

    def _inspect(self) -> Inspection:
        """Make the env, play it, and see whether its copies answer alike."""
        modules_before = set(sys.modules)
        with contextlib.closing(self.make(0)) as env:
            outline = outline_of(env, self.id, self.spec.id, self.actions)
            # The same actions whatever the agent, so that reports take it for one env.
            probed = outline
            if self.actions == REAL:
                probed = outline_of(env, self.id, self.spec.id, None)
            low, high = (-math.inf,) * len(probed.axes), (math.inf,) * len(probed.axes)
            space = Space(low, high, probed.actions, probed.first_action, probed.encoding)
            answers, fault = probe(env, f"env.id={self.id}", space)
            identity = getattr(env.unwrapped, "adaptrl_identity", "")

        def flaw_of(copier: Callable[[Any], Any]) -> str:
            with contextlib.closing(self.make(0)) as original:
                try:
                    on_copies = probe(original, f"env.id={self.id}", space, copier)
                    return "" if on_copies == (answers, fault) else DIFFERS
                except Exception as error:  # copying runs anyone's code
                    return one_line(error)[:200]

        copy_flaw = flaw_of(_deep_copy)
        pickle_flaw = flaw_of(lambda env: unpickled(_pickled(env)))
        program = self.code.register(0)
        if self.code.helpers is None:  # an entry point may name further modules
            program.add_helpers(sys.modules.keys() - modules_before)
        helpers = self.code.helpers or program.helpers
        return Inspection(outline, helpers, answers, identity, copy_flaw, pickle_flaw, fault)

    @functools.cached_property
    def outline(self) -> Outline:
        return self.inspection.outline

    @property
    def why_only_algorithms(self) -> str:
        """Why our agents cannot play the env, if so. Unlike an algorithm, they try every action."""
        return self.outline.why_no_space or self.inspection.fault

    @property
    def behaviour(self) -> str:
        """What tells this env from others with the same source, for a run's hash."""
        answers = for_hash(self.inspection.answers) if self.inspection.is_repeatable else ""
        return "\n".join([answers, self.inspection.identity, self.code.arguments])

    def check_testable(self) -> None:
        """Refuse the env if tests cannot play on a copy of it, and warn if they may mislead."""
        inspection = self.inspection
        if not inspection.is_repeatable:
            warn_once(
                f"env.id={self.id} answers the same seed in different ways, so its runs cannot be "
                "repeated; draw from self.np_random, and call super().reset(seed=seed)"
            )
        if self.test_env == "new" or not inspection.copy_flaw:
            return
        if inspection.copy_flaw != DIFFERS:
            raise _cannot_copy(f"env.id={self.id}", inspection.copy_flaw)
        if not inspection.is_repeatable:
            return
        # A pickle keeps closures and views. If it too differs, the cause lies outside the object.
        if inspection.pickle_flaw != DIFFERS:
            cause = f"{DIFFERS}, as when a lambda holds `self` or an array is a view of another"
            raise _cannot_copy(f"env.id={self.id}", cause)
        warn_once(
            f"env.id={self.id}: {DIFFERS}, as when it keeps state in a global or goes by the "
            "order of a set. Tests play on such a copy, and what they do to a global remains"
        )

    def make(self, seed: int) -> Any:
        self.code.register(seed)
        return super().make(seed)

    def copy_for_tests(self, learner: Driver, seed: int) -> BridgedEnv:
        """The env for tests: before each round, a new deep copy of the one that `learner` plays."""

        def renew() -> Any:
            try:
                env = _deep_copy(learner.env)
            except Exception as error:
                raise _cannot_copy("it", one_line(error)[:200]) from None
            if self.has_statistics:
                freeze_statistics(env)
            return env

        # No run learns on such an env, but one from an earlier release may be evaluated.
        if self.inspection.copy_flaw not in ("", DIFFERS):
            return bridged_env(Tester(learner, lambda: learner.env, closes=False))
        return bridged_env(Tester(learner, renew, closes=False))

    @property
    def why_not_resumable(self) -> str:
        flaw = self.inspection.pickle_flaw
        return f"env.id={self.id} cannot be saved ({flaw})" if flaw else ""

    def state(self, envs: tuple[Any, Any], is_last: bool) -> Arrays:
        """The env's part of a snapshot, with its pickle. The last pickle is checked by playing."""
        env = learning_env(envs)
        space = self.space()
        arrays = super().state(envs, is_last)  # first, as the check below plays the env
        try:
            data = _pickled(env)
            is_checked = is_last and self.inspection.is_repeatable
            if is_checked and probe(unpickled(data), "", space) != probe(env, "", space):
                raise UserError(DIFFERS)
        except Exception as error:
            raise CannotResumeError(
                f"env.id={self.id} cannot be saved ({one_line(error)[:200]})"
            ) from None
        return arrays | {PICKLE: data}

    def load_state(self, envs: tuple[Any, Any], arrays: Mapping[str, Array]) -> None:
        if PICKLE in arrays:
            replace_learning_env(envs, unpickled(arrays[PICKLE]))
        elif old_files.has_env(arrays):
            old_files.load_env(learning_env(envs), arrays)
        else:
            raise CannotResumeError(f"env.id={self.id} was not saved")
        super().load_state(envs, arrays)


def learning_env(envs: tuple[Any, Any]) -> Any:
    """The Gymnasium env on which a trainer's agent learns."""
    return envs[0].call.driver.env


def replace_learning_env(envs: tuple[Any, Any], learned: Any) -> None:
    """Put an env that has learned in the place of a new one, whose time limit may be higher."""
    for old, new in zip(time_limits(learned), time_limits(learning_env(envs)), strict=False):
        old._max_episode_steps = new._max_episode_steps
    envs[0].call.driver.env = learned


def _pickled(env: Any) -> Array:
    data = pickled(env)
    if len(data) > MAX_BYTES:
        raise UserError(
            f"it holds {len(data) / 1e6:.0f} MB, and the limit is {MAX_BYTES / 1e6:.0f}; "
            "keep constant data in a global"
        )
    return data


def _deep_copy(env: Any) -> Any:
    """A deep copy of an env. `copy.deepcopy` alone would make an `EzPickle` anew, without state."""
    remade = [
        layer
        for layer in layers(env)
        if isinstance(layer, EzPickle) and not hasattr(type(layer), "__deepcopy__")
    ]
    copies = {id(layer): object.__new__(type(layer)) for layer in remade}
    for layer in remade:
        vars(copies[id(layer)]).update(copy.deepcopy(vars(layer), copies))
    return copy.deepcopy(env, copies)


def _cannot_copy(name: str, cause: str) -> UserError:
    return UserError(
        f"{name} cannot be deep-copied for its tests ({cause}); "
        "to test on a new instance instead, add env.test_env=new"
    )
