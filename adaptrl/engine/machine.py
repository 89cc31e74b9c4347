"""What this process may use of the machine."""

import contextlib
import functools
import os
import platform
from collections.abc import Collection
from pathlib import Path

import loky
import psutil

from adaptrl.core.errors import TOO_LARGE, UserError
from adaptrl.runs.job import Job

MAX_AGENT_BYTES = 32 * 2**30  # agents index their weights with 32 bits
WORKER_BYTES = 250 * 2**20  # of a process that has imported all it needs


def cores() -> int:
    """Those that this process may use, within a container's quota and Slurm's allotment."""
    # Not every Slurm binds a job to the cores that it was given.
    given = _slurms("CPUS_PER_TASK") or _slurms("CPUS_ON_NODE")
    return min(filter(None, (loky.cpu_count(), given)), default=1)


def memory() -> int:
    """Bytes: the machine's, or less under a container's or Slurm's limit."""
    limits = [psutil.virtual_memory().total]
    for name in "memory.max", "memory/memory.limit_in_bytes":  # versions 2 and 1
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    cpus = _slurms("CPUS_ON_NODE") or _slurms("CPUS_PER_TASK") or 1
    limits += [_slurms("MEM_PER_NODE") * 2**20, _slurms("MEM_PER_CPU") * cpus * 2**20]
    return min(filter(None, limits))


def _slurms(name: str) -> int:
    """0 if it is not set."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


@functools.cache
def cpu() -> str:
    from llvmlite.binding import get_host_cpu_name

    return f"{platform.machine()} {get_host_cpu_name()}"


def memory_per_seed(job: Job) -> float:
    """The bytes that one seed is expected to need."""
    return job.agent.memory(job.space)[0] + job.protocol.least_rows * (
        48 + 8 * len(job.agent.columns)
    )


def check_memory(job: Job) -> None:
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


def workers(jobs: Collection[Job], available: int | None = None) -> int:
    """How many seeds run at a time: as many as were asked for, or as there are cores and memory."""
    wanted = max(job.run.workers or available or cores() for job in jobs)
    return min(wanted, max(int(memory() // memory_per_worker(jobs)), 1))


def memory_per_worker(jobs: Collection[Job]) -> float:
    """The bytes of the largest seed, with those of its process if it may get one."""
    return max(memory_per_seed(job) + WORKER_BYTES * job.env.in_python for job in jobs)
