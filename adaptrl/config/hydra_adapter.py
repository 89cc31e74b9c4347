"""Every use of Hydra: composing YAML files, the grammar of overrides, and launchers."""

import copy
import functools
import importlib.util
import math
import random
import re
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, cast

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override, RangeSweep
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override, setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from adaptrl.config.protocol_defaults import DEPENDENT, marker
from adaptrl.core import CONF
from adaptrl.core.errors import UserError
from adaptrl.core.schema import GROUPS, KWARGS, SEARCH_SPACE
from adaptrl.core.yaml_files import load_yaml

Tree = dict[str, Any]  # plain settings, nested as in a YAML file
FOLLOWS_CAP = "${.max_steps}"  # a `max_test_steps` that is the same as the learning episodes' cap
NO_SWEEPER = (
    "hydra/sweeper cannot be changed; sweep over lists of values with -m, or use `adaptrl tune`"
)
NO_SUBMITIT = (
    "this launcher needs the extra `cluster`; in the checkout, run pip install '.[cluster]'"
)
# Matches a bare `None`, or else text in quotes, as group 1, so that a `None` in there is skipped.
PYTHONS_NONE = r"""('.*?'|".*?")|(?<![^\s,:\[])None(?![^\s,\]}])"""

environment = env_override  # sets variables for the length of a block


class Composed(NamedTuple):
    """The YAML files of one choice of env, agent, protocol and experiment, merged."""

    tree: Tree  # the settings, with interpolations left as they are
    choices: dict[str, str]  # the file taken from each group
    hydra: Tree  # Hydra's own settings, also with their interpolations
    search_space: Any = None  # the agent's, as its files give it


class Interval(NamedTuple):
    """The range of values that `interval(low, high)` gives a search."""

    low: float
    high: float
    log: bool  # whether to search it on a logarithmic scale
    whole: bool  # whether it holds only whole numbers


# Only built-in files are cached, since a user's may change while a notebook runs.
_load_built_in = functools.cache(load_yaml)


class _CheckedFiles(FileConfigSource):
    """Hydra's file source, but tolerant of a byte-order mark, and naming the line of an error."""

    @staticmethod
    def scheme() -> str:
        return "adaptrl"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        data = copy.deepcopy(_load_built_in(path)) if path.is_relative_to(CONF) else load_yaml(path)
        _anchor_paths(data, path)
        protocol = _group_in(data, "protocol", path)
        if isinstance(protocol, dict):
            protocol |= _markers(protocol, path)
        header = self._get_header_dict(path.read_text(encoding="utf-8-sig"))
        if path.parent.name in GROUPS:
            if "hydra" in data or "hydra/" in str(data.get("defaults")):
                raise UserError(f"{path} has settings for Hydra; move them to an experiment's file")
            # Else a file's settings would land wherever those of a file derived from it do.
            header["package"] = header["package"] or path.parent.name
        return ConfigResult(self.provider, f"adaptrl://{self.path}", OmegaConf.create(data), header)


def _group_in(data: Tree, group: str, path: Path) -> Any:
    """A file's settings for a group: under that key, or at the top in the group's own folder."""
    return data.get(group, data if path.parent.name == group else None)


def _anchor_paths(data: Tree, path: Path) -> None:
    """Make the paths of the code and the map that a file names start from the file's folder."""
    for node in data, data.get("env"), data.get("agent"):
        if isinstance(node, dict) and str(node.get("code")).endswith(".py"):
            node["code"] = str(path.parent / node["code"])
    env = _group_in(data, "env", path)
    is_maze = isinstance(env, dict) and env.get("code", "maze") == "maze"
    if is_maze and isinstance(env.get("map"), str):
        if env.get("obstacles"):
            raise UserError(f"{path} has a map, which gives the obstacles; leave out either")
        map_file = path.parent / env["map"]
        # A derived env of the user's own code may mean something else by the word.
        if map_file.exists():
            env["map"] = str(map_file)


def _markers(protocol: Tree, path: Path) -> dict[str, bool]:
    """Which of the protocol's dependent settings a file chooses, as against giving defaults."""
    markers = {}
    for name in DEPENDENT:
        if name not in protocol:
            continue
        if name == "episodes":  # an env's usual length gives way to a budget of steps
            is_chosen = path.parent.name not in GROUPS or protocol.get("total_steps") is not None
        else:
            is_chosen = not path.is_relative_to(CONF)
        markers[marker(name)] = is_chosen and protocol[name] is not None
    return markers


class Hydra:
    """Hydra, set up to read the given folders."""

    def __init__(self, folders: Iterable[Path]) -> None:
        Plugins.instance()
        SourcesRegistry.instance().register(_CheckedFiles)
        setup_globals()
        if version.getbase() is None:
            version.setbase("1.3")
        search_path = ConfigSearchPathImpl()
        search_path.append("hydra", "pkg://hydra.conf")
        for folder in folders:
            search_path.append("main", f"adaptrl://{folder}")
        search_path.append("schema", "structured://")
        self._loader = ConfigLoaderImpl(search_path)
        self._parser = OverridesParser.create(self._loader)

    def compose(self, overrides: Sequence[str]) -> Composed:
        """Merge the YAML files that these overrides choose."""
        config = self._load(overrides)
        settings = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        hydra = cast(Tree, OmegaConf.to_container(config.hydra, enum_to_str=True))
        tree = cast(Tree, OmegaConf.to_container(settings))
        search_space = None
        if isinstance(tree.get("agent"), dict):
            search_space = tree["agent"].pop(SEARCH_SPACE, None)
        return Composed(tree, hydra["runtime"]["choices"], hydra, search_space)

    def interval(self, key: str, text: str) -> Interval | None:
        """The text as an `interval(...)`, or None if it is some other value or sweep."""
        sweep = self._parse(key, text)._value
        if not isinstance(sweep, IntervalSweep):
            return None
        if sweep.tags - {"log"}:
            raise UserError(f"{key}={text} has an unknown tag; the only one is log")
        low, high = cast(float, sweep.start), cast(float, sweep.end)
        return Interval(low, high, "log" in sweep.tags, isinstance(low, int))

    def values(
        self, key: str, text: str, sweeping: bool, limit: int, names: Sequence[str]
    ) -> list[Any]:
        """The value of an override, or those of a sweep. A range is cut off after `limit`.

        `names` are the choices, if the key is a group.
        """
        override = self._parse(key, text)
        if not override.is_sweep_override():
            return [override.value()]
        if not sweeping:
            raise UserError(
                f"{key}={text} has several values; "
                "add -m to sweep them, or write decimals with a point"
            )
        sweep = override._value
        if isinstance(sweep, Glob):
            matches = sweep.filter(list(names))
            if not matches:
                raise UserError(f"{key}={text} matches nothing; glob() picks among `adaptrl list`")
            return matches
        if isinstance(sweep, RangeSweep):
            return _range(f"{key}={text}", sweep, limit)
        if not override.is_choice_sweep():
            raise UserError(
                f"{key}={text} is not a list of values; write them out, use range(), "
                "or search an agent's setting with `adaptrl tune`"
            )
        if getattr(sweep, "tags", None):
            raise UserError(
                f"{key}={text} has tags, which a list of values does not take; leave them out"
            )
        return [self._parse(key, item).value() for item in override.sweep_string_iterator()]

    def launch(
        self, overrides: Sequence[str], tasks: Sequence[Callable[[], Any]], logs: Path
    ) -> list[Any]:
        """Have the launcher that the overrides choose call each task, and wait for the results."""
        fixed = "hydra.output_subdir=null", "hydra.job.chdir=false"
        config = self._load([*fixed, f"hydra.sweep.dir={quoted(str(logs))}", *overrides])
        context = HydraContext(self._loader, Callbacks(config))
        # Each of Hydra's jobs is told only the number of its task, as `+job=N`.
        launcher = Plugins.instance().instantiate_launcher(
            context, lambda job_config: tasks[job_config.job](), config
        )
        experiments = [word for word in overrides if word.startswith("+experiment=")]
        numbered = [[*experiments, f"+job={number}"] for number in range(len(tasks))]
        return [returned.return_value for returned in launcher.launch(numbered, initial_job_idx=0)]

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        try:
            return self._loader.load_configuration("config", list(overrides), RunMode.MULTIRUN)
        # Hydra lets some mistakes in its own settings through as plain errors.
        except Exception as error:
            raise _as_user_error(error, overrides) from None

    def _parse(self, key: str, text: str) -> Override:
        is_plain = not re.search(r"^\w+\(|[\[{'\"]", text)
        if is_plain and not re.fullmatch(r"[\w\s,/:+.\\$%*@?|-]*", text, re.ASCII):
            text = ",".join(map(quoted, text.split(",")))  # such as a path; Hydra takes few bare
        path = key.split(".")
        if len(path) > 1 and path[1] in (KWARGS, "wrappers"):  # they are Python's arguments
            text = re.sub(PYTHONS_NONE, lambda match: match[1] or "null", text)
        try:
            return self._parser.parse_override(f"key={text}")
        except (HydraException, RecursionError):
            raise UserError(
                f"cannot read {key}={text[:80]}; check its brackets, and put text in quotes"
            ) from None


def _as_user_error(error: Exception, overrides: Sequence[str]) -> UserError:
    """Why Hydra could not compose some overrides, as an error of one line."""
    if isinstance(error, UserError):
        return error
    if isinstance(error.__cause__, UserError):
        return error.__cause__
    first_paragraph = str(error).split("\n\n")[0]
    cause = " ".join(first_paragraph.split())[:300]
    if isinstance(error, KeyError):  # from hydra.job.env_copy
        cause = f"{cause} is not set"
    elif cause.startswith("Error merging") and error.__cause__:
        cause = str(error.__cause__).splitlines()[0]
    if "hydra/sweeper" in cause:
        return UserError(NO_SWEEPER)
    if "submitit" in cause and not importlib.util.find_spec("submitit"):
        return UserError(NO_SUBMITIT)
    if "hydra.searchpath" in cause:
        cause = "hydra.searchpath cannot be set; write --config-dir FOLDER"
    return UserError(f"cannot compose {' '.join(overrides)}: {cause}")


def _range(word: str, sweep: RangeSweep, limit: int) -> list[Any]:
    """The values of a `range(...)`, counted in decimals, so that three steps of 0.1 are 0.3."""
    arguments: tuple[Any, ...] = sweep.start, sweep.stop, sweep.step
    kind = int if all(isinstance(x, int) for x in arguments) else float
    if not (sweep.step and all(map(math.isfinite, arguments))):
        raise UserError(f"{word} never ends; give it finite ends, and a step other than 0")
    start, stop, step = (Fraction(x if kind is int else f"{x:.14g}") for x in arguments)
    count = min(math.ceil((stop - start) / step), limit)
    numbers = [kind(start + n * step) for n in range(count)]
    return random.sample(numbers, len(numbers)) if sweep.shuffle else numbers


def interpolated(tree: Tree) -> Tree:
    """A copy of a tree, with its interpolations resolved."""
    # OmegaConf is slow, and most trees have only this one interpolation.
    by_hand = copy.deepcopy(tree)
    protocol = by_hand["protocol"]
    if protocol.get("max_test_steps") == FOLLOWS_CAP and "max_steps" in protocol:
        protocol["max_test_steps"] = copy.deepcopy(protocol["max_steps"])
    if "${" not in repr(by_hand):
        return by_hand
    return cast(Tree, resolved(tree, {}))


def resolved(value: Any, context: Tree, key: str = "") -> Any:
    """A value with its interpolations resolved, as if it stood in `context` under `key`."""
    try:
        root = OmegaConf.create(context | {key: value} if key else value)
        node = root[key] if key else root
        return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0]
        if "HydraConfig was not set" in cause:
            cause = "${hydra:...} is not known; paths start from the current folder as they are"
        raise UserError(f"cannot resolve {error.full_key}: {cause}") from None


def quoted(text: str) -> str:
    """Text as one value in Hydra's grammar, which takes few characters bare."""
    return "'" + text.replace("'", "\\'") + "'"
