"""`--dry-run`: what a command would compute, and how long that would take."""

import contextlib
import itertools
import statistics
import sys
from collections.abc import Iterable, Iterator, Sequence

from adaptrl.config.command import Command, Refusal
from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.core.text import columns, counted, duration, size, warn
from adaptrl.engine import preflight, resources
from adaptrl.engine.reuse import ask_before_reusing
from adaptrl.runs.episodes import read_header
from adaptrl.runs.folder import RunFolder, names_in

SAMPLES = 10  # stored seeds, from whose CPU times that of a new one is estimated


def describe(command: Command, jobs: Sequence[Job], refusals: Sequence[Refusal] = ()) -> int:
    """Print a line for each run, and the totals. Returns the status that a refusal would give."""
    here, refused = not command.options.launcher, list(refusals)
    ask_before_reusing(jobs, command)
    rows = [("job", "compute", "reuse", "memory a seed", "CPU time", "folder")]
    seconds: list[float | None] = []  # of each seed to compute
    busy, reused = [], 0
    for path, job in preflight.one_for_each_folder(jobs).items():
        try:
            stored = len(preflight.plan(job, here, warn))
        except UserError as error:
            if len(jobs) + len(refusals) == 1:
                raise
            refused.append((job.title, str(error)))
            continue
        new, reused = len(job.seeds) - stored, reused + stored
        each = _cpu_seconds(job) if new else 0.0
        seconds += [each] * new
        busy += [job] * bool(new)
        time = "unknown" if each is None else duration(each * new)
        memory = size(resources.memory_per_seed(job))
        rows.append((job.title, str(new), str(stored), memory, time, str(path)))
    for title, cause in refused:
        rows.append((title, "refused", "", "", "", ""))
        print(f"error: {title}: {cause}", file=sys.stderr)
    print(columns(rows))
    count, seeds = counted(len(jobs) + len(refusals), "job"), counted(len(seconds), "seed")
    print(f"{count}: {seeds} to compute, {reused} to reuse.")
    if busy:
        print(*_totals(busy, seconds, here), sep="\n")
        if any(seconds) and not all(job.folder.seeds() for job in busy):
            print("Times for new runs are scaled from other runs, and may be off severalfold.")
    return 1 if refused else 0


def _totals(jobs: list[Job], seconds: list[float | None], here: bool) -> Iterator[str]:
    workers = min(resources.workers(jobs), len(seconds))
    if here:
        memory = size(workers * resources.memory_per_worker(jobs))
        yield f"Memory: about {memory} for {counted(workers, 'seed')} at a time."
    if not (known := [each for each in seconds if each is not None]):
        yield "Time: unknown, as no run of such an env and agent is stored."
        return
    wall = f", or {duration(max(sum(known) / workers, *known))} here" if here else ""
    rest = f", and without {counted(len(seconds) - len(known), 'seed')} of unknown cost"
    yield (
        f"Time: about {duration(sum(known))} of CPU{wall}, without compiling"
        f"{rest * (len(known) < len(seconds))}."
    )


def _cpu_seconds(job: Job) -> float | None:
    """The expected time of one seed: by the run's own, else by its other lengths or settings."""
    parent = job.folder.path.parent
    neighbours = (RunFolder(parent / name) for name in sorted(names_in(parent)))
    unit = "steps" if job.protocol.total_steps else "episodes"
    for folders in [job.folder], [other.folder for other in job.other_lengths], neighbours:
        if rates := list(itertools.islice(_rates(folders, unit), SAMPLES)):
            return statistics.fmean(rates) * job.protocol.length
    return None


def _rates(folders: Iterable[RunFolder], unit: str) -> Iterator[float]:
    for folder in folders:
        for seed in folder.seeds():
            with contextlib.suppress(UserError, OSError, KeyError):
                header = read_header(folder.file("episodes", seed))
                yield header["cpu_seconds"] / header[unit]
