"""Turning a request to stop into an orderly stop."""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# A terminal and Slurm send these to every process of a command.
STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)
]


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after its checkpoints were written. Its argument is the signal."""


@dataclass
class Signals:
    """The signals that have come while `deferred` was collecting them."""

    received: list[int] = field(default_factory=list)  # those that ask for a stop
    warned: float = -math.inf  # when Slurm last announced that it may end the job


@contextlib.contextmanager
def deferred(on_stop: Callable[[int], None] = lambda _: None) -> Iterator[Signals]:
    """Collect the signals to stop while the block runs, and raise `Interrupted` after it.

    `on_stop` hears of each signal at once.
    """
    signals = Signals()
    numbers = [signal.SIGINT, signal.SIGTERM]
    # submitit hears of a coming time limit by SIGUSR2, and its handler queues the job again.
    requeue = getattr(signal, "SIGUSR2", None)
    if requeue and callable(signal.getsignal(requeue)):
        numbers.append(requeue)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.getsignal(number) for number in numbers}
    in_submitit = "SUBMITIT_FOLDER" in os.environ

    def note(number: int, _: object) -> None:
        # Slurm announces pre-emption with SIGTERM. A job that ends on it counts as complete, and
        # is not queued again; so submitit's jobs go on until SIGUSR2 or SIGKILL.
        if number == signal.SIGTERM and in_submitit and callable(previous[signal.SIGTERM]):
            signals.warned = time.monotonic()
        else:
            signals.received.append(number)
            on_stop(number)

    for number in numbers:
        signal.signal(number, note)
    try:
        yield signals
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if requeue and requeue in signals.received:
        signal.raise_signal(requeue)
    if signals.received:
        raise Interrupted(signals.received[0])


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """End the block with `Interrupted` on a signal, even if code in it swallows that error."""

    def interrupt(number: int) -> None:
        raise Interrupted(number)

    with deferred(interrupt):
        yield


def ignore_stop_signals() -> None:
    """Ignore the signals to stop in this process, but not in one that the user's code forks."""

    def block() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)

    def handle_with(handler: Callable[[int, object], None] | signal.Handlers) -> None:
        for number in STOPS:
            signal.signal(number, handler)
        unblock()

    handle_with(lambda number, frame: None)
    # The signals wait during a fork, until the child has the default handlers back.
    os.register_at_fork(
        before=block, after_in_parent=unblock, after_in_child=lambda: handle_with(signal.SIG_DFL)
    )
