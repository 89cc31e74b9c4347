"""The layout of a run folder, and its config.yaml."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from adaptrl.errors import UserError
from adaptrl.settings.yaml_files import load_yaml
from adaptrl.store.files import DamagedFileError, check_format, reading, replacing

GROUPS = ("env", "agent", "protocol")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.yaml"

    def episodes_file(self, seed: int) -> Path:
        return self.path / "episodes" / f"seed_{seed:04d}.parquet"

    def agent_file(self, seed: int) -> Path:
        return self.path / "agents" / f"seed_{seed:04d}.npz"

    def checkpoint_file(self, seed: int) -> Path:
        return self.path / "checkpoints" / f"seed_{seed:04d}.npz"

    def source_file(self, group: str) -> Path:
        """The user's own env or agent, as text."""
        return self.path / "source" / f"{group}.py.txt"

    def seeds(self) -> list[int]:
        """The finished seeds. Files with any other name than a seed's own do not count."""
        pattern = re.compile(r"seed_([0-9]{4}|[1-9][0-9]{4,})\.parquet")
        found = (pattern.fullmatch(path.name) for path in self.path.glob("episodes/*"))
        return sorted(int(match[1]) for match in found if match)

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """The stored settings, as plain data."""
        if not self.config_file.is_file():
            raise UserError(
                f"{self.path} is not a run folder, as it has no config.yaml; "
                "name a folder such as runs/ENV/AGENT/SETTINGS-HASH"
            )
        with reading(self.config_file):
            try:
                config = load_yaml(self.config_file)
            except UserError as error:
                raise DamagedFileError(str(error)) from None
            check_format(self.config_file, config)
            if not all(isinstance(config.get(group), dict) for group in GROUPS):
                raise DamagedFileError(
                    f"{self.config_file} is damaged (it lacks env, agent or protocol)"
                )
        return config

    def write(self, config: dict[str, Any], sources: dict[str, str]) -> None:
        for group, text in sources.items():
            with replacing(self.source_file(group)) as file:
                file.write(text.encode())
        with replacing(self.config_file) as file:
            file.write(as_yaml(config).encode())


def as_yaml(config: dict[str, Any]) -> str:
    return yaml.dump(config, Dumper=_Dumper, allow_unicode=True, sort_keys=False)


class _Dumper(yaml.SafeDumper):
    """Writes each list of numbers on one line."""


_Dumper.add_representer(
    list,
    lambda dumper, items: dumper.represent_sequence(
        "tag:yaml.org,2002:seq", items, not any(isinstance(x, list | dict) for x in items)
    ),
)


_Dumper.add_representer(
    str,  # text such as "1e3" must not come back as a number
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "'" if re.search(r"^[-+.]?\d|\xa0", text) else None
    ),
)


def find_runs(places: Iterable[str | os.PathLike[str]]) -> list[RunFolder]:
    """Every run folder at or below the given folders, each once."""
    found: dict[Path, RunFolder] = {}
    for place in (Path(place).expanduser() for place in places):
        if not place.is_dir():
            raise UserError(f"{place} is not a folder; name a results folder, such as runs")
        for config in sorted(place.rglob("config.yaml")):
            if (config.parent / "episodes").is_dir():
                found.setdefault(config.parent.resolve(), RunFolder(config.parent))
    return list(found.values())
