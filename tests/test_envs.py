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
OFF_LATTICE = "env.obstacles=[[0.313,0,0.317,0.777],[0.317,0.4,0.613,0.401],[0.7,0.52,1,0.6]]"
SWING_UPS = list(csv.DictReader((DATA / "swingups.csv").read_text().splitlines()[1:]))


@pytest.mark.parametrize(
    "line",
    [
        *BUILT_IN,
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
    assert ((space.low <= states) & (states <= space.high)).all()
    assert np.array_equal(states, walk(1))
    assert np.array_equal(states[0], walk(2)[0]) == made.env.fixed_start()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gridworld", 19.048),
        ("maze1", 32.078),
        ("maze2", 37.503),
        ("maze3", 28.221),
        ("maze4", 52.697),
        ("continuous_world env.dims=3", 28.504),
        ("continuous_world env.dims=1", 10.0),
    ],
)
def test_the_optimum_is_that_of_a_separate_search(name, expected):
    assert job(f"env={name}").env.optimum() == (pytest.approx(expected, abs=6e-4), True)


def shortest_path(env, start):
    frontier, seen = [start], set()
    for steps in range(1, 200):
        moves = [env.step(state, action, None) for state in frontier for action in range(4)]
        if any(arrived for _, _, arrived in moves):
            return steps
        fresh = {(round(x, 11), round(y, 11)): (x, y) for (x, y), _, _ in moves}
        frontier = [state for key, state in fresh.items() if key not in seen]
        seen |= fresh.keys()


@pytest.mark.parametrize("step", [0.05, 0.13])
def test_optimal_steps_off_the_lattice_equal_a_search_over_real_moves(step):
    settings = job(f"env=gridworld {OFF_LATTICE} env.step_size={step}").env
    env, rng = settings.build(), stream(0)
    for start in (env.reset(rng) for _ in range(12)):
        assert settings.solution().steps_from(*start) == shortest_path(env, start)


def test_the_optimum_of_a_very_irregular_maze_is_labelled_an_estimate():
    corners = np.random.default_rng(0).uniform(0.05, 0.85, (40, 2))
    boxes = str(np.hstack([corners, corners + 0.0013]).tolist()).replace(" ", "")
    assert job(f"env=gridworld env.obstacles={boxes}").env.optimum() == (
        pytest.approx(19.05, abs=0.3),
        False,
    )


@pytest.mark.parametrize("line", ["env=maze3", "env=maze4", f"env=gridworld {OFF_LATTICE}"])
def test_no_move_crosses_a_wall_or_ends_in_one(line):
    settings, rng, draw = job(line).env, stream(0), random.Random(0)
    env, blocked = settings.build(), 0
    for _ in range(150):
        state = env.reset(rng)
        for action in [draw.randrange(4)] * 8 + [draw.randrange(4)] * 8:
            after = env.step(state, action, rng)[0]
            (left, right), (low, high) = (sorted(pair) for pair in zip(state, after, strict=True))
            for x0, y0, x1, y1 in settings.obstacles:
                assert right < x0 or left > x1 or high < y0 or low > y1
            blocked += math.dist(state, after) < 0.049
            state = after
    assert blocked > 100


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
