"""One run folder at a glance."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import loky

from adaptrl.core.errors import UserError
from adaptrl.core.schema import edit_key
from adaptrl.runs.config_file import asked_seeds
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.status import Stage, seed_status

BATCH = 100  # runs that are worth a process


class Edit(NamedTuple):
    """One version of a user's env or agent."""

    saved: float
    label: str
    name: str  # such as agent=boxes


@dataclass
class Overview:
    path: Path
    problem: str = ""  # with the folder as a whole
    asked: int = 0
    done: int = 0
    remarks: dict[int, str] = field(default_factory=dict)  # on the seeds that are not plainly done
    edits: dict[str, Edit] = field(default_factory=dict)  # by group
    cpu_seconds: float = 0.0  # of the finished seeds
    bytes: int = 0
    written: float = 0.0  # the time of the latest write


def overviews(folders: Sequence[RunFolder]) -> list[Overview]:
    workers = min(len(folders) // BATCH, loky.cpu_count(), 8)
    if workers < 2:
        return list(map(overview, folders))
    with ProcessPoolExecutor(workers) as pool:  # parsing holds Python's lock
        return list(pool.map(overview, folders, chunksize=BATCH))


def overview(folder: RunFolder) -> Overview:
    run = Overview(folder.path)
    _weigh(run, folder.path)
    try:
        config = folder.config
        for group, saved in folder.edit_times(config).items():
            own = config[group]
            name = f"{group}={own.get('id') if edit_key(own) == 'edit' else own.get('name')}"
            run.edits[group] = Edit(saved, str(own.get(edit_key(own))), name)
        begun = {*folder.seeds(), *folder.seeds("checkpoints"), *folder.seeds("status")}
        run.remarks = dict.fromkeys(asked_seeds(config) - begun, Stage.MISSING)
        run.asked = len(begun) + len(run.remarks)
        for seed in begun:
            status = seed_status(folder, config, seed)
            run.cpu_seconds += status.header.get("cpu_seconds", 0)
            run.done += status.stage == Stage.DONE and not status.running
            if str(status) != Stage.DONE:
                run.remarks[seed] = str(status).replace(f"{folder.path}{os.sep}", "")
    except (UserError, OSError) as error:
        run.problem = f"{Stage.DAMAGED}: " * isinstance(error, DamagedFileError) + str(error)
    return run


def newest_edits(runs: Iterable[Overview]) -> dict[str, str]:
    """The label of the edit that was saved last, for each of a user's envs and agents."""
    return {edit.name: edit.label for edit in sorted(e for run in runs for e in run.edits.values())}


def _weigh(run: Overview, folder: str | Path) -> None:
    with contextlib.suppress(OSError):  # a run that is going renames and deletes files
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                _weigh(run, entry.path)
            else:
                with contextlib.suppress(OSError):
                    stat = entry.stat()
                    run.bytes += stat.st_size
                    run.written = max(run.written, stat.st_mtime)
