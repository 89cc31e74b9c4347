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
    """Watches over one running seed."""

    def __init__(
        self, trainer: BaseTrainer, tell: Callable[[News], None], signals: Signals, events: Events
    ) -> None:
        self.trainer, self.tell, self.signals, self.events = trainer, tell, signals, events
        self.can_resume = not trainer.job.why_not_resumable
        self.began = self.saved = self.shown = time.monotonic()
        self._beat(self.began)

    def between_turns(self) -> bool:
        """Do what is due. Returns whether the seed is to go on."""
        trainer, now, is_stopped = self.trainer, time.monotonic(), bool(self.signals.received)
        if self.can_resume and isinstance(trainer, Trainer):
            is_late = now - self.saved >= trainer.job.run.checkpoint_every
            trainer.seeks_pause = is_stopped or is_late or self.saved < self.signals.warned
            if trainer.seeks_pause and trainer.is_at_pause:
                self._save_checkpoint(trainer)
            is_stopped &= not trainer.seeks_pause
        if is_stopped:
            return False
        if now - self.shown >= SHOW_EVERY:
            self.tell(Position(*trainer.position()))
            self.shown = now
        if now >= self.next_beat:
            self._beat(now)
        return True

    def _save_checkpoint(self, trainer: Trainer) -> None:
        try:
            save_checkpoint(trainer)
        except CannotResumeError as error:
            self.tell(flaw_warning(trainer.job, str(error), NOT_RESUMABLE))
            self.can_resume = False
        self.saved, trainer.seeks_pause = time.monotonic(), False

    def _beat(self, now: float) -> None:
        trainer = self.trainer
        with contextlib.suppress(OSError):
            heartbeat.write_heartbeat(
                trainer.job.folder, trainer.seed, recent=trainer.position()[1]
            )
        self.events.add(trainer.columns(trainer.loop), trainer.clock.episode)
        # Often at first, so that a short seed has a score to show too.
        self.next_beat = now + min(max(now - self.began, SHOW_EVERY), heartbeat.INTERVAL)


def flaw_warning(job: Job, flaw: str, loss: str) -> str:
    return f"warning: a seed of {job.names['agent']} {loss}, as {flaw}"
