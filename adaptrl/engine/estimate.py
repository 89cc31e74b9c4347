"""How long a seed will take, by the CPU times in stored ones."""

import contextlib
import itertools
import statistics
from collections.abc import Iterable, Iterator

from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.runs.episodes import read_header
from adaptrl.runs.folder import RunFolder, names_in

SAMPLES = 10


def cpu_seconds(job: Job) -> float | None:
    """The expected time of one seed: by the run's own, else by its other lengths or settings."""
    parent = job.folder.path.parent
    neighbours = (RunFolder(parent / name) for name in sorted(names_in(parent)))
    unit = "steps" if job.protocol.total_steps else "episodes"
    for folders in [job.folder], job.other_lengths, neighbours:
        if rates := list(itertools.islice(_rates(folders, unit), SAMPLES)):
            return statistics.fmean(rates) * job.protocol.length
    return None


def _rates(folders: Iterable[RunFolder], unit: str) -> Iterator[float]:
    for folder in folders:
        for seed in folder.seeds():
            with contextlib.suppress(UserError, OSError, KeyError):
                header = read_header(folder.file("episodes", seed))
                yield header["cpu_seconds"] / header[unit]
