"""Handing jobs to a launcher, such as submitit's for Slurm, and waiting for them."""

import contextlib
import dataclasses
import re
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.hydra_adapter import Tree, resolved
from adaptrl.config.hydra_options import HydraOptions
from adaptrl.core.errors import TOO_LARGE, UserError, one_line
from adaptrl.core.schema import GROUPS, values
from adaptrl.core.text import counted, warn
from adaptrl.engine import signals, slurm
from adaptrl.engine.admission import Work, admit, reuses
from adaptrl.engine.cluster_job import Parcel
from adaptrl.engine.folders import Folders
from adaptrl.engine.outcomes import Outcome, Score, how_to_go_on, read_score
from adaptrl.runs.files import one_at_a_time
from adaptrl.runs.folder import names_in
from adaptrl.runs.job import Job
from adaptrl.runs.plan import BadJob
from adaptrl.runs.status import Stage

MAX_PAUSE = 30  # seconds between two looks at the queue
FILE_DELAY = 65  # seconds; by default, NFS may hide a new file for 60
SHORTAGES = {
    "OUT_OF_MEMORY": "memory (hydra.launcher.mem_gb)",
    "TIMEOUT": "time (hydra.launcher.timeout_min)",
}

Key = tuple[Path, int]  # a run folder and a seed


def tree_of(job: Job) -> Tree:
    return {group: job.config[group] for group in GROUPS} | values(job.run)


def settled(options: HydraOptions, job: Job, logs: Path) -> Tree:
    """Hydra's settings with their interpolations resolved, by those of a command's first job."""
    own = {"launcher": options.launcher, "job": options.job, "sweep": {"dir": str(logs)}}
    return dict(resolved(own, tree_of(job), "hydra"))


def launch(
    jobs: Sequence[Job | BadJob], options: HydraOptions, catalogue: Catalogue
) -> list[Outcome]:
    """Submit the seeds that are neither finished nor under way, and wait for all."""
    works = admit(jobs, here=False)
    outcomes = list(map(Outcome.before, works))
    if not (admitted := [work for work in works if isinstance(work, Work)]):
        return outcomes
    for warning in (warning for work in admitted for warning in work.warnings):
        warn(warning)
    sweep = Sweep([work.job for work in admitted], options, catalogue)
    reused = set(sweep.results)
    sweep.carry_out()
    for work, outcome in zip(works, outcomes, strict=True):
        if isinstance(work, BadJob):
            continue
        for seed in work.job.seeds:
            key = work.job.folder.path, seed
            outcome.reused += key in reused
            if isinstance(result := sweep.results[key], Score):
                outcome.scores[seed] = result
            else:
                outcome.failures[seed] = result
    return outcomes


class Sweep:
    def __init__(self, jobs: list[Job], options: HydraOptions, catalogue: Catalogue) -> None:
        self.jobs, self.options, self.catalogue = jobs, options, catalogue
        stamp = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:4]}"
        self.logs = Path(jobs[0].run.out).expanduser().absolute() / "_logs" / stamp
        self.settings = settled(options, jobs[0], self.logs)["launcher"]
        self.began = time.time()
        self.results: dict[Key, Score | str] = {}  # or why there is none
        self.sent: list[tuple[Job, Any]] = []  # with submitit's handles
        self.claims: list[slurm.Claim] = []
        self.states: dict[str, str] = {}  # the last that Slurm gave for each job
        for job in jobs:
            self._read(job)

    def carry_out(self) -> None:
        target = slurm.TARGET.fullmatch(self.settings["_target_"])
        submitter = slurm.Submitter(self.settings, target[1].lower()) if target else None
        # Here, since jobs that start together would race to add their seeds to config.yaml.
        Folders(self.jobs).update(create=True)
        if not any(map(self._open, self.jobs)):
            return
        if submitter:
            with one_at_a_time(self.logs.parent):  # from reading the queue to noting the jobs
                if submitter.is_slurm:
                    folders = {job.folder.path: job.folder for job in self.jobs}
                    self.claims = slurm.live_claims(folders.values())
                self._submit(submitter, self._unclaimed())
        else:
            self._through_hydra(self._unclaimed())
        self._wait()
        for job, handle in self.sent:
            self._collect(job, handle)
        self._await_tables()
        for job in self.jobs:
            self._read(job)
            self._fail(job, f"the job that had it is gone; {how_to_go_on([job])}")

    def _open(self, job: Job) -> list[int]:
        return [seed for seed in job.seeds if (job.folder.path, seed) not in self.results]

    def _read(self, job: Job) -> None:
        """Take from the files what would be reused, or has been computed since we began."""
        for seed in self._open(job):
            with contextlib.suppress(UserError, OSError):
                status, key = job.status(seed), (job.folder.path, seed)
                kind = "status" if status.stage == Stage.FAILED else "episodes"
                is_new = job.folder.file(kind, seed).stat().st_mtime > self.began
                if status.stage == Stage.FAILED and is_new:
                    self.results[key] = status.cause
                elif reuses(job, seed, status) or (is_new and status.stage == Stage.DONE):
                    self.results[key] = read_score(job, seed)

    def _fail(self, job: Job, cause: str) -> None:
        self.results |= {(job.folder.path, seed): cause for seed in self._open(job)}

    def _unclaimed(self) -> list[Job]:
        """Each job with those of its seeds that nobody has."""
        taken = {(claim.folder.path, seed) for claim in self.claims for seed in claim.seeds}
        found, awaited, ours = [], set[Key](), set[Key]()
        for job in self.jobs:
            keys = {(job.folder.path, seed) for seed in self._open(job)} - ours
            awaited |= {key for key in keys if key in taken or job.status(key[1]).running}
            if free := keys - awaited:
                seeds = tuple(sorted(seed for _, seed in free))
                found.append(job if seeds == job.seeds else dataclasses.replace(job, seeds=seeds))
                ours |= free
        self.claims = [c for c in self.claims if awaited & {(c.folder.path, n) for n in c.seeds}]
        if awaited:
            _say(f"Waiting for {counted(len(awaited), 'seed')} already queued or running.")
        return found

    def _parcel(self, job: Job) -> Parcel:
        tree = tree_of(job) | {"out": str(Path(job.run.out).expanduser().absolute())}
        tree["init"] = job.origin and str(job.origin.folder.path.absolute())
        rest = {key: getattr(job, key) for key in ("changed", "seeds", "edited")}
        cores = self.settings.get("cpus_per_task") or 1
        minutes = self.settings.get("timeout_min") or 0
        return Parcel(tree, dict(job.code), rest, cores, self.catalogue.module_folders, minutes)

    def _submit(self, submitter: slurm.Submitter, jobs: list[Job]) -> None:
        arrays = submitter.arrays(len(jobs))
        for part in (jobs[array] for array in arrays):
            parcels, earlier = [*map(self._parcel, part)], self.sent[-1][1] if self.sent else None
            with signals.deferred():  # a job without its claim would be submitted twice
                try:
                    handles = submitter.submit(parcels, len(arrays), earlier)
                except Exception as error:
                    for job in part:
                        self._fail(job, f"it could not be submitted ({one_line(error)[:300]})")
                    continue
                self.sent += zip(part, handles, strict=True)
                for job, handle in zip(part, handles, strict=True) if submitter.is_slurm else ():
                    claim = slurm.new_claim(handle.job_id, job.seeds, job.folder, submitter.cluster)
                    claim.write()
                    self.claims.append(claim)
        if self.sent:
            _say(f"Submitted {counted(len(self.sent), 'job')}; logs are in {self._place}.")

    @property
    def _place(self) -> str:
        return str(self.settings.get("submitit_folder", self.logs)).partition("%")[0].rstrip("/")

    def _through_hydra(self, jobs: list[Job]) -> None:
        parcels, hydra = [*map(self._parcel, jobs)], self.catalogue.hydra
        try:
            outcomes = hydra.launch(self.options.words, parcels, self.logs) if jobs else []
        except Exception as error:
            warn(f"the launcher stopped ({one_line(error)[:200]}); logs are in {self.logs}")
        else:
            for job, outcome in zip(jobs, outcomes, strict=True):
                self._take(job, outcome)

    def _wait(self) -> None:
        """Until every job has ended, whatever became of the others."""
        handles = {handle.job_id: handle for _, handle in self.sent}
        claims = {claim.job_id: claim for claim in self.claims}
        waiting, began, ended = {*handles, *claims}, time.monotonic(), dict[str, float]()

        def is_over(job_id: str, states: dict[str, str] | None) -> bool:
            if (handle := handles.get(job_id)) and handle.paths.result_pickle.exists():
                return True
            state = (states or {}).get(job_id)
            has_ended = handle and handle.done() if states is None else state in slurm.ENDED
            if not has_ended:
                ended.pop(job_id, None)
                return False
            if job_id not in claims or state in slurm.KILLED:
                return True
            # It has ended by itself, so what it wrote may be on its way.
            names_in(handle.paths.result_pickle.parent if handle else self.logs)  # NFS looks anew
            waited = time.monotonic() - ended.setdefault(job_id, time.monotonic())
            return waited > FILE_DELAY or self._has_results(claims[job_id])

        while True:
            states = slurm.queue(claims.values()) if claims and waiting else None
            self.states |= states or {}
            for job_id in [job_id for job_id in waiting if is_over(job_id, states)]:
                waiting.remove(job_id)
                if job_id in claims:
                    claims[job_id].release()
            if not waiting and not self._runs_elsewhere():
                return
            time.sleep(min(0.5 + (time.monotonic() - began) / 20, MAX_PAUSE))

    def _has_results(self, claim: slurm.Claim) -> bool:
        jobs = [job for job in self.jobs if job.folder.path == claim.folder.path]
        for job in jobs:
            self._read(job)
        return not any(set(self._open(job)).intersection(claim.seeds) for job in jobs)

    def _await_tables(self) -> None:
        """Until this machine sees the table of each seed that a job has reported as finished."""
        deadline = time.monotonic() + FILE_DELAY
        for job in self.jobs:
            own = {
                n for n in job.seeds if isinstance(self.results.get((job.folder.path, n)), Score)
            }
            while own.difference(job.folder.seeds()) and time.monotonic() < deadline:
                time.sleep(0.5)

    def _runs_elsewhere(self) -> bool:
        folders = {job.folder.path: job for job in self.jobs}
        asked = {(job.folder.path, seed) for job in self.jobs for seed in self._open(job)}
        begun = ((path, n) for path, job in folders.items() for n in job.folder.seeds("status"))
        return any(key in asked and folders[key[0]].status(key[1]).running for key in begun)

    def _collect(self, job: Job, handle: Any) -> None:
        try:
            if not handle.paths.result_pickle.exists():
                raise UserError("it was cancelled or killed")
            self._take(job, handle.result())
        except Exception as error:
            reasons = re.findall(r"Error: (\S.*)", str(error)) or [one_line(error)]
            self._read(job)
            cause = f"job {handle.job_id} was lost ({reasons[-1][:200]})"
            state = "TIMEOUT" if "timed-out" in str(error) else self.states.get(handle.job_id)
            if state in SHORTAGES:
                cause = f"{TOO_LARGE}: job {handle.job_id} ran out of {SHORTAGES[state]}"
            self._fail(job, f"{cause}; logs are in {self._place}; {how_to_go_on([job])}")

    def _take(self, job: Job, outcome: Outcome) -> None:
        found: dict[int, Score | str] = {**outcome.failures, **outcome.scores}
        self.results |= {(job.folder.path, seed): result for seed, result in found.items()}
        self._read(job)  # the seeds that it finished before it was queued again
        self._fail(job, outcome.refusal or f"stopped; {how_to_go_on([job])}")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
