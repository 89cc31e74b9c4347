"""The code of a user's Gymnasium env, in a form that a new process can register.

A module that the id names is imported there. What a script or a notebook has registered exists only
in its memory, and so travels as a pickle.
"""

import contextlib
import dataclasses
import functools
import inspect
import io
import json
import pickle
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import load_env_creator

from adaptrl.core.errors import UserError, one_line
from adaptrl.core.text import warn_once
from adaptrl.envs.gym import stock
from adaptrl.envs.gymnasium import making
from adaptrl.user.helpers import Helper, find_helpers, users_spec
from adaptrl.user.program import Program

IMPORT_SEEDS = 2**31  # so that a module does not draw the very numbers that its env's maker does
CACHED = type(functools.cache(print))

_registered: dict[tuple[str, bytes], Program] = {}


class GymCode:
    """A user's Gymnasium env, before it is made. The command's own process never makes it."""

    def __init__(self, env_id: str, folders: Sequence[Path], stored: Sequence[Helper] = ()) -> None:
        """The id's module is looked for in `folders` first, unless a run has `stored` its files."""
        self.module, _, name = env_id.rpartition(":")
        self.folders = [str(folder) for folder in folders]
        self.helpers = tuple(stored) or None  # None until a process has imported them
        self.spec, self.other_specs = b"", list[bytes]()
        self.inspections: dict[str, Any] = {}  # what was found out about the env, by its settings
        self.script = ""  # the source of a script's functions that the env needs
        self.arguments = ""  # the registered arguments of a pickled env, as JSON
        if self.module and not all(map(str.isidentifier, self.module.split("."))):
            raise UserError(f"env.id={env_id} must begin with a module's name, as in mine:Car-v0")
        if not stored and (not self.module or self.module in sys.modules):
            with making(env_id):
                spec = stock.find_spec(name)
            self._take_from_memory(spec)

    def _take_from_memory(self, spec: Any) -> None:
        others = [each for each in gymnasium.registry.values() if each is not spec]
        modules = _users_modules()
        for other in others:  # an env may make another
            if not stock.is_stock(other):
                with contextlib.suppress(Exception):
                    self.other_specs.append(_Registration(other, modules).data)
        try:
            registration = _Registration(spec, modules)
        except Exception as error:  # pickling runs anyone's code
            try:
                registration = _Registration(spec, [])
            except Exception:
                raise _cannot_send(error) from None
            warn_once(
                f"each seed imports the modules of env.id={spec.id} anew, without what this script "
                f"has assigned to them, as they cannot be copied ({one_line(error)})"
            )
        self.spec = registration.data
        functions = registration.functions
        helpers = {helper.path: helper for f in functions for helper in _helpers_of(f)}
        self.helpers = tuple(sorted(helpers.values())) or None
        in_script = (_source(f) for f in functions if f.__module__ == "__main__")
        self.script = "\n\n".join(dict.fromkeys(filter(None, in_script)))
        if not self.module:  # else they stand in its source
            self.arguments = json.dumps(spec.kwargs, skipkeys=True, default=lambda _: None)

    def register(self, seed: int) -> Program:
        """Make the env known to Gymnasium in this process, which must be a seed's own."""
        if (key := (self.module, self.spec)) in _registered:
            return _registered[key]
        text = "" if self.spec else f"import {self.module}"
        try:
            program = Program("<env.id>", text, self.helpers, IMPORT_SEEDS + seed, self.folders)
        except UserError as error:
            raise UserError(f"cannot import {self.module}, which env.id names ({error})") from None
        program.install()
        _registered[key] = program
        for data in self.other_specs:
            with contextlib.suppress(Exception):  # the env may not need it
                _register(data)
        try:
            if self.spec:
                _register(self.spec)
        except Exception as error:
            raise _cannot_send(error) from None
        return program

    @property
    def texts(self) -> dict[str, str]:
        """The source, by its names in a run folder: `env`, and others such as `env/helper`."""
        texts = {"env/__main__" if self.module else "env": self.script} if self.script else {}
        for helper in self.helpers or ():
            texts["env" if helper.module == self.module else f"env/{helper.path}"] = helper.text
        return texts


def stored_helpers(env_id: str, texts: dict[str, str]) -> list[Helper]:
    """The files of an id's module, from `GymCode.texts`. There are none for a script's env."""
    path = env_id.rpartition(":")[0].replace(".", "/")
    if not path or "env" not in texts or "env/__main__" in texts:
        return []
    helpers = [Helper(name[4:], text) for name, text in texts.items() if name.startswith("env/")]
    is_package = any(helper.path.startswith(f"{path}/") for helper in helpers)
    return sorted([*helpers, Helper(f"{path}/__init__" if is_package else path, texts["env"])])


def _cannot_send(error: Exception) -> UserError:
    return UserError(
        f"the env cannot be copied to a seed's process ({one_line(error)}); "
        "make that object in the env's constructor, or move the env to a module"
    )


def _register(data: bytes) -> None:
    spec = pickle.loads(data)
    gymnasium.registry[spec.id] = spec


class _Registration(cloudpickle.Pickler):  # type: ignore[misc]
    """The pickle of an env's record, and the user's functions that it holds."""

    def __init__(self, spec: Any, modules: Sequence[ModuleType]) -> None:
        """What the `modules` define is copied, with the values that a script has given to them."""
        super().__init__(file := io.BytesIO())
        self.functions: list[FunctionType] = []
        self._copied = {"__main__", *(module.__name__ for module in modules)}
        if isinstance(spec.entry_point, str) and spec.entry_point.split(":")[0] in sys.modules:
            spec = dataclasses.replace(spec, entry_point=load_env_creator(spec.entry_point))
        with contextlib.ExitStack() as stack:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            self.dump(spec)
        self.data = file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and value.__module__ in self._copied:
            self.functions.append(value)
        elif isinstance(value, CACHED) and value.__module__ in self._copied:  # else only named
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


# Both keep the text as it was first read, since a file may be edited while its old code lives on.
@functools.cache
def _helpers_of(function: FunctionType) -> tuple[Helper, ...]:
    return find_helpers([function.__module__])


@functools.cache
def _source(function: FunctionType) -> str:
    with contextlib.suppress(OSError, TypeError):
        return textwrap.dedent(inspect.getsource(function))
    return ""


def _users_modules() -> list[ModuleType]:
    """The imported modules of Python source that are no library's, and not yet copied by value."""
    packages = {name for name in list(sys.modules) if "." not in name and users_spec(name)}
    packages -= cloudpickle.list_registry_pickle_by_value()
    return [
        module
        for name, module in list(sys.modules.items())
        if name.split(".")[0] in packages and getattr(module, "__name__", None) == name
    ]
