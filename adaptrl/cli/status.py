"""`adaptrl status [DIR ...]`: a line for each run."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from adaptrl.cli import Parser
from adaptrl.core.errors import UserError
from adaptrl.core.schema import CODE_DIGEST
from adaptrl.core.text import by_cause, columns, duration, printable, size
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.folder import RunFolder, asked_seeds, find_runs

Edit = tuple[float, str, str]  # of a user's code: when it was saved, its digest, and whose it is


def main(args: list[str]) -> int:
    parser = Parser("adaptrl status", description="A line for each run: its seeds, cost and age.")
    parser.add_argument("dirs", nargs="*", default=["runs"], metavar="DIR", help="default: runs")
    places = parser.parse_args(args).dirs
    if not (folders := find_runs(places)):
        print(f"There are no runs in {', '.join(places)}.")
        return 0
    edits = {folder: _edits(folder) for folder in folders}
    newest = {name: edit for _, edit, name in sorted(e for own in edits.values() for e in own)}
    rows = [["run", "done", "CPU", "size", "age", "notes"]]
    for folder in folders:
        notes = [
            f"{name.partition('=')[0]} {edit}: {'newest' if newest[name] == edit else 'older'} edit"
            for _, edit, name in edits[folder]
        ]
        try:
            done, cpu_seconds, remarks = _seeds(folder)
        except (UserError, OSError) as error:
            done, cpu_seconds = "", 0.0
            remarks = ["damaged: " * isinstance(error, DamagedFileError) + str(error)]
        files = list(_files(folder.path))
        age = max(time.time() - max((file.st_mtime for file in files), default=0), 0)
        cost = duration(cpu_seconds), size(sum(file.st_size for file in files)), duration(age)
        rows.append(
            [printable(str(folder.path)), done, *cost, printable("; ".join(notes + remarks))]
        )
    print(columns(rows))
    return 0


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
    others = {seed: state for seed, state in states.items() if state != Stage.DONE}
    env_metric = (folder.config.get("facts") or {}).get("metric", Metric.STEPS)
    plan = folder.config["protocol"]
    _, metric = default_scoring(plan.get("tests", 1), plan["continuing"], env_metric)
    recent = metric.recently(read_heartbeat(folder, s.number).recent for s in stored if s.running)
    return (
        f"{len(states) - len(others)} of {len(states)}",
        sum(seed.header.get("cpu_seconds", 0) for seed in stored),
        [recent] * bool(recent) + [f"{seeds} {state}" for state, seeds in by_cause(others).items()],
    )


def _edits(folder: RunFolder) -> list[Edit]:
    found = []
    with contextlib.suppress(UserError, OSError):  # the run's line will say so
        for group, saved in folder.edit_times(folder.config).items():
            settings = folder.config[group]
            name = settings.get("id" if settings.get("code") == "gymnasium" else "name")
            found.append((saved, str(settings.get(CODE_DIGEST)), f"{group}={name}"))
    return found


def _files(folder: str | Path) -> Iterator[os.stat_result]:
    """The size and times of each file below a folder. A running seed may delete some."""
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                yield os.stat(f"{parent}/{name}")  # noqa: PTH116 (a Path would double the time)
