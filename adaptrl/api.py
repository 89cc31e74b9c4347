"""adaptrl from Python: the functions that `import adaptrl` gives."""

import functools
import os
import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from adaptrl.config.python_values import plain
from adaptrl.core.errors import UserError
from adaptrl.core.schema import GROUPS, canonical, dotted, spell
from adaptrl.core.text import name_seeds
from adaptrl.runs.episodes import read_table
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.folder import RunFolder, find_runs
from adaptrl.runs.status import Stage, check_seed, diverged_seeds, stale_warnings
from adaptrl.user.processes import sharing_servers

if TYPE_CHECKING:
    from adaptrl.library.agent import Agent
    from adaptrl.library.algorithm import TrainedAlgorithm
    from adaptrl.present.notebook import Report

StrPath = str | os.PathLike[str]


def train(*overrides: str, config_dir: StrPath | None = None, **keywords: Any) -> pd.DataFrame:
    """Train agents as the command `adaptrl` does, and return their episodes.

    The results are stored below `runs/`, or below `out=FOLDER`. Seeds that are already there are
    reused. If the env or the agent is your own code, that needs `reuse=True`.

    Args:
        *overrides: The words of a command line, such as `"seeds=10"`, or `"-m"` for a sweep.
        config_dir: The folder with your own `env/` and `agent/`.
        **keywords: More settings, with Python's values, such as `seeds=10`. Pass a name with a
            dot as `**{"agent.discount": 0.9}`. A list for `env`, `agent`, `protocol` or
            `experiment` is a sweep, and any other list is one value. An agent is a name, a
            subclass of `AgentSettings` or `AlgorithmSettings`, or a dict from names to such
            classes.

    Returns:
        A DataFrame with a row for each episode of the seeds that you asked for. Its columns are
        those of `load_runs`.

    Raises:
        ValueError: If a setting is bad, or if a seed fails. The other seeds finish first.

    Example:
        ```python
        episodes = adaptrl.train(
            env="maze1", agent=["grid_q", "tile_coding"], seeds=5, **{"protocol.episodes": 100}
        )
        ```
    """
    from adaptrl.config.command import parse
    from adaptrl.config.keywords import add_keywords
    from adaptrl.engine.execute import execute
    from adaptrl.engine.messages import cautions, failures, tracebacks
    from adaptrl.engine.preflight import one_for_each_folder

    for word in overrides:
        if not isinstance(word, str):
            raise UserError(
                f'{word!r:.60} is no word such as "seeds=5"; give it a keyword, as in agent=...'
            )
    command = parse(overrides, config_dir)
    add_keywords(command, keywords)
    if command.dry_run or command.printed:
        flag = "--dry-run" if command.dry_run else "--cfg"
        raise UserError(f"{flag} gives no episodes to return; use it on the command line")
    with sharing_servers():
        jobs, refusals = command.jobs()
        results = execute(jobs, command)
    if causes := failures(jobs, results, refusals):
        error = UserError("\n".join(causes))
        if users_tracebacks := tracebacks(results):
            error.add_note(users_tracebacks)
        raise error
    for caution in cautions(jobs, results):
        warnings.warn(caution, stacklevel=2)
    return _frame([(job.folder, job.seeds) for job in one_for_each_folder(jobs).values()])


def report(path: StrPath | Iterable[StrPath] = "runs", *more: StrPath, **flags: Any) -> "Report":
    """Write a report on stored runs as `adaptrl report` does, and return its numbers and figures.

    Args:
        path: A folder with runs at or below it, or a list of such folders.
        *more: More such folders.
        **flags: The flags that `adaptrl report --help` explains:
            `out`, `top`, `baseline`, `against`, `seeds`,
            `until`, `window`, `smooth`, `x`, `phase`, `metric`, `label`, `width` and `all_edits`.
            `seeds` is a `range`, and `label` is a dict from a setting or an env to its new name.

    Returns:
        A `Report`, which a notebook shows as a table with figures. Its `summary` is a DataFrame,
        its `figures` are a dict of matplotlib figures by name, and its `page` is the path of
        `index.html`.

    Raises:
        ValueError: If a flag is bad, or if there is nothing to report.

    Example:
        ```python
        result = adaptrl.report("runs/maze1", baseline="grid_q", seeds=range(5))
        print(result.summary.query("measure == 'last'"))
        ```
    """
    from adaptrl.present.notebook import Report

    paths: list[Any]
    if isinstance(path, Iterable) and not isinstance(path, str):
        paths = [*path, *more]
    else:
        paths = [path, *more]
    if not paths or not all(isinstance(folder, str | os.PathLike) for folder in paths):
        raise UserError(f"a report needs the paths of folders, such as runs, not {paths!r:.60}")
    options = {name: _report_option(name, value) for name, value in flags.items()}
    return Report([os.fspath(folder) for folder in paths], options)


def _report_option(name: str, value: Any) -> Any:
    """A keyword of `report` as the command's parser would give it."""
    if name == "seeds" and value is not None:
        if isinstance(value, str) and (ends := re.fullmatch(r"([0-9]+):([0-9]+)", value)):
            value = range(int(ends[1]), int(ends[2]))
        if not (isinstance(value, range) and value and value.step == 1 and value.start >= 0):
            raise UserError(f"seeds={value!r:.60} is not a range such as range(10), or '0:10'")
        return value
    if name == "label" and isinstance(value, Mapping):
        return [f"{setting}={text}" for setting, text in value.items()]
    if name == "label" and isinstance(value, str):
        return [value]
    return plain(name, value)


@sharing_servers()
def evaluate(
    *words: StrPath,
    episodes: int = 1000,
    config_dir: StrPath | None = None,
    trust_code: bool = False,
    seeds: Collection[int] | None = None,
) -> pd.DataFrame:
    """Test saved agents on new start states, without learning, as `adaptrl evaluate` does.

    Each run also stores its evaluation, for later reports.

    Args:
        *words: Folders with runs at or below them, and any changes to the env, such as
            `"env.noise=0.01"`.
        episodes: How many episodes each seed's agent plays.
        config_dir: The folder with your own `env/` and `agent/`.
        trust_code: Whether to run the code and open the pickles that a run stores. An env or an
            agent of your own needs this. Allow it only for runs that you trust.
        seeds: The seeds whose agents play. By default, all but those on which `adaptrl tune`
            chose the settings.

    Returns:
        A DataFrame with a row for each episode. Its columns are `run`, `seed`, `episode`,
        `steps`, `total_reward`, `terminated`, and any keys of `info` that `env.record` lists.

    Raises:
        ValueError: If there are no saved agents, or if a change to the env does not suit them.

    Example:
        ```python
        episodes = adaptrl.evaluate("runs/maze1", episodes=100)
        print(episodes.groupby("run")["steps"].mean())
        ```
    """
    from adaptrl.config.catalogue import Catalogue
    from adaptrl.engine.evaluation import as_frame, evaluations

    by_run = evaluations(
        [os.fspath(word) for word in words], episodes, Catalogue(config_dir), trust_code, seeds
    )
    return as_frame(dict(by_run))


def load_runs(path: StrPath = "runs") -> pd.DataFrame:
    """Read the episodes of stored runs. None of their code is run.

    A seed that is stored twice counts once. One that diverged, or whose file is damaged, is left
    out with a warning.

    Args:
        path: A folder with runs at or below it.

    Returns:
        A DataFrame with a row for each episode, in learning or in a test. Its columns are:

        - those that a run stores, such as `seed`, `episode`, `phase` (`"learn"` or `"test"`),
          `steps`, `total_reward` and `terminated`
        - `run`, which is the run's folder, and the names `env` and `agent`
        - one for each setting that differs between the runs, such as `agent.tilings`

    Raises:
        ValueError: If there is no finished seed.

    Example:
        ```python
        episodes = adaptrl.load_runs("runs/maze1")
        print(episodes.query("phase == 'test'").groupby("agent")["steps"].mean())
        ```
    """
    runs = []
    seen = set()  # the settings and the seed of all that is in `runs`
    for folder in find_runs([path]):
        try:
            groups = [folder.config.get(group) for group in GROUPS]
            settings = canonical([*groups, _warm_start_label(folder)])
        except DamagedFileError as error:
            warnings.warn(f"{error}; its run is left out", stacklevel=2)
            continue
        if diverged := diverged_seeds(folder):
            warnings.warn(f"{folder.path}: {name_seeds(diverged)} diverged: no rows", stacklevel=2)
        stored = [
            check_seed(folder, seed)
            for seed in folder.seeds()
            if (settings, seed) not in seen and seed not in diverged
        ]
        damaged = [
            f"{seed.cause}; it is left out" for seed in stored if seed.stage == Stage.DAMAGED
        ]
        for message in damaged + stale_warnings(folder, stored):
            warnings.warn(message, stacklevel=2)
        if seeds := [seed.number for seed in stored if seed.stage != Stage.DAMAGED]:
            seen |= {(settings, seed) for seed in seeds}
            runs.append((folder, seeds))
    if not runs:
        raise UserError(f"there are no finished seeds in {path}; name a results folder or a run")
    return _frame(runs)


def make_agent(
    name: str, env: Any, seed: int = 0, *, config_dir: StrPath | None = None, **settings: Any
) -> "Agent":
    """Make a new agent for a Gymnasium env, to train in a loop of your own.

    Args:
        name: The name of an agent, from `adaptrl list`. An algorithm with a loop of its own, such
            as `sb3_ppo`, needs `train` instead.
        env: One env from `gymnasium.make`, and not a vector env. Its spaces, id and wrappers are
            read, and it is never stepped.
        seed: The seed of the agent's random numbers.
        config_dir: The folder with your own `agent/`.
        **settings: The agent's settings, without `agent.` before them, such as `discount=0.9`.
            `reading="literal"` gives a paper's agent as printed, without our repairs. You may also
            give a Gymnasium env's `low`, `high`, `categories` and `actions`. The defaults are
            those of the command `adaptrl`.

    Returns:
        An `Agent` that has learned nothing yet.

    Raises:
        ValueError: If a setting is bad, or if the agent does not suit the env.

    Example:
        ```python
        env = gymnasium.make("MountainCar-v0")
        agent = adaptrl.make_agent("gng_q_plus", env, insert_every=20)
        observation, _ = env.reset(seed=0)
        action = agent.act(observation, learning=True)
        ```
    """
    from adaptrl.library.making import new_agent

    return new_agent(name, env, seed, settings, config_dir)


def load_agent(
    run: StrPath, seed: int | None = None, *, trust_code: bool = False
) -> "Agent | TrainedAlgorithm":
    """Load the trained agent of one seed of a run, or an agent that `Agent.save` wrote.

    Args:
        run: A run's folder, as in the column `run` of `train`'s result, or an `.npz` file.
        seed: Which of the run's seeds to load. The default is 0. A file holds only one.
        trust_code: Whether to run the code that is stored with the agent. An agent of your own
            needs this. Allow it only for files that you trust.

    Returns:
        An `Agent`, which can act and go on learning. For an algorithm with a loop of its own, such
        as `sb3_ppo`, it is a `TrainedAlgorithm`, which can only act.

    Raises:
        ValueError: If there is no such agent, or if it needs `trust_code`.

    Example:
        ```python
        episodes = adaptrl.train(env="maze1", agent="tile_coding")
        agent = adaptrl.load_agent(episodes["run"][0], seed=0)
        print(agent.act([0.1, 0.9]))
        ```
    """
    from adaptrl.library.making import stored_agent

    warn = functools.partial(warnings.warn, stacklevel=3)
    if seed is not None:
        seed = int(seed)  # it may be NumPy's, from a DataFrame
    return stored_agent(Path(run).expanduser(), seed, trust_code, warn)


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
    """A run's folder, names and settings, by the names of the columns that they may become."""
    labels: dict[str, Any] = {"run": str(folder.path)}
    for group in GROUPS:
        settings = folder.config[group]
        labels[group] = settings.get("name")
        if group == "agent":
            settings = dotted(settings)
        for key, value in settings.items():
            if key not in ("name", "code"):
                labels[f"{group}.{key}"] = spell(value) if isinstance(value, list | dict) else value
    labels["init"] = _warm_start_label(folder)
    return labels


def _warm_start_label(folder: RunFolder) -> str | None:
    """The env and the hash of the run from whose agents this one began, if it has `init`."""
    _, label = folder.warm_start(folder.config)
    return label or None
