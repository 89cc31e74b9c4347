"""Running a function in a new process, which shares no state with any other call.

Each process is a fork of a server that has imported adaptrl and none of the user's code. That of
`multiprocessing` is unsuitable: the user's program shares it, and its forks run their script again.
"""

import contextlib
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn, TypeVar

import cloudpickle
import psutil

from adaptrl.core.errors import UserError
from adaptrl.core.signals import STOPS

T = TypeVar("T")

SERVER = "adaptrl.user.server"
CAN_FORK = hasattr(os, "fork")
THREAD_LIMITS = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS",
)  # fmt: skip
READ_AT_START = ("PYTHON", "NUMBA_", "LD_", *THREAD_LIMITS)  # variables that a fork cannot change
EXIT_SECONDS = 5  # for a process to flush the user's files, once it has answered

_servers: dict[str, tuple[subprocess.Popen[bytes], socket.socket]] = {}  # by their variables
_used = weakref.WeakSet[socket.socket]()  # the sockets of the servers that have had a request
_lock = threading.Lock()
_commands = 0  # that are using the servers
to_command: list[Any] = []  # in one of the new processes: its pipe


class Outcome(NamedTuple):
    """A process's last message: what the function returned, or else what it raised."""

    value: Any
    error: BaseException | None


@contextlib.contextmanager
def sharing_servers(start_one: bool = False) -> Iterator[None]:
    """Keep the servers until the block ends, since starting one takes most of a second."""
    global _commands
    with _lock:
        _commands += 1
        if start_one and CAN_FORK:
            _server(_variables())
    try:
        yield
    finally:
        with _lock:
            _commands -= 1
            if not _commands:
                _end_servers()


def _end_servers() -> None:
    while _servers:
        _, (server, requests) = _servers.popitem()
        requests.shutdown(socket.SHUT_RDWR)
        requests.close()
        if requests not in _used:  # it may still be importing, and has no forks to end
            server.kill()
        server.wait()


def in_new_process(function: Callable[[], T]) -> T:
    """Call `function()` in a new process, and return or raise what it does."""
    with start_in_new_process(lambda _tell: function()) as process:
        for _ in process.news():
            pass
    result: T = process.result
    return result


def abort(error: BaseException) -> NoReturn:
    """End the call of this process with an error, even if code in between would swallow that."""
    if not to_command:
        raise error
    to_command[0].send(Outcome(None, error))
    sys.stdout.flush()
    os._exit(1)


class Process:
    """A call that is under way in its own process."""

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self._process = psutil.Process(pipe.recv())
        self.result: Any = None

    def news(self) -> Iterator[Any]:
        """Yield what the call passes to `tell`, and None while waiting, until the call ends.

        Then set `result`, or raise the call's error.
        """
        while True:
            has_ended = self._has_ended()
            if not self._pipe.poll(0.05):
                if has_ended:  # a fork that the user's code made may hold the pipe open
                    raise EOFError
                yield None
                continue
            message = self._pipe.recv()
            if isinstance(message, Outcome):
                break
            yield message
        deadline = time.monotonic() + EXIT_SECONDS
        while not self._has_ended() and time.monotonic() < deadline:
            time.sleep(0.002)
        if message.error:
            raise message.error
        self.result = message.value

    def _has_ended(self) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            return self._process.status() == psutil.STATUS_ZOMBIE
        return True

    def send_signal(self, number: int) -> None:
        """Send a signal to the process, unless it is gone."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process.send_signal(number)


@contextlib.contextmanager
def start_in_new_process(function: Callable[..., Any], *arguments: Any) -> Iterator[Process]:
    """Begin `function(tell, *arguments)` in a new process. It is killed when the block ends."""
    if not CAN_FORK:
        raise UserError("your own code needs a system with fork: Linux, macOS, or WSL on Windows")
    call = cloudpickle.dumps((function, arguments))
    variables = _variables()
    pipe, forks_end = multiprocessing.Pipe()
    with sharing_servers(), pipe, contextlib.ExitStack() as stack:
        with forks_end, _lock:
            sys.stdout.flush()
            requests = _server(variables)
            _used.add(requests)
            # The fork gets our stdin, stdout and stderr, and its end of the pipe.
            socket.send_fds(requests, [b"."], [0, 1, 2, forks_end.fileno()])
        try:
            process = Process(pipe)
            stack.callback(process.send_signal, signal.SIGKILL)
            pipe.send((os.getcwd(), sys.path, sys.argv, variables, call))  # noqa: PTH109
            yield process
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            raise UserError(
                "its process crashed or was killed; PYTHONFAULTHANDLER=1 shows where"
            ) from None


def _variables() -> dict[str, str]:
    """This process's environment variables, with the hash seed and the threads fixed.

    The hash seed decides the order of a set of strings, and the threads how a sum is rounded.
    """
    threads = dict.fromkeys(THREAD_LIMITS, os.environ.get("OMP_NUM_THREADS", "1"))
    variables = threads | dict(os.environ) | {"PYTHONHASHSEED": "0"}
    numba = sys.modules.get("numba")
    if numba and numba.config.DISABLE_JIT:  # a script may set that
        variables["NUMBA_DISABLE_JIT"] = "1"
    return variables


def _server(variables: dict[str, str]) -> socket.socket:
    """The socket of the server for these variables, which is started if need be."""
    key = repr(sorted(item for item in variables.items() if item[0].startswith(READ_AT_START)))
    if key in _servers:
        server, requests = _servers[key]
        if server.poll() is None:  # it is still running
            return requests
    requests, servers_end = socket.socketpair()
    words = [sys.executable, "-P", "-m", SERVER, str(servers_end.fileno())]
    path = {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    # The server inherits the mask, so that Ctrl-C cannot end it before it is ready.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        server = subprocess.Popen(words, env=variables | path, pass_fds=[servers_end.fileno()])
        _servers[key] = server, requests
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        servers_end.close()
    return requests
