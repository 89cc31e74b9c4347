"""No agent depends on the unit of the rewards, or on what an unbounded axis read at first."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from own_code import train
from support import AGENTS, LIGHT, job, rewrite_arrays, rewrite_header

import adaptrl as api
from adaptrl.agents.thresholds import new_threshold
from adaptrl.core.extremes import new_extremes
from adaptrl.runs.arrays import array_names
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.status import check_seed

pytestmark = pytest.mark.usefixtures("nothing_new_compiled")

OPEN = spaces.Box(-np.inf, np.inf, (1,), float)
UNIT = spaces.Box(0, 1, (1,), float)


def agent_for(name, observations, **settings):
    env = gymnasium.Env()
    env.observation_space, env.action_space = observations, spaces.Discrete(2)
    few = (word.removeprefix("agent.").split("=") for word in LIGHT.get(name, "").split())
    return api.make_agent(name, env, **{key: int(value) for key, value in few} | settings)


def walk_corridor(agent, cost, prize, steps):
    """The length of each episode in a corridor whose end is five steps to the right."""
    lengths = []
    while sum(lengths) < steps:
        place, length, is_over = 0.05, 0, False
        while not is_over:
            action = agent.act([place], learning=True)
            after, length = min(max(place + 0.4 * action - 0.2, 0.05), 1.0), length + 1
            arrived = after > 0.9
            is_over = arrived or length == 30
            agent.learn([place], action, prize if arrived else -cost, [after], arrived, is_over)
            place = after
        lengths.append(length)
    return lengths


@pytest.mark.parametrize("cost", [1.0, 0.0], ids=["costs", "a prize alone"])
@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_with_its_defaults_does_the_same_in_any_unit_of_reward(name, cost):
    busy = {"ga_every": 5, "subsumption_experience": 5} if name.startswith("xcsf") else {}
    outcomes = []
    for unit in 1.0, 2.0**-17, 2.0**17:  # near 1e-5 and 1e5, and without rounding
        agent = agent_for(name, UNIT, **busy)
        lengths = walk_corridor(agent, cost * unit, unit, steps=100)
        values = agent.q_values(np.linspace(0, 1, 9)[:, None]) / unit
        outcomes.append((lengths, values.round(9).tolist()))
    assert np.any(outcomes[0][1])
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_the_grid_learns_from_tiny_costs_unless_given_a_tolerance_above_them():
    assert np.median(walk_corridor(agent_for("grid_q", UNIT), 1e-5, -1e-5, 800)[-20:]) == 5
    blunt = agent_for("grid_q", UNIT, tie_tolerance=0.001)
    assert np.median(walk_corridor(blunt, 1e-5, -1e-5, 800)[-20:]) > 10


@pytest.mark.parametrize(
    ("rewards", "unit"),
    [([], 1), ([0, 0, 4], 4), ([-100, -1, 20], 1), ([1e-30, -50], 0.05)],
)
def test_a_null_threshold_is_a_share_of_the_smallest_reward_that_counts(rewards, unit):
    relative, given = new_threshold(None, 0.05), new_threshold(0.3, 0.05)
    for reward in rewards:
        relative.notice(reward)
        given.notice(reward)
    assert (relative.value(), given.value()) == (pytest.approx(0.05 * unit), 0.3)


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([*range(100)], (0, 99)),
        ([*range(100), 9999, -1e12, 1e300], (0, 99)),
        ([*range(100), *[-9999] * 40], (0, 99)),
        ([*range(100), *[9999] * 100], (0, 9999)),  # too many to be strays
        ([*range(100), *range(9000, 9020)], (0, 9019)),  # too varied
        ([0.5**n for n in range(100)], (0.5**99, 1)),  # without a gap
        ([0] * 99 + [1], (0, 1)),
        ([0] * 99 + [1, 9999], (0, 1)),
        ([3] * 99, (3, 3)),
    ],
)
def test_the_usual_range_leaves_out_only_a_few_far_values(readings, expected):
    extremes = new_extremes(1)
    for reading in np.random.default_rng(0).permutation(np.array(readings, float)):
        extremes.add(0, reading)
    assert extremes.usual_range(0, len(readings)) == expected


def read_gauge(agent, reading, first=0, last=800):
    """Episodes of one step that ask if x is above a half, and show it as `reading(n, x)`."""
    for n in range(first, last):
        x = np.random.default_rng(n).random()
        action = agent.act(seen := [reading(n, x)], learning=True)
        agent.learn(seen, action, 1.0 if action == (x > 0.5) else -1.0, seen, True, False)
    return agent


def jitter(x):
    return 1e-9 * (1000 * x % 1)


GAUGES = {
    "jitter": lambda n, x: jitter(x) if n < 150 else x,
    "long jitter about 7": lambda n, x: 7 + jitter(x) if n < 400 else x,
    "a tiny axis": lambda n, x: 1e-9 * x,
    "constant, then tiny": lambda n, x: 0.0 if n < 150 else 1e-9 * x,
    "a sentinel first": lambda n, x: 9999.0 if n == 0 else x,
    "several sentinels": lambda n, x: {5: 9999.0, 25: -9999.0, 45: 1e12}.get(n, x),
    "a sentinel that recurs": lambda n, x: -1e12 if n % 10 == 0 else x,
    "a sentinel as the first change": lambda n, x: 0.0 if n < 150 else 9999.0 if n == 150 else x,
    "wide at first": lambda n, x: 1e13 * jitter(x) if n < 150 else x,
    "a flag and a sentinel": lambda n, x: 9999.0 if n == 25 else float(x > 0.5),
}


@pytest.mark.parametrize(
    ("name", "gauge"),
    [("grid_q", gauge) for gauge in GAUGES]
    + [(name, "jitter") for name in ("cmac", "multiscale", "xcsf_rtc")]
    + [("multiscale", "a sentinel that recurs")],
)
def test_misleading_readings_do_not_blind_an_agent(name, gauge):
    reading, last = GAUGES[gauge], 1200 if name == "multiscale" else 800  # past its own first fit
    agent = read_gauge(agent_for(name, OPEN, exploration=0.5), reading, last=last)
    answers = [agent.act([reading(1001, x)]) for x in (0.1, 0.2, 0.3, 0.7, 0.8, 0.9)]
    assert answers == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    "later",
    [
        lambda n, x: 20 * x,
        lambda n, x: x / 5,
        lambda n, x: 0.0,
        lambda n, x: 1e12 if n % 7 == 0 else x,
        lambda n, x: 1e4 * x if 1150 < n < 1190 else x,
    ],
    ids=["wider", "narrower", "at rest", "sentinels", "a passing phase"],
)
def test_a_scale_that_serves_is_that_of_the_first_states_for_good(later):
    agent = read_gauge(agent_for("grid_q", OPEN), lambda n, x: x, last=101)
    read_gauge(agent, later, first=101, last=1300)
    # Each episode shows its reading twice, and measuring ends at the start of the last.
    first = np.repeat([np.random.default_rng(n).random() for n in range(101)], 2)[:-1]
    space = agent._learner.found_space
    assert (*space.middles, *space.widths) == pytest.approx((np.mean(first), 8 * np.std(first)))


@pytest.mark.parametrize("name", AGENTS)
def test_any_agent_learns_on_alike_from_a_file_across_a_change_of_scale(name, monkeypatch):
    monkeypatch.setattr("adaptrl.core.scale_review.LEAST_STEPS", 20)
    monkeypatch.setattr("adaptrl.core.scale_review.MOST_STEPS", 20)

    def go_on(agent, first, last):  # within one episode
        seen = [[(1e-9 if n < 45 else 1) * np.sin(n)] for n in range(last + 1)]
        for n in range(first, last):
            agent.learn(seen[n], agent.act(seen[n], learning=True), -1.0, seen[n + 1], False, False)
        return agent

    (unbroken := go_on(agent_for(name, OPEN), 0, 50)).save("mine.npz")
    assert unbroken._learner.found_space.widths < 1e-7
    loaded = go_on(api.load_agent("mine.npz"), 50, 90)
    assert loaded._learner.found_space.widths == pytest.approx(4, rel=0.05)
    states = np.linspace(-1, 1, 9)[:, None]
    assert np.array_equal(loaded.q_values(states), go_on(unbroken, 50, 90).q_values(states))


def test_an_agent_saved_before_scales_were_reviewed_opens_and_learns_on():
    agent, path = read_gauge(agent_for("grid_q", OPEN), lambda n, x: x, last=150), Path("old.npz")
    agent.save(path)
    added = [name for name in array_names(path) if name.startswith("review.")]
    assert added
    rewrite_arrays(path, dict.fromkeys(added))
    old, states = api.load_agent(path), np.linspace(0, 1, 9)[:, None]
    for each in agent, old:
        read_gauge(each, lambda n, x: x, first=150, last=300)
    assert np.array_equal(old.q_values(states), agent.q_values(states))


@pytest.mark.parametrize(
    ("line", "finds_scale"),
    [
        ("env=CartPole-v1 agent=grid_q", False),
        ("env=CartPole-v1 agent=grid_q env.high=[inf,1,1,1]", True),
        ("env=mountain_car agent=cmac", False),
        ("env=mountain_car agent=cmac agent.rescale=true", True),
        ("env=FrozenLake-v1 agent=cmac agent.rescale=true", False),
    ],
)
def test_only_a_run_that_found_a_scale_is_stale_without_its_revision(line, finds_scale):
    line += " protocol.episodes=1 protocol.tests=1 protocol.max_steps=3 protocol.max_test_steps=3"
    folder, revisions = RunFolder(Path(train(line).run[0])), dict(job(line).revisions)
    assert not check_seed(folder, 0).stale
    assert bool(revisions.pop("core.rescaling", None)) == finds_scale
    rewrite_header(folder.file("episodes", 0), revisions=revisions)
    assert ("core.rescaling" in check_seed(folder, 0).stale) == finds_scale
