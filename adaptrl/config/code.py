"""The code of an env or an agent: built in, or a user's file with the helpers that it imports."""

import contextlib
import importlib
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from adaptrl.config.helpers import Helper, Source, run_with_helpers
from adaptrl.core.errors import UserError, one_line
from adaptrl.core.sources import digest, module_file, source_digest
from adaptrl.core.tracebacks import locate

T = TypeVar("T")

_modules: dict[str, dict[str, ModuleType]] = {}  # by `Code.digest`: the file's own comes first
_found: dict[tuple[str, Source, tuple[Helper, ...]], "Code"] = {}


@dataclass(frozen=True)
class Code:
    """`name` is a module of adaptrl.envs or adaptrl.agents, or else the path of `source`."""

    group: str
    name: str
    source: str = ""
    helpers: tuple[Helper, ...] = ()

    def __post_init__(self) -> None:
        if not (self.source or module_file(f"{self.group}s.{self.name}")):
            raise UserError(
                f"{self.group}.code={self.name} is not built in; name your own file, ending in .py"
            )

    @property
    def texts(self) -> dict[str, str]:
        """All of the user's code, under names such as `agent` and `agent/helper`."""
        helpers = {f"{self.group}/{helper.path}": helper.source.text for helper in self.helpers}
        return {self.group: self.source} | helpers if self.source else {}

    @property
    def digest(self) -> str:
        return digest(
            "".join([self.source, *(f"\0{h.path}\0{h.source.text}" for h in self.helpers)])
        )

    @property
    def files(self) -> list[str]:
        return [self.name, *(helper.source.file for helper in self.helpers)] if self.source else []

    def settings_class(self, base: type[T]) -> type[T]:
        found = getattr(self._module(), "Settings", None)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise UserError(
                f"{self.group}.code={self.name} needs a class Settings({base.__name__})"
            )
        return found

    def _module(self) -> ModuleType:
        if not self.source:
            return importlib.import_module(f"adaptrl.{self.group}s.{self.name}")
        if self.digest not in _modules:  # as in a job on a cluster
            users_code(self.group, Source(self.name, self.source), self.helpers)
        sys.modules.update(_modules[self.digest])  # another edit may have taken their names
        return next(iter(_modules[self.digest].values()))


def find_code(group: str, name: str) -> Code:
    if not name.endswith(".py"):
        return Code(group, name)
    try:
        source = Source(name, Path(name).read_text(encoding="utf-8-sig") or "\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(
            f"cannot read {group}.code={name} ({one_line(error)}); "
            "put it beside its YAML file, as UTF-8"
        ) from None
    return users_code(group, source)


def users_code(group: str, source: Source, stored: tuple[Helper, ...] = ()) -> Code:
    """Run a file to find its helpers. Those in `stored` take the place of any on the disk."""
    code = _found.get((group, source, stored))
    if not code or not all(h in stored or h.source.is_current() for h in code.helpers):
        modules, helpers = run_with_helpers(source, stored)
        code = _found[group, source, stored] = Code(group, source.file, source.text, helpers)
        _modules.setdefault(code.digest, modules)
    return code


def fingerprint(codes: Iterable[Code]) -> str:
    """A digest of all the source that can reach compiled code. Any edit changes it."""
    return digest(repr([source_digest(), *(code.digest for code in codes)]))[:16]


@contextlib.contextmanager
def located(codes: Iterable[Code]) -> Iterator[None]:
    """Turn a mistake in an env's or an agent's Python into one line, with its place."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(locate(error, [file for code in codes for file in code.files])) from error
