"""Every kind of space: categories, axes without bounds, many dimensions, and Boxes of actions."""

import copy
import math
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from gymnasium.wrappers import ClipAction, RescaleAction, TimeLimit, TransformAction
from own_code import train
from plain_agents import interrupt
from support import AGENTS, LIGHT, adaptrl, assert_same_results, job, light, only_run

import adaptrl as api
from adaptrl.config.compose import KEEP_CATEGORIES
from adaptrl.core.errors import UserError
from adaptrl.core.rescaling import squash, unsquash
from adaptrl.core.scale_review import LEAST_STEPS
from adaptrl.core.text import listed
from adaptrl.engine.resources import memory_per_seed

pytestmark = pytest.mark.usefixtures("nothing_new_compiled")

KEEPERS = ["cmac", "grid_q", "multiscale", "tile_coding"]
TILE_CODERS = ["cmac", "multiscale", "tile_coding"]
UNBOUNDED = "env=CartPole-v1 env.low=[-inf,-inf,-1,-1e38] env.high=[inf,inf,1,9]"
OPEN = spaces.Box(-np.inf, np.inf, (1,))


def agent_for(name, observations, **settings):
    env = gymnasium.Env()
    env.observation_space, env.action_space = observations, spaces.Discrete(2)
    few = (word.removeprefix("agent.").split("=") for word in LIGHT.get(name, "").split())
    return api.make_agent(name, env, **{key: int(value) for key, value in few} | settings)


def teach(agent, lessons):
    """Episodes of one step, each of which pays for one action."""
    for observation, best in lessons:
        action = agent.act(observation, learning=True)
        agent.learn(observation, action, 1.0 if action == best else -1.0, observation, True, False)
    return agent


@pytest.mark.parametrize("name", KEEPERS)
def test_learning_about_one_category_leaves_its_neighbours_as_it_does_all_others(name):
    agent = teach(agent_for(name, spaces.Discrete(500, start=3)), [(137, 1)] * 5)
    q = agent.q_values(np.arange(3, 503))
    touched = np.flatnonzero(q.any(axis=1)) + 3  # hashing may add one or two, anywhere
    assert len(touched) < 4 and [n for n in touched if abs(n - 137) < 9] == [137]


@pytest.mark.parametrize("name", KEEPERS)
def test_categories_within_a_dict_are_kept_apart_beside_a_line(name):
    space = spaces.Dict(room=spaces.Discrete(300), x=spaces.Box(0, 1, (1,)))
    lessons = [({"room": room, "x": [0.5]}, room % 2) for room in range(100, 106)]
    agent = teach(agent_for(name, space), lessons * 10)
    assert [agent.act(observation) for observation, _ in lessons] == [0, 1] * 3
    assert len(agent.parts())


def test_each_other_agent_says_that_it_mixes_categories_and_names_those_that_do_not(capsys):
    assert listed(KEEPERS).replace(", tile", " and tile") == KEEP_CATEGORIES
    for name in AGENTS:
        job(f"env=FrozenLake-v1 agent={name} env.categories=[]")
        assert not capsys.readouterr().err
        job(f"env=FrozenLake-v1 agent={name}")
        assert (KEEP_CATEGORIES in capsys.readouterr().err) == (name not in KEEPERS)


def test_given_bounds_never_merge_categories():
    space = job("env=Blackjack-v1 env.low=[4,1,0] env.high=[21,10,1] agent=cmac").space
    assert (space.counts, space.low) == ((18, 10, 2), (3.5, 0.5, -0.5))


@pytest.mark.parametrize("edge", [np.inf, np.finfo(np.float32).max, 1e9])
def test_a_huge_bound_is_none(edge):
    box = spaces.Box(np.float32([-edge, 0, -5]), np.float32([edge, edge, 5]))
    space = agent_for("cmac", box)._learner.space
    assert (space.low, space.high) == ((-math.inf, 0, -5), (math.inf, math.inf, 5))
    assert agent_for("cmac", box, low=[-1, 0, -1], high=[1, 2, 1])._learner.space.high == (1, 2, 1)


def test_squashing_keeps_the_order_of_far_states_and_can_be_undone():
    far = np.concatenate([-np.geomspace(1e5, 0.01), np.geomspace(0.01, 1e5)])
    squashed = np.array([*map(squash, far)])
    assert (np.diff(squashed) > 0).all() and np.abs(squashed).max() < 0.5
    assert unsquash(squashed) == pytest.approx(far)


def warmed_up(name, spread, **settings):
    near = np.random.default_rng(0).normal(0, spread, (LEAST_STEPS // 2, 1))
    return teach(agent_for(name, OPEN, **settings), [(x, 0) for x in near])


@pytest.mark.parametrize("spread", [1e-6, 1e4])
@pytest.mark.parametrize("name", TILE_CODERS)
def test_states_that_come_only_late_are_told_apart_at_any_scale(name, spread):
    lessons = [([far * spread], n % 2) for n, far in enumerate((-90, 50, 54, 58))]
    agent = teach(warmed_up(name, spread), lessons * 15)
    assert [agent.act(observation) for observation, _ in lessons] == [0, 1, 0, 1]


@pytest.mark.parametrize("name", KEEPERS)
def test_an_axis_that_was_constant_gets_its_scale_when_it_moves(name):
    lessons = [([0.0], 0), ([0.01], 1), ([-0.01], 1)]
    agent = teach(warmed_up(name, 0.0), lessons * 15)
    assert [agent.act(observation) for observation, _ in lessons] == [0, 1, 1]


@pytest.mark.parametrize("name", AGENTS)
def test_without_bounds_any_agent_resumes_and_is_saved_with_its_scale(name, monkeypatch, capsys):
    monkeypatch.setattr("adaptrl.core.scale_review.LEAST_STEPS", 20)
    small = "agent.max_tilings=1" * name.startswith(("xcsf_rtc", "xcsf_tc", "xcsf_g"))
    line = f"{UNBOUNDED} {light(name)} {small} protocol.max_steps=5 protocol.episodes=14"
    unbroken = train(f"{line} protocol.tests=1 out=unbroken").run[0]
    with monkeypatch.context() as patch:
        patch.setattr("adaptrl.engine.trainer.MAX_TURN_STEPS", 5)
        interrupt(f"{line} protocol.tests=1", after=11)
    adaptrl(f"{line} protocol.tests=1")
    assert "resumes from" in capsys.readouterr().err
    assert_same_results(only_run("runs"), Path(unbroken))
    (agent := api.load_agent(unbroken)).save("mine.npz")
    states = [[0, 0, 0, 0], [0, 1e300, 0, -1e300], [0.01, 0.3, 0.01, -0.4]]
    assert np.isfinite(q := agent.q_values(states)).all()
    assert np.array_equal(api.load_agent("mine.npz").q_values(states), q)
    assert not agent.parts().isna().any(axis=None)


def test_parts_without_bounds_are_in_the_envs_units():
    agent = teach(warmed_up("grid_q", 100.0), [([x], int(x > 0)) for x in range(-900, 900, 9)])
    parts = agent.parts()
    assert parts.lower_0.iloc[0] == -math.inf and parts.upper_0.iloc[-1] == math.inf
    middles = ((parts.lower_0 + parts.upper_0) / 2)[1:-1].to_numpy()
    assert np.array_equal(agent.q_values(middles[:, None]), parts.filter(like="q_")[1:-1])


@pytest.mark.parametrize("name", ["cmac", "tile_coding"])
@pytest.mark.parametrize(("dims", "noisy"), [(7, 7), (32, 5)])
def test_in_many_dimensions_a_tile_coder_finds_the_axis_that_matters(name, dims, noisy):
    agent, states = agent_for(name, spaces.Box(0, 1, (dims,))), np.full((600, dims), 0.5)
    states[:, :noisy] = np.random.default_rng(0).random((600, noisy))
    lessons = [(state, int(0.25 < state[3] < 0.75)) for state in states]
    teach(agent, lessons[:500])
    assert np.mean([agent.act(state) == best for state, best in lessons[500:]]) > 0.7
    learner = agent._learner
    assert learner.settings.memory(learner.space)[0] < 50e6


def test_too_many_tiles_are_refused_with_the_way_to_hash_them():
    line = "env=acrobot agent=cmac agent.tiles=1000"
    with pytest.raises(UserError, match=r"agent\.max_weights=\d+"):
        train(line)
    assert memory_per_seed(job(f"{line} agent.max_weights=100000")) < 1e8


@pytest.mark.parametrize(
    ("actions", "count"),
    [
        (spaces.Box(-1, 1, (1,)), 3),
        (spaces.Box(-1, 1, (4,)), 81),
        (spaces.Box(-1, 1, (6,)), 64),
        (spaces.Box(0, np.array([2, 3]), dtype=int), 6),
    ],
)
def test_a_box_of_actions_has_a_default(actions, count):
    env = gymnasium.Env()
    env.observation_space, env.action_space = spaces.Discrete(2), actions
    agent = api.make_agent("grid_q", env)
    assert len(agent.q_values(0)) == count and actions.contains(agent.act(0))


def acting_in(actions):
    env = gymnasium.Env()
    env.observation_space, env.action_space = spaces.Discrete(2), actions
    return env


def tried(agent, steps):
    """The actions of some episodes of one step."""
    actions = []
    for _ in range(steps):
        actions.append(agent.act(0, learning=True))
        agent.learn(0, copy.deepcopy(actions[-1]), 0.0, 1, True, False)
    return actions


@pytest.mark.parametrize(
    ("actions", "count"),
    [
        (spaces.MultiDiscrete([2, 3], start=[-1, 7]), 6),
        (spaces.MultiDiscrete([[2, 1], [3, 2]], np.uint8, start=[[0, 9], [250, 1]]), 12),
        (spaces.MultiBinary(1), 2),
        (spaces.MultiBinary([2, 2]), 16),
        (spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]), 12),
        (spaces.Dict({np.str_("a"): spaces.Tuple([spaces.Discrete(2)] * 2)}), 4),
    ],
    ids=str,
)
def test_each_combination_of_discrete_actions_is_tried(actions, count):
    agent = copy.deepcopy(api.make_agent("grid_q", acting_in(actions), exploration=1.0))
    taken = tried(agent, 150)
    assert all(map(actions.contains, taken)) and type(taken[0]) is type(actions.sample())
    assert len({spaces.flatten(actions, action).tobytes() for action in taken}) == count
    chosen = agent.act(0, learning=True)
    other = next(action for action in taken if str(action) != str(chosen))
    with pytest.raises(UserError, match="action that act chose"):
        agent.learn(0, other, 0.0, 1, True, False)


@pytest.mark.parametrize(
    ("wrap", "torques"),
    [
        (ClipAction, [-2, 1, 4]),
        (lambda env: TimeLimit(ClipAction(ClipAction(env)), 9), [-2, 1, 4]),
        (lambda env: ClipAction(RescaleAction(env, 0.0, 1.0)), [0, 0.5, 1]),
        (lambda env: RescaleAction(ClipAction(env), -np.inf, np.inf), [-2, 1, 4]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*precision lowered")
def test_clipped_actions_have_the_bounds_that_they_are_clipped_to(wrap, torques):
    agent = api.make_agent("grid_q", wrap(acting_in(spaces.Box(-2, 4))), exploration=1.0)
    assert np.unique(tried(agent, 40)).tolist() == torques


@pytest.mark.parametrize(
    ("env", "given", "cause"),
    [
        (acting_in(spaces.MultiBinary(70)), {}, f"{2**70} combinations"),
        (acting_in(spaces.MultiBinary(2)), {"actions": 3}, "MultiBinary actions already"),
        (acting_in(spaces.Tuple([spaces.Box(0, 1)])), {}, "Box actions within a Tuple"),
        (acting_in(spaces.Text(3)), {}, "has Text actions"),
        (ClipAction(acting_in(OPEN)), {}, "without finite bounds"),
        (TransformAction(ClipAction(acting_in(spaces.Box(0, 1))), np.exp, None), {}, "finite"),
    ],
)
def test_actions_that_cannot_be_listed_are_refused(env, given, cause):
    with pytest.raises(UserError, match=cause):
        api.make_agent("grid_q", env, **given)


def test_an_id_names_an_env_wherever_one_is_named():
    for short, full in [
        ("env=Pendulum-v1", "env=gymnasium env.id=Pendulum-v1 env.actions=3"),
        ("env=CartPole", "env=gymnasium"),
    ]:
        assert job(short).hash == job(full).hash
    assert job("env=Taxi-v4").folder.path == job("env=gymnasium env.id=Taxi-v4").folder.path
    with pytest.raises(UserError, match=r"leave out env\.id"):
        job("env=Taxi-v4 env.id=CartPole-v1")
    with pytest.raises(UserError, match="CartPole"):
        job("env=Cartpole-v1")
    small = "agent=grid_q protocol.episodes=2 protocol.max_steps=9 workers=1"
    assert set(train(f"-m env=maze1,FrozenLake-v1 {small}").env) == {"maze1", "gymnasium"}
    adaptrl("evaluate runs/gymnasium env=FrozenLake-v1 env.kwargs.is_slippery=false --episodes 2")
    pd.DataFrame({"steps": [3, 4], "total_reward": [3, 4]}).to_csv("log.csv", index=False)
    adaptrl("import log.csv env=CartPole-v1 --name theirs")


@pytest.mark.usefixtures("few_pixels", "rough_pictures")
def test_envs_are_tuned_by_their_ids_and_shown_without_bounds():
    adaptrl(f"show {UNBOUNDED}")
    small = "protocol.total_steps=300 protocol.tests=1 seeds=1 workers=1"
    adaptrl(f"tune env=CartPole-v1,FrozenLake-v1 agent=grid_q {small} --trials 2 --confirm 0")
    for name in "xcsf_linear", "multiscale":
        adaptrl("show", train(f"{UNBOUNDED} {light(name)} {small}").run[0])


@pytest.mark.parametrize(
    ("line", "is_said"),
    [
        ("env=MountainCar-v0 agent=grid_q protocol.episodes=1 protocol.max_steps=20", True),
        ("env=CartPole-v1 agent=grid_q agent.bins=1 protocol.episodes=1", True),
        ("env=maze1 agent=grid_q protocol=learn_test protocol.episodes=1 protocol.tests=9", True),
        ("env=maze1 agent=tile_coding", False),
        ("env=CliffWalking-v1 agent=grid_q protocol.episodes=1 protocol.max_steps=50", False),
    ],
)
def test_the_summary_says_if_no_seed_beats_random_actions(line, is_said, capsys):
    adaptrl(line)
    assert ("no seed did better than acting at random" in capsys.readouterr().out) == is_said
