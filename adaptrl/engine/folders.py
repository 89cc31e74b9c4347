"""Keeping the config.yaml of a command's run folders true."""

import contextlib
import threading
from collections.abc import Sequence
from pathlib import Path

from adaptrl.engine.admission import asked_by_folder
from adaptrl.runs.files import remove_leftovers
from adaptrl.runs.folder import SEED_FILES
from adaptrl.runs.job import Job


class Folders:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = {job.folder.path: job for job in jobs}
        self._asked = asked_by_folder(jobs)
        self._opened: set[Path] = set()
        self._lock = threading.Lock()

    def update(self, create: bool = False) -> None:
        """Repair each folder, and note the seeds asked for. A read-only one is reused as it is."""
        for path, job in self._jobs.items():
            if create or path.exists():
                with self._lock, contextlib.suppress(OSError):
                    self._record(job)

    def open(self, job: Job) -> None:
        """Before a seed's first step. A job that never gets that far leaves no folder."""
        path = job.folder.path
        with self._lock:
            if path not in self._opened:
                self._record(job)
                (path / "episodes").mkdir(exist_ok=True)
                for kind in ".", "source", *SEED_FILES:
                    remove_leftovers(path / kind)
                self._opened.add(path)

    def _record(self, job: Job) -> None:
        asked = self._asked[job.folder.path]
        job.folder.record(job.config, job.sources, asked)
        job.folder.mark_trials(job.trial_seeds & asked)
