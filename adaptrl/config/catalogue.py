"""The YAML files, built in and the user's own, and their composition."""

import copy
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from adaptrl.config.agent_classes import AgentClass
from adaptrl.config.code import FROM_CLASS
from adaptrl.config.hydra_adapter import Composed, Hydra, quoted
from adaptrl.core import CONF, PACKAGE
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.schema import GROUPS

CHOICES = (*GROUPS, "experiment")  # each is a folder of files to choose from


class Catalogue:
    """The envs, agents, protocols and experiments that a command can choose from."""

    def __init__(self, config_dir: str | os.PathLike[str] | None = None) -> None:
        self.folders = [CONF]
        if config_dir is not None:
            self._add(Path(config_dir).expanduser().resolve())
        self.classes: dict[str, AgentClass] = {}  # the agents that have no file, by name
        self._composed: dict[tuple[str, ...], Composed] = {}

    @functools.cached_property
    def hydra(self) -> Hydra:
        """Hydra, set up to read this catalogue's folders."""
        return Hydra(self.folders)

    def _add(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(
                f"--config-dir {folder} is not a folder; name the one that holds env/ or agent/"
            )
        if folder == CONF:
            return
        for group in *CHOICES, "hydra/launcher":
            for path in folder.glob(f"{group}/*.yaml"):
                if (CONF / group / path.name).exists():
                    raise UserError(
                        f"{path} has the name of a built-in {group}, which would hide it; rename it"
                    )
        self.folders.append(folder)

    @property
    def module_folders(self) -> list[Path]:
        """Where the module of a Gymnasium id may lie, beside Python's path."""
        folders = [Path.cwd()]
        for folder in self._users_folders:
            folders += [folder, folder / "env"]
        return folders

    @property
    def _users_folders(self) -> list[Path]:
        return [folder for folder in self.folders if folder != CONF]

    def files(self, group: str) -> dict[str, Path]:
        """A group's YAML files by name, but for those with a leading `_`, which are parts."""
        return {
            path.stem: path
            for folder in self.folders
            for path in sorted(folder.glob(f"{group}/[!_.]*.yaml"))
        }

    def _refuse_choice(self, group: str, name: str) -> None:
        for folder in self._users_folders:
            for place in f"{name}.yaml", f"{name}.yml", f"{group}/{name}.yml":
                if (stray := folder / place).is_file():
                    raise UserError(
                        f"{group}={name} is unknown; move {stray} to {folder / group / name}.yaml"
                    )
        raise UserError(f"{group}={name} is unknown; {suggest(name, self.files(group))}")

    @functools.cached_property
    def env_names(self) -> set[str]:
        """Every env's name, and every name that an env's `code` may have."""
        names = set(self.files("env"))
        names.update(path.stem for path in PACKAGE.glob("envs/[!_]*.py"))
        for folder in self._users_folders:
            names.update(path.name for path in folder.glob("env/*.py"))
        return names

    @staticmethod
    def overrides(choices: dict[str, str], words: Sequence[str] = ()) -> tuple[str, ...]:
        """The overrides that make these choices, in Hydra's grammar, followed by `words`."""
        overrides = []
        for group, name in choices.items():
            key = "+experiment" if group == "experiment" else group  # no default list has it
            overrides.append(f"{key}={quoted(name)}")
        return *overrides, *words

    def compose(self, choices: dict[str, str], words: Sequence[str] = ()) -> Composed:
        """Merge the files that some choices lead to into one tree, which the caller may change.

        `words` are overrides of Hydra's own settings.
        """
        overrides = self.overrides(choices, words)
        if overrides not in self._composed:
            self._composed[overrides] = self._merge_files(choices, words)
        composed = self._composed[overrides]
        return composed._replace(tree=copy.deepcopy(composed.tree))

    def _merge_files(self, choices: dict[str, str], words: Sequence[str]) -> Composed:
        agent_class = self.classes.get(choices.get("agent", ""))
        for group, name in choices.items():
            if name not in self.files(group) and not (group == "agent" and agent_class):
                self._refuse_choice(group, name)
        files = choices | {"agent": "_class"} if agent_class else choices
        composed = self.hydra.compose(self.overrides(files, words))
        tree = composed.tree
        if agent_class:
            composed.choices["agent"] = choices["agent"]
            tree["agent"] = agent_class.defaults | tree["agent"] | {"code": FROM_CLASS}
        for group in GROUPS:
            name = composed.choices[group]
            if not isinstance(tree.get(group), dict):
                raise UserError(f"{group}={name} has no settings under `{group}`")
            tree[group]["name"] = name
        return composed


def summary(path: Path) -> str:
    """The comment at the top of a YAML file, which says what the file is for."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for line in lines[:2]:  # the first may be Hydra's `# @package`
        if line.startswith("#") and "@package" not in line:
            return line.removeprefix("#").strip()
    return ""
