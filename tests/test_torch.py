"""The DQN example, and agents in PyTorch generally. `make test-torch` runs these."""

import shutil
import signal
import time
from pathlib import Path

import algorithms
import pandas as pd
import pytest
from forks import Fork
from own_code import train
from plain_agents import LINE, write_drifter
from support import ROOT, adaptrl, assert_same_results, edit, only_run
from test_users_formats import assert_plays_as_it_did

import adaptrl as api

pytestmark = pytest.mark.torch

TASK = "--config-dir mine env=gymnasium env.id=CartPole-v1"
SMALL = f"{TASK} agent=dqn agent.width=16 agent.updates=4 agent.train_every=64 workers=1"
SMALL += " protocol.test_every=10"  # only a run that ends with a whole episode can be lengthened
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
    adaptrl(f"{line} reuse=true")
    assert "resumes from its checkpoint" in (said := capsys.readouterr().err)
    assert "warning" not in said
    assert_same_results(only_run("runs"), only_run("unbroken"))


def test_it_is_tuned():
    adaptrl(f"tune {TASK} agent=dqn protocol.total_steps=600 seeds=1 --trials 3 --confirm 2")
    assert api.load_runs("runs")["agent.learning_rate"].nunique() == 3


@pytest.mark.parametrize("kind", ["AdamW", "RMSprop", "SGD"])
def test_gradients_and_modes_that_are_left_over_do_no_harm(kind, capsys):
    edit("mine/agent/dqn.py", "optim.Adam", f"optim.{kind}")
    edit("mine/agent/dqn.py", ", fused=True", "")
    edit("mine/agent/dqn.py", "self.optimiser.zero_grad()", "self.loss = loss; self.net.eval()")
    edit("mine/agent/dqn.py", "loss.backward()", "self.optimiser.zero_grad(); loss.backward()")
    train(SHORT)
    longer = train(f"{SMALL} protocol.total_steps=2000 reuse=true").run[0]
    assert "continuing" in (said := capsys.readouterr().err) and "warning" not in said
    adaptrl(f"{SMALL} protocol.total_steps=2000 out=unbroken")
    assert_same_results(Path(longer), only_run("unbroken"))


def test_a_schedule_and_gradients_that_are_not_yet_applied_go_on_exactly(capsys):
    schedule = "torch.optim.lr_scheduler.MultiStepLR(self.optimiser, [3, 8], 0.5)"
    edit(
        "mine/agent/dqn.py",
        "        # A row",
        f"        self.schedule = {schedule}\n        # A row",
    )
    edit(
        "mine/agent/dqn.py",
        "self.optimiser.step()",
        "if self.steps % 192: return 0.0\n        self.optimiser.step(); self.schedule.step()",
    )
    train(SHORT)
    longer = train(f"{SMALL} protocol.total_steps=2500 reuse=true").run[0]
    assert "continuing" in capsys.readouterr().err
    unbroken = train(f"{SMALL} protocol.total_steps=2500 out=unbroken").run[0]
    one, other = (api.load_agent(run, trust_code=True) for run in (longer, unbroken))
    assert (one.q_values([0, 0, 0, 0]) == other.q_values([0, 0, 0, 0])).all()


@pytest.mark.parametrize(
    "draw", ["import torch; torch.rand(1)", "__import__('torch').rand(1)"], ids=["plain", "hidden"]
)
def test_torch_is_seeded_even_if_only_build_imports_it(draw):
    *imports, tensor = draw.split("; ")
    write_drifter(built="; ".join([*imports, f"self.weights += {tensor}.item()"]))
    assert train(f"{LINE} out=one").total.equals(train(f"{LINE} out=other").total)


def test_one_agents_default_type_stays_with_it():
    write_drifter("import torch", built="self.weights[:] = torch.zeros(1).element_size()")
    source = Path("mine/agent/own.py").read_text()
    Path("mine/agent/wide.py").write_text(f"{source}\ntorch.set_default_dtype(torch.float64)")
    Path("mine/agent/wide.yaml").write_text("code: wide.py")
    line = f"-m {LINE} agent=wide,own protocol.episodes=1 protocol.max_steps=1"
    Fork(line).ends_with(0)
    totals = api.load_runs("runs").groupby("agent", observed=True).total.first().round()
    assert totals.to_dict() == {"own": 32, "wide": 64}


def test_a_network_that_was_stored_without_pickle_plays_as_it_did():
    assert_plays_as_it_did("torch")


def test_tensors_that_share_memory_still_do_when_the_agent_is_opened():
    write_drifter(
        "import torch", built="self.net = torch.nn.Linear(1, 1); self.w = self.net.bias.data"
    )
    agent = api.load_agent(train(LINE).run[0], trust_code=True).unwrapped
    agent.w[:] = 7
    assert agent.net.bias.item() == 7


def test_a_state_dict_that_is_only_inherited_serves_to_evaluate_but_not_to_resume(capsys):
    edit("mine/agent/dqn.py", "class Dqn:", "class Dqn(nn.Module):")
    edit(
        "mine/agent/dqn.py",
        "space):\n        self.",
        "space):\n        super().__init__(); self.log = open('log', 'a')\n        self.",
    )
    run = train(SHORT).run[0]
    assert "cannot be resumed or lengthened" in capsys.readouterr().err
    assert len(api.evaluate(run, episodes=2, trust_code=True)) == 2
    train(f"{SMALL} protocol.total_steps=2000 reuse=true")
    assert "continuing" not in capsys.readouterr().err


ACTOR = """
import torch

class Mine(torch.nn.Module):
    def __init__(self, env, seed):
        super().__init__()
        self.env, self.mean = env, torch.nn.Linear(3, 1)
        self.optimiser = torch.optim.SGD(self.mean.parameters(), 0.01)

    def draw(self, observation):
        self.spread = torch.distributions.Normal(self.mean(torch.as_tensor(observation)), 0.5)
        return self.spread.sample()

    def train(self, steps):
        observation, _ = self.env.reset()
        for _ in range(steps):
            action = self.draw(observation)
            observation, reward, _, truncated, _ = self.env.step(action.numpy())
            self.optimiser.zero_grad()
            (-0.01 * reward * self.spread.log_prob(action)).backward()
            self.optimiser.step()
            if truncated:
                observation, _ = self.env.reset()

    def policy(self):
        return lambda observation, info: self.draw(observation).numpy()
"""


def test_a_random_actor_with_its_own_loop_learns_alike_with_and_without_tests(capsys):
    algorithms.write("actor", ACTOR + algorithms.SETTINGS)
    line = "env=Pendulum-v1 agent=actor protocol.total_steps=60 protocol.max_steps=20"
    tables = [algorithms.train(f"{line} protocol.tests={tests}") for tests in (0, 1)]
    untested, tested = (algorithms.rows(table, "learn").total_reward for table in tables)
    assert untested.tolist() == tested.tolist()
    assert len(api.evaluate(tables[1].run[0], episodes=2, trust_code=True)) == 2
    assert "warning" not in capsys.readouterr().err
