"""The server that forks a process for each call in `processes.py`, and what that fork runs."""

import gc
import importlib
import os
import pickle
import signal
import socket
import sys
from multiprocessing.connection import Connection
from typing import Any

from numba.core.registry import cpu_target

from adaptrl.core import signals
from adaptrl.core.errors import UserError
from adaptrl.core.tracebacks import locate
from adaptrl.user.processes import Outcome, to_command

PRELOADED = "adaptrl.engine.pool", "adaptrl.extend"  # all of ours that a seed needs


def serve(requests: socket.socket) -> None:
    """Fork for each request. Once the command has ended, even by `kill -9`, end the forks too."""
    gc.disable()  # imports make many objects and no garbage
    for module in PRELOADED:
        importlib.import_module(module)
    cpu_target.target_context.refresh()  # or each fork would set up Numba's tables
    gc.freeze()
    forks: set[int] = set()
    while True:
        _, files, _, _ = socket.recv_fds(requests, bufsize=1, maxfds=4)
        if not files:  # the command has closed the socket
            break
        forks = {fork for fork in forks if os.waitpid(fork, os.WNOHANG)[0] == 0}  # still running
        fork = os.fork()
        if fork == 0:
            requests.close()
            return _answer(*files)
        forks.add(fork)
        for file in files:
            os.close(file)
    for fork in forks:
        os.kill(fork, signal.SIGKILL)
        os.waitpid(fork, 0)
    os._exit(0)


def _answer(stdin: int, stdout: int, stderr: int, pipe_file: int) -> None:
    """Take on the command's streams, folder and variables, and carry out its call."""
    for stream, file in enumerate((stdin, stdout, stderr)):
        os.dup2(file, stream)
        os.close(file)
    os.set_inheritable(pipe_file, False)
    gc.enable()
    signals.ignore_stop_signals()
    with Connection(pipe_file) as pipe:
        pipe.send(os.getpid())
        to_command.append(pipe)
        folder, path, argv, variables, call = pipe.recv()
        sys.path[:] = path
        sys.argv[:] = argv
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        pipe.send(_outcome(call, pipe))


def _outcome(call: bytes, pipe: Any) -> Outcome:
    try:
        function, arguments = pickle.loads(call)
        return Outcome(function(pipe.send, *arguments), None)
    except (UserError, OSError, MemoryError, KeyboardInterrupt) as error:
        return Outcome(None, error)
    except BaseException as error:  # the command may be unable to import its class
        return Outcome(None, UserError(locate(error)))


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
