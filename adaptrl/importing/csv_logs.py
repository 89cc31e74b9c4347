"""Logs from any table: which of its columns is which, and which of its rows make a seed."""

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

Given = Mapping[str, Sequence[str]]  # the names that --column gives for each key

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
    """A file's own names for the columns of a log."""

    total_reward: list[str]  # each is a seed
    steps: str | None
    total_steps: str | None
    seed: str | None


def read_csv_logs(path: Path, given: Given, phase: str | None, cap: int) -> list[Log]:
    """Read a log for every seed in a file. `cap` is the length of the longest possible episode."""
    table = find_header(path, lambda table: _columns(table, given))
    if not (table and (columns := _columns(table, given))):
        raise NoColumnsError(_why_no_columns(path, given))
    episode = None if columns.total_steps else table.find("episode", "episodes")
    counts = [*filter(None, (columns.steps, columns.total_steps, episode))]
    texts = {columns.seed, *map(table.find, ONE_PER_FILE + ONE_PER_SEED + LABEL_COLUMNS)}
    texts |= {*map(table.find, TEST_FLAGS)} - {*columns.total_reward}
    rows = table.read(columns.total_reward, counts, sorted(filter(None, texts - {*counts})))
    if rows.empty:
        raise UserError(f"{path} holds no episodes")
    _check_is_one_agent(table, rows, columns.seed)
    env_id = _env_id(table, rows)
    counts_through = not episode or not _is_skipping(rows[episode]).any()
    labels = [] if phase else [*_labels(table, rows, columns), *counts]
    phases = {reward: phase or _phase(reward, path, labels) for reward in columns.total_reward}

    logs = []
    for label, own in _seeds(table, rows, columns.seed):
        if episode and not counts_through:
            advice = "so episodes are missing; name the steps so far with --column total_steps=NAME"
            refuse(own[episode], _is_skipping(own[episode]), path, advice)
        for reward in columns.total_reward:
            number = label if isinstance(label, int) and len(columns.total_reward) == 1 else None
            logs.append(
                Log(
                    (path,), _log_rows(own, path, reward, columns), phases[reward],
                    seed=number, part=f"{reward} {label}".strip(), env_id=env_id,
                )
            )  # fmt: skip
    if columns.total_steps:
        return _as_episodes_or_means(logs)
    for log in (log for log in logs if log.phase == "test"):
        raise UserError(
            f"{path} holds tests ({log.part}), which need --column total_steps=NAME for the steps "
            "learned from so far; if they are training episodes, add --phase learn"
        )
    return logs if "steps" in given else _with_lengths(logs, cap)


def has_columns(path: Path, given: Given) -> bool:
    """Whether a file can be read, and has the columns that a log needs."""
    try:
        return bool(find_header(path, lambda table: _columns(table, given)))
    except UserError:
        return False


def _columns(table: Table, given: Given) -> Columns | None:
    """Find the columns that --column names, and the rest by usual names. None if any is missing."""
    named = {key: [*filter(None, map(table.find, names))] for key, names in given.items()}
    if any(len(named[key]) < len(given[key]) for key in given):
        return None
    taken = {name for names in named.values() for name in names}

    def column(key: str, *usual: str) -> str | None:
        found = named.get(key) or [n for n in map(table.find, usual) if n and n not in taken]
        return found[0] if found else None

    reward = column("total_reward", "return", "total_reward", "reward", "r")
    total_steps = column("total_steps", "total_steps")
    steps = column("steps", "steps", "l", "length")
    if not (reward and (steps or total_steps)):
        return None
    rewards = [*dict.fromkeys(named.get("total_reward", [reward]))]
    return Columns(rewards, steps, total_steps, column("seed", "seed", "run"))


def _why_no_columns(path: Path, given: Given) -> str:
    if not (names := likely_columns(path)):
        return f"{path} has no header that names its columns; start it with seed,steps,return"
    known = listed(names, 60)
    for name in (name for own in given.values() for name in own):
        if not find_header(path, lambda table, name=name: table.find(name)):  # type: ignore[misc]
            return f"{path} has no column {name}; give --column one of these: {known}"
    return (
        f"{path} has the columns {known}; say which is which, with --column total_reward=NAME, "
        "and --column steps=NAME for each episode's length or --column total_steps=NAME for the "
        "steps so far"
    )


def _check_is_one_agent(table: Table, rows: pd.DataFrame, seed: str | None) -> None:
    for name in filter(None, map(table.find, ONE_PER_FILE)):
        if name != seed and len(values := rows[name].dropna().unique()) > 1:
            raise UserError(
                f"{table.path}: its column {name} holds both {values[0]!r:.40} and "
                f"{values[1]!r:.40}; give each a file of its own"
            )


def _env_id(table: Table, rows: pd.DataFrame) -> str | None:
    name = table.find("env_id", "env")
    value = str(rows[name].iloc[0]) if name else ""
    return value if re.search(r"-v\d+$", value) else None


def _seeds(
    table: Table, rows: pd.DataFrame, seed: str | None
) -> Iterator[tuple[int | str, pd.DataFrame]]:
    """Each seed's number, or else its name in the file, with its rows."""
    groups = _by_label(rows, filled(rows[seed], table.path), table.path) if seed else [("", rows)]
    others = [name for name in map(table.find, ONE_PER_SEED) if name and name != seed]
    for label, own in groups:
        for name in (name for name in others if own[name].nunique() > 1):
            raise UserError(
                f"{table.path}: its column {name} has several values within one seed; name the "
                f"column that tells all runs apart with --column seed=NAME, or split the file"
            )
        yield label, own


def _by_label(
    rows: pd.DataFrame, column: pd.Series, path: Path
) -> Iterator[tuple[int | str, pd.DataFrame]]:
    """Split rows by seed, in order of first appearance. `groupby` would take twice the memory."""
    texts = [*column.unique()]
    if len(texts) > MAX_SEEDS:
        raise UserError(f"{path} has {len(texts):,} seeds; the limit is {MAX_SEEDS:,}")
    found = {text: re.fullmatch(r"\+?(\d{1,12})([.,]0{1,2})?", str(text)) for text in texts}
    numbers = {text: int(number[1]) for text, number in found.items() if number}
    if 0 < len(numbers) < len(texts) and str(column.name).lower() == "seed":
        refuse(column, ~column.isin(numbers), path, "and must be a whole number from 0")
    labels = numbers if len(numbers) == len(texts) else {text: str(text) for text in texts}
    seeds = column.map(labels).astype("category").cat
    order = np.argsort(seeds.codes.to_numpy(), kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(seeds.codes.to_numpy()[order])) + 1)
    for own in sorted(places, key=lambda own: own[0]):
        yield labels[column.iloc[own[0]]], rows.take(own)


def _is_skipping(episodes: pd.Series) -> pd.Series:
    """For each row, whether its episode's number does not follow the one before."""
    return episodes.diff().fillna(episodes.clip(lower=1)) != 1


def _labels(table: Table, rows: pd.DataFrame, columns: Columns) -> list[str]:
    """What the rows say of their phase: a word such as eval, or the name of a flag that is set."""
    labels: list[str] = []
    for name in filter(None, map(table.find, LABEL_COLUMNS)):
        labels += map(str, rows[name].dropna().unique())
    for name in filter(None, map(table.find, TEST_FLAGS)):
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
    if not columns.total_steps:
        steps = whole(rows[columns.steps], path, 1)
        return pd.DataFrame({"total_reward": filled(rows[reward], path), "steps": steps})
    line, rows = rows.index[0], rows.dropna(subset=[reward])  # such rows log something else
    totals = whole(rows[columns.total_steps], path, 0)
    if not totals.any():
        raise UserError(f"{path}: the seed that starts in line {line} has no {reward} after step 0")
    advice = (
        "less than before; if the run was resumed here, delete the earlier rows for the steps that "
        "it repeats, and if another run starts, split the file or give --column seed=NAME"
    )
    refuse(totals, totals.diff() < 0, path, advice)
    lengths = {"steps": filled(rows[columns.steps], path)} if columns.steps else {}
    return pd.DataFrame({"total_reward": rows[reward], "total_steps": totals} | lengths)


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
    lengths = [np.diff(log.rows.steps, prepend=0) for log in logs]
    least, most = min(map(np.min, lengths)), max(map(np.max, lengths))
    # Equal rises below the cap are rather the interval at which something was logged.
    if not (0 < least <= most <= cap) or least == most < cap or max(map(len, lengths)) == 1:
        return logs
    warn(f"the steps in {logs[0].path} only rise, and pass the cap: they are read as totals so far")
    pairs = zip(logs, lengths, strict=True)
    return [replace(log, rows=log.rows.assign(steps=own)) for log, own in pairs]
