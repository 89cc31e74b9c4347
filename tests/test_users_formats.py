"""Plain agents and users' envs that earlier releases stored open, play and act as they did.

The runs in data/format1_users are never rewritten. expected.json has what their release answered.
`pickled` is the first that holds pickles; the others are from before that.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from own_code import train
from support import DATA, adaptrl, edit, only_run

import adaptrl as api

pytestmark = pytest.mark.usefixtures("uncompiled_here")

USERS = DATA / "format1_users"
EXPECTED = json.loads((USERS / "expected.json").read_text())
SEED = 3


def copied(name):
    shutil.copy(USERS / "slopes.py.txt", "slopes.py")
    return only_run(shutil.copytree(USERS / name, name))


def assert_values(agent, name):
    found = agent.q_values(EXPECTED[name]["observations"])
    assert found == pytest.approx(np.array(EXPECTED[name]["q_values"]), rel=1e-5)


def assert_plays_as_it_did(name):
    run = copied(name)
    assert len(api.load_runs(run)) == EXPECTED[name]["rows"]
    assert_values(api.load_agent(run, SEED, trust_code=True), name)
    played = api.evaluate(run, episodes=6, trust_code=True)
    assert played.total_reward.tolist() == pytest.approx(EXPECTED[name]["returns"], rel=1e-9)


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"torch"}))
def test_a_stored_run_plays_as_it_did(name, capsys):
    assert_plays_as_it_did(name)
    assert "changed env" not in capsys.readouterr().err


def test_an_old_run_with_a_new_copy_of_its_env_for_each_test_can_be_exported():
    adaptrl(f"export {copied('plain_on_own_env')} --trust-code --neurons 2 --out made")
    assert len(Path("made/neurons.csv").read_text().splitlines()) == 3


def test_an_agents_own_file_opens_and_keeps_its_values_when_it_is_saved_again():
    api.load_agent(USERS / "hashed.npz", trust_code=True).save("again.npz")
    for path in USERS / "hashed.npz", "again.npz":
        assert_values(api.load_agent(path, trust_code=True), "plain")


def test_an_old_agent_is_reused_and_learns_on():
    run = copied("plain")
    Path("mine/agent").mkdir(parents=True)
    shutil.copy(run / "source/agent.py.txt", "mine/agent/hashed.py")
    shutil.copy(run / "source/agent/cells.py.txt", "mine/agent/cells.py")
    Path("mine/agent/hashed.yaml").write_text("code: hashed.py")
    line = "--config-dir mine env=cart_pole_v1 agent=hashed protocol.episodes=12 out=plain"
    line += f" protocol.test_every=4 protocol.tests=2 first_seed={SEED}"
    assert train(f"{line} reuse=true").equals(api.load_runs(run))
    child = train(f"{line} protocol.episodes=1 init={run}").run[0]
    old, new = (api.load_agent(each, SEED, trust_code=True).unwrapped.q for each in (run, child))
    assert 0 < (old != new).sum() < (old != 0).sum()


def test_an_env_that_was_edited_since_an_old_run_is_known_for_another(capsys):
    run = copied("plain_on_own_env")
    edit("slopes.py", "return self.episodes", "return -self.episodes")
    api.evaluate(run, episodes=1, trust_code=True)
    assert "changed env" in capsys.readouterr().err
