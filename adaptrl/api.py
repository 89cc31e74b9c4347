"""adaptrl from Python: `train`, `evaluate`, `load_runs`, `make_agent` and `load_agent`."""

import functools
import os
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from adaptrl.core.errors import UserError
from adaptrl.core.schema import GROUPS, canonical, spell
from adaptrl.core.text import name_seeds
from adaptrl.runs.episodes import read_table
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.folder import RunFolder, find_runs
from adaptrl.runs.status import Stage, check_seed, diverged_seeds, stale_warnings
from adaptrl.user.processes import sharing_servers

if TYPE_CHECKING:
    from adaptrl.library.agent import Agent


def train(*overrides: str, config_dir: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """Run a command line, such as `train("env=maze3", "seeds=10")` or a sweep with "-m".

    Finished seeds are reused; those of your own code only with "reuse=true". Returns the episodes
    of the seeds asked for, as `load_runs` does.
    Raises ValueError on bad settings, and if a seed fails, once the others have finished.
    """
    from adaptrl.config.command import parse
    from adaptrl.engine.execute import execute
    from adaptrl.engine.messages import cautions, failures, tracebacks
    from adaptrl.engine.planning import one_for_each_folder

    command = parse(overrides, config_dir)
    if command.dry_run or command.printed:
        flag = "--dry-run" if command.dry_run else "--cfg"
        raise UserError(f"{flag} gives no episodes to return; use it on the command line")
    with sharing_servers():
        jobs, refusals = command.jobs()
        results = execute(jobs, command)
    if causes := failures(jobs, results, refusals):
        error = UserError("\n".join(causes))
        if report := tracebacks(results):
            error.add_note(report)
        raise error
    for caution in cautions(jobs, results):
        warnings.warn(caution, stacklevel=2)
    return _frame([(job.folder, job.seeds) for job in one_for_each_folder(jobs).values()])


@sharing_servers()
def evaluate(
    *words: str | os.PathLike[str],
    episodes: int = 1000,
    config_dir: str | os.PathLike[str] | None = None,
    trust_code: bool = False,
    seeds: Collection[int] | None = None,
) -> pd.DataFrame:
    """Play saved agents, frozen: `evaluate(run, "env.noise=0.01")`. One row for each episode."""
    from adaptrl.config.catalogue import Catalogue
    from adaptrl.engine.evaluation import as_frame, evaluations

    found = evaluations(
        [os.fspath(word) for word in words], episodes, Catalogue(config_dir), trust_code, seeds
    )
    return as_frame(dict(found))


def load_runs(path: str | os.PathLike[str] = "runs") -> pd.DataFrame:
    """One row for each episode of every run at or below `path`.

    Beside the stored columns there are `run` (its folder), `env` and `agent`, and one such as
    `agent.tilings` for each setting that differs between the runs. A seed found twice counts once.
    """
    runs, seen = [], set()
    for folder in find_runs([path]):
        try:
            identity = canonical(
                [*map(folder.config.get, GROUPS), folder.warm_start(folder.config)[1] or None]
            )
        except DamagedFileError as error:
            warnings.warn(f"{error}; its run is left out", stacklevel=2)
            continue
        if diverged := diverged_seeds(folder):
            warnings.warn(f"{folder.path}: {name_seeds(diverged)} diverged: no rows", stacklevel=2)
        new = [n for n in folder.seeds() if (identity, n) not in seen and n not in diverged]
        stored = [check_seed(folder, seed) for seed in new]
        damaged = [
            f"{seed.cause}; it is left out" for seed in stored if seed.stage == Stage.DAMAGED
        ]
        for message in damaged + stale_warnings(folder, stored):
            warnings.warn(message, stacklevel=2)
        if seeds := [seed.number for seed in stored if seed.stage != Stage.DAMAGED]:
            seen |= {(identity, seed) for seed in seeds}
            runs.append((folder, seeds))
    if not runs:
        raise UserError(f"there are no finished seeds in {path}; name a results folder or a run")
    return _frame(runs)


def make_agent(
    name: str, env: Any, seed: int = 0, *, config_dir: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> "Agent":  # fmt: skip
    """A new agent for a Gymnasium env, such as `make_agent("gng_q_plus", env, insert_every=20)`.

    The env's spaces, id and wrappers are read, and it is never stepped. Beside the agent's settings
    it takes `reading`, and `low`, `high`, `categories` and `actions` as `env=gymnasium` does.
    Bad ones raise ValueError.
    """
    from adaptrl.library.making import new_agent

    return new_agent(name, env, seed, settings, config_dir)


def load_agent(
    run: str | os.PathLike[str], seed: int | None = None, *, trust_code: bool = False
) -> "Agent":
    """What one seed of a run learned, by default seed 0, or the agent in a file from `save`.

    If that is a user's own agent, loading it runs the stored code, and needs `trust_code=True`.
    """
    from adaptrl.library.making import stored_agent

    warn = functools.partial(warnings.warn, stacklevel=3)
    return stored_agent(Path(run).expanduser(), seed and int(seed), trust_code, warn)


def _frame(runs: Sequence[tuple[RunFolder, Sequence[int]]]) -> pd.DataFrame:
    """The episodes of some seeds of some runs, with the columns that tell the runs apart."""
    tables = [
        pd.concat([read_table(folder.file("episodes", seed)).to_pandas() for seed in seeds])
        for folder, seeds in runs
    ]
    frame: pd.DataFrame = pd.concat(tables, ignore_index=True)
    if frame["terminated"].dtype == object:  # imported means do not tell
        frame["terminated"] = frame["terminated"].astype("boolean")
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
    return labels | {"init": folder.warm_start(folder.config)[1] or None}
