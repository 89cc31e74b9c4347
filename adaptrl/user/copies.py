"""Pickling what a script or a notebook has defined, which exists only in its memory.

Stored pickles name the function `_cached`, so it must keep its name.
"""

import contextlib
import dataclasses
import functools
import io
import sys
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any, Self

import cloudpickle

from adaptrl.core.errors import one_line
from adaptrl.core.text import warn_once
from adaptrl.user.helpers import Helper, find_helpers, users_spec

CACHED_FUNCTION = type(functools.cache(print))  # the class has no public name


class Copy(cloudpickle.Pickler):  # type: ignore[misc]
    """The pickle of an object, as `data`, and the user's `functions` that it holds."""

    def __init__(self, value: Any, modules: Sequence[ModuleType]) -> None:
        """Pickle `value`. What the `modules` define is copied as it is now, and not only named."""
        file = io.BytesIO()
        super().__init__(file)
        self.functions: list[FunctionType] = []
        self.copied_modules = {"__main__", *(module.__name__ for module in modules)}
        with contextlib.ExitStack() as stack:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            self.write(value)
        self.data = file.getvalue()

    @classmethod
    def of(cls, value: Any, owner: str) -> Self:
        """Pickle `value` with the user's modules, or else without them and warn of `owner`."""
        try:
            return cls(value, users_modules())
        except Exception as error:  # pickling runs anyone's code
            try:
                copy = cls(value, [])
            except Exception:
                raise error from None
            warn_once(
                f"each seed imports the modules of {owner} anew, without what this script "
                f"has assigned to them, as they cannot be copied ({one_line(error)})"
            )
            return copy

    @property
    def helpers(self) -> tuple[Helper, ...]:
        """The files that its functions come from, and those that they import."""
        by_path = {}
        for function in self.functions:
            for helper in _helpers_of(function, id(function.__code__)):
                by_path[helper.path] = helper
        return tuple(sorted(by_path.values()))

    def write(self, value: Any) -> None:
        """Write the pickle. A subclass may add to it."""
        self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        """Pickle a value, and note it if it is one of the user's functions."""
        if value is dataclasses.MISSING:  # a copy of it would pass for a field's default
            return getattr, (dataclasses, "MISSING")
        if isinstance(value, FunctionType) and value.__module__ in self.copied_modules:
            self.functions.append(value)
        elif isinstance(value, CACHED_FUNCTION) and value.__module__ in self.copied_modules:
            return _cached, (value.__wrapped__, value.cache_parameters())  # else it is only named
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


@functools.cache
def _helpers_of(function: FunctionType, version: int) -> tuple[Helper, ...]:
    """The user's files that a function's module needs, as they were when first read.

    A file may be edited while its old code lives on. IPython's autoreload gives a function new
    code, and so a new `version`.
    """
    return find_helpers([function.__module__])


def users_modules() -> list[ModuleType]:
    """The imported modules of Python source that are no library's, and not yet copied by value."""
    packages = {name for name in list(sys.modules) if "." not in name and users_spec(name)}
    packages -= cloudpickle.list_registry_pickle_by_value()
    return [
        module
        for name, module in list(sys.modules.items())
        if name.split(".")[0] in packages and getattr(module, "__name__", None) == name
    ]
