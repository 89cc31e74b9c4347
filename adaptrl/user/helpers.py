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
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


class Helper(NamedTuple):
    """One source file of a user's module."""

    path: str  # such as `tools/decay`, or `tools/__init__` for a package
    text: str
    file: str = ""  # where it was read; empty for the copy in a run folder

    @property
    def module(self) -> str:
        """The dotted name by which the file is imported."""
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
    depth = len(package.split(".")) if package else 0  # how far up a relative import can reach
    with contextlib.suppress(SyntaxError):  # Python will report it, if that file ever runs
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level <= depth:
                as_written = "." * node.level + (node.module or "")
                parent = importlib.util.resolve_name(as_written, package)
                yield from (f"{parent}.{alias.name}" for alias in node.names)


def find_helpers(names: Iterable[str]) -> tuple[Helper, ...]:
    """The user's modules among these names, and those that they import. None of them runs."""
    by_path: dict[str, Helper] = {}
    waiting = list(names)
    while waiting:
        for helper in _files_along(waiting.pop(0)):
            if helper.path not in by_path:
                by_path[helper.path] = helper
                package = helper.path.rpartition("/")[0].replace("/", ".")
                waiting += imported_names(helper.text, package)
    return tuple(sorted(by_path.values()))


def _files_along(name: str) -> Iterator[Helper]:
    """The files that Python would run to import a dotted name, if they are the user's."""
    path, *rest = name.split(".")
    spec = users_spec(path)
    while spec:
        folders = list(spec.submodule_search_locations or ())
        if spec.origin and spec.origin.endswith(".py"):
            text = read_source(spec.origin)
            if text is not None:
                yield Helper(f"{path}/__init__" if folders else path, text, spec.origin)
        if not rest:
            return
        child = rest.pop(0)
        path = f"{path}/{child}"
        spec = PathFinder.find_spec(child, folders)


def users_spec(name: str) -> ModuleSpec | None:
    """Where Python finds a top-level module. None if that is among the installed libraries."""
    if name in NEVER_HELPERS or name in sys.builtin_module_names:
        return None
    spec = PathFinder.find_spec(name)
    # An editable install may have a finder of its own. For an imported module, `find_spec` would
    # only return that module's `__spec__`, and raises if it has none.
    if not spec and name not in sys.modules:
        spec = importlib.util.find_spec(name)
    if not spec:
        return None
    places = list(spec.submodule_search_locations or ()) or [spec.origin or ""]
    folder = Path(places[0]).parent
    if folder.is_relative_to(STANDARD_LIBRARY):
        return None
    is_installed = folder.name.endswith("-packages") or any(folder.glob("*.dist-info"))
    return None if is_installed else spec
