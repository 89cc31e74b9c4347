"""Running a user's file, and with it the user's own modules that it imports: its helpers.

Each helper runs afresh from the very text that goes into the run's hash, never from a module that
Python imported or byte-compiled before an edit. Installed libraries are left to Python.
"""

import ast
import contextlib
import functools
import importlib.abc
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from adaptrl.core.errors import UserError
from adaptrl.core.jit import USERS_FUNCTIONS
from adaptrl.core.sources import digest
from adaptrl.core.tracebacks import locate

NEVER_HELPERS = {"__main__", "adaptrl", "gymnasium", "numba", "numpy"}


class Source(NamedTuple):
    file: str
    text: str

    @classmethod
    def read(cls, file: str) -> "Source":
        return cls(file, importlib.util.decode_source(Path(file).read_bytes()))

    def is_current(self) -> bool:
        with contextlib.suppress(OSError, ValueError, SyntaxError):
            return self == Source.read(self.file)
        return False


class Helper(NamedTuple):
    path: str  # of its module, such as `tools/__init__` or `tools/decay`
    source: Source


def run_with_helpers(
    source: Source, stored: Sequence[Helper]
) -> tuple[dict[str, ModuleType], tuple[Helper, ...]]:
    """The modules that ran, by name and with the file's own first, and the helpers among them."""
    # An installed package proves to be a helper only by marking a function: then run once more.
    for _ in range(2):
        importer, marked = _Importer(source, dict(stored)), len(USERS_FUNCTIONS)
        try:
            importer.run()
        except Exception as error:
            raise UserError(locate(error, importer.files())) from error
        unseen = {f.__code__.co_filename for f in USERS_FUNCTIONS[marked:]} - importer.files()
        if not unseen:
            break
    # What is left was loaded by its path, and not imported.
    others = {Path(file).stem: Source.read(file) for file in sorted(unseen) if Path(file).is_file()}
    return importer.modules, tuple(sorted(map(Helper._make, (others | importer.found).items())))


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, main: Source, stored: dict[str, Source]) -> None:
        self.main, self.stored = main, stored
        self.found: dict[str, Source] = {}
        self.modules: dict[str, ModuleType] = {}
        self.packages = {path.partition("/")[0] for path in stored}  # the user's, at the top level
        self.deferred: list[tuple[ast.stmt, ModuleType]] = []

    def files(self) -> set[str]:
        return {self.main.file, *(source.file for source in self.found.values())}

    def run(self) -> None:
        main = ModuleType(f"adaptrl_user_{digest(self.main.text)[:16]}")
        main.__file__ = self.main.file
        with self._installed():
            sys.modules[main.__name__] = main
            self._execute(main, self.main)
            for statement, module in self.deferred:  # it grows as they bring in more helpers
                code = compile(ast.Module([statement], []), str(module.__file__), "exec")
                with contextlib.suppress(ImportError):  # the function may expect that
                    exec(code, dict(vars(module)))

    @contextlib.contextmanager
    def _installed(self) -> Iterator[None]:
        """Take over imports, with the user's modules out of Python's memory."""
        loaded = dict(sys.modules)
        specs = (getattr(loaded[name], "__spec__", None) for name in loaded if "." not in name)
        users = self.packages | {spec.name for spec in specs if spec and _is_users(spec)}
        aside = {name: sys.modules.pop(name) for name in loaded if name.split(".")[0] in users}
        importlib.invalidate_caches()
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            replaced = {name for name in users if name in sys.modules}
            sys.modules.update({k: v for k, v in aside.items() if k.split(".")[0] not in replaced})

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec, stem, on_disk = next(filter(None, specs), None), name.replace(".", "/"), None
        if path is None:
            spec = spec or PathFinder.find_spec(name, [str(Path(self.main.file).parent)])
            self.packages |= {name} if spec and _is_users(spec) else set()
        if name.partition(".")[0] not in self.packages:
            return spec
        if spec and isinstance(spec.loader, SourceFileLoader):
            on_disk = Source.read(spec.loader.path)
        is_package = f"{stem}/__init__" in self.stored or (spec and spec.submodule_search_locations)
        key = f"{stem}/__init__" if is_package and stem not in self.stored else stem
        source = self.stored.get(key, on_disk)
        if not source:
            is_folder = any(key.startswith(f"{stem}/") for key in self.stored)
            return ModuleSpec(name, None, is_package=True) if is_folder and not spec else spec
        # An equal file on the disk is better than the stored text, as data may lie beside it.
        source = self.found[key] = on_disk if on_disk and on_disk.text == source.text else source
        spec = ModuleSpec(name, self, origin=source.file, loader_state=source)
        spec.submodule_search_locations = [str(Path(source.file).parent)] if key != stem else None
        spec.has_location = True
        return spec

    def exec_module(self, module: Any) -> None:
        self._execute(module, module.__spec__.loader_state)

    def _execute(self, module: ModuleType, source: Source) -> None:
        self.modules[module.__name__] = module
        tree = ast.parse(source.text, source.file)
        exec(compile(tree, source.file, "exec"), vars(module))
        # An import within a function would happen after the hash is made, so it is made now.
        functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        nodes = (node for function in functions for node in ast.walk(function))
        self.deferred += [(n, module) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]


def _is_users(spec: ModuleSpec) -> bool:
    """Of a top-level module: is it outside every library, or does it hold code for the loop?"""
    place = next(iter(spec.submodule_search_locations or ()), spec.has_location and spec.origin)
    if not place or spec.name in NEVER_HELPERS:
        return False
    marks_functions = any(f.__module__.split(".")[0] == spec.name for f in USERS_FUNCTIONS)
    return marks_functions or not _holds_libraries(Path(place).parent)


@functools.cache
def _holds_libraries(folder: Path) -> bool:
    is_standard = folder.is_relative_to(sysconfig.get_path("stdlib"))
    return is_standard or folder.name.endswith("-packages") or any(folder.glob("*.dist-info"))
