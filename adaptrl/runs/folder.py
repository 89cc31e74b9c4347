"""A run on disk: the names of its files, and its config.yaml."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from adaptrl.core.errors import UserError
from adaptrl.core.schema import CODE_DIGEST, GROUPS, MAX_SEEDS, canonical
from adaptrl.core.sources import digest
from adaptrl.core.yaml_files import SafeLoader, as_yaml, load_yaml
from adaptrl.runs.files import DamagedFileError, check_format, parsing, remove_leftovers, replacing
from adaptrl.runs.upgrade import upgraded

# The folders with a file for each seed, and the endings of those files.
SEED_FILES = {
    "episodes": "parquet",
    "agents": "npz",
    "checkpoints": "npz",
    "status": "json",
    "trials": "txt",
}
IMPORTED = "imported"  # the code of an agent whose log came from another program
LENGTHS = ("protocol.episodes", "protocol.total_steps")  # the settings that lengthen a run
# Runs that differ only in these learn alike, as far as both go. The last one follows a budget.
WITH_LENGTH = (*LENGTHS, "protocol.test_every_steps")
RUN_NAME = re.compile(r"-[0-9a-f]{12}$")


class RunFolder:
    """The folder of one env, agent and protocol, with any number of seeds. It need not exist."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.yaml"
        self.class_file = self.path / "source" / "agent.pickle"  # of an agent given as a class
        self.is_prepared = False
        self._moved: Path | None = None  # where the run of `init` was found
        # The seeds and the text of the config.yaml that it wrote last.
        self._written: tuple[set[int], bytes] = set(), b""

    def file(self, kind: str, seed: int) -> Path:
        """The path of a seed's file of one of the kinds in SEED_FILES."""
        return self.path.joinpath(kind, f"seed_{seed:04d}.{SEED_FILES[kind]}")

    def events(self, seed: int) -> Path:
        """The folder of a seed's files for TensorBoard."""
        return self.path / "tensorboard" / f"seed_{seed:04d}"

    def seeds(self, kind: str = "episodes") -> list[int]:
        """The seeds that have a file of this kind; by default, the finished seeds."""
        pattern = re.compile(rf"seed_([0-9]{{4}}|[1-9][0-9]{{4,}})\.{SEED_FILES[kind]}")
        matches = (pattern.fullmatch(name) for name in names_in(self.path / kind))
        return sorted(int(match[1]) for match in matches if match)

    def source_file(self, name: str) -> Path:
        """The stored copy of a user's `env` or `agent`, or of a helper such as `agent/decay`."""
        return self.path / "source" / f"{name}.py.txt"

    @functools.cached_property
    def sources(self) -> dict[str, str]:
        """The texts of the stored copies of a user's code, by their names for `source_file`."""
        root = self.path / "source"
        texts = {}
        for path in sorted(root.rglob("*.py.txt")):
            name = path.relative_to(root).as_posix().removesuffix(".py.txt")
            texts[name] = path.read_text("utf-8", errors="replace")
        return texts

    def edit_times(self, config: Mapping[str, Any]) -> dict[str, float]:
        """When the user's own env and agent were saved; failing that, when they first ran."""
        files = {group: self.source_file(group) for group in GROUPS if CODE_DIGEST in config[group]}
        first_ran = {group: path.stat().st_mtime for group, path in files.items() if path.exists()}
        with parsing(self.config_file):
            recorded = (config.get("facts") or {}).get("edited", {})
            return first_ran | {group: float(moment) for group, moment in recorded.items()}

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """The settings that the seeds ran with, as plain data. An edited file is refused."""
        config = self.read_config()
        if is_edited(config):
            raise DamagedFileError(
                f"{self.config_file} was edited, so the run was not learned with the settings "
                "in it; to repair it, give the run's command again"
            )
        return upgraded(config)

    @property
    def is_imported(self) -> bool:
        """Whether the run holds the log of another program."""
        return bool(self.read_config()["agent"].get("code") == IMPORTED)

    @property
    def has_whole_envs(self) -> bool:
        """Whether a Gymnasium run is new enough to have its env's modules and pickles."""
        return "test_env" in self.read_config()["env"]

    def label(self, recorded: str = "") -> str:
        """The run's env and hash, as in maze1-038908b3529f. Another run names its `init` so.

        If the folder has moved away, the label is the `recorded` one, or follows from the path.
        """
        if not self.config_file.exists():
            if recorded:
                return recorded
            if ending := RUN_NAME.search(self.path.name):
                return self.path.absolute().parent.parent.name + ending[0]
        return f"{self.config['env'].get('name')}-{(self.config.get('facts') or {}).get('hash')}"

    def warm_start(self, config: Mapping[str, Any]) -> tuple["RunFolder | None", str]:
        """The folder and the label of the run that this one began from under `init`, if any.

        That folder is looked for where it was, and then elsewhere in the same results folder.
        """
        with parsing(self.config_file):
            init = (config.get("facts") or {}).get("init")
            if not init:
                return None, ""
            path = Path(os.path.normpath(self.path.resolve() / init["path"]))
            if not (path / "config.yaml").is_file() and (ending := RUN_NAME.search(init["run"])):
                if not self._moved:
                    results_folder = self.path.resolve().parent.parent.parent
                    self._moved = min(results_folder.glob(f"*/*/*{ending[0]}"), default=path)
                path = self._moved
            return RunFolder(path), str(init["run"])

    def prepare(self) -> None:
        """Make the folder ready for seeds, and delete what killed processes left in it."""
        (self.path / "episodes").mkdir(exist_ok=True)
        for kind in ".", "source", *SEED_FILES:
            remove_leftovers(self.path / kind)
        self.is_prepared = True

    def mark_trials(self, seeds: Iterable[int]) -> None:
        """Note that these seeds took part in a search's choice, which biases their scores."""
        for seed in set(seeds).difference(self.seeds("trials")):
            self.file("trials", seed).parent.mkdir(exist_ok=True)
            self.file("trials", seed).touch()

    def mark_forced(self) -> None:
        """Note that a user's code is run again from the start, so that earlier seeds are stale."""
        with replacing(self.path / "forced.txt") as file:
            file.write(datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f UTC").encode())

    @property
    def forced(self) -> str:
        """The time of the last `mark_forced`, or empty. Each later seed has it in its header."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return (self.path / "forced.txt").read_text("utf-8", errors="replace").strip()
        return ""

    def read_config(self) -> dict[str, Any]:
        """What config.yaml says now, even if it was edited."""
        if not self.config_file.is_file():
            raise UserError(
                f"{self.path} is not a run folder, as it has no config.yaml; "
                "name a folder such as runs/ENV/AGENT/SETTINGS-HASH"
            )
        with parsing(self.config_file):
            try:
                config = load_yaml(self.config_file, SafeLoader)
            except UserError as error:
                raise DamagedFileError(str(error)) from None
            check_format(self.config_file, config)
            if not all(isinstance(config.get(group), dict) for group in GROUPS):
                raise ValueError("it lacks env, agent or protocol")
            # Both raise on values of a wrong type.
            asked_seeds(config)
            is_edited(config)
        return config

    def record_class(self, pickle: bytes) -> None:
        """Store the pickle of the agent's class, unless it is there."""
        if not self.class_file.is_file() or self.class_file.read_bytes() != pickle:
            with replacing(self.class_file) as file:
                file.write(pickle)

    def record(
        self, config: dict[str, Any], sources: Mapping[str, str], seeds: Iterable[int]
    ) -> None:
        """Write config.yaml and the user's code, where missing, damaged or outdated.

        Seeds that an earlier command asked for stay asked for.
        """
        vars(self).pop("config", None)
        for name, source in sources.items():
            if self.sources.get(name) != source:
                with replacing(self.source_file(name)) as file:
                    file.write(source.encode())
        vars(self).pop("sources", None)
        asked = set(seeds)
        if self.config_file.is_file():
            if (asked, self.config_file.read_bytes()) == self._written:
                return
            with contextlib.suppress(UserError):
                old = self.read_config()
                asked_before = asked_seeds(old)
                asked |= asked_before
                if self._has_facts(old, config["facts"]) and asked == asked_before:
                    return
        text = as_yaml(config | seed_settings(asked)).encode()
        with replacing(self.config_file) as file:
            file.write(text)
        self._written = asked, text

    def _has_facts(self, old: Mapping[str, Any], facts: Mapping[str, Any]) -> bool:
        """Whether a stored config is unedited, and as up to date as a job with these facts."""
        old_facts = {} if is_edited(old) else old.get("facts") or {}
        old_times = self.edit_times(old)
        for group, moment in facts.get("edited", {}).items():
            if group in old_times and moment > old_times[group]:
                return False
        is_same = all(old_facts.get(key) == facts.get(key) for key in ("hash", "init"))
        return is_same and "checksum" in old_facts


def checksum(config: Mapping[str, Any]) -> str:
    """A digest of all in a config.yaml that bears on results. Names and seeds may change."""
    parts = [{**config[group], "name": None} for group in GROUPS]
    facts = {**config["facts"], "changed": None, "edited": None, "checksum": None}
    return digest(canonical([*parts, facts]))[:12]


def is_edited(config: Mapping[str, Any]) -> bool:
    """Whether a config.yaml differs from its checksum. One without a checksum is trusted."""
    facts = config.get("facts") or {}
    return "checksum" in facts and facts["checksum"] != checksum(config)


def asked_seeds(config: Mapping[str, Any]) -> set[int]:
    """The seeds that the commands so far have asked of a run."""
    stretches = [(config.get("first_seed", 0), config.get("seeds", 0))]
    stretches += config.get("more_seeds", [])
    seeds: set[int] = set()
    for first, count in stretches:
        seeds.update(range(first, first + min(count, MAX_SEEDS)))
    return seeds


def seed_settings(seeds: Iterable[int]) -> dict[str, Any]:
    """Seeds as config.yaml holds them. Each stretch in `more_seeds` is [first_seed, seeds]."""
    stretches: list[list[int]] = []
    for seed in sorted(seeds):
        if stretches:
            first, count = stretches[-1]
            if seed == first + count and count < MAX_SEEDS:
                stretches[-1] = [first, count + 1]
                continue
        stretches.append([seed, 1])
    first, count = stretches[0]
    settings: dict[str, Any] = {"seeds": count, "first_seed": first}
    if len(stretches) > 1:
        settings["more_seeds"] = stretches[1:]
    return settings


def names_in(folder: Path) -> list[str]:
    """The names of a folder's entries, or none if there is no such folder."""
    try:
        return os.listdir(folder)  # noqa: PTH208 (a Path for each would take ten times as long)
    except (FileNotFoundError, NotADirectoryError):
        return []


def find_runs(places: Iterable[str | os.PathLike[str]]) -> list[RunFolder]:
    """Every run folder at or below the given folders, each once. Links are followed."""
    runs = []
    visited = set()  # by device and inode, as links may lead to a folder twice
    for name in places:
        place = Path(name).expanduser()
        if not place.is_dir():
            raise UserError(f"{place} is not a folder; name a results folder, such as runs")
        for path, folders, files in os.walk(place, followlinks=True):
            stat = Path(path).stat()
            if (stat.st_dev, stat.st_ino) in visited:
                folders.clear()
            # A run that waits in a cluster's queue has no episodes yet.
            elif "config.yaml" in files and ("episodes" in folders or RUN_NAME.search(path)):
                runs.append(RunFolder(path))
                folders[:] = set(folders) - {*SEED_FILES, "source", "evaluations", "tensorboard"}
            visited.add((stat.st_dev, stat.st_ino))
            folders.sort()
    return runs
