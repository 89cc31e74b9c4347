"""`adaptrl export`: the fits, the search and the verdict, and the command on all kinds of agent."""

import runpy
from pathlib import Path

import algorithms
import numpy as np
import pandas as pd
import pytest
from support import AGENTS, adaptrl, light, only_run
from test_controller_files import compiled_act

from adaptrl import api
from adaptrl.core.errors import UserError
from adaptrl.core.metric import Metric
from adaptrl.export.fitting import Examples, Fit
from adaptrl.export.outputs import FixedActions, LinearLaws
from adaptrl.export.verdict import Scores

pytestmark = pytest.mark.usefixtures("nothing_new_compiled")

TASKS = """
class Sides(gymnasium.Env):
    '''One step. Action 1 pays where the first number lies above 1000, and action 0 elsewhere.'''
    observation_space, action_space = spaces.Box(-1e4, 1e4, (3,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.float32([1000 + self.np_random.normal(), self.np_random.normal() / 1e3, 7])
        return self.state, {}

    def step(self, action):
        return self.state, float(action == (self.state[0] > 1000)), True, False, {}

class Aim(Sides):
    '''The best action is 5 + |first number - 1000|.'''
    action_space = spaces.Box(0, 20, (1,))

    def step(self, action):
        assert action in self.action_space
        return self.state, 1 - abs(5 + abs(self.state[0] - 1000) - action[0]), True, False, {}

class Blind(Sides):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state[1] = np.nan if self.state[0] > 1003.4 else 0
        return self.state, {}

gymnasium.register("Blind-v0", Blind)
gymnasium.register("Sides-v0", Sides)
gymnasium.register("Aim-v0", Aim)
"""
ONCE = "protocol.episodes=300 protocol.test_every=300 protocol.tests=1"


def run_of_policy(env, action, more=""):
    """A run of an algorithm whose policy is an expression in `observation`."""
    source = algorithms.RANDOM.replace("info: self.env.action_space.sample()", f"info: {action}")
    algorithms.write("mine", f"import numpy as np\n{source}{algorithms.SETTINGS}")
    Path("tasks.py").write_text(algorithms.ENVS + TASKS)
    return algorithms.train(f"env.id=tasks:{env} env=gymnasium agent=mine {ONCE} {more}").run[0]


def export(run, line="", status=0):
    adaptrl(f"export {run} --out made --trust-code --config-dir mine {line}", status=status)
    return runpy.run_path("made/controller.py")["act"]


@pytest.fixture
def small_search(monkeypatch, unsaved_pictures):
    """An export in this process, with little effort."""
    monkeypatch.setattr("adaptrl.config.job.CAN_FORK", False)
    little = {
        "search.CHOICE_STEPS": 20, "search.ROUND_STEPS": 10, "search.SIZE_ROUNDS": 1,
        "search.SIZES": (1, 2, 3, 4), "command.REPORT_STEPS": 20, "regions.ITERATIONS": 5,
        "episodes.LEAST_EPISODES": 2, "command.LEAST_EPISODES": 2, "pictures.PIXELS": 8,
    }  # fmt: skip
    for name, value in little.items():
        monkeypatch.setattr(f"adaptrl.export.{name}", value)


def fitted(kind, states, answers, size):
    arrays = states, kind.targets(answers), np.full(len(states), 1 / len(states))
    fit = Fit(kind, Examples(*(np.float32(array) for array in arrays)), np.random.default_rng(0))
    neurons = fit.improved(fit.first_neuron(), 2 * size)
    for _ in range(3):
        neurons = fit.improved(neurons, size)
    return neurons, neurons.regions.chances(fit.states).argmax(axis=0)


def test_neurons_find_stripes_and_ignore_an_axis_of_noise():
    states = np.random.default_rng(1).normal(size=(1000, 2))
    best = (np.abs(states[:, 0]) > 0.7).astype(int)
    values = np.eye(2)[best]
    neurons, nearest = fitted(FixedActions(values), states, values, size=3)
    assert np.mean(neurons.outputs[nearest] == best) > 0.98


def test_one_neuron_takes_the_action_that_loses_least_and_not_the_commonest():
    states = np.random.default_rng(1).normal(size=(100, 1))
    values = np.array([[0.0, -0.01, -1.0]] * 70 + [[-1.0, 0.0, -1.0]] * 30)
    assert fitted(FixedActions(values), states, values, size=1)[0].outputs.tolist() == [1]


def test_two_laws_recover_the_slopes_of_a_kink():
    states = np.random.default_rng(1).uniform(-1.5, 1.5, (1000, 2))
    actions = np.abs(states[:, :1]) / 2
    neurons, _ = fitted(LinearLaws(states, actions), states, actions, size=2)
    laws = sorted(neurons.outputs[..., 0].tolist(), key=lambda law: law[1])
    np.testing.assert_allclose(laws, [[0, -0.5, 0], [0, 0.5, 0]], atol=0.02)


@pytest.mark.parametrize(
    ("metric", "change", "matched", "words"),
    [
        (Metric.RETURN, -4, True, "matches the agent to within 5%. On 40 new starts, its mean "),
        (Metric.RETURN, -9, True, "falls short on new starts. On 40 new starts, its mean score"),
        (Metric.STEPS, -9, True, "is 9.0 better than the agent's (95% interval: 8.7 to 9.3)"),
        (Metric.RETURN, -5.2, True, "but on new starts its mean lies beyond that"),
        (Metric.STEPS, 0, False, "No controller matched"),
    ],
)
def test_the_verdict_needs_the_search_and_the_new_starts(metric, change, matched, words):
    agent = np.linspace(50, 150, 40)
    ours = agent + change + np.resize([1, -1], 40)
    scores = Scores(metric, agent, {3: ours}, 3, 0.05, matched, has_one_episode=False)
    assert words in scores.sentences()
    assert scores.matches == (matched and metric.sign * change > -5.3)


def test_an_algorithm_becomes_two_neurons_that_are_judged_on_the_starts_of_evaluate(capfd):
    run = run_of_policy("Sides-v0", "int(observation[0] > 1000.1)")
    act = export(run)
    told = capfd.readouterr()
    assert "2 neurons matches the agent" in told.out and "1 neuron: no match" in told.err
    recorded = np.float32([[x, 0, 7] for x in np.linspace(997, 1003, 60)])
    act_in_c = compiled_act(Path("made/controller.c"), 1)
    assert [[act(o)] for o in recorded] == [act_in_c(o) for o in recorded]
    assert (act(recorded[0]), act(recorded[-1])) == (0, 1)

    sizes = pd.read_csv("made/sizes.csv")
    assert [*sizes] == ["neurons", "mean", "ci_low", "ci_high"]
    assert (
        sizes.neurons.fillna(0).tolist() == [1, 2, 0] and len(pd.read_csv("made/neurons.csv")) == 2
    )
    agents = api.evaluate(run, episodes=2000, trust_code=True, config_dir="mine").total_reward
    assert sizes["mean"][2] == pytest.approx(agents.mean()) and 0.9 < agents.mean() < 1

    first = {path: path.read_bytes() for path in Path("made").glob("*.*")}
    assert first[Path("made/index.html")].count(b"<img") == 2
    export(run)
    assert {path: path.read_bytes() for path in Path("made").glob("*.*")} == first


def test_real_actions_become_linear_laws_in_the_envs_units():
    act = export(
        run_of_policy("Aim-v0", "np.float32([5 + abs(observation[0] - 1000)])"), "--neurons 2"
    )
    assert [act([x, 0, 7])[0] for x in (998, 1001, 1100)] == pytest.approx([7, 6, 20], abs=0.1)
    assert pd.read_csv("made/sizes.csv").neurons.dropna().tolist() == [2]


def test_a_controller_needs_no_statistics_of_a_normaliser():
    wrappers = "env.wrappers=[gymnasium.wrappers.NormalizeObservation]"
    act = export(run_of_policy("Sides-v0", "int(observation[0] > 0)", wrappers), "--neurons 2")
    assert [act([x, 0, 7]) for x in (999, 1001)] == [0, 1]
    assert "as they enter NormalizeObservation" in Path("made/controller.c").read_text()


def test_an_observation_that_is_nan_is_named():
    run = run_of_policy("Blind-v0", "0")
    with pytest.raises(UserError, match="observation that is NaN"):
        export(run)


def test_pictures_as_observations_and_untrusted_code_are_refused():
    run = run_of_policy("Picture-v0", "0")
    with pytest.raises(UserError, match="pass --trust-code"):
        adaptrl(f"export {run}")
    with pytest.raises(UserError, match=r"a controller needs .* 4800 dimensions"):
        export(run)


def test_a_controller_finds_its_way_round_a_wall_from_every_start(monkeypatch, unsaved_pictures):
    monkeypatch.setattr("adaptrl.config.job.CAN_FORK", False)
    monkeypatch.setattr("adaptrl.export.search.CHOICE_STEPS", 4000)
    monkeypatch.setattr("adaptrl.export.search.ROUND_STEPS", 1000)
    monkeypatch.setattr("adaptrl.export.command.REPORT_STEPS", 1000)
    wall = "env=gridworld env.obstacles=[[0.4,0.3,0.5,1]] env.step_size=0.1"
    adaptrl(f"{wall} agent=grid_q agent.bins=10 protocol.episodes=3000")
    adaptrl(f"export {only_run('runs')} --neurons 12 --out made")
    ours, agents = pd.read_csv("made/sizes.csv")["mean"]
    assert ours < 1.05 * agents < 20


@pytest.mark.usefixtures("small_search")
@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_can_be_exported(name):
    adaptrl(f"env=maze3 {light(name)} protocol.episodes=2 protocol.max_steps=10")
    adaptrl("export runs --within 100%")
    (path,) = Path("runs/export").glob("*/seed_0000/controller.py")
    assert runpy.run_path(path)["act"]([0.5, 0.5]) in range(4)


@pytest.mark.usefixtures("small_search")
def test_without_a_match_the_closest_is_written_and_the_status_is_1(capsys, monkeypatch):
    monkeypatch.setattr("adaptrl.export.search.CHOICE_STEPS", 1000)
    adaptrl("env=maze3 agent=grid_q protocol.episodes=3000 protocol.max_test_steps=200")
    run = only_run("runs")
    adaptrl(f"export {run} --out made", status=1)
    assert "No controller matched the agent to within 5%" in capsys.readouterr().out
    assert pd.read_csv("made/sizes.csv").neurons.dropna().tolist() == [2, 4]

    Path("mine").mkdir()
    Path("mine/controller.py").write_text("# my own")
    for words, message in {
        "--out mine": "controller.py would be replaced",
        "--out mine/controller.py": "is a file",
        "--seed 3": "no agent for seed 3",
        "--neurons 0": "from 1 to 256",
        "--neurons 257": "from 1 to 256",
        "--within nan": "not a percentage",
    }.items():
        with pytest.raises(UserError, match=message):
            adaptrl(f"export {run} {words}")
    assert Path("mine/controller.py").read_text() == "# my own"
