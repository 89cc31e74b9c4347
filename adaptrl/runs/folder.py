"""The layout of a run folder, and finding such folders."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from adaptrl.core.errors import UserError
from adaptrl.core.schema import GROUPS, edit_key
from adaptrl.core.yaml_files import load_yaml
from adaptrl.runs.config_file import QuickLoader, as_yaml, asked_seeds, seed_settings
from adaptrl.runs.files import DamagedFileError, check_format, parsing, replacing
from adaptrl.runs.identity import is_edited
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
RUN_NAME = re.compile(r"-[0-9a-f]{12}$")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.yaml"

    def file(self, kind: str, seed: int) -> Path:
        return self.path.joinpath(kind, f"seed_{seed:04d}.{SEED_FILES[kind]}")

    def seeds(self, kind: str = "episodes") -> list[int]:
        """By default, the finished ones. A file of any other name than a seed's does not count."""
        pattern = re.compile(rf"seed_([0-9]{{4}}|[1-9][0-9]{{4,}})\.{SEED_FILES[kind]}")
        return sorted(int(m[1]) for m in map(pattern.fullmatch, names_in(self.path / kind)) if m)

    def source_file(self, name: str) -> Path:
        """The user's own `env` or `agent`, or a helper such as `agent/decay`, as text."""
        return self.path / "source" / f"{name}.py.txt"

    @functools.cached_property
    def sources(self) -> dict[str, str]:
        root = self.path / "source"
        return {
            path.relative_to(root).as_posix()[:-7]: path.read_text("utf-8", errors="replace")
            for path in sorted(root.rglob("*.py.txt"))
        }

    def edit_times(self, config: Mapping[str, Any]) -> dict[str, float]:
        """When the user's own env and agent were saved; failing that, when they first ran."""
        own = [group for group in GROUPS if edit_key(config[group]) in config[group]]
        files = {group: self.source_file(group) for group in own}
        first_ran = {group: path.stat().st_mtime for group, path in files.items() if path.exists()}
        with parsing(self.config_file):
            recorded = (config.get("facts") or {}).get("edited", {})
            return first_ran | {group: float(moment) for group, moment in recorded.items()}

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """The stored settings, as plain data. They are those that the seeds ran with."""
        return upgraded(self._unedited(self.read_config()))

    @property
    def is_imported(self) -> bool:
        return bool(self.read_config()["agent"].get("code") == IMPORTED)

    @property
    def init(self) -> str | None:
        """The env and the hash of the run that this one went on from."""
        with parsing(self.config_file):
            origin = (self.config.get("facts") or {}).get("init")
            return origin and str(origin["run"])

    @functools.cached_property
    def source(self) -> "RunFolder | None":
        """The folder of that run."""
        return self.source_at(self.config["facts"]["init"]) if self.init else None

    def source_at(self, origin: Mapping[str, Any]) -> "RunFolder":
        """The run that the fact `init` names: where it was, or else elsewhere in these results."""
        with parsing(self.config_file):
            path = os.path.normpath(self.path.resolve() / origin["path"])
            if not Path(path, "config.yaml").is_file() and (
                ending := RUN_NAME.search(origin["run"])
            ):
                root = self.path.resolve().parent.parent.parent
                return RunFolder(min(root.glob(f"*/*/*{ending[0]}"), default=path))
        return RunFolder(path)

    def mark_trials(self, seeds: Iterable[int]) -> None:
        """Note that these seeds took part in a search's choice, which biases their scores."""
        for seed in set(seeds).difference(self.seeds("trials")):
            self.file("trials", seed).parent.mkdir(exist_ok=True)
            self.file("trials", seed).touch()

    def _unedited(self, config: dict[str, Any]) -> dict[str, Any]:
        with parsing(self.config_file):
            if is_edited(config, lambda: self.sources):
                raise DamagedFileError(
                    f"{self.config_file} was edited, so the run was not learned with the settings "
                    "in it; to repair it, give the run's command again"
                )
        return config

    def read_config(self) -> dict[str, Any]:
        """What config.yaml says now, true or not."""
        if not self.config_file.is_file():
            raise UserError(
                f"{self.path} is not a run folder, as it has no config.yaml; "
                "name a folder such as runs/ENV/AGENT/SETTINGS-HASH"
            )
        with parsing(self.config_file):
            try:
                config = load_yaml(self.config_file, QuickLoader)
            except UserError as error:
                raise DamagedFileError(str(error)) from None
            check_format(self.config_file, config)
            if not all(isinstance(config.get(group), dict) for group in GROUPS):
                raise ValueError("it lacks env, agent or protocol")
            asked_seeds(config)
        return config

    def record(
        self, config: dict[str, Any], sources: Mapping[str, str], seeds: Iterable[int]
    ) -> None:
        """Write whatever is missing, damaged or outdated. Seeds once asked for stay asked for."""
        vars(self).pop("config", None)
        vars(self).pop("source", None)
        for name, text in sources.items():
            if self.sources.get(name) != text:
                with replacing(self.source_file(name)) as file:
                    file.write(text.encode())
        vars(self).pop("sources", None)
        asked, facts = set(seeds), config["facts"]
        with contextlib.suppress(UserError):
            old = self.read_config()
            before = asked_seeds(old)
            asked |= before
            known = self._unedited(old).get("facts") or {}
            times = self.edit_times(old)
            is_later = any(t > times.get(group, t) for group, t in facts.get("edited", {}).items())
            is_same = all(known.get(key) == facts.get(key) for key in ("hash", "init"))
            if is_same and asked == before and not is_later:
                return
        with replacing(self.config_file) as file:
            file.write(as_yaml(config | seed_settings(asked)).encode())


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (a Path for each would take ten times as long)
    except (FileNotFoundError, NotADirectoryError):
        return []


def find_runs(places: Iterable[str | os.PathLike[str]]) -> list[RunFolder]:
    """Every run folder at or below the given folders, each once. Links are followed."""
    found, seen = [], set()
    for place in (Path(place).expanduser() for place in places):
        if not place.is_dir():
            raise UserError(f"{place} is not a folder; name a results folder, such as runs")
        for path, folders, files in os.walk(place, followlinks=True):
            stat = Path(path).stat()
            if (stat.st_dev, stat.st_ino) in seen:
                folders.clear()
            # A run that waits in a cluster's queue has no episodes yet.
            elif "config.yaml" in files and ("episodes" in folders or RUN_NAME.search(path)):
                found.append(RunFolder(path))
                folders[:] = set(folders) - {*SEED_FILES, "source", "evaluations"}
            seen.add((stat.st_dev, stat.st_ino))
            folders.sort()
    return found
