"""An agent that `adaptrl.train` is given as a class: from a cell, a script or a module."""

import importlib
import itertools
import linecache
import subprocess
import sys
from pathlib import Path

import pytest
from support import adaptrl as command
from support import edit

import adaptrl
from adaptrl.config.command import parse
from adaptrl.config.keywords import add_keywords
from adaptrl.extend import AlgorithmSettings

BRIEF = {"env": "CartPole-v1", "protocol.total_steps": 20, "protocol.test_every_steps": 20}
BRIEF |= {"protocol.tests": 1, "protocol.max_steps": 5}
# It adds up `rate * GAIN` over its steps.
ADDER = """
import enum

from adaptrl.extend import AlgorithmSettings, Fraction

GAIN, RATE = 2, 0.5

class Push(enum.IntEnum):
    RIGHT = 1

def gain():
    return GAIN

class Adder:
    start = 0

    def __init__(self, env, rate):
        self.env, self.rate, self.total, self.push = env, rate, self.start, Push.RIGHT

    def train(self, steps):
        self.env.reset()
        for _ in range(steps):
            self.total += self.rate * gain()
            if any(self.env.step(0)[2:4]):
                self.env.reset()

    def policy(self):
        return lambda observation, info: int(self.push is Push.RIGHT)

class Settings(AlgorithmSettings):
    rate: Fraction = RATE

    def build(self, env, seed):
        return Adder(env, self.rate)
"""
COMPILED = """
from typing import NamedTuple

from adaptrl.extend import AgentSettings, Array, compiled_agent, kernel, zeros

GAIN = 2

@kernel
def gain():
    return GAIN

@compiled_agent
class Adder(NamedTuple):
    total: Array

    def act(self, state, learning, rng):
        return 0

    def learn(self, state, action, reward, next_state, terminal, learning, rng):
        self.total[0] += gain()
        return 0.0

    def predict(self, state, values):
        values.fill(self.total[0])

class Settings(AgentSettings):
    def build(self, space, rng):
        return Adder(zeros(1))
"""
NUMBERS = itertools.count()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for module in "adding", "gains":
        sys.modules.pop(module, None)


def cell(text, names=None, has_source=True):
    """Run a text as IPython does, under a new name that is no file's."""
    file, names = f"/no/kernel/{next(NUMBERS)}.py", names or {"__name__": "__main__"}
    if has_source:
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), names)
    return names


def jobs(agent):
    parsed = parse([])
    add_keywords(parsed, BRIEF | {"agent": agent})
    return parsed.jobs()[0]


def folder(agent):
    return jobs(agent)[0].folder.path


def train(agent, **more):
    return adaptrl.train(agent=agent, **(BRIEF | more))


def total(rows, seed=0):
    return adaptrl.load_agent(rows.run[0], seed, trust_code=True).unwrapped.total


@pytest.mark.usefixtures("uncompiled_here")
def test_a_cells_class_trains_on_workers_and_is_left_as_it_was():
    names = cell(ADDER)
    rows = train(names["Settings"], seeds=2, workers=2, **{"agent.rate": 0.25})
    assert set(rows.agent) == {"Adder"}
    assert total(rows, 0) == total(rows, 1) == 20 * 0.25 * 2
    assert adaptrl.load_agent(rows.run[0], trust_code=True).act([0, 0, 0, 0]) == 1
    assert names["Adder"].train.__globals__ is names
    assert "self.total += self.rate" in Path(rows.run[0], "source/agent.py.txt").read_text()


@pytest.mark.usefixtures("uncompiled_here")
def test_an_edit_without_source_is_never_reused_unasked():
    train(cell(ADDER, has_source=False)["Settings"])
    edited = cell(ADDER.replace("+= self.rate", "-= self.rate"), has_source=False)["Settings"]
    with pytest.raises(ValueError, match="force=true"):
        train(edited)
    assert total(train(edited, force=True)) == -20


def test_an_edit_gets_a_new_folder_and_a_comment_does_not():
    def place(old="", new=""):
        assert old in ADDER
        return folder(cell(ADDER.replace(old, new))["Settings"])

    commented = place(
        "        self.env.reset()\n        for", "        self.env.reset() #\n\n        for"
    )
    assert place() == commented == place("GAIN, RATE = 2", "GAIN, RATE = 3")
    edited = [
        place("+= self.rate", "-= self.rate"),
        place("return GAIN", "return -GAIN"),
        place("start = 0", "start = 1"),
        place("RIGHT = 1", "RIGHT = 0"),
        place("Push.RIGHT)", "None)"),
        place("= RATE", "= 0.1"),
        place("2, 0.5", "2, 0.2"),
    ]
    assert len({commented, *edited}) == 8


@pytest.mark.usefixtures("uncompiled_here")
def test_a_global_is_data_and_the_stored_copy_stays_that_of_the_seeds():
    names = cell(ADDER)
    run = train(names["Settings"]).run[0]
    stored = Path(run, "source/agent.pickle").read_bytes()
    names["GAIN"] = 4
    with pytest.raises(ValueError, match="Add reuse=true"):
        train(names["Settings"])
    assert total(train(names["Settings"], reuse=True)) == 20
    assert Path(run, "source/agent.pickle").read_bytes() == stored
    assert total(train(names["Settings"], force=True)) == 40
    assert Path(run, "source/agent.pickle").read_bytes() != stored


@pytest.mark.usefixtures("uncompiled_here", "unsaved_pictures")
def test_classes_of_one_name_are_told_apart_in_a_report():
    one, other = (cell(ADDER.replace("start = 0", f"start = {n}"))["Settings"] for n in (1, 2))
    train([one, other, {"mine": other}, "grid_q"])
    assert set(adaptrl.report().summary.setting) == {"Adder", "Adder_2", "mine", "grid_q"}


@pytest.mark.usefixtures("uncompiled_here", "unsaved_pictures")
def test_a_report_has_the_edit_that_was_given_last():
    one, other = (cell(ADDER.replace("start = 0", f"start = {n}"))["Settings"] for n in (1, 2))
    runs = [train(settings, reuse=True).run[0] for settings in (one, other, one)]
    assert set(adaptrl.report().summary.run) == {runs[0]} != {runs[1]}


def test_a_subclass_within_a_function_gives_a_default_without_its_type():
    class SlowSettings(cell(ADDER)["Settings"]):
        rate = 0.125

    (job,) = jobs(SlowSettings)
    assert (job.names["agent"], job.agent.rate, job.title.count("rate")) == ("Slow", 0.125, 0)


@pytest.mark.usefixtures("uncompiled_here")
def test_a_scripts_run_works_in_other_processes_only_with_trust(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    Path("gains.py").write_text("GAIN = 3\n")
    script = "from __future__ import annotations" + ADDER.replace(
        "return GAIN", "import gains\n    return gains.GAIN"
    )
    Path("script.py").write_text(
        f"{script}\nimport adaptrl\nadaptrl.train(agent=Settings, **{BRIEF})"
    )
    subprocess.run([sys.executable, "script.py"], check=True)
    for file in "gains.py", "script.py":
        Path(file).unlink()
    run = adaptrl.load_runs().run[0]
    for untrusted in adaptrl.evaluate, adaptrl.load_agent:
        with pytest.raises(ValueError, match="trust_code=True"):
            untrusted(run)
    assert len(adaptrl.evaluate(run, episodes=2, trust_code=True)) == 2
    command(f"rerun {run} --trust-code seeds=2 reuse=true")
    assert total(adaptrl.load_runs(run), seed=1) == 20 * 0.5 * 3

    Path(run, "source/agent.pickle").write_bytes(b"damaged")
    assert set(adaptrl.load_runs(run).seed) == {0, 1}
    with pytest.raises(ValueError, match="class cannot be opened"):
        adaptrl.load_agent(run, trust_code=True)


@pytest.mark.usefixtures("uncompiled_here")
def test_a_modules_class_runs_as_it_is_in_memory():
    Path("adding.py").write_text(ADDER)
    adding = importlib.import_module("adding")
    adding.GAIN = 5
    edit("adding.py", "+= self.rate", "-= self.rate")
    rows = train(adding.Settings)
    assert (rows.agent[0], total(rows)) == ("adding", 50)
    assert total(train(importlib.reload(adding).Settings)) == -20


@pytest.mark.usefixtures("uncompiled_here")
def test_an_error_comes_with_the_cells_lines():
    with pytest.raises(ValueError, match=r"kernel/\d+\.py, line 12: ZeroDivisionError") as caught:
        train(cell(ADDER.replace("return GAIN", "return GAIN / 0"))["Settings"])
    assert "return GAIN / 0" in caught.value.__notes__[0]
    assert "in train" in caught.value.__notes__[0]


def test_a_compiled_class_never_runs_the_machine_code_of_another_global():
    names = cell(COMPILED)
    for gain in 2, 3:
        names["GAIN"] = gain
        rows = train(names["Settings"], env="cart_pole_v1", force=True)
        assert total(rows)[0] == 20 * gain


@pytest.mark.usefixtures("uncompiled_here")
def test_a_saved_file_holds_the_class():
    plain = COMPILED.replace("@compiled_agent", "").replace(
        "(NamedTuple):\n    total: Array", ":\n    def __init__(self, total): self.total = total"
    )
    rows = train(cell(plain)["Settings"])
    adaptrl.load_agent(rows.run[0], trust_code=True).save("mine.npz")
    assert adaptrl.load_agent("mine.npz", trust_code=True).unwrapped.total[0] == 40


def test_what_is_no_class_of_settings_is_refused():
    names = cell(ADDER)
    locked = cell(ADDER.replace("GAIN, RATE = 2", "import _thread\nGAIN, RATE = _thread.RLock()"))
    for agent, message in (
        (names["Settings"](), "give the class itself"),
        (names["Adder"], "a subclass of AlgorithmSettings"),
        (AlgorithmSettings, "adaptrl's own class"),
        ({"cmac": names["Settings"]}, "an agent cmac already"),
        ({"../up": names["Settings"]}, "cannot name an agent's folder"),
        (cell(ADDER.replace(" = RATE", ""))["Settings"], "agent.rate has no value"),
        (cell(ADDER.replace("= RATE", "= 2"))["Settings"], "out of range"),
        (cell(ADDER.replace("rate: ", "name: "))["Settings"], "cannot be called name"),
        (locked["Settings"], "cannot be copied.*RLock"),
    ):
        with pytest.raises(ValueError, match=message):
            train(agent)
