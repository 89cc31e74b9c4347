"""adaptrl from Python: `train`, `load_runs` and `load_agent`."""

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from adaptrl.errors import UserError
from adaptrl.settings.schema import spell
from adaptrl.store.episodes import read_header, read_table
from adaptrl.store.folder import GROUPS, RunFolder, find_runs

if TYPE_CHECKING:
    from adaptrl.trained import TrainedAgent


def train(*overrides: str, config_dir: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """Run a command line, such as `train("env=maze3", "seeds=10")` or a sweep with "-m".

    Finished seeds are reused. Returns the episodes of the seeds asked for, as `load_runs` does.
    Raises ValueError on bad settings, and if a seed fails, once the others have finished.
    """
    from adaptrl.commands.training import execute
    from adaptrl.execution.summary import failures
    from adaptrl.settings.build import plan
    from adaptrl.settings.catalogue import Catalogue
    from adaptrl.settings.command import parse
    from adaptrl.settings.job import Job

    command = parse(overrides)
    catalogue = Catalogue(config_dir or command.config_dir)
    jobs = plan(command, catalogue)
    if causes := failures(execute(jobs, command, catalogue)):
        raise UserError("\n".join(causes))
    seeds: dict[os.PathLike[str], set[int]] = {}
    for job in jobs:
        if isinstance(job, Job):
            seeds.setdefault(job.folder.path, set()).update(job.seeds)
    return _frame([(RunFolder(path), sorted(numbers)) for path, numbers in seeds.items()])


def load_runs(path: str | os.PathLike[str] = "runs") -> pd.DataFrame:
    """One row for each episode of every run at or below `path`.

    Beside the stored columns there are `run` (its folder), `env` and `agent`, and one such as
    `agent.tilings` for each setting that differs between the runs. A seed found twice counts once.
    """
    runs, seen = [], set()
    for folder in find_runs([path]):
        identity = spell([folder.config[group] for group in GROUPS])
        seeds = [seed for seed in folder.seeds() if (identity, seed) not in seen]
        seen |= {(identity, seed) for seed in seeds}
        if len({read_header(folder.episodes_file(seed)).get("fingerprint") for seed in seeds}) > 1:
            warnings.warn(
                f"the seeds of {folder.path} were written by different code", stacklevel=2
            )
        if seeds:
            runs.append((folder, seeds))
    if not runs:
        raise UserError(f"there are no finished seeds in {path}; name a results folder or a run")
    return _frame(runs)


def load_agent(
    run: str | os.PathLike[str], seed: int = 0, *, trust_code: bool = False
) -> "TrainedAgent":
    """What one seed of a run learned, with `act(observation)` and `q_values(observation)`.

    If the run holds a user's own agent, loading it runs that code, and needs `trust_code=True`.
    """
    from adaptrl.trained import TrainedAgent

    return TrainedAgent(RunFolder(run), int(seed), trust_code)


def _frame(runs: Sequence[tuple[RunFolder, list[int]]]) -> pd.DataFrame:
    tables = [
        pd.concat([read_table(folder.episodes_file(seed)).to_pandas() for seed in seeds])
        for folder, seeds in runs
    ]
    frame: pd.DataFrame = pd.concat(tables, ignore_index=True)
    run_of_row = np.repeat(np.arange(len(runs)), [len(table) for table in tables])
    labels = [_labels(folder) for folder, _ in runs]
    for name, column in pd.DataFrame(labels).items():
        distinct = {spell(label[str(name)]) for label in labels if name in label}
        if name in ("run", "env", "agent") or len(distinct) > 1:
            if not pd.api.types.is_numeric_dtype(column):
                column = column.astype("category")
            frame[name] = column.array.take(run_of_row)
    return frame


def _labels(folder: RunFolder) -> dict[str, Any]:
    labels: dict[str, Any] = {"run": str(folder.path)}
    for group in GROUPS:
        labels[group] = folder.config[group].get("name")
        for key, value in folder.config[group].items():
            if key not in ("name", "code"):
                labels[f"{group}.{key}"] = spell(value) if isinstance(value, list | dict) else value
    return labels
