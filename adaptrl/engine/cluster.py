"""Handing seeds to a launcher, such as submitit's for Slurm, and waiting for them.

Seeds that an earlier command has queued are not sent again. Their results come from their files.
"""

import contextlib
import dataclasses
import re
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adaptrl.config.command import Command
from adaptrl.config.job import Job
from adaptrl.core import signals
from adaptrl.core.errors import TOO_LARGE, UserError, one_line
from adaptrl.core.text import counted, warn
from adaptrl.engine import slurm
from adaptrl.engine.cluster_job import ClusterJob
from adaptrl.engine.reuse import how_to_go_on
from adaptrl.engine.seeds import Key, SeedResult, SeedResults, read_result
from adaptrl.runs.files import one_at_a_time
from adaptrl.runs.folder import RunFolder, names_in
from adaptrl.runs.heartbeat import read_heartbeat
from adaptrl.runs.status import Stage, check_seed

MAX_PAUSE = 30  # seconds between two looks at the queue
FILE_DELAY = 65  # seconds; by default, NFS may hide a new file for 60
SHORTAGES = {
    "OUT_OF_MEMORY": "memory (hydra.launcher.mem_gb)",
    "TIMEOUT": "time (hydra.launcher.timeout_min)",
}


class Submission:
    """Computes a command's `missing` seeds on a cluster. Each of its `jobs` is one job there."""

    def __init__(
        self, jobs: Sequence[Job], missing: Sequence[tuple[Job, int]], command: Command
    ) -> None:
        self.jobs, self.command = jobs, command
        self.began = time.time()
        self.pending = {(job.folder.path, seed): job for job, seed in missing}
        self.results: dict[Key, SeedResult] = {}
        stamp = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:4]}"
        self.logs = Path(jobs[0].run.out).expanduser().absolute() / "_logs" / stamp
        self.settings = command.options.resolved(jobs[0].tree, self.logs)["launcher"]
        log_pattern = str(self.settings.get("submitit_folder", self.logs))  # may hold %j, for a job
        self.shown_logs = log_pattern.partition("%")[0].rstrip("/")  # the folder that messages name
        self.deadline = 0.0  # for the tables of the jobs that have ended
        self.sent: list[tuple[Job, Any]] = []  # with submitit's handles
        self.claims: list[slurm.Claim] = []
        self.states: dict[str, str] = {}  # by job id: the last that Slurm gave
        self.ended_at: dict[str, float] = {}  # by job id: when it was first seen to have ended

    def run(self) -> dict[Key, SeedResult]:
        """Submit the seeds that nobody else has, and wait for all."""
        if target := slurm.TARGET.fullmatch(self.settings["_target_"]):
            submitter = slurm.Submitter(self.settings, target[1].lower())
            with one_at_a_time(self.logs.parent):  # from reading the queue to claiming the seeds
                if submitter.is_slurm:
                    self.claims = slurm.live_claims({job.folder for job in self.pending.values()})
                self._submit(submitter, self._unclaimed())
        elif jobs := self._unclaimed():
            self._through_hydra(jobs)
        self._wait()
        for job, handle in self.sent:
            self._collect(job, handle)
        for job in self.jobs:
            self._read(job.folder, job.seeds)
            self._fail(job, f"the job that had it is gone; {how_to_go_on([job])}")
        return self.results

    def _settle(self, folder: RunFolder, results: SeedResults) -> None:
        """Take these results, for the seeds that are still pending."""
        for seed, result in results.items():
            if self.pending.pop((folder.path, seed), None):
                self.results[folder.path, seed] = result

    def _fail(self, job: Job, cause: str) -> None:
        """Fail those of a job's seeds that have no result."""
        self._settle(job.folder, dict.fromkeys(job.seeds, SeedResult(failure=cause)))

    def _read(self, folder: RunFolder, seeds: Sequence[int]) -> None:
        """Take the results that have reached the files of these seeds."""
        for seed in seeds:
            with contextlib.suppress(KeyError, UserError, OSError):  # it is settled, or not there
                job = self.pending[folder.path, seed]
                stored = check_seed(folder, seed, job=job)
                kind = "status" if stored.stage == Stage.FAILED else "episodes"
                is_new = folder.file(kind, seed).stat().st_mtime > self.began
                if stored.stage == Stage.FAILED and is_new:
                    self._settle(folder, {seed: SeedResult(failure=stored.cause)})
                elif stored.stage == Stage.DONE and (is_new or job.run.force is not True):
                    self._settle(folder, {seed: read_result(job, seed)})

    def _running(self) -> set[Key]:
        """The pending seeds that some process is computing."""
        running = set()
        for folder in {job.folder for job in self.pending.values()}:
            for seed in folder.seeds("status"):
                if (folder.path, seed) in self.pending and read_heartbeat(folder, seed).running:
                    running.add((folder.path, seed))
        return running

    def _unclaimed(self) -> list[Job]:
        """Each job with those of its pending seeds that are neither queued nor running."""
        self.claims = [claim for claim in self.claims if claim.keys & self.pending.keys()]
        awaited = self._running()
        for claim in self.claims:
            awaited |= claim.keys & self.pending.keys()
        for key in awaited:
            job = self.pending[key]
            if not job.may_reuse:
                raise UserError(
                    f"an earlier command has seeds of {job.folder.path} queued or running, and "
                    "their data may not be today's.\n"
                    "Add reuse=true to wait for them, or cancel them and add force=true."
                )
        if awaited:
            _say(f"Waiting for {counted(len(awaited), 'seed')} already queued or running.")
        free = self.pending.keys() - awaited
        jobs = []
        for job in self.jobs:
            path = job.folder.path
            if seeds := tuple(seed for seed in job.seeds if (path, seed) in free):
                free -= {(path, seed) for seed in seeds}  # a later job may share the folder
                jobs.append(dataclasses.replace(job, seeds=seeds, known_folder=path.name))
        return jobs

    def _for_node(self, job: Job) -> ClusterJob:
        """A job as a node gets it, which may start in another folder."""
        run = dataclasses.replace(
            job.run,
            out=str(Path(job.run.out).expanduser().absolute()),
            init=str(job.warm_start.path.absolute()) if job.warm_start else None,
            workers=job.run.workers or self.settings.get("cpus_per_task") or 1,
        )
        return ClusterJob(dataclasses.replace(job, run=run), self.settings.get("timeout_min") or 0)

    def _submit(self, submitter: slurm.Submitter, jobs: list[Job]) -> None:
        """Submit the jobs through submitit, and claim their seeds if that is to Slurm."""
        arrays = submitter.arrays(len(jobs))
        for array in arrays:
            part = jobs[array]
            tasks = [self._for_node(job) for job in part]
            earlier = self.sent[-1][1] if self.sent else None
            with signals.deferred():  # a job without its claim would be submitted twice
                try:
                    handles = submitter.submit(tasks, len(arrays), earlier)
                except Exception as error:
                    for job in part:
                        self._fail(job, f"it could not be submitted ({one_line(error)[:300]})")
                    continue
                self.sent += zip(part, handles, strict=True)
                if not submitter.is_slurm:
                    continue
                cluster = submitter.cluster_of(handles[0])
                for job, handle in zip(part, handles, strict=True):
                    claim = slurm.Claim(handle.job_id, job.seeds, job.folder, cluster)
                    claim.write()
                    self.claims.append(claim)
        if self.sent:
            _say(f"Submitted {counted(len(self.sent), 'job')}; logs are in {self.shown_logs}.")

    def _through_hydra(self, jobs: list[Job]) -> None:
        """Run the jobs through any launcher but submitit's. Returns once all have ended."""
        hydra = self.command.catalogue.hydra
        tasks = [self._for_node(job) for job in jobs]
        try:
            results = hydra.launch(self.command.options.words, tasks, self.logs)
        except Exception as error:
            warn(f"the launcher stopped ({one_line(error)[:200]}); logs are in {self.logs}")
        else:
            for job, job_results in zip(jobs, results, strict=True):
                self._take(job, job_results)

    def _wait(self) -> None:
        """Wait until every job has ended, whatever became of the others."""
        handles = {handle.job_id: handle for _, handle in self.sent}
        claims = {claim.job_id: claim for claim in self.claims}
        waiting = {*handles, *claims}
        began = time.monotonic()
        while True:
            states = slurm.queue(claims.values()) if claims and waiting else None
            self.states |= states or {}
            over = [
                job_id
                for job_id in waiting
                if self._is_over(job_id, handles.get(job_id), claims.get(job_id), states)
            ]
            for job_id in over:
                waiting.remove(job_id)
                if job_id in claims:
                    claims[job_id].release()
            if not waiting and not self._running():
                return
            time.sleep(min(0.5 + (time.monotonic() - began) / 20, MAX_PAUSE))

    def _is_over(
        self, job_id: str, handle: Any, claim: slurm.Claim | None, states: dict[str, str] | None
    ) -> bool:
        """Whether a job has ended, and its files have had the time to arrive.

        An earlier command's job has no `handle`, and one outside Slurm has no `claim`. `states`
        is None if Slurm was not asked or did not answer.
        """
        if handle and handle.paths.result_pickle.exists():
            return True
        if states is None:
            state = None
            has_ended = handle is not None and handle.done()
        else:
            state = states.get(job_id)
            has_ended = state in slurm.ENDED
        if not has_ended:
            self.ended_at.pop(job_id, None)
            return False
        if claim is None or state in slurm.KILLED:
            return True
        # It has ended by itself, so what it wrote may be on its way.
        names_in(handle.paths.result_pickle.parent if handle else self.logs)  # NFS looks anew
        waited = time.monotonic() - self.ended_at.setdefault(job_id, time.monotonic())
        self._read(claim.folder, claim.seeds)
        return waited > FILE_DELAY or not claim.keys & self.pending.keys()

    def _collect(self, job: Job, handle: Any) -> None:
        """Take the results of a job that has ended, or say why it has none."""
        try:
            if not handle.paths.result_pickle.exists():
                raise UserError("it was cancelled or killed")
            self._take(job, handle.result())
        except Exception as error:
            reasons = re.findall(r"Error: (\S.*)", str(error)) or [one_line(error)]
            self._read(job.folder, job.seeds)
            cause = f"job {handle.job_id} was lost ({reasons[-1][:200]})"
            state = "TIMEOUT" if "timed-out" in str(error) else self.states.get(handle.job_id)
            if state in SHORTAGES:
                cause = f"{TOO_LARGE}: job {handle.job_id} ran out of {SHORTAGES[state]}"
            self._fail(job, f"{cause}; logs are in {self.shown_logs}; {how_to_go_on([job])}")

    def _take(self, job: Job, results: SeedResults) -> None:
        """Take the results that a job sent back, once this machine sees their tables."""
        finished = {seed for seed, result in results.items() if not result.failure}
        self.deadline = self.deadline or time.monotonic() + FILE_DELAY
        while finished.difference(job.folder.seeds()) and time.monotonic() < self.deadline:
            time.sleep(0.5)
        self._settle(job.folder, results)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
