"""From the files and folders that a user names to their logs."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from adaptrl.core.errors import UserError
from adaptrl.core.text import warn
from adaptrl.runs.importing.csv_logs import Given, NoColumnsError, read_csv_logs
from adaptrl.runs.importing.evaluations import read_evaluations
from adaptrl.runs.importing.log import Log
from adaptrl.runs.importing.monitors import is_monitor, read_monitors

TABLES = (".csv", ".tsv", ".txt")
MAX_LISTED = 5


class Options(NamedTuple):
    """What the command line says of the files."""

    columns: Given
    phase: str | None
    vectorised: bool | None


def read_logs(paths: Sequence[Path], options: Options, cap: int) -> list[Log]:
    """Every seed in these files and folders, once."""
    files: dict[Path, Path] = {}  # by their real paths
    passed_over = []
    for path in paths:
        if not (path.is_file() or path.is_dir()):
            raise UserError(f"{path} is neither a file nor a folder")
        chosen, others = _logs_in(path, options) if path.is_dir() else ([path], [])
        files |= {file.resolve(): file for file in chosen}
        passed_over += others
    archives = [file for file in files.values() if file.suffix == ".npz"]
    monitors = [file for file in files.values() if file not in archives and is_monitor(file)]
    tables = [file for file in files.values() if file not in (*archives, *monitors)]
    if (options.columns or options.phase) and not tables:
        raise UserError(
            f"{'--column' if options.columns else '--phase'} is for other tables: a Monitor file "
            "holds training episodes in r and l, and evaluations.npz holds tests"
        )

    runs = read_monitors(monitors, options.vectorised)
    logs, refusals = [*runs, *(_of_its_run(read_evaluations(file), runs) for file in archives)], []
    for file in tables:
        try:
            logs += read_csv_logs(file, options.columns, options.phase, cap)
        except NoColumnsError as error:
            if file in paths:
                raise
            refusals.append(error)  # a folder also holds notes and the like
            passed_over.append(file)
    if refusals and len(refusals) == len(tables):
        raise max(refusals, key=lambda error: "--column" in str(error))
    if unread := [file for file in passed_over if not any(file in log.paths for log in logs)]:
        more = f" and {len(unread) - MAX_LISTED} more" * (len(unread) > MAX_LISTED)
        warn(f"these files are not read: {', '.join(map(str, unread[:MAX_LISTED]))}{more}")
    return logs


def _logs_in(folder: Path, options: Options) -> tuple[list[Path], list[Path]]:
    """The files to read at any depth of a folder, and the other files that may be logs.

    Stable-Baselines3 logs a run several times over, so its own files win, unless --column is given.
    """
    # Unlike pathlib, this follows links and skips hidden files.
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207
    names.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))
    files = [folder / name for name in names if (folder / name).is_file()]
    tables = [file for file in files if file.suffix.lower() in TABLES]
    monitors = [file for file in tables if file.suffix.lower() == ".csv" and is_monitor(file)]
    archives = [file for file in files if file.match("*evaluations*.npz")]
    # The Monitor file of an env for evaluations looks like that of another seed.
    training = [
        f for f in monitors if not re.search(r"(?i)(?<![a-z])eval", str(f.relative_to(folder)))
    ]
    others = [file for file in tables if file not in monitors]
    chosen = others if options.columns else (training + archives or others)
    if not chosen:
        kinds = "tables but Monitor files" if options.columns and monitors else "logs of training"
        raise UserError(f"{folder} holds no {kinds}; name the files")
    return chosen, [] if options.columns else [file for file in tables if file not in chosen]


def _of_its_run(tests: Log, runs: Sequence[Log]) -> Log:
    """evaluations.npz names neither its env nor its start, but a Monitor file beside it does."""
    beside = [run for run in runs if run.path.parent == tests.path.parent]
    if len(beside) != 1:
        return tests
    return replace(tests, started=beside[0].started, env_id=beside[0].env_id)
