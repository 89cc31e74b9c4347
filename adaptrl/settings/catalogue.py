"""The YAML files, built in and the user's own, and Hydra's composition of them."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from adaptrl.errors import UserError, suggest
from adaptrl.paths import CONF
from adaptrl.settings.yaml_files import check_numbers, load_yaml

GROUPS = ("env", "agent", "protocol", "experiment")


class CheckedFiles(FileConfigSource):
    """Hydra's file source, but tolerant of a byte-order mark, and naming the line of an error."""

    @staticmethod
    def scheme() -> str:
        return "adaptrl"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        data = load_yaml(path)
        check_numbers(path)
        for node in data, data.get("env"), data.get("agent"):
            if isinstance(node, dict) and str(node.get("code")).endswith(".py"):
                node["code"] = str(path.parent / node["code"])
        header = self._get_header_dict(path.read_text(encoding="utf-8-sig"))
        if path.parent.name in GROUPS[:3]:
            # Else a file's settings would land wherever those of a file derived from it do.
            header["package"] = header["package"] or path.parent.name
        return ConfigResult(self.provider, f"adaptrl://{self.path}", OmegaConf.create(data), header)


class Catalogue:
    def __init__(self, config_dir: str | os.PathLike[str] | None = None) -> None:
        self.folders = [CONF]
        if config_dir is not None:
            self._add(Path(config_dir).expanduser().resolve())
        Plugins.instance()
        SourcesRegistry.instance().register(CheckedFiles)
        setup_globals()
        if version.getbase() is None:
            version.setbase("1.3")
        search_path = ConfigSearchPathImpl()
        search_path.append("hydra", "pkg://hydra.conf")
        for folder in self.folders:
            search_path.append("main", f"adaptrl://{folder}")
        search_path.append("schema", "structured://")
        self.loader = ConfigLoaderImpl(search_path)
        self._composed: dict[tuple[str, ...], tuple[dict[str, Any], Any]] = {}

    def _add(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(
                f"--config-dir {folder} is not a folder; name the one that holds env/ or agent/"
            )
        if folder == CONF:
            return
        for group in GROUPS:
            for path in folder.glob(f"{group}/*.yaml"):
                if (CONF / group / path.name).exists():
                    raise UserError(
                        f"{path} has the name of a built-in {group}, which would hide it; rename it"
                    )
        self.folders.append(folder)

    def files(self, group: str) -> dict[str, Path]:
        """The choices of a group. Names that start with `_` are parts of others."""
        paths = (
            path for folder in self.folders for path in sorted(folder.glob(f"{group}/[!_.]*.yaml"))
        )
        return {path.stem: path for path in paths}

    def check_choice(self, group: str, name: str) -> None:
        if name in self.files(group):
            return
        for folder in self.folders[1:]:
            for stray in (
                folder / f"{name}.yaml",
                folder / f"{name}.yml",
                folder / group / f"{name}.yml",
            ):
                if stray.is_file():
                    raise UserError(
                        f"{group}={name} is unknown; move {stray} to {folder / group / name}.yaml"
                    )
        raise UserError(f"{group}={name} is unknown; {suggest(name, self.files(group))}")

    def compose(self, choices: dict[str, str]) -> tuple[dict[str, Any], Any]:
        """The unresolved settings for some choices of groups, and Hydra's own settings."""
        for group, name in choices.items():
            self.check_choice(group, name)
        overrides = tuple(
            f"{'+' * (group == 'experiment')}{group}={quoted(name)}"
            for group, name in choices.items()
        )
        if overrides not in self._composed:
            config = self.load(overrides)
            hydra = config["hydra"]
            tree = cast(
                dict[str, Any],
                OmegaConf.to_container(
                    OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
                ),
            )
            for group in GROUPS[:3]:
                if not isinstance(tree.get(group), dict):
                    raise UserError(
                        f"{group}={hydra.runtime.choices[group]} has no settings under `{group}`"
                    )
                tree[group] = {**tree[group], "name": hydra.runtime.choices[group]}
            self._composed[overrides] = tree, hydra
        tree, hydra = self._composed[overrides]
        return copy.deepcopy(tree), hydra

    def load(self, overrides: Sequence[str]) -> DictConfig:
        try:
            return self.loader.load_configuration("config", list(overrides), RunMode.MULTIRUN)
        except (HydraException, OmegaConfBaseException, RecursionError) as error:
            if isinstance(error.__cause__, UserError):
                raise error.__cause__ from None
            cause = " ".join(str(error).split("\n\n")[0].split())[:300]
            raise UserError(f"cannot compose {' '.join(overrides)}: {cause}") from None


def quoted(text: str) -> str:
    """Text as one value in Hydra's grammar, which takes few characters bare."""
    return "'" + text.replace("'", "\\'") + "'"


def summary(path: Path) -> str:
    """A file's first comment."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return next(
        (line[1:].strip() for line in lines[:2] if line.startswith("#") and "@package" not in line),
        "",
    )
