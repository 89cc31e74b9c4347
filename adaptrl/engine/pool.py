"""The pool: the seeds of all jobs, side by side on threads.

The compiled loop releases Python's lock. A thread hands its seed to a new process if that runs a
user's code or an algorithm, or if a Gymnasium env would hold the lock against other seeds.
"""

import collections
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Sequence

from adaptrl.config.job import Job
from adaptrl.core import signals
from adaptrl.core.errors import UserError
from adaptrl.engine import resources
from adaptrl.engine.progress import News, Position, Progress
from adaptrl.engine.seeds import Key, SeedResult, compute, end_heartbeat, fail, read_result
from adaptrl.runs.status import Stage, check_seed
from adaptrl.user import processes

PATIENCE = 10  # seconds after a signal, for a seed's process to end its episode and save
GRACE_SECONDS = 20  # after a signal, for a seed on a thread to end its turn and save


class Pool:
    """Computes some seeds on this machine. Each is given as a job and a number."""

    def __init__(self, seeds: Sequence[tuple[Job, int]], progress: Progress) -> None:
        self.waiting = collections.deque(seeds)
        self.progress = progress
        self.results: dict[Key, SeedResult] = {}
        self.learning: set[threading.Thread] = set()  # a stop waits for these; their seeds began
        self.workers = min(resources.workers({job for job, _ in seeds}), len(seeds))
        seeds_in_python = sum(job.env.in_python for job, _ in seeds)
        if seeds_in_python and not processes.CAN_FORK:
            self.workers = 1
        self.envs_would_take_turns = min(self.workers, seeds_in_python) > 1  # at Python's lock
        self.stops = 0  # the signals that this process has had itself

    def run(self) -> dict[Key, SeedResult]:
        """Wait until all seeds have ended. On a signal, they save checkpoints and this raises."""
        self.progress.expect(job.protocol for job, _ in self.waiting)
        with processes.sharing_servers(), signals.deferred(self._count_stop) as self.signals:
            # Daemons, because a compilation cannot be interrupted and has nothing to save.
            threads = [
                threading.Thread(target=self._work, daemon=True) for _ in range(self.workers)
            ]
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive() and not self.signals.received:
                    thread.join(0.1)
            deadline = time.monotonic() + GRACE_SECONDS
            for thread in list(self.learning):
                thread.join(max(deadline - time.monotonic(), 0))
        return self.results

    def _count_stop(self, _: int) -> None:
        self.stops += 1

    def _work(self) -> None:
        """One thread's life: it takes seeds until none is left."""
        while not self.signals.received:
            try:
                job, seed = self.waiting.popleft()
            except IndexError:
                return
            try:
                result = self._result(job, seed)
            except BaseException as error:
                result = None if self.signals.received else fail(job, seed, error)
            self.learning.discard(threading.current_thread())
            if result:
                self.results[job.folder.path, seed] = result
                self.progress.hear(job, seed, Position(job.protocol.length, None))

    def _result(self, job: Job, seed: int) -> SeedResult | None:
        """Compute one seed, on this thread or in a process. None if a signal has stopped it."""

        def tell(news: News) -> None:
            if isinstance(news, Position):
                self.learning.add(threading.current_thread())
            self.progress.hear(job, seed, news)

        # Another command may have finished the seed by now.
        if job.may_reuse and job.run.force is not True:
            with contextlib.suppress(UserError, OSError):
                is_there = job.folder.file("episodes", seed).exists()
                if is_there and check_seed(job.folder, seed, job=job).stage == Stage.DONE:
                    return read_result(job, seed)
        if job.needs_own_process or (job.env.in_python and self.envs_would_take_turns):
            return self._in_own_process(job, seed, tell)
        return compute(job, seed, tell, self.signals)

    def _in_own_process(
        self, job: Job, seed: int, tell: Callable[[News], None]
    ) -> SeedResult | None:
        """Compute a seed in a new process. A signal gives it a while to save; a second ends it."""
        deadline = None
        with processes.start_in_new_process(_compute_here, job.for_seed(seed), seed) as process:
            for news in process.news():
                if isinstance(news, signals.Interrupted):
                    self.signals.received.append(news.args[0])
                elif news is not None:
                    tell(news)
                if not self.signals.received:
                    continue
                if threading.current_thread() not in self.learning:
                    return None
                if deadline is None:
                    deadline = time.monotonic() + PATIENCE
                    process.send_signal(signal.SIGINT)
                if self.stops > 1 or time.monotonic() > deadline:
                    end_heartbeat(job, seed, is_interrupted=True, tell=tell)
                    return None
        result: SeedResult | None = process.result
        return result


def _compute_here(tell: Callable[[object], None], job: Job, seed: int) -> SeedResult | None:
    """Compute a seed within its own process. A signal to that process stops the whole command."""
    with signals.deferred(lambda number: tell(signals.Interrupted(number))) as collected:
        return compute(job.with_modules_installed(), seed, tell, collected)
