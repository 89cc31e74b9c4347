"""Storing logs as the seeds of runs. Each kind of log makes a run, which has no agents."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from adaptrl.config.job import folder_name
from adaptrl.core import VERSION
from adaptrl.core.errors import UserError
from adaptrl.core.metric import Metric
from adaptrl.core.schema import canonical
from adaptrl.core.sources import digest
from adaptrl.core.text import warn
from adaptrl.importing.log import Log
from adaptrl.importing.task import Task, check_cap, retired_id
from adaptrl.runs.episodes import LOGGED_STEPS, read_header, write_episodes
from adaptrl.runs.files import FORMAT, one_at_a_time, parsing, replacing
from adaptrl.runs.folder import IMPORTED, RunFolder, checksum

PIECE = 2**20  # rows that are written at a time
STORED_AS = {"total_steps": LOGGED_STEPS, "env": "log.env"}


class Source(NamedTuple):
    """Where a seed came from. It stands in the header of the seed's file."""

    path: str  # from the run's folder, so that both can move together
    part: str
    started: float | None
    files: int
    rows: int
    digest: str


def store(logs: Sequence[Log], task: Task, name: str) -> list["ImportedRun"]:
    """Add the logs to the runs of an agent's name. Nothing is written unless all of them fit."""
    agent_folder = re.sub(r"[^\w+-]+", "-", name).strip("-")[:60] or IMPORTED
    parent = Path(task.out).expanduser() / task.env["name"] / agent_folder
    runs: dict[str, ImportedRun] = {}
    configs = {log: _config(log, task, name) for log in logs}
    with one_at_a_time(parent):
        # Logs that number their seeds come first, so that no other log takes those numbers.
        for log in sorted(logs, key=lambda log: log.seed is None):
            key = configs[log]["facts"]["hash"]
            if key not in runs:
                runs[key] = ImportedRun(parent, configs[log], log)
            runs[key].add(log)
        for run in runs.values():
            run.write()
    return list(runs.values())


@dataclass
class Seed:
    """A seed of an imported run, stored or about to be."""

    file: Path
    source: Source | None  # unknown in files of version 0.2.0
    has_moved: bool = False  # its log is no longer where it was
    log: Log | None = None  # if it is yet to be written

    def may_be(self, new: Source) -> bool:
        """Whether a new log could be of the same run as this seed, leaving their rows aside."""
        old = self.source
        if not old:
            return True
        if old.started is not None and new.started is not None:
            return old.started == new.started
        return old.part == new.part and (old.path == new.path or self.has_moved)

    def row_count(self) -> int:
        """How many rows the seed has."""
        return self.source.rows if self.source else len(self.rows())

    def rows(self) -> pd.DataFrame:
        """The seed's first rows, with the columns of a log."""
        if self.log:
            return self.log.rows.head(PIECE)
        with parsing(self.file), pq.ParquetFile(self.file) as file:
            rows: pd.DataFrame = next(file.iter_batches(PIECE)).to_pandas()
        return rows.rename(columns={stored: name for name, stored in STORED_AS.items()})


class ImportedRun:
    """The folder of one kind of log, and the seeds that a command adds to it."""

    def __init__(self, parent: Path, config: dict[str, Any], example: Log) -> None:
        words = list(config["facts"]["changed"])
        if example.is_means:
            words.append("means")
        if example.phase == "test":
            words.append("tests")
        self.folder = RunFolder(parent / f"{folder_name(words)}-{config['facts']['hash']}")
        self.config = config
        self.kind = example.kind
        self.seeds = {number: self._stored(number) for number in self.folder.seeds()}
        self.outcomes: dict[int, tuple[Log, str]] = {}  # each log, and what became of it

    def _stored(self, number: int) -> Seed:
        file = self.folder.file("episodes", number)
        fields = read_header(file).get("source")
        if not fields:
            return Seed(file, None)
        with parsing(file):
            source = Source(**fields)
            return Seed(file, source, has_moved=not (self.folder.path / source.path).exists())

    def add(self, log: Log) -> None:
        """Take a log as a new seed, or as a known one that may have grown."""
        source = self._source_of(log)
        number = self._seed_holding(log, source)
        if number is None:
            number = self._free_number() if log.seed is None else log.seed
            self._warn_of_copy(log, source)
        old = self.seeds.get(number)
        rows_before = old.row_count() if old else 0
        if source.rows < rows_before:
            self.outcomes.setdefault(number, (log, "a longer log is kept"))
            return
        if not old or old.source != source:
            self.seeds[number] = Seed(self.folder.file("episodes", number), source, log=log)
        if not old:
            self.outcomes[number] = log, "new"
        elif source.rows > rows_before:
            self.outcomes[number] = log, "grown"
        else:
            self.outcomes.setdefault(number, (log, "unchanged"))

    def _source_of(self, log: Log) -> Source:
        returns = np.ascontiguousarray(log.rows.total_reward.head(PIECE), float)
        return Source(
            path=os.path.relpath(log.path.resolve(), self.folder.path.resolve()),
            part=log.part,
            started=log.started,
            files=len(log.paths),
            rows=len(log.rows),
            digest=hashlib.sha256(returns.data).hexdigest()[:16],
        )

    def _free_number(self) -> int:
        return next(number for number in itertools.count() if number not in self.seeds)

    def _seed_holding(self, log: Log, source: Source) -> int | None:
        """The number of the seed that already holds this log, or its start.

        A log claims the seed that has its number, or that came from its file. It is refused if
        that seed has other episodes.
        """
        candidates, claimed = [], []
        if log.seed is None:
            for number, seed in self.seeds.items():
                if seed.may_be(source):
                    candidates.append(number)
                    if seed.source and seed.source.path == source.path:
                        claimed.append(number)
        elif log.seed in self.seeds:
            claimed.append(log.seed)
        for number in claimed or candidates:
            seed = self.seeds[number]
            if _start_alike(seed.rows(), log.rows.head(PIECE)):
                files_before = seed.source.files if seed.source else 1
                if files_before == source.files:
                    return number
                raise UserError(
                    f"{log.path} was imported before, with other files of its run or without; "
                    f"delete {self.folder.path}, and import all its logs again"
                )
        if claimed:
            number = claimed[0]
            way_out = "rename the log" if log.seed is None else "number the seeds apart"
            raise UserError(
                f"{log.path} would be seed {number}, and {self.config['agent']['name']} has other "
                f"episodes for that; if it is another run, {way_out}, and to replace the seed, "
                f"delete {self.seeds[number].file}"
            )
        return None

    def _warn_of_copy(self, log: Log, source: Source) -> None:
        if log.seed is None and log.started is None:
            for number, seed in self.seeds.items():
                if seed.source and seed.source.digest == source.digest:
                    warn(f"{log.path} has the same returns as seed {number}, and counts as well")
                    return

    def write(self) -> None:
        """Write the run's config.yaml, and the file of each seed that is new or has changed."""
        self.folder.record(self.config, {}, self.outcomes)
        for number, seed in self.seeds.items():
            if seed.log and seed.source:
                header = {
                    "format": FORMAT,
                    "adaptrl": VERSION,
                    "hash": self.config["facts"]["hash"],
                    "seed": number,
                    "fingerprint": IMPORTED,
                    "source": seed.source._asdict(),
                }
                pieces = _pieces(seed.log, number, self.config["protocol"]["max_steps"])
                with replacing(seed.file) as file:
                    write_episodes(file, pieces, header)


def _start_alike(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether one log's rows start with the other's.

    Of several envs, only the first is compared, as the files of a run that goes on are not all
    copied at the same moment.
    """
    old, new = (rows[rows.env == 0] if "env" in rows else rows for rows in (old, new))
    length = min(len(old), len(new))
    shared = [name for name in new if name in old and old[name].notna().all()]
    return np.array_equal(old[shared][:length], new[shared][:length])


def _pieces(log: Log, seed: int, cap: int) -> Iterator[dict[str, Any]]:
    """The columns of a seed's file. What a log does not tell is null."""
    for start in range(0, len(log.rows), PIECE):
        rows = log.rows.iloc[start : start + PIECE]
        episodes = np.arange(start, start + len(rows))
        unknown = pa.nulls(len(rows))
        steps_type = np.dtype(float if log.is_means else np.int64)
        steps = unknown.cast(pa.from_numpy_dtype(steps_type))
        terminated = unknown.cast(pa.bool_())
        if "steps" in rows:
            steps = rows.steps.to_numpy(steps_type)
            if not log.is_means:
                terminated = steps < cap
        columns = {
            "seed": np.full(len(rows), seed),
            "episode": episodes,
            "is_test": np.full(len(rows), log.phase == "test"),
            "learned": unknown.cast(pa.int64()) if "total_steps" in rows else episodes + 1,
            "steps": steps,
            "total_reward": rows.total_reward.to_numpy(float),
            "terminated": terminated,
        }
        for name, stored_name in STORED_AS.items():
            if name in rows:
                columns[stored_name] = rows[name].to_numpy(np.int64)
        yield columns


def _config(log: Log, task: Task, name: str) -> dict[str, Any]:
    """The config.yaml of the run that a log belongs to."""
    agent: dict[str, Any] = {"name": name, "code": IMPORTED}
    protocol = {"name": IMPORTED, "episodes": None, "test_every": 1, "max_steps": task.cap}
    facts: dict[str, Any] = dict(task.facts)
    facts.pop("edited", None)
    if retired := retired_id(log, task):
        agent["env_id"] = retired
        facts["changed"] = [*facts["changed"], f"agent.env_id={retired}"]
    check_cap(log, task)
    if log.is_means:
        agent["rows"] = "means"
    if log.is_means or "steps" not in log.rows:
        facts["metric"] = str(Metric.RETURN)
    if log.phase == "test":
        protocol |= {"phase": "test", "frozen_tests": True, "max_test_steps": task.cap}
    env = {key: value for key, value in task.env.items() if key != "categories"}  # only our view
    for key, default in {"test_env": "copy", "wrappers": [], "record": []}.items():
        if env.get(key) == default:  # then it stays out of the hash
            del env[key]
    config = {"format": FORMAT, "env": env, "agent": agent, "protocol": protocol}
    facts["hash"] = digest(canonical(config))[:12]
    facts["checksum"] = checksum(config | {"facts": facts})
    return config | {"facts": facts}
