"""The seeds of all jobs, side by side on threads. The compiled loop releases Python's lock.

An env that is written in Python holds that lock, so each thread hands its seeds to a process.
"""

import collections
import contextlib
import functools
import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from pathlib import Path

from adaptrl.core.errors import DIVERGENCE
from adaptrl.core.rng import globals_kept
from adaptrl.core.text import printable
from adaptrl.engine import machine, signals
from adaptrl.engine.admission import Work, admit, reuses
from adaptrl.engine.compiling import kind_of
from adaptrl.engine.main_thread import MainThread
from adaptrl.engine.outcomes import Outcome, Score, read_score
from adaptrl.engine.parcels import CannotTravelError, pack
from adaptrl.engine.progress import Position, Progress
from adaptrl.engine.runner import Runner, Task, explain, in_worker
from adaptrl.engine.saving import made_from
from adaptrl.engine.workers import Worker
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.job import Job
from adaptrl.runs.notes import write_note
from adaptrl.runs.plan import BadJob

GRACE_SECONDS = 20  # for a turn to end and a checkpoint to be written


def run_jobs(
    jobs: Sequence[Job | BadJob], cores: int | None = None, bar: Progress | None = None
) -> list[Outcome]:
    """Finish every seed that can be finished. Several calls may share a `bar`."""
    outcomes, tasks = [], dict[tuple[Path, int], Task]()
    with contextlib.nullcontext(bar) if bar else Progress() as progress:
        for work in admit(jobs):
            outcomes.append(Outcome.before(work))
            if isinstance(work, Work):
                for warning in work.warnings:
                    progress.say(f"warning: {printable(warning)}")
                stored = set(work.reuse)
                for seed in work.job.seeds:
                    key, task = (work.job.folder.path, seed), Task(work.job, seed, seed in stored)
                    tasks.setdefault(key, task).outcomes.append(outcomes[-1])
        if tasks:
            Pool([*tasks.values()], progress).run(cores)
    return outcomes


class Pool:
    def __init__(self, tasks: list[Task], progress: Progress) -> None:
        # One seed of each kind goes first, so that they compile side by side.
        firsts = {kind_of(task.job): task for task in reversed(tasks) if not task.is_stored}
        leading = {*map(id, firsts.values())}
        self.waiting = collections.deque(sorted(tasks, key=lambda task: id(task) not in leading))
        self.progress = progress
        self.workers: dict[threading.Thread, Worker] = {}
        self.python_seeds = sum(task.job.env.in_python and not task.is_stored for task in tasks)
        self.homebound: set[Path] = set()  # the runs whose envs no worker can have
        self.jobs = [*{id(task.job): task.job for task in tasks}.values()]
        self.runner = Runner(self.jobs, progress.say)
        self.running: dict[threading.Thread, Task] = {}
        self.main, self.at_work = MainThread(), 0
        self.lock = threading.Lock()
        self.python_envs = threading.Lock()  # they hold Python's lock anyway, and may share state
        progress.expect([task.job.protocol for task in tasks])

    def run(self, cores: int | None) -> None:
        count = min(machine.workers(self.jobs, cores), len(self.waiting))
        # Daemons, because a compilation cannot be interrupted and has nothing to save.
        threads = [threading.Thread(target=self.work, daemon=True) for _ in range(count)]
        share = max((cores or machine.cores()) // count, 1)
        self.workers = {
            thread: Worker(lambda: self.runner.stopping, share) for thread in threads if count > 1
        }
        self.runner.folders.update()
        self.at_work = count
        with (
            signals.deferred(self.main.interrupt, self.runner.save_soon) as received,
            globals_kept(),
        ):
            for thread in threads:
                thread.start()
            while not received and self.at_work:
                self.main.serve(0.1)
                self.progress.show([p for task in [*self.running.values()] if (p := task.position)])
            self.runner.stopping = True
            self.main.close()
            for worker in self.workers.values():
                worker.close()
            deadline = time.monotonic() + GRACE_SECONDS
            for thread, task in [*self.running.items()]:
                if task.trainer:
                    thread.join(max(deadline - time.monotonic(), 0))
            self.runner.folders.update()  # another command may have written at the same moment

    def work(self) -> None:
        try:
            self.take_tasks()
        finally:
            with self.lock:
                self.at_work -= 1
            self.main.wake()

    def take_tasks(self) -> None:
        while not self.runner.stopping:
            try:
                task = self.running[threading.current_thread()] = self.waiting.popleft()
            except IndexError:
                return
            try:
                self.settle(task)
            except CancelledError:
                task.note.unlink(missing_ok=True)
            except (Exception, SystemExit) as error:
                cause = explain(error, task.job)
                header = made_from(task.job, task.seed) if cause.startswith(DIVERGENCE) else None
                write_note(task.note, cause, header)
                for outcome in task.outcomes:
                    outcome.failures[task.seed] = cause
            finally:
                self.progress.done(task.job.protocol.length, played=task.position is not None)
                task.trainer = task.position = None

    def settle(self, task: Task) -> None:
        found = reused = self.reuse(task)
        worker = self.workers.get(threading.current_thread())
        if not found and worker and task.job.env.in_python and self.python_seeds > 1:
            found = self.hand_over(task, worker)
        if not found and task.job.env.in_python:
            with self.python_envs:  # it may need the main thread, as for a signal or a window
                found = None if self.runner.stopping else self.runner.compute(task, self.main.call)
        elif not found and not self.runner.stopping:
            found = self.runner.compute(task, helper=worker)
        if found:
            with self.lock:
                for outcome in task.outcomes:
                    outcome.scores[task.seed] = found
                    outcome.reused += bool(reused)

    def reuse(self, task: Task) -> Score | None:
        job, seed = task.job, task.seed
        if not task.is_stored:  # unless another command has finished it since
            status = job.status(seed)
            if status.cause or not reuses(job, seed, status):
                return None
        try:
            return read_score(job, seed)
        except DamagedFileError as error:
            self.progress.say(f"warning: {error}; seed {seed} is computed again")
            return None

    def hand_over(self, task: Task, worker: Worker) -> Score | None:
        """Returns None if the seed must run here."""

        def hear(news: str | Position) -> None:
            if isinstance(news, str):
                self.progress.say(news)
            else:
                task.position = news

        job = task.job
        try:
            if job.folder.path not in self.homebound:
                with self.python_envs:  # packing plays the env
                    parcel = self.main.call(lambda: pack(job))
                return worker.call(functools.partial(in_worker, task.seed), parcel, hear)
        except CannotTravelError as error:
            self.homebound.add(job.folder.path)
            self.progress.say(
                f"warning: the seeds of {job.env.aliases()[0]} take turns, as a worker process "
                f"cannot have that env ({printable(str(error))})"
            )
        return None
