"""A command line: its flags, its overrides in Hydra's grammar, and the jobs that they make."""

import functools
import itertools
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium

from adaptrl.config.catalogue import CHOICES, Catalogue
from adaptrl.config.compose import CommandCache, compose
from adaptrl.config.hydra_options import WAYS_OUT, HydraOptions, hydra_options
from adaptrl.config.job import Job
from adaptrl.core import FLAGS
from adaptrl.core.errors import UserError, nearest
from adaptrl.core.schema import GROUPS, spell
from adaptrl.core.text import warn

Refusal = tuple[str, str]  # a combination of a sweep that makes no job, and why

MAX_JOBS = 10_000
SETTING_NAME = r"\w[\w.-]*"
SWITCHES = "force", "reuse", "tensorboard"
KEYS = (*GROUPS, "seeds", "first_seed", "workers", "out", "init", *SWITCHES)
# Hydra's flags that adaptrl lacks, and what to do instead.
OTHER_WAYS = {
    ("--config-name", "-cn"): "move it to DIR/experiment; use --config-dir DIR +experiment=NAME",
    ("--config-path", "-cp"): "write --config-dir DIR",
    ("--package", "-p"): "--cfg prints all the settings",
    ("--info", "-i"): "see `adaptrl list`, and --cfg",
    ("--hydra-help",): "see adaptrl --help",
    ("--experimental-rerun",): "use `adaptrl rerun RUN`",
}


@dataclass
class Command:
    """The words of a command line, sorted into overrides and flags."""

    overrides: list[str] = field(default_factory=list)
    hydra_overrides: list[str] = field(default_factory=list)
    sweep: dict[str, str] = field(default_factory=dict)  # given as hydra.sweeper.params.NAME
    keywords: dict[str, list[Any]] = field(default_factory=dict)  # Python's: each key's values
    multirun: bool = False
    catalogue: Catalogue = field(default_factory=Catalogue)
    printed: str | None = None  # by --cfg: job, hydra or all
    dry_run: bool = False
    folders: set[Path] = field(default_factory=set)  # the runs that it has begun to work on

    @functools.cached_property
    def _options_by_experiment(self) -> dict[str | None, HydraOptions]:
        """Hydra's settings under each chosen experiment. The key None stands for no experiment."""
        words = [f"{key}={text}" for key, text in self.sweep.items()] + self.overrides
        experiment_words = [word for word in words if re.match(r"\+*experiment=", word)]
        if not (experiment_words or self.hydra_overrides or "experiment" in self.keywords):
            return {None: HydraOptions()}
        axes = read_overrides(experiment_words, self.catalogue, sweeping=True) | self.keywords
        names: Sequence[str | None] = [spell(name) for name in axes.get("experiment", ())]
        return {
            name: hydra_options(self.hydra_overrides, name, self.catalogue)
            for name in names or [None]
        }

    @property
    def options(self) -> HydraOptions:
        """Hydra's settings, which all the jobs of a command share."""
        first, *rest = self._options_by_experiment.values()
        if any(options != first for options in rest):
            raise UserError("these experiments differ in their launchers; give each a command")
        return first

    def combinations(self) -> Iterator[dict[str, Any]]:
        """The overrides of each job. The command line wins over hydra.sweeper.params."""
        for experiment, options in self._options_by_experiment.items():
            sweep = [f"{key}={spell(text)}" for key, text in (options.sweep | self.sweep).items()]
            has_lists = any(len(values) > 1 for values in self.keywords.values())
            if options.mode == "RUN" and (sweep or self.multirun or has_lists):
                raise UserError(
                    "--run or hydra.mode=RUN asks for one job, and this is a sweep; drop it"
                )
            axes = read_overrides(sweep, self.catalogue, sweeping=True)
            sweeping = self.multirun or options.mode == "MULTIRUN"
            axes |= read_overrides(self.overrides, self.catalogue, sweeping) | self.keywords
            if experiment is not None:
                axes["experiment"] = [experiment]
            yield from expand(axes, self.catalogue)

    def jobs(self) -> tuple[list[Job], list[Refusal]]:
        """The jobs, and the combinations that make none. Those do not hold up the others."""
        jobs = []
        refusals = []
        without_effect = {}  # the keys that have no effect in some job, and why
        effective = set()  # the keys that have an effect in some job
        shared = CommandCache()
        for overrides in list(self.combinations()):
            try:
                job = compose(overrides, self.catalogue, shared)
            except UserError as error:
                refusals.append((_title(overrides), str(error)))
                continue
            jobs.append(job)
            for key in overrides:
                if reason := job.without_effect.get(key):
                    without_effect[key] = reason
                else:
                    effective.add(key)
        if not jobs and len({cause for _, cause in refusals}) == 1:
            raise UserError(refusals[0][1])
        for key, reason in without_effect.items():
            if key not in effective:
                warn(f"{key} has no effect, as {reason}")
        return jobs, refusals


def _title(overrides: Mapping[str, Any]) -> str:
    """The overrides of the env, the agent and the protocol, as the words of a command."""
    keys = [key for key in overrides if key.split(".")[0] in GROUPS]
    return " ".join(f"{key}={spell(overrides[key])}" for key in keys)


def parse(args: Sequence[str], config_dir: str | os.PathLike[str] | None = None) -> Command:
    """Read a command line, whose flags may stand anywhere. `config_dir` wins over its flag."""
    command = Command()
    words = list(args)
    folders = []
    has_cfg = any(re.match("--cfg|-c$", word) for word in words)
    while words:
        word = words.pop(0)
        flag, equals, value = word.partition("=")
        if word in ("-m", "--multirun"):
            command.multirun = True
        elif word in ("-r", "--run"):
            command.hydra_overrides.append("hydra.mode=RUN")
        elif word == "--dry-run":
            command.dry_run = True
        elif word == "--resolve" and has_cfg:
            pass  # what --cfg prints is always resolved
        elif flag in ("--config-dir", "-cd"):
            folders.append(words.pop(0) if words and not equals else value)
        elif word.startswith("-"):
            if not equals and words and not re.search("=|^-", words[0]):
                value = words.pop(0)
            if flag not in ("--cfg", "-c"):
                culprit = word if flag in FLAGS else flag
                raise UserError(f"{culprit} is not a flag; {_way_out(flag, value)}")
            if value not in ("", "job", "hydra", "all"):
                raise UserError(f"--cfg {value} is unknown; choose from job, hydra, all")
            command.printed = value or "job"
        else:
            _add_override(command, word)
    if not all(folders):
        raise UserError("--config-dir needs a folder after it")
    if len(set(folders)) > 1:
        raise UserError("--config-dir is given twice; keep all your files in one folder")
    command.catalogue = Catalogue(config_dir or next(iter(folders), None))
    return command


def _add_override(command: Command, word: str) -> None:
    """Put a word NAME=VALUE among the command's overrides, Hydra's overrides or its sweep."""
    key, equals, _ = word.partition("=")
    if word.startswith("~"):
        raise UserError(f"{word} cannot be deleted; give it another value, such as null")
    if swept := re.fullmatch(r"\+*hydra\.sweeper\.params\.([^=]+)=(['\"]?)(.*)\2", word):
        name, _quote, values = swept.groups()
        command.sweep[name] = values
    elif key.lstrip("+") == "hydra.sweeper.params":
        raise UserError(f"{key} takes one at a time; write {key}.NAME=VALUES")
    elif key.lstrip("+") == "hydra.searchpath":
        raise UserError(f"hydra.searchpath cannot be set; {WAYS_OUT['searchpath']}")
    elif not equals:
        raise UserError(
            f"{word} has no value; write NAME=VALUE without spaces, as in env=maze3, "
            "and put any command first, as in `adaptrl list`"
        )
    elif re.match(r"\+*hydra[./=]", word):
        command.hydra_overrides.append(word)
    else:
        command.overrides.append(word)


def _way_out(flag: str, value: str) -> str:
    """What to write in place of an unknown flag."""
    if flag == "--resolve":
        return "add --cfg"
    for spellings, advice in OTHER_WAYS.items():
        if flag in spellings:
            return advice
    name = flag.lstrip("-")
    flag_names = [long_flag.removeprefix("--") for long_flag in FLAGS]
    meant = name if "." in name else nearest(name, (*KEYS, *flag_names))
    if meant in flag_names:
        return f"did you mean --{meant}?"
    if meant:
        example = "true" if meant in SWITCHES else "VALUE"
        return f"write {meant}={value or example}"
    return "see adaptrl --help"


def read_overrides(
    words: Sequence[str], catalogue: Catalogue, sweeping: bool
) -> dict[str, list[Any]]:
    """Parse words NAME=VALUE into the values of each key. A later word replaces an earlier one.

    A key may have several values only if the command is `sweeping`.
    """
    axes: dict[str, list[Any]] = {}
    for word in words:
        key, _, text = word.lstrip("+").partition("=")
        if not re.fullmatch(SETTING_NAME, key):
            raise UserError(f"{key} is not the name of a setting; write one such as agent.tilings")
        is_name = key in (*CHOICES, "env.map", "env.revision", "init") and text != "null"
        needs_parser = re.search(r"[,'\"]|^\w+\(", text)  # a list, quotes, or a call like glob()
        if key == "out" or (is_name and not needs_parser):
            # A path or a name may hold any character, so it is taken as typed.
            is_quoted = re.fullmatch(r"'.*'|\".*\"", text)
            axes[key] = [text[1:-1] if is_quoted else text]
        else:
            names = list(catalogue.files(key)) if key in CHOICES else []
            axes[key] = catalogue.hydra.values(key, text, sweeping, MAX_JOBS + 1, names)
    return axes


def single_values(words: Sequence[str], catalogue: Catalogue, rule: str) -> dict[str, Any]:
    """The overrides of a command that cannot sweep. `rule` says so, if one has several values."""
    overrides, *others = expand(read_overrides(words, catalogue, sweeping=True), catalogue)
    if others:
        raise UserError(f"{rule}; give each setting one value")
    return overrides


def expand(axes: Mapping[str, list[Any]], catalogue: Catalogue) -> list[dict[str, Any]]:
    """The overrides of each job in a sweep: every combination of the keys' values."""
    count = math.prod(map(len, axes.values()))
    if not 1 <= count <= MAX_JOBS:
        raise UserError(
            f"the sweep has {count:,} jobs or more, and the limits are 1 to {MAX_JOBS:,}; "
            "change its lists"
        )
    return [
        _with_env_id(dict(zip(axes, values, strict=True)), catalogue)
        for values in itertools.product(*axes.values())
    ]


def _with_env_id(overrides: dict[str, Any], catalogue: Catalogue) -> dict[str, Any]:
    """Overrides with `env=CartPole-v1` written out as `env=gymnasium env.id=CartPole-v1`."""
    name = spell(overrides.get("env", ""))
    unversioned = (env_id.rpartition("-v")[0] or env_id for env_id in gymnasium.registry)
    is_id = re.search(r"-v\d+$|:", name) or name in unversioned
    if not is_id or name in catalogue.files("env"):
        return overrides
    if "env.id" in overrides:
        raise UserError(f"env={name} is an id already; leave out env.id")
    rest = {key: value for key, value in overrides.items() if key != "env"}
    return {"env": "gymnasium", "env.id": name} | rest


def paths_and_overrides(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Sort words into paths and overrides. One that looks like both is a path if that exists."""
    paths = []
    overrides = []
    for word in words:
        if re.match(r"\+*[\w.]+=", word) and not Path(word).exists():
            overrides.append(word)
        else:
            paths.append(word)
    return paths, overrides
