"""The DQN example, and agents in PyTorch generally. `make test-torch` runs these."""

import importlib
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pytest
from forks import Fork
from own_code import train
from plain_agents import interrupt
from support import ROOT, adaptrl, assert_same_results, edit, only_run

import adaptrl as api
from adaptrl.core.packing import pack, unpack

pytestmark = pytest.mark.torch

TASK = "--config-dir mine env=gymnasium env.id=CartPole-v1"
SMALL = f"{TASK} agent=dqn agent.width=16 agent.updates=4 agent.train_every=64 workers=1"
SHORT = f"{SMALL} protocol.total_steps=1500"


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "mine")


def test_the_example_has_fewer_than_80_lines():
    assert len(Path("mine/agent/dqn.py").read_text().splitlines()) < 80


def test_it_learns_cart_pole_and_stands_in_a_report_beside_multiscale():
    adaptrl(f"-m {TASK} agent=dqn,multiscale protocol.total_steps=12000 seeds=2")
    played = api.evaluate("runs/gymnasium/dqn", episodes=20, trust_code=True)
    assert played.total_reward.mean() > 3 * 22  # which random actions get
    adaptrl("report runs")
    assert set(pd.read_csv("runs/report/summary.csv").agent) == {"dqn", "multiscale"}


def test_killed_and_resumed_it_gives_the_same_rows_whatever_the_workers(capsys):
    line = f"{SMALL} protocol.total_steps=6000 seeds=2"
    adaptrl(f"{line} workers=2 out=unbroken")
    process = Fork(f"{line} checkpoint_every=0.1")
    while process.is_running() and not [*Path().glob("runs/*/*/*/checkpoints/seed*")]:
        time.sleep(0.01)
    process.kill()
    process.ends_with(-signal.SIGKILL)
    adaptrl(line)
    assert "resumes from its checkpoint" in (said := capsys.readouterr().err)
    assert "warning" not in said
    assert_same_results(only_run("runs"), only_run("unbroken"))


def test_it_is_tuned():
    adaptrl(f"tune {TASK} agent=dqn protocol.total_steps=600 seeds=1 --trials 3 --confirm 2")
    assert api.load_runs("runs")["agent.learning_rate"].nunique() == 3


@pytest.mark.parametrize("part", ["target", "optimiser"])
def test_a_part_that_is_not_loaded_is_named(part):
    load = "getattr(self, name).load_state_dict(state[name])"
    edit("mine/agent/dqn.py", load, f"name == '{part}' or {load}")
    edit("mine/agent/dqn.py", "self.target.load", "self.steps == 128 and self.target.load")
    assert f"self.{part}" in interrupt(SHORT, after=4)[-1]


def test_an_optimiser_that_has_lost_its_network_is_found_out():
    loaded = 'state["memory"], state["steps"]'
    edit("mine/agent/dqn.py", loaded, f"{loaded}\n        self.net = copy.deepcopy(self.net)")
    assert "leaves out" in interrupt(SHORT, after=4)[-1]


@pytest.mark.parametrize("kind", ["AdamW", "RMSprop", "SGD"])
def test_gradients_and_modes_that_are_left_over_do_no_harm(kind, capsys):
    edit("mine/agent/dqn.py", "optim.Adam", f"optim.{kind}")
    edit("mine/agent/dqn.py", ", fused=True", "")
    edit("mine/agent/dqn.py", "self.optimiser.zero_grad()", "self.loss = loss; self.net.eval()")
    edit("mine/agent/dqn.py", "loss.backward()", "self.optimiser.zero_grad(); loss.backward()")
    train(SHORT)
    longer = train(f"{SMALL} protocol.total_steps=2000").run[0]
    assert "continuing" in (said := capsys.readouterr().err) and "warning" not in said
    adaptrl(f"{SMALL} protocol.total_steps=2000 out=unbroken")
    assert_same_results(Path(longer), only_run("unbroken"))


def test_tensors_of_every_kind_come_back():
    torch = importlib.import_module("torch")
    kinds = torch.bfloat16, torch.float64, torch.bool, torch.int16, torch.complex64
    state = [torch.randn(3, 4).to(kind).T[::2] for kind in kinds]
    state += torch.tensor(1.5, requires_grad=True), torch.zeros(0, 2), torch.ones(1).expand(3)
    for before, after in zip(state, unpack(pack({"state": state}))["state"], strict=True):
        assert torch.equal(before, after)
        assert (before.dtype, before.requires_grad) == (after.dtype, after.requires_grad)
