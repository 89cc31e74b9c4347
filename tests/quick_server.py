"""The server of seeds' processes, whose forks end without taking their modules apart.

That takes longer than most seeds of the tests. A fork ends in Python's own way if it has the
variable FULL_EXIT, and so do those of every command that a test runs in a process of its own.
"""

import atexit
import os
import socket
import sys

import quick_python

from adaptrl.user.server import serve


def end_now():
    if "FULL_EXIT" not in os.environ:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


if __name__ == "__main__":
    quick_python.install()
    atexit.register(end_now)  # before the libraries' handlers, and so it runs after them
    serve(socket.socket(fileno=int(sys.argv[1])))
