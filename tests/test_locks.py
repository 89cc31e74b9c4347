"""Commands take turns at a folder, also where its file system has no `flock`."""

import errno
import threading

import pytest
from forks import forked

from adaptrl.runs import files

NO_FLOCK = """
import errno, fcntl, os, pathlib
from adaptrl.runs import files

def refuse(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock, files.LEASE_SECONDS = refuse, 2
"""


@pytest.fixture(params=["flock", "no flock"])
def folder(request, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    if request.param == "no flock":
        monkeypatch.setattr("fcntl.flock", refuse)
        monkeypatch.setattr(files, "LEASE_SECONDS", 2)
    return tmp_path


def test_a_second_command_waits_and_says_for_what(folder, monkeypatch):
    said, has_spoken, order = [], threading.Event(), []
    monkeypatch.setattr(files, "warn", lambda text: (said.append(text), has_spoken.set()))

    def second():
        with files.one_at_a_time(folder):
            order.append("second")

    with files.one_at_a_time(folder):
        (thread := threading.Thread(target=second)).start()
        assert has_spoken.wait(60)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]
    assert said[0].startswith(f"waiting for the command that holds {folder}")


def test_without_flock_the_lock_of_a_dead_command_expires(tmp_path):
    inside = NO_FLOCK + "with files.one_at_a_time(pathlib.Path()):\n    "
    forked(script=inside + "os._exit(9)", cwd=tmp_path, status=9)
    assert (tmp_path / ".lease").exists()
    assert forked(script=inside + "print('inside')", cwd=tmp_path).stdout == "inside\n"
