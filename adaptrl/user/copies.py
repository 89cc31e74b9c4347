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

CACHED = type(functools.cache(print))


class Copy(cloudpickle.Pickler):  # type: ignore[misc]
    """The pickle of an object, as `data`, and the user's `functions` that it holds."""

    def __init__(self, value: Any, modules: Sequence[ModuleType]) -> None:
        """What the `modules` define is copied, with the values that a script has given to them."""
        super().__init__(file := io.BytesIO())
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
        """A copy with the user's modules, or else without them. `owner` is for the warning."""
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
        found = (_helpers_of(function, id(function.__code__)) for function in self.functions)
        by_path = {helper.path: helper for helpers in found for helper in helpers}
        return tuple(sorted(by_path.values()))

    def write(self, value: Any) -> None:
        self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        if value is dataclasses.MISSING:  # a copy of it would pass for a field's default
            return getattr, (dataclasses, "MISSING")
        if isinstance(value, FunctionType) and value.__module__ in self.copied_modules:
            self.functions.append(value)
        elif isinstance(value, CACHED) and value.__module__ in self.copied_modules:
            return _cached, (value.__wrapped__, value.cache_parameters())  # else it is only named
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


@functools.cache
def _helpers_of(function: FunctionType, version: int) -> tuple[Helper, ...]:
    """The files as they were first read, since one may be edited while its old code lives on.

    IPython's autoreload gives a function new code, and so a new `version`.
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
