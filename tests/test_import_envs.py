"""`adaptrl import` for envs that our agents cannot play, or that are not installed."""

from pathlib import Path

import gymnasium
import pytest
from logs import CAR, assert_refused, load, monitor, stored_seeds, write
from reports import Report

import adaptrl as api

WORLD = """
import gymnasium
from gymnasium.spaces import Box, Discrete, Text

class World(gymnasium.Env):
    observation_space, action_space = {spaces}

gymnasium.register("World-v0", World, max_episode_steps=50)
"""
LOG = "steps,return\n20,3\n50,{last}\n"
pytestmark = pytest.mark.usefixtures("uncompiled_here", "no_report_pictures")


@pytest.mark.parametrize(
    "spaces",
    [
        "Box(0, 1, (40,)), Discrete(2)",
        "Box(0, 1, (2,)), Box(-1, 1, (17,))",
        "Text(9), Text(9)",
    ],
)
def test_logs_of_a_users_env_that_we_cannot_play_are_compared(spaces):
    write("world.py", WORLD.format(spaces=spaces))
    load(write("a.csv", LOG.format(last=7)), words="env=world:World-v0", name="A")
    load(write("b.csv", LOG.format(last=9)), words="env=gymnasium env.id=world:World", name="B")
    assert stored_seeds("terminated") == [[True, False]] * 2
    rows = Report(Path("runs"), "--window", 10).csv("summary").set_index("agent")
    assert (rows.comparison.nunique(), rows["mean"].to_dict()) == (1, {"A": 7, "B": 9})


@pytest.mark.parametrize("env", ["CarRacing-v3", "Humanoid-v5"])
def test_gymnasiums_own_wide_envs_keep_their_caps(env):
    load(write("monitor.csv", monitor([999, 1000], env=env)), words=f"env={env}")
    assert stored_seeds("terminated") == [[True, False]]
    assert_refused(f"is a log of {env}", "monitor.csv", words="env=Ant-v5")


@pytest.mark.parametrize("cap", ["", "protocol.max_steps=300"])
def test_a_log_meets_our_runs_though_its_env_was_not_installed_for_the_import(cap, monkeypatch):
    def make(*_, **__):
        raise gymnasium.error.DependencyNotInstalled("it is missing")

    with monkeypatch.context() as patch:
        patch.setattr(gymnasium, "make", make)
        load(write("log.csv", "steps,return\n" + "200,-200\n" * 2), words=f"{CAR} {cap}")
    api.train(*f"{CAR} {cap} agent=grid_q protocol.total_steps=400".split())
    rows = Report(Path("runs")).csv("summary").query("phase == 'learn'")
    assert (rows.comparison.nunique(), {*rows.agent}) == (1, {"DQN", "grid_q"})


def test_an_env_that_is_not_registered_needs_its_cap(capsys):
    log = write("monitor.csv", monitor([3000], env="ALE/Pong-v5"))
    assert_refused("give its cap as protocol.max_steps=N", log, words="env=ALE/Pong-v5")
    load(log, words="env=ALE/Pong-v5 protocol.max_steps=27000")
    assert stored_seeds() == [[3000]]
    assert "is not registered here" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("env=CarRacing-v3 env.kwargs.colour=red", "unexpected keyword argument 'colour'"),
        ("env=CarRacing-v3 env.colour=red", "env.colour"),
        ("env=CartPole-v1 env.low=[0]", "env.low has 1 numbers"),
        ("env=CartPole-v9 protocol.max_steps=50", "cannot make env.id=CartPole-v9"),
        ("env=nowhere:World-v0 protocol.max_steps=50", "cannot import nowhere"),
    ],
)
def test_a_mistake_in_the_env_is_still_refused(words, expected):
    assert_refused(expected, write("log.csv", LOG.format(last=1)), words=words)
