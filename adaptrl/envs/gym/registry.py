"""From `env.id` to Gymnasium's record of the env."""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import pickle
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs import registration

from adaptrl.core.opened_files import Held, Opened, held

_imported: dict[str, tuple[str, Opened]] = {}  # each package's file, and all that its import read


def import_module(env_id: str, folders: Iterable[Path]) -> None:
    """Import the module of `module:Name-v0` if it lies in these folders.

    It is imported anew after an edit to any file that it read, a helper or data.
    """
    name = env_id.rpartition(":")[0]
    top, places = name.partition(".")[0], [*map(str, folders)]
    importlib.invalidate_caches()
    spec = PathFinder.find_spec(top, places) if top.isidentifier() else None
    if not (spec and spec.origin):
        return
    origin, opened = _imported.get(top, (spec.origin, Opened()))
    is_current = origin == spec.origin and not opened.outdated()
    if top in sys.modules and is_current and (top not in _imported or held[top].is_current()):
        return
    memory = held.pop(top, Held())
    files = set[str]().union(*(own.digests for own in (opened, memory, *memory.used.values())))
    for old, module in [*sys.modules.items()]:
        is_helper = old != "__main__" and getattr(module, "__dict__", {}).get("__file__") in files
        if old.partition(".")[0] == top or is_helper:
            del sys.modules[old]
    home = str(Path(spec.origin).parents[bool(spec.submodule_search_locations)])
    # Byte code would miss an edit within the same second.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, home)
    try:
        _imported[top] = spec.origin, _import(name)
    finally:
        sys.dont_write_bytecode = before
        sys.path.remove(home)
    sys.path += [home] * (home not in sys.path)  # for what it imports later


def _import(name: str) -> Opened:
    """Import a module, and record the data files that it reads as inputs of its envs."""
    opened = Opened()
    with opened.watching():
        importlib.import_module(name)
    # Source files are left out, since the env's source is in the hash already.
    data = {path: digest for path, digest in opened.inputs().items() if not path.endswith(".py")}
    held[name.partition(".")[0]].digests |= data
    return opened


def find_spec(env_id: str) -> Any:
    """Gymnasium's spec of an env id; that of the latest version if the id names none."""
    module, _, name = env_id.rpartition(":")
    if module and module not in sys.modules:
        _import(module)
    namespace, stem, version = registration.parse_env_id(name)
    if version is None and name not in gymnasium.registry:
        version = registration.find_highest_version(namespace, stem)
    return gymnasium.spec(registration.get_env_id(namespace, stem, version))


def is_stock(spec: Any) -> bool:
    """Whether Gymnasium itself registered this env, and not the user under a new name."""
    is_theirs = str(spec.entry_point).startswith("gymnasium.") and not spec.namespace
    return is_theirs and f'id="{spec.id}"' in _stock_source()


def portable(spec: Any) -> Any:
    """The spec with its entry point loaded, since another process may not find it by name."""
    if is_stock(spec) or not isinstance(spec.entry_point, str):
        return spec
    return dataclasses.replace(spec, entry_point=registration.load_env_creator(spec.entry_point))


def users_specs() -> dict[str, bytes]:
    """The user's specs that can be pickled, as pickles. All are needed: an env may make another."""
    found = {}
    for name, spec in [*gymnasium.registry.items()]:
        if is_stock(spec):
            continue
        with contextlib.suppress(Exception):
            is_ready = str(spec.entry_point).partition(":")[0] in sys.modules
            found[name] = cloudpickle.dumps(portable(spec) if is_ready else spec)
    return found


def register_again(specs: dict[str, bytes]) -> None:
    for name in specs.keys() - gymnasium.registry.keys():
        with contextlib.suppress(Exception):
            gymnasium.registry[name] = pickle.loads(specs[name])


@functools.cache
def _stock_source() -> str:
    return inspect.getsource(gymnasium.envs)
