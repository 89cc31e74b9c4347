"""A worker process, for what holds Python's lock: compiling, and envs that are written in Python.

Each has an executor of its own, since a crash fails all that an executor has.
"""

import contextlib
import gc
import multiprocessing
import multiprocessing.resource_tracker
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, wait
from typing import Any, TypeVar

import loky

from adaptrl.core.errors import UserError
from adaptrl.engine import signals

T = TypeVar("T")

THREAD_LIMITS = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS",
)  # fmt: skip

_to_parent: Any = None
_sending = threading.Lock()


class Worker:
    """Its process starts with the first call, and again after a crash."""

    def __init__(self, is_stopping: Callable[[], bool], cores: int = 1) -> None:
        """Libraries such as BLAS start a thread for each of `cores`, or as many as the user set."""
        self.is_stopping = is_stopping
        threads = os.environ.get("OMP_NUM_THREADS", str(cores))
        self._limits = {name: os.environ.get(name, threads) for name in THREAD_LIMITS}
        self._executor: Any = None
        self._lock = threading.Lock()  # another thread may close it

    def call(self, function: Callable[[bytes], T], parcel: bytes, hear: Callable[[Any], None]) -> T:
        """`hear` gets what the function passes to `tell`. Raises CancelledError on a stop."""
        with self._lock:
            if self.is_stopping():
                raise CancelledError
            if self._executor is None:
                self._pipe, theirs = multiprocessing.Pipe()
                self._executor = loky.ProcessPoolExecutor(
                    1, initializer=_begin, initargs=(theirs,), env=self._limits
                )
            with _deaf():
                result = self._executor.submit(function, parcel)
        while True:
            is_done = wait([result], 0.05).done
            with contextlib.suppress(EOFError, OSError):
                while self._pipe.poll():
                    hear(self._pipe.recv())
            if self.is_stopping():
                raise CancelledError
            if is_done and isinstance(result.exception(), loky.BrokenProcessPool):
                self.close()
                raise UserError(
                    "its worker process crashed or was killed; to debug it, run it with workers=1"
                )
            if is_done:
                return result.result()  # type: ignore[no-any-return]

    def close(self) -> None:
        with self._lock:
            if self._executor is not None:
                self._executor.shutdown(kill_workers=True)
                self._executor = None


@contextlib.contextmanager
def _deaf() -> Iterator[None]:
    """A process that starts within the block gets no such signal until `_begin` has run."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    multiprocessing.resource_tracker.ensure_running()  # later, it would undo the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals.STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _begin(pipe: Any) -> None:
    global _to_parent
    _to_parent = pipe
    gc.set_threshold(100_000)  # as in `run.main`
    for number in signals.STOPS:  # the parent alone acts on them
        signal.signal(number, signals.Handler(lambda _: None))
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals.STOPS)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Also after `kill -9`, which closes the pipe."""
    with contextlib.suppress(EOFError, OSError):
        _to_parent.recv()
    os._exit(1)


def tell(message: Any) -> None:
    """From within a worker."""
    with _sending:
        _to_parent.send(message)
