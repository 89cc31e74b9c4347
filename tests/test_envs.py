import csv
import math
import random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import DATA, ENVS, job

from adaptrl.core.rng import stream

BUILT_IN = [name for name in ENVS if name != "gymnasium"]
SWING_UPS = list(csv.DictReader((DATA / "swingups.csv").read_text().splitlines()[1:]))


@pytest.mark.parametrize(
    "line",
    [
        *BUILT_IN,
        "maze3 env.noise=0.02",
        "maze3 env.start=[0.1,0.1]",
        "continuous_world env.dims=1",
        "continuous_world env.dims=6",
        "mountain_car env.starts=uniform",
        "acrobot env.dynamics=gymnasium env.torque=5",
        "acrobot env.dynamics=rl_library env.torque=5",
    ],
)
def test_every_env_keeps_its_contract(line):
    made = job(f"env={line}")
    env, space = made.env.build(), made.space

    def walk(seed):
        rng, draw = stream(seed), random.Random(0)
        states = [env.reset(rng)]
        for _ in range(400):
            before = rng.words.copy()
            state, reward, terminal = env.step(states[-1], draw.randrange(space.actions), rng)
            assert math.isfinite(reward)
            assert (rng.words == before).all() == made.env.deterministic
            states.append(env.reset(rng) if terminal else state)
        return np.array(states)

    states = walk(1)
    is_within = (space.low <= states) & (states <= space.high)
    assert is_within.all() or line == "cart_pole_v1"  # whose bounds are ours, as for its original
    assert np.array_equal(states, walk(1))
    assert np.array_equal(states[0], walk(2)[0]) == made.env.fixed_start()


@pytest.mark.parametrize(("dims", "expected"), [(3, 28.504), (1, 10.0)])
def test_the_optimum_of_a_continuous_world_is_that_of_a_separate_search(dims, expected):
    optimum = job(f"env=continuous_world env.dims={dims}").env.optimum()
    assert optimum == (pytest.approx(expected, abs=6e-4), True)


@pytest.mark.parametrize(
    ("line", "state", "action", "expected"),
    [
        ("maze1", (0.5, 0.5), 0, ((0.45, 0.5), -0.5, False)),
        ("maze1", (0.72, 0.5), 1, ((0.74 - 1e-9, 0.5), -0.5, False)),
        ("maze1", (0.5, 0.02), 2, ((0.5, 1e-9), -0.5, False)),
        ("maze1", (0.96, 0.92), 3, ((0.96, 0.97), 0.0, True)),
        ("continuous_world", (0.5, 0.02), 2, ((0.5, 0.0), -1.0, False)),
        ("continuous_world", (0.92, 0.96), 1, ((0.97, 0.96), 0.0, True)),
        ("puddle_world env.noise=0", (0.9, 0.1), 3, ((0.9, 0.15), -1.0, False)),
        ("puddle_world env.noise=0", (0.2, 0.65), 3, ((0.2, 0.7), -1 - 400 * 0.05, False)),
        ("puddle_world env.noise=0", (0.4, 0.75), 1, ((0.45, 0.75), -1 - 2 * 400 * 0.1, False)),
        ("puddle_world env.noise=0", (0.9, 0.98), 1, ((0.95, 0.98), -1.0, True)),
    ],
)
def test_single_steps_worked_out_by_hand(line, state, action, expected):
    after, reward, terminal = job(f"env={line}").env.build().step(state, action, stream(0))
    assert after == pytest.approx(expected[0], abs=1e-12)
    assert (reward, terminal) == (pytest.approx(expected[1]), expected[2])


@pytest.mark.parametrize(
    ("dynamics", "drift"), [("sutton", 0.11), ("gymnasium", -0.01), ("rl_library", 1.95)]
)
def test_the_acrobots_energy_drifts_as_documented(dynamics, drift):
    env, states, ended = job(f"env=acrobot env.dynamics={dynamics}").env.build(), [(1, 1, 0, 0)], 0
    while not ended and len(states) <= 100:
        state, _, ended = env.step(states[-1], 1, None)
        states.append(state)
    a, b, u, v = np.array(states).T
    kinetic = ((3.5 + np.cos(b)) * u**2 + (2.5 + np.cos(b)) * u * v + 1.25 * v**2) / 2
    energy = kinetic + 9.8 * (2 - 1.5 * np.cos(a) - 0.5 * np.cos(a + b))
    assert max(energy / energy[0] - 1, key=abs) == pytest.approx(drift, abs=0.005)


@pytest.mark.parametrize("row", SWING_UPS, ids=lambda row: f"{row['dynamics']}-{row['torque']}")
def test_each_known_swing_up_reaches_the_goal_on_its_last_step(row):
    env = job(f"env=acrobot env.dynamics={row['dynamics']} env.torque={row['torque']}").env.build()
    state, outcomes = env.reset(None), []
    for action in row["actions"].split():
        state, *outcome = env.step(state, int(action), None)
        outcomes.append(outcome)
    assert outcomes == [[-1, False]] * (int(row["steps"]) - 1) + [[0, True]]


@pytest.mark.parametrize(
    ("line", "env_id"),
    [("acrobot env.dynamics=gymnasium", "Acrobot-v1"), ("mountain_car", "MountainCar-v0")],
)
def test_steps_follow_gymnasiums_own(line, env_id):
    made, theirs, draw = (
        job(f"env={line}"),
        gymnasium.make(env_id).unwrapped,
        np.random.default_rng(0),
    )
    env = made.env.build()
    for state in draw.uniform(made.space.low, made.space.high, (500, made.space.dims)):
        theirs.state, action = state.copy(), int(draw.integers(3))
        _, reward, terminal, _, _ = theirs.step(action)
        after, *outcome = env.step(tuple(state), action, None)
        assert after == pytest.approx(tuple(theirs.state), abs=1e-7)
        assert outcome == [reward, terminal]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_env_is_a_sound_gymnasium_env_that_renders(name):
    env_id = f"adaptrl:adaptrl/{name.title().replace('_', '')}-v0"
    env = gymnasium.make(env_id, render_mode="rgb_array")
    check_env(env.unwrapped)
    env.reset(seed=3)
    before = env.render()
    for _ in range(4):
        env.step(0)
    assert before.shape == (400, 400, 3)
    assert (env.render() != before).any()


def test_through_gymnasium_a_maze_takes_settings_and_truncates_at_the_cap():
    env = gymnasium.make("adaptrl:adaptrl/Gridworld-v0", obstacles=[(0, 0, 0.9, 1)])
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(1000)]
    assert steps[-1][0][0] == pytest.approx(0.9)
    assert [step[3] for step in steps] == [False] * 999 + [True]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_exported_env_follows_the_time_limit_given_or_else_its_own(name):
    env_id, cap = (
        f"adaptrl/{name.title().replace('_', '')}-v0",
        job(f"env={name}").protocol.max_steps,
    )
    assert gymnasium.make(env_id).spec.max_episode_steps == cap
    for limit, expected in (cap + 5, [cap + 4]), (-1, []):
        env = gymnasium.make(env_id, max_episode_steps=limit)
        env.reset(seed=0)
        assert [step for step in range(cap + 5) if env.step(0)[3]] == expected
