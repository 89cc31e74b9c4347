"""Stable-Baselines3's Monitor files. A vectorised run writes one for each of its envs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from adaptrl.core.errors import UserError
from adaptrl.importing.cells import filled, refuse, whole
from adaptrl.importing.log import Log
from adaptrl.importing.table import MONITOR_MARK, Table, find_header, read_head

NUMBERED = re.compile(r"(?P<prefix>.*?)(?P<number>\d+)\.monitor\.csv")
SLACK = 0.5  # seconds by which the envs of one run may disagree on the time
MAX_ODD_RESTARTS = 2
COMPARED = 100_000  # episodes of each file, to see whether they are of one run
CHOICE = "if they are the envs of one run add --vectorised yes, and if not --vectorised no"


def is_monitor(path: Path) -> bool:
    """Whether a file is a Monitor file, by its first line or, failing that, its first columns."""
    is_marked = any(MONITOR_MARK in line for line in read_head(path))
    return is_marked or bool(find_header(path, lambda table: table.names[:3] == ["r", "l", "t"]))


def read_monitors(paths: Sequence[Path], vectorised: bool | None) -> list[Log]:
    """A log for each run that one of these files belongs to, with all the files of that run."""
    families = {(path,) if vectorised is False else _family(path) for path in paths}
    if vectorised is not None and all(len(_family(path)) == 1 for path in paths):
        raise UserError("--vectorised is for files such as 0.monitor.csv and 1.monitor.csv")
    order = {path: place for place, path in enumerate(paths)}
    logs = {}  # by the place of their first file in `paths`
    for family in families:
        files = [_read_file(path) for path in family]
        runs = [files] if vectorised else _begun_together(files)
        for run in runs:
            places = [order[file.path] for file in run if file.path in order]
            if places:
                logs[min(places)] = _merged(run, is_surely_one_run=bool(vectorised))
    return [logs[place] for place in sorted(logs)]


def _family(path: Path) -> tuple[Path, ...]:
    """The files in the folder of `path` whose names differ from it only by an env's number."""
    match = NUMBERED.fullmatch(path.name)
    if not match or re.search(r"(?i)(seed|run|trial)[\W_]?$", match["prefix"]):
        return (path,)
    members = []
    for file in path.parent.iterdir():
        sibling = NUMBERED.fullmatch(file.name)
        if sibling and sibling["prefix"] == match["prefix"]:
            members.append((int(sibling["number"]), file.name))
    return tuple(path.with_name(name) for _, name in sorted(members))


def _read_file(path: Path) -> Log:
    """Read one Monitor file. Rows also get `t`, and `session`: how often the run was resumed."""
    table = find_header(path, lambda table: table.find("r") and table.find("l"))
    if not table:
        raise UserError(f"{path} lacks the header of a Monitor file, which starts with r,l,t")
    reward, length, time = (table.find(name) or "" for name in ("r", "l", "t"))
    rows = table.read([reward, time] if time else [reward], [length])
    columns = {"total_reward": filled(rows[reward], path), "steps": whole(rows[length], path, 1)}
    if time:
        columns |= {"t": filled(rows[time], path), "session": _sessions(rows[time], path)}
    started = _fact(table, "t_start", r"\d+(?:\.\d+)?(?![\d.])")
    env_id = _fact(table, "env_id", r'[^",]+')
    return Log(
        (path,),
        pd.DataFrame(columns),
        started=float(started) if started else None,
        env_id=None if env_id in ("None", "null") else env_id,
    )


def _fact(table: Table, key: str, pattern: str) -> str | None:
    """Find a value in the file's first line by regex, since a spreadsheet requotes that JSON."""
    match = re.search(rf'{key}"+: *"*({pattern})', "".join(table.head))
    return match[1].rstrip("}; \t\n") if match else None


def _sessions(t: pd.Series, path: Path) -> pd.Series:
    """Count the restarts of `t`, one for each resume. Refuse many small falls, as from sorting."""
    has_fallen = t.diff() < 0
    is_odd = has_fallen & (t > t.shift() / 2)  # a restart would fall further
    if is_odd.sum() > MAX_ODD_RESTARTS:
        refuse(t, is_odd, path, "earlier than the row before; sort the rows by t")
    return pd.to_numeric(has_fallen.cumsum(), downcast="integer")


def _times(file: Log) -> tuple[np.ndarray, np.ndarray]:
    """The steps so far and the time, at each episode's end before the run was first resumed."""
    if file.started is None or "t" not in file.rows:
        raise UserError(f"{file.path} has lost its t_start or its t; import the original files")
    rows = file.rows.head(COMPARED).query("session == 0")
    return np.cumsum(rows.steps.to_numpy()), file.started + rows.t.to_numpy()


def _begun_together(files: list[Log]) -> Iterator[list[Log]]:
    """Split numbered files into runs. All envs of a run are made before any takes a step."""
    if len(files) == 1:
        yield files
        return
    ends = {file: _times(file)[1] for file in files}
    run: list[Log] = []
    for file in sorted(files, key=lambda file: file.started or 0):
        is_late = _starts_too_late(file.started or 0, [ends[member] for member in run])
        if run and (is_late or file.env_id != run[0].env_id):
            yield sorted(run, key=files.index)
            run = []
        run.append(file)
    yield sorted(run, key=files.index)


def _starts_too_late(started: float, episode_ends: list[np.ndarray]) -> bool:
    """Whether a file was begun too late to join a run whose envs ended episodes at these times."""
    episode_ends = [ends for ends in episode_ends if len(ends)]
    if not episode_ends:
        return False
    first_end = min(ends[0] for ends in episode_ends)
    last_end = max(ends[-1] for ends in episode_ends)
    return bool(started > min(first_end + SLACK, last_end))


def _merged(files: list[Log], is_surely_one_run: bool) -> Log:
    """One run's files as one log, in order of time."""
    first = files[0]
    if all(file.rows.empty for file in files):
        raise UserError(f"{first.path} holds no episodes")
    if len(files) == 1:
        rows = first.rows[["total_reward", "steps"]]
    else:
        times = [_times(file) for file in files]
        if not is_surely_one_run:
            _check_is_one_run(files, times)
        if len({file.env_id for file in files}) > 1:
            raise UserError(f"the files beside {first.path} are logs of several envs; part them")
        rows = _in_order_of_time(files)
    paths = tuple(file.path for file in files)
    return Log(paths, rows, started=first.started, env_id=first.env_id)


def _check_is_one_run(files: list[Log], times: list[tuple[np.ndarray, np.ndarray]]) -> None:
    """Refuse files that are not numbered from 0 or did not step together, as one run's envs do."""
    names = f"{files[0].path} to {files[-1].path.name}"
    numbers = [int(re.findall(r"\d+", file.path.name)[-1]) for file in files]
    steps, time = (np.concatenate(part) for part in zip(*times, strict=True))
    time = time[np.lexsort([time, steps])]
    if (np.maximum.accumulate(time) - time > SLACK).any():
        raise UserError(f"{names} began together, but did not keep in step; {CHOICE}")
    for number in range(len(files)):
        if number not in numbers:
            raise UserError(f"{names} ran in step, but number {number} is not among them; {CHOICE}")


def _in_order_of_time(files: list[Log]) -> pd.DataFrame:
    """The episodes of all of a run's envs, in the order in which they ended."""
    resumes = {file: file.rows.session.max() for file in files if len(file.rows)}
    most = max(resumes, key=lambda file: resumes[file])
    fewest = min(resumes, key=lambda file: resumes[file])
    cause = (
        f"as if the run was resumed more often than {fewest.path.name} shows; end the files alike"
    )
    refuse(most.rows.t, most.rows.session > resumes[fewest], most.path, cause)
    earliest = min(file.started or 0 for file in files)
    rows = pd.concat(
        file.rows.assign(t=file.rows.t + ((file.started or 0) - earliest), env=np.int16(number))
        for number, file in enumerate(files)
        if len(file.rows)
    )
    return rows[["total_reward", "steps", "env"]].take(np.lexsort([rows.t, rows.session]))
