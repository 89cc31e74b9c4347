"""Computing one seed, with its checkpoints and its note: on a thread, or in a worker."""

import math
import operator
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numba

from adaptrl.config.code import locate_in
from adaptrl.core.errors import TOO_LARGE, UserError
from adaptrl.engine.compiling import Compiler
from adaptrl.engine.folders import Folders
from adaptrl.engine.outcomes import Outcome, Score, score
from adaptrl.engine.parcels import unpack
from adaptrl.engine.progress import Position
from adaptrl.engine.replay import new_trainer
from adaptrl.engine.saving import resume, save_checkpoint, save_result
from adaptrl.engine.trainer import Trainer
from adaptrl.engine.workers import Worker, tell
from adaptrl.runs.arrays import flatten
from adaptrl.runs.job import Job
from adaptrl.runs.notes import HEARTBEAT, write_note

SHOW_EVERY = 0.1  # seconds


@dataclass
class Task:
    """One seed of one run. Several jobs of a sweep may ask for it."""

    job: Job
    seed: int
    is_stored: bool
    outcomes: list[Outcome] = field(default_factory=list)
    trainer: Trainer | None = None  # while it has progress to lose
    position: Position | None = None

    @property
    def note(self) -> Path:
        return self.job.folder.file("status", self.seed)


class Runner:
    def __init__(self, jobs: Sequence[Job], say: Callable[[str], None]) -> None:
        self.say, self.folders, self.compiler = say, Folders(jobs), Compiler(say)
        self.stopping, self.warned = False, -math.inf

    def save_soon(self) -> None:
        self.warned = time.monotonic()

    def compute(
        self, task: Task, call: Callable[..., Any] = operator.call, helper: Worker | None = None
    ) -> Score | None:
        """All that touches the env goes through `call`. Returns None if told to stop."""
        _ = task.job.first_files  # before the seed opens any, so that those kept in memory show
        trainer = call(lambda: new_trainer(task.job, task.seed))
        try:
            return self.train(task, trainer, call, helper)
        finally:
            call(trainer.close)

    def train(
        self, task: Task, trainer: Trainer, call: Callable[..., Any], helper: Worker | None
    ) -> Score | None:
        job = task.job
        resume(trainer, self.say)
        self.compiler.compile(trainer, helper)
        task.trainer = trainer
        self.note_position(task, trainer)
        if self.stopping:
            return None
        self.folders.open(job)
        write_note(task.note)
        saved = noted = shown = time.monotonic()
        while not (finished := call(trainer.advance)):
            stopping, now = self.stopping, time.monotonic()
            if now - shown >= SHOW_EVERY:
                self.note_position(task, trainer)
                shown = now
            if stopping or saved < self.warned or now - saved >= job.run.checkpoint_every:
                save_checkpoint(trainer)
                saved = time.monotonic()
            if stopping:
                break
            if now - noted >= HEARTBEAT:
                write_note(task.note)
                noted = now
        found = None
        if finished:
            loop, beyond = trainer.loop, job.env.share_beyond_bounds(trainer.envs)
            table = flatten(loop.rows) | dict(zip(job.agent.columns, loop.sizes.T, strict=True))
            found = score(job, table, int(trainer.clock.learned), beyond)
            env_changed = call(lambda: job.env.was_changed(trainer.envs[0], task.seed))
            job.check_files()
            save_result(trainer, vars(found), env_changed)
        task.note.unlink(missing_ok=True)
        return found

    def note_position(self, task: Task, trainer: Trainer) -> None:
        task.position = Position(trainer.progress, trainer.recent_steps())


class _Remote(Runner):
    def note_position(self, task: Task, trainer: Trainer) -> None:
        super().note_position(task, trainer)
        tell(task.position)


def in_worker(seed: int, parcel: bytes) -> Score | None:
    task = Task(unpack(parcel), seed, is_stored=False)
    try:
        return _Remote([task.job], tell).compute(task)
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        raise UserError(explain(error, task.job)) from None


def explain(error: BaseException, job: Job) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{TOO_LARGE}: out of memory; {job.agent.memory(job.space)[1] or 'lower workers'}"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot use {job.folder.path} ({error.strerror}); mend that and run again"
    place = locate_in(job.code.values(), error)
    advice = "; to debug it as plain Python, set NUMBA_DISABLE_JIT=1"
    return place if numba.config.DISABLE_JIT else place + advice
