"""What holds for every agent, on every env."""

import contextlib
import functools

import numpy as np
import pandas as pd
import pytest
from support import (
    AGENTS,
    ENVS,
    PlainTrainer,
    behaviour,
    busy,
    finish,
    job,
    learned,
    light,
    play,
    q_values,
    same_arrays,
    table,
)

from adaptrl.core.errors import UserError
from adaptrl.core.schema import spell, values
from adaptrl.engine.checkpoints import resume, save_checkpoint
from adaptrl.engine.trainer import Trainer

TINY = "protocol.episodes=3 protocol.max_steps=12 protocol.max_test_steps=9"
FROZEN = "protocol=learn_test protocol.test_every=2 protocol.tests=2"
# The other mazes differ from this one in their numbers alone.
KINDS = [
    name for name in ENVS if name not in ("maze1", "maze2", "maze4", "gridworld", "random_maze")
]


def assert_equal_runs(one, other):
    pd.testing.assert_frame_equal(table(one), table(other), check_exact=True)
    assert same_arrays(learned(one), learned(other))


@pytest.mark.parametrize(
    "env", [*KINDS, "continuous_world env.dims=1", "continuous_world env.dims=6"]
)
@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_runs_on_every_env_and_resumes_from_any_step(name, env, tmp_path):
    for protocol in "protocol=alternating", FROZEN:
        made = job(f"env={env} {light(name)} {protocol} {TINY}", f"out={tmp_path}")
        whole = finish(PlainTrainer(made, 3))
        rows = table(whole)
        assert (len(rows), rows.learned.iloc[-1]) == (7 if protocol == FROZEN else 6, 3)
        assert rows.steps.between(1, 12).all()
        assert np.isfinite(rows.to_numpy(float)).all()
        assert np.isfinite(
            q_values(whole.learner.agent, (1.0,) * made.space.dims, made.space.actions)
        ).all()
        if made.env.in_python or made.space.dims == 6:
            continue
        broken = PlainTrainer(made, 3)
        while not broken.advance(17):
            save_checkpoint(broken)
            broken = PlainTrainer(made, 3)
            resume(broken, lambda message: None)
            assert broken.loop.rows["steps"][0] > 0
        assert_equal_runs(whole, broken)


@pytest.mark.parametrize("name", AGENTS)
def test_frozen_tests_change_nothing_in_the_agent(name):
    line = f"env=puddle_world {light(name)} {FROZEN} protocol.episodes=4 protocol.max_steps=25"
    few, many = play(line), play(f"{line} protocol.tests=5 protocol.test_every=1")
    assert same_arrays(learned(few), learned(many))
    assert not same_arrays(learned(few), learned(play(line, seed=1)))


# Some settings show only with traces, with cells larger than the goal, with a network that has
# outgrown its errors, or where the start is fixed.
SITUATIONS = [
    "",
    "agent.trace_decay=0.8 agent.rate_decay=0.5",
    "env=gridworld agent.bins=2",
    "env=gridworld agent.insert_every=5 protocol.episodes=3",
    "env=acrobot env.torque=5 protocol.tests=1",
    "env=gridworld agent.merge_every=3 agent.insert_every=2 protocol.episodes=300",
]


def other_values(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, str):
        return ["policy", "value"]
    if isinstance(value, int):
        return [value // 4, value * 4, 1]
    return [value / 2, value * 2, 0.9, 30]


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_setting_has_an_effect_on_behaviour(name):
    @functools.cache
    def seen(line):
        with contextlib.suppress(UserError):  # the value is out of range
            return behaviour(play(line, compiled=True))

    lines = [f"{busy(name)} {more}" for more in SITUATIONS]
    idle = [
        key
        for key, value in values(job(busy(name)).agent).items()
        if value is not None
        and not any(
            seen(f"{line} agent.{key}={spell(other)}") not in (None, seen(line))
            for line in lines
            for other in other_values(value)
            if seen(line)
        )
    ]
    assert not idle


@pytest.mark.parametrize(
    ("line", "change"),
    [
        ("env=gridworld", "env.obstacles=[[0,0,0.5,0.9]]"),
        ("env=gridworld", "env.step_size=0.1"),
        ("env=gridworld", "env.goal=[0,0,1,0.5]"),
        ("env=gridworld", "env.start=[0.5,0.5]"),
        ("env=gridworld", "env.noise=0.01"),
        ("env=random_maze", "env.walls=20"),
        ("env=random_maze env.walls=20", "env.layout=1"),
        ("env=continuous_world", "env.dims=3"),
        ("env=continuous_world", "env.step_size=0.1"),
        ("env=acrobot", "env.torque=5"),
        ("env=acrobot env.torque=5", "env.dynamics=gymnasium"),
        ("env=acrobot env.torque=5", "env.dynamics=rl_library"),
        ("env=mountain_car", "env.starts=uniform"),
        ("env=puddle_world", "env.noise=0.1"),
        ("env=gymnasium", "env.low=[-1,-1,-1,-1]"),
        ("env=gymnasium", "env.high=[1,1,1,1]"),
        ("env=gymnasium", "env.kwargs.sutton_barto_reward=true"),
        ("env=maze1", "protocol.frozen_tests=true"),
    ],
)
def test_every_other_setting_has_an_effect(line, change):
    line += f" agent=fourier {TINY} protocol.tests=1"
    assert behaviour(play(line)) != behaviour(play(f"{line} {change}"))


@pytest.mark.parametrize(
    "line",
    [
        *(f"env=maze3 {light(name)}" for name in AGENTS),
        *(f"env={name} agent=grid_q" for name in KINDS),
        "env=acrobot agent=gng_q_plus agent.insert_every=1",
    ],
)
def test_compiled_code_in_any_turns_gives_what_plain_python_gives(line):
    line += (
        " protocol.episodes=5 protocol.max_steps=100 protocol.max_test_steps=50 protocol.tests=1"
    )
    assert_equal_runs(play(line), finish(Trainer(job(line), 0), steps=7))
