"""From the files and folders that a user names to their logs."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from adaptrl.core.errors import UserError
from adaptrl.core.text import listed, warn
from adaptrl.importing.csv_logs import NamedColumns, NoColumnsError, has_columns, read_csv_logs
from adaptrl.importing.evaluations import read_evaluations
from adaptrl.importing.event_files import is_event_file
from adaptrl.importing.event_logs import CLEANRL_FOLDER, read_event_logs
from adaptrl.importing.log import Log
from adaptrl.importing.monitors import is_monitor, read_monitors
from adaptrl.importing.phases import hint_of_tests

TABLES = (".csv", ".tsv", ".txt")
# The Monitor file of an env for evaluations looks like that of another seed, but for its path.
FOR_TESTS = re.compile(r"(?i)(?<![a-z])(eval|evaluation|test)(?![a-z\d])")
ALGORITHM = re.compile(r"(?i)(?<![a-z])(a2c|ars|ddpg|dqn|ppo|qrdqn|sac|td3|tqc|trpo)(?![a-z])")
ZOO_FOLDER = re.compile(r"([A-Z][A-Za-z\d]+-v\d+)_\d+")


class Options(NamedTuple):
    """What the command line says of the files."""

    columns: NamedColumns
    phase: str | None
    vectorised: bool | None
    resumed: bool | None


def read_logs(paths: Sequence[Path], options: Options, cap: int) -> list[Log]:
    """Read one log for every seed in these files and folders."""
    files: dict[Path, Path] = {}  # by their real paths
    passed_over = []
    for path in paths:
        if not (path.is_file() or path.is_dir()):
            raise UserError(f"{path} is neither a file nor a folder")
        chosen, not_chosen = _logs_in(path, options) if path.is_dir() else ([path], [])
        files |= {file.resolve(): file for file in chosen}
        passed_over += not_chosen
    events, archives, monitors, tables = [], [], [], []
    for file in files.values():
        if is_event_file(file):
            events.append(file)
        elif file.suffix == ".npz":
            archives.append(file)
        elif is_monitor(file):
            monitors.append(file)
        else:
            tables.append(file)
    _check_options(options, monitors, tables, events)

    runs = read_monitors(monitors, options.vectorised)
    logs = runs + [_with_facts_of_run(read_evaluations(file), runs) for file in archives]
    groups = [[file] for file in tables] + _by_folder(events)
    refusals = []
    for group in groups:
        try:
            if is_event_file(group[0]):
                logs += read_event_logs(group, options.columns, options.phase, options.resumed)
            else:
                logs += read_csv_logs(group[0], options.columns, options.phase, cap)
        except NoColumnsError as error:
            if group[0] in paths:
                raise
            refusals.append(error)  # a folder also holds notes and the like
            passed_over += group
    if refusals and len(refusals) == len(groups):
        with_advice = [error for error in refusals if "--column" in str(error)]
        raise (with_advice or refusals)[0]
    unread = [file for file in passed_over if not any(file in log.paths for log in logs)]
    if unread:
        warn(f"these files are not read: {listed(unread)}")
    return logs


def _check_options(
    options: Options, monitors: Sequence[Path], tables: Sequence[Path], events: Sequence[Path]
) -> None:
    """Refuse an option that applies to none of the files, and a Monitor file that may be tests."""
    doubtful = [file for file in monitors if hint_of_tests(file, [file.name])]
    phase_settles_doubt = bool(doubtful) and options.phase == "learn"
    is_for_tables = options.columns or (options.phase and not phase_settles_doubt)
    if is_for_tables and not (tables or events):
        raise UserError(
            f"{'--column' if options.columns else '--phase'} is for other tables: a Monitor file "
            "holds training episodes in r and l, and evaluations.npz holds tests"
        )
    if doubtful and not phase_settles_doubt:
        raise _monitor_of_tests(doubtful[0], "add --phase learn")
    if options.resumed is not None and not events:
        raise UserError("--resumed is for TensorBoard's event files")


def _monitor_of_tests(file: Path, way_out: str) -> UserError:
    return UserError(
        f"{file} is taken by its path for a log of tests, which does not say when they were made; "
        f"import evaluations.npz or, if it holds training episodes, {way_out}"
    )


def _by_folder(files: Sequence[Path]) -> list[list[Path]]:
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent.resolve(), []).append(file)
    return list(folders.values())


def _logs_in(folder: Path, options: Options) -> tuple[list[Path], list[Path]]:
    """The files to read at any depth of a folder, and the other files that may be logs.

    A run is often logged several times over, so one kind of file is read. Stable-Baselines3's own
    come first, unless --column is given, then tables that have the columns, then event files.
    """
    # Unlike pathlib, this follows links and skips hidden files.
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207
    names.sort(key=_natural_order)
    files = [folder / name for name in names if (folder / name).is_file()]
    tables = [file for file in files if file.suffix.lower() in TABLES]
    monitors = [file for file in tables if file.suffix.lower() == ".csv" and is_monitor(file)]
    archives = [file for file in files if file.match("*evaluations*.npz")]
    events = [file for file in files if is_event_file(file)]
    training = [file for file in monitors if not FOR_TESTS.search(str(file.relative_to(folder)))]
    plain_tables = [file for file in tables if file not in monitors]
    if (training or archives) and not options.columns:
        chosen = training + archives
    elif events and not any(has_columns(file, options.columns) for file in plain_tables):
        chosen = events
    else:
        chosen = plain_tables
    if not chosen and monitors and not options.columns:
        raise _monitor_of_tests(monitors[0], "name the file and add --phase learn")
    if not chosen:
        kinds = "tables but Monitor files" if monitors else "logs"
        raise UserError(f"{folder} holds no {kinds}; name the files")
    _check_is_one_algorithm(folder, chosen)
    if options.columns:
        return chosen, []
    return chosen, [file for file in tables + events if file not in chosen]


def _natural_order(name: str) -> str:
    """A key by which `run_2` sorts before `run_10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _check_is_one_algorithm(folder: Path, files: Sequence[Path]) -> None:
    """Refuse a folder whose paths name several algorithms, as nothing else tells them apart."""

    def algorithms(file: Path) -> tuple[str, ...]:
        place = file.relative_to(folder)
        if is_event_file(file):
            place = place.parent  # the file is named after a computer
            if run := CLEANRL_FOLDER.fullmatch(place.name):
                return (run["algorithm"],)
        return tuple(ALGORITHM.findall(str(place).lower()))

    by_algorithms = {algorithms(file): file for file in files}
    examples = [file for names, file in by_algorithms.items() if names]
    if len(examples) > 1:
        raise UserError(
            f"{examples[0]} and {examples[1]} seem to be of different algorithms; import each "
            "under its own --name or, if they are seeds of one agent, name their files"
        )


def _with_facts_of_run(tests: Log, runs: Sequence[Log]) -> Log:
    """Add the env and start time, which evaluations.npz lacks, from a Monitor file beside it.

    Failing that, take the env from the folder's name, as RL Zoo writes it.
    """
    beside = [run for run in runs if run.path.parent == tests.path.parent]
    if len(beside) == 1:
        return replace(tests, started=beside[0].started, env_id=beside[0].env_id)
    zoo = ZOO_FOLDER.fullmatch(tests.path.absolute().parent.name)
    return replace(tests, env_id=zoo[1]) if zoo else tests
