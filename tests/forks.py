"""Real processes that start at once, as forks of a server that has imported the libraries."""

import multiprocessing
import os
import sys
import tempfile
import types
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

import numba

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["preloaded", "forks"])
MAIN = "from adaptrl.run import main; main()"


class Fork:
    """Runs a script with arguments, as `python -c` would. By default the script is the command."""

    def __init__(self, line="", *more, script=MAIN, env=None, cwd="."):
        with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):
            forkserver.ensure_running()
        self._folder = tempfile.TemporaryDirectory()
        words, env = [*line.split(), *map(str, more)], os.environ | (env or {})
        arguments = script, words, env, Path(cwd).absolute(), Path(self._folder.name)
        self._process = CONTEXT.Process(target=_run, args=arguments)
        self._process.start()
        self.pid = self._process.pid

    def is_running(self):
        return self._process.is_alive()

    def send(self, signal):
        os.kill(self.pid, signal)

    def kill(self):
        self._process.kill()

    def ends_with(self, *statuses):
        """Wait for the end, which must have one of these statuses, and take what it printed."""
        self._process.join(600)
        self.status = self._process.exitcode
        self.kill()
        with self._folder as folder:
            self.stdout, self.stderr = (_printed(Path(folder, name)) for name in "12")
        assert self.status in statuses, (self.status, self.stderr)
        return self


def forked(line="", *more, status=0, **options):
    return Fork(line, *more, **options).ends_with(status)


def _printed(path):
    return path.read_text(encoding="utf-8") if path.exists() else ""


def _run(script, words, env, cwd, outputs):
    for stream in 1, 2:
        os.dup2(os.open(outputs / str(stream), os.O_WRONLY | os.O_CREAT), stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    numba.config.reload_config()
    sys.path[:0] = str(cwd), *filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = ["-c", *words]
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    exec(script, vars(main))
