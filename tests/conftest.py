import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

# Before Numba is imported, here or in any subprocess: an index out of range must fail a test.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle ones spin, and every core has a worker
gc.set_threshold(200_000, 100)  # compiling makes many objects, and little garbage

pytest.register_assert_rewrite("support", "pins")
SHARED = "ADAPTRL_TESTS_SHARED"  # names a folder for the workers of one run of the tests


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        os.environ[SHARED] = folder = tempfile.mkdtemp()
        config.add_cleanup(lambda: shutil.rmtree(folder))


def pytest_collectstart():
    import sharing

    sharing.compose_once(Path(os.environ[SHARED]))


@pytest.fixture(scope="session", autouse=True)
def shared_work(request):
    import quick_python
    import sharing

    from adaptrl.user import processes

    quick_python.install()
    processes.SERVER = "quick_server"
    sharing.digest_once()
    if worker := getattr(request.config, "workerinput", None):
        sharing.compile_once(Path(os.environ[SHARED]), int(worker["workerid"].removeprefix("gw")))
    gc.freeze()
    with processes.sharing_servers():  # or each command would start its own
        yield


@pytest.fixture(autouse=True)
def no_warning_given_yet():
    from adaptrl.core.text import warn_once

    warn_once.cache_clear()


@pytest.fixture
def uncompiled_here(tmp_path, monkeypatch):
    """An empty current folder, and runs as plain Python, which is quicker for a few steps."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)


@pytest.fixture
def nothing_new_compiled(tmp_path, monkeypatch):
    """An empty current folder. Built-in agents learn a maze compiled, and all else is Python."""
    from adaptrl.config.code import machine_code
    from adaptrl.envs.maze import Maze
    from adaptrl.user import processes

    def if_shared(function, args, codes, *more):
        is_shared = isinstance(args[1], Maze) and not any(code.source for code in codes)
        return machine_code(function, args, codes, *more) if is_shared else function

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("adaptrl.engine.trainer.machine_code", if_shared)
    variables = processes._variables
    monkeypatch.setattr(processes, "_variables", lambda: variables() | {"NUMBA_DISABLE_JIT": "1"})
    for module in "engine.learner", "analysis.optimal":
        monkeypatch.setattr(f"adaptrl.{module}.machine_code", lambda function, *_: function)


@pytest.fixture
def no_report_pictures(monkeypatch):
    """Drawing and saving them is slow."""
    monkeypatch.setattr("adaptrl.present.report._pictures", lambda *_: [])


@pytest.fixture
def unsaved_pictures(monkeypatch):
    """Figures are made, but their files stay empty. Laying them out takes most of the time."""

    def save(figure, stem):
        stem.parent.mkdir(parents=True, exist_ok=True)
        (png := stem.with_name(f"{stem.name}.png")).touch()
        return png

    monkeypatch.setattr("adaptrl.present.publish.save", save)


@pytest.fixture
def rough_pictures(monkeypatch):
    """Figures are drawn, but once, small and without a layout."""

    def save(figure, stem):
        stem.parent.mkdir(parents=True, exist_ok=True)
        figure.set_layout_engine("none")
        figure.savefig(png := stem.with_name(f"{stem.name}.png"), dpi=30)
        return png

    monkeypatch.setattr("adaptrl.present.publish.save", save)


@pytest.fixture
def few_pixels(monkeypatch):
    """So that plain Python can work out a picture of an agent or an env."""
    for name in "values", "gallery", "voronoi", "halves", "classifiers", "cells", "animation":
        monkeypatch.setattr(f"adaptrl.present.pictures.{name}.PIXELS", 8)
    monkeypatch.setattr("adaptrl.present.pictures.values.ARROWS", 4)
    monkeypatch.setattr("adaptrl.analysis.optimal.MAX_POINTS", 21)
