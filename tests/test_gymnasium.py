"""Any Gymnasium env as an env of adaptrl."""

import re

import gymnasium
import numpy as np
import pandas as pd
import pytest
from support import PlainTrainer, adaptrl, finish, job, only_run, play, table
from test_protocol import Recorder

import adaptrl as api
from adaptrl.core.errors import UserError

CORRIDOR = """
import gymnasium, numpy as np
PAY = 1.0
def pay():
    return PAY
class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 2, (1,))
    action_space = gymnasium.spaces.Discrete(2, start=5)
    def __init__(self, end=4):
        self.end = end
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return np.array([0], np.float32), {}
    def step(self, action):
        self.x += {5: 0, 6: 1}[action]
        return np.array([self.x], np.float32), pay() * (action - 5), self.x >= self.end, False, {}
gymnasium.register("Corridor-v0", Corridor, max_episode_steps=6, disable_env_checker=True)
"""
LINE = "env=gymnasium env.id=Corridor-v0 protocol.episodes=1 protocol.tests=1 agent=tile_coding"


def run_cell(text):
    """As a notebook does: the class has no file."""
    gymnasium.registry.pop("Corridor-v0", None)
    exec(text, {"__name__": "__main__"})


@pytest.mark.parametrize(("action", "steps", "terminal"), [(1, 4, True), (0, 6, False)])
def test_termination_is_kept_apart_from_truncation(action, steps, terminal):
    run_cell(CORRIDOR)
    trainer = PlainTrainer(job(f"{LINE} protocol.max_steps=99"), 0)
    trainer.agent = Recorder(action, [], [])
    rows = table(finish(trainer))
    assert [step[1] for step in trainer.agent.steps] == [False] * (steps - 1) + [terminal]
    assert (rows.steps.tolist(), rows.terminated.tolist()) == ([steps] * 2, [terminal] * 2)


def test_a_notebook_env_is_learned_and_its_agent_acts_in_the_envs_numbers(tmp_path, capsys):
    run_cell(CORRIDOR)
    adaptrl(f"{LINE} protocol.episodes=80 env.kwargs.end=5", f"out={tmp_path}")
    assert re.search(r"return, last .* 5\.0\n", capsys.readouterr().out)
    gymnasium.registry.pop("Corridor-v0")
    assert api.load_agent(only_run(tmp_path), 0).act([7.0]) == 6


@pytest.mark.parametrize(
    ("old", "new"),
    [("PAY = 1.0", "PAY = 2.0"), ("return PAY", "return -PAY"), ("self.x = 0", "self.x = 1"),
     ("end=4", "end=3"), ("steps=6", "steps=7"), ("Box(0, 2", "Box(0, 3")],
)  # fmt: skip
def test_an_edit_to_a_notebook_env_gets_a_folder_of_its_own(old, new):
    hashes = []
    for text in CORRIDOR, "\n# run again\n" + CORRIDOR, CORRIDOR.replace(old, new):
        run_cell(text)
        hashes.append(job(f"{LINE} protocol.max_steps=9").hash)
    assert hashes[0] == hashes[1] != hashes[2]


def test_an_error_in_the_env_stops_the_seed_with_its_message(tmp_path):
    run_cell(CORRIDOR.replace("return PAY", "raise RuntimeError('out of cheese')"))
    with pytest.raises(UserError, match="Corridor-v0 raised RuntimeError: out of cheese"):
        api.train(*LINE.split(), f"out={tmp_path}")


def test_runs_are_seeded_and_tests_have_an_instance_of_their_own():
    line = "env=gymnasium agent=cmac protocol.episodes=20"
    one, again, fewer_tests = (
        table(play(more, compiled=True)) for more in (line, line, f"{line} protocol.tests=1")
    )
    pd.testing.assert_frame_equal(one, again)
    assert np.array_equal(one[~one.is_test].steps, fewer_tests[~fewer_tests.is_test].steps)
    assert not one.steps.equals(table(play(line, seed=1, compiled=True)).steps)
    trainer = PlainTrainer(job(line), 0)
    assert len({id(env.call.driver.env) for env in trainer.envs}) == 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("env.id=Pendulum-v1", "Box observations and Box actions"),
        ("env.id=FrozenLake-v1", "Discrete observations"),
        ("env.id=Cartpole-v1", "CartPole"),
        ("env.kwargs.colour=red", "check env.id and env.kwargs"),
        ("env.low=[0,0]", "one for each of the 4 dimensions"),
        ("env.low=[9,0,0,0]", "a finite low below a finite high"),
        ("env.id=Corridor-v0", "no finite bounds in dimensions [0]"),
    ],
)
def test_what_cannot_be_learned_is_refused(line, expected):
    run_cell(CORRIDOR.replace("Box(0, 2", "Box(0, np.inf"))
    with pytest.raises(UserError, match=re.escape(expected)):
        job(f"env=gymnasium {line}")
