"""Calls that other threads hand to the one that started them."""

import contextlib
import queue
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

T = TypeVar("T")


class MainThread:
    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._calls = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._is_busy = self._is_closed = False

    def call(self, function: Callable[[], T]) -> T:
        """Wait for its result. Raises CancelledError once the main thread has stopped serving."""
        with self._lock:
            if self._is_closed:
                raise CancelledError
            self._calls.put((function, result := Future[T]()))
        return result.result()

    def wake(self) -> None:
        self._calls.put(None)

    def serve(self, seconds: float) -> None:
        """Carry out one call, if it comes in time."""
        with contextlib.suppress(queue.Empty):
            if request := self._calls.get(timeout=seconds):
                function, result = request
                try:
                    try:
                        self._is_busy = True
                        value = function()
                    finally:
                        was_interrupted, self._is_busy = not self._is_busy, False
                        if was_interrupted:  # an env may have swallowed that, and played on
                            raise KeyboardInterrupt
                except KeyboardInterrupt:
                    result.cancel()
                except BaseException as error:
                    result.set_exception(error)
                else:
                    result.set_result(value)

    def interrupt(self) -> None:
        """From a signal handler. A call may take for ever, and has nothing to save."""
        if self._is_busy:
            self._is_busy = False
            raise KeyboardInterrupt

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        while not self._calls.empty():
            if request := self._calls.get():
                request[1].cancel()
