"""The code of an env or an agent: built in, or a user's file with the helpers that it imports."""

import bdb
import contextlib
import functools
import hashlib
import importlib
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from adaptrl.core.agent import AgentSettings
from adaptrl.core.arrays import leaves
from adaptrl.core.env import Space
from adaptrl.core.errors import AgentError, UserError, one_line
from adaptrl.core.jit import USERS_FUNCTIONS
from adaptrl.core.jit.cache import specialise
from adaptrl.core.sources import LOOP, digest, module_file, revision, source_digest, without_layout
from adaptrl.core.tracebacks import locate, users_traceback
from adaptrl.user.checks import CONSTANTS, check_settings_class
from adaptrl.user.copied_class import CopiedProgram
from adaptrl.user.helpers import Helper
from adaptrl.user.program import IMPORTED_FILES, Program

T = TypeVar("T")

FROM_CLASS = "<class>.py"  # the `code` of an agent that was given as a class, and has no file

_COMMAND = uuid.uuid4().hex  # the processes of a command's seeds inherit it from their server


@dataclass(frozen=True)
class Code:
    """One env's or agent's code: the name of a built-in module, or a file's path and text.

    An agent that was given as a class runs from its `pickle`. Its text is only read and hashed.
    """

    group: str
    name: str
    source: str = ""
    helpers: tuple[Helper, ...] = ()
    seed: int = 0  # from which the file draws as it is imported
    pickle: bytes = field(default=b"", repr=False)

    def __post_init__(self) -> None:
        if not (self.source or module_file(f"{self.group}s.{self.name}")):
            raise UserError(
                f"{self.group}.code={self.name} is not built in; name your own file, ending in .py"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it without its cached `program`, which each process imports anew."""
        return Code, (self.group, self.name, self.source, self.helpers, self.seed, self.pickle)

    def for_seed(self, seed: int) -> "Code":
        """This code as that seed imports it. One that is already the seed's keeps its modules."""
        return self if seed == self.seed else replace(self, seed=seed)

    @property
    def texts(self) -> dict[str, str]:
        """All of the user's code, under names such as `agent` and `agent/helper`."""
        if not self.source:
            return {}
        helpers = {f"{self.group}/{helper.path}": helper.text for helper in self.helpers}
        return {self.group: self.source} | helpers

    @property
    def text(self) -> str:
        """All of the user's code as one text."""
        return "\n".join(self.texts.values())

    @property
    def texts_without_layout(self) -> dict[str, str]:
        """The same as `texts`, without comments and layout."""
        return {name: without_layout(text) for name, text in self.texts.items()}

    @property
    def files(self) -> list[str]:
        """The paths of the user's files, by which their lines are found in a traceback."""
        return self.program.files if self.source else []

    def settings_class(self, base: type[T]) -> type[T]:
        """The code's class `Settings`, which must derive from `base`."""
        if self.source:
            module = self.program.main
        else:
            module = importlib.import_module(f"adaptrl.{self.group}s.{self.name}")
        settings = getattr(module, "Settings", None)
        if not (isinstance(settings, type) and issubclass(settings, base)):
            raise UserError(
                f"{self.group}.code={self.name} needs a class Settings({base.__name__})"
            )
        if self.source:
            check_settings_class(settings, self.text)
        return settings

    @functools.cached_property
    def program(self) -> Program:
        """A user's file, imported. Each `Code` has modules of its own."""
        if self.name == FROM_CLASS:
            return CopiedProgram(self.name, self.source, self.helpers, self.seed, self.pickle)
        return Program(self.name, self.source, self.helpers, self.seed)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """A block that calls an agent in Python. An error in it gets its place and traceback."""
        try:
            with _importable([self]):
                yield
        except (UserError, MemoryError, bdb.BdbQuit):
            raise
        except Exception as error:
            files = self.files
            raise AgentError(locate(error, files), users_traceback(error, files)) from error


def settings_of(code: str) -> Any:
    """Get the settings class of a built-in agent, to derive a variant of that agent from it.

    Args:
        code: The value of `code` in the agent's YAML file. That is often the agent's name, as
            with `"tile_coding"`, but `xcsf_rtc` has `"xcsf_tiles"`.

    Returns:
        The agent's class `Settings`. Its defaults are in the YAML file, so start your own
        agent's file with `defaults: [tile_coding]`, or the like.

    Raises:
        ValueError: If no built-in agent has that code.

    Example:
        ```python
        from adaptrl.extend import settings_of


        class Settings(settings_of("tile_coding")):
            bonus: float = 0.0  # a new setting, agent.bonus
        ```
    """
    return Code("agent", code).settings_class(AgentSettings)


def find_code(group: str, name: str) -> Code:
    """The code that a YAML file names. A user's file is imported, which tells its helpers."""
    if not name.endswith(".py"):
        return Code(group, name)
    try:
        text = Path(name).read_text(encoding="utf-8-sig") or "\n"
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(
            f"cannot read {group}.code={name} ({one_line(error)}); "
            "put it beside its YAML file, as UTF-8"
        ) from None
    program = Program(name, text, None, seed=0)
    code = Code(group, name, text, program.helpers)
    vars(code)["program"] = program  # fill the cached property, so the file is imported only once
    return code


def from_texts(
    group: str, name: str, texts: Mapping[str, str], file: Path, pickle: bytes = b""
) -> Code:
    """The code whose `texts` were stored. `file` is the path of the stored main file."""
    if not name.endswith(".py"):
        return Code(group, name)
    helpers = tuple(
        Helper(key.removeprefix(f"{group}/"), text)
        for key, text in texts.items()
        if key.startswith(f"{group}/")
    )
    place = name if name == FROM_CLASS else str(file.with_name(name))
    return Code(group, place, texts[group], tuple(sorted(helpers)), pickle=pickle)


def revisions(*settings: object, seen: Space | None = None) -> dict[str, int]:
    """The revisions of the loop, and of the built-in envs and agents behind these settings.

    If the agent has to find a scale for the space that it has `seen`, that code counts too.
    """
    built_in = []
    for env_or_agent in settings:
        for cls in type(env_or_agent).__mro__:
            if re.fullmatch(r"adaptrl\.(envs|agents)\.\w+", cls.__module__):
                built_in.append(cls.__module__.removeprefix("adaptrl."))
    if seen is not None and any(seen.unbounded):
        built_in.append("core.rescaling")
    return {module: revision(module) for module in (LOOP, *built_in)}


def fingerprint(codes: Iterable[Code]) -> str:
    """A digest of all the source that can reach compiled code. It is the cache key's main part."""
    users_texts = [code.texts_without_layout for code in codes if code.source]
    return digest(repr([source_digest(), *users_texts]))[:16]


def machine_code(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    codes: Collection[Code],
    key: str = "",
    announce: Callable[[], None] = lambda: None,
) -> Callable[..., Any]:
    """Compile a function for arguments made by these codes. `key` is their fingerprint."""
    key = key or fingerprint(codes)
    users_codes = [code for code in codes if code.source]
    if users_codes:
        key += "".join(_constants_digest(code.program) for code in users_codes)
        for code in users_codes:
            if code.pickle:  # it holds globals that no text shows
                key += hashlib.sha256(code.pickle).hexdigest()
        compiled_files = {compiled.__code__.co_filename for compiled in USERS_FUNCTIONS}
        if compiled_files - IMPORTED_FILES:
            # The key does not cover those files, such as an installed package's.
            key += _COMMAND
    with _importable(users_codes):  # the cache names a user's classes by their modules
        return specialise(function, args, key, announce)


def _constants_digest(program: Program) -> str:
    """A digest of the values that Numba builds into machine code. They may come from a file."""
    hasher = hashlib.sha256()
    for _, module in sorted(program.modules.items()):
        variables = [value for name, value in vars(module).items() if not name.startswith("__")]
        for function in USERS_FUNCTIONS:
            if function.__globals__ is vars(module):
                variables += [cell.cell_contents for cell in function.__closure__ or ()]
        for _, value in leaves(tuple(variables)):
            if isinstance(value, np.ndarray) and not value.dtype.hasobject:
                hasher.update(f"{value.dtype} {value.shape}".encode() + value.tobytes())
            elif isinstance(value, CONSTANTS):
                hasher.update(ascii(value).encode())
    return hasher.hexdigest()


@contextlib.contextmanager
def located(codes: Collection[Code]) -> Iterator[None]:
    """Turn an error in an env's or an agent's Python into one line that names its place."""
    try:
        with _importable(codes):
            yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(locate(error, [file for code in codes for file in code.files])) from error


@contextlib.contextmanager
def _importable(codes: Iterable[Code]) -> Iterator[None]:
    """A block in which the modules of any user's code among these can be imported by name."""
    with contextlib.ExitStack() as stack:
        for code in codes:
            if code.source:
                stack.enter_context(code.program.importable())
        yield
