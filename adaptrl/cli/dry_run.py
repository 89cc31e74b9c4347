"""`--dry-run`: what a command would compute, and how long that would take."""

import sys
from collections.abc import Sequence

from adaptrl.config.command import Command, Refusal
from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.core.text import columns, counted, duration, size, warn
from adaptrl.engine import preflight, resources
from adaptrl.engine.costs import expected_cost
from adaptrl.engine.reuse import ask_before_reusing

Seconds = float | None  # of one seed; None if unknown


def describe(command: Command, jobs: Sequence[Job], refusals: Sequence[Refusal] = ()) -> int:
    """Print a line for each run, and the totals. Returns the status that a refusal would give."""
    here = not command.options.launcher
    ask_before_reusing(jobs, command)
    rows = [("job", "compute", "reuse", "memory a seed", "CPU time", "folder")]
    refused = list(refusals)
    unfinished: list[Job] = []
    seconds: list[Seconds] = []  # of each seed to compute
    reused = 0
    for path, job in preflight.one_for_each_folder(jobs).items():
        try:
            stored = len(preflight.reusable_seeds(job, here, warn))
        except UserError as error:
            if len(jobs) + len(refusals) == 1:
                raise
            refused.append((job.title, str(error)))
            continue
        reused += stored
        new = len(job.seeds) - stored
        time = duration(0)
        if new:
            unfinished.append(job)
            cost = expected_cost(job)
            seconds += [cost.seconds if cost else None] * new
            time = duration(cost.seconds * new) if cost else "unknown"
        memory = size(resources.memory_per_seed(job))
        rows.append((job.title, str(new), str(stored), memory, time, str(path)))
    for title, cause in refused:
        rows.append((title, "refused", "", "", "", ""))
        print(f"error: {title}: {cause}", file=sys.stderr)

    print(columns(rows))
    all_jobs = counted(len(jobs) + len(refusals), "job")
    print(f"{all_jobs}: {counted(len(seconds), 'seed')} to compute, {reused} to reuse.")
    if unfinished:
        workers = min(resources.workers(unfinished), len(seconds))
        if here:
            memory = size(workers * resources.memory_per_worker(unfinished))
            print(f"Memory: about {memory} for {counted(workers, 'seed')} at a time.")
        print(total_time(seconds, workers if here else None))
        if any(seconds) and not all(job.folder.seeds() for job in unfinished):
            print("Times for new runs are scaled from other runs, and may be off severalfold.")
    return 1 if refused else 0


def total_time(seconds: Sequence[Seconds], workers: int | None) -> str:
    """A sentence on the time of some seeds. `workers` is None if they run on a cluster."""
    known = [time for time in seconds if time is not None]
    if not known:
        return "Time: unknown. For an estimate, first run one short seed of each agent on each env."
    sentence = f"Time: about {duration(sum(known))} of CPU"
    if workers:
        sentence += f", or {duration(max(sum(known) / workers, *known))} here"
    sentence += ", without compiling"
    if unknown := len(seconds) - len(known):
        sentence += f", and without {counted(unknown, 'seed')} of unknown cost"
    return f"{sentence}."
