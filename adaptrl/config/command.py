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
from adaptrl.config.compose import Shared, compose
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


OTHER_WAYS = {
    ("--config-name", "-cn"): "move it to DIR/experiment; use --config-dir DIR +experiment=NAME",
    ("--config-path", "-cp"): "write --config-dir DIR",
    ("--package", "-p"): "--cfg prints all the settings",
    ("--info", "-i"): "see `adaptrl list`, and --cfg",
    ("--hydra-help",): "see adaptrl --help",
    ("--experimental-rerun",): "use `adaptrl rerun RUN`",
}  # fmt: skip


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
    def _by_experiment(self) -> dict[str | None, HydraOptions]:
        words = [f"{key}={text}" for key, text in self.sweep.items()] + self.overrides
        named = [word for word in words if re.match(r"\+*experiment=", word)]
        if not (named or self.hydra_overrides or "experiment" in self.keywords):
            return {None: HydraOptions()}
        chosen = (read_overrides(named, self.catalogue, True) | self.keywords).get("experiment")
        names: Sequence[str | None] = [*map(spell, chosen)] if chosen else (None,)
        return {name: hydra_options(self.hydra_overrides, name, self.catalogue) for name in names}

    @property
    def options(self) -> HydraOptions:
        """Hydra's settings, which all the jobs of a command share."""
        first, *others = self._by_experiment.values()
        if any(other != first for other in others):
            raise UserError("these experiments differ in their launchers; give each a command")
        return first

    def combinations(self) -> Iterator[dict[str, Any]]:
        """The overrides of each job. The command line wins over hydra.sweeper.params."""
        for name, options in self._by_experiment.items():
            sweep = [f"{key}={spell(text)}" for key, text in (options.sweep | self.sweep).items()]
            has_lists = any(len(values) > 1 for values in self.keywords.values())
            if options.mode == "RUN" and (sweep or self.multirun or has_lists):
                raise UserError(
                    "--run or hydra.mode=RUN asks for one job, and this is a sweep; drop it"
                )
            axes = read_overrides(sweep, self.catalogue, True)
            sweeping = self.multirun or options.mode == "MULTIRUN"
            axes |= read_overrides(self.overrides, self.catalogue, sweeping) | self.keywords
            yield from expand(
                axes | ({} if name is None else {"experiment": [name]}), self.catalogue
            )

    def jobs(self) -> tuple[list[Job], list[Refusal]]:
        """The jobs, and the combinations that make none. Those do not hold up the others."""
        jobs, refusals = [], []
        idle: dict[str, str | None] = {}  # why a key has no effect, or None once it has had one
        shared = Shared()
        for overrides in list(self.combinations()):
            try:
                jobs.append(job := compose(overrides, self.catalogue, shared))
                idle |= {key: idle.get(key, "?") and job.idle.get(key) for key in overrides}
            except UserError as error:
                own = (key for key in overrides if key.split(".")[0] in GROUPS)
                refusals.append((" ".join(f"{k}={spell(overrides[k])}" for k in own), str(error)))
        if not jobs and len({cause for _, cause in refusals}) == 1:
            raise UserError(refusals[0][1])
        for key in filter(idle.get, idle):
            warn(f"{key} has no effect, as {idle[key]}")
        return jobs, refusals


def parse(args: Sequence[str], config_dir: str | os.PathLike[str] | None = None) -> Command:
    """Read a command line, whose flags may stand anywhere. `config_dir` wins over its flag."""
    command, words, folders = Command(), list(args), []
    while words:
        word = words.pop(0)
        flag, equals, value = word.partition("=")
        if word in ("-m", "--multirun"):
            command.multirun = True
        elif word in ("-r", "--run"):
            command.hydra_overrides.append("hydra.mode=RUN")
        elif word == "--dry-run":
            command.dry_run = True
        elif word == "--resolve" and any(re.match("--cfg|-c$", other) for other in args):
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
        elif word.startswith("~"):
            raise UserError(f"{word} cannot be deleted; give it another value, such as null")
        elif swept := re.fullmatch(r"\+*hydra\.sweeper\.params\.([^=]+)=(['\"]?)(.*)\2", word):
            command.sweep[swept[1]] = swept[3]
        elif flag.lstrip("+") == "hydra.sweeper.params":
            raise UserError(f"{flag} takes one at a time; write {flag}.NAME=VALUES")
        elif flag.lstrip("+") == "hydra.searchpath":
            raise UserError(f"hydra.searchpath cannot be set; {WAYS_OUT['searchpath']}")
        elif equals:
            is_hydras = re.match(r"\+*hydra[./=]", word)
            (command.hydra_overrides if is_hydras else command.overrides).append(word)
        else:
            raise UserError(
                f"{word} has no value; write NAME=VALUE without spaces, as in env=maze3, "
                "and put any command first, as in `adaptrl list`"
            )
    if not all(folders):
        raise UserError("--config-dir needs a folder after it")
    if len(set(folders)) > 1:
        raise UserError("--config-dir is given twice; keep all your files in one folder")
    command.catalogue = Catalogue(config_dir or next(iter(folders), None))
    return command


def _way_out(flag: str, value: str) -> str:
    if flag == "--resolve":
        return "add --cfg"
    for flags in (flags for flags in OTHER_WAYS if flag in flags):
        return OTHER_WAYS[flags]
    name = flag.lstrip("-")
    meant = name if "." in name else nearest(name, (*KEYS, *(known[2:] for known in FLAGS)))
    if f"--{meant}" in FLAGS:
        return f"did you mean --{meant}?"
    if meant:
        return f"write {meant}={value or ('true' if meant in SWITCHES else 'VALUE')}"
    return "see adaptrl --help"


def read_overrides(
    words: Sequence[str], catalogue: Catalogue, sweeping: bool
) -> dict[str, list[Any]]:
    """Each key with the values that it takes. A later word replaces an earlier one."""
    axes: dict[str, list[Any]] = {}
    for word in words:
        key, _, text = word.lstrip("+").partition("=")
        if not re.fullmatch(SETTING_NAME, key):
            raise UserError(f"{key} is not the name of a setting; write one such as agent.tilings")
        is_name = key in (*CHOICES, "env.map", "env.revision", "init") and text != "null"
        if key == "out" or (is_name and not re.search(r"[,'\"]|^\w+\(", text)):
            # A path or a name may hold any character, so it is taken as typed.
            axes[key] = [text[1:-1] if re.fullmatch(r"'.*'|\".*\"", text) else text]
        else:
            names = [*catalogue.files(key)] if key in CHOICES else []
            axes[key] = catalogue.hydra.values(key, text, sweeping, MAX_JOBS + 1, names)
    return axes


def single_values(words: Sequence[str], catalogue: Catalogue, rule: str) -> dict[str, Any]:
    """The overrides of a command that cannot sweep. `rule` says so, if one has several values."""
    overrides, *others = expand(read_overrides(words, catalogue, sweeping=True), catalogue)
    if others:
        raise UserError(f"{rule}; give each setting one value")
    return overrides


def expand(axes: Mapping[str, list[Any]], catalogue: Catalogue) -> list[dict[str, Any]]:
    """Every combination of the values."""
    count = math.prod(map(len, axes.values()))
    if not 1 <= count <= MAX_JOBS:
        raise UserError(
            f"the sweep has {count:,} jobs or more, and the limits are 1 to {MAX_JOBS:,}; "
            "change its lists"
        )
    every = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return [_in_full(overrides, catalogue) for overrides in every]


def _in_full(overrides: dict[str, Any], catalogue: Catalogue) -> dict[str, Any]:
    """Overrides with `env=CartPole-v1` written out as `env=gymnasium env.id=CartPole-v1`."""
    name = spell(overrides.get("env", ""))
    unversioned = (known.rpartition("-v")[0] or known for known in gymnasium.registry)
    is_id = re.search(r"-v\d+$|:", name) or name in unversioned
    if not is_id or name in catalogue.files("env"):
        return overrides
    if "env.id" in overrides:
        raise UserError(f"env={name} is an id already; leave out env.id")
    return {"env": "gymnasium", "env.id": name} | {k: v for k, v in overrides.items() if k != "env"}


def split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The paths among some words, and the overrides."""
    settings = [w for w in words if re.match(r"\+*[\w.]+=", w) and not Path(w).exists()]
    return [word for word in words if word not in settings], settings
