"""`env.wrappers` and `env.record`, for every kind of agent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from algorithms import RANDOM, SETTINGS, rows, train, write
from support import AGENTS, adaptrl, edit, job, light, only_run

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.core.yaml_files import as_yaml, load_yaml
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.folder import checksum
from adaptrl.user.gym_env import learning_env

pytestmark = pytest.mark.usefixtures("uncompiled_here")

STOCK = "gymnasium.wrappers"
SHORT = "protocol.episodes=4 protocol.test_every=2 protocol.tests=2"
SHAPING = """
import gymnasium

class Scaled(gymnasium.RewardWrapper):
    def __init__(self, env, factor=2):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return reward * self.factor

def plus_one(env):
    return gymnasium.wrappers.TransformReward(env, lambda reward: reward + 1)

def nothing(env):
    pass

def normalised():
    return gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))

gymnasium.register("Normalised-v0", normalised)
gymnasium.register("Pole-v0", lambda: gymnasium.make("CartPole-v1"))
"""


@pytest.fixture(autouse=True)
def users_files(uncompiled_here):
    write("random", RANDOM + SETTINGS)
    Path("shaping.py").write_text(SHAPING)


@pytest.mark.parametrize("agent", [*map(light, AGENTS), "agent=random"])
def test_every_agent_gets_the_wrappers_and_the_columns(agent):
    wrappers = f"[{{{STOCK}.TimeLimit:{{max_episode_steps:3}}}},{STOCK}.RecordEpisodeStatistics]"
    table = train(f"env=FrozenLake-v1 {agent} {SHORT} env.wrappers={wrappers} env.record=[prob]")
    assert table.steps.max() == 3
    assert table.prob.to_numpy() == pytest.approx(1 / 3)


@pytest.mark.parametrize("agent", ["grid_q", "random"])
def test_wrappers_apply_innermost_first(agent):
    scaled = "{shaping.Scaled:{factor:10}}"
    for wrappers, reward in (f"{scaled},shaping.plus_one", 11), (f"shaping.plus_one,{scaled}", 20):
        table = train(f"env=CartPole-v1 agent={agent} {SHORT} env.wrappers=[{wrappers}]")
        assert set(table.total_reward / table.steps) == {reward}


def test_a_users_wrapper_is_users_code():
    line = f"env=CartPole-v1 agent=grid_q {SHORT} env.wrappers=[shaping.Scaled]"
    first = train(line).run[0]
    with pytest.raises(UserError, match="reuse=true"):
        train(line)
    edit("shaping.py", "factor=2", "factor=3")
    assert train(line).run[0] != first
    with pytest.raises(UserError, match=r"env.wrappers runs shaping.Scaled.*trust"):
        api.evaluate(first, episodes=2)
    Path("shaping.py").unlink()
    played = api.evaluate(first, episodes=2, trust_code=True)
    assert set(played.total_reward / played.steps) == {2}


def test_a_wrapper_may_share_the_module_of_the_env():
    table = train(f"env=shaping:Normalised-v0 agent=random {SHORT} env.wrappers=[shaping.Scaled]")
    assert set(table.total_reward / table.steps) == {2}
    assert len(api.evaluate("runs", episodes=2, trust_code=True)) == 2


def test_gymnasiums_statistics_reach_tests_evaluations_and_longer_runs():
    wrapped = f"env=CartPole-v1 env.wrappers=[{STOCK}.NormalizeObservation] agent=cmac {SHORT}"
    copied = wrapped.replace("CartPole-v1", "shaping:Pole-v0") + " protocol.max_steps=500"
    train(wrapped)
    longer = [train(f"{line} protocol.episodes=30") for line in (wrapped, copied)]
    pd.testing.assert_frame_equal(*map(rows, longer))
    ours = api.evaluate(longer[0].run[0], episodes=10)  # which needs no trust
    theirs = api.evaluate(longer[1].run[0], episodes=10, trust_code=True)
    assert ours.steps.tolist() == theirs.steps.tolist()
    changed = api.evaluate(longer[0].run[0], "env.revision=2", episodes=10)
    assert changed.steps.tolist() == ours.steps.tolist()


@pytest.mark.parametrize("env", ["shaping:Pole-v0", "CartPole-v1"])
def test_one_test_does_not_shift_the_statistics_for_the_next(env):
    wrappers = f"env.wrappers=[{STOCK}.NormalizeReward]"
    train(f"env={env} {wrappers} agent=cmac {SHORT}")
    played = api.evaluate("runs", episodes=20, trust_code=True)
    assert np.ptp(played.total_reward / played.steps) < 1e-9  # each step pays the same


def test_statistics_also_reach_a_new_instance_of_a_users_env():
    line = f"env=CartPole-v1 agent=cmac {SHORT} protocol.episodes=30"
    line += f" env.wrappers=[{STOCK}.NormalizeObservation,{{shaping.Scaled:{{factor:1}}}}]"
    copied, new = (train(f"{line} env.test_env={way}") for way in ("copy", "new"))
    pd.testing.assert_frame_equal(rows(copied), rows(new))
    played = [api.evaluate(each.run[0], episodes=10, trust_code=True) for each in (copied, new)]
    assert played[0].steps.tolist() == played[1].steps.tolist()


def test_checking_a_saved_env_leaves_its_statistics_as_learning_left_them():
    line = f"env=CartPole-v1 agent=cmac {SHORT} reuse=true"
    line += f" env.wrappers=[{STOCK}.NormalizeObservation,shaping.Scaled]"
    train(f"{line} protocol.episodes=20")
    longer, unbroken = (train(f"{line} protocol.episodes=40 out={out}") for out in ("runs", "anew"))
    pd.testing.assert_frame_equal(rows(longer), rows(unbroken))


def test_a_wrapper_that_changes_the_observations_changes_the_space():
    stacked = f"env.wrappers=[{{{STOCK}.FrameStackObservation:{{stack_size:2}}}}]"
    assert job(f"env=CartPole-v1 {stacked}").space.dims == 8
    reshaped = job(f"env=CartPole-v1 env.wrappers=[{{{STOCK}.ReshapeObservation:{{shape:[2,2]}}}}]")
    assert learning_env(Trainer(reshaped, 0).envs).observation_space.shape == (2, 2)
    clipped = job(f"env=CartPole-v1 env.wrappers=[{{{STOCK}.ClipReward:{{max_reward:0.5}}}}]")
    assert clipped.space == job("env=CartPole-v1").space


def test_a_built_in_env_is_wrapped_under_its_gymnasium_id():
    words = f"agent=grid_q {SHORT} protocol.max_steps=5 env.wrappers=[shaping.Scaled]"
    with pytest.raises(UserError, match="env=adaptrl/Maze3-v0"):
        train(f"env=maze3 {words}")
    assert train(f"env=adaptrl/Maze3-v0 {words}").total_reward.min() == 5 * 2 * -0.5


def test_one_wrapper_has_one_folder_however_it_is_written():
    name = f"{STOCK}.FlattenObservation"
    entries = name, f"{{{name}:{{}}}}", f"{{{name}:null}}"
    assert len({job(f"env=CartPole-v1 env.wrappers=[{entry}]").hash for entry in entries}) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("env.wrappers=shaping.Scaled", "square brackets"),
        ("env.wrappers=[FlattenObservation]", f"did you mean {STOCK}.FlattenObservation"),
        (f"env.wrappers=[{STOCK}.FlatObservation]", f"did you mean {STOCK}.FlattenObservation"),
        (f"env.wrappers=[{STOCK}.TimeLimit]", "cannot apply .*max_episode_steps"),
        ("env.wrappers=[{shaping.Scaled:3}]", "write a dotted name"),
        ("env.wrappers=[{shaping.Scaled:null,factor:3}]", "write a dotted name"),
        ("env.wrappers=[shaping.Missing]", "cannot apply shaping.Missing"),
        ("env.wrappers=[missing.Scaled]", "No module named .missing."),
        ("env.wrappers=[shaping.nothing]", "and not an env"),
        ("env.wrappers=[__main__.Scaled]", "move it to a module"),
        ("env.record=[steps]", "cannot have that name"),
        ("env.record=[a.b]", "cannot have that name"),
        ("env.record=[word]", r"info\['word'\] must be one number"),
        ("env.record=[word] agent=random", r"info\['word'\] must be one number"),
        ("env.record=[neurons] agent=gng_q", "a column of the agent's"),
    ],
)
def test_a_bad_entry_is_named(words, message):
    with pytest.raises(UserError, match=message):
        train(f"env=tasks:Cue-v0 agent=grid_q {SHORT} {words}")


def test_a_strangers_run_may_not_write_videos():
    train(f"env=CartPole-v1 agent=grid_q {SHORT} env.wrappers=[{STOCK}.FlattenObservation]")
    with pytest.raises(UserError, match="trust"):
        api.evaluate(_with_wrapper(only_run("runs"), "RecordVideo"))


def _with_wrapper(run, name):
    config = load_yaml(run / "config.yaml")
    config["env"]["wrappers"] = [f"{STOCK}.{name}"]
    del config["facts"]["checksum"]
    config["facts"]["checksum"] = checksum(config)
    (run / "config.yaml").write_text(as_yaml(config))
    return run


@pytest.mark.usefixtures("unsaved_pictures")
def test_a_report_gives_the_success_rate():
    line = "-m env=tasks:Cue-v0 agent=grid_q,gng_q,random protocol.total_steps=90 seeds=2"
    table = train(f"{line} env.record=[is_success,t]")
    assert table.is_success.tolist() == table.total_reward.tolist()
    assert set(table.t) == {3}
    adaptrl("report runs --out returns")
    adaptrl("report runs --metric is_success --out successes")
    returns, successes = (pd.read_csv(f"{out}/summary.csv") for out in ("returns", "successes"))
    same = ["agent", "measure", "mean"]
    pd.testing.assert_frame_equal(returns[same], successes[same])
    assert "success rate" in Path("successes/index.html").read_text()
    played = api.evaluate("runs", episodes=9, trust_code=True)
    assert played.is_success.tolist() == played.total_reward.tolist()


@pytest.mark.usefixtures("unsaved_pictures")
def test_a_key_that_only_some_episodes_give_has_no_mean(capsys):
    with pytest.warns(UserWarning, match="episodes ended without won in their info"):
        table = train("env=tasks:Cue-v0 agent=random protocol.episodes=20 env.record=[won]")
    assert table.won.isna().tolist() == (table.total_reward == 0).tolist()
    adaptrl("report runs")
    with pytest.raises(UserError, match="no seed"):
        adaptrl("report runs --metric won")
    assert "has no won in some tests" in capsys.readouterr().err


def test_compiled_code_records_beside_an_agents_columns(monkeypatch):
    line = f"env=FrozenLake-v1 agent=grid_q {SHORT} env.record=[prob]"
    plain = rows(train(line))
    monkeypatch.setattr("numba.config.DISABLE_JIT", False)
    pd.testing.assert_frame_equal(rows(train(f"{line} out=compiled")), plain)
    assert np.isfinite(plain.prob).all()
