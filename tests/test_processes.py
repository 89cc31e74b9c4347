"""One seed, one new process: nothing passes between seeds, and nothing stays in the caller's."""

import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from forks import forked
from own_code import train
from plain_agents import LINE as PLAIN
from plain_agents import write_drifter
from support import COMMAND, assert_same_results, only_run, subprocess_adaptrl

from adaptrl.user.processes import THREAD_LIMITS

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


CACHED = "import functools\npay = functools.cache(lambda: 7.0)\n" + ENV.replace("e PAY", "e pay()")


@pytest.mark.parametrize(
    "text",
    [f"{ENV}\nPAY = 7.0", "import walk\nwalk.PAY = 7.0", CACHED],
    ids=["notebook", "module", "cached function"],
)
def test_each_seed_has_a_scripts_env_as_it_is_in_memory(text):
    assert script(text).stdout.splitlines() == ["False [7.]"] * 2
    assert len([*Path().glob("pid-*")]) == 8


LOCKED = f"{ENV}\nlock = threading.Lock()\nWalk.close = lambda self: lock.locked()"


def test_a_notebooks_env_that_cannot_be_copied_is_refused_with_the_cause():
    said = forked(script=LOCKED + TRAIN, status=1).stderr
    assert "cannot be copied to a seed's process (TypeError: cannot pickle '_thread.lock'" in said


def test_a_module_that_cannot_be_copied_is_imported_anew_with_a_warning():
    Path("walk.py").write_text(LOCKED)
    done = script("import walk\nwalk.PAY = 7.0")
    assert done.stdout.splitlines() == ["False [1.]"] * 2
    assert done.stderr.count("without what this script has assigned") == 1


def test_what_a_seed_does_to_a_library_reaches_no_other_seed():
    write_drifter(built="np.tally = getattr(np, 'tally', 0) + 1; self.weights[:] = np.tally")
    rows = train(f"{PLAIN} seeds=3 protocol.episodes=1 protocol.max_steps=1")
    assert rows.total.round().tolist() == [8] * 6


def test_a_set_of_texts_has_one_order_whatever_the_hash_seed_of_the_command():
    write_drifter(learning="self.weights[0] += ord(list(set('abcdefgh'))[0]) + hash('left') % 97")
    for salt in "12":
        subprocess_adaptrl(f"{PLAIN} out={salt}/runs", env={"PYTHONHASHSEED": salt})
    assert_same_results(only_run("1/runs"), only_run("2/runs"))


HOST = """
import os, random, signal, sys
import numpy, psutil
from pyarrow import parquet

def host():
    patchable = random.Random.seed, numpy.random.bit_generator.randbits, parquet.read_table
    lists = sys.path, sys.meta_path, sys.argv, os.environ.items(), psutil.Process().children()
    return patchable, [*map(list, lists)], sys.dont_write_bytecode, signal.getsignal(signal.SIGINT)

before = host()
import adaptrl
run = adaptrl.train(*sys.argv[1:]).run[0]
adaptrl.evaluate(run, episodes=1, trust_code=True)
adaptrl.load_agent(run, trust_code=True).act([0, 1])
assert host() == before
assert not [name for name in sys.modules if name in ("walk", "aid") or "adaptrl_user" in name]
"""


def test_the_callers_process_is_left_as_it_was():
    write_drifter("import aid, sys\nsys.path.append('elsewhere')")
    Path("mine/agent/aid.py").touch()
    forked(f"{IN_FILE} seeds=1 --config-dir mine agent=own", script=HOST)
    assert not [*Path().rglob("__pycache__")]


def test_what_a_seed_has_written_is_in_its_file_when_the_command_ends(monkeypatch):
    monkeypatch.setenv("FULL_EXIT", "1")
    write_drifter("LOG = open('log', 'a')", learning="LOG.write('x')")
    assert train(PLAIN).steps.sum() == len(Path("log").read_text())


def test_a_crash_fails_its_own_seed_alone():
    done = forked(f"{IN_FILE} env.kwargs.fate=crash", status=1, env={"NUMBA_DISABLE_JIT": "0"})
    assert "error: seed 1: its process crashed" in done.stderr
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
        if stop == signal.SIGINT:  # a second one ends the wait for a checkpoint
            time.sleep(0.5)
            os.killpg(own.pid, stop)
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


def test_a_process_that_an_env_forks_ends_on_sigterm_and_libraries_have_one_thread(monkeypatch):
    Path("walk.py").write_text(ENV + FORKING)
    for name in THREAD_LIMITS:
        monkeypatch.delenv(name, raising=False)
    subprocess_adaptrl(f"{LINE} env.id=walk:Forking-v0 workers=1 seeds=1")
    assert {path.name for path in Path().glob("ended*")} == {"ended-15-threads1"}
