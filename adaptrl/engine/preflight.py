"""Before a job runs: which of its seeds are reused, and whether this machine can do the rest.

Nothing here writes.
"""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import loky
import psutil

from adaptrl.config.job import Job
from adaptrl.core.errors import TOO_LARGE, UserError
from adaptrl.core.text import by_cause
from adaptrl.engine.warm_start import check_warm_start
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.status import Stage, check_seed, has_agent, stale_warnings
from adaptrl.user.gym_env import UsersEnv

MAX_AGENT_BYTES = 32 * 2**30  # agents index their weights with 32 bits
WORKER_BYTES = 250 * 2**20  # of a process that has imported all it needs


def one_for_each_folder(jobs: Iterable[Job]) -> dict[Path, Job]:
    """Join the jobs that share a run folder, as those of a sweep over `first_seed` do."""
    joined: dict[Path, Job] = {}
    for job in jobs:
        if (first := joined.setdefault(path := job.folder.path, job)) is not job:
            seeds = tuple(sorted({*first.seeds, *job.seeds}))
            joined[path] = dataclasses.replace(first, seeds=seeds)
    return joined


def plan(job: Job, here: bool, warn: Callable[[str], None]) -> set[int]:
    """The seeds of a job that are stored and can be reused. Raises if the job must not run.

    `here` says that the other seeds are to be computed on this machine.
    """
    if here:
        check_size(job)
    folder, asked, force = job.folder, set(job.seeds), job.run.force
    try:
        with contextlib.suppress(DamagedFileError):  # it is written again
            if folder.config_file.exists():
                folder.read_config()  # refuses a newer format
        stored = [
            check_seed(folder, n, job=job, with_agent=job.saves_agents) for n in folder.seeds()
        ]
    except OSError as error:
        raise UserError(f"cannot read {folder.path} ({error.strerror})") from None
    own = [seed for seed in stored if seed.number in asked]
    if not force and (stale := {s.number: s.stale for s in own if s.stage == Stage.STALE}):
        cause, seeds = next(iter(by_cause(stale).items()))
        raise UserError(
            f"{folder.path}, {seeds}: {cause}; add force=stale to compute only the stale seeds "
            "again, or keep them and choose another out=FOLDER"
        )
    reused = {seed.number for seed in own if seed.stage == Stage.DONE and force is not True}
    reused -= {seed.number for seed in own if job.saves_agents and not has_agent(seed.header)}
    if asked - reused:
        if isinstance(job.env, UsersEnv) and job.protocol.tests:
            job.env.check_testable()
        if job.warm_start:
            check_warm_start(job, job.warm_start, asked - reused)
        _check_writable(job)
    if others := [seed for seed in stored if seed.number not in asked]:
        for warning in stale_warnings(folder, others):
            warn(warning)
    for seed in own:
        if seed.stage == Stage.DAMAGED:
            warn(f"{seed.cause}; seed {seed.number} is computed again")
    return reused


def _check_writable(job: Job) -> None:
    folder = job.folder.file("episodes", 0).absolute().parent
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise UserError(
            f"out={job.run.out} cannot be written, as {existing} is no folder that you may "
            "write to; choose another"
        )


def memory_per_seed(job: Job) -> float:
    """The bytes that one seed is expected to need."""
    return job.agent.memory(job.space)[0] + job.protocol.least_rows * (64 + 8 * len(job.columns))


def check_size(job: Job) -> None:
    """Refuse a job if its env is too large for its agent, or a seed for this machine."""
    if job.space.dims > job.agent.max_dims:
        raise UserError(
            f"the env has {job.space.dims} dimensions, and agent={job.names['agent']} takes at "
            f"most {job.agent.max_dims}; use multiscale, or an algorithm such as sb3_ppo"
        )
    (agent, way_out), needed = job.agent.memory(job.space), memory_per_seed(job)
    if agent < needed / 2:
        limit, way_out = memory(), "lower protocol.episodes or protocol.total_steps"
    else:
        limit = min(memory(), MAX_AGENT_BYTES)
    if needed > limit:
        raise UserError(
            f"{TOO_LARGE}: agent={job.names['agent']} in {job.space.dims}-D would need about "
            f"{needed / 2**30:,.4g} GB a seed, and the limit here is {limit / 2**30:.3g} GB; "
            + way_out
        )


def workers(jobs: Collection[Job]) -> int:
    """How many seeds run at a time: as many as were asked for, or as there are cores and memory."""
    wanted = max(job.run.workers or cores() for job in jobs)
    return min(wanted, max(int(memory() // memory_per_worker(jobs)), 1))


def memory_per_worker(jobs: Collection[Job]) -> float:
    """The bytes of the largest seed, and of its process if it may get one of its own."""
    return max(memory_per_seed(job) + (WORKER_BYTES if job.may_run_python else 0) for job in jobs)


def cores() -> int:
    """The cores that this process may use, within a container's quota and Slurm's allotment."""
    # Not every Slurm binds a job to the cores that it was given.
    given = _slurms("CPUS_PER_TASK") or _slurms("CPUS_ON_NODE")
    return min(filter(None, (loky.cpu_count(), given)), default=1)


def memory() -> int:
    """The bytes of the machine's memory, or fewer under a container's or Slurm's limit."""
    limits = [psutil.virtual_memory().total]
    for name in "memory.max", "memory/memory.limit_in_bytes":  # versions 2 and 1
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    cpus = _slurms("CPUS_ON_NODE") or _slurms("CPUS_PER_TASK") or 1
    limits += [_slurms("MEM_PER_NODE") * 2**20, _slurms("MEM_PER_CPU") * cpus * 2**20]
    return min(filter(None, limits))


def _slurms(name: str) -> int:
    """The number in one of Slurm's variables, or 0 if that is not set."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0
