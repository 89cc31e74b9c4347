"""The one function that runs jobs, for the command line, the Python API, `tune` and `figures`."""

import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from adaptrl.config.command import Command
from adaptrl.config.hydra_adapter import environment
from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.core.text import warn
from adaptrl.engine import events, reuse
from adaptrl.engine.pool import Pool
from adaptrl.engine.preflight import one_for_each_folder, plan
from adaptrl.engine.progress import Progress
from adaptrl.engine.seeds import Key, SeedResult, SeedResults, read_result
from adaptrl.runs.files import DamagedFileError


def execute(
    jobs: Sequence[Job], command: Command, all_or_none: bool = False,
    progress: Progress | None = None, on_node: bool = False,
) -> list[SeedResults]:  # fmt: skip
    """Reuse or compute every seed of the jobs, here or through the command's launcher.

    A job that must not run fails all its seeds, and the others go on. With `all_or_none` it raises
    an error instead, before anything runs. `on_node` says that the jobs come from a command that
    has asked about reusing their folders already.
    """
    runs, results = one_for_each_folder(jobs), dict[Key, SeedResult]()
    launcher, variables = command.options.launcher, command.options.job["env_set"]
    if variables and jobs:  # a cluster's jobs inherit them
        variables = command.options.resolved(jobs[0].tree, Path())["job"]["env_set"]
    if not on_node:
        reuse.ask_before_reusing(runs.values(), command)
    with environment({name: str(value) for name, value in variables.items()}):
        for path, job in [*runs.items()]:
            try:
                results |= _reused(job, here=not launcher)
            except UserError as error:
                if all_or_none:
                    raise UserError(f"{job.title}: " * (len(jobs) > 1) + str(error)) from None
                refusal = SeedResult(failure=str(error), is_refused=True)
                results |= {(path, seed): refusal for seed in runs.pop(path).seeds}
        if not on_node:
            reuse.take_folders(runs.values(), command)
        asked = [(job, seed) for job in runs.values() for seed in job.seeds]
        missing = [(job, seed) for job, seed in asked if (job.folder.path, seed) not in results]
        _record(runs.values(), create=bool(launcher))  # a cluster's jobs would race to create them
        with reuse.advising(jobs), contextlib.ExitStack() as stack:
            stack.callback(_record, runs.values())  # another command may write at the same moment
            if missing and launcher:
                from adaptrl.engine.cluster import Submission  # its nodes call this function

                results |= Submission(jobs, missing, command).run()
            elif missing:
                progress = progress or stack.enter_context(contextlib.closing(Progress()))
                results |= Pool(missing, progress).run()
    return [{seed: results[job.folder.path, seed] for seed in job.seeds} for job in jobs]


def _reused(job: Job, here: bool) -> dict[Key, SeedResult]:
    """The results of the stored seeds that a job can reuse."""
    found = {}
    for seed in sorted(plan(job, here, warn)):
        try:
            found[job.folder.path, seed] = dataclasses.replace(
                read_result(job, seed), is_reused=True
            )
            events.write_stored(job, seed)
        except DamagedFileError as error:
            warn(f"{error}; seed {seed} is computed again")
    return found


def _record(jobs: Iterable[Job], create: bool = False) -> None:
    """Bring each folder's config.yaml up to date. A read-only folder is reused as it is."""
    for job in jobs:
        if create or job.folder.path.exists():
            with contextlib.suppress(OSError):
                job.record()
