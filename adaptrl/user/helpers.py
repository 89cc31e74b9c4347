"""The helpers of a user's file: the modules of their own that its `import` statements name."""

import ast
import contextlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple

from adaptrl.core.sources import without_layout

NEVER_HELPERS = {"__main__", "adaptrl", "gymnasium", "numba", "numpy"}


class Helper(NamedTuple):
    """One source file of a user's module."""

    path: str  # such as `tools/decay`, or `tools/__init__` for a package
    text: str
    file: str = ""  # where it was read; empty for the copy in a run folder

    @property
    def module(self) -> str:
        return self.path.removesuffix("/__init__").replace("/", ".")

    def is_same_as(self, text: str | None) -> bool:
        """Whether a text is this code, whatever its comments and layout."""
        return text is not None and without_layout(text) == without_layout(self.text)


def read_source(file: str) -> str | None:
    """The text of a Python file, or None if it is gone or is no text."""
    with contextlib.suppress(OSError, ValueError, SyntaxError):
        return importlib.util.decode_source(Path(file).read_bytes())
    return None


def imported_names(text: str, package: str = "") -> Iterator[str]:
    """The dotted names in a text's `import` statements, also those within functions."""
    with contextlib.suppress(SyntaxError):  # Python will report it, if that file ever runs
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(
                package
            ):
                parent = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                yield from (f"{parent}.{alias.name}" for alias in node.names)


def find_helpers(names: Iterable[str]) -> tuple[Helper, ...]:
    """The user's modules among these names, and those that they import. None of them runs."""
    found: dict[str, Helper] = {}
    waiting = list(names)
    for name in waiting:
        for helper in _files_along(name):
            if helper.path not in found:
                found[helper.path] = helper
                waiting += imported_names(helper.text, ".".join(helper.path.split("/")[:-1]))
    return tuple(sorted(found.values()))


def _files_along(name: str) -> Iterator[Helper]:
    """The files that Python would run to import a dotted name, if they are the user's."""
    top, *rest = name.split(".")
    spec, path = users_spec(top), top
    while spec:
        folders = list(spec.submodule_search_locations or ())
        if spec.origin and spec.origin.endswith(".py"):
            text = read_source(spec.origin)
            if text is not None:
                yield Helper(f"{path}/__init__" if folders else path, text, spec.origin)
        if not rest:
            return
        path = f"{path}/{rest[0]}"
        spec = PathFinder.find_spec(rest.pop(0), folders)


def users_spec(name: str) -> ModuleSpec | None:
    """Where Python finds a top-level module. None if that is among the installed libraries."""
    if name in NEVER_HELPERS or name in sys.builtin_module_names:
        return None
    spec = PathFinder.find_spec(name)
    if not spec and name not in sys.modules:  # an editable install may have a finder of its own
        spec = importlib.util.find_spec(name)
    if not spec:
        return None
    folder = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or "")).parent
    is_standard = folder.is_relative_to(sysconfig.get_path("stdlib"))
    is_installed = folder.name.endswith("-packages") or any(folder.glob("*.dist-info"))
    return None if is_standard or is_installed else spec
