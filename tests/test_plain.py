"""An ordinary Python object as an agent: it has all that a built-in one has."""

import random
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forks import MAIN, Fork, forked
from manual import write_files
from own_code import train, write_agent
from plain_agents import DRIFTER, LINE, STATE, write_drifter
from support import COMMAND, KINDS, adaptrl, assert_same_results, edit, job, only_run, play, table

import adaptrl as api
from adaptrl.core.errors import UserError

ROWS = ["seed", "phase", "steps", "total_reward", "terminated"]


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("protocol", ["alternating", "learn_test"])
@pytest.mark.parametrize("env", [*KINDS, "river"])
def test_the_manuals_agent_gives_the_same_rows_plain_and_compiled(env, protocol):
    write_files("docs/extending.md", Path())
    line = f"--config-dir mine env={env} protocol={protocol} protocol.episodes=4"
    line += " protocol.max_steps=40 protocol.max_test_steps=40 protocol.tests=2"
    plain = play(f"{line} agent=plain_boxes", compiled=env in ("maze3", "gymnasium"))
    fast = play(f"{line} agent=boxes")
    pd.testing.assert_frame_equal(table(plain), table(fast), check_exact=True)
    assert np.array_equal(plain.learner.plain.user_agent.q.ravel(), fast.learner.agent.q.ravel())
    assert fast.learner.agent.q.any() or not table(fast).total_reward.any()


def test_every_generator_and_global_follows_from_the_seed_whatever_the_workers():
    write_drifter("\nCALLS = []", acting="CALLS.append(0); self.weights += len(CALLS) * 1e-6")
    random.seed(1), np.random.seed(1)
    alone = train(f"{LINE} seeds=3 out=alone")
    assert (random.random(), np.random.random()) == (
        random.Random(1).random(),
        np.random.RandomState(1).random_sample(),
    )
    parallel = train(f"{LINE} seeds=3 workers=2 out=parallel")
    last = train(f"{LINE} first_seed=2 out=last")
    columns = [*ROWS, "total"]
    assert alone[columns].equals(parallel[columns])
    assert alone[alone.seed == 2][columns].reset_index(drop=True).equals(last[columns])
    assert alone.groupby("seed").total.last().nunique() == 3


def test_it_gets_arrays_of_its_own_and_python_numbers():
    check = (
        "assert type(next_state) is np.ndarray and next_state.shape == (2,); "
        "assert list(map(type, (action, reward, terminal, learning))) == [int, float, bool, bool]; "
        "assert len({id(step[0]) for step in self.memory}) == self.steps"
    )
    write_drifter("", learning=check)
    assert len(train(LINE)) == 24


@pytest.mark.parametrize("place", ["built", "acting", "learning"])
def test_an_error_comes_with_the_users_traceback(place, capsys):
    write_drifter("\ndef slip():\n    return {}['key']\n", **{place: "slip()"})
    adaptrl(f"{LINE} seeds=2", status=1)
    said = capsys.readouterr().err
    report, _, last = said[said.index("Traceback") :].rstrip().rpartition("\n")
    assert report.count("Traceback") == 1 and report.endswith("KeyError: 'key'")
    assert "    slip()" in report and "in slip" in report and "adaptrl/engine" not in report
    assert last.startswith("error: seeds 0, 1: ") and "own.py, line" in last
    with pytest.raises(ValueError, match="KeyError") as raised:
        train(LINE)
    assert "in slip" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "return Drifter(",
            "Drifter(",
            r"returns a NoneType, which needs a method act\(self, state",
        ),
        ("def predict(self, state, values)", "def predict(self, state)", "predict.self, state, v"),
        ("values[:] =", "values =", "must write every action's value"),
        ("values[:] = self.weights @ state", "values[:] = np.nan", "diverged"),
        ("return int(100", "return 0.5 + int(100", "must return a whole number"),
        ("return int(100", "return 4 + int(100", "outside 0 to 3"),
        ("pass  # learning", "return np.inf", "diverged"),
        ("pass  # learning", "return state", "must return one number or None"),
        ("def measure", "def size", "need a method measure"),
        ("def load_state_dict", "def _load", "needs both"),
        ("    def state_dict", "    def end_episode(self): ...\n    def state_dict", "mean finish"),
    ],
)
def test_a_slip_is_named(old, new, cause):
    assert old in DRIFTER + STATE
    write_agent((DRIFTER + STATE).replace(old, new))
    with pytest.raises(UserError, match=cause):
        train(f"{LINE} protocol.frozen_tests=true")


def test_values_that_are_drawn_at_random_are_not_taken_for_a_cycle():
    write_agent(DRIFTER.replace("self.weights @ state", "np.random.random(4)"))
    line = f"{LINE} protocol=learn_test protocol.max_test_steps=5000 env.start=[0.1,0.1]"
    assert job(line).protocol.schedule(job(line).env).repeat_tests
    tests = train(f"{line} protocol.tests=5").query("phase == 'test'")
    assert tests.terminated.all() and tests.steps.nunique() > 2


def test_pdb_stops_in_the_agent_and_quitting_it_ends_the_command():
    write_drifter(acting="breakpoint()\n        pass")
    done = subprocess.run(
        [*COMMAND, *LINE.split(), "seeds=2"],
        input="p ('shape', state.shape)\nq\ny\n", capture_output=True, text=True, timeout=300,
    )  # fmt: skip
    assert done.stdout.count("('shape', (2,))") == done.stdout.count("act()") == 1
    assert done.returncode == 130


@pytest.mark.usefixtures("few_pixels", "rough_pictures")
def test_it_is_tuned_evaluated_shown_and_reported():
    write_drifter(settings="rate: 0.1\nsearch-space: {rate: [0.1, 0.2]}")
    edit("mine/agent/own.py", "    columns =", "    rate: float\n    columns =")
    adaptrl(f"tune {LINE} protocol.total_steps=200 seeds=1 --trials 2 --confirm 2 out=tuned")
    adaptrl(f"-m {LINE.replace('=own', '=own,grid_q')} seeds=2")
    (run,) = Path("runs/gridworld/own").iterdir()
    assert len(api.evaluate(run, episodes=3, trust_code=True)) == 6
    adaptrl(f"show {run} --trust-code --animate --out shown")
    assert {"values.png", "paths.png", "learning.gif"} <= {p.name for p in Path("shown").iterdir()}
    adaptrl("report runs")
    assert set(pd.read_csv("runs/report/summary.csv").agent) == {"own", "grid_q"}
    agent, last = api.load_agent(run, 1, trust_code=True), api.load_runs(run).total.iloc[-1]
    assert agent.q_values([1, 1]).sum() == pytest.approx(last)


def started(line, **options):
    process = Fork(line, **options)
    while process.is_running() and not [*Path().glob("runs/*/*/*/status/*")]:
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("workers", [1, 2])
def test_a_signal_lets_it_save_and_prints_the_command_that_resumes(workers, capsys):
    write_drifter(acting="import os, time; time.sleep(0.02 * os.path.exists('slow'))")
    line = f"{LINE} seeds=2 workers={workers}"
    Path("slow").touch()
    process = started(line)
    time.sleep(0.5)  # until the command has heard that its workers have begun
    process.send(signal.SIGINT)
    said = process.ends_with(130).stderr
    assert "Traceback" not in said
    Path("slow").unlink()
    adaptrl("", *shlex.split(said.splitlines()[-1])[1:])
    assert "resumes from its checkpoint" in capsys.readouterr().err
    adaptrl(f"{line} workers=1 out=unbroken")
    assert_same_results(only_run("runs"), only_run("unbroken"))


def test_an_agent_that_hangs_is_stopped_all_the_same():
    write_drifter(acting="import time; time.sleep(600)")
    script = f"from adaptrl.engine import pool; pool.PATIENCE = 0.2; {MAIN}"
    process = started(LINE, script=script)
    process.send(signal.SIGTERM)
    process.ends_with(143)
    assert not [*Path().glob("runs/**/*.npz")]


@pytest.mark.parametrize("name", ["plain_boxes", "boxes"])
def test_comments_and_layout_start_no_new_run_and_compile_nothing(name):
    write_files("docs/extending.md", Path())
    line = f"--config-dir mine env=river agent={name} protocol.episodes=3"
    forked(line)
    for path in Path("mine").glob("*/*.py"):
        text = path.read_text().replace("    def ", "\n    # Why.\n    def ").replace(", ", ",  ")
        path.write_text(f'"""Mine."""\n{text}', newline="\r\n")
    done = forked(f"{line} seeds=2 workers=1 reuse=true")
    assert "2 (1 reused)" in done.stdout and "Compiling" not in done.stderr
    edit(f"mine/agent/{name}.py", "0.99", "0.9")
    assert job(line).folder.path != only_run("runs")
    if name == "plain_boxes":
        assert "Compiling" not in forked(line).stderr
