"""The seeds of all jobs, side by side on threads. The compiled loop releases Python's lock."""

import collections
import contextlib
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adaptrl.errors import UserError
from adaptrl.execution import machine, signals
from adaptrl.execution.admission import admit
from adaptrl.execution.outcomes import Outcome, Score, read_score, score_of
from adaptrl.execution.progress import Progress
from adaptrl.execution.saving import resume, save_checkpoint, save_result
from adaptrl.execution.trainer import Trainer
from adaptrl.settings.build import BadJob
from adaptrl.settings.job import Job
from adaptrl.settings.plugins import locate
from adaptrl.store.files import DamagedFileError

GRACE_SECONDS = 20  # for a turn to end and a checkpoint to be written


@dataclass
class Task:
    """One seed of one run. Several jobs of a sweep may ask for it."""

    job: Job
    seed: int
    outcomes: list[Outcome] = field(default_factory=list)
    trainer: Trainer | None = None  # while it has progress to lose


def run_jobs(jobs: Sequence[Job | BadJob], workers: int | None = None) -> list[Outcome]:
    """Finish every seed that can be finished."""
    with Progress() as progress:
        outcomes = []
        tasks: dict[tuple[Path, int], Task] = {}
        for job in jobs:
            outcomes.append(outcome := Outcome(job.title))
            try:
                if isinstance(job, BadJob):
                    raise UserError(job.cause)
                outcome.seeds = len(job.seeds)
                admit(job, progress.say)
            except UserError as error:
                outcome.refusal = str(error)
                continue
            for seed in job.seeds:
                tasks.setdefault((job.folder.path, seed), Task(job, seed)).outcomes.append(outcome)
        if tasks:
            Pool([*tasks.values()], progress).run(workers or machine.cores())
    return outcomes


class Pool:
    def __init__(self, tasks: list[Task], progress: Progress) -> None:
        self.waiting, self.progress = collections.deque(tasks), progress
        self.running: dict[threading.Thread, Task] = {}
        self.stopping = False
        self.lock = threading.Lock()
        self.python_envs = threading.Lock()  # they hold Python's lock anyway, and may share state
        self.opened: set[Path] = set()
        progress.expect(sum(task.job.protocol.episodes for task in tasks))

    def run(self, cores: int) -> None:
        jobs = {id(task.job): task.job for task in self.waiting}.values()
        fitting = int(machine.memory() // max(map(machine.memory_per_seed, jobs)))
        count = min(max(job.run.workers or cores for job in jobs), fitting, len(self.waiting))
        # Daemons, because a compilation cannot be interrupted and has nothing to save.
        threads = [threading.Thread(target=self.work, daemon=True) for _ in range(count)]
        with signals.deferred() as received:
            for thread in threads:
                thread.start()
            while not received and (alive := [thread for thread in threads if thread.is_alive()]):
                alive[0].join(0.1)
                self.progress.show([t for task in [*self.running.values()] if (t := task.trainer)])
            self.stopping = True
            deadline = time.monotonic() + GRACE_SECONDS
            for thread, task in [*self.running.items()]:
                if task.trainer:
                    thread.join(max(deadline - time.monotonic(), 0))

    def work(self) -> None:
        while not self.stopping:
            try:
                task = self.running[threading.current_thread()] = self.waiting.popleft()
            except IndexError:
                return
            try:
                self.settle(task)
            except (Exception, SystemExit) as error:
                for outcome in task.outcomes:
                    outcome.failures[task.seed] = _explain(error, task.job)
            finally:
                self.progress.done(task.job.protocol.episodes, played=task.trainer is not None)
                task.trainer = None

    def settle(self, task: Task) -> None:
        score = self.reuse(task)
        reused = score is not None
        if score is None:
            with self.python_envs if task.job.env.in_python else contextlib.nullcontext():
                score = None if self.stopping else self.compute(task)
            if score is None:
                return
        self.open_folder(task.job, only_if_unreadable=True)
        with self.lock:
            for outcome in task.outcomes:
                outcome.scores[task.seed] = score
                outcome.reused += reused

    def reuse(self, task: Task) -> Score | None:
        if task.job.run.force or not task.job.folder.episodes_file(task.seed).exists():
            return None
        try:
            return read_score(task.job, task.seed)
        except DamagedFileError as error:
            self.progress.say(f"{error}; computing seed {task.seed} again")
            return None

    def compute(self, task: Task) -> Score | None:
        """Returns None if told to stop."""
        job, trainer = task.job, Trainer(task.job, task.seed)
        resume(trainer, self.progress.say)
        names = job.names
        trainer.compile(
            lambda: self.progress.say(
                f"Compiling {names['agent']} for {names['env']} (only the first time)..."
            )
        )
        task.trainer = trainer
        if self.stopping:
            return None
        self.open_folder(job)
        saved = time.monotonic()
        while not trainer.advance():
            stopping = self.stopping
            if stopping or time.monotonic() - saved >= job.run.checkpoint_every:
                save_checkpoint(trainer)
                saved = time.monotonic()
            if stopping:
                return None
        save_result(trainer)
        return score_of(trainer)

    def open_folder(self, job: Job, only_if_unreadable: bool = False) -> None:
        """Write config.yaml, once, and not before there is something to put beside it."""
        with self.lock:
            if job.folder.path in self.opened:
                return
            if only_if_unreadable:
                with contextlib.suppress(UserError):
                    if job.folder.config:
                        return
            job.folder.write(job.config(), job.sources)
            job.folder.episodes_file(0).parent.mkdir(exist_ok=True)
            self.opened.add(job.folder.path)


def _explain(error: BaseException, job: Job) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"out of memory; {job.agent.memory(job.space)[1] or 'lower workers'}"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot use {job.folder.path} ({error.strerror}); mend that and run again"
    own = [code.name for code in job.code.values() if code.source]
    return f"{locate(error, own)}; to debug it as plain Python, set NUMBA_DISABLE_JIT=1"
