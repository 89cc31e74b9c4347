"""Before a job runs: which of its stored seeds are reused, and whether it may compute the rest.

Nothing here writes.
"""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.core.text import by_cause
from adaptrl.engine.resources import check_size
from adaptrl.engine.warm_start import check_warm_start
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.status import Stage, StoredSeed, check_seed, has_agent, stale_warnings
from adaptrl.user.gym_env import UsersEnv


def one_for_each_folder(jobs: Iterable[Job]) -> dict[Path, Job]:
    """Join the jobs that share a run folder, as those of a sweep over `first_seed` do."""
    joined: dict[Path, Job] = {}
    for job in jobs:
        path = job.folder.path
        first = joined.setdefault(path, job)
        if first is not job:
            seeds = tuple(sorted({*first.seeds, *job.seeds}))
            joined[path] = dataclasses.replace(first, seeds=seeds)
    return joined


def reusable_seeds(job: Job, here: bool, warn: Callable[[str], None]) -> set[int]:
    """The seeds of a job that are stored and can be reused. Raises if the job must not run.

    `here` says that the other seeds are to be computed on this machine.
    """
    if here:
        check_size(job)
    stored = _stored_seeds(job)
    asked = set(job.seeds)
    candidates = [seed for seed in stored if seed.number in asked]
    if not job.run.force:
        _check_none_stale(job, candidates)
    reused = {seed.number for seed in candidates if _is_reusable(job, seed)}
    if missing := asked - reused:
        if isinstance(job.env, UsersEnv) and job.protocol.tests:
            job.env.check_testable()
        if job.warm_start:
            check_warm_start(job, job.warm_start, missing)
        _check_writable(job)
    unasked = [seed for seed in stored if seed.number not in asked]
    for warning in stale_warnings(job.folder, unasked):
        warn(warning)
    for seed in candidates:
        if seed.stage == Stage.DAMAGED:
            warn(f"{seed.cause}; seed {seed.number} is computed again")
    return reused


def _stored_seeds(job: Job) -> list[StoredSeed]:
    """Every finished seed in the job's folder, judged against the job."""
    folder = job.folder
    try:
        with contextlib.suppress(DamagedFileError):  # it is written again
            if folder.config_file.exists():
                folder.read_config()  # refuses a newer format
        return [
            check_seed(folder, seed, job=job, with_agent=job.saves_agents)
            for seed in folder.seeds()
        ]
    except OSError as error:
        raise UserError(f"cannot read {folder.path} ({error.strerror})") from None


def _check_none_stale(job: Job, stored: Iterable[StoredSeed]) -> None:
    if stale := {seed.number: seed.stale for seed in stored if seed.stage == Stage.STALE}:
        cause, seeds = next(iter(by_cause(stale).items()))
        raise UserError(
            f"{job.folder.path}, {seeds}: {cause}; add force=stale to compute only the stale seeds "
            "again, or keep them and choose another out=FOLDER"
        )


def _is_reusable(job: Job, seed: StoredSeed) -> bool:
    if seed.stage != Stage.DONE or job.run.force is True:
        return False
    return has_agent(seed.header) or not job.saves_agents


def _check_writable(job: Job) -> None:
    folder = job.folder.file("episodes", 0).absolute().parent
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise UserError(
            f"out={job.run.out} cannot be written, as {existing} is no folder that you may "
            "write to; choose another"
        )
