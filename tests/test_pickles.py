"""A pickle can run code, so no command opens one without the user's word."""

import contextlib
import pickle
import re
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from own_code import GYM, STAIRS, train, write_stairs
from plain_agents import interrupt, write_drifter
from support import AGENTS, adaptrl, job, light, only_run, rewrite_arrays, rewrite_header

import adaptrl as api
from adaptrl.cli import SUBCOMMANDS
from adaptrl.core.errors import UserError
from adaptrl.runs.arrays import array_names

pytestmark = pytest.mark.usefixtures("uncompiled_here", "no_report_pictures")

PAYS = "class Stairs(Base):\n def pay(s): return s.episodes"
LINE = f"{GYM} --config-dir mine agent=own protocol.episodes=4 protocol.tests=1"
SEARCH = "--trials 1 --confirm 0 seeds=1 agent.rate=1,2"
WITHOUT_A_WORD = {
    "export": "export RUN",
    "video": "show RUN --video",
    "the same": LINE,
    "forced": f"{LINE} force=true seeds=2",
    "longer": f"{LINE} protocol.episodes=6",
    "init": f"{LINE} init=RUN",
    "dry run": f"{LINE} --dry-run",
    "status": "status",
    "report": "report",
    "evaluate": "evaluate RUN --episodes 1 --config-dir mine",
    "show": "show RUN --animate",
    "rerun": "rerun RUN reuse=true",
    "tune": f"tune {LINE} {SEARCH}",
    "import": "import log.csv env=stairs:Stairs-v0 --name other",
    "list": "list --config-dir mine",
    "figures": "figures lanzi --dry-run",
}
WITH_A_WORD = {
    "export": "export RUN --trust-code",
    "resumed": f"{LINE} seeds=2 reuse=true",
    "longer": f"{LINE} protocol.episodes=6 reuse=true",
    "init": f"{LINE} init=RUN reuse=true",
    "evaluate": "evaluate RUN --episodes 1 --trust-code",
    "show": "show RUN --trust-code",
}


class Planted:
    def __reduce__(self):
        return open, ("opened", "w")


def plant(run):
    planted = np.frombuffer(pickle.dumps(Planted()), np.uint8)
    for path in run.rglob("*.npz"):
        names = array_names(path) & {"agent:pickle", "env:pickle"}
        assert names
        rewrite_arrays(path, dict.fromkeys(names, planted))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A run with a finished seed 0, and a checkpoint of seed 1."""
    with contextlib.chdir(folder := tmp_path_factory.mktemp("project")):
        write_stairs(PAYS)
        write_drifter(settings="rate: 1")
        text = Path("mine/agent/own.py").read_text()
        Path("mine/agent/own.py").write_text(
            text.replace("  columns =", "  rate: int\n    columns =")
        )
        Path("log.csv").write_text("steps,total_reward\n60,1\n")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("numba.config.DISABLE_JIT", True)
            train(LINE)
            interrupt(LINE, seed=1)
        plant(only_run("runs"))
    return folder


def opens_a_pickle(project, line):
    shutil.copytree(project, ".", dirs_exist_ok=True)
    with contextlib.suppress(UserError, AssertionError):  # it may refuse, or fail
        adaptrl(line.replace("RUN", str(only_run("runs"))))
    return Path("opened").exists()


@pytest.mark.parametrize("name", WITHOUT_A_WORD)
def test_no_command_opens_a_planted_pickle(project, name):
    assert set(SUBCOMMANDS) <= WITHOUT_A_WORD.keys()
    assert not opens_a_pickle(project, WITHOUT_A_WORD[name])


@pytest.mark.parametrize("name", WITH_A_WORD)
def test_the_users_word_opens_it(project, name):
    assert opens_a_pickle(project, WITH_A_WORD[name])


def test_no_function_opens_one(project):
    shutil.copytree(project, ".", dirs_exist_ok=True)
    run = only_run("runs")
    assert len(api.load_runs(run)) == 5
    saved = api.make_agent("own", gymnasium.make("CartPole-v1"), config_dir="mine")
    saved.save("saved/own.npz")
    plant(Path("saved"))
    for use, place in (api.evaluate, run), (api.load_agent, run), (api.load_agent, "saved/own.npz"):
        with pytest.raises(UserError, match="trust_code=True"):
            use(place)
    assert not Path("opened").exists()


def test_a_scripts_env_is_learned_again_for_an_evaluation_without_trust():
    gymnasium.registry.pop("Stairs-v0", None)
    exec(f"{STAIRS}{PAYS}\ngymnasium.register('Stairs-v0', Stairs)", {"__name__": "__main__"})
    train(f"{GYM} env.id=Stairs-v0 protocol.episodes=4")
    assert api.evaluate("runs", episodes=1, trust_code=True).total_reward.tolist() == [5]
    plant(run := only_run("runs"))
    assert api.evaluate("runs", episodes=1).total_reward.tolist() == [5]
    assert api.load_agent(run).act([0]) in (0, 1)
    # Nor does a run that claims to be from before there were pickles get one opened.
    config = run / "config.yaml"
    config.write_text(re.sub(r"  (test_env|checksum): .*\n", "", config.read_text()))
    rewrite_header(path := run / "agents/seed_0000.npz", env_changed=True)
    rewrite_arrays(path, {"env:state.layout": np.frombuffer(b'{"env": ["dict"]}', np.uint8)})
    assert len(api.evaluate("runs", episodes=1)) == 1
    assert not Path("opened").exists()


@pytest.mark.parametrize("name", AGENTS)
def test_built_in_code_writes_none(name):
    line = (
        f"env=CartPole-v1 {light(name)} protocol.episodes=1 protocol.tests=1 protocol.max_steps=5"
    )
    adaptrl(line)
    assert not [key for key in array_names(job(line).folder.file("agents", 0)) if "pickle" in key]
