"""What a command or its experiment sets under `hydra`: each works as in Hydra, or is refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.hydra_adapter import NO_SWEEPER, Tree, resolved
from adaptrl.core.errors import UserError

PRESET_MEMORY = 4  # mem_gb in conf/hydra/launcher/slurm.yaml
# Patterns of the keys under `hydra` that adaptrl acts on, and of those that Hydra itself fills in.
HONOURED = r"launcher\.|mode$|sweeper\.params|job\.(name$|env_set|env_copy)"
SET_BY_HYDRA = r"runtime\.|overrides\.|job\.(override_dirname|config_name)$"
HARMLESS_VALUES = {"job.chdir": False, "output_subdir": None}  # they ask for what we do anyway
SILENT = ("none", "disabled")  # Hydra's choices of logging that ask for what we do anyway
NO_LOGS = "adaptrl writes no log files; redirect its output, and see `adaptrl status`"
# The advice for a key that cannot be set, by how the key starts. The first match counts.
WAYS_OUT = {
    "run.dir": "write out=FOLDER; a run's folder within it is named for its settings",
    "sweep.": "write out=FOLDER; a run's folder within it is named for its settings",
    "searchpath": "write --config-dir FOLDER",
    "verbose": "for the settings add --cfg, and for the work to be done add --dry-run",
    "sweeper.max_batch_size": "set workers, or hydra.launcher.array_parallelism on Slurm",
    "sweeper.": NO_SWEEPER,
    "job.chdir": "adaptrl stays in the current folder; choose the results folder with out=FOLDER",
    "output_subdir": "each run's settings are in its config.yaml",
    "job_logging": NO_LOGS,
    "hydra_logging": NO_LOGS,
    "callbacks": "call adaptrl.train from your script, with your own code around it",
    "": "leave it out; `adaptrl --help` has what can be set",
}


@dataclass(frozen=True)
class HydraOptions:
    """The part of Hydra's own settings that adaptrl acts on."""

    words: tuple[str, ...] = field(default=(), compare=False)  # those that compose to these
    launcher: Tree | None = None  # None: run here. Interpolations are left as they are
    job: Tree = field(default_factory=lambda: {"name": "adaptrl", "env_set": {}, "env_copy": []})
    mode: str | None = field(default=None, compare=False)
    sweep: Tree = field(default_factory=dict, compare=False)

    def resolved(self, settings: Tree, logs: Path) -> Tree:
        """The launcher's and the job's options, interpolated from the first job's `settings`."""
        hydra = {"launcher": self.launcher, "job": self.job, "sweep": {"dir": str(logs)}}
        return dict(resolved(hydra, settings, "hydra"))


def hydra_options(words: list[str], experiment: str | None, catalogue: Catalogue) -> HydraOptions:
    """Read the overrides under `hydra` and those of an experiment, and refuse any other."""
    choices = {} if experiment is None else {"experiment": experiment}
    hydra = catalogue.compose(choices, words).hydra
    defaults = catalogue.compose({}).hydra
    _refuse_unsupported(hydra, defaults)
    job = {key: hydra["job"][key] for key in HydraOptions().job}
    if job["name"] == defaults["job"]["name"]:
        job["name"] = "adaptrl"
    return HydraOptions(
        words=catalogue.overrides(choices, words),
        launcher=_launcher(hydra["launcher"], words),
        job=job,
        mode=hydra["mode"],
        sweep=hydra["sweeper"].get("params") or {},
    )


def _refuse_unsupported(hydra: Tree, defaults: Tree) -> None:
    """Refuse any change to Hydra's settings that adaptrl would not act on."""
    values = dict(_leaves(hydra))
    default_values = dict(_leaves(defaults))
    for key in [*values, *default_values]:
        value = values.get(key)
        if value == default_values.get(key) or re.match(f"{HONOURED}|{SET_BY_HYDRA}", key):
            continue
        if key in HARMLESS_VALUES and value == HARMLESS_VALUES[key]:
            continue
        group = key.split(".")[0]
        if hydra["runtime"]["choices"].get(f"hydra/{group}") in SILENT:
            continue
        way_out = next(text for start, text in WAYS_OUT.items() if key.startswith(start))
        raise UserError(f"hydra.{key} cannot be set; {way_out}")


def _launcher(settings: Tree, words: list[str]) -> Tree | None:
    """The launcher's checked settings, or None if the jobs are to run here."""
    if settings["_target_"].endswith("BasicLauncher"):
        if strays := [key for key in settings if key != "_target_"]:
            raise UserError(
                f"hydra.launcher.{strays[0]} needs a launcher; add hydra/launcher=slurm"
            )
        return None
    slurm = settings | (settings.get("additional_parameters") or {})
    memory_keys = [key for key in slurm if re.fullmatch("mem.per.[cg]pu", key) and slurm[key]]
    if memory_keys and settings.get("mem_gb"):
        if settings["mem_gb"] != PRESET_MEMORY or any(".mem_gb=" in word for word in words):
            raise UserError(
                f"Slurm takes only one of mem_gb and {memory_keys[0]}; "
                "write hydra.launcher.mem_gb=null"
            )
        return settings | {"mem_gb": None}  # the preset gives way
    return settings


def _leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in a tree, with its dotted key."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
