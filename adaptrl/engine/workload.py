"""Reusing the stored seeds of some jobs and computing the rest, for a command or a cluster node."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.core.text import warn
from adaptrl.engine import events, preflight, reuse
from adaptrl.engine.pool import Pool
from adaptrl.engine.progress import Progress
from adaptrl.engine.seeds import Key, SeedResult, SeedResults, read_result
from adaptrl.runs.files import DamagedFileError


class Workload:
    """The seeds that some jobs ask for, and their results so far."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.runs = preflight.one_for_each_folder(jobs)  # a refused job is taken out
        self.results: dict[Key, SeedResult] = {}

    def reuse_stored(self, here: bool, all_or_none: bool = False) -> None:
        """Take the results of the stored seeds, and fail all seeds of a job that must not run.

        `here` says that the other seeds are to be computed on this machine. With `all_or_none`, a
        job that must not run raises its error instead.
        """
        for path, job in list(self.runs.items()):
            try:
                self.results |= _stored_results(job, here)
            except UserError as error:
                if all_or_none:
                    message = f"{job.title}: {error}" if len(self.jobs) > 1 else str(error)
                    raise UserError(message) from None
                del self.runs[path]
                refusal = SeedResult(failure=str(error), is_refused=True)
                self.results |= {(path, seed): refusal for seed in job.seeds}

    def missing(self) -> list[tuple[Job, int]]:
        """The seeds that have no result yet, each with its job."""
        return [
            (job, seed)
            for path, job in self.runs.items()
            for seed in job.seeds
            if (path, seed) not in self.results
        ]

    def compute_here(self, progress: Progress | None = None) -> None:
        """Compute the missing seeds on this machine, with a new progress bar if none is given."""
        with self.running(), contextlib.ExitStack() as stack:
            if missing := self.missing():
                progress = progress or stack.enter_context(contextlib.closing(Progress()))
                self.results |= Pool(missing, progress).run()

    @contextlib.contextmanager
    def running(self, create_folders: bool = False) -> Iterator[None]:
        """Record the jobs before and after the block. If it is interrupted, say how to go on."""
        self._record(create_folders)
        with reuse.advising(self.jobs):
            try:
                yield
            finally:
                self._record()  # again, as another command may have written at the same moment

    def results_by_job(self) -> list[SeedResults]:
        """Each job's results by seed, in the order in which the jobs were given."""
        return [
            {seed: self.results[job.folder.path, seed] for seed in job.seeds} for job in self.jobs
        ]

    def _record(self, create_folders: bool = False) -> None:
        """Bring each folder's config.yaml up to date. A read-only folder is reused as it is."""
        for path, job in self.runs.items():
            if create_folders or path.exists():
                with contextlib.suppress(OSError):
                    job.record()


def _stored_results(job: Job, here: bool) -> dict[Key, SeedResult]:
    """The results of the stored seeds that a job can reuse. Raises if the job must not run."""
    results = {}
    for seed in sorted(preflight.reusable_seeds(job, here, warn)):
        try:
            result = read_result(job, seed)
            results[job.folder.path, seed] = dataclasses.replace(result, is_reused=True)
            events.write_stored(job, seed)
        except DamagedFileError as error:
            warn(f"{error}; seed {seed} is computed again")
    return results
