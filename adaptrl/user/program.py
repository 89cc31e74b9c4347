"""A user's file with its helpers, imported by Python in the ordinary way."""

import contextlib
import copy
import importlib
import random
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

from adaptrl.core.errors import UserError
from adaptrl.core.global_rngs import seeded
from adaptrl.core.sources import digest, without_layout
from adaptrl.core.tracebacks import locate
from adaptrl.user.helpers import Helper, find_helpers, imported_names, read_source

IMPORTED_FILES: set[str] = set()  # of all programs in this process

_lock = threading.RLock()


class Program:
    """The modules of one user's file. Other code sees them only within `importable`."""

    def __init__(
        self, file: str, text: str, helpers: Sequence[Helper] | None, seed: int,
        folders: Sequence[str] = (),
    ) -> None:  # fmt: skip
        """Run `text`, with generators that follow from `seed`.

        Its helpers are found in `folders`, on Python's path or beside `file`. Given `helpers`, just
        those texts run, whatever has become of their files.
        """
        self.file = file
        self.text = text
        self.seed = seed
        self.main = ModuleType(f"adaptrl_user_{digest(without_layout(text))[:16]}")
        self.main.__file__ = file
        self.modules = {self.main.__name__: self.main}
        self._module_names = set(self.modules)
        self._path_prefix = list(folders)
        self._path_suffix = [str(Path(file).parent)]
        self._is_installed = False
        self._entropy = random.Random(seed)
        importlib.invalidate_caches()
        with self.importable():
            self.helpers = tuple(helpers or find_helpers(imported_names(text)))
            if not all(map(_is_in_place, self.helpers)):
                self._copy_helpers()
        self._module_names |= _with_packages(self.helpers)
        with self.importable():
            modules_before = set(sys.modules)
            path_before = list(sys.path)
            self._run()
            self._path_suffix += [folder for folder in sys.path if folder not in path_before]
            if helpers is None:
                self.add_helpers(sys.modules.keys() - modules_before)
        IMPORTED_FILES.update(self.files)

    @property
    def files(self) -> list[str]:
        """The files of the program's modules and helpers, by which tracebacks know its code."""
        files = [vars(module).get("__file__") for module in self.modules.values()]
        files += [helper.file for helper in self.helpers]
        return [file for file in files if file]

    def _copy_helpers(self) -> None:
        """Put the helpers' texts into a temporary folder, which comes first on Python's path."""
        folder = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        copies = []
        for helper in self.helpers:
            if not all(map(str.isidentifier, helper.path.split("/"))):
                raise UserError(f"the helper {helper.path} does not have the name of a module")
            file = Path(folder, f"{helper.path}.py")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(helper.text, encoding="utf-8")
            copies.append(helper._replace(file=str(file)))
        self.helpers = tuple(copies)
        self._path_prefix.insert(0, folder)

    def define(self) -> None:
        """Fill the module `main`."""
        exec(compile(self.text, self.file, "exec"), vars(self.main))

    def _run(self) -> None:
        """Call `define` with seeded generators, and check that the right helpers were imported."""
        texts = self.text, *(helper.text for helper in self.helpers)
        if any(name.split(".")[0] == "torch" for text in texts for name in imported_names(text)):
            with contextlib.suppress(ImportError):
                importlib.import_module("torch")  # it can be seeded only once it is imported
        try:
            with seeded(self.seed, self._entropy):
                self.define()
        except Exception as error:
            raise UserError(locate(error, self.files)) from error
        for helper in self.helpers:  # the user's code may have put another folder before the copies
            file = getattr(sys.modules.get(helper.module), "__file__", None)
            if file and not helper.is_same_as(read_source(file)):
                raise UserError(f"{file} differs from the text that this run has; undo the edit")

    def add_helpers(self, imported: Iterable[str]) -> None:
        """Count these modules, which have been imported since the program began, as helpers too."""
        imported = set(imported)
        self.helpers = find_helpers([*imported_names(self.text), *imported])
        self._module_names |= _with_packages(self.helpers) & imported

    def seeded(self) -> contextlib.AbstractContextManager[None]:
        """A block in which to build something. Each such block draws the same numbers."""
        return seeded(self.seed, copy.copy(self._entropy))

    def install(self) -> None:
        """Let imports and pickles find this program's modules."""
        sys.modules.update(self.modules)
        sys.path[:] = *self._path_prefix, *sys.path, *self._path_suffix
        sys.dont_write_bytecode = True  # a .pyc file could hide an edit within the same second

    @contextlib.contextmanager
    def importable(self) -> Iterator[None]:
        """Install the program for the length of a block, and leave no trace afterwards."""
        with _lock:
            if self._is_installed:
                yield
                return
            hidden_modules = self._take_modules()
            path = list(sys.path)
            dont_write_bytecode = sys.dont_write_bytecode
            self.install()
            self._is_installed = True
            try:
                yield
            finally:
                self.modules = self._take_modules()
                self._is_installed = False
                sys.modules.update(hidden_modules)
                sys.path[:] = path
                sys.dont_write_bytecode = dont_write_bytecode

    def _take_modules(self) -> dict[str, ModuleType]:
        """Remove the modules with this program's names from `sys.modules`, and return them."""
        return {name: sys.modules.pop(name) for name in self._module_names if name in sys.modules}


def _is_in_place(helper: Helper) -> bool:
    """Whether Python finds this same code. Then it runs from there, as data may lie beside it."""
    if helper.file:
        return helper.is_same_as(read_source(helper.file))
    return any(
        on_disk.path == helper.path and helper.is_same_as(on_disk.text)
        for on_disk in find_helpers([helper.module])
    )


def _with_packages(helpers: Iterable[Helper]) -> set[str]:
    """The names of the helpers' modules, and of the packages that hold them."""
    names = [helper.module.split(".") for helper in helpers]
    return {".".join(parts[: n + 1]) for parts in names for n in range(len(parts))}
