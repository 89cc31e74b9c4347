"""Finding the code of an env or an agent, built in or the user's own, and fingerprinting it."""

import functools
import hashlib
import importlib
import re
import sys
import traceback
import types
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from adaptrl.errors import UserError, one_line
from adaptrl.paths import PACKAGE

T = TypeVar("T")

# Changes to these cannot change a result.
NOT_FINGERPRINTED = ("adaptrl.errors", "adaptrl.settings.schema", "adaptrl.envs.maze_solver")


@dataclass(frozen=True)
class Code:
    """`name` is a module of adaptrl.envs or adaptrl.agents, or else the path of `source`."""

    group: str
    name: str
    source: str = ""

    def settings_class(self, base: type[T]) -> type[T]:
        found = getattr(self._module(), "Settings", None)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise UserError(
                f"{self.group}.code={self.name} needs a class Settings({base.__name__})"
            )
        return found

    def text(self) -> str:
        """The source; for built-in code, an import of it."""
        return self.source or f"import adaptrl.{self.group}s.{self.name}"

    def _module(self) -> types.ModuleType:
        if self.source:
            return _run_source(self.name, self.source)
        module = f"adaptrl.{self.group}s.{self.name}"
        if not re.fullmatch(r"[a-z_]+", self.name) or not _path(module).is_file():
            raise UserError(
                f"{self.group}.code={self.name} is not built in; name your own file, ending in .py"
            )
        return importlib.import_module(module)


def find_code(group: str, name: str) -> Code:
    if not name.endswith(".py"):
        return Code(group, name)
    try:
        return Code(group, name, Path(name).read_text(encoding="utf-8-sig") or "\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(
            f"cannot read {group}.code={name} ({one_line(error)}); "
            "put it beside its YAML file, as UTF-8"
        ) from None


def _run_source(filename: str, source: str) -> types.ModuleType:
    # Named after its text, so that each edit is a new module, even within one process.
    name = f"adaptrl_user_{digest(source)[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = filename
        try:
            exec(compile(source, filename, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise UserError(locate(error, [filename])) from error
    return sys.modules[name]


def locate(error: BaseException, filenames: Iterable[str]) -> str:
    """An error as one line, with the place in one of the given files that it came from."""
    is_numbas = type(error).__module__.startswith("numba")
    text = re.sub(r"\x1b\[\d+m", "", "".join(traceback.format_exception(error)))
    cause = f"does not compile ({_numbas_reason(text)})" if is_numbas else one_line(error)
    for filename in filenames:
        if lines := re.findall(rf'{re.escape(Path(filename).name)}(?:", line | \()(\d+)', text):
            # Numba names the innermost place first, and Python names it last.
            return f"{filename}, line {lines[0 if is_numbas else -1]}: {cause}"
    return cause


def _numbas_reason(report: str) -> str:
    if "NRT required" in report:
        return "it allocates an array, which compiled code cannot do"
    # The reason is nested in one report for each caller: the innermost is the last.
    start = r"(?:pipeline \(step: .*\)\n|Error: (?!Failed in))"
    reasons = re.findall(rf"{start}\s*(\S.*(?:\n\s*\n\s*>>>.*)?)", report)
    return " ".join((reasons[-1] if reasons else report).split())[:200]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def fingerprint(*texts: str) -> str:
    """A digest of some sources and of all the modules of adaptrl that they import, at any depth."""
    modules: dict[str, str] = {}
    waiting = list(texts)
    while waiting:
        for module in re.findall(
            r"^\s*(?:from|import) (adaptrl\.[\w.]+)", waiting.pop(), re.MULTILINE
        ):
            if module not in modules and module not in NOT_FINGERPRINTED:
                modules[module] = _source(module)
                waiting.append(modules[module])
    return digest(repr((texts, sorted(modules.items()))))[:16]


def _path(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@functools.cache
def _source(module: str) -> str:
    return _path(module).read_text(encoding="utf-8") if _path(module).is_file() else ""
