"""The code of a user's Gymnasium env, in a form that a new process can register.

A module that the id or a wrapper names is imported there. What a script or a notebook has
registered exists only in its memory, and so travels as a pickle.
"""

import contextlib
import dataclasses
import functools
import inspect
import json
import pickle
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from adaptrl.core.errors import UserError, one_line
from adaptrl.envs.gym import stock
from adaptrl.envs.gymnasium import making
from adaptrl.user.copies import Copy, users_modules
from adaptrl.user.helpers import Helper
from adaptrl.user.program import Program

IMPORT_SEEDS = 2**31  # so that a module does not draw the very numbers that its env's maker does

_registered: dict[tuple[str, bytes], Program] = {}  # by their imports and their pickled spec


class GymCode:
    """A user's Gymnasium env, before it is made. The command's own process never makes it."""

    def __init__(
        self, env_id: str, wrapper_modules: Sequence[str], folders: Sequence[Path],
        stored: Sequence[Helper] = (),
    ) -> None:  # fmt: skip
        """Modules are looked for in `folders` first, unless a run has `stored` their files."""
        self.wrapper_modules = wrapper_modules
        self.module, _, name = env_id.rpartition(":")
        self.folders = [str(folder) for folder in folders]
        self.helpers = tuple(stored) or None  # None until a process has imported them
        self.spec = b""  # the pickle of the env's `EnvSpec`, if it was taken from memory
        self.other_specs: list[bytes] = []  # those of the user's other envs, which it may make
        self.inspections: dict[str, Any] = {}  # what was found out about the env, by its settings
        self.copied: tuple[Helper, ...] = ()  # the files whose functions the pickle holds
        self.script = ""  # the source of a script's functions that the env needs
        self.arguments = ""  # the registered arguments of a pickled env, as JSON
        if self.module and not all(map(str.isidentifier, self.module.split("."))):
            raise UserError(f"env.id={env_id} must begin with a module's name, as in mine:Car-v0")
        if not self.module or (not stored and self.module in sys.modules):
            with making(env_id):
                spec = stock.find_spec(name)
            if self.module or not stock.is_stock(spec):
                self._take_from_memory(spec)

    def _take_from_memory(self, spec: Any) -> None:
        """Pickle an env that is registered in this process, and read its source."""
        modules = users_modules()
        for other_spec in list(gymnasium.registry.values()):
            if other_spec is not spec and not stock.is_stock(other_spec):
                with contextlib.suppress(Exception):  # the env may not need it
                    self.other_specs.append(Copy(_with_creator(other_spec), modules).data)
        try:
            registration = Copy.of(_with_creator(spec), f"env.id={spec.id}")
        except Exception as error:  # pickling runs anyone's code
            raise _cannot_send(error) from None
        self.spec = registration.data
        self.copied = registration.helpers
        if not self.wrapper_modules:  # else importing those tells the helpers
            self.helpers = self.copied or None
        sources = [_source(f) for f in registration.functions if f.__module__ == "__main__"]
        self.script = "\n\n".join(dict.fromkeys(source for source in sources if source))
        if not self.module:  # else they stand in its source
            self.arguments = json.dumps(spec.kwargs, skipkeys=True, default=lambda _: None)

    def register(self, seed: int) -> Program:
        """Make the env known to Gymnasium in this process, which must be a seed's own."""
        modules = list(self.wrapper_modules)
        if self.module and not self.spec:
            modules.insert(0, self.module)
        text = "\n".join(f"import {module}" for module in modules)
        key = text, self.spec
        if key in _registered:
            return _registered[key]
        try:
            program = Program("<env.id>", text, self.helpers, IMPORT_SEEDS + seed, self.folders)
        except UserError as error:
            keys = "env.id or env.wrappers" if self.wrapper_modules else "env.id"
            names = " and ".join(modules)
            raise UserError(f"cannot import {names}, which {keys} names ({error})") from None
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
        texts = {}
        if self.script:
            texts["env/__main__" if self.module else "env"] = self.script
        for helper in (*self.copied, *(self.helpers or ())):
            name = "env" if helper.module == self.module else f"env/{helper.path}"
            texts[name] = helper.text
        return texts


def stored_helpers(env_id: str, texts: dict[str, str]) -> list[Helper]:
    """The files of an id's module and of its wrappers, from `GymCode.texts`.

    There are none for a script's env.
    """
    path = env_id.rpartition(":")[0].replace(".", "/")
    if "env/__main__" in texts or (not path and "env" in texts):
        return []
    helpers = [
        Helper(name.removeprefix("env/"), text)
        for name, text in texts.items()
        if name.startswith("env/")
    ]
    if "env" in texts:
        is_package = any(helper.path.startswith(f"{path}/") for helper in helpers)
        helpers.append(Helper(f"{path}/__init__" if is_package else path, texts["env"]))
    return sorted(helpers)


def _cannot_send(error: Exception) -> UserError:
    return UserError(
        f"the env cannot be copied to a seed's process ({one_line(error)}); "
        "make that object in the env's constructor, or move the env to a module"
    )


def _register(data: bytes) -> None:
    spec = pickle.loads(data)
    gymnasium.registry[spec.id] = spec


def _with_creator(spec: Any) -> Any:
    """An `EnvSpec` that holds its entry point itself, not its name, if that is imported already."""
    if isinstance(spec.entry_point, str) and spec.entry_point.split(":")[0] in sys.modules:
        return dataclasses.replace(spec, entry_point=load_env_creator(spec.entry_point))
    return spec


@functools.cache
def _source(function: FunctionType) -> str:
    """A function's source as first read, since a file may be edited while its old code lives on."""
    with contextlib.suppress(OSError, TypeError):
        return textwrap.dedent(inspect.getsource(function))
    return ""
