"""What this process may use of the machine."""

import contextlib
import functools
import os
import platform
from pathlib import Path

import psutil

from adaptrl.errors import UserError
from adaptrl.settings.job import Job

MAX_AGENT_BYTES = 32 * 2**30  # agents index their weights with 32 bits


def cores() -> int:
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    # Not every Slurm binds a job to the cores that it was given.
    given = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    return min(count, int(given)) if given.isdigit() else count


def memory() -> int:
    """Bytes: the machine's, or less under a container's or Slurm's limit."""
    limits = [psutil.virtual_memory().total]
    with contextlib.suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        limits.append(int(os.environ["SLURM_MEM_PER_NODE"]) * 2**20)
    return min(limits)


@functools.cache
def cpu() -> str:
    from llvmlite.binding import get_host_cpu_name

    return f"{platform.machine()} {get_host_cpu_name()}"


def memory_per_seed(job: Job) -> float:
    """The bytes that one seed is expected to need. Refuses a job that cannot fit."""
    agent, way_out = job.agent.memory(job.space)
    rows = job.protocol.rows * (48 + 8 * len(job.agent.columns))
    limit = memory() if rows > agent else min(memory(), MAX_AGENT_BYTES)
    if agent + rows > limit:
        raise UserError(
            f"agent={job.names['agent']} in {job.space.dims}-D would need about "
            f"{(agent + rows) / 2**30:,.4g} GB a seed, "
            f"and the limit here is {limit / 2**30:.3g} GB; "
            + (way_out if agent > rows else f"lower protocol.episodes={job.protocol.episodes}")
        )
    return agent + rows
