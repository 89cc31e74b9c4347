"""What each job would reuse and compute, and why it may not run. Nothing here writes."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adaptrl.core.errors import UserError
from adaptrl.core.text import by_cause
from adaptrl.engine import machine
from adaptrl.engine.saving import shorter_runs
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.job import Job
from adaptrl.runs.plan import BadJob
from adaptrl.runs.status import Stage, Status, stale_warnings


@dataclass
class Work:
    job: Job
    reuse: list[int] = field(default_factory=list)
    compute: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def admit(jobs: Sequence[Job | BadJob], here: bool = True) -> list[Work | BadJob]:
    """For each job its work, `here` or on another machine, or else why there will be none."""
    asked = asked_by_folder([job for job in jobs if isinstance(job, Job)])
    found: list[Work | BadJob] = []
    for job in jobs:
        try:
            found.append(job if isinstance(job, BadJob) else _admit(job, asked, here))
        except UserError as error:
            found.append(BadJob(job.title, str(error)))
    return found


def asked_by_folder(jobs: Iterable[Job]) -> dict[Path, set[int]]:
    asked: dict[Path, set[int]] = {}
    for job in jobs:
        asked.setdefault(job.folder.path, set()).update(job.seeds)
    return asked


def reuses(job: Job, seed: int, status: Status) -> bool:
    if job.run.force is True or status.stage not in (Stage.DONE, Stage.STALE):
        return False
    # With a shorter run beside it, a doubtful seed was most likely made from that one.
    is_suspect = status.stage == Stage.DONE and status.cause and shorter_runs(job, seed)
    return not (status.cause and (job.run.force or is_suspect))


def _admit(job: Job, asked: dict[Path, set[int]], here: bool) -> Work:
    if here:
        machine.check_memory(job)
    work, folder = Work(job), job.folder
    try:
        with contextlib.suppress(DamagedFileError):  # it is written again
            if folder.config_file.exists():
                folder.read_config()  # refuses a newer format
        finished = set(folder.seeds())
        # The seeds that no job asks for are looked at once, by the folder's first job.
        others = finished - asked.pop(folder.path, finished)
        statuses = {seed: job.status(seed) for seed in finished & {*job.seeds} | others}
    except OSError as error:
        raise UserError(f"cannot read {folder.path} ({error.strerror})") from None
    for seed in job.seeds:
        is_reused = seed in statuses and reuses(job, seed, statuses[seed])
        (work.reuse if is_reused else work.compute).append(seed)
    if work.compute:
        if job.origin:
            job.origin.check(job, job.config, tuple(work.compute))
        _check_writable(job)

    stale = {n: statuses[n].cause for n in work.reuse if statuses[n].stage == Stage.STALE}
    if stale:
        cause, seeds = next(iter(by_cause(stale).items()))
        raise UserError(
            f"{folder.path}, {seeds}: {cause}; add force=stale to compute only the stale seeds "
            "again, or keep them and choose another out=FOLDER"
        )
    kept = [seed for seed in (*work.reuse, *others) if statuses[seed].stage != Stage.DAMAGED]
    work.warnings += stale_warnings(folder, {seed: statuses[seed].cause for seed in kept})
    for seed in finished.intersection(work.compute):
        stage, cause = statuses[seed][:2]
        if stage == Stage.DAMAGED or (cause and not job.run.force):
            culprit = cause if stage == Stage.DAMAGED else f"{folder.path} is {cause}"
            work.warnings.append(f"{culprit}; seed {seed} is computed again")
    return work


def _check_writable(job: Job) -> None:
    folder = job.folder.file("episodes", 0).absolute().parent
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise UserError(
            f"out={job.run.out} cannot be written, as {existing} is no folder that you may "
            "write to; choose another"
        )
