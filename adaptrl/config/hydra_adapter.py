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

Tree = dict[str, Any]
FOLLOWS_CAP = "${.max_steps}"
NO_SWEEPER = (
    "hydra/sweeper cannot be changed; sweep over lists of values with -m, or use `adaptrl tune`"
)
NO_SUBMITIT = (
    "this launcher needs the extra `cluster`; in the checkout, run pip install '.[cluster]'"
)
PYTHONS_NONE = r"""('.*?'|".*?")|(?<![^\s,:\[])None(?![^\s,\]}])"""

environment = env_override  # sets variables for the length of a block


class Composed(NamedTuple):
    """The YAML files of one choice of env, agent, protocol and experiment, merged."""

    tree: Tree  # the settings, with interpolations left as they are
    choices: dict[str, str]  # the file taken from each group
    hydra: Tree  # Hydra's own settings, likewise
    search_space: Any = None  # the agent's, as its files give it


class Interval(NamedTuple):
    low: float
    high: float
    log: bool
    whole: bool


_built_in = functools.cache(load_yaml)  # a user's files may change while a notebook runs


class _CheckedFiles(FileConfigSource):
    """Hydra's file source, but tolerant of a byte-order mark, and naming the line of an error."""

    @staticmethod
    def scheme() -> str:
        return "adaptrl"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        data = copy.deepcopy(_built_in(path)) if path.is_relative_to(CONF) else load_yaml(path)
        for node in data, data.get("env"), data.get("agent"):
            if isinstance(node, dict) and str(node.get("code")).endswith(".py"):
                node["code"] = str(path.parent / node["code"])
        env: Any = data.get("env", data if path.parent.name == "env" else None)
        is_maze = isinstance(env, dict) and env.get("code", "maze") == "maze"
        if is_maze and isinstance(name := env.get("map"), str):
            if env.get("obstacles"):
                raise UserError(f"{path} has a map, which gives the obstacles; leave out either")
            # A derived env of the user's own code may mean something else by the word.
            if (beside := path.parent / name).exists():
                env["map"] = str(beside)
        plan: Any = data.get("protocol", data if path.parent.name == "protocol" else None)
        if isinstance(plan, dict):
            plan |= _markers(plan, path)
        header = self._get_header_dict(path.read_text(encoding="utf-8-sig"))
        if path.parent.name in GROUPS:
            if "hydra" in data or "hydra/" in str(data.get("defaults")):
                raise UserError(f"{path} has settings for Hydra; move them to an experiment's file")
            # Else a file's settings would land wherever those of a file derived from it do.
            header["package"] = header["package"] or path.parent.name
        return ConfigResult(self.provider, f"adaptrl://{self.path}", OmegaConf.create(data), header)


def _markers(plan: Tree, path: Path) -> dict[str, bool]:
    """Which of the protocol's dependent settings a file chooses, as against giving defaults."""
    given = {name: not path.is_relative_to(CONF) for name in DEPENDENT if name in plan}
    if "episodes" in plan:  # an env's usual length gives way to a budget of steps
        given["episodes"] = path.parent.name not in GROUPS or plan.get("total_steps") is not None
    return {marker(name): is_given and plan[name] is not None for name, is_given in given.items()}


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
        config = self._load(overrides)
        ours = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        hydra = cast(Tree, OmegaConf.to_container(config.hydra, enum_to_str=True))
        tree = cast(Tree, OmegaConf.to_container(ours))
        space = (
            tree["agent"].pop(SEARCH_SPACE, None) if isinstance(tree.get("agent"), dict) else None
        )
        return Composed(tree, hydra["runtime"]["choices"], hydra, space)

    def interval(self, key: str, text: str) -> Interval | None:
        """The text as an `interval(...)`, or None if it is some other value or sweep."""
        if not isinstance(sweep := self._parse(key, text)._value, IntervalSweep):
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
        if isinstance(sweep := override._value, Glob):
            if not (found := sweep.filter(list(names))):
                raise UserError(f"{key}={text} matches nothing; glob() picks among `adaptrl list`")
            return found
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
        ours = "hydra.output_subdir=null", "hydra.job.chdir=false"
        config = self._load([*ours, f"hydra.sweep.dir={quoted(str(logs))}", *overrides])
        launcher = Plugins.instance().instantiate_launcher(
            HydraContext(self._loader, Callbacks(config)), lambda own: tasks[own.job](), config
        )
        experiments = [word for word in overrides if word.startswith("+experiment=")]
        numbered = [[*experiments, f"+job={number}"] for number in range(len(tasks))]
        return [returned.return_value for returned in launcher.launch(numbered, initial_job_idx=0)]

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        try:
            return self._loader.load_configuration("config", list(overrides), RunMode.MULTIRUN)
        # Hydra lets some mistakes in its own settings through as plain errors.
        except Exception as error:
            if own := next((e for e in (error, error.__cause__) if isinstance(e, UserError)), None):
                raise own from None
            cause = " ".join(str(error).split("\n\n")[0].split())[:300]
            if isinstance(error, KeyError):  # from hydra.job.env_copy
                cause = f"{cause} is not set"
            elif cause.startswith("Error merging") and error.__cause__:
                cause = str(error.__cause__).splitlines()[0]
            if "hydra/sweeper" in cause:
                raise UserError(NO_SWEEPER) from None
            if "submitit" in cause and not importlib.util.find_spec("submitit"):
                raise UserError(NO_SUBMITIT) from None
            if "hydra.searchpath" in cause:
                cause = "hydra.searchpath cannot be set; write --config-dir FOLDER"
            raise UserError(f"cannot compose {' '.join(overrides)}: {cause}") from None

    def _parse(self, key: str, text: str) -> Override:
        is_plain = not re.search(r"^\w+\(|[\[{'\"]", text)
        if is_plain and not re.fullmatch(r"[\w\s,/:+.\\$%*@?|-]*", text, re.ASCII):
            text = ",".join(map(quoted, text.split(",")))  # such as a path; Hydra takes few bare
        if key.split(".")[1:2] in ([KWARGS], ["wrappers"]):  # they are Python's arguments
            text = re.sub(PYTHONS_NONE, lambda found: found[1] or "null", text)
        try:
            return self._parser.parse_override(f"key={text}")
        except (HydraException, RecursionError):
            raise UserError(
                f"cannot read {key}={text[:80]}; check its brackets, and put text in quotes"
            ) from None


def _range(word: str, sweep: RangeSweep, limit: int) -> list[Any]:
    """The values of a `range(...)`, counted in decimals, so that three steps of 0.1 are 0.3."""
    given: tuple[Any, ...] = sweep.start, sweep.stop, sweep.step
    kind = int if all(isinstance(x, int) for x in given) else float
    if not (sweep.step and all(map(math.isfinite, given))):
        raise UserError(f"{word} never ends; give it finite ends, and a step other than 0")
    start, stop, step = (Fraction(x if kind is int else f"{x:.14g}") for x in given)
    found = [kind(start + n * step) for n in range(min(math.ceil((stop - start) / step), limit))]
    return random.sample(found, len(found)) if sweep.shuffle else found


def interpolated(tree: Tree) -> Tree:
    """A tree with its interpolations resolved. Most have only one, and OmegaConf is slow."""
    plain = copy.deepcopy(tree)
    if plain["protocol"].get("max_test_steps") == FOLLOWS_CAP and "max_steps" in plain["protocol"]:
        plain["protocol"]["max_test_steps"] = copy.deepcopy(plain["protocol"]["max_steps"])
    return cast(Tree, resolved(tree, {})) if "${" in repr(plain) else plain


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
