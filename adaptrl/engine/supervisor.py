"""What happens between a seed's turns: heartbeats, progress, checkpoints, and stopping."""

import contextlib
import time
from collections.abc import Callable

from adaptrl.config.job import Job
from adaptrl.core.errors import CannotResumeError
from adaptrl.core.signals import Signals
from adaptrl.engine.base_trainer import BaseTrainer
from adaptrl.engine.checkpoints import save_checkpoint
from adaptrl.engine.events import Events
from adaptrl.engine.progress import News, Position
from adaptrl.engine.trainer import Trainer
from adaptrl.runs import heartbeat

SHOW_EVERY = 0.1  # seconds
NOT_RESUMABLE = "cannot be resumed or lengthened"


class Supervisor:
    """Shows the progress of one running seed, saves its checkpoints, and stops it on a signal."""

    def __init__(
        self, trainer: BaseTrainer, tell: Callable[[News], None], signals: Signals, events: Events
    ) -> None:
        self.trainer, self.tell, self.signals, self.events = trainer, tell, signals, events
        self.can_resume = not trainer.job.why_not_resumable
        self.began = self.last_saved = self.last_shown = time.monotonic()
        self._beat(self.began)

    def between_turns(self) -> bool:
        """Do what is due. Returns whether the seed is to go on."""
        trainer = self.trainer
        now = time.monotonic()
        must_stop = bool(self.signals.received)
        if self.can_resume and isinstance(trainer, Trainer):
            is_due = now - self.last_saved >= trainer.job.run.checkpoint_every
            was_warned = self.last_saved < self.signals.warned
            trainer.seeks_pause = must_stop or is_due or was_warned
            if trainer.seeks_pause and trainer.is_at_pause:
                self._save_checkpoint(trainer)
            if trainer.seeks_pause:  # it plays on until it can be saved
                must_stop = False
        if must_stop:
            return False
        if now - self.last_shown >= SHOW_EVERY:
            self.tell(Position(*trainer.position()))
            self.last_shown = now
        if now >= self.next_beat:
            self._beat(now)
        return True

    def _save_checkpoint(self, trainer: Trainer) -> None:
        try:
            save_checkpoint(trainer)
        except CannotResumeError as error:
            self.tell(flaw_warning(trainer.job, str(error), NOT_RESUMABLE))
            self.can_resume = False
        self.last_saved = time.monotonic()
        trainer.seeks_pause = False

    def _beat(self, now: float) -> None:
        """Write the heartbeat and TensorBoard's new points, and set the time for the next."""
        trainer = self.trainer
        _, recent = trainer.position()
        with contextlib.suppress(OSError):
            heartbeat.write_heartbeat(trainer.job.folder, trainer.seed, recent=recent)
        self.events.add(trainer.columns(trainer.loop), trainer.clock.episode)
        # Often at first, so that a short seed has a score to show too.
        self.next_beat = now + min(max(now - self.began, SHOW_EVERY), heartbeat.INTERVAL)


def flaw_warning(job: Job, flaw: str, loss: str) -> str:
    """The warning that a seed was not saved whole: `flaw` says why, and `loss` what that costs."""
    return f"warning: a seed of {job.names['agent']} {loss}, as {flaw}"
