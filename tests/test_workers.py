"""Seeds of Python envs in worker processes."""

import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from forks import forked
from support import COMMAND, assert_same_results, only_run, subprocess_adaptrl

from adaptrl.engine.workers import THREAD_LIMITS

ENV = """
import os, threading, time, gymnasium, numpy as np
PAY = 1.0
class Walk(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 4, (2,)), gymnasium.spaces.Discrete(2)
    def __init__(self, fate=None):
        assert threading.current_thread() is threading.main_thread()
        self.fate, self.first_draw = fate, np.random.rand()
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.is_probe = 0, seed < 100
        if not self.is_probe:
            open(f"pid-{os.getpid()}", "w").close()
            if self.fate == "hang":
                time.sleep(600)
            if self.fate == "crash" and self.first_draw == FIRST_DRAW_OF_SEED_1:
                os.kill(os.getpid(), 9)
        return np.array([0, 1.0]), {}
    def step(self, action):
        self.x += action
        return np.array([self.x, 1.0]), -1.0 if self.is_probe else PAY, self.x >= 4, False, {}
gymnasium.register("Walk-v0", Walk, max_episode_steps=30)
""".replace("FIRST_DRAW_OF_SEED_1", "0.417022004702574")
LINE = "env=gymnasium agent=tile_coding protocol.episodes=10 seeds=4"
IN_FILE = f"{LINE} env.id=walk:Walk-v0 workers=2"
TRAIN = f"""
import adaptrl, os
for workers in 2, 1:
    words = f"{LINE} env.id=Walk-v0 workers={{workers}} out=w{{workers}}"
    rows = adaptrl.train(*words.split())
    print(os.path.exists(f"pid-{{os.getpid()}}"), (rows.total_reward / rows.steps).unique())
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # the runs have few steps
    Path("walk.py").write_text(ENV)


def script(text):
    """Without a file, as in a notebook."""
    done = forked(script=text + TRAIN)
    assert_same_results(only_run("w1"), only_run("w2"))
    assert only_run("w1").name == only_run("w2").name
    return done


@pytest.mark.parametrize(
    "text", [f"{ENV}\nPAY = 7.0", "import walk\nwalk.PAY = 7.0"], ids=["notebook", "module"]
)
def test_workers_have_the_env_as_it_is_in_memory(text):
    assert script(text).stdout.splitlines() == ["False [7.]", "True [7.]"]
    assert len([*Path().glob("pid-*")]) == 3


@pytest.mark.parametrize(
    "change",
    [
        "lock = threading.Lock()\nWalk.close = lambda self: lock.locked()",
        "np.pi, step = 3.0, Walk.step\n"
        "Walk.step = lambda s, a: (step(s, a)[0] / np.pi, 1.0, 0, 0, {})",
    ],
    ids=["cannot be pickled", "relies on a patched library"],
)
def test_an_env_that_cannot_be_copied_runs_at_home(change):
    done = script(f"{ENV}\n{change}")
    assert done.stdout.splitlines() == ["True [1.]"] * 2
    assert done.stderr.count("take turns") == 1


def test_a_crash_fails_its_own_seed_alone():
    done = forked(f"{IN_FILE} env.kwargs.fate=crash", status=1, env={"NUMBA_DISABLE_JIT": "0"})
    assert "error: seed 1: its worker process crashed" in done.stderr
    finished = sorted(path.stem for path in only_run("runs").glob("episodes/*"))
    assert finished == ["seed_0000", "seed_0002", "seed_0003"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_leaves_no_process(stop):
    words = [*COMMAND, *IN_FILE.split(), "env.kwargs.fate=hang"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, start_new_session=True) as own:
        while own.poll() is None and len([*Path().glob("pid-*")]) < 2:
            time.sleep(0.05)
        children = psutil.Process(own.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(own.pid, stop)
        said = own.communicate(timeout=60)[1]  # which waits for all that share the pipe
    alive = psutil.wait_procs(children, timeout=1)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert own.returncode == (130 if stop == signal.SIGINT else -stop)
    if stop == signal.SIGINT:
        assert "Traceback" not in said


FORKING = """
import multiprocessing
class Forking(Walk):
    def close(self):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
        child.start(), child.terminate(), child.join()
        open(f"ended{child.exitcode}-threads{os.getenv('OPENBLAS_NUM_THREADS')}", "w").close()
gymnasium.register("Forking-v0", Forking, max_episode_steps=30)
"""


def test_a_process_that_an_env_forks_ends_on_sigterm_and_workers_share_the_cores(monkeypatch):
    Path("walk.py").write_text(ENV + FORKING)
    for name in THREAD_LIMITS:
        monkeypatch.delenv(name, raising=False)
    for more in "workers=1 seeds=1", "workers=2 first_seed=1 seeds=2":
        line = f"{LINE} env.id=walk:Forking-v0 {more}"
        subprocess_adaptrl(line, env={"SLURM_CPUS_PER_TASK": "2"})
    assert {path.name for path in Path().glob("ended*")} == {
        "ended-15-threadsNone",
        "ended-15-threads1",
    }
