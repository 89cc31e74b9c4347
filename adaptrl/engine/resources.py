"""This machine's cores and memory, and how many seeds they can hold."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

import loky
import psutil

from adaptrl.config.job import Job
from adaptrl.core.errors import TOO_LARGE, UserError

MAX_AGENT_BYTES = 32 * 2**30  # agents index their weights with 32 bits
WORKER_BYTES = 250 * 2**20  # of a process that has imported all it needs


def memory_per_seed(job: Job) -> float:
    """The bytes that one seed is expected to need, for its agent and its table of episodes."""
    agent_bytes, _ = job.agent.memory(job.space)
    row_bytes = 64 + 8 * len(job.columns)
    return agent_bytes + job.protocol.least_rows * row_bytes


def check_size(job: Job) -> None:
    """Refuse a job if its env is too large for its agent, or a seed for this machine."""
    if job.space.dims > job.agent.max_dims:
        raise UserError(
            f"the env has {job.space.dims} dimensions, and agent={job.names['agent']} takes at "
            f"most {job.agent.max_dims}; use multiscale, or an algorithm such as sb3_ppo"
        )
    agent_bytes, way_out = job.agent.memory(job.space)
    needed = memory_per_seed(job)
    if agent_bytes < needed / 2:  # the table of episodes is the larger part
        limit = memory()
        way_out = "lower protocol.episodes or protocol.total_steps"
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
    fitting = int(memory() // memory_per_worker(jobs))
    return min(wanted, max(fitting, 1))


def memory_per_worker(jobs: Collection[Job]) -> float:
    """The bytes of the largest seed, and of its process if it may get one of its own."""
    return max(memory_per_seed(job) + (WORKER_BYTES if job.may_run_python else 0) for job in jobs)


def cores() -> int:
    """The cores that this process may use, within a container's quota and Slurm's allotment."""
    # Not every Slurm binds a job to the cores that it was given.
    allotted = _slurm_number("CPUS_PER_TASK") or _slurm_number("CPUS_ON_NODE")
    return min((limit for limit in (loky.cpu_count(), allotted) if limit), default=1)


def memory() -> int:
    """The bytes of the machine's memory, or fewer under a container's or Slurm's limit."""
    limits = [psutil.virtual_memory().total]
    for name in "memory.max", "memory/memory.limit_in_bytes":  # cgroups of versions 2 and 1
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    cpus = _slurm_number("CPUS_ON_NODE") or _slurm_number("CPUS_PER_TASK") or 1
    limits.append(_slurm_number("MEM_PER_NODE") * 2**20)
    limits.append(_slurm_number("MEM_PER_CPU") * cpus * 2**20)
    return min(limit for limit in limits if limit)


def _slurm_number(name: str) -> int:
    """The number in one of Slurm's variables, or 0 if that is not set."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0
