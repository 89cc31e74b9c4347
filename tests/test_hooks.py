"""The public hooks, and the four agents that are built on them."""

import ast
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import write_files
from support import (
    AGENTS,
    ROOT,
    PlainTrainer,
    adaptrl,
    agent,
    assert_same_results,
    behaviour,
    busy,
    finish,
    job,
    learned,
    light,
    only_run,
    play,
    q_values,
    same_arrays,
    table,
)

from adaptrl import extend, load_agent
from adaptrl.agents.parts import parts as parts_of
from adaptrl.config.code import machine_code
from adaptrl.core.agent import unwrapped
from adaptrl.core.errors import UserError
from adaptrl.core.rng import stream
from adaptrl.engine.checkpoints import resume, save_checkpoint
from adaptrl.engine.trainer import Trainer
from adaptrl.extend import ring
from adaptrl.present.pictures import halves
from adaptrl.present.pictures.view import view_of

TINY = "protocol.episodes=4 protocol.max_steps=40"
HEAD = "from typing import NamedTuple\nfrom adaptrl.extend import *\n"
LOG = """
@compiled
class Log(NamedTuple):
    rewards: Growing
    elsewhere: State
    values: Array
    def step(self, agent, state, action, reward, error, learning):
        self.rewards.add().reward = reward
        agent.predict(self.elsewhere, self.values)  # which must not disturb learning
    def measure(self, agent, columns):
        columns[0] = self.rewards.size()
        columns[1] = self.rewards.rows["reward"].sum()

class Settings(settings_of("{code}")):
    extra_columns = {{"logged": int, "earned": float}}
    def column_diagnostics(self, space):
        return Log(growing(reward=float), (0.9,) * space.dims, zeros(space.actions))
"""
XCSF = """
@compiled
class Fittest(NamedTuple):
    def select(self, classifiers, action_set, rng):
        return {parent}

@compiled
class SpareAction0(NamedTuple):
    def vote(self, classifier, mean_fitness):
        return {vote}

@compiled
class Tiles(NamedTuple):
    def draw(self, time, rng):
        return 5, 0.03
    def mutate(self, tilings, resolution, time, rng):
        return 4 * tilings, {resolution}

class Settings(XcsfTileSettings):
    def parent_selection(self):
        return Fittest()
    def deletion_vote(self):
        return SpareAction0()
    def tile_evolution(self, space):
        return Tiles()
"""
XCSF_PARTS = {
    "parent": "action_set[0]",
    "vote": "1e-30 if classifier.action == 0 else 1.0",
    "resolution": "resolution",
}
# With the log, so that one compiled variant has both.
SURGERY = (
    LOG
    + """
@compiled
class Surgery(NamedTuple):
    added: int
    def finish(self, neurons, rng):
        if not self.added:
            return
        for _ in range(self.added):
            neurons.move(neurons.add(rng.below(neurons.size())), 0, rng.uniform(-0.2, 0.2))
        for _ in range(3):
            neurons.merge(rng.below(neurons.size()), rng.below(neurons.size()))
        neurons.remove(rng.below(neurons.size()))

class Settings(Settings):
    added: int
    def episode_end(self):
        return Surgery(self.added)
"""
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def variant(base, source, **fields):
    """Writes it, and returns the words that choose it."""
    code = job(f"agent={base}").code["agent"].name
    Path("mine/agent").mkdir(parents=True, exist_ok=True)
    Path("mine/agent/own.py").write_text(HEAD + source.format(code=code, **fields))
    Path("mine/agent/own.yaml").write_text(f"defaults: [{base}]\ncode: own.py")
    return "--config-dir mine agent=own"


@pytest.mark.parametrize("name", AGENTS)
def test_any_agent_takes_extra_columns_and_state_that_grows_and_resumes(name):
    line = f"{light(name)} {TINY} protocol.max_steps=15"
    made, parent = job(f"{line} {variant(name, LOG)} reuse=true"), play(line, compiled=True)
    broken = PlainTrainer(made, 0)
    while not broken.advance(50):
        save_checkpoint(broken)
        broken = PlainTrainer(made, 0)
        resume(broken, lambda message: None)
        assert broken.loop.steps_learned() > 0
    rows = table(broken)
    assert rows.logged.iloc[-1] > 64  # so the log has grown
    pd.testing.assert_frame_equal(rows.iloc[:, :-2], table(parent))
    assert rows.logged.tolist() == rows.steps.cumsum().tolist()
    assert rows.earned.tolist() == rows.total_reward.cumsum().tolist()
    assert behaviour(broken, states=5) == behaviour(parent, states=5)


@pytest.mark.usefixtures("unsaved_pictures", "few_pixels")
def test_a_compiled_variant_with_growing_state_is_lengthened_loaded_drawn_and_as_in_python():
    line = f"{variant('gng_q_plus', SURGERY)} agent.added=0 protocol.max_steps=200"
    adaptrl(f"{line} protocol.episodes=20 out=whole")
    adaptrl(f"{line} protocol.episodes=10")
    adaptrl(f"{line} protocol.episodes=20 reuse=true")
    folder = job(f"{line} protocol.episodes=20").folder.path
    assert_same_results(folder, only_run("whole"))
    rows = pd.read_parquet(folder / "episodes")
    assert rows.logged.tolist() == rows.steps.cumsum().tolist()
    parent = play("agent=gng_q_plus protocol.max_steps=200 protocol.episodes=20", compiled=True)
    assert rows.neurons.tolist() == table(parent).neurons.tolist()
    assert load_agent(folder, trust_code=True).q_values([0.5, 0.5]).min() < 0
    adaptrl(f"show {folder} --trust-code --out shown")
    assert len(pd.read_csv("shown/parts.csv")) == rows.neurons.iloc[-1]

    line += " agent.added=8 protocol.episodes=25 protocol.max_steps=40"
    assert same_arrays(learned(play(line)), learned(finish(Trainer(job(line), 0), steps=7)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("extra_columns = {{'a': int}}", "need each other"),
        ("extra_columns = {{'neurons': int}}", "has already"),
    ],
)
def test_columns_that_would_stay_empty_or_hide_others_are_refused(body, message):
    words = variant("gng_q_plus", f"class Settings(GngQPlusSettings):\n    {body}")
    with pytest.raises(UserError, match=message):
        play(f"{words} {TINY}")


def test_a_ring_keeps_the_latest():
    latest = ring(3, n=int)
    for n in range(5):
        latest.add().n = n
    assert [latest.at(age).n for age in range(latest.size())] == [4, 3, 2]
    with pytest.raises(IndexError):
        latest.at(3)


def test_the_manuals_tournament_prefers_the_fitter():
    write_files("docs/hooks.md", Path())
    made = agent("--config-dir mine agent=xcsf_tournament agent.entrants=2")
    classifiers, rng = made.population.classifiers, stream(0)
    classifiers["fitness"][:2], classifiers["numerosity"][:2] = (0.6, 0.4), (3, 1)
    wins = [made.discovery.selection.select(classifiers, np.arange(2), rng) for _ in range(2000)]
    assert np.mean(wins) == pytest.approx(3 / 4, abs=0.03)


def call_selection(hook, classifiers, action_set, rng):
    return hook.select(classifiers, action_set, rng)


def call_mutation(hook, lower, upper, rng):
    hook.mutate(lower, upper, rng)


def test_the_manuals_hooks_do_compiled_what_they_do_as_python():
    """Each is compiled alone, as a whole XCSF around it would take ten times as long."""

    def results(prepared):
        line = "--config-dir mine agent=xcsf_tournament"
        made, rng = agent(line), stream(0)
        made.population.classifiers[["fitness", "numerosity"]][:9] = [(n, 1) for n in range(9)]
        args = made.discovery.selection, made.population.classifiers, np.arange(9), rng
        parents = [prepared(call_selection, args, line)(*args) for _ in range(5)]
        line = "--config-dir mine agent=xcsf_gauss agent.mutation_rate=1"
        args = agent(line).discovery.mutation, np.zeros(2), np.ones(2), rng
        prepared(call_mutation, args, line)(*args)
        return parents, args[1].tolist(), args[2].tolist()

    for page in "hooks", "extending":
        write_files(f"docs/{page}.md", Path())
    plain = results(lambda function, *_: function)
    assert results(lambda f, args, line: machine_code(f, args, job(line).code.values())) == plain
    line = f"--config-dir mine agent=tile_errors {TINY}"
    pd.testing.assert_frame_equal(table(play(line, compiled=True)), table(play(line)))


def test_xcsf_obeys_its_hooks():
    line = f"{busy('xcsf_rtc')} {variant('xcsf_rtc', XCSF, **XCSF_PARTS)} protocol.episodes=3"
    trainer = play(line, compiled=True)
    population = trainer.learner.agent.population
    rules = population.classifiers[: population.size()]
    genes = trainer.learner.agent.predictor.genes[rules["gene"]]
    assert set(genes["resolution"]) == {0.025}
    assert {4, 16} <= set(genes["tilings"]) <= {4, 16, 64, 256}
    assert rules["numerosity"][rules["action"] == 0].sum() > 0.6 * population.max_size
    line += " protocol.episodes=1 protocol.max_steps=150"
    plain = behaviour(play(line))
    assert plain == behaviour(play(line, compiled=True))
    other = variant("xcsf_rtc", XCSF, **XCSF_PARTS | {"parent": "action_set[-1]"})
    assert behaviour(play(f"{line} {other}")) != plain


@pytest.mark.parametrize(
    "slip", [{"parent": "10**6"}, {"vote": "-1.0"}, {"resolution": "0.0"}], ids=json.dumps
)
def test_a_hook_that_returns_nonsense_stops_the_seed(slip):
    with pytest.raises((IndexError, ValueError), match="must"):
        play(f"{busy('xcsf_rtc')} {variant('xcsf_rtc', XCSF, **XCSF_PARTS | slip)}")


@pytest.mark.parametrize("name", ["gng_q", "gng_q_plus"])
def test_any_operations_leave_the_gas_whole(name):
    line = f"{variant(name, SURGERY)} agent.added=8 protocol.episodes=25 protocol.max_steps=40"
    plain = play(line)
    network = unwrapped(plain.learner.agent).network
    assert network.size() > 50
    assert network.indices_fit()
    assert network.edges.indices_fit()
    with pytest.raises(IndexError, match="at most 8"):
        play(f"{line} agent.added=99")


def gas(*neurons):
    """Of gng_q_merge, as a chain. Each neuron is x, its Q-vector, and its visits of each action."""
    made = agent("agent=gng_q_merge agent.merge_every=2")
    network = made.network
    network.status[0].neurons = len(neurons)
    for n, (x, q, visits) in enumerate(neurons):
        network.positions[:, n] = x
        network.table.q[4 * n : 4 * n + 4], network.table.visits[4 * n : 4 * n + 4] = q, visits
        if n:
            network.edges.connect(n - 1, n)
    return made.hook, network


def test_a_merge_worked_out_by_hand():
    far, other_policy = (0.9, [-10, -11, -11, -11], 30), (0.0, [-0.01, 0, -1, -1], 30)
    hook, network = gas(other_policy, (0.2, [0, -0.2, -1, -1], 30), (0.6, [0, 0, -1, -1], 10), far)
    network.errors[0] = 5
    for _ in range(3):
        hook.finish(network, stream(0))
    assert network.size() == 4  # the gas still asks for refinement
    network.errors[0] = 0
    sizes = []
    for _ in range(6):
        hook.finish(network, stream(0))
        sizes.append(network.size())
    assert sizes == [4, 3, 3, 3, 3, 3]
    assert [network.position(n, 0) for n in range(3)] == pytest.approx([0, 0.3, 0.9])
    assert (network.q(1, 1), network.visits(1)) == pytest.approx((-0.15, 160))
    assert network.edges.listed() == {(0, 1), (1, 0), (1, 2), (2, 1)}


def test_guided_mutation_widens_less_as_learning_goes_on():
    guidance, rng = agent("agent=xcsf_guided agent.mutation_rate=1").discovery.tiles, stream(0)
    for time, share in (0, 1), (1500, 0.5), (13500, 0.1):
        drawn = np.mean([guidance.draw(time, rng) for _ in range(2000)], axis=0)
        assert drawn == pytest.approx([16, 0.05 * (1 + share)], abs=0.002)
        wider = np.array([guidance.mutate(16, 0.05, time, rng) for _ in range(2000)]) > (16, 0.05)
        assert wider.mean(axis=0) == pytest.approx([share, share], abs=0.04)


@pytest.mark.parametrize("criterion", ["policy", "value"])
def test_adaptive_tiles_split_where_the_task_changes(criterion):
    line = f"agent=adaptive_tiles agent.criterion={criterion} agent.max_tiles=2 agent.patience=300"
    learner, rng = agent(line), stream(0)
    for _ in range(2000):
        state, action = (rng.random(), rng.random()), rng.below(4)
        reward = (3.0 * (action == 0)) if state[1] < 0.5 else float(action == 1)
        learner.learn(state, action, reward, state, True, True, rng)
    space = job(line).space
    parts = parts_of(learner, space)
    assert parts.loc[:, "lower_0":"action"].to_numpy().tolist() == [
        [0, 1, 0, 0.5, 0],
        [0, 1, 0.5, 1, 1],
    ]
    owners = halves.owners(learner, view_of(space, None))
    assert (owners[0, 0], owners[0, -1], owners[-1, 0]) == (1, 1, 2)


def test_vqql_learns_no_value_before_lloyd_has_found_the_centroids():
    learner = agent("agent=vqql agent.codewords=2 agent.samples_per_codeword=2 agent.iterations=2")
    rng = stream(0)
    for x in 0.0, 0.2, 0.1, 1.0, 0.5, 0.5:
        assert not learner.is_ready()
        learner.learn((x, x), 0, -1.0, (x, x), False, True, rng)
    assert learner.codebook[:, 0] == pytest.approx([0.1, 1])
    assert not learner.q.any()
    learner.learn((0.9, 0.9), 2, -1.0, (0.0, 0.0), False, True, rng)
    assert learner.q.tolist() == [[0, 0, 0, 0], [0, 0, -0.5, 0]]


@pytest.mark.parametrize("name", ["xcsf_mean", "gng_smooth"])
def test_the_manuals_predictor_and_interpolation_do_compiled_what_they_do_as_python(name):
    write_files("docs/hooks.md", Path())
    line = f"--config-dir mine env=gridworld agent={name} {TINY}"
    line += " agent.insert_every=1" if name == "gng_smooth" else " agent.ga_every=3"
    assert behaviour(play(line, compiled=True)) == behaviour(play(line))


def test_a_predictor_of_ones_own_needs_an_xcsf_without_tiles():
    write_files("docs/hooks.md", Path())
    source = Path("mine/agent/xcsf_mean.py").read_text().replace("XcsfLinear", "XcsfTile")
    with pytest.raises(UserError, match="derive from XcsfLinearSettings"):
        job(f"{variant('xcsf_c', source)} agent.length=3")


def test_the_manuals_interpolation_worked_out_by_hand():
    write_files("docs/hooks.md", Path())
    own = "agent.rate_decay=0 agent.learning_rate=0.5 agent.discount=0.5"
    made = agent(f"--config-dir mine agent=gng_smooth env=continuous_world env.dims=1 {own}")
    network, rng = made.network, stream(0)
    network.clone(0, True)
    network.positions[0, :3], network.table.q[:6] = [0.9, 0.2, 0.6], [-9, -9, 0, 4, 8, 0]
    assert q_values(made, (0.3,), 2) == pytest.approx([2, 3])  # 3/4 of the second, 1/4 of the third
    made.start((0.3,), True, rng)
    assert made.learn((0.3,), 1, -1.0, (0.6,), False, False, rng) == pytest.approx(0, abs=1e-9)
    assert made.learn((0.6,), 0, 0.0, (0.3,), False, False, rng) == pytest.approx(1.5 - 8)
    trace = 0.5 * 0.9 * 0.5 * -6.5
    assert network.table.q[:6] == pytest.approx([-9, -9, 0, 4 + 0.75 * trace, 4.75, 0.25 * trace])
    assert network.table.visits[:6] == pytest.approx([0, 0, 0, 0.75, 1, 0.25])


WEIGHTS = """
@compiled
class Weights(NamedTuple):
    def neurons(self):
        return {count}
    def weigh(self, distances, weights):
        assert (distances[1:] >= distances[:-1]).all()
        weights[0] = {first}

class Settings(settings_of("{code}")):
    def interpolation(self):
        return Weights()
"""


@pytest.mark.parametrize("name", ["gng_q", "gng_q_plus"])
def test_all_weight_on_the_nearest_neuron_is_the_papers_agent(name):
    line = f"env=maze3 agent={name} agent.insert_every=1 {TINY} protocol.episodes=9"
    own = play(f"{line} {variant(name, WEIGHTS, count=3, first=7.0)}")
    assert behaviour(own) == behaviour(play(line))
    assert own.learner.agent.network.size() > 3


@pytest.mark.parametrize(("count", "first"), [(0, 1), (2, -1), (2, 0), (2, "float('nan')")])
def test_weights_that_make_no_mean_are_refused(count, first):
    with pytest.raises((UserError, ValueError), match="must"):
        play(f"{TINY} {variant('gng_q_plus', WEIGHTS, count=count, first=first)}")


@pytest.mark.parametrize("name", ["adaptive_tiles", "gng_q_merge", "vqql", "xcsf_guided"])
def test_four_agents_need_only_what_users_can_import(name):
    source = (ROOT / "adaptrl" / "agents" / f"{name}.py").read_text("utf-8")
    imported = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith(("adaptrl", "numba")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith(("adaptrl", "numba")):
            imported |= {alias.asname or alias.name for alias in node.names}
    assert imported and imported <= set(extend.__all__)
