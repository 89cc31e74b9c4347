"""`adaptrl status`: print a line for each run, with its seeds, cost and age."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from adaptrl.cli import Parser
from adaptrl.core.errors import UserError
from adaptrl.core.schema import CODE_DIGEST
from adaptrl.core.text import by_cause, columns, duration, printable, size
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.folder import RunFolder, asked_seeds, find_runs


class Edit(NamedTuple):
    """The version of a user's env or agent that a run has."""

    saved: float  # when its files were saved
    digest: str
    group: str
    name: str


def main(args: list[str]) -> int:
    """Print which seeds of each run are done, running or failed."""
    parser = Parser("adaptrl status", description="A line for each run: its seeds, cost and age.")
    parser.add_argument("dirs", nargs="*", default=["runs"], metavar="DIR", help="default: runs")
    dirs = parser.parse_args(args).dirs
    folders = find_runs(dirs)
    if not folders:
        print(f"There are no runs in {', '.join(dirs)}.")
        return 0
    edits = {folder: _edits(folder) for folder in folders}
    oldest_first = sorted(itertools.chain.from_iterable(edits.values()))
    newest_digest = {(edit.group, edit.name): edit.digest for edit in oldest_first}
    rows = [["run", "done", "CPU", "size", "age", "notes"]]
    for folder in folders:
        notes = []
        for edit in edits[folder]:
            rank = "newest" if edit.digest == newest_digest[edit.group, edit.name] else "older"
            notes.append(f"{edit.group} {edit.digest}: {rank} edit")
        rows.append(_row(folder, notes))
    print(columns(rows))
    return 0


def _row(folder: RunFolder, notes: list[str]) -> list[str]:
    """A run's line. Remarks on its seeds follow the given notes."""
    try:
        done, cpu_seconds, remarks = _seeds(folder)
    except (UserError, OSError) as error:
        done = ""
        cpu_seconds = 0.0
        remarks = [f"damaged: {error}" if isinstance(error, DamagedFileError) else str(error)]
    files = list(_files(folder.path))
    last_written = max((file.st_mtime for file in files), default=0)
    return [
        printable(str(folder.path)),
        done,
        duration(cpu_seconds),
        size(sum(file.st_size for file in files)),
        duration(max(time.time() - last_written, 0)),
        printable("; ".join(notes + remarks)),
    ]


def _seeds(folder: RunFolder) -> tuple[str, float, list[str]]:
    """How many seeds are done, their CPU time, and what has become of the others."""
    # These are slow to import, and --help is to be quick.
    from adaptrl.core.metric import Metric, default_scoring
    from adaptrl.runs.heartbeat import read_heartbeat
    from adaptrl.runs.status import Stage, check_seed

    begun = {*folder.seeds(), *folder.seeds("checkpoints"), *folder.seeds("status")}
    states: dict[int, str] = dict.fromkeys(asked_seeds(folder.config) - begun, Stage.MISSING)
    stored = [check_seed(folder, seed, with_agent=True) for seed in begun]
    states |= {seed.number: str(seed).replace(f"{folder.path}{os.sep}", "") for seed in stored}
    not_done = {seed: state for seed, state in states.items() if state != Stage.DONE}

    env_metric = (folder.config.get("facts") or {}).get("metric", Metric.STEPS)
    protocol = folder.config["protocol"]
    _, metric = default_scoring(protocol.get("tests", 1), protocol["continuing"], env_metric)
    recent = metric.describe_recent(
        read_heartbeat(folder, seed.number).recent for seed in stored if seed.running
    )
    remarks = [recent] if recent else []
    remarks += [f"{seeds} {state}" for state, seeds in by_cause(not_done).items()]
    cpu_seconds = sum(seed.header.get("cpu_seconds", 0) for seed in stored)
    return f"{len(states) - len(not_done)} of {len(states)}", cpu_seconds, remarks


def _edits(folder: RunFolder) -> list[Edit]:
    """The edits of a run's env and agent, where those are a user's code."""
    edits = []
    with contextlib.suppress(UserError, OSError):  # the run's line will say so
        for group, saved in folder.edit_times(folder.config).items():
            settings = folder.config[group]
            name = settings.get("id" if settings.get("code") == "gymnasium" else "name")
            edits.append(Edit(saved, str(settings.get(CODE_DIGEST)), group, str(name)))
    return edits


def _files(folder: str | Path) -> Iterator[os.stat_result]:
    """The size and times of each file below a folder. A running seed may delete some."""
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                yield os.stat(f"{parent}/{name}")  # noqa: PTH116 (a Path would double the time)
