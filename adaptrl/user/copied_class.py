"""A class of settings from a script or a notebook: its pickle, and the program made from that.

The program's module holds the copied classes and functions, as that of a file would. So a saved
agent only names them, and the script's own classes are never touched.
"""

import io
import linecache
import pickle
import sys
import typing
from collections.abc import Sequence
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numba

from adaptrl.core.errors import UserError, one_line
from adaptrl.core.jit import USERS_FUNCTIONS, compiled, kernel
from adaptrl.core.schema import Schema
from adaptrl.user.copies import Copy
from adaptrl.user.definitions import definition, source_text
from adaptrl.user.helpers import Helper, find_helpers, imported_names
from adaptrl.user.pickles import reduced_code
from adaptrl.user.program import Program


class ClassCopy(Copy):
    """The pickle of a class of settings, with the source of all the user's code in it."""

    def __init__(self, settings: type, modules: Sequence[ModuleType]) -> None:
        self.classes: list[type] = []  # those that are copied, and not only named
        self._users_functions: list[FunctionType] = []  # those that are copied, and no library's
        self._named_modules: set[str] = set()  # those that loading the pickle imports
        super().__init__(settings, modules)
        self.text = source_text([settings, *self.classes], self._users_functions)

    @property
    def helpers(self) -> tuple[Helper, ...]:
        """The user's files, including those that the pickle names or a function imports."""
        imported = find_helpers([*self._named_modules, *imported_names(self.text)])
        by_path = {helper.path: helper for helper in (*imported, *super().helpers)}
        return tuple(sorted(by_path.values()))

    def write(self, settings: type) -> None:
        """Write the class, and then what `CopiedProgram` needs to know of its parts."""
        self.dump(settings)
        lines: dict[str, dict[int, str]] = {}
        functions = self._users_functions
        for function in functions:
            source = definition(function)
            if source.text:
                lines.setdefault(function.__code__.co_filename, {}).update(source.lines)
        # Annotations that are strings mean something only in their own module.
        schemas = [cls for cls in self.classes if issubclass(cls, Schema)]
        compiled_methods = {
            id(member) for cls in self.classes if _is_compiled(cls) for member in vars(cls).values()
        }
        parts = {
            "classes": list(self.classes),
            "functions": [f for f in functions if f.__qualname__.isidentifier()],  # top-level ones
            "kernels": [
                f for f in functions if f in USERS_FUNCTIONS and id(f) not in compiled_methods
            ],
            "hints": {cls: typing.get_type_hints(cls, include_extras=True) for cls in schemas},
            "lines": lines,
        }
        self.dump(parts)

    def reducer_override(self, value: Any) -> Any:
        """Pickle a value, and note which classes, functions and modules the pickle involves."""
        if isinstance(value, CodeType):  # cloudpickle would drop the name of its file
            return reduced_code(value)
        if isinstance(value, type) and value.__bases__ == (numba.types.NamedTuple,):
            return type(None), ()  # the `_type` of a compiled class, which gets a new one
        reduced = super().reducer_override(value)
        if isinstance(value, ModuleType):
            self._named_modules.add(value.__name__)
        elif isinstance(value, type | FunctionType) and reduced is NotImplemented:
            self._named_modules.add(str(value.__module__))
        elif isinstance(value, FunctionType):
            home = value.__globals__.get("__name__")
            if home in self.copied_modules or home not in sys.modules:
                self._users_functions.append(value)
        elif isinstance(value, type) and len(reduced) > 2:  # else it is one such as NoneType
            self.classes.append(value)
            return _untracked(*reduced)
        return reduced


def _untracked(make: Any, arguments: tuple[Any, ...], *rest: Any) -> tuple[Any, ...]:
    """A class's reduction without its tracking id, with which loading overwrites the original."""
    *before, _tracking_id, extra = arguments
    return make, (*before, None, extra), *rest


def _is_compiled(cls: type) -> bool:
    return issubclass(cls, tuple) and "_type" in vars(cls)


class CopiedProgram(Program):
    """A program whose module is filled from the `data` of a `ClassCopy`."""

    def __init__(
        self, file: str, text: str, helpers: Sequence[Helper], seed: int, data: bytes
    ) -> None:
        self.data = data
        self._origins: list[str] = []  # the files and cells in which its functions were written
        super().__init__(file, text, helpers, seed)

    @property
    def files(self) -> list[str]:
        return [*super().files, *self._origins]

    def define(self) -> None:
        """Load the pickle, and make its classes and functions members of the module `main`."""
        unpickler = pickle.Unpickler(io.BytesIO(self.data))
        try:
            settings = unpickler.load()
            parts = unpickler.load()
        except Exception as error:  # unpickling runs anyone's code
            raise UserError(
                f"the copy of the agent's class cannot be opened ({one_line(error)[:200]}); "
                "it needs the Python and the libraries that made it"
            ) from error
        namespace = vars(self.main)
        namespace["Settings"] = settings
        for part in parts["classes"] + parts["functions"]:
            name = part.__name__
            while name in namespace and namespace[name] is not part:
                name += "_"
            namespace[name] = part
            part.__module__ = self.main.__name__
            part.__qualname__ = name
        for cls, hints in parts["hints"].items():
            cls.__annotations__ = hints
        # Numba knows only the originals.
        for cls in parts["classes"]:
            if _is_compiled(cls):
                compiled(cls)
        for function in parts["kernels"]:
            kernel(function)
        self._origins = list(parts["lines"])
        for file, lines in parts["lines"].items():
            _show_in_tracebacks(file, lines)


def _show_in_tracebacks(file: str, lines: dict[int, str]) -> None:
    """Let Python find the lines of a cell, which has no file."""
    text = "".join(lines.get(number, "\n") for number in range(1, max(lines, default=0) + 1))
    loader = SimpleNamespace(get_source=lambda _: text)
    linecache.lazycache(file, {"__name__": "__main__", "__loader__": loader})
