"""The pool: the seeds of all jobs, side by side on threads.

The compiled loop releases Python's lock. An env or an agent that is written in Python holds that
lock, so a thread hands such a seed to its worker process. Without one, the seed runs on the main
thread, as it may need that for a signal, a window or a debugger.
"""

import collections
import contextlib
import functools
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from typing import Any

from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.core.global_rngs import globals_kept
from adaptrl.core.text import printable
from adaptrl.engine import planning, signals
from adaptrl.engine.progress import News, Position, Progress
from adaptrl.engine.seeds import Key, SeedResult, compute, fail, read_result
from adaptrl.engine.workers import CannotTravelError, Worker, pickled, wait_for
from adaptrl.runs.status import Stage, check_seed

GRACE_SECONDS = 20  # after a signal, for a turn to end and a checkpoint to be written


class Pool:
    """Computes some seeds, each given as a job and a number."""

    def __init__(self, seeds: Sequence[tuple[Job, int]], progress: Progress) -> None:
        self.waiting, self.progress = collections.deque(seeds), progress
        self.results: dict[Key, SeedResult] = {}
        self.pickles: dict[Job, bytes | None] = {}  # None: no worker can have that job's env
        self.learning: set[threading.Thread] = set()  # a stop waits for these; their seeds began
        # A call for the main thread and its future, or None when a thread has ended.
        self.calls = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]()

    def run(self) -> dict[Key, SeedResult]:
        """Wait until all seeds have ended. On a signal, they save checkpoints and this raises."""
        self.progress.expect(job.protocol for job, _ in self.waiting)
        count = min(planning.workers({job for job, _ in self.waiting}), len(self.waiting))
        needs_workers = min(count, sum(job.in_python for job, _ in self.waiting)) > 1
        with signals.deferred() as self.signals, globals_kept():
            is_plain = any(job.has_plain_agent for job, _ in self.waiting)
            cores = 1 if is_plain else max(planning.cores() // count, 1)
            workers = [Worker(self.signals, cores) if needs_workers else None for _ in range(count)]
            for worker in workers:
                # Daemons, because a compilation cannot be interrupted and has nothing to save.
                threading.Thread(target=self._work, args=[worker], daemon=True).start()
            while count and not self.signals.received:
                with contextlib.suppress(queue.Empty):
                    if call := self.calls.get(timeout=0.1):
                        self._serve(*call)
                    else:
                        count -= 1
            deadline = time.monotonic() + GRACE_SECONDS
            for thread in [*self.learning]:
                thread.join(max(deadline - time.monotonic(), 0))
            for worker in filter(None, workers):
                worker.close()
        return self.results

    def _work(self, worker: Worker | None) -> None:
        """One thread's life: it takes seeds until none is left."""
        try:
            while not self.signals.received:
                job, seed = self.waiting.popleft()
                try:
                    result = self._result(job, seed, worker)
                except CancelledError:
                    if threading.current_thread() in self.learning:
                        job.folder.file("status", seed).unlink(missing_ok=True)
                    result = None
                except BaseException as error:
                    result = fail(job, seed, error)
                self.learning.discard(threading.current_thread())
                if result:
                    self.results[job.folder.path, seed] = result
                    self.progress.hear(job, seed, Position(job.protocol.length, None))
        except IndexError:
            pass  # the queue is empty
        finally:
            self.calls.put(None)

    def _result(self, job: Job, seed: int, worker: Worker | None) -> SeedResult | None:
        thread = threading.current_thread()

        def tell(news: News) -> None:
            if isinstance(news, Position):
                self.learning.add(thread)
            self.progress.hear(job, seed, news)

        # Another command may have finished the seed by now.
        if job.run.force is not True and job.folder.file("episodes", seed).exists():
            with contextlib.suppress(UserError, OSError):
                if check_seed(job.folder, seed, job=job).stage == Stage.DONE:
                    return read_result(job, seed)
        if not job.in_python:
            return compute(job, seed, tell, self.signals)
        try:
            if worker and job not in self.pickles:  # pickling plays the env
                self.pickles[job] = self._on_main_thread(functools.partial(pickled, job))
            if worker and (sent := self.pickles[job]):
                return worker.compute(sent, seed, tell)
        except CannotTravelError as error:
            self.pickles[job] = None
            tell(
                f"warning: the seeds of {(*job.env.aliases(), job.title)[0]} take turns, "
                f"as a worker process cannot have that env ({printable(str(error))})"
            )
        result: SeedResult | None = self._on_main_thread(
            functools.partial(compute, job, seed, tell, self.signals)
        )
        return result

    def _on_main_thread(self, function: Callable[[], Any]) -> Any:
        self.calls.put((function, future := Future[Any]()))
        return wait_for(future, self.signals)

    def _serve(self, function: Callable[[], Any], future: Future[Any]) -> None:
        """Carry out a call on the main thread. A signal ends it."""
        with contextlib.suppress(KeyboardInterrupt), self.signals.interrupting():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)
