"""One job on a cluster's node, and whether it is queued again when it must stop."""

import dataclasses
import time
from pathlib import Path
from typing import Any

from adaptrl.config.code import Code
from adaptrl.config.compose import build
from adaptrl.config.env_files import import_env_module
from adaptrl.config.hydra_adapter import Tree
from adaptrl.core.errors import TOO_LARGE
from adaptrl.engine.outcomes import Outcome
from adaptrl.engine.pool import run_jobs
from adaptrl.runs.job import Job
from adaptrl.runs.notes import write_note
from adaptrl.runs.status import diverged_seeds

MAX_IN_VAIN = 3  # attempts in a row that were cut short, and left nothing to go on from
NO_TIME = (
    f"{TOO_LARGE}: no seed ended before the job had to, and a Gymnasium env cannot resume; "
    "raise hydra.launcher.timeout_min, or shorten the run"
)


@dataclasses.dataclass
class Parcel:
    """One job as it travels. It carries the user's source, so later edits miss a queued job."""

    tree: Tree
    code: dict[str, Code]
    rest: dict[str, Any]
    cores: int
    modules: list[Path]
    minutes: float  # its time limit
    in_vain: int = 0

    def __call__(self) -> Outcome:
        self._began, self._job = time.monotonic(), None
        import_env_module(self.tree["env"], self.modules)
        job = Job.of(build(self.tree, self.code), **self.rest)
        self._before, self._job = _endings(job), job
        return run_jobs([job], self.cores)[0]

    def checkpoint(self) -> Any:
        """The seeds that are left, for submitit to queue again. None if they would never end."""
        from submitit.helpers import DelayedSubmission

        if not (job := getattr(self, "_job", None)):
            return DelayedSubmission(dataclasses.replace(self))
        ended = {seed for seed, _ in _endings(job) - self._before}
        left = tuple(seed for seed in job.seeds if seed not in ended)
        in_vain = self.in_vain + 1 if job.env.in_python and not ended else 0
        # Slurm warns some minutes ahead. A much earlier stop is a pre-emption.
        spent = (time.monotonic() - self._began) / 60
        is_out_of_time = spent >= min(0.8 * self.minutes, self.minutes - 10)
        if in_vain >= (1 if is_out_of_time else MAX_IN_VAIN):
            for seed in set(left).difference(job.folder.seeds()):
                write_note(job.folder.file("status", seed), NO_TIME)
            return None
        rest = self.rest | {"seeds": left}  # or force=true would begin them all again
        return DelayedSubmission(dataclasses.replace(self, rest=rest, in_vain=in_vain))


def _endings(job: Job) -> set[tuple[int, int]]:
    """Each of its seeds that has a result, with the time at which that was written."""
    folder, own = job.folder, set(job.seeds)
    files = {seed: folder.file("episodes", seed) for seed in own.intersection(folder.seeds())}
    files |= {
        seed: folder.file("status", seed) for seed in own.intersection(diverged_seeds(folder))
    }
    return {(seed, path.stat().st_mtime_ns) for seed, path in files.items()}
