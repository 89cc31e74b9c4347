"""What a seed will cost, by the seeds that are stored. Nothing here compiles or learns."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.runs.episodes import read_header
from adaptrl.runs.folder import RunFolder, names_in

SAMPLES = 10  # stored seeds that an estimate goes by
EMPTY_TABLE_BYTES = 5000


class Cost(NamedTuple):
    """The CPU time and the disk space of one seed."""

    seconds: float
    table_bytes: float
    agent_bytes: float


def expected_cost(job: Job) -> Cost | None:
    """The cost of one of a job's seeds, or None if its agent has no stored seed on its env.

    The job's own seeds tell best, then those of its other lengths, then those of other settings.
    """
    parent = job.folder.path.parent
    other_lengths = [other.folder for other in job.other_lengths]
    other_settings = (RunFolder(parent / name) for name in sorted(names_in(parent)))
    for folders in [job.folder], other_lengths, other_settings:
        if costs := list(itertools.islice(_scaled_costs(folders, job), SAMPLES)):
            return Cost(*map(fmean, zip(*costs, strict=True)))
    return None


def _scaled_costs(folders: Iterable[RunFolder], job: Job) -> Iterator[Cost]:
    """What each stored seed in some folders would have cost at the job's length."""
    unit = "steps" if job.protocol.total_steps else "episodes"
    for folder in folders:
        for seed in folder.seeds():
            with contextlib.suppress(UserError, OSError, KeyError):
                table, agent = folder.file("episodes", seed), folder.file("agents", seed)
                header = read_header(table)
                scale = job.protocol.length / header[unit]
                rows_bytes = max(table.stat().st_size - EMPTY_TABLE_BYTES, 0)
                yield Cost(
                    seconds=scale * header["cpu_seconds"],
                    table_bytes=EMPTY_TABLE_BYTES + scale * rows_bytes,
                    agent_bytes=agent.stat().st_size if agent.exists() else 0,
                )
