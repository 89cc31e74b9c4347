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

Place = str | os.PathLike[str]


def train(*overrides: str, config_dir: Place | None = None, **keywords: Any) -> pd.DataFrame:
    """Train agents as the command `adaptrl` does, and return their episodes.

    Finished seeds are reused; those of your own code only with `reuse=True`.

    Args:
        *overrides: The words of a command line, such as "seeds=10", or "-m" for a sweep.
        config_dir: The folder with your own env/ and agent/.
        **keywords: Further overrides, with Python's values. A list for `env`, `agent`, `protocol`
            or `experiment` is a sweep, and any other list is one value. An agent is a name, a
            class of settings, or a dict that gives names to such classes.

    Returns:
        A row for each episode of the seeds asked for, as from `load_runs`.

    Raises:
        ValueError: On bad settings, and if a seed fails, once the others have finished.

    Example:
        >>> episodes = adaptrl.train(
        ...     env="CartPole-v1", agent=[Settings, "multiscale"], seeds=5,
        ...     **{"protocol.total_steps": 5000},
        ... )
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


def report(path: Place | Iterable[Place] = "runs", *more: Place, **flags: Any) -> "Report":
    """Write a report as `adaptrl report` does, and return its numbers and figures.

    Args:
        path: A folder with runs at or below it, or a list of such folders.
        *more: Further folders.
        **flags: Those of `adaptrl report`: out, top, baseline, against, seeds, until, window,
            smooth, x, phase, metric, label, width and all_edits. `seeds` is a range, and `label`
            a dict from a setting or an env to its new name.

    Returns:
        A result that a notebook shows. It has `summary`, a DataFrame; `figures`, a dict of
        matplotlib figures by name; and `page`, the path of index.html.

    Raises:
        ValueError: On a bad flag, and if there is nothing to report.

    Example:
        >>> result = adaptrl.report("runs/gymnasium", baseline="multiscale", seeds=range(5))
        >>> result.summary.query("measure == 'last'")
    """
    from adaptrl.present.notebook import Report

    is_several = isinstance(path, Iterable) and not isinstance(path, str)
    places: list[Any] = [*path, *more] if is_several else [path, *more]  # type: ignore[misc]
    if not places or not all(isinstance(place, str | os.PathLike) for place in places):
        raise UserError(f"a report needs the paths of folders, such as runs, not {places!r:.60}")
    given = {name: _flag(name, value) for name, value in flags.items()}
    return Report([os.fspath(place) for place in places], given)


def _flag(name: str, value: Any) -> Any:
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
    *words: str | os.PathLike[str],
    episodes: int = 1000,
    config_dir: str | os.PathLike[str] | None = None,
    trust_code: bool = False,
    seeds: Collection[int] | None = None,
) -> pd.DataFrame:
    """Play saved agents, frozen, on fresh starts, as `adaptrl evaluate` does.

    Args:
        *words: Folders with runs at or below them, and changes to the env, as "env.noise=0.01".
        episodes: How many each seed plays.
        config_dir: The folder with your own env/ and agent/.
        trust_code: Whether the code and the pickles that a run stores may be run.
        seeds: The seeds to play. By default, all but those of a search's trials.

    Returns:
        A row for each episode.

    Example:
        >>> adaptrl.evaluate("runs/maze3", episodes=100).groupby("run")["steps"].mean()
    """
    from adaptrl.config.catalogue import Catalogue
    from adaptrl.engine.evaluation import as_frame, evaluations

    found = evaluations(
        [os.fspath(word) for word in words], episodes, Catalogue(config_dir), trust_code, seeds
    )
    return as_frame(dict(found))


def load_runs(path: str | os.PathLike[str] = "runs") -> pd.DataFrame:
    """Read the episodes of stored runs. None of their code is run.

    Args:
        path: A folder with runs at or below it. A seed that is found twice counts once.

    Returns:
        A row for each episode. Beside the stored columns there are `run` (its folder), `env` and
        `agent`, and one such as `agent.tilings` for each setting that differs between the runs.

    Example:
        >>> episodes = adaptrl.load_runs("runs/maze3")
        >>> episodes.query("phase == 'test'").groupby("agent")["steps"].mean()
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
    """Make a new agent for a Gymnasium env, to use in a loop of your own.

    Args:
        name: An agent from `adaptrl list`.
        env: Its spaces, id and wrappers are read, and it is never stepped.
        seed: That of the agent's random numbers.
        config_dir: The folder with your own agent/.
        **settings: The agent's settings, `reading`, and the `low`, `high`, `categories` and
            `actions` of `env=gymnasium`. Bad ones raise ValueError.

    Returns:
        An agent with `act`, `learn`, `q_values`, `parts` and `save`.

    Example:
        >>> agent = adaptrl.make_agent("gng_q_plus", env, insert_every=20)
        >>> action = agent.act(env.reset()[0], learning=True)
    """
    from adaptrl.library.making import new_agent

    return new_agent(name, env, seed, settings, config_dir)


def load_agent(
    run: str | os.PathLike[str], seed: int | None = None, *, trust_code: bool = False
) -> "Agent | TrainedAlgorithm":
    """Load what one seed of a run has learned, or the agent in a file from `save`.

    Args:
        run: A run's folder, or an .npz file.
        seed: Which of the run's seeds; by default, 0.
        trust_code: Whether stored code may be run, which a user's own agent needs.

    Returns:
        An agent like that of `make_agent`. An algorithm with a loop of its own has only `act`,
        `end_episode` and `policy`.

    Example:
        >>> episodes = adaptrl.train(env="maze3", agent="tile_coding")
        >>> adaptrl.load_agent(episodes["run"][0], seed=0).act([0.1, 0.9])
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
        settings = folder.config[group]
        for key, value in (dotted(settings) if group == "agent" else settings).items():
            if key not in ("name", "code"):
                labels[f"{group}.{key}"] = spell(value) if isinstance(value, list | dict) else value
    return labels | {"init": folder.warm_start(folder.config)[1] or None}
