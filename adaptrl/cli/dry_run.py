"""`--dry-run`: what a command would compute."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from adaptrl.core.errors import UserError
from adaptrl.core.text import columns, counted, duration, size, warn
from adaptrl.engine import estimate, machine
from adaptrl.engine.admission import Work, admit
from adaptrl.runs.job import Job
from adaptrl.runs.plan import BadJob


def describe(jobs: Sequence[Job | BadJob], here: bool) -> int:
    """Print a line for each job, and the totals. Returns the status that a refusal would give."""
    works = admit(jobs, here)
    if len(works) == 1 and isinstance(works[0], BadJob):
        raise UserError(works[0].cause)
    rows = [("job", "compute", "reuse", "memory a seed", "CPU time", "folder")]
    # By folder and seed, as several jobs may ask for one.
    seconds: dict[tuple[Path, int], float | None] = {}
    reused: set[tuple[Path, int]] = set()
    for work in works:
        if isinstance(work, BadJob):
            rows.append((work.title, "refused", "", "", "", ""))
            print(f"error: {work.title}: {work.cause}", file=sys.stderr)
            continue
        for warning in work.warnings:
            warn(warning)
        job, path = work.job, work.job.folder.path
        each = estimate.cpu_seconds(job) if work.compute else 0.0
        seconds |= {(path, seed): each for seed in work.compute}
        reused |= {(path, seed) for seed in work.reuse}
        time = "unknown" if each is None else duration(each * len(work.compute))
        counts = str(len(work.compute)), str(len(work.reuse))
        rows.append((job.title, *counts, size(machine.memory_per_seed(job)), time, str(path)))
    print(columns(rows))
    seeds = counted(len(seconds), "seed")
    print(f"{counted(len(jobs), 'job')}: {seeds} to compute, {len(reused)} to reuse.")
    if busy := [work.job for work in works if isinstance(work, Work) and work.compute]:
        print(*_totals(busy, list(seconds.values()), here), sep="\n")
        if any(seconds.values()) and not all(job.folder.seeds() for job in busy):
            print("Times for new runs are scaled from other runs, and may be off severalfold.")
    return int(any(isinstance(work, BadJob) for work in works))


def _totals(jobs: list[Job], seconds: list[float | None], here: bool) -> Iterator[str]:
    workers = min(machine.workers(jobs), len(seconds))
    if here:
        memory = size(workers * machine.memory_per_worker(jobs))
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
