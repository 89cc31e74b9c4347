"""One job on a cluster's node, and whether it is queued again when it must stop."""

import dataclasses
import time
from typing import Any

from adaptrl.config.job import Job
from adaptrl.core.errors import TOO_LARGE, UserError
from adaptrl.engine.seeds import SeedResult, SeedResults
from adaptrl.engine.workload import Workload
from adaptrl.runs.heartbeat import write_heartbeat
from adaptrl.runs.status import diverged_seeds

MAX_IN_VAIN = 3  # attempts in a row that were cut short, and left nothing to go on from
NO_TIME = (
    f"{TOO_LARGE}: no seed ended before the job had to, and none could be saved to resume; "
    "raise hydra.launcher.timeout_min, or shorten the run. Your own code resumes only with "
    "reuse=true"
)


@dataclasses.dataclass
class ClusterJob:
    """A job as a launcher calls it on a node. submitit calls `checkpoint` when it must stop."""

    job: Job
    minutes: float  # its time limit
    in_vain: int = 0  # attempts in a row that were stopped before any seed ended or was saved

    def __call__(self) -> SeedResults:
        self._earlier_endings = _endings(self.job)
        self._began = time.monotonic()
        self._earlier_checkpoints = _checkpoints(self.job)
        try:
            return _run(self.job)
        except UserError as error:
            return dict.fromkeys(self.job.seeds, SeedResult(failure=str(error), is_refused=True))

    def checkpoint(self) -> Any:
        """The seeds that are left, for submitit to queue again. None if they would never end."""
        from submitit.helpers import DelayedSubmission

        if not hasattr(self, "_began"):  # it was stopped before it was called
            return DelayedSubmission(self)
        job = self.job
        ended = {seed for seed, _ in _endings(job) - self._earlier_endings}
        left = tuple(seed for seed in job.seeds if seed not in ended)
        in_vain = 0 if ended or self._can_resume() else self.in_vain + 1
        # Slurm warns some minutes ahead. A much earlier stop is a pre-emption.
        minutes_spent = (time.monotonic() - self._began) / 60
        is_out_of_time = minutes_spent >= min(0.8 * self.minutes, self.minutes - 10)
        if in_vain >= (1 if is_out_of_time else MAX_IN_VAIN):
            for seed in set(left).difference(job.folder.seeds()):
                write_heartbeat(job.folder, seed, NO_TIME)
            return None
        rest = dataclasses.replace(job, seeds=left)  # or force=true would begin them all again
        return DelayedSubmission(ClusterJob(rest, self.minutes, in_vain))

    def _can_resume(self) -> bool:
        """Whether the next attempt would go on from where this one has come."""
        if not self.job.may_run_python:  # compiled code can be saved at any step
            return True
        return self.job.may_reuse and bool(_checkpoints(self.job) - self._earlier_checkpoints)


def _run(job: Job) -> SeedResults:
    """Reuse or compute a job's seeds. The command that sent it has already asked about reuse."""
    workload = Workload([job])
    workload.reuse_stored(here=True)
    workload.compute_here()
    return workload.results_by_job()[0]


def _endings(job: Job) -> set[tuple[int, int]]:
    """Each of a job's seeds that has a result, with the time at which that was written."""
    folder, seeds = job.folder, set(job.seeds)
    files = {seed: folder.file("episodes", seed) for seed in seeds.intersection(folder.seeds())}
    for seed in seeds.intersection(diverged_seeds(folder)):
        files[seed] = folder.file("status", seed)
    return {(seed, path.stat().st_mtime_ns) for seed, path in files.items()}


def _checkpoints(job: Job) -> set[tuple[int, int]]:
    """Each of a job's seeds that has a checkpoint, with the time at which that was written."""
    seeds = set(job.seeds).intersection(job.folder.seeds("checkpoints"))
    return {(seed, job.folder.file("checkpoints", seed).stat().st_mtime_ns) for seed in seeds}
