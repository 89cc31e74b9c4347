"""Logs from any table: which of its columns is which, and which of its rows make a seed."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from adaptrl.core.errors import UserError
from adaptrl.core.schema import MAX_SEEDS
from adaptrl.core.text import listed, warn
from adaptrl.importing.cells import filled, refuse, whole
from adaptrl.importing.log import Log
from adaptrl.importing.phases import phase_of
from adaptrl.importing.table import Table, find_header, likely_columns

NamedColumns = Mapping[str, Sequence[str]]  # the names that --column gives for each key

# Columns that may say whether a row is a test: by a word, or by true and false.
PHASE_COLUMNS = ("phase", "mode", "split", "tag")
LABEL_COLUMNS = (*PHASE_COLUMNS, "stage", "type", "kind", "metric")
TEST_FLAGS = ("is_test", "is_eval", "test", "eval", "evaluation")
TRUE, FALSE = ("true", "yes", "1"), ("false", "no", "0")
# Columns that must hold one value in a whole file, and in each seed.
ONE_PER_FILE = (
    *("agent", "algo", "algorithm", "method", "model", "config", "experiment"),
    *("env", "env_id", "environment", "task"),
    *PHASE_COLUMNS,
)
ONE_PER_SEED = ("seed", "run", "run_id", "trial")


class NoColumnsError(UserError):
    """A file lacks the columns that a log needs."""


class Columns(NamedTuple):
    """What a file calls the columns of a log."""

    total_reward: list[str]  # each is a seed
    steps: str | None
    total_steps: str | None
    seed: str | None


def read_csv_logs(path: Path, named: NamedColumns, phase: str | None, cap: int) -> list[Log]:
    """Read a log for every seed in a file. `cap` is the length of the longest possible episode."""
    table = find_header(path, lambda table: _columns(table, named))
    columns = _columns(table, named) if table else None
    if not (table and columns):
        raise NoColumnsError(_why_no_columns(path, named))
    logs = _read_logs(table, columns, phase)
    if columns.total_steps:
        return _as_episodes_or_means(logs)
    for log in logs:
        if log.phase == "test":
            raise UserError(
                f"{path} holds tests ({log.part}), which need --column total_steps=NAME for the "
                "steps learned from so far; if they are training episodes, add --phase learn"
            )
    return logs if "steps" in named else _with_lengths(logs, cap)


def _read_logs(table: Table, columns: Columns, phase: str | None) -> list[Log]:
    """Read a table's rows, and make a log of each seed and each column of returns."""
    path = table.path
    episode = None if columns.total_steps else table.find("episode", "episodes")
    counts = [name for name in (columns.steps, columns.total_steps, episode) if name]
    texts = _text_columns(table, columns) - set(counts)
    rows = table.read(columns.total_reward, counts, sorted(texts))
    if rows.empty:
        raise UserError(f"{path} holds no episodes")
    _check_is_one_agent(table, rows, columns.seed)
    env_id = _env_id(table, rows)
    # The episodes may be numbered through the whole file, or else anew in each seed.
    has_gaps = bool(episode) and _is_skipping(rows[episode]).any()
    labels = [] if phase else _labels(table, rows, columns) + counts
    phases = {reward: phase or _phase(reward, path, labels) for reward in columns.total_reward}

    logs = []
    for label, seed_rows in _seeds(table, rows, columns.seed):
        if has_gaps:
            advice = "so episodes are missing; name the steps so far with --column total_steps=NAME"
            refuse(seed_rows[episode], _is_skipping(seed_rows[episode]), path, advice)
        number = label if isinstance(label, int) and len(columns.total_reward) == 1 else None
        for reward in columns.total_reward:
            log_rows = _log_rows(seed_rows, path, reward, columns)
            part = f"{reward} {label}".strip()
            logs.append(
                Log((path,), log_rows, phases[reward], seed=number, part=part, env_id=env_id)
            )
    return logs


def _text_columns(table: Table, columns: Columns) -> set[str]:
    """The table's columns that may tell a row's seed, agent, env or phase."""
    names = set(table.find_all(ONE_PER_FILE + ONE_PER_SEED + LABEL_COLUMNS))
    names |= set(table.find_all(TEST_FLAGS)) - set(columns.total_reward)
    if columns.seed:
        names.add(columns.seed)
    return names


def has_columns(path: Path, named: NamedColumns) -> bool:
    """Whether a file can be read, and has the columns that a log needs."""
    try:
        return bool(find_header(path, lambda table: _columns(table, named)))
    except UserError:
        return False


def _columns(table: Table, named: NamedColumns) -> Columns | None:
    """Find the columns that --column names, and the rest by usual names. None if any is missing."""
    present = {key: table.find_all(names) for key, names in named.items()}
    if any(len(present[key]) < len(named[key]) for key in named):
        return None
    taken = {name for names in present.values() for name in names}

    def column(key: str, *usual: str) -> str | None:
        names = present.get(key) or [name for name in table.find_all(usual) if name not in taken]
        return names[0] if names else None

    reward = column("total_reward", "return", "total_reward", "reward", "r")
    total_steps = column("total_steps", "total_steps")
    steps = column("steps", "steps", "l", "length")
    if not (reward and (steps or total_steps)):
        return None
    rewards = list(dict.fromkeys(present.get("total_reward", [reward])))
    return Columns(rewards, steps, total_steps, column("seed", "seed", "run"))


def _why_no_columns(path: Path, named: NamedColumns) -> str:
    header = likely_columns(path)
    if not header:
        return f"{path} has no header that names its columns; start it with seed,steps,return"
    choices = listed(header, 60)
    for name in itertools.chain(*named.values()):
        if not find_header(path, lambda table, name=name: table.find(name)):  # type: ignore[misc]
            return f"{path} has no column {name}; give --column one of these: {choices}"
    return (
        f"{path} has the columns {choices}; say which is which, with --column total_reward=NAME, "
        "and --column steps=NAME for each episode's length or --column total_steps=NAME for the "
        "steps so far"
    )


def _check_is_one_agent(table: Table, rows: pd.DataFrame, seed: str | None) -> None:
    for name in table.find_all(ONE_PER_FILE):
        values = rows[name].dropna().unique()
        if name != seed and len(values) > 1:
            raise UserError(
                f"{table.path}: its column {name} holds both {values[0]!r:.40} and "
                f"{values[1]!r:.40}; give each a file of its own"
            )


def _env_id(table: Table, rows: pd.DataFrame) -> str | None:
    """The Gymnasium id that the table gives for its env, if any."""
    name = table.find("env_id", "env")
    value = str(rows[name].iloc[0]) if name else ""
    return value if re.search(r"-v\d+$", value) else None


def _seeds(
    table: Table, rows: pd.DataFrame, seed: str | None
) -> Iterator[tuple[int | str, pd.DataFrame]]:
    """Each seed's number, or else its name in the file, with its rows."""
    groups = _by_label(rows, filled(rows[seed], table.path), table.path) if seed else [("", rows)]
    constant_columns = [name for name in table.find_all(ONE_PER_SEED) if name != seed]
    for label, seed_rows in groups:
        for name in constant_columns:
            if seed_rows[name].nunique() > 1:
                raise UserError(
                    f"{table.path}: its column {name} has several values within one seed; name the "
                    "column that tells all runs apart with --column seed=NAME, or split the file"
                )
        yield label, seed_rows


def _by_label(
    rows: pd.DataFrame, column: pd.Series, path: Path
) -> Iterator[tuple[int | str, pd.DataFrame]]:
    """Split rows by seed, in order of first appearance. `groupby` would take twice the memory."""
    texts = list(column.unique())
    if len(texts) > MAX_SEEDS:
        raise UserError(f"{path} has {len(texts):,} seeds; the limit is {MAX_SEEDS:,}")
    matches = {text: re.fullmatch(r"\+?(\d{1,12})([.,]0{1,2})?", str(text)) for text in texts}
    numbers = {text: int(match[1]) for text, match in matches.items() if match}
    if 0 < len(numbers) < len(texts) and str(column.name).lower() == "seed":
        refuse(column, ~column.isin(numbers), path, "and must be a whole number from 0")
    labels = numbers if len(numbers) == len(texts) else {text: str(text) for text in texts}
    codes = column.map(labels).astype("category").cat.codes.to_numpy()
    order = np.argsort(codes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)  # of row positions
    for positions in sorted(groups, key=lambda group: group[0]):
        yield labels[column.iloc[positions[0]]], rows.take(positions)


def _is_skipping(episodes: pd.Series) -> pd.Series:
    """For each row, whether its episode's number does not follow the one before."""
    return episodes.diff().fillna(episodes.clip(lower=1)) != 1  # the first may be 0 or 1


def _labels(table: Table, rows: pd.DataFrame, columns: Columns) -> list[str]:
    """What the rows say of their phase: a word such as eval, or the name of a flag that is set."""
    labels: list[str] = []
    for name in table.find_all(LABEL_COLUMNS):
        labels += [str(value) for value in rows[name].dropna().unique()]
    for name in table.find_all(TEST_FLAGS):
        values = {str(value).lower() for value in rows[name].dropna().unique()}
        is_flag = name not in columns.total_reward and values <= {*TRUE, *FALSE}
        if not (is_flag and values.intersection(TRUE)):
            continue
        if values.intersection(FALSE):
            raise UserError(
                f"{table.path}: its column {name} marks some rows as tests; give those a file of "
                "their own"
            )
        labels.append(name)
    return labels


def _phase(reward: str, path: Path, labels: Sequence[str]) -> str:
    # Weights & Biases puts the run in front of the logged name, and TensorBoard names the file
    # after both.
    run, _, tag = path.stem.partition("-tag-")
    if tag:
        return phase_of(path, tag, labels=[*labels, run])
    return phase_of(path, reward.rpartition(" - ")[2], path.stem, labels)


def _log_rows(rows: pd.DataFrame, path: Path, reward: str, columns: Columns) -> pd.DataFrame:
    """Check one seed's rows, and give their columns the names that a `Log` has."""
    if not columns.total_steps:
        steps = whole(rows[columns.steps], path, 1)
        return pd.DataFrame({"total_reward": filled(rows[reward], path), "steps": steps})
    line = rows.index[0]
    rows = rows.dropna(subset=[reward])  # such rows log something else
    totals = whole(rows[columns.total_steps], path, 0)
    if not totals.any():
        raise UserError(f"{path}: the seed that starts in line {line} has no {reward} after step 0")
    advice = (
        "less than before; if the run was resumed here, delete the earlier rows for the steps that "
        "it repeats, and if another run starts, split the file or give --column seed=NAME"
    )
    refuse(totals, totals.diff() < 0, path, advice)
    log_columns = {"total_reward": rows[reward], "total_steps": totals}
    if columns.steps:
        log_columns["steps"] = filled(rows[columns.steps], path)
    return pd.DataFrame(log_columns)


def _as_episodes_or_means(logs: list[Log]) -> list[Log]:
    """Mark logs with `total_steps` as means, unless their episode lengths add up to it."""

    def adds_up(log: Log) -> bool:
        rows = log.rows
        is_possible = log.phase == "learn" and "steps" in rows and rows.steps.min() > 0
        return is_possible and np.array_equal(rows.steps.astype(float).cumsum(), rows.total_steps)

    if all(map(adds_up, logs)):
        return [replace(log, rows=log.rows.drop(columns="total_steps")) for log in logs]
    return [replace(log, is_means=True) for log in logs]


def _with_lengths(logs: list[Log], cap: int) -> list[Log]:
    """Turn `steps` into episode lengths if they are running totals: past the cap, and rising."""
    if all(log.rows.steps.max() <= cap for log in logs):
        return logs
    rises = {log: np.diff(log.rows.steps, prepend=0) for log in logs}
    least = min(rise.min() for rise in rises.values())
    most = max(rise.max() for rise in rises.values())
    could_be_lengths = least > 0 and most <= cap
    # Equal rises below the cap are rather the interval at which something was logged.
    is_interval = least == most < cap
    if not could_be_lengths or is_interval or all(len(log.rows) == 1 for log in logs):
        return logs
    warn(f"the steps in {logs[0].path} only rise, and pass the cap: they are read as totals so far")
    return [replace(log, rows=log.rows.assign(steps=rises[log])) for log in logs]
